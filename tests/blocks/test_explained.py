"""The share of variance that the mean explains, against SciPy's moments."""

import arviz as az
import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytest
from scipy import stats

import ppc_bio as ppc
from ppc_bio import Plausible
from ppc_bio.revise._margin_map import MarginMap

X = np.linspace(-1, 1, 4)
NAME = "y.variance_explained"
COV = np.diag([1, 2, 3, 4]) + 0.5


def explained(mean, variance):
    return np.var(mean) / (np.var(mean) + np.mean(variance))


def mixed(weight, one, other):
    mean = weight * one[0] + (1 - weight) * other[0]
    squares = weight * (one[1] + one[0] ** 2) + (1 - weight) * (other[1] + other[0] ** 2)
    return mean, squares - mean**2


def of(law):
    return law.mean(), law.var()


def hurdle(weight, law):
    positive = np.arange(1, 400)[:, None]
    p = weight * law.pmf(positive) / law.sf(0)
    mean = (p * positive).sum(axis=0)
    return mean, (p * positive**2).sum(axis=0) - mean**2


# Each makes a variable, and gives its mean and variance, from a positive vector.
FAMILIES = [
    (lambda n, m: pm.Normal(n, m, 100, observed=X), lambda m: (m, 100**2)),
    (lambda n, m: pm.LogNormal(n, m, 0.5), lambda m: of(stats.lognorm(0.5, scale=np.exp(m)))),
    (lambda n, m: pm.HalfNormal(n, m), lambda m: of(stats.halfnorm(scale=m))),
    (lambda n, m: pm.StudentT(n, 5, mu=m, sigma=2), lambda m: of(stats.t(5, m, 2))),
    (lambda n, m: pm.StudentT(n, 1.5, mu=m, sigma=2), lambda m: (m, np.inf)),
    (lambda n, m: pm.Laplace(n, m, 2), lambda m: of(stats.laplace(m, 2))),
    (lambda n, m: pm.Logistic(n, m, 2), lambda m: of(stats.logistic(m, 2))),
    (lambda n, m: pm.Gumbel(n, m, 2), lambda m: of(stats.gumbel_r(m, 2))),
    (lambda n, m: pm.Uniform(n, -1, m), lambda m: of(stats.uniform(-1, m + 1))),
    (lambda n, m: pm.Gamma(n, mu=m, sigma=0.3), lambda m: (m, 0.09)),
    (lambda n, m: pm.Exponential(n, m), lambda m: of(stats.expon(scale=1 / m))),
    (lambda n, m: pm.InverseGamma(n, 4, m), lambda m: of(stats.invgamma(4, scale=m))),
    (lambda n, m: pm.Beta(n, m, 2), lambda m: of(stats.beta(m, 2))),
    (lambda n, m: pm.Weibull(n, 3, m), lambda m: of(stats.weibull_min(3, scale=m))),
    (lambda n, m: pm.SkewNormal(n, mu=m, sigma=2, alpha=3), lambda m: of(stats.skewnorm(3, m, 2))),
    (lambda n, m: pm.Wald(n, m, 2), lambda m: of(stats.invgauss(m / 2, scale=2))),
    (lambda n, m: pm.Poisson(n, m / 1e6), lambda m: (m / 1e6, m / 1e6)),
    (lambda n, m: pm.NegativeBinomial(n, m, 2, shape=(3, 4)), lambda m: (m, m + m**2 / 2)),
    (lambda n, m: pm.Geometric(n, 1 / (1 + m)), lambda m: of(stats.geom(1 / (1 + m)))),
    (lambda n, m: pm.Bernoulli(n, logit_p=m), lambda m: of(stats.bernoulli(1 / (1 + np.exp(-m))))),
    (lambda n, m: pm.Binomial(n, 99, 1 / (1 + m)), lambda m: of(stats.binom(99, 1 / (1 + m)))),
    (lambda n, m: pm.BetaBinomial(n, n=9, alpha=m, beta=2), lambda m: of(stats.betabinom(9, m, 2))),
    (lambda n, m: pm.MvNormal(n, m, chol=np.linalg.cholesky(COV)), lambda m: (m, np.diag(COV))),
    (lambda n, m: pm.Multinomial(n, 9, m / m.sum()), lambda m: of(stats.binom(9, m / m.sum()))),
    (lambda n, m: pm.Dirichlet(n, m), lambda m: of(stats.dirichlet(m))),
    (
        lambda n, m: pm.DirichletMultinomial(n, 9, m),
        lambda m: of(stats.dirichlet_multinomial(m, 9)),
    ),
    (lambda n, m: pm.ZeroInflatedPoisson(n, 0.7, m), lambda m: mixed(0.7, (m, m), (0, 0))),
    (lambda n, m: pm.HurdlePoisson(n, 0.7, m), lambda m: hurdle(0.7, stats.poisson(m))),
    (
        lambda n, m: pm.HurdleNegativeBinomial(n, 0.7, m, 2, observed=np.ones((3, 4), int)),
        lambda m: hurdle(0.7, stats.nbinom(2, 2 / (2 + m))),
    ),
    (
        lambda n, m: pm.HurdleGamma(n, 0.7, m, 1, observed=X + 2),
        lambda m: mixed(0.7, (m, m), (0, 0)),
    ),
    (
        lambda n, m: pm.NormalMixture(n, [0.3, 0.7], m[:, None] * [1, 2], [1, 3]),
        lambda m: mixed(0.3, (m, 1), (2 * m, 9)),
    ),
    (lambda n, m: pmd.Normal(n, pmd.as_xtensor(m, dims=("x",)), 2, dims=("x",)), lambda m: (m, 4)),
]


