"""Every distribution of PyMC, against PyMC's own draws."""

import inspect
import pickle

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from ppc_bio.sampling import PreparedPrior, Sampler

COV = np.array([[2.0, 0.6, -0.3], [0.6, 1.0, 0.2], [-0.3, 0.2, 0.5]])
P = np.array([0.2, 0.3, 0.5])
GRID = np.linspace(0, 3, 20)

# Each takes a parameter that is valid between 0.5 and 0.9, and invalid at -0.5.
DISTRIBUTIONS = {
    "Normal": lambda a: {"mu": 1, "sigma": a},
    "Uniform": lambda a: {"lower": 0, "upper": a},
    "TruncatedNormal": lambda a: {"mu": 0, "sigma": a, "lower": 1, "upper": 3},
    "HalfNormal": lambda a: {"sigma": a},
    "Wald": lambda a: {"mu": a, "lam": 2, "alpha": 0.5},
    "Beta": lambda a: {"alpha": a, "beta": 2},
    "Kumaraswamy": lambda a: {"a": a, "b": 2},
    "Exponential": lambda a: {"lam": a},
    "Laplace": lambda a: {"mu": 1, "b": a},
    "AsymmetricLaplace": lambda a: {"kappa": 2, "mu": 1, "b": a},
    "LogNormal": lambda a: {"mu": 1, "sigma": a},
    "StudentT": lambda a: {"nu": 4, "mu": 1, "sigma": a},
    "SkewStudentT": lambda a: {"a": 3, "b": 2, "mu": 1, "sigma": a},
    "Pareto": lambda a: {"alpha": 3, "m": a},
    "Cauchy": lambda a: {"alpha": 1, "beta": a},
    "HalfCauchy": lambda a: {"beta": a},
    "Gamma": lambda a: {"alpha": 2, "beta": a},
    "InverseGamma": lambda a: {"alpha": 3, "beta": a},
    "ChiSquared": lambda a: {"nu": 4 * a},
    "Weibull": lambda a: {"alpha": 2, "beta": a},
    "HalfStudentT": lambda a: {"nu": 4, "sigma": a},
    "ExGaussian": lambda a: {"mu": 1, "sigma": 0.5, "nu": a},
    "VonMises": lambda a: {"mu": 1, "kappa": a},
    "SkewNormal": lambda a: {"mu": 1, "sigma": a, "alpha": 3},
    "Triangular": lambda a: {"lower": 0, "c": a, "upper": 1},
    "Gumbel": lambda a: {"mu": 1, "beta": a},
    "Rice": lambda a: {"nu": 1, "sigma": a},
    "Logistic": lambda a: {"mu": 1, "s": a},
    "LogitNormal": lambda a: {"mu": 1, "sigma": a},
    "Moyal": lambda a: {"mu": 1, "sigma": a},
    "Binomial": lambda a: {"n": 120, "p": a},
    "BetaBinomial": lambda a: {"n": 10, "alpha": a, "beta": 2},
    "Bernoulli": lambda a: {"p": a},
    "DiscreteWeibull": lambda a: {"q": a, "beta": 0.8},
    "Poisson": lambda a: {"mu": 5 * a},
    "NegativeBinomial": lambda a: {"mu": 5 * a, "alpha": 2},
    "Geometric": lambda a: {"p": a},
    "HyperGeometric": lambda a: {"N": 120, "k": 70, "n": (20 * a).astype(int)},
    "DiscreteUniform": lambda a: {"lower": 0, "upper": (141 * a).astype(int)},
    "Categorical": lambda a: {"p": pm.math.stack([a / 2, a / 2, 1 - a])},
    "OrderedLogistic": lambda a: {"eta": 0.3, "cutpoints": pm.math.stack([0, a])},
    "OrderedProbit": lambda a: {"eta": 0.3, "cutpoints": pm.math.stack([0, a])},
    "ZeroInflatedPoisson": lambda a: {"psi": 0.6, "mu": 5 * a},
    "ZeroInflatedBinomial": lambda a: {"psi": a, "n": 10, "p": 0.4},
    "ZeroInflatedNegativeBinomial": lambda a: {"psi": 0.6, "mu": 5 * a, "alpha": 2},
    "HurdlePoisson": lambda a: {"psi": 0.6, "mu": 3 * a},
    "HurdleNegativeBinomial": lambda a: {"psi": a, "mu": 3, "alpha": 2},
    "HurdleGamma": lambda a: {"psi": 0.6, "alpha": 2, "beta": a},
    "HurdleLogNormal": lambda a: {"psi": 0.6, "mu": 0, "sigma": a},
    "NormalMixture": lambda a: {"w": P, "mu": [-3, 0, 3], "sigma": a},
    "Mixture": lambda a: {"w": [a, 1 - a], "comp_dists": [pm.Gamma.dist(2, 1), pm.Normal.dist()]},
    "Censored": lambda a: {"dist": pm.Normal.dist(), "lower": 0, "upper": a},
    "Truncated": lambda a: {"dist": pm.Weibull.dist(2, a), "lower": 0.3, "upper": 1},
    "MvNormal": lambda a: {"mu": P, "cov": a * COV},
    "MvStudentT": lambda a: {"nu": 6 * a, "mu": P, "scale": COV},
    "Dirichlet": lambda a: {"a": 4 * a * P},
    "Multinomial": lambda a: {"n": (20 * a).astype(int), "p": P},
    "DirichletMultinomial": lambda a: {"n": 10, "a": 4 * a * P},
    "OrderedMultinomial": lambda a: {"eta": 0.3, "cutpoints": pm.math.stack([0, a]), "n": 9},
    "StickBreakingWeights": lambda a: {"alpha": a, "K": 3},
    "Wishart": lambda a: {"nu": 5, "V": a * COV},
    "LKJCorr": lambda a: {"n": 4, "eta": a},
    "MatrixNormal": lambda a: {"mu": np.ones((3, 3)), "rowcov": a * COV, "colcov": COV},
    "KroneckerNormal": lambda a: {"mu": np.zeros(6), "covs": [COV, COV[:2, :2]], "sigma": a},
    "ZeroSumNormal": lambda a: {"sigma": a, "support_shape": (3,)},
    "GaussianRandomWalk": lambda a: {"sigma": a, "init_dist": pm.Normal.dist(), "steps": 3},
    "MvGaussianRandomWalk": lambda a: {
        "mu": P,
        "cov": a * COV,
        "init_dist": pm.MvNormal.dist(P, COV),
        "steps": 2,
    },
    "MvStudentTRandomWalk": lambda a: {
        "nu": 5,
        "mu": P,
        "scale": a * COV,
        "init_dist": pm.MvNormal.dist(P, COV),
        "steps": 2,
    },
    "RandomWalk": lambda a: {
        "init_dist": pm.Normal.dist(),
        "innovation_dist": pm.Laplace.dist(0, a),
        "steps": 3,
    },
    "AR": lambda a: {"rho": [0.5, -0.3], "sigma": a, "init_dist": pm.Normal.dist(), "steps": 3},
    "GARCH11": lambda a: {"omega": a, "alpha_1": 0.3, "beta_1": 0.4, "initial_vol": 1, "steps": 3},
    "EulerMaruyama": lambda a: {
        "dt": 0.1,
        "sde_fn": lambda x, s: (-x, s),
        "sde_pars": [a],
        "init_dist": pm.Normal.dist(),
        "steps": 3,
    },
}
ELSEWHERE = {"CAR", "ICAR", "Flat", "HalfFlat", "Interpolated", "DiracDelta", "Simulator"}
NEEDS_AN_EXTRA = {"PolyaGamma"}


