"""Linear systems, which are solved by their exponential: to round-off, and not just to `rtol`."""

import math
from decimal import Decimal, getcontext

import numpy as np
import pytensor.tensor as pt
import pytest
from scipy import linalg, stats

from ppc_bio._contract import SolveStatus
from ppc_bio.ode.engine import Solve, _linear_system
from ppc_bio.ode.engine._compiler._program import load_program

pytestmark = pytest.mark.usefixtures("exact")
EXACT = {"rtol": 1e-10, "atol": 0}


def oral(t, y, p):
    return [-p[0] * y[0], p[0] * y[0] - p[1] * y[1], y[1] / 10]


def dense(t, y, p):
    """Any four compartments with inflows, and a linear and a curved output."""
    rates = [sum(p[4 * i + j] * y[j] for j in range(4)) + p[16 + i] for i in range(4)]
    return [*rates, y[1] + 2 * y[2], y[3] / (1 + y[3])]


def compartments(rng, draws, orders=3):
    """Matrices with missing transfers, cycles and closed parts, and their inflows."""
    sizes = 10 ** rng.uniform(-2, orders - 2, (draws, 4, 4)) * (rng.random((draws, 4, 4)) < 0.5)
    matrix = sizes * (1 - np.eye(4)) - np.eye(4) * sizes.sum(axis=1)[:, None]
    return matrix, rng.random((draws, 4)) * (rng.random((draws, 4)) < 0.2)


def dosed(engine, rng):
    rows = [
        engine.row("dose", 0, 0, count=3, amount=5, interval=7.3, lag=0.4),
        engine.row("dose", 0, 1, amount=3, duration=2.5),
    ]
    return engine.schedule([*rows, *np.sort(rng.uniform(0, 20, 12)), *np.linspace(20.1, 30, 8)])


def inputs_of(matrix, inflow, initial):
    return np.c_[initial, matrix.reshape(-1, 16), inflow][:, None]


@pytest.mark.parametrize(
    ("rate", "linear"),
    [
        (lambda t, y, p: p[0] * (1 - y[0] / p[1]), True),
        (lambda t, y, p: pt.exp(p[0]) * (t % 24 < 1) - y[0], True),
        (lambda t, y, p: pt.switch(t < p[1], -y[0], -2 * y[0]), True),
        (lambda t, y, p: -y[0] * y[0], False),
        (lambda t, y, p: -y[0] * t, False),
        (lambda t, y, p: pt.sin(t) - y[0], False),
        (lambda t, y, p: p[0] / y[0], False),
        (lambda t, y, p: -pt.minimum(y[0], 1), False),
        (lambda t, y, p: pt.switch(y[0], 1.0, 2.0), False),
    ],
)
def test_which_equations_are_linear(engine, rate, linear):
    system = engine.system(lambda t, y, p: [rate(t, y, p)], 1, 2)
    assert ("links" in load_program(system, False, []).settings) == linear


@pytest.mark.parametrize("gap", [0, 1e-15, 1e-9, 1e-3, 1e4])
def test_equal_nearly_equal_and_far_apart_rates(engine, gap):
    times, k = np.array([1e-9, 0.3, 2, 17.1, 900]), 0.5
    found = engine.run(oral, times, [100, 0], [k + gap, k])
    rise = -np.expm1(-gap * times) / gap if gap else times
    expected = 100 * (k + gap) * np.exp(-k * times) * rise
    np.testing.assert_allclose(found.values[1], expected, rtol=1e-11 + 1e-11 * gap)


def test_an_even_grid_with_an_infusion(engine):
    times = np.r_[np.linspace(0, 7.7, 300), 8.1, 8.1, np.linspace(9, 30, 50)]
    dose = engine.row("dose", 0, 1, amount=330, duration=33)
    found = engine.run(oral, [dose, *times], [100, 0], [0.5, 0.5])
    expected = 50 * times * np.exp(-0.5 * times) - 20 * np.expm1(-0.5 * times)
    np.testing.assert_allclose(found.values[1], expected, rtol=1e-12)


def test_the_record_of_a_multiple_of_a_state(engine):
    factor = np.array([0.1, -2, 0, np.nan])
    found = engine.run(
        lambda t, y, p: [*oral(t, y, p)[:2], p[2] * y[1]], [40], [100, 0], [1, 1, factor]
    )
    peak = factor * 100 / math.e
    np.testing.assert_allclose(found.high[:, 2, 0], np.maximum(peak, 0), rtol=2e-6)
    np.testing.assert_allclose(found.low[:, 2, 0], np.minimum(peak, 0), rtol=2e-6)
    np.testing.assert_allclose(found.auc[:, 2, 0], 100 * factor, rtol=2e-6)
    np.testing.assert_allclose(found.time_of_max[:3, 2, 0], [1, 0, 0], rtol=1e-4)
    np.testing.assert_allclose(found.first_negative[:3, 2, 0], [np.inf, 0, np.inf], atol=1e-4)


