"""Sparse LU factors of `shift * I - Jacobian`, with the same pattern and pivots in every lane."""

import numpy as np

from ._lanes import Lanes, finite, where
from ._linking import compiled
from ._work import Rows, Work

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


@compiled
def solve_in_place(work: Work, x: Rows) -> None:
    factors, column, diagonal, row_start = work.factors, work.column, work.diagonal, work.row_start
    for r in range(1, work.n):
        total = x[work.order[r]]
        for k in range(row_start[r], diagonal[r]):
            total -= factors[k] * x[column[k]]
        x[work.order[r]] = total
    for r in range(work.n - 1, -1, -1):
        total = x[work.order[r]]
        for k in range(diagonal[r] + 1, row_start[r + 1]):
            total -= factors[k] * x[column[k]]
        x[work.order[r]] = total * factors[diagonal[r]]
