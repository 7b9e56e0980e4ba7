"""A state that decays past the range of floats is zero, which is harmless unless it grows back."""

from .._workspace import VANISHED
from ._lanes import Mask, members, where
from ._linear import factorise_at_end, outgrows, solve
from ._linking import compiled
from ._work import Work

# Growth by fewer e-folds than this over the whole solve leaves a vanished state below 1e-160.
_HARMLESS_FOLDS = 200.0
_STEPS_BETWEEN_CHECKS, _CHECKS_IN_A_SPAN = 16.0, 50.0


@compiled
def note_underflow(work: Work, lanes: Mask) -> None:
    """Mark the states that have decayed out of range by the step's end."""
    tiny = work.underflowed
    for i in range(work.n):
        tiny |= (abs(work.y_new[i]) < VANISHED) & ~(work.y[i] == 0.0)
    if not members(lanes & tiny):
        return
    work.underflowed &= ~lanes
    for i in range(work.n):
        before, after = abs(work.y[i]), abs(work.y_new[i])
        tiny = (after < VANISHED) & (work.largest[i] > 1e50 * VANISHED)
        # A state that runs out in finite time reaches zero from much further up.
        lost = (before > 0.0) & ((after > 0.0) | (before < 1e50 * VANISHED))
        lost = tiny & (lost | (work.vanished[i] > 0.0))
        work.vanished[i] = where(lanes, where(lost, 1.0, 0.0), work.vanished[i])
        work.y_new[i] = where(lanes & tiny & (after < 1e-10 * VANISHED), 0.0, work.y_new[i])
        work.underflowed |= lanes & lost


@compiled
def could_grow_back(work: Work, accepted: Mask, last: Mask) -> Mask:
    """The lanes whose vanished states, or empty ones that they feed, grow fast enough to return.

    Nothing else feeds them, so their block of `rate * I - Jacobian` is factorised by itself.
    """
    lanes = accepted & work.underflowed & (work.clock_rate > 0.0)
    work.unwatched += where(
        lanes, 1.0 / _STEPS_BETWEEN_CHECKS + _CHECKS_IN_A_SPAN * work.step / work.span, 0.0
    )
    lanes &= last | (work.unwatched >= 1.0)
    growing = lanes & ~lanes
    if members(lanes):
        work.unwatched = where(lanes, 0.0, work.unwatched)
        factorise_at_end(work, _HARMLESS_FOLDS / work.span)
        for i in range(work.n):
            gone = (work.vanished[i] > 0.0) & (abs(work.y_new[i]) < VANISHED)
            work.right_side[i] = where(gone, 1.0, 0.0)
        solve(work, work.scratch)
        for i in range(work.n_states):
            reached = (work.right_side[i] > 0.0) | (abs(work.scratch[i]) > 0.0)
            growing |= reached & (abs(work.y_new[i]) < VANISHED) & outgrows(work, i)
    return lanes & growing
