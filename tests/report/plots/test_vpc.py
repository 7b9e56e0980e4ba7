"""Visual predictive checks, against NumPy and the laws of order statistics."""

from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import ppc_bio as ppc
from ppc_bio import Plausible

LEVELS = [0.05, 0.5, 0.95]
PETAB = Path(__file__).parents[3] / "notebooks" / "petab_example" / "problem.yaml"


def check(model, checks=(), draws=200, **options):
    return ppc.check(model, checks, draws=draws, random_seed=1, progressbar=False, **options)


def decay(t, y, p):
    return {"A": -p.k * y.A}, {"effect": 100 / (1 + y.A)}


@pytest.fixture(scope="module")
def events():
    """Two doses a day apart, and two kinds of sample near each of four planned times."""
    rng, rows = np.random.default_rng(0), []
    for subject in range(12):
        common = {"ID": subject, "ARM": "ab"[subject % 2]}
        rows.append(common | {"TIME": 0, "AMT": 10, "ADDL": 1, "II": 24})
        for time in np.array([2, 8, 26, 32]) + rng.uniform(-0.5, 0.5, 4):
            rows += [common | {"TIME": time, "DVID": k, "DV": k**3 * rng.gamma(5)} for k in (1, 2)]
    return ppc.read_events(pd.DataFrame(rows), compartments=["A"])


def solved(events):
    k = pm.LogNormal("k", -2, 0.4, dims="subject")
    return ppc.ODE("pk", decay, initial={"A": 0}, params={"k": k}, doses=events)


@pytest.fixture(scope="module")
def study(events):
    with pm.Model(coords={"subject": events.subjects}) as model:
        pk, rows = solved(events), events.observations
        centre = pt.where(events["DVID"] == 1, pk["A"], pk["effect"])[rows]
        pm.LogNormal("DV", pt.log(centre + 1e-9), 0.2, observed=events["DV"][rows])
    checks = [
        Plausible("DV", upper=12, where={"DVID": 1}, by="ARM"),
        Plausible("A.auc", lower=0, where={"time": slice(1, 20)}),
    ]
    return check(model, checks)


def test_an_event_table_gives_what_numpy_does(study, events):
    table, rows = study.vpc(observed=True), events.observations
    assert table.index.names == ["DVID", "ARM", "time", "statistic"]
    assert len(table) == 2 * 2 * 4 * 3
    draws, times = study["DV"].values[0], events["TIME"][rows]
    for (kind, arm, middle), own in table.groupby(level=[0, 1, 2]):
        chosen = (events["DVID"][rows] == kind) & (events["ARM"][rows] == arm)
        chosen &= abs(times - middle) < 2
        drawn = np.quantile(draws[:, chosen], LEVELS, axis=1)
        value = np.quantile(events["DV"][rows][chosen], LEVELS)
        assert (own["count"] == 6).all()
        np.testing.assert_allclose(own.value, value)
        bands = np.quantile(drawn, LEVELS, axis=1, method="nearest").T
        np.testing.assert_allclose(own[["low", "median", "high"]], bands)
        np.testing.assert_allclose(own.below, (drawn <= value[:, None]).mean(axis=1))


def test_checks_reach_the_columns_of_the_rows_observed(study, events):
    rows = events.observations
    chosen = (events["DVID"][rows] == 1) & (events["ARM"][rows] == "b")
    expected = (study["DV"].values[0][:, chosen] > 12).any(axis=1).sum()
    assert 0 < study.table.violations.iloc[1] == expected


def test_time_after_dose_overlays_the_doses(study):
    table = study.vpc(x="time_after_dose", by=[], bins=[0, 5, 24], coords={"DVID": 1})
    assert "value" not in table
    assert table["count"].tolist() == [24] * 6
    np.testing.assert_allclose(table.index.unique(0), [2, 8], atol=0.3)


def test_time_after_dose_follows_added_doses_resets_and_steady_states():
    columns = ["ID", "TIME", "EVID", "AMT", "ADDL", "II", "SS"]
    rows = [
        ((1, 0, 0, 0, 0, 0, 0), -1),
        ((1, 1, 1, 5, 9, 0.1, 0), 0),
        ((1, 1.3, 0, 0, 0, 0, 0), 0),
        ((1, 5, 0, 0, 0, 0, 0), 3.1),
        ((1, 5, 1, 5, 9, 2, 0), 0),
        ((1, 8, 1, 5, 0, 12, 1), 0),
        ((1, 12, 0, 0, 0, 0, 0), 4),
        ((1, 0, 3, 0, 0, 0, 0), 0),
        ((1, 6, 0, 0, 0, 0, 0), 6),
        ((2, 3, 0, 0, 0, 0, 0), 0),
    ]
    table = ppc.read_events(pd.DataFrame([row for row, _ in rows], columns=columns))
    assert table.time_after_dose.tolist() == [expected for _, expected in rows]


