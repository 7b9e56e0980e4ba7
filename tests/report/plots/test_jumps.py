"""Boluses and other jumps, against the closed form of one compartment."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import ppc_bio as ppc
from ppc_bio import Dose, Plausible
from ppc_bio.blocks import OdeBlock

TIMES = np.arange(0, 49, 6.0)
# An odd number, so that the median is one of the draws.
DRAWS = 101
REGIMENS = {
    "on outputs": [Dose("A", 100, every=24, count=3)],
    "between": [Dose("A", 100, time=3, every=24, count=2)],
    "placebo": [Dose("A", 0, time=3, every=24, count=2)],
    "frequent": [Dose("A", 100, every=2, count=7)],
}


def bolus(t, y, p):
    return {"A": -p.k * y.A}, {"C": y.A / 20, "E": 100 / (1 + y.A / 40)}


def amount(k, t, given, after=True):
    """Of 100 given at each of some times, just before or just after `t`."""
    return sum(100 * np.exp(-k * (t - d)) for d in given if d < t or (after and d == t))


def checked(checks=(), coords=None, equations=bolus, derive=None, lag=None, **options):
    with pm.Model(coords=coords) as model:
        params = {"k": pm.Uniform("k", 0.05, 0.15)}
        lags = lag and {"A": lag() if callable(lag) else lag}
        options = {"initial": {"A": 0}, "lag": lags} | options
        solved = ppc.ODE("pk", equations, params=params, **options)
        for name, function in (derive or {}).items():
            pm.Deterministic(name, function(solved["A"]), dims=model.named_vars_to_dims["A"])
    return ppc.check(model, list(checks), draws=DRAWS, random_seed=1, progressbar=False)


def at(mark, time, key="y"):
    """The values that a line passes through at one time, in order and each once."""
    return pd.unique(mark[key][mark["x"] == time]).tolist()


def first_path(plot):
    x, y = plot.mark("paths")["x"], plot.mark("paths")["y"]
    return {"x": x[: np.isnan(x).argmax()], "y": y[: np.isnan(x).argmax()]}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    derive = {"ng": lambda a: 50 * a + 1, "root": pm.math.sqrt, "checked_root": pm.math.sqrt}
    made = checked(
        [Plausible("checked_root", upper=99)], None, bolus, derive, times=TIMES, doses=REGIMENS
    )
    made.save(path := tmp_path_factory.mktemp("jumps") / "report.nc")
    return ppc.load(path)


@pytest.mark.parametrize(("scenario", "given"), [("on outputs", (0, 24, 48)), ("between", (3, 27))])
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("A", lambda a: a),
        ("C", lambda a: a / 20),
        ("E", lambda a: 100 / (1 + a / 40)),
        ("ng", lambda a: 50 * a + 1),
        ("checked_root", np.sqrt),
    ],
)
def test_a_bolus_is_vertical_from_its_trough(report, drawn, scenario, given, name, function):
    plot, k = drawn(report, name, coords={"scenario": scenario}), report["k"].values[0]
    for time in filter(None, given):
        sides = np.array([function(amount(k, time, given, side) + 0 * k) for side in (0, 1)])
        for found, expected in [
            (at(plot.mark("median"), time), np.median(sides, axis=1)),
            (at(plot.mark("band"), time, "y_top"), np.quantile(sides, 0.95, axis=1)),
            (at(first_path(plot), time), sides[:, 0]),
        ]:
            assert found == pytest.approx(expected, rel=1e-4, abs=1e-6)
    assert "Jumps are drawn from the extremes" in plot.caption
    assert plot.mark("unrecorded_jump") is None


def test_a_dose_of_nothing_is_no_jump(report, drawn):
    plot = drawn(report, "C", coords={"scenario": "placebo"})
    assert plot.mark("median")["x"].tolist() == TIMES.tolist()


def test_an_unrecorded_trough_is_not_invented(report, drawn):
    plot = drawn(report, "root", coords={"scenario": "between"})
    path = first_path(plot)
    assert set(path["x"][~np.isnan(path["y"])]) == set(TIMES)
    assert np.isnan(at(path, 27)).all()
    assert plot.mark("median")["x"].tolist() == [30, 36, 42, 48]
    assert set(plot.mark("unrecorded_jump")["x"][::3]) == {3, 27}
    assert "A check of this variable would record more" in plot.caption


def test_several_doses_between_two_outputs_each_span_the_range(report, drawn):
    plot, k = drawn(report, "A", coords={"scenario": "frequent"}), report["k"].values[0]
    dotted, given = plot.mark("unrecorded_jump"), range(0, 13, 2)
    assert dotted["x"][::3].tolist() == [2, 4, 6, 8, 10, 12]
    expected = [amount(k, 8, given, after=False), amount(k, 12, given)]
    assert at(dotted, 10) == pytest.approx(np.median(expected, axis=1), rel=1e-4)


def test_a_trough_that_is_not_the_lowest_value_is_left_out(drawn):
    report = checked(times=[0, 1, 90], doses=[Dose("A", 100), Dose("A", 100, time=2)])
    before, after = at(first_path(drawn(report, "A")), 2)
    assert np.isnan(before)
    assert after == pytest.approx(amount(report["k"].values[0, 0], 2, (0, 2)), rel=1e-4)


@pytest.mark.parametrize("lag", [1.5, lambda: pm.Uniform("lag", 1, 2)])
def test_a_lagged_dose_jumps_after_its_mark(drawn, lag):
    report = checked(times=TIMES, doses=REGIMENS["between"], lag=lag)
    plot, k = drawn(report, "C"), report["k"].values[0, 0]
    given = np.array([3, 27]) + (report["lag"].values[0, 0] if callable(lag) else lag)
    sides = [amount(k, given[1], given, side) / 20 for side in (0, 1)]
    assert at(first_path(plot), given[1]) == pytest.approx(sides, rel=1e-4)
    assert plot.mark("dose")["x"].tolist() == [3, 27]
    band = plot.mark("band")
    assert band["x"][band["y_top"] > 0].min() >= 4
    assert ("different times" in plot.caption) == callable(lag)


def test_outputs_at_one_phase_of_a_steady_state_still_show_which_way_it_jumps(drawn):
    doses = [Dose("A", 100, every=12, count=3, steady_state=True)]
    report = checked(times=[5, 17, 29], doses=doses)
    trough = 5 / np.expm1(12 * report["k"].values[0, 0])
    assert at(first_path(drawn(report, "C")), 12) == pytest.approx([trough, trough + 5], rel=1e-4)


def test_a_peak_of_absorption_is_not_taken_for_the_side_of_a_bolus(drawn):
    def both(t, y, p):
        return {"depot": -y.depot, "A": y.depot - p.k * y.A}, {"C": y.A / 20}

    doses = [Dose("depot", 100), Dose("A", 5, time=12)]
    report = checked((), None, both, initial={"depot": 0, "A": 0}, times=[0, 12, 24], doses=doses)
    for name in ("A", "C"):
        before, after = at(first_path(drawn(report, name)), 12)
        assert np.isnan(before)
        assert after == report[name].values[0, 0, 1]


@pytest.mark.parametrize("coords", [{"subject": 1}, {"subject": 1, "EVID": 0}])
def test_an_event_table_jumps_at_its_rows_and_added_doses(drawn, coords):
    rows = [(1, 0, 100, 1), (1, 1, 0, 0), (1, 18, 0, 0), (1, 24, 0, 0), (1, 24, 100, 0)]
    rows += [(1, 30, 0, 0), (2, 0, 100, 0), (2, 40, 0, 0)]
    table = pd.DataFrame(rows, columns=["ID", "TIME", "AMT", "ADDL"])
    events = ppc.read_events(table.assign(II=12 * table.ADDL), compartments=["A"])
    report = checked(doses=events)
    plot, k, given = drawn(report, "C", coords=coords), report["k"].values[0, 0], (0, 12, 24)
    for time in given[1:]:
        sides = [amount(k, time, given, side) / 20 for side in (0, 1)]
        assert at(first_path(plot), time) == pytest.approx(sides, rel=1e-4)
    assert plot.mark("dose")["x"].tolist() == list(given)


def test_an_assignment_is_marked_and_jumps(drawn):
    report = checked(
        initial={"A": 100}, times=TIMES, assignments=[(20, lambda t, y, p: {"A": y.A + 100})]
    )
    plot, k = drawn(report, "C"), report["k"].values[0, 0]
    assert plot.mark("event")["x"].tolist() == [20]
    sides = [amount(k, 20, (0, 20), side) / 20 for side in (0, 1)]
    assert at(first_path(plot), 20) == pytest.approx(sides, rel=1e-4)


def test_a_record_without_the_times_of_jumps_still_never_rises_early(
    report, drawn, monkeypatch, tmp_path
):
    report.save(tmp_path / "report.nc")
    read = OdeBlock.from_json
    monkeypatch.setattr(
        "ppc_bio.blocks.Block.from_json", lambda *given: replace(read(*given), jump_times=None)
    )
    older = ppc.load(tmp_path / "report.nc")
    on_outputs = [drawn(own, "C", coords={"scenario": "on outputs"}) for own in (older, report)]
    np.testing.assert_equal(*(plot.mark("median") for plot in on_outputs))
    between = drawn(older, "A", coords={"scenario": "between"})
    assert set(between.mark("unrecorded_jump")["x"][::3]) == {3, 27}


@pytest.mark.parametrize("version", [1, 2])
def test_reports_in_earlier_formats_plot_their_trajectories(drawn, version):
    older = ppc.load(Path(__file__).parents[1] / "saved" / f"format{version}.nc")
    assert np.isfinite(drawn(older, kind="trajectory").mark("median")["y"]).all()


def test_triggered_doses_are_marked_on_their_paths_and_scheduled_ones_on_the_axis(drawn):
    def refill(t, y, p):
        return {"A": y.A + 100}

    assignments = [(lambda t, y, p: y.A < 20, refill), (lambda t, y, p: t > 42, refill)]
    report = checked(initial={"A": 100}, times=TIMES, assignments=assignments)
    plot, k = drawn(report, "C", num_samples=1), report["k"].values[0, 0]
    marks = plot.mark("path_event")
    assert marks["x"][0] == pytest.approx(np.log(5) / k, rel=1e-4)
    assert at(first_path(plot), marks["x"][0]) == pytest.approx([1, 6], rel=1e-4)
    assert plot.mark("event")["x"] == pytest.approx([42])
    assert plot.mark("unrecorded_jump") is None


def test_a_summary_is_plotted_over_the_windows_that_are_checked(drawn):
    def turning(t, y, p):
        return {"A": (0.1 - p.k) * y.A}

    check = Plausible("A.half_life", upper=99, where={"time": slice(6, 12)})
    report = checked([check], equations=turning, initial={"A": 1}, times=TIMES)
    plot, rising = drawn(report, "A.half_life"), (report["k"] < 0.1).mean().item()
    assert plot.setting("xlabel")["string"] == "A.half_life[6:12]"
    assert plot.bars()[1].sum() == pytest.approx(100 * (1 - rising))
    assert "+∞ (not falling)" in plot.caption


def test_a_dose_that_is_decided_when_due_is_not_marked_as_given(drawn):
    dose = Dose("A", lambda t, y, p: 100.0 * (y.A < 20), every=12, count=4)
    assert drawn(checked(times=TIMES, doses=[dose]), "C").mark("dose")["label"].endswith("held")
