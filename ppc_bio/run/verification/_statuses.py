"""Finding draws by how their solves ended."""

from collections.abc import Iterable

import numpy as np

from ..._contract import SolveStatus
from ...blocks import Draws
from ...blocks.ode import solves_with_status


def draws_with_status(draws: Draws, statuses: Iterable[SolveStatus]) -> np.ndarray:
    """Those with any of these ways to fail."""
    found, wanted = np.zeros(draws.size, bool), list(statuses)
    for block in solves_with_status(draws.schema):
        if (ended := block.statuses(draws)).any():
            found |= np.isin(ended, wanted).any(axis=1)
    return found


def unsolved(draws: Draws) -> np.ndarray:
    return draws_with_status(draws, set(SolveStatus) - {SolveStatus.OK})