def test_the_default_plot_runs_over_time_and_draws_the_table(study, drawn, tmp_path):
    assert drawn(study, "DV").mark("outer_quantiles") is not None
    assert drawn(study, "DV").mark("observed") is None
    study.save(tmp_path / "study.nc")
    loaded = ppc.load(tmp_path / "study.nc")
    table = loaded.vpc(observed=True)
    assert table.equals(study.vpc(observed=True))
    plot = drawn(loaded, kind="vpc", observed=True)
    assert "DVID 2, b, effect" in plot.text
    first = table.xs((1, "a", "50%"), level=["DVID", "ARM", "statistic"])
    np.testing.assert_allclose(plot.mark("median")["y"], first["median"])
    np.testing.assert_allclose(plot.mark("inner_band")["y_top"], first.high)
    np.testing.assert_allclose(plot.lines("observed")[0], first.value)


@pytest.mark.parametrize("backend", ["matplotlib", "plotly"])
def test_both_back_ends_draw_it(study, backend):
    plots = study.plot("DV", observed=True, lloq=2, coords={"DVID": 1}, backend=backend)
    assert plots.viz["plot"].size == 4
    assert {"observed", "observed_points", "quantification"} <= set(plots.viz.children)


def test_a_trajectory_shows_the_observations_of_itself(study, events, drawn):
    for name, kind in (("A", 1), ("effect", 2)):
        points = drawn(study, name, observed=True, coords={"subject": 3}).mark("observed_points")
        own = (events["ID"] == 3) & (events["DVID"] == kind)
        np.testing.assert_allclose(points["x"], events["TIME"][own])
        np.testing.assert_allclose(points["y"], events["DV"][own])


def test_observations_on_another_scale_or_of_two_times_are_not_misplaced(events, drawn):
    with pm.Model(coords={"subject": events.subjects}) as model:
        amount, rows = solved(events)["A"], events.observations
        pm.Normal("logged", pt.log(amount[rows]), observed=np.zeros(len(rows)))
        pm.Normal("change", amount[rows] - amount[rows - 1], observed=np.zeros(len(rows)))
    report = check(model, draws=20)
    assert drawn(report, "A", observed=True).mark("observed_points") is None
    assert len(report.vpc("logged"))
    with pytest.raises(ValueError, match="known to be its time"):
        report.vpc("change")
    with pytest.raises(ValueError, match="Name one of 'logged', 'change'"):
        report.vpc(["logged", "change"])


def test_a_grid_of_outputs_is_followed_through_pairs_of_indices(drawn):
    arm, visit = np.array([1, 1, 0, 1, 0, 0]), np.array([0, 2, 2, 1, 0, 1])
    with pm.Model() as model:
        doses = {"low": [ppc.Dose("A", 1)], "high": [ppc.Dose("A", 10)]}
        params = {"k": pm.LogNormal("k", -2, 0.1)}
        pk = ppc.ODE("pk", decay, initial={"A": 0}, params=params, times=[1, 4, 9], doses=doses)
        pm.Normal("y", pk["A"][arm, visit], 0.1, observed=np.arange(6.0))
    report = check(model, draws=20)
    values = report.vpc(observed=True, quantiles=[0.5]).value.droplevel("statistic")
    assert values["high"].to_dict() == {1: 0, 4: 3, 9: 1}
    points = drawn(report, "A", observed=True).mark("observed_points")
    assert dict(zip(points["x"], points["y"], strict=True)) == {1: 4, 4: 5, 9: 2}


def test_an_unnamed_pm_ode_solution_gives_its_times():
    decay = pm.ode.DifferentialEquation(
        lambda y, t, p: [-p[0] * y[0], p[0] * y[0]], times=[1, 3, 7], n_states=2, n_theta=1
    )
    with pm.Model() as model:
        states = decay(y0=[1, 0], theta=[pm.LogNormal("k")])
        pm.Normal("y", states[1:], observed=np.array([[1.0, 2], [3, 4]]))
    values = check(model, draws=20).vpc(observed=True, quantiles=[0.5]).value.droplevel(-1)
    assert values.to_dict() == {(0, 3): 1, (0, 7): 3, (1, 3): 2, (1, 7): 4}


def test_a_lagged_regressor_lends_no_time():
    with pm.Model(coords={"time": range(5)}) as model:
        pm.Normal("y", pm.Data("x", np.ones(5), dims="time")[:-1], observed=np.ones(4))
    with pytest.raises(ValueError, match="known to be its time"):
        check(model, draws=20).vpc()


def test_bands_follow_the_law_of_order_statistics():
    with pm.Model(coords={"subject": range(21), "time": [1, 2]}) as model:
        pm.Uniform("y", 0, [1, 2], observed=np.full((21, 2), 0.5), dims=("subject", "time"))
    table = check(model, draws=6000).vpc(observed=True, ci_prob=0.8, lloq=0.01)
    for time in (1, 2):
        for name, rank in (("5%", 2), ("50%", 11), ("95%", 20)):
            line, law = table.loc[(time, name)], stats.beta(rank, 22 - rank, scale=time)
            ends = line[["low", "median", "high"]].to_numpy(float)
            np.testing.assert_allclose(law.cdf(ends), [0.1, 0.5, 0.9], atol=0.025)
            assert line.below == pytest.approx(law.cdf(0.5), abs=0.025)


