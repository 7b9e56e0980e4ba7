"""Eight hypothetical links from regulators to genes, three of them of high confidence.

The prior implies 1.73 links on average, and a 13% chance of none at all.
"""

import pandas as pd
import pymc as pm

import ppc_bio as ppc


def build():
    table = pd.DataFrame(
        {
            "source": ["R1"] * 4 + ["R2"] * 4,
            "target": ["g1", "g2", "g3", "g4"] * 2,
            "z": [1, 1, 0, 0, 0, 0, 1, 0],
        }
    )
    layers = ppc.CrossLayer(table)
    with pm.Model() as model:
        ppc.Links("links", layers, logit_p=-2 + 1.5 * layers["z"])
    return model


checks = [
    ppc.Plausible("links.count", lower=1, tolerate=0.05, rationale="the layers are connected"),
    ppc.Plausible("links.density", upper=0.75, tolerate=0.01, rationale="regulation is sparse"),
]

if __name__ == "__main__":
    print(ppc.check(build(), checks, draws=10_000, random_seed=1))
