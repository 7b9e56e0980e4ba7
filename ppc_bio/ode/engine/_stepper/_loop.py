"""The main loop: run the schedule of the lanes that have stopped, and step the others."""

import numpy as np

from ...._contract import SolveStatus
from .._workspace import LANES
from ._clock import aim_at_slot, choose_sides, earliest, note_gaps, set_clock, shift_sensitivities
from ._control import advance, control_error, evaluate_endpoint, open_stretch
from ._decay import note_decays, plan_decays
from ._explicit import explicit_polynomial, explicit_step
from ._lanes import Mask, count_members, first_member, members, smaller, spread, where
from ._linking import compiled, inlined
from ._queue import fill_lanes, ready_lanes
from ._results import record_step
from ._rosenbrock import rosenbrock_polynomial, rosenbrock_step
from ._rows import run_schedule
from ._startup import note_growth
from ._switching import change_sides, cut_at_switch
from ._underflow import could_grow_back, note_underflow
from ._work import Lane, Work, call, call_for, evaluate, lane_of

# This many switches in a row at one instant end a solve.
_MOST_CHATTER = 50.0
# This many steps in a row too short to move the clock end a solve.
_MOST_STALLS = 60.0


@compiled
def resume(work: Work) -> bool:
    """Take up to `budget` steps, and say whether every job is done."""
    crossed = False
    for _ in range(work.budget):
        waiting = members(
            ~work.running if work.next_job < work.n_jobs else work.busy & ~work.running
        )
        while waiting:
            run_schedule(lane_of(work, first_member(waiting)))
            waiting &= waiting - 1
        if not (members(work.running) or work.queued):
            return True
        if crossed and _crowd_wants_steps(work):
            stepping, crossed = ready_lanes(work) & ~work.fresh, False
        else:
            crossed = _begin_stretches(work)
            if crossed or not fill_lanes(work):
                continue
            stepping = ready_lanes(work)
        _step(work, stepping, work.stepping_stiff != 0)
    return False


@inlined
def _crowd_wants_steps(work: Work) -> bool:
    """Whether the jobs that a linear system leaves to the general methods hold too many lanes."""
    waiting = work.running & ~work.fresh
    count, stiff = count_members(members(waiting)), count_members(members(waiting & work.stiff))
    work.stepping_stiff = 1 if 2 * stiff > count else 0
    return count >= LANES // 4


@inlined
def _begin_stretches(work: Work) -> bool:
    """Start the fresh lanes' stretches, and say whether any was crossed exactly."""
    if not members(work.fresh):
        return False
    _prepare_stretches(work)
    if work.linear:
        call(work, work.plan_exactly)
        work.fresh &= ~work.exact
    if members(work.fresh):
        _start_stretches(work)
    crossed = members(work.exact)
    if crossed:
        _cross_exactly(work)
    return crossed != 0


@compiled
def _prepare_stretches(work: Work) -> None:
    fresh = work.fresh
    if work.switching or members(fresh & work.stale):
        evaluate(work, work.prepare, work.y, work.scratch)
        work.stale &= ~fresh
        work.sharp_rates, work.sharp_outputs = work.scratch[0] > 0.0, work.scratch[1] > 0.0
    lanes = members(fresh & (work.clock_rate > 0.0)) if work.switching else 0
    while lanes:
        _stop_at_switch(lane_of(work, first_member(lanes)))
        lanes &= lanes - 1
    work.elapsed = where(fresh, 0.0, work.elapsed)
    work.y[-1] = where(fresh, work.clock, work.y[-1])


@compiled
def _cross_exactly(work: Work) -> None:
    """Take the `exact` lanes to their goals."""
    lanes, work.crossing = members(work.exact), 1
    work.running &= ~work.exact
    while members(work.exact):
        call(work, work.step_exactly)
        record_step(work, work.exact, work.stopping)
        call(work, work.advance_exactly)
    work.crossing = 0
    while lanes:
        _reach_goal(lane_of(work, first_member(lanes)))
        lanes &= lanes - 1


