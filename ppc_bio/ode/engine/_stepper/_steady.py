"""Steady states, found by letting the system run: at rest, or over one dosing interval.

Running needs no inverse of the Jacobian, so conservation laws hold by themselves. Under dosing,
equations that read the time are run over their real past, from ever further back.
"""

import math
from enum import IntEnum

import numpy as np

from ...._contract import SolveStatus
from .._schedule import Action
from .._workspace import ALL_SUSPENDED, PROTOCOL_SUSPENDED, WIDE_GAP
from ._clock import earliest, integrate_to, refresh, set_clock, shift_sensitivities
from ._doses import STEPS_PER_STOP, deliver, infuse, load_initial_values, plan_dose
from ._linking import compiled
from ._tasks import TaskKind, cancel_doses
from ._work import Lane, evaluate, work_of

_FIRST_WINDOW, _WINDOWS, _CYCLES = 100.0, 15, 3000
_MOST_EXTRAPOLATION = 1000.0
# A linear system's steady state takes one sum, and its sensitivities another.
_SUMS = 2
# The first run over the past covers this many intervals, and each further one twice as many.
_FIRST_PAST, _PASTS = 8, 10
# Until then a state has to settle to its own size, and afterwards only beside its peak.
_PATIENT_WINDOWS, _PATIENT_CYCLES = 7, 600
_NOTHING = 1e-30  # A share of a state's peak.
# A drift counts from this share of the tolerance in a window, and this many times round-off.
_LEAST_DRIFT, _ROUND_OFF_GAIN = 1e-7, 30.0


class SteadyKind(IntEnum):
    REST = 0
    CYCLE = 1


@compiled
def begin_search(lane: Lane, row: int) -> None:
    """Begin the search for a row's steady state. A dose row's dose must be the current one."""
    dosed = lane.action[row] == Action.DOSE
    lane.searching, lane.search_row, lane.cycles = True, row, 0
    lane.summing = lane.summed = False
    lane.search = SteadyKind.CYCLE.value if dosed and lane.interval > 0.0 else SteadyKind.REST.value
    lane.anchor, lane.next_slot, lane.earlier = lane.clock, np.inf, 0
    if dosed:
        shift_sensitivities(lane, lane.d_delay)
        lane.suspended[0] = ALL_SUSPENDED
        if lane.steady_state[row] == 1:
            cancel_doses(lane)
    for i in range(lane.n):
        lane.saved_y[i], lane.saved_infusion[i] = lane.y[i], lane.infusion[i]
        lane.saved_infusions[i] = lane.infusions[i]
        if dosed:
            lane.infusion[i] = lane.infusions[i] = 0.0
    if dosed:
        load_initial_values(lane)
        infuse(lane, lane.target[row], _overlap(lane) if lane.search == SteadyKind.CYCLE else 1.0)
    for i in range(lane.n):
        lane.last_y[i], lane.last_change[i], lane.flips[i] = lane.y[i], 0.0, 0.0
    lane.dose_given, lane.infusion_ended = False, lane.duration == 0.0
    if lane.search == SteadyKind.CYCLE and lane.lag >= lane.interval:
        lane.status = SolveStatus.NO_STEADY_STATE.value
    elif _runs_over_past(lane):
        _go_back(lane)
    elif lane.search == SteadyKind.REST:
        _run_with_clock_stopped(lane)


@compiled
def _runs_over_past(lane: Lane) -> bool:
    return (lane.timed != 0) & (lane.action[lane.search_row] == Action.DOSE)


@compiled
def _go_back(lane: Lane) -> None:
    """Start from the initial values, further back than last time."""
    load_initial_values(lane)
    if lane.search == SteadyKind.CYCLE:
        lane.earlier = _FIRST_PAST << lane.cycles
        set_clock(lane, lane.anchor - lane.earlier * lane.interval)
    else:
        set_clock(lane, lane.anchor - _FIRST_WINDOW * 4.0**lane.cycles)


