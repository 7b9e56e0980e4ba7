import re

import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc

MATRIX = ("donor", "gene")


@pytest.mark.parametrize(
    "dims", [("donor", "gene"), ("gene", "donor"), ("donor", "other"), ("other", "donor")]
)
def test_counts_are_summarised_per_sample(dims):
    with pm.Model(coords={"donor": range(3), "gene": list("abcde"), "other": range(5)}) as model:
        pm.Poisson("y", pm.Normal("rate", 1, 1), dims=dims)
    report = ppc.check(model, draws=50, random_seed=1)
    y, (features,) = report["y"][0], set(dims) - {"donor"}
    assert y.isnull().any()
    np.testing.assert_allclose(report["y.library_size"][0], y.sum(features, skipna=False))
    np.testing.assert_allclose(report["y.zero_fraction"][0], (y == 0).where(y >= 0).mean(features))


def test_correlation_of_linked_against_unlinked_pairs():
    layers = ppc.CrossLayer({"source": list("SSTT"), "target": list("abbc")})
    with pm.Model(coords={"donor": range(30), "tf": list("ST")}) as model:
        links = ppc.Links("links", layers, p=0.7)
        effect = ppc.LinkEffects(
            "effect", links, pm.Normal("activity", dims=("donor", "tf")), 0.7, 1
        )
        pm.Poisson("y", pm.math.exp(4 + effect).T, dims=("gene", "donor"))
    report = ppc.check(model, draws=20, random_seed=1)
    activity, y, on = (report[name][0].values for name in ("activity", "y", "links"))
    for draw, found in enumerate(report["y.link_correlation"][0].values):
        strength = abs(np.corrcoef(activity[draw].T, np.log1p(y[draw]))[:2, 2:])
        linked = np.zeros((2, 3), bool)
        linked[layers.source_index, layers.target_index] = on[draw]
        expected = [strength[linked].sum() / max(linked.sum(), 1), strength[~linked].mean()]
        np.testing.assert_allclose(found, expected)
    text = " ".join(repr(report).split())
    assert "for linked pairs" in text
    assert "library size" in text


def one_link(data, p=1.0):
    """A source with one candidate target, and a second gene that it cannot reach."""
    with pm.Model(coords={"donor": range(200), "tf": ["S"], "gene": ["a", "b"]}) as model:
        links = ppc.Links("links", ppc.CrossLayer({"source": ["S"], "target": ["a"]}), p=p)
        activity = pm.Normal("activity", dims=("donor", "tf"))
        effect = ppc.LinkEffects("effect", links, activity, sigma=0.1, sign=1)
        data(pm.Deterministic("mean", 1 + effect, dims=MATRIX))
    return ppc.check(model, draws=100, random_seed=1)


def reported(report):
    found = re.findall(
        r"(\w+): mean \|correlation\| with a source is (\S+)", " ".join(repr(report).split())
    )
    return {name: float(value) for name, value in found}


@pytest.mark.parametrize(
    "data",
    [
        lambda mean: pm.Normal("y", mean, 3, dims=MATRIX),
        lambda mean: pm.Normal("y", pm.Normal("level", mean, 0.01, dims=MATRIX), 3, dims=MATRIX),
        lambda mean: pm.Deterministic("y", mean + pm.Normal("e", 0, 3, dims=MATRIX), dims=MATRIX),
        lambda mean: pm.Normal("y", mean * pm.Bernoulli("seen", 0.9, dims=MATRIX), 3, dims=MATRIX),
    ],
)
def test_the_reported_correlation_is_that_of_the_noisy_data(data):
    report = one_link(data)
    draws = zip(report["activity"][0].values, report["y"][0].values, strict=True)
    expected = np.mean([abs(np.corrcoef(source[:, 0], y[:, 0])[0, 1]) for source, y in draws])
    assert reported(report) == {"y": pytest.approx(expected, rel=0.01)}


def test_draws_whose_counts_are_all_zero_stay_in_the_mean_correlation():
    report = one_link(
        lambda mean: pm.Poisson("y", 1e4 * abs(mean) * pm.Bernoulli("on", 0.5), dims=MATRIX), p=0.7
    )
    drawn = report["links"][0].values[:, 0]
    np.testing.assert_array_equal(report["effect.pair_count"][0], np.c_[drawn, 2 - drawn])
    expected = report["y.link_correlation"][0].values[drawn == 1, 0].mean()
    assert reported(report) == {"y": pytest.approx(expected, rel=0.01)}
    assert expected < 0.7


def test_a_noiseless_correlation_does_not_stand_in_for_data_without_dims():
    layers = ppc.CrossLayer({"source": ["T", "U"], "target": ["A", "B"]})
    with pm.Model(coords={"donor": range(5), "regulator": layers.sources}) as model:
        activity = pm.Normal("activity", dims=("donor", "regulator"))
        effect = ppc.LinkEffects("effect", ppc.Links("links", layers, p=1.0), activity)
        pm.Normal("y", effect, 10, observed=np.zeros((5, 2)))
    text = " ".join(str(ppc.check(model, draws=20, random_seed=1)).split())
    assert "y: for its correlation with the sources, give it the dims ('donor', 'gene')" in text
    assert "for linked pairs" not in text
