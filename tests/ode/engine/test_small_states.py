"""States keep their relative accuracy however small they are."""

import numpy as np
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special

from ppc_bio._contract import SolveStatus
from ppc_bio.ode.engine import Solve

pytestmark = pytest.mark.usefixtures("both_ways")

TIMES = np.arange(0.0, 101, 5)


def oral(t, y, p):
    return [-p[0] * y[0], p[0] * y[0] - p[1] * y[1], pt.log(y[1]), -y[1] / 3]


@pytest.mark.parametrize("rtol", [1e-6, 1e-9])
def test_a_decay_over_two_hundred_orders(engine, rtol):
    ka, k = np.geomspace(0.3, 1e6, 30)[:, None], 4.7
    solution = engine.run(oral, TIMES, [1, 0], [ka[:, 0], k], rtol=rtol)
    exact = ka * (np.exp(-k * TIMES) - np.exp(-ka * TIMES)) / (ka - k)
    assert_allclose(solution.values[:, 0], np.exp(-ka * TIMES), 50 * rtol, 1e-245)
    assert_allclose(solution.values[:, 1], exact, 50 * rtol)
    assert_allclose(solution.values[:, 2, 1:], np.log(exact[:, 1:]), atol=50 * rtol)
    assert_allclose(solution.low[:, 1, 2:], exact[:, 2:], 50 * rtol)
    assert_allclose(solution.high[:, 3, 2:], -exact[:, 2:] / 3, 50 * rtol)
    assert_allclose(solution.rate[:, 1, 10:], -np.minimum(ka, k) * exact[:, 10:], 1e-4)
    assert_allclose(solution.auc[:, 1, 0], 1 / k, 10 * rtol)


def test_a_deep_decay_takes_few_steps(engine):
    solution = engine.run(oral, [100], [1, 0], [np.geomspace(1, 1e6, 30), 4.7], max_steps=200)
    assert not solution.status.any()


def test_a_threshold_far_below_the_peak(engine):
    k = np.linspace(2, 9, 20)
    solution = engine.run(lambda t, y, p: [-p[0] * y[0], y[0] > 1e-80], [100], [1], [k])
    assert_allclose(solution.auc[:, 1, 0], 80 * np.log(10) / k, rtol=1e-6)


def test_a_damped_oscillation(engine):
    matrix = np.array([[-2, 1], [-1, -2]])
    values = engine.run(lambda t, y, p: list(matrix @ np.array(y)), TIMES, [1, 0]).values
    assert_allclose(values * np.exp(2 * TIMES), [np.cos(TIMES), -np.sin(TIMES)], atol=1e-4)


def test_saturable_loss_ends_in_an_exponential_tail(engine):
    km, t = 1e-3, np.array([0.5, 1.01, 1.1, 1.4])
    values = engine.run(lambda t, y, p: [-y[0] / (km + y[0])], t, [1]).values[0]
    assert_allclose(values, km * special.wrightomega(np.log(1 / km) + (1 - t) / km), rtol=2e-3)


def test_regrowth_of_two_states_when_a_parameter_changes_sign(engine):
    def equations(t, y, p):
        return [p[0] * y[1] - 3 * y[0], 40 * y[0] - 50 * y[1]]

    rows = [60, engine.row("set", target=0, amount=9), 100]
    values = engine.run(equations, rows, [1e9, 0], [-1]).values
    trough = linalg.expm(60 * np.array([[-3, -1], [40, -50]])) @ [1e9, 0]
    final = linalg.expm(40 * np.array([[-3, 9], [40, -50]])) @ trough
    assert_allclose(values.T, [trough, final], rtol=2e-4)


def test_a_tiny_seed_grows_beside_a_huge_state(engine):
    values = engine.run(lambda t, y, p: [0, 1e-40 + y[1]], [100], [1e12, 0]).values
    assert_allclose(values[1], 1e-40 * np.expm1(100), rtol=1e-4)


def test_the_end_of_a_chain_at_early_outputs(engine):
    def chain(t, y, p):
        return [-y[0], *(y[k - 1] - y[k] for k in range(1, 15))]

    t, k = np.array([0, 1e-3, 0.1, 2]), np.arange(15)[:, None]
    values = engine.run(chain, t, [1] + [0] * 14).values
    assert_allclose(values, t**k * np.exp(-t) / special.factorial(k), rtol=2e-4)


def test_a_long_chain_starts_in_few_steps(engine):
    def chain(t, y, p):
        return [-y[0] * y[0] ** p[0], *(y[k - 1] - y[k] for k in range(1, 20))]

    t, k = np.array([5.0, 30.0]), np.arange(20)[:, None]
    solution = engine.run(chain, t, [1] + [0] * 19, [0], max_steps=150)
    assert_allclose(solution.values, t**k * np.exp(-t) / special.factorial(k), rtol=2e-5)
    assert np.all(solution.low[:20] >= 0)


def test_growth_that_is_seeded_by_the_end_of_a_slow_chain(engine):
    def seeded(t, y, p):
        chain = [-0.01 * y[0] * y[0] ** p[1], *(0.01 * (y[k - 1] - y[k]) for k in range(1, 13))]
        return [*chain, 0.01 * y[12] + p[0] * y[14], p[0] * y[13]]

    rate = np.array([5, 20])
    values = engine.run(seeded, [10], [1] + [0] * 14, [rate, 0]).values[:, 13:, 0].sum(axis=1)
    share = (0.01 / (0.01 + rate)) ** 13 * special.gammainc(13, 10 * (0.01 + rate))
    assert_allclose(values, share * np.exp(10 * rate), rtol=5e-5)