def build(name, a, **options):
    return getattr(pm, name)("x", **DISTRIBUTIONS[name](a), **options)


def test_no_distribution_is_left_out():
    public = {
        name
        for name in pm.distributions.__all__
        if inspect.isclass(found := getattr(pm, name)) and issubclass(found, pm.Distribution)
    }
    not_distinct = {"Distribution", "Continuous", "Discrete", "Lognormal"}
    assert public - not_distinct - ELSEWHERE - NEEDS_AN_EXTRA <= DISTRIBUTIONS.keys()


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_same_law_as_pymc_for_a_fixed_parameter(name, draw, same_law, stock):
    with pm.Model():
        build(name, pm.math.constant(0.7, dtype=float))
        ours = draw(6000, var_names=["x"])
    with pm.Model():
        theirs = stock(build(name, pm.math.constant(0.7, dtype=float), size=3000), 1)
    assert not ours.failures
    assert ours.values["x"].dtype == theirs.dtype
    same_law(ours.values["x"], theirs)


@pytest.mark.conformance
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_same_joint_law_as_pymc_for_a_random_parameter(name, draw, same_law, stock):
    with pm.Model():
        a = pm.Uniform("a", 0.5, 0.9)
        x = build(name, a, size=2)
        ours, theirs = draw(6000).values, stock([a, x], 2000)
    same_law(*(np.c_[a, x.reshape(len(x), -1)] for a, x in [(ours["a"], ours["x"]), theirs]))


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_the_map_from_normals_has_the_law_of_ordinary_draws(name, same_law):
    with pm.Model() as model:
        build(name, pm.Uniform("a", 0.5, 0.9), size=2)
    prior, size = PreparedPrior(model), 4000
    z = np.random.default_rng(1).standard_normal((size, prior.dimension))
    prior = pickle.loads(pickle.dumps(prior))  # Every family can be pickled.
    mapped, ordinary = prior.from_normals(z), prior.draw(1, 0, size)
    assert not mapped.failures
    assert prior.is_seed.any() == (name == "VonMises")
    x = mapped.values["x"]
    assert x.dtype == ordinary.values["x"].dtype
    same_law(*(np.c_[b.values["a"], b.values["x"].reshape(size, -1)] for b in (mapped, ordinary)))
    # A draw depends on its own normals alone, and a little on a little.
    np.testing.assert_allclose(prior.from_normals(z[7:8]).values["x"], x[7:8], rtol=1e-7)
    if name != "VonMises":
        nudged = prior.from_normals(z[:300] + 1e-5).values["x"]
        assert np.isclose(nudged, x[:300], rtol=1e-2, atol=1e-2).mean() > 0.99
    extreme = np.random.default_rng(2).choice([-8.0, 8.0], (8, prior.dimension))
    assert np.isfinite(prior.from_normals(extreme).values["x"]).all()


