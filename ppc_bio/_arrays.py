"""Small operations on arrays of draws, which have the draws along their first axis."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from ._contract import Values


def dense(values: Values) -> np.ndarray:
    return values if isinstance(values, np.ndarray) else values.toarray()


def rows_at(values: Values, at: np.ndarray) -> Values:
    """The draws at these positions. If that is all of them in order, there is no copy."""
    return values if np.array_equal(at, np.arange(values.shape[0])) else values[at]


def per_draw_any(mask: np.ndarray) -> np.ndarray:
    return mask.any(axis=tuple(range(1, mask.ndim)))


def thinned(values: np.ndarray, most: int) -> np.ndarray:
    """Each draw as a row of at most `most` elements: a random choice that is always the same."""
    rows = values.reshape(len(values), -1)
    if rows.shape[1] <= most:
        return rows
    return rows.take(_choice(rows.shape[1], most), axis=1)


@lru_cache(8)
def _choice(size: int, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(size, most, replace=False))


def draws_with_nan(values: Values) -> np.ndarray:
    if values.dtype.kind != "f":
        return np.zeros(values.shape[0], bool)
    return (
        np.isnan(values.sum(axis=1)) if sparse.issparse(values) else per_draw_any(np.isnan(values))
    )


def nan_where(failed: np.ndarray, values: np.ndarray) -> np.ndarray:
    if not failed.any():
        return values
    values = values.astype(float)
    values[failed] = np.nan
    return values


def first_marked(marks: np.ndarray, most: int, had: np.ndarray | int = 0) -> np.ndarray:
    """At most `most` draws, so that each column of `marks` gets its share of the first marked."""
    marked = np.flatnonzero(marks.any(axis=1))
    share = max(1, most // marks.shape[1])
    wanted = marks[marked] & (np.cumsum(marks[marked], axis=0) + had <= share)
    return marked[wanted.any(axis=1)][:most]
