"""Triggers in the stepper: crossings, the queue of firings, and sensitivities."""

import numpy as np
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq

from ppc_bio._contract import SolveStatus
from ppc_bio.ode.engine import Solve, Trigger

ENDLESS = SolveStatus.ENDLESS_EVENTS


def number(value):
    return pt.constant(float(value), dtype="float64")


def still(t, y, p):
    return [0] * len(y)


def fired(solution):
    times = solution.event_times[..., 0]
    return times[times < np.inf]


def ball(t, y, p):
    return [y[1], -p[0]]


def bounce(t, y, p):
    return [Trigger(y[0] <= p[2], {y[1]: -p[1] * y[1]})]


def ball_height(times, g, e, drop=1.0):
    first = np.sqrt(2 * drop / g)
    speeds = g * first * e ** np.arange(1, 400)
    bounces = first + np.r_[0, np.cumsum(2 * speeds / g)]
    k = np.searchsorted(bounces, times) - 1
    since = times - bounces[k]
    return np.where(k < 0, drop - g * times**2 / 2, speeds[k] * since - g * since**2 / 2), bounces


@pytest.mark.parametrize("floor", [0.0, 1.0, -50.0])
def test_a_ball_bounces_as_in_closed_form(engine, floor):
    times = np.linspace(0, 3.9, 14)
    solution = engine.run(ball, times, [floor + 1, 0], [9.81, 0.8, floor], triggers=bounce)
    heights, bounces = ball_height(times, 9.81, 0.8)
    assert_allclose(solution.values[0] - floor, heights, atol=1e-8)
    assert_allclose(fired(solution), bounces[bounces < 3.9], rtol=1e-8)
    assert solution.low[0].min() == pytest.approx(floor, abs=1e-9)
    assert solution.first_negative[:, 0].tolist() == [np.inf if floor >= 0 else 0, 0]
    speed = np.sqrt(2 * 9.81)
    assert_allclose([solution.low[1].min(), solution.high[1].max()], [-speed, 0.8 * speed])
    assert solution.auc[1, 0] == pytest.approx(heights[-1] - 1, abs=1e-8)


@pytest.mark.parametrize("floor", [0.0, 1.0, -50.0])
@pytest.mark.parametrize("end", [100.0, 1e6])
def test_a_ball_fails_where_its_bounces_accumulate(engine, floor, end):
    e = np.array([1e-3, 0.1, 0.5, 0.8, 0.95])
    solution = engine.run(ball, [end], [floor + 1, 0], [9.81, e, floor], triggers=bounce)
    assert_array_equal(solution.status, ENDLESS)
    assert_allclose(solution.failure_time[:, 0], np.sqrt(2 / 9.81) * (1 + e) / (1 - e), rtol=2e-2)


def test_a_small_elastic_ball_bounces_for_long(engine):
    solution = engine.run(ball, [300.0], [1e-2, 0], [9.81, 1, 0], triggers=bounce)
    period = 2 * np.sqrt(2e-2 / 9.81)
    since = (300 + period / 2) % period - period / 2
    assert solution.values[0, 0] == pytest.approx(1e-2 - 9.81 * since**2 / 2, rel=1e-4)


def thermostat(t, y, p):
    return [Trigger(y[0] > p[2], {p[0]: number(0)}), Trigger(y[0] < p[1], {p[0]: number(30)})]


@pytest.mark.parametrize("k", [1.0, 1e-4])
def test_a_thermostat_cycles_and_without_hysteresis_chatters(engine, k):
    solution = engine.run(
        lambda t, y, p: [p[3] * (p[0] - y[0])],
        [10 / k],
        [10],
        [0, np.array([18, 22]), 22, k],
        triggers=thermostat,
    )
    first, fall, rise = np.log(20 / 8), np.log(22 / 18), np.log(12 / 8)
    expected = np.cumsum([0, first, *[fall, rise] * 20])
    assert_allclose(solution.event_times[0, :25, 0] * k, expected[:25], rtol=1e-5)
    assert solution.high[0, 0, 0] == pytest.approx(22, rel=1e-10)
    assert solution.status[:, 0].tolist() == [0, ENDLESS]
    assert solution.failure_time[1, 0] * k == pytest.approx(first, rel=1e-5)


