import numpy as np
import pandas as pd
import pymc as pm
import pytest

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
