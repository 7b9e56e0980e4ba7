"""Follow the model's dimensions through a graph, with a rule for each kind of Op."""

from collections.abc import Iterable, Sequence
from functools import singledispatch
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile import DeepCopyOp
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import TypeCastingOp
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.basic import Alloc, ExtractDiag, Join, Split
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.extra_ops import CumOp
from pytensor.tensor.math import Argmax, Dot
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.reshape import JoinDims, SplitDims
from pytensor.tensor.shape import Reshape, SpecifyShape
from pytensor.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedSubtensor,
    IncSubtensor,
    Subtensor,
    unflatten_index_variables,
)

from .._conversion import kept_labels
from ._axis import (
    Axes,
    AxisLabels,
    indexed_axis,
    joined_axis,
    looked_up_axis,
    merged_axis,
    selected_axis,
    shape_of,
    unordered_axis,
    whole_axis,
)


def axes_of(variable: Variable) -> Axes:
    """Each axis of a variable of the current model, or of an expression in such variables."""
    if variable.type.ndim == 0:
        return ()
    model = pm.modelcontext(None)
    declared = {
        model.named_vars[name]: dims
        for name, dims in model.named_vars_to_dims.items()
        if dims and name in model.named_vars
    }
    return _Propagation(declared).through([variable])[0]


class _Propagation:
    """Carries axes forward from the variables whose dimensions are declared."""

    def __init__(self, declared: dict[Variable, Sequence[str | None]]) -> None:
        self._declared = declared
        self._found: dict[Variable, Axes] = {}

    def __getitem__(self, variable: Variable) -> Axes:
        if variable not in self._found:
            dims = self._declared.get(variable) or getattr(variable.type, "dims", None)
            self._found[variable] = tuple(map(whole_axis, dims) if dims else _own_axes(variable))
        return self._found[variable]

    def through(self, outputs: Sequence[Variable]) -> list[Axes]:
        for node in toposort(outputs, blockers=[*self._declared, *self._found]):
            labelled = any(axis.sources for each in node.inputs for axis in self[each])
            if labelled and any(map(_ndim, node.outputs)):
                for output, axes in zip(node.outputs, self._outputs(node), strict=True):
                    if output not in self._declared:
                        self._found[output] = tuple(axes)
        return [self[output] for output in outputs]

    def _outputs(self, node: Apply) -> list[Axes]:
        if hasattr(node.outputs[-1].type, "dims"):
            return [_by_name(node, output, self) for output in node.outputs]
        if isinstance(node.op, OpFromGraph):
            return self.through(node.op.fgraph.bind(node.inputs))
        return [_follow(node.op, node, out, self) if _ndim(out) else () for out in node.outputs]


def _own_axes(variable: Variable) -> list[AxisLabels]:
    """The labels that a constant was made with."""
    return list(map(indexed_axis, kept_labels(variable) or [None] * _ndim(variable)))


def _ndim(variable: Variable) -> int:
    return getattr(variable.type, "ndim", 0)


def _broadcast(terms: Iterable[tuple[Variable, Axes]], lengths: Sequence[int | None]) -> Axes:
    """The leading axes of variables, aligned on the right, in a result of static `lengths`."""
    meeting: list[list[AxisLabels]] = [[] for _ in lengths]
    for variable, axes in terms:
        for at, (axis, length) in enumerate(
            zip(axes, variable.type.shape, strict=False), len(lengths) - len(axes)
        ):
            if length != 1 or lengths[at] == 1:
                meeting[at].append(axis)
    return tuple(map(merged_axis, meeting))


def _by_name(node: Apply, output: Variable, found: _Propagation) -> Axes:
    """Variables of `pymc.dims` name their axes, but may still be indexed or joined along them."""
    inputs = [each for each in node.inputs if hasattr(each.type, "dims")]
    named = [dict(zip(each.type.dims, found[each], strict=True)) for each in inputs]
    kind, changed = type(node.op).__name__, {}
    if kind == "Index":
        for (dim, axis), index in zip(named[0].items(), node.inputs[1:], strict=False):
            if dim in output.type.dims and getattr(index.type, "dims", (dim,)) == (dim,):
                changed[dim] = selected_axis(axis, index)
    elif kind == "Concat":
        changed[node.op.dim] = joined_axis(
            [own.get(node.op.dim, AxisLabels(labels=(None,))) for own in named]
        )
    axes = []
    for dim in output.type.dims:
        meeting = [own[dim] for own in named if dim in own]
        axes.append(changed.get(dim) or (merged_axis(meeting) if meeting else whole_axis(dim)))
    return tuple(axes)


@singledispatch
def _follow(op: Any, node: Apply, output: Variable, found: _Propagation) -> Axes:
    """The axes of an Op's output. An Op that has no rule may have put any entry anywhere."""
    return (
        unordered_axis(axis for each in node.inputs for axis in found[each]),
    ) * output.type.ndim


@_follow.register(TypeCastingOp | DeepCopyOp | SpecifyShape | CheckAndRaise | CumOp)
def _unchanged(op: Any, node: Apply, output: Variable, found: _Propagation) -> Axes:
    return found[node.inputs[0]]


@_follow.register(IncSubtensor | AdvancedIncSubtensor)
def _updated(op: Any, node: Apply, output: Variable, found: _Propagation) -> Axes:
    written = unordered_axis(found[node.inputs[1]])
    return tuple(axis if axis.sources else written for axis in found[node.inputs[0]])


