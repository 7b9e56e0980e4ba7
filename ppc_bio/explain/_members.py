"""Per-subject effects, looked at in the very subject that is furthest out of range.

Among a thousand subjects, no aggregate of a vector shows what one subject's effect did.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..run.record import Results
from ._parameters import ParameterDraws
from ._places import Places
from ._screening import Tail

MOST_DRAWS = 500
FEWEST = 10
# How far from the middle the typical place must be, and the share that makes it one-sided.
LEAST_SHIFT, ONE_SIDED = 0.15, 0.85


class IndividualEffect(NamedTuple):
    """In the worst element along `dim`, `parameter` typically lies in this `share` of a `tail`."""

    parameter: str
    dim: str
    tail: Tail
    share: float


def individual_effects(
    results: Results, places: Places, parameters: Sequence[ParameterDraws]
) -> Iterator[IndividualEffect]:
    step = max(1, len(places.draws) // MOST_DRAWS)
    draws = places.draws.index.to_numpy()[::step]
    for dim, positions in places.positions.items():
        for parameter in parameters:
            along = results.schema.variables[parameter.variable].dims == (dim,)
            if not along or parameter.size < FEWEST or parameter.discrete:
                continue
            if place := _typical_place(parameter.take(draws), positions[::step]):
                yield IndividualEffect(parameter.name, dim, *place)


def _typical_place(values: np.ndarray, positions: np.ndarray) -> tuple[Tail, float] | None:
    """Where each draw's chosen element lies among its others; None for nowhere in particular."""
    own = values[np.arange(len(values)), positions, None]
    below = ((values < own).sum(axis=1) + (values == own).sum(axis=1) / 2) / values.shape[1]
    below = below[~np.isnan(own[:, 0])]
    if len(below) < FEWEST:
        return None
    margin = max(LEAST_SHIFT, 2.5 / np.sqrt(len(below)))
    middle, outward = np.median(below) - 0.5, 2 * np.median(np.abs(below - 0.5))
    rarer = min(below[below > 0.5], below[below < 0.5], key=len)
    two_sided = len(rarer) > (1 - ONE_SIDED) * len(below)
    if two_sided and min(outward, 2 * abs(np.median(rarer) - 0.5)) > 0.5 + margin:
        return Tail.EITHER, float(1 - outward)
    if abs(middle) > margin:
        return Tail.HIGH if middle > 0 else Tail.LOW, float(0.5 - abs(middle))
    return None
