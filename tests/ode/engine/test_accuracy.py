"""Solutions against closed forms and SciPy, and their independence of the batch."""

import numpy as np
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, linalg, special


def tmdd(t, y, p):
    binding = p[0] * y[0] * y[1] - y[2]
    return [-0.1 * y[0] - binding, 1 - 0.5 * y[1] - binding, binding - 0.2 * y[2]]


def robertson(t, y, p):
    slow, fast = 0.04 * y[0] - p[0] * y[1] * y[2], 3e7 * y[1] ** 2
    return [-slow, slow - fast, fast]


def van_der_pol(t, y, p):
    return [y[1], p[0] * (1 - y[0] ** 2) * y[1] - y[0]]


def tracking(t, y, p):
    return [-p[0] * (y[0] - np.sin(t)) + np.cos(t)]


def reference(equations, times, initial, params):
    return integrate.solve_ivp(
        lambda t, y: equations(t, y, params),
        (0, times[-1]),
        initial,
        method="LSODA",
        t_eval=times,
        rtol=1e-11,
        atol=1e-18,
    ).y


@pytest.mark.parametrize("rtol", [1e-6, 1e-9])
@pytest.mark.parametrize(
    ("equations", "initial", "param", "times"),
    [
        (tmdd, [100, 2, 0], 100, np.linspace(0, 60, 61)),
        (robertson, [1, 0, 0], 1e4, np.logspace(-5, 9, 43)),
        (van_der_pol, [2, 0], 1, np.linspace(0, 20, 101)),
        (van_der_pol, [2, 0], 300, np.linspace(0, 600, 13)),
        (tracking, [0], 1e6, np.linspace(0, 60, 301)),
    ],
)
def test_agrees_with_scipy(engine, equations, initial, param, times, rtol):
    expected = reference(equations, times, initial, [param])
    values = engine.run(equations, times, initial, [param], rtol=rtol).values
    peaks = np.abs(expected).max(axis=1, keepdims=True)
    assert (np.abs(values - expected) / peaks).max() < 10 * rtol


def test_a_draw_does_not_depend_on_its_companions(engine):
    rng = np.random.default_rng(0)
    kon = np.r_[10 ** rng.uniform(-4, 6, 35), np.nan, -1e3]
    dose = engine.row("dose", 5, amount=30, duration=[4], interval=9, count=3)
    rows, duration = [0, 3, dose, 5, 20, 60], rng.uniform(0.1, 12, kon.size)

    def run(chosen):
        return engine.run(tmdd, rows, [100, 2, 0], [kon[chosen]], [duration[chosen]])

    together = run(np.arange(kon.size))
    for chosen in (rng.permutation(kon.size), [0], [17], [35], [36]):
        for part, whole in zip(run(chosen), together, strict=True):
            assert_array_equal(part, whole[chosen])


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_tolerance_follows_each_state(engine, scale):
    def chain(t, y, p):
        return [-y[0], p[0] * y[0] - y[1], y[1] - y[2]]

    t = np.array([0.1, 1, 5, 12])
    values = engine.run(chain, t, [1, 0, 0], [scale]).values
    assert_allclose(values, np.array([t**0, scale * t, scale * t**2 / 2]) * np.exp(-t), rtol=1e-5)


def test_a_long_chain_from_zero_is_accurate_and_never_negative(engine):
    def chain(t, y, p):
        return [-y[0], *(y[k - 1] - y[k] for k in range(1, 30))]

    t, k = np.array([1.0, 5, 30, 60]), np.arange(30)[:, None]
    solution = engine.run(chain, t, [1] + [0] * 29)
    assert_allclose(solution.values, t**k * np.exp(-t) / special.factorial(k), 1e-4, 1e-11)
    assert solution.low[:30].min() == 0


def test_regrowth_from_far_below_the_peak(engine):
    solution = engine.run(lambda t, y, p: [(t - 10) * y[0]], [10, 20], [1])
    assert_allclose(solution.values[0], [np.exp(-50), 1], rtol=1e-4)


def test_a_stiff_network_whose_factors_fill_in(engine):
    rng = np.random.default_rng(1)
    flows = 10 ** rng.uniform(-2, 5, (12, 12)) * (rng.random((12, 12)) < 0.25)
    matrix, times = flows - np.diag(flows.sum(axis=0)), [0.001, 1, 100]
    values = engine.run(lambda t, y, p: list(pt.dot(matrix, pt.stack(y))), times, [1] * 12).values
    expected = np.transpose([linalg.expm(matrix * t).sum(axis=1) for t in times])
    assert_allclose(values, expected, rtol=2e-5, atol=1e-10)


