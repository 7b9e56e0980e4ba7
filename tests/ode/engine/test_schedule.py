"""Doses, steady states, resets and assignments, against superposition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ppc_bio._contract import SolveStatus
from ppc_bio.ode.engine import Solve

pytestmark = pytest.mark.usefixtures("both_ways")


def decay(t, y, p):
    return [-p[0] * y[0]]


def with_area(t, y, p):
    return [-p[0] * y[0], y[0]]


def superposed(times, starts, amount, duration=0.0, k=0.1):
    since = np.subtract.outer(times, starts)
    if not duration:
        return amount * np.where(since >= 0, np.exp(-k * np.abs(since)), 0).sum(axis=-1)
    infused, after = np.clip(since, 0, duration), np.maximum(since - duration, 0)
    return (amount / duration / k * -np.expm1(-k * infused) * np.exp(-k * after)).sum(axis=-1)


def test_short_infusions_before_a_single_output(engine):
    rows = [engine.row("dose", amount=10, duration=0.05, interval=12, count=3), 30]
    assert_allclose(engine.run(decay, rows, [0], [0.1]).values[0], 7.65811, rtol=2e-6)


def test_rows_at_one_time_apply_in_order(engine):
    dose = engine.row("dose", 12, amount=10)
    solution = engine.run(decay, [12, dose, 12, dose, 12, 12], [10], [0.1])
    assert_allclose(solution.values[0], 3.01194 + np.array([0, 10, 20, 20]), rtol=2e-6)


def test_added_doses_precede_an_output_at_the_same_time_but_for_round_off(engine):
    rows = [engine.row("dose", amount=1, interval=0.1, count=9), 0.3, 0.6, 0.7]
    assert_array_equal(engine.run(decay, rows, [0], [0]).values[0], [4, 7, 8])


def test_overlapping_infusions_add_and_bioavailability_scales_the_duration(engine):
    t = np.arange(0.25, 60)
    dose = engine.row("dose", amount=100, rate=5, bioavailability=0.7, lag=1, interval=6, count=5)
    solution = engine.run(decay, [dose, *t], [0], [0.1])
    assert_allclose(solution.values[0], superposed(t, 1 + 6 * np.arange(5), 70, 14), rtol=2e-6)
    assert_allclose(solution.rate[0, 14] + 0.1 * solution.values[0, 14], 15)


def test_many_doses_at_random_times(engine):
    delays = np.random.default_rng(0).uniform(0, 100, 300)
    rows = [*(engine.row("dose", amount=1, delay=[2 + k]) for k in range(300)), 50, 90]
    solution = engine.run(decay, rows, [0], [0.1], delays)
    assert_allclose(solution.values[0], superposed([50, 90], delays, 1), rtol=2e-6)


@pytest.mark.parametrize("k", [1e-4, 0.1, 30])
@pytest.mark.parametrize(("lag", "duration"), [(0, 0), (2, 0), (0, 3), (10, 5), (2, 31), (0, 12)])
def test_steady_state(engine, k, lag, duration):
    t = np.array([0, 1, 2, 2.5, 11, 13, 25, 50])
    dose = engine.row("dose", amount=10, interval=12, lag=lag, duration=duration, ss=1, count=2)
    solution = engine.run(with_area, [dose, *t], [7, 0], [k])
    expected = superposed(t, lag + 12 * np.arange(-30_000, 2), 10, duration, k)
    assert_allclose(solution.values[0], expected, rtol=1e-5, atol=1e-9)
    assert solution.values[1, 0] == 0


def test_steady_state_replaces_or_adds(engine):
    earlier = engine.row("dose", amount=50, duration=10, interval=8, count=3)
    regimen = superposed(7, 5 - 12 * np.arange(300), 10)
    for ss, kept in [(1, 0), (2, superposed(7, [0], 50, 10))]:
        rows = [earlier, engine.row("dose", 5, amount=10, interval=12, ss=ss), 7]
        assert_allclose(engine.run(decay, rows, [0], [0.1]).values[0], regimen + kept, rtol=1e-5)


def test_steady_state_with_two_slow_compartments(engine):
    matrix = np.array([[-0.012, 0.001], [0.002, -0.001]])
    rows = [engine.row("dose", amount=1, interval=12, ss=1), 0]
    solution = engine.run(lambda t, y, p: list(matrix @ np.array(y)), rows, [0, 0])
    rates, vectors = np.linalg.eig(matrix)
    expected = vectors @ (np.linalg.inv(vectors)[:, 0] / -np.expm1(12 * rates))
    assert_allclose(solution.values[:, 0], expected, rtol=1e-5)


def test_constant_infusion_at_steady_state_ends_at_its_row(engine):
    solution = engine.run(with_area, [engine.row("dose", rate=2, ss=1), 0, 10], [0, 0], [0.1])
    assert_allclose(solution.values[0], [20, 20 / np.e], rtol=2e-6)


def test_no_steady_state(engine):
    def saturable(t, y, p):
        return [-p[0] * y[0] / (1 + y[0])]

    rows = [1, engine.row("dose", 3, amount=10, interval=12, lag=[2], ss=1), 4]
    solution = engine.run(saturable, rows, [0], [[2, 2, 0.8, 0, -1]], [[0, 12, 0, 0, 0]])
    assert_array_equal(solution.status[:, 0], [0, *[SolveStatus.NO_STEADY_STATE] * 4])
    assert_array_equal(solution.failure_time[1:, 0], 3)
    assert_array_equal(solution.values[1:, 0], [[0, np.nan]] * 4)


def test_equilibration_with_a_conservation_law_and_an_end_product(engine):
    def equations(t, y, p):
        binding = p[0] * y[0] * y[1] - p[1] * y[2]
        return [-binding, -binding, binding, -p[2] * y[3], p[2] * y[3]]

    speed = 10.0 ** np.arange(-6, 7)
    rows = [engine.row("equilibrate"), 0]
    solution = engine.run(equations, rows, [2, 2, 0, 3, 0], [speed, speed, speed[::-1]])
    assert_allclose(solution.values[..., 0], [[1, 1, 1, 0, 3]] * 13, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("equations", [lambda t, y, p: [1, 0], lambda t, y, p: [y[1], -y[0]]])
def test_no_equilibrium(engine, equations):
    solution = engine.run(equations, [engine.row("equilibrate"), 0], [1, 1])
    assert solution.status[0] == SolveStatus.NO_STEADY_STATE


def test_reset_cancels_doses_and_restarts_time(engine):
    dose = engine.row("dose", amount=10, duration=8, interval=3, count=9)
    rows = [dose, 5, engine.row("reset", 1), 1, 11]
    assert_allclose(engine.run(decay, rows, [2], [0.1]).values[0, 1:], [2, 2 / np.e], rtol=2e-6)


def test_set_and_assign(engine):
    def assignments(t, y, p):
        return [{y[0]: p[0] * t, p[0]: y[0]}]

    rows = [engine.row("assign", delay=3), 1, engine.row("set", amount=2), 2, 3, 4]
    solution = engine.run(lambda t, y, p: [p[0]], rows, [0], [1], assignments=assignments)
    assert_allclose(solution.values[0], [1, 3, 6, 11])


@pytest.mark.parametrize(
    "field", ["amount", "rate", "duration", "interval", "lag", "bioavailability", "delay"]
)
def test_a_negative_dose_field_is_invalid(engine, field):
    rows = [1, engine.row("dose", 2, **{"amount": 1, field: [2]}), 3]
    solution = engine.run(decay, rows, [1], [0], [[-1, 1]])
    assert_array_equal(solution.status[:, 0], [SolveStatus.INVALID_INPUT, 0])
    assert_array_equal(solution.values[0, 0], [1, np.nan])


def test_units_have_their_own_rows_and_fail_alone(engine):
    schedule = engine.schedule([1, 2], [engine.row("dose", -1, amount=1), 0], [5], start=-1.0)
    results = Solve(engine.system(decay, 1, 1), schedule).run([[1, 1], [0, 2], [np.nan, 1]])
    assert_allclose(results["values"][0], np.exp([-2, -3, -2, np.nan]), rtol=2e-6)
    assert_array_equal(results["status"], [0, 0, SolveStatus.INVALID_INPUT])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"action": "dose", "target": 1}, "target of each DOSE"),
        ({"action": "dose", "time": np.nan}, "not finite"),
        ({"action": "dose", "count": 10**9}, "limit is"),
        ({"action": "observe", "target": 5}, "outside the 1 output slots"),
    ],
)
def test_a_malformed_schedule_is_refused(engine, row, message):
    with pytest.raises(ValueError, match=message):
        Solve(engine.system(decay, 1, 1), engine.schedule([engine.row(**row), 1]))


@pytest.mark.parametrize("duration", [0, 5])
@pytest.mark.parametrize("start", [0, 7])
def test_steady_state_follows_a_rhythm_of_another_period(engine, start, duration):
    def equations(t, y, p):
        return [-0.05 * (1 + 0.8 * np.sin(2 * np.pi * t / 24)) * y[0]]

    fields = {"amount": 100, "interval": 10, "duration": duration, "lag": 1}
    times = [start, start + 3]
    found = engine.run(equations, [engine.row("dose", start, ss=1, **fields), *times], [0])
    schedule = engine.schedule(
        [engine.row("dose", start - 900, count=91, **fields), *times], start=-900.0
    )
    long_run = Solve(engine.system(equations, 1), schedule).run([[0]])
    assert_allclose(found.values, long_run["values"], rtol=1e-5)


def test_an_endless_infusion_under_a_rhythm(engine):
    rows = [engine.row("dose", 3, rate=2, ss=1), 3]
    solution = engine.run(lambda t, y, p: [np.cos(t) - y[0]], rows, [0])
    assert_allclose(solution.values[0], 2 + (np.cos(3) + np.sin(3)) / 2, rtol=1e-5)


def test_a_steady_state_at_zero_is_not_negative_nor_is_a_tiny_one_zero(engine):
    def equations(t, y, p):
        return [-0.05 * y[0], p[0] * y[2] - 0.2 * y[1], y[1] - 20 * y[2], 1e-20 - 0.01 * y[3]]

    rows = [engine.row("dose", amount=10, interval=24, ss=1), 0]
    values = engine.run(equations, rows, [0, 5, 5, 1], [np.linspace(0.1, 3.9, 40)]).values[..., 0]
    assert values.min() >= 0
    assert values[:, 1:3].max() < 1e-12
    assert_allclose(values[:, 3], 1e-18, rtol=1e-4)
