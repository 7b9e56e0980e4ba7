"""Choosing the single paths that a trajectory's panel shows."""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from ...blocks import OdeBlock, Pair
from ...run.record import Row
from ._shown import ShownDraws

# Draws searched for violating paths, per path wanted: a draw may violate in another panel.
SEARCHED_PER_PATH = 20
MOST_FAILED = 8


class SamplePath(NamedTuple):
    """One `individual` of a `draw`, by its position among the first or the `flagged` draws.

    `extreme` violates within the interval that ends at the output `interval`. Where a check covers
    only a span beside that output, `middle` is the span's.
    """

    flagged: bool
    draw: int
    individual: int
    values: np.ndarray
    interval: int = -1
    extreme: float = np.nan
    middle: float = np.nan


class SamplePaths(NamedTuple):
    usual: list[SamplePath]
    violating: list[SamplePath]
    failed: list[SamplePath]


@dataclass(frozen=True)
class PathPool:
    """The first draws of a quantity, or the flagged ones, which hold the rare violations."""

    shown: ShownDraws
    flagged: bool

    @cached_property
    def values(self) -> np.ndarray:
        """Those of the draws whose solves' records were kept too."""
        results = self.shown.results
        values = results.get(self.shown.name, self.flagged).values
        solved = results.schema.blocks_of(OdeBlock)
        return values[: results.whole_draws(self.flagged).size] if solved else values

    @cached_property
    def _reached(self) -> dict[int, Pair]:
        return {}

    def reached(self, row: Row) -> Pair:
        """The lowest and highest value of each element, in the time that the row checks."""
        if row.index not in self._reached:
            ends = self.shown.results.reached(row.check, self.flagged)
            self._reached[row.index] = ends or (self.values, self.values)
        return self._reached[row.index]

    @cached_property
    def numbers(self) -> np.ndarray:
        return self.shown.results.get(self.shown.name, self.flagged)["draw"].values

    @cached_property
    def _violators(self) -> dict[str, np.ndarray]:
        return {}

    def violators(self, row: Row) -> np.ndarray:
        if row.label not in self._violators:
            violated = self.shown.results.outcomes(row, self.flagged)["violated"].values
            self._violators[row.label] = np.flatnonzero(violated[: len(self.reached(row)[0])])
        return self._violators[row.label]

    def others(self, rows: list[Row], among: int) -> np.ndarray:
        """Those of the first `among` draws that violate none of the rows."""
        return reduce(np.setdiff1d, map(self.violators, rows), np.arange(among))


def choose_paths(part: ShownDraws, time_dim: str, sources: list[PathPool]) -> SamplePaths:
    wanted = part.options.num_samples
    rows = [row for row in part.rows if row.count.hits][: part.options.max_rows]
    by_row = [_violating(part, time_dim, row, sources) for row in rows]
    mixed = dict(
        item for items in zip_longest(*(f.items() for f in by_row)) for item in items if item
    )
    violating = list(mixed.values())[: (wanted + 1) // 2]

    first = part.paths(time_dim, sources[0].values[: SEARCHED_PER_PATH * wanted])
    candidates = sources[0].others(rows, min(len(first), part.draws))
    usual = [
        SamplePath(False, draw, individual, first[draw, individual])
        for draw, individual in zip(candidates, candidates % first.shape[1], strict=True)
        if not np.isnan(first[draw, individual]).any()
    ]

    last = sources[-1]
    others = last.others(rows, min(len(last.values), part.draws))
    values = part.paths(time_dim, last.values[others])
    cut_short = np.argwhere(np.isnan(values).any(axis=2) & ~np.isnan(values).all(axis=2))
    failed = [
        SamplePath(last.flagged, others[at], individual, values[at, individual])
        for at, individual in cut_short[: min(wanted, MOST_FAILED)]
    ]
    return SamplePaths(usual[:wanted], violating, failed)


def _violating(
    part: ShownDraws, time_dim: str, row: Row, sources: list[PathPool]
) -> dict[int, SamplePath]:
    """By draw, a path that is out of range in this panel, of draws that violate the row."""
    covered, wanted = part.covered(row), part.options.num_samples
    times, judged = part.positions(time_dim), np.zeros((1, *part.array.shape[1:]), bool)
    judged[np.ix_([0], *(covered.get(dim, part.positions(dim)) for dim in part.dims))] = True
    checked = part.paths(time_dim, judged)[0] > 0
    outputs = checked & ~np.isin(times, row.check.coverage.missed)
    middles = {s.position: (s.opens + s.closes) / 2 for s in row.check.coverage.spans}
    lower, upper = row.check.limits
    found: dict[int, SamplePath] = {}
    for source in sources:
        draws = source.violators(row)[: min(part.draws, SEARCHED_PER_PATH * wanted)]
        for draw in draws:
            if len(found) >= wanted:
                return found
            values, low, high = (
                part.paths(time_dim, array[draw : draw + 1])[0]
                for array in (source.values, *source.reached(row))
            )
            at_outputs = _excess(values, values, lower, upper, outputs)
            within = _excess(low, high, lower, upper, checked)
            outside = np.flatnonzero(np.maximum(at_outputs, within).max(axis=1) > 0)
            if not len(outside):
                continue
            individual = outside[draw % len(outside)]
            path = SamplePath(source.flagged, draw, individual, values[individual])
            at = int(within[individual].argmax())
            # Outputs that come close to the worst value already tell the story.
            if within[individual, at] > 1.5 * at_outputs[individual].max():
                below = lower - low[individual, at] >= within[individual, at]
                extreme, middle = (
                    (low if below else high)[individual, at],
                    middles.get(times[at], np.nan),
                )
                path = path._replace(interval=at, extreme=extreme, middle=middle)
            found.setdefault(source.numbers[draw], path)
    return found


def _excess(
    low: np.ndarray, high: np.ndarray, lower: float, upper: float, counted: np.ndarray
) -> np.ndarray:
    """How far outside the range, and 0 inside it or where nothing is known."""
    with np.errstate(invalid="ignore"):
        return np.where(counted, np.fmax(np.fmax(lower - low, high - upper), 0), 0)
