"""Error control: which steps are accepted, and the next step and method."""

import numpy as np

from .._workspace import LEAST_WEIGHT, NOISE, TINY
from ._clock import shortest_step
from ._decay import recheck_decays, strays_from_decay
from ._explicit import END
from ._lanes import Mask, finite, larger, members, smaller, spread, sqrt, where
from ._linking import compiled
from ._round_off import measure_round_off
from ._sampling import bound_states
from ._startup import UNMEASURED
from ._weights import settle_weights, weigh
from ._work import Work, evaluate

_SAFETY, _MOST_SHRINK, _MOST_GROWTH = 0.85, 0.15, 6.0
# Step times stiffness, above which the stiff method is preferred, and below which the explicit.
_STIFF_ABOVE, _EXPLICIT_BELOW = 2.0, 0.8
_FIRST_PATIENCE = 2.0
# Round-off in the rates is measured after two rejections in a row, and after this many steps.
_STEPS_BETWEEN_CHECKS = 250.0


@compiled
def evaluate_endpoint(work: Work, active: Mask) -> None:
    """Set the error weights, clip states within their noise below zero, and evaluate the rates.

    The rates at `y_new` go to stage `END`, followed by the stiffness.
    """
    n, y, y_new, unclipped = work.n, work.y, work.y_new, work.sample
    weigh(work, active)
    dipping = spread(0.0) > 0.0
    for i in range(work.n_states):
        dipping |= (y_new[i] < 0.0) & (y[i] >= 0.0)
    dipping &= active
    rounding = active & (work.noisy | dipping) & (work.step > 0.0)
    work.rounding = members(rounding)
    if work.rounding:
        measure_round_off(work, rounding)
    for i in range(work.n_states if members(dipping) else 0):
        clip = (y_new[i] < 0.0) & (y_new[i] >= -work.noise[i]) & (y[i] >= 0.0)
        unclipped[i], y_new[i] = y_new[i], where(clip, 0.0, y_new[i])
    y_new[-1] = y[-1] + work.step * work.clock_rate
    slopes = work.stages + END * n
    evaluate(work, work.checked_rates, y_new, slopes)
    work.stiffness = where(finite(slopes[n]), slopes[n], 0.0)
    crossed = spread(0.0) > 0.0
    for i in range(work.n_states if members(dipping) else 0):
        # A state that still falls at zero is really crossing it.
        falling = slopes[i] * work.step < -work.rounding_error[i]
        crossing = dipping & falling & (unclipped[i] < 0.0) & (y[i] >= 0.0)
        y_new[i] = where(crossing, unclipped[i], y_new[i])
        own_noise = NOISE * (work.rtol * (y[i] - y_new[i]) + work.rounding_error[i])
        work.noise[i] = where(crossing, smaller(work.noise[i], own_noise), work.noise[i])
        crossed |= dipping & (y_new[i] < 0.0) & (y[i] >= 0.0)
    work.must_reject = _overshot_zero(work, crossed) if members(crossed) else crossed


@compiled
def _overshot_zero(work: Work, lanes: Mask) -> Mask:
    """The lanes where a state has gone below zero, though it would have stopped there.

    A saturable loss with a tiny constant looks like a straight line on both sides of zero.
    """
    point, slopes = work.sample, work.scratch
    for i in range(-1, work.n):
        point[i] = work.y_new[i]
    for i in range(work.n_states):
        point[i] = where((point[i] < 0.0) & (work.y[i] >= 0.0), 0.0, point[i])
    while True:
        evaluate(work, work.rates, point, slopes)
        stopped = released = spread(0.0) > 0.0
        for i in range(work.n_states):
            # One that crosses for real may take others with it.
            held = lanes & (point[i] > work.y_new[i])
            crosses = held & ~(slopes[i] >= 0.0)
            point[i] = where(crosses, work.y_new[i], point[i])
            stopped, released = stopped | (held & ~crosses), released | crosses
        if not members(stopped & released):
            return stopped


@compiled
def advance(work: Work, chosen: Mask) -> None:
    """Move the chosen lanes to `y_new`."""
    slopes, overall = work.stages + END * work.n, work.overall
    for i in range(work.n):
        work.y[i] = where(chosen, work.y_new[i], work.y[i])
        work.slope[i] = where(chosen, slopes[i], work.slope[i])
        work.largest[i] = where(chosen, larger(work.largest[i], abs(work.y[i])), work.largest[i])
        overall = larger(overall, work.largest[i])
    work.overall = where(chosen, overall, work.overall)


