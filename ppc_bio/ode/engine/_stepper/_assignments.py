"""Giving states and parameters new values."""

import numpy as np

from ._linking import compiled
from ._work import Lane, evaluate, work_of


@compiled
def set_value(lane: Lane, target: int, value: float, sensitivity: float) -> None:
    """Change a state or, counting on from the states, a parameter."""
    is_state = target < lane.n_states
    values = lane.y + target if is_state else lane.params + (target - lane.n_states)
    values[0] = value
    if lane.copies > 1:
        values[lane.n_states if is_state else lane.n_params] = sensitivity
    lane.stale = lane.stale or not is_state


@compiled
def evaluate_formulas(lane: Lane, speed: float) -> None:
    """Compute all that `formula` reads, at a time whose sensitivity is `speed`."""
    work = work_of(lane)
    lane.y[-1], lane.d_clock[0] = lane.clock, 0.0 if lane.searching else speed
    evaluate(work, work.assign, work.y, work.scratch)


@compiled
def formula(lane: Lane, k: int) -> tuple[float, float]:
    """An assigned value, an amount, a delay or a priority, and its sensitivity."""
    return lane.scratch[k], lane.scratch[lane.n_assigned + k] if lane.copies > 1 else 0.0


@compiled
def assign(lane: Lane, number: int, speed: float) -> None:
    evaluate_formulas(lane, speed)
    for k in range(lane.assignment_start[number], lane.assignment_start[number + 1]):
        value, sensitivity = formula(lane, k)
        set_value(lane, lane.assignment_target[k], value, sensitivity)


@compiled
def note_jump(lane: Lane, speed: float) -> None:
    """Keep the sensitivity of a scheduled jump's time, for any event that the jump triggers.

    It is infinite before the instant's first jump, and NaN if two jumps disagree.
    """
    agrees = lane.d_jump_time == np.inf or abs(speed - lane.d_jump_time) <= 1e-9 * abs(speed)
    lane.d_jump_time = speed if agrees else np.nan
