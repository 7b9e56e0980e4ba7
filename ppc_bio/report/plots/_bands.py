"""Bands over time: of all paths pooled, or of quantiles across subjects."""

from typing import NamedTuple

import numpy as np

from ...blocks import Pair
from ._lines import Grid
from ._options import Options
from ._ranges import add_bands
from ._scene import Panel
from ._shown import quantiles, quantiles_across
from ._time_bins import usual_bins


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
        bins = usual_bins(times, round(len(times) / subjects))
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
                low, middle, high = options.across_labels
                labels = middle, f"{low.partition(' ')[0]} and {high}"
                add_quantile_curves(panel, x, levels[::2], np.arange(3) == 1, labels, options)
                continue
            add_bands(panel, x, levels, options)
            if x[0] == x[-1]:
                panel.add("twig", x[:, None], levels[[0, 4]].T)
                panel.add("point_estimate", x, levels[2])


def widened(panel: Panel, x: np.ndarray, values: np.ndarray) -> Pair:
    """Curves along their last axis, drawn out to a short stretch if they would have no length."""
    if x[-1] - x[0] < 2 * (reach := 0.008 * np.ptp(panel.x.limits)):
        return x.mean() + np.array([-reach, reach]), values[..., [0, -1]]
    return x, values


def add_quantile_curves(
    panel: Panel,
    x: np.ndarray,
    bands: np.ndarray,
    is_median: np.ndarray,
    labels: tuple[str, str],
    options: Options,
) -> None:
    """Quantiles within a draw, with `bands` across draws over (low, middle and high; curve; x).

    `labels` name the median and the other curves.
    """
    x, (low, middle, high) = widened(panel, x, bands)
    band = f"{options.interval_labels[1]} of draws"
    panel.add(
        "median", x, middle[is_median].ravel() if is_median.any() else np.nan, label=labels[0]
    )
    panel.add("outer_quantiles", x, middle[~is_median], label=labels[1])
    for curve in np.argsort(~is_median, kind="stable"):
        visual, which = ("inner_band", "median") if is_median[curve] else ("outer_band", "others")
        label = f"{band}, for the {which}" if len(is_median) > 1 else band
        panel.add(visual, x, low[curve], high[curve], label=label)
