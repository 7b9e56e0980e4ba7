import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import ppc_bio as ppc

TABLE = {"source": list("SSTTT"), "target": list("ababz"), "sign": [1, -1, 0, 1, -1]}
HALF_NORMAL_MEAN = np.sqrt(2 / np.pi)


def test_effects_are_the_sum_over_drawn_links(report_of):
    layers = ppc.CrossLayer(TABLE)
    with pm.Model(coords={"donor": range(3), "tf": list("TUS"), "gene": list("bca")}) as model:
        links = ppc.Links("links", layers, p=0.6)
        activity = pm.Normal("activity", dims=("donor", "tf"))
        ppc.LinkEffects("effect", links, 2 * activity, 0.5, layers["sign"])
    report = report_of(model, draws=20)
    on, size, free = (
        report[name][0].values for name in ("links", "effect_magnitude", "effect_unsigned")
    )
    w = on * np.column_stack([size[:, 0], -size[:, 1], free[:, 0], size[:, 2], -size[:, 3]])
    s, t = (2 * report["activity"][0].sel(tf=name).values for name in "ST")
    expected = [w[:, [1]] * s + w[:, [3]] * t, 0 * s, w[:, [0]] * s + w[:, [2]] * t]
    np.testing.assert_allclose(report["effect"][0], np.stack(expected, axis=-1), atol=1e-12)
    assert "1 of 5 candidate links end outside" in " ".join(repr(report).split())


def test_signs_and_scales(assert_mean):
    layers = ppc.CrossLayer({"source": list("SSSS"), "target": list("abcd")})
    with pm.Model() as model:
        links = ppc.Links("links", layers, p=0.5)
        ppc.LinkEffects("effect", links, [3.0], sigma=[1, 2, 1, 0], sign=[1, -1, np.nan, 1])
    effect = ppc.check(model, random_seed=1)["effect"][0]
    assert_mean(effect, 1.5 * HALF_NORMAL_MEAN * np.array([1, -2, 0, 0]))
    assert_mean(effect**2, 4.5 * np.array([1, 4, 1, 0]))


def test_a_table_of_activities_is_matched_by_name():
    activity = pd.DataFrame({"T": [0.0, 0.0], "S": [1.0, -2.0]}, pd.Index(["x", "y"], name="donor"))
    with pm.Model() as model:
        ppc.LinkEffects("effect", ppc.Links("links", ppc.CrossLayer(TABLE), p=1), activity)
    effect = ppc.check(model, draws=5)["effect"][0]
    np.testing.assert_allclose(effect.sel(donor="y"), -2 * effect.sel(donor="x"))
    assert (effect.sel(gene="z") == 0).all()


def test_failed_links_fail_every_effect(report_of):
    with pm.Model() as model:
        links = ppc.Links("links", ppc.CrossLayer(TABLE), p=pm.Uniform("p", 0, 2))
        ppc.LinkEffects("effect", links, [1.0, 1.0])
    report = report_of(model, draws=40)
    assert (report["effect"][0].isnull() == (report["p"][0] > 1)).all()


def test_bad_arguments(kite):
    with pm.Model(coords={"tf": ["S"]}):
        links = ppc.Links("links", ppc.CrossLayer(TABLE), p=0.5)
        with pytest.raises(ValueError, match="needs 2 values along its last axis"):
            ppc.LinkEffects("effect", links, np.ones((2, 3)))
        with pytest.raises(ValueError, match="no value for 1 of the 2 sources, such as 'T'"):
            ppc.LinkEffects("effect", links, pm.Normal("activity", dims="tf"))
        with pytest.raises(ValueError, match="Transpose"):
            ppc.LinkEffects("effect", links, pd.DataFrame(np.ones((2, 2)), index=["T", "S"]))
        with pytest.raises(TypeError, match="the column itself"):
            ppc.LinkEffects("effect", links, [1, 1], sign="sign")
        with pytest.raises(ValueError, match=r"np\.sign"):
            ppc.LinkEffects("effect", links, [1, 1], sign=0.5)
        with pytest.raises(ValueError, match="sigma of 'effect'"):
            ppc.LinkEffects("effect", links, [1, 1], sigma=-1)
        with pytest.raises(TypeError, match=r"ppc\.Links returned"):
            ppc.LinkEffects("effect", ppc.Edges("edges", kite, p=0.5), np.ones(6))


def test_an_undefined_activity_fails_the_draws_that_use_it(report_of):
    with pm.Model() as model:
        links = ppc.Links("links", ppc.CrossLayer({"source": ["S"], "target": ["a"]}), p=0.5)
        ppc.LinkEffects("effect", links, pm.math.log(pm.Normal("level", shape=1)))
    report = report_of(model, draws=40)
    used = ((report["level"].values < 0) & (report["links"].values == 1)).ravel()
    assert report.failures.draw.tolist() == np.flatnonzero(used).tolist()


