"""Knowledge-informed priors at genome scale, beside stock PyMC, igraph and hand-written NumPy.

Usage: python -m benchmarks.knowledge [GMT file]. Without a file, sets of the size and shape of GO
Biological Process are generated. Each row runs in a process of its own, on one core. We make
10,000 draws of the listed candidates, 1,000 of all pairs and 4,000 of the sets, up to the report.
"""

import logging
import sys

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

import ppc_bio as ppc

from ._timing import best_seconds, in_new_process, show

GENES = 20_000
NAMES = np.array([f"g{number}" for number in range(GENES)], dtype=object)


def check_seconds(model, checks, draws):
    """Seconds per draw, from the model to the report."""
    options = {"draws": draws, "random_seed": 1, "cores": 1, "progressbar": False}
    return best_seconds(lambda: ppc.check(model, checks, **options), repeats=3) / draws


def million_candidates():
    """Three levels of confidence, whose probabilities average 0.01."""
    rng = np.random.default_rng(1)
    ends = np.unique(np.sort(rng.integers(GENES, size=(1_010_000, 2))) @ [GENES, 1])
    source, target = np.divmod(rng.permutation(ends[ends % (GENES + 1) > 0])[:1_000_000], GENES)
    level = rng.choice(3, len(source), p=[0.8, 0.15, 0.05])
    table = pd.DataFrame({"source": NAMES[source], "target": NAMES[target], "level": level})
    return ppc.Network(table), np.array([0.0025, 0.02, 0.1])


def listed_ours(random):
    net, p = million_candidates()
    with pm.Model() as model:
        logits = np.log(p / (1 - p))[net["level"]]
        ppc.Edges("edges", net, logit_p=logits + (pm.Normal("shift", 0, 0.2) if random else 0))
    return check_seconds(model, ppc.Plausible("edges.degree", upper=100), 10_000)


def listed_pymc(random):
    logging.getLogger("pymc").setLevel(logging.WARNING)
    net, p = million_candidates()
    with pm.Model() as model:
        p = p[net["level"]]
        if random:
            p = pm.math.sigmoid(np.log(p / (1 - p)) + pm.Normal("shift", 0, 0.2))
        edges = pm.Bernoulli("edges", p)
        degree = pt.zeros(GENES, int)[net.source_index].inc(edges)[net.target_index].inc(edges)
        pm.Deterministic("degree", degree)

    def run(draws):
        return best_seconds(lambda: pm.sample_prior_predictive(draws, model, ["degree"]), repeats=2)

    # The difference leaves out PyMC's compiling.
    return (run(401) - run(1)) / 400


def all_pairs_ours():
    with pm.Model() as model:
        ppc.Edges("edges", ppc.Network([], nodes=NAMES), background_p=0.001)
    checks = [ppc.Plausible("edges.degree", upper=100), ppc.Plausible("edges.count", upper=3e5)]
    return check_seconds(model, checks, 1000)


def all_pairs_igraph():
    import igraph

    def draw():
        graph = igraph.Graph.Erdos_Renyi(GENES, 0.001)
        return graph.ecount(), graph.degree()

    return best_seconds(lambda: [draw() for _ in range(20)], repeats=3) / 20


def gene_sets(path):
    if path:
        return ppc.read_gene_sets(path)
    rng = np.random.default_rng(1)
    sizes = np.clip(4 + rng.lognormal(2.4, 1.4, 6036), 5, 2000).astype(int)
    members = (NAMES[rng.choice(14_937, size, replace=False)] for size in sizes)
    return ppc.GeneSets({f"set {number}": list(genes) for number, genes in enumerate(members)})


def pathways_ours(path):
    with pm.Model() as model:
        ppc.PathwayEffects("beta", gene_sets(path), pathway_sigma=0.8, gene_sigma=0.3)
    return check_seconds(model, ppc.Plausible("beta.pathway_mean", -3, 3), 4000)


def pathways_numpy(path):
    """The same check, in blocks and with draws last, as SciPy's product prefers."""
    members = gene_sets(path).membership
    weights = (members / np.sqrt(members.sum(axis=0))).T.tocsr()
    averages = (members / members.sum(axis=1)[:, None]).tocsr()

    def violations(rng, size):
        beta = weights @ rng.normal(0, 0.8, (members.shape[0], size))
        beta += rng.normal(0, 0.3, beta.shape)
        return (np.abs(averages @ beta) > 3).any(axis=0).sum()

    rng = np.random.default_rng(1)
    return best_seconds(lambda: [violations(rng, 100) for _ in range(40)], repeats=3) / 4000


def compare(work, ours, peer_name, peer, target, *arguments):
    (own, memory), (other, _) = (in_new_process(side, *arguments) for side in (ours, peer))
    times = {"ours, ms": 1e3 * own, "peak GB": memory, "peer": peer_name, "peer, ms": 1e3 * other}
    return {"work": work, **times, "ratio": other / own, "target": target}


def main(path=None):
    listed = (listed_ours, "PyMC", listed_pymc, 20)
    sets = "6,036 generated sets" if path is None else "the sets given"
    rows = [
        compare("10⁶ candidates, degrees", *listed, False),
        compare("the same, with a random shift", *listed, True),
        compare("2×10⁸ pairs, degrees", all_pairs_ours, "igraph", all_pairs_igraph, 4),
        compare(f"{sets}, pathway means", pathways_ours, "NumPy", pathways_numpy, 2, path),
    ]
    show("Knowledge-informed priors: time per draw on one core", rows)


if __name__ == "__main__":
    main(*sys.argv[1:2])
