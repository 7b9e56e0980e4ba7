"""Effective draws a second for each knowledge block, beside the same model written well by hand.

Usage: python -m benchmarks.fitting [part of a workload's name ...] [--seconds N]. Each model gets
two chains on one core, from nutpie or, where it has indicators, from PyMC, with one seed after
another until its seconds are used. The figure is the smallest bulk ESS among the variables that a
user would read, over the CPU seconds of tuning and sampling. Compiling is left out.
"""

import argparse
import logging
import time
import warnings
from functools import partial

import arviz as az
import numpy as np
import nutpie
import pymc as pm

from ._fitting_workloads import WORKLOADS
from ._timing import show


def sampler(model, workload):
    """A function from a seed to a posterior, with all compiling done."""
    counts = {"draws": workload.draws, "tune": workload.draws, "chains": 2, "cores": 1}
    if model.discrete_value_vars:
        options = {"progressbar": False, "compute_convergence_checks": False}
        sample, seeding = partial(pm.sample, model=model, var_names=workload.read), "random_seed"
    else:
        options = {"progress_bar": False, "save_warmup": False}
        compiled = nutpie.compile_pymc_model(model, var_names=workload.read)
        sample, seeding = partial(nutpie.sample, compiled), "seed"

    def run(seed, **short):
        return sample(**{seeding: seed}, **counts | short, **options)

    # The first run in a process also pays for imports.
    run(0, draws=5, tune=20)
    return run


def measure(model, workload, seconds):
    run, runs = sampler(model, workload), []
    end = time.process_time() + seconds
    while not runs or time.process_time() < end:
        start = time.process_time()
        idata = run(len(runs) + 1)
        spent, read = time.process_time() - start, idata.posterior.dataset[workload.read]
        ess = min(float(values.min()) for values in az.ess(read).values())
        r_hat = max(float(values.max()) for values in az.rhat(read).values())
        divergences = idata.sample_stats.dataset.get("diverging", np.zeros(1))
        runs.append((spent, ess, r_hat, int(divergences.sum())))
    spent, ess, r_hat, divergences = np.transpose(runs)
    return {
        "runs": len(runs),
        "CPU s": spent.mean(),
        "ESS": round(ess.mean()),
        "R-hat": f"{r_hat.max():.3f}",
        "divergences": int(divergences.sum()),
        "ESS/s": ess.sum() / spent.sum(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"parts of: {'; '.join(WORKLOADS)}")
    parser.add_argument("--seconds", type=float, default=8, help="to keep starting runs of a model")
    arguments = parser.parse_args()
    chosen = [x for x in WORKLOADS if any(part in x for part in arguments.names or [""])]
    if not chosen:
        parser.error(f"No workload has such a name. They are: {'; '.join(WORKLOADS)}.")
    logging.getLogger("pymc").setLevel(logging.ERROR)
    # An indicator that never changes has no R-hat.
    warnings.filterwarnings("ignore", category=RuntimeWarning)
    for name in chosen:
        workload = WORKLOADS[name]
        rows = [
            {"model": label} | measure(workload.build(by_hand), workload, arguments.seconds)
            for label, by_hand in (("ppc_bio", False), ("by hand", True))
        ]
        show(f"{name}: {rows[0]['ESS/s'] / rows[1]['ESS/s']:.2f} times the rate by hand", rows)


if __name__ == "__main__":
    main()
