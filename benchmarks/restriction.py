"""`restrict` on a problem with a known answer, against `pm.sample_smc`, and on a QSP model.

Run with `python -m benchmarks.restriction`. Times are the processor's, on one core.
"""

import logging
import time

import numpy as np
import pandas as pd
import pymc as pm
from scipy.stats import norm

import ppc_bio as ppc
from models import virtual_population as lipids

from ._timing import show

SEEDS, SMC_SEEDS, DRAWS = 30, 7, 2000
PROBABILITY = norm.sf(4.8) + norm.sf(5)
EXACT = {"lower mode": norm.sf(5) / PROBABILITY, "mean |s|": 5.0446, "sd |s|": 0.2041}


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def two_modes(penalty=0):
    """Ten standard normals, whose scaled sum s must lie above 4.8 or below -5."""
    with pm.Model() as model:
        s = pm.Deterministic("s", pm.Normal("z", shape=10).sum() / np.sqrt(10))
        away = pm.Deterministic("away", abs(s + 0.1))
        if penalty:
            pm.Potential("penalty", -penalty * pm.math.maximum(4.9 - away, 0) ** 2)
    return model


def described(s, seconds):
    moments = np.mean(s < 0), np.abs(s).mean(), np.abs(s).std()
    outside = 100 * np.mean((s > -5) & (s < 4.8))
    return {"seconds": seconds, "outside %": outside, **dict(zip(EXACT, moments, strict=True))}


def by_restrict(model, seed):
    options = {"draws": DRAWS, "random_seed": seed, "cores": 1, "progressbar": False}
    subset, seconds = timed(ppc.restrict, model, ppc.Plausible("away", 4.9), **options)
    return described(subset["s"].values, seconds) | {
        "covers": subset.ci_low <= PROBABILITY <= subset.ci_high,
        "error": subset.probability / PROBABILITY - 1,
        "effective": subset.effective_draws,
    }


def by_smc(model, seed):
    options = {"chains": 1, "cores": 1, "progressbar": False, "compute_convergence_checks": False}
    trace, seconds = timed(pm.sample_smc, DRAWS, model=model, random_seed=seed, **options)
    return described(trace.posterior["s"].values, seconds)


def known_answer():
    runs = {}
    for name, method, model, seeds in (
        ("restrict", by_restrict, two_modes(), SEEDS),
        ("sample_smc", by_smc, two_modes(penalty=1e5), SMC_SEEDS),
    ):
        method(model, seeds)  # The first call imports and compiles.
        runs[name] = pd.DataFrame([method(model, seed) for seed in range(seeds)])
    rows = [
        {"method": name, "seeds": len(own), "seconds": own["seconds"].median()}
        | {"outside %": own["outside %"].mean()}
        | {key: f"{own[key].mean():.4f} ± {own[key].std():.4f}" for key in EXACT}
        for name, own in runs.items()
    ]
    exact = {"method": "exact"} | {key: f"{value:.4f}" for key, value in EXACT.items()}
    show(f"Two modes, {DRAWS:,} draws: mean ± sd across seeds", [*rows, exact])
    ours, share = runs["restrict"], EXACT["lower mode"]
    figures = {
        "intervals that cover": f"{ours['covers'].sum()} of {SEEDS}",
        "rms error %": 100 * np.sqrt(np.mean(ours["error"] ** 2)),
        "effective draws reported": ours["effective"].median(),
        "seen in the mode's share": share
        * (1 - share)
        / np.mean((ours["lower mode"] - share) ** 2),
        "times as fast": rows[1]["seconds"] / rows[0]["seconds"],
    }
    show("restrict's probability, effective size and speed", [figures])


def virtual_patients():
    options = {"random_seed": 1, "cores": 1, "progressbar": False}
    checks = lipids.eligible + lipids.baseline_table
    population, restricting = timed(ppc.restrict, lipids.build(), checks, **options)
    trial, dosing = timed(
        ppc.check, population.idata, lipids.response, model=lipids.build_trial(), **options
    )
    figures = {
        "probability": population.probability,
        "all met": population.ok,
        "distinct": len(np.unique(population["LDL_C"])),
        "effective": population.effective_draws,
        "restrict s": restricting,
        "dose s": dosing,
        "failed when dosed": len(trial.failures),
    }
    show("1,000 virtual patients: 14 states, twelve ranges and four quantiles", [figures])


if __name__ == "__main__":
    logging.getLogger("pymc").setLevel(logging.ERROR)
    known_answer()
    virtual_patients()
