"""The mean-variance slope and the correlations, against NumPy on every pair."""

from itertools import combinations

import arviz as az
import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import ppc_bio as ppc
from ppc_bio import Plausible
from ppc_bio.blocks import _gene_spread, _set_pairs
from ppc_bio.blocks._set_pairs import SharedPairs
from ppc_bio.revise._margin_map import MarginMap

MEMBERS = {"P": [0, 1, 2, 3], "Q": [2, 3, 4], "R": [2, 3], "S": [5, 6, 4], "T": [7]}
SETS = ppc.GeneSets({name: [f"g{n}" for n in own] for name, own in MEMBERS.items()})
GENES = [f"g{n}" for n in range(9)]
NAMES = ["mean_variance_slope", *(f"{s}_correlation" for s in ("gene", "within", "between"))]


def checked(values, checks=(), dims=("sample", "gene")):
    y = xr.DataArray(values[None], {"gene": GENES}, ("chain", "draw", "sample", "gene"))
    tree = xr.DataTree.from_dict({"prior": y.transpose(..., *dims).to_dataset(name="y")})
    return ppc.check(tree, checks, structure={"y": SETS})


def by_pairs(y):
    """Over all pairs, within, between, and then in each set."""

    def mean(pairs):
        varying = [pair for pair in pairs if np.ptp(y[:, pair], axis=0).all()]
        return np.mean([np.corrcoef(y[:, pair].T)[0, 1] for pair in varying] or [np.nan])

    in_each = [set(combinations(sorted(own), 2)) for own in MEMBERS.values()]
    within = set().union(*in_each)
    between = set(combinations(range(8), 2)) - within
    return [mean(pairs) for pairs in (combinations(range(9), 2), within, between, *in_each)]


def correlations(report):
    names = [*NAMES[1:], "pathway_correlation"]
    return np.column_stack([report[f"y.{name}"][0] for name in names])


@pytest.mark.parametrize("dims", [("sample", "gene"), ("gene", "sample")])
def test_counts_with_constant_genes(dims, monkeypatch):
    monkeypatch.setattr(_gene_spread, "_AT_ONCE", 100)
    rng = np.random.default_rng(1)
    y = rng.poisson(np.exp(rng.normal(0, 2, (30, 1, 9)) + rng.normal(size=(30, 5, 1))))
    y[0], y[1, :, 2] = 0, 7
    report = checked(y, dims=dims)
    expected = [by_pairs(np.log1p(draw)) for draw in y]
    np.testing.assert_allclose(correlations(report), expected, atol=1e-12)
    varying = [draw[:, np.ptp(draw, axis=0) > 0] for draw in y[1:]]
    slopes = [np.polyfit(np.log(v.mean(0)), np.log(v.var(0, ddof=1)), 1)[0] for v in varying]
    np.testing.assert_allclose(report["y.mean_variance_slope"][0], [np.nan, *slopes])


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_a_failed_gene_spoils_only_the_pairs_that_it_is_in(scale):
    y = np.random.default_rng(1).normal(size=(10, 4, 9))
    y[0, 1, 8], y[1, 2, 0], y[2, :, 3] = np.nan, np.nan, 0.1
    expected = [by_pairs(draw) for draw in y]
    np.testing.assert_allclose(correlations(checked(scale * y)), expected, atol=1e-12)


def test_a_draw_without_a_value_is_unknown_and_says_why():
    y = np.random.default_rng(1).poisson(5, (10, 4, 9))
    y[3], y[4] = 2, np.arange(4)[:, None]
    report = checked(y, [Plausible("y.within_correlation", -1), Plausible(f"y.{NAMES[0]}", -99)])
    assert report.table.unknown.tolist() == [1, 2]
    assert report.failures.reason.tolist() == [
        "no pair of genes that it covers varies",
        "no two genes that vary differ in their mean",
    ]


@given(st.integers(0, 10**6), st.integers(1, 12), st.floats(0.05, 0.6))
def test_each_pair_that_shares_a_set_is_summed_once(seed, sets, density):
    rng = np.random.default_rng(seed)
    members, x = 1.0 * (rng.random((sets, 25)) < density), rng.normal(size=(3, 25))
    expected = np.einsum("ri,ij,rj->r", x, members.T @ members > 0, x)
    found = SharedPairs.of(sparse.csr_array(members), "beta").products(x)
    np.testing.assert_allclose(found, expected, atol=1e-10)


