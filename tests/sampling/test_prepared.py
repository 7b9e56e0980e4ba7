"""Changed hyperparameters, against a model that is written with the new values."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
import pytest
from pymc.distributions.transforms import Interval, ordered, simplex

from ppc_bio.sampling import PreparedPrior, Sampler, map_batches, with_hyperparameters

COV = np.array([[2.0, 0.6], [0.6, 1.0]])
W = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])


def model_of(write, **values):
    with pm.Model(coords={"gene": list("abc")}) as model:
        write(**values)
    return model


def assert_same_draws(ours, theirs):
    assert ours.values.keys() == theirs.values.keys()
    for name, values in ours.values.items():
        np.testing.assert_allclose(values, theirs.values[name], rtol=1e-6, atol=1e-9)
    listed = [{(x.variable, x.reason, *x.positions) for x in b.failures} for b in (ours, theirs)]
    assert listed[0] == listed[1]


def assert_as_rebuilt(changed, model, **options):
    rebuilt = PreparedPrior(model, **options)
    assert_same_draws(changed.draw(1, 0, 50), Sampler(model, **options).draw(1, 0, 50))
    z = np.random.default_rng(0).standard_normal((20, rebuilt.dimension))
    ours, theirs = (prior.weighted_from_normals(z) for prior in (changed, rebuilt))
    assert_same_draws(ours[0], theirs[0])
    np.testing.assert_allclose(ours[1], theirs[1])


def family(name, **fixed):
    return lambda **values: getattr(pm, name)("x", **fixed, **values)


def nested(name, inner, **fixed):
    def write(lower, upper=None, **values):
        getattr(pm, name)("x", getattr(pm, inner).dist(**values), lower=lower, upper=upper, **fixed)

    return write


# How to write the variable, and the parameters that freeing it gives. Most are whole numbers,
# which PyTensor stores in small types.
USUAL = {
    "Normal": (family("Normal", dims="gene"), {"mu": 0, "sigma": 1}),
    "Normal of vectors": (family("Normal"), {"mu": np.zeros(3), "sigma": np.ones((2, 1))}),
    "LogNormal": (family("LogNormal"), {"mu": 1, "sigma": 1}),
    "HalfNormal": (family("HalfNormal"), {"sigma": 2}),
    "HalfCauchy": (family("HalfCauchy", shape=2), {"beta": 2}),
    "HalfStudentT": (family("HalfStudentT"), {"nu": 4, "sigma": 2}),
    "StudentT": (family("StudentT"), {"nu": 4, "mu": 0, "sigma": 2}),
    "Uniform": (family("Uniform"), {"lower": 0, "upper": 4}),
    "Gamma": (family("Gamma", shape=2), {"alpha": 2, "beta": 3}),
    "InverseGamma": (family("InverseGamma"), {"alpha": 3, "beta": 2}),
    "Exponential by rate": (family("Exponential"), {"lam": 3}),
    "Exponential by scale": (family("Exponential"), {"scale": 3}),
    "Beta": (family("Beta"), {"alpha": 2, "beta": 3}),
    "Weibull": (family("Weibull"), {"alpha": 2, "beta": 3}),
    "Rice": (family("Rice"), {"nu": 2, "sigma": 3}),
    "ExGaussian": (family("ExGaussian"), {"mu": 0, "sigma": 1, "nu": 2}),
    "LogitNormal": (family("LogitNormal"), {"mu": 0, "sigma": 1}),
    "TruncatedNormal": (family("TruncatedNormal"), {"mu": 0, "sigma": 1, "lower": 1}),
    "Poisson": (family("Poisson"), {"mu": 5}),
    "Binomial": (family("Binomial", n=9), {"p": 0.3}),
    "NegativeBinomial": (family("NegativeBinomial", shape=2), {"mu": 5, "alpha": 2}),
    "NegativeBinomial by p": (family("NegativeBinomial"), {"n": 5, "p": 0.25}),
    "ZeroInflatedPoisson": (family("ZeroInflatedPoisson", shape=2), {"psi": 0.5, "mu": 4}),
    "HurdleGamma": (family("HurdleGamma"), {"psi": 0.5, "alpha": 2, "beta": 4}),
    "HurdlePoisson": (family("HurdlePoisson"), {"psi": 0.5, "mu": 2}),
    "Truncated": (nested("Truncated", "Gamma"), {"alpha": 2, "beta": 3, "lower": 1, "upper": 4}),
    "Censored": (nested("Censored", "Normal", shape=2), {"mu": 0, "sigma": 2, "lower": -1}),
    "Dirichlet": (family("Dirichlet"), {"a": np.array([1, 2, 3])}),
    "DirichletMultinomial": (family("DirichletMultinomial", n=9), {"a": np.array([1, 2, 3])}),
    "MvNormal": (family("MvNormal"), {"mu": np.zeros(2), "cov": COV}),
    "MvStudentT": (family("MvStudentT"), {"nu": 4, "mu": np.zeros(2), "scale": COV}),
    "Categorical": (family("Categorical", shape=5), {"p": np.array([[0.2, 0.3, 0.5]])}),
    "Multinomial": (family("Multinomial", n=9), {"p": np.array([0.2, 0.3, 0.5])}),
    "bounds twice, truncated": (
        lambda **v: pm.Truncated("x", pm.Uniform.dist(v["lower[0]"], v["upper[0]"]), v["lower"]),
        {"lower[0]": 0, "upper[0]": 5, "lower": 1},
    ),
    "bounds twice, censored": (
        lambda **v: pm.Censored("x", pm.Uniform.dist(v["lower[0]"], v["upper[0]"]), v["lower"]),
        {"lower[0]": 0, "upper[0]": 5, "lower": 1},
    ),
    "LKJCorr": (family("LKJCorr", n=3), {"eta": 2}),
    "ZeroSumNormal": (family("ZeroSumNormal", shape=3), {"sigma": 2}),
    "CAR": (family("CAR", W=W), {"mu": np.zeros(3), "alpha": 0.5, "tau": 2}),
    "LKJCholeskyCov": (
        lambda eta, lam: pm.LKJCholeskyCov("x", eta, 2, pm.Exponential.dist(lam)),
        {"eta": 2, "lam": 2},
    ),
    "Mixture": (
        lambda **v: pm.Mixture("x", v["w"], [pm.Poisson.dist(v[f"mu[{i}]"]) for i in (0, 1)]),
        {"w": np.array([0.5, 0.5]), "mu[0]": 1, "mu[1]": 9},
    ),
    "named dimensions": (
        lambda **values: pmd.Gamma("x", **values, dims="gene"),
        {"alpha": 2.0, "beta": 4.0},
    ),
}
ON_REQUEST = {
    "tau": (family("Normal"), {"tau": 4}),
    "lam": (family("StudentT", nu=3), {"lam": 4}),
    "Gamma": (family("Gamma"), {"mu": 2, "sigma": 3}),
    "Gamma's mean alone": (family("Gamma", sigma=3), {"mu": 2}),
    "InverseGamma": (family("InverseGamma"), {"mu": 2, "sigma": 3}),
    "Beta": (family("Beta"), {"mu": 0.3, "sigma": 0.1}),
    "Beta by size": (family("Beta"), {"mu": 0.1, "nu": 10}),
    "Beta's mean alone": (family("Beta", sigma=0.1), {"mu": 0.3}),
    "Wald": (family("Wald"), {"mu": 2, "phi": 3}),
    "Rice": (family("Rice"), {"b": 2, "sigma": 3}),
    "LogitNormal": (family("LogitNormal"), {"tau": 4}),
    "HalfStudentT": (family("HalfStudentT", nu=3), {"lam": 4}),
    "SkewStudentT": (family("SkewStudentT", a=3, b=2), {"lam": 4}),
    "logit_p": (family("Bernoulli", shape=9), {"logit_p": -1.0}),
    "beside a random mean": (
        lambda alpha: pm.NegativeBinomial("x", mu=pm.LogNormal("m", 3, shape=2), alpha=alpha),
        {"alpha": 2},
    ),
    "beside a random rate": (
        lambda alpha: pm.Gamma("x", alpha, pm.LogNormal("rate")),
        {"alpha": 2},
    ),
    "AR": (family("AR", rho=[0.5], init_dist=pm.Normal.dist(), steps=3), {"sigma": 2}),
}


def moved(name, value):
    if name == "w":
        return np.array([0.2, 0.8])
    return (
        value * 1.3 if name in ("cov", "p", "psi", "sigma", "mu") and np.all(value) else value + 0.3
    )


@pytest.mark.filterwarnings("ignore:`p` parameters sum to")
@pytest.mark.parametrize(
    ("case", "usual"), [*((x, True) for x in USUAL), *((x, False) for x in ON_REQUEST)]
)
def test_changed_values_equal_a_rebuilt_model(case, usual):
    write, old = (USUAL if usual else ON_REQUEST)[case]
    model, new = model_of(write, **old), {name: moved(name, x) for name, x in old.items()}
    prior = PreparedPrior(model, free=["x"] if usual else {"x": list(old)})
    assert set(prior.hyperparameters) == {("x", name) for name in old}
    for name, value in old.items():
        found = prior.hyperparameters["x", name]
        np.testing.assert_allclose(found.value, np.asarray(value, float), rtol=1e-6, strict=True)
        assert np.all((found.low <= found.value) & (found.value <= found.high))
    values = {("x", name): value for name, value in new.items()}
    changed = pickle.loads(pickle.dumps(prior.with_values(values)))
    assert_as_rebuilt(changed, model_of(write, **new))
    assert_as_rebuilt(changed, with_hyperparameters(model, values))
    assert_as_rebuilt(prior, model)


def test_a_constant_that_two_variables_share_moves_for_one():
    def write(first, second):
        pm.Normal("x", first, first)
        pm.Normal("y", 0, second)

    one = pt.constant(1.0)
    prior = PreparedPrior(model_of(write, first=one, second=one), free={"y": "sigma"})
    assert_as_rebuilt(prior.with_values({("y", "sigma"): 3}), model_of(write, first=1, second=3))


def with_data(use):
    return lambda value: use(pm.Data("d", value))


# Each folds, caches or concludes something from a value that then changes.
STALE = {
    "folded": (
        lambda d: pm.Normal("x", pm.Deterministic("e", pt.exp(d)) * 2, dims="gene"),
        0.0,
        2.0,
    ),
    "factor": (lambda d: pm.MvNormal("x", 0, d), COV, np.eye(2)),
    "branch": (lambda d: pm.Normal("x", pt.switch(d > 0, 9, -9)), 1.0, -1.0),
    "invalid": (lambda d: pm.Normal("x", 0, d * 1), 1.0, -1.0),
    "was invalid": (lambda d: pm.Normal("x", 0, pt.sqrt(d)), -1.0, 1.0),
    "length": (
        lambda d: pm.Deterministic("x", pm.Normal("z") + (n := pt.arange(d)).sum() / n.shape[0]),
        3.0,
        5.0,
    ),
    "sign of a factor": (
        lambda d: pm.Deterministic("x", pt.log(d * pm.Gamma("g", 0.001, 1))),
        -1.0,
        2.0,
    ),
    "redrawn": (lambda d: pm.Normal("x", d, transform=Interval(0, None)), 1.0, -1.0),
    "order tables": (
        lambda d: pm.Normal("x", d, transform=ordered),
        np.arange(5.0),
        -np.arange(5.0),
    ),
    "once alike": (lambda d: pm.Normal("x", d, transform=ordered), np.zeros(2), np.array([1.0, 0])),
    "scan": (
        lambda d: pm.GARCH11("x", d, 0.3, 0.4, 1.0, steps=3),
        0.5,
        2.0,
    ),
}


@pytest.mark.parametrize("case", STALE)
def test_nothing_is_kept_from_the_old_data(case):
    use, old, new = STALE[case]
    model = model_of(with_data(use), value=old)
    prior = PreparedPrior(model, free=["d"])
    before = prior.draw(1, 0, 50)
    changed = prior.with_values({("d", "value"): new})
    assert_as_rebuilt(changed, model_of(with_data(use), value=new))
    assert_as_rebuilt(changed, with_hyperparameters(model, {("d", "value"): new}))
    np.testing.assert_array_equal(changed.constant_data["d"], new)
    np.testing.assert_array_equal(model["d"].get_value(), old)
    assert_same_draws(prior.draw(1, 0, 50), before)


def test_a_weighted_prior_follows_its_hyperparameters():
    def write(mu):
        pm.Normal("x", pm.Normal("m", mu) * np.array([1, -1]), transform=ordered)
        pm.Normal("y", pm.modelcontext(None)["m"], 1 + mu, transform=Interval(0, None))

    prior = PreparedPrior(model_of(write, mu=0), free={"m": ["mu"], "y": None})
    assert prior.rejects
    changed = prior.with_values({("m", "mu"): 0.5}).with_values({("y", "sigma"): 1.5})
    assert_as_rebuilt(changed, model_of(write, mu=0.5))
    assert changed.variables["y"].formula.startswith("Normal(mu=m, sigma=y@sigma, transform=")


def test_a_copy_keeps_its_density_and_initial_values():
    with pm.Model() as model:
        pm.Uniform("x", 0, 2, initval=0.5)
    copy = with_hyperparameters(model, {("x", "upper"): 4.5})
    assert pm.logp(copy["x"], 3.0).eval() == pytest.approx(-np.log(4.5))
    assert copy.initial_point()["x_interval__"] == pytest.approx(np.log(0.5 / 4))


def test_a_copy_keeps_the_order_of_the_variables_and_their_normals():
    with pm.Model() as model:
        kin, kout = pm.LogNormal("kin", pm.Data("d", 0.0)), pm.LogNormal("kout", pm.Data("c", 1.0))
        baseline = pm.Deterministic("baseline", kin / kout)
        pm.Deterministic("half_life", np.log(2) / kout)
        pm.Normal("y", baseline, pm.HalfNormal("error"), observed=1)
    copy = with_hyperparameters(model, {("kin", "sigma"): 1})
    assert list(copy.named_vars) == list(model.named_vars)
    for kind in ("basic_RVs", "value_vars", "deterministics", "data_vars"):
        assert [x.name for x in getattr(copy, kind)] == [x.name for x in getattr(model, kind)]
    for other in (copy, model.copy()):
        assert_as_rebuilt(PreparedPrior(model), other)


def test_weights_that_cannot_be_rescaled_fail():
    prior = PreparedPrior(model_of(family("Categorical"), p=[0.5, 0.5]), free=["x"])
    for p in ([0, 0], [-1, -1]):
        assert np.isnan(prior.with_values({("x", "p"): p}).draw(1, 0, 2).values["x"]).all()


def test_a_gamma_on_a_simplex_needs_a_scalar_rate_to_be_freed():
    write = family("Gamma", alpha=2, shape=3, default_transform=simplex)
    prior = PreparedPrior(model_of(write, beta=1), free=["x"])
    assert_as_rebuilt(prior.with_values({("x", "beta"): 5}), model_of(write, beta=5))
    with pytest.raises(ValueError, match=r"The transform of 'x' .* a scalar, if it is freed"):
        PreparedPrior(model_of(write, beta=np.ones(3)), free=["x"])


def test_it_runs_in_another_process():
    model = model_of(family("Gamma"), alpha=2, beta=3)
    prior = pickle.loads(pickle.dumps(PreparedPrior(model, free=["x"])))

    def task(index, size):
        return prior.with_values({("x", "beta"): 1 + index}).from_normals([[0.5]]).values["x"]

    with ProcessPoolExecutor(1, mp_context=get_context("forkserver")) as pool:
        first, second = map_batches(task, 2, 1, executor=pool)
    assert first == pytest.approx(2 * second) == task(0, 1)


@pytest.mark.parametrize(
    ("free", "message"),
    [
        (["nobody"], "not the name of a variable. The model has 'dose'"),
        (["dose"], "whole numbers"),
        ({"tied": ["nu"]}, "cannot remake"),
        (["seen"], "observed"),
        (["y"], "can be freed are none"),
        ({"g": ["sigma"]}, "converted by PyMC. Write the number as pm.Data"),
        (["twice"], "can be freed are none"),
        ({"x": ["sd"]}, "Cannot free sd of 'x': the parameters that can be freed are mu, sigma"),
        ({"x": ["sigma", "tau"]}, "Cannot free sigma, tau"),
    ],
)
def test_what_cannot_be_freed_is_refused(free, message):
    with pm.Model() as model:
        pm.Data("dose", [100, 200])
        pm.HalfStudentT("tied", *[pt.constant(3.0)] * 2)
        x = pm.LogNormal("x")
        pm.Gamma("g", mu=x, sigma=1)
        pm.Normal("y", pm.Deterministic("twice", 2 * x), x, observed=pm.Data("seen", 1.5))
    with pytest.raises(ValueError, match=message):
        PreparedPrior(model, free=free)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({("x", "mu"): 1}, "is not free"),
        ({("x", "sigma"): [1, 2]}, r"shape \(\)"),
        ({("x", "sigma"): np.nan}, "finite"),
    ],
)
def test_bad_values_are_refused(values, message):
    prior = PreparedPrior(model_of(family("Normal")), free={"x": ["sigma"]})
    with pytest.raises(ValueError, match=message):
        prior.with_values(values)


def test_a_transform_that_reads_the_old_model_is_not_copied():
    with pm.Model() as model:
        low = pm.Normal("low")
        pm.Normal("x", transform=Interval(bounds_fn=lambda *_: (low, None)))
    with pytest.raises(ValueError, match="refers to other variables"):
        with_hyperparameters(model, {("low", "mu"): 1})
