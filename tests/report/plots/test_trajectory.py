import numpy as np
import pandas as pd
import pymc as pm
import pytest

import ppc_bio as ppc
from ppc_bio import Plausible

TIMES = np.linspace(0, 10, 11)
SLOPES = (np.arange(1001) / 1000)[np.random.default_rng(0).permutation(1001)]
LINES = SLOPES[:, None] * TIMES


@pytest.fixture(scope="module")
def rising(report_on):
    return report_on([Plausible("y", upper=8)], {"time": TIMES}, y=(("time",), LINES))


def test_bands_are_the_quantiles_at_each_time(rising, drawn):
    plot = drawn(rising, "y", ci_probs=(0.2, 0.8))
    np.testing.assert_allclose(plot.mark("median")["y"], 0.5 * TIMES)
    np.testing.assert_allclose(plot.mark("inner_band")["y_bottom"], 0.4 * TIMES)
    np.testing.assert_allclose(plot.mark("band")["y_top"], 0.9 * TIMES)


def test_only_violating_paths_are_marked(rising, drawn):
    plot = drawn(rising, "y", num_samples=12)
    assert (plot.lines("violating_paths").max(axis=1) > 8).all()
    assert (plot.lines("paths").max(axis=1) <= 8).tolist() == [True] * 12
    assert plot.mark("bound")["y"].tolist() == [8, 8]
    assert drawn(rising, "y", num_samples=0).mark("paths") is None


def test_share_violating_over_time(rising, drawn):
    curve = drawn(rising, kind="over_time").mark("curve")
    np.testing.assert_allclose(curve["y"], 100 * (LINES > 8).mean(axis=0))


def test_a_violation_after_the_kept_draws_is_drawn(report_on, drawn):
    lines = np.vstack([LINES, 1.5 * TIMES])
    report = report_on([Plausible("y", upper=12)], {"time": TIMES}, "20kB", y=(("time",), lines))
    assert report["y"].sizes["draw"] < 1000
    np.testing.assert_allclose(drawn(report, "y").lines("violating_paths"), [1.5 * TIMES])


def test_peaks_between_outputs_are_drawn_where_they_reach(dosed, drawn):
    assert dosed["conc"].max() < 5
    plot = drawn(dosed, "conc")
    peaks = plot.mark("extreme", 1)["y"]
    assert (peaks > 5).all()
    assert np.isin(peaks, dosed["conc.max"].sel(scenario="high")).all()
    assert plot.mark("extreme", 0) is None


def test_a_window_between_outputs_is_drawn_to_its_ends_with_its_own_extremes(drawn):
    with pm.Model() as model:
        params = {"k": pm.Uniform("k", 0.1, 0.2)}
        ppc.ODE(
            "o", lambda t, y, p: {"A": -p.k * y.A}, initial={"A": 9}, params=params, times=[0, 9]
        )
    report = ppc.check(model, Plausible("A", upper=5, where={"time": slice(2, 4)}), draws=20)
    plot = drawn(report, "A")
    assert plot.mark("bound")["x"].tolist() == [2, 4]
    assert set(plot.mark("extreme")["x"]) == {3}
    at_the_start = 9 * np.exp(-2 * report["k"].values[0])
    assert np.isclose(plot.mark("extreme")["y"][:, None], at_the_start, rtol=1e-5).any(axis=1).all()


def test_each_scenario_has_its_panel_doses_verdict_and_units(dosed, drawn):
    plot = drawn(dosed, "conc")
    assert [plot.mark("dose", panel)["x"].tolist() for panel in (0, 1)] == [[0], [0, 12]]
    assert plot.text.index("low PASS") < plot.text.index("high FAIL")
    assert plot.setting("xlabel")["string"] == "time (hour)"
    assert plot.setting("ylabel")["string"] == "conc (mg/L)"
    assert len(drawn(dosed, row=1).panels) == 1


def test_a_bound_covers_only_the_times_checked(report_on, drawn):
    check = Plausible("y", lower=2, where={"time": slice(6, 9)})
    plot = drawn(report_on([check], {"time": TIMES}, y=(("time",), LINES)), "y")
    assert plot.mark("bound")["x"].tolist() == [6, 9]
    assert (plot.lines("violating_paths")[:, 6] < 2).all()


def test_failed_paths_end_in_a_mark_and_are_counted(report_on, drawn):
    report = report_on([], {"time": TIMES}, y=(("time",), np.where(LINES > 5, np.nan, LINES)))
    plot = drawn(report, "y")
    assert "500 of 1,001 draws (50%) failed" in plot.caption
    assert (plot.mark("failure")["y"] <= 5).all()


def test_a_wide_range_gets_a_log_axis(report_on):
    report = report_on([], {"time": TIMES}, y=(("time",), np.exp(2 * LINES)))
    assert report.plot("y").get_viz("plot").get_yscale() == "log"
    assert report.plot("y", scale="linear").get_viz("plot").get_yscale() == "linear"


def test_of_dozens_of_scenarios_the_violating_ones_are_shown(report_on, drawn):
    names = [f"arm{i}." for i in range(50)]
    values = LINES[:100, None] * np.where(np.arange(50) == 41, 2, 1)[:, None]
    coords = {"time": TIMES, "scenario": names}
    report = report_on([Plausible("y", upper=11)], coords, y=(("scenario", "time"), values))
    plot = drawn(report, "y", max_panels=4)
    assert len(plot.panels) == 4
    assert "arm41." in plot.text
    assert "4 of 50 panels" in plot.caption


