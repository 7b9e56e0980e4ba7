"""Prior draws of ODE models on one core, against other solvers at equal accuracy.

    python -m benchmarks.ode_solvers [biomarker TMDD ...]

Ours is timed through `sample_prior_predictive`, from model to DataTree, for the states alone and
with the whole record. Peers are timed on solving alone, for parameters that we drew. Every solver
starts at rtol 1e-6 and atol 1e-9, and tightens both until its error is under 1e-5.
"""

import os
import sys
from functools import partial

import numpy as np
import pymc as pm

from benchmarks._ode_peers import ATOL_PER_RTOL, peers_for
from benchmarks._ode_workloads import WORKLOADS, draw, error
from benchmarks._timing import best_seconds, show

TOLERANCES = (1e-6, 3e-7, 1e-7, 3e-8, 1e-8, 1e-9, 1e-10)
LARGEST_ERROR = 1e-5
CHECKED_SOLVES = 16


def time_ours(workload):
    """Our row of the table, the parameters drawn, and tight solutions for the first of them."""
    reference = None
    for rtol in TOLERANCES:
        model = workload.model(rtol, rtol * ATOL_PER_RTOL)
        prior = draw(model, workload.draws, workload.params + workload.states)
        params = np.stack([prior[name].values.ravel() for name in workload.params], axis=-1)
        values = np.stack([prior[name].values for name in workload.states], axis=-1)
        values = values.reshape(len(params), -1, len(workload.states))
        if reference is None:
            checked = CHECKED_SOLVES if len(workload.states) < 50 else 2
            reference = np.array([workload.reference(p) for p in params[:checked]])
        if (off := error(values[: len(reference)], reference)) < LARGEST_ERROR:
            break
    rows = [
        {
            "solver": f"ppc_bio, {label}",
            "µs a solve": 1e6 * best_seconds(call, budget=1) / len(params),
            "rtol": rtol,
            "error": off,
        }
        for label, call in [
            ("states", partial(draw, model, workload.draws, workload.states)),
            ("whole record", partial(draw, model, workload.draws)),
        ]
    ]
    return rows, params, reference


def time_peer(workload, solver, params, reference):
    many = 2000 if not (workload.stiff or workload.doses) else 200
    params = params[: many if len(workload.states) < 20 else 1600 // len(workload.states)]
    for rtol in TOLERANCES:
        solve = solver(rtol)
        if (off := error(solve(params)[: len(reference)], reference)) < LARGEST_ERROR:
            break
    seconds = best_seconds(partial(solve, params), budget=0.3)
    return {"µs a solve": 1e6 * seconds / len(params), "rtol": rtol, "error": off}


def time_stock(workload):
    model = workload.stock_model()
    with model:
        function = pm.compile([], model.deterministics, random_seed=1, mode="FAST_COMPILE")
    return {
        "solver": "pm.ode",
        "µs a solve": 1e5 * best_seconds(lambda: [function() for _ in range(10)], 2),
    }


def compare(workload):
    rows, params, reference = time_ours(workload)
    peers = [
        {"solver": f"{name} {method}", **time_peer(workload, solver, params, reference)}
        for name, peer in peers_for(workload).items()
        for method, solver in peer(workload)
    ]
    stock = [time_stock(workload)] if workload.name in ("biomarker", "TMDD", "Friberg") else []
    show(workload.name, rows + peers + stock)
    states, record = (row["µs a solve"] for row in rows)
    fastest = min(peers, key=lambda row: row["µs a solve"])
    runner = next(row for row in peers if row["solver"].startswith("libRoadRunner"))
    return {
        "model": workload.name,
        "fastest peer": fastest["solver"],
        "states": fastest["µs a solve"] / states,
        "whole record": fastest["µs a solve"] / record,
        "libRoadRunner": runner["µs a solve"] / states,
        "pm.ode": stock[0]["µs a solve"] / states if stock else np.nan,
    }


def main():
    if hasattr(os, "sched_setaffinity"):  # JAX has no other way to keep to one thread.
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    rows = [compare(WORKLOADS[name]) for name in sys.argv[1:] or WORKLOADS]
    show("How many times faster we are (the last two columns for the states alone)", rows)


if __name__ == "__main__":
    main()
