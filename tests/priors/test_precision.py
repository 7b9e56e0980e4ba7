"""Precision against the closed forms of chains and stars, and its guarantees on any graph."""

from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import stats
from scipy.optimize import approx_fprime

import ppc_bio as ppc

NAMES = [f"n{at}" for at in range(25)]
CHAIN, STAR = ppc.Network(list(pairwise("ABCD"))), ppc.Network([("hub", x) for x in NAMES])
PAIR = ppc.Network([("A", "B")])


def precision(net, coords=None, **options):
    with pm.Model(coords=coords) as model:
        ppc.Precision("K", net, **options)
    return model


def correlation(slope):
    return slope / np.hypot(1, slope)


@pytest.mark.parametrize("net", [CHAIN, STAR])
def test_chains_and_stars_have_the_stated_correlations(net, report_of, assert_mean):
    report = report_of(precision(net), draws=100)
    slopes, marginal = (report[name].values[0] for name in ("K_slope", "K.marginal_correlation"))
    assert_mean((slopes**2).mean(axis=1), 0.25)
    np.testing.assert_allclose(marginal[:, net.source_index, net.target_index], correlation(slopes))
    np.testing.assert_allclose(
        marginal[:, 0 + (net is STAR), 2], correlation(slopes[:, :2]).prod(1)
    )


@pytest.mark.parametrize("sigma", [0.01, 0.5, 30])
def test_any_graph_gives_a_positive_definite_matrix_with_the_stated_sd(sigma):
    with pm.Model() as model:
        net = ppc.Network(list(combinations(NAMES, 2)))
        ppc.Precision("K", ppc.Edges("edges", net, p=pm.Uniform("p")), sigma)
    report = ppc.check(model, draws=100, random_seed=1)
    matrix = report["K"].values[0]
    assert (matrix == matrix.mT).all()
    assert np.linalg.eigvalsh(matrix).min() > 0
    assert ((matrix[:, net.source_index, net.target_index] != 0) == report["edges"][0]).all()
    variances = np.linalg.inv(matrix).diagonal(axis1=1, axis2=2)
    np.testing.assert_allclose(variances, report["K_sd"][0] ** 2, rtol=1e-6)


@pytest.mark.parametrize("listed", [True, False])
def test_the_background_edges_are_those_that_the_summaries_count(kite, listed, report_of):
    net = kite if listed else ppc.Network([], nodes=kite.nodes)
    with pm.Model() as model, pm.Model("inner"):
        edges = ppc.Edges("edges", net, p=0.5, background_p=0.3, propensity=np.linspace(-1, 1, 6))
        ppc.Precision("K", edges), ppc.Precision("L", edges)
    report = report_of(model, draws=40)
    first, second = (report[f"inner::{name}"].values[0] != 0 for name in "KL")
    assert (first == second).all()
    assert first[:, 5, :5].any()
    assert (first.sum(axis=2) - 1 == report["inner::edges.degree"].values[0]).all()


def test_summaries_over_leading_dimensions_survive_saving(kite, tmp_path):
    with pm.Model(coords={"tissue": ["liver", "gut"]}) as model:
        edges = ppc.Edges("edges", kite, p=0.9, background_p=0.2)
        sigma = pd.Series({"gut": 1, "liver": 1e-6})
        ppc.Precision("K", edges, sigma, dims=("tissue", "gene", "partner"))
    ppc.check(model, draws=20, random_seed=1).save(tmp_path / "report.nc")
    report = ppc.load(tmp_path / "report.nc")
    matrix = report["K"].values[0, 3, 1]
    pairs, expected = ~np.eye(6, dtype=bool), {}
    linked = pairs & (matrix != 0)
    for kind, square in (("partial", -matrix), ("marginal", np.linalg.inv(matrix))):
        scaled = pairs * square / np.sqrt(np.outer(square.diagonal(), square.diagonal()))
        expected[f"{kind}_correlation"], expected[f"max_{kind}"] = scaled, abs(scaled).max()
        expected[f"edge_{kind}"] = abs(scaled[linked]).mean()
    expected["unlinked_marginal"] = abs(scaled[pairs & ~linked]).mean()
    for name, value in expected.items():
        np.testing.assert_allclose(report[f"K.{name}"].values[0, 3, 1], value, atol=1e-12)
    assert report["K.max_marginal"].sel(tissue="liver").max() < 1e-4
    assert "an edge has on average" in str(report)


