"""Polynomials through exact states, in which the record finds what happens between output times.

A step is a power of two long, so that one rung gives all its evenly spaced nodes. The last step of
a stretch may reach past its end, and is then cut back. No error passes from one step to the next.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial, polynomial

from .._workspace import DENSE_TERMS, EXACT_NODES, LEAST_WEIGHT, NOISE, TINY, VANISHED
from ._exponential import load_exponential, rate_at, state_after
from ._lanes import Lanes, Mask, exponent, larger, members, smaller, spread, two_to, where
from ._linking import compiled, inlined
from ._polynomials import TO_DENSE, shorten
from ._work import Rows, Work, dot_with, product_with

# The spaces between nodes in a step. One more node lies beyond it, and only measures the error.
_SPACES = EXACT_NODES - 2
_FIRST_STEP = 4.0  # At most, in units of the inverse of the fastest rate.
# No step follows a high power of time from zero. One this short a share of the time is let pass.
_SHORTEST = 1e-3
_ROOM_TO_GROW = 0.1
_MOST_SLOTS = 32.0
_ROUND_OFF = 1e-13  # In the measure of the error, as a share of the state.
_LN2 = math.log(2)


def _weights() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the nodes' changes since the first: the dense terms, and the next two terms' errors."""
    at, fine = np.arange(EXACT_NODES) / _SPACES, np.linspace(0, 1, 1001)
    powers = np.linalg.inv(polynomial.polyvander(at[:-1], _SPACES))
    # The highest power is dropped in the form that strays least and is zero at both ends.
    edge = math.cos(math.pi / (2 * _SPACES))
    dropped = Chebyshev.basis(_SPACES)(Polynomial([-edge, 2 * edge]))
    dropped /= dropped.coef[-1]
    kept = (powers - np.outer(dropped.coef, powers[-1]))[1 : DENSE_TERMS + 1]
    beyond = np.linalg.inv(polynomial.polyvander(at, _SPACES + 1))[-1]
    return (
        TO_DENSE @ kept[:, 1:],
        powers[-1, 1:] * np.abs(dropped(fine)).max(),
        beyond[1:] * np.abs(Polynomial.fromroots(at[:-1])(fine)).max(),
    )


_DENSE, _DROPPED, _BEYOND = _weights()
_dense_terms, _dropped, _beyond = product_with(_DENSE), dot_with(_DROPPED), dot_with(_BEYOND)


@inlined
def _error(changes: Rows) -> Lanes:
    return abs(_dropped(changes, 1)) + abs(_beyond(changes, 1))


@inlined
def _log(x: Lanes) -> Lanes:
    doublings = exponent(x * math.sqrt(2.0))
    near_one = x * two_to(-doublings)
    ratio, series = (near_one - 1.0) / (near_one + 1.0), spread(0.0)
    for k in range(17, 0, -2):
        series = series * (ratio * ratio) + 2.0 / k
    return doublings * _LN2 + ratio * series


@compiled
def open_fit(work: Work, lanes: Mask) -> None:
    """Begin with a step that shows the fastest rate."""
    work.next_fit = two_to(exponent(_FIRST_STEP / larger(1e-100, work.fastest)))
    work.first_try = where(lanes, 0.0, work.first_try)
    work.negative[0] = where(lanes, where(work.clock < 0.0, 1.0, 0.0), work.negative[0])
    for i in range(work.n):
        work.slope[i] = where(lanes, rate_at(work, i, work.origin), work.slope[i])
        work.swept[i] = 0.0


