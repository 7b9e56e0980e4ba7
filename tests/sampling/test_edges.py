"""Each family at the edges of its parameters, against a distribution function written here."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytest
from scipy import special as sp
from scipy import stats

from ppc_bio.sampling import PreparedPrior

DRAWS = 4000
SCALES = [1e-200, 1e-9, 100, 2.0**40, 1e200]
SHAPES = [0.02, 100, 2.0**30]


@pytest.fixture(params=["ordinary", pytest.param("mapped", marks=pytest.mark.conformance)])
def draw(request, draw):
    """Ordinary draws, and then draws from normals."""

    def mapped(draws=DRAWS, **options):
        prior = PreparedPrior(pm.modelcontext(None), **options)
        return prior.from_normals(np.random.default_rng(1).normal(size=(draws, prior.dimension)))

    return draw if request.param == "ordinary" else mapped


def assert_follows(x, cdf, whole=False):
    """Kolmogorov's test, which allows each draw to have been rounded."""
    assert not np.isnan(x).any()
    x = np.sort(x).astype(float)
    share = np.arange(len(x) + 1) / len(x)
    with np.errstate(all="ignore"):
        gap = np.nan_to_num(4 * abs(np.spacing(x))) + 1e-300
        below, above = (x - 1, x) if whole else (x - gap, x + gap)
        below, above = below.clip(-1e300, 1e300), above.clip(-1e300, 1e300)
        low, high = (np.where(np.isinf(x), end, cdf(at)) for end, at in [(0, below), (1, above)])
    assert np.r_[low - share[:-1], share[1:] - high].max() < 2.4 / np.sqrt(len(x))


def unit(x):
    return x.clip(0, 1)


def positive(x):
    return x.clip(0)


def wald_cdf(x, mu, lam):
    root, x = np.sqrt(lam) / np.sqrt(positive(x)), positive(x)
    near = root * (x / mu - 1)
    return sp.ndtr(near) + np.exp(-(near**2) / 2) * sp.erfcx(root * (x / mu + 1) / np.sqrt(2)) / 2


def skew_t_cdf(x, a, b):
    log_odds = 2 * np.arcsinh(x / np.sqrt(a + b))
    left, right = sp.betainc(a, b, sp.expit(log_odds)), sp.betaincc(b, a, sp.expit(-log_odds))
    return np.where(x < 0, left, right)


def asymmetric_laplace_cdf(x, kappa):
    left, right = np.exp(x / kappa) / (1 + kappa**-2), 1 - np.exp(-x * kappa) / (1 + kappa**2)
    return np.where(x < 0, left, right)


# With a scale s, each is s times the standard distribution beside it.
SCALED = {
    "Normal": (lambda s: {"sigma": s}, stats.norm),
    "HalfNormal": (lambda s: {"sigma": s}, stats.halfnorm),
    "TruncatedNormal": (lambda s: {"sigma": s, "lower": 3.0 * s}, stats.truncnorm(3, np.inf)),
    "Uniform": (lambda s: {"lower": -s, "upper": s}, stats.uniform(-1, 2)),
    "Triangular": (lambda s: {"lower": -s, "c": 0, "upper": s}, stats.triang(0.5, -1, 2)),
    "Exponential": (lambda s: {"lam": 1 / s}, stats.expon),
    "Laplace": (lambda s: {"mu": 0, "b": s}, stats.laplace),
    "StudentT": (lambda s: {"nu": 3, "sigma": s}, stats.t(3)),
    "HalfStudentT": (lambda s: {"nu": 1, "sigma": s}, stats.halfcauchy),
    "Cauchy": (lambda s: {"alpha": 0, "beta": s}, stats.cauchy),
    "HalfCauchy": (lambda s: {"beta": s}, stats.halfcauchy),
    "Gamma": (lambda s: {"alpha": 2, "beta": 1 / s}, stats.gamma(2)),
    "InverseGamma": (lambda s: {"alpha": 2, "beta": s}, stats.invgamma(2)),
    "Weibull": (lambda s: {"alpha": 2, "beta": s}, stats.weibull_min(2)),
    "Pareto": (lambda s: {"alpha": 2, "m": s}, stats.pareto(2)),
    "Wald": (lambda s: {"mu": s, "lam": s}, stats.wald),
    "ExGaussian": (lambda s: {"sigma": s, "nu": s}, stats.exponnorm(1)),
    "SkewNormal": (lambda s: {"sigma": s, "alpha": -2}, stats.skewnorm(-2)),
    "SkewStudentT": (lambda s: {"a": 2, "b": 5, "sigma": s}, stats.jf_skew_t(2, 5)),
    "Gumbel": (lambda s: {"mu": 0, "beta": s}, stats.gumbel_r),
    "Logistic": (lambda s: {"s": s}, stats.logistic),
    "Moyal": (lambda s: {"sigma": s}, stats.moyal),
    "Rice": (lambda s: {"nu": s, "sigma": s}, stats.rice(1)),
    "AsymmetricLaplace": (
        lambda s: {"kappa": 2, "mu": 0, "b": 1 / s},
        stats.laplace_asymmetric(2),
    ),
}


