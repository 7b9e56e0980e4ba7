"""A virtual population for a trial of an antibody against PCSK9, from a 14-state lipid model.

The liver senses its own cholesterol through SREBP-2, which drives the synthesis of cholesterol, of
LDL receptors and of PCSK9, and PCSK9 destroys those receptors. The antibody binds PCSK9, so the
receptors last longer and clear more LDL. The structure is that of the textbooks. The priors, the
ranges and the quantiles are illustrative, and come from no trial.

Each patient starts at their own steady state. `restrict` keeps those within twelve ranges and
matches them to the trial's baseline table, and `check` then gives the same patients the drug.
"""

import numpy as np
import pymc as pm

import ppc_bio as ppc

MG_PER_DL = 1000 / 30  # for each gram in 30 dL of plasma
NM_PER_MG = 1e6 / 150e3 / 3  # of a 150 kDa antibody in 3 L
NG_PER_ML = 74  # for each nM of PCSK9

# Cholesterol is in g, proteins in nM, receptors relative to normal, and time in days.
MEDIANS = {
    "diet": 0.3,
    "liver_synthesis": 0.8,
    "tissue_synthesis": 0.45,
    "set_point": 5,
    "k_biliary": 0.2,
    "k_cyp7a1": 0.2,
    "k_bile_loss": 0.17,
    "k_secretion": 0.45,
    "k_lipolysis": 3.6,
    "k_hepatic_lipase": 5,
    "k_remnant": 4,
    "k_receptor": 0.25,
    "k_scavenger": 0.1,
    "k_efflux": 0.03,
    "k_cetp": 0.3,
    "k_srb1": 0.27,
    "receptor_synthesis": 4,
    "k_turnover": 1.1,
    "k_degradation": 0.22,
    "pcsk9_synthesis": 16,
    "k_pcsk9": 2,
}
FIXED = {"k_transit": 1, "k_srebp": 4, "bile_feedback": 3, "ka": 0.3, "kon": 10, "koff": 1}
NORMAL = {
    **{"gut": 1.3, "liver": 5, "bile": 3, "tissue": 28, "srebp": 0.5, "receptors": 1},
    **{"vldl": 0.75, "idl": 0.3, "ldl": 4, "hdl": 1.5, "pcsk9": 4},
    **{"depot": 0, "antibody": 0, "complex": 0},
}


def equations(t, y, p):
    synthesis = p.liver_synthesis * y.srebp
    absorbed = p.absorbed_share * p.k_transit * y.gut
    biliary = p.k_biliary * y.liver
    to_bile = p.k_cyp7a1 * y.liver / (1 + y.bile / p.bile_feedback)
    secreted, lipolysis = p.k_secretion * y.liver, p.k_lipolysis * y.vldl
    to_ldl, remnants = p.k_hepatic_lipase * y.idl, p.k_remnant * y.receptors * y.idl
    cleared, scavenged = p.k_receptor * y.receptors * y.ldl, p.k_scavenger * y.ldl
    efflux, transferred, returned = p.k_efflux * y.tissue, p.k_cetp * y.hdl, p.k_srb1 * y.hdl
    receptor_loss = p.k_turnover + p.k_degradation * y.pcsk9
    binding = p.kon * y.antibody * y.pcsk9 - p.koff * y.complex
    into_liver = synthesis + absorbed + remnants + cleared + returned
    derivatives = {
        "gut": p.diet + biliary - p.k_transit * y.gut,
        "liver": into_liver - biliary - to_bile - secreted,
        "bile": to_bile - p.k_bile_loss * y.bile,
        "tissue": p.tissue_synthesis + scavenged - efflux,
        "srebp": p.k_srebp * (1 / (1 + (y.liver / p.set_point) ** 2) - y.srebp),
        "receptors": p.receptor_synthesis * y.srebp - receptor_loss * y.receptors,
        "vldl": secreted + transferred - lipolysis,
        "idl": lipolysis - to_ldl - remnants,
        "ldl": to_ldl - cleared - scavenged,
        "hdl": efflux - transferred - returned,
        "pcsk9": p.pcsk9_synthesis * y.srebp - p.k_pcsk9 * y.pcsk9 - binding,
        "depot": -p.ka * y.depot,
        "antibody": NM_PER_MG * p.ka * y.depot - p.k_antibody * y.antibody - binding,
        "complex": binding - 0.3 * y.complex,
    }
    lipids = {f"{name.upper()}_C": MG_PER_DL * y[name] for name in ("ldl", "hdl", "vldl", "idl")}
    return derivatives, lipids | {
        "PCSK9": NG_PER_ML * y.pcsk9,
        "ldl_turnover": p.k_receptor * y.receptors + p.k_scavenger,
        "synthesis": synthesis + p.tissue_synthesis,
        "absorption": absorbed,
        "bile_synthesis": to_bile,
    }


def build(times=(0,), doses=()):
    with pm.Model() as model:
        params = {name: pm.LogNormal(name, np.log(median), 0.3) for name, median in MEDIANS.items()}
        params["absorbed_share"] = pm.Beta("absorbed_share", 10, 10)
        params["k_antibody"] = pm.LogNormal("k_antibody", np.log(0.07), 0.3)
        ppc.ODE(
            "patient",
            equations,
            initial=NORMAL,
            params=params | FIXED,
            times=times,
            doses=doses,
            equilibrate=True,
        )
    return model


def build_trial():
    """Twelve weeks of 140 mg under the skin, every two weeks."""
    return build(np.arange(85), [ppc.Dose("depot", 140, every=14, count=6)])


RANGES = {
    "LDL_C": (135, 175),  # mg/dL
    "HDL_C": (43, 53),
    "VLDL_C": (24, 29),
    "IDL_C": (10, 12),
    "PCSK9": (280, 360),  # ng/mL
    "ldl_turnover": (0.27, 0.32),  # pools a day
    "synthesis": (0.8, 0.95),  # g a day
    "absorption": (0.6, 0.7),
    "bile_synthesis": (0.46, 0.54),
    "liver": (4.6, 5.4),  # g
    "bile": (2.7, 3.3),
    "tissue": (27, 33),
}
eligible = [ppc.Plausible(name, low, high) for name, (low, high) in RANGES.items()]
baseline_table = [
    ppc.Plausible("LDL_C", 149, 150, quantile=0.5, where={"time": 0}),
    ppc.Plausible("LDL_C", 164, 166, quantile=0.9, where={"time": 0}),
    ppc.Plausible("HDL_C", 46.5, 47, quantile=0.5, where={"time": 0}),
    ppc.Plausible("PCSK9", 322, 326, quantile=0.5, where={"time": 0}),
]


def ldl_reduction(draws):
    return 100 * (1 - draws["LDL_C"].sel(time=84) / draws["LDL_C"].sel(time=0))


response = [
    ppc.Plausible(ldl_reduction, 45, 65, quantile=0.5, label="LDL-C reduction at week 12 (%)"),
    ppc.Plausible("LDL_C.final", upper=100, tolerate=0.15, label="LDL-C at goal"),
    ppc.Plausible("LDL_C", lower=25, tolerate=0.02, label="never very low"),
]

if __name__ == "__main__":
    population = ppc.restrict(build(), eligible + baseline_table, draws=1000, random_seed=1)
    print(population, end="\n\n")
    print(ppc.check(population.idata, response, model=build_trial()))
