"""`tail_probability`: by counting where that suffices, and else by splitting."""

import math
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._bambi import BambiModel
from .._internals import BaseModel
from ..diagnostics import Plausible
from ..report.subset import Closest, Estimate, Method, Subset, SubsetRecord
from ..run._check import as_checks
from ..run._memory import DEFAULT_MEMORY
from ..run.record import SplitStop
from ..sampling import Potentials, ProgressBar, resolve_seed
from ..sampling._workers import positive_integer
from ._margin_map import MarginMap
from ._members import room_for, subset_of
from ._routes import Routes
from ._scoring import Scoring
from .splitting import Counted, Event, SplitEstimate, count, split

PILOT_DRAWS = 10_000
# With this many violations in a count, it needs no help from splitting.
ENOUGH_HITS = 10
MOST_CHECKS = 8


def tail_probability(
    model: BaseModel | BambiModel,
    check: Plausible | Iterable[Plausible],
    *,
    draws: int = 500,
    random_seed: Any = None,
    precision: float = 0.05,
    max_evaluations: int = 4_000_000,
    structure: Mapping[str, Any] | None = None,
    potentials: Potentials = None,
    potential_bound: float = 0.0,
    cores: int | None = None,
    executor: Executor | None = None,
    progressbar: bool = True,
    memory: int | str = DEFAULT_MEMORY,
) -> Subset:
    """Estimate how rare a violation is, down to 1e-12, and draw some that violate.

    Only counting gives a guaranteed bound, so the result has no verdict. Ctrl-C returns what there
    is so far, marked as partial.

    Parameters
    ----------
    model
        A PyMC or Bambi model.
    check
        The range. With `by=`, or with several checks, a draw violates if it does so in any row.
        `tolerate` plays no part.
    draws
        How many violating draws to return, if that many are found and fit in the `memory`.
    random_seed
        Gives the same result whatever the `cores` or the `executor`.
    precision
        The relative standard error to aim for.
    max_evaluations
        The draws of the model within which to aim for it. One pass of splitting is always finished.
        Where splitting cannot vouch for its answer, a quarter as many are counted.
    structure, potentials, potential_bound, cores, executor, progressbar, memory
        As for `check`.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> with pm.Model() as model:
    ...     x = pm.Normal("x")
    >>> rare = ppc.tail_probability(model, ppc.Plausible("x", upper=6), random_seed=1)
    >>> f"{rare.probability:.0e}", bool((rare["x"] > 6).all())
    ('1e-09', True)
    """
    checks, seed = _as_tail_checks(check), resolve_seed(random_seed)
    draws = positive_integer("draws", draws)
    max_evaluations = positive_integer("max_evaluations", max_evaluations)
    if not isinstance(precision, Real) or not 0 < float(precision) < 1:
        raise ValueError(f"precision={precision!r} is not between 0 and 1. Write 5% as 0.05.")
    margin_map = MarginMap.of(
        model,
        checks,
        seed,
        structure=structure,
        potentials=potentials,
        potential_bound=potential_bound,
    )
    rng = np.random.default_rng(seed)
    searched, columns = margin_map.narrowed()
    routes = Routes.of(searched, rng.spawn(1)[0])
    scoring = Scoring(searched, routes.scores, cores, executor)
    bar = ProgressBar(max_evaluations, progressbar)
    search = _Search(
        scoring,
        rng,
        routes.labels,
        room_for(margin_map, draws, memory),
        precision,
        max_evaluations,
        bar,
    )
    try:
        record, found = search.with_unknown()
    finally:
        bar.close(max_evaluations, f"{scoring.evaluations:,} draws")
    record = replace(record, evaluations=scoring.evaluations, doubts=scoring.verification.doubts)
    # No check follows from the other columns, so they keep their prior.
    normals = rng.standard_normal((len(found), len(columns)))
    normals[:, columns] = found
    subset = subset_of(
        margin_map, normals, record, memory, cores=cores, executor=executor, progressbar=progressbar
    )
    if not subset.reliable:
        warnings.warn("This estimate cannot be vouched for. Print it for why.", stacklevel=2)
    return subset


def _as_tail_checks(given: Plausible | Iterable[Plausible]) -> list[Plausible]:
    checks = as_checks(given)
    if len(checks) > MOST_CHECKS:
        raise ValueError(
            f"tail_probability got {len(checks)} checks, and follows at most {MOST_CHECKS} at "
            "once. Call it for each."
        )
    for check in checks:
        if check.quantile is not None:
            raise ValueError(
                f"{check!r} bounds a quantile across draws, which no single draw violates. Leave "
                "quantile= out for the probability of a value beyond the bounds."
            )
    return checks


