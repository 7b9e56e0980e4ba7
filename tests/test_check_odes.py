"""`check` on ODE models: whole trajectories, failures and the second opinion."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import ppc_bio as ppc
from ppc_bio.ode.engine import Solve
from ppc_bio.run.record import Recheck


def words(report):
    return " ".join(str(report).split())


def biomarker(t, y, p):
    production = 12 * (1 - p.emax / 2)
    return {"C": production - 0.4 * y.C}, {"production": production}


def oral(t, y, p):
    return {"depot": -p.k * y.depot, "central": p.k * (y.depot - y.central)}


def test_summaries_of_one_known_draw():
    with pm.Model() as model:
        emax = pm.Uniform("emax", 2.4, 2.4 + 1e-12)
        ppc.ODE("pd", biomarker, initial={"C": 30}, params={"emax": emax}, times=[0, 3, 6])
    report = ppc.check(model, draws=10)
    expected = {
        "C.first_negative": np.log(6) / 0.4,
        "C.min": -2.734,
        "C.max": 30,
        "C.final": -2.734,
        "C.time_of_max": 0,
        "C.auc": -36 + 90 * (1 - np.exp(-2.4)),
        "C.rate": -14.4 * np.exp(-0.4 * np.array([0, 3, 6])),
        "production.first_negative": 0,
    }
    for name, value in expected.items():
        np.testing.assert_allclose(report[name][0, 0], value, rtol=1e-4, atol=1e-9, err_msg=name)
    assert "C goes below zero in 100%" in words(report)
    assert "first at time 4.48" in words(report)


def test_a_peak_between_outputs_is_seen_only_inside_the_selection():
    with pm.Model() as model:
        k = pm.Uniform("k", 0.9, 1.1)
        initial = {"depot": 100, "central": 0}
        ppc.ODE("pk", oral, initial=initial, params={"k": k}, times=[0, 10, 20])
    selections = [None, {"time": slice(0, 10)}, {"time": slice(10, 20)}, {"time": [0, 10]}]
    checks = [ppc.Plausible("central", upper=36, where=where) for where in selections]
    checks.append(ppc.Plausible("central.rate", lower=-12))
    checks.append(ppc.Plausible(lambda d: d.central, upper=36, label="sampled"))
    report = ppc.check(model, checks, draws=50, random_seed=1)
    assert report.table.violations.tolist() == [50, 50, 0, 0, 50, 0]
    assert "sampled (at output times only)" in words(report)


@pytest.fixture(scope="module")
def blow_up():
    with pm.Model() as model:
        k = pm.Uniform("k", 0, 2)
        y = ppc.ODE(
            "growth",
            lambda t, y, p: {"y": p.k * y.y**2},
            initial={"y": 1},
            params={"k": k},
            times=[0, 1],
        )["y"]
        pm.Poisson("seen", pm.math.minimum(y[-1], 5))
    return model


@pytest.mark.parametrize("route", ["model", "stock draws", "audited draws"])
def test_a_blow_up_is_a_violation_and_a_failure(blow_up, route):
    checks = [
        ppc.Plausible("y", upper=10),
        ppc.Plausible("y.max", upper=10),
        ppc.Plausible("y", lower=0),
        ppc.Plausible("seen", lower=0),
    ]
    source = (
        blow_up if route == "model" else pm.sample_prior_predictive(400, blow_up, random_seed=1)
    )
    model = blow_up if route == "audited draws" else None
    report = ppc.check(source, checks, draws=400, random_seed=1, model=model)
    k = report["k"].values[0]
    assert report.table.violations.tolist() == [(k > 0.9).sum()] * 2 + [0, 0]
    assert report.table.unknown.tolist() == [0, 0] + [(k > 1).sum()] * 2
    assert set(report.failures.reason) == {"blow-up"}
    np.testing.assert_allclose(report.failures.time, 1 / report.failures.k, rtol=1e-3)
    if route != "stock draws":
        assert f"{(k > 1).sum()} confirmed, 0 changed" in words(report)
        assert "SciPy solver confirmed 5 of 5" in words(report)


def test_the_drop_in_lists_failed_solves(blow_up):
    with pytest.warns(UserWarning, match="most often at 'growth' .blow-up"):
        draws = ppc.sample_prior_predictive(100, blow_up, random_seed=1)
    failed = np.flatnonzero(draws.prior["k"][0] > 1).tolist()
    assert draws["failures"]["draw"].values.tolist() == failed
    assert ppc.check(draws).failures.draw.tolist() == failed


def test_approaching_a_bound_is_not_crossing_it():
    with pm.Model() as model:
        k = pm.LogNormal("k", 1, 1)
        ppc.ODE(
            "binding",
            lambda t, y, p: {"occupied": p.k * (1 - y.occupied)},
            initial={"occupied": 0},
            params={"k": k},
            times=np.linspace(0, 100, 11),
        )
    assert ppc.check(model, [ppc.Plausible("occupied", 0, 1)], draws=300, random_seed=1).ok


def test_borderline_draws_count_with_the_tighter_solve():
    bound = np.exp(-5)
    with pm.Model() as model:
        k = pm.Uniform("k", 0.999, 1.001)
        ppc.ODE(
            "decay",
            lambda t, y, p: {"y": -p.k * y.y},
            initial={"y": 1},
            params={"k": k},
            times=[5],
            rtol=1e-3,
        )
    report = ppc.check(model, [ppc.Plausible("y", lower=bound)], draws=500, random_seed=1)
    assert report.table.violations.iloc[0] == pytest.approx((report["k"] > 1).sum().item(), abs=3)
    assert "borderline draws were re-solved" in words(report)


def resolved(report):
    return sum(report._results.run.verification.counts.get(each, 0) for each in BORDERLINE)


BORDERLINE = [each for each in Recheck if each.startswith("borderline")]


@pytest.mark.parametrize(
    "check",
    [
        ppc.Plausible("depot", upper=100),
        ppc.Plausible("depot.max", 100, 100),
        ppc.Plausible("central", lower=0),
        ppc.Plausible("total", upper=100),
        ppc.Plausible("capped", upper=20),
        ppc.Plausible(lambda d: d.depot.max("time"), upper=100),
    ],
)
def test_a_bound_that_the_model_meets_exactly_does_not_make_every_draw_borderline(check):
    def equations(t, y, p):
        rates = {"depot": -p.k * y.depot, "central": p.k * y.depot}
        return rates, {"total": y.depot + y.central, "capped": pm.math.minimum(y.central, 20)}

    with pm.Model() as model:
        options = {"params": {"k": pm.LogNormal("k", 0, 0.3)}, "times": range(5)}
        ppc.ODE("pk", equations, initial={"depot": 100, "central": 0}, **options)
    report = ppc.check(model, check, draws=200, random_seed=1)
    assert report.ok
    assert resolved(report) <= 8


@pytest.mark.parametrize("times", [[0, 1, 7], [0, 7]])
def test_a_return_to_a_bound_that_was_met_at_the_start_is_still_borderline(times, monkeypatch):
    """x starts on the bound, and after one cycle passes it by less than the solver's error."""
    run = Solve.run

    def damped(op, inputs, *arguments):
        return run(op, np.where(op.rtol == 1e-6, inputs * [1, 1, -1], inputs), *arguments)

    def spring(t, y, p):
        return {"x": y.v, "v": p.gain * y.v - y.x}

    with pm.Model() as model:
        params = {"gain": pm.Uniform("gain", 1e-6, 2e-6)}
        ppc.ODE("spring", spring, initial={"x": 1, "v": 0}, params=params, times=times)
    monkeypatch.setattr(Solve, "run", damped)
    report = ppc.check(model, ppc.Plausible("x", upper=1), draws=50, random_seed=1)
    assert report.table.violations.item() == resolved(report) == 50