@pytest.mark.parametrize("name", SCALED)
def test_any_scale(name, draw):
    arguments, law = SCALED[name]
    with pm.Model():
        for scale in SCALES:
            getattr(pm, name)(str(scale), **arguments(scale))
        values = draw(DRAWS).values
    for scale in SCALES:
        assert_follows(values[str(scale)] / scale, law.cdf)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_interpolated_in_any_units(scale, draw):
    with pm.Model():
        pm.Interpolated("x", scale * np.array([0, 1, 2.0]), np.array([0, 1, 1]) / scale)
        x = draw(DRAWS).values["x"] / scale
    assert_follows(x, lambda x: np.where(x < 1, x**2 / 3, (2 * x - 1) / 3))


SHAPED = [
    ("Gamma", lambda a: {"alpha": a, "beta": 1}, stats.gamma.cdf, [1e-200, *SHAPES]),
    ("ChiSquared", lambda a: {"nu": a}, stats.chi2.cdf, SHAPES),
    ("InverseGamma", lambda a: {"alpha": a, "beta": 1}, stats.invgamma.cdf, [1e-3, *SHAPES]),
    (
        "Beta",
        lambda a: {"alpha": a, "beta": a},
        lambda x, a: sp.betainc(a, a, unit(x)),
        [1e-200, *SHAPES],
    ),
    ("Beta", lambda a: {"alpha": 2, "beta": a}, lambda x, a: sp.gammainc(2, a * x), [1e20, 1e200]),
    ("StudentT", lambda a: {"nu": a}, stats.t.cdf, [*SHAPES, 1e200, np.inf]),
    ("Weibull", lambda a: {"alpha": a, "beta": 1}, stats.weibull_min.cdf, [1e-3, *SHAPES, 1e200]),
    ("Pareto", lambda a: {"alpha": a, "m": 1}, stats.pareto.cdf, [1e-3, *SHAPES, 1e200]),
    ("LogNormal", lambda a: {"sigma": a}, stats.lognorm.cdf, [1e-12, 100, 1e4]),
    (
        "LogitNormal",
        lambda a: {"mu": 0, "sigma": a},
        lambda x, a: sp.ndtr(sp.logit(unit(x)) / a),
        [1e-12, 100],
    ),
    (
        "Kumaraswamy",
        lambda a: {"a": 2, "b": a},
        lambda x, a: -np.expm1(a * np.log1p(-(unit(x) ** 2))),
        [*SHAPES, 1e20, 1e200],
    ),
    ("Kumaraswamy", lambda a: {"a": a, "b": 1}, lambda x, a: unit(x) ** a, [1e-3, *SHAPES]),
    (
        "Wald",
        lambda a: {"mu": 1, "lam": a},
        lambda x, a: wald_cdf(x, 1, a),
        [1e-200, 1e-17, 100, 1e20],
    ),
    ("Wald", lambda a: {"mu": a, "lam": 1}, lambda x, a: wald_cdf(x, a, 1), [1e-9, 1e17, 1e200]),
    (
        "SkewNormal",
        lambda a: {"alpha": a},
        lambda x, a: sp.ndtr(x) - 2 * sp.owens_t(x, a),
        [100, -1e9, 1e200],
    ),
    ("SkewStudentT", lambda a: {"a": a, "b": 2}, lambda x, a: skew_t_cdf(x, a, 2), [*SHAPES, 1e20]),
    ("SkewStudentT", lambda a: {"a": 2, "b": a}, lambda x, a: skew_t_cdf(x, 2, a), SHAPES),
    (
        "AsymmetricLaplace",
        lambda a: {"kappa": a, "mu": 0, "b": 1},
        asymmetric_laplace_cdf,
        [1e-100, 12, 2.0**30, 1e100],
    ),
    ("Rice", lambda a: {"nu": a, "sigma": 1}, lambda x, a: sp.ndtr(x - a), [1e9, 1e200]),
    ("Rice", lambda a: {"nu": a, "sigma": 1}, lambda x, a: stats.rayleigh.cdf(x), [0, 1e-200]),
    ("VonMises", lambda a: {"kappa": a}, lambda x, a: sp.ndtr(x * a**0.5), [1e5, 1e7, 1e20, 1e200]),
    ("VonMises", lambda a: {"kappa": a}, lambda x, a: 0.5 + x / 2 / np.pi, [0, 1e-200, 1e-7]),
    ("Uniform", lambda a: {"lower": -a, "upper": a}, lambda x, a: (x / a + 1) / 2, [1e299]),
    (
        "Binomial",
        lambda a: {"n": int(a), "p": 60 / a},
        lambda k, a: stats.poisson.cdf(k, 60),
        [1e9, 1e13, 1e18],
    ),
    (
        "Binomial",
        lambda a: {"n": int(a), "p": 0.75},
        lambda k, a: sp.ndtr((k - 0.75 * a) / (3 * a / 16) ** 0.5),
        [1e9, 1e13, 1e18],
    ),
    (
        "BetaBinomial",
        lambda a: {"n": 20, "alpha": a, "beta": a},
        lambda k, a: stats.binom.cdf(k, 20, 0.5),
        [1e9, 1e200],
    ),
    (
        "BetaBinomial",
        lambda a: {"n": 20, "alpha": a, "beta": a},
        lambda k, a: (k >= 0) / 2 + (k >= 20) / 2,
        [1e-9, 1e-200],
    ),
    (
        "Poisson",
        lambda a: {"mu": a},
        lambda k, a: sp.ndtr((k - a) / a**0.5),
        [1e9, 1e11, 1e16, 9e18],
    ),
    ("Poisson", lambda a: {"mu": a}, stats.poisson.cdf, [0, 1e-200, 100]),
    (
        "NegativeBinomial",
        lambda a: {"mu": 7, "alpha": a},
        lambda k, a: stats.poisson.cdf(k, 7),
        [1e6, 1e9, 1e17, 1e200],
    ),
    (
        "NegativeBinomial",
        lambda a: {"mu": a, "alpha": 2},
        lambda k, a: stats.nbinom.cdf(k, 2, 2 / (2 + a)),
        [0, 1e-200, 100, 1e16],
    ),
    (
        "NegativeBinomial",
        lambda a: {"n": a, "p": 0.5},
        lambda k, a: stats.nbinom.cdf(k, a, 0.5),
        [1e-200, *SHAPES],
    ),
    (
        "ZeroInflatedNegativeBinomial",
        lambda a: {"psi": 0.5, "mu": 7, "alpha": a},
        lambda k, a: ((k >= 0) + stats.poisson.cdf(k, 7)) / 2,
        [1e9, 1e30],
    ),
    (
        "HurdleNegativeBinomial",
        lambda a: {"psi": 1, "mu": 0.1, "alpha": a},
        lambda k, a: 1 - stats.poisson.sf(k.clip(0), 0.1) / -np.expm1(-0.1),
        [1e9, 1e30],
    ),
    (
        "HurdlePoisson",
        lambda a: {"psi": 0.5, "mu": a},
        lambda k, a: (k >= 0) / 2 + (k >= 1) / 2,
        [1e-9, 1e-200],
    ),
    (
        "Geometric",
        lambda a: {"p": a},
        lambda k, a: -np.expm1(k * np.log1p(-a)),
        [1e-17, 1e-9, 1 - 1e-9],
    ),
    (
        "DiscreteWeibull",
        lambda a: {"q": 0.5, "beta": a},
        lambda k, a: 1 - 0.5 ** ((k + 1) ** a),
        [0.2, 100, 1e200],
    ),
    (
        "DiscreteWeibull",
        lambda a: {"q": 1e-9, "beta": a},
        lambda k, a: 1.0 * (k >= 0),
        [1e-3, 1e-200],
    ),
    (
        "DiscreteUniform",
        lambda a: {"lower": -a, "upper": a},
        lambda k, a: (k + a + 1) / (2 * a + 1),
        [2.0, 127, 9e18],
    ),
    (
        "HyperGeometric",
        lambda a: {"N": a, "k": a // 2, "n": 20},
        lambda k, a: stats.binom.cdf(k, 20, 0.5),
        [10**9],
    ),
    (
        "Bernoulli",
        lambda a: {"logit_p": a},
        lambda k, a: np.where(k == 0, sp.expit(-a), k > 0),
        [-800, 800, np.inf],
    ),
    (
        "OrderedLogistic",
        lambda a: {"eta": a, "cutpoints": [0, 1], "compute_p": False},
        lambda k, a: 1.0 * (k >= 2 * (a > 0)),
        [-1e9, 1e9],
    ),
    (
        "OrderedProbit",
        lambda a: {"eta": a, "cutpoints": [0, 1], "compute_p": False},
        lambda k, a: 1.0 * (k >= 2 * (a > 0)),
        [-50, 50],
    ),
]


@pytest.mark.parametrize(("name", "arguments", "cdf", "edges"), SHAPED, ids=[x[0] for x in SHAPED])
def test_any_shape(name, arguments, cdf, edges, draw):
    for edge in edges:
        with pm.Model():
            whole = getattr(pm, name)("x", **arguments(edge)).dtype == "int64"
            batch = draw(DRAWS)
        x = batch.values["x"]
        if (name, edge) in [("Beta", 1e200), ("HyperGeometric", 10**9)] and batch.failures:
            assert "could not be inverted" in batch.failures[0].reason
            continue
        if (name, edge) == ("StudentT", 0.02) and batch.failures:
            # SciPy's quantiles overflow past 1e154, where 0.08% of this distribution lies.
            (failure,) = batch.failures
            assert "could not be inverted" in failure.reason
            assert len(failure.positions) < 0.003 * DRAWS
            x = np.delete(x, failure.positions)
        assert_follows(x, lambda x, edge=edge: cdf(x, float(edge)), whole)


def test_huge_counts_have_the_right_variance_and_last_digit(draw):
    with pm.Model():
        pm.Poisson("poisson", 1e17)
        pm.Binomial("misses", 10**18, 1 - 2.0**-53)
        pm.Multinomial("shares", 10**18, [0.5, 0.5, 4e-17])
        values = draw(40_000).values
    assert (values["poisson"] - 10**17).var() == pytest.approx(1e17, rel=0.03)
    assert (values["poisson"] % 2).mean() == pytest.approx(0.5, abs=0.01)
    assert_follows(10**18 - values["misses"], stats.poisson(1e18 / 2**53).cdf, whole=True)
    assert_follows(values["shares"][:, 2], stats.poisson(40).cdf, whole=True)
    assert (values["shares"].sum(axis=1) == 10**18).all()


def test_the_poisson_limit_with_random_means_and_named_dimensions(draw):
    with pm.Model(coords={"gene": range(3)}):
        pm.NegativeBinomial("plain", pm.math.exp(pm.Normal("a", 2, 1e-9)), 1e25, shape=(2, 3))
        pmd.NegativeBinomial("named", mu=np.exp(2), alpha=1e25, dims="gene")
        values = draw(1000).values
    for name in ("plain", "named"):
        assert_follows(values[name].ravel(), stats.poisson(np.exp(2)).cdf, whole=True)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: pm.Binomial("x", n, 1),
        lambda n: pm.BetaBinomial("x", n=n, alpha=1e9, beta=1e-9),
        lambda n: pm.Multinomial("x", n, [1.0, 0.0]),
        lambda n: pm.DirichletMultinomial("x", n, [1e9, 1e-9]),
        lambda n: pm.ZeroInflatedBinomial("x", 1, n, 1),
        lambda n: pm.HyperGeometric("x", N=50, k=50, n=n),
        lambda n: pm.Truncated("x", pm.Binomial.dist(n, 1), lower=1),
    ],
)
def test_a_count_may_be_a_whole_float_but_no_fraction(make, draw):
    with pm.Model():
        make(pm.Data("n", [12.0, 0.1 * 3 * 10, 2.5]))
        batch = draw(5)
    np.testing.assert_array_equal(
        batch.values["x"].reshape(5, 3, -1)[..., 0], [[12, 3, np.nan]] * 5
    )
    assert "invalid parameter: n must be a" in batch.failures[0].reason


