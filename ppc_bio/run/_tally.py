"""Adding reduced batches up, in the order of the draws."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from .._arrays import dense, first_marked, rows_at
from .._contract import Values
from ..diagnostics._variance import VarianceSums
from ._reducer import MOST_LISTED_FAILURES, Reduced, Reducer, Wants
from .record import Verification


@dataclass(frozen=True)
class Sums:
    """All that adds up over batches. It is replaced whole, so Ctrl-C never leaves it half done."""

    draws: int = 0
    proposals: int = 0
    rank_counts: Sequence[np.ndarray] = ()
    side_counts: Sequence[np.ndarray] = ()
    failure_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    verification: Verification = field(default_factory=Verification)
    variances: Mapping[str, VarianceSums] = field(default_factory=dict)
    # By check and position, the rows in which the solver's error left a draw unknown.
    solver_error_rows: frozenset[tuple[int, int]] = frozenset()
    observed_counts: Sequence[np.ndarray] = ()

    def __add__(self, other: "Sums") -> "Sums":
        variances = {**self.variances, **other.variances}
        for name in self.variances.keys() & other.variances.keys():
            variances[name] = self.variances[name] + other.variances[name]
        return Sums(
            self.draws + other.draws,
            self.proposals + other.proposals,
            _added(self.rank_counts, other.rank_counts),
            _added(self.side_counts, other.side_counts),
            self.failure_counts + other.failure_counts,
            self.verification + other.verification,
            variances,
            self.solver_error_rows | other.solver_error_rows,
            _added(self.observed_counts, other.observed_counts),
        )


def _added(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
    return [a + b for a, b in zip(ours, theirs, strict=True)] if ours and theirs else ours or theirs


class Tally:
    """The running totals of a check, and the draws that it keeps."""

    def __init__(self, reducer: Reducer) -> None:
        self.reducer, self.plan = reducer, reducer.plan
        self.sums = Sums()
        self._kept: dict[str, np.ndarray] = {}
        self._flagged: list[dict[str, np.ndarray]] = []
        self._failure_rows: list[dict[str, np.ndarray]] = []
        self._outcomes: list[list[np.ndarray]] = []
        self._listed = 0
        rows = [len(check.range_test.levels) for check in reducer.check_set.checks]
        self._flagged_by_row = [np.zeros(count, int) for count in [*rows, 1]]
        self._flagged_by_check = [0] * (len(rows) + 1)

    def plan_for(self, draws: int) -> None:
        """Share the memory out again, for a run that goes on to this many draws."""
        self.plan = self.reducer.plan_for(draws).after(self.plan, self.sums.draws)
        for name, old in self._kept.items():
            new = np.empty((self.plan.kept(name), *old.shape[1:]), old.dtype)
            new[: len(old)] = old[: len(new)]
            self._kept[name] = new

    @property
    def wants(self) -> Wants:
        counts = zip(self._flagged_by_row, self._flagged_by_check, strict=True)
        return Wants(self.plan, [had if n < self.plan.flagged else None for had, n in counts])

    def room(self, like: Mapping[str, Values], start: int, size: int) -> dict[str, np.ndarray]:
        """Where a batch of variables `like` these will be kept, so that it can be made there."""
        return {
            name: self._array(name, values)[start : start + size]
            for name, values in like.items()
            if start + size <= self.plan.kept(name)
        }

    def _array(self, name: str, like: Values) -> np.ndarray:
        if name not in self._kept:
            self._kept[name] = np.empty((self.plan.kept(name), *like.shape[1:]), like.dtype)
        return self._kept[name]

    def add(self, pieces: Sequence[Reduced], extra: Sums) -> None:
        """Take in one batch."""
        for piece in pieces:
            self._keep(piece)
            if len(piece.flagged_draws):
                self._flag(piece)
            self._outcomes += [piece.outcomes] if piece.outcomes else []
            if piece.failure_rows and (room := MOST_LISTED_FAILURES - self._listed) > 0:
                self._failure_rows.append({k: v[:room] for k, v in piece.failure_rows.items()})
                self._listed += len(self._failure_rows[-1]["draw"])
            extra += Sums(
                draws=piece.size,
                rank_counts=piece.rank_counts,
                side_counts=piece.side_counts,
                failure_counts=piece.failure_counts,
                solver_error_rows=piece.solver_error_rows,
                observed_counts=piece.observed_counts,
            )
        self.sums += extra

    def _keep(self, piece: Reduced) -> None:
        for name, values in piece.kept.items():
            if not np.can_cast(values.dtype, self._array(name, values).dtype, "same_kind"):
                # A first failure turns integers into floats, the smallest that hold them.
                floats = np.promote_types(self._kept[name].dtype, np.float32)
                self._kept[name] = self._kept[name].astype(floats)
            place = self._kept[name][piece.start : piece.start + values.shape[0]]
            if isinstance(values, np.ndarray):
                place[:] = values
            else:
                values.astype(place.dtype, copy=False).toarray(out=place)

    def _flag(self, piece: Reduced) -> None:
        most, picks = self.plan.flagged, []
        for index, marks in enumerate(piece.flagged_marks):
            room = most - self._flagged_by_check[index]
            picks.append(first_marked(marks, most, self._flagged_by_row[index])[:room])
            self._flagged_by_check[index] += len(picks[-1])
            taken = marks[picks[-1]].sum(axis=0)
            self._flagged_by_row[index] = self._flagged_by_row[index] + taken
        if len(at := np.unique(np.concatenate(picks))):
            values = {name: dense(rows_at(array, at)) for name, array in piece.flagged.items()}
            self._flagged.append(values | {"draw": piece.flagged_draws[at]})

    def kept(self) -> dict[str, np.ndarray]:
        return {
            name: self._kept[name][: min(self.sums.draws, self.plan.kept(name))]
            for name in self.reducer.sizes
        }

    def outcomes(self, check: int) -> np.ndarray:
        return np.concatenate([piece[check] for piece in self._outcomes])[: self.sums.draws]

    def flagged(self) -> dict[str, np.ndarray]:
        return self._joined(self._flagged)

    def failure_rows(self) -> dict[str, np.ndarray]:
        return self._joined(self._failure_rows)

    def _joined(self, parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        parts = [part for part in parts if part["draw"][0] < self.sums.draws]
        keys = parts[0] if parts else ()
        return {key: np.concatenate([part[key] for part in parts]) for key in keys}
