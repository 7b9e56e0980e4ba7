"""A fingerprint is the same for a model built twice, and differs when a distribution does."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py

import ppc_bio as ppc
from ppc_bio.run._fingerprints import fingerprints
from ppc_bio.run._solves import accelerated
from ppc_bio.sampling import Sampler

ORDERED = pm.distributions.transforms.ordered
NETWORK = ppc.Network(pd.DataFrame({"source": list("AAB"), "target": list("BCC")}))


def solved(rate=1, dose=1, threshold=0.5):
    pk = ppc.ODE(
        "pk",
        lambda t, y, p: {"A": -rate * p.k * y.A, "B": y.A},
        initial={"A": 0, "B": 0},
        params={"k": pm.LogNormal("k")},
        times=[1, 2],
        doses=[ppc.Dose("A", dose)],
        assignments=[(lambda t, y, p: threshold < y.B, lambda t, y, p: {"A": 0})],
    )
    return pm.Normal("x", pk["A"])


def stock_ode(c):
    solve = pm.ode.DifferentialEquation(
        lambda y, t, p: -c * p[0] * y[0], times=[1.0, 2.0], n_states=1, n_theta=1
    )
    return pm.Normal("x", solve(y0=[1.0], theta=[pm.Exponential("k", 1)]))


def scanned(c):
    start = pm.Normal("start")
    path = pytensor.scan(lambda x: c * x, outputs_info=start, n_steps=3, return_updates=False)
    return pm.Normal("x", path)


def wrapped(c):
    scaled = wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])(lambda a: np.asarray(c * a))
    return pm.Normal("x", scaled(pm.Normal("a")))


BUILDERS = {
    "constant": lambda c: pm.Gamma("x", 2, c),
    "family": lambda c: (pm.Normal if c == 2 else pm.Laplace)("x", 0, 1),
    "parent": lambda c: pm.Normal("x", [pm.Normal("a"), pm.Normal("b")][c - 2]),
    "operation": lambda c: pm.Normal("x", (pt.sin if c == 2 else pt.cos)(pm.Normal("a"))),
    "index": lambda c: pm.Normal("x", pm.Normal("a", shape=5)[c : c + 2]),
    "data": lambda c: pm.Normal("x", pm.Data("d", [1.0, c])),
    "transform": lambda c: pm.Normal("x", shape=2, default_transform=ORDERED if c == 2 else None),
    "interval": lambda c: pm.Normal("x", transform=pm.distributions.transforms.Interval(0, c)),
    "truncated": lambda c: pm.Truncated("x", pm.Gamma.dist(2, 1), upper=c),
    "mixture": lambda c: pm.NormalMixture("x", [0.5, 0.5], mu=[0, c]),
    "lkj": lambda c: pm.LKJCholeskyCov("x", n=2, eta=c, sd_dist=pm.Exponential.dist(1)),
    "custom dist": lambda c: pm.CustomDist("x", dist=lambda size: c * pm.Normal.dist(size=size)),
    "custom random": lambda c: pm.CustomDist("x", random=lambda rng, size: rng.normal(c, 1, size)),
    "scan": scanned,
    "python op": wrapped,
    "equations": lambda c: solved(rate=c),
    "dose": lambda c: solved(dose=c),
    "event": lambda c: solved(threshold=c / 10),
    "pm.ode": stock_ode,
    "edges": lambda c: ppc.Edges("x", NETWORK, p=c / 10),
    "mrf": lambda c: ppc.MRF("x", NETWORK, -1, c / 10),
}


def built(kind, c):
    with pm.Model() as model:
        BUILDERS[kind](c)
    return model


def prints(model):
    model = accelerated(model)
    return fingerprints(model, [each.name for each in model.basic_RVs])


@pytest.mark.parametrize("kind", BUILDERS)
def test_only_a_real_change_shows(kind):
    model = built(kind, 2)
    first = prints(model)
    Sampler(accelerated(model)).draw(1, 0, 2)
    assert prints(model) == prints(built(kind, 2)) == prints(model.copy()) == first
    assert prints(built(kind, 3)) != first


def test_data_that_only_give_a_shape_may_change():
    def shaped(values):
        with pm.Model() as model:
            pm.Normal("x", shape=pm.Data("d", values).shape)
        return prints(model)

    assert shaped([1.0, 2.0]) == shaped([3.0, 4.0])
