"""Align values with the individuals that are solved, and gather them as the engine's inputs."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from .._axes import labels_of
from ._rows import FieldValue
from ._values import LabelledValue, as_value


class PerIndividual(NamedTuple):
    """A value for each individual: `positions[individual, ...]` indexes the flattened `data`."""

    data: np.ndarray | TensorVariable
    positions: np.ndarray


def per_individual(given: Any, what: str, lengths: Mapping[str, int]) -> PerIndividual:
    """Align a value with the dimensions in `lengths`. Its other axes follow the individual's."""
    value = given if isinstance(given, LabelledValue) else as_value(given, what)
    value = _with_followed_labels(value, what, lengths)
    dims = _match_axes(value, what, lengths)
    index = np.arange(math.prod(value.shape)).reshape(value.shape)
    for axis, dim in enumerate(dims):
        if dim is not None:
            index = index.take(_positions(value, axis, dim, lengths[dim], what), axis=axis)

    own = [axis for axis, dim in enumerate(dims) if dim is None]
    index = index.transpose([*(dims.index(dim) for dim in lengths if dim in dims), *own])
    own_shape = [value.shape[axis] for axis in own]
    index = index.reshape([*(n if dim in dims else 1 for dim, n in lengths.items()), *own_shape])
    index = np.broadcast_to(index, [*lengths.values(), *own_shape]).reshape(-1, *own_shape)
    data = value.data
    if isinstance(data, TensorVariable) and None in data.type.shape:
        data = pt.specify_shape(data, value.shape)  # Resizing it later would shift every input.
    return PerIndividual(data, index)


def _with_followed_labels(
    value: LabelledValue, what: str, lengths: Mapping[str, int]
) -> LabelledValue:
    """Name and label the axes that were indexed or joined from the entries of a dimension."""
    names, labels = list(value.names), list(value.labels)
    for at, axis in enumerate(value.axes):
        if axis.dim is not None or not axis.sources:
            continue
        free = [dim for dim in lengths if dim not in names]
        for dim in sorted(free, key=lambda dim: dim not in axis.sources):
            if (found := axis.labels_to_match(labels_of(dim), what, dim)) is not None:
                own = {str(label): label for label in labels_of(dim)}
                names[at] = dim
                labels[at] = pd.Index(
                    [own.get(str(label), f"unused {n}") for n, label in enumerate(found)],
                    tupleize_cols=False,
                )
                break
        else:
            alike = [dim for dim in free if lengths[dim] == value.shape[at] > 1]
            if len(alike) > 1 and not set(alike).isdisjoint(axis.sources):
                raise ambiguous_axis(what, value.shape[at], alike, "")
    return value._replace(names=tuple(names), labels=tuple(labels))


def ambiguous_axis(what: str, length: int, dims: list[str], otherwise: str) -> ValueError:
    return ValueError(
        f"{what} has an axis of length {length}, which could be over "
        f"{' or '.join(map(repr, dims))}. Name its dimension (a model variable with dims=, or an "
        f"xarray.DataArray){otherwise}."
    )


def _match_axes(value: LabelledValue, what: str, lengths: Mapping[str, int]) -> list[str | None]:
    """Which of `lengths` each axis is, or None. Names decide, then labels, then lengths."""
    dims = [name if name in lengths else None for name in value.names]
    unnamed = [axis for axis, name in enumerate(value.names) if name is None]
    in_place = len(value.shape) == len(lengths) and all(
        name == dim or (name is None and (size in (1, length) or labels is not None))
        for name, size, labels, (dim, length) in zip(
            value.names, value.shape, value.labels, lengths.items(), strict=True
        )
    )
    if in_place:
        return list(lengths)
    for axis in unnamed:
        fits = [dim for dim in lengths if dim not in dims and _fits(value, axis, dim, lengths[dim])]
        if len(fits) > 1 and value.shape[axis] > 1:
            otherwise = f", or give it an axis for each of {tuple(lengths)}"
            raise ambiguous_axis(what, value.shape[axis], fits, otherwise)
        dims[axis] = fits[0] if fits else None
    return dims


def _fits(value: LabelledValue, axis: int, dim: str, length: int) -> bool:
    labels, coord = value.labels[axis], pm.modelcontext(None).coords[dim]
    if labels is None or coord is None:
        return value.shape[axis] == length
    return bool(pd.Index(coord).isin(labels).any())