@pytest.mark.parametrize(("noisy", "moments"), FAMILIES)
def test_each_family_and_its_draws_stay_as_they_are(noisy, moments):
    with pm.Model(coords={"x": X}) as model:
        noisy("y", pm.Deterministic("m", pm.math.exp(pm.Normal("b") * X)))
    report = ppc.check(model, Plausible(NAME, 0, 1), draws=5, random_seed=1)
    expected = [explained(*moments(m)) for m in report["m"][0].values]
    np.testing.assert_allclose(report[NAME][0], expected, rtol=1e-6)
    np.testing.assert_array_equal(ppc.check(model, draws=5, random_seed=1)["y"], report["y"])
    assert report.ok


@pytest.fixture(scope="module")
def regression():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b") * X, 1, observed=X)
    return model


def by_slope(b):
    return 1 - 1 / (1 + np.square(b) * X.var())


def test_under_every_verb(regression):
    options, check = {"random_seed": 1, "cores": 1}, Plausible(NAME, upper=by_slope(1))
    row = ppc.check(regression, check, **options).table.iloc[0]
    assert row.ci_low < 2 * stats.norm.sf(1) < row.ci_high
    subset = ppc.restrict(regression, check, draws=200, **options)
    assert 0.95 < abs(subset.idata.prior["b"]).max() <= 1
    assert ppc.check(subset, check).ok
    rare = ppc.tail_probability(regression, Plausible(NAME, upper=by_slope(4.5)), **options)
    assert rare.probability == pytest.approx(2 * stats.norm.sf(4.5), rel=0.3)
    soft = Plausible(NAME, upper=by_slope(1), tolerate=0.05)
    fit = ppc.calibrate(regression, soft, free={"b": ["sigma"]}, **options)
    assert fit.ok
    assert 0.44 < fit.changes.new.item() < 1 / 1.96


def test_it_follows_a_freed_parameter_of_the_noise(regression):
    margin_map = MarginMap.of(regression, Plausible(NAME, 0), 1, free={"y": ["sigma"]})
    margin_map = margin_map.with_values({("y", "sigma"): 0.2})
    draws, _ = margin_map.draws(np.random.default_rng(0).normal(size=(5, 5)))
    expected = by_slope(draws.dense("b") / 0.2)
    np.testing.assert_allclose(margin_map.margins(draws).lower[:, 0], expected)


def test_a_constant_mean_explains_nothing_and_a_failed_draw_is_unknown():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("level"), pm.Normal("scale", 1, 1), shape=3)
    report = ppc.check(model, Plausible(lambda d: d[NAME], 0, 0), draws=100, random_seed=1)
    assert report.table.unknown.item() == (report["scale"] < 0).sum() > 0
    assert report.table.violations.item() == 0


@pytest.mark.parametrize(
    "noisy",
    [
        lambda: pm.Normal("y", 1e153 * X, 2e154),
        lambda: pm.Normal("y", 1e-170 * X, 1e-170),
        lambda: pm.NegativeBinomial("y", X + 2, 1e18),
    ],
)
def test_moments_that_floats_cannot_hold_are_unknown(noisy):
    with pm.Model() as model:
        noisy()
    assert ppc.check(model, Plausible(NAME, upper=0.001), draws=3).table.unknown.item() == 3


def test_a_posterior(regression):
    b = np.random.default_rng(0).normal(3, 0.1, (2, 200))
    report = ppc.check(az.from_dict({"posterior": {"b": b}}), Plausible(NAME, 0), model=regression)
    np.testing.assert_allclose(report[NAME], by_slope(b))
    assert NAME not in report.observed.index


def test_existing_draws_need_their_model(regression):
    idata = ppc.sample_prior_predictive(20, model=regression, random_seed=1)
    with pytest.raises(ValueError, match=r"run check\(\) with the model"):
        ppc.check(idata, Plausible(NAME, 0))
    found = ppc.check(idata, Plausible(NAME, 0), model=regression)[NAME]
    np.testing.assert_allclose(found, by_slope(idata.prior["b"]))


@pytest.mark.parametrize(
    ("noisy", "message"),
    [
        (lambda: pm.Cauchy("y", X, 1), "not known"),
        (lambda: pm.Truncated("y", pm.Poisson.dist(X + 2), lower=2), "not known"),
        (lambda: pm.Truncated("y", pm.Poisson.dist(X + 2), lower=1, upper=5), "not known"),
        (lambda: pm.Normal("y", pm.Normal.dist() * X, 1), "without a name"),
        (lambda: pm.Normal("y", X, transform=pm.distributions.transforms.ordered), "transform"),
        (lambda: pm.Potential("p", -abs(pm.Normal("y", X)[0])), "Potential"),
        (lambda: pm.Normal("y"), "no variable or summary"),
    ],
)
def test_moments_that_are_not_known_are_refused(noisy, message):
    with pm.Model() as model:
        noisy()
    with pytest.raises(ValueError, match=message):
        ppc.check(model, Plausible(NAME, 0.5), potentials="prior")
