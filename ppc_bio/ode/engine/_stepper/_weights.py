"""Error weights: what each state may be off by in a step. Without `atol`, a share of its size."""

from .._workspace import LEAST_WEIGHT, NOISE
from ._clock import shortest_step
from ._lanes import Mask, larger, members, smaller, spread, where
from ._linking import compiled, inlined
from ._startup import (
    hold_unreached,
    relax_weights,
    rises_from_zero,
    weigh_early_output,
    weigh_slowing_rise,
)
from ._work import Rows, Work

# Sensitivities are accurate wherever the states are. Their own control is for flat states.
_SENSITIVITY_SLACK = 10.0
_RATE_SLACK = 100.0


@compiled
def weigh(work: Work, active: Mask) -> None:
    """Fill `weight` and `noise` for a step from `y` to `y_new`."""
    y, y_new, rtol, rising = work.y, work.y_new, work.rtol, spread(0.0) > 0.0
    for i in range(work.n):
        weight = work.atol[i] + LEAST_WEIGHT + rtol * larger(abs(y[i]), abs(y_new[i]))
        if work.relative:
            # A state that runs out in finite time does so only to the resolution of the clock.
            timing = 1e-13 * work.elapsed * abs(work.slope[i])
            weight += smaller(1e-6 * rtol * work.largest[i], timing)
        work.weight[i], work.noise[i] = weight, NOISE * weight
    for i in range(work.n if work.relative and members(active & work.starting_up) else 0):
        rising |= rises_from_zero(work, i)
    work.rising = rising & active
    work.relaxed = members(work.rising)
    if work.relaxed:
        relax_weights(work)
    if work.decaying:
        focus_noise(work, y_new)
    for i in range(work.n_states, work.n):
        _weigh_sensitivity(work, i)


@compiled
def focus_noise(work: Work, point: Rows) -> None:
    """Give decaying states their noise at a point. It falls by many orders within a step."""
    for i in range(work.n_states):
        own = NOISE * work.rtol * abs(point[i])
        work.noise[i] = where(work.inverse[i] == 0.0, work.noise[i], own)


@compiled
def _weigh_sensitivity(work: Work, i: int) -> None:
    state = i - work.n_states
    own, peak = work.noise[state] * (1.0 / NOISE), work.rtol * work.largest[state]
    depth = smaller(1.0, 1e6 * own / peak)  # They follow a state far below its peak.
    weight = work.weight[i] + 1e-3 * work.rtol * work.largest[i] * depth
    # A sensitivity far above its state, as after a fast lagged dose, mostly cancels later.
    size = larger(abs(work.y[i]), abs(work.y_new[i]))
    lasting = larger(peak, 1e-3 * weight + 1e-15 * size)
    work.weight[i], work.noise[i] = _SENSITIVITY_SLACK * (smaller(weight, lasting) + own), 0.0


@inlined
def settle_weights(work: Work, last_slopes: Rows, stiff: bool) -> None:
    """Finish the weights, once the step's polynomial is known."""
    if work.rates_may_hide and members(work.sharp_rates):
        _weigh_peaks(work, last_slopes)
    if work.relaxed:
        hold_unreached(work)
        weigh_slowing_rise(work, last_slopes)
        weigh_early_output(work, stiff)
    for i in range(work.n if work.rounding else 0):
        work.weight[i] += work.rounding_error[i]


@compiled
def _weigh_peaks(work: Work, last_slopes: Rows) -> None:
    """Follow a peak in a rate for its own sake, even if it is too brief to move the state."""
    lanes = work.sharp_rates & (work.step > 1e3 * shortest_step(work))
    for i in range(work.n_states):
        if work.may_peak[i]:
            rate = abs(work.slope[i]) + abs(last_slopes[i]) + 0.01 * work.largest[i] / work.length
            allowed = _RATE_SLACK * work.rtol * work.step * rate + work.atol[i] + LEAST_WEIGHT
            tighter = lanes & (work.largest[i] > 0.0) & (allowed < work.weight[i])
            work.weight[i] = where(tighter, allowed, work.weight[i])
            # Below the state's last digits, round-off in its rate would pass for error.
            work.noisy |= tighter & (allowed < 1e-14 * abs(work.y[i]))