def test_without_indicators_every_link_to_a_gene_is_on(report_of):
    layers = ppc.CrossLayer(TABLE)
    with pm.Model(coords={"donor": range(5), "tf": list("ST"), "gene": list("bca")}) as model:
        activity = pm.Normal("activity", dims=("donor", "tf"))
        ppc.LinkEffects("effect", layers, activity, [1, 2, 3, 4, 5], layers["sign"], sign_p=0.7)
    assert not model.discrete_value_vars
    assert model.coords["effect_magnitude_link"] == ("S->a", "S->b", "T->b")
    from_s = ppc.Plausible("effect_magnitude", lower=0, by="source")
    report = report_of(model, [from_s], draws=10)
    size, free = (report[f"effect_{name}"][0].values for name in ("magnitude", "unsigned"))
    s, t = np.moveaxis(report["activity"][0].values, -1, 0)
    a, b = size[:, [0]] * s + free * t, -size[:, [1]] * s + size[:, [2]] * t
    np.testing.assert_allclose(report["effect"][0], np.stack([b, 0 * s, a], axis=-1), atol=1e-12)
    assert report.table.violations.tolist() == [(size[:, :2] < 0).any(1).sum(), sum(size[:, 2] < 0)]
    assert (report["effect.pair_count"][0] == [4, 2]).all()
    pairs = [abs(np.corrcoef(x[0], y[0])[0, 1]) for x in (s, t) for y in (a, b)]
    np.testing.assert_allclose(report["effect.link_correlation"][0, 0], [np.mean(pairs), 0])


def test_correlations_are_over_all_leading_dimensions():
    layers = ppc.CrossLayer({"source": ["S"], "target": ["a"]})
    with pm.Model(coords={"cell_type": ["T", "B"], "donor": range(3), "tf": ["S"]}) as model:
        activity = pm.Normal("activity", dims=("cell_type", "donor", "tf"))
        effect = ppc.LinkEffects("effect", layers, activity)
        pm.Normal("y", effect.transpose(1, 2, 0), dims=("donor", "gene", "cell_type"))
    report = ppc.check(model, draws=2, random_seed=1)
    x, y = report["activity"][0, 0], report["y"][0, 0].transpose("cell_type", ...)
    expected = abs(np.corrcoef(x.values.ravel(), y.values.ravel())[0, 1])
    assert report["y.link_correlation"][0, 0, 0] == pytest.approx(expected)


def test_a_listed_sign_is_right_with_its_probability(report_of, logp):
    layers = ppc.CrossLayer({"source": list("SSSS"), "target": list("abcd")})
    sign, chance = np.array([1, -1, 1, 1]), np.array([0.8, 0.3, 1, 0])
    with pm.Model() as model:
        ppc.LinkEffects("effect", layers, [1.0], 2, sign, sign_p=chance)
    for drawn, p in zip(
        (report_of(model, draws=1000)["effect"][0].values * sign).T, chance, strict=True
    ):
        halves = stats.halfnorm(scale=2)
        exact = p * halves.cdf(drawn) + (1 - p) * halves.sf(-drawn)
        assert stats.kstest(exact, "uniform").pvalue > 1e-3
    value = np.array([-0.5, 1.0, -1.0, -3.0])
    expected = [0.2, 0.3, 0, 1] * stats.halfnorm.pdf(abs(value), scale=2)
    np.testing.assert_allclose(np.exp(logp(model["effect_magnitude"], value)), expected)


def test_a_random_sign_p_is_shared_by_the_links_and_fails_where_invalid(report_of, assert_mean):
    layers = ppc.CrossLayer({"source": list("SS"), "target": list("ab")})
    with pm.Model() as model:
        ppc.LinkEffects("effect", layers, [1.0], sign=1, sign_p=pm.Uniform("p", 0, 1.25))
    report = report_of(model, draws=1000)
    valid = report["p"][0].values <= 1
    assert report.failures.draw.tolist() == np.flatnonzero(~valid).tolist()
    assert_mean((report["effect"][0].values[valid] > 0).all(axis=1), 1 / 3)


def test_bad_options_leave_the_model_empty():
    layers = ppc.CrossLayer(TABLE)
    for options, message in [
        ({"sign": 1, "sign_p": 1.2}, r"sign_p of 'effect' must be a probability"),
        ({"sign_p": 0.8}, "Give them: sign="),
        ({"background_sigma": 1}, "needs a background"),
    ]:
        with pm.Model() as model, pytest.raises(ValueError, match=message):
            ppc.LinkEffects("effect", layers, [1, 1], **options)
        assert not model.named_vars


def test_certain_signs_among_doubtful_ones_leave_no_hole_in_the_centred_form():
    layers = ppc.CrossLayer([("S", "A"), ("S", "B"), ("S", "C")])
    with pm.Model() as model:
        ppc.LinkEffects("effect", layers, [1], sign=1, sign_p=[1, 0.8, 0], centered=True)
    (value,) = model.value_vars
    for function in (model.logp(), model.dlogp()):
        assert np.isfinite(function.eval({value: [-1.0, 0.3, 1]}, mode="FAST_COMPILE")).all()