def test_multivariate_normal_draws_have_each_draws_precision(kite, assert_mean):
    with pm.Model(coords={"sample": range(4)}) as model:
        matrix = ppc.Precision("K", ppc.Edges("edges", kite, p=0.7, background_p=0.2), 1)
        pm.MvNormal("y", 0, tau=matrix, dims=("sample", "K_node"))
    report = ppc.check(model, draws=2000, random_seed=1)
    white = report["y"].values[0] @ np.linalg.cholesky(report["K"].values[0])
    white = white.reshape(len(white), -1)
    assert_mean(white[:, :, None] * white[:, None, :], np.eye(24))


def test_a_mean_may_read_the_inverse_that_the_draws_bypass(assert_mean):
    with pm.Model() as model:
        matrix = ppc.Precision("K", PAIR, sd=[2, 3])
        pm.MvNormal("y", pt.linalg.inv(matrix)[..., -1], tau=matrix)
    assert_mean(ppc.check(model, draws=500, random_seed=1)["y"][0], [0, 9])


def test_the_density_and_gradient():
    data = np.random.default_rng(1).normal(size=(5, 3))
    with pm.Model() as model:
        edges = ppc.Edges(
            "edges", ppc.Network([("A", "B")], nodes=["A", "B", "C"]), 0.6, background_p=0.2
        )
        pm.MvNormal("y", 0, tau=ppc.Precision("K", edges, 0.7), observed=data)
    slopes, log_sd = np.array([0.8, 2.0, -0.4]), np.array([0.1, -0.3, 0.5])

    def point(x):
        drawn = {"edges": np.array([1]), "edges_background": np.array([0, 1])}
        return drawn | {"K_slope": x[:1], "K_background_slope": x[1:3], "K_sd_log__": x[3:]}

    ab, _, bc = correlation(slopes)
    cov = np.array([[1, ab, ab * bc], [ab, 1, bc], [ab * bc, bc, 1]]) * np.exp(
        log_sd + log_sd[:, None]
    )
    expected = stats.multivariate_normal(cov=cov).logpdf(data).sum() + np.log(0.6 * 0.8 * 0.2)
    expected += stats.norm.logpdf(slopes, 0, 0.7).sum() + stats.norm.logpdf(log_sd, 0, 0.5).sum()
    logp, at = model.compile_logp(mode="FAST_COMPILE"), np.concatenate([slopes, log_sd])
    assert logp(point(at)) == pytest.approx(expected)
    continuous = [model[name] for name in ("K_slope", "K_background_slope", "K_sd")]
    analytic = model.compile_dlogp(continuous, mode="FAST_COMPILE")(point(at))
    np.testing.assert_allclose(analytic, approx_fprime(at, lambda x: logp(point(x))), atol=1e-4)


def test_the_four_verbs_agree_with_the_closed_form():
    def beyond(bound, sigma=0.5):
        return 2 * stats.norm.sf(bound / np.sqrt(1 - bound**2) / sigma)

    model, soft = precision(PAIR), ppc.Plausible("K.max_partial", upper=0.3, tolerate=0.05)
    fit = ppc.calibrate(model, [soft], free={"K_slope": ["sigma"]}, random_seed=1)
    assert fit.ok
    assert 0.025 < beyond(0.3, fit.changes["new"].item()) < 0.05
    assert fit.before.table["probability"].item() == pytest.approx(beyond(0.3), abs=0.03)
    assert "K_slope" in str(fit.before.explain()).split("Parameters, strongest first")[0]
    weak = ppc.Plausible("K.partial_correlation", -0.3, 0.3)
    kept = ppc.restrict(model, [weak], draws=200, random_seed=1)
    assert kept.probability == pytest.approx(1 - beyond(0.3), abs=0.05)
    rare = ppc.tail_probability(model, ppc.Plausible("K.max_marginal", upper=0.8), random_seed=1)
    assert rare.probability == pytest.approx(beyond(0.8), rel=0.2)


def test_the_page_states_the_prior_and_the_construction(tmp_path):
    with pm.Model() as model:
        ppc.Precision("K", CHAIN, pm.HalfNormal("spread"))
    ppc.check(model, draws=5, random_seed=1).to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "Normal(mu=0, sigma=spread)" in page
    assert "variances of 1&gt; / (K_sd[:, None] * K_sd" in page
    assert "keep the matrix positive definite" in page


