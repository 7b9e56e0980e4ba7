"""Rare events with exact probabilities, each as a PyMC model and as a NumPy limit state."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pymc as pm
from scipy import integrate, special, stats

import ppc_bio as ppc


@dataclass(frozen=True)
class Tail:
    """`limit_state` takes rows of `dimension` standard normals, and is negative in the event."""

    model: pm.Model
    check: ppc.Plausible
    probability: float
    dimension: int
    limit_state: Callable
    options: dict = field(default_factory=dict)


def normal_mean(function):
    """The expectation of a function of one standard normal."""
    z = np.linspace(-12, 12, 240_001)
    return integrate.simpson(function(z) * stats.norm.pdf(z), x=z)


def normal_sum():
    with pm.Model() as model:
        pm.Deterministic("total", pm.Normal("x", shape=100).sum())
    check = ppc.Plausible("total", upper=60)
    return Tail(model, check, stats.norm.sf(6), 100, lambda z: 60 - z.sum(axis=1))


def paraboloid():
    with pm.Model() as model:
        u = pm.Normal("u", shape=10)
        pm.Deterministic("height", u[0] - (u[1:] ** 2).sum() / 2)

    def limit_state(z):
        return 3 - z[:, 0] + (z[:, 1:] ** 2).sum(axis=1) / 2

    return Tail(model, ppc.Plausible("height", upper=3), 1.172021e-6, 10, limit_state)


def lognormal_product():
    with pm.Model() as model:
        pm.Deterministic("product", pm.LogNormal("x", 0, 0.5, shape=20).prod())

    def limit_state(z):
        log = 0.5 * z.sum(axis=1)
        return np.minimum(log - np.log(1e-6), np.log(5e5) - log)

    return Tail(model, ppc.Plausible("product", 1e-6, 5e5), 2.522386e-9, 20, limit_state)


def hierarchy():
    with pm.Model() as model:
        pm.Normal("eta", 0, pm.HalfNormal("omega", 0.3), shape=50)

    def limit_state(z):
        return 6 + 0.3 * special.ndtri(special.ndtr(-z[:, 0]) / 2) * z[:, 1:].max(axis=1)

    return Tail(model, ppc.Plausible("eta", upper=6), 8.920206e-9, 51, limit_state)


def poisson():
    with pm.Model() as model:
        pm.Poisson("count", pm.LogNormal("rate", 1, 0.5))

    def limit_state(z):
        return 59.5 - stats.poisson.ppf(special.ndtr(z[:, 1]), np.exp(1 + 0.5 * z[:, 0]))

    return Tail(model, ppc.Plausible("count", upper=59), 1.249801e-9, 2, limit_state)


def bernoulli():
    with pm.Model() as model:
        pm.Deterministic("total", pm.Bernoulli("on", 0.02, shape=40).sum())

    def limit_state(z):
        return 9.5 - (z > special.ndtri(0.98)).sum(axis=1)

    check = ppc.Plausible("total", upper=9)
    return Tail(model, check, stats.binom.sf(9, 40, 0.02), 40, limit_state)


def logistic_ode():
    with pm.Model() as model:
        params = {
            "r": pm.LogNormal("r", np.log(0.3), 0.3),
            "K": pm.LogNormal("K", np.log(100), 0.5),
        }
        ppc.ODE(
            "growth",
            lambda t, y, p: {"y": p.r * y.y * (1 - y.y / p.K)},
            initial={"y": 1},
            params=params,
            times=[0, 5],
        )

    def limit_state(z):
        r, capacity = 0.3 * np.exp(0.3 * z[:, 0]), 100 * np.exp(0.5 * z[:, 1])
        return 300 - capacity / (1 + (capacity - 1) * np.exp(-5 * r))

    check = ppc.Plausible("y", upper=300, where={"time": 5})
    return Tail(model, check, 1.080482e-9, 2, limit_state)


def cauchy_sum():
    with pm.Model() as model:
        pm.Deterministic("total", pm.Cauchy("x", 0, 1, shape=10).sum())

    def limit_state(z):
        return 1e9 - (np.sign(z) / np.tan(np.pi * special.ndtr(-np.abs(z)))).sum(axis=1)

    check = ppc.Plausible("total", upper=1e9)
    return Tail(model, check, stats.cauchy.sf(1e8), 10, limit_state)


def misleading_slope():
    def least(x, y, switch, minimum):
        return minimum(
            switch(x > 3.5, 4 - x, 0.85 - 0.1 * x), switch(y > 2, 0.5 - 0.1 * y, 2.3 - y)
        )

    with pm.Model() as model:
        x, y = pm.Normal("x"), pm.Normal("y")
        pm.Deterministic("least", least(x, y, pm.math.switch, pm.math.minimum))
    check = ppc.Plausible("least", lower=0)
    return Tail(model, check, 3.195788e-5, 2, lambda z: least(*z.T, np.where, np.minimum))


def trough_ode():
    with pm.Model() as model:
        params = {
            "CL": pm.LogNormal("CL", np.log(4), 0.3),
            "V": pm.LogNormal("V", np.log(40), 0.25),
        }
        ppc.ODE(
            "pk",
            lambda t, y, p: ({"amount": -p.CL / p.V * y.amount}, {"conc": y.amount / p.V}),
            initial={"amount": 100},
            params=params,
            times=[0, 12],
        )

    def given_volume(z):
        volume = 40 * np.exp(0.25 * z)
        clearance = np.maximum(volume / 12 * np.log(100 / (3 * volume)), 1e-300)
        return special.ndtr(np.log(clearance / 4) / 0.3)

    def limit_state(z):
        clearance, volume = 4 * np.exp(0.3 * z[:, 0]), 40 * np.exp(0.25 * z[:, 1])
        return 3 - 100 / volume * np.exp(-12 * clearance / volume)

    check = ppc.Plausible("conc", upper=3, where={"time": 12})
    return Tail(model, check, normal_mean(given_volume), 2, limit_state)


def count_total():
    with pm.Model() as model:
        pm.Deterministic("total", pm.Poisson("counts", 2, shape=12).sum())
    steps = stats.norm.isf(stats.poisson.sf(np.arange(30), 2))

    def limit_state(z):
        return 55.5 - np.searchsorted(steps, z).sum(axis=1)

    check = ppc.Plausible("total", upper=55)
    return Tail(model, check, stats.poisson.sf(55, 24), 12, limit_state)


def pathways():
    sets = ppc.GeneSets({name: [f"{name}{gene}" for gene in range(10)] for name in "PQR"})
    with pm.Model() as model:
        ppc.PathwayEffects("beta", sets, pathway_sigma=0.8, gene_sigma=0.3)

    def given_pathway(z):
        outside = special.ndtr((0.8 * z - 5) / 0.3) + special.ndtr((-0.8 * z - 5) / 0.3)
        return stats.binom.sf(0, 10, outside)

    def limit_state(z):
        return 5 - np.abs(0.8 * z[:, :3].repeat(10, axis=1) + 0.3 * z[:, 3:]).max(axis=1)

    probability = stats.binom.sf(0, 3, normal_mean(given_pathway))
    return Tail(model, ppc.Plausible("beta", -5, 5), probability, 33, limit_state)


def allowance():
    with pm.Model(coords={"subject": range(30)}) as model:
        pm.Normal("response", pm.Normal("typical", 0, 0.5), 1, dims="subject")

    def limit_state(z):
        return 4 - 0.5 * z[:, 0] - np.partition(z[:, 1:], -4, axis=1)[:, -4]

    check = ppc.Plausible("response", upper=4, allow={"subject": 0.1})
    probability = normal_mean(lambda z: stats.binom.sf(3, 30, special.ndtr(0.5 * z - 4)))
    return Tail(model, check, probability, 31, limit_state)


def function_of_gammas():
    with pm.Model() as model:
        pm.Gamma("bound", 3, 1)
        pm.Gamma("free", 8, 1)

    def limit_state(z):
        bound, free = special.gammainccinv([3, 8], special.ndtr(-z)).T
        return 0.95 - bound / (bound + free)

    check = ppc.Plausible(lambda d: d["bound"] / (d["bound"] + d["free"]), upper=0.95)
    return Tail(model, check, stats.beta.sf(0.95, 3, 8), 2, limit_state)


def four_modes():
    with pm.Model() as model:
        pm.Deterministic("product", pm.Normal("x") * pm.Normal("y"))

    def limit_state(z):
        return np.minimum(z.prod(axis=1) + 16, 17 - z.prod(axis=1))

    def given_x(z):
        return special.ndtr(-np.divide.outer([16, 17], np.abs(z).clip(1e-9))).sum(axis=0)

    return Tail(model, ppc.Plausible("product", -16, 17), normal_mean(given_x), 2, limit_state)


def many_genes():
    with pm.Model() as model:
        pm.Deterministic("variance", (pm.Normal("effect", shape=300) ** 2).mean())
    check, probability = ppc.Plausible("variance", upper=1.45), stats.chi2.sf(1.45 * 300, 300)
    return Tail(model, check, probability, 300, lambda z: 1.45 - (z**2).mean(axis=1))


def potential():
    with pm.Model() as model:
        x = pm.Normal("x", shape=5)
        pm.Potential("balanced", -(x.sum() ** 2) / 2)
        pm.Deterministic("first", x[0])
    # The weighted prior is normal, and the limit state takes it in that form.
    first = np.linalg.cholesky(np.linalg.inv(np.eye(5) + 1))[0]
    check, probability = ppc.Plausible("first", upper=5), stats.norm.sf(5 / np.sqrt(5 / 6))
    return Tail(model, check, probability, 5, lambda z: 5 - z @ first, {"potentials": "prior"})


def fast_transit():
    with pm.Model() as model:
        pm.Deterministic("transit", pm.Exponential("stage", 1, shape=8).sum())

    def limit_state(z):
        return -special.log_ndtr(-z).sum(axis=1) - 0.125

    check = ppc.Plausible("transit", lower=0.125)
    return Tail(model, check, stats.gamma.cdf(0.125, 8), 8, limit_state)


TAILS = {
    make.__name__: make
    for make in (
        *(normal_sum, paraboloid, lognormal_product, hierarchy, poisson, bernoulli, logistic_ode),
        *(cauchy_sum, misleading_slope, trough_ode, count_total, pathways, allowance),
        *(function_of_gammas, four_modes, many_genes, potential, fast_transit),
    )
}
