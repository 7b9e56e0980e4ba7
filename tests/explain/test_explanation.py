"""Choosing the row, the cases with nothing to fit, and the forms of the result."""

import dataclasses
import subprocess
import sys

import pandas as pd
import pymc as pm
import pytest

import ppc_bio as ppc
from ppc_bio import Plausible

NAME = "<b>k&"


@pytest.fixture(scope="module")
def model():
    with pm.Model() as model:
        pm.Deterministic("y", pm.Uniform(NAME) * pm.Uniform("other", 1, 1.001))
    return model


@pytest.fixture(scope="module")
def report(check, model):
    checks = [
        Plausible("y", lower=0, label="clean"),
        Plausible("y", upper=0.9, tolerate=0.5, label="tolerated"),
        Plausible("y", upper=0.8, label="<i>failing</i>"),
        Plausible("y", upper=-1, label="always"),
        Plausible("y", lower=0.001, label="seldom"),
    ]
    return check(model, checks)


def test_the_default_is_the_first_failing_row(report):
    assert {repr(report.explain(row)) for row in (None, 2, -3, "<i>failing</i>", "y")} == {
        repr(report.explain(2))
    }
    assert str(report.explain().rule) == f"{NAME} > 0.80"


def test_without_a_failing_row_the_default_is_one_with_violations(check, model):
    checks = [Plausible("y", lower=0), Plausible("y", upper=0.9, tolerate=0.5)]
    assert str(check(model, checks).explain().rule) == f"{NAME} > 0.90"


def test_a_quantile_that_passes_is_not_the_default(check, model):
    why = check(model, [Plausible("y", 0.4, 0.6, quantile=0.5)]).explain()
    assert why.sentences == ("Every check passes, and no draw failed.",)


def test_nothing_to_explain(check, model, report):
    for why in (report.explain("clean"), report.explain("failures"), check(model).explain()):
        assert repr(why).startswith("Nothing to explain")
        assert why.ranking.empty
        assert (why.rule, why.plane) == (None, None)
        assert "Nothing to explain" in why._repr_html_()


@pytest.mark.parametrize(
    ("row", "error"), [("z", ValueError), (9, ValueError), (1.5, TypeError), (True, TypeError)]
)
def test_a_wrong_row_is_named(report, row, error):
    with pytest.raises(error, match=str(row)):
        report.explain(row)


def test_draws_that_all_miss_by_far_point_to_the_units(report):
    why = report.explain("always")
    assert why.rule is None
    assert why.ranking.index[0] == NAME
    assert any("Every draw violates" in s and "units" in s for s in why.sentences)


def test_too_few_violations_give_a_lead_but_no_rule(report):
    assert 1 < report.table.violations["seldom"] < 15
    why = report.explain("seldom")
    assert why.rule is None
    assert why.ranking.iloc[0][["role", "when"]].tolist() == ["suspect", "low"]
    assert any("too few violating draws" in s and "draws=" in s for s in why.sentences)


def test_names_are_escaped_in_the_notebook_form(report):
    page = report.explain()._repr_html_()
    assert NAME not in page
    assert "<i>" not in page
    assert "&lt;b&gt;k&amp;" in page


def test_it_cannot_be_changed(report):
    why = report.explain()
    before = repr(why)
    with pytest.raises(dataclasses.FrozenInstanceError):
        why.rule = None
    for table in (why.ranking, why.worst, why.plane.values):
        table.iloc[0, 0] = -7
    assert repr(why) == before
    assert why.plane.values.iloc[0, 0] != -7


def test_the_plane_holds_the_draws_own_values(report):
    values, outcome, totals = report.explain().plane
    assert values.columns.tolist() == [NAME, "other"]
    assert ((values.prod(axis=1) > 0.8) == (outcome == "violating")).all()
    assert totals["violating"] == report.table.violations.iloc[2]
    assert sum(totals.values()) == 4000


def test_a_loaded_report_explains_the_same(report, tmp_path):
    report.save(tmp_path / "report.nc")
    first, again = report.explain(), ppc.load(tmp_path / "report.nc").explain()
    assert (first.sentences, first.rule) == (again.sentences, again.rule)
    pd.testing.assert_frame_equal(first.ranking, again.ranking)
    pd.testing.assert_frame_equal(first.worst, again.worst)


def test_reports_do_not_import_scikit_learn():
    code = "import sys, ppc_bio.report; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_rule_with_weights_starts_with_its_leader_and_has_a_plain_twin(check):
    with pm.Model() as model:
        kout, imax = pm.LogNormal("kout", 0, 1), pm.LogNormal("imax", 0, 0.3)
        pm.Deterministic("inhibition", imax * kout**0.1)
    bound = Plausible("inhibition", upper=1.2)
    why = check(model, [Plausible("kout", upper=1), bound]).explain(bound)
    assert str(why.rule) == "imax * kout^0.1 > 1.2"
    (plain,) = (sentence for sentence in why.sentences if sentence.startswith("In plain"))
    assert "imax > 1." in plain
    assert "^" not in plain


def test_a_group_of_elements_that_violate_more_is_not_called_even(check):
    with pm.Model(coords={"animal": range(12)}) as model:
        pm.Deterministic("y", pm.Normal("shift") + ([0.0] * 6 + [0.5] * 6), dims="animal")
        pm.Deterministic("even", model["shift"] + [0.0] * 3)
    report = check(model, [Plausible("y", upper=0), Plausible("even", upper=0)])
    why = report.explain()
    assert "range from animal=6 (100%) down to animal=5 (7" in " ".join(why.sentences)
    assert "No element stands out" in " ".join(report.explain("even").sentences)


def test_the_worst_draws_show_only_parameters_that_matter(check):
    with pm.Model() as model:
        pm.Deterministic("y", pm.Normal("cause") + 1e-6 * pm.Normal("slight"))
    assert list(check(model, [Plausible("y", upper=1)]).explain().worst) == ["value", "cause"]


def test_a_subjects_effect_keeps_its_direction_when_others_add_noise(check):
    with pm.Model(coords={"subject": range(30)}) as model:
        etas = [pm.Normal(f"eta{i}", dims="subject") for i in range(4)]
        total = sum(pm.HalfNormal(f"omega{i}") * eta for i, eta in enumerate(etas))
        pm.Deterministic("y", total + pm.Normal("typical", 0, 3), dims="subject")
    text = " ".join(check(model, [Plausible("y", upper=5)], draws=1500).explain().sentences)
    assert "eta0 is in the top" in text
    assert "most extreme" not in text


def test_a_variance_that_rests_on_a_few_draws_is_not_quoted(check):
    with pm.Model() as model:
        pm.Normal("y", pm.LogNormal("level", 0, 10), 1)
    assert "variance" not in str(check(model, [Plausible("y", upper=100)], draws=500).explain())