def test_reactome_takes_few_terms(shared_data):
    members = ppc.read_gene_sets(shared_data / "genesets" / "ReactomePathways.gmt").membership
    pairs = SharedPairs.of(members, "beta")
    # Counted as the entries of members.T @ members.
    assert pairs.products(np.ones((1, members.shape[1]))) == 27_245_223
    assert pairs.right.nnz < 400_000


def test_sets_that_overlap_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(_set_pairs, "MOST_TERMS", 1)
    with pytest.raises(ValueError, match="Use fewer sets"):
        checked(np.ones((4, 3, 9)), Plausible("y.within_correlation", 0))


def test_only_what_a_function_looks_for_is_computed(monkeypatch):
    y = np.random.default_rng(1).poisson(5, (10, 4, 9))
    gap = Plausible(lambda d: d["y.within_correlation"] - d["y.between_correlation"], 0, label="f")
    found = correlations(report := checked(y, gap))
    np.testing.assert_allclose(report["f"][0], found[:, 1] - found[:, 2])
    monkeypatch.delattr(_gene_spread.GeneMatrix, "per_draw")
    assert checked(y, Plausible(lambda d: d.y.sum("gene"), 0)).ok


def test_closed_forms():
    genes = [f"g{n}" for n in range(200)]
    sets = ppc.GeneSets({f"set {k}": genes[k::10] for k in range(10)})
    with pm.Model(coords={"sample": range(300), "gene": genes}) as model:
        shared = pm.Normal("shared", shape=(300, 10))[:, np.arange(200) % 10]
        pm.Normal("x", shared, 2, dims=("sample", "gene"))
        mean = np.geomspace(1e3, 1e5, 200)
        pm.Poisson("poisson", mean, dims=("sample", "gene"))
        pm.NegativeBinomial("spread", mu=mean, alpha=2, dims=("sample", "gene"))
    report = ppc.check(model, structure={"x": sets}, draws=10, random_seed=1)
    for name, expected in {
        "x.within_correlation": 1 / 5,
        "x.between_correlation": 0,
        "poisson.mean_variance_slope": 1,
        "spread.mean_variance_slope": 2,
    }.items():
        assert report[name].mean() == pytest.approx(expected, abs=0.01)


X = np.linspace(-1, 1, 12)


def explained(y, mean):
    y, mean = (np.reshape(own, (len(y), -1)) for own in np.broadcast_arrays(y, mean))
    return mean.var(1) / (mean.var(1) + (y - mean).var(1))


@pytest.mark.parametrize(
    ("noisy", "mean"),
    [
        (lambda m: pm.Normal("y", m, 1, observed=X), lambda m: m),
        (lambda m: pm.NegativeBinomial("y", mu=m, alpha=2, shape=(3, 12)), lambda m: m[:, None]),
        (lambda m: pm.ZeroInflatedPoisson("y", 0.7, m), lambda m: 0.7 * m),
        (lambda m: pm.LogNormal("y", m, 0.5), lambda m: np.exp(m + 0.125)),
        (lambda m: pm.Binomial("y", 9, m / (1 + m)), lambda m: 9 * m / (1 + m)),
        (lambda m: pm.Gamma("y", mu=m, sigma=0.3), lambda m: m),
        (lambda m: pm.MvNormal("y", m, np.eye(12) + 1), lambda m: m),
        (
            lambda m: pmd.Normal("y", pmd.as_xtensor(m, dims=("x",)), 1, dims=("x",)),
            lambda m: m,
        ),
    ],
)
def test_variance_explained_leaves_the_draws_as_they_are(noisy, mean):
    with pm.Model(coords={"x": X}) as model:
        noisy(pm.Deterministic("m", pm.math.exp(pm.Normal("b", 0, 0.5) * X)))
    report = ppc.check(model, Plausible("y.variance_explained", 0, 1), draws=50, random_seed=1)
    y, m = (report[name][0].values for name in "ym")
    np.testing.assert_allclose(report["y.variance_explained"][0], explained(y, mean(m)))
    np.testing.assert_array_equal(ppc.check(model, draws=50, random_seed=1)["y"][0], y)
    assert report.ok


