"""A hypothetical network of ten candidate edges, four of which a database supports.

The prior implies 3.5 edges on average, a density of 0.35.
"""

from itertools import combinations

import numpy as np
import pandas as pd
import pymc as pm

import ppc_bio as ppc


def build():
    table = pd.DataFrame(combinations("ABCDE", 2), columns=["source", "target"])
    table["annotated"] = (table.source + table.target).isin(["AB", "BC", "CD", "DE"])
    net = ppc.Network(table)
    with pm.Model() as model:
        ppc.Edges("edges", net, p=np.where(net["annotated"], 0.8, 0.05))
    return model


checks = [
    ppc.Plausible(
        "edges.density", 0.1, 0.6, tolerate=0.05, rationale="neither empty nor nearly complete"
    ),
]

if __name__ == "__main__":
    print(ppc.check(build(), checks, draws=10_000, random_seed=1))
