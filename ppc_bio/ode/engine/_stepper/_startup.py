"""Error weights for a state that starts from zero, where a relative tolerance cannot be met.

No step from zero can follow a high power of time to a share of the state's own size. So the
weight is relaxed, but only by errors that are negligible by the next output time.
"""

import numpy as np

from .._workspace import DENSE_TERMS, LEAST_WEIGHT, NOISE, TINY, VANISHED
from ._lanes import Lanes, Mask, larger, members, smaller, spread, sqrt, where
from ._linear import factorise_at_end, outgrows
from ._linking import compiled, inlined
from ._polynomials import change_at
from ._work import Rows, Work

UNMEASURED = 1e6  # The order of a rise that has yet to be measured.
_NEGLIGIBLE = 1e-60  # Of the largest state: only the end of a cascade starts out so small.
_GROWTH_SHARE, _LEAST_RELAXATION = 1e-6, 5.0
_STEEP = 6.0  # Only a rise of a higher order than this is allowed much error.
# The e-folds of growth within the horizon, and the factor in time between two looks for growth.
_HARMLESS_FOLDS, _BETWEEN_LOOKS = 3.0, 16.0


@inlined
def rises_from_zero(work: Work, i: int) -> Mask:
    """Whether a state has risen faster than time squared ever since the last stop."""
    before, after = abs(work.y[i]), abs(work.y_new[i])
    steep = (after - before) * (work.elapsed + work.step) > 2.0 * work.step * before
    return steep & (work.rise_order[i] > 0.0)


@inlined
def _time_to_output(work: Work) -> Lanes:
    """The time from the last stop to the next output or stop."""
    slot = where(work.next_slot > work.clock, work.next_slot, work.first_slot)
    return smaller(work.length, slot - work.clock)


@compiled
def _overall_scale(work: Work) -> Lanes:
    """The size of the largest state, against which a rising state's error can be negligible."""
    overall = work.overall
    for i in range(work.n):
        overall = larger(overall, abs(work.y_new[i]))
    # While every state has been zero, the only scale is where this pace would lead.
    overall *= where(work.overall == 0.0, larger(1.0, 1e-3 * work.length / work.step), 1.0)
    # An error must be negligible at a trigger's threshold too, which may be far smaller.
    for j in range(work.n_rate_gaps if work.n_triggers else 0):
        gap = abs(work.noted_gaps[j])
        overall = where(gap > 1e50 * VANISHED, smaller(overall, gap), overall)
    return overall


@compiled
def relax_weights(work: Work) -> None:
    """Add a little of the largest state's scale to the weights of states that rise from zero.

    Each gets as much as it grows in this step or, if it rises like a high power of time, enough
    to keep the steps in proportion to the time. None gets more than it will outgrow by the next
    output.
    """
    overall, look = _overall_scale(work), _time_to_output(work)
    since_stop = smaller(look, work.horizon) / (work.elapsed + work.step)
    since_now, steep = (look - work.elapsed) / work.step, work.rising & ~work.rising
    for i in range(work.n):
        rising = rises_from_zero(work, i)
        if work.startup_share[i] > 0.0 and members(rising):
            before, size, slope = abs(work.y[i]), abs(work.y_new[i]), abs(work.slope[i])
            inverse = 1.0 / (
                where(before > VANISHED, larger(before, work.step * slope), 0.0) + TINY
            )
            by_growth = smaller(_GROWTH_SHARE * overall, size * (size * inverse))
            order = smaller(work.elapsed * slope / (before + TINY), work.rise_order[i])
            order = where(before > VANISHED, order, 0.0)
            steep |= rising & (order > _STEEP)
            room = larger(1.0, where(before > VANISHED, since_stop, since_now))
            room *= room
            outgrown = where(order > 2.0 * _STEEP, room * room, 1.0)
            outgrown = room * where(order > _STEEP, room * outgrown, 1.0)
            # Even at an output, an error is harmless if it amounts to a shift in time by rtol.
            steepness = 0.04 * order * order
            order = steepness * steepness
            by_order = smaller(work.startup_share[i] * overall, size * order * order)
            extra = larger(by_growth, by_order)
            if i < work.n_states:
                extra = smaller(extra, size * larger(outgrown - 1.0, smaller(steepness, 100.0)))
            work.weight[i] += where(rising, work.rtol * extra, 0.0)
            work.noise[i] = NOISE * work.weight[i]
    work.steep = steep