@pytest.mark.parametrize(
    ("rate", "triggers", "time"),
    [
        (-1, lambda t, y, p: [Trigger(y[0] < 0, {y[0]: number(0)})], 1),
        (1, lambda t, y, p: [Trigger(y[0] > 2, {y[0]: 2 - p[0], p[0]: p[0] / 10})], 1 + 10 / 9),
        (0, lambda t, y, p: [Trigger(t >= y[0], {y[0]: t + p[0], p[0]: p[0] / 2})], 3),
        (0, lambda t, y, p: [Trigger(t >= p[1], {p[1]: t + p[0], p[0]: p[0] / 10})], 1 + 10 / 9),
        (
            0,
            lambda t, y, p: [
                Trigger((t > 2) & (y[0] > 0), {y[0]: -y[0]}),
                Trigger(y[0] < 0, {y[0]: -y[0]}),
            ],
            2,
        ),
    ],
    ids=["clamp", "resets", "state as alarm", "parameter as alarm", "cascade"],
)
def test_events_without_end_fail(engine, rate, triggers, time):
    solution = engine.run(lambda t, y, p: [rate], [0.5, 5], [1], [1, 1], triggers=triggers)
    assert solution.status == ENDLESS
    assert solution.failure_time == pytest.approx(time, rel=1e-6)
    assert np.isnan(solution.values[0]).tolist() == [False, True]


def test_a_brief_crossing_inside_one_step_fires(engine):
    def triggers(t, y, p):
        count = {y[1]: y[1] + 1}
        return [
            Trigger((y[0] > 5) & (y[0] < 5 + 1e-4), count),
            Trigger(pt.exp(-(((y[0] - 7) / 1e-3) ** 2)) > 0.5, count),
            Trigger(pt.sin(t) > 0.99999, count),
        ]

    solution = engine.run(lambda t, y, p: [1, 0], [10], [0, 0], triggers=triggers)
    peak = np.arcsin(0.99999)
    assert_allclose(fired(solution), [peak, 5, 7 - 1e-3 * np.log(2) ** 0.5, peak + 2 * np.pi])
    assert solution.values[1, 0] == 4


def test_a_crossing_just_after_each_dose_is_no_chatter(engine):
    solution = engine.run(
        lambda t, y, p: [1, 0],
        [99.5],
        [0, 0],
        triggers=lambda t, y, p: [
            Trigger(pt.eq(t % 1, 0), {y[0]: number(0)}),
            Trigger(y[0] > 0, {y[1]: y[1] + 1}),
        ],
    )
    assert solution.values[1, 0] == 100


@pytest.mark.parametrize("level", [1e-3, 1e-9, 1e-40])
def test_thresholds_far_below_a_state_s_peak_are_timed(engine, level):
    solution = engine.run(
        lambda t, y, p: [-y[0], *(y[k] - y[k + 1] for k in range(7))],
        [200],
        [1] + [0] * 7,
        [level],
        triggers=lambda t, y, p: [Trigger(y[7] > p[0]), Trigger(y[0] < p[0], {y[0]: number(0)})],
    )
    rise = brentq(lambda t: 7 * np.log(t) - t - np.log(5040 * level), 1e-9, 7, xtol=1e-15)
    assert_allclose(fired(solution), [rise, -np.log(level)], rtol=1e-5)
    assert (solution.status, solution.values[0, 0]) == (0, 0)


def test_a_state_that_rests_on_a_threshold_does_not_fire(engine):
    solution = engine.run(
        lambda t, y, p: [50 * (1 - y[0])],
        [1000],
        [0],
        triggers=lambda t, y, p: [Trigger(y[0] > 1, {y[0]: number(0)})],
    )
    assert (solution.status, fired(solution).size) == (0, 0)


