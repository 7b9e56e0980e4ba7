"""What the equations may contain, and the machine code that they become."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

from ppc_bio.ode.engine import Solve, _native
from ppc_bio.ode.engine._compiler import _elementary, _emit, _program

PYTHON = pytensor.compile.Mode("py", None)
SMOOTH = """sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arctanh exp exp2 expm1 log log2
log10 log1p sqrt sqr reciprocal erf erfc gamma gammaln psi sigmoid softplus abs neg"""
STEPWISE = "floor ceil trunc sign round round_half_away_from_zero isnan isinf"


def scalar_functions(t, y, p):
    a, b = y
    return [
        *(getattr(pt, name)(a) for name in SMOOTH.split()),
        *(getattr(pt, name)(b) for name in STEPWISE.split()),
        *(pt.arccosh(1 + a), pt.log1mexp(-a), pt.arctan2(a, b), a**b, b**3, b**-2, b % a, b // a),
        *(pt.maximum(a, b), pt.minimum(a, b), pt.clip(b, -1, a), pt.switch(a > b, a, b * b)),
        *((a > b) & (b > 0), (a >= b) | (b > 2), (a < b) ^ (b <= 1), ~pt.neq(a, b), b.astype(int)),
    ]


def vector_functions(t, y, p):
    v, matrix = pt.stack([*y, 2.0]), np.arange(9.0).reshape(3, 3)
    return [
        *(v.sum(), v.prod(), v.max(), v.mean(), pt.dot(v, v), (matrix @ v)[1], (v @ matrix)[-1]),
        *(pt.cumsum(v)[1], v[::-1][0], v[[2, 0]][1], pt.outer(v, v).T.reshape((-1,))[5]),
        *(pt.concatenate([v, v**2])[4], pt.zeros(3)[1].set(y[0]).sum(), v[[0, 0]].inc(y[1])[0]),
        *(pt.special.softmax(v, axis=0)[0], pt.interp(y[1], [-1, 0, 2], [3, 1, 4]), (v > 0).all()),
    ]


@pytest.mark.parametrize("functions", [scalar_functions, vector_functions])
def test_values_and_slopes_agree_with_pytensor(engine, functions):
    system = engine.system(lambda t, y, p: [0, 0, *functions(t, y, p)], 2)
    op = Solve(system, engine.schedule([0]))
    expected = pytensor.function(system.states, system.outputs, mode=PYTHON)
    for point in [(0.3, -1.7), (0.9, 2.6), (0.55, 0.2)]:
        assert_allclose(op.run([point])["values"][2:, 0], expected(*point), rtol=1e-12)
        slopes = op.replace(directions=(0, 1)).run([point], ("values",))["values"][:, 2:, 0]
        for slope, step in zip(slopes, 1e-6 * np.eye(2), strict=True):
            change = np.subtract(expected(*(point + step)), expected(*(point - step)))
            assert_allclose(slope, change / 2e-6, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("portable", [False, True])
def test_exp_log_and_pow_over_their_whole_range(engine, monkeypatch, tmp_path, portable):
    if portable:
        monkeypatch.setattr(_elementary, "HAS_AVX512", False)
        monkeypatch.setattr(_native, "_cache_folder", lambda: tmp_path)
        monkeypatch.setattr(_native, "_loaded", {})

    def equations(t, y, p):
        return [0, 0, pt.exp(y[0]), pt.log(y[0]), y[0] ** y[1], pt.log(1 / y[0])]

    size = np.r_[0, 5e-324, 10.0 ** np.linspace(-310, 300, 500), np.linspace(0, 760, 500)]
    x, n = (grid.ravel() for grid in np.meshgrid(np.r_[size, -size[503:]], [-3, 0, 0.7, 2, 5]))
    values = engine.run(equations, [0], [x, n]).values[:, 2:, 0].T
    with np.errstate(all="ignore"):
        assert_allclose(values[[0, 1, 3]], [np.exp(x), np.log(x), np.log(1 / x)], 1e-15, 1e-320)
        assert_allclose(values[2], x**n, 3e-13, 1e-320)


def test_sine_and_cosine_over_many_periods(engine):
    x = np.r_[np.linspace(-3e3, 3e3, 41), np.pi / 2 * np.arange(-9, 9), 1e-200]
    values = engine.run(lambda t, y, p: [pt.sin(p[0] * t), pt.cos(p[0] * t)], [1], [], [x]).values
    assert_allclose(values[..., 0].T, [np.sin(x), np.cos(x)], rtol=1e-14, atol=1e-15)


@pytest.mark.parametrize(
    ("term", "error", "named"),
    [
        (lambda y: pt.erfinv(y), NotImplementedError, "[Ee]rfinv"),
        (lambda y: pt.sort(pt.stack([y, 1]))[0], NotImplementedError, "Sort"),
        (lambda y: y * pt.dscalar("stray"), ValueError, "stray"),
    ],
)
def test_anything_else_is_refused_by_name(engine, term, error, named):
    with pytest.raises(error, match=named):
        Solve(engine.system(lambda t, y, p: [term(y[0])], 1), engine.schedule([1]))


def test_equal_equations_are_compiled_once(engine, monkeypatch, tmp_path):
    def solve(times, rate=0.37):
        return engine.run(lambda t, y, p: [-rate * y[0]], times, [1]).values[0, -1]

    solve([1], rate=1)  # The stepper comes from the usual cache.
    builds, build = [], _program.build
    monkeypatch.setattr(_program, "build", lambda *args: builds.append(1) or build(*args))
    monkeypatch.setattr(_native, "_cache_folder", lambda: tmp_path)
    monkeypatch.setattr(_native, "_loaded", {})
    solve([1])
    _native._loaded.clear()  # As in a new process.
    assert_allclose(solve([0.5, 2]), np.exp(-0.74), rtol=1e-6)
    assert len(builds) == 1

    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-50])
    _native._loaded.clear()
    assert_allclose([solve([1]), solve([1], rate=0.5)], np.exp([-0.37, -0.5]), rtol=1e-6)
    assert len(builds) == 3


@pytest.mark.skipif("+avx2" not in _native.processor()[1], reason="looks for x86 instructions")
def test_exp_and_pow_are_vector_instructions(engine):
    system = engine.system(lambda t, y, p: [pt.exp(-y[0]) - y[0] ** p[0]], 1, 1)
    assembly = _native.target_machine().emit_assembly(_program.build(system, tangent=False)[0])
    rates = assembly[assembly.index("ppc_rates:") :].split("retq")[0]
    assert re.search(r"vfmadd\d+pd.*%[yz]mm", rates)
    assert not re.search(r"call|v(add|mul|div)sd", rates)


@pytest.mark.skipif("+avx2" not in _native.processor()[1], reason="chooses an x86 processor")
def test_on_a_processor_without_avx():
    """The baseline x86-64 has no vector rounding and no fused multiply-add either."""
    script = """