def test_zero_rates_and_growth(engine):
    times = np.array([0.7, 30, 100])
    found = engine.run(lambda t, y, p: [p[0], y[0], p[1] * y[2]], times, [0, 0, 1], [2, [0, 0.9]])
    np.testing.assert_allclose(found.values[:, 1], [times**2] * 2, **EXACT)
    np.testing.assert_allclose(found.values[:, 2], np.exp(np.outer([0, 0.9], times)), **EXACT)
    np.testing.assert_allclose(found.auc[:, 1, 0], 100**3 / 3, rtol=1e-6)


def test_a_chain_keeps_the_digits_of_its_smallest_states(engine):
    def chain(t, y, p):
        return [p[0] * (before - own) for before, own in zip([0, *y], y, strict=False)]

    times = np.array([1e-6, 0.01, 1.3, 40, 150])
    found = engine.run(chain, times, [1] + [0] * 11, [3])
    expected = stats.poisson.pmf(np.arange(12)[:, None], 3 * times)
    np.testing.assert_allclose(found.values, expected, **EXACT)
    np.testing.assert_allclose(found.high[11, :3], expected[11, :3], rtol=1e-5)
    np.testing.assert_allclose(found.time_of_max[:, 0], np.arange(12) / 3, rtol=1e-4)
    np.testing.assert_allclose(found.auc, 1 / 3, rtol=1e-6)
    assert np.all(found.first_negative == np.inf)


def test_a_stiff_cycle_against_many_digits(engine):
    rates = [1e4, 3.0, 2.0, 0.5]
    getcontext().prec = 60
    a, b, c, loss = map(Decimal, rates)
    step = np.array([[-a, 0, c], [a, -b, 0], [0, b, -c - loss]]) * (Decimal(300) / 2**100)
    change = step + step @ step / 2
    for _ in range(100):
        change = 2 * change + change @ change

    def cycle(t, y, p):
        flows = [p[i] * y[i] for i in range(3)]
        return [flows[2] - flows[0], flows[0] - flows[1], flows[1] - flows[2] - p[3] * y[2]]

    found = engine.run(cycle, [300], [1, 0, 0], rates)
    np.testing.assert_allclose(found.values[1:, 0], change[1:, 0].astype(float), rtol=3e-8)


def test_random_systems_against_scipy(engine):
    rng, times = np.random.default_rng(0), [0.13, 1, 7.7, 20]
    (matrix, inflow), initial = compartments(rng, 50), rng.random((50, 4))
    solve = Solve(engine.system(dense, 4, 20), engine.schedule(times))
    found = solve.run(inputs_of(matrix, inflow, initial))
    whole = np.zeros((50, 5, 5))
    whole[:, :4] = np.concatenate([matrix, inflow[..., None]], axis=2)
    for k, time in enumerate(times):
        expected = np.matvec(linalg.expm(whole * time), np.c_[initial, np.ones(50)])
        np.testing.assert_allclose(found["values"][:, :4, k], expected[:, :4], 1e-10, 1e-13)


@pytest.mark.parametrize("orders", [2, 6])
def test_the_record_agrees_with_the_general_methods(engine, monkeypatch, orders):
    rng = np.random.default_rng(orders)
    problem = engine.system(dense, 4, 20), dosed(engine, rng)
    inputs = inputs_of(*compartments(rng, 60, orders), np.zeros((60, 4)))
    found = Solve(*problem).run(inputs)
    monkeypatch.setattr(_linear_system, "ENABLED", False)
    expected = Solve(*problem, rtol=1e-10).run(inputs)
    for name in ("values", "low", "high", "auc"):
        np.testing.assert_allclose(found[name][:, :6], expected[name][:, :6], 2e-5, 1e-240)
    for name in ("low", "high"):
        scale = np.maximum(abs(expected["low"]), abs(expected["high"]))[:, 6:]
        # A rate within its noise is recorded as 0.
        noise = np.where(found[name][:, 6:] == 0, 1e-2, 1e-5)
        allowed = 1e-3 * scale + noise * expected["high"][:, :4]
        assert np.all(abs(found[name] - expected[name])[:, 6:] <= allowed)
    assert np.all(found["first_negative"] == np.inf)


