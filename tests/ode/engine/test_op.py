"""The Op in PyTensor graphs: gradients, batching, back ends and pickling."""

from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytensor.gradient import NullTypeGradError
from pytensor.graph.replace import vectorize_graph

from ppc_bio.ode.engine import Solve, solve

pytestmark = pytest.mark.usefixtures("both_ways")

PYTHON = pytensor.compile.Mode("py", "fast_compile")


def saturable(t, y, p):
    elimination = p[1] * y[1] ** p[2] / (1 + y[1] ** p[2])
    return [-p[0] * y[0], p[0] * y[0] - elimination - 0.1 * y[1], elimination * p[1]]


def check_gradient(system, schedule, inputs):
    inputs = np.atleast_2d(inputs).astype(float)
    x, op = pt.dmatrix(), Solve(system, schedule)
    weights = np.random.default_rng(0).normal(size=op(x)[0].type.shape)
    gradient = pytensor.grad((op(x)[0] * weights).sum(), x).eval({x: inputs}, mode=PYTHON)
    sizes = 1e-5 * np.where(inputs == 0, 1, inputs)
    steps = np.eye(inputs.size).reshape(-1, *inputs.shape) * sizes
    precise = Solve(system, schedule, rtol=1e-12)
    change = precise.run(inputs + steps)["values"] - precise.run(inputs - steps)["values"]
    expected = (change * weights).sum(axis=(1, 2)).reshape(inputs.shape) / (2 * sizes)
    assert np.isfinite(expected).all()
    assert_allclose(gradient, expected, rtol=1e-4, atol=2e-5 * np.abs(expected * inputs).max())


@pytest.mark.parametrize("ka", [1.3, 300])
@pytest.mark.parametrize("ss", [0, 1, 2])
@pytest.mark.parametrize("delivery", [{}, {"rate": [10]}, {"duration": [10]}])
def test_gradient_through_every_dose_field(engine, delivery, ss, ka):
    fields = {"amount": [5], "lag": [6], "bioavailability": [7], "delay": [8], "interval": [9]}
    dose = engine.row("dose", 1, count=3, ss=ss, **fields, **delivery)
    schedule = engine.schedule([0.5, dose, 1.7, 4, 9, 16, 30])
    inputs = [2, 1, ka, 0.7, 1.5, 10, 1.1, 0.8, 0.3, 6.1, 7.3]
    check_gradient(engine.system(saturable, 2, 3), schedule, inputs)


def test_gradient_through_switches_assignments_and_equilibria(engine):
    def equations(t, y, p):
        return [p[0] * (1 + 3 * (t % p[1] > p[2])) - y[0] * p[3], y[0] - y[1], y[0] * t]

    def assignments(t, y, p):
        return [{y[1]: y[0] * t, p[0]: y[1]}]

    rows = [
        engine.row("equilibrate"),
        engine.row("assign", delay=[6]),
        *[0, 1],
        engine.row("set", target=3, amount=[7]),
        *[3, 5.5, 9],
    ]
    inputs = [[1, 2, 0.5, 2.3, 1.2, 0.8, 4.1, 1.7], [1, 0, 0.7, 3.1, 0.4, 0.9, 0, 0]]
    system = engine.system(equations, 2, 4, assignments)
    check_gradient(system, engine.schedule(rows, [2, 7]), inputs)


def test_gradient_where_the_solution_is_flat_or_a_power_is_of_zero(engine):
    def equations(t, y, p):
        return [p[0] - 5 * y[0], 1, y[1] ** p[1] - y[2]]

    check_gradient(engine.system(equations, 3, 2), engine.schedule([1, 30]), [0, 0.1, 0, 0, 1.5])
    x = pt.dmatrix()
    values = solve(engine.system(equations, 3, 2), engine.schedule([0, 1]), x).values
    assert np.isfinite(
        pytensor.grad(values.sum(), x).eval({x: [[0, 0, 0, 0, 0.5]]}, mode=PYTHON)[0, 3:]
    ).all()


def test_records_have_no_gradient(engine):
    x = pt.dmatrix()
    with pytest.raises(NullTypeGradError, match="output times"):
        pytensor.grad(solve(engine.system(saturable, 2, 3), engine.schedule([1]), x).auc.sum(), x)


def test_numba_graph_computes_only_what_it_uses(engine):
    op = Solve(engine.system(saturable, 2, 3), engine.schedule([1, 5]), varying=[2, 3])
    x, inputs = pt.dmatrix(), np.array([[2, 1, 1.3, 0.7, 1.5]])
    total = op(x)[0].sum()
    outputs = [total, pytensor.grad(total, x)]
    function = pytensor.function([x], outputs, mode="NUMBA")
    solves = [node.op for node in function.maker.fgraph.apply_nodes if isinstance(node.op, Solve)]
    assert {each.directions for each in solves} == {(), (2, 3)}
    assert {each.wanted for each in solves} == {("values", "status", "failure_time")}
    for compiled, plain in zip(
        function(inputs), pytensor.function([x], outputs, mode=PYTHON)(inputs), strict=True
    ):
        assert_allclose(compiled, plain, rtol=1e-12)
    assert np.isnan(function(inputs * np.nan)[0])


@pytest.mark.parametrize("mode", [PYTHON, "NUMBA"])
def test_vectorised_graph(engine, mode):
    op = Solve(engine.system(saturable, 2, 3), engine.schedule([1, 5], [2]))
    x, batch = pt.dmatrix(), pt.dtensor3()
    outputs = vectorize_graph(op(x), {x: batch})
    assert outputs[0].type.shape == (None, 3, 3)
    inputs = np.random.default_rng(0).uniform(1, 2, (11, 2, 5))
    results = pytensor.function([batch], outputs, mode=mode)(inputs)
    for result, expected in zip(results, op.run(inputs).values(), strict=True):
        assert_array_equal(result, expected)


def test_threads_and_pickles_give_the_same_numbers(engine):
    op = Solve(engine.system(saturable, 2, 3), engine.schedule([1, 5]))
    inputs = np.random.default_rng(0).uniform(1, 2, (4, 500, 1, 5))
    expected = op.run(inputs)["high"]
    copy = cloudpickle.loads(cloudpickle.dumps(op))
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal([result["high"] for result in pool.map(copy.run, inputs)], expected)


def test_tightened(engine):
    op = Solve(engine.system(lambda t, y, p: [-y[0]], 1), engine.schedule([5]), atol=1e-9)
    tight = op.tightened()
    assert_allclose([tight.rtol, *tight.atol], [1e-9, 1e-12])
    assert tight != op
    assert_allclose(tight.run([[1]])["values"], np.exp(-5), rtol=1e-8)


@pytest.mark.parametrize("shape", [(5,), (2, 5), (1, 4)])
def test_inputs_of_the_wrong_shape_are_refused(engine, shape):
    op = Solve(engine.system(saturable, 2, 3), engine.schedule([1]))
    with pytest.raises(ValueError, match=r"Expected \(\.\.\., 1, 5\)"):
        op.run(np.ones(shape))


def test_gradient_of_a_steady_state_under_a_rhythm(engine):
    def equations(t, y, p):
        return [-p[0] * (1 + 0.8 * pt.sin(t / 4)) * y[0]]

    dose = engine.row("dose", 1, ss=1, amount=[2], lag=[3], delay=[4], interval=[5], duration=[6])
    inputs = [0, 0.2, 10, 1.1, 0.3, 6.1, 7.3]
    check_gradient(engine.system(equations, 1, 1), engine.schedule([dose, 2, 9]), inputs)
