"""Biology or numerics? Re-solving suspicious draws, and a sample with another solver."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from .._contract import Batch, BlockSpec, SolveStatus, Values
from ._assessor import Assessor
from ._batches import cut, patched, per_draw_any
from ._draws import Draws
from ._failures import draws_with_status, solve_statuses, solved_blocks, unsolved
from ._totals import Totals

# A value within this many rtol of a bound could lie on its other side.
BORDERLINE_RTOLS = 30
# Solves that ran out of steps are slow, so only a few of the first batch are repeated.
STEP_LIMIT_TRIALS = 2
# No tolerance mends an invalid input.
RETRIED = set(SolveStatus) - {SolveStatus.OK, SolveStatus.INVALID_INPUT}
INDEPENDENT_DRAWS = 5
AGREEMENT = 1e-3
AGREEMENT_RTOLS = 100

type Resolve = Callable[[Mapping[str, Values], int], Batch]


@dataclass(frozen=True)
class Verifier:
    """`tighter` and `independent` repeat draws, given their values and their number."""

    assessor: Assessor
    tighter: Resolve
    independent: Resolve

    def _redo(self, resolve: Resolve, draws: Draws, positions: np.ndarray) -> Draws:
        given = {name: values[positions] for name, values in draws.batch.values.items()}
        return Draws(draws.layout, resolve(given, len(positions)))

    def _borderline(self, draws: Draws) -> np.ndarray:
        found = np.zeros(draws.size, bool)
        for check in self.assessor.checks:
            if not check.rtol:
                continue
            quantity, judge = self.assessor.quantity(draws, check), check.judge
            margin = BORDERLINE_RTOLS * check.rtol
            bounds = np.abs(np.nan_to_num(judge.check.limits, posinf=0, neginf=0))
            narrowed = self.assessor.ranks(draws, check)
            if bounds.any():
                narrowed = judge.ranks(quantity, *(-margin * bounds))
            at = np.flatnonzero(per_draw_any(narrowed < judge.unknown_rank))
            if not len(at):
                continue
            quantity, violates = quantity.of_draws(at), narrowed[at] < judge.unknown_rank
            # A bound of zero has no size of its own, so the draw's peak stands in.
            sizes = np.abs(quantity.values.values.reshape(len(at), -1))
            peak = np.nan_to_num(np.fmax.reduce(sizes, axis=1), posinf=0)
            widened = (margin * (bound or peak) for bound in bounds)
            found[at] |= per_draw_any(
                violates & (judge.ranks(quantity, *widened) >= judge.unknown_rank)
            )
        return found

    def _violations(self, draws: Draws) -> np.ndarray:
        marks = [self.assessor.ranks(draws, c) < c.judge.unknown_rank for c in self.assessor.checks]
        return np.concatenate([np.zeros((draws.size, 0), bool), *marks], axis=1)

    def _tighten(self, draws: Draws, suspects: np.ndarray, start: int) -> tuple[Draws, Totals]:
        """Repeat the suspects, and adopt each repeat that completes."""
        at = np.flatnonzero(suspects)
        if not len(at):
            return draws, Totals()
        redone = self._redo(self.tighter, draws, at)
        failed, complete = unsolved(draws)[at], ~unsolved(redone)
        flipped = (self._violations(draws)[at] != self._violations(redone)).any(axis=1)
        totals = Totals.of(
            failures_confirmed=int((failed & ~complete).sum()),
            failures_completed=start + at[failed & complete],
            borderline_confirmed=int((~failed & complete & ~flipped).sum()),
            borderline_changed=start + at[~failed & complete & flipped],
            borderline_unsolved=start + at[~failed & ~complete],
        )
        return Draws(draws.layout, patched(draws.batch, at, redone.batch, complete)), totals

    def _second_opinion(self, draws: Draws) -> Totals:
        at = np.arange(min(INDEPENDENT_DRAWS, draws.size))
        ours = Draws(draws.layout, cut(draws.batch, 0, len(at)))
        theirs = self._redo(self.independent, draws, at)
        judged, differs = np.zeros((2, len(at)), bool)
        for block in solved_blocks(draws.layout):
            own, other = solve_statuses(ours, block), solve_statuses(theirs, block)
            # Running out of steps is no opinion, and SciPy gets through only part of a population.
            both = (own != SolveStatus.STEP_LIMIT) & (other != SolveStatus.STEP_LIMIT)
            judged |= both.any(axis=1)
            differs |= (both & ((own == SolveStatus.OK) != (other == SolveStatus.OK))).any(axis=1)
            differs |= self._apart(ours, theirs, block) & ~own.any(axis=1)
        return Totals.of(
            independent_agreed=int((judged & ~differs).sum()),
            independent_differed=at[judged & differs],
            independent_gave_up=int((~judged).sum()),
        )

    def _apart(self, ours: Draws, theirs: Draws, block: BlockSpec) -> np.ndarray:
        """The draws in which two solvers' states differ by a noticeable share of their peaks."""
        allowed = max(AGREEMENT, AGREEMENT_RTOLS * block.details["rtol"])
        names = block.details["states"] or block.details["outputs"]
        paths = [p for name in names if (p := self.assessor.catalogue.trajectories.get(name))]
        peaks = []
        for path in paths:
            quantity = path.quantity(ours)
            sizes = np.abs(quantity.extremes or [quantity.values.values])
            peaks.append(np.nan_to_num(sizes, posinf=0).max(axis=(0, -1))[..., None])
        apart = np.zeros(ours.size, bool)
        for path, peak in zip(paths, peaks, strict=True):
            # A state that is zero but for round-off has no peak of its own to compare against.
            floor = np.finfo(float).eps * np.max(peaks, axis=0)
            with np.errstate(invalid="ignore"):
                gap = np.abs(ours.dense(path.name) - theirs.dense(path.name))
            apart |= per_draw_any(gap > allowed * peak + floor)
        return apart

    def __call__(self, draws: Draws, start: int) -> tuple[Draws, Totals]:
        slow = draws_with_status(draws, [SolveStatus.STEP_LIMIT])
        held_back = slow & (np.cumsum(slow) > (STEP_LIMIT_TRIALS if start == 0 else 0))
        suspects = (draws_with_status(draws, RETRIED) | self._borderline(draws)) & ~held_back
        draws, totals = self._tighten(draws, suspects, start)
        totals += Totals.of(failures_not_repeated=int(held_back.sum()))
        return draws, totals + self._second_opinion(draws) if start == 0 else totals


