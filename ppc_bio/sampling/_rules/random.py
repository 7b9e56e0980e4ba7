"""Random variables: check the parameters, draw the batch, and leave NaN where they were invalid."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pytensor.tensor.random.op import RandomVariable

from .._call import Call, Unbatchable, batch_rule
from .._values import Fixed, Value, blank, conform, leading
from .families import FAMILIES, Shape


def batch_shape(
    call: Call, size: Value, values: Sequence[np.ndarray], ndims: Sequence[int]
) -> Shape:
    """The draws, and then the axes over which a variable is independent."""
    lengths = call.fixed(size)
    if lengths is not None:
        return (call.size, *map(int, lengths))
    outer = [x.shape[1 : x.ndim - ndim] for x, ndim in zip(values, ndims, strict=True)]
    return (call.size, *np.broadcast_shapes(*outer))


def draw(call: Call, op: RandomVariable, shape: Shape, values: list[np.ndarray]) -> np.ndarray:
    """Draws of a known family from valid parameters."""
    method = FAMILIES[type(op)].draw
    if method is None:
        return np.asarray(op.rng_fn(call.rng, *values, shape))
    return method(call if call.op is op else replace(call, op=op), shape, *values)


def checked(
    call: Call, op: RandomVariable, values: list[np.ndarray], declared: Sequence[Any]
) -> tuple[list[np.ndarray], Any]:
    """Parameters that are safe to draw from, and where they stand in for invalid ones."""
    parameters = FAMILIES[type(op)].parameters
    values = parameters.rounded(values)
    invalid = parameters.invalid(values, op.ndims_params, call)
    if invalid.any():
        values = parameters.patched(values, op.ndims_params, invalid)
    values = [conform(x, each.type.dtype) for x, each in zip(values, declared, strict=True)]
    # PyTensor stores small whole numbers as int8, in which arithmetic would wrap.
    return [x.astype(int if x.dtype.kind in "iub" else float, copy=False) for x in values], invalid


@batch_rule.register(RandomVariable)
def _random_variable(op: RandomVariable, call: Call) -> list[Value]:
    if type(op) not in FAMILIES:
        raise Unbatchable
    _, size, *inputs = call.inputs
    values = [leading(value) for value in inputs]
    shape = batch_shape(call, size, values, op.ndims_params)
    values, invalid = checked(call, op, values, call.node.inputs[2:])
    return [Fixed(None), blank(draw(call, op, shape, values), invalid)]
