"""From the descents of all the parts to one probability, and to what speaks against it."""

import math
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ...diagnostics._counting import TAIL, Count
from ...run.record import SplitStop, SplitWeakness
from ...sampling._threads import one_blas_thread
from ._counting import count_of, most_points, prior_draws
from ._densities import REPLICATES
from ._event import NUMBERS_PER_CALL, Event, Particles, Progress, Scorer, Weighted
from ._importance import Terms, bridged
from ._levels import FLOOR, Descent, Effort
from ._points import effective_size, moved, resampled
from ._scouting import outlying

# Chains in all. A call of the score has a fixed cost, so cheap rows come in greater numbers.
_FEWEST_CHAINS, _MOST_CHAINS, _USUAL_NUMBERS = 1000, 4000, 40_000
_FEWEST_PRIOR_DRAWS = 5 * REPLICATES
# A part that has sunk to this share of what the others hold is only added to the interval.
_NEGLIGIBLE = 1e-3
_FEWEST_CARRYING = 5
_LARGEST_ERROR = 0.3
_GROSS_ERRORS = 5
# Of the probability, what scouts may find beyond the chains' own share before it counts as missed.
_SCOUTING_SLACK = 0.2
# Each half is judged by a fit to the other, so their errors go together, which no jackknife sees.
_CROSS_FITTING = math.sqrt(2)
_T = float(stdtrit(REPLICATES - 1, 1 - TAIL))


@dataclass(frozen=True)
class SplitEstimate:
    """The `probability` of the set and its 95% interval, or NaN if the set was not reached.

    Unless the `stop` says that it was reached, `part` got only as far as a score of `level`, which
    about `level_probability` of the draws reach. The `points` are from there, if no other part was
    reached. With any of the `weaknesses`, the interval reaches to that of plain counting.

    `unknown_at_least` is positive if any chain met a failed draw. `unknown_sampled` is a rough
    share of failed draws from importance sampling, which also goes where no score leads. If that
    share is negligible, it is 0 here and is added to the interval.
    """

    probability: float
    ci_low: float
    ci_high: float
    stop: SplitStop
    part: int
    level: float
    level_probability: float
    weaknesses: tuple[SplitWeakness, ...]
    points: np.ndarray
    replicate: np.ndarray
    effective_points: float
    evaluations: int
    unknown_at_least: float
    unknown_sampled: float


class _Figure(NamedTuple):
    """A probability and the standard error of its logarithm."""

    value: float
    error: float

    @classmethod
    def by_jackknife(cls, *, times: list[np.ndarray], over: list[np.ndarray]) -> "_Figure":
        """The sum over parts of products and ratios of means. Each array is (part, replicate)."""
        left_out = np.vstack([np.ones(REPLICATES), 1 - np.eye(REPLICATES)])
        left_out /= left_out.sum(axis=1, keepdims=True)
        with np.errstate(divide="ignore", invalid="ignore"):
            top, bottom = ([x @ left_out.T for x in side] for side in (times, over))
            sums = (np.prod(top, axis=0) / np.prod(bottom, axis=0)).sum(axis=0)
            error = math.sqrt((REPLICATES - 1) * np.log(sums[1:]).var())
        return cls(float(sums[0]), math.inf if math.isnan(error) else error)

    def end(self, errors: float) -> float:
        return min(self.value * math.exp(min(errors * self.error, 100)), 1.0)

    @property
    def at_least(self) -> float:
        """However wild its weights, an unbiased mean is seldom many times too high."""
        return max(self.value / 30, self.end(-3.5))


