"""Bins that respect whole numbers, the steps of a density, and the bounds of a check."""

import math

import numpy as np

from ._axis import Axis

MOST_BINS = 60
MOST_STEPS = 10**6
SEARCHED = 20_000


def lattice_step(values: np.ndarray) -> float | None:
    """The spacing of values that lie on a grid, such as counts or counts over a total."""
    if not values.size or np.abs(values).max() > 2**50:
        return None
    if np.array_equal(values, np.rint(values)):
        return 1.0
    distinct = np.unique(values[:SEARCHED])
    if not 1 < len(distinct) < 0.9 * min(len(values), SEARCHED):
        return None
    step = np.diff(distinct).min()
    if distinct[-1] - distinct[0] > MOST_STEPS * step:
        return None
    steps = (distinct - distinct[0]) / step
    return float(step) if np.allclose(steps, np.rint(steps), rtol=0, atol=1e-3) else None


def bin_edges(
    values: np.ndarray, axis: Axis, step: float | None, limits: tuple[float, float]
) -> np.ndarray:
    """Edges of equal width along the axis for the values, which lie on it."""
    low, high, (lower, upper) = values.min(), values.max(), limits
    count = int(np.clip(2 * len(values) ** (1 / 3), 12, MOST_BINS))
    if step is not None and axis.scale == "linear":
        points = round((high - low) / step) + 1
        # The first point past a bound starts a bin, so that no bin lies on both its sides.
        past = [math.ceil((lower - low) / step - 1e-6)] if low < lower <= high else []
        past += [math.floor((upper - low) / step + 1e-6) + 1] if low <= upper < high else []
        per_bin = 1 if points <= MOST_BINS else _points_per_bin(points, count, past)
        first = -(-past[0] % per_bin) if past else 0
        return low + step * (np.arange(first, points + per_bin, per_bin).clip(0, points) - 0.5)
    if step == 1:
        return _doubling_bins(low, high, axis)
    start, end = axis.fraction([low, high])
    if end - start < 1 / MOST_BINS:
        return axis.at([start - 0.005, end + 0.005])
    inner = np.unique([f for f in axis.fraction(limits) if start < f < end])
    edges = axis.at(_grid(start, end, count, inner))
    # The outer bars stop at the values, or they would suggest a negative concentration.
    return np.r_[low, edges[(edges > low) & (edges < high)], high]


def _points_per_bin(points: int, count: int, past: list[int]) -> int:
    """About `count` bins, of a width that fits the bounds and leaves no sliver at the low end."""
    ideal = math.ceil(points / count)

    def misfit(width: int) -> tuple[bool, bool, int]:
        sliver = bool(past) and 0 < past[0] % width < width / 2
        return sliver, len({point % width for point in past}) > 1, abs(width - ideal)

    return min(range(max(1, ideal // 3), min(2 * ideal, ideal + 100)), key=misfit)


def _doubling_bins(low: float, high: float, axis: Axis) -> np.ndarray:
    """Bins of 1, 2, 4... whole numbers: rounding any others to whole numbers makes a comb."""
    sizes = 2.0 ** np.arange(math.floor(math.log2(max(-low, high, 1))) + 2) - 0.5
    sizes = np.append(sizes[:-1][sizes[:-1] >= min(axis.threshold / 4, sizes[-2])], sizes[-1])
    edges = np.concatenate([-sizes[::-1], sizes])
    return edges[np.searchsorted(edges, low) - 1 : np.searchsorted(edges, high) + 1]


def _grid(start: float, end: float, count: int, through: np.ndarray) -> np.ndarray:
    width = (end - start) / count
    if not len(through):
        return np.linspace(start, end, count + 1)
    if (between := through[-1] - through[0]) > width / 2:
        width = between / round(between / width)
    first, last = math.floor((start - through[0]) / width), math.ceil((end - through[0]) / width)
    return through[0] + width * np.arange(first, last + 1)


def bar_outline(edges: np.ndarray, gap: float) -> tuple[np.ndarray, np.ndarray]:
    """The x of four corners for each bar, and which corners are at its top."""
    inset = np.diff(edges) * gap / 2
    left, right = edges[:-1] + inset, edges[1:] - inset
    return np.column_stack([left, left, right, right]).ravel(), np.tile([0, 1, 1, 0], len(left))
