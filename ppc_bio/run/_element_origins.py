"""Which element along a dimension each element of an expression is computed from.

In `conc[rows]` that is a record, and in `mean[subject, visit]` a subject and a visit.
"""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from pytensor.compile import DeepCopyOp
from pytensor.compile.ops import TypeCastingOp
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import graph_inputs, toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.basic import Alloc, Join
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.reshape import JoinDims, SplitDims
from pytensor.tensor.shape import Reshape, SpecifyShape
from pytensor.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedSubtensor,
    IncSubtensor,
    Subtensor,
)

from .._axes import shape_of
from ..sampling._running import value_of

NONE, SEVERAL = -1, -2

# By dimension, a position for each element. The arrays broadcast to the expression's shape.
type Origins = dict[str, np.ndarray]


def is_fixed(variable: Variable) -> bool:
    return not any(isinstance(root.type, RandomType) for root in graph_inputs([variable]))


def own_positions(dims: Iterable[str], shape: tuple[int, ...]) -> Origins:
    return dict(zip(dims, np.indices(shape, sparse=True), strict=True))


class OriginTracer:
    """Starts from the `named` variables, and looks no further upstream than the `ends`.

    Only the `sliceable` dimensions are followed through a slice: elsewhere `x[:-1]` may be a lag.
    """

    def __init__(
        self,
        named: Mapping[Variable, Origins],
        ends: Collection[Variable],
        sliceable: Collection[str],
    ) -> None:
        self._named, self._sliceable = named, sliceable
        self._found = {end: named.get(end, {}) for end in ends}

    def __getitem__(self, variable: Variable) -> Origins:
        return self._found.get(variable) or self._named.get(variable, {})

    def upstream_of(self, variable: Variable) -> Origins:
        """Those of what it is computed from. A random variable has those of its parameters."""
        for node in toposort(variable.owner.inputs, blockers=self._found):
            for output in node.outputs:
                self._found.setdefault(output, self._through(output) | self._named.get(output, {}))
        return self._through(variable)

    def _through(self, output: Variable) -> Origins:
        if getattr(output.type, "ndim", 0) and any(map(self.__getitem__, output.owner.inputs)):
            # A custom distribution's parameters need not broadcast against each other.
            with suppress(ValueError):
                return self._follow(output.owner, output)
        return {}

    def _follow(self, node: Apply, output: Any) -> Origins:
        op: Any = node.op
        first = node.inputs[0]
        if isinstance(op, Elemwise):
            return self._merged(node.inputs, output.ndim)
        if isinstance(op, TypeCastingOp | DeepCopyOp | SpecifyShape | CheckAndRaise | Alloc):
            same_axes = type(first.type) is type(output.type)
            return self._merged([first], output.type.ndim) if same_axes else {}
        if getattr(op, "ndim_supp", None) == 0:
            return self._merged(_elementwise_parameters(node), output.type.ndim)
        if isinstance(op, DimShuffle):
            return {dim: _performed(node, [at]) for dim, at in self[first].items()}
        if isinstance(op, Reshape | JoinDims | SplitDims):
            return {dim: self._whole(first, dim).reshape(shape_of(output)) for dim in self[first]}
        if isinstance(op, Subtensor | AdvancedSubtensor):
            return self._moved(node, 1)
        if isinstance(op, IncSubtensor | AdvancedIncSubtensor) and op.set_instead_of_inc:
            return self._moved(node, 2)
        return self._moved(node, len(node.inputs)) if isinstance(op, Join) else {}

    def _merged(self, terms: Iterable[Variable], ndim: int) -> Origins:
        merged: Origins = {}
        for dim, at in (item for term in terms for item in self[term].items()):
            if (known := merged.get(dim, at)) is not at:
                clash = (known != at) & (at != NONE)
                at = np.where(known == NONE, at, np.where(clash, SEVERAL, known))
            merged[dim] = at
        return {dim: np.array(at, ndmin=ndim, copy=None) for dim, at in merged.items()}

    def _moved(self, node: Apply, arrays: int) -> Origins:
        """Through an Op that places the elements of its first inputs where the others say."""
        sources, indices = node.inputs[:arrays], node.inputs[arrays:]
        dims = dict.fromkeys(dim for source in sources for dim in self[source])
        if isinstance(node.op, Subtensor):
            dims = {dim: None for dim in dims if dim in self._sliceable}
        looked_up = isinstance(node.op, AdvancedSubtensor) and node.inputs[0].type.ndim == 1
        of_index = self[indices[0]] if looked_up and indices[0].type.dtype != "bool" else {}
        if not dims or not all(map(is_fixed, indices)):
            return of_index
        fixed = list(map(value_of, indices))
        return of_index | {
            dim: _performed(node, [*(self._whole(source, dim) for source in sources), *fixed])
            for dim in dims
        }

    def _whole(self, variable: Any, dim: str) -> np.ndarray:
        at = self[variable].get(dim, np.full((1,) * variable.ndim, NONE))
        return np.broadcast_to(at, shape_of(variable) if 1 in at.shape else at.shape)


def _elementwise_parameters(node: Apply) -> list[Variable]:
    op: Any = node.op
    if getattr(op, "ndims_params", None) is None:
        return list(node.inputs)
    return [x for x, core in zip(op.dist_params(node), op.ndims_params, strict=True) if not core]


def _performed(node: Apply, inputs: list[np.ndarray]) -> np.ndarray:
    storage: list[list[Any]] = [[None]]
    node.op.perform(node, inputs, storage)
    return np.asarray(storage[0][0]).astype(int, copy=False)
