"""What each channel does between output times, from a polynomial through samples of it.

A step is followed in pieces. A piece is as long as it can be while the polynomial fits and has
at most one peak and one dip. Positions within a piece run from -1 to 1.
"""

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from .._layout import NODES
from ._lanes import Lanes, Mask, larger, members, smaller, spread, where
from ._linking import compiled
from ._sampling import sample
from ._work import Rows, Work, dot_with, dot_with_row

_DEGREE = NODES - 1
_POSITIONS = chebyshev.chebpts2(NODES)
_TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(_POSITIONS, _DEGREE))
_SLOPES = chebyshev.chebval([-1, 1], chebyshev.chebder(_TO_CHEBYSHEV)).T

_last_term, _next_to_last_term = dot_with(_TO_CHEBYSHEV[-1]), dot_with(_TO_CHEBYSHEV[-2])
_opening_slope, _closing_slope = map(dot_with, _SLOPES)
_mean = dot_with(chebyshev.chebval(1, chebyshev.chebint(_TO_CHEBYSHEV, lbnd=-1)) / 2)
_power = dot_with_row(np.linalg.inv(polynomial.polyvander(_POSITIONS, _DEGREE)))


@compiled
def fit_piece(work: Work, start: Lanes, width: Lanes, active: Mask, stiff: bool) -> Mask:
    """Sample a piece and count each channel's turns. Returns the lanes where the fit is good."""
    channels = 2 * work.n + work.n_outputs
    stride = channels + 1
    for node in range(NODES):
        at = start + width * (0.5 + 0.5 * _POSITIONS[node])
        work.samples[node * stride - 1] = work.y[-1] + at * work.step * work.pace
        sample(work, at, work.samples + node * stride, stiff, False)
    good = active
    for c in range(channels):
        values = work.samples + c
        low, high, turns = values[0], values[0], spread(0.0)
        rising = _opening_slope(values, stride) > 0.0
        for node in range(1, NODES):
            value = values[node * stride]
            low, high = smaller(low, value), larger(high, value)
            now = value > values[(node - 1) * stride]
            turns += where(now ^ rising, 1.0, 0.0)
            rising = now
        turns += where((_closing_slope(values, stride) > 0.0) ^ rising, 1.0, 0.0)
        size = larger(-low, high)
        work.size[c] = where(active & (size < np.inf), larger(work.size[c], size), work.size[c])
        allowed = work.rtol * (size + 0.01 * work.size[c]) + 0.25 * work.blur[c]
        work.turns[c] = where(high - low > 0.01 * allowed, turns, 0.0)
        misfit = abs(_last_term(values, stride)) + abs(_next_to_last_term(values, stride))
        if c >= work.n:  # The states are polynomials already.
            good &= ~(misfit > 10.0 * allowed)
        good &= ~((turns > 2.0) & (high - low > 10.0 * allowed))
    return good


@compiled
def _expand(work: Work, values: Rows, stride: int) -> None:
    for k in range(NODES):
        work.powers[k] = _power(k, values, stride)


@compiled
def _value_at(powers: Rows, position: Lanes) -> Lanes:
    value = powers[_DEGREE]
    for k in range(_DEGREE - 1, -1, -1):
        value = value * position + powers[k]
    return value


@compiled
def _summit(work: Work, values: Rows, stride: int, sign: float) -> Lanes:
    """Where `sign` times the polynomial has its highest local maximum. NaN if it has none."""
    best, position = spread(-np.inf), spread(np.nan)
    left, right = position, position
    rising = sign * _opening_slope(values, stride) > 0.0
    for node in range(NODES):
        value, after = sign * values[node * stride], min(node + 1, _DEGREE)
        if node < _DEGREE:
            now = sign * values[after * stride] > value
        else:
            now = sign * _closing_slope(values, stride) > 0.0
        found = rising & ~now & (value > best)
        best, position = where(found, value, best), where(found, _POSITIONS[node], position)
        left = where(found, _POSITIONS[max(node - 1, 0)], left)
        right = where(found, _POSITIONS[after], right)
        rising = now
    if not members(best > -np.inf):
        return position
    for _ in range(5):  # Newton's method on the slope, bisecting when it strays.
        slope, bend = _DEGREE * work.powers[_DEGREE], spread(0.0)
        for k in range(_DEGREE - 1, 0, -1):
            bend = bend * position + slope
            slope = slope * position + k * work.powers[k]
        uphill = sign * slope > 0.0
        left, right = where(uphill, position, left), where(uphill, right, position)
        newton = position - slope / bend
        position = where((newton >= left) & (newton <= right), newton, 0.5 * (left + right))
    return position


