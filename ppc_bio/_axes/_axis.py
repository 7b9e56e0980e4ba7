"""What is known of one axis of a tensor, and what is left of it when axes meet or are cut."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor import TensorVariable

from .._internals import constant_fold

# A dimension of the model, or the labels of a Series or the like.
type LabelSource = str | tuple[Any, ...]


class AxisLabels(NamedTuple):
    """What is known of the entries along an axis.

    `dim` names a whole dimension of the model, in its own order. Otherwise the entries come from
    `sources`, and `labels` says which they are, with None for one that has no label. Sources
    without labels mean that the entries could not be followed.
    """

    dim: str | None = None
    labels: tuple[Any, ...] | None = None
    sources: tuple[LabelSource, ...] = ()

    @property
    def source_dims(self) -> list[str]:
        """The sources that are dimensions of the model."""
        return [source for source in self.sources if isinstance(source, str)]

    def labels_to_match(
        self, names: Sequence[Any], what: str, dim: str | None = None
    ) -> tuple[Any, ...] | None:
        """The labels that line this part of a dimension up with `names`, or None to go in order.

        `dim` is the dimension that has `names`, if any. Raises where the order is in doubt.
        """
        wanted = list(map(str, names))
        comparable = [source for source in self.sources if _is_comparable(source, wanted, dim)]
        if self.labels is None:
            in_doubt = any(_is_reordering(labels_of(source), wanted) for source in comparable)
        else:
            own = [None if label is None else str(label) for label in self.labels]
            if comparable and set(wanted) <= set(own):
                return self.labels
            moved = {label for label, name in zip(own, wanted, strict=False) if label != name}
            in_doubt = bool(comparable) and len(own) == len(wanted) and not moved.isdisjoint(wanted)
        if in_doubt:
            over = (repr(s) if isinstance(s, str) else "an index of their own" for s in comparable)
            raise ValueError(
                f"{what} is computed from values over {', '.join(dict.fromkeys(over))}, in a way "
                "that leaves the order of its entries in doubt. Arithmetic and dims= go by "
                "position, so put its terms in one order, as series.loc[labels] does, or say what "
                "the entries are with pm.Deterministic(name, value, dims=...)."
            )
        return None


type Axes = tuple[AxisLabels, ...]


def shape_of(tensor: TensorVariable) -> tuple[int, ...]:
    """The shape that a tensor has now, found without compiling."""
    if None not in tensor.type.shape:
        return tuple(tensor.type.shape)
    lengths = _folded(tuple(tensor.shape))
    return tuple(
        int(length.eval(mode="FAST_COMPILE") if isinstance(length, Variable) else length)
        for length in lengths
    )


def labels_of(dim: LabelSource) -> tuple[Any, ...]:
    """The labels of a dimension of the model, or its positions if it has none."""
    if not isinstance(dim, str):
        return dim
    model = pm.modelcontext(None)
    if model.coords.get(dim) is not None:
        return model.coords[dim]
    return tuple(range(int(_folded([model.dim_lengths[dim]])[0]))) if dim in model.coords else ()


def _folded(variables: Sequence[Variable]) -> tuple[Any, ...]:
    """Each one's value with the data of now, or still a variable if that takes a random draw."""
    current = {
        root: pt.constant(root.get_value(borrow=True), dtype=root.dtype)
        for root in graph_inputs(variables)
        if isinstance(root, SharedVariable) and isinstance(root, TensorVariable)
    }
    return constant_fold(clone_replace(list(variables), current), raise_not_constant=False)


def _is_comparable(source: LabelSource, wanted: Sequence[str], dim: str | None) -> bool:
    """Whether labels can be matched to `wanted`. Integers may be mere row numbers."""
    labels = pd.Index(labels_of(source))
    if source == dim or labels.dtype.kind not in "iu":
        return True
    if not isinstance(source, str):
        return set(wanted) <= set(map(str, source))
    return dim is None and not labels.equals(pd.RangeIndex(len(labels)))


def indexed_axis(index: pd.Index | None) -> AxisLabels:
    """The axis of a Series or the like. A default index holds positions, which are no labels."""
    if index is None or not index.is_unique or _is_default(index):
        return AxisLabels()
    labels = tuple(index.tolist())
    return AxisLabels(labels=labels, sources=(labels,))