def test_the_smallest_weights_keep_their_digits(draw):
    with pm.Model():
        pm.StickBreakingWeights("sticks", 0.1, K=10)
        pm.Dirichlet("shares", [0.02, 1e200])
        values = draw(DRAWS).values
    assert_follows(-np.log(values["sticks"][:, -1]), stats.gamma(10, scale=10).cdf)
    assert_follows(values["shares"][:, 0], stats.gamma(0.02, scale=1e-200).cdf)


FAR = [
    (lambda: pm.Normal.dist(-1e12, 1), 0, None, stats.expon(0, 1e-12)),
    (lambda: pm.Normal.dist(0, 1), -60, -50, stats.truncnorm(-60, -50)),
    (lambda: pm.Normal.dist(5, 1e20), 1, 2, stats.uniform(1, 1)),
    (lambda: pm.StudentT.dist(3, sigma=1e20), 1, 2, stats.uniform(1, 1)),
    (lambda: pm.StudentT.dist(3), 1e60, None, stats.pareto(3, scale=1e60)),
    (lambda: pm.Cauchy.dist(0, 1), 1e20, None, stats.pareto(1, scale=1e20)),
    (lambda: pm.HalfCauchy.dist(1), 1e20, None, stats.pareto(1, scale=1e20)),
    (lambda: pm.HalfNormal.dist(1), 30, None, stats.truncnorm(30, np.inf)),
    (lambda: pm.HalfNormal.dist(1), None, 1e-30, stats.uniform(0, 1e-30)),
    (lambda: pm.Exponential.dist(1), 500, None, stats.expon(500)),
    (lambda: pm.Weibull.dist(1, 2), 500, None, stats.expon(500, 2)),
    (lambda: pm.Gamma.dist(1, 1), 500, None, stats.expon(500)),
    (lambda: pm.Gamma.dist(1e12, 1), None, 1e12 - 4.3e6, stats.truncnorm(-np.inf, -4.3, 1e12, 1e6)),
    (
        lambda: pm.InverseGamma.dist(1e12, 1e12),
        1 + 4.3e-6,
        None,
        stats.truncnorm(4.3, np.inf, 1, 1e-6),
    ),
    (lambda: pm.Poisson.dist(1e12), 1e12 + 4.3e6, None, stats.truncnorm(4.3, np.inf, 1e12, 1e6)),
    (lambda: pm.Gamma.dist(3, 1), None, 1e-50, stats.powerlaw(3, scale=1e-50)),
    (lambda: pm.InverseGamma.dist(3, 1), 1e50, None, stats.pareto(3, scale=1e50)),
    (lambda: pm.Beta.dist(3, 40), None, 1e-50, stats.powerlaw(3, scale=1e-50)),
    (lambda: pm.Beta.dist(1, 400), 0.5, None, stats.beta(1, 400, 0.5, 0.5)),
    (lambda: pm.Laplace.dist(0, 1), 500, None, stats.expon(500)),
    (lambda: pm.Logistic.dist(0, 1), 500, None, stats.expon(500)),
    (lambda: pm.Gumbel.dist(0, 1), 500, None, stats.expon(500)),
    (lambda: pm.Pareto.dist(3, 1), 1e50, None, stats.pareto(3, scale=1e50)),
    (lambda: pm.Uniform.dist(0, 1), 0.999, 5, stats.uniform(0.999, 0.001)),
    (lambda: pm.Triangular.dist(0, 1, c=1), None, 0.01, stats.powerlaw(2, scale=0.01)),
]


