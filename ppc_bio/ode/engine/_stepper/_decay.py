"""Step a state that has decayed far in its logarithm, which keeps its relative accuracy.

The logarithm of an exponential is a straight line, so a step can span a hundred orders of
magnitude. In such a step the methods see `y + y * log(state / y)` in place of the state, and
`inverse` holds `1 / y`. It is 0 for the other states. `decay_rate` is the rate of a steady decay.
"""

import math

from .._compiler._elementary import EXP2_SERIES
from .._workspace import VANISHED
from ._lanes import (
    Lanes,
    Mask,
    exponent,
    larger,
    members,
    polynomial_with,
    smaller,
    spread,
    two_to,
    where,
)
from ._linking import apart, compiled, inlined
from ._polynomials import end_slopes
from ._work import Rows, Work, evaluate

# A decay counts as far once what is left of the state's area is this share of the area so far.
_FAR = 1e-5
# It counts as steady while its rate changes by less than this share in each e-fold.
_STEADY = 0.25
_WORTHWHILE = 6.0
_LOWEST_EXPONENT = -960.0
_ROUNDER = 1.5 * 2.0**52
_LN2 = math.log(2)
_two_to_fraction = polynomial_with(EXP2_SERIES)


@inlined
def _exp(x: Lanes) -> Lanes:
    doublings = smaller(larger(x * (1 / _LN2), -1020.0), 1020.0)
    whole = (doublings + _ROUNDER) - _ROUNDER
    return _two_to_fraction(doublings - whole) * two_to(whole)


@compiled
def plan_decays(work: Work, active: Mask, step: Lanes, stiff: bool) -> Lanes:
    """Choose the states to step in their logarithm. Returns the step, short of their underflow."""
    logged = active & ~active
    least = work.least_folds * where(work.decay_limited, 0.05, 1.0 if stiff else 5.0)
    for i in range(work.n if members(active & work.far_decay) else 0):
        chosen, work.inverse[i] = active & (work.decay_rate[i] * step < -least), 0.0
        if members(chosen):
            logged, work.inverse[i] = logged | chosen, where(chosen, 1.0 / work.y[i], 0.0)
            folds = 0.85 * _LN2 * (exponent(abs(work.y[i])) - _LOWEST_EXPONENT)
            step = where(chosen, smaller(step, -folds / work.decay_rate[i]), step)
    work.decaying, work.logged = members(logged), logged
    return step


@apart
def from_logs(work: Work, point: Rows) -> None:
    """Turn a point as the methods see it into states."""
    for i in range(work.n):
        logged = ~(work.inverse[i] == 0.0)
        if members(logged):
            state = work.y[i] * _exp((point[i] - work.y[i]) * work.inverse[i])
            point[i] = where(logged, state, point[i])


@compiled
def to_log_slopes(work: Work, states: Rows, slopes: Rows) -> None:
    for i in range(work.n):
        logged = ~(work.inverse[i] == 0.0)
        if members(logged):
            slopes[i] = where(logged, slopes[i] / states[i] * work.y[i], slopes[i])


@inlined
def stage_slopes(work: Work, point: Rows, slopes: Rows) -> None:
    """The slopes at a point, both as the methods see them. The point is left as states."""
    if work.decaying:
        from_logs(work, point)
    evaluate(work, work.rates, point, slopes)
    if work.decaying:
        to_log_slopes(work, point, slopes)


@inlined
def area_of_decay(work: Work, i: int) -> Lanes:
    """The mean of a decaying state over the step."""
    return (work.y_new[i] - work.y[i]) / (work.dense[i] * work.inverse[i])


@compiled
def strays_from_decay(work: Work) -> Mask:
    """The lanes where a logarithm was too far from a line for the record to read it as one."""
    n, dense, strays = work.n, work.dense, spread(0.0) > 0.0
    for i in range(n):
        logged = ~(work.inverse[i] == 0.0)
        if members(logged):
            folds, bulge = -dense[i] * work.inverse[i], spread(0.0)
            for k in range(1, 7):
                bulge += abs(dense[k * n + i]) * 0.25 ** ((k - 1) // 2)
            bent = logged & ~(bulge < abs(dense[i]) * smaller(0.5, _STEADY * folds))
            work.decay_rate[i] = where(bent & ~(folds > 2.0), 0.0, work.decay_rate[i])
            strays |= bent
    return strays


@compiled
def note_decays(work: Work, accepted: Mask) -> None:
    """Set `decay_rate` from the step just taken."""
    faint = accepted & ~accepted
    for i in range(work.n):
        size = abs(work.y_new[i])
        work.abs_area[i] += where(accepted, size * work.step, 0.0)
        faint |= (size < 10.0 * _FAR * work.largest[i]) & (size > 0.0)
    far_to_go = work.length - work.elapsed > _WORTHWHILE * work.step
    lanes = accepted & ((faint & far_to_go) | work.far_decay)
    if members(lanes):
        _measure_decay_rates(work, lanes)


@compiled
def _measure_decay_rates(work: Work, accepted: Mask) -> None:
    inverse_step, pace, decay_rates = 1.0 / work.step, spread(0.0), work.scratch
    for i in range(work.n):
        size, end = abs(work.y_new[i]), work.y_new[i]
        if work.decaying:
            end = where(work.inverse[i] == 0.0, end, work.y[i])
        first, last = end_slopes(work, i)
        first, last = first / work.y[i], last / end
        steady = (last < 0.0) & (abs(first - last) < _STEADY * first * last) & (size > VANISHED)
        far = (size * work.step < -last * _FAR * work.abs_area[i]) & (
            size < 10.0 * _FAR * work.largest[i]
        )
        free = work.atol[i if i < work.n_states else i - work.n_states] == 0.0
        decay_rates[i] = where(steady & far, last * inverse_step, 0.0) if free else spread(0.0)
        pace = smaller(pace, where(steady & ~far, last * inverse_step, 0.0))
    # A logarithm gains nothing while another state sets the pace, and does harm if bound to it.
    # Nor is it worth its cost for the last few e-folds before a stop.
    pace = smaller(3.0 * pace, -_WORTHWHILE / (work.length - work.elapsed))
    deep = decay_limited = accepted & ~accepted
    for i in range(work.n):
        worthwhile = (decay_rates[i] < pace) | ((work.decay_rate[i] < 0.0) & (decay_rates[i] < 0.0))
        work.decay_rate[i] = where(
            accepted, where(worthwhile, decay_rates[i], 0.0), work.decay_rate[i]
        )
        deep |= work.decay_rate[i] < 0.0
        error = abs(work.error[i]) + abs(work.dense_error[i])
        decay_limited |= (work.decay_rate[i] < 0.0) & (error > 0.05 * work.weight[i])
    # The other lanes keep theirs, or a draw would depend on the draws beside it.
    work.far_decay = (accepted & deep) | (~accepted & work.far_decay)
    work.decay_limited = (work.decay_limited | (accepted & decay_limited)) & (deep | ~accepted)


@compiled
def recheck_decays(work: Work, fresh: Mask) -> None:
    """After a stop, keep the rate of each decay that is as fast and as far as it was."""
    for i in range(work.n):
        expected = work.decay_rate[i] * work.y[i]
        same = abs(work.slope[i] - expected) < 0.1 * abs(expected)
        far = abs(work.y[i]) < -work.decay_rate[i] * _FAR * work.abs_area[i]
        work.decay_rate[i] = where(fresh & ~(same & far), 0.0, work.decay_rate[i])