@pytest.mark.parametrize(
    ("condition", "counts"),
    [
        (lambda t: t >= 2, [0, 0, 1, 1, 1]),
        (lambda t: t > 2, [0, 0, 0, 1, 1]),
        (lambda t: t >= 4, [0, 0, 0, 0, 1]),
        (lambda t: t > 0, [0, 1, 1, 1, 1]),
        (lambda t: t <= 0, [1, 1, 1, 1, 1]),
        (lambda t: t < 0, [0, 0, 0, 0, 0]),
        (lambda t: pt.eq(t, 2), [0, 0, 1, 1, 1]),
        (lambda t: pt.neq(t, 2), [1, 1, 1, 2, 2]),
        (lambda t: (t >= 1.5) & (t <= 1.5), [0, 0, 1, 1, 1]),
        (lambda t: pt.eq(t % 0.5, 0), [1, 3, 5, 7, 9]),
        (lambda t: t % 2 > 1, [0, 0, 1, 1, 2]),
        (lambda t: t > np.inf, [0, 0, 0, 0, 0]),
    ],
)
def test_comparisons_with_time_are_exact(engine, condition, counts):
    solution = engine.run(
        still, range(5), [0], triggers=lambda t, y, p: [Trigger(condition(t), {y[0]: y[0] + 1})]
    )
    assert solution.values[0].tolist() == counts


@pytest.mark.parametrize(
    ("rate", "start", "trigger", "counts"),
    [
        (1, 0, lambda t, x: (x >= 1, 0 * x), range(8)),
        (1, 0, lambda t, x: (x > 1, 0 * x), [0, *range(7)]),
        (0.1, 0, lambda t, x: (pt.eq(x, 0.3), 0 * x), [0, 0, 0, 1, 1, 1, 2, 2]),
        (-1 / 3, 1, lambda t, x: (x <= 0, x + 1), [0, 0, 0, 1, 1, 1, 2, 2]),
        (0, 0, lambda t, x: (t - x >= 2, t), [0, 0, 1, 1, 2, 2, 3, 3]),
        (1, 1e6, lambda t, x: (x > 1e6, x), [0] + [1] * 7),
    ],
)
def test_a_timer_is_as_exact_as_the_time(engine, rate, start, trigger, counts):
    def triggers(t, y, p):
        condition, new = trigger(t, y[0])
        return [Trigger(condition, {y[0]: new, y[1]: y[1] + 1})]

    solution = engine.run(
        lambda t, y, p: [p[0], 0], range(8), [start, 0], [rate], triggers=triggers
    )
    assert solution.values[1].tolist() == list(counts)


@pytest.mark.parametrize(
    "condition",
    [lambda t, x: x > 1, lambda t, x: x < 1, lambda t, x: (t > 60) & (x > 1)],
)
def test_noise_does_not_decide_a_threshold_at_the_baseline(engine, condition):
    solution = engine.run(
        lambda t, y, p: [p[0] * (1 - y[0])],
        [engine.row("equilibrate"), 100],
        [0.5],
        [np.linspace(0.8, 1.2, 40)],
        triggers=lambda t, y, p: [Trigger(condition(t, y[0]))],
    )
    assert fired(solution).size == 0


def test_a_solve_of_one_instant_has_its_events(engine):
    solution = engine.run(
        still,
        [0],
        [0],
        triggers=lambda t, y, p: [
            Trigger(t >= 0, {y[0]: y[0] + 1}),
            Trigger(t > 0, {y[0]: y[0] + 10}),
            Trigger(t >= 0, {y[0]: y[0] + 100}, initially_true=True),
        ],
    )
    assert solution.values[0, 0] == 1


def test_delayed_firings_overlap_and_keep_their_own_values(engine):
    def triggers(t, y, p):
        tick = (t % 1 > 0.5) & (t < 3)
        return [
            Trigger(tick, {y[1]: 10 * y[1] + p[0]}, {p[0]: pt.floor(y[0]) + 1}, 10 - 2 * y[0]),
            Trigger(tick, {y[2]: y[2] + 1}, delay=0.3 * y[0], persistent=False),
        ]

    solution = engine.run(lambda t, y, p: [1, 0, 0], [10], [0, 0, 0], [0], triggers=triggers)
    assert solution.values[1:, 0].tolist() == [321, 2]
    assert_allclose(fired(solution), [0.65, 1.95, 7.5, 8.5, 9.5])


