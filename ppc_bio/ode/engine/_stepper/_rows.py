"""One lane's way through its jobs and their rows, between the stretches that the stepper solves."""

import math

import numpy as np

from ...._contract import SolveStatus
from .._schedule import Action, Delivery, Field
from .._workspace import LANES, NOISE, PROTOCOL_SUSPENDED
from ._assignments import assign, note_jump, set_value
from ._clock import aim_at_slot, earliest, integrate_to, set_clock, shift_sensitivities
from ._doses import (
    STEPS_PER_STOP,
    deliver,
    load_initial_values,
    load_inputs,
    plan_dose,
    read_dose,
    read_field,
)
from ._lanes import first_member
from ._linking import compiled
from ._results import close_results, open_results
from ._steady import begin_search, continue_search
from ._tasks import TASK_KINDS, TaskKind, defer, drop_first_task, next_task_time
from ._work import Lane, call_for

_INVALID = SolveStatus.INVALID_INPUT.value
_PIECES_PER_STEP = 4.0


@compiled
def run_schedule(lane: Lane) -> None:
    """Do all that needs no solving, until the lane has a stretch to solve or no job is left."""
    while not lane.running:
        if not lane.busy:
            if lane.next_job == lane.n_jobs:
                return
            _take_job(lane)
        elif lane.status != SolveStatus.OK or lane.row >= lane.last_row:
            close_results(lane)
            lane.busy, lane.used_stores = False, lane.used_stores & ~lane.store_bit
        elif lane.searching:
            continue_search(lane)
        elif lane.clock >= earliest(lane, next_task_time(lane)):
            _do_task(lane)
        else:
            _do_row(lane)


