"""A batch of draws with its labels: what every diagnostic reads."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from .._contract import (
    Batch,
    BlockSpec,
    Values,
    VariableInfo,
    annotate,
    read_annotations,
    read_specs,
)
from ._batches import dense


@dataclass(frozen=True)
class Layout:
    """What all draws of a model share: variables, the labels of dimensions, and constants.

    `booleans` names the variables that are true or false, even where failures make them floats.
    """

    variables: Mapping[str, VariableInfo]
    coords: Mapping[str, np.ndarray]
    constants: xr.Dataset
    booleans: frozenset[str] = frozenset()

    @cached_property
    def blocks(self) -> list[BlockSpec]:
        return read_specs(self.constants)

    @cached_property
    def annotations(self) -> dict[str, dict[str, np.ndarray]]:
        annotations = read_annotations(self.constants)
        for dim, times in self.view_times.items():
            annotations.setdefault(dim, {}).setdefault("time", times)
        return annotations

    @cached_property
    def view_times(self) -> dict[str, np.ndarray]:
        """The times along the user's own dimensions over a `pm.ode` solve, which lack them."""
        found = {}
        for block in self.blocks:
            for name, view in block.details.get("views", {}).items():
                times = self.coords.get(block.details["time_dim"])
                if name in self.variables and times is not None:
                    found[self.variables[name].dims[view["time_axis"]]] = times
        return {
            dim: times
            for dim, times in found.items()
            if not np.array_equal(self.coords[dim], times)
        }

    @cached_property
    def _templates(self) -> dict[Hashable, xr.DataArray]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        # Pickling would write out each template's blank array in full.
        return {name: value for name, value in vars(self).items() if name != "_templates"}

    def label(self, values: np.ndarray, dims: Sequence[str] = ()) -> xr.DataArray:
        """Wrap an array over ("draw", *dims) with the labels known for those dimensions."""
        key = (*dims, values.shape)
        if key not in self._templates:
            # Building the indexes costs more than a batch of draws, so each is built once.
            known = {dim: self.coords[dim] for dim in dims if dim in self.coords}
            blank = np.broadcast_to(0, values.shape)
            self._templates[key] = xr.DataArray(blank, known, ("draw", *dims))
        return self._templates[key].copy(deep=False, data=values)

    def annotated(self, array: xr.DataArray) -> xr.DataArray:
        return annotate(array, self.annotations)


@dataclass(frozen=True)
class Draws:
    """One batch. Results that several summaries share are computed once, through `memo`."""

    layout: Layout
    batch: Batch
    _memo: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @property
    def size(self) -> int:
        return self.batch.size

    def raw(self, name: str) -> Values:
        """A variable as it was drawn, which may be sparse."""
        return self.batch.values[name]

    def dense(self, name: str) -> np.ndarray:
        return dense(self.raw(name))

    def labelled(self, name: str) -> xr.DataArray:
        return self.layout.label(self.dense(name), self.layout.variables[name].dims)

    def memo[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]