@compiled
def _continue_from_past(lane: Lane) -> None:
    if lane.search == SteadyKind.CYCLE:
        if not _finish_interval(lane):
            return
        lane.steps_left += 0.25 * STEPS_PER_STOP
    if lane.earlier > 0:
        return
    if lane.clock < earliest(lane, lane.anchor):
        integrate_to(lane, lane.anchor)
        return
    shift_sensitivities(lane, lane.d_delay)
    lane.cycles += 1
    settled = lane.cycles > 1
    for i in range(lane.n):
        # Two runs differ by the solver's error. Twice the past squares what is left of the start.
        allowed = 100.0 * _tolerance(lane, i) * max(1.0, 1e5 * lane.rtol) + 10.0 * lane.atol[i]
        settled &= abs(lane.y[i] - lane.last_y[i]) <= allowed or _is_left_out(lane, i)
    if settled:
        _rest_on_thresholds(lane)
        _end_search(lane)
    elif lane.cycles >= _PASTS:
        lane.status = SolveStatus.NO_STEADY_STATE.value
    else:
        for i in range(lane.n):
            lane.last_y[i] = lane.y[i]
        _go_back(lane)


@compiled
def _overlap(lane: Lane) -> float:
    """How many earlier infusions still run when an interval begins."""
    if lane.duration == 0.0:
        return 0.0
    return float(math.ceil((lane.lag + lane.duration) / lane.interval * (1 - 1e-12)) - 1)


@compiled
def _run_with_clock_stopped(lane: Lane) -> None:
    """Run on with the clock stopped, ten times as long as last time."""
    window = _FIRST_WINDOW if lane.cycles == 0 else 10.0 * lane.length
    integrate_to(lane, lane.clock)
    lane.length, lane.clock_rate, lane.probe[0], lane.stale = window, 0.0, lane.clock, True
    if lane.cycles > 0:
        lane.opening_step = lane.proposal


@compiled
def continue_search(lane: Lane) -> None:
    """Take the search one stop further."""
    if _runs_over_past(lane):
        _continue_from_past(lane)
        return
    if lane.summing:
        _run_again(lane)
        return
    if lane.search == SteadyKind.CYCLE and not _finish_interval(lane):
        return
    lane.cycles += 1
    lane.steps_left += 0.25 * STEPS_PER_STOP
    settled = _first_unsettled(lane) == lane.n
    if settled and lane.search == SteadyKind.REST:
        settled = not (_drifts(lane) or _rest_on_thresholds(lane))
    elif settled:
        _rest_on_thresholds(lane)
    if settled:
        _end_search(lane)
    elif lane.cycles >= (_WINDOWS if lane.search == SteadyKind.REST else _CYCLES):
        lane.status = SolveStatus.NO_STEADY_STATE.value
    elif lane.linear and lane.search == SteadyKind.CYCLE and lane.cycles <= _SUMS:
        # A stretch of no length, in which the lanes sum their later changes side by side.
        for i in range(lane.n):
            lane.change[i] = lane.y[i] - lane.last_y[i]
        lane.summing = True
        integrate_to(lane, lane.clock)
    else:
        _run_again(lane)


@compiled
def _run_again(lane: Lane) -> None:
    """Go on from where the last changes lead."""
    factor = 0.0
    if lane.search == SteadyKind.CYCLE and not lane.summed:
        count = lane.n_states if _first_unsettled(lane) < lane.n_states else lane.n
        factor = _extrapolation(lane, count)
    for i in range(lane.n):
        change = lane.y[i] - lane.last_y[i]
        lane.flips[i] += 1.0 if change * lane.last_change[i] < 0.0 else 0.0
        extrapolated = lane.y[i] + (lane.change[i] if lane.summed else factor * change)
        # No state is extrapolated past zero.
        crosses = i < lane.n_states and (extrapolated < 0.0) != (lane.y[i] < 0.0)
        lane.y[i] = 0.1 * lane.y[i] if crosses else extrapolated
        lane.last_y[i] = lane.y[i]
        lane.last_change[i] = change if factor == 0.0 and not lane.summed else 0.0
    lane.summing = lane.summed = False
    if lane.search == SteadyKind.CYCLE:
        shift_sensitivities(lane, -lane.d_delay)
    else:
        _run_with_clock_stopped(lane)


