"""Potentials and constraining transforms, against closed forms and plain rejection."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from pymc.distributions.transforms import Interval, Ordered, ordered
from scipy import stats

from ppc_bio.sampling import Sampler

RNG = np.random.default_rng(5)


def indicators():
    with pm.Model() as model:
        both = pm.Bernoulli("a", 0.5) * pm.Bernoulli("b", 0.5)
        pm.Potential("together", np.log(3) * both)
        pm.Potential("likelihood", -5.0 * model["a"])
    return model


def test_potentials_must_be_chosen():
    with pytest.raises(ValueError, match=r"together.*likelihood.*\"prior\".*\"ignore\""):
        Sampler(indicators())
    with pytest.raises(ValueError, match="'apart'] are not among"):
        Sampler(indicators(), potentials=["apart"])


def test_a_chosen_potential_is_honoured_exactly(draw):
    with indicators() as model:
        batch = draw(40_000, potentials=["together"], potential_bound=np.log(3))
        ignored = draw(40_000, potentials="ignore")
    assert np.mean(batch.values["a"] * batch.values["b"]) == pytest.approx(0.5, abs=0.01)
    assert batch.size / batch.proposals == pytest.approx(0.5, abs=0.01)
    assert np.mean(ignored.values["a"] * ignored.values["b"]) == pytest.approx(0.25, abs=0.01)
    sampler = Sampler(model, potentials=["together"])
    assert sampler.potentials == {"together": "prior", "likelihood": "ignore"}
    assert list(sampler.stock_problems()) == ["together"]


def test_a_weight_above_the_bound_is_an_error(draw):
    with indicators(), pytest.raises(ValueError, match=r"1.09861.*'together'.*potential_bound=0"):
        draw(potentials=["together"])


def test_a_hopeless_rate_is_an_error(draw):
    with pm.Model():
        pm.Potential("far", pt.switch(pm.Normal("x") > 9, 0, -np.inf))
        with pytest.raises(ValueError, match=r"'far'.*hopeless"):
            draw(potentials="prior")


def test_rejection_keeps_dependence_failures_and_seeds(draw, failed):
    with pm.Model():
        x = pm.Normal("x")
        side = pm.Normal("side", 0, x + 1.5)
        pm.Potential("penalty", -0.5 * x**2 + pt.switch(pt.isnan(side), 0, 0))
        pm.Normal("y", x + 0 * side, 1e-6)
        batch = draw(9000, potentials="prior")
        alone = draw(9000, potentials="prior", var_names=["y"])
    x, invalid = batch.values["x"], batch.values["x"] < -1.5
    assert x.var() == pytest.approx(0.5, abs=0.03)
    np.testing.assert_allclose(batch.values["y"], np.where(invalid, np.nan, x), atol=1e-4)
    np.testing.assert_array_equal(alone.values["y"], batch.values["y"])
    assert failed(batch) == {"side": list(np.flatnonzero(invalid))}


def test_a_proposal_whose_weight_failed_is_counted(draw, failed):
    with pm.Model():
        pm.Potential("root", -pt.sqrt(pm.Uniform("x", -1, 1)) * 1e-9)
        batch = draw(potentials="prior")
    unknown = np.flatnonzero(np.isnan(batch.values["x"]))
    assert len(unknown) / batch.size == pytest.approx(0.5, abs=0.03)
    assert failed(batch) == {"root": list(unknown)}


@pytest.mark.parametrize(("mu", "mean"), [(0, 0.564), ([1, -1], 0.32)])
def test_ordered_reference_cases(mu, mean, draw):
    with pm.Model() as model:
        pm.Normal("x", mu, shape=2, transform=ordered)
        x = draw(40_000).values["x"]
    assert (x[:, 0] < x[:, 1]).all()
    np.testing.assert_allclose(x.mean(axis=0), [-mean, mean], atol=0.02)
    assert list(Sampler(model).stock_problems()) == ["x"]


def rising(x):
    return (np.diff(x) > 0).all(axis=-1)


class Cube(transforms.Transform):
    """A user's own transform, onto values above one."""

    name = "cube"
    ndim_supp = 0

    def forward(self, value, *inputs):
        return pt.log(value**3 - 1)

    def backward(self, value, *inputs):
        return (pt.exp(value) + 1) ** (1 / 3)


