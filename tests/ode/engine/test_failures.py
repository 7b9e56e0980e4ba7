"""Failed draws, and round-off around zero."""

import numpy as np
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ppc_bio._contract import SolveStatus

pytestmark = pytest.mark.usefixtures("both_ways")


def test_blow_up(engine):
    k, t = np.linspace(0.01, 1.99, 100), np.array([0, 0.6, 1])
    solution = engine.run(lambda t, y, p: [p[0] * y[0] ** 2], t, [1], [k])
    assert_array_equal(solution.status[:, 0], np.where(k > 1, SolveStatus.BLOW_UP, 0))
    assert_allclose(solution.failure_time[:, 0], np.where(k > 1, 1 / k, np.inf), rtol=1e-5)
    exact = np.where(k[:, None] * t < 1, 1 / (1 - k[:, None] * t), np.nan)
    assert_allclose(solution.values[:, 0], exact, rtol=1e-3)
    assert np.mean(np.nanmax(solution.high[:, 0], axis=1) > 10) == 0.55
    assert np.isnan(solution.high[-1, 0, 2])
    for summary in (solution.auc, solution.time_of_max, solution.first_negative):
        assert_array_equal(np.isnan(summary[:, 0, 0]), k > 1)


def test_only_the_invalid_draw_fails(engine):
    solution = engine.run(
        lambda t, y, p: [-p[0] * y[0]], [0, 10], [1], [[0.1, 1e6, np.nan, np.inf]]
    )
    assert_array_equal(solution.status[:, 0], [0, 0, *[SolveStatus.INVALID_INPUT] * 2])
    assert_allclose(solution.values[:, 0, 1], [np.exp(-1), 0, np.nan, np.nan], 1e-6, 1e-12)
    assert np.isnan(solution.low[2:]).all()


@pytest.mark.parametrize(
    ("rate", "status", "time"),
    [
        (lambda t, y: -1 - 0 * pt.sqrt(y), SolveStatus.UNDEFINED_EQUATIONS, 1),
        (lambda t, y: pt.log(y - 2), SolveStatus.UNDEFINED_EQUATIONS, 0),
        (lambda t, y: pt.sqrt(3 - t), SolveStatus.UNDEFINED_EQUATIONS, 3),
        (lambda t, y: -1 / y, SolveStatus.UNDEFINED_EQUATIONS, 0.5),
        (lambda t, y: pt.exp(y), SolveStatus.BLOW_UP, np.exp(-1)),
        (lambda t, y: 100 * y, SolveStatus.BLOW_UP, 7),
        (lambda t, y: pt.switch(y > 0.5, -1, 1), SolveStatus.ENDLESS_SWITCHING, 0.5),
    ],
)
def test_reason_and_time(engine, rate, status, time):
    solution = engine.run(lambda t, y, p: [rate(t, y[0])], [10], [1])
    assert solution.status[0] == status
    assert_allclose(solution.failure_time[0], time, rtol=0.02)
    assert np.isnan(solution.values).all()


@pytest.mark.parametrize("rtol", [1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_round_off_is_neither_negative_nor_nan(engine, scale, rtol):
    def equations(t, y, p):
        drive = (y[0] / p[1]) ** 1.5
        return [-p[0] * y[0], drive / (1 + drive) - y[1], p[0] * y[0], drive, y[0] / 3, p[1] - y[2]]

    k = 10 ** np.linspace(-1, 7, 200)
    solution = engine.run(equations, np.arange(101.0), [scale, 0, 0], [k, scale], rtol=rtol)
    assert not solution.status.any()
    assert solution.values.min() == solution.low[:, :6].min() == 0
    assert solution.high[:, 6].max() <= 0 <= solution.low[:, 8].min()
    assert np.isinf(solution.first_negative).all()


@pytest.mark.parametrize(
    "rate",
    [
        lambda y: -pt.sqrt(y),
        lambda y: -y / (1e-9 + y),
        lambda y: pt.switch(y > 0, -1, 0),
    ],
)
@pytest.mark.parametrize("rtol", [1e-6, 1e-9])
def test_running_out_in_finite_time_stops_at_zero(engine, rate, rtol):
    start = np.linspace(0.5, 2, 50)
    solution = engine.run(lambda t, y, p: [rate(y[0])], [0, 10], [start], rtol=rtol)
    assert not solution.status.any()
    assert solution.low[:, 0].min() >= 0
    assert solution.values[:, 0, 1].max() < 1e-10


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_real_negatives_are_kept(engine, scale):
    solution = engine.run(lambda t, y, p: [-p[0], -p[0], 0], [1.001], [scale, 0, 1], [scale])
    assert_allclose(solution.values[:2, 0] / scale, [-0.001, -1.001], rtol=1e-9)
    assert_allclose(solution.first_negative[:, 0], [1, 0, np.inf], atol=1e-6)


def test_an_undefined_output_harms_nothing_else(engine):
    solution = engine.run(lambda t, y, p: [1, y[0] / y[0], pt.log(y[0])], [0, 2], [0])
    assert solution.status[0] == 0
    assert_allclose(solution.values, [[0, 2], [np.nan, 1], [-np.inf, np.log(2)]])


def test_a_higher_step_limit_finishes_a_long_oscillation(engine):
    def solve(**options):
        return engine.run(lambda t, y, p: [y[1], -y[0]], [1e5], [1, 0], **options)

    assert solve().status[0] == SolveStatus.STEP_LIMIT
    assert_allclose(solve(max_steps=10**6).values[0], np.cos(1e5), atol=5e-3)
    with pytest.raises(ValueError, match="max_steps is 0"):
        solve(max_steps=0)


def test_stiffness_past_double_precision_fails_and_is_never_wrong(engine):
    def exchange(t, y, p):
        return [p[0] * (y[1] - 0.7 * y[0]) - y[0], p[0] * (0.7 * y[0] - y[1])]

    k = np.logspace(10, 22, 32)
    solution = engine.run(exchange, [3], [1, 0.7], [k], max_steps=5000)
    solved = solution.status[:, 0] == 0
    assert solved[k < 1e15].all()
    assert_allclose(solution.values[solved, 0, 0], np.exp(-3 / 1.7), rtol=1e-5)


def test_the_sine_of_a_large_phase_keeps_its_negative_values(engine):
    times = np.linspace(0, 3, 50)
    solution = engine.run(lambda t, y, p: [1, pt.sin(y[0])], times, [1e6])
    assert_allclose(solution.values[1], np.sin(1e6 + times), atol=1e-6)


def test_an_initial_value_that_is_round_off_is_not_negative(engine):
    solution = engine.run(lambda t, y, p: [-y[0], y[0]], [0, 1], [[-1e-28, -1e-20], 0])
    assert_array_equal(solution.first_negative[..., 0], [[np.inf] * 2, [0, 0]])


def test_a_chain_of_states_that_fall_from_zero_together(engine):
    solution = engine.run(lambda t, y, p: [-1, y[0], y[1], abs(y[2])], [2], [0] * 4, max_steps=100)
    assert_allclose(solution.values[:, 0], [-2, -2, -8 / 6, 16 / 24], rtol=1e-6)
