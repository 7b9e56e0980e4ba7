"""Event tables in several scenarios, against closed forms and models of one scenario each."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import ppc_bio as ppc
from ppc_bio import Plausible

FACTORS = {"placebo": 0, "low": 1, "high": 3}
# The subjects' rows are interleaved, and the model orders them otherwise.
ROWS = pd.DataFrame(
    [
        (7, 0, 100, 1, 12, 50),
        (4, 1, 50, 0, 0, 80),
        (7, 6, 0, 0, 0, 50),
        (4, 9, 0, 0, 0, 80),
        (7, 20, 0, 0, 0, 50),
        (4, 22, 0, 0, 0, 80),
    ],
    columns=["ID", "TIME", "AMT", "ADDL", "II", "WT"],
)
GIVEN = {4: [(1, 50)], 7: [(0, 100), (12, 100)]}


def bolus(t, y, p):
    return {"A": -p.k * y.A}, {"C": y.A / 10}


def read(rows=ROWS):
    return ppc.read_events(rows, compartments=["A"])


def study(doses, equations=bolus):
    with pm.Model(coords={"subject": [4, 7]}) as model:
        k = pm.Uniform("k", 0.05, 0.15, dims="subject")
        solved = ppc.ODE("pk", equations, initial={"A": 0}, params={"k": k}, doses=doses)
        pm.Deterministic("square", solved["C"] ** 2, dims=model.named_vars_to_dims["C"])
        if isinstance(doses, dict):
            pm.Deterministic("turned", solved["C"].T, dims=("record", "scenario"))
            pm.Deterministic("highest", solved["C"][-1], dims="record")
    return model


def checks(**by):
    window = {"time": slice(10, 15)}
    return [
        Plausible("C", upper=13, **by),
        Plausible("C", lower=3, where=window | {"subject": 7}, **by),
        Plausible("C", lower=2, where={"time": slice(5, 20)}, allow={"subject": 0.5}, **by),
        Plausible("C.auc", upper=40, where=window, **by),
        Plausible("C.final", lower=3.5, where={"time": slice(2, 12), "WT": 50}, **by),
        Plausible("C.before", upper=5, **by),
        Plausible("C.cumulative_auc", upper=120, **by),
        Plausible("square", upper=170, **by),
        Plausible("square.auc", upper=400, where=window, **by),
    ]


@pytest.fixture(scope="module")
def report():
    model = study({label: read().scaled(factor) for label, factor in FACTORS.items()})
    more = [Plausible("turned.max", upper=13), Plausible("highest.max", upper=39)]
    return ppc.check(model, [*checks(by="scenario"), *more], draws=100, random_seed=1)


def closed_form(report, function):
    """Of one dose's amount, time and rate constant, summed over doses, by scenario and subject."""
    k, factors = report["k"], xr.DataArray(list(FACTORS.values()), {"scenario": list(FACTORS)})
    each = [sum(function(a / 10, t, k.sel(subject=s)) for t, a in GIVEN[s]) for s in GIVEN]
    return (xr.concat(each, "subject", coords="different", compat="equals") * factors).transpose(
        ..., "scenario", "subject"
    )


def test_trajectories_and_summaries_follow_the_closed_form(report):
    assert report["C"].dims[-2:] == ("scenario", "record")
    for record, (subject, time) in enumerate(ROWS[["ID", "TIME"]].to_numpy()):
        level = closed_form(report, lambda c, t, k: c * np.exp(-k * (time - t)) * (t <= time))  # noqa: B023
        assert_allclose(report["C"][..., record], level.sel(subject=subject), rtol=1e-5)
    area = closed_form(
        report, lambda c, t, k: c / k * (np.exp(-k * (max(t, 10) - t)) - np.exp(-k * (15 - t)))
    )
    assert report["C.auc[10:15]"].dims == area.dims
    assert_allclose(report["C.auc[10:15]"], area, rtol=1e-5)
    assert_allclose(report["C.final"], report["C"][..., [5, 4]])
    peak = closed_form(report, lambda c, t, k: c * np.exp(-k * (12 - t))).sel(subject=7)
    for name in ("C.max", "turned.max"):
        assert_allclose(report[name].sel(subject=7), peak, rtol=1e-5)
    assert_allclose(report["highest.max"].sel(subject=7), peak.sel(scenario="high"), rtol=1e-5)


@pytest.mark.parametrize("label", ["low", "high"])
def test_each_scenario_is_judged_as_a_model_of_its_own(report, label):
    model = study(read(ROWS.assign(AMT=ROWS.AMT * FACTORS[label])))
    prior = report["k"].reset_coords(drop=True).to_dataset()
    quick = {"compile_kwargs": {"mode": "FAST_COMPILE"}, "progressbar": False}
    pm.compute_deterministics(prior, model=model, extend_dataset=True, **quick)
    draws = xr.DataTree.from_dict({"prior": prior})
    alone = ppc.check(draws, checks(), model=model)
    ours = report.table[report.table.index.str.endswith(f"[scenario={label}]")]
    assert ours.violations.tolist() == alone.table.violations.tolist()
    assert not report.table.unknown.any()
    assert label == "high" or (ours.violations % 100 > 0).sum() >= 5
    assert "confirmed 5 of 5" in " ".join(repr(report).split())


