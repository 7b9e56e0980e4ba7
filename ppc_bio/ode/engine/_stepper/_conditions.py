"""Evaluate the triggers' conditions, so that neither round-off nor noise decides one."""

from .._workspace import WIDE_GAP
from ._clock import note_gaps, refresh
from ._linking import compiled
from ._work import Lane, evaluate, work_of

# A timer that is off its line by more than this share of its terms has jumped.
_TIMER_DRIFT = 1e-14
# A gap rests if a step moves it by less than this many times its noise.
_RESTING = 20.0
# What `gap_use` says of a gap at the last test.
_UNUSED, _IN_USE, SUSPENDED = 0.0, 1.0, 2.0


@compiled
def evaluate_conditions(lane: Lane) -> None:
    """Fill `truth` with 1 or 0, NaN where undefined, and -1 for a trigger that is suspended."""
    work = work_of(lane)
    refresh(lane)
    if lane.n_timers:
        _align_timers(lane)
    _ignore_noise(lane)
    evaluate(work, work.conditions, work.y, work.truth)


@compiled
def _align_timers(lane: Lane) -> None:
    work, n, jumped = work_of(lane), lane.n_states, False
    evaluate(work, work.rates, work.y, work.scratch)
    for k in range(lane.n_timers):
        i = lane.timers[k]
        run = lane.scratch[i] * lane.clock
        drift = 0.0 if run == 0.0 else _TIMER_DRIFT * (abs(lane.y[i]) + abs(run))
        if not abs(lane.y[i] - run - lane.timer_offsets[k]) <= drift:
            lane.timer_offsets[k], jumped = lane.y[i] - run, True
        if lane.copies > 1:
            lane.timer_offsets[lane.n_timers + k] = lane.y[n + i] - lane.scratch[n + i] * lane.clock
    lane.stale = lane.stale or jumped or lane.copies > 1
    if jumped:
        refresh(lane)


@compiled
def _ignore_noise(lane: Lane) -> None:
    """Read a comparison as equality if it comes into use while resting on its threshold.

    A steady state that has just been found counts as resting, whatever a dose now does to it.
    """
    work, first, stop = work_of(lane), lane.first_trigger_gap, lane.n_rate_gaps
    for j in range(first, stop):
        gap, k, use = lane.noted_gaps[j], lane.side_of_gap[j], lane.gap_use[j]
        if gap == WIDE_GAP:
            lane.gap_use[j] = SUSPENDED if lane.suspended[0] > 0.0 else _UNUSED
            continue
        lane.gap_use[j] = _IN_USE
        if use != _IN_USE and lane.compares[j] and lane.sides[k] == 1.0:
            evaluate(work, work.noise_of_gaps, work.y, work.scratch)
            noise, lane.d_clock[0] = lane.scratch[j], 1.0
            evaluate(work, work.gap_speeds, work.y, work.scratch)
            rests = use == SUSPENDED or abs(lane.scratch[j]) * lane.proposal < _RESTING * noise
            if rests and 0.0 <= gap < noise < WIDE_GAP and lane.overall > 0.0:
                lane.sides[k] = 0.0
                note_gaps(lane)
