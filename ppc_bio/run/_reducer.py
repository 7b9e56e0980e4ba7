"""Reducing each batch of draws to counts and the few draws that a report keeps."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.sparse import issparse

from .._arrays import dense, first_marked, rows_at
from .._contract import Batch, Values, part_name
from ..blocks import Draws, Schema
from ..diagnostics import CheckSet, _roles
from ..diagnostics._failures import FailureLog
from ..diagnostics._observed import ObservedCounter
from ._batches import cut
from ._chains import packed_outcomes
from ._memory import MemoryPlan
from ._needs import names_read
from .record import ranks_name, row_dim

PIECE_BYTES = 48_000_000
SPARSE_CHARGE = 4
MOST_LISTED_FAILURES = 100_000
MOST_LISTED_VALUES = 200


class Wants(NamedTuple):
    """What a tally will still keep, by its `plan`.

    For each check and then for failures, `flagged` has the draws flagged so far in each row, or
    None once there are enough.
    """

    plan: MemoryPlan
    flagged: Sequence[np.ndarray | None]


@dataclass(frozen=True)
class Reduced:
    """What one run of draws, from `start` on, adds to a report."""

    start: int
    size: int
    rank_counts: list[np.ndarray]
    side_counts: list[np.ndarray]
    observed_counts: list[np.ndarray]
    kept: dict[str, Values]
    flagged_draws: np.ndarray
    flagged_marks: list[np.ndarray]
    flagged: dict[str, Values]
    failure_counts: Counter[tuple[str, str]]
    failure_rows: dict[str, np.ndarray]
    solver_error_rows: frozenset[tuple[int, int]]
    outcomes: list[np.ndarray]


class Reducer:
    """Knows from a `sample` of a few draws what can be kept of those `requested`, in `memory`.

    `plan_for` gives the plan for another number of draws. They are also counted beside the `data`.
    Where they take turns from Markov `chains`, every outcome is kept too, for its autocorrelation.
    """

    def __init__(
        self,
        check_set: CheckSet,
        sample: Draws,
        requested: int,
        memory: int,
        data: xr.Dataset | None = None,
        chains: int = 0,
    ) -> None:
        self.check_set, self.chains = check_set, chains
        schema, catalogue, checks = check_set.schema, check_set.catalogue, check_set.checks
        read = dict.fromkeys(name for check in checks for name in check.reads)
        self.noisy = _roles.noisy_variables(schema, read)
        self.parameters = _roles.parameters(schema, self.noisy)
        self.listed = _listed_parameters(schema, self.parameters)
        wanted = dict.fromkeys([*catalogue.automatic, *read])
        self.summaries = [name for name in wanted if name in catalogue.summaries]
        self._functions = {check.name: check for check in checks if check.function is not None}
        self._ranks = {ranks_name(index): index for index in range(len(checks))}
        self.examples = {name: self._derived(sample, name) for name in self.summaries}
        for index, check in enumerate(checks):
            for name in (*[check.name] * (check.function is not None), ranks_name(index)):
                self.examples[name] = self._derived(sample, name)
        self.observed = ObservedCounter.of(check_set, self.summaries, data or xr.Dataset())
        derived = {name: array[0].nbytes for name, array in self.examples.items()}
        raw = {
            name: int(np.prod(values.shape[1:])) * values.dtype.itemsize
            for name, values in sample.batch.values.items()
        }
        # Kept draws are dense, and writing out a genome's zeros would take longer than drawing.
        charged = {k: n * (SPARSE_CHARGE if issparse(sample.raw(k)) else 1) for k, n in raw.items()}
        self.sizes, self._memory = charged | derived, memory
        self.plan = self.plan_for(requested)
        working = sum(derived.values()) + sum(raw.get(name, 0) for name in read)
        self._piece_size = max(1, PIECE_BYTES // max(1, working))

    def plan_for(self, draws: int) -> MemoryPlan:
        plan = MemoryPlan.within(self.sizes, draws, len(self.check_set.checks), self._memory)
        return plan.in_rounds(self.chains or 1)

    def _derived(self, draws: Draws, name: str) -> xr.DataArray:
        """One of the things that are kept beside the model's own variables."""
        check_set = self.check_set
        if name in self._ranks:
            index = self._ranks[name]
            ranks = check_set.ranks(draws, check_set.checks[index])
            return draws.schema.label(ranks, [row_dim(index)])
        if name in self._functions:
            return check_set.quantity(draws, self._functions[name]).values
        return check_set.catalogue.quantity(draws, name).values

    def reads(self, sample: Draws, kept: Iterable[str]) -> set[str]:
        """What it takes, besides the checks, to reduce draws of which some names are `kept`."""

        def read(draws: Draws) -> None:
            self.observed.counts(draws)
            for name in kept:
                self._derived(draws, name) if name in self.examples else draws.raw(name)

        return names_read(sample, read)

    def pieces(self, batch: Batch, start: int) -> Iterator[tuple[Draws, int]]:
        """A batch in parts whose summaries fit in memory, each with its first draw's number."""
        for offset in range(0, batch.size, self._piece_size):
            piece = cut(batch, offset, offset + self._piece_size)
            yield Draws(self.check_set.schema, piece), start + offset

    def reduce(
        self, draws: Draws, start: int, wants: Wants, whole: Callable[[np.ndarray], Draws]
    ) -> Reduced:
        """`whole` gives the draws at some positions with every variable."""
        log, rank_counts, marks, outcomes = FailureLog(draws), [], [], []
        solver_error_rows: set[tuple[int, int]] = set()
        for index, check in enumerate(self.check_set.checks):
            ranks = self.check_set.ranks(draws, check)
            rank_counts.append(_count_ranks(ranks, check.unknown_rank))
            if len(undefined := self.check_set.undefined(draws, check)):
                log.add(undefined, check.name, self.check_set.why_undefined(draws, check))
            left_open = self.check_set.within_solver_error(draws, check).any(axis=0)
            solver_error_rows |= {(index, int(row)) for row in np.flatnonzero(left_open)}
            marks.append(ranks < check.unknown_rank)
            outcomes += [packed_outcomes(ranks, check.unknown_rank)] if self.chains else []
        marks.append(log.failed[:, None])
        flagged = _to_flag(marks, wants)
        kept, apart = self._stored(draws, start, flagged, wants.plan, whole)
        failed = np.flatnonzero(log.failed)[:MOST_LISTED_FAILURES]
        rows = {"draw": start + failed} | log.columns(failed) if len(failed) else {}
        if rows:
            rows |= {part_name("value", k): dense(draws.raw(k)[failed]) for k in self.listed}
        return Reduced(
            start,
            draws.size,
            rank_counts,
            [self.check_set.side_counts(draws, check) for check in self.check_set.checks],
            self.observed.counts(draws),
            kept,
            start + flagged,
            [mark[flagged] for mark in marks],
            apart,
            log.counts(),
            rows,
            frozenset(solver_error_rows),
            outcomes,
        )

    def _stored(
        self,
        draws: Draws,
        start: int,
        flagged: np.ndarray,
        plan: MemoryPlan,
        whole: Callable[[np.ndarray], Draws],
    ) -> tuple[dict[str, Values], dict[str, Values]]:
        names = [name for name in self.sizes if start < plan.kept(name)]
        derived = {k: self._derived(draws, k).values for k in names if k in self.examples}
        kept: dict[str, Values] = {}
        for name in names:
            values = derived[name] if name in derived else draws.raw(name)
            room = plan.kept(name) - start
            kept[name] = values[:room] if room < draws.size else values
        if not len(flagged):
            return kept, {}
        # Past the kept draws, summaries are needed only for the flagged ones.
        few = whole(flagged)
        apart = {
            k: rows_at(derived[k], flagged) if k in derived else self._derived(few, k).values
            for k in self.examples
        }
        return kept, {**few.batch.values, **apart}


