"""Pathway effects on the gene sets of any GMT file.

Usage: python models/gmt_pathways.py [GMT file]. Without a file, the sets are generated.
"""

import sys

import numpy as np
import pymc as pm

import ppc_bio as ppc


def generated_sets():
    """Twelve overlapping sets of made-up genes."""
    rng = np.random.default_rng(1)
    genes = [f"g{number}" for number in range(200)]
    sizes = rng.integers(5, 60, 12)
    return ppc.GeneSets(
        {f"generated {k}": rng.choice(genes, size, replace=False) for k, size in enumerate(sizes)}
    )


def build(path=None):
    sets = ppc.read_gene_sets(path, min_size=5) if path else generated_sets()
    with pm.Model() as model:
        ppc.PathwayEffects("beta", sets, pathway_sigma=0.8, gene_sigma=0.3)
    return model


checks = [
    ppc.Plausible(
        "beta.pathway_mean",
        -2,
        2,
        tolerate=0.05,
        rationale="a whole pathway rarely moves by two standardised units",
    ),
    ppc.Plausible(
        "beta", -3, 3, allow={"gene": 0.01}, tolerate=0.05, rationale="few genes move by three"
    ),
]

if __name__ == "__main__":
    paths = sys.argv[1:2]
    print(f"Gene sets: {paths[0] if paths else 'generated, not real biology'}\n")
    print(ppc.check(build(*paths), checks, random_seed=1))
