"""Discontinuity locking: find the first switch in a step, end the step there, and change sides.

The equations hold every switch to one side, so a step knows nothing of them. Each switch has a
switching function, its *gap*, that is positive while its side is right. A piece of the step is
cleared by bounds on the gaps, never by samples alone: first by interval arithmetic, and then by
the Bernstein coefficients of a polynomial that fits them. A gap that lingers within its noise of
zero is not a switch.
"""

import math

import numpy as np

from ...._contract import SolveStatus
from .._workspace import DENSE_TERMS, NODES, WIDE_GAP
from ._clock import note_gaps, refresh, set_clock, shift_sensitivities, shortest_step
from ._explicit import END
from ._lanes import Lanes, Mask, larger, members, smaller, spread, where
from ._linking import compiled
from ._polynomials import DEGREE, POSITIONS, misfit, output_hull, shorten
from ._sampling import bound_states, states_at
from ._weights import focus_noise
from ._work import Lane, Rows, Work, evaluate, work_of

# A switch is passed by at most this share of its gap's change over the piece that holds it.
_OVERSHOOT = 1e-12
# Error alone can make a gap move by this many times its noise in a step.
_BRISK = 20.0
_AT_ONCE = 1e-9  # As a share of a step.
_MOST_INFLATION = 10.0
_SECANT_TRIALS, _TRIALS = 12, 110


@compiled
def cut_at_switch(work: Work, accepted: Mask) -> tuple[Mask, Mask]:
    """The lanes whose step is accepted, and those of them where it now ends at a switch.

    `closing_gaps` says at which.
    """
    start, width, left = spread(0.0), spread(1.0), accepted & (work.step > 0.0)
    found, last_open = width < 0.0, start
    while members(left):
        final = width >= 1.0 - start
        width = where(left & final, 1.0 - start, width)
        clear, simple, ends_open = _examine(work, start, width, left)
        last_open = where(left & clear & ends_open, start + width, last_open)
        found |= left & simple & ~clear
        left &= ~((simple & ~clear) | (clear & final))
        work.switches_left -= where(left, 0.25, 0.0)
        work.overrun[0] = where(left & (work.switches_left < 0.0), 1.0, work.overrun[0])
        work.steps_left -= where(left & (work.switches_left < 0.0), 1.0, 0.0)
        left &= work.steps_left >= 0.0
        start = where(left & clear, start + width, start)
        width *= where(left, where(clear, 2.0, 0.5), 1.0)
    if not members(found):
        return accepted, found
    share = _locate(work, found, last_open, start + width)
    _gaps_at(work, share, work.scratch)
    # Far past its switch a branch can inflate a state, and with it the error that it was allowed.
    inflated = found & ~found
    for i in range(work.n):
        inflated |= abs(work.y_new[i]) > _MOST_INFLATION * larger(
            abs(work.y[i]), abs(work.sample[i])
        )
    again = found & inflated & (share > _AT_ONCE) & (share < 0.1)
    work.first_try = where(again, larger(work.first_try, work.step), work.first_try)
    work.steps_left += where(again, 1.0, 0.0)
    work.proposal = where(again, 2.0 * share * work.step, work.proposal)
    _end_step(work, found & ~again, share)
    return accepted & ~again, found & ~again


@compiled
def _gaps_at(work: Work, at: Lanes, gaps: Rows) -> None:
    work.sample[-1] = work.y[-1] + at * work.step * work.clock_rate
    states_at(work, at, work.sample)
    if work.decaying:
        focus_noise(work, work.sample)
    evaluate(work, work.gaps, work.sample, gaps)


