"""A factor model of standardised expression, in which each factor follows a gene set.

Usage: python models/pathway_factors.py [GMT file]. Without a file, the sets are generated.

A set is a small part of the genes, so at a confidence of 0.99 the many small loadings outside it
can outweigh it. The free factor, which loads on every gene, also spreads the data too widely.
Calibration finds a scale that suits, and a confidence at which a factor still means its set.
"""

import sys

import numpy as np
import pymc as pm

import ppc_bio as ppc


def generated_sets():
    """Five overlapping sets among 400 made-up genes."""
    rng = np.random.default_rng(1)
    genes = [f"g{number}" for number in range(400)]
    sizes = rng.integers(15, 40, 5)
    members = {f"generated {k}": rng.choice(genes, n, replace=False) for k, n in enumerate(sizes)}
    return ppc.GeneSets(members, genes=genes)


def build(path=None):
    sets = ppc.read_gene_sets(path, min_size=15) if path else generated_sets()
    with pm.Model(coords={"donor": range(10)}) as model:
        loadings = ppc.Loadings("W", sets, 1 - pm.Data("doubt", 0.01), free_factors=1)
        scores = pm.Normal("scores", dims=("donor", "factor"))
        noise = pm.HalfNormal("noise", 0.7, dims="gene")
        pm.Normal("y", scores @ loadings, noise, dims=("donor", "gene"))
    return model


checks = [
    ppc.Plausible(
        "W.inside_share",
        lower=0.5,
        where={"annotated": True},
        by="factor",
        tolerate=0.05,
        rationale="a factor that is named after a set has most of its weight there",
    ),
    ppc.Plausible(
        "y",
        -4,
        4,
        allow={"gene": 0.05},
        tolerate=0.05,
        rationale="standardised values rarely pass four",
    ),
]

if __name__ == "__main__":
    paths = sys.argv[1:2]
    print(f"Gene sets: {paths[0] if paths else 'generated, not real biology'}\n")
    fit = ppc.calibrate(build(*paths), checks, free=["doubt", "W_scale"], random_seed=1)
    print(fit.before, fit, sep="\n\n")
