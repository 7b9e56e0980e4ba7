import networkx as nx
import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc
from ppc_bio.diagnostics import Count
from ppc_bio.report._findings import two_modes
from ppc_bio.report._numbers import share_text


def text_of(report):
    return " ".join(repr(report).split())


def test_a_plausible_mean_that_hides_two_modes_is_pointed_out():
    with pm.Model() as model:
        ppc.Edges("edges", ppc.Network(nx.complete_graph(10)), p=pm.Beta("p", 0.1, 0.1))
    report = ppc.check(model, draws=1000, random_seed=1)
    count, text = report["edges.count"][0].values, text_of(report)
    assert "45 candidate undirected edges" in text
    assert "hides two modes" in text
    assert f"no edge in {share_text(Count((count == 0).sum(), 0, 1000))}" in text
    assert f"of the prior's mean) in {share_text(Count((count <= 2).sum(), 0, 1000))}" in text
    assert f"mean to 1) in {share_text(Count((count >= 43).sum(), 0, 1000))}" in text


@pytest.mark.parametrize(
    ("p", "said"),
    [
        (0.028, "nearly empty (density ≤ 0.0028, 10% of the prior's mean), nearly complete"),
        (0.972, "nearly complete (density ≥ 0.9972, 90% of the way from the prior's mean to 1)"),
    ],
)
def test_an_ordinary_network_is_neither_nearly_empty_nor_nearly_complete(p, said):
    with pm.Model() as model:
        ppc.Edges("edges", ppc.Network(nx.complete_graph(60)), p=p)
    text = text_of(ppc.check(model, draws=1000, random_seed=1))
    assert said in text
    assert "to 1): each in 0% (0 of 1,000 draws" in text


@pytest.mark.parametrize("draws", [20, 4000])
def test_one_mode_is_never_called_two(draws):
    rng = np.random.default_rng(1)
    for _ in range(20):
        for counts in (
            rng.binomial(10, 0.35, draws),
            rng.integers(0, 100, draws),
            rng.lognormal(3, 2, draws).astype(int),
            rng.binomial(1, 0.5, draws),
            np.full(draws, 7),
        ):
            assert two_modes(counts) is None


def test_unequal_modes_are_found():
    rng = np.random.default_rng(1)
    low, high, *_ = two_modes(rng.binomial(200, rng.choice([0.05, 0.8], 4000, p=[0.85, 0.15])))
    assert (low, high) == pytest.approx((10, 160), abs=5)


@pytest.mark.parametrize("lowest", [0, 1.5])
def test_failed_draws_stay_in_the_denominator(lowest):
    with pm.Model() as model:
        ppc.Edges("edges", ppc.Network(nx.path_graph(3)), p=pm.Uniform("p", lowest, 2))
    report = ppc.check(model, draws=200, random_seed=1)
    count = report["edges.count"][0].values
    empty = share_text(Count((count == 0).sum(), np.isnan(count).sum(), 200))
    assert ("all 200 draws failed" if lowest else empty) in text_of(report)


def test_contrasts_that_share_a_draw_count_as_one_draw():
    sets = ppc.GeneSets({"P": ["a"], "Q": ["b"]})
    with pm.Model(coords={"contrast": range(50), "gene": sets.genes}) as model:
        pm.Normal("effect", 0, pm.Exponential("scale", 1), dims=("contrast", "gene"))
    report = ppc.check(model, structure={"effect": sets}, draws=100, random_seed=1)
    largest = abs(report["effect"][0]).max(["contrast", "gene"]).values
    sentence = text_of(report).partition("largest |pathway mean| averages ")[2].partition(")")[0]
    assert float(sentence.split()[0]) == pytest.approx(largest.mean(), rel=0.01)
    assert float(sentence.split()[-1]) == pytest.approx(largest.std() / 10, rel=0.05)