def _to_flag(marks: Sequence[np.ndarray], wants: Wants) -> np.ndarray:
    """The draws that the tally may still take. It has the last word, as its wants may be old."""
    most, picks = wants.plan.flagged, [np.empty(0, int)]
    for own, had in zip(marks, wants.flagged, strict=True):
        if had is not None and own.any():
            first = first_marked(own, most)
            picks.append(first[first_marked(own[first], most, had)])
    return np.unique(np.concatenate(picks))


def _count_ranks(ranks: np.ndarray, unknown: int) -> np.ndarray:
    """For each row, the draws at each rank up to and including `unknown`."""
    at = np.flatnonzero(ranks <= unknown)
    cells = at % ranks.shape[1] * (unknown + 1) + ranks.ravel()[at]
    return np.bincount(cells, minlength=ranks.shape[1] * (unknown + 1)).reshape(-1, unknown + 1)


def _listed_parameters(schema: Schema, parameters: Iterable[str]) -> list[str]:
    """The parameters that get columns in the table of failures: the smallest, while they fit."""
    sizes = {name: int(np.prod(schema.variables[name].shape)) for name in parameters}
    ascending = sorted(sizes, key=sizes.__getitem__)
    fitting = np.cumsum([sizes[name] for name in ascending]) <= MOST_LISTED_VALUES
    chosen = set(ascending[: fitting.sum()])
    return [name for name in sizes if name in chosen]
