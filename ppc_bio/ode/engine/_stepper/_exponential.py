"""The exponential of each lane's matrix, for any length of time.

A *rung* is the exponential for a time that is a power of two. The lowest comes from Taylor's
series, and each other is the square of the one below. A vector climbs the rungs of a time's binary
digits, and the series takes it the rest of the way. Nothing is divided by a difference of rates.
Where no transfer is negative, nothing cancels either, so the smallest entry keeps its digits.
"""

import numpy as np

from .._workspace import RUNGS
from ._lanes import Lanes, Mask, exponent, highest, larger, members, smaller, spread, two_to, where
from ._linking import compiled, inlined
from ._work import Rows, Work

# The series serves up to this time, in units of the inverse of the fastest rate.
_SERIES_REACH = 0.125
# The most that the rungs reach, in those units.
LADDER_REACH = _SERIES_REACH * 2.0 ** (RUNGS - 2)
_NO_RUNG = -2000.0
# Paces are even if they differ so little that a straight line covers the difference.
_EVEN, _EVEN_PACES = 1e-9, 3.0


@inlined
def _sum(work: Work, number: int, left: Rows, right: Rows) -> Lanes:
    total, factors = spread(0.0), work.sum_factors
    for k in range(work.sum_start[number], work.sum_start[number + 1]):
        total += left[factors[2 * k]] * right[factors[2 * k + 1]]
    return total


@inlined
def rate_at(work: Work, i: int, vector: Rows) -> Lanes:
    """A state's rate. A *vector* is the states followed by the sources."""
    return _sum(work, i, work.matrix, vector)


@inlined
def state_after(work: Work, i: int, exponential: Rows, vector: Rows) -> Lanes:
    return _sum(work, work.n + i, exponential, vector)


@inlined
def _rung(work: Work, power: int) -> Rows:
    return work.rungs + (power & (RUNGS - 1)) * work.n_paths


@inlined
def lowest_time(work: Work) -> Lanes:
    """The time of the lowest rung."""
    return two_to(work.rung_range[0])


@compiled
def load_matrix(work: Work, fastest: Lanes, links: Rows, lanes: Mask) -> None:
    """Give some lanes a matrix. A lane keeps its rungs if it had the same one."""
    same = work.rung_range[2] > 0.0
    for k in range(work.n_links):
        same &= work.matrix[k] == links[k]
    changed = lanes & ~same
    if not members(changed):
        return
    for k in range(work.n_links):
        work.matrix[k] = where(changed, links[k], work.matrix[k])
    for k in range(work.n_sources):
        work.matrix[work.n_links + k] = 1.0
    lowest = exponent(_SERIES_REACH / larger(1e-100, fastest))
    # The powers of the lowest rung and of the next to be made, and whether there is a matrix.
    work.rung_range[0] = where(changed, lowest, work.rung_range[0])
    work.rung_range[1] = where(changed, lowest, work.rung_range[1])
    work.rung_range[2] = where(changed, 1.0, work.rung_range[2])
    _sum_series(work, lowest_time(work), work.lowest_rung)


@compiled
def _sum_series(work: Work, time: Lanes, result: Rows) -> None:
    old, new = result, work.product
    if work.series_terms & 1:
        old, new = new, old
    for p in range(work.n_paths):
        old[p] = work.identity[p]
    for k in range(work.series_terms, 0, -1):
        share = time * (1.0 / k)
        for p in range(work.n_paths):
            new[p] = work.identity[p] + share * _sum(work, 2 * work.n + p, work.matrix, old)
        old, new = new, old


@compiled
def raise_ladder(work: Work, time: Lanes, lanes: Mask) -> None:
    """Make the rungs that a time needs."""
    top, first_sum = exponent(time), 2 * work.n + work.n_paths
    while True:
        short = lanes & (work.rung_range[1] <= top)
        if not members(short):
            return
        power = int(-highest(where(short, -work.rung_range[1], _NO_RUNG)))
        chosen, lowest = short & (work.rung_range[1] == power), work.rung_range[0] == power
        rung, below = _rung(work, power), _rung(work, power - 1)
        for p in range(work.n_paths):
            entry = where(lowest, work.lowest_rung[p], _sum(work, first_sum + p, below, below))
            rung[p] = where(chosen, entry, rung[p])
        work.rung_range[1] += where(chosen, 1.0, 0.0)