class _Attempt:
    """One run of every replicate, with a given effort. It takes over the `minor` descents."""

    def __init__(
        self,
        scorer: Scorer,
        rng: np.random.Generator,
        effort: Effort,
        most: int,
        minor: dict[int, Descent],
    ) -> None:
        self._scorer, self._rng, self._effort = scorer, rng, effort
        prior, self._acceptance = _prior_sample(scorer, rng, effort.chains * REPLICATES, most)
        self.counted: Count = count_of(prior)
        parts = range(prior.scores.shape[1])
        self.descents = [
            minor.get(part) or Descent(scorer, rng, part, prior, effort) for part in parts
        ]
        self.reached: list[Weighted] = []
        self.figure, self.weaknesses = _Figure(math.nan, math.inf), set[SplitWeakness]()
        self.at_least = replace(self.counted, tail=1e-3).interval[0]
        self._sampled, self.unknown_sampled, self.finished = 0.0, 0.0, False
        # The probability of the regions that the chains followed, whatever else is found.
        self._followed = math.nan

    def run(self) -> None:
        while going := [each for each in self.descents if each.stop is None]:
            highest = max(going, key=attrgetter("probability"))
            found = sum(each.probability for each in self.descents if each.level == 0)
            if highest.level != 0 and highest.probability < _NEGLIGIBLE * found:
                break
            highest.advance()
        reached = [each for each in self.descents if each.stop is SplitStop.REACHED]
        given = self._scorer, self._rng, self._effort, self._acceptance.value
        # An overlap goes to the larger part, whose chains are the less likely to have missed it.
        order = [each.part for each in sorted(reached, key=lambda each: -each.probability)]
        parts = [bridged(each, order[: order.index(each.part)], *given) for each in reached]
        if parts:
            self._weigh(Terms(*np.stack([terms for terms, _ in parts], axis=1)))
        elif _carrying(self.closest.weights) < _FEWEST_CARRYING:
            self.weaknesses.add(SplitWeakness.FEW_REPLICATES)
        if any(each.stuck for each in reached or self.descents):
            self.weaknesses.add(SplitWeakness.CHAINS_STUCK)
        self.reached, self.finished = [sample for _, sample in parts], True

    def _weigh(self, terms: Terms) -> None:
        by_splitting = _Figure.by_jackknife(times=[terms.split], over=[])
        by_bridge = _Figure.by_jackknife(
            times=[terms.split, terms.sampled_covered], over=[terms.split_covered]
        )
        error = math.hypot(_CROSS_FITTING * by_bridge.error, self._acceptance.error)
        self.figure = min(by_splitting, by_bridge._replace(error=error), key=attrgetter("error"))
        self._followed = self.figure.value
        apart = _GROSS_ERRORS * math.hypot(by_splitting.error, error)
        if self.figure.error > _LARGEST_ERROR or (
            by_bridge.value > 0 and abs(math.log(by_bridge.value / by_splitting.value)) > apart
        ):
            self.weaknesses.add(SplitWeakness.REPLICATES_DISAGREE)
        if _carrying(terms.split.sum(axis=0)) < _FEWEST_CARRYING:
            self.weaknesses.add(SplitWeakness.FEW_REPLICATES)
        # Importance draws also land where no chain went.
        plain = _Figure.by_jackknife(times=[terms.sampled], over=[])
        self._sampled, self.unknown_sampled = plain.value, float(terms.unknown.mean())
        self.compare(max(self.at_least, plain.at_least))
        if SplitWeakness.REGION_MISSED in self.weaknesses:
            self.figure = max(self.figure, plain)

    def scout(self) -> None:
        """Look for a region that every descent has missed."""
        rng, value = self._rng.spawn(1)[0], self._followed
        size = min(_FEWEST_CHAINS, most_points(self._scorer.event))
        known = resampled(Weighted.joined(self.reached), size, rng)
        if not (found := outlying(self._scorer, rng, known, value, self._acceptance.value)):
            return
        figures = (_Figure.by_jackknife(times=[each[None]], over=[]) for each in found.estimates)
        beyond = max(figures, key=attrgetter("at_least"))
        self._sampled = max(self._sampled, beyond.end(1) + self.figure.end(_T) * (1 - found.share))
        self.compare(beyond.at_least + value * max(1 - found.share - _SCOUTING_SLACK, 0))
        if SplitWeakness.REGION_MISSED in self.weaknesses:
            whole = beyond._replace(value=beyond.value + value * (1 - found.share))
            self.figure = max(self.figure, whole)

    def compare(self, at_least: float) -> None:
        """With what other evidence shows the probability to exceed."""
        self.at_least = max(self.at_least, at_least)
        if at_least > self.figure.end(_T) + self.unreached:
            self.weaknesses.add(SplitWeakness.REGION_MISSED)

    @property
    def closest(self) -> Descent:
        """Of the parts, the one that has been ruled out least, or the nearest at the floor."""
        left = [each for each in self.descents if each.stop is not SplitStop.REACHED]
        return max(left or self.descents, key=lambda x: (max(x.probability, FLOOR), -x.level))

    @property
    def minor(self) -> dict[int, Descent]:
        """The parts that proved too small to matter beside those that were reached."""
        small = (each for each in self.descents if each.stop in (None, SplitStop.FLOOR))
        return {each.part: each for each in small} if self.reached else {}

    @property
    def unreached(self) -> float:
        """The most that the parts can hold which were not followed to the end."""
        left = [each.weights for each in self.descents if each.stop is not SplitStop.REACHED]
        return _Figure.by_jackknife(times=[np.array(left)], over=[]).end(_T) if left else 0.0

    def interval(self) -> tuple[float, float]:
        if math.isnan(self.figure.value):
            return 0.0, min(self.unreached, self.counted.interval[1])
        high = max(self.figure.end(_T), self._sampled) + self.unreached
        return self.figure.end(-_T), min(high, 1.0)


