"""Numba loops that turn drawn edges into degrees and components.

Each works on a run of draws. `outward` and `inward` count edges by source and by target,
and are one array for an undirected network.
`parents` is a union-find forest over all nodes, where a root holds minus its component's size; it
has no columns when components are not wanted. Target `t` is node `offset + t`.
The background's loops return how many edges they added, and list as many as `found` has rows for.
"""

import math

import numpy as np
from numba import njit

from ..._kernel import kernel
from ..._seeded_uniform import uniform_at


@kernel(nogil=True)
def add_listed(
    starts: np.ndarray,
    drawn: np.ndarray,
    table: np.ndarray,
    offset: int,
    outward: np.ndarray,
    inward: np.ndarray,
    parents: np.ndarray,
    by_group: np.ndarray,
) -> None:
    """`table` has a candidate's source, target and group side by side, for one cache miss."""
    for draw in range(len(outward)):
        ones = drawn[starts[draw] : starts[draw + 1]].view(np.uint32)
        out, into, groups = outward[draw], inward[draw], by_group[draw]
        # In a loop of their own, these scattered reads overlap.
        rows = np.empty((3, len(ones)), table.dtype)
        for at in range(len(ones)):
            one = ones[at]
            rows[0, at], rows[1, at], rows[2, at] = table[one, 0], table[one, 1], table[one, 2]
        for at in range(len(ones)):
            out[rows[0, at]] += 1
            into[rows[1, at]] += 1
            groups[rows[2, at]] += 1
        for at in range(len(ones) if parents.shape[1] else 0):
            _join(parents, draw, np.int64(rows[0, at]), offset + rows[1, at])


@kernel(nogil=True, error_model="numpy")
def add_background(
    seeds: np.ndarray,
    p: np.ndarray,
    listed_starts: np.ndarray,
    listed: np.ndarray,
    directed: bool,
    offset: int,
    outward: np.ndarray,
    inward: np.ndarray,
    parents: np.ndarray,
    found: np.ndarray,
) -> int:
    """Skip geometrically along the rows of all pairs, passing over those that are listed."""
    sources, targets = outward.shape[1], inward.shape[1]
    gaps = np.empty(64, np.int64)
    count = 0
    for draw in range(len(seeds)):
        mean_gap = -1 / math.log1p(-p[draw])
        source, target, used = 0, -1 if directed else 0, 0
        while source < sources and p[draw] > 0:
            for index in range(len(gaps)):
                gap = -math.log(uniform_at(seeds[draw], used + index)) * mean_gap
                gaps[index] = 1 + int(min(gap, 2.0**56))
            used += len(gaps)
            for index in range(len(gaps)):
                target += gaps[index]
                while target >= targets and source < sources:
                    source += 1
                    target += -targets if directed else source + 1 - targets
                if source == sources:
                    break
                if _is_unlisted(listed_starts, listed, offset, source, target):
                    outward[draw, source] += 1
                    inward[draw, target] += 1
                    if parents.shape[1]:
                        _join(parents, draw, source, offset + target)
                    if count < len(found):
                        found[count, 0], found[count, 1] = source, target
                    count += 1
    return count


@kernel(nogil=True, error_model="numpy")
def add_uneven_background(
    seeds: np.ndarray,
    source_logits: np.ndarray,
    target_logits: np.ndarray,
    descending: np.ndarray,
    listed_starts: np.ndarray,
    listed: np.ndarray,
    directed: bool,
    offset: int,
    outward: np.ndarray,
    inward: np.ndarray,
    parents: np.ndarray,
    found: np.ndarray,
) -> int:
    """Background edges whose logit is the sum of their ends'.

    Along targets of `descending` logit, the last probability bounds those to come, so a skip at
    that rate followed by thinning is exact (Miller and Hagberg, 2011).
    """
    count = 0
    for draw in range(len(seeds)):
        order, used = descending[draw], 0
        for row in range(outward.shape[1]):
            source, column = (row, 0) if directed else (order[row], row + 1)
            ceiling = 1.0
            while column < len(order) and ceiling > 0:
                gap = math.log(uniform_at(seeds[draw], used)) / math.log1p(-ceiling)
                chance = uniform_at(seeds[draw], used + 1) * ceiling
                used += 2
                if gap >= len(order) - column:
                    break
                column += int(gap) + 1
                target = order[column - 1]
                logit = source_logits[draw, source] + target_logits[draw, target]
                ceiling = 1 / (1 + math.exp(-logit))
                if chance < ceiling and _is_unlisted(listed_starts, listed, offset, source, target):
                    outward[draw, source] += 1
                    inward[draw, target] += 1
                    if parents.shape[1]:
                        _join(parents, draw, source, offset + target)
                    if count < len(found):
                        found[count, 0], found[count, 1] = source, target
                    count += 1
    return count


@kernel(nogil=True)
def count_degrees(
    degrees: np.ndarray, bin_of: np.ndarray, histogram: np.ndarray, largest: np.ndarray
) -> None:
    for draw in range(len(degrees)):
        most = 0
        for degree in degrees[draw]:
            histogram[draw, bin_of[np.uint32(degree)]] += 1
            most = max(most, degree)
        largest[draw] = most


@njit(inline="always")
def _is_unlisted(
    starts: np.ndarray, listed: np.ndarray, offset: int, source: int, target: int
) -> bool:
    first, size = np.int64(starts[source]), np.int64(starts[source + 1] - starts[source])
    while size > 1:
        half = size >> 1
        first += half * (listed[first + half] <= target)
        size -= half
    return source != offset + target and (size == 0 or listed[first] != target)


@njit(nogil=True)
def _join(parents: np.ndarray, draw: int, first: int, second: int) -> None:
    while parents[draw, first] >= 0:
        first = parents[draw, first]
    while parents[draw, second] >= 0:
        second = parents[draw, second]
    if first != second:
        if parents[draw, first] > parents[draw, second]:
            first, second = second, first
        parents[draw, first] += parents[draw, second]
        parents[draw, second] = first
