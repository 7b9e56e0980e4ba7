"""Summaries over windows, troughs, cumulative areas and half-lives, against closed forms."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose

import ppc_bio as ppc
from ppc_bio import Plausible
from ppc_bio.ode.engine import Solve

SUMMARIES = ("min", "max", "time_of_max", "final", "auc", "half_life")
LN2 = np.log(2)


def checked(source, *checks, draws=6, **options):
    return ppc.check(source, checks, draws=draws, random_seed=3, progressbar=False, **options)


def during(start, stop):
    return {"time": slice(start, stop)}


def counts(report):
    return report.table[["violations", "unknown"]].to_numpy().tolist()


def computed(source, *names, **options):
    """The draws of the quantities, and then those of `k`."""
    report = checked(source, *(Plausible(name, lower=-1e300) for name in names), **options)
    assert not report._results.doubts, report
    return [report[name].values[0] for name in (*names, "k")]


def window(model, variable, ends):
    *values, k = computed(model, *(f"{variable}.{summary}{ends}" for summary in SUMMARIES))
    return dict(zip(SUMMARIES, values, strict=True)), k


def elimination(t, y, p):
    return {"A": -p.k * y.A}, {"conc": y.A / 10, "above": y.A > 40}


def absorption(t, y, p):
    return {"gut": -p.ka * y.gut, "A": p.ka * y.gut - p.k * y.A}


def bolus(low=0.05, high=0.2, initial=0, **options):
    params = {"k": pm.Uniform("k", low, high)}
    return ppc.ODE("pk", elimination, initial={"A": initial}, params=params, **options)


def daily(**options):
    with pm.Model() as model:
        doses = [ppc.Dose("A", 100, every=24, count=8)]
        bolus(**{"doses": doses, "times": [0, 24, 30, 144, 168]} | options)
    return model


def left(k, t, doses):
    return sum(100 * np.exp(-k * (t - dose)) for dose in doses)


def area(k, t, doses):
    return sum(100 / k * -np.expm1(-k * (t - dose)) for dose in doses)


@pytest.mark.parametrize(("name", "scale"), [("A", 1), ("conc", 0.1)])
def test_a_dosing_interval_opens_after_its_dose_and_closes_before_the_next(name, scale):
    found, k = window(daily(), name, "[144:168]")
    peak = scale * left(k, 144, range(0, 168, 24))
    assert_allclose(found["max"], peak, 1e-6)
    assert_allclose(found["time_of_max"], 144)
    assert_allclose([found["min"], found["final"]], [peak * np.exp(-24 * k)] * 2, 1e-6)
    assert_allclose(found["auc"], peak * -np.expm1(-24 * k) / k, 1e-6)
    assert_allclose(found["half_life"], LN2 / k, 1e-5)


def test_ends_between_outputs_past_the_last_and_left_open():
    names = ["A.auc[10.5:50]", "A.final[160:180]", "A.auc[:24]", "A.final[100:]", "A.half_life"]
    inner, late, first, last, half_life, k = computed(daily(), *names)
    assert_allclose(inner, area(k, 50, [0, 24, 48]) - area(k, 10.5, [0]), 1e-6)
    assert_allclose(late, left(k, 180, range(0, 169, 24)), 1e-6)
    assert_allclose(first, area(k, 24, [0]), 1e-6)
    assert_allclose(last, left(k, 168, range(0, 169, 24)), 1e-6)
    assert_allclose(half_life, LN2 / k, 1e-5)


def test_before_and_cumulative_area_by_superposition():
    before, total, whole, k = computed(daily(), "conc.before", "conc.cumulative_auc", "conc.auc")
    for at, t in enumerate([0, 24, 30, 144, 168]):
        assert_allclose(10 * before[:, at], left(k, t, range(0, t, 24)), 1e-5)
        assert_allclose(10 * total[:, at], area(k, t, range(0, t, 24)), 1e-5)
    assert_allclose(total[:, -1], whole, 1e-5)


def test_oral_doses_by_scenario_and_subject():
    with pm.Model(coords={"subject": list("abc")}) as model:
        params = {"k": pm.Uniform("k", 0.05, 0.2, dims="subject"), "ka": 1.0}
        doses = {"none": [], "low": [ppc.Dose("gut", 100, time=5)]}
        initial = {"gut": 0, "A": 0}
        ppc.ODE(
            "pk",
            absorption,
            initial=initial,
            params=params,
            doses=doses,
            times=[60],
            dims="subject",
        )
    found, k = window(model, "A", "[6:45]")

    def amount(t):
        return 100 / (1 - k) * (np.exp(-k * t) - np.exp(-t))

    peak_time = -np.log(k) / (1 - k)
    exact = [np.minimum(amount(1), amount(40)), amount(peak_time), 5 + peak_time, amount(40)]
    exact += [(amount(1) + 100 / np.e - amount(40)) / k, LN2 / k]
    for summary, dosed, placebo in zip(SUMMARIES, exact, [0, 0, 6, 0, 0, np.inf], strict=True):
        assert_allclose(found[summary][:, 1], dosed, 1e-5, err_msg=summary)
        assert_allclose(found[summary][:, 0], placebo, err_msg=summary)


def test_an_infusion_rises_levels_off_and_then_falls():
    with pm.Model() as model:
        bolus(1, 2, doses=[ppc.Dose("A", 600, duration=60)], times=[0, 70])
    names = ["conc.half_life[:2]", "conc.half_life[:60]", "conc.half_life[:61]", "A.auc[1:2]"]
    rising, level, falling, auc, k = computed(model, *names)
    assert np.isposinf([rising, level]).all()
    assert_allclose(falling, LN2 / k, 1e-5)
    assert_allclose(auc, 10 / k * (1 - (np.exp(-k) - np.exp(-2 * k)) / k), 1e-6)


@pytest.mark.parametrize("lagged", [False, True])
def test_steady_state(lagged):
    with pm.Model() as model:
        lag = {"lag": {"A": 0 * pm.Uniform("lag")}} if lagged else {}
        doses = [ppc.Dose("A", 100, every=12, count=3, steady_state=True)]
        bolus(doses=doses, times=[0, 12, 24], **lag)
    auc, before, total, k = computed(model, "A.auc[12:24]", "A.before", "A.cumulative_auc")
    assert_allclose(auc, 100 / k, 1e-6)
    assert_allclose(before.T, [100 / np.expm1(12 * k)] * 3, 1e-5)
    assert_allclose(total, np.outer(100 / k, [0, 1, 2]), 1e-5)


@pytest.mark.parametrize("atol", [None, 1e-6])
def test_a_late_window_is_accurate_relative_to_itself(atol):
    with pm.Model() as model:
        bolus(1, 2, 100, times=[0, 1], atol=atol)
    state, output, half_life, k = computed(
        model, "A.auc[200:210]", "conc.auc[200:210]", "conc.half_life[:210]"
    )
    assert_allclose(
        [state, 10 * output], [100 / k * np.exp(-200 * k) * -np.expm1(-10 * k)] * 2, 1e-5
    )
    assert_allclose(half_life, LN2 / k, 1e-5)


def test_what_is_lost_in_noise_is_unknown_and_never_wrong():
    with pm.Model() as model:
        ppc.ODE(
            "pd",
            lambda t, y, p: (
                {"R": p.k * (50 - y.R)},
                {"change": y.R - 50, "log": pt.log(y.R / 50)},
            ),
            initial={"R": 100},
            params={"k": pm.Uniform("k", 0.05, 1.5)},
            times=[30],
        )
    names = ["change.half_life", "change.auc[25:30]", "log.half_life"]
    half_life, auc, of_log, k = computed(model, *names, draws=300)
    assert np.isnan(of_log[k > 1]).all()
    for values, exact in [
        (half_life, LN2 / k),
        (auc, 50 / k * (np.exp(-25 * k) - np.exp(-30 * k))),
    ]:
        known = ~np.isnan(values)
        assert known[k < 0.2].all()
        assert not known[k > 1].any()
        assert_allclose(values[known], exact[known], 2e-3)
    assert checked(model, Plausible("change.auc", 0, 100, where=during(25, 30)), draws=300).ok


def test_an_underflowed_state_has_no_half_life():
    with pm.Model() as model:
        bolus(1, 2, 100, times=[1000])
    assert counts(checked(model, Plausible("A.half_life", upper=10))) == [[0, 6]]


def test_time_above_a_threshold():
    model = daily()
    names = ["above.auc[1:48]", "above.auc[23:24]", "above.cumulative_auc", "above.auc"]
    inner, never, total, whole, k = computed(model, *names)
    each = [np.log(left(k, t, range(0, t + 1, 24)) / 40) / k for t in range(0, 168, 24)]
    each = np.minimum(each, 24)
    assert_allclose(inner, each[0] + each[1] - 1, 1e-6)
    assert_allclose(never, 0)
    assert_allclose([total[:, -1], whole], [each.sum(axis=0)] * 2, 1e-5)


def test_elementwise_deterministics():
    with pm.Model() as model:
        amount = bolus(doses=[ppc.Dose("A", 100, every=24, count=2)], times=[0, 24, 48])["A"]
        pm.Deterministic("scaled", amount * model["k"], dims="time")
        pm.Deterministic("high", pt.gt(amount, 50), dims="time")
        pm.Deterministic("running", amount.cumsum(), dims="time")
    names = [
        "scaled.auc[2:24]",
        "scaled.auc",
        "scaled.before",
        "high.auc[:24]",
        "running.max[:30]",
    ]
    inner, whole, before, above, running, k = computed(model, *names)
    assert_allclose(inner, 100 * (np.exp(-2 * k) - np.exp(-24 * k)), 1e-6)
    assert_allclose(whole, k * area(k, 48, [0, 24]), 1e-6)
    assert_allclose(before[:, 1], k * left(k, 24, [0]), 1e-5)
    assert_allclose(above, LN2 / k, 1e-6)
    assert_allclose(running, 200 + left(k, 24, [0]), 1e-5)
    with pytest.raises(ValueError, match="no variable or summary named 'running"):
        checked(model, Plausible("running.auc", 0, where=during(0, 24)))


def test_an_event_table_with_resets():
    rows = [(1, 0, 100, 1), (1, 12, 0, 0), (1, 12, 100, 1), (1, 20, 0, 0)]
    rows += [(2, 4, 100, 1), (2, 8, 0, 0), (2, 10, 100, 4), (2, 16, 0, 0)]  # Time runs on.
    rows += [(3, 0, 100, 1), (3, 8, 0, 0), (3, 0, 100, 4), (3, 6, 0, 0)]  # It starts again.
    rows += [(4, 30, 100, 1), (4, 31, 0, 0)]
    table = pd.DataFrame(rows, columns=["ID", "TIME", "AMT", "EVID"]).assign(CMT=1)
    with pm.Model() as model:
        bolus(doses=ppc.read_events(table))
    names = ["A.auc[2:12]", "A.final[2:12]", "A.before", "A.cumulative_auc", "A.auc", "A.auc[0:]"]
    auc, final, before, total, whole, open_ended, k = computed(model, *names)

    def amount(t):
        return left(k, t, [0])

    def upto(t):
        return area(k, t, [0])

    once, nothing, zero = upto(12) - upto(2), k * np.nan, 0 * k
    assert_allclose(auc.T, [once, upto(6) + upto(2), 2 * once, nothing], 1e-6)
    assert_allclose(final.T, [amount(12), amount(2), amount(12), nothing], 1e-6)
    exact = [zero, amount(12), amount(12), amount(20) + amount(8), zero, amount(4), amount(6)]
    exact += [amount(6), zero, amount(8), zero, amount(6), zero, amount(1)]
    assert_allclose(before.T, exact, 1e-5)
    assert_allclose(total[:, [3, 7, 11, 13]], whole, 1e-5)
    assert_allclose(open_ended, whole, 1e-5)
    assert_allclose(total[:, 10], upto(8), 1e-5)


def test_triggers_act_as_in_the_model_s_own_solve():
    """A refill to 100 at 50 must not see the empty compartment before the first dose."""
    with pm.Model() as model:
        refill = (lambda t, y, p: y.A < 50, lambda t, y, p: {"A": 100})
        bolus(doses=[ppc.Dose("A", 100)], times=[0, 30], assignments=[refill])
    names = ["A.auc[2:30]", "A.min[1:30]", "A.before", "A.cumulative_auc", "A.half_life"]
    auc, lowest, before, total, half_life, k = computed(model, *names)
    cycles, rest = np.divmod(30, LN2 / k)
    assert_allclose(total[:, 1], cycles * 50 / k + area(k, rest, [0]), 1e-5)
    assert_allclose(auc, total[:, 1] - area(k, 2, [0]), 1e-5)
    assert_allclose(lowest, 50, 1e-6)
    assert_allclose(before.T, [0 * k, left(k, rest, [0])], 1e-5)
    assert_allclose(half_life, LN2 / k, 1e-5)


def test_a_baseline_and_doses_decided_when_due():
    with pm.Model() as model:
        ppc.ODE(
            "pd",
            lambda t, y, p: {"A": 1 - p.k * y.A},
            initial={"A": 0},
            params={"k": pm.Uniform("k", 0.05, 0.2)},
            times=[0, 10],
            doses=[ppc.Dose("A", lambda t, y, p: 100 - y.A, every=10, count=2)],
            equilibrate=True,
        )
    auc, before, total, k = computed(model, "A.auc[10:20]", "A.before", "A.cumulative_auc")
    assert_allclose([auc, total[:, 1]], [10 / k + (1 - 0.01 / k) * area(k, 10, [0])] * 2, 1e-5)
    assert_allclose(before.T, [1 / k, 1 / k + (100 - 1 / k) * np.exp(-10 * k)], 1e-5)


def test_the_second_opinion_reviews_the_window(monkeypatch):
    run = Solve.run

    def with_areas_too_large(self, *arguments, **options):
        results = run(self, *arguments, **options)
        if "auc" in results and self.system.params[-1].name == "gate":
            results["auc"] *= 1.05
        return results

    monkeypatch.setattr(Solve, "run", with_areas_too_large)
    report = checked(daily(), Plausible("conc.auc", 0, where=during(144, 168)))
    assert report.table.verdict.tolist() == ["undecided"]


def test_a_ratio_that_starts_undefined_fails_no_later_window():
    with pm.Model() as model:
        ppc.ODE(
            "pk",
            lambda t, y, p: ({"A": p.k, "B": 1}, {"ratio": y.A / y.B}),
            initial={"A": 0, "B": 0},
            params={"k": pm.Uniform("k", 1, 2)},
            times=[1, 5],
        )
    report = checked(model, Plausible("ratio.auc", 0, where=during(1, 3)))
    assert report.failures.empty
    assert_allclose(report["ratio.auc[1:3]"], 2 * report["k"], 1e-6)


def test_a_pm_ode_model():
    solve = pm.ode.DifferentialEquation(
        lambda y, t, p: [-p[0] * y[0], p[0] * y[0]], times=[1.0, 2, 4], n_states=2, n_theta=1
    )
    with pm.Model() as model:
        y = pm.Deterministic("y", solve(y0=[100.0, 0], theta=[pm.Uniform("k", 0.1, 0.5)]))
        pm.Deterministic("conc", y[:, 0] / 10)
    report = checked(
        model,
        Plausible("y.auc", 0, where=during(0.5, 3)),
        Plausible("y.cumulative_auc", 0),
        Plausible(lambda d: d["conc.half_life"], 0, label="half-life"),
    )
    k = report["k"].values[0]
    first = area(k, 3, [0]) - area(k, 0.5, [0])
    assert_allclose(report["y.auc[0.5:3]"][0].T, [first, 250 - first], 1e-6)
    assert_allclose(report["y.cumulative_auc"][0, :, 1, 0], area(k, 2, [0]), 1e-6)
    assert_allclose(report["half-life"][0], LN2 / k, 1e-5)


def test_functions_get_what_they_read_and_nothing_else_is_solved():
    model = daily()
    plain = checked(model, Plausible(lambda d: d["A.max"], 0))
    assert not [name for name in plain._results.schema.variables if name.startswith("A@")]
    with pytest.raises(ValueError, match="only for a check that reads it"):
        plain["A.half_life"]
    with pytest.raises(ValueError, match=r"Did you mean 'A\.before'"):
        checked(model, Plausible(lambda d: d["A.befor"], 0))
    report = checked(
        model,
        Plausible(lambda d: d["A.auc[144:168]"] / d["A.auc[0:24]"], 1, label="ratio"),
        Plausible(lambda d: d.sel(time=24)["A.before"], 0, label="trough"),
        Plausible(lambda d: d.where(d.time > 24)["A.cumulative_auc"].idxmin("time"), 29, 31),
    )
    k = report["k"].values[0]
    assert report.ok, report
    assert_allclose(report["ratio"][0], np.expm1(-168 * k) / np.expm1(-24 * k), 1e-6)
    assert_allclose(report["trough"][0], left(k, 24, [0]), 1e-5)
    assert (report["A"] == plain["A"]).all()


def test_windows_are_told_apart_in_the_report_and_its_file(tmp_path):
    model = daily(units={"time": "h", "A": "mg"})
    late = Plausible("A.auc", upper=1000, where=during(144, 168))
    checks = [Plausible("A.auc", 0, where=during(0, 0.5)), late, Plausible("A.half_life", 0)]
    checked(model, *checks, Plausible("A.cumulative_auc", 0), draws=300).save(tmp_path / "r.nc")
    report = ppc.load(tmp_path / "r.nc")
    k = report["k"].values[0]
    exact = 100 / k * -np.expm1(-168 * k)
    assert_allclose(report["A.auc[144:168]"][0], exact, 1e-6)
    assert_allclose(report["A.final[0:0.5]"][0], left(k, 0.5, [0]), 1e-6)
    assert counts(report)[1] == [(exact > 1000).sum(), 0]
    names = ["A.auc[0:0.5]", "A.auc[144:168]", "A.half_life", "A.cumulative_auc[24]"]
    assert report.summary.loc[names, "units"].tolist() == ["mg·h", "mg·h", "h", "mg·h"]
    assert "the area under A from time 144 to 168" in str(report)
    assert str(report.explain(late)) == str(report.explain("A.auc"))
    assert "k < 0.1" in str(report.explain(late))
    assert counts(checked(report, late)) == [counts(report)[1]]


def test_saved_draws_settle_what_their_record_can():
    model = daily()
    idata = ppc.sample_prior_predictive(6, model=model, random_seed=1)
    checks = [
        Plausible("A.max", 0, 1000, where=during(10, 100)),
        Plausible("A.max", upper=100, where=during(10, 100)),
        Plausible("A.final", 0, where=during(0, 30)),
        Plausible("A.auc", 0, where=during(0, 168)),
        Plausible("A.before", 0, where={"time": 30}),
        Plausible("A.max", upper=100, where=during(1, 24)),  # The dose at its end is no part of it.
        Plausible("A.final", upper=99, where=during(0, 24)),
        Plausible("A.auc", 0, where=during(0, 24)),
        Plausible("A.half_life", 0),
        Plausible("A.before", upper=99, where={"time": 24}),
        Plausible(lambda d: d["A.cumulative_auc"].max("time"), 0),
    ]
    report, settled = checked(idata, *checks), [[0, 0], [6, 0], [0, 0], [0, 0], [0, 0]]
    assert counts(report) == settled + [[0, 6]] * 6
    assert report.failures.empty
    assert "model=" in str(report)
    assert counts(checked(idata, *checks, model=model)) == settled + [[0, 0]] * 6


def test_a_window_s_record_follows_reordered_scenarios():
    model = daily(doses={"one": [ppc.Dose("A", 100)], "none": []})
    check = Plausible("A.auc", lower=1, where=during(1, 2), by="scenario")
    idata = checked(model, check).idata.sel(scenario=["none", "one"])
    assert checked(idata, check).table.violations.tolist() == [6, 0]


def test_time_above_a_threshold_is_a_time():
    with pm.Model() as model:
        ppc.ODE(
            "pk",
            lambda t, y, p: ({"A": -p.k * y.A}, {"above": p.least < y.A}),
            initial={"A": 100},
            params={"k": pm.Uniform("k"), "least": 1},
            times=[1],
            units={"time": "h", "A": "mg", "k": "1/h", "least": "mg"},
        )
    report = checked(model, Plausible("above.auc", 0, where=during(0, 9)))
    assert report.summary.loc["above.auc[0:9]", "units"] == "h"


def test_a_failure_leaves_only_later_windows_unknown():
    with pm.Model() as model:
        params = {"k": pm.Uniform("k", 0.09, 0.11)}
        ppc.ODE(
            "g", lambda t, y, p: {"A": p.k * y.A**2}, initial={"A": 1}, params=params, times=[20]
        )
    checks = [Plausible("A.auc", 0, where=during(0, stop)) for stop in (5, 15)]
    checks += [Plausible("A.max", upper=100, where=during(start, 15)) for start in (5, 14)]
    assert counts(checked(model, *checks)) == [[0, 0], [0, 6], [6, 0], [0, 6]]


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (24, "takes a window of time"),
        (slice(0, 24, 2), "takes a window of time"),
        (slice(0, np.nan), "takes a window of time"),
        (slice(24, 24), "holds no time"),
        (slice(-5, 0), "before the start"),
        (slice(200, None), "after the last output"),
    ],
)
def test_bad_windows_are_refused(selector, message):
    with pytest.raises(ValueError, match=message):
        checked(daily(), Plausible("A.auc", 0, where={"time": selector}))


@pytest.mark.parametrize("repeated", [False, True])
def test_an_event_table_in_scenarios(repeated):
    table = pd.DataFrame({"ID": [1, 1, 2, 2], "TIME": [0, 24, 0, 12], "AMT": [100, 0, 50, 0]})
    events = ppc.read_events(table, compartments=["A"])
    with pm.Model(coords={"subject": events.subjects, "arm": list("abc")}) as model:
        arms = {str(factor): events.scaled(factor) for factor in (1, 2, 3)}
        amount = (bolus(doses=events, dims="arm") if repeated else bolus(doses=arms))["A"]
        pm.Deterministic("half", amount.T / 2, dims=model.named_vars_to_dims["A"][::-1])
    names = [f"A.{summary}[1:10]" for summary in SUMMARIES]
    *found, k = computed(model, *names, "A.half_life", "half.auc", "A.before", "A.cumulative_auc")
    k, dose = k[:, None, None], np.outer([1, 1, 1] if repeated else [1, 2, 3], [1, 0.5])
    high, low = (dose * left(k, t, [0]) for t in (1, 10))
    ends, half_life = np.array([24, 12]), LN2 / k + 0 * dose
    whole = dose * area(k, ends, [0])
    exact = [low, high, 1 + 0 * low, low, (high - low) / k, half_life, half_life, whole / 2]
    exact += [np.insert(x, [0, 1], 0, axis=-1) for x in (dose * left(k, ends, [0]), whole)]
    for values, expected in zip(found, exact, strict=True):
        assert_allclose(values, expected, 1e-5, strict=True)


def test_an_indicator_that_stays_on_gives_exactly_the_whole_time():
    with pm.Model() as model:
        doses = [ppc.Dose("A", 100, every=24, count=400), ppc.Dose("A", 1e4, time=4032.5)]
        amount = bolus(0.01, 0.03, doses=doses, times=[0, 48, 4033])["A"]
        pm.Deterministic("boosted", pt.gt(amount, 5000), dims="time")
    names = ["above.auc[24:48]", "above.auc[4032:4033]", "above.auc", "above.cumulative_auc"]
    day, late, whole, so_far, boosted, _ = computed(model, *names, "boosted.auc[4032:4033]")
    assert (day.tolist(), late.tolist(), whole.tolist()) == ([24] * 6, [1] * 6, [4033] * 6)
    assert so_far.tolist() == [[0, 48, 4033]] * 6
    assert_allclose(boosted, 0.5, 1e-10)
    report = checked(
        model,
        Plausible(lambda d: d["above.auc[24:48]"] >= 24, lower=1),
        Plausible(lambda d: 24 - d["above.auc[24:48]"], upper=0),
        Plausible(lambda d: d["above"] >= 1, upper=0),
    )
    assert counts(report) == [[0, 0], [0, 0], [6, 0]]


def test_a_subject_with_no_time_in_the_window_is_named():
    table = pd.DataFrame({"ID": [1, 2, 3], "TIME": [0, 30, 40], "AMT": 100, "CMT": 1})
    with pm.Model() as model:
        bolus(doses=ppc.read_events(table))
    for check, subjects in [
        (Plausible("A.auc", 0, where=during(0, 10) | {"subject": [1, 3]}), "3"),
        (Plausible(lambda d: d["A.max[0:10]"].mean("subject"), 0), "2, 3"),
    ]:
        reasons = set(checked(model, check).failures.reason)
        assert reasons == {f"the window [0:10] lies outside the time solved for subject {subjects}"}


def test_a_window_over_outputs_does_not_close_on_a_peak():
    with pm.Model(coords={"subject": list("ab")}) as model:
        params = {"k": pm.Uniform("k", 0.1, 0.2, dims="subject"), "ka": 1.0}
        options = {"doses": [ppc.Dose("gut", 100, every=12, count=2)], "times": [0, 6, 12]}
        initial = {"gut": 0, "A": 0}
        pk = ppc.ODE("pk", absorption, initial=initial, params=params, dims="subject", **options)
        pm.Deterministic("jumping", pk["gut"].mean(0), dims="time")
        pm.Deterministic("smooth", pk["A"].mean(0), dims="time")
        pm.Normal("noisy", pk["gut"][0], 1, dims="time")
    for name in ("jumping.final", "jumping.min", "jumping.max", "noisy.final"):
        with pytest.raises(ValueError, match=r"may fall on 12.*X\.before"):
            checked(model, Plausible(name, lower=5, where=during(0, 12)))
    with pytest.raises(ValueError, match="may fall on 12"):
        checked(model, Plausible(lambda d: d["jumping.final[0:12]"], lower=5))
    trough = Plausible(lambda d: d["gut.before"].sel(time=12).mean("subject"), lower=5)
    others = [Plausible(name, upper=1) for name in ("jumping.final[0:6]", "smooth.final[0:12]")]
    assert counts(checked(model, trough, *others)) == [[6, 0], [0, 0], [6, 0]]