@compiled
def fit_step(work: Work, lanes: Mask) -> Rows:
    """Choose some lanes' step, and fill in its polynomials. Returns the vector at its end."""
    n, size = work.n, work.n + work.n_sources
    remaining, opening = work.length - work.elapsed, work.elapsed == 0.0
    to_the_end = two_to(exponent(larger(1e-200, remaining) * (2.0 - 1e-15)))
    # Lanes that take the same steps through a fine grid write their slots together.
    on_grid = (work.even_paces > 0.0) & (work.pace > 0.0)
    on_grid &= work.next_slot - work.clock - work.walked < 2.0 * work.pace
    most = where(on_grid, two_to(exponent(_MOST_SLOTS * work.pace)), np.inf)
    step = smaller(smaller(work.next_fit, to_the_end), most)
    slot = where(work.next_slot > work.clock, work.next_slot, work.first_slot) - work.clock
    scale = smaller(smaller(to_the_end, slot), 1.0 / work.fastest)
    shortest = _SHORTEST * where(opening, scale, work.elapsed)
    for i in range(size):
        for node in range(EXACT_NODES if i >= n else 1):
            work.nodes[node * size + i] = work.origin[i] if i >= n else work.y[i]
    while True:
        # A state that rises steeply must not be mostly error at an early output.
        early = opening & (4.0 * slot < step)
        error = _try_step(work, lanes, step, step >= remaining, early)
        again = lanes & (error > 1.0) & (step > shortest)
        if not members(again):
            break
        step = where(again, 0.5 * step, step)
    last = ~lanes | (step >= remaining)
    work.stopping = work.exact & last
    work.step = where(lanes, smaller(step, remaining), work.step)
    work.proposal = where(lanes, step, work.proposal)
    work.next_fit = where(error < _ROOM_TO_GROW, 2.0 * step, step)
    end, cut = work.nodes + _SPACES * size, lanes & (step > remaining)
    for i in range(n):
        gone = end[i] < smaller(1e-10 * VANISHED, work.y[i])
        end[i] = where(last, work.destination[i], where(gone, 0.0, end[i]))
        work.swept[i] += smaller(work.y[i], end[i]) * work.step
        if members(cut):
            shorten(work, i, remaining / step)
            for k in range(DENSE_TERMS):
                work.dense[k * n + i] = where(cut, work.powers[k], work.dense[k * n + i])
    return end


@compiled
def _try_step(work: Work, lanes: Mask, step: Lanes, last: Mask, early: Mask) -> Lanes:
    """Fit each state, or its logarithm. Returns the largest error as a share of that allowed."""
    n, size, nodes, changes = work.n, work.n + work.n_sources, work.nodes, work.hull
    load_exponential(work, step * (1.0 / _SPACES), lanes, work.spacing)
    for node in range(1, EXACT_NODES):
        for i in range(n):
            nodes[node * size + i] = state_after(work, i, work.spacing, nodes + (node - 1) * size)
    worst, logged = spread(0.0), lanes & ~lanes
    for i in range(n):
        first, end = nodes[i], nodes[_SPACES * size + i]
        for node in range(1, EXACT_NODES):
            changes[node - 1] = nodes[node * size + i] - first
        moved = abs(changes[_SPACES // 2 - 1]) + abs(changes[_SPACES - 1])
        largest = larger(first, where(last, work.destination[i], end))
        error = _error(changes)
        # The rate of a state that hardly moves needs a closer fit than the state does.
        weight = LEAST_WEIGHT + work.rtol * smaller(largest, 30.0 * moved + 0.01 * largest)
        weight += _ROUND_OFF * largest
        work.inverse[i] = 0.0
        falling = lanes & (end < 0.3 * first) & (nodes[(_SPACES + 1) * size + i] > TINY)
        falling &= (error > 0.01 * weight) & (first > VANISHED)
        if members(falling):
            error = _try_logarithm(work, i, falling, step, error)
            logged |= work.inverse[i] > 0.0
        _dense_terms(changes, 1, work.dense + i, n, 1.0)
        work.dense_error[i] = 3.0 * error  # Evenly spaced nodes leave a rougher slope.
        noise = NOISE * larger(LEAST_WEIGHT + work.rtol * largest, error)
        work.noise[i] = where(lanes, noise, work.noise[i])
        worst = larger(worst, where(early & (end > 30.0 * first), 2.0, error / weight))
    work.decaying, work.logged = members(logged), logged
    return worst


@compiled
def _try_logarithm(work: Work, i: int, lanes: Mask, step: Lanes, error: Lanes) -> Lanes:
    """Take a state's logarithm where that fits better, and the record may read it as a line."""
    size, first, logs = work.n + work.n_sources, work.nodes[i], work.powers
    inverse = 1.0 / first
    if work.is_unfed[i]:
        per_space = rate_at(work, i, work.nodes) * inverse * step * (1.0 / _SPACES)
        for node in range(1, EXACT_NODES):
            logs[node - 1] = node * per_space
    else:
        for node in range(1, EXACT_NODES):
            ratio = work.nodes[node * size + i] * inverse
            lanes &= ratio > TINY
            logs[node - 1] = _log(ratio)
    folds, bulge = -logs[_SPACES - 1], spread(0.0)
    for node in range(1, _SPACES):
        bulge += abs(logs[node - 1] + folds * (node / _SPACES))
    area, own = first * step / folds, first * _error(logs)
    lanes &= (bulge < folds * smaller(0.5, 0.25 * folds)) & (own < error)
    lanes &= bulge * area <= work.rtol * (area + work.swept[i])
    work.inverse[i] = where(lanes, inverse, 0.0)
    for node in range(EXACT_NODES - 1):
        work.hull[node] = where(lanes, first * logs[node], work.hull[node])
    return where(lanes, own, error)
