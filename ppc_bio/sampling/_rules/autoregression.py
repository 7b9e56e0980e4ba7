"""`pm.AR`, which is often too long to step through as a general `scan`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pymc.distributions.timeseries import AutoRegressiveRV
from pytensor.graph.basic import Apply

from .._call import OpCall, batch_rule
from .._lowering import Lowering, lower_node
from .._normals import Normals
from .._values import Fixed, Value, blank, leading, pad_after_draws
from .domains import FINITE, SCALE, parameters
from .reals import normal

_PARAMETERS = parameters(rho=FINITE, sigma=SCALE)


@dataclass(frozen=True)
class _Autoregression:
    order: int
    constant_term: bool


@lower_node.register(AutoRegressiveRV)
def _lower(op: Any, node: Apply, inputs: list[int], lowering: Lowering) -> list[int]:
    return lowering.emit(_Autoregression(op.ar_order, op.constant_term), node, inputs)


@batch_rule.register(_Autoregression)
def _autoregression(op: _Autoregression, call: OpCall) -> list[Value]:
    rho, sigma, start = map(leading, call.inputs[:3])
    steps = int(call.fixed(call.inputs[3]))
    rho, sigma = pad_after_draws(rho, start.ndim), pad_after_draws(sigma, start.ndim - 1)
    invalid = _PARAMETERS.invalid([rho, sigma], (1, 0), call)
    # Time goes first, so that each step works on one contiguous block.
    rho = np.broadcast_to(rho, (*rho.shape[:-1], op.order + op.constant_term))
    weights = list(np.moveaxis(rho, -1, 0).copy())
    level = weights.pop(0) if op.constant_term else np.zeros(1)
    shape = (op.order + steps, call.size, *start.shape[1:-1])
    if isinstance(call.rng, Normals):
        path = np.empty(shape)
        noise = call.rng.standard_normal((*shape[1:], steps))
        path[op.order :] = level + sigma * np.moveaxis(noise, -1, 0)
    else:
        path = normal(call, shape, level, sigma)
    path[: op.order] = np.moveaxis(start, -1, 0)
    for time in range(op.order, len(path)):
        for lag, weight in enumerate(weights, start=1):
            path[time] += weight * path[time - lag]
    return [Fixed(None), blank(np.moveaxis(path, 0, -1), invalid)]
