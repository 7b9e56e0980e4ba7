"""The two kinds of polynomial over a step: a state's, and one fitted to samples.

A state's is `y + x * (d0 + (1 - x) * (d1 + x * (d2 + ...)))` in its `dense` terms. A polynomial's
`hull` is the Bernstein coefficients of its slope, between which the slope stays.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial, chebyshev, polynomial

from .._workspace import DENSE_TERMS, NODES
from ._lanes import Lanes, spread
from ._linking import compiled, inlined
from ._work import Rows, Work, dot_with, product_with

DEGREE = NODES - 1
POSITIONS = (1 + chebyshev.chebpts2(NODES)) / 2


def _hull_from(powers: np.ndarray) -> np.ndarray:
    """From a matrix that gives a polynomial's coefficients, the one that gives its hull."""
    slope = polynomial.polyder(powers)
    terms = range(len(slope))
    return [[math.comb(j, k) / math.comb(terms[-1], k) for k in terms] for j in terms] @ slope


def _dense_term(k: int) -> np.ndarray:
    term = Polynomial([0, 1]) ** (k // 2 + 1) * Polynomial([1, -1]) ** ((k + 1) // 2)
    return np.pad(term.coef, (0, DENSE_TERMS - term.degree()))


_FROM_DENSE = np.transpose([_dense_term(k) for k in range(DENSE_TERMS)])
_TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(2 * POSITIONS - 1, DEGREE))
_FROM_SAMPLES = np.transpose(
    [Chebyshev(column, domain=[0, 1]).convert(kind=Polynomial).coef for column in _TO_CHEBYSHEV.T]
)

state_powers, output_powers = product_with(_FROM_DENSE), product_with(_FROM_SAMPLES)
state_hull = product_with(_hull_from(_FROM_DENSE).round(12))
output_hull = product_with(_hull_from(_FROM_SAMPLES))
state_mean = dot_with(polynomial.polyval(1, polynomial.polyint(_FROM_DENSE)))
output_mean = dot_with(chebyshev.chebval(1, chebyshev.chebint(_TO_CHEBYSHEV, lbnd=-1)) / 2)
_last_term, _next_to_last_term = dot_with(_TO_CHEBYSHEV[-1]), dot_with(_TO_CHEBYSHEV[-2])
TO_DENSE = np.linalg.inv(_FROM_DENSE[1:]).round(12)
_from_powers = product_with(TO_DENSE)
# The largest second derivative of each term.
_BENDS = np.abs(polynomial.polyval(np.linspace(0, 1, 101), polynomial.polyder(_FROM_DENSE, 2))).max(
    1
)


@inlined
def change_at(work: Work, i: int, at: Lanes) -> Lanes:
    """How far a state's polynomial has moved at a share of the step."""
    n, dense, rest = work.n, work.dense, 1.0 - at
    inner = dense[4 * n + i] + rest * (dense[5 * n + i] + at * dense[6 * n + i])
    inner = dense[n + i] + at * (dense[2 * n + i] + rest * (dense[3 * n + i] + at * inner))
    return at * (dense[i] + rest * inner)


@inlined
def end_slopes(work: Work, i: int) -> tuple[Lanes, Lanes]:
    """A state's slopes at the start and the end, per whole step."""
    n, dense = work.n, work.dense
    return dense[i] + dense[n + i], dense[i] - dense[n + i] - dense[2 * n + i]


@compiled
def largest_bend(work: Work, i: int) -> Lanes:
    """A bound on the second derivative of a state's polynomial."""
    bend = spread(0.0)
    for k in range(1, DENSE_TERMS):
        bend += _BENDS[k] * abs(work.dense[k * work.n + i])
    return bend


@compiled
def shorten(work: Work, i: int, share: Lanes) -> None:
    """Put in `powers` a state's dense terms for the first `share` of the step alone."""
    state_powers(work.dense + i, work.n, work.hull, 1, 1.0)
    scale = share
    for k in range(1, DENSE_TERMS + 1):
        work.hull[k] *= scale
        scale *= share
    _from_powers(work.hull + 1, 1, work.powers, 1, 1.0)


@inlined
def misfit(samples: Rows, stride: int) -> Lanes:
    """About how far the polynomial through some samples is from what they sample."""
    return abs(_last_term(samples, stride)) + abs(_next_to_last_term(samples, stride))
