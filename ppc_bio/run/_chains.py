"""Whether the chains of a posterior can be trusted, and what each row's count is worth."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pytensor.tensor import TensorVariable

from .._contract import is_part
from .._internals import BaseModel
from .._messages import label_text
from ..diagnostics._mixing import distinct_share, efficiency, mixing_of, slow_elements
from ._sources import DrawSource
from ._stored import StoredDraws
from .record import Doubt, DoubtCause


def with_mixing(
    source: DrawSource, stored: StoredDraws, model: BaseModel | None = None
) -> DrawSource:
    """Judged on all that was fitted, but for what the `model` computes from the rest.

    A posterior ties every parameter to the others, so one that has not mixed puts all in doubt,
    even if the model no longer uses it.
    """
    computed = {each.name for each in model.deterministics} if model else set()
    free = {each.name: each for each in model.free_RVs} if model else {}
    names = [n for n in stored.fitted if n in free or not (n in computed or is_part(n))]
    elements = {name: dict(_elements(stored, name, free.get(name))) for name in names}
    continuous = [name for name in free or names if name in names and not _is_whole(stored, name)]
    # Chains return to a discrete state by right, and so to any number that is computed from it.
    if not free and len(continuous) < len(names):
        continuous = []
    distinct = distinct_share([x for name in continuous for x in elements[name].values()])
    listed = [pair for own in elements.values() for pair in own.items()]
    mixing = mixing_of(
        listed or [("the posterior", np.zeros((1, 1)))], stored.divergences, distinct
    )
    doubts = []
    if not mixing.chains_agree:
        doubts.append((DoubtCause.UNMIXED, mixing.rhat_of))
    elif not mixing.long_enough:
        doubts.append((DoubtCause.SHORT_CHAINS, mixing.slowest))
    if mixing.divergences:
        doubts.append((DoubtCause.DIVERGENCES, ""))
    if stored.approximate:
        doubts.append((DoubtCause.APPROXIMATION, ""))
    own = [Doubt(cause, name, [], list(source.schema.variables)) for cause, name in doubts]
    return replace(source, mixing=mixing, doubts=[*source.doubts, *own])


def _is_whole(stored: StoredDraws, name: str) -> bool:
    return stored.schema.variables[name].discrete or not (stored.by_chain(name)[0] % 1 > 0).any()


def _elements(
    stored: StoredDraws, name: str, parameter: TensorVariable | None
) -> Iterator[tuple[str, np.ndarray]]:
    info, values = stored.schema.variables[name], stored.by_chain(name)
    values = values.reshape(*values.shape[:2], -1)
    moves = (values != values[0, 0]).any(axis=(0, 1)) & ~np.isnan(values).all(axis=(0, 1))
    moving = np.flatnonzero(moves)
    chosen = moving[slow_elements(values if moves.all() else values[..., moving])]
    # A continuous parameter must move, but for parts such as a correlation matrix's diagonal.
    if parameter is not None and parameter.dtype.startswith("float") and not info.discrete:
        must_move = getattr(parameter.owner.op, "ndim_supp", None) == 0 or not moves.any()
        stuck = ~moves & must_move
        may_be_zero = getattr(parameter.owner.op, "may_stay_at_zero", None)
        if may_be_zero and may_be_zero(parameter.owner) and moves.any():
            stuck &= values[0, 0] != 0
        chosen = np.append(chosen, np.flatnonzero(stuck)[:1])
    for at in chosen:
        places = zip(info.dims, np.unravel_index(at, info.shape), strict=True)
        labels = ", ".join(label_text(stored.schema.coords[dim][i]) for dim, i in places)
        yield f"{name}[{labels}]" if labels else name, values[..., at]


def packed_outcomes(ranks: np.ndarray, unknown: int) -> np.ndarray:
    """Two bits for each draw and row: whether it violates, and whether it may."""
    return np.packbits(np.stack([ranks < unknown, ranks <= unknown], axis=1), axis=2)


def row_efficiencies(outcomes: np.ndarray, rows: int, source: DrawSource) -> np.ndarray:
    """From the `packed_outcomes` of all draws. Each end of an interval rests on one of the bits."""
    assert source.mixing
    chains, distinct = source.chains, source.mixing.distinct
    found, slowest = np.empty(rows), source.mixing.effective_draws / source.size
    for row in range(rows):
        bits = (outcomes[..., row // 8] >> (7 - row % 8) & 1).reshape(-1, chains, 2).T
        ends = bits[:1] if np.array_equal(*bits) else bits
        found[row] = min(efficiency(indicator, slowest, distinct) for indicator in ends)
    return found
