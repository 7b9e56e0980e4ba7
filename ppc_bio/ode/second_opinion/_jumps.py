"""Find by bisection where the equations jump or peak in time, so that LSODA stops there."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from pytensor import scalar as ps
from pytensor.graph.traversal import toposort
from pytensor.tensor import TensorVariable

from ..engine import System

_ROUNDINGS = (ps.Floor, ps.Ceil, ps.Trunc, ps.IntDiv, ps.RoundHalfToEven, ps.Sign)
_SEARCH_POINTS = 16


def levels_of(system: System) -> list[TensorVariable]:
    """Whole-number terms in time alone, one of which changes wherever the equations do."""
    timed, stateful, levels = {system.time}, set(system.states), []
    for node in toposort(system.derivatives):
        if not stateful.isdisjoint(node.inputs):
            stateful.update(node.outputs)
        elif not timed.isdisjoint(node.inputs):
            timed.update(node.outputs)
            op, result = getattr(node.op, "scalar_op", None), node.outputs[0]
            if not isinstance(result, TensorVariable) or result.ndim:
                continue
            if isinstance(op, _ROUNDINGS) or not result.dtype.startswith("float"):
                levels.append(result)
            elif isinstance(op, ps.Mod):
                levels.append(node.inputs[0] // node.inputs[1])
            elif isinstance(op, ps.Add | ps.Sub):
                levels.append(result > 0)
    return levels


def next_jump(levels: Callable[[float], list], start: float, end: float) -> float:
    """The first time after `start` at which `levels` changes, or `end`."""
    resolution = 4 * np.spacing(max(abs(start), abs(end)))
    if end - start < 4 * resolution:
        return end
    grid = np.linspace(start + resolution, end - resolution, _SEARCH_POINTS).tolist()
    first = levels(grid[0])
    for left, right in pairwise(grid):
        if not np.array_equal(levels(right), first, equal_nan=True):
            while right - left > resolution / 2:
                middle = (left + right) / 2
                left, right = (middle, right) if levels(middle) == first else (left, middle)
            return right
    return end