@compiled
def _take_job(lane: Lane) -> None:
    solve, direction = lane.next_job // lane.n_directions, lane.next_job % lane.n_directions
    lane.next_job += 1
    store = first_member(~lane.used_stores)
    lane.store, lane.store_bit = (
        (store // LANES * lane.store_rows * LANES + store % LANES),
        1 << store,
    )
    lane.used_stores |= lane.store_bit
    individual = lane.individual = solve % lane.n_individuals
    lane.result_index = solve // lane.n_individuals * lane.n_directions + direction
    lane.first_input, lane.direction = solve * lane.n_inputs, lane.directions[direction]
    # Sensitivities are per relative change of an input, which puts them on the states' scales.
    size = abs(lane.inputs[lane.first_input + lane.direction]) if lane.direction >= 0 else 1.0
    lane.seed = size if size > 1e-100 else 1.0
    lane.inverse_seed = 1.0 / lane.seed
    lane.busy, lane.stale, lane.searching, lane.status = True, True, False, SolveStatus.OK.value
    lane.row, lane.last_row = lane.first_row[individual], lane.stop_row[individual]
    lane.span, lane.time_scale = lane.spans[individual], abs(lane.start_time[individual])
    lane.time_floor[0], lane.n_logged = max(max(lane.time_scale, 1e-3 * lane.span), 1e-100), 0
    lane.steps_left, lane.pieces_left = lane.max_steps, _PIECES_PER_STEP * lane.max_steps
    lane.relative_noise[0] = NOISE * lane.rtol
    lane.switches_left, lane.overrun[0], lane.chatter = lane.max_steps, 0.0, 0.0
    lane.noisy, lane.far_decay, lane.decay_limited, lane.unchecked_steps = False, False, False, 0.0
    for k in range(lane.n_inputs):
        if not math.isfinite(lane.inputs[lane.first_input + k]):
            lane.status = _INVALID
    load_inputs(lane, lane.n_states, lane.n_params, lane.params)
    _reset(lane, lane.start_time[individual])
    open_results(lane)


@compiled
def _reset(lane: Lane, time: float) -> None:
    load_initial_values(lane)
    lane.n_tasks, lane.overall, lane.opening_step = 0, 0.0, 0.0
    for i in range(lane.n):
        lane.largest[i] = lane.infusion[i] = lane.infusions[i] = 0.0
        lane.abs_area[i] = lane.decay_rate[i] = lane.noise[i] = lane.vanished[i] = 0.0
    lane.underflowed, lane.unwatched = False, 0.0
    for j in range(lane.n_gaps):
        lane.noted_gaps[j] = np.nan
    set_clock(lane, time)
    lane.next_firing, lane.d_jump_time, lane.suspended[0] = np.inf, np.inf, PROTOCOL_SUSPENDED
    lane.dosed = lane.equilibrating = lane.from_switch = False
    if lane.n_triggers:
        call_for(lane, lane.on_reset)


@compiled
def _do_row(lane: Lane) -> None:
    row = lane.row
    action, time = lane.action[row], lane.time[row]
    if action == Action.SET:
        value, sensitivity = read_field(lane, row, Field.AMOUNT)
        set_value(lane, lane.n_states + lane.target[row], value, sensitivity)
        lane.status = lane.status if math.isfinite(value) else _INVALID
    elif action == Action.RESET:
        _reset(lane, time)
    elif action == Action.OBSERVE or lane.clock < earliest(lane, time):
        if not _test_triggers(lane, 0.0):
            return
        due = min(next_task_time(lane), lane.next_firing if lane.n_triggers else np.inf)
        # One stretch takes in a whole run of output slots, and goes on to the row after them.
        after = min(lane.run_end[row], lane.last_row)
        following = lane.action[after] if after < lane.last_row else Action.RESET.value
        timed = (following != Action.SET) & (following != Action.RESET)
        lane.stretch_row, lane.cutoff = after, earliest(lane, due)
        integrate_to(lane, min(lane.time[after if timed else after - 1], due))
        aim_at_slot(lane)
        while row < after and lane.time[row] <= lane.clock:
            row += 1
        lane.first_slot = lane.time[row] if row < after else np.inf
        return
    elif action == Action.EQUILIBRATE:
        lane.equilibrating = True
        if _test_triggers(lane, PROTOCOL_SUSPENDED):
            begin_search(lane, row)
    elif action == Action.ADVANCE:
        _test_triggers(lane, 0.0)
    else:
        delay = read_field(lane, row, Field.DELAY)[0]
        defer(lane, time + delay, row, TaskKind.ROW, 0.0)
        lane.status = lane.status if delay >= 0.0 else _INVALID
    lane.row += 1
    lane.steps_left += STEPS_PER_STOP
    lane.pieces_left += STEPS_PER_STOP


@compiled
def _do_task(lane: Lane) -> None:
    code, repeat = int(lane.task_code[0]), lane.task_repeat[0]
    row, task = code // TASK_KINDS, code % TASK_KINDS
    dosing = lane.action[row] == Action.DOSE
    if dosing and not lane.dosed and not _test_triggers(lane, lane.suspended[0]):
        return
    if lane.amount_formula[row] >= 0:
        call_for(lane, lane.on_formula_dose)
        return
    drop_first_task(lane)
    if not dosing:
        speed = read_field(lane, row, Field.DELAY)[1]
        shift_sensitivities(lane, speed)
        assign(lane, lane.target[row], speed)
        shift_sensitivities(lane, -speed)
        note_jump(lane, speed)
    elif not read_dose(lane, row, 1.0, 0.0):
        lane.status = _INVALID
    elif task != TaskKind.ROW:
        starting = task == TaskKind.START_DOSE
        deliver(lane, lane.target[row], starting, repeat)
        plan_dose(
            lane, row, TaskKind.START_DOSE if starting else TaskKind.END_INFUSION, repeat + 1.0
        )
    elif lane.steady_state[row] == 0:
        plan_dose(lane, row, TaskKind.START_DOSE, 0.0)
        plan_dose(lane, row, TaskKind.END_INFUSION, 0.0)
    elif lane.interval > 0.0 or (lane.amount == 0.0 and lane.delivery[row] == Delivery.RATE):
        begin_search(lane, row)
    else:
        lane.status = _INVALID


@compiled
def _test_triggers(lane: Lane, suspended: float) -> bool:
    """Execute the events of this instant, and say whether the solve goes on."""
    if lane.n_triggers:
        lane.suspended[0] = suspended
        call_for(lane, lane.on_test)
    return lane.status == SolveStatus.OK
