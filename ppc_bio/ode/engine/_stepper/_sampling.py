"""The channels at any point of the last step, with round-off around zero removed."""

from typing import Any

import numpy as np

from .._workspace import TINY, VANISHED
from ._decay import from_logs
from ._lanes import Lanes, Mask, larger, smaller, where
from ._linking import compiled, inlined
from ._polynomials import change_at, largest_bend
from ._weights import focus_noise
from ._work import Rows, Work, call, evaluate

# The slope of a step's polynomial is off by up to this many times its error, over the step size.
_SLOPE_ERROR = 20.0
_ROUND_OFF = 1e-7  # As a share of the noise.
_LAST_DIGITS = 1e-14  # As a share of the terms of a difference.


@compiled
def states_at(work: Work, at: Lanes, point: Rows) -> None:
    """Fill in the states at a share of the step, just as the polynomials give them."""
    for i in range(work.n):
        point[i] = work.y[i] + change_at(work, i, at)
    if work.decaying:
        from_logs(work, point)


@compiled
def bound_states(work: Work, start: Lanes, width: Lanes) -> None:
    """Fill `ranges` with the lowest and then the highest time and states in a piece of the step."""
    low, high = work.ranges, work.ranges + (work.n + 1)
    low[-1] = work.y[-1] + start * work.step * work.clock_rate
    high[-1] = work.y[-1] + (start + width) * work.step * work.clock_rate
    for i in range(work.n):
        first, last = change_at(work, i, start), change_at(work, i, start + width)
        bulge = 0.125 * width * width * largest_bend(work, i)
        low[i] = work.y[i] + (smaller(first, last) - bulge)
        high[i] = work.y[i] + (larger(first, last) + bulge)
    if work.decaying:
        from_logs(work, low)
        from_logs(work, high)


@inlined
def _whole_step(work: Work) -> Lanes:
    """The step that the states would allow, were there no stop or switch."""
    return larger(work.proposal, work.first_try)


@compiled
def propagate_noise(work: Work, to_rates: bool) -> None:
    """Fill `noise_bound` with how far each channel may be off in this step."""
    n = work.n
    if work.decaying:
        focus_noise(work, work.y_new)
    for i in range(n):
        work.noise_bound[i] = work.noise[i]
    if work.n_outputs:
        for j in range(work.n_outputs):
            work.noise_cap[j], work.resting[j] = np.inf, 0.0
        _propagate_to_outputs(work, work.y_new)
        if work.differences:
            _weigh_differences(work)
    if to_rates:
        noise_bound, inverse = work.noise_bound + (n + work.n_outputs), 1.0 / work.step
        # An error in a state shows in its rate no faster than a whole step, or a fast reaction.
        quickest = smaller(inverse, larger(1.0 / _whole_step(work), 4.0 * work.stiffness))
        evaluate(work, work.noise_of_rates, work.y_new, work.rate_noise)
        for i in range(n):
            own = larger(0.0, _SLOPE_ERROR * abs(work.dense_error[i]) * inverse)
            if work.decaying:
                own = where(work.inverse[i] == 0.0, own, 0.0)
            own += VANISHED * (1.0 + smaller(1e20, inverse))
            noise_bound[i] = own + larger(
                0.0, smaller(work.rate_noise[i], work.noise[i] * quickest)
            )


@compiled
def _propagate_to_outputs(work: Work, point: Rows) -> None:
    evaluate(work, work.noise_of_outputs, point, work.noise_bound + work.n)
    for c in range(work.n, work.n + work.n_outputs):
        noise_bound = where(work.noise_bound[c] < 1e300, work.noise_bound[c], 0.0)
        work.noise_bound[c] = smaller(noise_bound, work.noise_cap[c - work.n]) + TINY


@compiled
def _weigh_differences(work: Work) -> None:
    """Tell a difference that rests at zero, and so is noise, from one that passes through it.

    The states' error only shifts the second in time, however large its noise. `resting` is the
    share of the noise up to which a positive value is zero. One that leaves its rest may first
    have to cross zero, from the side on which noise had left it.
    """
    first, last = work.scratch, work.sample
    evaluate(work, work.exact_outputs, work.y, first)
    evaluate(work, work.exact_outputs, work.y_new, last)
    whole_step = smaller(1e9, larger(1.0, _whole_step(work) / work.step))
    # A switch may cut the step short at zero. But a peak between two switches is no residue.
    after_stop = (work.elapsed == 0.0) & ~work.from_switch
    for j in range(work.n_outputs):
        if work.is_difference[j]:
            noise_bound, size = work.noise_bound[work.n + j], larger(abs(first[j]), abs(last[j]))
            brisk = abs(last[j] - first[j]) * whole_step > 100.0 * noise_bound
            leaving = (abs(first[j]) <= noise_bound) & ((first[j] > 0.0) ^ (last[j] > first[j]))
            leaving &= after_stop | (abs(last[j]) > noise_bound)
            residue = where(leaving, 2.0 * abs(first[j]), 0.0)
            residue += _LAST_DIGITS * noise_bound / work.relative_noise[0]
            capped = brisk & (noise_bound > 0.01 * size)
            work.noise_cap[j] = where(capped, larger(residue, 1e-4 * size), np.inf)
            rests = ~brisk & (size <= 100.0 * noise_bound)
            noise_bound = smaller(noise_bound, work.noise_cap[j] + TINY)
            share = smaller(1.0, larger(_ROUND_OFF, residue / noise_bound))
            work.noise_bound[work.n + j], work.resting[j] = noise_bound, where(rests, 1.0, share)


