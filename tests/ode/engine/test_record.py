"""Extremes and summaries between output times."""

import numpy as np
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ppc_bio.ode.engine import Solve

pytestmark = pytest.mark.usefixtures("both_ways")


def oral(t, y, p):
    return [-p[0] * y[0], p[0] * y[0] - 0.1 * y[1], y[1] ** 2]


def test_first_negative_between_sparse_times(engine):
    def biomarker(t, y, p):
        production = 12 * (1 - p[0] / 2)
        return [production - 0.4 * y[0], production]

    solution = engine.run(biomarker, [0, 3, 6], [30], [[1.6, 2.4]])
    assert_allclose(solution.values[:, 0, 1:], [[13.23, 8.177], [4.843, -2.734]], rtol=3e-4)
    crossing = np.log(6) / 0.4
    assert_allclose(solution.first_negative[..., 0], [[np.inf] * 2, [crossing, 0]], rtol=1e-6)


def test_peak_area_and_rate_of_an_oral_dose(engine):
    ka = 10 ** np.linspace(-0.5, 5, 40)
    solution = engine.run(oral, [0, 48], [100, 0], [ka])

    def amount(t):
        return 100 * ka / (ka - 0.1) * (np.exp(-0.1 * t) - np.exp(-ka * t))

    peak_time = np.log(ka / 0.1) / (ka - 0.1)
    assert_allclose(solution.high[:, 1, 1], amount(peak_time), rtol=2e-6)
    assert_allclose(solution.high[:, 2, 1], amount(peak_time) ** 2, rtol=1e-5)
    assert_allclose(solution.time_of_max[:, 1, 0], peak_time, rtol=1e-2)
    assert_allclose(solution.auc[:, 1, 0], 10 * (100 - amount(48) - 100 * np.exp(-48 * ka)), 2e-6)
    steepest = 100 * ka * np.exp(-2 * ka * peak_time) - 0.1 * amount(2 * peak_time)
    assert_allclose(solution.low[:, 4, 1], steepest, rtol=1e-4)


def test_an_output_that_varies_faster_than_the_states(engine):
    times = np.array([0, 0.01, 0.3, 0.31, 2])
    solution = engine.run(lambda t, y, p: [1, y[0] * pt.sin(40 * y[0])], times, [0])
    for k in range(1, len(times)):
        t = np.linspace(times[k - 1], times[k], 400_001)
        assert_allclose(solution.low[1, k], (t * np.sin(40 * t)).min(), atol=1e-5)
        assert_allclose(solution.high[1, k], (t * np.sin(40 * t)).max(), atol=1e-5)
    assert_allclose(solution.first_negative[1], np.pi / 40, rtol=1e-5)
    assert_allclose(solution.auc[1], np.sin(80) / 1600 - np.cos(80) / 20, atol=1e-6)


def test_kinks_and_jumps_do_not_overshoot(engine):
    def equations(t, y, p):
        return [1, abs(y[0] - 0.7), pt.switch(y[0] > 0.7, 1, 0), pt.minimum(y[0], 0.7)]

    solution = engine.run(equations, [2], [0])
    assert_allclose(solution.low[1:4, 0], 0, atol=1e-5)
    assert_allclose(solution.high[1:4, 0], [1.3, 1, 0.7], atol=1e-5)
    assert solution.low.min() >= 0


def test_both_sides_of_a_dose_are_seen(engine):
    rows = [engine.row("dose", 0, amount=10), 0, engine.row("dose", 12, amount=10), 12, 13]
    solution = engine.run(lambda t, y, p: [-0.1 * y[0]], rows, [0])
    assert_allclose(solution.low[0], [10, 3.01194, 13.01194 * np.exp(-0.1)], rtol=2e-6)
    assert_allclose(solution.high[0], [10, 13.01194, 13.01194], rtol=2e-6)
    assert solution.time_of_max[0, 0] == 12


def test_values_do_not_depend_on_what_else_is_wanted(engine):
    op = Solve(engine.system(oral, 2, 1), engine.schedule([0, 0.5, 7, 48]))
    inputs = np.array([[[100, 0, ka]] for ka in (0.3, 2, 1e4)])
    everything = op.perform_batch(None, [inputs], [True], 3, None, [True] * 10)
    for k in range(10):
        alone = op.perform_batch(None, [inputs], [True], 3, None, np.arange(10) == k)
        assert [result is not None for result in alone] == list(np.arange(10) == k)
        assert_array_equal(alone[k], everything[k])