def test_a_stiff_system_with_a_zero_on_the_diagonal(engine):
    matrix = np.array([[0, 1e5, 0], [-1e5, -1e4, 1e5], [0, 0, -0.01]])
    values = engine.run(lambda t, y, p: list(matrix @ np.array(y)), [300], [0, 0, 1]).values
    assert_allclose(values[:, 0], linalg.expm(matrix * 300)[:, 2], rtol=1e-5, atol=1e-10)


def test_outputs_without_states(engine):
    solution = engine.run(lambda t, y, p: [pt.sin(p[0] * t), 2, p[0]], [0, 1, 10], [], [3.0])
    assert_allclose(solution.values, [np.sin([0, 3, 30]), [2] * 3, [3] * 3], atol=1e-14)
    assert_allclose(solution.auc[:, 0], [(1 - np.cos(30)) / 3, 20, 30], rtol=1e-6)


@pytest.mark.parametrize(
    ("pulse", "area"),
    [
        (lambda t, p: pt.switch((t > p[0]) & (t < p[0] + 1e-3), 1, 0), 1e-3),
        (lambda t, p: pt.switch(t % p[0] < 1e-3, 1, 0), 3e-3),
        (lambda t, p: pt.maximum(0, 1 - abs(t - p[0]) / 1e-3), 1e-3),
        (lambda t, p: pt.exp(-(((t - p[0]) / 1e-3) ** 2)), 1e-3 * np.pi**0.5),
        (lambda t, p: pt.exp(-((pt.log(t / p[0]) / 0.02) ** 2)), 0.74 * np.pi**0.5 * np.exp(1e-4)),
        (lambda t, p: pt.sin(2 * np.pi * t / p[0]) > 0.9999, 3 * 37 * np.arccos(0.9999) / np.pi),
        (lambda t, p: pt.interp(t, [0, 37, 37.001, 37.002, 200], [0, 0, 1, 0, 0]), 1e-3),
        (lambda t, p: pt.as_tensor([1.0, 0, 2])[(t // p[0]).astype(int)], 37 + 2 * 26),
    ],
)
def test_no_pulse_is_stepped_over(engine, pulse, area):
    solution = engine.run(lambda t, y, p: [pulse(t, p)], [100], [0], [37.0])
    assert_allclose(solution.values[0, 0], area, rtol=2e-5)


def test_an_output_at_a_switch_is_as_written(engine):
    solution = engine.run(lambda t, y, p: [t > 5, t >= 5, pt.eq(t, 5)], [4, 5, 6], [])
    assert_array_equal(solution.values, [[0, 0, 1], [0, 1, 1], [0, 1, 0]])


@pytest.mark.parametrize("power", [0.5, 1.5, 12])
def test_everything_starts_at_zero(engine, power):
    solution = engine.run(lambda t, y, p: [t ** p[0]], [1e-3, 1, 1e4], [0], [power])
    expected = np.array([1e-3, 1, 1e4]) ** (power + 1) / (power + 1)
    assert_allclose(solution.values[0, 1:], expected[1:], rtol=2e-5)


def test_a_cascade_that_rises_like_a_very_high_power_of_time(engine):
    def cascade(t, y, p):
        return [1 - y[0], *(y[k - 1] ** 2 - y[k] for k in range(1, 9))]

    times = np.array([5.0, 20, 40])
    solution = engine.run(cascade, times, [0] * 9)
    assert_allclose(solution.values, reference(cascade, times, [0] * 9, []), 1e-4, 1e-11)


def test_a_virus_rebounds_from_almost_nothing(engine):
    def infection(t, y, p):
        return [(t > 60) * 2e-7 * y[2] * y[1] - y[0], 100 * y[0] - 5 * y[1], 0]

    values = engine.run(infection, [85], [1, 20, 1e6]).values
    treated, free = np.array([[-1, 0], [100, -5]]), np.array([[-1, 0.2], [100, -5]])
    assert_allclose(
        values[:2, 0], linalg.expm(25 * free) @ linalg.expm(60 * treated) @ [1, 20], 1e-4
    )
