"""The blocks under PyMC's own tools."""

import warnings

import numpy as np
import pymc as pm
import pytest
from pymc.model_graph import ModelGraph
from scipy.optimize import approx_fprime

import ppc_bio as ppc


def every_block(kite, name=""):
    layers = ppc.CrossLayer({"source": list("SST"), "target": list("AFF"), "sign": [1, 0, -1]})
    with pm.Model(coords={"donor": range(4)}) as model, pm.Model(name):
        base = pm.Normal("base")
        beta = ppc.PathwayEffects(
            "beta", ppc.GeneSets({"P": list("FED"), "Q": list("DCBA")}), 0.8, 0.3
        )
        ppc.Edges("edges", kite, logit_p=base + 2 * kite["known"], background_p=0.1)
        links = ppc.Links("links", layers, p=0.5)
        activity = pm.Normal("activity", shape=(4, 2))
        effect = ppc.LinkEffects(
            "effect", links, activity, 0.5, layers["sign"], dims=("donor", "gene")
        )
        active = ppc.MRF("active", kite, -1, 0.5)
        smooth = ppc.NetworkEffects("smooth", kite, 0.5, pm.Beta("rho", 2, 2))
        pm.Normal("y", beta + effect + active * smooth, dims=("donor", "gene"))
    return model


def test_saved_stock_draws_of_a_nested_model_give_the_same_summaries(kite, stock, tmp_path):
    model = every_block(kite, "inner")
    stock(model, 300).to_netcdf(tmp_path / "draws.nc")
    ours = ppc.check(model, draws=300, random_seed=1)
    for saved in (ppc.check(tmp_path / "draws.nc"), ppc.check(tmp_path / "draws.nc", model=model)):
        for name in ("edges.degree", "beta.pathway_mean", "active.count", "y.link_correlation"):
            first, second = ours[f"inner::{name}"][0], saved[f"inner::{name}"][0]
            assert first.dims == second.dims
            assert (abs(first.mean("draw") - second.mean("draw")) < 0.4 * first.std("draw")).all()


def test_the_numba_back_end_draws_without_object_mode(kite, assert_mean):
    with pm.Model() as model:
        ppc.Edges("edges", kite, p=np.where(kite["known"], 0.8, 0.1))
        ppc.MRF("active", kite, 0, 1)
        ppc.NetworkEffects("smooth", kite, 0.5, 0.5)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        names = ["edges", "active_state", "smooth"]
        prior = pm.sample_prior_predictive(2000, model, names, random_seed=1).prior.isel(chain=0)
    assert_mean(prior["edges"], [0.8, 0.8, 0.1, 0.1, 0.1])
    assert_mean(prior["active_state"].sel(gene="F"), 0.5)
    assert_mean(prior["smooth"].sel(gene="F") ** 2, 0.25)


def test_gradients(kite):
    model = every_block(kite)
    rng, point = np.random.default_rng(1), model.initial_point()
    names = [value.name for value in model.continuous_value_vars]
    continuous = [model.values_to_rvs[value] for value in model.continuous_value_vars]
    point |= {name: rng.normal(size=point[name].shape) for name in names}
    point["links"][:] = 1
    logp = model.compile_logp(mode="FAST_COMPILE")
    numerical = [
        approx_fprime(
            point[name].ravel(), lambda x, n=name: logp(point | {n: x.reshape(point[n].shape)})
        )
        for name in names
    ]
    analytic = model.compile_dlogp(continuous, mode="FAST_COMPILE")(point)
    np.testing.assert_allclose(analytic, np.concatenate(numerical), atol=1e-3)


def test_sampling_the_posterior(kite):
    with pm.Model() as model:
        edges = ppc.Edges("edges", kite, p=0.5, background_p=0.1)
        active = ppc.MRF("active", kite, -1, 0.5)
        pm.Normal("y", edges[0] + active[5], 0.1, observed=2)
    idata = pm.sample(
        150, tune=10, chains=1, model=model, random_seed=1, progressbar=False,
        compute_convergence_checks=False, compile_kwargs={"mode": "FAST_COMPILE"},
    )  # fmt: skip
    means = idata.posterior.dataset.mean(["chain", "draw"])
    assert set(means) == {"edges", "active", "active_state"}
    assert means["edges"][0] == means["active"][5] == 1
    assert means["edges"][1:].mean() == pytest.approx(0.5, abs=0.12)


def test_interventions_reach_the_summaries(kite):
    changes = {"base": -50.0, "links": np.zeros(3, int)}
    report = ppc.check(pm.do(every_block(kite), changes), draws=20)
    assert (report["edges"][0] == 0).all()
    assert (report["effect"][0] == 0).all()


def test_the_model_graph_shows_dependence(kite):
    parents = ModelGraph(every_block(kite)).make_compute_graph()
    assert parents["edges"] == {"base"}
    assert parents["effect"] >= {"links", "activity", "effect_magnitude"}
    assert parents["y"] == {"beta", "effect", "active", "smooth"}


@pytest.mark.parametrize(
    "cut", [{"gene": slice(None, None, -1)}, {"edges_node": [0]}, {"edges_edge": [0]}]
)
def test_draws_that_no_longer_match_their_record_are_refused(kite, cut):
    draws = ppc.sample_prior_predictive(3, every_block(kite), random_seed=1)
    with pytest.raises(ValueError, match=f"labels along '{next(iter(cut))}'"):
        ppc.check(draws.isel(cut, missing_dims="ignore"))


def test_numbered_genes_match_their_text(report_of):
    with pm.Model(coords={"gene": [7157, 60]}) as model:
        ppc.PathwayEffects("beta", ppc.GeneSets({"P": ["60"]}), gene_sigma=0, pathway_effects=[2.0])
    assert report_of(model, draws=2)["beta"].values[0, 0].tolist() == [0, 2]
