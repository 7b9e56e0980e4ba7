"""How far rows of normals are from meeting the hard checks, in one number whatever their units."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...diagnostics._failures import FailureLog
from ...run.record import Doubt, Verification
from ...sampling import ProgressBar, Workers
from .._margin_map import MarginMap
from ..splitting import Event

SCALING_DRAWS = 1000
SLOW_BATCH = 1000


class Assessment(NamedTuple):
    """`shortfall` is 0 unless a hard row is known to be violated. `soft` has the other margins.

    An `unjudged` draw has failed, or is unknown in some row.
    """

    shortfall: np.ndarray
    unjudged: np.ndarray
    soft: np.ndarray
    log_weight: np.ndarray


@dataclass(frozen=True)
class Pool:
    """Verified members, with the replicate that each descends from and its `soft` margins.

    The `log_weights` make them a sample of the prior given the hard checks.
    """

    normals: np.ndarray
    replicate: np.ndarray
    soft: np.ndarray
    log_weights: np.ndarray

    @property
    def size(self) -> int:
        return len(self.normals)

    def at(self, positions: np.ndarray) -> "Pool":
        return Pool(*(each[positions] for each in vars(self).values()))


class Assessor:
    """Spreads the work over the workers, and keeps the count of `evaluations` and the `doubts`.

    `hard` and `soft` are positions among the map's requirements, and `tolerate` is for the soft.
    A row is `ungraded` if all draws that violate it do so by the same amount.
    """

    def __init__(
        self,
        margin_map: MarginMap,
        rng: np.random.Generator,
        cores: int | None,
        executor: Executor | None,
        progressbar: bool,
    ) -> None:
        self.margin_map, self.prior = margin_map, margin_map.prior
        self._bar = ProgressBar(100, progressbar)
        tolerate = np.array([row.check.tolerate for row in margin_map.requirements], float)
        self.hard = np.flatnonzero(tolerate == 0)
        self.soft = np.flatnonzero((tolerate > 0) & (tolerate < 1))
        self.tolerate = tolerate[self.soft]
        self.evaluations = min(SCALING_DRAWS, self.prior.map_batch_size)
        margins, _ = margin_map(rng.standard_normal((self.evaluations, self.prior.dimension)))
        self._scales, self.ungraded = _scales(margins.overall), _ungraded(margins.overall)
        self._workers = Workers(
            partial(_assess, margin_map, self._scales, self.soft), cores, executor
        )
        self._found, self._done, self._stage = Verification(), 0, ""

    @property
    def doubts(self) -> list[Doubt]:
        return self._found.doubts

    def labels(self, rows: np.ndarray) -> list[str]:
        return [self.margin_map.requirements[row].label for row in rows]

    def announce(self, stage: str, share: float = 0) -> None:
        """What the progress bar says from now on, and how much of that stage is done."""
        self._stage, self._done = stage, round(100 * min(share, 1))

    def close(self) -> None:
        self._bar.close(self._done, self._caption)

    @property
    def _caption(self) -> str:
        return f"{self._stage}, {self.evaluations:,} draws"

    def __call__(
        self, normals: np.ndarray, verified: bool = False, hard: np.ndarray | None = None
    ) -> Assessment:
        """If `verified`, suspect solves are repeated. `hard` may name only some of those rows."""
        step, parts = self.prior.map_batch_size, []
        # Slow draws go in half batches, since all the chains together make only one.
        step = -(-step // 2) if step <= SLOW_BATCH else step
        starts, hard = range(0, len(normals), step), self.hard if hard is None else hard
        calls = ((normals[start : start + step], verified, hard) for start in starts)
        for part, doubts in self._workers.map(calls, len(starts)):
            parts.append(part)
            self._found += Verification(doubts=doubts)
            self.evaluations += len(part.shortfall)
            self._bar.show(self._done, self._caption)
        return Assessment(*map(np.concatenate, zip(*parts, strict=True)))

    def event(
        self,
        score: Callable[[Assessment], np.ndarray],
        tilt: Callable[[Assessment], np.ndarray | float] = lambda found: 0,
        **options: Any,
    ) -> Event:
        """The set in which the score is negative, with `tilt` added to the prior's log weight."""

        def scored(normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            found = self(normals, **options)
            return score(found), found.log_weight + tilt(found)

        return Event(scored, self.prior.is_seed, self.prior.map_batch_size)

    def pool(self, normals: np.ndarray, replicate: np.ndarray) -> Pool:
        """Those of the draws that are members once verified."""
        found = self(normals, verified=True)
        kept = (found.shortfall == 0) & ~found.unjudged
        return Pool(normals[kept], replicate[kept], found.soft[kept], np.zeros(kept.sum()))

    def shortfalls(self, normals: np.ndarray) -> np.ndarray:
        """Over (draw, requirement), for up to a batch of the normals."""
        margins, _ = self.margin_map(normals[: self.prior.map_batch_size])
        return _shortfalls(margins.overall, self._scales)


def _assess(
    margin_map: MarginMap,
    scales: np.ndarray,
    soft: np.ndarray,
    normals: np.ndarray,
    verified: bool,
    hard: np.ndarray,
) -> tuple[Assessment, list[Doubt]]:
    draws, log_weight = margin_map.draws(normals)
    draws, verification = margin_map.verified(draws) if verified else (draws, Verification())
    overall = margin_map.margins(draws).overall
    # In a length, unlike a maximum, a row with no gradation does not hide that of the others.
    shortfall = np.hypot.reduce(_shortfalls(overall[:, hard], scales[hard]), axis=1, initial=0)
    unjudged = FailureLog(draws).failed | np.isnan(overall).any(axis=1)
    return Assessment(shortfall, unjudged, overall[:, soft], log_weight), verification.doubts


@np.errstate(over="ignore")
def _shortfalls(margins: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return np.where(margins < 0, np.fmax(-margins / scales, np.finfo(float).tiny), 0)


def _scales(margins: np.ndarray) -> np.ndarray:
    """For each row the interquartile range of its margin; failing that its range, or its size."""
    ascending = np.sort(np.where(np.isfinite(margins), margins, np.nan), axis=0)
    last = np.maximum(np.isfinite(margins).sum(axis=0) - 1, 0)
    at = np.outer([0, 0.25, 0.75, 1], last).astype(int)
    least, low, high, most = np.take_along_axis(ascending, at, axis=0)
    choices = [high - low, most - least, np.abs(least)]
    return np.select([choice > 0 for choice in choices], choices, 1.0)


def _ungraded(margins: np.ndarray) -> np.ndarray:
    violating = margins < 0
    worst = margins.min(axis=0, where=violating, initial=0)
    return (violating.sum(axis=0) > 1) & ((margins == worst) == violating).all(axis=0)
