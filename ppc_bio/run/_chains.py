"""Whether the chains of a posterior can be trusted, and what each row's count is worth."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._contract import is_part
from .._messages import label_text
from ..diagnostics._mixing import efficiency, mixing_of, slow_elements
from ._sources import DrawSource
from ._stored import StoredDraws
from .record import Doubt, DoubtCause


def with_mixing(
    source: DrawSource, stored: StoredDraws, parameters: Sequence[str] = ()
) -> DrawSource:
    """Judged on the `parameters`, or on all that was fitted where they are not known.

    A posterior ties every parameter to the others, so one that has not mixed puts all in doubt.
    """
    elements = list(_elements(stored, parameters)) or [("the posterior", np.zeros((1, 1)))]
    mixing, doubts = mixing_of(elements, stored.divergences), []
    if not mixing.chains_agree:
        doubts.append((DoubtCause.UNMIXED, mixing.rhat_of))
    elif not mixing.long_enough:
        doubts.append((DoubtCause.SHORT_CHAINS, mixing.slowest))
    if mixing.divergences:
        doubts.append((DoubtCause.DIVERGENCES, ""))
    own = [Doubt(cause, name, [], list(source.schema.variables)) for cause, name in doubts]
    return replace(source, mixing=mixing, doubts=[*source.doubts, *own])


def _elements(stored: StoredDraws, parameters: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
    for name in parameters or [name for name in stored.fitted if not is_part(name)]:
        info, values = stored.schema.variables[name], stored.by_chain(name)
        values = values.reshape(*values.shape[:2], -1)
        moves = (values != values[0, 0]).any(axis=(0, 1)) & ~np.isnan(values).all(axis=(0, 1))
        # Anything else may be constant by right, but a continuous parameter is then stuck.
        if parameters and not info.discrete and not moves.any():
            moves[:1] = True
        moving = np.flatnonzero(moves)
        for at in moving[slow_elements(values if moves.all() else values[..., moving])]:
            places = zip(info.dims, np.unravel_index(at, info.shape), strict=True)
            labels = ", ".join(label_text(stored.schema.coords[dim][i]) for dim, i in places)
            yield f"{name}[{labels}]" if labels else name, values[..., at]


def packed_outcomes(ranks: np.ndarray, unknown: int) -> np.ndarray:
    """Two bits for each draw and row: whether it violates, and whether it may."""
    return np.packbits(np.stack([ranks < unknown, ranks <= unknown], axis=1), axis=2)


def row_efficiencies(outcomes: np.ndarray, rows: int, chains: int, slowest: float) -> np.ndarray:
    """From the `packed_outcomes` of all draws. Each end of an interval rests on one of the bits."""
    found = np.empty(rows)
    for row in range(rows):
        bits = (outcomes[..., row // 8] >> (7 - row % 8) & 1).reshape(-1, chains, 2).T
        ends = bits[:1] if np.array_equal(*bits) else bits
        found[row] = min(efficiency(indicator, slowest) for indicator in ends)
    return found
