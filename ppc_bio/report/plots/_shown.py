"""The kept draws of one quantity, with the rows that judge it."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..._contract import split_summary
from ..._messages import label_text
from ...blocks import Pair, Quantity
from ...blocks._link_effects import PAIRS
from ...diagnostics._selection import Labels
from ...diagnostics.time import Timeline
from ...run.record import CheckRecord, Results, Row
from .._numbers import percent
from .._observed import Observed, measurements, wants_data
from .._wording import beyond_text, check_name, count_text, row_name, tolerance_text
from ._axis import ROUND_OFF, round_off_in, zeroed
from ._lettering import SMALL, shortened
from ._options import Options
from ._scene import Phrase

# Positions along some of a quantity's dimensions; the others are whole.
type Picks = Mapping[str, np.ndarray]

# Enough values to fix any drawn quantile to less than a pixel.
MOST_VALUES = 2_000_000
FEWEST_DRAWS = 400
# Leaves room for the numbers after a long label, in the narrowest panel.
NAME_WIDTH = 380
# A trajectory's own suffix, and those of the summaries that are one of its values.
VALUE_SUFFIXES = ("", "min", "max", "final", "before")
INFINITY_MEANS = {"first_negative": " (never)", "half_life": " (not falling)"}


@dataclass(frozen=True)
class ShownDraws:
    """`array` is the whole quantity over ("draw", ...), and `picks` the part to show."""

    results: Results
    name: str
    array: xr.DataArray
    labels: Labels
    rows: Sequence[Row]
    picks: Picks
    options: Options
    most_draws: int | None = None

    @classmethod
    def of(
        cls, results: Results, name: str, options: Options, row: Row | None = None
    ) -> "ShownDraws":
        if name not in results.schema.variables:
            name = next((c.name for c in results.checks if name in c.labels), name)
        name = results.schema.resolve(name)
        array = results.get(name)
        if not array.size:
            raise ValueError(f"{name!r} has no elements, so there is nothing to plot.")
        rows = [row] if row else [row for row in results.rows if row.check.name == name]
        shown = cls(results, name, array, Labels.of(name, array, results.schema), rows, {}, options)
        for key, selector in options.coords.items():
            shown = shown.within(shown._selected(key, selector))
        if options.coords:
            shown = replace(shown, rows=[row for row in rows if shown.overlaps(shown.covered(row))])
        return shown.within(shown.covered(row)) if row and row.level and shown.rows else shown

    def _selected(self, key: str, selector: Any) -> Picks:
        try:
            return {
                self.labels.find(key, "coords")[0]: np.flatnonzero(
                    self.labels.select(key, selector)
                )
            }
        except ValueError as error:
            raise ValueError(str(error).replace("where=", "coords=")) from None

    @property
    def dims(self) -> list[str]:
        return [str(dim) for dim in self.array.dims[1:]]

    @property
    def checks(self) -> list[CheckRecord]:
        return list({row.index: row.check for row in self.rows}.values())

    def positions(self, dim: str) -> np.ndarray:
        return self.picks[dim] if dim in self.picks else np.arange(self.array.sizes[dim])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.positions(dim)) for dim in self.dims)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def within(self, picks: Picks) -> "ShownDraws":
        narrowed = {dim: np.intersect1d(self.positions(dim), own) for dim, own in picks.items()}
        if not all(map(len, narrowed.values())):
            raise ValueError(f"No element of {self.name!r} meets all of coords=. Loosen one.")
        return replace(self, picks={**self.picks, **narrowed})

    def overlaps(self, picks: Picks) -> bool:
        return all(np.isin(own, self.positions(dim)).any() for dim, own in picks.items())

    def is_exactly(self, picks: Picks) -> bool:
        return all(
            np.array_equal(self.positions(dim), picks.get(dim, np.arange(self.array.sizes[dim])))
            for dim in self.dims
        )

    def covered(self, row: Row) -> Picks:
        """The elements that a row judges."""
        picks = dict(selected(row.check))
        for key, level in row.level.items():
            dim, labels = self.labels.by_key[key]
            if key in self.labels.sets:
                equal = self.labels.in_set(key, level)
            else:
                equal = np.flatnonzero(pd.Index(labels).isin(_as_labels(level, labels)))
            picks[dim] = np.intersect1d(picks[dim], equal) if dim in picks else equal
        return picks

    def by_check(self) -> list["ShownDraws"]:
        """A part for each check, narrowed to its `where`; without checks, the whole.

        The two bounds of a quantile share a part, unless each has rows of its own to list.
        """
        groups: dict[Hashable, list[Row]] = {}
        for row in self.rows:
            paired = not row.level and row.check.quantile
            key = (paired, str(row.check.selected)) if paired else row.index
            groups.setdefault(key, []).append(row)
        parts = [
            replace(self, rows=rows).within(selected(rows[0].check)) for rows in groups.values()
        ]
        return parts or [self]

    def by_linkage(self) -> list["ShownDraws"]:
        """A part for linked and one for unlinked pairs, which mean nothing pooled; or the whole."""
        dim = next((dim for dim in self.dims if dim.endswith(PAIRS)), None)
        if dim is None:
            return [self]
        parts = [self.within({dim: np.array([at])}) for at in self.positions(dim)]
        return [
            replace(part, rows=[row for row in self.rows if part.overlaps(self.covered(row))])
            for part in parts
        ]

    def take(self, values: np.ndarray) -> np.ndarray:
        """The part to show, as floats, of an array laid out like the quantity."""
        return self._pick(values).astype(float, copy=False)

    def paths(self, dim: str, values: np.ndarray) -> np.ndarray:
        """The part to show of such an array over (draw, the other dimensions as one, `dim`)."""
        moved = np.moveaxis(self.take(values), 1 + self.dims.index(dim), -1)
        return moved.reshape(len(moved), self.size // moved.shape[-1], moved.shape[-1])

    def _pick(self, values: np.ndarray) -> np.ndarray:
        axes = [(axis, dim) for axis, dim in enumerate(self.dims, 1) if dim in self.picks]
        for axis, dim in sorted(axes, key=lambda a: len(self.picks[a[1]]) / values.shape[a[0]]):
            values = values.take(self.picks[dim], axis)
        return values

    @property
    def draws(self) -> int:
        """How many of the first draws a plot of this part uses."""
        most = max(FEWEST_DRAWS, MOST_VALUES // max(1, self.size))
        return min(len(self.array), most, self.most_draws or most)

    @cached_property
    def values(self) -> np.ndarray:
        return self.take(self.array.values[: self.draws])

    @cached_property
    def wants_data(self) -> bool:
        return wants_data(self.results, self.options.observed)

    @cached_property
    def observed(self) -> Observed | None:
        """If the data were asked for, and give the quantity a value."""
        return Observed.of(self.results, self.name) if self.wants_data else None

    @property
    def data(self) -> np.ndarray | None:
        """That value, for the part to show."""
        return self.take(self.observed.value[None])[0] if self.observed else None

    @cached_property
    def bounds(self) -> Pair | None:
        """What is known in place of the values, where an MRF's chains did not all meet."""
        quantity = self.quantity() if np.isnan(self.values).any() else None
        if quantity is None or quantity.bounds is None:
            return None
        lower, upper = (self.take(bound[: self.draws]) for bound in quantity.bounds)
        unsettled = np.isnan(self.values[: len(lower)]) & np.isfinite(lower + upper)
        return (lower, upper) if unsettled.any() else None

    @cached_property
    def negligible(self) -> float:
        """The size up to which values are drawn as 0. It stays under any bound but 0.

        A trajectory, and a summary that is one of its values, are measured against its peak.
        """
        catalogue, size = self.results.catalogue, round_off_in(self.values)
        owner = catalogue.variable_behind(self.name)
        suffix = "" if owner == self.name else split_summary(self.name)[1]
        if owner in catalogue.trajectories and suffix in VALUE_SUFFIXES:
            paths = np.abs(self.results.get(owner).values[:FEWEST_DRAWS].astype(float))
            paths = np.where(np.isfinite(paths), paths, 0).reshape(len(paths), -1)
            size = max(size, ROUND_OFF * min(1, np.median(paths.max(axis=1))))
        bounds = [abs(bound) for check in self.checks for bound in check.limits if bound]
        return min([size, *(bound / 1000 for bound in bounds)])

    def quantity(self, flagged: bool = False) -> Quantity | None:
        """With its extremes and bounds; None for a function of the draws, which has neither."""
        known = self.name in self.results.catalogue
        return self.results.quantity(self.name, flagged) if known else None

    def flagged(self) -> np.ndarray:
        """The violating and failed draws that were kept apart, which come from the whole run."""
        if not self.results.has_flagged:
            return self.values[:0]
        return self.take(self.results.get(self.name, flagged=True).values)

    def flagged_outside(self, row: Row) -> np.ndarray:
        """Those worth a mark. A quantile's range expects values on both sides of it."""
        values = self.values[:0] if row.check.quantile else self.flagged()
        return values[outside(row.check, values) & np.isfinite(values)]

    def spread(self, levels: np.ndarray) -> Pair:
        """The least and the most that each quantile of the pooled values can be."""
        ends = [quantiles(v.reshape(-1, 1), levels)[:, 0] for v in self.bounds or [self.values]]
        return zeroed(ends[0], self.negligible), zeroed(ends[-1], self.negligible)

    @cached_property
    def timeline(self) -> Timeline | None:
        timeline = Timeline.find(self.labels, self.results.schema)
        return timeline if timeline and len(self.positions(timeline.dim)) > 1 else None

    @property
    def across_dim(self) -> str:
        """The dimension along which the subjects of `across=` lie."""
        return self.labels.along(str(self.options.across), "across")[0]

    @property
    def display_name(self) -> str:
        return self.options.name(self.name, self.results.schema.display(self.name))

    @property
    def title(self) -> str:
        """The name, with the label of each dimension that is narrowed to one element."""
        single = [dim for dim in self.dims if dim in self.picks and len(self.picks[dim]) == 1]
        within = ", ".join(self.element_label(dim, self.picks[dim][0], True) for dim in single)
        return self.display_name + (f" [{within}]" if within else "")

    def element_label(self, dim: str, position: int, named: bool = False) -> str:
        """A label that is only a number says what it counts."""
        label = self.array[dim].values[position]
        if isinstance(label, str):
            return label
        text = label_text(label)
        return f"{dim.rpartition('@')[2]} {text}" if named and "_dim_" not in dim else text

    @property
    def axis_label(self) -> str:
        return with_units(self.display_name, self.results.catalogue.units(self.name))

    @cached_property
    def failed(self) -> np.ndarray:
        """Which of all the kept draws lack a value for some element of this part."""
        values = self.array.values
        missing = np.isnan(values) if values.dtype.kind == "f" else np.zeros(len(values), bool)
        if not missing.any():
            return np.zeros(len(values), bool)
        return self._pick(missing).reshape(len(values), -1).any(axis=1)

    def coverage_notes(self, parts: Sequence["ShownDraws"] = ()) -> list[str]:
        """Which draws a plot leaves out, of this whole or of the `parts` of it that it draws."""
        parts, failed, notes = parts or [self], self.failed, []
        draws = min(len(part.bounds[0]) if part.bounds else part.draws for part in parts)
        if draws < self.results.run.draws:
            notes.append(f"Drawn from the first {draws:,} draws; verdicts count them all.")
        if any(check.coverage.missed for check in self.checks):
            notes.append("The checked time ends between outputs, but only outputs are drawn.")
        if not self.timeline and self.values[zeroed(self.values, self.negligible) == 0].any():
            notes.append("Values within round-off of zero are drawn as 0.")
        if self.options.observed and not (self.observed or measurements(self.results, self.name)):
            notes.append("The data alone give it no value.")
        first = "the first " * (draws < len(failed) < self.results.run.draws)
        counts = f"{failed.sum():,} of {first}{len(failed):,} draws ({percent(failed.mean())})"
        if any(part.bounds for part in parts):
            notes.append(f"{counts} are known only between bounds, so both bounds are drawn.")
        elif failed.any():
            notes.append(f"{counts} failed, and are not shown where they have no value.")
        return notes