def test_a_panel_has_the_doses_of_its_subject_and_scenario(report):
    def marks(visual, **options):
        return report.plot("C", backend="none", **options).viz[visual]["artist"].values

    assert [own["x"].tolist() for own in marks("dose")] == [[0, 12]] * 3 + [[1]] * 3
    high, k = marks("median")[2], report["k"].sel(subject=7).values
    trough = np.quantile(30 * np.exp(-12 * k), 0.5)
    assert_allclose(high["y"][high["x"] == 12], [trough, trough + 30], rtol=0.02)
    assert len(marks("median", across="subject")) == 3


def test_a_failure_names_its_scenario_and_subject():
    def explosive(t, y, p):
        return {"A": pm.math.maximum(y.A - 250, 0) ** 2 - p.k * y.A}, {"C": y.A / 10}

    model = study({"low": read(), "high": read().scaled(3)}, explosive)
    report = ppc.check(model, [Plausible("C.final", lower=0, by="scenario")], draws=9)
    assert report.table.unknown.tolist() == [0, 9]
    assert "scenario=high, subject=7" in report.failures.to_string()


def test_scenarios_may_differ_in_covariates_parameters_and_repeats():
    def growth(t, y, p):
        return {"A": p.WT * p.gain + p.extra}

    other = ROWS.assign(WT=[1, 2, 3, 4, 5, 6], ADDL=0, II=0)
    extra = np.arange(12.0).reshape(6, 2)
    with pm.Model(coords={"scenario": ["b", "a"], "record": range(6)}):
        params = {
            "gain": {"a": 1, "b": 10},
            "extra": pm.Data("x", extra, dims=("record", "scenario")),
        }
        doses = {"a": read(), "b": read(other)}
        found = ppc.ODE("pk", growth, initial={"A": 0}, params=params, doses=doses)["A"]
    for at, (rows, gain) in enumerate([(other, 10), (ROWS, 1)]):
        lengths = rows.groupby("ID").TIME.diff().fillna(0)
        added = (rows.WT * gain + extra[:, at]) * lengths + rows.AMT + 100 * at * (rows.TIME == 20)
        assert_allclose(pm.draw(found, mode="FAST_COMPILE")[at], added.groupby(rows.ID).cumsum())


def test_one_table_is_repeated_over_any_dimensions():
    with pm.Model(coords={"fed": [0, 1], "scenario": list("abc")}) as model:
        share = xr.DataArray([[1, 2, 3], [4, 5, 6]], dims=("fed", "scenario"))
        options = {"dims": ["fed", "scenario"], "bioavailability": {"A": share}}
        ppc.ODE("pk", bolus, initial={"A": 0}, params={"k": 0}, doses=read(), **options)
    final = ppc.check(model, draws=2)["A.final"]
    assert final.dims[-3:] == ("fed", "scenario", "subject")
    assert_allclose(final[0, 0], share.values[..., None] * [200, 50])


def test_the_gradient_sums_over_scenarios():
    with study({"low": read(), "high": read().scaled(3)}) as model:
        total = model["C"][:, [2, 3]].sum()
    slope = pm.pytensorf.gradient(total, [model["k"]]).eval(
        {model["k"]: [0.1, 0.2]}, mode="FAST_COMPILE"
    )
    assert_allclose(slope, [-8 * 20 * np.exp(-0.8), -6 * 40 * np.exp(-1.2)], rtol=1e-4)


@pytest.mark.parametrize("factor", [0, 2])
def test_scaling_keeps_infusions_as_long_and_steady_states_valid(factor):
    rows = [(1, 0, 0, 5, 1, 1, 9), (1, 1, 40, 20, 0, 1, 9), (1, 1, 40, -2, 0, 1, 9)]
    rows += [(1, 2, 0, 0, 0, 0, 9)]
    events = read(pd.DataFrame(rows, columns=["ID", "TIME", "AMT", "RATE", "SS", "EVID", "DOSE"]))
    doses = {"given": events, "scaled": events.scaled(factor, columns="DOSE")}

    def equations(t, y, p):
        return {"A": -0.1 * y.A}, {"nominal": p.DOSE}

    with pm.Model():
        solved = ppc.ODE(
            "pk", equations, initial={"A": 0}, params={}, doses=doses, infusion_duration={"A": 3}
        )
    for given, scaled in pm.draw(list(solved.values()), mode="FAST_COMPILE"):
        assert given.min() > 0
        assert_allclose(scaled, factor * given, rtol=1e-5)


def test_scaling_can_keep_to_one_compartment():
    events = ppc.read_events(ROWS.assign(CMT=[1, 2, 1, 1, 1, 1]), compartments=["A", "B"])
    assert events.scaled(2, into="B")["AMT"][:2].tolist() == [100, 100]
    assert events["AMT"][:2].tolist() == [100, 50]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: read().scaled(-1), "zero or more"),
        (lambda: read().scaled("2"), "must be a number"),
        (lambda: read().scaled(2, into="B"), "go into: 'A'"),
        (lambda: read().scaled(2, columns="TIME"), "no numeric covariate"),
        (lambda: study({"a": read(), "b": read(ROWS[:4])}), "'b' has 4 rows, and 'a' has 6"),
        (lambda: study({"a": read(), "b": read(ROWS.assign(TIME=2 * ROWS.TIME))}), "TIME .* row 1"),
        (lambda: study({"a": read(), "b": []}), "only one of the two"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_vector_as_long_as_both_the_records_and_the_scenarios_is_refused():
    doses = dict.fromkeys("abcdef", read())
    with pm.Model(), pytest.raises(ValueError, match="'scenario' or 'record'"):
        ppc.ODE("pk", bolus, initial={"A": 0}, params={"k": np.ones(6)}, doses=doses)