@pytest.fixture(scope="module")
def censored():
    data = np.tile(np.r_[np.zeros(10), np.ones(30)], (2, 1)).T
    with pm.Model(coords={"subject": range(40), "day": [1, 2]}) as model:
        noise = pm.Normal.dist([1, 0])
        pm.Censored("y", noise, lower=0, upper=None, observed=data, dims=("subject", "day"))
    return check(model, draws=4000)


def test_the_share_below_the_limit_is_binomial(censored, drawn):
    table = censored.vpc(observed=True).xs("below limit", level="statistic")
    law = stats.binom(40, stats.norm.cdf([-1, 0]))
    assert table.value.tolist() == [0.25, 0.25]
    np.testing.assert_allclose(table["median"], law.median() / 40)
    np.testing.assert_allclose(table.below, law.cdf(10), atol=0.02)
    np.testing.assert_allclose(table.above, law.sf(9), atol=0.02)
    assert "at or below the limit" in drawn(censored).text
    raised = censored.vpc(observed=True, lloq=0.5).xs("5%", level="statistic")
    assert raised.value.tolist() == raised.low.tolist() == [0.5, 0.5]


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_imputed_values_are_left_out_and_the_rest_keep_their_labels():
    data = np.array([[1, 10], [np.nan, 20], [3, np.nan], [8, 60]])
    with pm.Model(coords={"subject": range(4), "time": [5, 7]}) as model:
        pm.Normal("y", observed=data, dims=("subject", "time"))
    table = check(model).vpc("y", observed=True).xs("50%", level="statistic")
    assert table.value.to_dict() == {5: 3, 7: 20}
    assert table["count"].tolist() == [3, 3]


def test_a_data_column_is_binned_and_failed_draws_are_counted(drawn):
    age = np.random.default_rng(0).uniform(0, 80, 200)
    with pm.Model() as model:
        pm.Normal("y", pm.Data("age", age), pm.Uniform("sigma", -1, 3), observed=age)
    report = check(model)
    table = report.vpc(x="age", bins=4, quantiles=[0.5], observed=True)
    assert table["count"].sum() == 200
    assert table["count"].between(30, 70).all()
    assert (table.start.values[1:] > table.end.values[:-1]).all()
    assert (table.unknown == len(report.failures)).all()
    np.testing.assert_allclose(table.below + table.above, 1 - table.unknown / 200)
    assert f"Up to {len(report.failures)} of 200 draws failed" in drawn(report, x="age").caption


def test_petab_measurements_get_a_panel_for_each_observable_and_condition(drawn):
    report = check(ppc.read_petab(PETAB), draws=50)
    rows = pd.read_csv(PETAB.with_name("measurements.tsv"), sep="\t")
    values = report.vpc(observed=True, quantiles=[0.5]).value.droplevel("statistic")
    expected = rows.groupby(["simulationConditionId", "time"]).measurement.median()
    assert values.to_dict() == pytest.approx(expected.to_dict())
    assert len(drawn(report, kind="vpc").panels) == 2


@pytest.mark.parametrize(("size", "bins"), [(50, 50), (200, 8)])
def test_only_a_long_series_is_binned_unasked(size, bins):
    with pm.Model() as model:
        pm.Normal("y", pm.Data("time", np.arange(size) / 10), observed=np.zeros(size))
    assert len(check(model, draws=10).vpc(quantiles=[0.5])) == bins


def test_a_steady_state_has_a_bin_of_its_own_and_is_drawn_apart(drawn):
    with pm.Model() as model:
        times = pm.Data("time", [1, 2, 3, np.inf])
        pm.Normal("y", pt.exp(-times), observed=np.arange(4.0))
    report = check(model, draws=20)
    table = report.vpc(observed=True, bins=1, quantiles=[0.5]).droplevel(-1)
    assert table.value.to_dict() == {2: 1, np.inf: 3}
    plot = drawn(report, "y", observed=True)
    np.testing.assert_allclose(plot.mark("observed_points")["x"], [1, 2, 3, 3.3])
    assert "Steady states" in plot.caption


def test_a_comparison_shows_one_for_each_report(censored, drawn):
    plot = drawn(ppc.compare({"one": censored, "other": censored}), "y", observed=True)
    assert len(plot.panels) == 4
    assert plot.mark("observed", panel=2) is not None
    assert plot.setting("ylim") == plot.setting("ylim", panel=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": 0}, "number of bins"),
        ({"bins": [3, 1]}, "rising edges"),
        ({"quantiles": [5, 50]}, "rising probabilities"),
        ({"lloq": np.nan}, "Give a number"),
        ({"lloq": -1}, "where the model censors"),
        ({"by": "day"}, "runs along the axis"),
        ({"by": "arm"}, "by= names 'arm'"),
        ({"x": "age"}, "x= names 'age'"),
        ({"kind": "dist", "bins": 3}, 'for kind="vpc"'),
    ],
)
def test_bad_options_are_refused(censored, drawn, options, message):
    with pytest.raises(ValueError, match=message):
        drawn(censored, **options)