@compiled
def _first_crossing(powers: Rows, negative_at: Lanes) -> Lanes:
    left, right = spread(-1.0), negative_at
    for _ in range(32):
        middle = 0.5 * (left + right)
        below = _value_at(powers, middle) < 0.0
        left, right = where(below, left, middle), where(below, middle, right)
    return 0.5 * (left + right)


@compiled
def open_piece(work: Work, start: Lanes, width: Lanes, taken: Mask, fitted: Mask) -> None:
    """Find each channel's peak and dip, and add the piece to the quantities' summaries."""
    quantities = work.n + work.n_outputs
    stride = quantities + work.n + 1
    half = 0.5 * width * work.step
    middle = work.y[-1] + start * work.step + half
    for c in range(stride - 1):
        values = work.samples + c
        first, last = values[0], values[_DEGREE * stride]
        peak = dip = peak_at = dip_at = spread(np.nan)
        turning = fitted & (work.turns[c] > 0.0)
        if members(turning):
            _expand(work, values, stride)
            peak_at, dip_at = (
                _summit(work, values, stride, 1.0),
                _summit(work, values, stride, -1.0),
            )
            # The fit's own error must not carry a channel across zero.
            misfit = 10.0 * work.rtol if c >= work.n else 0.0
            blur = work.blur[c] + misfit * _largest_sample(values, stride)
            peak = where(turning, _value_at(work.powers, peak_at), np.nan)
            dip = where(turning, _value_at(work.powers, dip_at), np.nan)
            dip = where((dip < 0.0) & (dip >= -blur), 0.0, dip)
            peak = where(
                (abs(peak) <= blur) & ((peak < 0.0) | (spread(c) >= quantities)), 0.0, peak
            )
        work.peak[c], work.peak_at[c] = peak, start + 0.5 * width * (1.0 + peak_at)
        work.dip[c], work.dip_at[c] = dip, start + 0.5 * width * (1.0 + dip_at)
        work.low[c] = where(taken, smaller(work.low[c], first), work.low[c])
        work.high[c] = where(taken, larger(work.high[c], first), work.high[c])
        if c >= quantities:
            continue

        top = larger(larger(first, peak), last)
        top_at = where(first == top, -1.0, where(peak == top, peak_at, 1.0))
        better = taken & (top > work.best[c])
        work.best[c] = where(better, top, work.best[c])
        work.best_time[c] = where(better, middle + half * top_at, work.best_time[c])
        work.area[c] += where(taken & (half > 0.0), 2.0 * half * _mean(values, stride), 0.0)
        crossing = taken & (smaller(smaller(first, dip), last) < 0.0)
        crossing &= work.negative_time[c] == np.inf
        if members(crossing):
            _expand(work, values, stride)
            position = _first_crossing(work.powers, where(dip < 0.0, dip_at, 1.0))
            time = where(first < 0.0, work.samples[-1], middle + half * position)
            work.negative_time[c] = where(crossing, time, work.negative_time[c])


@compiled
def _largest_sample(values: Rows, stride: int) -> Lanes:
    size = spread(0.0)
    for node in range(NODES):
        size = larger(size, abs(values[node * stride]))
    return size


@compiled
def close_interval(work: Work, at: Lanes, channels: Rows, chosen: Mask, at_slot: bool) -> None:
    """Carry the running extremes up to the share `at` of the step, where `channels` were sampled.

    At an output slot they move to `slot_low` and `slot_high`, and start again.
    """
    for c in range(2 * work.n + work.n_outputs):
        value = channels[c]
        dipped, peaked = chosen & (work.dip_at[c] <= at), chosen & (work.peak_at[c] <= at)
        low = smaller(smaller(work.low[c], value), where(dipped, work.dip[c], np.nan))
        high = larger(larger(work.high[c], value), where(peaked, work.peak[c], np.nan))
        if at_slot:
            work.dip_at[c] = where(dipped, np.nan, work.dip_at[c])
            work.peak_at[c] = where(peaked, np.nan, work.peak_at[c])
            work.slot_low[c] = where(low <= high, low, np.nan)
            work.slot_high[c] = where(low <= high, high, np.nan)
            low, high = smaller(np.inf, value), larger(-np.inf, value)
        work.low[c] = where(chosen, low, work.low[c])
        work.high[c] = where(chosen, high, work.high[c])