@compiled
def _start_stretches(work: Work) -> None:
    fresh = work.fresh
    work.step, work.decaying, work.settling = spread(0.0), 0, fresh
    choose_sides(work)
    for i in range(work.n):
        work.y_new[i] = work.y[i]
    evaluate_endpoint(work, fresh)
    advance(work, fresh)
    open_stretch(work, fresh)
    work.fresh &= ~fresh


@compiled
def _stop_at_switch(lane: Lane) -> None:
    switch = lane.scratch[2]
    if lane.goal >= earliest(lane, switch):
        lane.d_switch_time = lane.scratch[3] if lane.copies > 1 else 0.0
        sooner = switch < earliest(lane, lane.goal)
        if sooner:
            lane.goal, lane.length = switch, switch - lane.clock
        if sooner or lane.n_triggers:  # An output comes after the events of its time.
            lane.cutoff = min(lane.cutoff, earliest(lane, switch))
            if not lane.searching:
                aim_at_slot(lane)


@compiled
def _step(work: Work, active: Mask, stiff: bool) -> None:
    remaining = work.length - work.elapsed
    step = smaller(work.proposal, remaining)
    if work.relative:
        step = plan_decays(work, active, step, stiff)
    last = 1.05 * step >= remaining
    work.step = where(last, remaining, step)
    if stiff:
        rosenbrock_step(work)
    else:
        explicit_step(work)
    evaluate_endpoint(work, active)
    if stiff:
        rosenbrock_polynomial(work)
    else:
        explicit_polynomial(work)
    accepted = control_error(work, active, stiff)
    if work.relative:
        note_underflow(work, accepted)
    switched = accepted & ~accepted
    if work.n_gaps:
        accepted, switched = cut_at_switch(work, accepted)
    last &= ~switched
    unsure = accepted & ~accepted
    if work.relative:
        unsure = could_grow_back(work, accepted, last)
        accepted &= ~unsure
    work.stopping = last | switched
    record_step(work, accepted, last)
    if work.relative:
        moved = accepted & (work.step > 0.0)
        if members(moved & work.starting_up):
            note_growth(work, moved)
        note_decays(work, moved)
    advance(work, accepted)
    work.elapsed += where(accepted, work.step, 0.0)
    work.y[-1] = where(accepted, work.clock + work.elapsed * work.clock_rate, work.y[-1])

    stuck = (work.stalls > _MOST_STALLS) | (~accepted & (work.step == 0.0))
    failed = active & (stuck | unsure | (work.steps_left < 0.0) | (work.chatter > _MOST_CHATTER))
    stopped = members((accepted & last) | switched | failed)
    while stopped:
        k = first_member(stopped)
        stopped &= stopped - 1
        lane = lane_of(work, k)
        lane.running = False
        if lane.step > 0.0:
            lane.from_switch = members(switched) >> k & 1 != 0
        if members(failed) >> k & 1:
            _fail(lane, members(unsure) >> k & 1 != 0)
        elif members(switched) >> k & 1:
            if lane.n_triggers:
                call_for(lane, lane.on_switch)
            else:
                change_sides(lane)
            # With the clock stopped there is no schedule to return to, so the window begins again.
            lane.running = lane.fresh = (lane.clock_rate == 0.0) & (lane.status == SolveStatus.OK)
        else:
            _reach_goal(lane)
        lane.d_switch_time = 0.0


@inlined
def _reach_goal(lane: Lane) -> None:
    speed, lane.chatter = lane.d_switch_time, 0.0
    lane.clock = lane.y[-1] = lane.goal
    note_gaps(lane)
    if lane.n_triggers:
        call_for(lane, lane.on_goal)
    shift_sensitivities(lane, speed)
    set_clock(lane, lane.goal)
    shift_sensitivities(lane, -speed)
    lane.d_switch_time = 0.0


@compiled
def _fail(lane: Lane, underflow: bool) -> None:
    """Say why a lane cannot go on."""
    status = SolveStatus.STEP_LIMIT
    if underflow:
        status = SolveStatus.UNDERFLOW
    elif lane.chatter > _MOST_CHATTER:
        status = SolveStatus.ENDLESS_SWITCHING
    elif lane.steps_left >= 0.0:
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
