"""Checks of ODE models on one core, against the bare solves of other solvers at equal accuracy.

    python -m benchmarks.ode_solvers [biomarker TMDD ...]

Ours is timed through `check`, from model to Report, with a range on one state at all times: in the
default 4,000 draws, and in a long run. Peers are timed on solving alone, for parameters that we
drew. We start at our default tolerances, and they at rtol 1e-6 and atol 1e-9. Each tightens those
until its error is under 1e-5 in 200 draws; in 24 for the largest model and for `pm.ode`.
"""

import os
import sys
from functools import partial

import numpy as np

from benchmarks._ode_peers import cyrk, peers_for
from benchmarks._ode_workloads import DEFAULT_DRAWS, WORKLOADS, checked, draw, error, peak_check
from benchmarks._timing import best_seconds, seconds, show

TOLERANCES = (1e-6, 3e-7, 1e-7, 3e-8, 1e-8, 1e-9, 1e-10)
LARGEST_ERROR = 1e-5
JUDGED, JUDGED_IF_SLOW, MOST_TIMED = 200, 24, 2000
# Tightening only slows a solver, so one that starts this far behind is left as it is.
OUT_OF_THE_RACE = 1.5
ALWAYS_SHOWN = ("libRoadRunner", "pm.ode")


def solutions(workload, model):
    """The parameters of our first solves, and their states."""
    prior = draw(model, MOST_TIMED // workload.subjects, workload.params + workload.states)
    params = np.stack([prior[name].values.ravel() for name in workload.params], axis=-1)
    values = np.stack([prior[name].values for name in workload.states], axis=-1)
    return params, values.reshape(len(params), -1, len(workload.states))


def time_ours(workload, reference):
    for rtol in TOLERANCES:
        model = workload.model(rtol=rtol)
        values = solutions(workload, model)[1][: len(reference)]
        if (off := error(values, reference)) < LARGEST_ERROR:
            break
    checks = peak_check(model, workload.states[-1])
    for draws in (DEFAULT_DRAWS, max(workload.long_run, DEFAULT_DRAWS)):
        taken = best_seconds(partial(checked, model, checks, draws), budget=2)
        label, solves = f"check, {draws:,} draws", draws * workload.subjects
        yield {"solver": label, "µs a solve": 1e6 * taken / solves, "rtol": rtol, "error": off}


def microseconds(solve, params):
    """For each solve, among as many as take about a fifth of a second."""
    solve(params[:8])
    count = 8 * int(np.clip(0.2 / seconds(partial(solve, params[:8])), 1, len(params) // 8))
    return 1e6 * best_seconds(partial(solve, params[:count]), budget=0.5) / count


def at_our_accuracy(solver, params, reference):
    for rtol in TOLERANCES:
        solve = solver(rtol)
        if (off := error(solve(params[: len(reference)]), reference)) < LARGEST_ERROR:
            break
    return {"µs a solve": microseconds(solve, params), "rtol": rtol, "error": off}


def time_peers(workload, params, reference):
    solvers = {
        f"{name} {method}": solver
        for name, peer in peers_for(workload).items()
        for method, solver in peer(workload)
    }
    first = {name: microseconds(solver(TOLERANCES[0]), params) for name, solver in solvers.items()}
    best = np.inf
    for name in sorted(first, key=first.get):
        row = {"solver": name, "µs a solve": first[name], "rtol": TOLERANCES[0]}
        if first[name] < OUT_OF_THE_RACE * best or name.startswith(ALWAYS_SHOWN):
            judged = reference[:JUDGED_IF_SLOW] if name.startswith("pm.ode") else reference
            row |= at_our_accuracy(solvers[name], params, judged)
            best = min(best, row["µs a solve"])
        yield row


def compare(workload):
    params = solutions(workload, workload.model())[0]
    tight = dict(cyrk(workload))["LSODA"](1e-11)
    reference = tight(params[: JUDGED if len(workload.states) <= 50 else JUDGED_IF_SLOW])
    ours, peers = (
        list(time_ours(workload, reference)),
        list(time_peers(workload, params, reference)),
    )
    show(workload.name, ours + peers)
    default, long = (row["µs a solve"] for row in ours)
    times = {row["solver"]: row["µs a solve"] for row in peers}
    fastest = min(times, key=times.get)
    return {
        "model": workload.name,
        "µs, long run": long,
        "fastest peer": fastest,
        "default draws": times[fastest] / default,
        "long run": times[fastest] / long,
        **{name.split()[0]: times[name] / long for name in times if name.startswith(ALWAYS_SHOWN)},
    }


def main():
    if hasattr(os, "sched_setaffinity"):  # JAX has no other way to keep to one thread.
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    rows = [compare(WORKLOADS[name]) for name in sys.argv[1:] or WORKLOADS]
    show("How many times faster we are (the last two columns in the long run)", rows)


if __name__ == "__main__":
    main()
