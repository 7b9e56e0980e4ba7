"""Checks on hyperparameters, and their alignment with the labels of a dimension."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, Variable, graph_inputs
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.type import RandomType

from .._axes import axes_of, shape_of
from .._messages import first_few
from .._preliz import refuse_preliz
from ..blocks._block import as_text
from ..knowledge import check_overlap


def as_tensor(label: str, value: Any) -> TensorVariable:
    """A number, array, column or model variable as a tensor."""
    if isinstance(value, Variable):
        return value.values if hasattr(value.type, "dims") else value
    refuse_preliz(value, label)
    listed = isinstance(value, list | tuple | pd.Series) and getattr(value, "dtype", "O") == "O"
    if listed and any(isinstance(item, Variable) for item in value):
        return pt.stack(list(value))
    try:
        return pt.constant(np.asarray(value, dtype=float))
    except (TypeError, ValueError) as error:
        raise TypeError(f"{label} must be numbers or a PyMC variable, but {error}.") from None


def vector(label: str, value: Any, size: int, each: str) -> TensorVariable:
    """A scalar, or a vector with a value for `each` of `size` things, taken in order."""
    tensor = as_tensor(label, value)
    if tensor.ndim and (shape := shape_of(tensor)) != (size,):
        raise ValueError(
            f"{label} has shape {shape}, but must be one number or {size:,} values, one for each "
            f"{each}."
        )
    return tensor


def scalar(label: str, value: Any) -> TensorVariable:
    tensor = as_tensor(label, value)
    if tensor.ndim:
        raise ValueError(f"{label} must be one number, but has shape {shape_of(tensor)}.")
    return tensor


def by_name(label: str, value: Any, names: Sequence[str], each: str) -> TensorVariable:
    """`value` with its last axis over `names`: matched by label if it has any, else in order."""
    if isinstance(value, dict):
        value = pd.Series(value)
    tensor, labels = as_tensor(label, value), labels_to_match(label, value, names)
    if tensor.ndim == 0:
        return tensor
    if labels is None:
        if (shape := shape_of(tensor))[-1] != len(names):
            raise ValueError(
                f"{label} has shape {shape}, but needs {len(names):,} values along its last axis, "
                f"one for each {each}. Give that many, or label them so they match by name."
            )
        return tensor
    if np.array_equal(labels, names):
        return tensor
    return picked(tensor, positions_of(label, labels, names, each))


def picked(tensor: TensorVariable, positions: np.ndarray) -> TensorVariable:
    """Entries of the last axis. One number stands for all, and a constant stays one."""
    if tensor.ndim == 0:
        return tensor
    if isinstance(tensor, Constant):
        return pt.constant(tensor.data[..., positions])
    return tensor[..., positions]


def with_last_axis(tensor: TensorVariable, size: int) -> TensorVariable:
    """Spread along a last axis of this size, unless it has one."""
    shape = shape_of(tensor)
    return tensor if shape[-1:] == (size,) else pt.full((*tuple(tensor.shape)[:-1], size), tensor)


def per_name(label: str, value: Any, names: Any, each: str) -> TensorVariable:
    """One number for all, or a vector over `names`."""
    return vector(label, by_name(label, value, names, each), len(names), each)


def labels_to_match(label: str, value: Any, names: Any) -> np.ndarray | None:
    """The labels that line the last axis up with `names`, or None to take it in order."""
    if isinstance(value, Variable) and value.type.ndim and (axis := axes_of(value)[-1]).dim is None:
        labels = axis.labels_to_match(names, label)
        if labels is None:
            return None
        return as_text(
            [f"unlabelled {at}" if own is None else own for at, own in enumerate(labels)]
        )
    return last_labels(value)


def last_labels(value: Any) -> np.ndarray | None:
    return None if (labels := last_index(value)) is None else as_text(labels)


def last_index(value: Any) -> Any:
    """The labels along the last axis, unless they are only the positions 0, 1, 2..."""
    labels: Any = None
    if isinstance(value, pd.Series | pd.DataFrame):
        labels = value.axes[-1]
    elif isinstance(value, xr.DataArray) and value.ndim:
        # Without labels of its own, its dimension is the model's of that name.
        known = pm.modelcontext(None).coords.get(value.dims[-1])
        fits = known is not None and len(known) == value.shape[-1]
        labels = value.indexes.get(value.dims[-1], known if fits else None)
    elif isinstance(value, Variable) and value.type.ndim:
        labels = axes_of(value)[-1].labels
    if labels is None or list(labels) == list(range(len(labels))):
        return None
    return labels


def require_last(label: str, value: Any, names: Sequence[str], each: str) -> None:
    """Refuse an array that has `names` along its first axis in place of its last."""

    def has_them_last(array: Any) -> bool:
        labels = last_labels(array)
        return labels is not None and not set(labels).isdisjoint(names)

    if getattr(value, "ndim", 0) > 1 and not has_them_last(value) and has_them_last(value.T):
        raise ValueError(
            f"{label} has its {each}s first, but must be over (..., {each}). Transpose it with .T."
        )


def require(
    label: str, tensor: TensorVariable, holds: Callable[[Any], Any], expected: str
) -> TensorVariable:
    """Refuse a constant for which `holds` is false. Random values are judged draw by draw."""
    if isinstance(tensor, Constant) and not (fine := holds(tensor.data)).all():
        at = ", ".join(map(str, np.argwhere(~fine)[0]))
        where = f" at position {at}" if tensor.ndim else ""
        raise ValueError(f"{label} must be {expected}, but is {tensor.data[~fine][0]:g}{where}.")
    return tensor


def scale(label: str, tensor: TensorVariable) -> TensorVariable:
    """A standard deviation. A negative random one becomes NaN, as PyMC would draw from it."""
    require(label, tensor, lambda x: np.isfinite(x) & (x >= 0), "a standard deviation of 0 or more")
    return tensor if isinstance(tensor, Constant) else pt.switch(tensor < 0, np.nan, tensor)


def probability(label: str, p: TensorVariable, otherwise: str = "") -> TensorVariable:
    return require(label, p, lambda x: (x >= 0) & (x <= 1), f"a probability in [0, 1]{otherwise}")


def valid(
    label: str, tensor: TensorVariable, holds: Callable[[Any], Any], expected: str
) -> TensorVariable:
    """`require`, and a random value becomes NaN where it fails. `holds` must take tensors too."""
    require(label, tensor, holds, expected)
    return tensor if isinstance(tensor, Constant) else pt.switch(holds(tensor), tensor, np.nan)


def positive(label: str, tensor: TensorVariable) -> TensorVariable:
    return valid(label, tensor, lambda x: (x > 0) & (x < np.inf), "finite and above 0")


def flag(label: str, value: Any, remedy: str = "") -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{label} must be True or False, but is a {type(value).__name__}.{remedy}")
    return bool(value)


def is_random(tensor: TensorVariable) -> bool:
    """Whether anything but constants and data goes into a value."""
    return any(
        isinstance(item.type, RandomType) or not isinstance(item, Constant | SharedVariable)
        for item in graph_inputs([tensor])
    )


def positions_of(label: str, labels: np.ndarray, names: Sequence[str], each: str) -> np.ndarray:
    index = pd.Index(labels)
    if not index.is_unique:
        repeated = index[index.duplicated()][0]
        raise ValueError(f"{label} has two values for {repeated!r}. Give each {each} one.")
    check_overlap(list(names), list(labels), f"the {each}s", f"the labels of {label}")
    positions = index.get_indexer(names)
    if len(missing := np.asarray(names)[positions < 0]):
        raise ValueError(
            f"{label} has no value for {len(missing):,} of the {len(names):,} {each}s, such as "
            f"{first_few(map(repr, missing[:3].tolist()))}. Add them, or restrict the "
            "knowledge to those it has."
        )
    return positions
