"""What each channel does between output times.

Within a step the states and their rates are polynomials already. Outputs are sampled and fitted,
in pieces as long as one polynomial can follow. A polynomial can turn only where the Bernstein
coefficients of its slope, its `hull`, change sign, which rules out most of them quickly.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial, chebyshev, polynomial

from .._layout import DENSE_TERMS, NODES
from ._lanes import Lanes, Mask, larger, members, smaller, spread, where
from ._linking import compiled
from ._sampling import sample, snap
from ._work import Rows, Work, dot_with, product_with

_DEGREE = NODES - 1
_POSITIONS = (1 + chebyshev.chebpts2(NODES)) / 2


def _hull_from(powers: np.ndarray) -> np.ndarray:
    """From a matrix that gives a polynomial's coefficients, the one that gives its hull."""
    slope = polynomial.polyder(powers)
    terms = range(len(slope))
    return [[math.comb(j, k) / math.comb(terms[-1], k) for k in terms] for j in terms] @ slope


def _dense_term(k: int) -> np.ndarray:
    term = Polynomial([0, 1]) ** (k // 2 + 1) * Polynomial([1, -1]) ** ((k + 1) // 2)
    return np.pad(term.coef, (0, DENSE_TERMS - term.degree()))


_FROM_DENSE = np.transpose([_dense_term(k) for k in range(DENSE_TERMS)])
_TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(2 * _POSITIONS - 1, _DEGREE))
_FROM_SAMPLES = np.transpose(
    [Chebyshev(column, domain=[0, 1]).convert(kind=Polynomial).coef for column in _TO_CHEBYSHEV.T]
)

_state_powers, _output_powers = product_with(_FROM_DENSE), product_with(_FROM_SAMPLES)
_state_hull = product_with(_hull_from(_FROM_DENSE).round(12))
_output_hull = product_with(_hull_from(_FROM_SAMPLES))
_state_mean = dot_with(polynomial.polyval(1, polynomial.polyint(_FROM_DENSE)))
_output_mean = dot_with(chebyshev.chebval(1, chebyshev.chebint(_TO_CHEBYSHEV, lbnd=-1)) / 2)
_last_term, _next_to_last_term = dot_with(_TO_CHEBYSHEV[-1]), dot_with(_TO_CHEBYSHEV[-2])


@compiled
def open_step(work: Work, taken: Mask) -> None:
    """Find the turns of the states and their rates, and add the step to the states' summaries."""
    n, hull, inverse = work.n, work.hull, 1.0 / work.step
    start, width, moved = spread(0.0), spread(1.0), work.step > 0.0
    for i in range(n):
        rate = n + work.n_outputs + i
        _state_hull(work.dense + i, n, hull, 1, 1.0)
        first_rate = where(moved, hull[0] * inverse, work.slope[i])
        last_rate = where(moved, hull[DENSE_TERMS - 1] * inverse, work.slope[i])
        first, last = snap(work, i, work.y[i]), snap(work, i, work.ahead[i])
        _find_turns(work, i, DENSE_TERMS, 0.002 * work.blur[i], taken, start, width)
        _open(work, i, first, last, taken)
        mean = work.y[i] + _state_mean(work.dense + i, n)
        _summarise(work, i, first, mean, taken, start, width)
        for k in range(DENSE_TERMS - 1):
            hull[k] = hull[k + 1] - hull[k]
        slight = 0.01 * work.blur[rate] * work.step + 1e-3 * work.rtol * abs(work.dense[i])
        _find_turns(work, rate, DENSE_TERMS - 1, slight, taken, start, width)
        _open(work, rate, snap(work, rate, first_rate), snap(work, rate, last_rate), taken)


@compiled
def follow_outputs(work: Work, start: Lanes, width: Lanes, active: Mask, forced: Mask) -> Mask:
    """Like `open_step`, for the outputs over a piece of the step.

    Returns the lanes that take the piece: where it fits, and where they are `forced` to.
    """
    stride = work.n + work.n_outputs + 1
    for node in range(NODES):
        at = start + width * _POSITIONS[node]
        work.samples[node * stride - 1] = work.y[-1] + at * work.step
        sample(work, at, work.samples + node * stride, work.outputs)
    fits = active
    for c in range(work.n, stride - 1):
        values, size = work.samples + c, spread(0.0)
        for node in range(NODES):
            size = larger(size, abs(values[node * stride]))
        work.size[c] = where(active & (size < np.inf), larger(work.size[c], size), work.size[c])
        work.allowed[c] = 10.0 * work.rtol * (size + 0.01 * work.size[c]) + 2.0 * work.blur[c]
        misfit = abs(_last_term(values, stride)) + abs(_next_to_last_term(values, stride))
        _output_hull(values, stride, work.hull, 1, 1.0)
        turns = _count_turns(work.hull, work.allowed[c])
        fits &= ~((misfit > work.allowed[c]) | (turns > 2.0))
    taken = fits | forced
    for c in range(work.n, stride - 1):
        values = work.samples + c
        _output_hull(values, stride, work.hull, 1, 1.0)
        _find_turns(work, c, _DEGREE, 0.001 * work.allowed[c], fits, start, width)
        _open(work, c, values[0], values[_DEGREE * stride], taken)
        _summarise(work, c, values[0], _output_mean(values, stride), taken, start, width)
    return taken


@compiled
def _count_turns(hull: Rows, slight: Lanes) -> Lanes:
    turns, heading = spread(0.0), spread(0.0)
    for k in range(_DEGREE):
        clear = abs(hull[k]) > slight
        turns += where(clear & (hull[k] * heading < 0.0), 1.0, 0.0)
        heading = where(clear, hull[k], heading)
    return turns


