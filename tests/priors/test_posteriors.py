"""The summaries of each block follow the values that a fit gave."""

import itertools

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import ppc_bio as ppc
from ppc_bio.priors import _link_effects

SHAPE = (2, 200)
LAYERS = ppc.CrossLayer([("S", "a"), ("T", "b")], targets=list("abc"))


def fit_of(model, **values):
    """Independent draws that look nothing like the prior."""
    dims = {name: list(model.named_vars_to_dims.get(name, ())) for name in values}
    coords = {dim: list(labels) for dim, labels in model.coords.items() if labels is not None}
    return az.from_dict({"posterior": values}, dims=dims, coords=coords)


def coins(*size, seed=1):
    return np.random.default_rng(seed).integers(2, size=(*SHAPE, *size))


def normals(*size, seed=1):
    return np.random.default_rng(seed).normal(size=(*SHAPE, *size))


@pytest.mark.parametrize("with_model", [True, False])
def test_degrees_and_counts(kite, with_model):
    with pm.Model(coords={"cell_type": ["T", "B"]}) as model:
        ppc.Edges("edges", kite, p=1e-6)
        ppc.MRF("active", kite, -20, 0.5, dims=("cell_type", "gene"))
    edges, active = coins(5), coins(2, 6)
    idata = fit_of(model, edges=edges, active_state=active)
    if not with_model:
        idata["posterior"]["active"] = idata["posterior"]["active_state"].astype(float)
        idata["constant_data"] = ppc.sample_prior_predictive(1, model)["constant_data"]
    check = ppc.Plausible("active.count", upper=3, by="cell_type")
    report = ppc.check(idata, check, model=model if with_model else None)
    ends = np.eye(6)[kite.source_index] + np.eye(6)[kite.target_index]
    assert np.array_equal(report["edges.degree"], edges @ ends)
    for name in ["count", "lower_count", "upper_count"][: 3 if with_model else 1]:
        assert np.array_equal(report[f"active.{name}"], active.sum(axis=-1))
    assert report.table.violations.tolist() == (active.sum(axis=-1) > 3).sum(axis=(0, 1)).tolist()


def test_a_background_that_no_data_saw_is_simulated_from_its_fitted_probability(kite):
    with pm.Model() as model:
        ppc.Edges("edges", kite, p=0.5, background_p=pm.Beta("p", 1, 1000))
    edges, p = coins(5), 0.6 + 1e-3 * normals()
    idata = fit_of(model, edges=edges, p=p)
    report = ppc.check(idata, model=model, random_seed=1)
    unlisted = (report["edges.count"].values - edges.sum(axis=-1)).ravel()
    assert stats.binomtest(int(unlisted.sum()), 10 * unlisted.size, 0.6).pvalue > 1e-3
    assert unlisted.var() == pytest.approx(2.4, rel=0.25)
    assert "Simulated in each draw: the background of edges" in " ".join(str(report).split())
    idata["constant_data"] = report.idata["constant_data"]
    with pytest.raises((KeyError, ValueError), match=r"edges\.count"):
        ppc.check(idata, ppc.Plausible("edges.count", upper=5))


def background_model(**options):
    with pm.Model(coords={"tf": list("ST"), "donor": range(4)}) as model:
        links = ppc.Links("links", LAYERS, p=1e-6, background_p=1e-6)
        activity = pm.Normal("activity", dims=("donor", "tf"))
        ppc.LinkEffects("effect", links, activity, sign=[1, -1], sign_p=0.9, **options)
    listed = {"links": coins(2), "effect_magnitude": normals(2), "activity": normals(4, 2, seed=2)}
    return model, listed


def test_background_links_and_their_effects_are_held():
    model, listed = background_model()
    unlisted = {"links_background": coins(4, seed=3), "effect_background": normals(4, seed=4)}
    report = ppc.check(fit_of(model, **listed, **unlisted), model=model)
    weights, diagonal = np.zeros((*SHAPE, 2, 3)), np.eye(2, 3, dtype=bool)
    weights[..., diagonal] = listed["links"] * listed["effect_magnitude"] * [1, -1]
    weights[..., ~diagonal] = unlisted["links_background"] * unlisted["effect_background"]
    np.testing.assert_allclose(report["effect"], listed["activity"] @ weights, atol=1e-12)
    assert np.array_equal(report["links.in_degree"], (weights != 0).sum(axis=2))
    assert np.array_equal(report["effect.pair_count"][..., 0], (weights != 0).sum(axis=(2, 3)))
    assert "Simulated in each" not in " ".join(str(report).split())


@pytest.mark.parametrize("limit", [0, 100])
def test_background_effects_that_were_not_fitted_are_refused(monkeypatch, limit):
    monkeypatch.setattr(_link_effects, "MAX_FITTED_BACKGROUND", limit)
    model, listed = background_model()
    with pytest.raises(ValueError, match=r"no draws of .*'effect_background"):
        ppc.check(fit_of(model, **listed), model=model)


def test_a_sampled_background_has_the_enumerated_posterior():
    layers = ppc.CrossLayer([("S", "a")], sources=list("STU"))
    activity, y = np.array([0.5, 1.0, 3.0]), 2.5
    with pm.Model() as model:
        links = ppc.Links("links", layers, p=0.5, background_p=0.2)
        pm.Normal("y", ppc.LinkEffects("effect", links, activity), observed=[y])
    idata = pm.sample(
        1000, tune=300, chains=2, cores=1, model=model, random_seed=1, progressbar=False,
        compute_convergence_checks=False,
    )  # fmt: skip
    on = np.array(list(itertools.product([0, 1], repeat=3)))
    prior = stats.bernoulli.logpmf(on, [0.5, 0.2, 0.2]).sum(axis=1)
    law = special.softmax(prior + stats.norm.logpdf(y, scale=np.sqrt(1 + on @ activity**2)))
    checks = [ppc.Plausible("links.count", upper=most) for most in (0, 1)]
    table = ppc.check(idata, checks, model=model).table
    exact = [law[on.sum(axis=1) > most].sum() for most in (0, 1)]
    assert (abs(table.probability - exact) < 3.5 * table.mcse).all()
