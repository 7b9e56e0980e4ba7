"""A background with an indicator for each unlisted pair."""

import numpy as np
import pymc as pm
import pytest
from scipy.special import expit, logit

import ppc_bio as ppc
from ppc_bio._recording import recorded_block
from ppc_bio.priors._unlisted import explicit_background

PAIRS = [("A", "B"), ("C", "A"), ("C", "D")]


@pytest.mark.parametrize(
    ("make", "knowledge", "unlisted"),
    [
        (ppc.Edges, ppc.Network(PAIRS), 3),
        (ppc.Edges, ppc.Network(PAIRS, directed=True), 9),
        (ppc.Links, ppc.CrossLayer(PAIRS), 3),
    ],
)
def test_the_summaries_count_the_indicators(make, knowledge, unlisted, report_of, assert_mean):
    with pm.Model() as model:
        with pm.Model("inner"):
            make("g", knowledge, p=0.5, background_p=0.3)
        with pm.Model("other"):
            first, again = (explicit_background(recorded_block("inner::g")) for _ in range(2))
    assert first.indicators is again.indicators
    report = report_of(model, draws=200)
    listed, background = (report[f"inner::{name}"].values[0] for name in ("g", "g_background"))
    assert background.shape[1] == unlisted
    assert_mean(background, 0.3)
    assert (report["inner::g.count"].values[0] == listed.sum(1) + background.sum(1)).all()
    assert (report["inner::g.inclusion"].values[0, :, -1] == background.mean(1)).all()


def test_propensities_enter_the_density():
    propensity = np.array([1.0, 0.0, -1.0, 0.5])
    with pm.Model() as model:
        ppc.Edges("g", ppc.Network(PAIRS), p=0.5, background_p=0.3, propensity=propensity)
        background = explicit_background(recorded_block("g"))
    assert list(zip(background.source, background.target, strict=True)) == [(0, 3), (1, 2), (1, 3)]
    p = expit(logit(0.3) + np.array([1.5, -1, 0.5]))
    logp = model.compile_logp([background.indicators], mode="FAST_COMPILE")
    found = logp(model.initial_point() | {"g_background": np.array([1, 0, 1])})
    assert found == pytest.approx(np.log(p[0] * (1 - p[1]) * p[2]))
