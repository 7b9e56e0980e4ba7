"""SciPy's solve of events against closed forms, and what `check` makes of it."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose

import ppc_bio as ppc
from ppc_bio._contract import SolveStatus
from ppc_bio.ode import engine, independent
from ppc_bio.ode._assignments import Conditional
from ppc_bio.ode.engine import Solve


@pytest.fixture
def by_scipy(solve_node, value):
    """SciPy's solution of `x' = rate`, beside a state `n` that only events change."""

    def solve(rate, x, times, *assignments, **options):
        with pm.Model():
            solved = ppc.ODE(
                "ode",
                lambda t, y, p: {"x": rate(t, y), "n": 0},
                initial={"x": x, "n": 0},
                params={},
                times=times,
                assignments=assignments,
                **options,
            )
        node = solve_node(solved["x"])
        inputs = [value(node.inputs[0])]
        results = independent(node.op).perform_batch(node, inputs, [False], 1, None, [])
        return engine.Solution(*(result[0] for result in results))

    return solve


def decay(t, y):
    return -y.x


def count(t, y, p):
    return {"n": y.n + 1}


def digit(last):
    return lambda t, y, p: {"n": 10 * y.n + last}


def test_a_state_is_topped_up_each_time_it_falls_to_a_level(by_scipy):
    top_up = (lambda t, y, p: y.x < 0.5, lambda t, y, p: {"x": 1, "n": y.n + 1})
    solved, times = by_scipy(decay, 1, [1, 5], top_up), np.array([1, 5])
    assert_allclose(solved.values, [np.exp(-(times % np.log(2))), [1, 7]], rtol=1e-6)
    assert_allclose([solved.low[0, 1], solved.high[0, 1]], [0.5, 1])


@pytest.mark.parametrize(
    ("condition", "counts"),
    [
        (lambda t, x: t >= 0.1 * 3, [0, 1, 1, 1]),
        (lambda t, x: t > 0.3, [0, 0, 1, 1]),
        (lambda t, x: t > 0, [0, 1, 1, 1]),
        (lambda t, x: pt.neq(t, 0.3), [1, 1, 2, 2]),
        (lambda t, x: pt.eq(t % 0.1, 0), [1, 4, 11, 21]),
        (lambda t, x: x >= 1, [1, 1, 1, 1]),
        (lambda t, x: (x < 0.5) & (x > 0.49999), [0, 0, 1, 1]),
    ],
)
def test_a_condition_fires_each_time_it_turns_true(by_scipy, condition, counts):
    solved = by_scipy(decay, 1, [0, 0.3, 1, 2], (lambda t, y, p: condition(t, y.x), count))
    assert solved.values[1].tolist() == counts


@pytest.mark.parametrize(("compare", "late"), [(pt.ge, 0), (pt.eq, 0), (pt.gt, 1)])
def test_a_timer_is_as_exact_as_time(by_scipy, compare, late):
    reset = (lambda t, y, p: compare(y.x, 0.3), lambda t, y, p: {"x": 0, "n": y.n + 1})
    solved = by_scipy(lambda t, y: 3, 0, [0.1, 0.7, 2], reset)
    assert (solved.values[1] + late).tolist() == [1, 7, 20]


def test_resting_on_a_threshold_is_no_crossing(by_scipy):
    solved = by_scipy(lambda t, y: 1 - y.x, 0, [1000], (lambda t, y, p: y.x >= 1, count))
    assert (solved.status, solved.values[1]) == (0, 0)


def test_priorities_persistence_and_initial_values(by_scipy):
    def after(time):
        return lambda t, y, p: t > time

    solved = by_scipy(
        decay,
        1,
        [2, 3],
        Conditional(after(2), digit(1)),
        Conditional(after(1), digit(2), delay=lambda t, y, p: 1, priority=lambda t, y, p: y.n),
        Conditional(after(2), digit(3), priority=lambda t, y, p: 2),
        Conditional(after(2), digit(4), priority=lambda t, y, p: 1),
        Conditional(lambda t, y, p: (t > 2) & (y.n < 1), digit(5), persistent=False),
        Conditional(after(-1), digit(6), initially_true=True),
    )
    assert solved.values[1].tolist() == [0, 3241]


def test_each_delayed_firing_holds_its_own_values(by_scipy):
    tick = Conditional(
        lambda t, y, p: (t % 1 >= 0.5) & (t < 2),
        update=lambda t, y, p: {"x": 10 * y.x + y.n},
        held=lambda t, y, p: {"n": pt.floor(t) + 1},
        delay=lambda t, y, p: 5 - 2 * t,
    )
    assert by_scipy(lambda t, y: 0, 0, [3, 3.5, 4.5], tick).values[0].tolist() == [0, 2, 21]


def test_a_dose_is_decided_before_its_lag(by_scipy):
    dose = ppc.Dose("x", lambda t, y, p: 1 - y.x, every=1, count=2, rate=0.5)
    solved = by_scipy(lambda t, y: 0, 0, [1.5, 9], doses=[dose], lag={"x": 0.5})
    assert_allclose(solved.values[0], [0.5, 1 + 0.75])


@pytest.mark.parametrize(("amount", "after"), [(2, [2, 0]), (lambda t, y, p: 2 - y.n, [1, 1])])
def test_a_condition_is_first_tested_after_a_fixed_dose_but_before_a_formula(
    by_scipy, amount, after
):
    solved = by_scipy(
        decay, 0, [0], (lambda t, y, p: y.x < 0.5, count), doses=[ppc.Dose("x", amount)]
    )
    assert solved.values[:, 0].tolist() == after


@pytest.mark.parametrize(("intrinsic", "rest"), [(True, [3, 1]), (False, [4, 0])])
def test_only_intrinsic_triggers_act_on_the_way_to_a_steady_state(by_scipy, intrinsic, rest):
    on_the_way = Conditional(lambda t, y, p: (y.x > 1) & (y.x < 2), count, intrinsic=intrinsic)
    solved = by_scipy(lambda t, y: 4 - y.n - y.x, 0, [0], on_the_way, equilibrate=True)
    assert_allclose(solved.values[:, 0], rest, rtol=1e-6)


@pytest.mark.parametrize(
    ("trigger", "status"),
    [
        ((lambda t, y, p: y.x < 0, lambda t, y, p: {"x": 0}), SolveStatus.ENDLESS_EVENTS),
        (
            (lambda t, y, p: y.x <= 0, lambda t, y, p: {"x": 0.1 ** (y.n + 9), "n": y.n + 1}),
            SolveStatus.ENDLESS_EVENTS,
        ),
        (
            Conditional(lambda t, y, p: y.x < 0, count, delay=lambda t, y, p: -1),
            SolveStatus.INVALID_INPUT,
        ),
    ],
)
def test_an_event_that_cannot_be_followed_fails_at_its_time(by_scipy, trigger, status):
    solved = by_scipy(lambda t, y: -1, 1, [2], trigger)
    assert solved.status == status
    assert_allclose(solved.failure_time, 1, rtol=1e-6)


def checked(equations, initial, check, **options):
    with pm.Model() as model:
        k = pm.Uniform("k", 0.8, 1.2)
        ppc.ODE("ode", equations, initial=initial, params={"k": k}, **options)
    return ppc.check(model, [check], draws=20, random_seed=1)


def ball(t, y, p):
    return {"x": y.v, "v": -10 * p.k}


def falling(t, y, p):
    return {"x": -p.k * y.x, "n": 0}


BOUNCE = (lambda t, y, p: y.x < 0, lambda t, y, p: {"v": -0.7 * y.v})
TOP_UP = (lambda t, y, p: y.x < 0.5, lambda t, y, p: {"x": 1})
AT_ZERO = {"x": 0, "n": 0}


@pytest.mark.parametrize(
    ("equations", "initial", "options"),
    [
        (
            lambda t, y, p: {"x": -np.log(2) * y.x},
            {"x": 1},
            {"times": range(5), "assignments": [TOP_UP]},
        ),
        (
            lambda t, y, p: {"x": pt.cos(t), "n": 0},
            AT_ZERO,
            {"times": [10], "assignments": [(lambda t, y, p: y.x > 1, lambda t, y, p: {"x": 9})]},
        ),
        (
            falling,
            AT_ZERO,
            {
                "times": [60],
                "doses": [ppc.Dose("x", lambda t, y, p: 1.0 * (y.x < 0.4), every=1, count=60)],
            },
        ),
        (
            lambda t, y, p: {"x": -p.k * y.x, "n": 1},
            AT_ZERO,
            {
                "times": [9],
                "doses": [ppc.Dose("x", lambda t, y, p: 1.0 * (y.n >= 6), every=3, count=3)],
                "assignments": [(lambda t, y, p: y.n >= 3, lambda t, y, p: {"x": 1})],
            },
        ),
        (ball, {"x": 1, "v": 0}, {"times": [1, 2], "assignments": [BOUNCE]}),
        (
            lambda t, y, p: {"x": p.k * pt.sqrt(1 - t), "n": 1},
            AT_ZERO,
            {"times": [1], "assignments": [(lambda t, y, p: y.x / y.n > 5, count)]},
        ),
    ],
    ids=[
        "events at the outputs",
        "grazing",
        "long chain of decisions",
        "timer",
        "bounces",
        "undefined ends",
    ],
)
def test_an_ordinary_model_with_events_is_confirmed(equations, initial, options):
    report = checked(equations, initial, ppc.Plausible("x", -1.5, 1.5), **options)
    assert report.ok
    assert "SciPy solver confirmed" in str(report)
    assert "confirmed 0 of" not in str(report)


def test_endless_events_fail_their_draws_and_cast_no_doubt():
    check = ppc.Plausible("x", lower=0)
    report = checked(ball, {"x": 1, "v": 0}, check, times=[2.5], assignments=[BOUNCE])
    ends = np.sqrt(0.2 / report["k"].values) * 1.7 / 0.3
    assert report.table.unknown.item() == (ends < 2.5).sum() > 0
    assert (report.table.violations.item(), report._results.doubts) == (0, [])


@pytest.mark.parametrize(
    "spoilt",
    [
        lambda s, own: replace(own, condition=own.condition * (s.time < 3)),
        lambda s, own: replace(own, delay=pt.constant(0.01, dtype="float64")),
    ],
    ids=["lost", "late"],
)
def test_an_event_that_the_engine_gets_wrong_is_a_disagreement(monkeypatch, spoilt):
    run = Solve.run

    def wrongly(op, *arguments, **options):
        triggers = tuple(spoilt(op.system, own) for own in op.system.triggers)
        other = Solve(replace(op.system, triggers=triggers), op.schedule)
        return run(other.replace(tolerance=op.tolerance), *arguments, **options)

    monkeypatch.setattr(Solve, "run", wrongly)
    check = ppc.Plausible("x", upper=2)
    report = checked(falling, AT_ZERO, check, times=range(5), assignments=[TOP_UP])
    assert report.table.verdict.item() == "undecided"
    assert "SOLVERS DISAGREE" in str(report)


@pytest.mark.parametrize(
    ("threshold", "verdict"), [(0.5 - 1e-5, "pass"), (0.5, "undecided"), (0.5 + 1e-5, "fail")]
)
@pytest.mark.parametrize("through_a_trigger", [False, True])
def test_a_decision_that_is_tied_with_its_threshold_is_undecided(
    threshold, verdict, through_a_trigger
):
    """One half-life after the start, a dose is given if less than the threshold is left."""

    def is_low(t, y, p):
        return y.x < threshold

    amount = (lambda t, y, p: y.n) if through_a_trigger else (lambda t, y, p: 1.0 * is_low(t, y, p))
    report = checked(
        lambda t, y, p: {"x": -np.log(2) * y.x, "n": 0},
        {"x": 1, "n": 0},
        ppc.Plausible("x", upper=1.2),
        times=[2],
        doses=[ppc.Dose("x", amount, time=1)],
        assignments=[(is_low, count)] * through_a_trigger,
    )
    assert report.table.verdict.item() == verdict


@pytest.mark.parametrize(("threshold", "verdict"), [(1, "undecided"), (1.001, "pass")])
def test_a_baseline_that_is_tied_with_a_threshold_is_undecided(threshold, verdict):
    report = checked(
        lambda t, y, p: {"x": p.k * (1 - y.x), "n": 0},
        {"x": 2, "n": 0},
        ppc.Plausible("n", upper=0.5),
        times=[1],
        equilibrate=True,
        assignments=[(lambda t, y, p: y.x > threshold, count)],
    )
    assert report.table.verdict.item() == verdict
