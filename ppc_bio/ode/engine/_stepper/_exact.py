"""Cross a stretch of a linear system by its exponential, from its `origin` to its `destination`.

This is compiled apart from the stepper, so that other systems never wait for it. It takes only
stretches in which no state, transfer or source is negative, since all then keep their digits.
The stepper solves the others as it would any, and so finds every failure.
"""

from .._workspace import LEAST_WEIGHT, NOISE, TINY, VANISHED
from ._exact_fit import fit_step, open_fit
from ._explicit import END
from ._exponential import (
    LADDER_REACH,
    load_matrix,
    lowest_time,
    open_walk,
    propagate,
    raise_ladder,
    rate_at,
    state_after,
    walk_to,
)
from ._extremes import follow_multiples
from ._lanes import Lanes, Mask, finite, larger, members, smaller, where
from ._linking import compiled, inlined
from ._underflow import could_grow_back
from ._work import Rows, Work, evaluate

# The relative error that the squarings add in the time of the fastest rate, at most.
_ROUND_OFF = 1e-14
# A larger state could make an entry of the exponential matter that has underflowed.
_LARGEST = 1e50
# A steady state gathers the round-off of about this many dosing intervals.
_INTERVALS = 1000.0
_RATE_ROUND_OFF = 1e-7  # As a share of a rate's noise.


@compiled
def plan_exactly(work: Work) -> bool:
    """Mark the fresh lanes whose stretch is `exact`, and find where it takes them."""
    n, origin, destination = work.n, work.origin, work.destination
    lanes = work.fresh & (work.steps_left >= 1.0)
    if members(lanes & work.underflowed):
        for i in range(-1, n):
            work.y_new[i] = work.y[i]
        lanes &= ~could_grow_back(work, lanes, lanes)
    evaluate(work, work.coefficients, work.y, work.product)
    fastest, links = work.product[0], work.product + 1
    constants = links + work.n_links
    for k in range(work.n_links):
        lanes &= finite(links[k]) & (links[k] >= 0.0) if work.is_transfer[k] else finite(links[k])
    for i in range(n):
        origin[i] = work.y[i]
        lanes &= (abs(origin[i]) < _LARGEST) & (abs(constants[i]) < _LARGEST)
        if i < work.n_states:
            lanes &= (origin[i] >= 0.0) & (constants[i] >= 0.0)
    for k in range(work.n_sources):
        origin[n + k] = constants[work.source_target[k]]
    cycling = work.searching & (work.clock_rate > 0.0)
    horizon = larger(work.length, where(cycling, _INTERVALS * work.interval, 0.0))
    lanes &= _is_within_reach(work, fastest * larger(work.span, horizon))
    if members(lanes):
        work.fastest = fastest
        load_matrix(work, fastest, links, lanes)
        raise_ladder(work, work.length, lanes)
        propagate(work, origin, work.length, lanes, destination)
        for i in range(n):
            lanes &= abs(destination[i]) < _LARGEST
        if work.relative:
            _note_vanished(work, lanes)
        if members(lanes & cycling & work.summing):
            _sum_intervals(work, lanes & cycling & work.summing)
        open_walk(work, origin)
        if work.fitting:
            open_fit(work, lanes)
    work.exact, work.decaying = lanes, 0
    return True


@inlined
def _is_within_reach(work: Work, folds: Lanes) -> Mask:
    return (folds + 100.0) * _ROUND_OFF <= min(work.rtol, LADDER_REACH * _ROUND_OFF)


@compiled
def _note_vanished(work: Work, lanes: Mask) -> None:
    """Mark the states that decay out of range, even if they first rise from zero."""
    tiny = work.underflowed
    for i in range(work.n):
        tiny |= abs(work.destination[i]) < VANISHED
    if not members(lanes & tiny):
        return
    work.underflowed &= ~lanes
    for i in range(work.n):
        early = state_after(work, i, work.lowest_rung, work.origin)
        size = larger(abs(work.origin[i]), where(work.length > lowest_time(work), abs(early), 0.0))
        lost = (size > 0.0) & (larger(size, work.largest[i]) > 1e50 * VANISHED)
        lost = lanes & (abs(work.destination[i]) < VANISHED) & (lost | (work.vanished[i] > 0.0))
        work.vanished[i] = where(lanes, where(lost, 1.0, 0.0), work.vanished[i])
        work.destination[i] = where(lost, 0.0, work.destination[i])
        work.largest[i] = where(lost, larger(work.largest[i], size), work.largest[i])
        work.underflowed |= lost


@compiled
def _sum_intervals(work: Work, lanes: Mask) -> None:
    """Turn a dosing interval's `change` into that of all later ones, where their sum converges.

    Each round doubles the number of intervals. That solves the linear equations of the steady
    state without a pivot, and finds nothing where there is none.
    """
    n, total, more = work.n, work.change, work.nodes
    for k in range(work.n_sources):
        total[n + k] = 0.0
    time = work.interval
    raise_ladder(work, time, lanes)
    propagate(work, total, time, lanes, total)
    while members(lanes):
        raise_ladder(work, time, lanes)
        propagate(work, total, time, lanes, more)
        converged = lanes
        for i in range(n):
            if work.accumulates[i]:
                total[i] = 0.0
                continue
            total[i] += where(lanes, more[i], 0.0)
            size = abs(work.y[i % work.n_states]) + abs(total[i])
            converged &= (abs(more[i]) <= _ROUND_OFF * size) & (size < _LARGEST)
        work.summed |= converged
        time *= 2.0
        lanes &= ~converged & _is_within_reach(work, larger(work.fastest, 1e-100) * time)


