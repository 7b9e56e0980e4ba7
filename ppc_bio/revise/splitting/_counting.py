"""Plain draws of the prior, and how many of them lie in the set."""

from dataclasses import dataclass

import numpy as np

from ...diagnostics._counting import Count
from ._event import NUMBERS_KEPT, NUMBERS_PER_CALL, Event, Particles, Progress, Scorer

# Enough for several workers, and few enough to show progress.
_BATCHES_PER_CALL, _MOST_PER_CALL = 8, 1 << 16


@dataclass(frozen=True)
class Counted:
    """The `count` is over the draws that the prior kept of its `proposals`.

    `points` are the first draws in the set, which are exact and independent.
    """

    count: Count
    proposals: int
    points: np.ndarray
    interrupted: bool = False


def count(
    event: Event,
    rng: np.random.Generator,
    draws: int,
    *,
    keep: int = 1000,
    until_kept: bool = False,
    progress: Progress | None = None,
) -> Counted:
    """Count over `draws` proposals, or those made before Ctrl-C, in bounded memory.

    `until_kept` ends it after the call of the score that brings the points to `keep`.
    """
    scorer, keep = Scorer(event, progress), min(keep, most_points(event))
    step = min(
        _BATCHES_PER_CALL * event.batch_size, _MOST_PER_CALL, event.rows_in(NUMBERS_PER_CALL)
    )
    total, points, interrupted = Count(0, 0, 0), np.empty((0, event.dimension)), False
    try:
        while scorer.evaluations < draws and not (until_kept and len(points) >= keep):
            drawn, _ = prior_draws(scorer, rng, min(step, draws - scorer.evaluations))
            more = count_of(drawn)
            if len(points) < keep:
                points = np.concatenate([points, drawn.normals[drawn.score() < 0]])[:keep]
            total = Count(
                total.hits + more.hits, total.unknown + more.unknown, total.draws + more.draws
            )
    except KeyboardInterrupt:
        if not total.draws:
            raise
        interrupted = True
    return Counted(total, scorer.evaluations, points, interrupted)


def prior_draws(
    scorer: Scorer, rng: np.random.Generator, proposals: int
) -> tuple[Particles, np.ndarray]:
    """The proposals that the prior keeps, and the chance that it gave each of them all."""
    drawn = scorer(rng.standard_normal((proposals, scorer.event.dimension)))
    chance = np.exp(drawn.log_weight)
    return drawn.at(rng.random(proposals) < chance) if drawn.log_weight.any() else drawn, chance


def count_of(drawn: Particles) -> Count:
    return Count(int((drawn.score() < 0).sum()), int(drawn.unknown.sum()), drawn.size)


def most_points(event: Event) -> int:
    return event.rows_in(NUMBERS_KEPT)
