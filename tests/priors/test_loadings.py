"""Loadings against the closed forms of the regularised horseshoe."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import integrate, stats
from scipy.optimize import approx_fprime

import ppc_bio as ppc

SETS = ppc.GeneSets({"P": list("ABC"), "Q": list("CD")}, genes=list("ABCDE"))
INSIDE = np.array([[1, 1, 1, 0, 0], [0, 0, 1, 1, 0], [1, 1, 1, 1, 1]], bool)


def sigma_of(local, scale, slab):
    return slab * local * scale / np.hypot(slab, local * scale)


def beyond(bound, scale, slab=1.0):
    """P(|loading| > bound). The arctangent of a half-Cauchy is uniform."""

    def given(angle):
        return 2 * stats.norm.sf(bound / sigma_of(np.tan(angle), scale, slab))

    return integrate.quad(given, 0, np.pi / 2, limit=200)[0] * 2 / np.pi


def loadings(coords=None, **options):
    with pm.Model(coords=coords) as model:
        ppc.Loadings("W", SETS, **options)
    return model


def test_variances_and_active_genes_match_their_closed_forms(report_of, assert_mean):
    model = loadings(confidence={"Q": 0.8, "P": 0.9}, free_factors=1, scale=0.7, slab=2)
    report = report_of(model, draws=1500)
    scale = 0.7 * np.where(INSIDE, 1, [[0.1], [0.2], [1]])
    variance = 4 * scale / (scale + 2)
    active = np.vectorize(beyond)(0.3, scale, 2)
    assert report["W"].dims[2:] == ("factor", "gene")
    assert_mean(report["W"][0] ** 2, variance)
    assert_mean(report["W.gene_variance"][0], variance.sum(axis=0))
    assert_mean(report["W.active_genes"][0], active.sum(axis=1))
    assert_mean(report["W.active_outside"][0], (active * ~INSIDE).sum(axis=1))


def test_summaries_over_leading_dimensions_survive_saving(tmp_path):
    scale = pd.Series({"B": 0.0, "T": 1.0})
    dims = ("cell_type", "factor", "gene")
    model = loadings({"cell_type": ["T", "B"]}, free_factors=1, scale=scale, dims=dims)
    ppc.check(model, draws=50, random_seed=1).save(tmp_path / "report.nc")
    report = ppc.load(tmp_path / "report.nc")
    squares = report["W"].values[0, :, 0] ** 2
    inside, shares = (report[f"W.{x}_share"].values[0] for x in ("inside", "variance"))
    np.testing.assert_allclose(inside[:, 0], (squares * INSIDE).sum(2) / squares.sum(2))
    np.testing.assert_allclose(shares[:, 0], squares.sum(2) / squares.sum((1, 2))[:, None])
    assert not report["W"].sel(cell_type="B").any()
    assert not inside[:, 1].any()
    assert "that lies inside its set" in " ".join(str(report).split())


@pytest.mark.parametrize("centered", [False, True])
@pytest.mark.parametrize("confidence", [0.9, 1.0])
def test_the_density_and_gradient_in_the_samplers_coordinates(confidence, centered):
    with loadings(confidence=confidence, free_factors=1, slab=2.0, centered=centered) as model:
        pm.Normal("y", model["W"], observed=np.ones((3, 5)))
    rng, start = np.random.default_rng(1), model.initial_point()
    point = {name: rng.normal(size=value.shape) for name, value in start.items()}
    log_scale, log_local, units = point.values()
    scale, local = np.exp(log_scale), np.exp(log_local)
    sigma = sigma_of(local, scale[:, None] * np.where(INSIDE, 1, 1 - confidence), 2)
    expected = (stats.halfnorm.logpdf(scale) + log_scale).sum()
    expected += (stats.halfcauchy.logpdf(local) + log_local).sum()
    spread = np.sqrt(1 + 15 * centered * (sigma / 2) ** 2)
    expected += stats.norm.logpdf(units, 0, spread).sum()
    expected += stats.norm.logpdf(1, units / spread * sigma).sum()
    logp = model.compile_logp(mode="FAST_COMPILE")
    assert logp(point) == pytest.approx(expected)
    numerical = [
        approx_fprime(value.ravel(), lambda x, n=name: logp(point | {n: x.reshape(point[n].shape)}))
        for name, value in point.items()
    ]
    analytic = model.compile_dlogp(mode="FAST_COMPILE")(point)
    np.testing.assert_allclose(analytic, np.concatenate(numerical), atol=1e-4)


def test_nuts_recovers_loadings_and_mends_the_sets():
    pytest.importorskip("nutpie")
    rng, genes = np.random.default_rng(1), [f"g{at}" for at in range(24)]
    truth = np.zeros((2, 24))
    truth[0, :9], truth[1, 10:20], truth[0, 22] = 0.8, np.tile([0.8, -0.8], 5), 0.8
    data = rng.normal(rng.normal(size=(60, 2)) @ truth, 0.5)
    signed = dict(zip(genes[10:20], np.tile([1, -1], 5), strict=True))
    sets = ppc.GeneSets({"P": dict.fromkeys(genes[:10], 1), "Q": signed}, genes=genes)
    with pm.Model() as model:
        mean = pm.Normal("scores", shape=(60, 2)) @ ppc.Loadings("W", sets, centered=True)
        pm.Normal("y", mean, 0.5, observed=data)
        idata = pm.sample(
            300, tune=250, chains=2, cores=1, random_seed=1, progressbar=False,
            compute_convergence_checks=False,
        )  # fmt: skip
    assert idata.sample_stats["diverging"].sum() < 5
    for chain in idata.posterior["W"].mean("draw"):
        np.testing.assert_allclose(chain, truth, atol=0.4)
    report = ppc.check(idata, model=model, group="posterior", random_seed=1)
    assert report["W.active_outside"].median(["chain", "draw"]).values.tolist() == [1, 0]


@pytest.mark.parametrize(("confidence", "verdict"), [(1, "pass"), (0.99, "undecided")])
def test_loadings_that_must_be_zero_are_not_stuck_chains(confidence, verdict):
    drawn = ppc.check(loadings(confidence=1), draws=1000, random_seed=1)
    posterior = xr.Dataset({name: drawn[name] for name in ("W_scale", "W_local", "W")})
    report = ppc.check(
        xr.DataTree.from_dict({"posterior": posterior}),
        ppc.Plausible("W.inside_share", lower=0.5, tolerate=0.1),
        model=loadings(confidence=confidence),
    )
    assert report.table["verdict"].item() == verdict


def test_extreme_scales_change_no_share():
    with pm.Model() as model:
        ppc.Loadings("W", SETS, 0.5, scale=pm.Data("scale", 1.0), slab=pm.Data("slab", 1.0))

    def drawn(scale, slab):
        pm.set_data({"scale": scale, "slab": slab}, model=model)
        report = ppc.check(model, draws=20, random_seed=1)
        return np.dstack([report[f"W.{x}_share"] for x in ("inside", "variance")])

    np.testing.assert_allclose(drawn(1e-170, 1e-170), drawn(1, 1))
    np.testing.assert_allclose(drawn(1e170, 1), drawn(1e20, 1))


def test_the_four_verbs_agree_with_the_closed_form():
    with pm.Model() as model:
        ppc.Loadings("W", SETS, pm.Data("confidence", 0.5), scale=1)
    outsider = {"factor": "P", "gene": "E"}
    soft = ppc.Plausible("W", -0.5, 0.5, where=outsider, tolerate=0.05)
    fit = ppc.calibrate(model, [soft], free=["confidence"], random_seed=1)
    assert fit.ok
    assert 0.025 < beyond(0.5, 1 - fit.changes["new"].item()) < 0.05
    kept = ppc.restrict(
        model, [ppc.Plausible("W", -0.5, 0.5, where=outsider)], draws=200, random_seed=1
    )
    assert kept.probability == pytest.approx(1 - beyond(0.5, 0.5), abs=0.05)
    rare = ppc.tail_probability(model, ppc.Plausible("W", -4, 4, where=outsider), random_seed=1)
    assert rare.probability == pytest.approx(beyond(4, 0.5), rel=0.4)


def test_explain_blames_the_scale_of_the_factor():
    few = ppc.Plausible("W.active_genes", upper=1, where={"factor": "P"})
    explanation = ppc.check(loadings(), [few], draws=1000, random_seed=1).explain()
    assert "when W_scale[P] is high" in str(explanation)


def test_views_share_factors_by_name():
    with pm.Model(coords={"factor": ["batch", "Q", "P"], "protein": ["D", "Z"]}) as model:
        ppc.Loadings("W", SETS, {"P": 1, "Q": 0.5}, free_factors=1)
        ppc.Loadings("V", SETS, 1, free_factors=1, dims="protein")
    report = ppc.check(model, draws=5, random_seed=1)
    assert (report["W"][0, 0] != 0).values.tolist() == [[1] * 5, [1] * 5, [1, 1, 1, 0, 0]]
    assert (report["V"][0, 0] != 0).values.tolist() == [[1, 1], [1, 0], [0, 0]]
    assert report["V.inside_share"][0, 0].values.tolist() == [1, 1, 0]


def test_checks_select_genes_by_the_sets():
    own_set = {"factor": "P", "pathway": "P"}
    checks = [
        ppc.Plausible("W", 0, 0, where=own_set),
        ppc.Plausible("W", 0, 0, where={"gene": "E"}),
    ]
    report = ppc.check(loadings(confidence=1), checks, draws=20, random_seed=1)
    assert report.table["probability"].tolist() == [1, 0]


@pytest.mark.parametrize("argument", ["confidence", "scale", "slab"])
def test_an_invalid_random_value_fails_its_draw(argument, report_of):
    with pm.Model() as model:
        ppc.Loadings("W", SETS, **{argument: pm.Uniform("u", -1, 1)})
    report = report_of(model, [ppc.Plausible("W.active_genes", lower=0)], draws=40)
    invalid = report["u"].values[0] < 0
    assert report.table["unknown"].item() == len(report.failures) == invalid.sum() > 0
    assert (np.isnan(report["W.inside_share"].values[0, :, 0]) == invalid).all()


@pytest.mark.parametrize(
    ("coords", "options", "message"),
    [
        (None, {"confidence": 99}, "must be from 0 to 1, but is 99"),
        (None, {"confidence": [0.9] * 3}, "needs 2 values"),
        (None, {"slab": 0}, "slab of 'W' must be finite and above 0"),
        (None, {"free_factors": 1.5}, "whole number"),
        (None, {"threshold": -1}, "threshold of 'W'"),
        (None, {"dims": "factor"}, "distinct names"),
        (None, {"dims": ("tissue", "factor", "gene")}, "no such dimension"),
        ({"factor": ["P", "typo"]}, {}, "does not fit 'W'"),
        ({"factor": ["Q", "P"]}, {"confidence": [0.9, 0.5]}, "order is ambiguous"),
        ({"factor": ["Q", "P"]}, {"scale": [1, 2]}, "order is ambiguous"),
        ({"factor": range(5)}, {}, "does not fit 'W'"),
        (None, {"free_factors": 10**8}, "the limit is 150,000,000"),
    ],
)
def test_refusals(coords, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        loadings(coords, **options)


@pytest.mark.parametrize("verb", [ppc.restrict, ppc.tail_probability])
def test_too_many_normals_are_refused(verb, monkeypatch):
    monkeypatch.setattr("ppc_bio.revise._margin_map.MOST_DIMENSIONS", 21)
    with pytest.raises(ValueError, match="takes 22 random numbers"):
        verb(loadings(), ppc.Plausible("W", -4, 4))