COV = np.eye(3) + 0.5
# A distribution, its transform, and the draws that the transform allows.
CONSTRAINED = {
    "unequal": (pm.Normal, {"mu": [1, 0, 0.5]}, ordered, rising),
    "positive family": (pm.Gamma, {"alpha": 2, "beta": 1}, ordered, rising),
    "bounded family": (pm.Uniform, {"lower": 1, "upper": 3}, ordered, rising),
    "reversing family": (pm.TruncatedNormal, {"upper": 1}, ordered, lambda x: rising(-x)),
    "descending": (pm.Normal, {}, Ordered(ascending=False), lambda x: rising(-x)),
    "positive": (pm.Normal, {}, Ordered(positive=True), lambda x: rising(x) & (x[:, 0] > 0)),
    "multivariate": (pm.MvNormal, {"mu": [0, 1, 0], "cov": COV}, ordered, rising),
    "exchangeable": (pm.MvNormal, {"mu": np.zeros(3), "cov": COV}, ordered, rising),
    "simplex": (pm.Dirichlet, {"a": np.ones(3)}, ordered, lambda x: rising(x[:, :2])),
    "log": (pm.Normal, {}, transforms.log, lambda x: (x > 0).all(axis=1)),
    "interval": (pm.Normal, {}, Interval(-1, 0.5), lambda x: (abs(x + 0.25) < 0.75).all(axis=1)),
    "circular": (pm.Normal, {"sigma": 3}, transforms.circular, lambda x: (abs(x) < np.pi).all(1)),
    "own": (pm.Normal, {"mu": 1}, Cube(), lambda x: (x > 1).all(axis=1)),
}


@pytest.mark.parametrize("name", CONSTRAINED)
def test_a_transform_restricts_the_distribution(name, draw, same_law):
    family, parameters, transform, allowed = CONSTRAINED[name]
    with pm.Model():
        family("x", **parameters, shape=(2, 3), transform=transform)
        x = draw(2000).values["x"].reshape(-1, 3)
    with pm.Model():
        family("x", **parameters, shape=3)
        free = draw(100_000, seed=2).values["x"]
    assert allowed(x).all()
    same_law(x, free[allowed(free)])


@pytest.mark.parametrize(
    ("mean", "transform", "allowed"),
    [
        (lambda m: m * np.array([-1, 1]), ordered, rising),
        (lambda m: m * np.ones(2), ordered, rising),
        (lambda m: m, transforms.log, lambda x: (x > 0).all(axis=1)),
        (lambda m: m, Ordered(positive=True), lambda x: rising(x) & (x[:, 0] > 0)),
    ],
)
def test_a_transform_reweights_the_parents(mean, transform, allowed, draw, same_law):
    runs = []
    for options, draws in [({"transform": transform}, 4000), ({}, 30_000)]:
        with pm.Model():
            x = pm.Normal("x", mean(pm.Normal("m")), shape=2, **options)
            pm.Deterministic("joint", pt.concatenate([x, pm.modelcontext(None)["m"][None]]))
            runs.append(draw(draws, seed=draws).values["joint"])
    same_law(runs[0], runs[1][allowed(runs[1][:, :2])])


def test_a_bound_that_is_another_variable(draw):
    with pm.Model():
        floor = pm.Normal("floor")
        pm.Normal("x", transform=Interval(bounds_fn=lambda *inputs: (floor, None)))
        values = draw().values
    assert (values["x"] > values["floor"]).all()
    assert values["floor"].mean() == pytest.approx(-0.564, abs=0.05)