@_follow.register(Elemwise | Alloc)
def _elementwise(op: Any, node: Apply, output: Variable, found: _Propagation) -> Axes:
    return _broadcast([(each, found[each]) for each in node.inputs], output.type.shape)


@_follow.register(DimShuffle)
def _transposed(op: Any, node: Apply, output: Variable, found: _Propagation) -> Axes:
    return tuple(AxisLabels() if at == "x" else found[node.inputs[0]][at] for at in op.new_order)


@_follow.register(CAReduce | Argmax)
def _reduced(op: Any, node: Apply, output: Variable, found: _Propagation) -> Axes:
    return tuple(axis for at, axis in enumerate(found[node.inputs[0]]) if at not in op.axis)


@_follow.register(ExtractDiag)
def _diagonal(op: Any, node: Apply, output: Variable, found: _Propagation) -> Axes:
    axes, pair = found[node.inputs[0]], (op.axis1, op.axis2)
    diagonal = (unordered_axis if op.offset else merged_axis)([axes[at] for at in pair])
    return (*(axis for at, axis in enumerate(axes) if at not in pair), diagonal)


@_follow.register(Dot | Blockwise | RandomVariable)
def _with_core(op: Any, node: Apply, output: Variable, found: _Propagation) -> Axes:
    """Leading axes broadcast. Core axes follow the signature, where its letters mean labels."""
    is_random, core = isinstance(op, RandomVariable), getattr(op, "core_op", op)
    inputs = op.dist_params(node) if is_random else node.inputs
    if isinstance(op, Dot):
        letters, result = [("m", "n"), ("n", "p")], ("m", "p")
    else:
        letters = op.inputs_sig
        result = op.output_sig if is_random else op.outputs_sig[node.outputs.index(output)]
    leading, lettered = [], list[tuple[str, AxisLabels]]()
    for variable, own in zip(inputs, letters, strict=True):
        cut = variable.type.ndim - len(own)
        leading.append((variable, found[variable][:cut]))
        lettered += zip(own, found[variable][cut:], strict=True)
    axes = list(_broadcast(leading, output.type.shape[: output.type.ndim - len(result)]))
    for letter in result:
        axis = merged_axis([axis for own, axis in lettered if own == letter])
        # In `x @ matrix`, a matrix without labels may well keep those of x.
        trusted = (is_random or isinstance(core, Dot)) and axis.sources
        others = [axis for own, axis in lettered if not (isinstance(core, Dot) and own in result)]
        axes.append(axis if trusted else unordered_axis(others))
    return tuple(axes)


@_follow.register(Reshape | JoinDims | SplitDims)
def _reshaped(op: Any, node: Apply, output: Variable, found: _Propagation) -> Axes:
    """An axis survives if it keeps its length, and the number of entries before it."""

    def spans(tensor: Any) -> list[tuple[int, int]]:
        shape = shape_of(tensor)
        return list(zip(np.cumprod([1, *shape]).tolist(), shape, strict=False))

    before = dict(zip(spans(node.inputs[0]), found[node.inputs[0]], strict=True))
    after = spans(output)
    rest = unordered_axis(axis for span, axis in before.items() if span not in after)
    return tuple(before.get(span, rest) for span in after)


@_follow.register(Join)
def _concatenated(op: Any, node: Apply, output: Variable, found: _Propagation) -> Axes:
    axes = [
        merged_axis(meeting) for meeting in zip(*map(found.__getitem__, node.inputs), strict=True)
    ]
    parts = [found[each][op.axis] for each in node.inputs]
    if any(part.sources for part in parts):
        parts = [
            part if part.sources else AxisLabels(labels=(None,) * shape_of(each)[op.axis])
            for each, part in zip(node.inputs, parts, strict=True)
        ]
    axes[op.axis] = joined_axis(parts)
    return tuple(axes)


@_follow.register(Split)
def _split(op: Any, node: Apply, output: Variable, found: _Propagation) -> Axes:
    axes, at = list(found[node.inputs[0]]), node.outputs.index(output)
    sizes = node.inputs[-1]
    axes[op.axis] = selected_axis(axes[op.axis], slice(sizes[:at].sum(), sizes[: at + 1].sum()))
    return tuple(axes)


@_follow.register(Subtensor | AdvancedSubtensor)
def _indexed(op: Any, node: Apply, output: Variable, found: _Propagation) -> Axes:
    """As in NumPy, index arrays give their own axes: in their place if adjacent, else first."""
    indices = unflatten_index_variables(node.inputs[1:], op.idx_list)
    remaining, axes, arrays, places = list(found[node.inputs[0]]), [], [], []
    for index in indices:
        if isinstance(index, slice):
            axes.append(selected_axis(remaining.pop(0), index))
            continue
        places.append(len(axes))
        is_mask = index.type.dtype == "bool"
        taken = [remaining.pop(0) for _ in range(index.type.ndim if is_mask else 1)]
        own = (AxisLabels(),) if is_mask else found[index]
        picked = selected_axis(taken[0], index) if _ndim(index) == 1 else unordered_axis(taken)
        arrays.append([looked_up_axis(axis, picked) for axis in own][::-1])
    depth = max(map(len, arrays), default=0)
    given = [merged_axis([own[at] for own in arrays if at < len(own)]) for at in range(depth)][::-1]
    first = places[0] if len(set(places)) == 1 else 0
    return (*axes[:first], *given, *axes[first:], *remaining)
