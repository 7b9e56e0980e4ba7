"""A hypothetical pathway of four genes, and a noisy measurement of their mean contrast.

The prior gives a 24% chance of a contrast beyond one standardised unit.
"""

import pymc as pm

import ppc_bio as ppc


def build():
    sets = ppc.GeneSets({"P": ["g1", "g2", "g3", "g4"]})
    with pm.Model() as model:
        beta = ppc.PathwayEffects("beta", sets, pathway_sigma=0.8, gene_sigma=0.3)
        pm.Normal("contrast", beta.mean(), 0.25)
    return model


checks = [
    ppc.Plausible(
        "contrast", -1, 1, tolerate=0.1, rationale="contrasts beyond one unit should be uncommon"
    ),
]

if __name__ == "__main__":
    print(ppc.check(build(), checks, draws=10_000, random_seed=1))
