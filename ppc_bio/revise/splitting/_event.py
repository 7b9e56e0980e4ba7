"""A set of rows of standard normals, known only through a score."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...sampling._prepared import LARGEST_NORMAL

# The most normals in one call of the score, and in one store of particles.
NUMBERS_PER_CALL, NUMBERS_KEPT = 1 << 21, 1 << 23

type Progress = Callable[[int, float], None]


@dataclass(frozen=True)
class Event:
    """The rows whose score is negative. A lower score is closer, and NaN is a failed draw.

    `score` also gives the log of the chance that the prior keeps each row. Its scores may have a
    column for each part of a union, and the parts are then approached apart. `is_seed` marks the
    columns in which a small change is no small step. `batch_size` is smaller where rows cost more.
    """

    score: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    is_seed: np.ndarray
    batch_size: int

    @property
    def dimension(self) -> int:
        return len(self.is_seed)

    def rows_in(self, numbers: int) -> int:
        return max(1, numbers // max(1, self.dimension))


class Particles(NamedTuple):
    """Rows of normals, with their `scores` over (row, part) and the replicate that each is in."""

    normals: np.ndarray
    scores: np.ndarray
    log_weight: np.ndarray
    replicate: np.ndarray

    @classmethod
    def joined(cls, pieces: Iterable["Particles"]) -> "Particles":
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    @property
    def size(self) -> int:
        return len(self.normals)

    def at(self, rows: np.ndarray) -> "Particles":
        return Particles(*(each[rows] for each in self))

    def score(self, part: int | None = None) -> np.ndarray:
        """Of one part, or of the union. A failed draw is as far from the set as can be."""
        score = np.fmin.reduce(self.scores, axis=1) if part is None else self.scores[:, part]
        return np.fmin(score, np.inf)

    @property
    def unknown(self) -> np.ndarray:
        return np.isnan(self.scores).any(axis=1) & (self.score() >= 0)

    def counts_for(self, part: int, ahead: list[int]) -> np.ndarray:
        """Whether a row counts for this part: not if it lies in one of those `ahead` of it.

        No score leads to minus infinity, so no part can leave such a row for another to find.
        """
        own = self.scores[:, part]
        return np.isneginf(own) | ((own < 0) & ~(self.scores[:, ahead] < 0).any(axis=1))


class Weighted(NamedTuple):
    particles: Particles
    weights: np.ndarray

    @classmethod
    def joined(cls, pieces: Iterable["Weighted"]) -> "Weighted":
        particles, weights = zip(*pieces, strict=True)
        return cls(Particles.joined(particles), np.concatenate(weights))


@dataclass
class Scorer:
    """Scores rows, and reports how many. `probability` is that of the level being worked on."""

    event: Event
    progress: Progress | None = None
    evaluations: int = 0
    probability: float = 1.0

    def __call__(self, normals: np.ndarray, replicate: np.ndarray | None = None) -> Particles:
        normals.clip(-LARGEST_NORMAL, LARGEST_NORMAL, out=normals)
        step = self.event.rows_in(NUMBERS_PER_CALL)
        calls = [self.event.score(normals[at : at + step]) for at in range(0, len(normals), step)]
        scores, log_weight = (np.concatenate(x, dtype=float) for x in zip(*calls, strict=True))
        scores = scores.reshape(len(normals), -1)
        # A row that can be neither kept nor rejected is kept, as a failed draw.
        failed = np.isnan(log_weight)
        scores[failed], log_weight[failed] = np.nan, 0
        self.evaluations += len(normals)
        if self.progress:
            self.progress(self.evaluations, self.probability)
        replicate = np.zeros(len(normals), int) if replicate is None else replicate
        return Particles(normals, scores, log_weight, replicate)