def split(
    event: Event,
    rng: np.random.Generator,
    *,
    points: int = 1000,
    precision: float = 0.05,
    max_evaluations: int = 4_000_000,
    progress: Progress | None = None,
    scout: bool = False,
    most_moves: int = 200,
) -> SplitEstimate:
    """Estimate the probability of a rare set, and draw `points` from it.

    While the relative error exceeds `precision`, or the estimate is weak, it starts again with more
    effort, if `max_evaluations` leaves room for that. Ctrl-C gives what there is so far. With
    `scout`, it ends with a search for regions to which the score does not lead.
    """
    scorer, attempts, factor = Scorer(event, progress), list[_Attempt](), 1.0
    minor = dict[int, Descent]()
    with one_blas_thread():
        try:
            while factor:
                before, effort = scorer.evaluations - _spent(minor), _effort(event, factor)
                attempts.append(_Attempt(scorer, rng, effort, max_evaluations // 4, minor))
                attempts[-1].run()
                for earlier in attempts[:-1]:
                    attempts[-1].compare(earlier.at_least)
                minor = attempts[-1].minor
                cost = scorer.evaluations - before - _spent(minor)
                room = (max_evaluations - scorer.evaluations) / cost
                factor *= _growth(attempts[-1], precision, room)
            if scout and attempts[-1].reached:
                attempts[-1].scout()
            return _estimate(attempts[-1], scorer, rng, points, most_moves)
        except KeyboardInterrupt:
            if not attempts:
                raise
            last = next((each for each in reversed(attempts) if each.finished), attempts[0])
            found = _estimate(last, scorer, rng, points, most_moves=0)
            return replace(found, stop=SplitStop.INTERRUPTED)


def _spent(descents: dict[int, Descent]) -> int:
    return sum(each.evaluations for each in descents.values())


def _effort(event: Event, factor: float) -> Effort:
    """More chains while memory allows, and then longer ones."""
    cheap = min(event.rows_in(_USUAL_NUMBERS), event.batch_size)
    room = max(event.rows_in(NUMBERS_PER_CALL) // REPLICATES, 2)
    first = min(min(max(cheap, _FEWEST_CHAINS), _MOST_CHAINS) // REPLICATES, room)
    chains = min(math.floor(factor * first), room)
    return Effort(chains, factor * first / chains)


def _growth(attempt: _Attempt, precision: float, room: float) -> float:
    """The factor on the effort of another attempt, or 0 for none."""
    error = attempt.figure.error if attempt.reached else 0
    if error <= precision and not attempt.weaknesses:
        return 0
    growth = min(max(1.5 * (error / precision) ** 2, 3), 8, room)
    return growth if growth >= 2 else 0


def _prior_sample(
    scorer: Scorer, rng: np.random.Generator, size: int, most: int
) -> tuple[Particles, _Figure]:
    """Exact draws, dealt out to the replicates, and the share of proposals that the prior keeps."""
    found, sums = list[Particles](), np.zeros(3)
    step = size
    while (kept := sum(each.size for each in found)) < size and sums[0] < max(most, 1):
        drawn, chance = prior_draws(scorer, rng, step)
        found.append(drawn)
        sums += step, chance.sum(), chance @ chance
        step = min(2 * step, max(size, scorer.event.rows_in(NUMBERS_PER_CALL // 4)))
    if kept < min(size, _FEWEST_PRIOR_DRAWS):
        raise ValueError(
            f"The prior kept {kept:,} of {sums[0]:,.0f} proposals, too few to start from. Raise "
            "max_evaluations, tighten potential_bound, or write the Potentials as distributions."
        )
    prior = Particles.joined(found)._replace(replicate=np.arange(kept) % REPLICATES)
    error = math.sqrt(max(sums[2] / sums[1] ** 2 - 1 / sums[0], 0))
    return prior, _Figure(sums[1] / sums[0], error)


def _carrying(weights: np.ndarray) -> float:
    """The effective number of replicates."""
    return float(weights.sum() ** 2 / (weights @ weights))


def _estimate(
    attempt: _Attempt, scorer: Scorer, rng: np.random.Generator, size: int, most_moves: int
) -> SplitEstimate:
    closest, size = attempt.closest, min(size, most_points(scorer.event))
    sample = Weighted.joined(attempt.reached or [closest.sample])
    points = resampled(sample, size, rng)
    if attempt.reached and most_moves and size:
        examples = resampled(sample, min(_MOST_CHAINS, most_points(scorer.event)), rng)
        points = moved(scorer, rng, points, examples, most_moves)
    points = points.at(rng.permutation(size))
    low, high = attempt.interval()
    if (unknown := attempt.unknown_sampled) < _NEGLIGIBLE * attempt.figure.value:
        high, unknown = min(high + unknown, 1.0), 0.0
    if attempt.weaknesses:
        counted = attempt.counted.interval
        low, high = min(low, counted[0]), max(high, counted[1])
    # A part that stalled while it was still likely may hold more than those that were reached.
    stalled = closest.stop is SplitStop.PLATEAU and attempt.unreached > attempt.figure.value / 10
    whole = attempt.reached and not stalled
    return SplitEstimate(
        probability=min(attempt.figure.value, 1.0),
        ci_low=low,
        ci_high=high,
        stop=SplitStop.REACHED if whole else closest.stop or SplitStop.INTERRUPTED,
        part=closest.part,
        level=0.0 if whole else float(closest.particles.score(closest.part).max()),
        level_probability=attempt.figure.value if whole else closest.probability,
        weaknesses=tuple(sorted(attempt.weaknesses)),
        points=points.normals,
        replicate=points.replicate,
        effective_points=effective_size(points.normals, points.replicate),
        evaluations=scorer.evaluations,
        unknown_at_least=max(each.unknown_at_least for each in attempt.descents),
        unknown_sampled=unknown,
    )