@compiled
def step_exactly(work: Work) -> bool:
    """Fill in the next step of the `exact` lanes: the whole stretch, unless it is to be fitted."""
    lanes, n, end = work.exact, work.n, work.destination
    work.step, work.stopping, work.stiffness = work.length, lanes, work.fastest
    fitted = lanes & ~work.searching if work.fitting else lanes & ~lanes
    if members(fitted):
        end = fit_step(work, fitted)
    for i in range(n):
        work.y_new[i], work.stages[END * n + i] = end[i], rate_at(work, i, end)
    work.y_new[-1] = work.y[-1] + work.step * work.clock_rate
    return True


@compiled
def advance_exactly(work: Work) -> bool:
    """Move to the step's end. What later stretches read does not depend on how this was split."""
    lanes, n = work.exact, work.n
    arrived, overall = lanes & work.stopping, work.overall
    for i in range(n):
        work.y[i] = where(lanes, work.y_new[i], work.y[i])
        work.slope[i] = where(lanes, work.stages[END * n + i], work.slope[i])
        size = larger(work.largest[i], larger(abs(work.origin[i]), abs(work.y[i])))
        work.largest[i], overall = where(arrived, size, work.largest[i]), larger(overall, size)
    _set_noise(work, work.y, arrived)
    work.overall = where(arrived, overall, work.overall)
    work.elapsed += where(lanes, work.step, 0.0)
    work.y[-1] = where(lanes, work.clock + work.elapsed * work.clock_rate, work.y[-1])
    work.proposal = where(arrived, work.length, work.proposal)
    work.steps_left -= where(arrived, 1.0, 0.0)
    work.exact, work.logged, work.decaying = lanes & ~arrived, lanes & ~lanes, 0
    return True


@inlined
def _set_noise(work: Work, point: Rows, lanes: Mask) -> None:
    for i in range(work.n_states):
        noise = NOISE * (work.atol[i] + LEAST_WEIGHT + work.rtol * point[i])
        work.noise[i] = where(lanes, noise, work.noise[i])


@compiled
def read_slot(work: Work) -> bool:
    """Fill `sample` with the channels at `offset` into the stretch, where that is finite."""
    lanes = work.exact & finite(work.offset)
    walk_to(work, smaller(larger(work.walked, work.offset), work.length), lanes)
    _read(work, work.walker, lanes)
    return True


@compiled
def read_turn(work: Work) -> bool:
    """The same between output times, which leaves the slots' values as they would be without."""
    lanes, time = work.exact & finite(work.offset), smaller(work.offset, work.length)
    propagate(work, work.origin, time, lanes, work.reading)
    _read(work, work.reading, lanes)
    return True


@inlined
def _read(work: Work, vector: Rows, lanes: Mask) -> None:
    for i in range(work.n):
        gone = (work.vanished[i] > 0.0) & (abs(vector[i]) < VANISHED)
        work.sample[i] = where(gone, 0.0, vector[i])
    if work.n_outputs or work.wants_rates:
        _read_outputs_and_rates(work, lanes)


@compiled
def _read_outputs_and_rates(work: Work, lanes: Mask) -> None:
    """The noise is that of this point alone, since the steps depend on which results are wanted."""
    n, channels, kept, noise = work.n, work.sample, work.product, work.scratch
    for i in range(n):
        kept[i] = work.noise[i]
    _set_noise(work, channels, lanes)
    if work.n_outputs:
        evaluate(work, work.exact_outputs, channels, channels + n)
    negative = lanes & ~lanes
    for j in range(work.n_outputs):
        negative |= lanes & (channels[n + j] < 0.0)
    if members(negative):
        evaluate(work, work.noise_of_outputs, channels, noise)
        for j in range(work.n_outputs):
            value, most = channels[n + j], where(noise[j] < 1e300, noise[j], 0.0) + TINY
            channels[n + j] = where((value < 0.0) & (value >= -most), 0.0, value)
    if work.wants_rates:
        rates = channels + (n + work.n_outputs)
        evaluate(work, work.exact_rates, channels, rates)
        evaluate(work, work.noise_of_rates, channels, noise)
        for i in range(n):
            most = smaller(noise[i], work.noise[i] / work.span) + _RATE_ROUND_OFF * noise[i]
            rates[i] = where(abs(rates[i]) <= most + VANISHED, 0.0, rates[i])
    for i in range(n):
        work.noise[i] = kept[i]


ENTRY_POINTS = (plan_exactly, step_exactly, advance_exactly, read_slot, read_turn, follow_multiples)
