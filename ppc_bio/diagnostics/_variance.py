"""Splitting a noisy variable's variance between the prior and the observation model.

Two draws that share their parameters differ by noise alone, so half their mean squared
difference is the noise variance. The prior contributes the rest.
"""

from dataclasses import dataclass

import numpy as np

from ._batches import thinned

MOST_ELEMENTS = 50_000


@dataclass(frozen=True)
class VarianceSums:
    """Sums over draws for each element, merged pairwise so that large means lose no digits."""

    count: np.ndarray
    mean: np.ndarray
    squares: np.ndarray
    noise: np.ndarray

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
            return cls(count, mean, squares, np.square(first - second).sum(axis=0, where=valid) / 2)

    def __add__(self, other: "VarianceSums") -> "VarianceSums":
        count = self.count + other.count
        weight = other.count / np.maximum(count, 1)
        with np.errstate(all="ignore"):
            step = other.mean - self.mean
            squares = self.squares + other.squares + step**2 * self.count * weight
            return VarianceSums(count, self.mean + step * weight, squares, self.noise + other.noise)

    def split(self) -> dict[str, float] | None:
        """The variances, averaged over elements, and the fewest draws behind any of them."""
        usable = self.count > 1
        if not usable.any():
            return None
        count = self.count[usable]
        noise = float(np.mean(self.noise[usable] / count))
        # The centre of two draws still carries half the noise.
        prior = max(0.0, float(np.mean(self.squares[usable] / (count - 1))) - noise / 2)
        return {"prior": prior, "noise": noise, "draws": int(count.min())}
