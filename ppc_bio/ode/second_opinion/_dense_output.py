"""The steps of a solve, which give its states at any time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval


class DenseStep(NamedTuple):
    """From `start` to `end` after `origin`, the states are a polynomial in (t - centre) / scale."""

    origin: float
    start: float
    end: float
    centre: float
    scale: float
    powers: np.ndarray  # A row for each state.

    @classmethod
    def instant(cls, time: float, y: np.ndarray) -> "DenseStep":
        return cls(time, 0.0, 0.0, 0.0, 1.0, y[:, None].copy())

    def states(self, elapsed: np.ndarray | float) -> np.ndarray:
        scaled = np.power.outer((elapsed - self.centre) / self.scale, range(self.powers.shape[1]))
        return self.powers @ scaled.T


class DenseOutput:
    """Consecutive steps. Step k covers the positions from 2k to 2k + 1, so a jump has two sides."""

    def __init__(self, steps: Sequence[DenseStep]) -> None:
        *columns, powers = zip(*steps, strict=True)
        self.origin, self.start, self.end, self._centre, self._scale = np.array(columns)
        terms = np.array([own.shape[1] for own in powers])
        self._powers = np.zeros((terms.max(), len(powers[0]), len(steps)))
        step, term = np.nonzero(np.arange(terms.max()) < terms[:, None])
        self._powers[term, :, step] = np.concatenate(powers, axis=1).T

    def __len__(self) -> int:
        return len(self.origin)

    def mesh(self, parts: int) -> np.ndarray:
        """The positions that cut each step into equal parts."""
        return (2 * np.arange(len(self))[:, None] + np.arange(parts + 1) / parts).ravel()

    def elapsed(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The step of each position, and the time since that step's origin."""
        index = (positions // 2).astype(int)
        start, end = self.start[index], self.end[index]
        return index, start + (positions - 2 * index) * (end - start)

    def at(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The times, and the states with a column for each."""
        index, elapsed = self.elapsed(positions)
        scaled = (elapsed - self._centre[index]) / self._scale[index]
        states = self._powers[-1].take(index, axis=1)
        for powers in self._powers[-2::-1]:
            states *= scaled
            states += powers.take(index, axis=1)
        return self.origin[index] + elapsed, states

    def slopes(self, positions: np.ndarray) -> np.ndarray:
        """The states' derivatives by time, with a column for each position."""
        index, elapsed = self.elapsed(positions)
        scaled = (elapsed - self._centre[index]) / self._scale[index]
        slopes = polyval(scaled, polyder(self._powers)[..., index], tensor=False)
        return slopes / self._scale[index]

    def positions(self, times: np.ndarray) -> np.ndarray:
        """Every position at which a step passes through one of the times."""
        width = self.end - self.start
        share = (times[:, None] - self.origin - self.start) / np.where(width > 0, width, np.nan)
        return (share + 2 * np.arange(len(self)))[(share >= 0) & (share <= 1)]


def turning_points(rows: np.ndarray, adjacent: np.ndarray) -> tuple[np.ndarray, ...]:
    """The row and point of each turn, its second difference, and the two cells beside it.

    Only the `adjacent` points have a cell between them.
    """
    cells = np.flatnonzero(adjacent)
    rises = np.diff(rows)[:, cells]
    directions = np.sign(rises)
    row, at = np.nonzero(np.abs(directions[:, :-1] - directions[:, 1:]) > 0)
    return row, cells[at + 1], rises[row, at + 1] - rises[row, at], cells[np.stack([at, at + 1])]