def test_one_borderline_draw_is_singular():
    with pm.Model() as model:
        ppc.ODE("decay", lambda t, y, p: {"y": -y.y}, initial={"y": 1}, params={}, times=[1])
    report = ppc.check(model, ppc.Plausible("y", lower=np.exp(-1) - 1e-6), draws=1)
    assert "1 borderline draw was re-solved" in words(report)


def test_states_and_their_noisy_observations_are_reported_apart():
    with pm.Model() as model:
        emax = pm.Uniform("emax", 0, 1)
        C = ppc.ODE("pd", biomarker, initial={"C": 30}, params={"emax": emax}, times=[0, 3])["C"]
        pm.Normal("measured", C, 0.5 * C, dims="time")
    checks = [ppc.Plausible("C", lower=0), ppc.Plausible("measured", lower=0, where={"time": 3})]
    report = ppc.check(model, checks, draws=20_000, random_seed=1)
    assert report.table.probability.tolist() == pytest.approx([0, 0.02275], abs=0.004)
    assert "(with noise, at output times only)" in words(report)


def test_an_event_table_is_checked_by_subject_and_on_both_sides_of_a_dose():
    table = pd.DataFrame(
        {"ID": [7] * 3 + [3] * 2, "TIME": [0, 12, 24, 0, 24], "AMT": [100, 100, 0, 50, 0]}
    )
    events = ppc.read_events(table, compartments=["A"])
    with pm.Model(coords={"subject": events.subjects}) as model:
        k = pm.Uniform("k", 0.1, 0.1 + 1e-12, dims="subject")
        ppc.ODE(
            "pk", lambda t, y, p: {"A": -p.k * y.A}, initial={"A": 0}, params={"k": k}, doses=events
        )
    checks = [
        ppc.Plausible("A", upper=130, by="subject"),
        ppc.Plausible("A", upper=130, allow={"subject": 0.5}),
        ppc.Plausible("A", upper=10, where={"time": 24}, by="subject"),
        ppc.Plausible(lambda d: d.A.groupby("subject").max(), upper=131),
    ]
    report = ppc.check(model, checks, draws=8)
    assert report.table.violations.tolist() == [8, 0, 0, 8, 0, 0]
    np.testing.assert_allclose(report["A.max"][0, 0], [130.1194, 50], rtol=1e-5)
    np.testing.assert_allclose(report["A.final"][0, 0], [39.1912, 4.5359], rtol=1e-4)
    assert report["A"].time.values.tolist() == table.TIME.tolist()


