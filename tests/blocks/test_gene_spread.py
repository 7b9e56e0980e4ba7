"""The mean-variance slope and the correlations, against NumPy on every pair."""

from itertools import combinations

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import ppc_bio as ppc
from ppc_bio import Plausible
from ppc_bio.blocks import _gene_spread, _set_pairs
from ppc_bio.blocks._set_pairs import SharedPairs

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


def test_a_gene_that_varies_by_round_off_is_constant():
    y = np.random.default_rng(1).normal(size=(10, 4, 9))
    y[:, :, 3] = 0.7
    expected = [by_pairs(draw) for draw in y]
    y[:, :, 3] = (0.7 + y[:, :, 2]) - y[:, :, 2]
    assert np.ptp(y[:, :, 3], axis=1).any()
    np.testing.assert_allclose(correlations(checked(y)), expected, atol=1e-12)


@pytest.mark.parametrize("dims", [None, ("probe", "array"), ("generation", "maternal_line")])
def test_the_gene_axis_is_not_guessed(dims):
    with pm.Model(coords={"gene": GENES}) as model:
        ppc.PathwayEffects("beta", SETS)
        pm.Poisson("y", 5, shape=(9, 4), dims=dims)
        pm.Poisson("turned", 5, shape=(4, 9))
    report = ppc.check(model, draws=3, random_seed=1)
    for name in [*(f"y.{n}" for n in [*NAMES, "library_size"]), f"turned.{NAMES[0]}"]:
        with pytest.raises(ValueError, match="dims= that tell its genes from its samples"):
            report[name]
    np.testing.assert_array_equal(report["turned.library_size"], report["turned"].values.sum(-1))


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


def test_a_sweep_can_hold_the_sets_of_the_summary_fixed():
    found = []
    for sets in (SETS, SETS.shuffled(0.5, random_seed=1)):
        with pm.Model(coords={"sample": range(4), "gene": GENES}) as model:
            pm.Normal("y", ppc.PathwayEffects("beta", sets), dims=("sample", "gene"))
        report = ppc.check(model, structure={"y": SETS}, draws=5, random_seed=1)
        expected = [by_pairs(draw) for draw in report["y"][0].values]
        np.testing.assert_allclose(correlations(report), expected, atol=1e-12)
        found.append(np.allclose(report["y.beta_within_correlation"][0], np.array(expected)[:, 1]))
    assert found == [True, False]