def test_a_draw_depends_neither_on_its_neighbours_nor_on_what_is_wanted(engine):
    rng = np.random.default_rng(1)
    matrix, inflow = compartments(rng, 70, 5)
    # These are left to the general methods: a negative transfer, and too fast a rate.
    matrix[::7, 2, 0], matrix[3::11, 0, 0] = -0.1, -1e9
    inputs = inputs_of(matrix, inflow, np.zeros((70, 4)))
    solve = Solve(engine.system(dense, 4, 20), dosed(engine, rng))
    together, backwards = solve.run(inputs), solve.run(inputs[::-1])
    assert not together["status"].any()
    assert (together["first_negative"] < np.inf).any()
    for name, result in together.items():
        np.testing.assert_array_equal(result, backwards[name][::-1])
        np.testing.assert_array_equal(result[5], solve.run(inputs[5])[name])
        np.testing.assert_array_equal(result, solve.run(inputs, (name,))[name])


def test_parameters_that_change_and_switches_in_time(engine):
    def pulsed(t, y, p):
        return [2.0 * (t < 1.5) - p[0] * y[0]]

    found = engine.run(pulsed, [3, engine.row("set", amount=0.7), 10], [0], [0.2])
    at_three = 10 * -math.expm1(-0.3) * math.exp(-0.3)
    np.testing.assert_allclose(found.values[0], [at_three, at_three * math.exp(-4.9)], **EXACT)


@pytest.mark.parametrize("k", [1e-5, 0.05, 1.5])
def test_steady_state(engine, k):
    dose = engine.row("dose", ss=1, amount=100, interval=12, lag=0.5)
    found = engine.run(oral, [dose, 0, 3], [0, 0, 7], [1.5, k])  # The third state is an area.
    matrix = np.array([[-1.5, 0], [1.5, -k]])
    peak = linalg.solve(np.eye(2) - linalg.expm(12 * matrix), [100, 0])
    np.testing.assert_allclose(found.values[:2, 1], linalg.expm(2.5 * matrix) @ peak, rtol=1e-9)
    assert found.values[2, 0] == 7


def test_no_steady_state_without_a_loss(engine):
    dose = engine.row("dose", ss=1, amount=100, interval=12)
    found = engine.run(oral, [dose, 3], [0, 0], [1.5, [0.1, 0, -0.01]])
    assert list(found.status[:, 0]) == [SolveStatus.OK, *[SolveStatus.NO_STEADY_STATE] * 2]


def test_gradient_at_equal_rates_and_of_a_steady_state(engine):
    system = engine.system(oral, 2, 2)
    solve = Solve(system, engine.schedule([3.3])).replace(directions=(2, 3))
    found = solve.run([[100, 0, 0.5, 0.5]], ("values",))["values"][:, 1, 0]
    value = 50 * 3.3 * math.exp(-1.65)
    np.testing.assert_allclose(found, [value * (2 - 1.65), -value * 1.65], **EXACT)

    dose = engine.row("dose", 0, 1, ss=1, amount=1, interval=[4])
    solve = Solve(system, engine.schedule([dose, 0])).replace(directions=(3, 4))
    found = solve.run([[0, 0, 1, 0.01, 12]], ("values",))["values"][:, 1, 0]
    slope = -math.exp(-0.12) / math.expm1(-0.12) ** 2
    np.testing.assert_allclose(found, [12 * slope, 0.01 * slope], **EXACT)


def test_a_state_that_rises_and_vanishes_within_one_stretch(engine):
    def logged(t, y, p):
        return [*oral(t, y, p)[:2], pt.log(y[1])]

    found = engine.run(logged, [100, 1000], [1, 0], [1, 1])
    np.testing.assert_allclose(found.values[1:], [[100 / math.e**100, 0], [-95.39483, np.nan]])
    rows = [1000, engine.row("set", target=1, amount=-1), 2000]
    assert engine.run(logged, rows, [1, 0], [1, 1]).status == SolveStatus.UNDERFLOW


def test_the_logarithm_of_a_deep_trough_before_a_slow_rise(engine):
    def chain(t, y, p):
        return [-y[0], y[0] - y[1], y[1] - y[2], y[2] - y[3], pt.log(y[3])]

    rows = [60, engine.row("dose", 70, amount=1), 75]
    found = engine.run(chain, rows, [1, 0, 0, 0])
    trough = stats.gamma.logpdf(70, 4)
    np.testing.assert_allclose([found.low[4, 1], np.log(found.low[3, 1])], trough, atol=1e-5)
