"""The Dataset that a user's function gets, and finding out which of its names it reads."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from operator import is_
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr

from .._contract import annotate, is_part, split_summary
from ..blocks import Draws, Schema
from ._catalogue import Catalogue

LARGEST_WHOLE = np.nextafter(2.0**63, 0)

type Inputs = Mapping[str, xr.DataArray]


def user_data(schema: Schema, names: Iterable[Hashable]) -> list[str]:
    """Those of `names` that are the model's own `pm.Data`."""
    return [n for n in map(str, names) if n in schema.constants.data_vars and not is_part(n)]


def _own_copy(schema: Schema, name: str, array: xr.DataArray, declared: bool) -> xr.DataArray:
    """A function may write to it. Integers are floats, which cannot wrap, unless `declared`."""
    values, variable = array.data, schema.variables.get(name)
    if not isinstance(values, np.ndarray):
        return array
    if values.dtype.kind in "iu":
        values = values.astype(np.int64 if declared else float)
    elif declared and variable and variable.discrete and values.dtype.kind == "f":
        whole = np.nan_to_num(values).clip(-LARGEST_WHOLE, LARGEST_WHOLE).round()
        values = whole.astype(bool if name in schema.booleans else np.int64)
    else:
        values = values.copy()
    return array.copy(deep=False, data=values)


class _DrawsDataset(xr.Dataset):
    """It takes display names too, and notes each name that is looked up in it or its selections.

    Selections keep only their class, so each use has a subclass that holds the two attributes.
    """

    __slots__ = ()
    _ppc_schema: ClassVar[Schema]
    _ppc_read: ClassVar[set[str]]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and key not in self.variables:
            key = self._ppc_schema.resolve(key)
        if isinstance(key, str | list):
            self._ppc_read.update([key] if isinstance(key, str) else key)
        found = super().__getitem__(key)
        if not isinstance(found, xr.DataArray):
            return found
        # A label that is taken in the Dataset, as by a coefficient, may be free in one array.
        freed = {
            label: found.coords.variables[f"{dim}_{label}"]
            for dim in found.dims
            for label in self._ppc_schema.annotations.get(str(dim), ())
            if f"{dim}_{label}" in found.coords
            and label not in {found.name, *found.coords, *found.dims}
        }
        return found.assign_coords(freed) if freed else found

    def where(self, *arguments: Any, **options: Any) -> Self:
        """xarray's own returns a plain Dataset."""
        masked = super().where(*arguments, **options)
        return type(self)(masked.data_vars, masked.coords, masked.attrs)

    def to_dataarray(self, *arguments: Any, **options: Any) -> xr.DataArray:
        self._ppc_read.update(map(str, self.data_vars))
        return super().to_dataarray(*arguments, **options)


def as_dataset(
    schema: Schema,
    inputs: Inputs,
    data: Iterable[str],
    declared: bool = False,
    read: set[str] | None = None,
) -> xr.Dataset:
    """The `inputs` with the named `data`. The names that are looked up are added to `read`."""
    arrays = {name: _own_copy(schema, name, schema.constants[name], declared) for name in data}
    for name, array in inputs.items():
        arrays[name] = _own_copy(schema, name, array, declared).expand_dims(chain=[0])
    dims = {str(dim) for array in arrays.values() for dim in array.dims}
    labels = {
        dim: {label: values.copy() for label, values in schema.annotations[dim].items()}
        for dim in dims & schema.annotations.keys()
    }
    own = {"__slots__": (), "_ppc_schema": schema, "_ppc_read": set() if read is None else read}
    return annotate(type("Dataset", (_DrawsDataset,), own)(arrays), labels)


class FunctionProbe:
    """A few draws of every quantity, on which each function is tried once.

    All functions share its Datasets, since building one takes time for every variable.
    """

    def __init__(self, catalogue: Catalogue, sample: Draws) -> None:
        self.schema, self._catalogue, self._sample = catalogue.schema, catalogue, sample
        self._read: set[str] = set()
        self._asked: dict[str, xr.DataArray] = {}
        self._datasets: dict[tuple[bool, bool], xr.Dataset] = {}

    def values(self, name: str) -> xr.DataArray:
        """Ones stand in for what awaits a further solve, as `argmax` refuses a row of NaN."""
        values = self._catalogue.quantity(self._sample, name).values
        exposure = self._catalogue.exposures.find(name)
        return values.fillna(1.0) if exposure and exposure.unanswered else values

    @cached_property
    def _listed(self) -> Inputs:
        names = [*self._catalogue.variables, *self._catalogue.summaries]
        return {name: self.values(name) for name in names if not self._catalogue.on_request(name)}

    @property
    def _everything(self) -> Inputs:
        return {**self._listed, **self._asked}

    @property
    def _unambiguous(self) -> Inputs:
        """One Dataset cannot hold `subject` both as a dimension and as a label of records."""
        labels = {label for along in self.schema.annotations.values() for label in along}
        return {key: x for key, x in self._everything.items() if labels.isdisjoint(x.dims)}

    def first_call(
        self, call: Callable[[xr.Dataset], xr.DataArray]
    ) -> tuple[Inputs, xr.DataArray, set[str]]:
        """The quantities that it was offered, its result, and the names that it looked up.

        What is costly or takes a further solve is offered only once the function has looked for it.
        """
        if self._asked:
            self._asked, self._datasets = {}, {}
        while True:
            self._read.clear()
            try:
                offered, result = self._try(call)
            except Exception:
                if not self._add_asked():
                    self._require_summaries()
                    raise
            else:
                if not self._add_asked():
                    return offered, result, set(self._read)

    def _add_asked(self) -> bool:
        new = list(filter(self._catalogue.on_request, self._read - self._asked.keys()))
        if new:
            self._asked, self._datasets = self._asked | {n: self.values(n) for n in new}, {}
        return bool(new)

    def _require_summaries(self) -> None:
        """xarray reads an unknown "X.y" as an attribute of X, and its error says nothing useful."""
        for name in sorted(self._read):
            if split_summary(name)[0] in self._catalogue.trajectories:
                self._catalogue.require(name)

    def _try(self, call: Callable[[xr.Dataset], xr.DataArray]) -> tuple[Inputs, xr.DataArray]:
        try:
            return self._everything, self._offer(call, True)
        except (KeyError, AttributeError, ValueError):
            if len(self._unambiguous) == len(self._everything):
                raise
            return self._unambiguous, self._offer(call, False)

    def _offer(self, call: Callable[[xr.Dataset], xr.DataArray], everything: bool) -> xr.DataArray:
        try:
            return self._lend(call, everything, declared=False)
        except (TypeError, IndexError):
            return self._lend(call, everything, declared=True)

    def _lend(
        self, call: Callable[[xr.Dataset], xr.DataArray], everything: bool, declared: bool
    ) -> xr.DataArray:
        """What a function assigns to the Dataset, or to an array, must not reach the next one."""

        def fresh() -> xr.Dataset:
            inputs = self._everything if everything else self._unambiguous
            data = user_data(self.schema, self.schema.constants)
            return as_dataset(self.schema, inputs, data, declared, self._read)

        if (shared := self._datasets.pop((everything, declared), None)) is None:
            shared = fresh()
            for name in shared.variables.keys() - shared.indexes.keys():
                shared.variables[name].values.setflags(write=False)
        before = list(shared.variables.values())
        try:
            return call(shared)
        except ValueError:  # It may have tried to write.
            return call(fresh())
        finally:
            after = shared.variables.values()
            if len(after) == len(before) and all(map(is_, after, before)):
                self._datasets[everything, declared] = shared
