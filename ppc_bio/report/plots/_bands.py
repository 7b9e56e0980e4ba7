"""Bands over time: of all paths pooled, or of quantiles across subjects."""

from itertools import batched
from typing import NamedTuple

import numpy as np

from ._lines import Grid
from ._options import Options
from ._ranges import add_bands
from ._scene import Panel
from ._shown import quantiles, quantiles_across

MOST_TIME_BINS = 14


class Bands(NamedTuple):
    """`levels` has five quantiles across draws at each time, or those of each of three curves."""

    grid: Grid
    levels: np.ndarray

    @classmethod
    def of(cls, grid: Grid, options: Options) -> "Bands":
        if options.across is None:
            pooled = grid.values.reshape(-1, len(grid.times))
            return cls(grid, quantiles(pooled, options.levels))
        curves = quantiles_across(grid.values, options)
        return cls(grid, np.stack([quantiles(own, options.levels) for own in curves], axis=1))

    @classmethod
    def binned(
        cls, times: np.ndarray, subjects: int, values: np.ndarray, options: Options
    ) -> "Bands":
        """For values over (draw, row). Each bin is level from its first time to its last."""
        bins = _time_bins(times, round(len(times) / subjects))
        curves = np.stack([quantiles_across(values[:, rows], options) for rows in bins], axis=-1)
        levels = np.stack([quantiles(own, options.levels) for own in curves], axis=1)
        ends = np.ravel([(times[rows].min(), times[rows].max()) for rows in bins])
        return cls(Grid(ends, np.arange(len(bins)).repeat(2), values), levels.repeat(2, axis=-1))

    @property
    def gaps(self) -> np.ndarray:
        """The points at which the bands are broken."""
        return np.isnan(self.levels.reshape(-1, len(self.grid.times))).all(axis=0)

    def add(self, panel: Panel, run: np.ndarray, options: Options) -> None:
        """Over a run of outputs. A value with no line to either side gets a point."""
        points = self.grid.within(run)
        for piece in np.split(points, np.flatnonzero(self.gaps[points])):
            if not len(piece := piece[~self.gaps[piece]]):
                continue
            x, levels = self.grid.times[piece], self.levels[..., piece]
            if options.across is not None:
                _add_quantile_curves(panel, x, levels, options)
                continue
            add_bands(panel, x, levels, options)
            if x[0] == x[-1]:
                panel.add("twig", x[:, None], levels[[0, 4]].T)
                panel.add("point_estimate", x, levels[2])


def _add_quantile_curves(panel: Panel, x: np.ndarray, levels: np.ndarray, options: Options) -> None:
    """The median and the outer quantiles across subjects, each with its band across draws."""
    if x[-1] - x[0] < 2 * (reach := 0.008 * np.ptp(panel.x.limits)):
        x, levels = x.mean() + np.array([-reach, reach]), levels[..., [0, -1]]
    low, middle, high = options.across_labels
    outer = f"{low.partition(' ')[0]} and {high}"
    band = f"{options.interval_labels[1]} of draws"
    panel.add("median", x, levels[2, 1], label=middle)
    panel.add("outer_quantiles", x, levels[2, [0, 2]], label=outer)
    panel.add("inner_band", x, levels[0, 1], levels[4, 1], label=f"{band}, for the median")
    for curve in (0, 2):
        panel.add("outer_band", x, *levels[[0, 4], curve], label=f"{band}, for the others")


def _time_bins(times: np.ndarray, count: int) -> list[np.ndarray]:
    """Rows at each time, or in about `count` equal bins that part at the widest gaps."""
    ends = np.unique(times)
    if len(ends) > MOST_TIME_BINS:
        ordered, count = np.sort(times), min(max(count, 2), MOST_TIME_BINS)
        # Each stretch runs from the middle of one equal bin to that of the next.
        stretches = np.array_split(np.arange(len(times) - 1), 2 * count)[1:-1]
        gaps = np.diff(ordered)
        near = [np.concatenate(pair) for pair in batched(stretches, 2)]
        cuts = [own[gaps[own].argmax()] for own in near if len(own)]
        ends = np.unique(ordered[[*cuts, -1]])
    bins = ends.searchsorted(times)
    return [np.flatnonzero(bins == number) for number in range(len(ends))]
