"""`restrict`: from a model and its checks to draws that meet them."""

import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from typing import Any

import numpy as np

from ..._bambi import BambiModel
from ..._internals import BaseModel
from ..._messages import first_few
from ...diagnostics import Count, Plausible
from ...report.subset import Method, Subset, SubsetRecord
from ...run._memory import DEFAULT_MEMORY, parse_memory
from ...run.record import SplitWeakness
from ...sampling import Potentials, resolve_seed
from ...sampling._threads import one_blas_thread
from ...sampling._workers import positive_integer
from .._margin_map import MarginMap
from .._members import room_for, subset_of
from ._assessor import Assessor, Pool
from ._conditioning import Rejection, by_splitting
from ._matching import Matched, matched
from ._tilting import reweighted, suffices

MOST_SOFT_ROWS = 200
FEWEST_PLANNED = 1000
# A pool has up to this many times the draws. One that needs more would lack whole regions.
LARGEST_POOL = 16


def restrict(
    model: BaseModel | BambiModel,
    checks: Plausible | Iterable[Plausible],
    *,
    draws: int = 1000,
    random_seed: Any = None,
    proposals: int | None = None,
    structure: Mapping[str, Any] | None = None,
    potentials: Potentials = None,
    potential_bound: float = 0.0,
    cores: int | None = None,
    executor: Executor | None = None,
    progressbar: bool = True,
    memory: int | str = DEFAULT_MEMORY,
) -> Subset:
    """Draw from the distribution nearest to the prior that meets the checks: a virtual population.

    It conditions on the hard checks, and reweights as little as it can for the soft ones and the
    quantiles. Hard checks that no draw is found to meet are named in a ValueError. A target that
    cannot be reached is named in a warning and in the result, whose `ok` is then false.

    Parameters
    ----------
    model
        A PyMC or Bambi model.
    checks
        The plausible ranges.
    draws
        How many equally weighted draws to return.
    proposals
        About the most draws that rejection may try. Where it would need more, splitting takes
        over, whose draws are not exact. By default, some seconds' worth.
    random_seed, structure, potentials, potential_bound, cores, executor, progressbar
        As for `check`.
    memory
        The most that the returned draws may take, in bytes or as text.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> with pm.Model() as model:
    ...     kin, kout = pm.LogNormal("kin", 0, 1), pm.LogNormal("kout", 0, 0.5)
    ...     baseline = pm.Deterministic("baseline", kin / kout)
    >>> population = ppc.restrict(model, [ppc.Plausible("baseline", 2, 5)], random_seed=1)
    >>> round(population.probability, 2), population.exact
    (0.19, True)
    >>> population.idata.prior["kin"].shape
    (1, 1000)
    """
    draws, seed = positive_integer("draws", draws), resolve_seed(random_seed)
    budget = None if proposals is None else positive_integer("proposals", proposals)
    margin_map = MarginMap.of(
        model,
        checks,
        seed,
        structure=structure,
        potentials=potentials,
        potential_bound=potential_bound,
    )
    room = _room_for_normals(margin_map, draws, memory)
    # The draws of the prior that the result is compared with take the seed's own streams.
    rng = np.random.default_rng([seed, 1])
    assessor = Assessor(margin_map, rng, cores, executor, progressbar)
    if len(assessor.soft) > MOST_SOFT_ROWS:
        raise ValueError(
            f"The soft checks and quantiles make {len(assessor.soft):,} rows; the limit is "
            f"{MOST_SOFT_ROWS}. Group by an annotation, or use allow= in place of by=."
        )
    with closing(assessor), one_blas_thread():
        normals, record = _members(assessor, rng, draws, budget, room)
    running = {"cores": cores, "executor": executor, "progressbar": progressbar}
    subset = subset_of(margin_map, normals, record, memory, **running)
    if missed := subset._results.missed:
        named = first_few((row.label for row in missed), separator="; ")
        warnings.warn(f"The draws do not meet {named}. Print the result for why.", stacklevel=2)
    if not subset.reliable:
        warnings.warn("These draws cannot be vouched for. Print the result for why.", stacklevel=2)
    return subset


def _room_for_normals(margin_map: MarginMap, draws: int, memory: int | str) -> int:
    """The largest pool that fits."""
    room = parse_memory(memory) // (8 * max(1, margin_map.prior.dimension))
    if (fitting := min(room, room_for(margin_map, draws, memory))) < draws:
        raise ValueError(
            f"memory={memory!r} holds only {fitting:,} of the {draws:,} draws. Raise it, or ask "
            "for fewer draws."
        )
    return room


def _members(
    assessor: Assessor, rng: np.random.Generator, draws: int, budget: int | None, room: int
) -> tuple[np.ndarray, SubsetRecord]:
    soft = np.arange(len(assessor.soft))
    planned = max(draws, min(FEWEST_PLANNED, room // 2)) if len(soft) else draws
    size = 2 * planned if len(soft) else draws
    rejection, weaknesses = Rejection(assessor, rng, size, budget), tuple[SplitWeakness, ...]()
    counted = rejection.gathers(size) or (rejection.interrupted and rejection.size > 0)
    if rejection.interrupted and (len(soft) or not counted):
        raise KeyboardInterrupt
    if counted:
        pool = rejection.pool()
        while (
            len(soft)
            and not suffices(reweighted(pool, assessor.tolerate, soft), planned)
            and 2 * rejection.size <= min(LARGEST_POOL * planned, room)
            and rejection.gathers(2 * rejection.size)
        ):
            pool = rejection.pool()
        if rejection.interrupted and len(soft):
            raise KeyboardInterrupt
        estimate = rejection.estimate
    else:
        pool, estimate, found = by_splitting(assessor, rng, size, rejection.count)
        weaknesses = found.weaknesses
    if untouched := _meets_targets(pool, assessor.tolerate, draws):
        size = min(draws, pool.size) if rejection.interrupted else draws
        chosen = Matched(pool, np.arange(size) % pool.size, soft[:0], [])
    else:
        chosen = matched(assessor, rng, pool, draws, planned)
    effective = chosen.effective_draws(independent=counted and chosen.pool is pool)
    return chosen.pool.normals[chosen.picks], SubsetRecord(
        violating=False,
        estimate=estimate,
        method=Method.COUNTING if counted else Method.SPLITTING,
        evaluations=assessor.evaluations,
        effective_draws=effective,
        exact=counted and untouched and effective == len(chosen.picks),
        partial=rejection.interrupted,
        weaknesses=weaknesses,
        doubts=assessor.doubts,
        pool=0 if untouched else chosen.pool.size,
        unmet=[assessor.labels(assessor.soft[rows]) for rows in chosen.unmet],
        ungraded=assessor.labels(np.flatnonzero(assessor.ungraded)),
    )


def _meets_targets(pool: Pool, tolerate: np.ndarray, draws: int) -> bool:
    """Whether the pool would pass every soft check, and its first draws keep within them too."""
    return all(
        Count(violated.sum(), 0, pool.size).verdict(share) == "pass"
        and violated[:draws].sum() <= share * (draws - 1)
        for violated, share in zip(pool.soft.T < 0, tolerate, strict=True)
    )