@compiled
def load_exponential(work: Work, time: Lanes, lanes: Mask, result: Rows) -> None:
    """The exponential for a time that is a power of two, and no higher than the ladder."""
    power, brief = exponent(time), lanes & (time < lowest_time(work))
    if members(brief):
        _sum_series(work, time, result)
    lanes &= ~brief
    while members(lanes):
        number = int(highest(where(lanes, power, _NO_RUNG)))
        chosen, rung = lanes & (power == number), _rung(work, number)
        for p in range(work.n_paths):
            result[p] = where(chosen, rung[p], result[p])
        lanes &= ~chosen


@compiled
def propagate(work: Work, start: Rows, time: Lanes, lanes: Mask, vector: Rows) -> None:
    """Fill `vector` with `start` after a time that the ladder reaches."""
    n, size, least = work.n, work.n + work.n_sources, lowest_time(work)
    old, new = work.product, work.product + size
    for i in range(size):
        vector[i] = start[i]
    time = where(lanes, time, 0.0)
    while members(lanes & (time >= least)):
        power = exponent(time)
        number = int(highest(where(lanes & (time >= least), power, _NO_RUNG)))
        chosen, rung = lanes & (time >= least) & (power == number), _rung(work, number)
        for i in range(n):
            new[i] = state_after(work, i, rung, vector)
        for i in range(n):
            vector[i] = where(chosen, new[i], vector[i])
        time -= where(chosen, two_to(power), 0.0)
    if not members(time > 0.0):
        return
    for i in range(size):
        old[i] = new[i] = vector[i]
    for k in range(work.series_terms, 0, -1):
        share = time * (1.0 / k)
        for i in range(n):
            new[i] = vector[i] + share * rate_at(work, i, old)
        old, new = new, old
    for i in range(n):
        vector[i] = where(time > 0.0, old[i], vector[i])


@compiled
def open_walk(work: Work, start: Rows) -> None:
    """Begin a walk through rising times."""
    work.walked, work.pace, work.even_paces = spread(0.0), spread(np.nan), spread(0.0)
    for i in range(work.n + work.n_sources):
        work.walker[i] = start[i]


@inlined
def walk_to(work: Work, time: Lanes, lanes: Mask) -> None:
    """Take `walker` on to a time. A pace that keeps repeating gets an exponential of its own."""
    n, walker, ahead, pace = work.n, work.walker, work.reading, time - work.walked
    excess = pace - work.pace  # A grid's spaces differ by round-off.
    even = abs(excess) <= _EVEN * smaller(pace, 8.0 * lowest_time(work))
    count = where(lanes, where(even, work.even_paces + 1.0, 0.0), work.even_paces)
    work.pace = where(lanes & ~even, pace, work.pace)
    work.walked, work.even_paces = where(lanes, time, work.walked), count
    if members(lanes & (count == _EVEN_PACES)):
        _load_pace(work, lanes & (count == _EVEN_PACES))
    striding = lanes & (count >= _EVEN_PACES)
    if members(lanes & ~striding):
        propagate(work, walker, pace, lanes & ~striding, walker)
    if members(striding):
        for i in range(n + work.n_sources):
            ahead[i] = state_after(work, i, work.stride, walker) if i < n else walker[i]
        for i in range(n):
            walker[i] = where(striding, ahead[i] + excess * rate_at(work, i, ahead), walker[i])


@compiled
def _load_pace(work: Work, lanes: Mask) -> None:
    column, size = work.reading, work.n + work.n_sources
    for j in range(size):
        for i in range(size):
            column[i] = 1.0 if i == j else 0.0
        propagate(work, column, work.pace, lanes, column)
        for p in range(work.n_paths):
            if work.path_ends[2 * p + 1] == j:
                work.stride[p] = where(lanes, column[work.path_ends[2 * p]], work.stride[p])
