"""Draws that meet the hard checks: by rejection while that is affordable, and else by splitting."""

import math
from typing import NoReturn

import numpy as np

from ...diagnostics import Count
from ...report.subset import Estimate
from ...report.subset._text import conflict_message
from ...run.record import SplitStop
from ..splitting import SplitEstimate, count, decorrelated, split
from ..splitting._densities import REPLICATES
from ._assessor import Assessment, Assessor, Pool
from ._conflict import smallest_conflict

# A batch is smaller where draws cost more, so this many take some seconds whatever the model.
AFFORDABLE_BATCHES = 300
# Splitting takes more evaluations than this for each draw.
AFFORDABLE_PER_DRAW = 100
# A pilot expects this many members where rejection is only just affordable.
PILOT_MEMBERS = 10
FEWEST_MEMBERS = 100
LEAST_CONFIRMED = 0.95
# The draws get the further moves only while they are worth less than this share of their number.
FIRST_MOVES, FURTHER_MOVES, ENOUGH_EFFICIENCY = 40, 120, 0.25
# The relative error of the probability beyond which splitting tries again, within limits.
PRECISION, MOST_BATCHES, MOST_EVALUATIONS = 0.2, 1000, 4_000_000
TRIAL_EVALUATIONS, CLOSEST_POINTS = 100_000, 200


def _known_member(found: Assessment) -> np.ndarray:
    """A score that is unknown only where the draw might have been a member."""
    return np.where(found.shortfall > 0, found.shortfall, np.where(found.unjudged, np.nan, -1))


def _possible_member(found: Assessment) -> np.ndarray:
    return np.where(found.shortfall > 0, found.shortfall, -1)


def member_score(found: Assessment) -> np.ndarray:
    """Failed draws are shut out whole. Fewer rows count against them, which would draw chains."""
    return np.where(found.unjudged, np.nan, _possible_member(found))


class Rejection:
    """Exact members, and the `count` of all draws made for them, within a budget of proposals."""

    def __init__(
        self, assessor: Assessor, rng: np.random.Generator, draws: int, budget: int | None
    ) -> None:
        self._assessor, self._rng = assessor, rng
        usual = max(AFFORDABLE_BATCHES * assessor.prior.map_batch_size, AFFORDABLE_PER_DRAW * draws)
        self._budget, self._proposals = usual if budget is None else budget, 0
        self._points = np.empty((0, assessor.prior.dimension))
        self.count, self.interrupted = Count(0, 0, 0), False

    @property
    def estimate(self) -> Estimate:
        count = self.count
        return Estimate(count.probability, *count.interval, count.unknown / count.draws)

    @property
    def size(self) -> int:
        return len(self._points)

    def pool(self) -> Pool:
        return self._assessor.pool(self._points, np.arange(self.size) % REPLICATES)

    def gathers(self, size: int) -> bool:
        """Go on until there are that many members, unless it looks too costly."""
        pilot = math.ceil(self._budget * PILOT_MEMBERS / max(size, FEWEST_MEMBERS))
        while self.size < size and not self.interrupted:
            if self._proposals < pilot:
                self._propose(pilot - self._proposals, size)
            # The rate is a rough one, so a run that is under way may overspend.
            elif size * self._proposals <= 2 * self._budget * self.count.hits:
                self._propose(self._proposals, size)
            else:
                break
        return self.size >= size

    def _propose(self, proposals: int, size: int) -> None:
        self._assessor.announce("Rejection", self.size / size)
        event = self._assessor.event(_known_member, verified=True)
        try:
            found = count(event, self._rng, proposals, keep=size - self.size, until_kept=True)
        except KeyboardInterrupt:
            self.interrupted = True
            return
        old, new = self.count, found.count
        self.count = Count(old.hits + new.hits, old.unknown + new.unknown, old.draws + new.draws)
        self._points = np.concatenate([self._points, found.points])
        self._proposals += found.proposals
        self.interrupted = found.interrupted


