"""What the stepper calls for a system with triggers, or with formulas for its doses' amounts.

These are compiled apart from it, so that other systems never wait for them. Each takes the
workspace, where `calling_lane` says which lane it is for.
"""

import numpy as np

from ...._contract import SolveStatus
from .._workspace import MAX_EVENT_TIMES, WIDE_GAP
from ._assignments import evaluate_formulas, formula
from ._clock import earliest, note_gaps, shift_sensitivities
from ._conditions import SUSPENDED
from ._doses import deliver, read_dose
from ._linking import compiled
from ._switching import change_sides, stop_at_zero
from ._tasks import TASK_KINDS, TaskKind, defer, drop_first_task
from ._triggers import log_place, run_triggers
from ._work import Lane, Work, evaluate, is_wanted, lane_of, work_of

# A state bounces off a threshold if it leaves with this share of the speed at which it came.
_LEAST_RESTITUTION = 1e-6


@compiled
def on_reset(work: Work) -> bool:
    """At a job's start, and at each reset."""
    lane = lane_of(work, work.calling_lane)
    lane.n_pending = 0
    for k in range(lane.n_timers):
        lane.timer_offsets[k] = np.nan
    for j in range(lane.n_gaps):
        lane.gap_use[j] = SUSPENDED
    for k in range(lane.n_triggers):
        lane.was_true[k], lane.d_trigger_time[k] = lane.initially_true[k], np.nan
        lane.last_fired[k], lane.early_repeats[k] = -np.inf, 0.0
    for k in range(lane.n_logged, MAX_EVENT_TIMES if is_wanted(lane.out_event_times) else 0):
        lane.out_event_times[log_place(lane, k)] = np.inf
    return True


@compiled
def on_test(work: Work) -> bool:
    run_triggers(lane_of(work, work.calling_lane), False)
    return True


@compiled
def on_goal(work: Work) -> bool:
    """At a stretch's goal, before the clock passes any switch in time there."""
    _note_trigger_times(lane_of(work, work.calling_lane))
    return True


@compiled
def _note_trigger_times(lane: Lane) -> None:
    """Give each trigger the sensitivity of its own crossing, which may tie with another's."""
    work, count = work_of(lane), lane.n_triggers
    if lane.copies == 1 or (lane.searching and not lane.equilibrating):
        return
    evaluate(work, work.d_trigger_times, work.y, work.scratch)
    for k in range(count):
        timed = not lane.searching and lane.clock >= earliest(lane, lane.scratch[k])
        lane.d_trigger_time[k] = lane.scratch[(1 if timed else 2) * count + k]


@compiled
def on_switch(work: Work) -> bool:
    """In place of `change_sides`, where a step has ended at a switch."""
    lane = lane_of(work, work.calling_lane)
    lane.clock = lane.y[-1] = lane.y_new[-1]
    lane.d_clock[0] = lane.clock_rate
    evaluate(work, work.gaps, work.y, work.old_gaps)
    evaluate(work, work.gap_speeds, work.y, work.old_speeds)
    for k in range(lane.n_sides):
        lane.old_sides[k] = lane.sides[k]
    for j in range(lane.n_gaps):
        lane.noted_gaps[j] = np.nan if lane.closing_gaps[j] > 0.0 else 0.0
    _note_trigger_times(lane)
    speed = change_sides(lane)
    if run_triggers(lane, True) and _bounce(lane, speed):
        # Steps far longer than the next flight would take all of it for noise.
        lane.opening_step = min(lane.opening_step, 2.0 * lane.elapsed)
        lane.d_jump_time = speed
        run_triggers(lane, False)
    stop_at_zero(lane)
    return True


@compiled
def _bounce(lane: Lane, speed: float) -> bool:
    """Return to the old side of each switch from which an event has turned the states back.

    Left to the search for switches, a bounce within the noise would be missed, and with it
    the next crossing.
    """
    work, bounced = work_of(lane), False
    for j in range(lane.n_rate_gaps):
        k = lane.side_of_gap[j]
        side = lane.sides[k]
        if lane.closing_gaps[j] > 0.0 and side != lane.old_sides[k]:
            lane.sides[k], lane.d_clock[0] = lane.old_sides[k], lane.clock_rate
            evaluate(work, work.gaps, work.y, work.scratch)
            turned = 2.0 * lane.old_gaps[j] <= lane.scratch[j] < WIDE_GAP
            evaluate(work, work.gap_speeds, work.y, work.scratch)
            turned &= lane.scratch[j] > _LEAST_RESTITUTION * abs(lane.old_speeds[j])
            lane.sides[k] = side
            if turned:
                shift_sensitivities(lane, speed)
                lane.sides[k], bounced = lane.old_sides[k], True
                note_gaps(lane)
                shift_sensitivities(lane, -speed)
    return bounced


@compiled
def on_formula_dose(work: Work) -> bool:
    """Do the first task, which belongs to a dose whose amount is a formula.

    Each repeat is decided at its own time. The amount then travels with its start and its end.
    """
    lane = lane_of(work, work.calling_lane)
    code, repeat = int(lane.task_code[0]), lane.task_repeat[0]
    row, task = code // TASK_KINDS, code % TASK_KINDS
    amount, d_amount = lane.task_amount[0], lane.task_d_amount[0]
    drop_first_task(lane)
    deciding = task == TaskKind.ROW or task == TaskKind.DECIDE_DOSE
    if deciding:
        amount, d_amount = _decide(lane, row, repeat)
    if lane.status != SolveStatus.OK:
        return True
    if not read_dose(lane, row, amount, d_amount):
        lane.status = SolveStatus.INVALID_INPUT.value
    elif lane.n_tasks + 2 > lane.most_tasks:
        lane.status = SolveStatus.STEP_LIMIT.value
    elif task == TaskKind.END_INFUSION:
        deliver(lane, lane.target[row], False, repeat)
    else:
        time = lane.anchor + lane.lag + repeat * lane.interval
        lane.task_amount[lane.n_tasks], lane.task_d_amount[lane.n_tasks] = amount, d_amount
        if deciding:
            defer(lane, time, row, TaskKind.START_DOSE, repeat)
            if repeat + 1.0 < lane.count[row]:
                time = lane.anchor + (repeat + 1.0) * lane.interval
                defer(lane, time, row, TaskKind.DECIDE_DOSE, repeat + 1.0)
        else:
            deliver(lane, lane.target[row], True, repeat)
            if lane.duration > 0.0:
                defer(lane, time + lane.duration, row, TaskKind.END_INFUSION, repeat)
    return True


@compiled
def _decide(lane: Lane, row: int, repeat: float) -> tuple[float, float]:
    """A dose's amount and its sensitivity, once the events of this instant have happened."""
    if lane.n_triggers:
        lane.suspended[0] = 0.0
        run_triggers(lane, False)
    read_dose(lane, row, 0.0, 0.0)
    speed = lane.d_delay + repeat * lane.d_interval
    shift_sensitivities(lane, speed)
    evaluate_formulas(lane, speed)
    decided = formula(lane, lane.first_amount + lane.amount_formula[row])
    shift_sensitivities(lane, -speed)
    return decided


ENTRY_POINTS = (on_reset, on_test, on_goal, on_switch, on_formula_dose)
