"""Independent indicators, drawn in time that follows the ones and not the candidates."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from .._kernel import kernel

_MAX_EXACT_GROUPS = 64
_GROUP_RATIO = 1.25
_SKIP_BELOW = 0.25
_SKIP_FROM_SIZE = 8


class Grouping(NamedTuple):
    """Candidate `i` has the probability of `level[i]`. `order` lists the candidates group by group,
    from `starts`, and the first of each group has its largest probability."""

    level: np.ndarray
    order: np.ndarray
    starts: np.ndarray


def group_by_level(level: np.ndarray) -> Grouping:
    """A group per level, which suits any probabilities that the levels may take."""
    return _grouping(level, level)


def group_by_probability(level: np.ndarray, p: np.ndarray) -> Grouping:
    """Levels of similar probability share a group, so that many levels still skip far."""
    if len(p) <= _MAX_EXACT_GROUPS:
        return group_by_level(level)
    band = (-np.log(np.maximum(p, 1e-30)) / np.log(_GROUP_RATIO)).astype(int)[level]
    grouping = _grouping(level, band)
    for start, stop in zip(grouping.starts[:-1], grouping.starts[1:], strict=True):
        members = grouping.order[start:stop]
        pair = [0, p[level[members]].argmax()]
        members[pair] = members[pair[::-1]]
    return grouping


def draw_indicators(
    rng: np.random.Generator, p: np.ndarray, grouping: Grouping, size: int
) -> sparse.csr_array:
    """A row per draw. `p` has a row per draw, or one for all; an invalid row gives a row of NaN."""
    valid = ((p >= 0) & (p <= 1)).all(axis=1)
    p = np.where(valid[:, None], p, 1.0)
    level, order, starts = grouping
    ceiling = (p[:, level[order[starts[:-1]]]] * np.diff(starts)).sum() * size / len(p)
    columns, ends = _draw(rng, p, level, order, starts, size, int(ceiling * 1.02) + len(level))
    data = np.ones(len(columns), np.int64 if valid.all() else float)
    if not valid.all():
        data[np.repeat(~np.broadcast_to(valid, size), np.diff(ends))] = np.nan
    ends = ends.astype(sparse.get_index_dtype(maxval=len(columns)))
    return sparse.csr_array((data, columns, ends), shape=(size, len(level)))


def _grouping(level: np.ndarray, group: np.ndarray) -> Grouping:
    # NumPy sorts narrow integers by radix.
    order = np.argsort(group.astype(np.min_scalar_type(group.max(initial=0))), kind="stable")
    sizes = np.bincount(group)
    starts = np.concatenate([[0], np.cumsum(sizes[sizes > 0])])
    return Grouping(*(part.astype(np.int32) for part in (level, order, starts)))


@kernel(nogil=True)
def _draw(
    rng: np.random.Generator,
    p: np.ndarray,
    level: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    size: int,
    capacity: int,
) -> tuple[np.ndarray, np.ndarray]:
    columns = np.empty(capacity + 1, np.int32)
    ends = np.zeros(size + 1, np.int64)
    for draw in range(size):
        if ends[draw] + len(level) >= len(columns):
            columns = np.concatenate((columns, np.empty(len(columns), np.int32)))
        row = p[draw if len(p) > 1 else 0]
        drawn = _draw_once(rng, row, level, order, starts, columns[ends[draw] :])
        ends[draw + 1] = ends[draw] + drawn
    return columns[: ends[size]], ends


@njit(nogil=True, error_model="numpy")
def _draw_once(
    rng: np.random.Generator,
    p: np.ndarray,
    level: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    chosen: np.ndarray,
) -> int:
    mixed = len(starts) - 1 < len(p)
    count = 0
    for group in range(len(starts) - 1):
        start, stop = starts[group], starts[group + 1]
        ceiling = p[level[order[start]]]
        if ceiling > _SKIP_BELOW or stop - start < _SKIP_FROM_SIZE:
            for candidate in order[start:stop]:
                chosen[count] = candidate
                count += rng.random() < p[level[candidate]]
        elif ceiling > 0:
            first = count
            mean_gap = -1 / math.log1p(-ceiling)
            position = int(start)
            while True:
                gap = rng.standard_exponential() * mean_gap
                if not gap < stop - position:
                    break
                position += int(gap)
                chosen[count] = position
                count += 1
                position += 1
            # In a loop of their own, these scattered reads overlap.
            for index in range(first, count):
                chosen[index] = order[chosen[index]]
            if mixed:
                proposed, count = count, first
                for index in range(first, proposed):
                    chosen[count] = chosen[index]
                    count += rng.random() * ceiling < p[level[chosen[index]]]
    return count