@pytest.mark.filterwarnings("ignore:Error in function boost")
@pytest.mark.parametrize(("dist", "lower", "upper", "law"), FAR)
def test_far_and_narrow_truncations(dist, lower, upper, law, draw):
    with pm.Model():
        pm.Truncated("x", dist(), lower, upper)
        assert_follows(draw(1500).values["x"], law.cdf)


@pytest.mark.parametrize(
    ("dist", "law", "lower", "upper"),
    [
        (lambda: pm.Poisson.dist(20), stats.poisson(20), 90, 400),
        (lambda: pm.Poisson.dist(500), stats.poisson(500), -3, 200.5),
        (lambda: pm.Poisson.dist(1e6), stats.poisson(1e6), 1_010_000, 1_020_000),
        (lambda: pm.Binomial.dist(500, 0.3), stats.binom(500, 0.3), 299.5, 900),
        (lambda: pm.Geometric.dist(0.2), stats.geom(0.2), 900, 2000),
        (lambda: pm.NegativeBinomial.dist(n=3, p=0.2), stats.nbinom(3, 0.2), 900, 2000),
        (lambda: pm.NegativeBinomial.dist(mu=12, alpha=3), stats.nbinom(3, 0.2), 900, 2000),
        (lambda: pm.NegativeBinomial.dist(mu=1e19, alpha=1), stats.randint(0, 10), 0, 9),
        (lambda: pm.NegativeBinomial.dist(mu=20, alpha=1e19), stats.poisson(20), 90, 400),
        (lambda: pm.DiscreteUniform.dist(0, 100), stats.randint(0, 101), 97, 200),
    ],
)
def test_far_truncations_of_counts(dist, law, lower, upper, draw):
    with pm.Model():
        pm.Truncated("x", dist(), lower, upper)
        x = draw(1500).values["x"]
    support = np.arange(np.ceil(lower), np.floor(upper) + 1)
    totals = np.r_[0, sp.softmax(law.logpmf(support)).cumsum()]
    assert_follows(x, lambda k: totals[np.searchsorted(support, k, "right")], whole=True)