def _or_unknown(event: Event) -> Event:
    def score(normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, log_weight = event.score(normals)
        scores[_unknown(scores, log_weight)] = -np.inf
        return scores, np.where(np.isnan(log_weight), 0, log_weight)

    return replace(event, score=score)


def _unknown(scores: np.ndarray, log_weight: np.ndarray) -> np.ndarray:
    return np.isnan(log_weight) | (np.isnan(scores).any(axis=1) & ~(scores < 0).any(axis=1))


class _Found(NamedTuple):
    """`unknown` is the rough share of failed draws that the record does not yet allow for."""

    record: SubsetRecord
    normals: np.ndarray
    plain: Counted
    unknown: float = 0.0


@dataclass(frozen=True)
class _Search:
    scoring: Scoring
    rng: np.random.Generator
    labels: list[str]
    draws: int
    precision: float
    max_evaluations: int
    bar: ProgressBar

    def with_unknown(self) -> tuple[SubsetRecord, np.ndarray]:
        """The violations. The upper end is that of a second search, in which failures count too."""
        event = self.scoring.event
        record, normals, plain, unknown = self._find(event)
        if not unknown:
            return record, normals
        high, share = plain.count.interval[1], unknown
        if not record.partial and not record.weaknesses:
            try:
                either, points, *_ = self._find(_or_unknown(event))
                # Failures that the margin does not lead to may have escaped this search.
                if len(points) and either.estimate.high >= unknown / 2:
                    high = either.estimate.high
                    if not either.weaknesses:
                        among = float(_unknown(*event.score(points)).mean())
                        share = among * either.estimate.probability or unknown
                record = replace(record, partial=either.partial)
            except KeyboardInterrupt:
                record = replace(record, partial=True)
        high = max(high, record.estimate.high, min(record.estimate.low + unknown, 1))
        return replace(record, estimate=record.estimate._replace(high=high, unknown=share)), normals

    def _find(self, event: Event) -> _Found:
        pilot = self._count(event, min(PILOT_DRAWS, self.max_evaluations))
        if pilot.interrupted:
            return _by_counting(pilot)
        try:
            if pilot.count.hits >= ENOUGH_HITS:
                # A count that ran until it had enough would not have an exact interval.
                hits = 1.2 * max(self.draws, self.precision**-2)
                needed = math.ceil(hits * pilot.proposals / pilot.count.hits)
                return _by_counting(self._count(event, min(needed, self.max_evaluations)))
            found = split(
                event,
                self.rng,
                points=self.draws,
                precision=self.precision,
                max_evaluations=self.max_evaluations,
                progress=self._show,
                scout=True,
            )
        except KeyboardInterrupt:
            return _by_counting(replace(pilot, interrupted=True))
        plain = replace(pilot, interrupted=found.stop is SplitStop.INTERRUPTED)
        if not plain.interrupted and (found.weaknesses or found.stop is not SplitStop.REACHED):
            try:
                plain = self._count(event, max(self.max_evaluations // 4, pilot.proposals))
            except KeyboardInterrupt:
                plain = replace(pilot, interrupted=True)
        return _by_splitting(found, plain, self.labels[found.part])

    def _count(self, event: Event, draws: int) -> Counted:
        return count(event, self.rng, draws, keep=self.draws, progress=self._show)

    def _show(self, _: int, probability: float) -> None:
        done = self.scoring.evaluations
        level = f", at a level of probability {probability:.0e}" * (probability < 1)
        self.bar.show(min(done, self.max_evaluations), f"{done:,} draws{level}")


def _by_counting(plain: Counted) -> _Found:
    counted = plain.count
    size = max(counted.draws, 1)
    record = SubsetRecord(
        violating=True,
        estimate=Estimate(
            counted.hits / size or math.nan, *counted.interval, counted.unknown / size
        ),
        method=Method.COUNTING,
        evaluations=plain.proposals,
        effective_draws=len(plain.points),
        exact=True,
        partial=plain.interrupted,
    )
    return _Found(record, plain.points, plain)


def _by_splitting(found: SplitEstimate, plain: Counted, label: str) -> _Found:
    """Wherever splitting cannot vouch for an end of its interval, the plain count gives it."""
    counted, reached = _by_counting(plain), not math.isnan(found.probability)
    least, most = plain.count.interval
    weaknesses = found.weaknesses
    if plain.count.hits >= ENOUGH_HITS or (plain.count.hits and not reached):
        return counted
    # Ten times too low is beyond chance, however few the hits.
    if least > 10 * found.ci_high:
        return counted
    low = min(least, found.probability) if weaknesses and reached else found.ci_low
    whole = found.stop is SplitStop.REACHED and not weaknesses
    high = found.ci_high if whole else float(np.fmax(most, found.probability))
    closest = Closest(found.level, found.level_probability, label)
    record = replace(
        counted.record,
        estimate=Estimate(found.probability, low, high),
        method=Method.SPLITTING,
        effective_draws=found.effective_points if reached else 0,
        exact=False,
        stop=found.stop,
        weaknesses=weaknesses,
        counted_high=most,
        closest=None if found.stop is SplitStop.REACHED or found.level < 0 else closest,
    )
    unknown = max(found.unknown_at_least, found.unknown_sampled, counted.record.estimate.unknown)
    return _Found(record, found.points if reached else found.points[:0], plain, unknown)
