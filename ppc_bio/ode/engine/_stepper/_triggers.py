"""Test the triggers' conditions, queue the firings, and execute those that are due.

`pending` holds the queued firings, oldest first. Each has its time, that time's sensitivity, its
trigger, and the values held for it, each followed by its sensitivity.
"""

import math

import numpy as np

from ...._contract import SolveStatus
from .._workspace import ALL_SUSPENDED, FIRING_HEAD, MAX_EVENT_TIMES
from ._assignments import assign, evaluate_formulas, formula, set_value
from ._clock import earliest, shift_sensitivities
from ._conditions import evaluate_conditions
from ._linking import compiled
from ._work import Lane, is_wanted

_TIME, _D_TIME, _TRIGGER = range(FIRING_HEAD)
_ENDLESS = SolveStatus.ENDLESS_EVENTS.value
_UNDEFINED = SolveStatus.UNDEFINED_EQUATIONS.value
# A cascade at one instant is endless after this many executions, and this many for each trigger.
_LONGEST_CASCADE, _CASCADE_PER_TRIGGER = 2000, 10
# Firings of one trigger that are closer than this share of the time are accumulating (Zeno).
_TOO_SOON = 1e-9
_MOST_EARLY_REPEATS, _MOST_CHATTER = 2.0, 20.0


@compiled
def run_triggers(lane: Lane, crossed: bool) -> int:
    """Test and execute until nothing is due, and return the number of executions.

    `crossed` says that the lane has just crossed a switch on its states.
    """
    if lane.suspended[0] == ALL_SUSPENDED:
        return 0
    speed, executed = 0.0 if lane.d_jump_time == np.inf else lane.d_jump_time, 0
    while lane.status == SolveStatus.OK:
        _test_conditions(lane, speed, crossed and executed == 0)
        place = _next_due(lane)
        if place < 0 or lane.status != SolveStatus.OK:
            break
        speed = _execute(lane, place)
        executed += 1
        if executed > _LONGEST_CASCADE + _CASCADE_PER_TRIGGER * lane.n_triggers:
            lane.status = _ENDLESS
    lane.next_firing, lane.dosed = np.inf, False
    for place in range(lane.n_pending):
        lane.next_firing = min(lane.next_firing, _firing(lane, place)[_TIME])
    if lane.suspended[0] == 0.0:
        lane.d_jump_time = np.inf
    return executed


@compiled
def _firing(lane: Lane, place: int) -> Lane:
    return lane.pending + place * lane.firing_rows


@compiled
def _remove(lane: Lane, place: int) -> None:
    lane.n_pending -= 1
    for k in range(place * lane.firing_rows, lane.n_pending * lane.firing_rows):
        lane.pending[k] = lane.pending[k + lane.firing_rows]


@compiled
def _test_conditions(lane: Lane, speed: float, crossed: bool) -> None:
    evaluate_conditions(lane)
    for k in range(lane.n_triggers):
        truth, own_speed = lane.truth[k], lane.d_trigger_time[k]
        lane.d_trigger_time[k] = np.nan
        if math.isnan(truth):
            lane.status = _UNDEFINED
        elif truth >= 0.0 and truth != lane.was_true[k] and lane.status == SolveStatus.OK:
            lane.was_true[k] = truth
            if truth > 0.0:
                _queue(lane, k, speed if math.isnan(own_speed) else own_speed)
                _detect_zeno(lane, k, crossed)
            elif not lane.persistent[k]:
                for place in range(lane.n_pending - 1, -1, -1):
                    if _firing(lane, place)[_TRIGGER] == k:
                        _remove(lane, place)


