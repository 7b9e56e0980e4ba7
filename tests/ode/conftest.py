import numpy as np
import pymc as pm
import pytest
from pytensor.graph.traversal import ancestors

import ppc_bio as ppc
from ppc_bio.ode import engine, independent


def _one_compartment(t, y, p):
    return {"A": -p.k * y.A}, {"C": y.A / p.V}


@pytest.fixture(scope="session")
def base():
    """Build one compartment, with V = 10 and k = 0.1 unless told, in the current model."""

    def build(name="pk", initial=None, params=None, **options):
        params = {"k": 0.1, "V": 10} | (params or {})
        return ppc.ODE(
            name, _one_compartment, initial=initial or {"A": 0}, params=params, **options
        )

    return build


@pytest.fixture(scope="session")
def value():
    """Evaluate a tensor without compiling its graph."""
    return lambda tensor, given=None: tensor.eval(given, mode="FAST_COMPILE")


@pytest.fixture(scope="session")
def solve_node():
    """The node that solves for a variable."""

    def find(tensor):
        nodes = (var.owner for var in ancestors([tensor]) if var.owner)
        return next(node for node in nodes if isinstance(node.op, engine.Solve))

    return find


@pytest.fixture(scope="session")
def agreed(value, solve_node):
    """A trajectory, once the engine and SciPy are seen to agree on the whole solve."""

    def solve(tensor, rtol=2e-5):
        node = solve_node(tensor)
        inputs = value(node.inputs[0])
        ours = node.op.run(inputs)
        second = independent(node.op, work=1e9).perform_batch(
            node, [inputs], [False], 1, None, [True] * len(node.outputs)
        )
        second = engine.Solution(*(result[0] for result in second))
        np.testing.assert_array_equal(second.status, ours["status"])
        np.testing.assert_allclose(second.failure_time, ours["failure_time"], rtol=1e-3)
        peak = np.abs(np.nan_to_num(second.values)).max(axis=1, keepdims=True) + 1e-300
        np.testing.assert_allclose(ours["values"] / peak, second.values / peak, atol=rtol, rtol=0)
        return value(tensor)

    return solve


@pytest.fixture
def model():
    """An open model."""
    with pm.Model() as opened:
        yield opened
