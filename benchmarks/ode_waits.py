"""How long ODE models keep you waiting: compiling, a changed prior, and ten times the work.

    python -m benchmarks.ode_waits

Each compile is timed in a new process, after its imports, with caches in a temporary folder.
"""

import os
import tempfile
import warnings
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np
import pymc as pm

import ppc_bio as ppc
from benchmarks._ode_peers import diffrax
from benchmarks._ode_workloads import WORKLOADS, checked, draw, peak_check
from benchmarks._timing import best_seconds, in_new_process, seconds, show


def report(workload):
    checks = [ppc.Plausible("y0", lower=0)]
    return str(ppc.check(workload.model(), checks, random_seed=1, progressbar=False))


def first_report(name):
    return seconds(partial(report, WORKLOADS[name]))


def first_draws(name):
    ppc.ODE, ppc.sample_prior_predictive  # noqa: B018  (imports are not part of the wait)
    return seconds(lambda: draw(WORKLOADS[name].model(), 10))


def first_stock_draws(name):
    return seconds(lambda: pm.sample_prior_predictive(10, WORKLOADS[name].stock_model()))


def first_diffrax_call(name):
    import_module("diffrax")  # Imports are not part of the wait.

    workload = WORKLOADS[name]
    _, solver = next(diffrax(workload))
    return seconds(lambda: solver(1e-6)(np.tile(np.array(workload.medians, float), (10, 1))))


def row(label, ours, peer, theirs):
    return {
        "wait": label,
        "ours, s": ours,
        "peer": peer,
        "theirs, s": theirs,
        "ours / theirs": ours / theirs,
    }


def compile_waits():
    def cold(function, name):
        return in_new_process(function, name)[0]

    stock = cold(first_stock_draws, "biomarker")
    rows = [
        row(
            "first report, empty caches", cold(first_report, "biomarker"), "pm.ode, 10 draws", stock
        )
    ]
    for name in ("TMDD", "Friberg", "20 states"):
        theirs = cold(first_diffrax_call, name)
        rows.append(row(f"new equations: {name}", cold(first_draws, name), "diffrax", theirs))
    return rows


def changed_prior():
    workload = WORKLOADS["biomarker"]
    report(workload)
    pm.sample_prior_predictive(10, workload.stock_model())
    changed = replace(workload, log_sd=0.4)
    stock = seconds(lambda: pm.sample_prior_predictive(4000, changed.stock_model()))
    return row(
        "changed prior, to a report", seconds(partial(report, changed)), "pm.ode, draws", stock
    )


def growth():
    def cost(workload):
        checks = peak_check(model := workload.model(), "y1")
        return best_seconds(partial(checked, model, checks, workload.long_run), repeats=2)

    dosed, population = replace(WORKLOADS["60 doses"], long_run=4000), WORKLOADS["100 subjects"]
    pairs = {
        "draws": (dosed, replace(dosed, long_run=40_000)),
        "doses": (dosed, replace(dosed, doses=600)),
        "subjects": (replace(population, subjects=20), replace(population, subjects=200)),
    }
    return [
        {"ten times the": name, "times the time": cost(b) / cost(a)}
        for name, (a, b) in pairs.items()
    ]


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"PYTENSOR_FLAGS": f"base_compiledir={folder}", "NUMBA_CACHE_DIR": folder}
        os.environ["PYTHONWARNINGS"] = "ignore"
        warnings.simplefilter("ignore")  # pm.ode announces its object mode.
        show("Waits", [*compile_waits(), changed_prior()])
    show("Growth", growth())


if __name__ == "__main__":
    main()