def test_many_elements_need_no_hopeless_rejection(draw):
    with pm.Model():
        pm.Normal("sorted", pm.Normal("m") * pt.ones(40), transform=ordered)
        pm.Normal("repeated", pt.repeat(pm.Normal("n"), 20), transform=ordered)
        pm.Normal("rising", shape=40, transform=Ordered(positive=True))
        pm.Normal("positive", shape=200, transform=transforms.log)
        pm.Normal("rows", [0, 0.1, 0.2], shape=(30, 3), transform=ordered)
        values = draw(500).values
    assert all(rising(values[name]).all() for name in ("sorted", "repeated", "rising", "rows"))
    for name in ("rising", "positive"):
        assert stats.kstest(values[name].ravel(), "halfnorm").pvalue > 1e-3


@pytest.mark.parametrize(
    ("family", "parameters"),
    [
        (pm.Normal, {"mu": [0, 1, 0, 0.5], "sigma": [1, 0.3, 2, 1]}),
        (pm.Gamma, {"alpha": [2, 1, 3, 2], "beta": 1}),
    ],
)
def test_unlike_elements_in_order_match_plain_rejection(family, parameters, draw, same_law):
    with pm.Model():
        family("x", **parameters, shape=(2, 4), transform=ordered)
        family("free", **parameters, shape=(50, 4))
        values = draw(5000).values
    free = values["free"].reshape(-1, 4)
    same_law(values["x"].reshape(-1, 4), free[rising(free)])


def test_many_unlike_elements_in_order(draw):
    # The gaps of ordered exponentials are exponential, at the summed rates of those above.
    rates = np.linspace(0.5, 3, 25)
    with pm.Model():
        pm.Exponential("x", rates, transform=ordered)
        pm.Normal("cutpoints", np.linspace(-2, 2, 15), 10, transform=ordered)
        values = draw(500).values
    gaps = np.diff(values["x"], prepend=0) * rates[::-1].cumsum()[::-1]
    assert stats.kstest(gaps.ravel(), "expon").pvalue > 1e-3
    assert rising(values["cutpoints"]).all()


def test_a_hopeless_transform_is_an_error(draw):
    with pm.Model():
        pm.Normal("x", transform=Interval(9, 10))
        with pytest.raises(ValueError, match=r"'x'.*hopeless"):
            draw()


def test_invalid_parameters_under_a_transform_are_not_rejected_away(draw):
    with pm.Model():
        pm.Normal("x", [0, 1], pm.Data("sigma", -1.0), transform=ordered)
        assert len(draw(10).failures[0].positions) == 10


def test_transforms_onto_surfaces(draw, same_law):
    with pm.Model():
        pm.Normal("zero", 0, 2, shape=3, transform=transforms.ZeroSumTransform([-1]))
        pm.Uniform("flat", shape=3, default_transform=transforms.simplex)
        pm.Gamma("peaked", [1, 2, 3], 5, default_transform=transforms.simplex)
        values = draw().values
        pm.Normal("other", shape=3, transform=transforms.simplex)
        with pytest.raises(ValueError, match=r"'other'.*surface"):
            draw()
    normal = RNG.normal(0, 2, (4000, 3))
    same_law(values["zero"], normal - normal.mean(axis=1, keepdims=True))
    same_law(values["flat"], RNG.dirichlet(np.ones(3), 4000))
    same_law(values["peaked"], RNG.dirichlet([1, 2, 3], 4000))


def test_only_transforms_that_narrow_are_problems_for_stock_pymc(draw):
    with pm.Model(coords={"site": range(3)}) as model:
        scale = pm.HalfNormal("soft", default_transform=transforms.log_exp_m1)
        pm.Uniform("within", 1, 2, default_transform=transforms.log)
        pm.Uniform("moving", 0, scale)
        pm.Uniform("narrowed", 0, 5, default_transform=Interval(1, 2))
        pm.CustomDist(
            "own", dist=lambda size: pm.Gamma.dist(2, 1, size=size), transform=transforms.log
        )
        pm.CustomDist("cut", dist=lambda size: pm.Normal.dist(size=size), transform=transforms.log)
        pmd.Normal("named", dims="site", transform=pmd.transforms.log_transform)
        values = draw(100).values
    assert Sampler(model).stock_problems().keys() == {"narrowed", "cut", "named"}
    assert min(values["cut"].min(), values["named"].min(), values["narrowed"].min() - 1) > 0
