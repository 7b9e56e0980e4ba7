import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc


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
