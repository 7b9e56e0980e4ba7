"""A biomarker under a drug that inhibits its production.

Each prior looks reasonable alone, but any Emax above 2 makes production negative.
"""

import numpy as np
import pymc as pm

import ppc_bio as ppc


def biomarker(t, y, p):
    production = p.kin * (1 - p.emax * p.drug / (p.ic50 + p.drug))
    return {"C": production - p.kout * y.C}, {"production": production}


def build():
    with pm.Model() as model:
        emax = pm.Uniform("emax", 0, 2.4)
        ppc.ODE(
            "biomarker",
            biomarker,
            initial={"C": 30},
            params={"kin": 12, "kout": 0.4, "ic50": 5, "drug": 5, "emax": emax},
            times=np.linspace(0, 6, 61),
        )
    return model


checks = [
    ppc.Plausible("production", lower=0, rationale="a synthesis rate"),
    ppc.Plausible("C", lower=0, rationale="a concentration"),
]

if __name__ == "__main__":
    print(ppc.check(build(), checks, draws=10_000, random_seed=1))
