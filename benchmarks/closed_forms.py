"""Linear kinetics and counts on one core, against the few lines of NumPy that give the same values.

python -m benchmarks.closed_forms
"""

from functools import partial

import numpy as np
import pymc as pm

import ppc_bio as ppc
from benchmarks._ode_workloads import checked, draw, error, peak_check
from benchmarks._timing import best_seconds, show

MEDIANS = {"ka": 1.2, "CL": 4, "V": 40, "Q": 6, "V2": 80}
AMOUNT, INTERVAL, DOSES, DELAY = 100, 12, 56, 2
SUBJECTS, SAMPLES, GENES, MATRICES, ALPHA = 200_000, 50, 10_000, 40, 5


def oral(t, y, p):
    conc, absorbed = y.central / p.V, p.ka * y.depot
    exchanged = p.Q * (conc - y.tissue / p.V2)
    rates = {"depot": -absorbed, "central": absorbed - p.CL * conc - exchanged, "tissue": exchanged}
    return rates, {"conc": conc}


def sum_of_exponentials(ka, CL, V, Q, V2):
    """The concentration at `DELAY` after each dose, over (subject, dose)."""
    k10, k12, k21 = CL / V, Q / V, Q / V2
    total = k10 + k12 + k21
    root = np.sqrt(total**2 - 4 * k10 * k21)
    rates = [ka, (total + root) / 2, (total - root) / 2]
    given, conc = np.arange(1, DOSES + 1), 0
    for at, rate in enumerate(rates):
        weight = AMOUNT * ka / V * (k21 - rate) / (rates[at - 1] - rate) / (rates[at - 2] - rate)
        weight *= np.exp(-rate * DELAY) / np.expm1(-rate * INTERVAL)
        conc = conc + weight[:, None] * np.expm1(-INTERVAL * np.outer(rate, given))
    return conc


def linear_kinetics():
    with pm.Model() as model:
        ppc.ODE(
            "pk",
            oral,
            initial={"depot": 0, "central": 0, "tissue": 0},
            params={name: pm.LogNormal(name, np.log(m), 0.3) for name, m in MEDIANS.items()},
            times=DELAY + INTERVAL * np.arange(DOSES),
            doses=[ppc.Dose("depot", AMOUNT, every=INTERVAL, count=DOSES)],
        )
    prior = draw(model, 4000, [*MEDIANS, "conc"])
    formula = partial(sum_of_exponentials, *(prior[name].values[0] for name in MEDIANS))
    theirs = 1e6 * best_seconds(formula) / 4000
    off = error(prior["conc"].values[0, ..., None], formula()[..., None])
    calls = {
        "values": partial(draw, model, SUBJECTS, ["conc"]),
        "a check of the peak": partial(checked, model, peak_check(model, "conc"), SUBJECTS),
    }
    for label, call in calls.items():
        ours = 1e6 * best_seconds(call) / SUBJECTS
        times = {"µs a subject": ours, "NumPy": theirs, "ours / NumPy": ours / theirs}
        yield {"work": label} | times | {"difference": off}


def counts():
    def numpy():
        rng = np.random.default_rng(1)
        for _ in range(MATRICES):
            mean = rng.lognormal(4, 1.5, GENES)
            rng.negative_binomial(ALPHA, ALPHA / (ALPHA + mean), (SAMPLES, GENES))

    with pm.Model(coords={"sample": range(SAMPLES), "gene": range(GENES)}) as model:
        mean = pm.LogNormal("mean", 4, 1.5, dims="gene")
        pm.NegativeBinomial("counts", mu=mean, alpha=ALPHA, dims=("sample", "gene"))
    checks = ppc.Plausible("counts", upper=100_000, tolerate=0.05)
    calls = numpy, partial(checked, model, checks, MATRICES)
    theirs, ours = (1e9 * best_seconds(call) / (MATRICES * SAMPLES * GENES) for call in calls)
    return {"check, ns a count": ours, "NumPy": theirs, "NumPy / ours": theirs / ours}


if __name__ == "__main__":
    show("Linear kinetics, against a sum of exponentials", list(linear_kinetics()))
    show("Negative binomial counts", [counts()])
