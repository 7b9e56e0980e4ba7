"""Uncertain signs, background effects, weights and leading dimensions under each verb."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import ppc_bio as ppc
from ppc_bio.priors import _link_effects

ONE = ppc.CrossLayer([("S", "a")], sources=["S", "T"])
PAIR = ppc.Network({"source": ["a"], "target": ["b"], "score": [0.25]})
DIMS, QUIET = ("cell_type", "gene"), {"random_seed": 1, "progressbar": False, "cores": 1}


def background(a):
    links = ppc.Links("links", ONE, p=0, background_p=a)
    ppc.LinkEffects("x", links, [[1.0, 1.0], [0.0, 0.0]], dims=DIMS)


def field(a):
    active = ppc.MRF("active", PAIR, -3, 20 * a, weights="score", dims=DIMS)
    pm.Deterministic("x", active * 9, dims=DIMS)


def selected(a, _):
    return special.softmax([0, -3, -3, -6 + 5 * a])[2:].sum()


# How to write `x` given a hyperparameter, and the chance that its first entry exceeds a limit.
CASES = {
    "signs": (
        lambda a: ppc.LinkEffects("x", ONE, np.ones((2, 2)), sign=1, sign_p=a, dims=DIMS),
        lambda a, limit: 2 * a * stats.norm.sf(limit),
    ),
    "background": (background, lambda a, limit: a * stats.norm.sf(limit)),
    "seeded background": (background, lambda a, limit: a * stats.norm.sf(limit)),
    "pathways": (
        lambda a: ppc.PathwayEffects(
            "x", ppc.GeneSets({"P": ["a"]}), a, 0.6, centered=True, dims=DIMS
        ),
        lambda a, limit: stats.norm.sf(limit / np.hypot(a, 0.6)),
    ),
    "network": (
        lambda a: ppc.NetworkEffects("x", PAIR, a / 2, 0.6, weights="score", dims=DIMS),
        lambda a, limit: stats.norm.sf(limit * 0.8 / a),
    ),
    "field": (field, selected),
}


@pytest.fixture(params=CASES)
def case(request, monkeypatch):
    if request.param == "seeded background":
        monkeypatch.setattr(_link_effects, "MAX_FITTED_BACKGROUND", 0)
    write, chance = CASES[request.param]
    with pm.Model(coords={"cell_type": ["T", "B"]}) as model:
        write(pm.Data("a", 0.8))
    return model, chance


def below(limit, **options):
    return ppc.Plausible("x", upper=limit, where={"cell_type": "T", "gene": "a"}, **options)


def test_check_and_explain(case):
    model, chance = case
    report = ppc.check(model, below(1), draws=2000, **QUIET)
    row = report.table.iloc[0]
    assert abs(row.probability - chance(0.8, 1)) < 4 * row.mcse
    assert f"{int(row.violations):,} of" in str(report.explain())


@pytest.mark.parametrize("case", ["signs", "seeded background", "network"], indirect=True)
def test_calibrate(case):
    model, chance = case
    tolerated = chance(0.55, 1)
    fit = ppc.calibrate(model, below(1, tolerate=tolerated), free=["a"], **QUIET)
    assert fit.ok
    assert 0.6 * tolerated < chance(fit.changes.new.item(), 1) < tolerated


def test_restrict(case):
    model, chance = case
    kept = ppc.restrict(model, below(1), draws=1000, **QUIET)
    assert abs(1 - kept.probability - chance(0.8, 1)) < kept.ci_high - kept.ci_low
    assert kept.idata.prior["x"][..., 0, 0].max() <= 1


@pytest.mark.parametrize("case", [name for name in CASES if "seeded" not in name], indirect=True)
def test_tail_probability(case):
    model, chance = case
    rare = ppc.tail_probability(model, below(3.5), draws=500, **QUIET)
    assert (
        abs(rare.probability - chance(0.8, 3.5)) < rare.ci_high - rare.ci_low < chance(0.8, 3.5) * 2
    )
