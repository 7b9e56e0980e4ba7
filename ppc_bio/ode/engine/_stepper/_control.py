"""Error control: what each state may be off by, which steps stand, and the next step and method."""

import numpy as np

from ._explicit import END
from ._lanes import Lanes, Mask, finite, larger, members, smaller, spread, sqrt, where
from ._linking import compiled
from ._work import Work, evaluate

# A value within this many allowed errors of zero cannot be told from zero.
NOISE = 4.0
_SAFETY, _MOST_SHRINK, _MOST_GROWTH = 0.85, 0.15, 6.0
# Step times stiffness, above which a lane leans to the stiff method, and below which away.
_STIFF_ABOVE, _EXPLICIT_BELOW = 2.0, 0.8
_FIRST_PATIENCE = 2.0
# Slopes are accurate wherever the states are. Their own control is for where the states are flat.
_SLOPE_SLACK = 10.0
_GROWTH_SHARE = 1e-6
_TINY = 1e-300


@compiled
def land(work: Work) -> None:
    """Weigh the states in `ahead`, lift those that only error made negative, and get their slopes.

    The slopes go to stage `END`, followed by the stiffness.
    """
    n, y, ahead, unlifted = work.n, work.y, work.ahead, work.spare
    overall = work.overall
    for i in range(n):
        overall = larger(overall, abs(ahead[i]))
    # While every state has been zero, the only scale is where this pace would lead.
    unscaled = (work.overall == 0.0) & (work.step > 0.0)
    overall *= where(unscaled, larger(1.0, 1e-3 * work.length / work.step), 1.0)
    for i in range(n):
        size, largest = larger(abs(y[i]), abs(ahead[i])), work.largest[i]
        newborn = spread(0.0)
        if work.newborn_share[i] > 0.0:
            newborn = _borrowed_scale(work, i, size, overall)
        weight = work.atol[i] + work.rtol * (size + work.floor[i] * largest + newborn) + _TINY
        unlifted[i] = ahead[i]
        if i < work.n_states:
            work.noise[i] = NOISE * weight
            lift = (ahead[i] < 0.0) & (ahead[i] >= -NOISE * weight) & (y[i] >= 0.0)
            ahead[i] = where(lift, 0.0, ahead[i])
        else:
            work.noise[i] = 0.0
            # A slope far above its state, as after a fast lagged dose, mostly cancels later.
            state = i - work.n_states
            lasting = larger(work.rtol * work.largest[state], 1e-3 * weight + 1e-15 * size)
            weight = _SLOPE_SLACK * (smaller(weight, lasting) + work.weight[state])
        work.weight[i] = weight
    ahead[-1] = y[-1] + work.step * work.pace
    slopes = work.stages + END * n
    evaluate(work, work.audit, ahead, slopes)
    work.stiffness = where(finite(slopes[n]), slopes[n], 0.0)
    crossed = spread(0.0) > 0.0
    for i in range(work.n_states):
        # A state that still falls at zero is really crossing it.
        crossing = (slopes[i] < 0.0) & (unlifted[i] < 0.0) & (y[i] >= 0.0)
        ahead[i] = where(crossing, unlifted[i], ahead[i])
        own_noise = NOISE * work.rtol * (y[i] - ahead[i])
        work.noise[i] = where(crossing, smaller(work.noise[i], own_noise), work.noise[i])
        crossed |= (ahead[i] < 0.0) & (y[i] >= 0.0)
    work.strayed = _strayed(work) if members(crossed & work.running) else crossed


@compiled
def _borrowed_scale(work: Work, i: int, size: Lanes, overall: Lanes) -> Lanes:
    """A state that rises from nothing has no scale yet, and will soon dwarf its present errors.

    So it borrows a little of the largest state's scale: as much as it grows in this step or, if
    it rises like a high power of time, enough to keep the steps in proportion to the time.
    """
    largest, slope = work.largest[i], abs(work.slope[i])
    inverse = 1.0 / (larger(largest, work.step * slope) + _TINY)
    by_growth = smaller(_GROWTH_SHARE * overall, size * (size * inverse))
    order = 0.2 * work.elapsed * slope / (largest + _TINY)
    order *= order
    order *= order
    by_order = smaller(work.newborn_share[i] * overall, size * order * order)
    return where(size >= largest, larger(by_growth, by_order), 0.0)