@pytest.mark.parametrize(
    ("dist", "lower", "upper"),
    [
        (lambda: pm.Uniform.dist(0, 1), -3, -2),
        (lambda: pm.Beta.dist(2, 2), 1, 2),
        (lambda: pm.Gamma.dist(2, 2), -2, 0),
        (lambda: pm.Pareto.dist(2, 5), 1, 4),
        (lambda: pm.Triangular.dist(0, 1, c=0.5), 2, 3),
        (lambda: pm.Kumaraswamy.dist(2, 2), 2, 3),
        (lambda: pm.Moyal.dist(), 72, None),
        (lambda: pm.Normal.dist(0, 0), 1, 2),
        (lambda: pm.Exponential.dist(1), 740, None),
        (lambda: pm.Poisson.dist(3), 1.2, 1.8),
        (lambda: pm.Poisson.dist(0), 1, None),
        (lambda: pm.Poisson.dist(1e20), 1, None),
        (lambda: pm.Binomial.dist(5, 0.5), 6, 9),
        (lambda: pm.DiscreteUniform.dist(0, 5), 6, 9),
        (lambda: pm.BetaBinomial.dist(n=5, alpha=1, beta=1), 6, 9),
    ],
)
def test_a_truncation_that_cannot_be_drawn_fails(dist, lower, upper, draw):
    with pm.Model():
        pm.Truncated("x", dist(), lower, upper, max_n_steps=50)
        batch = draw(50)
    assert np.isnan(batch.values["x"]).all()
    assert all("truncation" in x.reason or "overflow" in x.reason for x in batch.failures)


