"""The biomarker model in plain PyMC, with `pm.ode.DifferentialEquation`.

`ppc.check` moves the solve onto its own engine, so the model needs no change.
"""

import numpy as np
import pymc as pm

import ppc_bio as ppc

KIN, KOUT, IC50, DRUG = 12, 0.4, 5, 5
TIMES = np.linspace(0, 6, 61)


def production(emax):
    return KIN * (1 - emax * DRUG / (IC50 + DRUG))


def biomarker(y, t, p):
    return production(p[0]) - KOUT * y[0]


def build():
    solve = pm.ode.DifferentialEquation(biomarker, TIMES, n_states=1, n_theta=1)
    with pm.Model(coords={"time": TIMES}) as model:
        emax = pm.Uniform("emax", 0, 2.4)
        pm.Deterministic("production", production(emax))
        pm.Deterministic("C", solve(y0=[30.0], theta=[emax])[:, 0], dims="time")
    return model


checks = [
    ppc.Plausible("production", lower=0, rationale="a synthesis rate"),
    ppc.Plausible("C", lower=0, rationale="a concentration"),
]

if __name__ == "__main__":
    print(ppc.check(build(), checks, draws=10_000, random_seed=1))
