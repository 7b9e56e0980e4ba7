"""Reading a row's numbers, and giving its doses. A name that starts with `d_` is a sensitivity."""

import math

from .._schedule import Delivery, Field
from ._assignments import note_jump
from ._clock import SAME_TIME, shift_sensitivities
from ._linking import compiled
from ._tasks import TaskKind, defer
from ._work import Lane

_FIELDS = len(Field)
# Each dose raises the step limit by this much, so that it suits any number of doses.
STEPS_PER_STOP = 200.0
# A negative initial value of less than one molecule, in moles, is another solver's round-off.
_RESIDUE = 1e-24


@compiled
def read_field(lane: Lane, row: int, field: Field) -> tuple[float, float]:
    """A field's value and sensitivity."""
    value, source = lane.values[row * _FIELDS + field], lane.sources[row * _FIELDS + field]
    if source < 0:
        return value, 0.0
    sensitivity = value * lane.seed if source == lane.direction else 0.0
    return value * lane.inputs[lane.first_input + source], sensitivity


@compiled
def read_dose(lane: Lane, row: int, factor: float, d_factor: float) -> bool:
    """Load a row's dose, times `factor`, as the current dose. False if a number is invalid."""
    amount, d_amount = read_field(lane, row, Field.AMOUNT)
    amount, d_amount = amount * factor, d_amount * factor + amount * d_factor
    share, d_share = read_field(lane, row, Field.BIOAVAILABILITY)
    delay, lane.d_delay = read_field(lane, row, Field.DELAY)
    lane.lag, lane.d_lag = read_field(lane, row, Field.LAG)
    lane.interval, lane.d_interval = read_field(lane, row, Field.INTERVAL)
    lane.anchor = lane.time[row] + delay
    lane.amount, lane.d_amount = amount * share, d_amount * share + amount * d_share
    valid = (amount >= 0.0) & (share >= 0.0) & (lane.lag >= 0.0) & (lane.interval >= 0.0)
    rate = d_rate = duration = d_duration = 0.0
    if lane.delivery[row] == Delivery.RATE:
        rate, d_rate = read_field(lane, row, Field.RATE)
        valid &= (rate > 0.0) | ((rate == 0.0) & (amount == 0.0))
        if rate > 0.0:
            duration = lane.amount / rate
            d_duration = (lane.d_amount - duration * d_rate) / rate
    elif lane.delivery[row] == Delivery.DURATION:
        duration, d_duration = read_field(lane, row, Field.DURATION)
        valid &= duration >= 0.0
        if duration > 0.0:
            rate = lane.amount / duration
            d_rate = (lane.d_amount - rate * d_duration) / duration
    # The clock cannot time a briefer infusion, so it is a bolus.
    latest = abs(lane.anchor) + lane.time_scale + lane.lag + lane.count[row] * lane.interval
    lane.duration = duration if duration > 1e3 * SAME_TIME * latest else 0.0
    lane.rate, lane.d_rate, lane.d_duration = rate, d_rate, d_duration
    valid &= (lane.count[row] <= 1) | (lane.interval > 0.0)
    return valid & math.isfinite(lane.amount + rate + duration + lane.lag + lane.interval)


@compiled
def infuse(lane: Lane, state: int, count: float) -> None:
    """Start `count` infusions of the current dose, or end them if it is negative."""
    lane.infusions[state] += count
    # When the last one ends, no round-off stays behind.
    running = lane.infusions[state] > 0.0
    lane.infusion[state] = lane.infusion[state] + count * lane.rate if running else 0.0
    if lane.copies > 1:
        sensitivity = state + lane.n_states
        lane.infusion[sensitivity] = (
            lane.infusion[sensitivity] + count * lane.d_rate if running else 0.0
        )


@compiled
def deliver(lane: Lane, state: int, starting: bool, repeat: float) -> None:
    """Start or end the current dose, `repeat` intervals after its first."""
    speed = lane.d_delay + lane.d_lag + repeat * lane.d_interval
    speed += 0.0 if starting else lane.d_duration
    shift_sensitivities(lane, speed)
    if lane.duration > 0.0:
        infuse(lane, state, 1.0 if starting else -1.0)
    else:
        note_jump(lane, speed)
        lane.y[state] += lane.amount
        if lane.copies > 1:
            lane.y[state + lane.n_states] += lane.d_amount
    shift_sensitivities(lane, -speed)
    lane.dosed = True
    lane.steps_left += STEPS_PER_STOP
    lane.pieces_left += STEPS_PER_STOP


@compiled
def plan_dose(lane: Lane, row: int, task: TaskKind, repeat: float) -> None:
    """Defer the start or the end of one repeat of the current dose, if it has one."""
    ending = task == TaskKind.END_INFUSION
    if repeat < lane.count[row] and not (ending and lane.duration == 0.0):
        start = lane.anchor + lane.lag + repeat * lane.interval
        defer(lane, start + lane.duration if ending else start, row, task, repeat)


@compiled
def load_initial_values(lane: Lane) -> None:
    load_inputs(lane, 0, lane.n_states, lane.y)
    for i in range(lane.n_states):
        if -_RESIDUE < lane.y[i] < 0.0:
            lane.y[i] = 0.0


@compiled
def load_inputs(lane: Lane, first: int, count: int, into: Lane) -> None:
    """Copy some of the job's inputs, followed by their sensitivities."""
    for k in range(count):
        into[k] = lane.inputs[lane.first_input + first + k]
        if lane.copies > 1:
            into[count + k] = lane.seed if first + k == lane.direction else 0.0
