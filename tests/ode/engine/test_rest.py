"""States at rest: nothing may be decided by the side on which noise has left them."""

import numpy as np
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ppc_bio._contract import SolveStatus
from ppc_bio.ode.engine import Trigger

pytestmark = pytest.mark.usefixtures("both_ways")

KIN, KOUT = np.random.default_rng(0).lognormal([[1], [-1]], [[0.3], [0.5]], (2, 200))
STARTS = pytest.mark.parametrize("start", [1, 100, KIN / KOUT], ids=["below", "above", "at"])


def turnover(t, y, p):
    """The drug, the response, and then its change, and whether it is below and above baseline."""
    rate, baseline = p[0] * (1 - p[2] * y[0] / (y[0] + 30)) - p[1] * y[1], p[0] / p[1]
    return [-0.2 * y[0], rate, y[1] - baseline, y[1] < baseline, y[1] > baseline]


@STARTS
@pytest.mark.parametrize("amount", [0, 100])
def test_a_steady_state_is_neither_below_nor_above_its_baseline(engine, start, amount):
    rows = [engine.row("equilibrate"), 0, engine.row("dose", 1, amount=amount), 12, 24]
    solution = engine.run(turnover, rows, [0, start], [KIN, KOUT, 0.9])
    assert_allclose(solution.auc[:, 3:, 0], [[23 * (amount > 0), 0]] * 200, atol=1e-6)
    assert_array_equal(solution.high[:, 2].max(axis=1), 0)
    assert_array_equal(solution.time_of_max[:, 1:3], 0)


@STARTS
def test_a_placebo_at_steady_state_stays_on_its_baseline(engine, start):
    rows = [engine.row("dose", amount=0, interval=12, ss=1), 0, 24]
    assert_array_equal(engine.run(turnover, rows, [0, start], [KIN, KOUT, 0.9]).auc[:, 3:], 0)


@STARTS
def test_rates_roundings_and_triggers_read_a_steady_state_as_outputs_do(engine, start):
    def equations(t, y, p):
        below, above = y[0] < p[0] / p[1], y[0] > p[0] / p[1]
        rates = [p[0] - p[1] * y[0], pt.switch(below | above, 2, 1) - y[1], 0]
        return [
            *rates,
            pt.floor(y[0] * p[1] / p[0]),
            y[0] >= p[0] / p[1],
            y[0] < 1.001 * p[0] / p[1],
        ]

    def triggers(t, y, p):
        return [Trigger(y[0] < p[0] / p[1], {y[2]: y[2] + 1})]

    rows = [engine.row("equilibrate"), 0, 24]
    solution = engine.run(equations, rows, [start, 0, 0], [KIN, KOUT], triggers=triggers)
    assert_allclose(solution.auc[:, 1:, 0], [[24, 0, 24, 24, 24]] * 200, rtol=1e-6)


def test_a_baseline_written_in_two_ways_is_one_value(engine):
    def equations(t, y, p):
        return [p[0] - p[1] * y[0], p[1] * y[0] < p[0], p[1] * y[0] > p[0], y[0] < p[2]]

    solution = engine.run(equations, [24], [KIN / KOUT], [KIN, KOUT, KIN / KOUT * (1 + 1e-12)])
    assert_allclose(solution.auc[:, 1:, 0], [[0, 0, 24]] * 200)


@pytest.mark.parametrize("rtol", [1e-4, 1e-6, 1e-9])
@pytest.mark.parametrize("effect", [0.9, -0.9])
def test_a_change_from_baseline_leaves_each_rest_on_one_side(engine, effect, rtol):
    rows = [engine.row("equilibrate"), engine.row("dose", amount=100, interval=400, count=3)]
    rows += [0, 400, 800, 824]
    solution = engine.run(turnover, rows, [0, 100], [KIN, KOUT, effect], rtol=rtol)
    assert (effect * solution.high[:, 2]).max() <= 0
    assert (effect * solution.low[:, 2]).max() <= 0


def test_a_flat_course_peaks_where_it_begins_and_a_slow_rise_where_it_ends(engine):
    def equations(t, y, p):
        return [p[0] - p[1] * y[0], 1e-9, y[0] / 3, pt.switch(t > 5, y[0], 0)]

    solution = engine.run(equations, [0, 12, 24], [KIN / KOUT, 1], [KIN, KOUT])
    assert_allclose(solution.time_of_max[..., 0], [[0, 24, 0, 5]] * 200)


@pytest.mark.parametrize("fast", [0.2, 1, 1e4])
def test_equilibration_follows_a_slow_state_to_its_end(engine, fast):
    def equations(t, y, p):
        return [p[0] * (2 - y[0]), 1e-10 * (1.01 - p[1] * y[1])]

    solution = engine.run(equations, [engine.row("equilibrate"), 0], [1, 1], [fast, [1, 0]])
    assert_allclose(solution.values[0, :, 0], [2, 1.01], rtol=1e-6)
    assert_array_equal(solution.status[:, 0], [0, SolveStatus.NO_STEADY_STATE])


def test_round_off_in_a_conserved_total_is_no_drift(engine):
    def ring(t, y, p):
        flows = [
            p[(i - 1) % 3] * y[(i - 1) % 3] + p[3] * y[(i + 1) % 3] - (p[i] + p[3]) * y[i]
            for i in range(3)
        ]
        return [*flows, 0.05 * (y[0] + y[1] + y[2] - y[3])]

    rates = 10 ** np.random.default_rng(1).uniform(-1, 5, (4, 300))
    solution = engine.run(ring, [engine.row("equilibrate"), 0], [1, 2, 0, 0], list(rates))
    assert_allclose(solution.values[:, 3, 0], 3, rtol=1e-5)
