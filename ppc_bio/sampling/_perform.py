"""One draw of one Op, by PyTensor's own machinery."""

from concurrent.futures import CancelledError
from contextlib import suppress
from threading import RLock
from typing import Any

import numpy as np
import pytensor
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.utils import MethodNotDefined
from pytensor.scalar import ScalarType
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.type import TensorType

from .._nodes import run_node
from ._call import OpCall

# These point at the model's code and not at one draw's values, so they end the run.
BUGS = (
    AttributeError,
    CancelledError,
    ImportError,
    MemoryError,
    NameError,
    NotImplementedError,
    TypeError,
)

# Neither PyTensor's compiler nor a user's Op can be assumed safe for threads.
_ONE_THREAD = RLock()


def perform(call: OpCall, inputs: list[Any]) -> list[Any]:
    """The outputs of the node for one set of plain inputs."""
    node = call.node
    with _ONE_THREAD:
        if isinstance(node.op, RandomVariable) and type(node.op).perform is RandomVariable.perform:
            outputs = [None, _draw(node.op, call.rng, *inputs[1:])]
        else:
            outputs = _run(
                call, [_argument(call, *pair) for pair in zip(node.inputs, inputs, strict=True)]
            )
    return [
        np.asarray(value, dtype=declared.type.dtype)
        if isinstance(declared.type, TensorType | ScalarType) and not hasattr(value, "tocsr")
        else value
        for value, declared in zip(outputs, node.outputs, strict=True)
    ]


def _draw(op: RandomVariable, rng: np.random.Generator, size: Any, *parameters: Any) -> Any:
    value = np.asarray(op.rng_fn(rng, *parameters, None if size is None else tuple(size)))
    if value.dtype.kind == "f" and op.dtype.startswith("int") and not (abs(value) < 2**63).all():
        raise ValueError("the random function gave a value that is not a count")
    return value


def _argument(call: OpCall, declared: Any, value: Any) -> Any:
    if isinstance(declared.type, RandomType):
        # An Op may advance a copy, which would leave the stream where it was.
        return np.random.default_rng(call.rng.integers(2**63, size=2))
    if isinstance(declared.type, ScalarType):
        return np.asarray(value)[()]
    if isinstance(value, np.ndarray) and getattr(call.node.op, "destroy_map", None):
        return value.copy()
    return np.asarray(value) if isinstance(value, np.generic) else value


def _run(call: OpCall, inputs: list[Any]) -> list[Any]:
    node = call.node
    if "compiled" not in call.memo and not isinstance(node.op, HasInnerGraph):
        with suppress(MethodNotDefined, NotImplementedError):
            return run_node(node, inputs)
    if "compiled" not in call.memo:
        call.memo["compiled"] = _compile(node)
    variable = [not isinstance(each, Constant) for each in node.inputs]
    return call.memo["compiled"](*(x for x, keep in zip(inputs, variable, strict=True) if keep))


def _compile(node: Apply) -> Any:
    """For an Op with an inner graph, or with only a compiled implementation."""
    inputs = [each for each in node.inputs if not isinstance(each, Constant)]
    mode = "FAST_COMPILE" if isinstance(node.op, HasInnerGraph) else None
    return pytensor.function(inputs, node.outputs, mode=mode, on_unused_input="ignore")