def test_a_difference_that_rests_at_zero_is_zero_on_both_sides(engine):
    def equations(t, y, p):
        rates = [-p[0] * y[0], 3 / (1 + y[0]) - 0.3 * y[1], pt.switch(y[2] < 5, p[0], 0)]
        return [*rates, y[1] - 10, 10 - y[1], y[2] - 5]

    solution = engine.run(equations, [0, 10, 300], [10, 10, 0], [np.linspace(0.5, 1.5, 30)])
    assert solution.high[:, 3].max() == solution.low[:, 4].min() == solution.high[:, 5].max() == 0


def test_a_steep_difference_that_passes_through_zero_keeps_its_values(engine):
    def equations(t, y, p):
        return [p[0], 1 - ((y[0] - 43) / 1e-3) ** 2, -pt.maximum(0, 1 - abs(y[0] - 43) / 1e-5)]

    solution = engine.run(equations, [100], [0], [np.linspace(0.5, 1.5, 30)])
    assert_allclose([solution.high[:, 1], -solution.low[:, 2]], 1, rtol=1e-4)


def test_the_time_of_a_maximum_that_noise_cannot_place(engine):
    def equations(t, y, p):
        return [-p[0] * y[0], p[0] * (y[0] - y[1]), p[0] * (1 - y[2]), pt.switch(y[3] < 1, p[0], 0)]

    k = np.linspace(0.8, 1.5, 30)
    rows = [engine.row("dose", amount=1, interval=50, count=3), 150]
    times = engine.run(equations, rows, [0] * 4, [k]).time_of_max[..., 0].T
    assert_allclose(times, [0 * k, 1 / k, 150 + 0 * k, 1 / k], rtol=1e-4)


def test_an_output_time_on_a_switch_divides_its_two_sides(engine):
    solution = engine.run(lambda t, y, p: [t > 6, (t > 6) * (10 - t)], [0, 6, 9], [0])
    assert_allclose(solution.high[1:], [[0, 0, 4], [0, 0, 1]])


def test_a_peak_in_a_rate_too_brief_to_move_its_state(engine):
    solution = engine.run(lambda t, y, p: [1, 1 / (1 + ((y[0] - 3) / 1e-7) ** 2)], [9], [0, 100])
    assert_allclose(solution.high[3], 1, rtol=1e-3)


def test_the_area_of_a_ratio_that_starts_as_zero_over_zero(engine):
    def equations(t, y, p):
        return [-y[0], y[0] - y[1], y[1] - y[2], y[2] / y[1], y[1] / y[2]]

    assert_allclose(engine.run(equations, [8], [1, 0, 0]).auc[3:, 0], [16, np.nan], rtol=1e-5)


def test_an_output_that_rises_out_of_its_own_round_off(engine):
    def equations(t, y, p):
        return [p[0], 1 + pt.tanh(y[0] - 20)]

    solution = engine.run(equations, [40], [0], [np.linspace(1, 2, 20)], rtol=1e-9, max_steps=2000)
    assert_allclose(solution.auc[:, 1, 0], 80 - 40 / np.linspace(1, 2, 20), rtol=1e-7)


def test_the_area_after_a_dose_into_a_state_that_has_decayed_far(engine):
    def equations(t, y, p):
        return [-2 * (1 + 0.8 * pt.sin(t / 4)) * y[0], y[0]]

    solution = engine.run(equations, [engine.row("dose", 12, amount=1), 24], [1, 0])
    assert_allclose(solution.auc[0, 0], solution.values[1, 0], rtol=1e-5)


def test_a_narrow_tent_in_a_rate_is_not_taken_for_noise(engine):
    def equations(t, y, p):
        return [1, pt.maximum(0, 1 - abs(y[0] - 3) / 1e-7)]

    assert_allclose(engine.run(equations, [9], [0, 1]).high[3], 1, rtol=1e-4)


def test_a_stiff_rate_keeps_its_jump_at_a_stop(engine):
    def exchange(t, y, p):
        return [p[0] * (y[1] - y[0]), p[0] * (y[0] - y[1])]

    rows = [engine.row("dose", 3, amount=4, rate=4), 3, 8]
    solution = engine.run(exchange, rows, [0.05, 0.05], [np.logspace(2, 5, 10)])
    assert_allclose(solution.rate[:, 0, 0], 4, rtol=1e-6)
    assert_allclose(solution.high[:, 2].max(axis=-1), 4, rtol=1e-6)
