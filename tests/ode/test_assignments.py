"""Assignments that a condition triggers, doses decided when due, and equilibration."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import ppc_bio as ppc
from ppc_bio._contract import SolveStatus
from ppc_bio.ode._assignments import Conditional

TOP_UP = (lambda t, y, p: y.A < 25, lambda t, y, p: {"A": y.A + 75})


def decay(t, y, p):
    return {"A": -p.k * y.A}


def solved(equations=decay, coords=None, **options):
    """The values of every variable of a model without randomness, records included."""
    options = {"initial": {"A": 0}, "params": {"k": np.log(2), "scale": 1}} | options
    with pm.Model(coords=coords) as model:
        ppc.ODE("ode", equations, **options)
    values = pytensor.function([], model.deterministics, mode="FAST_COMPILE")()
    return {
        variable.name: value for variable, value in zip(model.deterministics, values, strict=True)
    }


def fired(values):
    times = values["ode@event_times"]
    return times[times < np.inf]


def test_threshold_dosing_and_its_summaries():
    values = solved(times=[0, 3, 7], doses=[ppc.Dose("A", 100)], assignments=[TOP_UP])
    assert_allclose(values["A"], [100, 50, 50], rtol=1e-5)
    assert_allclose(fired(values), [2, 4, 6], rtol=1e-5)
    assert_allclose(values["ode@low"][0], [100, 25, 25], rtol=1e-9)
    assert_allclose(values["ode@high"][0], 100, rtol=1e-9)
    assert_allclose(values["ode@auc"], (3 * 75 + 50) / np.log(2), rtol=1e-5)


def test_a_condition_that_is_true_at_the_start_fires_once():
    values = solved(times=[0, 1], assignments=[(TOP_UP[0], lambda t, y, p: {"A": y.A + 8})])
    assert_allclose(values["A"], [8, 4], rtol=1e-5)


def test_the_order_at_one_instant():
    def mark(digit):
        return lambda t, y, p: {"A": 10 * y.A + digit}

    values = solved(
        lambda t, y, p: {"A": 0},
        times=[1],
        doses=[
            ppc.Dose("A", 1000, time=1),
            ppc.Dose("A", lambda t, y, p: 9 * y.A + 5, time=1),
        ],
        assignments=[
            (lambda t, y, p: y.A > 1000, mark(4)),
            (lambda t, y, p: t >= 1, mark(2)),
            (lambda t, y, p: t >= 1, mark(3)),
            (lambda t, y, p: y.A > 100_000, mark(6)),
            (lambda t, y, p: t > 1, mark(7)),
            (1, mark(1)),
        ],
    )
    assert values["A"] == 1123456


def test_a_state_that_only_assignments_change_can_be_tested_for_equality():
    values = solved(
        lambda t, y, p: {"A": 1, "phase": 0},
        initial={"A": 0, "phase": 0},
        times=[1.5, 5],
        assignments=[
            (lambda t, y, p: (y.phase == 1) & (y.A > 2), lambda t, y, p: {"phase": t}),
            (lambda t, y, p: y.A > 1, lambda t, y, p: {"phase": 1}),
        ],
    )
    assert_allclose(values["phase"], [1, 2])


@pytest.mark.parametrize("fields", [{}, {"duration": 2.5}, {"rate": 1}])
def test_amounts_are_decided_before_their_lag_and_infusions_overlap(fields):
    times = np.array([2, 3, 4.25, 9])
    values = solved(
        lambda t, y, p: {"A": 0},
        times=times,
        doses=[ppc.Dose("A", lambda t, y, p: 2 * (t + 1), every=1, count=3, **fields)],
        lag={"A": 1.5},
        bioavailability={"A": 0.5},
    )
    starts, amounts = np.array([1.5, 2.5, 3.5]), np.array([1, 2, 3])
    lengths = amounts / fields["rate"] if "rate" in fields else fields.get("duration", 1e-9)
    assert_allclose(values["A"], np.clip((times[:, None] - starts) / lengths, 0, 1) @ amounts)


def test_a_negative_amount_fails_its_draw():
    dose = ppc.Dose("A", lambda t, y, p: 1.5 - t, every=1, count=5)
    values = solved(times=[1, 4], doses=[dose])
    assert (values["ode@status"], values["ode@failure_time"]) == (SolveStatus.INVALID_INPUT, 2)


def neutrophils(t, y, p):
    return {"A": -0.5 * y.A, "anc": 0.3 * (p.base * pm.math.exp(-p.slope * y.A) - y.anc)}


HOLD = [
    (lambda t, y, p: y.anc < 1, lambda t, y, p: {"scale": 0}),
    (lambda t, y, p: y.anc > p.resume, lambda t, y, p: {"scale": 1}),
]


def held_doses(base, slope, resume, amount, times):
    """The same protocol, a day at a time, with SciPy's event location."""
    y, scale, found = np.array([0.0, base]), 1, [base]
    for day in range(times[-1]):
        y, t = y + np.array([amount * scale, 0]), day
        while t < day + 1:

            def limit(t, y, scale=scale):
                return y[1] - (1 if scale else resume)

            limit.terminal, limit.direction = True, -1 if scale else 1
            part = solve_ivp(
                lambda t, y: [-0.5 * y[0], 0.3 * (base * np.exp(-slope * y[0]) - y[1])],
                (t, day + 1),
                y,
                events=limit,
                rtol=1e-10,
                atol=1e-12,
                max_step=0.2,
            )
            t, y, scale = part.t[-1], part.y[:, -1], 1 - scale if part.status else scale
        found.append(y[1])
    return np.array(found)[times]