# Their support moves with the parameter, or the parameter is a whole number.
NO_SCORE = {"Uniform", "Pareto", "Censored", "HyperGeometric", "DiscreteUniform", "Multinomial"}


@pytest.mark.conformance
@pytest.mark.parametrize("name", [name for name in DISTRIBUTIONS if name not in NO_SCORE])
def test_draws_agree_with_the_density(name, draw):
    """Under the right law, the derivative of the log density in a parameter averages zero."""
    with pm.Model():
        a = pm.Data("a", 0.7)
        variable = build(name, a, size=4000)
        x = draw(1, var_names=["x"]).values["x"][0]
    density, sides = pm.logp(variable, x), []
    for value in (0.699, 0.701):
        a.set_value(value)
        sides.append(density.eval().reshape(4000, -1).sum(axis=1))
    assert stats.ttest_1samp(sides[1] - sides[0], 0).pvalue > 1e-4


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_an_invalid_parameter_fails_its_draw_alone(name, failed):
    with pm.Model() as model:
        build(name, pm.Uniform("a", 0.5, 0.9), size=2)
    a = np.array([0.7, -0.5, 0.6, np.nan])
    batch = Sampler(model).replay({"a": a}, size=4, seed=1, index=0)
    x = batch.values["x"].reshape(4, -1)
    assert np.isnan(x).any(axis=1).tolist() == [False, True, False, True]
    assert failed(batch)["a"] == [3]
    assert [1] in [draws[:1] for draws in failed(batch).values()]


def test_interpolated_follows_its_density(draw):
    with pm.Model():
        pm.Interpolated("x", GRID, GRID)
        x = draw().values["x"]
    assert stats.kstest(x, lambda x: (x / 3) ** 2).pvalue > 1e-3


def test_dirac_delta_follows_its_parent(draw):
    with pm.Model():
        pm.DiracDelta("x", pm.Normal("a"), shape=2)
        pm.DiracDelta("fixed", 3)
        values = draw(10).values
    np.testing.assert_array_equal(values["x"], np.c_[values["a"], values["a"]])
    assert values["fixed"].tolist() == [3] * 10


