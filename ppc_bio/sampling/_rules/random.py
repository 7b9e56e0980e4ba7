"""Random variables: check the parameters, draw the batch, and leave NaN where they were invalid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pymc.distributions.distribution import SymbolicRandomVariable
from pytensor.graph.basic import Apply
from pytensor.tensor.random.op import RandomVariable

from .._call import FailureKind, OpCall, Reason, Unbatchable, batch_rule
from .._lowering import Lowering, lower_node
from .._normals import Normals
from .._values import Fixed, Shape, Value, blank, leading, pad_after_draws
from .counts import CHANCE_OVERFLOW
from .exact_parameters import unconverted
from .families import FAMILIES
from .inversion import quantile
from .laws import LAWS, is_count

NO_QUANTILE = Reason("the distribution function could not be inverted", FailureKind.CHANCE)


def batch_shape(
    call: OpCall, size: Value, values: Sequence[np.ndarray], ndims: Sequence[int]
) -> Shape:
    """The draws, and then the axes over which a variable is independent."""
    lengths = call.fixed(size)
    if lengths is not None:
        return (call.size, *map(int, lengths))
    outer = [x.shape[1 : x.ndim - ndim] for x, ndim in zip(values, ndims, strict=True)]
    return (call.size, *np.broadcast_shapes(*outer))


def draw(call: OpCall, shape: Shape, *values: np.ndarray) -> np.ndarray:
    """Draws of a known family from valid parameters."""
    family = FAMILIES[type(call.op)]
    if isinstance(call.rng, Normals):
        return (family.mapped or _by_inversion)(call, shape, *values)
    if family.draw is None:
        return np.asarray(call.op.rng_fn(call.rng, *values, shape))
    return family.draw(call, shape, *values)


def _by_inversion(call: OpCall, shape: Shape, *values: np.ndarray) -> np.ndarray:
    if call.op.name not in LAWS:
        raise Unbatchable
    draws = quantile(call.op, call.rng.standard_normal(shape), values)
    call.fail(np.isnan(draws), NO_QUANTILE)
    overflow = np.isinf(draws) & is_count(call.op)
    call.fail(overflow, CHANCE_OVERFLOW)
    return blank(draws, overflow)


def checked(call: OpCall, op: Any, values: list[np.ndarray]) -> tuple[list[np.ndarray], Any]:
    """Parameters that are safe to draw from, and where they stand in for invalid ones."""
    parameters = FAMILIES[type(op)].parameters
    values = parameters.rounded(values)
    invalid = parameters.invalid(values, op.ndims_params, call)
    if invalid.any():
        values = parameters.patched(values, op.ndims_params, invalid)
    # PyTensor stores small numbers in small types, in which arithmetic would wrap or round.
    types = ("int64" if domain.whole else float for domain in parameters.domains.values())
    return [x.astype(dtype, copy=False) for x, dtype in zip(values, types, strict=True)], invalid


def prepared(
    call: OpCall, op: Any, size: Value, inputs: Sequence[Value]
) -> tuple[Shape, list[np.ndarray], Any]:
    """The shape of the batch, and what `checked` gives for parameters that broadcast to it."""
    values = [leading(value) for value in inputs]
    shape = batch_shape(call, size, values, op.ndims_params)
    padded = zip(values, op.ndims_params, strict=True)
    return shape, *checked(call, op, [pad_after_draws(x, len(shape) + n) for x, n in padded])


@lower_node.register(RandomVariable)
def _lower(op: RandomVariable, node: Apply, inputs: list[int], lowering: Lowering) -> list[int]:
    op, inputs = unconverted(op, inputs, lowering)
    return lowering.emit(op, node, inputs)


@batch_rule.register(RandomVariable | SymbolicRandomVariable)
def _random_variable(op: Any, call: OpCall) -> list[Value]:
    if type(op) not in FAMILIES:
        raise Unbatchable
    _, size, *inputs = call.inputs
    shape, values, invalid = prepared(call, op, size, inputs)
    return [Fixed(None), blank(draw(call, shape, *values), invalid)]
