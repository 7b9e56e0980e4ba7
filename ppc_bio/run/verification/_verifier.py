"""Solving failed and borderline draws again, at a tighter tolerance."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._contract import SolveStatus
from ...blocks import Draws
from ...blocks.ode import solves_with_status
from ...diagnostics import CheckSet
from .._batches import patched, picked
from ..record import DoubtCause, Recheck, Verification
from ._agreement import Agreement, Dependents
from ._borderline import borderline
from ._second_opinion import Resolve, SecondOpinion, repeated, sample
from ._statuses import draws_with_status, unsolved

# An extreme that lies on a bound may hide a lesser one beside it, so these many are repeated in
# each batch, or in each thousand draws of a larger one.
TIE_TRIALS = 8
# Solves that ran out of steps are slow, so only a few of the first batch are repeated.
STEP_LIMIT_TRIALS = 2
# No tolerance mends an invalid input.
RETRIED = set(SolveStatus) - {SolveStatus.OK, SolveStatus.INVALID_INPUT}


class Verified(NamedTuple):
    """`tightened` marks the `draws` whose tighter solve has replaced the first."""

    draws: Draws
    verification: Verification
    tightened: np.ndarray


@dataclass(frozen=True)
class Verifier:
    """`tighter` repeats draws, given their values and their number.

    `dependents` are the variables that follow from each block's solve. A batch may lack some of
    its `records`, and `whole` gives chosen draws with all of them.
    """

    check_set: CheckSet
    dependents: Mapping[str, Dependents]
    tighter: Resolve
    second_opinion: SecondOpinion
    whole: Callable[[Draws, np.ndarray], Draws]
    records: Container[str]

    def _violations(self, draws: Draws) -> np.ndarray:
        marks = [self.check_set.ranks(draws, c) < c.unknown_rank for c in self.check_set.checks]
        return np.concatenate([np.zeros((draws.size, 0), bool), *marks], axis=1)

    def _tighten(
        self, draws: Draws, suspects: np.ndarray, near: np.ndarray, start: int
    ) -> Verified:
        """Repeat the suspects. Only a failure that the repeat confirms keeps its first solve."""
        at, tightened = np.flatnonzero(suspects), np.zeros(draws.size, bool)
        if not len(at):
            return Verified(draws, Verification(), tightened)
        first = Draws(draws.schema, picked(draws.batch, at))
        redone = repeated(self.tighter, first)
        failed, complete = unsolved(first), ~unsolved(redone)
        flipped = (self._violations(draws)[at] != self._violations(redone)).any(axis=1)
        numbers, solved = start + at, ~failed & complete
        found = Verification.of(
            {
                Recheck.FAILURE_CONFIRMED: numbers[failed & ~complete],
                Recheck.FAILURE_COMPLETED: numbers[failed & complete],
                Recheck.BORDERLINE_CONFIRMED: numbers[solved & ~flipped],
                Recheck.BORDERLINE_CHANGED: numbers[solved & flipped],
                Recheck.BORDERLINE_UNSOLVED: numbers[~failed & ~complete],
            }
        )
        if len(both := np.flatnonzero(solved)):
            # An error that large is also in draws that lie too far from a bound to be repeated.
            pair, moved = (self.whole(first, both), self.whole(redone, both)), {}
            for block in solves_with_status(draws.schema):
                agreement = Agreement(self.check_set, *pair, block, self.dependents[block.name])
                moved[block.name] = numbers[both[agreement.paths_differ()]]
            found += Verification.doubting(DoubtCause.TOLERANCE_TOO_LOOSE, moved, self.dependents)
        tightened[at] = adopted = complete | near[at]
        if adopted.any():
            batch = patched(draws.batch, at, redone.batch, adopted, self.records)
            draws = Draws(draws.schema, batch)
        return Verified(draws, found, tightened)

    def _settle(
        self, draws: Draws, retried: np.ndarray, held_back: np.ndarray, start: int
    ) -> Verified:
        """Draws that only meet a bound exactly are repeated if a few of them show the need."""
        near, tied = borderline(self.check_set, draws)
        if not (near | tied | retried).any():
            return Verified(draws, Verification(), near)
        near, tied = near | (tied & retried), tied & ~retried
        tried = tied & (np.cumsum(tied) <= TIE_TRIALS * max(1, draws.size // 1000))
        before = self._violations(draws)[tried]
        first = self._tighten(draws, (retried | near | tried) & ~held_back, near | tried, start)
        if not tried.any() or (
            np.array_equal(before, self._violations(first.draws)[tried])
            and not unsolved(first.draws)[tried].any()
        ):
            return first
        rest = self._tighten(first.draws, tied & ~tried, tied, start)
        found = first.verification + rest.verification
        return Verified(rest.draws, found, first.tightened | rest.tightened)

    def __call__(self, draws: Draws, start: int) -> Verified:
        slow = draws_with_status(draws, [SolveStatus.STEP_LIMIT])
        held_back = slow & (np.cumsum(slow) > (STEP_LIMIT_TRIALS if start == 0 else 0))
        found = Verification.of({Recheck.FAILURE_NOT_REPEATED: start + np.flatnonzero(held_back)})
        # The second opinion is on the first solves, so those are not written over.
        settling = replace(self, records=()) if start == 0 else self
        settled = settling._settle(draws, draws_with_status(draws, RETRIED), held_back, start)
        if start == 0:
            # They stand for all those that are not repeated, unless they were mended.
            eligible = (unsolved(draws) == unsolved(settled.draws)) & ~slow
            if len(at := sample(self._violations(draws), eligible)):
                found += self.second_opinion(self.whole(draws, at), at)
        return settled._replace(verification=settled.verification + found)
