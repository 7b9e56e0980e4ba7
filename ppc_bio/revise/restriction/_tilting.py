"""Reweighting in stages, for targets that the draws at hand meet too seldom.

This is sequential Monte Carlo. Each stage relaxes the bounds and the shares until the least
reweighting is a mild one, resamples, and moves the draws under that reweighting. The next stage
undoes it, so the last gives the same distribution as one reweighting of a vast pool would.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._members import repeats
from ..splitting import decorrelated
from ._assessor import Assessment, Assessor, Pool
from ._conditioning import member_score
from ._weights import Reweighting, least_reweighting

# The share of the returned draws that need no repeat.
LEAST_DISTINCT = 0.9
LEAST_EFFICIENCY = 0.35
# A stage raises no share by a greater factor. It tries milder ones by bisection.
BOLDEST, BISECTIONS = 5.0, 6
# In the stages each side of a bound keeps this share of the draws, enough to move and to weigh.
LEAST_SIDE = 0.1
# Draws that need a greater penalty are rarer than about 1e-13.
UNREACHABLE_PENALTY = 30
MOST_STAGES, MOST_IDLE_STAGES = 60, 3
# A threshold that slows down, and closes less of its gap than this in a stage, will not arrive.
LEAST_GAIN = 0.01
MOST_MOVED_APART = 8
# Before the last stage, the draws need only part enough to find the next thresholds.
PASSING_MOVES = 25


class Tilted(NamedTuple):
    """The `weights` on the `pool` meet the targets. Where none were found, they are None."""

    pool: Pool
    weights: np.ndarray | None
    penalties: np.ndarray


class _Stage(NamedTuple):
    """Its draws violate a row where the margin is under its threshold. The `last` relaxes none."""

    thresholds: np.ndarray
    reweighting: Reweighting
    last: bool


def reweighted(pool: Pool, tolerate: np.ndarray, rows: np.ndarray) -> Reweighting | None:
    """In one step, for those `rows` of the soft ones."""
    return least_reweighting(pool.soft[:, rows] < 0, tolerate[rows], pool.log_weights)


def suffices(reweighting: Reweighting | None, draws: int) -> bool:
    return reweighting is not None and reweighting.distinct_share(draws) >= LEAST_DISTINCT


def tilted(
    assessor: Assessor, rng: np.random.Generator, pool: Pool, rows: np.ndarray, draws: int
) -> Tilted:
    """Weights from which that many draws can be picked. Each stage moves twice as many."""
    side = min(LEAST_SIDE, 0.5 / max(1, len(rows)))
    # Shares keep their order, so that two quantiles of one quantity keep draws between them.
    stated, staged = [0, 2 * side, 1 - 2 * side, 1], [side, 2 * side, 1 - 2 * side, 1 - side]
    needed = np.interp(1 - assessor.tolerate[rows], stated, staged)
    thresholds, penalties = np.full(len(rows), np.finfo(float).min), np.zeros(len(rows))
    last, idle, gains = False, 0, np.zeros(len(rows))
    for number in range(1, MOST_STAGES):
        found = reweighted(pool, assessor.tolerate, rows)
        if found is not None and (last or (number == 1 and suffices(found, draws))):
            return Tilted(pool, *found)
        stage = _boldest_stage(pool.soft[:, rows], pool.log_weights, needed, thresholds)
        if stage is None:
            break
        earlier, gains = gains, stage.thresholds - thresholds
        # Where a threshold stays, on the bound or on a tie, it is the share that must advance.
        advanced = np.where(
            gains == 0,
            stage.reweighting.penalties > penalties + 0.5,
            gains > np.minimum(earlier, -LEAST_GAIN * stage.thresholds).clip(0),
        )
        relaxed = stage.thresholds < 0
        idle = 0 if advanced[relaxed if relaxed.any() else ...].any() else idle + 1
        thresholds, penalties, last = stage.thresholds, stage.reweighting.penalties, stage.last
        if idle >= MOST_IDLE_STAGES or (not last and penalties.max() > UNREACHABLE_PENALTY):
            break
        assessor.announce(f"Reweighting, stage {number}", np.mean(thresholds == 0))
        pool = _moved(assessor, rng, pool, rows, stage, 2 * draws)
    # A row that is still relaxed may have no penalty, if no draw was found nearer to its bound.
    return Tilted(pool, None, penalties + UNREACHABLE_PENALTY * (thresholds < 0))


def _boldest_stage(
    margins: np.ndarray, log_weights: np.ndarray, needed: np.ndarray, reached: np.ndarray
) -> _Stage | None:
    """`needed` is the share of the draws that must meet each row in the end.

    No threshold falls back from where it has `reached`.
    """
    falling, size = -np.sort(-margins, axis=0), len(margins)

    def stage(factor: float) -> _Stage | None:
        # The threshold keeps clear of ties, so that a row of whole numbers advances too.
        beyond = falling[(needed / factor * size).astype(int), np.arange(len(needed))]
        thresholds = np.where(falling > beyond, falling, falling[0]).min(axis=0).clip(reached, 0)
        violated = margins < thresholds
        shares = np.minimum(factor * (1 - violated.mean(axis=0)), needed)
        shares = np.where(beyond >= 0, needed, shares)
        found = least_reweighting(violated, 1 - shares, log_weights)
        last = not thresholds.any() and (shares == needed).all()
        return found and _Stage(thresholds, found, bool(last))

    def is_mild(stage: _Stage | None) -> bool:
        return stage is not None and stage.reweighting.efficiency >= LEAST_EFFICIENCY

    if is_mild(best := stage(BOLDEST)):
        return best
    low, high = 1.0, BOLDEST
    for _ in range(BISECTIONS):
        tried = stage(middle := np.sqrt(low * high))
        low, high = (middle, high) if is_mild(tried) else (low, middle)
        best = tried if is_mild(tried) or (tried and not is_mild(best)) else best
    return best


def _moved(
    assessor: Assessor,
    rng: np.random.Generator,
    pool: Pool,
    rows: np.ndarray,
    stage: _Stage,
    size: int,
) -> Pool:
    def violated(found: Assessment | Pool) -> np.ndarray:
        return found.soft[:, rows] < stage.thresholds

    def tilt(found: Assessment | Pool) -> np.ndarray:
        return -(violated(found) @ stage.reweighting.penalties)

    def score_meeting(row: int, found: Assessment) -> np.ndarray:
        return np.where(violated(found)[:, row], 1, member_score(found))

    def move(
        pool: Pool, which: np.ndarray, score: Callable[[Assessment], np.ndarray], **options: Any
    ) -> Pool:
        normals, event = pool.normals, assessor.event(score, tilt)
        normals[which] = decorrelated(event, rng, normals[which], pool.replicate[which], **options)
        return assessor.pool(normals, pool.replicate)

    ends = np.cumsum(stage.reweighting.weights)
    at = np.searchsorted(ends, (np.arange(size) + rng.random()) / size * ends[-1])
    brief = {} if stage.last else {"most_moves": PASSING_MOVES}
    pool = move(pool.at(at), np.ones(size, bool), member_score, **brief)
    # Steps that suit most draws are too long for those in a narrow tail, which need their own.
    for row in np.argsort(-stage.reweighting.penalties, kind="stable")[:MOST_MOVED_APART]:
        meeting = ~violated(pool)[:, row]
        if len(repeats(pool.normals[meeting])) < LEAST_DISTINCT * meeting.sum():
            pool = move(pool, meeting, partial(score_meeting, row))
    return replace(pool, log_weights=-tilt(pool))