@compiled
def _examine(work: Work, start: Lanes, width: Lanes, lanes: Mask) -> tuple[Mask, Mask, Mask]:
    """Whether no gap closes in a piece, whether any that does only falls, and whether all end open.

    A gap may end a little below zero and not have closed, for that may be noise.
    """
    count, bounds, hull = work.n_gaps, work.scratch, work.hull
    bound_states(work, start, width)
    evaluate(work, work.bound_gaps, work.ranges, bounds)
    clear = simple = ends_open = lanes
    for j in range(count):
        clear &= bounds[j] >= 0.0
    if not members(lanes & ~clear):
        return clear, simple, ends_open
    for node in range(NODES):
        _gaps_at(work, start + width * POSITIONS[node], work.gap_samples + node * count)
        if node % DEGREE == 0:
            evaluate(work, work.noise_of_gaps, work.sample, work.gap_noise + node // DEGREE * count)
    shortest = (width <= 1e-14) | (width * work.step <= shortest_step(work))
    ahead = larger(1.0, work.first_try / work.step) * (1.0 / _BRISK)
    clear = lanes
    for j in range(count):
        samples, open_throughout = work.gap_samples + j, bounds[j] >= 0.0
        noise = smaller(work.gap_noise[j], work.gap_noise[count + j])
        noise = where(noise < 1e300, noise, 0.0)
        first, last = samples[0], samples[DEGREE * count]
        error = misfit(samples, count) + larger(0.0, bounds[count + j])
        output_hull(samples, count, hull, 1, 1.0)
        level, lowest, rise, fall = first, first, hull[0], hull[0]
        for k in range(DEGREE):
            level += hull[k] * (1.0 / DEGREE)
            lowest = smaller(lowest, level)
            rise, fall = larger(rise, hull[k]), smaller(fall, hull[k])
        # One that is falling briskly at the step's end has closed, whatever its noise.
        onward = where(start + width < 1.0, 0.0, smaller(0.0, hull[DEGREE - 1]) * ahead / width)
        closed = ~open_throughout & (last < 0.0) & (last + onward < -noise)
        # The noise is known at the ends, so a dip between them must be gentle to pass for noise.
        gentle = (rise <= 0.0) | (fall >= 0.0) | (rise - fall <= _BRISK * noise * width)
        shallow = lowest - error >= where(gentle, -noise, 0.0)
        stays_open = open_throughout | (~closed & (shortest | shallow))
        falls = shortest | ((rise <= noise) & (error <= 1e-6 * (first - last) + noise))
        ends_open &= open_throughout | (last >= 0.0)
        clear &= stays_open
        simple &= stays_open | (closed & falls)
        change = abs(first - last)
        scale = where(closed, 1.0 / (smaller(change, abs(first) + 1e-4 * change) + 1e-300), 0.0)
        work.closing_gaps[j] = where(lanes, scale, work.closing_gaps[j])
    return clear, simple, ends_open


@compiled
def _least_gap(work: Work, at: Lanes) -> Lanes:
    _gaps_at(work, at, work.scratch)
    least = spread(np.inf)
    for j in range(work.n_gaps):
        scale = work.closing_gaps[j]
        least = smaller(least, where(scale > 0.0, work.scratch[j] * scale, np.inf))
    return least


@compiled
def _locate(work: Work, lanes: Mask, left: Lanes, right: Lanes) -> Lanes:
    """The share of the step just past the first switch, by the Illinois method."""
    above, below = _least_gap(work, left), _least_gap(work, right)
    right = where(above < 0.0, left, right)
    lanes &= ~(above < 0.0) & (below < -_OVERSHOOT)
    above, below, side = above + 0.5 * _OVERSHOOT, below + 0.5 * _OVERSHOOT, spread(0.0)
    for trial in range(_TRIALS):
        if not members(lanes):
            break
        share = above / (above - below) if trial < _SECANT_TRIALS else spread(0.5)
        at = left + (right - left) * where((share > 0.0) & (share < 1.0), share, 0.5)
        gap = _least_gap(work, at)
        past, short = lanes & (gap < 0.0), lanes & ~(gap < 0.0)
        aimed = gap + 0.5 * _OVERSHOOT
        above = where(short, aimed, above * where(side < 0.0, 0.5, 1.0))
        below = where(past, aimed, below * where(side > 0.0, 0.5, 1.0))
        left, right, side = where(short, at, left), where(past, at, right), where(past, -1.0, 1.0)
        lanes &= ~(past & (gap >= -_OVERSHOOT)) & (right - left > 4e-16 * right)
    return right


@compiled
def _end_step(work: Work, lanes: Mask, share: Lanes) -> None:
    """End the step where `sample` holds the states, and `scratch` the gaps."""
    n = work.n
    for j in range(work.n_gaps):
        work.closing_gaps[j] = where(work.scratch[j] < 0.0, work.closing_gaps[j], 0.0)
    for i in range(-1, n):
        work.y_new[i] = where(lanes, work.sample[i], work.y_new[i])
    evaluate(work, work.rates, work.y_new, work.scratch)
    for i in range(n):
        work.stages[END * n + i] = where(lanes, work.scratch[i], work.stages[END * n + i])
        shorten(work, i, share)
        for k in range(DENSE_TERMS):
            work.dense[k * n + i] = where(lanes, work.powers[k], work.dense[k * n + i])
        work.dense_error[i] *= where(lanes, share, 1.0)
    # Chattering: a switch that is crossed back at once makes no progress.
    work.chatter = where(
        lanes & (share < _AT_ONCE) & (work.elapsed == 0.0),
        work.chatter + 1.0,
        where(lanes, 0.0, work.chatter),
    )
    work.step *= where(lanes, share, 1.0)


@compiled
def change_sides(lane: Lane) -> float:
    """Cross the switch at which a step has ended, and return the sensitivity of its time."""
    work, speed, first = work_of(lane), 0.0, lane.n_gaps
    lane.clock = lane.y[-1] = lane.y_new[-1]
    lane.d_clock[0] = lane.clock_rate
    note_gaps(lane)
    for j in range(lane.n_gaps - 1, -1, -1):
        if lane.noted_gaps[j] == -WIDE_GAP:
            lane.status = SolveStatus.UNDEFINED_EQUATIONS.value
        if lane.closing_gaps[j] > 0.0:
            first = j
    if lane.copies > 1 and first < lane.n_gaps:
        evaluate(work, work.d_switch_times, work.y, work.scratch)
        speed = lane.scratch[first] if math.isfinite(lane.scratch[first]) else 0.0
    shift_sensitivities(lane, speed)
    for j in range(lane.n_gaps):
        if lane.closing_gaps[j] > 0.0:
            lane.noted_gaps[j] = np.nan
    refresh(lane)
    if not lane.n_triggers:  # Else an event that sets a state to zero would change nothing.
        stop_at_zero(lane)
    shift_sensitivities(lane, -speed)
    if lane.clock_rate > 0.0:
        set_clock(lane, lane.clock)
    if first >= lane.n_rate_gaps:  # The outputs' switches are no reason to fail a solve.
        lane.steps_left += 1.0
        lane.switches_left -= 1.0
        if lane.switches_left < 0.0 or lane.chatter > 20.0:
            lane.overrun[0], lane.chatter = 1.0, 0.0
    return speed


@compiled
def stop_at_zero(lane: Lane) -> None:
    """A switch at zero stops a state at zero, and not just past it."""
    for i in range(lane.n_states):
        overshot = -100.0 * _OVERSHOOT * lane.noise[i] <= lane.y[i] * lane.rtol < 0.0
        if overshot and lane.y[i] == lane.y_new[i]:  # Else an event has set it.
            lane.y[i] = 0.0
    note_gaps(lane)
