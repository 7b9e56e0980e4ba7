"""Failures that can be read from the records, so that any sampler's draws show them."""

from collections.abc import Iterator

import numpy as np

from ..._contract import BlockSpec, Failure
from ..._structure.record import INVALID_FIELD, INVALID_PROBABILITY, UNMET_CHAINS
from .._draws import Draws
from ._graph import invalid_background
from ._indicators import indicators
from ._selection import quantity_bounds


def failures(draws: Draws) -> list[Failure]:
    """Draws with an invalid probability, and MRF draws whose chains did not meet."""
    return [
        Failure(np.flatnonzero(failed), block.name, reason)
        for block in draws.layout.blocks
        if block.name in draws.batch.values
        for failed, reason in _failed(draws, block)
        if failed.any()
    ]


def _failed(draws: Draws, block: BlockSpec) -> Iterator[tuple[np.ndarray, str]]:
    if block.kind in ("edges", "links") and not block.details.get("declared"):
        yield indicators(draws, block)[1], INVALID_PROBABILITY
        yield invalid_background(draws, block), f"background {INVALID_PROBABILITY}"
    elif chains := quantity_bounds(draws, block.name):
        lower, upper = chains
        yield np.isnan(lower).any(axis=1), INVALID_FIELD
        yield (lower < upper).any(axis=1), UNMET_CHAINS