def test_a_fit_of_uncertain_edges_finds_the_true_one():
    cov = [[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]]
    data = np.random.default_rng(1).multivariate_normal(np.zeros(3), cov, 100)
    with pm.Model() as model:
        edges = ppc.Edges("edges", ppc.Network(list(pairwise("ABC"))), p=0.3)
        pm.MvNormal("y", 0, tau=ppc.Precision("K", edges, 1), observed=data)
        idata = pm.sample(
            20, tune=20, chains=1, random_seed=1, progressbar=False,
            compute_convergence_checks=False, compile_kwargs={"mode": "FAST_COMPILE"},
        )  # fmt: skip
    report = ppc.check(idata, model=model, random_seed=1)
    marginal = report["K.marginal_correlation"].values.mean(axis=(0, 1))
    np.testing.assert_allclose(marginal[[0, 1], [1, 2]], [np.corrcoef(data.T)[0, 1], 0], atol=0.06)


@pytest.mark.parametrize("most_labelled", [100, 0])
def test_fitted_background_edges_are_not_given_to_other_pairs(most_labelled, monkeypatch):
    monkeypatch.setattr("ppc_bio.priors._unlisted.MAX_LABELLED_CANDIDATES", most_labelled)

    def listing(nodes):
        with pm.Model(coords={"gene": list("ABCD")}) as model:
            net = ppc.Network([("A", "B")], nodes=list(nodes))
            ppc.Precision("K", ppc.Edges("edges", net, p=0.5, background_p=0.3), dims="gene")
        return model

    drawn = ppc.check(model := listing("ABCD"), draws=20, random_seed=1)
    posterior = xr.Dataset({each.name: drawn[each.name] for each in model.free_RVs})
    fit = xr.DataTree.from_dict({"posterior": posterior})
    np.testing.assert_allclose(ppc.check(fit, model=listing("ABCD"))["K"], drawn["K"])
    with pytest.raises(ValueError, match=r"other (labels|pairs)"):
        ppc.check(fit, model=listing("ABDC"))


def test_the_network_is_matched_to_the_models_genes():
    model = precision(
        CHAIN, {"gene": list("DZCB")}, sd={"B": 1, "C": 2, "D": 3, "Z": 4}, dims="gene"
    )
    report = ppc.check(model, draws=2, random_seed=1)
    matrix = report["K"][0, 0]
    assert matrix["K_partner"].values.tolist() == list("DZCB")
    assert np.argwhere(np.triu(matrix, 1)).tolist() == [[0, 2], [2, 3]]
    np.testing.assert_allclose(np.linalg.inv(matrix.values).diagonal(), [9, 16, 4, 1])


@pytest.mark.parametrize("argument", ["p", "background_p", "sigma", "sd"])
def test_an_invalid_random_value_fails_its_draw(argument, kite, report_of):
    with pm.Model() as model:
        values = dict.fromkeys(["p", "background_p", "sigma", "sd"], 0.5)
        values[argument] = pm.Uniform("u", -1, 1)
        edges = ppc.Edges("edges", kite, values.pop("p"), background_p=values.pop("background_p"))
        ppc.Precision("K", edges, **values)
    report = report_of(model, [ppc.Plausible("K.max_partial", upper=1)], draws=30)
    invalid = report["u"].values[0] < 0
    assert report.table["unknown"].item() == len(report.failures) == invalid.sum() > 0


@pytest.mark.parametrize(
    ("net", "coords", "options", "message"),
    [
        (np.eye(2), None, {}, "must be a ppc.Network"),
        (ppc.Network([("A", "B")], directed=True), None, {}, "its network is directed"),
        (CHAIN, None, {"sigma": 0}, "sigma of 'K' must be finite and above 0"),
        (CHAIN, None, {"sigma": [1, 2]}, "3 values"),
        (CHAIN, {"gene": list("DCBA")}, {}, "Pass dims='gene'"),
        (CHAIN, {"gene": list("ABCD"), "tissue": [1]}, {"dims": ("tissue", "gene")}, "rows and"),
        (PAIR, {"gene": ["A", "B", *range(4999)]}, {"dims": "gene"}, "entries of 5,000 nodes"),
    ],
)
def test_refusals(net, coords, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        precision(net, coords, **options)
