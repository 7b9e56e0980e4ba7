"""Links from the background, with an indicator each and as a seed."""

import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc
from ppc_bio.priors import _link_effects

LAYERS = ppc.CrossLayer([("S", "a"), ("T", "b")], sources=list("STU"), targets=list("abcz"))


@pytest.fixture(params=["indicators", "seed"])
def form(request, monkeypatch):
    if request.param == "seed":
        monkeypatch.setattr(_link_effects, "MAX_FITTED_BACKGROUND", 0)
    return request.param


def test_the_variance_of_the_response_grows_with_the_background(form, report_of, assert_mean):
    with pm.Model(coords={"gene": list("cba")}) as model:
        links = ppc.Links("links", LAYERS, p=1, background_p=0.5)
        ppc.LinkEffects("effect", links, [1.0, 2.0, 3.0], sigma=[1, 7], sign=1)
    effect = report_of(model, draws=600)["effect"][0]
    # The background's scale is the root mean square of sigma, 5.
    assert_mean(effect**2, [12.5 * 14, 49 * 4 + 12.5 * 10, 1 + 12.5 * 13])
    assert_mean(effect.sel(gene="c") == 0, 1 / 8)


@pytest.mark.parametrize("hubs", [{}, {"source_propensity": [2, 0, -1]}])
def test_the_links_that_carry_effects_are_those_that_are_counted(form, report_of, hubs):
    with pm.Model() as model:
        links = ppc.Links("links", LAYERS, p=0.5, background_p=pm.Uniform("p", 0, 1.2), **hubs)
        ppc.LinkEffects("effect", links, np.eye(3), background_sigma=0.1)
    report = report_of(model, draws=20)
    valid, effect = report["p"][0].values <= 1, report["effect"][0].values
    assert np.isnan(effect[~valid]).all()
    assert np.isnan(report["effect.pair_count"][0][~valid]).all()
    assert set(report.failures.draw) == set(np.flatnonzero(~valid))
    linked = effect[valid] != 0
    assert np.array_equal(linked.sum(axis=2), report["links.out_degree"][0][valid])
    assert np.array_equal(linked.sum(axis=1), report["links.in_degree"][0][valid])
    count = linked.sum(axis=(1, 2))
    assert np.array_equal(report["effect.pair_count"][0][valid], np.c_[count, 12 - count])


def test_a_directed_network_has_no_link_from_a_gene_to_itself(form):
    net = ppc.Network([("a", "b")], nodes=list("abc"), directed=True)
    with pm.Model() as model:
        ppc.LinkEffects("effect", ppc.Edges("edges", net, p=0, background_p=1), np.eye(3))
    linked = ppc.check(model, draws=2)["effect"][0, 0] != 0
    assert linked.values.tolist() == [[0, 0, 1], [1, 0, 1], [1, 1, 0]]


def test_the_background_is_fitted_or_refused_unless_it_is_silent(form):
    def model_of(**options):
        with pm.Model() as model:
            links = ppc.Links("links", LAYERS, p=0.5, background_p=0.2)
            effect = ppc.LinkEffects("effect", links, [1.0, 2.0, 3.0], **options)
            pm.Normal("y", effect, observed=np.zeros(4))
        return model

    def density(model, **changes):
        return model.compile_logp(mode="FAST_COMPILE")(model.initial_point() | changes)

    assert np.isfinite(density(model_of(background_sigma=0)))
    if form == "seed":
        with pytest.raises(ValueError, match="background_sigma=0"):
            pm.sample(model=model_of())
        return
    # The last unlisted pair is from U, whose activity is 3.
    last, model = np.eye(10, dtype=int)[-1], model_of()
    change = density(model, links_background=last, effect_background=0.5 * last) - density(model)
    assert change == pytest.approx(np.log(0.2 / 0.8) - 0.5**2 / 2 - 1.5**2 / 2)
