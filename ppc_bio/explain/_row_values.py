"""The kept values of the elements that one row covers, and their margins."""

import math

import numpy as np
import pandas as pd
import xarray as xr

from .._contract import part_name
from ..blocks import Quantity
from ..diagnostics import Margins, Plausible
from ..diagnostics._range_test import RangeTest
from ..diagnostics._selection import Labels
from ..diagnostics.time import TimeResolution
from ..run.record import Results, Row

MOST_VALUES, LEAST_DRAWS = 8_000_000, 300
MARGINS = "margins"


def margins_name(row: Row) -> str:
    """In a small copy's group of margins: those of the first draws, and then of the flagged."""
    return part_name(f"check {row.index}", f"row {row.position}")


class RowValues:
    """The first `size` draws have them, as do those kept apart. `room` draws fit in memory.

    `chosen` has the row's positions along each dimension of the quantity, which has `labels`.
    The first `graded` draws have margins.
    """

    def __init__(self, results: Results, row: Row) -> None:
        self._results, self._check = results, row.check
        kept = results.get(row.check.name)
        self.labels = Labels.of(row.check.name, kept, results.schema)
        self.chosen = _chosen(row, kept, self.labels)
        self.size = results.whole_draws().size if row.check.coverage.axis else len(kept)
        self.room = max(LEAST_DRAWS, MOST_VALUES // math.prod(map(len, self.chosen.values())))
        self.graded = min(self.size, self.room)
        self._stored = results.group(MARGINS).get(margins_name(row))
        if self._stored is not None:
            self.graded = self._stored.shape[1] - results.whole_draws(flagged=True).size
        self._sources: dict[bool, tuple[np.ndarray, ...]] = {}

    def ranges(self, draws: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each element's value, and its lowest and highest in the time checked."""
        late = draws >= self.size
        early = self._take(False, draws[~late])
        if late.any():
            numbers = self._results.group("flagged")["draw"].values
            apart = self._take(True, np.searchsorted(numbers, draws[late]))
            order = np.argsort(np.argsort(late, kind="stable"))
            early = [np.concatenate(both)[order] for both in zip(early, apart, strict=True)]
        return tuple(early * 3)[:3]

    def _take(self, flagged: bool, rows: np.ndarray) -> list[np.ndarray]:
        if flagged not in self._sources:
            values = self._results.get(self._check.name, flagged).values
            self._sources[flagged] = values, *(self._results.reached(self._check, flagged) or ())
        arrays = [array[rows] for array in self._sources[flagged]]
        for axis, positions in enumerate(self.chosen.values(), 1):
            if len(positions) < arrays[0].shape[axis]:
                arrays = [array.take(positions, axis) for array in arrays]
        return arrays

    def margins(self, draws: np.ndarray) -> Margins:
        """As the check would give them, but for the solver's slack and what failures leave open."""
        if self._stored is not None:
            flagged = np.asarray(self._results.group("flagged").get("draw", []))
            apart = self.graded + np.searchsorted(flagged, draws)
            return Margins(*self._stored.values[:, np.where(draws < self.graded, draws, apart)])
        check, (_, low, high) = self._check, self.ranges(draws)
        coords = {}
        for key in check.allow:
            dim, labels = self.labels.by_key[key]
            if key in self.labels.sets:  # They are found again from the genes' names.
                key, labels = dim, self.labels.by_key[dim][1]
            labels = check.coverage.labels(labels) if dim == check.time_dim else labels
            coords[key] = dim, labels[self.chosen[dim]]
        # Only a dimension that allow= counts along needs more than its extremes.
        counted = [dim for dim in self.chosen if dim in {dim for dim, _ in coords.values()}]
        axes = tuple(axis for axis, dim in enumerate(self.chosen, 1) if dim not in counted)
        low, high = (1.0 * np.fmin.reduce(low, axes), 1.0 * np.fmax.reduce(high, axes))
        values = xr.DataArray(low, coords, ("draw", *counted))
        plain = Plausible(
            check.name, check.lower, check.upper, allow=check.allow, where=check.counted_sets
        )
        test = RangeTest(plain, values, self._results.schema, TimeResolution(check.name))
        return Margins(*(side[:, 0] for side in test.margins(Quantity(values, None, (low, high)))))


def _chosen(row: Row, kept: xr.DataArray, labels: Labels) -> dict[str, np.ndarray]:
    """The positions that the row covers, along each dimension."""
    chosen = {
        str(dim): np.asarray(row.check.selected.get(str(dim), np.arange(kept.sizes[dim])))
        for dim in kept.dims[1:]
    }
    for key, level in row.level.items():
        if key in labels.sets:
            dim = labels.by_key[key][0]
            chosen[dim] = np.intersect1d(chosen[dim], labels.in_set(key, level))
        elif key in labels.by_key:
            dim, values = labels.by_key[key]
            values = row.check.coverage.labels(values) if dim == row.check.time_dim else values
            own = pd.Index(values[chosen[dim]])
            # A level went through JSON, so a date comes back as text.
            same = own.isna() if pd.isna(level) else own == level
            chosen[dim] = chosen[dim][same] if same.any() else chosen[dim]
    return chosen
