"""Finding draws by how their solves ended."""

from collections.abc import Iterable

import numpy as np

from ..._contract import SolveStatus
from ...blocks import Draws
from ...blocks.ode import solves_with_status


def draws_with_status(draws: Draws, statuses: Iterable[SolveStatus]) -> np.ndarray:
    found, wanted = np.zeros(draws.size, bool), list(statuses)
    for block in solves_with_status(draws.schema):
        found |= np.isin(block.statuses(draws), wanted).any(axis=1)
    return found


def unsolved(draws: Draws) -> np.ndarray:
    return draws_with_status(draws, set(SolveStatus) - {SolveStatus.OK})