def test_censoring_far_out_and_between_counts(draw):
    with pm.Model():
        pm.Censored("far", pm.Normal.dist(), 1e200, None)
        pm.Censored("overflowed", pm.LogNormal.dist(1e4, 1), None, 7)
        pm.Censored("count", pm.Poisson.dist(1e4), 0, 2.5)
        values = draw(20).values
    assert [set(x) for x in values.values()] == [{1e200}, {7}, {2.5}]


CORRELATION = np.array([[1, 0.8, -0.3], [0.8, 1, 0.1], [-0.3, 0.1, 1]])
UNITS = np.array([1e-60, 1, 1e60])


@pytest.mark.parametrize("random", [False, True])
@pytest.mark.parametrize(
    ("form", "matrix"),
    [
        ("cov", CORRELATION * np.outer(UNITS, UNITS)),
        ("tau", np.linalg.inv(CORRELATION) / np.outer(UNITS, UNITS)),
        ("chol", np.linalg.cholesky(CORRELATION) * UNITS[:, None]),
    ],
)
def test_a_covariance_in_mixed_units(form, matrix, random, draw):
    with pm.Model():
        matrix = matrix * pm.Uniform("one", 1, 1) if random else matrix
        pm.MvNormal("normal", 0, **{form: matrix}, size=2)
        pm.MvStudentT("t", 1e9, mu=np.zeros(3), **{form.replace("cov", "scale"): matrix}, size=2)
        values = draw(DRAWS).values
    for name in ("normal", "t"):
        found = np.cov((values[name].reshape(-1, 3) / UNITS).T)
        np.testing.assert_allclose(found, CORRELATION, atol=0.06)


