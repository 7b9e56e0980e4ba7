"""Simulated studies, each as a model with a block and as the same model in plain PyMC."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import networkx as nx
import numpy as np
import pymc as pm

import ppc_bio as ppc

from ._factor_workloads import loadings, precision

GENES = 500
NAMES = np.array([f"g{number}" for number in range(GENES)], dtype=object)


class Workload(NamedTuple):
    """`build(by_hand)` gives the model, and `read` names the variables whose ESS counts."""

    build: Callable[[bool], pm.Model]
    read: list[str]
    draws: int = 1000


def pathways(noise, centered, by_hand):
    """40 overlapping sets of 10 to 40 genes, and one estimate for each gene."""
    rng = np.random.default_rng(1)
    members = np.array([rng.permutation(GENES) < size for size in rng.integers(10, 41, 40)]).T
    loadings = members / np.sqrt(np.maximum(members.sum(axis=1, keepdims=True), 1))
    data = rng.normal(loadings @ rng.normal(0, 0.5, 40) + rng.normal(0, 0.3, GENES), noise)
    with pm.Model(coords={"gene": NAMES}) as model:
        tau, sigma = pm.HalfNormal("tau"), pm.HalfNormal("sigma")
        if not by_hand:
            sets = ppc.GeneSets({f"P{at}": NAMES[chosen] for at, chosen in enumerate(members.T)})
            beta = ppc.PathwayEffects("beta", sets, tau, sigma, centered=centered)
        elif centered:
            beta = pm.Normal("beta", loadings @ pm.Normal("shared", 0, tau, shape=40), sigma)
        else:
            shared = loadings @ (tau * pm.Normal("shared", shape=40))
            beta = pm.Deterministic("beta", shared + sigma * pm.Normal("own", shape=GENES))
        pm.Normal("y", beta, noise, observed=data)
    return model


def scored_network(genes):
    """A scale-free network of mean degree 6, with scores such as STRING's."""
    source, target = np.transpose(nx.barabasi_albert_graph(genes, 3, seed=1).edges)
    score = np.random.default_rng(1).uniform(0.4, 1, len(source))
    table = {"source": NAMES[source], "target": NAMES[target], "score": score}
    return ppc.Network(table, nodes=NAMES[:genes]), source, target, score


def network_effects(noise, centered, by_hand):
    """By hand, it is the sparse CAR density with eigenvalues found beforehand."""
    net, source, target, score = scored_network(GENES)
    rng, weights = np.random.default_rng(1), np.zeros((GENES, GENES))
    weights[source, target] = weights[target, source] = score
    degree = weights.sum(axis=1)
    factor = np.linalg.cholesky(np.diag(degree) - 0.9 * weights)
    data = rng.normal(0.6 * np.linalg.solve(factor.T, rng.normal(size=GENES)), noise)
    with pm.Model() as model:
        sigma, rho = pm.HalfNormal("sigma"), pm.Beta("rho", 4, 2)
        if by_hand:
            free = pm.Flat("beta" if centered else "standard", shape=GENES)
            z = free / sigma if centered else free
            beta = free if centered else pm.Deterministic("beta", sigma * z)
            spectrum = np.linalg.eigvalsh(weights / np.sqrt(np.outer(degree, degree)))
            energy = (degree * z**2).sum() - 2 * rho * (score * z[source] * z[target]).sum()
            density = (pm.math.log(1 - rho * spectrum).sum() - energy) / 2
            pm.Potential("car", density - GENES * pm.math.log(sigma) if centered else density)
        else:
            beta = ppc.NetworkEffects("beta", net, sigma, rho, weights="score", centered=centered)
        pm.Normal("y", beta, noise, observed=data)
    return model


WORKLOADS = {
    "Loadings": Workload(loadings, ["W", "W_scale"]),
    "Precision": Workload(precision, ["sigma", "K_slope", "K_sd"]),
    "PathwayEffects, weak data": Workload(partial(pathways, 1.0, False), ["tau", "sigma", "beta"]),
    "PathwayEffects, strong data": Workload(
        partial(pathways, 0.05, True), ["tau", "sigma", "beta"]
    ),
    "NetworkEffects, weak data": Workload(
        partial(network_effects, 1.0, False), ["sigma", "rho", "beta"]
    ),
    "NetworkEffects, strong data": Workload(
        partial(network_effects, 0.05, True), ["sigma", "rho", "beta"]
    ),
}
