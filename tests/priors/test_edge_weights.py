"""Scores on the edges of an MRF and of smooth effects."""

import itertools

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import ppc_bio as ppc

NET = ppc.Network({"source": list("AABC"), "target": list("BCCD"), "score": [0.9, 0.2, 2.5, 0]})
WEIGHTS = np.array([[0, 0.9, 0.2, 0], [0.9, 0, 2.5, 0], [0.2, 2.5, 0, 0], [0, 0, 0, 0]])


def test_a_weighted_field_has_the_enumerated_law(report_of, assert_mean, logp):
    with pm.Model() as model:
        ppc.MRF("x", NET, -1, 0.8, weights="score")
    states = np.array(list(itertools.product([0, 1], repeat=4)))
    energy = -states.sum(axis=1) + 0.4 * (states @ WEIGHTS * states).sum(axis=1)
    codes = report_of(model, draws=2000)["x"][0].values @ [8, 4, 2, 1]
    assert_mean(codes[:, None] == np.arange(16), special.softmax(energy))
    assert np.ptp(logp(model["x_state"], states) - energy) < 1e-12


@pytest.mark.parametrize("fixed", [True, False])
def test_weighted_effects_have_the_stated_precision(report_of, assert_mean, logp, fixed):
    by_label = pd.Series({"C--D": 0, "B--C": 2.5, "A--C": 0.2, "A--B": 0.9})
    with pm.Model() as model:
        x = ppc.NetworkEffects("x", NET, 2, 0.8 if fixed else pm.Data("rho", 0.8), weights=by_label)
    covariance = 4 * np.linalg.inv(np.diag([1.1, 3.4, 2.7, 1]) - 0.8 * WEIGHTS)
    drawn, value = report_of(model, draws=1000)["x"][0].values, np.linspace(-1, 2, 4)
    assert_mean(drawn[:, :, None] * drawn[:, None], covariance)
    assert logp(x, value) == pytest.approx(stats.multivariate_normal(cov=covariance).logpdf(value))


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1, 1, 1], "0 or more"), ([1, 1], "4 values"), (True, "weights='score'")],
)
def test_bad_weights(weights, message):
    with pm.Model(), pytest.raises((TypeError, ValueError), match=message):
        ppc.MRF("x", NET, -1, 1, weights=weights)


def test_a_huge_weight_leaves_the_small_ones_their_effect(assert_mean):
    with pm.Model(coords={"cell": ["tied", "free"]}) as model:
        chain = ppc.Network([("A", "B"), ("B", "C")])
        ppc.MRF("x", chain, -1, [1, 0], weights=[1e17, 1], dims=("cell", "gene"))
    report = ppc.check(model, draws=4000, random_seed=1)
    assert_mean(report["x"][0], [[1, 1, 0.5], [special.expit(-1)] * 3])
    assert "library size" not in str(report)