def test_priorities_are_evaluated_before_each_execution(engine):
    def triggers(t, y, p):
        def mark(digit):
            return {y[0]: 10 * y[0] + digit}

        return [
            Trigger(t > 2, mark(1)),
            Trigger(t > 2, mark(2), priority=number(2)),
            Trigger(t > 1, mark(3), delay=number(1), priority=y[0]),
            Trigger(t > 2, mark(4), priority=number(3)),
            Trigger((t > 2) & (y[0] < 1), mark(5), priority=number(1), persistent=False),
            Trigger(y[0] > 40, mark(6), priority=number(9)),
        ]

    assert engine.run(still, [2, 3], [0], triggers=triggers).values[0].tolist() == [0, 43621]


@pytest.mark.parametrize(
    ("trigger", "status"),
    [
        (lambda t, y: Trigger(t > 1, delay=number(-1)), SolveStatus.INVALID_INPUT),
        (lambda t, y: Trigger(t > 1, {y: pt.log(-y)}), SolveStatus.UNDEFINED_EQUATIONS),
        (lambda t, y: Trigger(t > 1, priority=pt.log(-y)), SolveStatus.UNDEFINED_EQUATIONS),
        (lambda t, y: Trigger(pt.sqrt(2 - t) > 5), SolveStatus.UNDEFINED_EQUATIONS),
        (lambda t, y: Trigger(t % 1e-3 > 5e-4, delay=number(2)), SolveStatus.STEP_LIMIT),
        (lambda t, y: Trigger(t > 1, {y: pt.log(-y)}, delay=number(np.inf)), SolveStatus.OK),
    ],
)
def test_a_firing_that_cannot_be_made_fails(engine, trigger, status):
    solution = engine.run(still, [3], [1], triggers=lambda t, y, p: [trigger(t, y[0])])
    assert solution.status == status


def test_only_intrinsic_triggers_act_during_equilibration(engine):
    def triggers(t, y, p):
        return [
            Trigger(y[0] > 3, {p[0]: number(4)}, intrinsic=True),
            Trigger(y[0] < 2, {p[0]: number(100)}),
            Trigger(t > 0, {y[0]: y[0] + 1}, intrinsic=True),
        ]

    rows = [engine.row("equilibrate"), 0, 1]
    solution = engine.run(lambda t, y, p: [p[0] - y[0]], rows, [0], [10], triggers=triggers)
    assert_allclose(solution.values[0], [4, 4 + np.exp(-1)], rtol=1e-6)
    assert_allclose(fired(solution), [0], atol=1e-12)


@pytest.mark.parametrize(
    ("row", "trigger", "message"),
    [
        ({"action": "advance"}, lambda t, y: Trigger(pt.eq(y[0], 1)), "== or !="),
        ({"action": "advance"}, lambda t, y: Trigger(pt.eq(t * t, 2)), "function of time"),
        ({"action": "dose", "target": 1, "rate": 1}, lambda t, y: Trigger(y[1]), "== or !="),
        (
            {"action": "dose", "ss": 1, "interval": 1},
            lambda t, y: Trigger(y[0] > 1, intrinsic=True),
            "steady-state dose",
        ),
        (
            {"action": "equilibrate"},
            lambda t, y: Trigger(y[0] > 1, delay=number(1), intrinsic=True),
            "Equilibration",
        ),
    ],
)
def test_what_cannot_be_followed_is_refused(engine, row, trigger, message):
    with pytest.raises(NotImplementedError, match=message):
        engine.run(
            lambda t, y, p: [-y[0], 0],
            [engine.row(**row), 1],
            [2, 0],
            triggers=lambda t, y, p: [trigger(t, y)],
        )


