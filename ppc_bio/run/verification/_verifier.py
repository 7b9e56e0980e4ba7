"""Solving failed and borderline draws again, at a tighter tolerance."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..._arrays import per_draw_any
from ..._contract import SolveStatus
from ...blocks import Draws
from ...blocks.ode import solves_with_status
from ...diagnostics import CheckSet
from .._batches import patched, picked
from ..record import DoubtCause, Recheck, Verification
from ._agreement import Agreement, Dependents
from ._second_opinion import Resolve, SecondOpinion, repeated, sample
from ._statuses import draws_with_status, unsolved

# A value within this many rtol of a bound could lie on its other side.
BORDERLINE_RTOLS = 30
# Solves that ran out of steps are slow, so only a few of the first batch are repeated.
STEP_LIMIT_TRIALS = 2
# No tolerance mends an invalid input.
RETRIED = set(SolveStatus) - {SolveStatus.OK, SolveStatus.INVALID_INPUT}


@dataclass(frozen=True)
class Verifier:
    """`tighter` and the two reviews by SciPy repeat draws, given their values and their number.

    `dependents` are the variables that follow from each block's solve.
    """

    check_set: CheckSet
    dependents: Mapping[str, Dependents]
    tighter: Resolve
    reviewed: Resolve
    closely_reviewed: Resolve

    def _borderline(self, draws: Draws) -> np.ndarray:
        found = np.zeros(draws.size, bool)
        for check in self.check_set.checks:
            if not check.rtol:
                continue
            quantity, test = self.check_set.quantity(draws, check), check.range_test
            margin = BORDERLINE_RTOLS * check.rtol
            bounds = np.abs(np.nan_to_num(test.check.limits, posinf=0, neginf=0))
            narrowed = self.check_set.ranks(draws, check)
            if bounds.any():
                narrowed = test.ranks(quantity, *(-margin * bounds))
            at = np.flatnonzero(per_draw_any(narrowed < test.unknown_rank))
            if not len(at):
                continue
            quantity, violates = quantity.of_draws(at), narrowed[at] < test.unknown_rank
            # A bound of zero has no size of its own, so the draw's peak stands in.
            sizes = np.abs(quantity.values.values.reshape(len(at), -1))
            peak = np.nan_to_num(np.fmax.reduce(sizes, axis=1), posinf=0)
            widened = (margin * (bound or peak) for bound in bounds)
            found[at] |= per_draw_any(
                violates & (test.ranks(quantity, *widened) >= test.unknown_rank)
            )
        return found

    def _violations(self, draws: Draws) -> np.ndarray:
        marks = [self.check_set.ranks(draws, c) < c.unknown_rank for c in self.check_set.checks]
        return np.concatenate([np.zeros((draws.size, 0), bool), *marks], axis=1)

    def _tighten(
        self, draws: Draws, suspects: np.ndarray, borderline: np.ndarray, start: int
    ) -> tuple[Draws, Verification]:
        """Repeat the suspects. Only a failure that the repeat confirms keeps its first solve."""
        at = np.flatnonzero(suspects)
        if not len(at):
            return draws, Verification()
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
        # An error that large is also in draws that lie too far from a bound to be repeated.
        moved = {}
        for block in solves_with_status(draws.schema):
            agreement = Agreement(self.check_set, first, redone, block, self.dependents[block.name])
            moved[block.name] = numbers[solved & agreement.paths_differ()]
        found += Verification.doubting(DoubtCause.TOLERANCE_TOO_LOOSE, moved, self.dependents)
        adopted = patched(draws.batch, at, redone.batch, complete | borderline[at])
        return Draws(draws.schema, adopted), found

    def __call__(self, draws: Draws, start: int) -> tuple[Draws, Verification]:
        slow = draws_with_status(draws, [SolveStatus.STEP_LIMIT])
        held_back = slow & (np.cumsum(slow) > (STEP_LIMIT_TRIALS if start == 0 else 0))
        borderline = self._borderline(draws)
        suspects = (draws_with_status(draws, RETRIED) | borderline) & ~held_back
        settled, found = self._tighten(draws, suspects, borderline, start)
        found += Verification.of({Recheck.FAILURE_NOT_REPEATED: start + np.flatnonzero(held_back)})
        if start == 0:
            # The first solves stand for all those that are not repeated, unless they were mended.
            eligible = (unsolved(draws) == unsolved(settled)) & ~slow
            repeats = self.reviewed, self.closely_reviewed, self.tighter
            opinion = SecondOpinion(self.check_set, self.dependents, *repeats)
            found += opinion(draws, sample(self._violations(draws), eligible))
        return settled, found
