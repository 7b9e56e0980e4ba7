"""The result that restrict and tail_probability share, made here from chosen normals."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc
from ppc_bio.report.subset import Closest, Estimate, Method, SubsetRecord
from ppc_bio.revise._margin_map import MarginMap
from ppc_bio.revise._members import subset_of
from ppc_bio.run.record import Doubt, DoubtCause


@pytest.fixture(scope="module")
def margin_map():
    with pm.Model(coords={"gene": ["<b>", "TP53"]}) as model:
        kin, kout = pm.LogNormal("kin", 0, 1), pm.LogNormal("kout", 0, 1)
        pm.Bernoulli("idle", 0.3, dims="gene")
        pm.Deterministic("baseline", kin / kout)
    return MarginMap.of(model, ppc.Plausible("baseline", 2, 4), seed=1)


def made(margin_map, violating=False, draws=600, **fields):
    normals = np.random.default_rng(0).standard_normal((8000, margin_map.prior.dimension))
    inside = margin_map(normals)[0].overall[:, 0] >= 0
    usual = {"estimate": Estimate(0.15, 0.14, 0.16), "method": Method.COUNTING, "exact": True}
    fields = usual | {"effective_draws": draws} | fields
    record = SubsetRecord(violating=violating, evaluations=8000, **fields)
    return subset_of(margin_map, normals[inside != violating][:draws], record)


@pytest.fixture(scope="module")
def kept(margin_map):
    return made(margin_map)


def test_the_draws_say_that_they_are_a_subset(kept):
    assert kept.ok
    assert kept.idata.prior["baseline"].shape == kept["baseline"].shape == (1, 600)
    assert "subset" in repr(ppc.check(kept.idata, ppc.Plausible("kin", 1)))
    assert kept.table["subset"].tolist() == [0]
    assert kept.table["prior"].item() == pytest.approx(0.85, abs=0.02)


def test_only_the_constrained_parameters_change(kept):
    changes = kept.changes
    assert set(changes.index[changes["clear"]]) == {"kin", "kout"}
    assert changes.loc["kin", "prior 50%"] == pytest.approx(1, abs=0.06)
    assert changes.loc["kin", "50%"] == pytest.approx(np.median(kept["kin"]))
    correlations = kept.correlations
    assert correlations.index[correlations["clear"]].tolist() == [("kin", "kout")]
    assert correlations["subset"].iloc[0] > 0.9


def test_explain_says_that_its_shares_are_of_a_mixture(kept):
    why = kept.explain()
    assert set(why.ranking.index[:2]) == {"kin", "kout"}
    assert "no probability under the prior" in why.sentences[0]


def test_text_page_and_plot(kept):
    assert "15% (95% interval 14% to 16%)" in repr(kept)
    assert "exact and independent" in kept._repr_html_()
    assert "<td>idle[&lt;b&gt;]</td>" in kept._repr_html_()
    assert kept.plot().viz["plot"].size == 5
    assert kept.plot("baseline").viz["plot"].size == 1
    plt.close("all")


def test_names_stay_text(margin_map):
    assert "<i>" not in made(margin_map, unmet=[["<i>"]])._repr_html_()


def test_doubt_takes_away_the_interval(margin_map):
    doubt = Doubt(DoubtCause.TOLERANCE_TOO_LOOSE, "pk", [3], ["baseline"])
    subset = made(margin_map, doubts=[doubt])
    assert (subset.ci_low, subset.ci_high, subset.exact, subset.ok) == (0, 1, False, False)
    assert "TOLERANCE TOO LOOSE" in repr(subset)


def test_draws_that_are_worth_only_a_few_are_unreliable(margin_map):
    subset = made(margin_map, effective_draws=3, exact=False)
    assert (subset.reliable, subset.ok) == (False, False)
    assert "UNRELIABLE" in repr(subset)


def test_a_search_that_found_nothing_says_how_far_it_got(margin_map):
    subset = made(margin_map, violating=True, draws=0, closest=Closest(0.25, 1e-13, "x"))
    assert "within 0.25" in repr(subset)
    assert subset.idata.prior.sizes["draw"] == 0
    assert subset.explain().title == "Nothing to explain"
    assert not subset.ok


@pytest.mark.parametrize("closest", [Closest(0, 1, "x"), Closest(np.inf, 1, "x")])
def test_a_search_that_got_nowhere_does_not_say_how_near_it_came(margin_map, closest):
    assert "came within" not in repr(made(margin_map, violating=True, draws=0, closest=closest))


def test_an_indicator_is_described_by_its_mean():
    with pm.Model() as model:
        pm.Bernoulli("on", 0.6)
    subset = ppc.restrict(model, ppc.Plausible("on", 1, tolerate=0.1), random_seed=1)
    assert re.search(r"on: mean 0\.9\d*, from 0\.[56]", repr(subset))