@compiled
def _strayed(work: Work) -> Mask:
    """The lanes where a state has gone below zero, though it would have stopped there.

    A saturable loss with a tiny constant looks like a straight line on both sides of zero.
    """
    point, slopes = work.sample, work.spare
    for i in range(-1, work.n):
        point[i] = work.ahead[i]
    for i in range(work.n_states):
        point[i] = where((point[i] < 0.0) & (work.y[i] >= 0.0), 0.0, point[i])
    evaluate(work, work.rates, point, slopes)
    worst = spread(-1.0)
    for i in range(work.n_states):
        worst = where(point[i] > work.ahead[i], larger(worst, slopes[i]), worst)
    return worst >= 0.0


@compiled
def adopt(work: Work, chosen: Mask) -> None:
    """Move the chosen lanes to `ahead`."""
    slopes, overall = work.stages + END * work.n, work.overall
    for i in range(work.n):
        work.y[i] = where(chosen, work.ahead[i], work.y[i])
        work.slope[i] = where(chosen, slopes[i], work.slope[i])
        work.largest[i] = where(chosen, larger(work.largest[i], abs(work.y[i])), work.largest[i])
        overall = larger(overall, work.largest[i])
    work.overall = where(chosen, overall, work.overall)


@compiled
def judge(work: Work, active: Mask, stiff: bool) -> Mask:
    """The active lanes whose step stands. Each gets its next step size and method."""
    error, rough, dense, poison = spread(0.0), spread(0.0), spread(0.0), spread(0.0)
    for i in range(work.n):
        inverse = 1.0 / work.weight[i]
        error = larger(error, abs(work.error[i]) * inverse)
        rough = larger(rough, abs(work.rough_error[i]) * inverse)
        dense = larger(dense, abs(work.dense_error[i]) * inverse)
        poison += 0.0 * (work.ahead[i] + work.stages[END * work.n + i] + work.dense_error[i])
    error = smaller(error, 1e100)
    error = larger(error * error / sqrt(error * error + rough * rough + _TINY), dense)
    error = where(work.strayed, larger(error, 50.0), error)
    defined = poison == 0.0
    accepted = active & defined & (error <= 1.0)

    root = sqrt(sqrt(sqrt(error + _TINY)))
    factor = _SAFETY / (root * sqrt(root) if stiff else root)
    factor = smaller(where(work.rejected, 1.0, _MOST_GROWTH), factor)
    proposal = work.step * where(defined, larger(_MOST_SHRINK, factor), _MOST_SHRINK)
    # A step cut short by a stop says nothing against the longer one that was planned.
    cut_short = accepted & (work.step < work.proposal) & (factor >= 1.0)
    proposal = where(cut_short, larger(proposal, work.proposal), proposal)
    moved = active & (work.step > 0.0)
    work.proposal = where(moved, proposal, work.proposal)
    work.opening_step = where(moved & accepted & work.opening, proposal, work.opening_step)
    work.opening &= ~accepted
    work.rejected = (work.rejected & ~active) | (active & ~accepted)

    stalled = proposal < 1e-15 * work.elapsed + 1e-60 * work.length
    work.stalls = where(moved, where(stalled, work.stalls + 1.0, 0.0), work.stalls)
    work.undefined = (work.undefined & (work.stalls > 0.0)) | (active & ~defined)
    work.steps_left -= where(active, 1.0, 0.0)
    _vote(work, accepted & moved, stiff)
    return accepted


@compiled
def _vote(work: Work, voters: Mask, stiff: bool) -> None:
    """Change method after enough steps in a row that call for it, and more after each return."""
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
    guess = smaller(work.length, 0.5 / work.stiffness)
    guess = smaller(guess, where(size > 0.0, 0.5 * size / speed, np.inf))
    guess = larger(guess, 1e-30 * work.length)
    proposal = where(work.opening_step > 0.0, work.opening_step, guess)
    stiff = (smaller(proposal, work.length) * work.stiffness > _STIFF_ABOVE) & fresh
    work.proposal = where(fresh, proposal, work.proposal)
    work.stiff = (work.stiff & ~fresh) | stiff
    work.opening |= fresh
    work.rejected &= ~fresh
    work.votes = where(fresh, 0.0, work.votes)
    work.stalls = where(fresh, 0.0, work.stalls)
    work.patience = where(fresh, _FIRST_PATIENCE, work.patience)