def test_a_draw_does_not_depend_on_its_neighbours(engine):
    """Stiff and other draws trade lanes while they have firings queued."""

    def solved(k):
        return engine.run(
            lambda t, y, p: [1 - p[0] * (y[0] - y[1]), p[0] * (y[0] - y[1]) - 0.1 * y[1]],
            [2, 9],
            [0, 0],
            [k],
            triggers=lambda t, y, p: [Trigger(y[1] > 1, held={y[0]: -y[0] / 9}, delay=y[0] / 5)],
        )

    rates = 10 ** np.random.default_rng(1).uniform(0, 6, 100)
    together, alone = solved(rates), solved(rates[57:58])
    assert_array_equal(together.status, 0)
    for many, one in zip(together, alone, strict=True):
        assert_array_equal(many[57:58], one)


def decay(t, y, p):
    return [p[0] - p[1] * y[0], y[0] - 0.3 * y[1], y[0] * y[1]]


@pytest.mark.parametrize(
    ("equations", "triggers", "rows", "inputs"),
    [
        (ball, bounce, [], [1.2, 0.1, 9.81, 0.93, 0.2]),
        (
            ball,
            lambda t, y, p: [*bounce(t, y, p), Trigger(y[0] > p[2], {p[0]: p[0] - t / 9})],
            [],
            [1.2, 0.1, 9.81, 0.93, 0.2],
        ),
        (
            lambda t, y, p: [p[0], y[0] - y[1]],
            lambda t, y, p: [
                Trigger(y[0] >= p[1], {y[0]: y[1] / 3}),
                Trigger(y[1] > y[0], {y[1]: 0.9 * y[1] - t / 9}),
            ],
            [],
            [0.2, 0.1, 1.1, 1.3],
        ),
        (decay, thermostat, [], [10, 1, 30, 0.9, 22]),
        (
            decay,
            lambda t, y, p: [
                Trigger(y[0] > p[2], {y[0]: y[0] * t / 9}, {y[1]: y[1] * y[0] + t}, y[1] / 7),
                Trigger(y[0] < 0.9, {p[1]: p[1] * y[1] / 3}, initially_true=True),
            ],
            [],
            [0.2, 1, 3, 0.9, 2],
        ),
        (
            decay,
            lambda t, y, p: [
                Trigger(t > p[2], {y[0]: y[0] + t}, delay=p[1] / 2),
                Trigger(t >= p[3], {y[1]: y[1] / 2}),
                Trigger(t % p[4] < 0.1, {p[0]: p[0] * 0.9}),
            ],
            [],
            [0.2, 1, 3, 0.9, 1.5, 1.5, 1.1],
        ),
        (
            lambda t, y, p: [-p[0] * y[0], -p[1] * y[1]],
            lambda t, y, p: [Trigger(y[k] < 0.5, {y[k]: number(1)}) for k in range(2)],
            [],
            [1, 1, 0.8, 0.8],
        ),
        (
            decay,
            lambda t, y, p: [Trigger(y[0] > p[2], {y[1]: y[1] + y[0] * t})],
            [{"action": "dose", "amount": 4, "lag": [5], "interval": [6], "count": 3}],
            [0.2, 1, 0.3, 0.9, 3, 0.4, 1.7],
        ),
        (
            decay,
            lambda t, y, p: [Trigger(y[0] > p[2], {p[0]: p[0] * y[1]}, intrinsic=True)],
            [{"action": "equilibrate"}, {"action": "dose", "target": 1, "amount": 1}],
            [0.2, 1, 3, 0.9, 2],
        ),
    ],
    ids=["ball", "rebound", "timer", "thermostat", "delay", "tie", "crossings", "dose", "rest"],
)
def test_sensitivities_agree_with_finite_differences(engine, equations, triggers, rows, inputs):
    n_params = len(inputs) - 2 - 2 * any("lag" in row for row in rows)
    system = engine.system(equations, 2, n_params, triggers=triggers)
    schedule = engine.schedule([*(engine.row(**row) for row in rows), 1.3, 2.9, 5])
    op, x = Solve(system, schedule, rtol=1e-11), np.array([inputs], dtype=float)
    assert op.run(x)["status"] == 0
    found = op.replace(directions=tuple(range(x.size))).run(x, ("values",))["values"]
    moves = 1e-6 * np.eye(x.size)[:, None]
    expected = (op.run(x + moves)["values"] - op.run(x - moves)["values"]) / 2e-6
    assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
