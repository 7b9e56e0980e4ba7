"""Numbers and model variables as users give them, with whatever is known of their dimensions."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorConstant, TensorVariable

from .._axes import Axes, axes_of, shape_of
from .._conversion import kept_labels
from .._preliz import refuse_preliz

type AxisNames = tuple[str | None, ...]


class LabelledValue(NamedTuple):
    """An array or a tensor. An axis has a name and labels where they are known, else None.

    A tensor has `axes` in place of labels, since what they mean depends on the dimension to match.
    """

    data: np.ndarray | TensorVariable
    shape: tuple[int, ...]
    names: AxisNames
    labels: tuple[pd.Index | None, ...]
    axes: Axes = ()


def as_value(given: Any, what: str) -> LabelledValue:
    """Read a number, a sequence, a labelled array or a model variable."""
    if isinstance(given, Mapping):
        keys = pd.Index(list(given))
        value = as_value(list(given.values()), what)
        return value._replace(labels=(keys, *value.labels[1:]))
    if isinstance(given, list | tuple) and _holds_variables(given):
        given = pt.stack([_as_tensor(as_value(item, what)) for item in given])
    if isinstance(given, TensorConstant) and not kept_labels(given):
        given = given.data
    if isinstance(given, Variable):
        tensor = pt.as_tensor_variable(given.values if hasattr(given.type, "dims") else given)
        axes = axes_of(tensor)
        names = tuple(axis.dim for axis in axes)
        return LabelledValue(tensor, _shape(tensor, axes), names, (None,) * tensor.ndim, axes)
    return _fixed_value(given, what)


def is_random(given: Any) -> bool:
    """Whether a value is or holds a variable, so that its numbers are not known yet."""
    if isinstance(given, Mapping):
        return _holds_variables(list(given.values()))
    return _holds_variables([given])


def _shape(tensor: TensorVariable, axes: Axes) -> tuple[int, ...]:
    """Counting labels is far quicker than inferring a shape, which the solve asserts anyway."""
    lengths = [
        len(axis.labels) if length is None and axis.labels else length
        for length, axis in zip(tensor.type.shape, axes, strict=True)
    ]
    return shape_of(tensor) if None in lengths else tuple(lengths)


def _fixed_value(given: Any, what: str) -> LabelledValue:
    refuse_preliz(given, what)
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
    return LabelledValue(data, data.shape, names, labels)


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


def _as_tensor(value: LabelledValue) -> TensorVariable:
    return pt.as_tensor_variable(value.data).astype("float64")