@compiled
def _detect_zeno(lane: Lane, k: int, crossed: bool) -> None:
    """Past the resolution of the clock, the trigger would stop firing and the solve go wrong."""
    if lane.searching:
        return
    since, lane.last_fired[k] = lane.clock - lane.last_fired[k], lane.clock
    too_soon = since <= _TOO_SOON * max(abs(lane.clock), lane.time_floor[0])
    if since > 0.0:
        lane.early_repeats[k] = lane.early_repeats[k] + 1.0 if too_soon else 0.0
    chatters = crossed and (too_soon or lane.chatter > _MOST_CHATTER)
    if chatters or lane.early_repeats[k] > _MOST_EARLY_REPEATS:
        lane.status = _ENDLESS


@compiled
def _queue(lane: Lane, k: int, speed: float) -> None:
    held = lane.first_trigger_assignment + 2 * k
    first, stop = lane.assignment_start[held], lane.assignment_start[held + 1]
    delay = d_delay = 0.0
    if lane.n_pending == lane.most_pending:
        lane.status = SolveStatus.STEP_LIMIT.value if lane.delayed[k] else _ENDLESS
        return
    firing = _firing(lane, lane.n_pending)
    if stop > first or lane.delayed[k]:
        shift_sensitivities(lane, speed)
        evaluate_formulas(lane, speed)
        delay, d_delay = formula(lane, lane.first_delay + k)
        for j in range(stop - first):
            firing[FIRING_HEAD + 2 * j], firing[FIRING_HEAD + 2 * j + 1] = formula(lane, first + j)
        shift_sensitivities(lane, -speed)
    firing[_TIME], firing[_D_TIME], firing[_TRIGGER] = lane.clock + delay, speed + d_delay, k
    lane.n_pending += delay < np.inf
    if not delay >= 0.0:
        lane.status = SolveStatus.INVALID_INPUT.value
    elif delay > 0.0 and lane.equilibrating:
        lane.status = SolveStatus.NO_STEADY_STATE.value


@compiled
def _next_due(lane: Lane) -> int:
    """The place of the due firing of highest priority, the oldest at a tie, or -1."""
    best, highest, evaluated = -1, -np.inf, False
    for place in range(lane.n_pending):
        firing = _firing(lane, place)
        if lane.clock < earliest(lane, firing[_TIME]):
            continue
        if not lane.prioritised:
            return place
        if not evaluated:
            evaluate_formulas(lane, 0.0)
            evaluated = True
        priority = formula(lane, lane.first_delay + lane.n_triggers + int(firing[_TRIGGER]))[0]
        if math.isnan(priority):
            lane.status = _UNDEFINED
        if best < 0 or priority > highest:
            best, highest = place, priority
    return best


@compiled
def _execute(lane: Lane, place: int) -> float:
    """Apply a firing, and return the sensitivity of its time."""
    firing = _firing(lane, place)
    speed, held = firing[_D_TIME], lane.first_trigger_assignment + 2 * int(firing[_TRIGGER])
    first, starts = lane.assignment_start[held], lane.assignment_start
    shift_sensitivities(lane, speed)
    for j in range(starts[held + 1] - first):
        values = firing + (FIRING_HEAD + 2 * j)
        set_value(lane, lane.assignment_target[first + j], values[0], values[1])
    if starts[held + 2] > starts[held + 1]:
        assign(lane, held + 1, speed)
    shift_sensitivities(lane, -speed)
    for j in range(first, starts[held + 2]):
        target = lane.assignment_target[j]
        if math.isnan(
            lane.y[target] if target < lane.n_states else lane.params[target - lane.n_states]
        ):
            lane.status = _UNDEFINED
    _remove(lane, place)
    _log(lane)
    return speed


@compiled
def log_place(lane: Lane, k: int) -> int:
    """Where a job's `k`th event time goes."""
    return (lane.result_index * MAX_EVENT_TIMES + k) * lane.n_individuals + lane.individual


@compiled
def _log(lane: Lane) -> None:
    times, count = lane.out_event_times, lane.n_logged
    if not is_wanted(times) or lane.equilibrating or count == MAX_EVENT_TIMES:
        return
    if count == 0 or times[log_place(lane, count - 1)] != lane.clock:
        times[log_place(lane, count)] = lane.clock
        lane.n_logged += 1
