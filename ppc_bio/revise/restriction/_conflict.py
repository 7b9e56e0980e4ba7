"""A smallest set of rows that cannot hold together, as far as a search can tell."""

from collections.abc import Callable

import numpy as np

# Each row that is tried costs a search.
MOST_TRIED = 16


def smallest_conflict(suspects: np.ndarray, hold: Callable[[np.ndarray], bool]) -> np.ndarray:
    """Of `suspects` that do not `hold` together, the likeliest first, a set that needs each one.

    A conflict among more than `MOST_TRIED` is left as it is.
    """
    size = 1
    while size < len(suspects) and hold(suspects[:size]):
        size *= 2
    needed = suspects[:size]
    if 1 < len(needed) <= MOST_TRIED:
        for row in needed[::-1]:
            rest = needed[needed != row]
            known_to_hold = np.isin(rest, suspects[: size // 2]).all()
            if not known_to_hold and not hold(rest):
                needed = rest
    return np.sort(needed)