@compiled
def _finish_interval(lane: Lane) -> bool:
    """Integrate to the interval's next stop, or apply it. True when the interval has been run."""
    overlap = _overlap(lane)
    start = np.inf if lane.dose_given else lane.lag
    end = np.inf if lane.infusion_ended else lane.lag + lane.duration - overlap * lane.interval
    first = min(start, end)
    time = lane.anchor - lane.earlier * lane.interval + min(first, lane.interval)
    if lane.clock < earliest(lane, time):
        integrate_to(lane, time)
    elif first < np.inf:
        starting = start <= end
        deliver(
            lane,
            lane.target[lane.search_row],
            starting,
            (0.0 if starting else -overlap) - lane.earlier,
        )
        lane.steps_left -= STEPS_PER_STOP
        lane.dose_given, lane.infusion_ended = (
            lane.dose_given | starting,
            (lane.infusion_ended | (not starting)),
        )
    else:
        if lane.earlier > 0:
            lane.earlier -= 1
        else:
            shift_sensitivities(lane, lane.d_delay + lane.d_interval)
            set_clock(lane, lane.anchor)
        lane.dose_given, lane.infusion_ended = False, lane.duration == 0.0
        return True
    return False


@compiled
def _is_left_out(lane: Lane, i: int) -> bool:
    """Under dosing an accumulator grows for ever, so it keeps the value that it had."""
    row = lane.search_row
    dosed = lane.action[row] == Action.DOSE
    own = lane.target[row] == (i if i < lane.n_states else i - lane.n_states)
    return dosed & (lane.accumulates[i] != 0) & (not own)


@compiled
def _tolerance(lane: Lane, i: int) -> float:
    state = i if i < lane.n_states else i - lane.n_states
    patience = _PATIENT_WINDOWS if lane.search == SteadyKind.REST or lane.timed else _PATIENT_CYCLES
    floor = _NOTHING if lane.cycles < patience and i == state and lane.atol[i] == 0.0 else 1e-3
    size = max(abs(lane.y[i]), abs(lane.y[state]))
    size += floor * max(lane.largest[i], lane.largest[state])
    return min(max(lane.rtol, 1e-9), 1e-6) * size + 1e-300


@compiled
def _first_unsettled(lane: Lane) -> int:
    """The first state that still changes, or `n`. Slow changes add up, so little is allowed."""
    for i in range(lane.n):
        change = lane.y[i] - lane.last_y[i]
        share = 1e-3 if lane.search == SteadyKind.CYCLE else min(1.0, 1e-4 * lane.length)
        allowed = share * _tolerance(lane, i)
        if lane.flips[i] >= 3.0:  # A change that keeps changing sign is the solver's own error.
            allowed = _tolerance(lane, i) + lane.atol[i]
        if lane.flips[i] >= 20.0:
            allowed += 3.0 * lane.rtol * lane.largest[i]
        if not (abs(change) <= allowed or _is_left_out(lane, i)):
            return i
    return lane.n


@compiled
def _drifts(lane: Lane) -> bool:
    """Whether a state keeps up its pace, so that a small change says nothing of how far it will go.

    Round-off in the rates moves a conserved total steadily too, and all that follows it.
    """
    work, least = work_of(lane), _LEAST_DRIFT
    evaluate(work, work.round_off, work.y, work.scratch)
    fastest = 0.0
    for i in range(lane.n_states):
        change, scale = abs(lane.y[i] - lane.last_y[i]), _tolerance(lane, i)
        onward, scatter = abs(lane.slope[i]) * lane.length, lane.scratch[i] * lane.length
        if _is_left_out(lane, i) or lane.flips[i] >= 3.0:
            continue
        if not onward > _ROUND_OFF_GAIN * scatter:
            least = max(least, _ROUND_OFF_GAIN * min(change, scatter) / scale)
        elif onward > 0.5 * change:
            fastest = max(fastest, onward / scale)
    return fastest > least


