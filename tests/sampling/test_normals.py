"""The prior as a map from standard normals. Every family's law is in test_distributions.py."""

import pickle

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.distributions.transforms import Interval, ordered
from pytensor.scan.utils import until
from scipy import special, stats

import ppc_bio as ppc
from ppc_bio.sampling import PreparedPrior

Z = np.array([-8, -6, -2, -0.3, 0.3, 2, 6, 8])
BELOW, ABOVE = special.ndtr(Z), special.ndtr(-Z)
# A standard exponential at these levels, and at the opposite ones.
E, MIRRORED = -special.log_ndtr(-Z), -special.log_ndtr(Z)


def prepared(write, **options):
    with pm.Model() as model:
        write()
    return PreparedPrior(model, **options)


def at(dist, z=Z):
    prior = prepared(lambda: pm.modelcontext(None).register_rv(dist, "x"))
    return prior.from_normals(np.reshape(z, (-1, 1))).values["x"]


def normals(prior, size=4000):
    return np.random.default_rng(1).standard_normal((size, prior.dimension))


CLOSED_FORMS = {
    "Normal": (pm.Normal.dist(1, 2), 1 + 2 * Z),
    "LogNormal": (pm.LogNormal.dist(1, 2), np.exp(1 + 2 * Z)),
    "Exponential": (pm.Exponential.dist(2), E / 2),
    "Gamma": (pm.Gamma.dist(1, 2), E / 2),
    "InverseGamma": (pm.InverseGamma.dist(1, 2), 2 / MIRRORED),
    "Weibull": (pm.Weibull.dist(3, 2), 2 * E ** (1 / 3)),
    "Pareto": (pm.Pareto.dist(2, 3), 3 / ABOVE**0.5),
    "Uniform": (pm.Uniform.dist(0, 2), 2 * BELOW),
    "Uniform below zero": (pm.Uniform.dist(-2, 0), -2 * ABOVE),
    "Triangular": (pm.Triangular.dist(-1, 0, -1), -(ABOVE**0.5)),
    "Beta": (pm.Beta.dist(1, 50), -np.expm1(-E / 50)),
    "Kumaraswamy": (pm.Kumaraswamy.dist(2, 50), (-np.expm1(-E / 50)) ** 0.5),
    "Logistic": (pm.Logistic.dist(), np.log(BELOW / ABOVE)),
    "Laplace": (pm.Laplace.dist(0, 1), np.where(Z < 0, np.log(2 * BELOW), -np.log(2 * ABOVE))),
    "Gumbel": (pm.Gumbel.dist(0, 1), -np.log(MIRRORED)),
    "Cauchy": (pm.Cauchy.dist(0, 1), np.sign(Z) / np.tan(np.pi * np.minimum(BELOW, ABOVE))),
    "HalfCauchy": (pm.HalfCauchy.dist(1), np.sin(np.pi * BELOW / 2) / np.sin(np.pi * ABOVE / 2)),
    "StudentT": (pm.StudentT.dist(2), (BELOW - ABOVE) / np.sqrt(2 * BELOW * ABOVE)),
    "Truncated below": (pm.Truncated.dist(pm.Exponential.dist(1), lower=0.1), 0.1 + E),
    "Truncated far out": (pm.Truncated.dist(pm.Exponential.dist(1), lower=200), 200 + E),
    "Truncated above": (pm.Truncated.dist(pm.Laplace.dist(0, 1), upper=-3), -3 - MIRRORED),
    "Censored": (pm.Censored.dist(pm.Normal.dist(), -7, 1), Z.clip(-7, 1)),
    "Geometric": (pm.Geometric.dist(0.01), np.ceil(E / -np.log1p(-0.01))),
    "DiscreteWeibull": (pm.DiscreteWeibull.dist(0.5, 0.5), np.ceil((E / np.log(2)) ** 2) - 1),
    "Bernoulli": (pm.Bernoulli.dist(1e-15), Z == 8),
    "Categorical": (pm.Categorical.dist([1e-15, 1, 0, 1e-15]), [0, 1, 1, 1, 1, 1, 1, 3]),
    "DiscreteUniform": (pm.DiscreteUniform.dist(2, 5), [2, 2, 2, 3, 4, 5, 5, 5]),
    "no spread": (pm.Gumbel.dist(3, 0), [3] * 8),
    "no spread, truncated": (pm.TruncatedNormal.dist(3, 0, lower=1), [3] * 8),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_quantiles_match_closed_forms_far_into_both_tails(name):
    dist, expected = CLOSED_FORMS[name]
    np.testing.assert_allclose(at(dist), expected, rtol=2e-6)


@pytest.mark.parametrize(
    ("dist", "cdf", "sf"),
    [
        (pm.HalfNormal.dist(2**-0.5), special.erf, special.erfc),
        (pm.Gamma.dist(0.2, 1), stats.gamma(0.2).cdf, stats.gamma(0.2).sf),
        (pm.Gamma.dist(2e6, 1), None, stats.gamma(2e6).sf),
        (pm.Moyal.dist(), stats.moyal.cdf, stats.moyal.sf),
        (pm.TruncatedNormal.dist(upper=-9), stats.truncnorm(-np.inf, -9).cdf, None),
        (pm.TruncatedNormal.dist(lower=-1), None, stats.truncnorm(-1, np.inf).sf),
        (pm.TruncatedNormal.dist(-1e6, lower=0), None, lambda x: np.exp(-1e6 * x)),
        (pm.TruncatedNormal.dist(1e6, upper=0), lambda x: np.exp(1e6 * x), None),
    ],
)
def test_each_tail_holds_the_probability_of_the_normals(dist, cdf, sf):
    x = at(dist)
    for tail, expected in ((cdf, BELOW), (sf, ABOVE)):
        if tail:
            np.testing.assert_allclose(tail(x), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("dist", "law", "lower"),
    [
        *((pm.Poisson.dist(mu), stats.poisson(mu), 0) for mu in (0.01, 5.0, 700.0, 30_000.0)),
        *(
            (pm.NegativeBinomial.dist(mu, a), stats.nbinom(a, a / (a + mu)), 0)
            for mu, a in [(3.0, 0.1), (80.0, 5.0), (3000.0, 2.0)]
        ),
        *((pm.Binomial.dist(n, p), stats.binom(n, p), 0) for n, p in [(40, 0.02), (5000, 0.99)]),
        (pm.HyperGeometric.dist(300, 100, 80), stats.hypergeom(300, 100, 80), 0),
        (pm.Truncated.dist(pm.Poisson.dist(0.5), lower=1), stats.poisson(0.5), 1),
        (pm.Truncated.dist(pm.Poisson.dist(2.0), lower=30), stats.poisson(2.0), 30),
    ],
)
def test_counts_match_sums_of_their_probabilities(dist, law, lower):
    z, counts = np.linspace(-8, 8, 160), np.arange(lower, 100_000 if law.mean() > 50 else 2000)
    counts = counts[counts <= law.support()[1]]
    mass = law.pmf(counts) / law.pmf(counts).sum()
    from_left = np.searchsorted(mass.cumsum(), special.ndtr(z))
    from_right = len(mass) - 1 - np.searchsorted(mass[::-1].cumsum(), special.ndtr(-z), "right")
    np.testing.assert_array_equal(at(dist, z), lower + np.where(z < 0, from_left, from_right))


@pytest.mark.parametrize(
    ("dist", "quantile"),
    [
        *(
            (pm.Truncated.dist(pm.Exponential.dist(1), lower=x), lambda log_sf, x=x: x - log_sf)
            for x in (50, 600, 660)
        ),
        (pm.Truncated.dist(pm.Geometric.dist(0.5), 901), lambda x: 900 + np.ceil(-x / np.log(2))),
        (pm.StudentT.dist(1, mu=0, sigma=1), lambda log_sf: np.exp(-log_sf) / np.pi),
        (pm.Truncated.dist(pm.StudentT.dist(1, mu=0, sigma=2), 1e99), lambda x: 1e99 / np.exp(x)),
    ],
)
def test_a_quantile_whose_tail_underflows_is_right_or_fails(dist, quantile):
    z = np.array([5.5, 10, 15, 20, 30, 37])
    batch = prepared(lambda: pm.modelcontext(None).register_rv(dist, "x")).from_normals(z[:, None])
    x, failed = batch.values["x"], [at for each in batch.failures for at in each.positions]
    assert 0 not in failed
    assert np.flatnonzero(np.isnan(x)).tolist() == failed
    kept = ~np.isnan(x)
    np.testing.assert_allclose(x[kept], quantile(special.log_ndtr(-z[kept])), rtol=2e-6)


def test_degenerate_and_huge_counts():
    assert not at(pm.Poisson.dist(0)).any()
    assert at(pm.Binomial.dist(7, 1)).tolist() == [7] * 8
    assert not at(pm.Binomial.dist(0, 0.5)).any()
    np.testing.assert_allclose((at(pm.Poisson.dist(1e14)) - 1e14) / 1e7, Z, atol=1e-4)
    np.testing.assert_allclose((at(pm.Binomial.dist(4 * 10**12, 0.5)) - 2e12) / 1e6, Z, atol=1e-4)


def test_nearby_rates_nearly_always_give_the_same_count():
    prior = prepared(lambda: pm.Poisson("x", 5), free=["x"])
    z = normals(prior)
    change = prior.with_values({("x", "mu"): 5.05}).from_normals(z).values["x"]
    change -= prior.from_normals(z).values["x"]
    assert set(change) == {0, 1}
    assert change.mean() == pytest.approx(0.05, abs=0.012)


def test_each_variable_has_its_own_columns():
    def write():
        pm.NormalMixture("b", [0.5, 0.5], [0, 1])
        pm.Normal("a", shape=(2, 3))
        pm.CustomDist("c", random=lambda rng, size: rng.normal(size=size))
        pm.Normal("unasked")

    prior = prepared(write, var_names=["a", "b", "c"])
    assert prior.columns == {"a": slice(0, 6), "b": slice(6, 9), "c": slice(9, 10)}
    assert prior.is_seed.tolist() == [False] * 9 + [True]


def _walk(stop):
    def step(last, rng):
        rng, x = pt.random.normal(last, rng=rng, return_next_rng=True)
        return ([x, rng], until(abs(x) > 1)) if stop else [x, rng]

    starts = [pt.zeros(()), pt.random.shared_rng(seed=1)]
    path, _ = pytensor.scan(step, outputs_info=starts, n_steps=6, return_updates=False)
    pm.Deterministic("x", path[-1])


def _own_function():
    pm.CustomDist(
        "x", pm.Normal("m"), random=lambda m, rng, size: rng.normal(m, size=size), shape=2
    )


# How to write each model, and whether it takes a seed.
CONSTRUCTS = {
    "own function": (_own_function, True),
    "random length": (
        lambda: pm.Deterministic("x", pm.Normal.dist(size=pm.Poisson("n", 3)).sum()),
        True,
    ),
    "scan": (lambda: _walk(stop=False), False),
    "scan that stops": (lambda: _walk(stop=True), True),
    "sorted": (lambda: pm.Normal("x", shape=4, transform=ordered), False),
    "redrawn": (lambda: pm.Normal("x", [0, 2], transform=Interval(1, None)), True),
    "nearly ordered": (lambda: pm.Normal("x", [1, 0, 2, 1, 0], transform=ordered), True),
    "truncated by redrawing": (lambda: pm.Truncated("x", pm.SkewNormal.dist(2), 1, 2), True),
    "truncated by PyMC": (lambda: pm.Truncated("x", pm.Moyal.dist(), 1, 4), False),
    "CAR": (lambda: pm.CAR("x", np.zeros(2), 1 - np.eye(2), pm.Uniform("a", 0, 0.9), 2), False),
    "Interpolated": (lambda: pm.Interpolated("x", np.arange(4.0), np.arange(4.0)), False),
    "LKJ": (
        lambda: pm.LKJCholeskyCov("x", 2, 3, pm.Exponential.dist(1), compute_corr=False),
        False,
    ),
    "sparse Dirichlet": (lambda: pm.Dirichlet("x", [0.01, 0.02, 0.03]), False),
    "precision": (lambda: pm.MvNormal("x", 0, tau=[[2, 1], [1, 1]]), False),
    "integers": (lambda: pm.Deterministic("x", pt.random.shared_rng(seed=1).integers(4)[1]), False),
}


@pytest.mark.parametrize("name", CONSTRUCTS)
def test_constructs_keep_their_law_and_each_draw_stands_alone(name, same_law):
    write, seeded = CONSTRUCTS[name]
    prior, size = prepared(write), 800 if seeded else 4000
    if name != "own function":
        prior = pickle.loads(pickle.dumps(prior))
    z = normals(prior, size)
    x = prior.from_normals(z).values["x"]
    same_law(x, prior.draw(1, 0, size).values["x"])
    np.testing.assert_allclose(prior.from_normals(z[30:10:-1]).values["x"], x[30:10:-1], rtol=1e-7)
    nudged = prior.from_normals(z[:100] + 1e-6 * ~prior.is_seed).values["x"]
    assert prior.is_seed.any() == seeded
    assert np.isclose(nudged, x[:100], rtol=1e-2, atol=1e-2).mean() > 0.95


def test_failures_are_those_of_ordinary_draws():
    def write():
        pm.Normal("y", 0, pm.Normal("sigma"))
        pm.Poisson("count", pm.LogNormal("rate", 0, 20))

    batch = prepared(write).from_normals([[0, 0, 1, 0], [0, 0, -1, 0], [0, 3, 1, 0]])
    assert [(x.variable, x.reason, *x.positions) for x in batch.failures] == [
        ("y", "invalid parameter: sigma must be finite and not negative", 1),
        ("count", "count overflow", 2),
    ]
    assert np.isnan(batch.values["y"]).tolist() == [False, True, False]
    assert np.isnan(batch.values["count"]).tolist() == [False, False, True]


@pytest.mark.parametrize(
    "write",
    [
        lambda: pm.Gamma("g", 0.001, 1),
        lambda: pm.Beta("g", 0.001, 1),
        lambda: pm.Truncated("g", pm.Gamma.dist(0.001, 1e-20), upper=1e25),
    ],
)
def test_the_log_of_a_quantile_that_underflows_fails(write):
    prior = prepared(lambda: pm.Deterministic("x", pt.log(write())))
    values = prior.from_normals([[-8], [-0.2], [1]]).values
    assert values["g"][:2].tolist() == [0, 0]
    assert np.isnan(values["x"]).tolist() == [True, True, False]


def test_a_weighted_prior_gives_its_weights_or_nothing():
    def write():
        x = pm.Normal("x")
        pm.Potential("penalty", 1 - pt.sqrt(x + 1))

    prior = prepared(write, potentials="prior", potential_bound=1)
    with pytest.raises(ValueError, match="weighted by the Potential 'penalty'"):
        prior.from_normals([[0]])
    batch, log_weight = prior.weighted_from_normals([[0], [3], [-2]])
    np.testing.assert_array_equal(log_weight, [-1, -2, np.nan])
    np.testing.assert_array_equal(batch.values["x"], [0, 3, np.nan])
    assert [x.positions.tolist() for x in batch.failures] == [[2]]


def test_a_transform_with_random_parents_is_a_weight():
    prior = prepared(lambda: pm.Normal("x", pm.Normal("m"), transform=Interval(0, None)))
    with pytest.raises(ValueError, match="the transform of 'x'"):
        prior.from_normals([[0, 0]])
    assert prior.weighted_from_normals([[1, -0.5], [1, -2]])[1].tolist() == [0, -np.inf]


@pytest.mark.parametrize("z", [[0.0], [[0.0, 0.0]], np.empty((0, 1)), [[np.nan]], [[40.0]]])
def test_bad_normals_are_refused(z):
    with pytest.raises(ValueError, match="normals must"):
        prepared(lambda: pm.Normal("x")).from_normals(z)


def test_an_ode_follows_its_normals_and_a_free_dose():
    times = np.array([1.0, 2.0])

    def write():
        ppc.ODE(
            "pk",
            lambda t, y, p: {"drug": -p.k * y.drug},
            initial={"drug": 0},
            params={"k": pm.LogNormal("k", 0, 0.2)},
            times=times,
            doses=[ppc.Dose("drug", pm.Data("dose", 100.0))],
        )

    prior = prepared(write, free=["dose", "k"]).with_values({("dose", "value"): 7, ("k", "mu"): -1})
    drug = prior.from_normals(Z[:, None]).values["drug"]
    np.testing.assert_allclose(drug, 7 * np.exp(-np.outer(np.exp(0.2 * Z - 1), times)), rtol=1e-4)


def test_a_rare_category_between_common_ones_lies_in_the_tail():
    assert at(pm.Categorical.dist([0.3, 1e-7, 0.7 - 1e-7]), [-6, 0, 2, 6]).tolist() == [2, 2, 0, 1]
    p = np.array([[0.2, 1e-4, 0.8 - 1e-4], [0.1, 0.6, 0.3]])
    prior = prepared(lambda: pm.Categorical("x", p, shape=(3, 2)))
    drawn = prior.from_normals(normals(prior)).values["x"]
    assert (drawn[..., None] == np.arange(3)).mean(axis=(0, 1)) == pytest.approx(p, abs=0.02)
    assert (prior.from_normals(np.full((1, 6), 6.0)).values["x"] == [1, 2]).all()
