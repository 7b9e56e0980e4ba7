"""Splitting a noisy variable's variance between the prior and the observation model.

Two draws that share their parameters differ by noise alone, so half their mean squared
difference is the noise variance. The prior contributes the rest.
"""

from dataclasses import dataclass

import numpy as np

from ._batches import thinned

MOST_ELEMENTS = 50_000
# A variance that owes more than this to single draws would come out differently next time.
MOST_FROM_ONE_DRAW = 0.25


@dataclass(frozen=True)
class VarianceSums:
    """Sums over draws for each element, merged pairwise so that large means lose no digits.

    `ends` holds the highest value, and the lowest with its sign turned.
    """

    count: np.ndarray
    mean: np.ndarray
    squares: np.ndarray
    noise: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray) -> "VarianceSums":
        """From a variable's draws and a second set drawn with the same parameters."""
        first, second = thinned(first, MOST_ELEMENTS), thinned(second, MOST_ELEMENTS)
        valid = np.isfinite(first) & np.isfinite(second)
        count = valid.sum(axis=0)
        with np.errstate(all="ignore"):
            first, second = first.astype(float), second.astype(float)
            centre = (first + second) / 2
            mean = centre.sum(axis=0, where=valid) / np.maximum(count, 1)
            squares = np.square(centre - mean).sum(axis=0, where=valid)
            noise = np.square(first - second).sum(axis=0, where=valid) / 2
            ends = [np.fmax.reduce(side, axis=0, initial=-np.inf) for side in (centre, -centre)]
            return cls(count, mean, squares, noise, np.array(ends))

    def __add__(self, other: "VarianceSums") -> "VarianceSums":
        count = self.count + other.count
        weight = other.count / np.maximum(count, 1)
        with np.errstate(all="ignore"):
            step = other.mean - self.mean
            mean, ends = self.mean + step * weight, np.maximum(self.ends, other.ends)
            squares = self.squares + other.squares + step**2 * self.count * weight
            return VarianceSums(count, mean, squares, self.noise + other.noise, ends)

    @np.errstate(all="ignore")
    def split(self, overflowed: bool) -> dict[str, float] | None:
        """The variances, averaged over elements, and the fewest draws behind any of them.

        Counts that `overflowed` are missing from the sums, and would have outweighed the rest.
        """
        usable = self.count > 1
        if not usable.any():
            return None
        count = self.count[usable]
        noise = float(np.mean(self.noise[usable] / count))
        # The centre of two draws still carries half the noise.
        prior = max(0.0, float(np.mean(self.squares[usable] / (count - 1))) - noise / 2)
        furthest = np.max(self.ends - [self.mean, -self.mean], axis=0)[usable]
        most = MOST_FROM_ONE_DRAW * self.squares[usable].sum()
        steady = not overflowed and np.square(furthest).sum() <= most < np.inf
        return {"prior": prior, "noise": noise, "draws": int(count.min()), "steady": bool(steady)}
