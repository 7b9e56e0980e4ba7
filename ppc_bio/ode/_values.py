"""Numbers and model variables as users give them, with whatever is known of their dimensions."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.compile import SharedVariable, ViewOp
from pytensor.graph.basic import Variable
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor import TensorConstant, TensorVariable
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.subtensor import Subtensor

from .._internals import constant_fold

type AxisNames = tuple[str | None, ...]


class Value(NamedTuple):
    """An array or a tensor. An axis has a name and labels where they are known, else None."""

    data: np.ndarray | TensorVariable
    shape: tuple[int, ...]
    names: AxisNames
    labels: tuple[pd.Index | None, ...]


def as_value(given: Any, what: str) -> Value:
    """Read a number, a sequence, a labelled array or a model variable."""
    if isinstance(given, Mapping):
        keys = pd.Index(list(given))
        value = as_value(list(given.values()), what)
        return value._replace(labels=(keys, *value.labels[1:]))
    if isinstance(given, list | tuple) and _holds_variables(given):
        given = pt.stack([_as_tensor(as_value(item, what)) for item in given])
    if isinstance(given, TensorConstant):
        given = given.data
    if isinstance(given, Variable):
        dims = getattr(given.type, "dims", None)  # Variables of pymc.dims carry their own.
        tensor = pt.as_tensor_variable(given if dims is None else given.values)
        names = axis_names(tensor) if dims is None else tuple(dims)
        return Value(tensor, shape_of(tensor), names, (None,) * tensor.ndim)
    return _fixed_value(given, what)


def is_random(given: Any) -> bool:
    """Whether a value is or holds a variable, so that its numbers are not known yet."""
    if isinstance(given, Mapping):
        return _holds_variables(list(given.values()))
    return _holds_variables([given])


def shape_of(tensor: TensorVariable) -> tuple[int, ...]:
    """The shape that a tensor has now, found without compiling."""
    if None not in tensor.type.shape:
        return tuple(tensor.type.shape)
    current = {
        root: pt.constant(root.get_value(borrow=True), dtype=root.dtype)
        for root in graph_inputs([tensor])
        if isinstance(root, SharedVariable) and isinstance(root, TensorVariable)
    }
    lengths = constant_fold(tuple(clone_replace(tensor, current).shape), raise_not_constant=False)
    return tuple(
        int(length.eval(mode="FAST_COMPILE") if isinstance(length, Variable) else length)
        for length in lengths
    )


def axis_names(tensor: TensorVariable, seen: dict | None = None) -> AxisNames:
    """The model dimension of each axis, followed through arithmetic, transposes and indexing."""
    seen = {} if seen is None else seen
    if tensor.ndim == 0:
        return ()
    if tensor not in seen:
        seen[tensor] = _declared_names(tensor) or _derived_names(tensor, seen)
    return seen[tensor]


def _declared_names(tensor: TensorVariable) -> AxisNames:
    model = pm.modelcontext(None)
    if tensor.name is None or model.named_vars.get(tensor.name) is not tensor:
        return ()
    return tuple(model.named_vars_to_dims.get(tensor.name, ()))


def _derived_names(tensor: TensorVariable, seen: dict) -> AxisNames:
    op = tensor.owner.op if tensor.owner else None
    op = op.core_op if isinstance(op, Blockwise) and isinstance(op.core_op, Dot) else op
    if isinstance(op, Elemwise):
        per_axis = zip(*(axis_names(term, seen) for term in tensor.owner.inputs), strict=True)
        found = [set(names) - {None} for names in per_axis]
        return tuple(names.pop() if len(names) == 1 else None for names in found)
    if not isinstance(op, ViewOp | SpecifyShape | DimShuffle | Subtensor | Dot):
        return (None,) * tensor.ndim
    names = axis_names(tensor.owner.inputs[0], seen)
    if isinstance(op, DimShuffle):
        return tuple(None if axis == "x" else names[axis] for axis in op.new_order)
    if isinstance(op, Subtensor):
        indices = [*op.idx_list, *[slice(None)] * (len(names) - len(op.idx_list))]
        return tuple(
            name if index == slice(None) else None
            for name, index in zip(names, indices, strict=True)
            if isinstance(index, slice)
        )
    if isinstance(op, Dot):
        return names[:-1] + axis_names(tensor.owner.inputs[1], seen)[-1:]
    return names


def _fixed_value(given: Any, what: str) -> Value:
    if hasattr(given, "magnitude"):
        raise TypeError(f"{what} is {given}, which has a unit. Pass `units=` to convert it.")
    try:
        if given is None or isinstance(given, str):
            raise TypeError
        data = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise TypeError(
            f"{what} is {given!r}. Expected a number, an array or a model variable."
        ) from None
    if (given if hasattr(given, "dtype") else np.asarray(given)).dtype.kind in "mM":
        raise TypeError(
            f"{what} holds dates or durations, which would be read as nanoseconds or the like. "
            "Convert them to the model's unit of time, as in `elapsed / pd.Timedelta(hours=1)`."
        )
    names: AxisNames = (None,) * data.ndim
    labels: tuple[pd.Index | None, ...] = (None,) * data.ndim
    if isinstance(given, xr.DataArray):
        names = tuple(map(str, given.dims))
        labels = tuple(given.indexes.get(dim) for dim in given.dims)
    elif isinstance(given, pd.Series) and _holds_labels(given.index):
        labels = (given.index,)
    return Value(data, data.shape, names, labels)


def _holds_labels(index: pd.Index) -> bool:
    """An unnamed integer index may only number the rows that a DataFrame once had."""
    if index.name is not None or not pd.api.types.is_integer_dtype(index):
        return True
    model = pm.Model.get_context(error_if_none=False)
    coords = () if model is None or isinstance(index, pd.RangeIndex) else model.coords.values()
    return any(set(index) == set(labels or ()) for labels in coords)


def _holds_variables(items: list | tuple) -> bool:
    return any(
        _holds_variables(item)
        if isinstance(item, list | tuple)
        else isinstance(item, Variable) and not isinstance(item, TensorConstant)
        for item in items
    )


def _as_tensor(value: Value) -> TensorVariable:
    return pt.as_tensor_variable(value.data).astype("float64")
