"""Counts in bulk come from a sampler of our own, which is tested against exact probabilities."""

import math

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import ppc_bio as ppc
from ppc_bio._vector_log import log
from ppc_bio.sampling import Sampler
from ppc_bio.sampling._rules import count_kernels, counts

WIDTH = 10_000
TAILS = np.r_[np.geomspace(1e-7, 0.01, 16), np.linspace(0.02, 0.5, 25)]


def misfit(draws, law):
    """The p-value of a chi-square test, on bins that grow finer towards both tails."""
    tails = TAILS[TAILS * draws.size > 10]
    edges = np.unique(np.r_[0, law.ppf(tails), law.isf(tails)])
    edges = edges[np.minimum(law.cdf(edges), law.sf(edges)) * draws.size > 10]
    expected = np.diff(np.r_[0, law.cdf(edges), 1]) * draws.size
    found = np.bincount(np.searchsorted(edges, draws.ravel()), minlength=len(expected))
    return stats.chisquare(found, expected).pvalue


def in_bulk(mean, alpha=None, size=1_000_000, seed=1):
    scale, n = (mean, None) if alpha is None else (mean / alpha, np.array(alpha))
    drawn = np.full(size, -1)
    assert counts._in_bulk(np.random.default_rng(seed), drawn, np.array(scale), n) is None
    return drawn


@pytest.mark.parametrize("rate", [1e-4, 0.3, 3, 9.999, 10, 12.4, 15.7, 40, 1e3, 1e6, 1e10])
def test_poisson_counts_have_the_exact_distribution(rate):
    assert misfit(in_bulk(rate), stats.poisson(rate)) > 1e-4


@pytest.mark.parametrize("mean", [0.05, 8, 1e5])
@pytest.mark.parametrize("alpha", [1e-3, 0.3, 0.999, 1, 1.5, 5, 300, 1e8])
def test_negative_binomial_counts_have_the_exact_distribution(mean, alpha):
    assert misfit(in_bulk(mean, alpha), stats.nbinom(alpha, alpha / (alpha + mean))) > 1e-4


@pytest.mark.parametrize("alpha", [1e15, 1e28, 1e33, 1e300])
def test_a_huge_alpha_gives_poisson_counts(alpha):
    assert misfit(in_bulk(30, alpha), stats.poisson(30)) > 1e-4


def test_a_vanishing_mean_or_alpha_gives_zeros():
    for mean, alpha in [(0, None), (1e-310, None), (0, 2), (1e-300, 1e-300), (0, 5e-324)]:
        assert not in_bulk(mean, alpha, 5000).any()


@pytest.mark.parametrize("rate", [10, 12.4, 14.85, 17.35, 33, 500, 1e5])
def test_poisson_trials_are_accepted_in_proportion_far_into_the_tails(rate):
    """No sample reaches these tails, so the threshold of each proposal is checked itself."""
    b = 0.931 + 2.53 * math.sqrt(rate)
    a, area = 0.02483 * b - 0.059, 1.01 * (1.1239 + 1.1328 / (b - 3.4))
    u = np.linspace(-0.499, 0.499, 4001)
    k = np.floor((2 * a / (0.5 - abs(u)) + b) * u + rate + 0.43)
    chance = stats.poisson.pmf(k, rate) * (a / (0.5 - abs(u)) ** 2 + b) / area
    assert chance.max() < 1
    for at in np.flatnonzero(chance > 1e-100):
        trials = [
            count_kernels._poisson_trial(float(rate), u[at] + 0.5, chance[at] * factor)
            for factor in (1 - 1e-8, 1 + 1e-8)
        ]
        assert trials == [k[at], -1]


def test_the_logarithm_is_right_to_rounding():
    x = np.r_[np.geomspace(1e-300, 1e300, 999), 1 + np.linspace(-0.4, 0.5, 999) ** 5]
    np.testing.assert_allclose([log(each) for each in x], np.log(x), rtol=1e-15)


def test_each_element_follows_its_own_parameters_independently(draw):
    with pm.Model():
        mean = pm.LogNormal("mean", 2, 2, shape=(WIDTH // 4, 1))
        alpha = pm.LogNormal("alpha", 0, 1.5, shape=7)
        pm.NegativeBinomial("y", mu=mean, alpha=alpha)
        values = draw(30).values
    alpha, y = values["alpha"][:, None], values["y"]
    law = stats.nbinom(alpha, alpha / (alpha + values["mean"]))
    uniform = law.cdf(y - 1) + np.random.default_rng(1).random(y.shape) * law.pmf(y)
    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 1e-4
    z = special.ndtri(uniform.ravel())
    for lag in (1, 2, 7, 1024, 1 << 16):
        assert abs(z[lag:] @ z[:-lag]) < 4 * math.sqrt(z.size)


@pytest.mark.parametrize("alpha", [None, 5, 0.5])
def test_wide_and_narrow_variables_fail_alike(draw, alpha):
    means = np.array([3, -1, np.nan, np.inf, 1e19, 1e15, 0.5])
    with pm.Model():
        mean = pm.Deterministic("mean", pm.math.as_tensor(means)[pm.DiscreteUniform("i", 0, 6)])
        for name, size in [("narrow", 3), ("wide", WIDTH)]:
            if alpha:
                pm.NegativeBinomial(name, mu=mean, alpha=alpha, shape=size)
            else:
                pm.Poisson(name, mean, shape=size)
        batch = draw(60)
    narrow, wide = (
        {why: list(at) for at, variable, why in batch.failures if variable == name}
        for name in ("narrow", "wide")
    )
    assert wide == narrow
    assert "count overflow" in wide
    expected = np.array([3, np.nan, np.nan, np.nan, np.nan, 1e15, 0.5])[batch.values["i"]]
    np.testing.assert_allclose(batch.values["wide"].mean(axis=1), expected, rtol=0.1)


def test_counts_that_overflow_by_chance_are_counted(draw):
    with pm.Model():
        pm.NegativeBinomial("y", mu=5e18, alpha=1, shape=WIDTH)
        batch = draw(10)
    assert [failure.reason for failure in batch.failures] == ["count overflow"]
    assert np.isnan(batch.values["y"]).mean() == pytest.approx(math.exp(-9.2 / 5), abs=0.005)


def test_a_long_run_of_a_narrow_variable_is_the_same_on_any_cores():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 3, 0.2), shape=50)
    assert 50 * (200_000 - Sampler(model).batch_size) > counts._LONG
    options = {"draws": 200_000, "random_seed": 1, "progressbar": False}
    one, two = (ppc.check(model, cores=cores, **options)["y"].values for cores in (1, 2))
    assert np.array_equal(one, two)
    assert misfit(one[..., 0], stats.nbinom(3, 0.2 / 1.2)) > 1e-4


def test_counts_made_in_the_report_s_memory_survive_a_late_failure():
    with pm.Model() as model:
        y = pm.Poisson("y", pm.Uniform("rate", -0.2, 30), shape=WIDTH)
        pm.Deterministic("same", y)
    options = {"draws": 500, "random_seed": 1, "progressbar": False}
    with pytest.warns(UserWarning, match="failed"):
        drawn = ppc.sample_prior_predictive(model=model, **options)["prior"]["y"].values
    assert np.isnan(drawn[0, :, 0]).argmax() > 4
    report = ppc.check(model, cores=2, **options)
    for name in ("y", "same"):
        np.testing.assert_array_equal(report[name], drawn)
