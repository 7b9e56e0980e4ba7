"""`calibrate` on a problem with a known answer, against PreliZ's `ppe`, and on two large models.

Run with `python -m benchmarks.calibration`.
"""

import re
import warnings
from functools import partial

import numpy as np
import preliz as pz
import pymc as pm
from scipy.stats import norm

import ppc_bio as ppc
from models import antibody, rna_counts

from ._timing import best_seconds, seconds, show

SEEDS, LEAST_DIVERGENCE = 30, 0.150836
calibrate = partial(ppc.calibrate, progressbar=False)


def turnover():
    with pm.Model() as model:
        baseline = pm.LogNormal("kin", 0, 1) / pm.LogNormal("kout", 0, 0.5)
        pm.Deterministic("baseline", baseline)
        # `ppe` needs a likelihood.
        pm.LogNormal("y", pm.math.log(baseline), 0.1, observed=np.ones(1))
    return model


def by_ppe(model, target):
    with warnings.catch_warnings(action="ignore"):
        return pz.ppe(model, target)


def known_answer():
    model, check = turnover(), ppc.Plausible("baseline", upper=5, tolerate=0.01)
    run = partial(calibrate, model, [check], ["kin", "kout"])
    fits = [run(random_seed=seed) for seed in range(SEEDS)]
    excess = [100 * (fit.distance / LEAST_DIVERGENCE - 1) for fit in fits]
    ours = best_seconds(partial(run, random_seed=SEEDS))
    # The distribution of the baseline under the least change.
    theirs = best_seconds(partial(by_ppe, model, pz.LogNormal(-0.3975, 0.8627)), budget=20)
    row = {"passes": f"{sum(map(bool, fits))} of {SEEDS}", "% over least": np.median(excess)}
    row |= {"worst %": max(excess), "seconds": ours, "ppe": theirs, "ratio": theirs / ours}
    show("kin / kout under 5", [row])


def elicited(observations):
    """The prior of a mean, such that each observation is N(5, 2). Its sd should be 1.732."""
    with pm.Model(coords={"obs": range(observations)}) as model:
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=np.zeros(observations), dims="obs")
    targets = {q: norm.ppf(q, 5, 2) for q in (0.05, 0.5, 0.95)}
    where = {"where": {"obs": 0}}
    checks = [ppc.Plausible("y", x - 0.1, x + 0.1, quantile=q, **where) for q, x in targets.items()]
    ours = partial(calibrate, model, checks, ["mu"], random_seed=1)
    theirs = partial(by_ppe, model, pz.Normal(5, 2))
    return {
        "observations": observations,
        "sd": ours().changes.new["mu", "sigma"],
        "ppe's sd": float(re.findall(r"sigma=([\d.]+)", theirs())[0]),
        "seconds": best_seconds(ours),
        "ppe": best_seconds(theirs, budget=20),
    }


def worked(module):
    fits = []

    def run():
        fits.append(calibrate(module.build(), module.checks, module.free, random_seed=len(fits)))

    first, *later = (seconds(run) for _ in range(3))
    passes = f"{sum(fit.ok and not fit.before.ok for fit in fits)} of {len(fits)}"
    return {
        "model": module.__name__,
        "fail to pass": passes,
        "first": first,
        "slowest later": max(later),
    }


if __name__ == "__main__":
    known_answer()
    show("Elicited quantiles", [elicited(1), elicited(100)])
    show("Worked models, seconds", [worked(antibody), worked(rna_counts)])
