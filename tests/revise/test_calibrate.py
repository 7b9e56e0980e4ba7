"""`calibrate` against least changes that are known in closed form."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import ppc_bio as ppc
from ppc_bio import Plausible


def calibrated(model, checks, free, seed=1, **options):
    return ppc.calibrate(model, checks, free, random_seed=seed, progressbar=False, **options)


def normal_kl(mu, sigma, old_mu, old_sigma):
    return ((mu - old_mu) ** 2 + sigma**2) / (2 * old_sigma**2) - 0.5 - np.log(sigma / old_sigma)


def assert_near_least(fit, divergence, least):
    assert fit.ok
    assert fit.distance == pytest.approx(divergence, rel=1e-6)
    assert 0.99 * least <= divergence <= 1.25 * least


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("free", "least"),
    [
        (["kin", "kout"], 0.150836),
        ({"kin": ["mu"], "kout": ["mu"]}, 0.793198**2 / 2 + 0.1983**2 / 0.5),
    ],
)
def test_a_ratio_of_log_normals(free, least, seed):
    with pm.Model() as model:
        pm.Deterministic("ratio", pm.LogNormal("kin", 0, 1) / pm.LogNormal("kout", 0, 0.5))
    fit = calibrated(model, [Plausible("ratio", upper=5, tolerate=0.01)], free, seed)
    new = fit.changes.new
    kin = new["kin", "mu"], new.get(("kin", "sigma"), 1)
    kout = new["kout", "mu"], new.get(("kout", "sigma"), 0.5)
    assert stats.norm.sf(np.log(5), kin[0] - kout[0], np.hypot(kin[1], kout[1])) <= 0.01
    assert_near_least(fit, normal_kl(*kin, 0, 1) + normal_kl(*kout, 0, 0.5), least)
    assert all(len(f"{abs(value):g}") <= 6 for value in new)


def pathway():
    with pm.Model() as model:
        effects = pm.Normal("b", 0, 0.8) + pm.Normal("u", 0, 0.3, shape=4)
        pm.Normal("D", effects.mean(), 0.25)
    return model


def test_the_shared_sd_of_a_pathway():
    fit = calibrated(pathway(), [Plausible("D", -1, 1, tolerate=0.05)], {"b": ["sigma"]})
    sigma = fit.changes.new["b", "sigma"]
    assert_near_least(fit, normal_kl(0, sigma, 0, 0.8), normal_kl(0, 0.418710, 0, 0.8))


@pytest.mark.parametrize(("free", "best"), [(["b"], 0.1701), (["b", "u"], 0.1096)])
def test_a_bound_that_the_noise_alone_breaks(free, best):
    checks = [Plausible("D", -0.4, 0.4, tolerate=0.05)]
    fit = calibrated(pathway(), checks, dict.fromkeys(free, "sigma"))
    new = fit.changes.new
    sd = np.sqrt(new["b", "sigma"] ** 2 + new.get(("u", "sigma"), 0.3) ** 2 / 4 + 0.25**2)
    assert not fit.ok
    assert 2 * stats.norm.sf(0.4 / sd) == pytest.approx(best, abs=0.015)
    text = " ".join(repr(fit).split())
    assert "NOT MET" in text
    assert "Out of reach" in text
    assert "does not prove" in text


@pytest.mark.parametrize(("tolerate", "edge"), [(0.01, 2.221755), (0, 2.1995)])
def test_the_biomarker_between_its_outputs(tolerate, edge):
    with pm.Model() as model:
        ppc.ODE(
            "biomarker",
            lambda t, y, p: {"C": 12 * (1 - p.emax / 2) - 0.4 * y.C},
            initial={"C": 30},
            params={"emax": pm.Uniform("emax", 0, 2.4)},
            times=[0, 3, 6],
        )
    fit = calibrated(model, [Plausible("C", lower=0, tolerate=tolerate)], ["emax"])
    lower, upper = fit.changes.new
    assert lower == 0
    assert upper <= edge
    assert_near_least(fit, np.log(2.4 / upper), np.log(2.4 / edge))


def test_counts():
    with pm.Model() as model:
        pm.Poisson("y", pm.Exponential("rate", scale=100))
    fit = calibrated(model, [Plausible("y", upper=99, tolerate=0.01)], ["rate"])
    ratio, least = fit.changes.new["rate", "scale"] / 100, 0.21218562
    assert_near_least(fit, ratio - 1 - np.log(ratio), least - 1 - np.log(least))


@pytest.mark.parametrize("observations", [1, 100])
def test_quantiles_give_the_same_prior_for_any_number_of_observations(observations):
    with pm.Model(coords={"obs": range(observations)}) as model:
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, dims="obs")
    targets = {q: stats.norm.ppf(q, 5, 2) for q in (0.05, 0.5, 0.95)}
    checks = [Plausible("y", x - 0.1, x + 0.1, quantile=q, by="obs") for q, x in targets.items()]
    fit = calibrated(model, checks, ["mu"])
    assert fit.changes.new.tolist() == pytest.approx([5, 1.732051], abs=0.07)
    assert_near_least(fit, normal_kl(*fit.changes.new, 0, 1), normal_kl(4.9, 1.732051, 0, 1))


@pytest.mark.parametrize(
    ("old", "link", "bounds", "latent"),
    [
        ((0, 1000), lambda x: x + 0, (3, 4), (3, 4)),
        ((0, 1), lambda x: x + 0, (100, 101), (100, 101)),
        ((0, 100), pm.math.sigmoid, (0.1, 0.4), (-2.197225, -0.405465)),
        ((0, 10), pm.math.tanh, (-0.5, 0.9), (-0.549306, 1.472219)),
        ((0, 5), lambda x: 100 / (1 + pm.math.exp(x)), (60, 90), (-2.197225, -0.405465)),
    ],
    ids=["vague", "far", "logistic", "correlation", "emax"],
)
def test_vague_distant_and_saturated_priors(old, link, bounds, latent):
    with pm.Model() as model:
        pm.Deterministic("y", link(pm.Normal("x", *old)))
    fit = calibrated(model, [Plausible("y", *bounds, tolerate=0.05)], ["x"])
    mu, sigma = np.meshgrid(np.linspace(*latent, 400), np.geomspace(1e-3, 1, 400))
    inside = stats.norm.cdf(latent[1], mu, sigma) - stats.norm.cdf(latent[0], mu, sigma)
    assert np.diff(stats.norm.cdf(latent, *fit.changes.new)) >= 0.95
    least = normal_kl(mu, sigma, *old)[inside >= 0.95].min()
    assert_near_least(fit, normal_kl(*fit.changes.new, *old), least)


def test_a_prior_that_is_too_narrow_widens():
    with pm.Model() as model:
        pm.Normal("x", 0, 0.01)
    checks = [Plausible("x", lower=1, quantile=0.9), Plausible("x", upper=-1, quantile=0.1)]
    fit = calibrated(model, checks, ["x"])
    least = normal_kl(0, 1 / stats.norm.ppf(0.9), 0, 0.01)
    assert_near_least(fit, normal_kl(*fit.changes.new, 0, 0.01), least)


def test_a_boolean_function():
    with pm.Model() as model:
        pm.Normal("x", 0, 1)
    fit = calibrated(model, [Plausible(lambda d: d.x < 1, 1, tolerate=0.05)], {"x": ["mu"]})
    assert_near_least(fit, fit.changes.new.item() ** 2 / 2, (stats.norm.ppf(0.95) - 1) ** 2 / 2)


def test_failed_draws_count_against_the_prior():
    with pm.Model() as model:
        pm.Normal("y", 0, pm.Normal("sd", 1, 1))
    fit = calibrated(model, [Plausible("y", -1e3, 1e3, tolerate=0.05)], {"sd": ["mu"]})
    least = (stats.norm.ppf(0.95) - 1) ** 2 / 2
    assert_near_least(fit, (fit.changes.new.item() - 1) ** 2 / 2, least)


def test_a_hard_range_on_a_sum_of_bounded_priors():
    with pm.Model() as model:
        pm.Deterministic("total", pm.Uniform("a", 0, 10) + pm.Uniform("b", 0, 5))
    fit = calibrated(model, [Plausible("total", 2, 12)], ["a", "b"])
    a, b = fit.changes.new["a"], fit.changes.new["b"]
    assert a.lower + b.lower >= 1.99
    assert a.upper + b.upper <= 12.01
    assert fit.ok
    assert fit.distance <= 1.25 * np.log(2)


def test_a_shared_hyperparameter_counts_once_and_an_allowance_is_used():
    with pm.Model(coords={"gene": range(50)}) as model:
        pm.Normal("x", 0, 1, dims="gene")
    check = Plausible("x", -1, 1, allow={"gene": 0.1}, tolerate=0.1)
    fit = calibrated(model, [check], {"x": ["sigma"]})
    sigmas = np.linspace(0.3, 1, 5000)
    edge = sigmas[stats.binom.sf(5, 50, 2 * stats.norm.sf(1 / sigmas)) <= 0.1].max()
    assert_near_least(fit, normal_kl(0, fit.changes.new.item(), 0, 1), normal_kl(0, edge, 0, 1))


def test_a_potential_that_cuts_the_prior():
    with pm.Model() as model:
        x = pm.Normal("x", 0, 2)
        pm.Potential("positive", pm.math.switch(x > 0, 0, -np.inf))
    check = Plausible("x", upper=1, tolerate=0.1)
    fit = calibrated(model, [check], {"x": ["sigma"]}, potentials="prior")
    least = normal_kl(0, 1 / stats.norm.ppf(0.95), 0, 2)
    assert_near_least(fit, normal_kl(0, fit.changes.new.item(), 0, 2), least)


@pytest.mark.parametrize(
    ("build", "law", "bounds"),
    [
        (lambda: pm.Beta("x", 1, 1), stats.beta, (0.2, 0.6)),
        (lambda: pm.Gamma("x", 0.5, 0.1), lambda a, b: stats.gamma(a, scale=1 / b), (0.5, 5)),
        (lambda: pm.InverseGamma("x", 1, 1), lambda a, b: stats.invgamma(a, scale=b), (0.2, 2)),
        (lambda: pm.HalfCauchy("x", 5), lambda b: stats.halfcauchy(scale=b), (0, 2)),
        (lambda: pm.Laplace("x", 0, 3), stats.laplace, (0, 2)),
    ],
)
def test_the_distance_is_the_divergence_in_other_families(build, law, bounds):
    with pm.Model() as model:
        build()
    fit = calibrated(model, [Plausible("x", *bounds, tolerate=0.1)], ["x"])
    old, new = law(*fit.changes.old), law(*fit.changes.new)
    assert fit.ok
    assert 0.9 <= np.diff(new.cdf(bounds)) <= 0.94
    x = new.ppf((np.arange(100_000) + 0.5) / 100_000)
    divergence = np.mean(new.logpdf(x) - old.logpdf(x))
    assert fit.distance == pytest.approx(divergence, rel=3e-3)


@pytest.mark.parametrize(
    ("build", "law", "upper"),
    [
        (lambda: pm.Binomial("x", 100, 0.5), lambda p: stats.binom(100, p), 50),
        (lambda: pm.Geometric("x", 0.1), stats.geom, 10),
        (
            lambda: pm.BetaBinomial("x", n=50, alpha=2, beta=2),
            lambda *ab: stats.betabinom(50, *ab),
            30,
        ),
        (
            lambda: pm.NegativeBinomial("x", mu=100, alpha=0.7),
            lambda mu, alpha: stats.nbinom(alpha, alpha / (alpha + mu)),
            100,
        ),
    ],
)
def test_the_distance_is_the_divergence_for_counts(build, law, upper):
    with pm.Model() as model:
        build()
    fit = calibrated(model, [Plausible("x", upper=upper, tolerate=0.1)], ["x"])
    old, new = law(*fit.changes.old), law(*fit.changes.new)
    counts = np.arange(5000)
    assert fit.ok
    assert new.sf(upper) <= 0.1
    assert fit.distance == pytest.approx(stats.entropy(new.pmf(counts), old.pmf(counts)), rel=3e-3)


@pytest.mark.parametrize("size", [3, 40])
def test_each_element_of_a_vector_of_parameters_counts(size):
    sigmas = np.linspace(1, 2, size)
    with pm.Model() as model:
        pm.Normal("x", 0, sigmas)
    fit = calibrated(model, [Plausible("x", -3, 3, tolerate=0.1)], {"x": "sigma"})
    assert fit.ok
    assert fit.distance == pytest.approx(normal_kl(0, fit.changes.new.item(), 0, sigmas).sum())


def test_a_level_of_a_hierarchy():
    with pm.Model() as model:
        pm.Normal("x", pm.Normal("mean", 0, 0.3), 3)
    fit = calibrated(model, [Plausible("x", -2, 2, tolerate=0.05)], ["x"])
    least = normal_kl(0, np.sqrt((2 / 1.959964) ** 2 - 0.09), 0, 3)
    assert_near_least(fit, normal_kl(0, fit.changes.new.item(), 0, 3), least)


@pytest.mark.parametrize(("old", "new"), [((10, 20), (1, 5)), ((0, 1), (5, 6))])
def test_a_range_moves_past_its_old_self_without_collapsing(old, new):
    with pm.Model() as model:
        pm.Uniform("x", *old, initval=np.mean(old))
    fit = calibrated(model, [Plausible("x", *new, tolerate=0.05)], ["x"])
    assert fit.ok
    assert fit.changes.new.tolist() == pytest.approx(new, abs=0.2)
    assert np.isfinite(fit.model.initial_point()["x_interval__"])
    assert model.rvs_to_initial_values[model["x"]] is not None


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("build", "bounds", "least"),
    [
        (lambda: pm.Uniform("x", 0, 1000), (1, 2), np.log(1000)),
        (lambda: pm.Uniform("x", 0, 10), (20, 21), np.log(21 * 2.1)),
        (lambda: pm.TruncatedNormal("x", 1, 2, lower=0, upper=100), (0, 3), 0.2606),
    ],
)
def test_a_hard_range_moves_the_bounds(build, bounds, least, seed):
    with pm.Model() as model:
        build()
    fit = calibrated(model, [Plausible("x", *bounds)], ["x"], seed)
    assert fit.ok
    assert bounds[0] <= fit.changes.new["x", "lower"] < fit.changes.new["x", "upper"] <= bounds[1]
    assert fit.distance <= 1.25 * least


def test_a_logistic_regression_that_starts_saturated():
    design = np.random.default_rng(0).normal(size=(30, 3))
    with pm.Model() as model:
        p = pm.math.sigmoid(pm.Normal("a", 0, 0.5) + design @ pm.Normal("b", [3, 2, -3], 0.5))
        pm.Deterministic("highest", p.max())
        pm.Deterministic("prevalence", p.mean())
    checks = [
        Plausible("highest", 0.3, 0.9, tolerate=0.05),
        Plausible("prevalence", 0.1, 0.3, tolerate=0.05),
    ]
    fit = calibrated(model, checks, ["a", "b"])
    # This prior passes too.
    known = (
        normal_kl(-1.5, 0.25, 0, 0.5)
        + normal_kl(0.3 * np.array([1, 1, -1]), 0.15, np.array([3, 2, -3]), 0.5).sum()
    )
    assert fit.ok
    assert fit.distance < known


def test_a_normal_that_is_cut_far_in_its_upper_tail():
    with pm.Model() as model:
        pm.TruncatedNormal("x", -20, 3, lower=0)
    fit = calibrated(model, Plausible("x", upper=0.5, tolerate=0.1), {"x": ["mu"]})
    old, new = (stats.truncnorm(-mu / 3, np.inf, mu, 3) for mu in (-20, fit.changes.new.item()))
    assert fit.ok
    assert fit.distance == pytest.approx(new.expect(lambda x: new.logpdf(x) - old.logpdf(x)), 1e-3)
