"""Splitting a noisy variable's variance between the prior and the observation model.

The prior's part is the variance of the variable's mean given its parameters. Where that mean is
not known, two draws that share their parameters stand in for it: they differ by noise alone, so
half their mean squared difference is the noise variance, and the prior contributes the rest.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import thinned

MOST_ELEMENTS = 50_000
# A variance that owes more than this to single draws would come out differently next time.
MOST_FROM_ONE_DRAW = 0.25
# The Monte Carlo error that the noise may put on either part, as a share of that part.
MOST_ERROR = 0.2
# Noise whose squares spread by more than this many times their mean must show a smaller error.
MOST_SPREAD, SMALL_ERROR = 3.5, 0.04


@dataclass(frozen=True)
class VarianceSplit:
    """Variances averaged over elements, the fewest draws behind any, and whether both are sure."""

    prior: float
    noise: float
    draws: int
    steady: bool


def _sampled(values: np.ndarray) -> np.ndarray:
    return thinned(values, MOST_ELEMENTS).astype(float, copy=False)


def _squared_gap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    gap = first - second
    return np.square(gap, out=gap)


@dataclass(frozen=True)
class VarianceSums:
    """Sums over draws for each element, merged pairwise so that large means lose no digits.

    `mean`, `squares` and `ends` describe the centres: `ends` holds the highest, and the lowest
    with its sign turned. The centres still carry the share `noise_left` of the noise variance.
    `noise_squares` sums the square of each draw's total noise, over `draws` draws.
    """

    count: np.ndarray
    mean: np.ndarray
    squares: np.ndarray
    ends: np.ndarray
    noise: np.ndarray
    noise_left: float
    noise_squares: float
    draws: int

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, first: np.ndarray, second: np.ndarray) -> "VarianceSums":
        """From a variable's draws and a second set drawn with the same parameters."""
        first, second = map(_sampled, (first, second))
        valid = ~(np.isnan(first) | np.isnan(second))
        return cls._summed((first + second) / 2, _squared_gap(first, second) / 2, valid, 0.5)

    @classmethod
    @np.errstate(all="ignore")
    def about(cls, values: np.ndarray, means: np.ndarray) -> "VarianceSums":
        """From a variable's draws and the mean that each was drawn around."""
        values, means = map(_sampled, (values, means))
        return cls._summed(means, _squared_gap(values, means), ~np.isnan(values), 0.0)

    @classmethod
    def _summed(
        cls, centre: np.ndarray, noise: np.ndarray, valid: np.ndarray, noise_left: float
    ) -> "VarianceSums":
        count, draws = valid.sum(axis=0), int(valid.any(axis=1).sum())
        where: Any = True if valid.all() else valid  # A mask makes each sum several times slower.
        mean = centre.sum(axis=0, where=where) / np.maximum(count, 1)
        squares = _squared_gap(centre, mean).sum(axis=0, where=where)
        ends = [
            centre.max(axis=0, where=where, initial=-np.inf),
            -centre.min(axis=0, where=where, initial=np.inf),
        ]
        by_draw = noise.sum(axis=1, where=where)
        return cls(
            count,
            mean,
            squares,
            np.array(ends),
            noise.sum(axis=0, where=where),
            noise_left,
            np.square(by_draw).sum(),
            draws,
        )

    @np.errstate(all="ignore")
    def __add__(self, other: "VarianceSums") -> "VarianceSums":
        count, step = self.count + other.count, other.mean - self.mean
        weight = other.count / np.maximum(count, 1)
        return VarianceSums(
            count,
            self.mean + step * weight,
            self.squares + other.squares + step**2 * self.count * weight,
            np.maximum(self.ends, other.ends),
            self.noise + other.noise,
            self.noise_left,
            self.noise_squares + other.noise_squares,
            self.draws + other.draws,
        )

    @np.errstate(all="ignore")
    def split(self, overflowed: bool) -> VarianceSplit | None:
        """Counts that `overflowed` are missing from the sums, and would outweigh the rest."""
        usable = self.count > 1
        if not usable.any():
            return None
        count = self.count[usable]
        noise = float(np.mean(self.noise[usable] / count))
        prior = float(np.mean(self.squares[usable] / (count - 1))) - self.noise_left * noise
        error = noise * self._relative_error()
        furthest = np.max(self.ends - [self.mean, -self.mean], axis=0)[usable]
        most = MOST_FROM_ONE_DRAW * self.squares[usable].sum()
        # Noise that is subtracted leaves its error behind, which can dwarf a small remainder.
        clear = not self.noise_left or error <= MOST_ERROR * prior
        if overflowed or not (clear and np.square(furthest).sum() <= most < np.inf):
            prior = math.nan
        # An infinite variance can look steady, but not from draw to draw.
        heavy = error > noise * max(SMALL_ERROR, MOST_SPREAD / math.sqrt(self.draws))
        if overflowed or heavy or not error <= MOST_ERROR * noise < np.inf:
            noise = math.nan
        return VarianceSplit(prior, noise, int(count.min()), not math.isnan(prior + noise))

    def _relative_error(self) -> float:
        """That of the noise variance, by draws, since the elements of one draw are not separate."""
        total = self.noise.sum()
        if total == 0:
            return 0.0
        return float(np.sqrt(np.maximum(self.noise_squares / total / total - 1 / self.draws, 0)))
