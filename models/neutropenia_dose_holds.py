"""Eight weeks of a daily oral drug, held while neutrophils are low and resumed on recovery.

The drug and its limits are made up. It slows the proliferation of neutrophil precursors, as in
Friberg's model. Doses are held once the absolute neutrophil count (ANC) falls below 1, and resumed
at three quarters of the last dose once it is back above 1.5. The checks ask whether the prior keeps
the nadir, the time in grade 4 neutropenia and the dose intensity where the protocol expects them.
"""

import numpy as np
import pymc as pm

import ppc_bio as ppc
from ppc_bio import pkpd

DAILY_DOSE, N_DAYS = 100, 56  # mg, days
HOLD_BELOW, RESUME_ABOVE, GRADE_4 = 1.0, 1.5, 0.5  # ANC in 1e9/L
REDUCTION = 0.75
CELLS = ("proliferating", "transit1", "transit2", "transit3", "anc")


def equations(t, y, p):
    conc = y.central / p.V
    derivatives = pkpd.combine(
        pkpd.absorption(y, p.ka),
        pkpd.one_compartment(y, p.CL, p.V),
        pkpd.friberg(y, p.mtt, p.baseline, p.gamma, p.slope * conc, states=CELLS),
        {"absorbed": p.ka * y.depot},
    )
    return derivatives, {
        "dose_intensity": (y.absorbed + y.depot) / (DAILY_DOSE * N_DAYS),
        "in_grade_4": pm.math.switch(y.anc < GRADE_4, 1.0, 0.0),
    }


hold = (lambda t, y, p: y.anc < HOLD_BELOW, lambda t, y, p: {"dosing": 0})
resume = (
    lambda t, y, p: (y.anc > RESUME_ABOVE) & (p.dosing < 1),
    lambda t, y, p: {"dosing": 1, "dose": REDUCTION * p.dose},
)


def build():
    with pm.Model() as model:
        baseline = pm.LogNormal("baseline", np.log(4), 0.25)
        ppc.ODE(
            "trial",
            equations,
            initial={"depot": 0, "central": 0, "absorbed": 0}
            | pkpd.friberg_initial(baseline, states=CELLS),
            params={
                "ka": 12,  # 1/day
                "CL": pm.LogNormal("CL", np.log(240), 0.3),  # L/day
                "V": 300,  # L
                "slope": pm.LogNormal("slope", np.log(0.45), 0.3),  # L/mg
                "mtt": pm.LogNormal("mtt", np.log(5), 0.15),  # days
                "gamma": pm.LogNormal("gamma", np.log(0.17), 0.15),
                "baseline": baseline,
                "dose": DAILY_DOSE,
                "dosing": 1,
            },
            times=np.arange(N_DAYS + 1),
            doses=[ppc.Dose("depot", lambda t, y, p: p.dosing * p.dose, every=1, count=N_DAYS)],
            assignments=[hold, resume],
        )
    return model


checks = [
    ppc.Plausible("anc", lower=0, rationale="a cell count"),
    ppc.Plausible(
        "anc.min",
        lower=GRADE_4,
        tolerate=0.2,
        label="nadir",
        rationale="the holds are meant to keep most patients out of grade 4",
    ),
    ppc.Plausible(
        "in_grade_4.auc",
        upper=7,
        tolerate=0.02,
        label="days in grade 4",
        rationale="over a week is a dose-limiting toxicity",
    ),
    ppc.Plausible(
        "dose_intensity.final",
        lower=0.75,
        tolerate=0.1,
        label="dose intensity",
        rationale="the drug is not expected to work on less",
    ),
]

if __name__ == "__main__":
    print(ppc.check(build(), checks, draws=2000, random_seed=1))