def test_the_slope_of_a_logarithm_far_below_the_peak(engine):
    op = Solve(engine.system(oral, 2, 2), engine.schedule([20, 100]), max_steps=500)
    slopes = op.replace(directions=(2, 3)).run([[1, 0, 30, 2]], ("values",))["values"][:, 2]
    assert_allclose(slopes, [[1 / 30 - 1 / 28] * 2, [1 / 28 - 20, 1 / 28 - 100]], rtol=1e-3)


def test_the_ratio_of_two_vanished_states_is_undefined(engine):
    def equations(t, y, p):
        return [-9 * y[0], 2 * y[0] - 10 * y[1], y[1] / y[0]]

    solution = engine.run(equations, [50, 100], [1, 0])
    assert_allclose(solution.values[2], [2, np.nan], rtol=1e-5)
    assert_allclose(solution.high[2], 2, rtol=1e-5)


@pytest.mark.parametrize(
    "rate", [lambda t, y: (1 + t**8) - 1, lambda t, y: 0.1 * y[0] * 3 - 0.3 * y[0] + t**8]
)
def test_round_off_in_a_rate_fails_nothing(engine, rate):
    solution = engine.run(lambda t, y, p: [-y[0], rate(t, y)], np.linspace(0, 1, 101), [1, 0])
    assert_allclose(solution.values[1, -1], 1 / 9, rtol=1e-5)
    assert solution.low[1].min() == 0


def test_a_difference_that_decays_into_round_off_is_not_negative(engine):
    def equations(t, y, p):
        return [p[0] * (0.3 - 0.1 * y[0]), (0.3 - 0.1 * y[0]) - y[1]]

    solution = engine.run(equations, [300], [0, 0], [np.geomspace(3, 300, 40)], max_steps=3000)
    assert not solution.status.any()
    assert solution.low[:, 1].min() == 0


@pytest.mark.parametrize(
    "rates",
    [
        lambda t, y, p: [pt.switch(t < 200, -p[0], p[1]) * y[0], 0],
        lambda t, y, p: [pt.switch(t < 200, 0, 12 * p[1]) * y[1] - p[0] * y[0], 9 * (y[0] - y[1])],
    ],
)
def test_a_state_that_could_return_from_beyond_the_range_of_floats_fails(engine, rates):
    solution = engine.run(rates, [100, 1000], [1, 1], [5, [1.5, -1]])
    assert solution.status[:, 0].tolist() == [SolveStatus.UNDERFLOW, 0]
    assert_allclose(solution.values[:, 0], [[np.exp(-500), np.nan], [np.exp(-500), 0]], rtol=1e-4)


def test_a_vanished_state_is_above_zero_and_has_no_logarithm(engine):
    solution = engine.run(lambda t, y, p: [-5 * y[0], y[0] > 0, pt.log(y[0])], [24, 168], [1])
    assert_allclose(solution.values[1:], [[1, 1], [-120, np.nan]])
    assert solution.auc[1, 0] == pytest.approx(168)


def test_a_tiny_pulse_beside_a_huge_state(engine):
    def equations(t, y, p):
        return [p[1] * (1e12 - y[0]), 1e-10 * pt.exp(-(((t - p[0]) / 0.005) ** 2))]

    centre, stiffness = (grid.ravel() for grid in np.meshgrid(np.linspace(5, 15, 100), [0, 1e4]))
    values = engine.run(equations, [24], [1e12, 0], [centre, stiffness]).values
    assert_allclose(values[:, 1], 5e-13 * np.sqrt(np.pi), rtol=2e-5)


def test_round_off_in_a_fast_rate_does_not_stall_the_start_of_a_cascade(engine):
    def equations(t, y, p):
        cascade = [1 - y[1], *(y[k] - y[k + 1] for k in range(1, 14))]
        return [p[0] * (70 - y[0]) + pt.exp(-y[1]), *cascade]

    solution = engine.run(equations, [100], [70] + [0] * 14, [[1e10, 1e14]], max_steps=2000)
    assert_allclose(solution.values[:, [0, -1], 0], [[70, 1]] * 2, rtol=1e-6)


def test_a_vanished_state_that_would_seed_another(engine):
    def equations(t, y, p):
        return [-60 * y[0], p[0] * (t > 10) * y[0] + 60 * y[1]]

    status = engine.run(equations, [20], [1, 0], [np.array([1, 0])]).status
    assert status.ravel().tolist() == [SolveStatus.UNDERFLOW, SolveStatus.OK]


@pytest.mark.parametrize("guard", [0, 1e-30, 1e-12])
def test_a_ratio_of_two_states_that_rise_from_zero_has_no_spike(engine, both_ways, guard):
    def chain(t, y, p):
        rates = [p[0] * ((y[i - 1] if i else 0) - (1 + 0.1 * i) * y[i]) for i in range(5)]
        return [*rates, y[4] / (y[3] + p[1])]

    rows = [engine.row("dose", 0.1, amount=100), 2]
    found = engine.run(chain, rows, [0] * 5, [np.geomspace(0.1, 10, 16), guard], max_steps=500)
    highest, last = found.high[:, 5, 0], found.values[:, 5, 0]
    known = ~np.isnan(highest)
    assert_allclose(highest[known], last[known], rtol=1e-4)
    assert known.all() or not (both_ways and guard)
