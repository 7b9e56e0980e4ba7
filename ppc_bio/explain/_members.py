"""Per-subject effects, looked at in the very subject that is furthest out of range.

Among a thousand subjects, no aggregate of a vector shows what one subject's effect did.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._counting import percent
from .._results import Results
from ._parameters import Parameter
from ._places import Places

MOST_DRAWS = 500
FEWEST = 10
# How far from the middle the typical place must be, and the share that makes it one-sided.
LEAST_SHIFT, ONE_SIDED = 0.15, 0.85


class Member(NamedTuple):
    """The effects in `parameter` lie at `place`, in the worst element along `dim`."""

    parameter: str
    dim: str
    place: str


def unusual_members(
    results: Results, places: Places, parameters: Sequence[Parameter]
) -> Iterator[Member]:
    step = max(1, len(places.draws) // MOST_DRAWS)
    draws = places.draws.index.to_numpy()[::step]
    for dim, positions in places.positions.items():
        for parameter in parameters:
            along = results.schema.variables[parameter.name].dims == (dim,)
            if not along or parameter.size < FEWEST or parameter.discrete:
                continue
            if place := _typical_place(parameter.take(draws), positions[::step]):
                yield Member(parameter.name, dim, place)


def _typical_place(values: np.ndarray, positions: np.ndarray) -> str:
    """Where each draw's chosen element lies among its others; "" for nowhere in particular."""
    own = values[np.arange(len(values)), positions, None]
    below = ((values < own).sum(axis=1) + (values == own).sum(axis=1) / 2) / values.shape[1]
    below = below[~np.isnan(own[:, 0])]
    if len(below) < FEWEST:
        return ""
    margin = max(LEAST_SHIFT, 2.5 / np.sqrt(len(below)))
    middle, outward = np.median(below) - 0.5, 2 * np.median(np.abs(below - 0.5))
    two_sided = max((below > 0.5).mean(), (below < 0.5).mean()) < ONE_SIDED
    if two_sided and outward > 0.5 + margin and abs(middle) <= margin:
        return f"most extreme {_about(1 - outward)}"
    if abs(middle) > margin:
        return f"{'top' if middle > 0 else 'bottom'} {_about(0.5 - abs(middle))}"
    return ""


def _about(share: float) -> str:
    return percent(float(f"{share:.1g}"))