def test_a_population_is_pooled_unless_a_subject_is_chosen(report_on, drawn):
    values = LINES[:, None] * np.array([1, 2, 3])[:, None]
    coords = {"time": TIMES, "subject": ["a", "b", "c"]}
    report = report_on([], coords, y=(("subject", "time"), values))
    assert "Bands pool 3 paths" in drawn(report, "y").caption
    np.testing.assert_allclose(
        drawn(report, "y", coords={"subject": "b"}).mark("median")["y"], TIMES
    )


def test_one_time_is_a_distribution(rising, drawn):
    assert drawn(rising, "y", coords={"time": 10}).bars()[1].sum() == pytest.approx(100)


def test_an_event_table_has_a_panel_for_each_subject(oral, drawn):
    rows = [(1, 0, 100, 1), (1, 2, 0, 0), (1, 8, 0, 0), (2, 1, 50, 1), (2, 5, 0, 0)]
    table = pd.DataFrame(rows, columns=["ID", "TIME", "AMT", "EVID"]).assign(CMT=1)
    events = ppc.read_events(table, compartments=["depot", "central"])
    with pm.Model() as model:
        params = {"ka": 1, "k": 0.2, "V": pm.LogNormal("V", 3, 0.3)}
        ppc.ODE("pk", oral, initial={"depot": 0, "central": 0}, params=params, doses=events)
    plot = drawn(ppc.check(model, draws=50, random_seed=1), "conc")
    assert [plot.mark("median", panel)["x"].tolist() for panel in (0, 1)] == [[0, 2, 8], [1, 5]]
    assert plot.mark("dose", 1)["x"].tolist() == [1]


@pytest.fixture(scope="module")
def population(report_on):
    """Subject s of a draw is its line times s, for s from 0 to 20."""
    values = LINES[:, None] * np.arange(21)[:, None]
    coords = {"time": TIMES, "subject": np.arange(21)}
    return report_on([Plausible("y.final", upper=150)], coords, y=(("subject", "time"), values))


def test_variation_across_subjects_is_drawn_apart_from_that_across_draws(population, drawn):
    plot = drawn(population, "y", across="subject")
    np.testing.assert_allclose(plot.mark("median")["y"], 10 * 0.5 * TIMES)
    np.testing.assert_allclose(plot.lines("outer_quantiles"), np.outer([1, 19], 0.5 * TIMES))
    np.testing.assert_allclose(plot.mark("inner_band")["y_bottom"], 10 * 0.05 * TIMES)
    np.testing.assert_allclose(plot.mark("outer_band")["y_top"], 19 * 0.95 * TIMES)
    summary = drawn(population, "y.final", across="subject")
    np.testing.assert_allclose(summary.mark("point_estimate")["x"], [5, 50, 95])
    assert summary.setting("yticks")["labels"][2] == "95% across subject"


def test_a_draw_with_a_failed_subject_has_no_quantiles_across_subjects(report_on, drawn):
    values = np.array([[1.0, 2, 3], [10, 20, np.nan], [np.nan, 20, 30]])[..., None] + 0 * TIMES
    report = report_on([], {"time": TIMES}, y=(("subject", "time"), values))
    plot = drawn(report, "y", across="subject")
    assert set(plot.mark("median")["y"]) == {2}
    assert "2 of 3 draws" in plot.caption


@pytest.mark.parametrize(
    ("across", "message"), [("donor", "not a dimension"), ("time", "along time")]
)
def test_across_needs_a_dimension_other_than_time(population, across, message):
    with pytest.raises(ValueError, match=message):
        population.plot("y", across=across, backend="none")


def test_the_subjects_of_an_event_table_are_compared_in_bins_of_time(drawn):
    rows = [(i, t + i / 100 * (t > 0), i * (t == 0)) for i in range(1, 22) for t in (0, 1, 8)]
    table = pd.DataFrame(rows, columns=["ID", "TIME", "AMT"])
    with pm.Model() as model:
        events, params = ppc.read_events(table, compartments=["A"]), {"k": pm.Uniform("k", 0, 1e-9)}
        ppc.ODE(
            "pk", lambda t, y, p: {"A": -p.k * y.A}, initial={"A": 0}, params=params, doses=events
        )
    plot = drawn(ppc.check(model, draws=20, random_seed=1), "A", across="subject")
    assert plot.mark("median")["x"] == pytest.approx([8.01, 8.21], abs=1e-9)
    assert plot.mark("median")["y"] == pytest.approx([11, 11])
    np.testing.assert_allclose(plot.lines("outer_quantiles"), [[2, 2], [20, 20]])


def test_round_off_near_zero_sets_no_axis(report_on, drawn):
    noise = np.random.default_rng(0).normal(0, 1e-16, LINES.shape)
    values = np.where(TIMES < 3, (1 + SLOPES[:, None]) * TIMES, noise)
    report = report_on([Plausible("y.final", lower=0)], {"time": TIMES}, y=(("time",), values))
    assert drawn(report, "y").setting("yscale")["scale"] == "linear"
    final = drawn(report, "y.final")
    assert np.ptp(final.setting("xlim")["lims"]) > 0.1
    assert final.bars("violating_dist")[1].sum() == pytest.approx(100 * (noise[:, -1] < 0).mean())
    assert "round-off of zero are drawn as 0" in final.caption