@compiled
def control_error(work: Work, active: Mask, stiff: bool) -> Mask:
    """The active lanes whose step is accepted. Each gets its next step size and method."""
    settle_weights(work, work.stages + END * work.n, stiff)
    error, rough, dense, poison = spread(0.0), spread(0.0), spread(0.0), spread(0.0)
    for i in range(work.n):
        inverse = 1.0 / work.weight[i]
        error = larger(error, abs(work.error[i]) * inverse)
        rough = larger(rough, abs(work.rough_error[i]) * inverse)
        dense = larger(dense, abs(work.dense_error[i]) * inverse)
        poison += 0.0 * (work.y_new[i] + work.stages[END * work.n + i] + work.dense_error[i])
    error = smaller(error, 1e100)
    error = larger(error * error / sqrt(error * error + rough * rough + TINY), dense)
    defined = poison == 0.0
    if work.decaying:
        work.must_reject |= strays_from_decay(work)
    error = where(work.must_reject, larger(error, 50.0), error)
    if work.rates_may_hide or work.outputs_may_hide or work.n_gaps:
        skipping = _may_skip_a_peak(work, active & defined & (error <= 1.0))
        error = where(skipping, where(work.rejected, 1e4, 20.0), error)
        # The error estimate cannot see this limit, so the step size grows back slowly.
        regained = smaller(_MOST_GROWTH, work.most_growth * where(active, work.most_growth, 1.0))
        work.most_growth = where(skipping, 1.05, regained)
    accepted = active & defined & (error <= 1.0)

    root = sqrt(sqrt(sqrt(error + TINY)))
    factor = _SAFETY / (root * sqrt(root) if stiff else root)
    factor = smaller(where(work.rejected, 1.0, work.most_growth), factor)
    proposal = work.step * where(defined, larger(_MOST_SHRINK, factor), _MOST_SHRINK)
    # A step cut short by a stop says nothing against the longer one that was planned.
    cut_short = accepted & (work.step < work.proposal) & (factor >= 1.0)
    proposal = where(cut_short, larger(proposal, work.proposal), proposal)
    moved = active & (work.step > 0.0)
    work.proposal = where(moved, proposal, work.proposal)
    work.opening_step = where(moved & accepted & work.opening, proposal, work.opening_step)
    work.opening &= ~accepted
    work.unchecked_steps += where(active, 1.0, 0.0)
    work.noisy |= (active & ~accepted & work.rejected) | (
        work.unchecked_steps > _STEPS_BETWEEN_CHECKS
    )
    work.rejected = (work.rejected & ~active) | (active & ~accepted)

    stalled = proposal < 1e-15 * work.elapsed + 1e-60 * work.length
    work.stalls = where(moved, where(stalled, work.stalls + 1.0, 0.0), work.stalls)
    work.undefined = (work.undefined & (work.stalls > 0.0)) | (active & ~defined)
    work.steps_left -= where(active, 1.0, 0.0)
    _choose_method(work, accepted & moved, stiff)
    return accepted


@compiled
def _may_skip_a_peak(work: Work, lanes: Mask) -> Mask:
    """The lanes whose rates could do something between the stages that matters to a state."""
    lowest = work.y[-1]
    for i in range(work.n_states):
        lowest = smaller(lowest, smaller(work.y[i], work.y_new[i]))
    work.negative[0] = where(lowest < 0.0, 1.0, 0.0)
    lanes &= work.sharp_rates | (lowest < 0.0)
    lanes &= work.step > 10.0 * shortest_step(work)
    skipping = spread(0.0) > 0.0
    if work.rates_may_hide and members(lanes):
        bound_states(work, spread(0.0), spread(1.0))
        share = 1.0 if work.copies == 1 else 1e-4  # A narrow feature moves sensitivities more.
        evaluate(work, work.hidden_rates, work.ranges, work.scratch)
        for i in range(work.n_states):
            # The relaxed weight of a state that rises from zero does not excuse a missed peak.
            size = larger(abs(work.y[i]), abs(work.y_new[i]))
            own = 100.0 * work.rtol * size + work.atol[i] + LEAST_WEIGHT
            allowed = smaller(own, smaller(work.noise[i], work.weight[i]))
            skipping |= work.scratch[i] * work.step > share * allowed
    return lanes & skipping


@compiled
def _choose_method(work: Work, voters: Mask, stiff: bool) -> None:
    """Change method after enough steps in a row that call for it, more each time (hysteresis)."""
    reach = work.proposal * work.stiffness
    leaning = reach < _EXPLICIT_BELOW if stiff else reach > _STIFF_ABOVE
    votes = where(voters, where(leaning, work.votes + 1.0, 0.0), work.votes)
    changing = votes >= work.patience
    work.votes = where(changing, 0.0, votes)
    work.stiff ^= changing
    if stiff:
        work.patience = where(changing, smaller(2.0 * work.patience, 32.0), work.patience)


@compiled
def open_stretch(work: Work, fresh: Mask) -> None:
    """Choose the first step and method after a stop, from what suited the last stop if any."""
    size, speed = spread(0.0), spread(0.0)
    for i in range(work.n_states):
        size, speed = larger(size, abs(work.y[i])), larger(speed, abs(work.slope[i]))
    for i in range(work.n if work.relative else 0):
        work.rise_order[i] = where(
            fresh, where(work.y[i] == 0.0, np.inf, UNMEASURED), work.rise_order[i]
        )
    if members(fresh & work.far_decay):
        recheck_decays(work, fresh)
    guess = smaller(work.length, 0.5 / work.stiffness)
    guess = smaller(guess, where(size > 0.0, 0.5 * size / speed, np.inf))
    guess = larger(guess, 1e-30 * work.length)
    proposal = where(work.opening_step > 0.0, work.opening_step, guess)
    stiff = (smaller(proposal, work.length) * work.stiffness > _STIFF_ABOVE) & fresh
    work.proposal = where(fresh, proposal, work.proposal)
    work.stiff = (work.stiff & ~fresh) | stiff
    work.opening |= fresh
    work.starting_up |= fresh
    work.horizon = where(fresh, np.inf, work.horizon)
    work.horizon_due = where(fresh, 0.0, work.horizon_due)
    work.first_try = where(fresh, 0.0, work.first_try)
    work.most_growth = where(fresh, _MOST_GROWTH, work.most_growth)
    work.rejected &= ~fresh
    work.votes = where(fresh, 0.0, work.votes)
    work.stalls = where(fresh, 0.0, work.stalls)
    work.patience = where(fresh, _FIRST_PATIENCE, work.patience)