def test_narrow_directions_keep_their_spread(draw):
    with pm.Model():
        pm.MvNormal("chol", 0, chol=np.array([[1e10, 0], [1e10, 1]]))
        pm.MvNormal("tau", 0, tau=np.array([[1 + 1e-11, -1], [-1, 1]]))
        pm.MvNormal("singular", 0, cov=np.outer(UNITS, UNITS))
        pm.MvNormal("constant", 0, cov=np.diag([1.0, 0]))
        values = draw(DRAWS).values
    for name in ("chol", "tau"):
        assert_follows(np.diff(values[name])[:, 0], stats.norm.cdf)
    standard = values["singular"] / UNITS
    assert_follows(standard[:, 0], stats.norm.cdf)
    np.testing.assert_allclose(np.diff(standard), 0, atol=1e-6)
    assert not values["constant"][:, 1].any()


@pytest.mark.parametrize(
    ("form", "matrix"),
    [
        ("cov", np.diag([1e12, -1e-6])),
        ("cov", [[1e12, 2], [2, 1e-12]]),
        ("cov", [[1e12, 1e-9], [1e-9, 0]]),
        ("cov", [[1e12, 0.5], [-0.5, 1e-12]]),
        ("tau", np.diag([1e-12, -1e6])),
        ("tau", [[0.3, -0.1, -0.2], [-0.1, 0.8, -0.7], [-0.2, -0.7, 0.9]]),
    ],
)
def test_an_invalid_matrix_fails_whatever_its_units(form, matrix, draw):
    with pm.Model():
        pm.MvNormal("x", 0, **{form: np.array(matrix)})
        batch = draw(5)
    assert np.isnan(batch.values["x"]).all()
    assert f"{form} must be symmetric" in batch.failures[0].reason
