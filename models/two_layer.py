"""Regulators act on genes through signed links, pathways respond to treatment, RNA is counted.

Usage: python models/two_layer.py [GMT file] [regulator-target table]. Without files, the
knowledge is generated.
"""

import sys

import numpy as np
import pandas as pd
import pymc as pm

import ppc_bio as ppc

TREATED = np.repeat([0, 1], 6)


def generated_knowledge():
    """Made-up sets and regulons over 150 made-up genes."""
    rng = np.random.default_rng(1)
    genes = np.array([f"g{number}" for number in range(150)])
    sets = {f"generated {k}": rng.choice(genes, 30, replace=False) for k in range(8)}
    regulons = [
        (f"TF{k}", gene, rng.choice([1, -1, 0], p=[0.6, 0.3, 0.1]))
        for k in range(10)
        for gene in rng.choice(genes, 25, replace=False)
    ]
    table = pd.DataFrame(regulons, columns=["source", "target", "sign"])
    return ppc.GeneSets(sets), ppc.CrossLayer(table)


def build(gene_sets=None, regulons=None):
    if (gene_sets is None) != (regulons is None):
        raise ValueError("Give both a GMT file and a regulator-target table, or neither.")
    if gene_sets is None:
        sets, layers = generated_knowledge()
    else:
        sets, layers = ppc.read_gene_sets(gene_sets, min_size=5), ppc.read_cross_layer(regulons)
    layers = layers.restrict(targets=sets.genes)

    coords = {"library": range(len(TREATED)), "regulator": layers.sources, "gene": sets.genes}
    with pm.Model(coords=coords) as model:
        response = ppc.PathwayEffects("response", sets, pathway_sigma=0.4, gene_sigma=0.2)

        link_logit = pm.Normal("link_logit", -1.5, 0.5)
        links = ppc.Links("links", layers, logit_p=link_logit + 1.0 * (layers["sign"] != 0))
        activity = pm.Normal("activity", dims=("library", "regulator"))
        regulation = ppc.LinkEffects("regulation", links, activity, sigma=0.5, sign=layers["sign"])

        baseline = pm.Normal("baseline", 3, 1.5, dims="gene")
        mean = pm.math.exp(baseline + TREATED[:, None] * response + regulation)
        dispersion = pm.LogNormal("dispersion", np.log(5), 0.5)
        pm.NegativeBinomial("counts", mu=mean, alpha=dispersion, dims=("library", "gene"))
    return model


checks = [
    ppc.Plausible(
        "links.density", 0.1, 0.7, tolerate=0.05, rationale="some listed links are active"
    ),
    ppc.Plausible("response.pathway_mean", -1.5, 1.5, tolerate=0.05, rationale="a log fold change"),
    ppc.Plausible("regulation", -7, 7, tolerate=0.01, rationale="a thousandfold change is extreme"),
    ppc.Plausible("counts.zero_fraction", upper=0.3, tolerate=0.01, rationale="bulk RNA counts"),
    ppc.Plausible("counts.library_size", upper=1e8, tolerate=0.01, rationale="one sequencing run"),
]

if __name__ == "__main__":
    paths = sys.argv[1:3]
    print(f"Knowledge: {' and '.join(paths) or 'generated, not real biology'}\n")
    print(ppc.check(build(*paths), checks, draws=1000, random_seed=1))
