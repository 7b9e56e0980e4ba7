"""The summaries of selected nodes, with bounds where an MRF's chains did not meet."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..._contract import BlockSpec
from .._draws import Draws, Layout
from .._quantity import Pair, Quantity, Summary
from ._indicators import nan_where, require_binary


def selection_summaries(layout: Layout, block: BlockSpec) -> Iterator[Summary]:
    name = block.name
    nodes = layout.variables[name].shape[0]
    yield Summary(f"{name}.count", name, f"nodes selected, of {nodes:,}", partial(_share, name, 1))
    text = f"nodes selected ÷ {nodes:,} nodes"
    yield Summary(f"{name}.fraction", name, text, partial(_share, name, nodes))
    if has_chains(layout, block):
        for end, chain in enumerate(("lower", "upper")):
            text = f"nodes selected in the {chain} chain, of {nodes:,}; the count where chains met"
            yield Summary(f"{name}.{chain}_count", name, text, partial(_chain_count, name, end))


def has_chains(layout: Layout, block: BlockSpec) -> bool:
    return {block.part("lower"), block.part("upper")} <= set(layout.variables)


def quantity_bounds(draws: Draws, name: str) -> Pair | None:
    """The lower and upper chains of an MRF, NaN where its inputs were invalid; otherwise None."""
    for block in draws.layout.blocks:
        if block.name == name and block.kind == "selection" and has_chains(draws.layout, block):
            return draws.memo(("chains", name), partial(_chains, draws, block))
    return None


def _chains(draws: Draws, block: BlockSpec) -> Pair:
    lower, upper = (draws.dense(block.part(chain)) for chain in ("lower", "upper"))
    # Known values come first, since `pm.do` replaces them and not the record.
    values = draws.dense(block.name)
    lower, upper = (np.where(np.isnan(values), chain, values) for chain in (lower, upper))
    # A draw with invalid inputs has chains that cross.
    invalid = ~(lower <= upper).all(axis=1)
    return nan_where(invalid, lower), nan_where(invalid, upper)


def _count(values: np.ndarray) -> np.ndarray:
    total = values.sum(axis=1)
    return total if np.isnan(total).any() else total.astype(np.int64)


def _share(name: str, denominator: int, draws: Draws) -> Quantity:
    def scaled(values: np.ndarray) -> np.ndarray:
        return _count(values) if denominator == 1 else _count(values) / denominator

    values, chains = draws.dense(name), quantity_bounds(draws, name)
    if chains is None:
        require_binary(name, values)
    bounds = chains and (scaled(chains[0]), scaled(chains[1]))
    return Quantity(draws.layout.label(scaled(values)), bounds)


def _chain_count(name: str, end: int, draws: Draws) -> Quantity:
    chains = quantity_bounds(draws, name)
    assert chains is not None
    return Quantity(draws.layout.label(_count(chains[end])))
