"""Given standard normals, handed to a rule in place of its random generator."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from ._values import Shape


class NeedsSeed(Exception):
    """A step cannot be written as a map of a fixed number of normals."""


@dataclass
class Normals:
    """The columns of one step, with a row for each draw. Each request takes the next columns.

    With `only_seed`, the only column seeds an ordinary generator for each draw.
    """

    columns: np.ndarray
    only_seed: bool = False
    used: int = 0

    def standard_normal(self, shape: Shape) -> np.ndarray:
        """`shape` starts with the draws."""
        start, self.used = self.used, self.used + math.prod(shape[1:])
        if self.used > self.columns.shape[1]:
            raise ValueError(
                "A random variable is larger than it was when the prior was prepared, so it has "
                "too few normals. Give it a fixed shape."
            )
        return self.columns[:, start : self.used].copy().reshape(shape)

    def seeds(self, size: int) -> np.ndarray:
        return _mixed(self.standard_normal((size,)).view("uint64"))

    def random(self, shape: Shape) -> np.ndarray:
        return special.ndtr(self.standard_normal(shape)).clip(max=np.nextafter(1, 0))

    def standard_exponential(self, shape: Shape) -> np.ndarray:
        return -special.log_ndtr(-self.standard_normal(shape))

    def by_draw(self, start: int) -> list["Normals | np.random.Generator"]:
        """A source for each draw alone, from the column `start` on."""
        if self.only_seed:
            return [np.random.default_rng(int(seed)) for seed in self.seeds(len(self.columns))]
        return [Normals(row[None], used=start) for row in self.columns]


class CountedNormals(Normals):
    """Gives any number of normals, to find out how many a step takes."""

    def __init__(self) -> None:
        super().__init__(np.empty((0, 0)))
        self._rng = np.random.default_rng(0)
        self.seed_columns: list[int] = []

    def standard_normal(self, shape: Shape) -> np.ndarray:
        self.used += math.prod(shape[1:])
        return self._rng.standard_normal(shape)

    def seeds(self, size: int) -> np.ndarray:
        self.seed_columns.append(self.used)
        return super().seeds(size)

    def by_draw(self, start: int) -> list["Normals | np.random.Generator"]:
        raise NeedsSeed


def from_seeds(seeds: np.ndarray, blocks: np.ndarray, width: int) -> Normals:
    """For each seed, block number `blocks` of its endless stream of normals, `width` at a time."""
    positions = (blocks[:, None] * width + np.arange(width)).astype("uint64")
    bits = _mixed(seeds[:, None] + positions * np.uint64(0x9E3779B97F4A7C15))
    return Normals(special.ndtri(((bits >> 12) + 0.5) * 2.0**-52))


def _mixed(bits: np.ndarray) -> np.ndarray:
    """The output function of SplitMix64."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> shift)) * np.uint64(factor)
    return bits ^ (bits >> 31)
