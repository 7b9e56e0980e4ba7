"""What the solves of a window record, and the summaries that follow from it."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from .._quantity import Pair

# A result stands if a solve that is a hundred times looser gives it to within this share.
AGREEMENT, AGREEMENT_IF_FAINT = 1e-2, 5e-4
# Below this share of its peak a variable may be noise, which both solves can have in common.
FAINT = 1e-6
# A slope is none if it cannot be told from zero and comes to less than this over the whole solve.
LEVEL = 1e-5
ROUND_OFF = 1e-15

# Values, NaN where they are not known, and the bounds that hold all the same.
type Bounded = tuple[np.ndarray, Pair]


class WindowSlot(IntEnum):
    """The times at which a window's solves sample the variable."""

    START = 0  # Of the occasion.
    OPEN = 1
    TWO_STEPS_BEFORE = 2
    ONE_STEP_BEFORE = 3
    CLOSE = 4
    FINAL = 5  # The same, unless the window ends with the last output and a dose there.


class WindowRecord(NamedTuple):
    """Arrays over (draw, *individuals, occasion), the first four with a `WindowSlot` axis first.

    The `rough` results are those of the looser solve, and `low` and `high` cover the time since the
    previous slot. `length`, `elapsed` and `step` are those of the run, and a `piecewise` variable
    may be exactly zero for a time. An occasion that only fills up the array is not `solved`, and
    has zeros throughout.
    """

    values: Any
    rough_values: Any
    low: Any
    high: Any
    area: Any
    rough_area: Any
    peak_time: Any
    length: Any
    elapsed: Any
    step: Any
    piecewise: Any
    solved: Any

    @classmethod
    def n_rows(cls) -> int:
        return len(cls._fields) + 4 * (len(WindowSlot) - 1)

    @classmethod
    def read(cls, record: np.ndarray) -> "WindowRecord":
        """From the fields end to end along the axis after the draws."""
        rows, cut = np.moveaxis(record, 1, 0), 4 * len(WindowSlot)
        return cls(*np.split(rows[:cut], 4), *rows[cut:])

    def _inside(self, ends: np.ndarray) -> np.ndarray:
        """The extremes in the window, over (slot, ...), NaN where the solve did not finish."""
        return np.where(np.isnan(self.values), np.nan, ends)[WindowSlot.OPEN + 1 :]

    def _in_last_occasion(self, values: np.ndarray) -> np.ndarray:
        last = self.solved.sum(axis=-1, keepdims=True).astype(int) - 1
        return np.take_along_axis(values, last, axis=-1)[..., 0]

    def _bounded(self, values: np.ndarray, floor: Any = -np.inf, ceiling: Any = np.inf) -> Bounded:
        """Nothing is known of an individual that has no time in the window."""
        solved = self.solved[..., 0] > 0
        values = np.where(solved, values, np.nan)
        floor, ceiling = (
            np.where(np.isnan(values), np.where(solved & ~np.isnan(end), end, endless), values)
            for end, endless in ((floor, -np.inf), (ceiling, np.inf))
        )
        return values, (floor, ceiling)

    def _highest(self, high: np.ndarray) -> Bounded:
        """What a solve reached before it failed still bounds the maximum."""
        high = np.where(self.solved > 0, high, -np.inf)
        reached = np.fmax.reduce(high[WindowSlot.OPEN + 1 :], axis=(0, -1))
        return self._bounded(self._inside(high).max(axis=(0, -1)), floor=reached)

    def max(self) -> Bounded:
        return self._highest(self.high)

    def min(self) -> Bounded:
        values, (floor, ceiling) = self._highest(-self.low)
        return 0.0 - values, (-ceiling, -floor)

    def final(self) -> Bounded:
        return self._bounded(self._in_last_occasion(self.values[WindowSlot.FINAL]))

    def time_of_max(self) -> Bounded:
        peaks = np.where(self.solved > 0, self._inside(self.high).max(axis=0), -np.inf)
        times = np.take_along_axis(self.peak_time, peaks.argmax(axis=-1)[..., None], axis=-1)
        return self._bounded(np.where(np.isnan(peaks).any(axis=-1), np.nan, times[..., 0]))

    @property
    def _sizes(self) -> np.ndarray:
        return np.maximum(np.abs(self.low), np.abs(self.high))

    @np.errstate(all="ignore")
    def auc(self) -> Bounded:
        peak, earlier = self._inside(self._sizes).max(axis=0), self._sizes[WindowSlot.OPEN]
        gap, size = np.abs(self.area - self.rough_area), np.abs(self.area)
        faint = (peak < FAINT * earlier) & (self.length > 0)
        # An area may also be small because its parts cancel, or because a pulse is brief.
        allowed = AGREEMENT * (size + 0.1 * peak * self.length)
        noisy = ~(gap <= np.where(faint, AGREEMENT_IF_FAINT * size, allowed))
        # A decay that has come to rest so far down, even at zero, is only too small to follow.
        last, previous = self.values[WindowSlot.CLOSE], self.values[WindowSlot.TWO_STEPS_BEFORE]
        noisy |= faint & (last == previous) & ((peak > 0) | (self.piecewise == 0))
        error = np.where(noisy, 2 * (gap + np.maximum(peak, FAINT * earlier) * self.length), 0)
        # The area of a constant, such as an indicator that stays on, must have no round-off.
        low, high = (self._inside(ends)[:-1] for ends in (self.low, self.high))
        constant = (low.min(axis=0) == high.max(axis=0)) & np.isfinite(self.area)
        area = np.where(constant, last * self.length, self.area).sum(axis=-1)
        error = error.sum(axis=-1)
        least = np.where((self.low[WindowSlot.OPEN :] >= 0).all(axis=(0, -1)), 0, -np.inf)
        known = np.where(error <= AGREEMENT_IF_FAINT * np.abs(area), area, np.nan)
        return self._bounded(known, np.maximum(area - error, least), area + error)

    @np.errstate(all="ignore")
    def half_life(self) -> Bounded:
        """From differences of the logarithm, which any output has and infusions do not disturb."""
        near = slice(WindowSlot.TWO_STEPS_BEFORE, WindowSlot.CLOSE + 1)
        fine, rough = self.values[near], self.rough_values[near]
        (earlier, rate), (_, rough_rate) = (
            np.log(x[:-1] / x[1:]) / self.step for x in (fine, rough)
        )
        bend = np.abs(rate - earlier)
        error = bend + np.abs(rate - rough_rate) + ROUND_OFF / self.step
        rate = rate + (rate - earlier) / 2
        peak = np.fmax.reduce(self._sizes[WindowSlot.OPEN : WindowSlot.FINAL], axis=0)
        faint = fine[-1] < FAINT * peak
        agreement = np.where(faint, AGREEMENT_IF_FAINT, AGREEMENT)
        # Otherwise the variable is lost in noise, has no logarithm, or jumps within the steps.
        usable = (np.abs(fine - rough) < agreement * fine).all(axis=0)
        usable &= bend < AGREEMENT * np.maximum(np.abs(rate), 1 / self.elapsed)
        measured = usable & (error < agreement * np.abs(rate))
        usable &= measured | ~faint
        level = usable & (np.abs(rate) < np.minimum(3 * error, LEVEL / self.elapsed))

        def of_rate(falling: np.ndarray) -> np.ndarray:
            return np.log(2) / np.where(usable, np.maximum(falling, 0.0), np.nan)

        floor, ceiling = of_rate(rate + 3 * error), of_rate(rate - 3 * error)
        absent = (peak == 0) & (fine[-1] == 0) & (self.step > 0)
        unmeasured = np.where(level | absent | (floor == np.inf), np.inf, np.nan)
        values = np.where(measured, of_rate(rate), unmeasured)
        return self._bounded(*map(self._in_last_occasion, (values, floor, ceiling)))
