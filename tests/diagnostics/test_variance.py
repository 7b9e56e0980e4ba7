import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc
from ppc_bio.diagnostics._variance import VarianceSums


def simulated(seed, noise_sd, draws=2000, elements=3):
    """Means of variance 4, and two sets of values around them."""
    rng = np.random.default_rng(seed)
    means = 1e6 + 2 * rng.normal(size=(draws, 1)) + np.zeros(elements)
    return means, *(means + noise_sd(rng, draws) * rng.normal(size=(2, draws, elements)))


def constant(sd):
    return lambda rng, draws: sd


def over_ten_decades(rng, draws):
    return 10 ** rng.uniform(-5, 5, (draws, 1))


@pytest.mark.parametrize("noise_sd", [*map(constant, [0, 1, 5, 20, 1e4]), over_ten_decades])
def test_a_prior_variance_from_pairs_is_near_the_truth_or_withheld(noise_sd):
    priors = [VarianceSums.of(*simulated(s, noise_sd)[1:]).split(False).prior for s in range(20)]
    assert not (abs(np.array(priors) - 4) > 1.6).any()


def test_moderate_noise_is_split():
    split = VarianceSums.of(*simulated(1, constant(3))[1:]).split(False)
    assert vars(split) == pytest.approx(
        {"prior": 4, "noise": 9, "draws": 2000, "steady": True}, rel=0.15
    )


def test_known_means_give_the_prior_variance_under_any_noise():
    means, values, _ = simulated(1, over_ten_decades)
    split = VarianceSums.about(values, means).split(False)
    assert split.prior == pytest.approx(means[:, 0].var(ddof=1))
    assert np.isnan(split.noise)


def test_batches_add_up_to_the_whole():
    _, first, second = simulated(1, constant(1))
    first[::7, 0] = np.nan
    parts = [VarianceSums.of(first[at], second[at]) for at in np.split(np.arange(2000), [1, 700])]
    whole = VarianceSums.of(first, second).split(False)
    assert vars((parts[0] + parts[1] + parts[2]).split(False)) == pytest.approx(vars(whole))


def test_an_infinite_value_is_not_left_out():
    _, first, second = simulated(1, constant(1))
    first[5, 1] = second[5, 1] = np.inf
    split = VarianceSums.of(first, second).split(False)
    assert np.isnan([split.prior, split.noise]).all()
    assert not split.steady


def test_noise_without_a_variance_is_withheld():
    means, *_ = simulated(1, constant(0))
    values = means + np.random.default_rng(1).standard_cauchy(means.shape)
    split = VarianceSums.about(values, means).split(False)
    assert split.prior == pytest.approx(4, rel=0.15)
    assert np.isnan(split.noise)


@pytest.mark.parametrize(
    "observe",
    [
        lambda mean, sd: pm.Normal("y", mean, sd, shape=(2, 3)),
        lambda mean, sd: pm.StudentT("y", nu=9, mu=mean, sigma=sd),
        lambda mean, sd: pm.Laplace("y", pm.Deterministic("named", mean), sd, observed=[0, 0]),
        lambda mean, sd: pm.MvNormal("y", mean * np.ones(2), chol=sd * np.eye(2)),
        lambda mean, sd: pm.Poisson("y", 1e8 + mean),
    ],
)
def test_a_report_finds_a_small_prior_variance_under_large_noise(observe):
    with pm.Model() as model:
        observe(pm.Uniform("mean", 0, 12), 10 ** pm.Uniform("log_sd", -4, 4))
    split = ppc.check(model, ppc.Plausible("y", lower=0), random_seed=1).variance
    assert split.prior["y"] == pytest.approx(12, rel=0.1)


def test_the_noise_of_an_earlier_observation_is_not_put_down_to_the_prior():
    with pm.Model() as model:
        first = pm.Normal("first", pm.Normal("mean", 0, 2), 1, observed=0)
        pm.Normal("second", first, 1, observed=0)
    split = ppc.check(model, random_seed=1).variance[["prior", "noise"]]
    np.testing.assert_allclose(split, [[4, 1], [4, 2]], rtol=0.1)


def test_a_report_withholds_what_noise_of_unknown_mean_drowns():
    with pm.Model() as model:
        pm.Gamma("y", mu=pm.Uniform("mean", 1000, 1001), sigma=100)
    split = ppc.check(model, random_seed=1).variance.loc["y"]
    assert np.isnan(split.prior)
    assert split.noise == pytest.approx(1e4, rel=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_an_infinite_noise_variance_is_withheld(seed):
    with pm.Model() as model:
        pm.StudentT("y", nu=2, mu=pm.Normal("mu"), sigma=1, shape=20)
    assert np.isnan(ppc.check(model, random_seed=seed).variance.noise.item())
