"""A week of an oral drug at three doses and placebo, in a population.

The drug and its limits are made up. It inhibits the production of a biomarker. Clearance and
volume vary between subjects, and are correlated. The checks ask of each arm whether the prior
keeps most subjects' exposure and biomarker in range.
"""

import numpy as np
import pymc as pm

import ppc_bio as ppc
from ppc_bio import pkpd

N_SUBJECTS = 20
DAILY_DOSES = (10, 30, 100)
UNITS = {
    "time": "hour",
    "dose": "mg",
    "depot": "mg",
    "central": "mg",
    "conc": "ng/mL",
    "response": "nM",
    "ka": "1/hour",
    "CL": "L/hour",
    "V": "L",
    "ic50": "ng/mL",
    "baseline": "nM",
    "kout": "1/day",
}


def equations(t, y, p):
    conc = y.central / p.V
    inhibition = pkpd.emax(conc, p.imax, p.ic50)
    derivatives = pkpd.combine(
        pkpd.absorption(y, p.ka),
        pkpd.one_compartment(y, p.CL, p.V),
        pkpd.indirect_response(y, p.baseline * p.kout, p.kout, inhibition, kind=1),
    )
    return derivatives, {"conc": conc}


def build():
    regimens = {"placebo": []} | {
        f"{amount} mg": [ppc.Dose("depot", amount, every=24, count=7)] for amount in DAILY_DOSES
    }
    with pm.Model(coords={"subject": range(1, N_SUBJECTS + 1)}) as model:
        typical_cl = pm.LogNormal("typical_cl", np.log(5), 0.3)
        typical_v = pm.LogNormal("typical_v", np.log(100), 0.2)
        omega = pm.LogNormal("omega", np.log(0.25), 0.25)
        rho = pm.Beta("rho", 4, 4)
        eta_cl = pm.Normal("eta_cl", dims="subject")
        eta_v = pm.Normal("eta_v", rho * eta_cl, pm.math.sqrt(1 - rho**2), dims="subject")
        baseline = pm.LogNormal("baseline", np.log(30), 0.15, dims="subject")

        ppc.ODE(
            "study",
            equations,
            initial={"depot": 0, "central": 0, "response": baseline},
            params={
                "ka": pm.LogNormal("ka", 0, 0.4),
                "CL": typical_cl * pm.math.exp(omega * eta_cl),
                "V": typical_v * pm.math.exp(omega * eta_v),
                "baseline": baseline,
                "kout": pm.LogNormal("kout", np.log(0.8), 0.3),
                "imax": pm.Beta("imax", 8, 2),
                "ic50": pm.LogNormal("ic50", np.log(200), 0.5),
            },
            times=np.arange(0, 169, 6),
            doses=regimens,
            dims="subject",
            units=UNITS,
        )
    return model


checks = [
    ppc.Plausible("response", lower=0, rationale="a concentration"),
    ppc.Plausible(
        "conc",
        upper=2000,
        by="scenario",
        allow={"subject": 0.05},
        tolerate=0.05,
        label="peak exposure",
        rationale="the highest exposure tolerated so far",
    ),
    ppc.Plausible(
        "response",
        lower=5,
        by="scenario",
        where={"time": slice(144, 168)},
        allow={"subject": 0.05},
        tolerate=0.1,
        label="biomarker on day 7",
        rationale="knock-out animals keep a sixth of the baseline",
    ),
]

if __name__ == "__main__":
    print(ppc.check(build(), checks, draws=1000, random_seed=1))
