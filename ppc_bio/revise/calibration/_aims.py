"""How far inside its tolerance each row is aimed, so that fresh draws will confirm a pass."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from ...run._sequential import DEFAULT_DRAWS

# Standard errors of the count that the search ends on.
SAFETY = 4
# Enough that the safety takes up about half of a tolerance, at most.
FEWEST_VIOLATIONS = 64
FEWEST_TAIL_DRAWS = 16
SMALLEST_TOLERANCE = 1e-5
# The bytes that one run of the sample may write: for a slope, and for a count.
SLOPE_BYTES, COUNT_BYTES = 1e6, 2e8
FEWEST_SLOPE_DRAWS, MOST_SLOPE_DRAWS, MOST_COUNT_DRAWS = 256, 4096, 2**21


def _density(score: np.ndarray) -> np.ndarray:
    return np.exp(-(score**2) / 2) / np.sqrt(2 * np.pi)


@dataclass(frozen=True)
class Aims:
    """For rows that `tolerate` these shares, in a model that writes `cost` bytes for a draw.

    Only the rows `at_stake` at the start decide how many draws a slope takes.
    """

    tolerate: np.ndarray
    at_stake: np.ndarray
    cost: float

    @cached_property
    def soft(self) -> np.ndarray:
        return (self.tolerate > 0) & (self.tolerate < 1)

    @cached_property
    def _tolerate(self) -> np.ndarray:
        return np.where(self.soft, self.tolerate, 0.5)

    def _rarest(self, rows: np.ndarray) -> float:
        return float(np.minimum(self._tolerate, 1 - self._tolerate)[rows].min(initial=0.5))

    @property
    def slope_draws(self) -> int:
        affordable = np.clip(SLOPE_BYTES / self.cost, FEWEST_SLOPE_DRAWS, MOST_SLOPE_DRAWS)
        return 2 ** int(
            np.ceil(np.log2(max(affordable, FEWEST_TAIL_DRAWS / self._rarest(self.at_stake))))
        )

    @property
    def count_draws(self) -> list[int]:
        """The sizes that the last count may have, rising."""
        fewest = max(DEFAULT_DRAWS, FEWEST_VIOLATIONS / self._rarest(self.soft))
        most = max(fewest, min(COUNT_BYTES / self.cost, MOST_COUNT_DRAWS))
        first = int(np.ceil(np.log2(fewest)))
        return [2**power for power in range(first, max(first, round(np.log2(most))) + 1)]

    def scores(self, draws: float) -> np.ndarray:
        """The normal score of the share to aim for, if the last count has this many `draws`."""
        share = self._tolerate - SAFETY * np.sqrt(self._tolerate * (1 - self._tolerate) / draws)
        return ndtri(share)

    def score_error(self, draws: int) -> np.ndarray:
        """The standard error of the score of a share of this many draws. It is 0 for hard rows."""
        share = self._tolerate
        return self.soft * np.sqrt(share * (1 - share) / draws) / _density(ndtri(share))

    @cached_property
    def hazard(self) -> np.ndarray:
        score = ndtri(self._tolerate)
        return _density(score) / ndtr(score)
