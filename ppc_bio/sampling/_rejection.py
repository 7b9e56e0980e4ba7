"""Exact draws from a prior with extra weight terms, by rejection.

Only the steps that the weights depend on are repeated. The rest of the model, which may hold an
expensive solve, runs once for each accepted proposal.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._messages import first_few
from ._program import Program
from ._running import BatchRun, FailureMasks
from ._stopping import stop_if_abandoned
from ._values import Fixed, Ragged, Value, concatenate, dense, leading, spread, take

_ROUND_BYTES = 8 << 20
_ROUNDING = 1e-9
# Slack for bad luck before a rate is called hopeless, in accepted draws.
_SLACK_SUCCESSES = 10


@dataclass(frozen=True)
class AcceptedDraws:
    """Accepted proposals. `undecided` marks those kept because their weight had failed."""

    slots: dict[int, Value]
    log: FailureMasks
    undecided: np.ndarray
    proposals: int


@dataclass(frozen=True)
class Rejection:
    """`terms` gives the slot of each log weight, by a description of it."""

    terms: dict[str, int]
    bound: float
    proposal_bytes: int
    slow: bool

    @property
    def lowest_rate(self) -> float:
        """Below this acceptance rate, a useful number of draws would take hours."""
        return 1e-3 if self.slow else min(max(self.proposal_bytes / 2e7, 1e-5), 1e-2)

    def accept(self, program: Program, run: BatchRun) -> AcceptedDraws:
        """`run.size` accepted draws of the outputs of `program`, which start with the terms."""
        rounds: list[tuple[list[Value], FailureMasks, np.ndarray, np.ndarray]] = []
        accepted = proposals = 0
        while accepted < run.size:
            stop_if_abandoned()
            if proposals * self.lowest_rate > accepted + _SLACK_SUCCESSES:
                raise self._hopeless(accepted, proposals)
            missing = run.size - accepted
            expected = math.ceil(1.2 * missing * (proposals + 1) / (accepted + 1))
            size = max(
                1,
                min(expected, _ROUND_BYTES // self.proposal_bytes, 2000 if self.slow else expected),
            )
            trial = replace(run, size=size, key=(*run.key, len(rounds)), log=FailureMasks())
            values = trial.outputs(program, {})
            log_weight = self.log_weight(values[: len(self.terms)], size)
            threshold = -trial.stream(()).standard_exponential(size)
            rows = np.flatnonzero(~(log_weight - self.bound < threshold))[:missing]
            accepted += len(rows)
            proposals += size if accepted < run.size else int(rows[-1]) + 1
            kept = [take(value, rows) for value in values]
            rounds.append((kept, _rows_of(trial.log, rows), np.isnan(log_weight[rows]), rows))
        return _joined(program, [each for each in rounds if len(each[3])], proposals)

    def log_weight(self, terms: list[Value], size: int) -> np.ndarray:
        totals = np.stack([_total(term, size) for term in terms])
        with np.errstate(invalid="ignore"):
            # One impossible term rejects a proposal, even if another has failed.
            total = np.where((totals == -np.inf).any(axis=0), -np.inf, totals.sum(axis=0))
        if (total > self.bound + _ROUNDING).any():
            raise ValueError(
                f"A proposal has log weight {np.nanmax(total):.6g} under {self._listed}, above "
                f"potential_bound={self.bound:g}, so rejection would not be exact. Set "
                "potential_bound to the largest value that the sum of the Potentials can take."
            )
        return total

    @property
    def _listed(self) -> str:
        return first_few(self.terms)

    def _hopeless(self, accepted: int, proposals: int) -> ValueError:
        return ValueError(
            f"Only {accepted} of {proposals:,} proposals were accepted under {self._listed}: "
            "the acceptance rate is hopeless. Write the constraint into the distributions "
            "(pm.Truncated, or positive increments for an order), lower potential_bound if it is "
            'loose, or pass potentials="ignore" if the term is a likelihood.'
        )


def _total(term: Value, size: int) -> np.ndarray:
    if isinstance(term, Ragged):
        return np.array([np.nan if draw is None else draw.sum() for draw in term.draws], float)
    rows = spread(leading(dense(term)), size).reshape(size, -1)
    with np.errstate(invalid="ignore"):
        total = rows.sum(axis=1, dtype=float)
    if np.isnan(total).any():
        total[(rows == -np.inf).any(axis=1)] = -np.inf
    return total


def _rows_of(log: FailureMasks, rows: np.ndarray) -> FailureMasks:
    return FailureMasks(
        {key: mask[rows] for key, mask in log.notes.items()},
        {key: mask[rows] for key, mask in log.failures.items()},
    )


def _joined(program: Program, rounds: list[Any], proposals: int) -> AcceptedDraws:
    values, logs, undecided, rows = zip(*rounds, strict=True)
    sizes = [len(each) for each in rows]

    def masks(tables: list[dict[Any, np.ndarray]]) -> dict[Any, np.ndarray]:
        return {
            key: np.concatenate(
                [table.get(key, np.zeros(n, bool)) for table, n in zip(tables, sizes, strict=True)]
            )
            for key in dict.fromkeys(key for table in tables for key in table)
        }

    def join(parts: tuple[Value, ...]) -> Value:
        first = parts[0]
        if all(isinstance(x, Fixed) and np.array_equal(x.value, first.value) for x in parts):
            return first
        return concatenate(list(parts), sizes)

    slots = dict(zip(program.outputs, map(join, zip(*values, strict=True)), strict=True))
    log = FailureMasks(masks([x.notes for x in logs]), masks([x.failures for x in logs]))
    return AcceptedDraws(slots, log, np.concatenate(undecided), proposals)