@inlined
def snap_state(work: Work, i: int, value: Lanes) -> Lanes:
    """Zero in place of a negative value that cannot be told from zero."""
    return where(value >= -work.noise_bound[i], larger(0.0, value), value)


@inlined
def snap(work: Work, c: int, value: Lanes) -> Lanes:
    """Zero in place of a negative value, a rate or a difference that cannot be told from zero."""
    most = work.noise_bound[c] * (1.0 if c >= work.n + work.n_outputs else 0.0)
    if work.n <= c < work.n + work.n_outputs:
        most = work.noise_bound[c] * work.resting[c - work.n]
    return where((value <= most) & (value >= -work.noise_bound[c]), 0.0, value)


@compiled
def sample(work: Work, at: Lanes, channels: Rows, outputs: Any) -> None:
    """Fill in the states and outputs of `channels`, whose time is set, at a share of the step."""
    n = work.n
    for i in range(n):
        channels[i] = work.y[i] + change_at(work, i, at)
        if not work.decaying:
            channels[i] = snap_state(work, i, channels[i])
    if work.decaying:
        from_logs(work, channels)
    _sample_outputs(work, channels, outputs)


@compiled
def sample_exactly(work: Work, offset: Lanes, read: Any) -> None:
    """Fill in `work.sample` at a time into a linear system's stretch, where that time is finite."""
    work.offset = offset
    call(work, read)
    if work.differences and work.fitting:
        _sample_outputs(work, work.sample, work.exact_outputs)


@inlined
def rises_steeply(work: Work, lanes: Mask) -> Mask:
    """The lanes where a state starts too low for its polynomial's digits."""
    steep = lanes & ~lanes
    for i in range(work.n):
        steep |= starts_low(work, i)
    return lanes & steep


@inlined
def starts_low(work: Work, i: int) -> Mask:
    """A straight rise from zero is no such case, since the polynomial's error fades as fast."""
    first, last = work.y[i], work.y_new[i]
    curved = (first == 0.0) & (work.step * abs(work.slope[i]) < 0.1 * last)
    return curved | ((first > 0.0) & (first < 1e-4 * last))


@compiled
def mend_sample(work: Work, at: Lanes, channels: Rows, lanes: Mask) -> None:
    """Give some lanes' sample of a linear system its exact states, and their outputs."""
    work.sample[-1], work.offset = channels[-1], where(lanes, work.elapsed + at * work.step, np.nan)
    call(work, work.read_turn)
    for i in range(work.n):
        channels[i] = where(lanes, work.sample[i], channels[i])
    _sample_outputs(work, channels, work.outputs)


@inlined
def _sample_outputs(work: Work, channels: Rows, outputs: Any) -> None:
    n = work.n
    if work.decaying:
        _finish_decays(work, channels)
    if work.n_outputs:
        evaluate(work, outputs, channels, channels + n)
        for c in range(n, n + work.n_outputs):
            channels[c] = snap(work, c, channels[c])


@compiled
def _finish_decays(work: Work, channels: Rows) -> None:
    for i in range(work.n):
        channels[i] = snap_state(work, i, channels[i])
    if work.n_outputs:
        work.point[-1] = work.y_new[-1]
        for i in range(work.n):
            work.point[i] = where(work.inverse[i] == 0.0, work.y_new[i], channels[i])
        focus_noise(work, channels)
        _propagate_to_outputs(work, work.point)


@inlined
def is_rate_noisy(work: Work, i: int) -> Mask:
    """Whether fast reactions magnify the states' error, which the polynomial's slope escapes."""
    return (work.rate_noise[i] * work.step > 4.0 * work.noise_bound[i]) & ~work.exact


@inlined
def starts_transient(work: Work, i: int, first_slope: Lanes) -> Mask:
    """Whether a stop began a fast transient in a rate, which the step's polynomial smooths over."""
    return (work.elapsed == 0.0) & (abs(first_slope - work.slope[i]) > work.rate_noise[i])


@compiled
def sample_rates(work: Work, at: Lanes, channels: Rows) -> None:
    """Add the rates to a sample."""
    n, dense, first = work.n, work.dense, work.n + work.n_outputs
    evaluate(work, work.exact_rates, channels, channels + first)
    inverse, both = 1.0 / work.step, at * (1.0 - at)
    for i in range(n):
        rate = channels[first + i]
        if work.stepping_stiff:
            inner = dense[n + i] + at * dense[2 * n + i] + 2.0 * both * dense[3 * n + i]
            slope = (dense[i] + (1.0 - 2.0 * at) * inner + both * dense[2 * n + i]) * inverse
            if work.decaying:
                slope *= where(work.inverse[i] == 0.0, 1.0, channels[i] * work.inverse[i])
            jumped = (at == 0.0) & starts_transient(work, i, slope)
            rate = where(is_rate_noisy(work, i) & ~jumped, slope, rate)
        channels[first + i] = snap(work, first + i, rate)