def regression(sigma=1.0):
    with pm.Model() as model:
        pm.Normal("y", 2 * X, sigma)
    return model


def chance_above(share, sigma=1.0):
    """The residuals' sum of squares is sigma² times a chi-square."""
    return stats.chi2.cdf(12 * np.var(2 * X) * (1 / share - 1) / sigma**2, 11)


def test_variance_explained_under_every_verb():
    model, options = regression(), {"random_seed": 1, "cores": 1}
    check = Plausible("y.variance_explained", upper=0.7)
    row = ppc.check(model, check, **options).table.iloc[0]
    assert row.ci_low < chance_above(0.7) < row.ci_high
    subset = ppc.restrict(model, check, draws=200, **options)
    assert subset.probability == pytest.approx(1 - chance_above(0.7), abs=0.06)
    assert ppc.check(subset, check).ok
    rare = ppc.tail_probability(model, Plausible(check.quantity, upper=0.96), **options)
    assert rare.probability == pytest.approx(chance_above(0.96), rel=0.4)


def test_a_freed_parameter_moves_the_mean():
    with pm.Model() as model:
        pm.LogNormal("y", np.linspace(-1, 1, 100), 1.5)
    check = Plausible("y.variance_explained", lower=0.7, tolerate=0.1)
    fit = ppc.calibrate(model, check, free={"y": ["sigma"]}, random_seed=1, cores=1)
    assert fit.ok
    margin_map = MarginMap.of(model, check, 1, free={"y": ["sigma"]}).with_values(
        {("y", "sigma"): 0.2}
    )
    draws, _ = margin_map.draws(np.random.default_rng(0).normal(size=(5, 100)))
    expected = explained(draws.dense("y"), np.exp(np.linspace(-1, 1, 100) + 0.02))
    np.testing.assert_allclose(margin_map.margins(draws).lower[:, 0], expected - 0.7)


def test_a_constant_mean_explains_nothing_and_a_failed_draw_is_unknown():
    with pm.Model() as model:
        pm.Poisson("y", pm.Normal("rate", 0.1, 0.1), shape=3)
    check = Plausible(lambda d: d["y.variance_explained"], 0, 0)
    report = ppc.check(model, check, draws=100, random_seed=1)
    assert report.table.unknown.item() == (report["rate"] < 0).sum() > 0
    assert report.table.violations.item() == 0


def test_variance_explained_of_a_posterior_follows_its_fitted_mean():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b") * X, 1, observed=X)
    b = np.random.default_rng(0).normal(3, 0.1, (2, 200))
    fit = az.from_dict({"posterior": {"b": b}})
    report = ppc.check(fit, Plausible("y.variance_explained", 0.2), model=model, random_seed=1)
    expected = explained(np.vstack(report["y"].values), b.reshape(-1, 1) * X)
    np.testing.assert_allclose(report["y.variance_explained"].values.ravel(), expected)
    assert "y.variance_explained" not in report.observed.index


def test_existing_draws_need_their_model():
    model, check = regression(), Plausible("y.variance_explained", 0.5)
    idata = ppc.sample_prior_predictive(20, model=model, random_seed=1)
    with pytest.raises(ValueError, match=r"run check\(\) with the model"):
        ppc.check(idata, check)
    found = ppc.check(idata, check, model=model)["y.variance_explained"][0]
    np.testing.assert_allclose(found, explained(idata.prior["y"].values[0], 2 * X))


@pytest.mark.parametrize(
    ("noisy", "message"),
    [
        (lambda: pm.Cauchy("y", X, 1), "knows none"),
        (lambda: pm.Normal("y", pm.Normal.dist() * X, 1), "without a name"),
        (lambda: pm.Normal("y", X[:3], transform=pm.distributions.transforms.ordered), "transform"),
        (lambda: pm.Normal("y"), "no variable or summary"),
    ],
)
def test_a_mean_that_is_not_known_is_refused(noisy, message):
    with pm.Model() as model:
        noisy()
    with pytest.raises(ValueError, match=message):
        ppc.check(model, Plausible("y.variance_explained", 0.5))