@compiled
def hold_unreached(work: Work) -> None:
    """Keep at zero the states that a step has not reached, if they will outgrow that error.

    Each stage reaches one state further down a cascade. So the stages that only serve the
    polynomial stir states that are zero at both ends, and no step short of underflow avoids it.
    """
    n, room = work.n, (_time_to_output(work) - work.elapsed) / work.step
    lanes = work.rising & (work.rtol * room * room > 1.0) & (room > 0.0)
    if not members(lanes):
        return
    negligible = work.rtol * _GROWTH_SHARE * _overall_scale(work)
    for i in range(n):
        unreached = lanes & (work.y[i] == 0.0) & (work.y_new[i] == 0.0)
        if work.startup_share[i] > 0.0 and members(unreached):
            size = spread(0.0)
            for k in range(DENSE_TERMS):
                size += abs(work.dense[k * n + i])
            unreached &= (size < negligible) & (work.rise_order[i] == np.inf)
            for k in range(DENSE_TERMS):
                work.dense[k * n + i] = where(unreached, 0.0, work.dense[k * n + i])
            work.dense_error[i] = where(unreached, 0.0, work.dense_error[i])
            work.error[i] = where(unreached, 0.0, work.error[i])


@compiled
def weigh_slowing_rise(work: Work, last_slopes: Rows) -> None:
    """Tighten a relaxed weight again where the rise is slowing, and will not outgrow the error."""
    for i in range(work.n_states):
        lanes = rises_from_zero(work, i) & (abs(work.y[i]) > VANISHED)
        if work.startup_share[i] > 0.0 and members(lanes):
            first, last = work.slope[i] / work.y[i], last_slopes[i] / work.y_new[i]
            # The power of time that would slow at this pace, whenever the rise began.
            order = 0.2 * work.step * first * last / abs(first - last)
            order *= order
            order *= order
            most = (
                work.rtol * abs(work.y_new[i]) * (_LEAST_RELAXATION + order * order) + LEAST_WEIGHT
            )
            work.weight[i] = where(lanes, smaller(work.weight[i], most), work.weight[i])


@compiled
def weigh_early_output(work: Work, stiff: bool) -> None:
    """Keep a rising state accurate at an output early in the step, where it is far smaller."""
    at = (_time_to_output(work) - work.elapsed) / work.step
    looked_at = (at > 0.0) & (at < 1.0)
    # The polynomial's error fades towards the step's start, but the state may fade faster.
    allowed = 10.0 * work.rtol / smaller(1.0, 4.0 * at if stiff else 16.0 * at * at)
    for i in range(work.n_states if members(looked_at) else 0):
        lanes = (
            looked_at & (abs(work.y_new[i]) > 30.0 * abs(work.y[i])) & (work.rise_order[i] > 0.0)
        )
        if work.startup_share[i] > 0.0 and members(lanes):
            seen = allowed * abs(work.y[i] + change_at(work, i, at)) + LEAST_WEIGHT
            work.weight[i] = where(lanes, smaller(work.weight[i], seen), work.weight[i])


@compiled
def note_growth(work: Work, accepted: Mask) -> None:
    """Keep in `rise_order` the lowest power of time at which each state has risen from zero.

    Exponential growth carries its errors along. It shows as a climbing power, and sets 0.
    """
    starting_up, age = accepted & ~accepted, work.elapsed / work.step + 0.5
    for i in range(work.n):
        rise_order, rising = spread(0.0), rises_from_zero(work, i)
        if members(accepted & rising):
            root = sqrt(abs(work.y_new[i] / work.y[i]))
            power = age * (root - 1.0 / root)
            rise_order = where(
                rising & (power < 1.5 * work.rise_order[i]), smaller(work.rise_order[i], power), 0.0
            )
        # A state's first values are mostly error, and so is the rise from them.
        size = abs(work.y_new[i])
        rough = (size < VANISHED) | (abs(work.dense_error[i]) + abs(work.error[i]) > 0.03 * size)
        rough |= (work.rise_order[i] == np.inf) & (size < _NEGLIGIBLE * work.overall)
        rise_order = where(
            rough, np.inf, where(work.rise_order[i] == np.inf, UNMEASURED, rise_order)
        )
        work.rise_order[i] = where(
            accepted & (work.rise_order[i] > 0.0), rise_order, work.rise_order[i]
        )
        starting_up |= work.rise_order[i] > 0.0
    work.starting_up = starting_up
    due = accepted & work.rising & work.steep & (work.elapsed >= work.horizon_due)
    if members(due):
        _find_horizon(work, due)


@compiled
def _find_horizon(work: Work, lanes: Mask) -> None:
    """Set the time by which a rise must outgrow its errors, or something will magnify them.

    What grows exponentially keeps the error with which it was seeded, whatever comes later.
    """
    now = work.elapsed + work.step
    work.horizon_due = where(lanes, _BETWEEN_LOOKS * now, work.horizon_due)
    while members(lanes):
        span = smaller(work.horizon, work.length)
        factorise_at_end(work, _HARMLESS_FOLDS / span)
        growing = lanes & ~lanes
        for i in range(work.n_states):
            growing |= lanes & outgrows(work, i)
        work.horizon = where(growing, 0.25 * span, work.horizon)
        lanes = growing & (work.horizon > now)