def _positions(value: LabelledValue, axis: int, dim: str, length: int, what: str) -> np.ndarray:
    """Where along an axis each element of a dimension lies."""
    labels, coord = value.labels[axis], pm.modelcontext(None).coords[dim]
    if labels is not None and value.axes:
        coord = labels_of(dim)
    if labels is not None and coord is not None:
        if not labels.is_unique:
            raise ValueError(f"{what} repeats a label. Give one value for each {dim}.")
        positions = labels.get_indexer(list(coord))
        if (positions < 0).any():
            raise ValueError(f"{what} has no value for {dim} {coord[int(positions.argmin())]!r}.")
        return positions
    if value.shape[axis] not in (1, length):
        raise ValueError(f"{what} has {value.shape[axis]} values, but {dim!r} has {length}.")
    return np.arange(length) % value.shape[axis]


class InputMatrix:
    """The matrix of inputs, a row for each individual, built a column at a time."""

    def __init__(self, lengths: Mapping[str, int]) -> None:
        self.lengths = dict(lengths)
        self.n_individuals = math.prod(self.lengths.values())
        self._columns: list[PerIndividual] = []
        self._shared: dict[TensorVariable, int] = {}

    def append(self, values: PerIndividual) -> int:
        """Add a column for each element of the value, and return the first one's number."""
        first = len(self._columns)
        self._columns += [
            PerIndividual(values.data, index)
            for index in values.positions.reshape(self.n_individuals, -1).T
        ]
        return first

    def append_shared(self, tensor: TensorVariable, shape: tuple[int, ...]) -> None:
        """Add a tensor that every individual sees whole."""
        index = np.broadcast_to(np.arange(math.prod(shape)), (self.n_individuals, math.prod(shape)))
        self.append(PerIndividual(pt.specify_shape(tensor, shape) if shape else tensor, index))

    def scalar_each(self, given: Any, what: str) -> PerIndividual:
        """Align a value that must be a single number for each individual."""
        value = given if isinstance(given, LabelledValue) else as_value(given, what)
        values = per_individual(value, what, self.lengths)
        if values.positions.size != self.n_individuals:
            over = f" over {value.names}" if any(value.names) else ""
            raise ValueError(
                f"{what} has shape {value.shape}{over}, but the ODE is solved over "
                f"{self.lengths or 'no dimension'}. Give one number, or name its dimension, of "
                f"the same length, in `dims=`."
            )
        return PerIndividual(values.data, values.positions.reshape(self.n_individuals))

    def field_value(self, given: Any, what: str, factor: float = 1.0) -> FieldValue:
        """A row's number: a constant where it is one, and otherwise a new column."""
        values = self.scalar_each(given, what)
        if isinstance(values.data, np.ndarray) and values.data.size == 1:
            return FieldValue(factor * values.data.item())
        if isinstance(given, TensorVariable):  # Doses that share a variable share its column.
            if given not in self._shared:
                self._shared[given] = self.append(values)
            return FieldValue(factor, self._shared[given])
        return FieldValue(factor, self.append(values))

    def varying(self) -> tuple[int, ...]:
        """The columns that are not fixed numbers, and so may need a gradient."""
        return tuple(i for i, c in enumerate(self._columns) if not isinstance(c.data, np.ndarray))

    def matrix(self) -> TensorVariable:
        """All columns, by one join and one gather, so the graph is small for any number."""
        if not self._columns:
            return pt.zeros((self.n_individuals, 0), dtype="float64")
        distinct = {id(column.data): column.data for column in self._columns}.values()
        fixed = [data for data in distinct if isinstance(data, np.ndarray)]
        tensors = [data for data in distinct if not isinstance(data, np.ndarray)]
        scalars = [tensor for tensor in tensors if tensor.ndim == 0]
        vectors = [tensor for tensor in tensors if tensor.ndim]
        if self.n_individuals == 1 and not vectors:
            return pt.stack([_element(column) for column in self._columns])[None, :]

        sizes = [data.size for data in fixed] + [math.prod(t.type.shape) for t in scalars + vectors]
        starts = np.cumsum([0, *sizes])[:-1]
        offsets = dict(zip(map(id, fixed + scalars + vectors), starts, strict=True))
        index = np.stack([c.positions + offsets[id(c.data)] for c in self._columns], axis=1)
        parts = [
            *([np.concatenate([data.ravel() for data in fixed])] if fixed else []),
            *([pt.stack([tensor.astype("float64") for tensor in scalars])] if scalars else []),
            *(tensor.astype("float64").ravel() for tensor in vectors),
        ]
        return pt.concatenate(parts)[index.ravel()].reshape(index.shape)


def _element(column: PerIndividual) -> TensorVariable:
    if isinstance(column.data, np.ndarray):
        return pt.constant(column.data.flat[column.positions[0]], dtype="float64")
    return column.data.astype("float64")
