"""Counts of 2,000 genes in overlapping pathways: vague priors calibrated to a sequencing run.

The gene sets and the ranges are made up.
"""

import numpy as np
import pymc as pm

import ppc_bio as ppc

N_GENES, N_SETS = 2000, 50
TREATED = np.array([0, 0, 0, 1, 1, 1])
free = ["level", "spread", "pathway_sigma", "gene_sigma", "dispersion"]


def generated_sets():
    rng = np.random.default_rng(1)
    genes = [f"g{number}" for number in range(N_GENES)]
    members = (rng.choice(genes, size, replace=False) for size in rng.integers(15, 150, N_SETS))
    return genes, ppc.GeneSets({f"generated {k}": own for k, own in enumerate(members)})


def build():
    genes, sets = generated_sets()
    with pm.Model(coords={"gene": genes, "sample": range(len(TREATED))}) as model:
        level = pm.Normal("level", 5, 2)
        spread = pm.LogNormal("spread", np.log(2), 0.5)
        log_mean = pm.Normal("log_mean", level, spread, dims="gene")
        effect = ppc.PathwayEffects(
            "effect",
            sets,
            pathway_sigma=pm.HalfNormal("pathway_sigma", 2),
            gene_sigma=pm.HalfNormal("gene_sigma", 2),
        )
        dispersion = pm.LogNormal("dispersion", np.log(0.1), 1)
        mean = pm.math.exp(log_mean + TREATED[:, None] * effect)
        pm.NegativeBinomial("counts", mu=mean, alpha=1 / dispersion, dims=("sample", "gene"))
    return model


checks = [
    ppc.Plausible(
        lambda d: d.counts.sum("gene"), 1e5, 2e7, tolerate=0.1, label="reads in a sample"
    ),
    ppc.Plausible("counts", upper=1e6, tolerate=0.1, label="the largest count"),
    ppc.Plausible("counts", lower=1, allow={"gene": 0.3}, tolerate=0.1, label="most genes seen"),
    ppc.Plausible(
        "effect", -2, 2, allow={"gene": 0.05}, tolerate=0.1, label="few genes change sevenfold"
    ),
]

if __name__ == "__main__":
    print(ppc.calibrate(build(), checks, free, random_seed=1))
