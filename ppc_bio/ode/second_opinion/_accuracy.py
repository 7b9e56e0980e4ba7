"""The tolerances that SciPy solves each state to."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# Every state keeps its relative accuracy down to this share of its peak at least.
_SHALLOWEST = 1e-4
# A state that grows by this factor after a fall carries its error at the bottom up with it.
_REGROWTH = 100
# The global error, as a multiple of the local tolerance.
ERROR_PER_TOLERANCE = 30


class Effort(NamedTuple):
    """How hard SciPy tries."""

    tightening: float  # How many times tighter than the engine it solves.
    points: int  # Points at which each step is sampled.
    depth: float  # A decaying state keeps its relative accuracy down to this share of its peak,
    steps_for_tails: int  # for at most this many steps.
    onset: float  # A state that rises from zero has it from this share of its peak on.


QUICK = Effort(1, 2, _SHALLOWEST, 0, _SHALLOWEST)
QUICK_AND_DEEP = Effort(1, 2, 1e-40, 2000, _SHALLOWEST)
CAREFUL = Effort(100, 4, 1e-120, 20_000, 1e-14)
MOST_CAREFUL = Effort(2000, 8, 1e-130, 40_000, 1e-16)


@dataclass
class Accuracy:
    """Each state is solved to `rtol` of its size, or to `atol`. `peak` is how large it gets.

    `loosest` is the `atol` that ignores tails: decays from which a state never grows back.
    The equations, but for timers, run `pace` times as fast as the schedule.
    """

    rtol: float
    atol: np.ndarray
    loosest: np.ndarray
    peak: np.ndarray
    depth: float
    steps_for_tails: int
    pace: float = 1.0
    _begun: np.ndarray | np.bool_ = np.False_

    @classmethod
    def for_sizes(
        cls,
        effort: Effort,
        rtol: float,
        initial: np.ndarray,
        values: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
        dosed: np.ndarray,
    ) -> "Accuracy":
        """Tolerances from the engine's `rtol` and the sizes of the states in its solution."""
        rtol = max(min(rtol, 1e-6) / effort.tightening, 1e-12)
        top = np.nan_to_num(np.fmax(np.abs(low), np.abs(high)), posinf=0)
        sizes = np.stack([np.abs(low), np.abs(values)], axis=2).reshape(len(top), 2 * top.shape[1])
        sizes = np.nan_to_num(np.c_[np.abs(initial), sizes], posinf=0)
        peak = np.c_[sizes, top].max(axis=1)
        least = np.where(sizes > 0, sizes, peak[:, None]).min(axis=1)
        if np.isnan(values).any():
            peak = least  # The last sizes before a blow-up say nothing of the way there.
        peak = np.where(peak > 0, peak, 1e-2 * peak[peak > 0].min(initial=100.0))
        tops = np.c_[sizes[:, :1], top.repeat(2, axis=1)]
        before = np.maximum.accumulate(tops, axis=1)
        later = np.maximum(sizes, np.c_[tops[:, 2:], np.zeros((len(top), 2))][:, : tops.shape[1]])
        after = np.maximum.accumulate(later[:, ::-1], axis=1)[:, ::-1]
        regrows = (sizes > 0) & (np.minimum(before, after) > _REGROWTH * sizes)
        regrows[dosed] = False  # What a dose brings back does not depend on what was left.
        bottom = np.where(regrows, sizes, np.inf).min(axis=1)
        loosest = np.minimum(bottom, _SHALLOWEST * peak)
        vanishes = ((values == 0) & (before[:, 2::2] > 0)).any(axis=1)
        tail = np.maximum(np.where(vanishes, 0, 100 * least), effort.depth * peak)
        floor = np.min([loosest, tail, effort.onset * peak], axis=0)
        atol, loosest = np.maximum(rtol * np.array([floor, loosest]), 1e-290)
        return cls(rtol, atol, loosest, peak, effort.depth, effort.steps_for_tails)

    def begin_at(self, y: np.ndarray) -> None:
        """Tighten `atol` to each state's first non-zero size, which no output may show."""
        first = (y != 0) & ~self._begun
        error = np.where(first, np.maximum(self.rtol * np.abs(y), 1e-150), np.inf)
        self.loosest = np.minimum(self.loosest, _SHALLOWEST * error)
        self.atol = np.minimum(self.atol, self.depth * error)
        self._begun = first | self._begun

    def give_up_tails(self) -> bool:
        """Loosen `atol` to `loosest`, and say whether that changed it."""
        had = bool((self.atol < self.loosest).any())
        self.atol, self.depth = self.loosest, _SHALLOWEST
        return had

    def tails_cost_too_much(self, steps: int) -> bool:
        """Count some more steps, and give the tails up once they are too many."""
        self.steps_for_tails -= steps
        return self.steps_for_tails < 0 and self.give_up_tails()

    def without_round_off(self, y: np.ndarray) -> np.ndarray:
        """Columns of states, with negative values within the tolerance set to zero."""
        return np.where((y < 0) & (y > -100 * self.atol[:, None]), 0.0, y)
