"""The value that the data give each quantity, and the draws on either side of it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import xarray as xr

from .._arrays import nan_where
from .._contract import Batch, ObservationPart, part_name
from ..blocks import Draws, Schema
from ._catalogue import Catalogue
from ._checks import BoundCheck, CheckSet
from ._hidden_failures import hidden_failures

# Comparing more elements in every draw would slow a run, so only its kept draws are compared.
MOST_COUNTED_ELEMENTS = 100_000
# Equal statistics, such as the variances of two orders of the same counts, differ by round-off.
TIE_RTOL = 1e-12


def observed_values(schema: Schema, data: xr.Dataset) -> dict[str, np.ndarray]:
    """The data of each observed variable, laid out as one of its draws; if they fit them."""
    found = {}
    for name, info in schema.variables.items():
        if info.role != "observed" or name not in data or data[name].dtype.kind not in "biuf":
            continue
        array = data[name]
        if set(array.dims) == set(info.dims):
            array = array.transpose(*info.dims)
            for dim in array.indexes.keys() & schema.coords.keys():
                if not np.array_equal(array[dim], wanted := schema.coords[str(dim)]):
                    array = array.drop_duplicates(dim, keep=False).reindex({dim: wanted})
        # PyMC stores a scalar as a vector.
        if array.shape == (info.shape or (1,)) or array.shape == info.shape:
            found[name] = array.values.reshape(info.shape)
    return found


def data_as_draw(schema: Schema, data: xr.Dataset) -> Draws:
    """One draw, of the variables that the data decide."""
    values = observed_values(schema, data)
    for name in schema.variables if values else ():
        if (value := schema.constants.variables.get(ObservationPart.VALUE.of(name))) is not None:
            values[name] = value.values
    return Draws(schema, Batch(1, {name: value[None] for name, value in values.items()}))


def value_on_data(catalogue: Catalogue, data: Draws, name: str) -> xr.DataArray | None:
    """A variable or summary over that one draw, or None if it takes more than the data."""
    if name in catalogue and catalogue.variable_behind(name) in data.batch.values:
        # A summary may also read its block's record of the draw.
        with suppress(KeyError, ValueError):
            return catalogue.quantity(data, name).values
    return None


def side_counts(draws: np.ndarray, value: np.ndarray, exact: bool = False) -> np.ndarray:
    """For each element, the draws at or below `value`, those at or above it, and the failed."""
    slack = np.zeros(np.shape(value))
    if not exact and draws.dtype.kind == "f":
        rtol = max(TIE_RTOL, 8 * np.finfo(draws.dtype).eps)
        slack = rtol * np.abs(np.nan_to_num(value, posinf=0, neginf=0))
    marks = (draws <= value + slack, draws >= value - slack, np.isnan(draws))
    return np.stack([mark.sum(axis=0, dtype=np.int32) for mark in marks], axis=-1).astype(int)


def is_drawn_directly(schema: Schema, name: str) -> bool:
    """Whether no arithmetic, and so no round-off, lies between the data and the quantity."""
    return name in schema.variables and schema.variables[name].role == "observed"


def stored_names(name: str) -> tuple[str, str]:
    """Where a report's group of counts has a quantity's observed value and its `side_counts`."""
    return part_name(name, "observed"), part_name(name, "beside observed")


@dataclass(frozen=True)
class ObservedCounter:
    """Counts the draws on either side of `values`, which is all that is kept of a function."""

    check_set: CheckSet
    values: Mapping[str, np.ndarray]
    functions: Mapping[str, BoundCheck]

    @classmethod
    def of(
        cls, check_set: CheckSet, summaries: Iterable[str], observed_data: xr.Dataset
    ) -> "ObservedCounter":
        data, catalogue = data_as_draw(check_set.schema, observed_data), check_set.catalogue
        values, functions = {}, {}
        for name in [*data.batch.values, *summaries]:
            value = value_on_data(catalogue, data, name)
            if value is not None and value.size <= MOST_COUNTED_ELEMENTS:
                values[name] = value.values[0]
        for check in check_set.checks:
            inputs = (value_on_data(catalogue, data, name) for name in check.reads)
            if check.function is None or not check.reads or any(x is None for x in inputs):
                continue
            functions[check.name] = check
            try:
                values[check.name] = check_set.quantity(data, check).values.values[0]
            except Exception:  # No verdict may depend on whether a function accepts the data.
                values[check.name] = np.full(check.function.shape, np.nan)
        return cls(check_set, values, functions)

    def counts(self, draws: Draws) -> list[np.ndarray]:
        """The `side_counts` of each of `values`."""
        check_set, found = self.check_set, []
        for name, value in self.values.items():
            if check := self.functions.get(name):
                own, reads = check_set.quantity(draws, check).values.values, check.reads
            else:
                own, reads = check_set.catalogue.quantity(draws, name).values.values, [name]
            if not check_set.audited:
                untraceable = hidden_failures(draws, check_set.catalogue, reads, False)[1]
                own = nan_where(untraceable, own)
            found.append(side_counts(own, value, is_drawn_directly(draws.schema, name)))
        return found

    def stored(self, counts: Iterable[np.ndarray]) -> dict[str, xr.Variable]:
        stored: dict[str, xr.Variable] = {}
        for (name, value), own in zip(self.values.items(), counts, strict=True):
            dims = part_name(name, "element"), part_name("observed", "side")
            arrays = xr.Variable(dims[0], value.ravel()), xr.Variable(dims, own.reshape(-1, 3))
            stored |= dict(zip(stored_names(name), arrays, strict=True))
        return stored