def _is_default(index: pd.Index) -> bool:
    return index.name is None and (
        isinstance(index, pd.RangeIndex) or index.equals(pd.RangeIndex(len(index)))
    )


def whole_axis(dim: str | None) -> AxisLabels:
    return AxisLabels() if dim is None else AxisLabels(dim, labels_of(dim), (dim,))


def unordered_axis(axes: Iterable[AxisLabels]) -> AxisLabels:
    """An axis made from the entries of others, in an unknown order."""
    return AxisLabels(sources=tuple(dict.fromkeys(dim for axis in axes for dim in axis.sources)))


def _picked_axis(labels: Iterable[Any], origins: Iterable[AxisLabels]) -> AxisLabels:
    """Entries picked from `origins`. One that repeats makes a look-up, as in `theta[group]`."""
    labels, unordered = tuple(labels), unordered_axis(origins)
    known = [label for label in labels if label is not None]
    dims = unordered.source_dims
    if len(dims) == 1 and labels == labels_of(dims[0]):
        return whole_axis(dims[0])
    return (
        unordered._replace(labels=labels) if known and len(set(known)) == len(known) else unordered
    )


def merged_axis(axes: Sequence[AxisLabels]) -> AxisLabels:
    """Axes that meet entry by entry. Whole dimensions decide, then their parts, then a Series."""
    labelled = [axis for axis in axes if axis.labels is not None]
    deciding = (
        [a for a in axes if a.dim] or [a for a in labelled if a.source_dims] or labelled or axes
    )
    if not deciding or any(axis.labels != deciding[0].labels for axis in deciding):
        return unordered_axis(deciding)
    if shuffled := [a for a in axes if not a.source_dims and _is_shuffled(a, deciding[0])]:
        return unordered_axis([*deciding, *shuffled])
    same_dim = all(axis.dim == deciding[0].dim for axis in deciding)
    return AxisLabels(
        deciding[0].dim if same_dim else None, deciding[0].labels, unordered_axis(deciding).sources
    )


def _is_shuffled(axis: AxisLabels, other: AxisLabels) -> bool:
    """Whether an axis has the labels of another, in a different order."""
    if not axis.sources or other.labels is None or axis.labels == other.labels:
        return False
    wanted = list(map(str, other.labels))
    orders = [axis.labels] if axis.labels else map(labels_of, axis.sources)
    return any(_is_reordering(order, wanted) for order in orders)


def _is_reordering(labels: Iterable[Any], wanted: list[str]) -> bool:
    own = list(map(str, labels))
    return own != wanted and set(own) == set(wanted)


def _fixed_index(index: Any) -> Any:
    """An index as NumPy takes it, or None if it may change with a draw or with `pm.set_data`."""
    if isinstance(index, slice):
        ends = [index.start, index.stop, index.step]
        values = iter(_folded([pt.as_tensor_variable(end) for end in ends if end is not None]))
        ends = [None if end is None else next(values) for end in ends]
        return None if any(isinstance(end, Variable) for end in ends) else slice(*ends)
    if isinstance(index, Constant):
        return index.data
    fixed = all(isinstance(root, Constant) for root in graph_inputs([index]))
    return index.eval(mode="FAST_COMPILE") if fixed else None


def selected_axis(axis: AxisLabels, index: Any) -> AxisLabels:
    if isinstance(index, slice) and index == slice(None):
        return axis
    if axis.labels is None or (index := _fixed_index(index)) is None:
        return unordered_axis([axis])
    return _picked_axis([axis.labels[at] for at in np.arange(len(axis.labels))[index]], [axis])


def looked_up_axis(index: AxisLabels, picked: AxisLabels) -> AxisLabels:
    """The axis of `values[index]`: that of the index, unless its labels may only count rows."""
    counts_rows = not index.source_dims and all(isinstance(x, int) for x in index.labels or ())
    return picked if not index.sources or (counts_rows and picked.labels) else index


def joined_axis(parts: Sequence[AxisLabels]) -> AxisLabels:
    if any(part.labels is None for part in parts):
        return unordered_axis(parts)
    return _picked_axis([label for part in parts for label in part.labels or ()], parts)