import numpy as np
from conftest import run
from ppc_bio.ode.engine import _workspace
k = np.logspace(-1, 6, 50)
s = run(lambda t, y, p: [p[0] * (np.exp(-t) ** p[1] - y[0])], [2], [0], [k, 1.5])
np.testing.assert_allclose(s.values[:, 0, 0], k / (k - 1.5) * (np.exp(-3) - np.exp(-2 * k)), 1e-5)
assert _workspace.LANES == 8
"""
    paths = os.pathsep.join(map(str, [Path(__file__).parent, Path(__file__).parents[3]]))
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "PYTHONPATH": paths}
    subprocess.run([sys.executable, "-Pc", script], env=environment, check=True, timeout=600)


def test_the_form_of_long_code_gives_the_same_bits(engine, monkeypatch, tmp_path):
    def equations(t, y, p):
        flow = p[0] * y[0] ** p[1] / (1 + y[1]) + pt.switch(y[1] > 0.3, pt.tanh(y[0]), 0)
        return [pt.exp(-t) - flow, flow - p[1] ** 1.5 * y[1], pt.log(y[0]) * flow]

    def solve():
        return engine.run(equations, [1, 5], [1, 0], [np.logspace(-1, 4, 20), 1.3])

    short = solve()
    monkeypatch.setattr(_native, "_cache_folder", lambda: tmp_path)
    monkeypatch.setattr(_native, "_loaded", {})
    monkeypatch.setattr(_native, "_MOST_OPTIMISED", 0)
    monkeypatch.setattr(_emit, "_LONG", 0)
    monkeypatch.setattr(_emit, "_BLOCK", 7)
    long = solve()
    assert not short.status.any()
    assert any(tmp_path.iterdir())
    for ours, theirs in zip(short, long, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_large_network_of_hill_functions(engine):
    def ring(t, y, p):
        return [2 / (1 + y[k - 1] ** p[0]) - y[k] for k in range(20)]

    start = np.linspace(0, 2, 20)
    expected = integrate.odeint(lambda y, t: ring(t, y, [2.5]), start, [0, 4], rtol=1e-11)[1]
    assert_allclose(engine.run(ring, [4], start, [2.5]).values[:, 0], expected, rtol=1e-5)
