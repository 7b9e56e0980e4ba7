"""Paths as lines through their outputs and through both sides of each jump."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ._jumps import OutputIntervals, before

# A jump moves the bands if this share of paths has it at one time, or half have it in an interval.
NOTICEABLE = 0.05
MOST_UNRECORDED = 0.1
SPREAD_TIMES = np.linspace(0, 1, 9)


class Grid(NamedTuple):
    """All paths at common `times`, each in the interval that ends at the output `positions`."""

    times: np.ndarray
    positions: np.ndarray
    values: np.ndarray

    def within(self, run: np.ndarray) -> np.ndarray:
        """The points in the intervals of some outputs, in order of time."""
        own = np.flatnonzero(np.isin(self.positions, run))
        return own[np.argsort(self.times[own], kind="stable")]


@dataclass(frozen=True)
class Lines:
    """Over (draw, individual, output): a path jumps at `when` in the interval up to that output.

    `when` is NaN where it does not, and `before` and `after` where the draws do not show that side.
    """

    times: np.ndarray
    intervals: OutputIntervals
    when: np.ndarray
    before: np.ndarray
    after: np.ndarray

    @classmethod
    def without_jumps(cls, times: np.ndarray, values: np.ndarray) -> "Lines":
        none = np.broadcast_to(np.nan, values.shape)
        return cls(times, OutputIntervals(none, values, none, none), none, none, none)

    @property
    def values(self) -> np.ndarray:
        return self.intervals.end

    @cached_property
    def jumping(self) -> np.ndarray:
        """The intervals in which any path jumps."""
        return np.flatnonzero(~np.isnan(self.when).all(axis=(0, 1)))

    @property
    def unrecorded(self) -> bool:
        when, left, right = (own[..., self.jumping] for own in (self.when, self.before, self.after))
        return bool((np.isnan(left + right) & ~np.isnan(when)).any())

    @property
    def staggered(self) -> bool:
        when = self.when[..., self.jumping]
        return bool((np.fmin.reduce(when, (0, 1)) < np.fmax.reduce(when, (0, 1))).any())

    def vertices(
        self, individuals: np.ndarray, runs: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The x and y of one individual's line in each draw, with NaN between runs of outputs."""
        order = np.concatenate(runs)
        own = np.arange(len(individuals))[:, None], individuals[:, None], order
        when, values = self.when[own], self.values[own]
        times, smooth = np.broadcast_to(self.times[order], when.shape), np.isnan(when)
        sides = [np.where(smooth, values, side[own]) for side in (self.before, self.after)]
        gap, jumps = np.full(when.shape, np.nan), ~smooth.all(axis=0)
        x = np.stack([gap, *[np.where(smooth, times, when)] * 2, times], axis=-1)
        restarts = np.isin(order, [run[0] for run in runs[1:]])
        needed = np.column_stack([restarts, jumps, jumps, np.ones(len(order), bool)])
        return x[:, needed], np.stack([gap, *sides, values], axis=-1)[:, needed]

    def grid(self) -> Grid:
        """The outputs, and both sides of the jumps that show in bands.

        A time at which too many paths have no recorded value is left empty for all of them.
        """
        outputs = np.arange(len(self.times))
        points = [(at, time) for at in self.jumping for time in self._common_times(at)]
        if not points:
            return Grid(self.times, outputs, self.values)
        positions, times = (np.repeat(column, 2) for column in zip(*points, strict=True))
        past = np.tile([False, True], len(points))
        when = self.when[..., positions]
        past = (times > when) | (past & (times == when))
        values, end = self._at(positions, times, past), self.values[..., positions]
        unknown = (np.isnan(values) & ~np.isnan(end)).sum(axis=(0, 1))
        # Leaving a few paths out would move the bands more than their outputs on that side do.
        nearest = np.where(past | np.isnan(end), end, self.intervals.start[..., positions])
        values = np.where(np.isnan(values), nearest, values)
        values[..., unknown > MOST_UNRECORDED * (~np.isnan(end)).sum(axis=(0, 1))] = np.nan
        order = np.argsort(np.append(positions, outputs), kind="stable")
        parts = (times, self.times), (positions, outputs), (values, self.values)
        return Grid(*(np.concatenate(pair, axis=-1)[..., order] for pair in parts))

    def _common_times(self, position: int) -> np.ndarray:
        when = self.when[..., position].ravel()
        times, counts = np.unique(when[~np.isnan(when)], return_counts=True)
        common = counts >= max(NOTICEABLE * len(when), min(2, len(when)))
        if counts[~common].sum() < len(when) / 2:
            return times[common]
        return np.union1d(times[common], np.nanquantile(when, SPREAD_TIMES))

    def _at(self, positions: np.ndarray, times: np.ndarray, past: np.ndarray) -> np.ndarray:
        """Along straight lines, before each path's jump or `past` it."""
        opens, closes = before(self.times)[positions], self.times[positions]
        start, end = self.intervals.start[..., positions], self.values[..., positions]
        when = self.when[..., positions]

        def line(x0: np.ndarray, y0: np.ndarray, x1: np.ndarray, y1: np.ndarray) -> np.ndarray:
            with np.errstate(invalid="ignore", divide="ignore"):
                between = y0 + (y1 - y0) * (times - x0) / (x1 - x0)
            return np.where(times == x1, y1, np.where(times == x0, y0, between))

        return np.select(
            [np.isnan(when), past],
            [line(opens, start, closes, end), line(when, self.after[..., positions], closes, end)],
            line(opens, start, when, self.before[..., positions]),
        )
