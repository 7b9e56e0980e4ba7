"""Selected nodes, with bounds where the coupled chains of an MRF did not meet."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr

from .._arrays import nan_where, per_draw_any
from ._block import BlockFailure, GeneBlock
from ._indicator_codes import INVALID_FIELD, UNMET_CHAINS, require_binary
from ._quantity import Pair, Quantity, Summary
from ._schema import Draws, Schema


@dataclass(frozen=True, kw_only=True)
class SelectionBlock(GeneBlock):
    """An MRF names the random variable that holds its `codes`, and its `max_sweeps`."""

    kind = "selection"
    default_plots = ("count",)
    indicators = True

    codes: str = ""
    max_sweeps: int = 0

    @property
    def internal_variables(self) -> tuple[str, ...]:
        return (self.codes,) if self.codes else ()

    def has_chains(self, schema: Schema) -> bool:
        return all(self.part(chain) in schema.variables for chain in ("lower", "upper"))

    def summaries(self, schema: Schema) -> Iterator[Summary]:
        name, nodes = self.name, schema.variables[self.name].shape[-1]
        yield Summary(f"{name}.count", name, f"nodes selected, of {nodes:,}", self._selected)
        text = f"nodes selected ÷ {nodes:,} nodes"
        yield Summary(f"{name}.fraction", name, text, partial(self._selected, among=nodes))
        for end, chain in enumerate(("lower", "upper") if self.has_chains(schema) else ()):
            text = f"nodes selected in the {chain} chain, of {nodes:,}; the count where chains met"
            yield Summary(f"{name}.{chain}_count", name, text, partial(self._chain_count, end))

    def failures(self, draws: Draws) -> Iterator[BlockFailure]:
        if self.has_chains(draws.schema):
            lower, upper = self._chains(draws)
            for failed, reason in ((np.isnan(lower), INVALID_FIELD), (lower < upper, UNMET_CHAINS)):
                yield BlockFailure(np.flatnonzero(per_draw_any(failed)), self.name, reason)

    def readers(self, schema: Schema) -> dict[str, Callable[[Draws], Quantity]]:
        def bounded(draws: Draws) -> Quantity:
            return Quantity(draws.labelled(self.name), self._chains(draws))

        return {self.name: bounded} if self.has_chains(schema) else {}

    def _chains(self, draws: Draws) -> Pair:
        """The lower and upper chains, NaN where the inputs were invalid."""

        def read() -> Pair:
            # Known values come first, since `pm.do` replaces them and not the record.
            values = draws.dense(self.name)
            lower, upper = (
                np.where(np.isnan(values), draws.dense(self.part(chain)), values)
                for chain in ("lower", "upper")
            )
            # A field with invalid inputs has chains that cross.
            invalid = ~(lower <= upper).all(axis=-1)
            return nan_where(invalid, lower), nan_where(invalid, upper)

        return draws.memo(("chains", self.name), read)

    def _selected(self, draws: Draws, among: int = 1) -> Quantity:
        def scaled(values: np.ndarray) -> np.ndarray:
            return _count(values) if among == 1 else _count(values) / among

        values, bounds = draws.dense(self.name), None
        if self.has_chains(draws.schema):
            lower, upper = self._chains(draws)
            bounds = scaled(lower), scaled(upper)
        else:
            require_binary(self.name, values)
        return Quantity(self._by_field(draws, scaled(values)), bounds)

    def _chain_count(self, end: int, draws: Draws) -> Quantity:
        return Quantity(self._by_field(draws, _count(self._chains(draws)[end])))

    def _by_field(self, draws: Draws, values: np.ndarray) -> xr.DataArray:
        return draws.schema.label(values, draws.schema.variables[self.name].dims[:-1])


def _count(values: np.ndarray) -> np.ndarray:
    total = values.sum(axis=-1)
    return total if np.isnan(total).any() else total.astype(np.int64)
