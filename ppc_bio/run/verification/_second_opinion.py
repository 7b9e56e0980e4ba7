"""A sample of the draws, solved again by another solver."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._contract import Batch, SolveStatus, Values
from ...blocks import Draws
from ...blocks.ode import WindowRecord, WindowRequest, solves_with_status
from ...diagnostics import CheckSet
from .._batches import picked
from ..record import DoubtCause, Recheck, Verification
from ._agreement import Agreement, Dependents
from ._statuses import draws_with_status, unsolved

SAMPLED_DRAWS = 5
# Of those, this many may be chosen because they violate: a hard check fails on a single draw.
VIOLATING_DRAWS = 2
# A draw that fails in these ways is unknown, and solvers differ in how strict they are.
MATTERS_OF_DEGREE = (
    SolveStatus.UNDEFINED_EQUATIONS,
    SolveStatus.UNDERFLOW,
    SolveStatus.ENDLESS_EVENTS,
)

type Resolve = Callable[[Mapping[str, Values], int], Batch]


def repeated(resolve: Resolve, draws: Draws) -> Draws:
    return Draws(draws.schema, resolve(draws.batch.values, draws.size))


def sample(violations: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """The first draws, and the first to violate each of the rows that fewest violate."""
    violations = violations & eligible[:, None]
    counts = violations.sum(axis=0)
    rarest = [row for row in np.argsort(counts, kind="stable") if counts[row]]
    violating = [violations[:, row].argmax() for row in rarest[:VIOLATING_DRAWS]]
    chosen = dict.fromkeys([*violating, *np.flatnonzero(eligible)[:SAMPLED_DRAWS]])
    return np.sort(np.array(list(chosen)[:SAMPLED_DRAWS], int))


class _Opinion(NamedTuple):
    """On one block: the individuals of each draw that were solved, and the draws that differ."""

    individuals: np.ndarray
    differs: np.ndarray

    @property
    def given(self) -> np.ndarray:
        return self.individuals.any(axis=1)

    def revise(self, draw: int, closer: "_Opinion") -> None:
        """A difference stands unless a closer review of the same individuals finds none."""
        unrefuted = self.differs[draw] and (self.individuals[draw] & ~closer.individuals[0]).any()
        self.differs[draw] = closer.differs[0] or unrefuted
        self.individuals[draw] |= closer.individuals[0]


@dataclass(frozen=True)
class SecondOpinion:
    """SciPy reviews the draws, closely if in doubt. If it gives up, a tighter solve stands in."""

    check_set: CheckSet
    dependents: Mapping[str, Dependents]
    reviewed: Resolve
    closely_reviewed: Resolve
    tighter: Resolve

    def __call__(self, ours: Draws, at: np.ndarray) -> Verification:
        """On `ours`, the draws with the numbers `at`."""
        opinions = self._opinions(ours, repeated(self.reviewed, ours))
        reviewed_closely = self._review_closely(ours, opinions)
        given = np.all([own.given for own in opinions.values()], axis=0)
        differs = np.any([own.differs for own in opinions.values()], axis=0)
        found = Verification.of(
            {
                Recheck.INDEPENDENT_AGREED: at[given & ~differs],
                Recheck.INDEPENDENT_DIFFERED: at[differs],
                Recheck.INDEPENDENT_GAVE_UP: at[~given & ~differs],
            }
        )
        disputed = {block: at[own.differs] for block, own in opinions.items()}
        found += Verification.doubting(DoubtCause.SOLVERS_DISAGREE, disputed, self.dependents)
        # SciPy's own error, which excuses a difference, may be a sign that no solver is right.
        unsure = ~given | reviewed_closely
        # A failure has been repeated already, and its draw is unknown.
        if len(left := np.flatnonzero(unsure & ~differs & ~unsolved(ours))):
            unreviewed = [block for block, own in opinions.items() if not own.given.any()]
            found += self._by_tighter_solve(
                Draws(ours.schema, picked(ours.batch, left)), at[left], unreviewed
            )
        return found

    def _review_closely(self, ours: Draws, opinions: dict[str, _Opinion]) -> np.ndarray:
        """A difference may be SciPy's own error, and a hard model needs more work.

        That is slow, so it ends for a block with the first difference that stands. This revises
        the `opinions`, and says in which draws.
        """
        settled, revised = set[str](), np.zeros(ours.size, bool)
        for draw in range(ours.size):
            if any(
                own.differs[draw] or not (draw or own.given.any())
                for block, own in opinions.items()
                if block not in settled
            ):
                one = Draws(ours.schema, picked(ours.batch, np.array([draw])))
                for block, closer in self._opinions(
                    one, repeated(self.closely_reviewed, one)
                ).items():
                    opinions[block].revise(draw, closer)
                settled |= {block for block, own in opinions.items() if own.differs[draw]}
                revised[draw] = True
        return revised

    def _by_tighter_solve(
        self, ours: Draws, numbers: np.ndarray, unreviewed: list[str]
    ) -> Verification:
        """`unreviewed` are the blocks on which SciPy has no opinion in any draw."""
        redone = self.tighter(ours.batch.values, ours.size)
        # Among peaks of one height, each solve may name another.
        named = {block.part("time_of_max") for block in solves_with_status(ours.schema)}
        values = {k: ours.raw(k) if k in named else own for k, own in redone.values.items()}
        requests = {request for check in self.check_set.checks for request in check.requests}
        for name in {r.name for r in requests if isinstance(r, WindowRequest)} & values.keys():
            values[name] = record = np.array(values[name])
            WindowRecord.read(record).peak_time[:] = WindowRecord.read(ours.dense(name)).peak_time
        theirs = Draws(ours.schema, replace(redone, values=values))
        opinions = self._opinions(ours, theirs)
        # A solve that stopped short has other extremes for that reason alone.
        complete = ~draws_with_status(theirs, [SolveStatus.STEP_LIMIT])
        moved = {block: numbers[own.differs & complete] for block, own in opinions.items()}
        unconfirmed = {block: numbers for block in unreviewed if not opinions[block].given.any()}
        found = Verification.doubting(DoubtCause.TOLERANCE_TOO_LOOSE, moved, self.dependents)
        return found + Verification.doubting(DoubtCause.UNCONFIRMED, unconfirmed, self.dependents)

    def _opinions(self, ours: Draws, theirs: Draws) -> dict[str, _Opinion]:
        opinions = {}
        for block in solves_with_status(ours.schema):
            own, other = block.statuses(ours), block.statuses(theirs)
            # Running out of steps is no opinion, and SciPy gets through only part of a population.
            individuals = other != SolveStatus.STEP_LIMIT
            ends_differ = individuals & ((own == SolveStatus.OK) != (other == SolveStatus.OK))
            ends_differ &= ~np.isin(own, MATTERS_OF_DEGREE)
            agreement = Agreement(self.check_set, ours, theirs, block, self.dependents[block.name])
            differs = ends_differ.any(axis=1) | agreement.paths_differ() | agreement.checks_differ()
            opinions[block.name] = _Opinion(individuals, differs)
        return opinions