def test_a_pymc_ode_is_checked_between_outputs_and_its_failures_are_counted():
    solve = pm.ode.DifferentialEquation(
        lambda y, t, p: [p[0] * y[0] ** 2, y[0] - y[1]], [0.25, 1.0], n_states=2, n_theta=1
    )
    with pm.Model() as model:
        k = pm.Uniform("k", 0, 2)
        both = pm.Deterministic("both", solve(y0=[1, 0], theta=[k]))
        pm.Deterministic("y", both[:, 0])
    checks = [
        ppc.Plausible("y", upper=10),
        ppc.Plausible("both", upper=10),
        ppc.Plausible("y", upper=10, where={"time": slice(0, 0.25)}),
    ]
    report = ppc.check(model, checks, draws=300, random_seed=1)
    k = report["k"].values[0]
    assert report.table.violations.tolist() == [(k > 0.9).sum()] * 2 + [0]
    assert len(report.failures) == (k > 1).sum()
    with pytest.warns(UserWarning, match="blow-up"):
        draws = ppc.sample_prior_predictive(300, model, random_seed=1)
    bare = ppc.sample_prior_predictive(300, model, var_names=["y"], random_seed=1)
    pd.testing.assert_frame_equal(ppc.check(draws, checks).table, report.table)
    assert ppc.check(bare, checks[0]).over_time.empty, "positions are not times"
    np.testing.assert_allclose(report["both.max"][0, k < 0.9, 0], 1 / (1 - k[k < 0.9]), rtol=1e-4)


def test_re_solving_does_not_replace_a_draw_whose_weight_failed(blow_up):
    with blow_up.copy() as model:
        pm.Potential("small", -1e-3 * model["y"][-1])
    options = {"potentials": "prior", "random_seed": 1}
    with pytest.warns(UserWarning, match="failed"):
        draws = ppc.sample_prior_predictive(200, model, **options)
    failed = draws.prior["k"].isnull().sum().item()
    check = ppc.Plausible("y", lower=0)
    for report in (
        ppc.check(model, check, draws=200, **options),
        ppc.check(draws, check, model=model),
    ):
        assert report.table.unknown.item() == len(report.failures) == failed > 70


def test_grouping_an_event_table_keeps_the_peaks_between_its_rows():
    table = pd.DataFrame(
        {
            "ID": [1, 1, 2, 2, 2, 2],
            "TIME": [0, 10, 0, 10, 20, 30],
            "AMT": [100, 0, 50, 0, 200, 0],
            "ARM": [1, 1, 2, 2, 2, 2],
            "OCC": [1, 1, 1, 1, 2, 2],
        }
    )
    events = ppc.read_events(table, compartments=["depot", "central"])
    with pm.Model() as model:
        k = pm.Uniform("k", 0.9, 1.1)
        ppc.ODE("pk", oral, initial={"depot": 0, "central": 0}, params={"k": k}, doses=events)
    checks = [
        ppc.Plausible("central", upper=40, by="ARM"),
        ppc.Plausible("central", upper=36, where={"ARM": 1}),
        ppc.Plausible("central", upper=40, by="OCC"),
        ppc.Plausible("central", upper=1, by="time", where={"subject": 1}),
        ppc.Plausible("central", upper=99, where={"time": slice(0, 30)}),
    ]
    report = ppc.check(model, checks, draws=8, random_seed=1)
    assert report.table.violations.tolist() == [0, 8, 8, 0, 8, 0, 0, 0]


def test_a_trajectory_is_never_judged_by_a_record_that_is_not_its_own(blow_up):
    model = pm.do(blow_up, {"k": 0.5 * pm.Uniform.dist(name="share")})
    with pytest.raises(ValueError, match="'y' is not what 'growth' solved"):
        ppc.check(pm.do(model, {"y": model["k"] * np.ones(2) - 9}), draws=10)
    with pytest.raises(ValueError, match="solved for 2 output times and the draws hold 1"):
        ppc.check(ppc.sample_prior_predictive(10, model).isel(time=[0]))
    bare = ppc.sample_prior_predictive(10, model, var_names=["y"])
    assert "lack the record of growth" in words(ppc.check(bare))


def test_re_solving_keeps_an_unnamed_random_parameter(blow_up):
    model = pm.do(blow_up, {"k": pm.Uniform.dist(0, 2)})
    report = ppc.check(model, draws=200, random_seed=1)
    assert len(report.failures) == (report["k"] > 1).sum() > 70
