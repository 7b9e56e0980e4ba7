"""A Gaussian graphical model of 30 proteins, whose edges a database suggests but does not fix.

Usage: python models/graphical_model.py. The network is generated.

A sigma of 2 for the edges looks harmlessly vague. It says that some two proteins are almost surely
near copies, and that proteins with no edge are correlated too. Calibration finds one that does not.
"""

import numpy as np
import pymc as pm

import ppc_bio as ppc


def generated_network():
    """Each made-up protein joins an earlier one or two, those with many partners by preference."""
    rng = np.random.default_rng(1)
    pairs = [(0, 1)]
    for node in range(2, 30):
        pairs += [(other, node) for other in np.unique(rng.choice(np.ravel(pairs), 1 + node % 2))]
    source, target = ([f"p{node}" for node in ends] for ends in zip(*pairs, strict=True))
    scores = rng.uniform(0.4, 1, len(pairs))
    return ppc.Network({"source": source, "target": target, "score": scores})


def build():
    net = generated_network()
    with pm.Model(coords={"donor": range(50)}) as model:
        edges = ppc.Edges("edges", net, p=net["score"], background_p=0.01)
        precision = ppc.Precision("K", edges, sigma=pm.Data("sigma", 2.0), dims="protein")
        pm.MvNormal("y", 0, tau=precision, dims=("donor", "protein"))
    return model


checks = [
    ppc.Plausible(
        "K.max_marginal", upper=0.9, tolerate=0.05, rationale="no two proteins are near copies"
    ),
    ppc.Plausible(
        "K.edge_partial", lower=0.1, tolerate=0.05, rationale="a direct interaction is detectable"
    ),
    ppc.Plausible(
        "K.unlinked_marginal", upper=0.1, tolerate=0.05, rationale="most pairs are unrelated"
    ),
]

if __name__ == "__main__":
    print("Network: generated, not real biology\n")
    fit = ppc.calibrate(build(), checks, free=["sigma"], random_seed=1)
    print(fit.before, fit, sep="\n\n")