def by_splitting(
    assessor: Assessor, rng: np.random.Generator, size: int, counted: Count
) -> tuple[Pool, Estimate, SplitEstimate]:
    """A pool of at least that size. `counted` is what rejection saw before it gave up."""
    event = assessor.event(member_score)
    effort = min(MOST_BATCHES * assessor.prior.map_batch_size, MOST_EVALUATIONS)

    def progress(_: int, probability: float) -> None:
        assessor.announce(f"Splitting at {probability:.0e}", math.log(probability or 1, 1e-12))

    found = split(
        event,
        rng,
        points=size,
        precision=PRECISION,
        max_evaluations=effort,
        progress=progress,
        scout=True,
        most_moves=FIRST_MOVES,
    )
    if found.stop is SplitStop.INTERRUPTED:
        raise KeyboardInterrupt
    if found.stop is not SplitStop.REACHED:
        _refuse(assessor, rng, found, counted)
    pool = assessor.pool(found.points, found.replicate)
    # Chains seek out solver error, so some members are none once they are solved more tightly.
    confirmed = pool.size / len(found.points)
    if confirmed < LEAST_CONFIRMED:
        raise ValueError(
            f"{1 - confirmed:.0%} of the draws that met the hard checks ceased to when they were "
            "solved more tightly, so the solver's error would shape the rest. Widen the ranges, "
            "or lower rtol= and atol=."
        )
    high, unknown = found.ci_high, 0.0
    if counted.unknown or found.unknown_at_least or found.unknown_sampled:
        high, unknown = _with_unknown(assessor, rng, found, counted, effort)
    estimate = Estimate(confirmed * found.probability, confirmed * found.ci_low, high, unknown)
    if pool.size < size or found.effective_points < ENOUGH_EFFICIENCY * size:
        pool = pool.at(np.arange(size) % pool.size)
        normals = decorrelated(event, rng, pool.normals, pool.replicate, most_moves=FURTHER_MOVES)
        pool = assessor.pool(normals, pool.replicate)
    return pool, estimate, found


def _with_unknown(
    assessor: Assessor, rng: np.random.Generator, found: SplitEstimate, counted: Count, effort: int
) -> tuple[float, float]:
    """The upper end with the draws that might have been members, and the share of those."""
    unknown = Count(counted.unknown, 0, counted.draws)
    by_counting = min(found.ci_high + unknown.interval[1], 1)
    if counted.unknown >= FEWEST_MEMBERS:
        return by_counting, unknown.probability
    assessor.announce("Allowing for failed draws")
    possible = split(
        assessor.event(_possible_member), rng, precision=PRECISION, max_evaluations=effort
    )
    if possible.stop is SplitStop.INTERRUPTED:
        raise KeyboardInterrupt
    share = possible.probability * assessor(possible.points, verified=True).unjudged.mean()
    # Failures may lie where no margin leads, and only counting sees those.
    if counted.unknown or possible.stop is not SplitStop.REACHED:
        seen = unknown.probability if counted.draws else 0
        return max(by_counting, possible.ci_high), np.fmax(share, seen)
    return max(found.ci_high, possible.ci_high), share


def _refuse(
    assessor: Assessor, rng: np.random.Generator, found: SplitEstimate, counted: Count
) -> NoReturn:
    def hold(rows: np.ndarray) -> bool:
        assessor.announce("Finding the checks that conflict")
        event = assessor.event(member_score, hard=rows)
        stop = split(event, rng, points=0, precision=1, max_evaluations=TRIAL_EVALUATIONS).stop
        if stop is SplitStop.INTERRUPTED:
            raise KeyboardInterrupt
        return stop is SplitStop.REACHED

    closest, rows = found.points[:CLOSEST_POINTS], assessor.hard[:0]
    if not assessor(closest).unjudged.all():
        # The closest draws are a compromise, in which each row of the conflict gives way.
        shortfalls = assessor.shortfalls(closest)[:, assessor.hard].mean(axis=0)
        rows = smallest_conflict(assessor.hard[np.argsort(-shortfalls, kind="stable")], hold)
    ungraded = rows[assessor.ungraded[rows]] if found.stop is SplitStop.PLATEAU else rows[:0]
    failures = bool(counted.unknown or found.unknown_at_least)
    labels = assessor.labels(rows), assessor.labels(ungraded)
    raise ValueError(conflict_message(*labels, counted, failures))
