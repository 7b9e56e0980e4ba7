"""Sparse LU factors of `shift * I - Jacobian`, with the same pattern and pivots in every lane."""

import numpy as np

from ._lanes import Lanes, Mask, finite, where
from ._linking import compiled, inlined
from ._work import Rows, Work, evaluate

# A pivot this far below the shift is mostly cancellation. Another step size avoids it.
_SMALLEST_PIVOT = 1e-5
# One this far below its own entry is round-off, and would freeze a slow process unnoticed.
_ROUND_OFF = 1e-13


@compiled
def factorise(work: Work, shift: Lanes) -> None:
    """Replace the Jacobian in `factors` with the factors, and each pivot with its inverse.

    A lane with a poor pivot gets NaN, so that its step is rejected.
    """
    factors, row, column = work.factors, work.scratch, work.column
    for r in range(work.n):
        start, pivot, stop = work.row_start[r], work.diagonal[r], work.row_start[r + 1]
        for k in range(start, stop):
            # A root has an infinite slope at zero, which error control can do without.
            row[column[k]] = where(finite(factors[k]), -factors[k], 0.0)
        least = _SMALLEST_PIVOT * shift + _ROUND_OFF * abs(row[column[pivot]])
        row[column[pivot]] += shift
        for k in range(start, pivot):
            above = work.rank[column[k]]
            multiple = row[column[k]] * factors[work.diagonal[above]]
            factors[k] = multiple
            for m in range(work.diagonal[above] + 1, work.row_start[above + 1]):
                row[column[m]] -= multiple * factors[m]
        for k in range(pivot + 1, stop):
            factors[k] = row[column[k]]
        value = row[column[pivot]]
        factors[pivot] = where(abs(value) > least, 1.0 / value, np.nan)


@inlined
def solve(work: Work, x: Rows) -> None:
    """Fill `x` with the solution for `right_side`."""
    evaluate(work, work.substitute, work.factors, x)


@compiled
def factorise_at_end(work: Work, rate: Lanes) -> None:
    """Factorise at the step's end, for `outgrows`."""
    evaluate(work, work.linearise, work.y_new, work.factors)
    factorise(work, rate)


@inlined
def outgrows(work: Work, i: int) -> Mask:
    """A negative pivot shows a mode that grows faster than the rate."""
    return work.factors[work.diagonal[work.rank[i]]] < 0.0