@compiled
def _load_powers(work: Work, c: int) -> int:
    """Put a channel's polynomial in `powers`, and return its degree."""
    n, powers, first_rate = work.n, work.powers, work.n + work.n_outputs
    if n <= c < first_rate:
        _output_powers(work.samples + c, first_rate + 1, powers, 1, 1.0)
        return _DEGREE
    _state_powers(work.dense + (c if c < n else c - first_rate), n, powers, 1, 1.0)
    if c < n:
        powers[0] = work.y[c]
        return DENSE_TERMS
    inverse = 1.0 / work.step
    for k in range(DENSE_TERMS):
        powers[k] = (k + 1) * inverse * powers[k + 1]
    return DENSE_TERMS - 1


@compiled
def _value_at(powers: Rows, degree: int, position: Lanes) -> Lanes:
    value = powers[degree]
    for k in range(degree - 1, -1, -1):
        value = value * position + powers[k]
    return value


@compiled
def _find_turns(
    work: Work, c: int, terms: int, slight: Lanes, chosen: Mask, start: Lanes, width: Lanes
) -> None:
    """Note a channel's first and last turn, or NaN. Slopes below `slight` are not worth it."""
    hull, low, high = work.hull, work.hull[0], work.hull[0]
    for k in range(1, terms):
        low, high = smaller(low, hull[k]), larger(high, hull[k])
    work.turn_at[2 * c] = work.turn_at[2 * c + 1] = np.nan
    turning = chosen & (low < -slight) & (high > slight)
    if members(turning):
        _locate_turns(work, c, terms, turning, start, width)


@compiled
def _locate_turns(
    work: Work, c: int, terms: int, turning: Mask, start: Lanes, width: Lanes
) -> None:
    hull, powers = work.hull, work.powers
    first = last = spread(np.nan)
    for k in range(terms - 1):
        crosses = (hull[k] > 0.0) ^ (hull[k + 1] > 0.0)
        last = where(crosses, k + hull[k] / (hull[k] - hull[k + 1]), last)
        first = where(first == first, first, last)
    degree = _load_powers(work, c)
    for turn in range(2 * c, 2 * c + 2):
        position = (first if turn == 2 * c else last) * (1.0 / (terms - 1))
        # Newton's method. Wherever it ends, that is a value which the channel takes.
        for _ in range(3):
            slope, bend = degree * powers[degree], spread(0.0)
            for k in range(degree - 1, 0, -1):
                bend = bend * position + slope
                slope = slope * position + k * powers[k]
            move = larger(-0.25, smaller(0.25, slope / bend))
            position = larger(0.0, smaller(1.0, position - move))
        value = snap(work, c, _value_at(powers, degree, position))
        if work.n <= c < work.n + work.n_outputs:  # The fit's error must not cross zero either.
            value = where((value < 0.0) & (value >= -work.allowed[c]), 0.0, value)
        work.turn[turn], work.turn_at[turn] = (
            value,
            where(turning, start + width * position, np.nan),
        )
        turning &= last > first
        if not members(turning):
            return


@compiled
def _open(work: Work, c: int, first: Lanes, last: Lanes, taken: Mask) -> None:
    work.low[c] = where(taken, smaller(work.low[c], first), work.low[c])
    work.high[c] = where(taken, larger(work.high[c], first), work.high[c])
    work.closing[c] = last


@compiled
def _summarise(
    work: Work, c: int, first: Lanes, mean: Lanes, taken: Mask, start: Lanes, width: Lanes
) -> None:
    top, top_at, negative_at = first, start, where(first < 0.0, start, np.inf)
    for k in range(3):
        value = work.turn[2 * c + k] if k < 2 else work.closing[c]
        at = work.turn_at[2 * c + k] if k < 2 else start + width
        higher = (at == at) & ~(value <= top) & (value == value)
        top, top_at = where(higher, value, top), where(higher, at, top_at)
        negative_at = where(value < 0.0, smaller(negative_at, at), negative_at)
    better = taken & (top > work.best[c])
    work.best[c] = where(better, top, work.best[c])
    work.best_time[c] = where(better, work.y[-1] + top_at * work.step, work.best_time[c])
    work.area[c] += where(taken & (work.step > 0.0), width * work.step * mean, 0.0)
    crossing = taken & (negative_at < np.inf) & (work.negative_time[c] == np.inf)
    if members(crossing):
        degree, left, right = _load_powers(work, c), spread(0.0), (negative_at - start) / width
        for _ in range(32):
            middle = 0.5 * (left + right)
            below = _value_at(work.powers, degree, middle) < 0.0
            left, right = where(below, left, middle), where(below, middle, right)
        time = work.y[-1] + (start + width * left) * work.step
        work.negative_time[c] = where(crossing, time, work.negative_time[c])


@compiled
def carry_extremes(
    work: Work, first: int, stop: int, at: Lanes, values: Rows, chosen: Mask
) -> None:
    """Carry some channels' extremes to the share `at` of the step, where they have `values`."""
    for c in range(first, stop):
        low, high = smaller(work.low[c], values[c]), larger(work.high[c], values[c])
        for turn in range(2 * c, 2 * c + 2):
            passed = chosen & (work.turn_at[turn] <= at)
            if members(passed):
                value = where(passed, work.turn[turn], np.nan)
                low, high = smaller(low, value), larger(high, value)
                work.turn_at[turn] = where(passed, np.nan, work.turn_at[turn])
        work.low[c] = where(chosen, low, work.low[c])
        work.high[c] = where(chosen, high, work.high[c])