def verification_notes(totals: Totals) -> list[str]:
    """What the repeated solves showed, as sentences."""
    count, which = totals.counts, totals.draws_text
    notes = []
    if tried := count["failures_confirmed"] + count["failures_completed"]:
        text = f"{tried:,} failed draws were re-solved at tighter tolerance: "
        text += (
            f"{count['failures_confirmed']:,} confirmed, {count['failures_completed']:,} changed"
        )
        if count["failures_completed"]:
            text += f" and count as completed ({which('failures_completed')})"
        notes.append(text + ".")
    if held_back := count["failures_not_repeated"]:
        text = f"{held_back:,} draws at the step limit were not re-solved; max_steps= allows more"
        notes.append(text + ".")
    if tried := sum(count[f"borderline_{end}"] for end in ("confirmed", "changed", "unsolved")):
        text = f"{tried:,} borderline draws were re-solved at tighter tolerance: "
        text += (
            f"{count['borderline_confirmed']:,} confirmed, {count['borderline_changed']:,} changed"
        )
        if count["borderline_changed"]:
            text += f" and count with the tighter result ({which('borderline_changed')})"
        if count["borderline_unsolved"]:
            text += f"; no tighter solve completed for {which('borderline_unsolved')}"
        notes.append(text + ".")
    if tried := sum(count[f"independent_{end}"] for end in ("agreed", "differed", "gave_up")):
        text = f"An independent SciPy solver confirmed {count['independent_agreed']} of {tried} "
        text += "sampled draws"
        if count["independent_gave_up"]:
            text += f" and ran out of steps on {count['independent_gave_up']}"
        if count["independent_differed"]:
            text += (
                f". It DISAGREES on {which('independent_differed')}: lower rtol= and atol=, and "
                "do not trust these trajectories until the two agree"
            )
        notes.append(text + ".")
    return notes
