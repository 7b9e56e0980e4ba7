"""`draws="auto"`: when a run looks at its counts, and what the looking costs its intervals.

The chance that an interval misses is shared out among the looks in advance. All of them then hold
together, by the union bound, whichever look the run stops at and for whatever reason.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ..diagnostics._counting import TAIL
from ._sources import DrawSource
from .record import Row

DEFAULT_DRAWS = 4000


class Look(NamedTuple):
    """After this many `draws`, each end of an interval may miss with probability `tail`."""

    draws: int
    tail: float


def looks_up_to(most: int) -> list[Look]:
    """The default draws, doubled until they reach `most`, which lies above them."""
    doublings = math.ceil(math.log2(most / DEFAULT_DRAWS))
    later = [min(DEFAULT_DRAWS * 2**n, most) for n in range(1, doublings + 1)]
    # Most runs end at the first look, so it gets half.
    return [Look(DEFAULT_DRAWS, TAIL / 2), *(Look(n, TAIL / 2 / doublings) for n in later)]


def sources_by_look(source: DrawSource, most: int) -> Iterator[DrawSource]:
    """The source as it would be recorded if the run ended at each look."""
    for look in looks_up_to(most):
        origin = replace(source.origin, sequential_tail=look.tail)
        yield replace(source, size=look.draws, origin=origin)


def needs_more_draws(rows: Iterable[Row]) -> bool:
    """Whether some row is undecided, and more draws may change that."""
    return any(
        row.verdict == "undecided"
        and not row.doubts
        and not row.count.stays_open(row.check.tolerate)
        for row in rows
    )