def test_doses_held_and_resumed_agree_with_scipy_for_subjects_and_scenarios():
    times, bases = [0, 7, 14, 21], [3.0, 4.0, 6.0]
    values = solved(
        neutrophils,
        {"subject": range(3)},
        initial={"A": 0, "anc": 0},
        params={"base": bases, "slope": 0.02, "resume": 1.5, "scale": 1},
        times=times,
        dims="subject",
        doses={
            mg: [ppc.Dose("A", lambda t, y, p, mg=mg: mg * p.scale, every=1, count=21)]
            for mg in (10, 100)
        },
        assignments=HOLD,
        equilibrate=True,
    )
    expected = [[held_doses(base, 0.02, 1.5, mg, times) for base in bases] for mg in (10, 100)]
    assert_allclose(values["anc"], expected, rtol=1e-5)
    counts = (values["ode@event_times"] < np.inf).sum(axis=0)
    assert (counts[0] == 1).all()
    assert (counts[1] > 3).all()


@pytest.mark.parametrize("fields", [{}, {"duration": 1.3}, {"rate": 70}])
def test_gradients_agree_with_finite_differences(fields):
    x = pt.tensor(shape=(6,))
    with pm.Model():
        result = ppc.ODE(
            "ode",
            neutrophils,
            initial={"A": 0, "anc": 1},
            params={"base": x[0], "slope": x[1], "resume": x[2], "scale": 1, "mg": x[3]},
            times=[3.3, 9.1, 20],
            doses=[
                ppc.Dose(
                    "A", lambda t, y, p: p.mg * p.scale * y.anc + t, every=x[4], count=15, **fields
                )
            ],
            lag={"A": x[5]},
            assignments=[HOLD[0], (HOLD[1][0], lambda t, y, p: {"scale": 1 / (1 + t / 50)})],
            equilibrate=True,
            rtol=1e-10,
        )
    total = (result["anc"] + 0.01 * result["A"]).sum()
    value, gradient = (
        pytensor.function([x], y, mode="FAST_COMPILE") for y in (total, pt.grad(total, x))
    )
    at = np.array([4, 0.03, 1.5, 50, 1.1, 0.35])
    moves = 1e-6 * np.diag(at)
    assert_allclose(
        gradient(at), [value(at + m) - value(at - m) for m in moves] / (2e-6 * at), rtol=1e-4
    )


def test_equilibration_starts_from_the_baseline_and_precedes_assignments():
    values = solved(
        lambda t, y, p: {"A": p.scale - p.k * y.A},
        times=[0, 1],
        assignments=[
            (0, lambda t, y, p: {"scale": 0}),
            (lambda t, y, p: y.A < 0.1, lambda t, y, p: {"k": 9}),
        ],
        equilibrate=True,
    )
    assert_allclose(values["A"], np.array([1, 0.5]) / np.log(2), rtol=1e-5)
    assert values["ode@low"][0, 0] == values["A"][0]


def test_no_steady_state_fails_the_draw():
    values = solved(lambda t, y, p: {"A": p.k}, times=[0, 1], equilibrate=True)
    assert values["ode@status"] == SolveStatus.NO_STEADY_STATE


def test_assignments_begin_after_a_steady_state_sets_in():
    values = solved(
        times=[0, 1, 2],
        doses=[ppc.Dose("A", 30, every=1, steady_state=True)],
        assignments=[(lambda t, y, p: y.A < 40, lambda t, y, p: {"k": 0})],
    )
    assert_allclose(values["A"], [60, 40, 40], rtol=1e-5)


