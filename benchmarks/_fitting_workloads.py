"""Simulated studies, each as a model with a block and as the same model in plain PyMC."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import networkx as nx
import numpy as np
import pymc as pm
import pytensor.tensor as pt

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
    gene, member_of = np.nonzero(members)

    def spread(shared):
        # Faster than the product with the dense matrix.
        return pt.zeros(GENES)[gene].inc(loadings[gene, member_of] * shared[member_of])

    with pm.Model(coords={"gene": NAMES}) as model:
        tau, sigma = pm.HalfNormal("tau"), pm.HalfNormal("sigma")
        if not by_hand:
            sets = ppc.GeneSets({f"P{at}": NAMES[chosen] for at, chosen in enumerate(members.T)})
            beta = ppc.PathwayEffects("beta", sets, tau, sigma, centered=centered)
        elif centered:
            beta = pm.Normal("beta", spread(pm.Normal("shared", 0, tau, shape=40)), sigma)
        else:
            shared = spread(tau * pm.Normal("shared", shape=40))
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


def regulons(genes, sources, samples, noise, right):
    """Two signed links to a gene on average, known activities, and expression. A share of the
    signs is `right`."""
    rng = np.random.default_rng(1)
    source, gene = np.divmod(np.sort(rng.choice(sources * genes, 2 * genes, replace=False)), genes)
    sign, activity = rng.choice([1, -1], len(gene)), rng.normal(size=(samples, sources))
    table = {"source": source.astype(str), "target": NAMES[gene], "sign": sign}
    layers = ppc.CrossLayer(table, np.arange(sources).astype(str), NAMES[:genes])
    true = np.zeros((sources, genes))
    flips = np.where(rng.random(len(gene)) < right, 1, -1)
    true[source, gene] = sign * flips * abs(rng.normal(0, 0.5, len(gene)))

    def spread(size):
        # Faster than a dense product, or than genes along the last axis.
        terms = (sign * size)[:, None] * activity.T[source]
        return pt.zeros((genes, samples))[gene].inc(terms).T

    return layers, activity, rng.normal(activity @ true, noise), spread


def link_effects(noise, centered, by_hand):
    """1,000 links from 50 regulators, all on, and 12 samples."""
    layers, activity, data, spread = regulons(GENES, 50, 12, noise, right=1)
    with pm.Model() as model:
        sigma = pm.HalfNormal("sigma")
        if not by_hand:
            options = {"sign": layers["sign"], "centered": centered}
            effect = ppc.LinkEffects("effect", layers, activity, sigma, **options)
        elif centered:
            effect = spread(pm.HalfNormal("effect_magnitude", sigma, shape=len(layers)))
        else:
            size = sigma * pm.HalfNormal("standard", shape=len(layers))
            effect = spread(pm.Deterministic("effect_magnitude", size))
        pm.Normal("y", effect, noise, observed=data)
    return model


def uncertain_signs(noise, centered, by_hand):
    """By hand, each coefficient is the mixture's quantile at a standard normal. NUTS does far
    worse on the mixture's own density, which jumps at zero."""
    layers, activity, data, spread = regulons(GENES, 50, 12, noise, right=0.8)
    with pm.Model() as model:
        sigma, p = pm.HalfNormal("sigma"), pm.Beta("p", 8, 2)
        if by_hand:
            z = pm.Normal("z", shape=len(layers))
            right = z > pm.math.probit(1 - p)
            side, share = pt.switch(right, 1.0, -1.0), pt.switch(right, p, 1 - p)
            size = side * sigma * 2**0.5 * pt.erfcinv(pt.erfc(side * z / 2**0.5) / (2 * share))
            effect = spread(pm.Deterministic("effect_magnitude", size))
        else:
            options = {"sign": layers["sign"], "sign_p": p, "centered": centered}
            effect = ppc.LinkEffects("effect", layers, activity, sigma, **options)
        pm.Normal("y", effect, noise, observed=data)
    return model


def links(by_hand):
    """200 links with an indicator each, as `Edges` has them too."""
    layers, activity, data, spread = regulons(100, 10, 12, 1.0, right=1)
    with pm.Model() as model:
        p = pm.Beta("p", 2, 2)
        if by_hand:
            on = pm.Bernoulli("links", p, shape=len(layers))
            effect = spread(on * pm.HalfNormal("effect_magnitude", 0.5, shape=len(layers)))
        else:
            on = ppc.Links("links", layers, p)
            effect = ppc.LinkEffects("effect", on, activity, 0.5, layers["sign"])
        pm.Normal("y", effect, observed=data)
    return model


def mrf(by_hand):
    """A z-score for each of 300 genes, which is shifted where the gene is selected."""
    net, source, target, score = scored_network(300)
    rng = np.random.default_rng(1)
    data = rng.normal(1.5 * (rng.random(300) < 0.2))
    with pm.Model() as model:
        if by_hand:
            active = pm.Bernoulli("active", logit_p=-2, shape=300)
            pm.Potential("field", 0.2 * (score * active[source] * active[target]).sum())
        else:
            active = ppc.MRF("active", net, -2, 0.2, weights="score")
        pm.Deterministic("selected", active.sum())
        pm.Normal("y", pm.HalfNormal("shift", 2) * active, observed=data)
    return model


def weak_and_strong(name, build, noises, read):
    """The default form on weak data, and the centred one on strong data."""
    return {
        f"{name}, weak data": Workload(partial(build, noises[0], False), read),
        f"{name}, strong data": Workload(partial(build, noises[1], True), read),
    }


WORKLOADS = {
    **weak_and_strong("PathwayEffects", pathways, (1, 0.05), ["tau", "sigma", "beta"]),
    **weak_and_strong("NetworkEffects", network_effects, (1, 0.05), ["sigma", "rho", "beta"]),
    **weak_and_strong("LinkEffects", link_effects, (2, 0.2), ["sigma", "effect_magnitude"]),
    **weak_and_strong("sign_p", uncertain_signs, (2, 0.2), ["sigma", "p", "effect_magnitude"]),
    "Links and Edges": Workload(links, ["p", "effect_magnitude"], draws=500),
    "MRF": Workload(mrf, ["shift", "selected"], draws=500),
    "Loadings": Workload(loadings, ["W", "W_scale"]),
    "Precision": Workload(precision, ["sigma", "K_slope", "K_sd"]),
}