def _as_labels(level: Any, labels: np.ndarray) -> Sequence[Any]:
    """A saved level holds a date as text."""
    return pd.Index([level], dtype=labels.dtype) if labels.dtype.kind in "Mm" else [level]


def selected(check: CheckRecord) -> Picks:
    return {dim: np.array(positions) for dim, positions in check.selected.items()}


def outside(check: CheckRecord, values: np.ndarray) -> np.ndarray:
    lower, upper = check.limits
    return (values < lower) | (values > upper)


def with_units(name: str, units: str) -> str:
    return f"{name} ({units})" if units else name


def check_title(results: Results, check: CheckRecord) -> str:
    """A formula shows its variable's display name. A label that the user wrote stays as it is."""
    if check.label != check.formula:
        return check.label
    variable = results.catalogue.variable_behind(check.name)
    alone, display = rf"(?<!\S){re.escape(variable)}(?=[ .]|$)", results.schema.display(variable)
    if display in check.formula and display not in variable:
        return check_name(check)
    return re.sub(alone, lambda _: display, check_name(check), count=1)


def row_title(results: Results, row: Row) -> str:
    return check_title(results, row.check) + row_name(row).removeprefix(check_name(row.check))


def row_phrase(results: Results, row: Row, name: str = "") -> Phrase:
    beyond = beyond_text(row.check) if row.check.quantile else "violated"
    violated = f"{beyond} in {count_text(row.count)}{tolerance_text(row.check)}"
    name = shortened(name or row_title(results, row), SMALL, NAME_WIDTH)
    return Phrase(f"{name}: {violated}", row.verdict)


def check_phrase(results: Results, check: CheckRecord) -> Phrase:
    """Heads rows that each show only their share and interval."""
    name = check_title(results, check)
    return Phrase(f"Share of draws that violate {name}{tolerance_text(check)}")


def quantiles_across(values: np.ndarray, options: Options) -> np.ndarray:
    """The outer quantiles and the median along axis 1, as a new first axis.

    Leaving out a subject who failed would bias them, so a draw with any has none.
    """
    levels = options.levels[::2]
    found = np.quantile(values, levels, axis=1, method="nearest")
    return np.where(np.isnan(values).any(axis=1), np.nan, found)


def quantiles(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Quantiles down each column over what did not fail. They are drawn values, so ±inf is kept."""
    ascending = np.sort(values.T, axis=1)
    last = np.maximum((~np.isnan(ascending)).sum(axis=1, keepdims=True) - 1, 0)
    return np.take_along_axis(ascending, np.rint(last * levels).astype(int), axis=1).T