def test_an_event_table_equilibrates_and_triggers_anew_after_a_reset():
    table = pd.DataFrame(
        {
            "ID": [1, 1, 1, 1, 2, 2],
            "TIME": [0, 1, 0, 1, 5, 6],
            "EVID": [1, 0, 4, 0, 0, 0],
            "AMT": [8, 0, 16, 0, 0, 0],
            "CMT": 1,
            "BASE": [2, 2, 4, 4, 20, 20],
        }
    )
    values = solved(
        lambda t, y, p: {"A": p.k * (p.BASE - y.A)},
        doses=ppc.read_events(table),
        assignments=[(lambda t, y, p: y.A > 5, lambda t, y, p: {"A": y.A + 2})],
        equilibrate=True,
    )
    assert_allclose(values["A"], [12, 7, 22, 13, 22, 21], rtol=1e-5)


def test_units_reach_conditions_delays_and_amounts():
    units = {"time": "h", "dose": "mg", "A": "ug", "k": "1/h", "extra": "g", "limit": "mg"}
    values = solved(
        params={"k": 0, "extra": 0.002, "limit": 2.5, "wait": 30},
        units=units | {"wait": "min"},
        times=[0, 1, 1.4, 1.6],
        doses=[ppc.Dose("A", lambda t, y, p: 1), ppc.Dose("A", lambda t, y, p: p.extra, time=1)],
        assignments=[
            Conditional(
                lambda t, y, p: p.limit < y.A,
                held=lambda t, y, p: {"A": p.limit},
                delay=lambda t, y, p: p.wait,
            )
        ],
    )
    assert_allclose(values["A"], [1000, 3000, 3000, 2500])


def test_a_check_sees_both_sides_of_a_jump_and_counts_endless_events():
    with pm.Model() as model:
        restitution = pm.Uniform("e", 0.2, 0.9)
        ppc.ODE(
            "ball",
            lambda t, y, p: {"h": y.v, "v": -2},
            initial={"h": 1, "v": 0},
            params={},
            times=[0, 3],
            assignments=[(lambda t, y, p: y.h < 0, lambda t, y, p: {"v": -restitution * y.v})],
        )
    checks = [ppc.Plausible("v", upper=1.5), ppc.Plausible("h", lower=0)]
    report = ppc.check(model, checks, draws=200, random_seed=1)
    e = report["e"].values.ravel()
    assert report.table.violations.tolist() == [(e > 0.75).sum(), 0]
    assert report.failures.reason.unique().tolist() == ["endless events"]
    assert len(report.failures) == (e < 0.5).sum()


def test_a_window_ends_on_either_side_of_an_event():
    with pm.Model() as model:
        ppc.ODE(
            "ode",
            decay,
            initial={"A": 1},
            params={"k": pm.Uniform("k", 0.1, 0.2)},
            times=[0, 2, 4],
            assignments=[(lambda t, y, p: t >= 2, lambda t, y, p: {"A": 5})],
        )
    checks = [
        ppc.Plausible("A", lower=2, where={"time": slice(2, 4)}),
        ppc.Plausible("A", upper=2, where={"time": slice(0, 1.9)}),
        ppc.Plausible("A", upper=2, where={"time": slice(0, 2.1)}),
    ]
    assert ppc.check(model, checks, draws=20, random_seed=1).table.violations.tolist() == [0, 0, 20]


@pytest.mark.parametrize(
    ("assignments", "error", "message"),
    [
        (TOP_UP, TypeError, "list of pairs"),
        ([(TOP_UP[0], {"A": 1})], TypeError, "list of pairs"),
        ([(lambda t, y, p: y.A - 1, TOP_UP[1])], TypeError, "Return a comparison"),
        ([(lambda y: y.A < 1, TOP_UP[1])], TypeError, r"condition takes \(y\)"),
        ([(lambda t, y, p: 1 < y.A < 2, TOP_UP[1])], TypeError, "Python `if`"),
        ([(TOP_UP[0], lambda t, y, p: 0)], TypeError, "Return a dict"),
        ([(TOP_UP[0], lambda t, y, p: {"Scale": 0})], ValueError, "Did you mean 'scale'"),
        ([(lambda t, y, p: y.A == 1, TOP_UP[1])], NotImplementedError, "the state 'A'"),
    ],
)
def test_a_faulty_assignment_is_refused(assignments, error, message):
    with pytest.raises(error, match=message):
        solved(times=[1], assignments=assignments)


def test_a_steady_state_needs_a_fixed_amount():
    with pytest.raises(ValueError, match="endless equal doses"):
        ppc.Dose("A", lambda t, y, p: 1, every=1, steady_state=True)
