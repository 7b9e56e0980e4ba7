"""A simulated factor model and graphical model, each with its block and in plain PyMC."""

import networkx as nx
import numpy as np
import pymc as pm
import pytensor.tensor as pt

import ppc_bio as ppc


def loadings(by_hand):
    """Five overlapping sets of 40 among 200 genes, a tenth of them wrong, and 60 samples.

    By hand it is the non-centred regularised horseshoe, and its chains also start on one side.
    """
    rng = np.random.default_rng(1)
    genes = np.array([f"g{number}" for number in range(200)])
    listed = np.array([rng.permutation(200) < 40 for _ in range(5)])
    wrong = rng.random(listed.shape) < np.where(listed, 0.1, 0.025)
    truth = (listed ^ wrong) * rng.normal(0.7, 0.2, listed.shape)
    data = rng.normal(rng.normal(size=(60, 5)) @ truth, 0.5)
    with pm.Model(coords={"gene": genes}) as model:
        if by_hand:
            scale = pm.HalfNormal("W_scale", shape=5)[:, None] * np.where(listed, 1, 0.01)
            plain = scale * pm.HalfCauchy("local", 1, shape=listed.shape)
            standard = pm.Normal("standard", shape=listed.shape, initval=1.0 * listed)
            weights = pm.Deterministic("W", standard * plain / pt.sqrt(1 + plain**2))
        else:
            sets = ppc.GeneSets({f"P{at}": genes[row] for at, row in enumerate(listed)})
            weights = ppc.Loadings("W", sets)
        scores = pm.Normal("scores", shape=(60, 5))
        pm.Normal("y", scores @ weights, pm.HalfNormal("noise", shape=200), observed=data)
    return model


def precision(by_hand):
    """A scale-free network of 50 nodes and 96 edges, and 200 samples."""
    rng, nodes = np.random.default_rng(1), 50
    first, second = np.transpose(nx.barabasi_albert_graph(nodes, 2, seed=1).edges)
    truth = np.zeros((nodes, nodes))
    truth[first, second] = truth[second, first] = rng.normal(0, 0.5, len(first))
    truth += np.diag(0.3 + abs(truth).sum(axis=1))
    data = rng.multivariate_normal(np.zeros(nodes), np.linalg.inv(truth), 200)
    with pm.Model() as model:
        sigma = pm.HalfNormal("sigma")
        if by_hand:
            degree = np.bincount([*first, *second])
            share = np.minimum(1 / degree[first] + 1 / degree[second], 1)
            slope = pm.Deterministic("K_slope", sigma * pm.Normal("standard", shape=len(first)))
            weight = slope * pt.sqrt(1 + slope**2)
            added = pt.sqrt(weight**2 + share**2 / 4) - share / 2
            upper = pt.zeros((nodes, nodes))[first, second].set(weight)
            matrix = pt.diag(pt.ones(nodes)[first].inc(added)[second].inc(added)) - upper - upper.T
            sd = pm.LogNormal("K_sd", 0, 0.5, shape=nodes)
            inverse = pt.linalg.solve(matrix, np.eye(nodes), assume_a="pos")
            scale = pt.sqrt(pt.diagonal(inverse)) / sd
            matrix = matrix * pt.outer(scale, scale)
        else:
            names = np.array([f"g{number}" for number in range(nodes)])
            net = ppc.Network({"source": names[first], "target": names[second]}, nodes=names)
            matrix = ppc.Precision("K", net, sigma)
        pm.MvNormal("y", np.zeros(nodes), tau=matrix, observed=data)
    return model
