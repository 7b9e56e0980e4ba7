"""Write the output slots that a step has passed, and each job's summaries."""

import math
from typing import Any

import numpy as np

from ...._contract import SolveStatus
from .._schedule import Action
from ._clock import SAME_TIME, aim_at_slot
from ._extremes import carry_extremes, follow_outputs, may_tie_peaks, open_step
from ._lanes import Lanes, Mask, first_member, larger, members, smaller, spread, where
from ._linking import compiled, inlined
from ._sampling import propagate_noise, sample, sample_exactly, sample_rates
from ._work import Lane, Work, call, is_wanted, lane_of, prefetch

_SLOTS_AHEAD = 16


@compiled
def record_step(work: Work, accepted: Mask, last: Mask) -> None:
    """Record the accepted lanes' step. `last` marks those that it takes to their stop."""
    chosen = accepted & ~work.searching
    # On reaching the stop, every slot of the stretch is due, whatever the round-off.
    reach = where(last, 1e308, work.elapsed + work.step)
    if not work.monitoring:
        chosen &= work.next_slot - work.clock <= reach
    if not members(chosen):
        return
    with_rates = work.wants_rates != 0 or may_tie_peaks(work, chosen)
    if work.fitting or not work.crossing:
        propagate_noise(work, with_rates)
    if work.monitoring:
        # A slot on a stop comes before whatever the equations do just after it.
        on_stop = chosen & (work.elapsed == 0.0)
        if members(on_stop):
            _write_slots(work, on_stop, SAME_TIME * larger(abs(work.clock), work.time_scale))
        open_step(work, chosen, with_rates)
    if work.monitoring and work.n_outputs:
        _record_in_pieces(work, chosen, reach)
    else:
        _write_slots(work, chosen, reach)
    if work.monitoring:
        first_rate, end = work.n + work.n_outputs, spread(np.inf)
        carry_extremes(work, 0, work.n, end, work.closing, chosen)
        carry_extremes(work, first_rate, work.n_followed, end, work.closing, chosen)


@compiled
def _record_in_pieces(work: Work, left: Mask, reach: Lanes) -> None:
    start, width = spread(0.0), spread(1.0)
    if work.crossing and work.multiples:
        work.followed = left
        call(work, work.follow_multiples)
        _close_piece(work, work.followed, reach)
        left &= ~work.followed
    while members(left):
        final = (width >= 1.0 - start) | (work.pieces_left < 0.0)
        width = where(final, 1.0 - start, width)
        taken = follow_outputs(work, start, width, left)
        end = start + width
        _close_piece(work, taken, where(final, reach, work.elapsed + end * work.step))
        left &= ~(taken & final)
        work.pieces_left -= where(left, 1.0, 0.0)
        start, width = where(taken, end, start), width * where(taken, 2.0, 0.4)


@compiled
def _close_piece(work: Work, taken: Mask, reach: Lanes) -> None:
    _write_slots(work, taken, reach)
    carry_extremes(work, work.n, work.n + work.n_outputs, spread(np.inf), work.closing, taken)


@compiled
def _write_slots(work: Work, chosen: Mask, reach: Lanes) -> None:
    inverse, channels = 1.0 / work.step, work.n_followed
    while True:
        offset = work.next_slot - work.clock
        due = chosen & (offset <= reach)
        lanes = members(due)
        if not lanes:
            return
        at = smaller(larger(0.0, (offset - work.elapsed) * inverse), 1.0)
        work.sample[-1] = work.next_slot
        if work.crossing:
            sample_exactly(work, where(due, offset, np.nan), work.read_slot)
        else:
            sample(work, at, work.sample, work.exact_outputs)
            if work.wants_rates:
                sample_rates(work, at, work.sample)
        if work.monitoring:
            carry_extremes(work, 0, channels, at, work.sample, due)
        while lanes:
            lane = lane_of(work, first_member(lanes))
            lanes &= lanes - 1
            _write_slot(lane)
            lane.row += 1
            aim_at_slot(lane)
        for c in range(channels):
            work.low[c] = where(due, smaller(np.inf, work.sample[c]), work.low[c])
            work.high[c] = where(due, larger(-np.inf, work.sample[c]), work.high[c])


@inlined
def _write_slot(lane: Lane) -> None:
    n, slots, quantities = lane.n_states, lane.n_slots, lane.n_states + lane.n_outputs
    slot, result_index = (
        lane.slot_offset[lane.individual] + lane.target[lane.row],
        lane.result_index * slots,
    )
    if is_wanted(lane.out_values):
        out, values, reported = lane.out_values, lane.sample, lane.reported
        first, scale = result_index * quantities + slot, lane.inverse_seed
        for q in range(quantities):
            _put(out, first + q * slots, values[reported[q]] * scale)
    if is_wanted(lane.out_rate):
        out, values, first = lane.out_rate, lane.sample + quantities, result_index * n + slot
        for i in range(n):
            _put(out, first + i * slots, values[i])
    if is_wanted(lane.out_low):
        low, high, first = lane.out_low, lane.out_high, result_index * lane.n_followed + slot
        for c in range(lane.n_followed):
            least, most = lane.low[c], lane.high[c]
            if not least <= most:  # Nothing but NaN was seen.
                least = most = np.nan
            _put(low, first + c * slots, least)
            _put(high, first + c * slots, most)
        for c in range(n, quantities):
            # Where the value is NaN the draw is unknown already, and the extremes may violate.
            if lane.unresolved[c] > 0.0 and not math.isnan(lane.sample[c]):
                low[first + c * slots] = high[first + c * slots] = np.nan
            lane.unresolved[c] = 0.0


@inlined
def _put(result: Any, place: int, value: float) -> None:
    """The lanes fill more rows at once than the processor can foresee, so it is told."""
    result[place] = value
    prefetch(result, place + _SLOTS_AHEAD)


@compiled
def open_results(lane: Lane) -> None:
    quantities = lane.n + lane.n_outputs
    for c in range(lane.n_followed):
        lane.low[c], lane.high[c], lane.size[c] = np.inf, -np.inf, 0.0
        lane.turn_at[2 * c] = lane.turn_at[2 * c + 1] = np.nan
        if c < quantities:
            lane.best[c], lane.best_time[c] = -np.inf, np.nan
            lane.area[c], lane.negative_time[c] = 0.0, np.inf
            lane.unresolved[c] = lane.peak_phase[c] = 0.0


@compiled
def close_results(lane: Lane) -> None:
    """Write a job's summaries, and NaN in the slots that a failed one did not reach."""
    failed = lane.status != SolveStatus.OK
    while failed and lane.row < lane.last_row:
        if lane.action[lane.row] == Action.OBSERVE:
            for c in range(2 * lane.n + lane.n_outputs * lane.copies):
                lane.sample[c] = np.nan
            _write_slot(lane)
            for c in range(lane.n_followed):
                lane.low[c] = np.nan
        lane.row += 1
    place = lane.result_index * lane.n_individuals + lane.individual
    lane.out_status[place] = lane.status
    lane.out_failure_time[place] = lane.clock if failed else np.inf
    if is_wanted(lane.out_auc):
        quantities = lane.n + lane.n_outputs
        for q in range(quantities):
            place = (lane.result_index * quantities + q) * lane.n_individuals + lane.individual
            undecided = failed and lane.negative_time[q] == np.inf
            lane.out_time_of_max[place] = np.nan if failed else lane.best_time[q]
            lane.out_auc[place] = np.nan if failed else lane.area[q]
            lane.out_first_negative[place] = np.nan if undecided else lane.negative_time[q]