@pytest.mark.parametrize(
    ("dist", "law", "lower", "upper"),
    [
        (lambda: pm.Normal.dist(1, 2), stats.norm(1, 2), 15, 16),
        (lambda: pm.Exponential.dist(2), stats.expon(0, 0.5), 30, np.inf),
        (lambda: pm.Gamma.dist(3, 2), stats.gamma(3, 0, 0.5), 0, 0.01),
        (lambda: pm.Gamma.dist(3, 2), stats.gamma(3, 0, 0.5), 1, 2),
        (lambda: pm.LogNormal.dist(1, 0.5), stats.lognorm(0.5, 0, np.e), 20, np.inf),
        (lambda: pm.StudentT.dist(4, 1, sigma=2), stats.t(4, 1, 2), 10, 40),
        (lambda: pm.HalfNormal.dist(2), stats.halfnorm(0, 2), 6, 9),
        (lambda: pm.InverseGamma.dist(3, 2), stats.invgamma(3, 0, 2), 6, 9),
        (lambda: pm.Beta.dist(3, 2), stats.beta(3, 2), 0.01, 0.05),
        (lambda: pm.Laplace.dist(3, 2), stats.laplace(3, 2), 10, 15),
        (lambda: pm.Logistic.dist(3, 2), stats.logistic(3, 2), -20, -10),
        (lambda: pm.Gumbel.dist(3, 2), stats.gumbel_r(3, 2), 5, 8),
        (lambda: pm.Wald.dist(1, 1), stats.invgauss(1), 2, 8),
    ],
)
def test_truncation_is_exact_in_the_tails(dist, law, lower, upper, draw):
    with pm.Model():
        pm.Truncated("x", dist(), lower, upper, shape=2)
        x = draw(1500).values["x"].ravel()
    share = (law.sf(lower) - law.sf(x)) / (law.sf(lower) - law.sf(upper))
    assert stats.kstest(share, "uniform").pvalue > 1e-4


@pytest.mark.parametrize(
    ("dist", "law", "lower"),
    [
        (lambda: pm.Poisson.dist(1e-7), stats.poisson(1e-7), 1),
        (lambda: pm.Poisson.dist(2), stats.poisson(2), 8),
        (lambda: pm.NegativeBinomial.dist(n=2, p=0.5), stats.nbinom(2, 0.5), 8),
        (lambda: pm.Binomial.dist(20, 0.1), stats.binom(20, 0.1), 7),
        (lambda: pm.Geometric.dist(0.5), stats.geom(0.5), 9),
        (lambda: pm.BetaBinomial.dist(n=9, alpha=1, beta=3), stats.betabinom(9, 1, 3), 6),
    ],
)
def test_truncated_counts_include_their_bound(dist, law, lower, draw):
    with pm.Model():
        pm.Truncated("x", dist(), lower=lower)
        x = draw().values["x"]
    assert x.min() == lower
    assert np.mean(x == lower) == pytest.approx(law.pmf(lower) / law.sf(lower - 1), abs=0.03)


def test_dirichlet_with_tiny_concentrations_does_not_underflow(draw):
    with pm.Model():
        pm.Dirichlet("x", 1e-4 * P)
        x = draw().values["x"]
    np.testing.assert_allclose(x.sum(axis=1), 1)
    np.testing.assert_allclose(x.mean(axis=0), P, atol=0.03)


@pytest.mark.parametrize("dense_nodes", [1500, 0])
@pytest.mark.parametrize("as_sparse", [False, True])
@pytest.mark.parametrize("alpha", [0.5, -0.8])
def test_car_has_the_precision_of_its_density(alpha, as_sparse, dense_nodes, draw, monkeypatch):
    from scipy import sparse

    monkeypatch.setattr("ppc_bio.sampling._rules.car._DENSE_NODES", dense_nodes)
    weights = np.zeros((5, 5))
    weights[[0, 0, 0, 1, 3], [1, 2, 3, 2, 4]] = [1, 1, 2, 1, 1]
    weights += weights.T
    with pm.Model():
        pm.CAR("x", np.arange(5), sparse.csr_matrix(weights) if as_sparse else weights, alpha, 4)
        x = draw(40_000).values["x"]
    expected = np.linalg.inv(4 * (np.diag(weights.sum(axis=0)) - alpha * weights))
    np.testing.assert_allclose(np.cov(x.T), expected, atol=0.012)
    np.testing.assert_allclose(x.mean(axis=0), np.arange(5), atol=0.02)


def test_car_reference_case_and_a_random_alpha(draw):
    pair = np.array([[0, 1], [1, 0]])
    with pm.Model() as model:
        pm.CAR("x", np.zeros(2), pair, 0.5, 4)
        pm.CAR("y", np.zeros(2), pair, pm.Uniform("alpha", 0, 1.25), 4, size=3)
        values = draw(40_000).values
    assert values["x"].var(axis=0) == pytest.approx(1 / 3, abs=0.01)
    assert np.corrcoef(values["x"].T)[0, 1] == pytest.approx(0.5, abs=0.015)
    valid = values["alpha"] < 1
    np.testing.assert_array_equal(np.isnan(values["y"]).all(axis=(1, 2)), ~valid)
    total = values["y"][valid].sum(axis=-1) * np.sqrt(2 * (1 - values["alpha"][valid, None]))
    assert total.var() == pytest.approx(1, abs=0.02)
    assert Sampler(model).stock_problems().keys() == {"x", "y"}