@compiled
def _rest_on_thresholds(lane: Lane) -> bool:
    """Read a steady state within its noise of a switch as on it, whichever side it came from.

    Returns whether that may have changed a rate.
    """
    if not lane.n_gaps:
        return False
    work, in_rates = work_of(lane), False
    refresh(lane)
    evaluate(work, work.noise_of_gaps, work.y, work.scratch)
    for j in range(lane.n_gaps):
        k, noise = lane.side_of_gap[j], lane.scratch[j]
        if lane.compares[j]:  # Equality makes a strict comparison false.
            side, short = 0.0, lane.sides[k] == 1.0 and noise < WIDE_GAP
        else:  # A rounding's second gap is to the whole number above.
            side, short = (
                lane.sides[k] + 1.0,
                j > 0 and lane.side_of_gap[j - 1] == k and noise < 0.1,
            )
        if short and abs(lane.noted_gaps[j]) < noise:
            lane.sides[k], in_rates = side, in_rates or j < lane.first_trigger_gap
            evaluate(work, work.gaps, work.y, work.scratch)
            for own in range(j if lane.compares[j] else j - 1, j + 1):
                lane.noted_gaps[own] = lane.scratch[own]
            refresh(lane)  # Later switches may read this one.
            evaluate(work, work.noise_of_gaps, work.y, work.scratch)
    return in_rates


@compiled
def _extrapolation(lane: Lane, count: int) -> float:
    """Aitken's extrapolation: the multiple of the last change that a geometric series has left."""
    new = old = cross = 0.0
    longest = _MOST_EXTRAPOLATION
    for i in range(count):
        if not _is_left_out(lane, i):
            change, scale = lane.y[i] - lane.last_y[i], _tolerance(lane, i)
            a, b = change / scale, lane.last_change[i] / scale
            new, old, cross = new + a * a, old + b * b, cross + a * b
            if i < lane.n_states and change * lane.y[i] < 0.0 and abs(a) > 1.0:
                longest = min(longest, -0.9 * lane.y[i] / change)  # Stop short of zero.
    ratio = cross / old
    misfit = new - ratio * cross
    if 0.1 < ratio < 1.0 and misfit <= 0.04 * (1.0 - ratio) * (1.0 - ratio) * new:
        return min(ratio / (1.0 - ratio), longest)
    return 0.0


@compiled
def _end_search(lane: Lane) -> None:
    row = lane.search_row
    for i in range(lane.n_states):  # What is still falling this far down is on its way to zero.
        if abs(lane.y[i]) < min(_NOTHING * lane.largest[i], 0.999 * abs(lane.last_y[i])):
            lane.y[i] = 0.0
    lane.searching, lane.equilibrating, lane.opening_step = False, False, 0.0
    lane.suspended[0], lane.d_jump_time = PROTOCOL_SUSPENDED, np.inf
    set_clock(lane, lane.anchor)
    if lane.action[row] != Action.DOSE:
        return
    lane.d_jump_time = lane.d_delay
    for i in range(lane.n):
        if _is_left_out(lane, i):
            lane.y[i] = lane.saved_y[i]
        elif lane.steady_state[row] == 2:
            lane.y[i] += lane.saved_y[i]
        lane.infusion[i], lane.infusions[i] = lane.saved_infusion[i], lane.saved_infusions[i]
    if lane.search == SteadyKind.CYCLE:
        overlap = _overlap(lane)
        infuse(lane, lane.target[row], overlap)
        plan_dose(lane, row, TaskKind.START_DOSE, 0.0)
        plan_dose(lane, row, TaskKind.END_INFUSION, -overlap)
    shift_sensitivities(lane, -lane.d_delay)
