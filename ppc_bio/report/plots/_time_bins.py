"""Bins of time for observations that each subject has at times of their own."""

from collections.abc import Sequence
from itertools import batched

import numpy as np

MOST_TIME_BINS = 14


def usual_bins(times: np.ndarray, count: int) -> list[np.ndarray]:
    """The rows at each time if those are few, and else in about `count` bins."""
    few = len(np.unique(times)) <= MOST_TIME_BINS
    return equal_bins(times, len(times) if few else min(max(count, 2), MOST_TIME_BINS))


def equal_bins(times: np.ndarray, count: int) -> list[np.ndarray]:
    """The rows in at most `count` bins of about equal size, which part at the widest gaps."""
    ends = np.unique(times)
    if len(ends) > count:
        ordered = np.sort(times)
        # Each stretch runs from the middle of one equal bin to that of the next.
        stretches = np.array_split(np.arange(len(times) - 1), 2 * count)[1:-1]
        gaps = np.diff(ordered)
        near = [np.concatenate(pair) for pair in batched(stretches, 2)]
        # Among gaps of about one size, those near the middle of a stretch keep the bins even.
        cuts = [
            own[(gaps[own] * np.hanning(len(own) + 2)[1:-1]).argmax()] for own in near if len(own)
        ]
        ends = np.unique(ordered[[*cuts, -1]])
    return _rows(ends.searchsorted(times))


def bins_between(times: np.ndarray, edges: Sequence[float]) -> list[np.ndarray]:
    """As in `np.histogram`, with a further bin at each end for any times beyond the edges."""
    numbers = np.searchsorted(edges, times, side="right")
    return _rows(numbers - ((times == edges[-1]) & (len(edges) > 1)))


def _rows(numbers: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
