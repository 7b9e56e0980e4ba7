"""The main loop: serve the lanes that have stopped, and step the others."""

import numpy as np

from ...._contract import SolveStatus
from ._clock import aim_at_slot, earliest, follow, set_clock
from ._control import NOISE, adopt, judge, land, open_stretch
from ._explicit import explicit_polynomial, explicit_step
from ._lanes import Mask, first_member, members, smaller, spread, where
from ._linking import compiled
from ._parking import fill_lanes, ready_lanes
from ._record import record_step
from ._rosenbrock import rosenbrock_polynomial, rosenbrock_step
from ._rows import serve
from ._work import Lane, Work, evaluate, lane_of

# Equations that vary smoothly with time are looked at in at least this many steps.
_FORCED_STEPS = 50.0
# This many steps in a row too short to move the clock end a solve.
_MOST_STALLS = 60.0


@compiled
def resume(work: Work) -> bool:
    """Take up to `budget` steps, and say whether every job is done."""
    work.relative_noise[0] = NOISE * work.rtol
    for _ in range(work.budget):
        waiting = members(
            ~work.running if work.next_job < work.n_jobs else work.busy & ~work.running
        )
        while waiting:
            serve(lane_of(work, first_member(waiting)))
            waiting &= waiting - 1
        if not (members(work.running) or work.parked):
            return True
        if members(work.fresh):
            _start_stretches(work)
        if fill_lanes(work):
            _step(work, ready_lanes(work), work.stepping_stiff != 0)
    return False


@compiled
def _start_stretches(work: Work) -> None:
    fresh = work.fresh
    if work.switching or members(fresh & work.stale):
        evaluate(work, work.prepare, work.y, work.spare)
        work.stale &= ~fresh
    lanes = members(fresh & (work.pace > 0.0)) if work.switching else 0
    while lanes:
        _stop_at_switch(lane_of(work, first_member(lanes)))
        lanes &= lanes - 1
    work.elapsed = where(fresh, 0.0, work.elapsed)
    work.y[-1] = where(fresh, work.clock, work.y[-1])
    work.step = spread(0.0)
    for i in range(work.n):
        work.ahead[i] = work.y[i]
    land(work)
    adopt(work, fresh)
    open_stretch(work, fresh)
    work.fresh &= ~fresh


@compiled
def _stop_at_switch(lane: Lane) -> None:
    switch = lane.spare[0]
    if lane.goal >= earliest(lane, switch):
        lane.switch_slope = lane.spare[1] if lane.copies > 1 else 0.0
        if switch < earliest(lane, lane.goal):
            lane.goal, lane.length = switch, switch - lane.clock
            lane.cutoff = min(lane.cutoff, earliest(lane, switch))
            if not lane.searching:
                aim_at_slot(lane)


@compiled
def _step(work: Work, active: Mask, stiff: bool) -> None:
    step, remaining = work.proposal, work.length - work.elapsed
    if work.forced:
        step = where(work.pace * work.span > 0.0, smaller(step, work.span / _FORCED_STEPS), step)
    last = 1.05 * step >= remaining
    work.step = where(last, remaining, step)
    if stiff:
        rosenbrock_step(work)
    else:
        explicit_step(work)
    land(work)
    if stiff:
        rosenbrock_polynomial(work)
    else:
        explicit_polynomial(work)
    accepted = judge(work, active, stiff)
    record_step(work, accepted, last)
    adopt(work, accepted)
    work.elapsed += where(accepted, work.step, 0.0)
    work.y[-1] = where(accepted, work.clock + work.elapsed * work.pace, work.y[-1])

    stuck = (work.stalls > _MOST_STALLS) | (~accepted & (work.step == 0.0))
    failed = active & (stuck | (smaller(work.steps_left, work.pieces_left) < 0.0))
    stopped = members((accepted & last) | failed)
    while stopped:
        k = first_member(stopped)
        stopped &= stopped - 1
        lane = lane_of(work, k)
        lane.running = False
        if members(failed) >> k & 1:
            _fail(lane)
        else:
            speed = lane.switch_slope
            lane.clock = lane.goal
            follow(lane, speed)
            set_clock(lane, lane.goal)
            follow(lane, -speed)
        lane.switch_slope = 0.0


@compiled
def _fail(lane: Lane) -> None:
    """Say why a lane cannot go on."""
    status = SolveStatus.STEP_LIMIT
    if min(lane.steps_left, lane.pieces_left) >= 0.0:
        if lane.undefined:
            status = SolveStatus.UNDEFINED_EQUATIONS
        for i in range(lane.n_states):
            size, largest = abs(lane.y[i]), lane.largest[i]
            racing = abs(lane.slope[i]) * lane.elapsed > 1e8 * largest
            if 0.0 < largest <= size < np.inf and (racing or size > 1e100):
                status = SolveStatus.BLOW_UP
                break
            if racing:  # The slope is infinite at a finite state.
                status = SolveStatus.UNDEFINED_EQUATIONS
    if lane.searching and status != SolveStatus.UNDEFINED_EQUATIONS:
        status = SolveStatus.NO_STEADY_STATE
    lane.status = status.value
    lane.clock = lane.anchor if lane.searching else lane.y[-1]
