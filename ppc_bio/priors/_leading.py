"""Which axis of an argument belongs to which leading dimension, such as cell types or contrasts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph import Constant, Variable
from pytensor.tensor import TensorVariable

from .._axes import axes_of, shape_of
from .._axes._axis import AxisLabels, indexed_axis
from .._internals import constant_fold
from .._messages import first_few
from ..blocks._block import as_text
from ._arguments import as_tensor, positions_of

# The labels, or the length, of each leading dimension.
type Leading = Mapping[str, Any]


class Slot(NamedTuple):
    """An axis's leading dimension, or None for the block's last, and the entries to take of it."""

    dim: str | None
    positions: np.ndarray | None = None


def require_leading(name: str, dims: Sequence[str]) -> None:
    for dim in dims:
        if dim not in pm.modelcontext(None).coords:
            raise ValueError(
                f"dims of {name!r} names {dim!r} before the genes, but the model has no such "
                f"dimension. Add it with pm.Model(coords={{{dim!r}: labels}}). The genes go last."
            )


def leading_slots(label: str, value: Any, leading: Leading, last: bool) -> list[Slot]:
    """A place for each axis: by its name or its labels, and else from the right, as in NumPy.

    `last` says whether the block's last dimension is one of the places.
    """
    shape, axes = shape_of(as_tensor(label, value)), _axes(label, value)
    wanted = {dim: range(x) if isinstance(x, int) else x for dim, x in leading.items()}
    free: list[str | None] = [*wanted, *[None] * last]
    if len(axes) > len(free):
        raise ValueError(
            f"{label} has shape {shape}, which is more dimensions than it may vary over: "
            f"{first_few(map(repr, wanted))}{' and the last' * last}."
        )
    dims = {}
    for recognises in (_by_name, _by_labels):
        for at, axis in enumerate(axes):
            found = [dim for dim in free if dim is not None and recognises(axis, dim, wanted[dim])]
            if found and at not in dims:
                dims[at] = free.pop(free.index(found[0]))
    for at in reversed(range(len(axes))):
        if at not in dims:
            dims[at] = free.pop()
    return [
        Slot(dim)
        if (dim := dims[at]) is None or (shape[at] == 1 and not axis.sources)
        else Slot(dim, _entries(label, axis, shape[at], dim, wanted[dim]))
        for at, axis in enumerate(axes)
    ]


def broadcast_over(
    tensor: TensorVariable, slots: Sequence[Slot], leading: Leading, last: bool
) -> TensorVariable:
    """The axes in their places, with one of length 1 for each that is missing after the first."""
    dims = [slot.dim for slot in slots]
    pattern = [dims.index(dim) if dim in dims else "x" for dim in [*leading, *[None] * last]]
    while pattern[:1] == ["x"]:
        pattern.pop(0)
    fixed = isinstance(tensor, Constant)
    for at, (length, slot) in enumerate(zip(shape_of(tensor), slots, strict=True)):
        if slot.positions is not None:
            tensor = tensor.take(slot.positions, axis=at)
        elif length == 1:
            tensor = pt.specify_broadcastable(tensor, at)
    tensor = tensor.dimshuffle(pattern)
    # Blocks know fixed values by their type, to refuse invalid ones at once.
    return pt.constant(constant_fold([tensor])[0]) if fixed else tensor


def _axes(label: str, value: Any) -> list[AxisLabels]:
    """With the name of an index or of a DataArray's dimension as `dim`."""
    if isinstance(value, Variable):
        return list(axes_of(value))
    if isinstance(value, pd.Series | pd.DataFrame):
        named = [(index.name, index) for index in value.axes]
    elif isinstance(value, xr.DataArray):
        named = [(dim, value.indexes.get(dim)) for dim in value.dims]
    else:
        return [AxisLabels()] * as_tensor(label, value).ndim
    return [_indexed(name, index) for name, index in named]


def _indexed(name: Any, index: pd.Index | None) -> AxisLabels:
    # Repeated labels are kept, so that they are refused and not taken in order.
    if index is not None and not index.is_unique:
        return AxisLabels(name, tuple(index), (tuple(index),))
    return indexed_axis(index)._replace(dim=name)


def _by_name(axis: AxisLabels, dim: str, labels: Sequence[Any]) -> bool:
    return axis.dim == dim or (dim in axis.source_dims and _has_all(axis, labels))


def _by_labels(axis: AxisLabels, dim: str, labels: Sequence[Any]) -> bool:
    return _is_labelled(axis) and _has_all(axis, labels)


def _has_all(axis: AxisLabels, labels: Sequence[Any]) -> bool:
    return set(as_text(axis.labels or ())) == set(as_text(labels))


def _is_labelled(axis: AxisLabels) -> bool:
    return axis.labels is not None and list(axis.labels) != list(range(len(axis.labels)))


def _entries(
    label: str, axis: AxisLabels, length: int, dim: str, labels: Sequence[Any]
) -> np.ndarray | None:
    """Where each of a dimension's labels is along an axis, or None if they are in order."""
    wanted = as_text(labels)
    if axis.labels is None:
        axis.labels_to_match(labels, label, dim)
    elif _is_labelled(axis) or _has_all(axis, labels):
        own = as_text(axis.labels)
        return None if np.array_equal(own, wanted) else positions_of(label, own, [*wanted], dim)
    if length != len(wanted):
        raise ValueError(
            f"{label} has {length:,} values along the axis that stands for {dim!r}, which has "
            f"{len(wanted):,}. Give that many, or say what its axes are with dims= or an index."
        )
    return None
