"""A lane's clock, its next stop, and the sensitivities' jump at a stop whose time varies."""

import numpy as np

from ._lanes import Lanes, where
from ._linking import compiled, inlined
from ._work import Lane, Work, evaluate, work_of

# Times that differ by this share of their size are the same time.
SAME_TIME = 1e-12


@compiled
def earliest(lane: Lane, time: float) -> float:
    """The earliest reading of the clock that counts as `time`."""
    return time - SAME_TIME * max(abs(time), lane.time_scale) if time < np.inf else time


@compiled
def shortest_step(work: Work) -> Lanes:
    """Nothing briefer is looked for, since the clock could not place it."""
    on_clock = 4e-16 * work.reads_time * abs(work.y[-1]) * work.clock_rate
    return on_clock + 1e-14 * work.elapsed + 1e-40 * work.length


@compiled
def set_clock(lane: Lane, time: float) -> None:
    lane.clock = time
    lane.probe[0] = time + SAME_TIME * max(abs(time), lane.time_floor[0])
    lane.stale = lane.stale or lane.switching != 0


@compiled
def integrate_to(lane: Lane, goal: float) -> None:
    """Start a stretch, which ends at `goal` or at a switch before it."""
    lane.goal, lane.length, lane.clock_rate = goal, max(goal - lane.clock, 0.0), 1.0
    lane.running = lane.fresh = True
    lane.first_slot = np.inf


@compiled
def aim_at_slot(lane: Lane) -> None:
    """Note the time of the lane's next output slot, if this stretch may write it."""
    time = lane.time[lane.row] if lane.row < lane.stretch_row else np.inf
    lane.next_slot = time if time < lane.cutoff else np.inf


@compiled
def note_gaps(lane: Lane) -> None:
    """Note how far the lane is from each switch, so that a stop's effect on it can be seen."""
    if lane.n_gaps:
        work = work_of(lane)
        evaluate(work, work.gaps, work.y, work.scratch)
        for j in range(lane.n_gaps):
            lane.noted_gaps[j] = lane.scratch[j]


@compiled
def choose_sides(work: Work) -> None:
    """Put the `settling` lanes on the right side of each switch that a stop has moved them on."""
    if work.n_gaps:
        evaluate(work, work.settle, work.y, work.scratch)
        for k in range(work.n_sides):
            work.sides[k] = where(work.settling, work.scratch[k], work.sides[k])
        evaluate(work, work.gaps, work.y, work.scratch)
        for j in range(work.n_gaps):
            work.noted_gaps[j] = where(work.settling, work.scratch[j], work.noted_gaps[j])
    work.settling &= ~work.settling


@compiled
def refresh(lane: Lane) -> None:
    """Bring what the equations read up to date with the lane's clock, parameters and states."""
    work = work_of(lane)
    lane.y[-1], lane.settling = lane.clock, True
    if lane.stale:
        evaluate(work, work.prepare, work.y, work.scratch)
    choose_sides(work)


@inlined
def shift_sensitivities(lane: Lane, speed: float) -> None:
    """Add `speed` times the rates to the sensitivities.

    A discontinuity whose time has the sensitivity `speed` sits between a call with `speed` and one
    with `-speed`. Together they are the jump condition of a hybrid system's sensitivities.
    """
    if speed != 0.0:
        _add_rates(lane, speed)


@compiled
def _add_rates(lane: Lane, speed: float) -> None:
    work, n = work_of(lane), lane.n_states
    refresh(lane)
    evaluate(work, work.rates, work.y, work.scratch)
    for i in range(n):
        lane.y[n + i] += speed * lane.scratch[i]
