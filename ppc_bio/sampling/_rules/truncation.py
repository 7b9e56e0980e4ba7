"""Truncated distributions, drawn exactly however little mass lies between the bounds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._call import FailureKind, OpCall, Reason
from .._normals import Normals
from .._values import blank, has_nan
from .counts import CHANCE_OVERFLOW
from .inversion import quantile_between
from .laws import is_count

NO_MASS = Reason("too little probability between the truncation bounds", FailureKind.CHANCE)

# Inverting a distribution function costs about as much as this many draws.
_ROUNDS = 12
# Slack before a round counts as not worth repeating, in elements.
_SLACK_ELEMENTS = 10


def truncated(
    call: OpCall,
    op: Any,
    draw: Callable[..., np.ndarray],
    shape: tuple[int, ...],
    values: list[np.ndarray],
    lower: np.ndarray,
    upper: np.ndarray,
) -> np.ndarray:
    """`draw(call, shape, *values)` draws from `op` without bounds."""
    if isinstance(call.rng, Normals):
        draws = quantile_between(call.rng, op, np.broadcast_to(lower, shape), upper, values)
    else:
        draws = _redrawn(call, op, draw, shape, [lower, upper, *values])
    if has_nan(draws):
        call.fail(np.isnan(draws), NO_MASS)
    if is_count(op) and draws.dtype.kind == "f":
        call.fail(np.isinf(draws), CHANCE_OVERFLOW)
        return blank(draws, np.isinf(draws))
    return draws


def _redrawn(call: OpCall, op: Any, draw: Any, shape: Any, inputs: list[Any]) -> np.ndarray:
    """Redraw the elements that fall outside, then invert for the few that keep doing so."""
    lower, upper, *values = inputs
    draws = _candidates(call, op, draw, shape, values)
    pending = np.flatnonzero((draws < lower) | (draws > upper))
    rest = [
        x.ravel() if x.size == 1 else np.broadcast_to(x, shape).ravel()[pending] for x in inputs
    ]
    tried, draws = draws.size, draws.ravel()
    for attempt in range(_ROUNDS + 1):
        if not len(pending):
            break
        if inverts := attempt == _ROUNDS or len(pending) - _SLACK_ELEMENTS > tried * (
            1 - 1 / _ROUNDS
        ):
            low, high, *own = np.broadcast_arrays(*rest, pending)[:-1]
            again = quantile_between(call.rng, op, low, high, own)
        else:
            again = _candidates(call, op, draw, pending.shape, rest[2:])
        draws = draws.astype(np.result_type(draws, again), copy=False)
        draws[pending] = again
        outside = np.flatnonzero((again < rest[0]) | (again > rest[1]))
        tried, pending = len(pending), pending[outside]
        rest = [x if len(x) < tried else x[outside] for x in rest]
        if inverts:
            break
    draws = draws.reshape(shape)
    if len(pending):
        draws.flat[pending] = np.nan
    return draws


def _candidates(call: OpCall, op: Any, draw: Any, shape: Any, values: list[Any]) -> np.ndarray:
    """A count that overflowed is infinite here: it fails only if the bounds let it stay."""
    unreported = OpCall(op, call.node, [], shape[0], call.rng, call.wanted, {})
    draws = draw(unreported, shape, *values)
    return np.where(np.isnan(draws), np.inf, draws) if is_count(op) and has_nan(draws) else draws
