import numpy as np
import pandas as pd
import pytest

import ppc_bio as ppc
from ppc_bio import Plausible

EVEN = (np.arange(1000) + 0.5) / 1000


@pytest.fixture(scope="module")
def sweep(report_on):
    return {top: report_on([Plausible("x", upper=2)], x=top * EVEN) for top in (4, 1, 2.5)}


def test_the_table_holds_each_reports_rows(sweep):
    table = ppc.compare(sweep).table
    assert table.probability.tolist() == [0.5, 0, 0.2]
    pd.testing.assert_frame_equal(table.loc[2.5], sweep[2.5].table)


def test_numeric_labels_draw_a_curve_in_their_order(sweep, drawn):
    plot = drawn(ppc.compare(sweep, name="highest"))
    assert plot.mark("curve")["x"].tolist() == [1, 2.5, 4]
    assert plot.mark("curve")["y"].tolist() == [0, 20, 50]
    assert plot.mark("fail")["x"].tolist() == [2.5, 4]
    assert plot.setting("xlabel")["string"] == "highest"
    median = drawn(ppc.compare(sweep), "x").mark("median")["y"]
    np.testing.assert_allclose(median, [0.5, 1.25, 2], rtol=0.01)


def test_doses_that_rise_by_factors_get_a_log_axis(sweep, drawn):
    plot = drawn(ppc.compare(dict(zip((1, 10, 100), sweep.values(), strict=True))))
    assert plot.setting("xscale")["scale"] == "log"


@pytest.mark.parametrize("labels", [("wide", "revised"), (True, False), (("a", 1), ("a", 2))])
def test_other_labels_are_listed(sweep, drawn, labels):
    comparison = ppc.compare(dict(zip(labels, (sweep[4], sweep[1]), strict=True)))
    assert drawn(comparison).setting("yticks")["labels"] == [str(label) for label in labels]
    assert comparison.table.verdict.tolist() == ["fail", "pass"]
    assert "FAIL  50% (46.9% to 53.1%)" in repr(comparison)


def test_without_checks_the_summaries_are_compared(report_on, drawn):
    comparison = ppc.compare({"a": report_on(x=EVEN), "b": report_on(x=2 * EVEN, extra=EVEN)})
    assert comparison.table.loc[("b", "x"), "50%"] == pytest.approx(1)
    assert "not in this report" in repr(comparison)
    medians = drawn(comparison).mark("point_estimate")["x"]
    np.testing.assert_allclose(medians, [0.5, 1], rtol=0.01)


def test_checks_that_differ_are_pointed_out(report_on, drawn):
    first = report_on([Plausible("x", upper=0.5, label="low"), Plausible("x", lower=0)], x=EVEN)
    second = report_on([Plausible("x", upper=0.9, label="low")], x=EVEN)
    comparison = ppc.compare({1: first, 2: second, 3: report_on(x=EVEN)})
    assert len(comparison.table) == 3
    assert "not checked" in repr(comparison)
    for text in (repr(comparison), comparison._repr_html_(), drawn(comparison).caption):
        assert "low is not the same check in every report" in text


@pytest.mark.parametrize("backend", ["matplotlib", "plotly"])
def test_comparisons_draw_on_each_back_end(dosed, backend):
    assert ppc.compare({1: dosed, 2: dosed}).plot(backend=backend).viz["plot"].size == 1
    assert ppc.compare({"a": dosed, "b": dosed}).plot("conc", backend=backend).viz["plot"].size == 4


def test_mistakes_are_named(sweep):
    with pytest.raises(TypeError, match="dictionary of reports"):
        ppc.compare(list(sweep.values()))
    with pytest.raises(TypeError, match="DataFrame under 'a'"):
        ppc.compare({"a": sweep[1].table})
    with pytest.raises(ValueError, match="no reports"):
        ppc.compare({})
    with pytest.raises(ValueError, match="no variable or summary named 'y'"):
        ppc.compare(sweep).plot("y")


def test_a_few_labels_on_a_log_axis_are_its_ticks(sweep):
    axes = ppc.compare(dict(zip((0.25, 1, 4), sweep.values(), strict=True))).plot().get_viz("plot")
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0.25", "1", "4"]
