"""An antibody that binds its target, in a population: ten priors calibrated to ten ranges.

The drug and its ranges are made up. Time is in days, amounts in nmol and concentrations in nM.
"""

import numpy as np
import pymc as pm

import ppc_bio as ppc
from ppc_bio import pkpd

N_SUBJECTS = 12
# The first guess at each median, and the sd of its logarithm.
FIRST_GUESS = {
    "CL": (0.3, 0.8),
    "V": (3.5, 0.5),
    "kon": (30, 1),
    "koff": (3, 1),
    "baseline": (2, 1),
    "kdeg": (1, 0.8),
    "kint": (0.1, 1),
    "omega_CL": (0.3, 0.5),
    "omega_V": (0.2, 0.5),
    "omega_baseline": (0.3, 0.5),
}
free = list(FIRST_GUESS)


def equations(t, y, p):
    ksyn = p.baseline * p.kdeg
    derivatives = pkpd.tmdd(y, p.CL / p.V, p.kon, p.koff, ksyn, p.kdeg, p.kint, v=p.V)
    total = y.receptor + y.complex
    outputs = {"conc": y.ligand / p.V, "total": total, "occupancy": y.complex / total}
    return derivatives, outputs


def build():
    with pm.Model(coords={"subject": range(1, N_SUBJECTS + 1)}) as model:
        typical = {
            name: pm.LogNormal(name, np.log(median), sd)
            for name, (median, sd) in FIRST_GUESS.items()
        }
        params = {name: typical[name] for name in ("kon", "koff", "kdeg", "kint")}
        for name in ("CL", "V", "baseline"):
            eta = pm.Normal(f"eta_{name}", dims="subject")
            params[name] = typical[name] * pm.math.exp(typical[f"omega_{name}"] * eta)
        ppc.ODE(
            "study",
            equations,
            initial={"ligand": 0, "receptor": params["baseline"], "complex": 0},
            params=params,
            times=[0, 1, 3, 7, 14, 21, 28],
            doses=[ppc.Dose("ligand", 2000)],
            dims="subject",
        )
        pm.Deterministic("kd", typical["koff"] / typical["kon"])
        pm.Deterministic("half_life", np.log(2) * typical["V"] / typical["CL"])
    return model


most = {"allow": {"subject": 0.1}, "tolerate": 0.1}
checks = [
    ppc.Plausible("conc.max", 250, 1200, **most, label="peak"),
    ppc.Plausible("conc.auc", 1500, 15_000, **most, label="exposure"),
    ppc.Plausible("conc", lower=20, where={"time": 14}, **most, label="day 14"),
    ppc.Plausible("occupancy", lower=0.99, where={"time": 7}, **most, label="occupancy"),
    ppc.Plausible("total", upper=60, **most, label="accumulation"),
    ppc.Plausible("receptor", upper=10, where={"time": 0}, **most, label="target at baseline"),
    ppc.Plausible("receptor", upper=2, where={"time": 28}, **most, label="target on day 28"),
    ppc.Plausible("kd", 0.01, 1, tolerate=0.05, label="affinity"),
    ppc.Plausible("half_life", 5, 30, tolerate=0.1, label="linear half-life"),
    ppc.Plausible("complex", lower=0, label="complex"),
]

if __name__ == "__main__":
    print(ppc.calibrate(build(), checks, free, random_seed=1))
