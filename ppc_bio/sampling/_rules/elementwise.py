"""Elementwise Ops. A NaN operand gives NaN unless the result does not depend on it."""

from collections.abc import Callable
from functools import cache, reduce
from pkgutil import resolve_name
from typing import Any

import numpy as np
from pytensor import scalar
from pytensor.tensor.elemwise import Elemwise
from scipy import special

from .._call import OpCall, Reason, Unbatchable, batch_rule
from .._perform import perform
from .._values import Fixed, HasFailed, Value, blank, has_nan, is_discrete, leading, without_nan
from .integers import beyond, magnitude, too_large_for
from .reals import log1mexp

DIVISION_BY_ZERO = Reason("a whole number was divided by zero")

_FUNCTIONS: dict[type, Callable[..., Any]] = {
    scalar.Add: lambda *terms: reduce(np.add, terms),
    scalar.Mul: lambda *factors: reduce(np.multiply, factors),
    scalar.Cast: lambda x: x,
    scalar.Clip: lambda x, low, high: np.where(x < low, low, np.minimum(x, high)),
    scalar.Second: lambda like, x: np.broadcast_arrays(like, x)[1],
    scalar.RoundHalfAwayFromZero: lambda x: np.trunc(x + np.copysign(0.5, x)),
    scalar.Softplus: special.softplus,
    scalar.Log1mexp: log1mexp,
    scalar.TriGamma: lambda x: special.polygamma(1, x),
}
# Floating-point arithmetic carries NaN through these by itself, or rightly ignores it.
_PROPAGATES_NAN = (scalar.Add, scalar.Sub, scalar.Mul, scalar.TrueDiv, scalar.UnaryScalarOp)
_CAN_WRAP = (
    *(scalar.Add, scalar.Sub, scalar.Mul, scalar.Pow),
    *(scalar.Sqr, scalar.Neg, scalar.Abs, scalar.Cast),
)


@cache
def _function(kind: Any) -> Callable[..., Any] | None:
    if kind in _FUNCTIONS:
        return _FUNCTIONS[kind]
    spec = getattr(kind, "nfunc_spec", None)
    return spec and resolve_name(spec[0] if "." in spec[0] else f"numpy.{spec[0]}")


@batch_rule.register(Elemwise)
def _elemwise(op: Elemwise, call: OpCall) -> list[Value]:
    function = _function(op.scalar_op.__class__)
    if all(isinstance(value, Fixed) for value in call.inputs):
        constants = [value.value for value in call.inputs]
        if function is None:
            return [Fixed(value) for value in perform(call, constants)]
        operands = [np.asarray(value) for value in constants]
        result = np.asarray(_apply(function, operands, call), dtype=call.dtype)
        if not _overflows(function, operands, call).any():
            return [Fixed(result)]
    if function is None:
        raise Unbatchable
    operands = [leading(value) for value in call.inputs]
    if isinstance(op.scalar_op, scalar.Switch):
        return [_switch(*operands)]
    if isinstance(op.scalar_op, scalar.Second | HasFailed):
        return [function(*operands)]
    if isinstance(op.scalar_op, _PROPAGATES_NAN) and not is_discrete(call.dtype):
        return [_apply(function, operands, call)]
    return [_strictly(function, operands, call)]


def _apply(function: Callable[..., Any], operands: list[np.ndarray], call: OpCall) -> np.ndarray:
    if call.dtype != "bool":
        # NumPy would take exp of an int8 in half precision, and add booleans as "or".
        operands = [
            x.astype(call.dtype)
            if x.dtype != call.dtype and np.can_cast(x.dtype, call.dtype)
            else x
            for x in operands
        ]
    try:
        return function(*operands)
    except ValueError:
        if isinstance(call.op.scalar_op, scalar.Pow) and call.size > 1:
            raise Unbatchable from None  # an integer to a negative power fails its draw alone
        raise


def _switch(condition: np.ndarray, chosen: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    result = np.where(condition, chosen, otherwise)
    if has_nan(condition):
        return blank(result, np.isnan(condition) & (chosen != otherwise))
    return result


def _strictly(function: Callable[..., Any], operands: list[np.ndarray], call: OpCall) -> np.ndarray:
    """Compute with stand-ins for failed elements, then put the failures back."""
    scalar_op = call.op.scalar_op
    logical = call.dtype == "bool" and isinstance(scalar_op, scalar.AND | scalar.OR)
    neutral = int(not isinstance(scalar_op, scalar.OR))
    filled = [
        without_nan(x, declared.type.dtype, neutral)
        for x, declared in zip(operands, call.node.inputs, strict=True)
    ]
    operands = [x for x, _ in filled]
    result = _apply(function, operands, call)
    masks = [mask for _, mask in filled if mask is not None]
    unknown: Any = reduce(np.logical_or, masks, np.False_)
    if logical:
        # "False and x" and "True or x" hold whatever x is.
        unknown = unknown & (result == neutral)
    elif call.dtype.startswith(("int", "uint")):
        overflow = _overflows(function, operands, call)
        call.fail(np.atleast_1d(overflow), too_large_for(call.dtype))
        unknown = unknown | overflow
        if isinstance(scalar_op, scalar.IntDiv | scalar.Mod):
            call.fail(by_zero := operands[1] == 0, DIVISION_BY_ZERO)
            unknown = unknown | by_zero
        result = result.astype(call.dtype, copy=False)
    elif call.dtype == "bool":
        result = result.astype(bool, copy=False)
    return blank(result, unknown)


def _overflows(function: Callable[..., Any], operands: list[np.ndarray], call: OpCall) -> Any:
    """Where a whole number is outside the range of its type, and so would wrap round."""
    scalar_op = call.op.scalar_op
    if not (call.dtype.startswith(("int", "uint")) and isinstance(scalar_op, _CAN_WRAP)):
        return np.False_
    limits = np.iinfo(call.dtype)
    if isinstance(scalar_op, scalar.Cast) and np.can_cast(operands[0].dtype, call.dtype):
        return np.False_
    sizes = [np.float64(magnitude(x)) for x in operands]
    if limits.min < 0 and sum(sizes) < limits.max and abs(function(*sizes)) < limits.max:
        return np.False_
    exact = function(*(x.astype(float) for x in operands))
    return beyond(call.dtype, exact) | np.isnan(exact)
