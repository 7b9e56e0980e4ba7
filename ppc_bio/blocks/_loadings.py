"""Loadings of factors that follow gene sets, and where each factor's weight lies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from .._contract import part_name
from ._block import GeneBlock, as_text
from ._membership import Membership
from ._quantity import Quantity, Summary
from ._record import BlockRecord
from ._schema import Draws, Schema


@dataclass(frozen=True, kw_only=True)
class LoadingsBlock(GeneBlock):
    """A variable over (..., `factor_dim`, `gene_dim`). A gene is active beyond the `threshold`.

    `pathway_dim` has the factors whose sets have genes.
    """

    kind = "loadings"
    default_plots = ("inside_share", "active_genes")

    factor_dim: str
    pathway_dim: str
    threshold: float

    def record(
        self, factors: Sequence[str], members: sparse.csr_array, free: np.ndarray
    ) -> BlockRecord:
        """`members` is factors by genes, and has no entry for those that are `free`."""
        sizes, member_dim = np.diff(members.indptr), part_name(self.name, "membership")
        return BlockRecord(
            self,
            {self.pathway_dim: as_text(factors)[sizes > 0], member_dim: int(members.nnz)},
            {
                "size": (self.factor_dim, sizes),
                "free": (self.factor_dim, free.astype(int)),
                "position": (self.pathway_dim, np.flatnonzero(sizes)),
                "member": (member_dim, members.indices),
            },
            {(self.factor_dim, "annotated"): ~free},
        )

    @property
    def internal_variables(self) -> tuple[str, ...]:
        return (f"{self.name}_local",)

    @property
    def settings(self) -> Mapping[str, str]:
        return {
            "Variance": f"1 / (1/s² + 1/slab²), where s is the factor's scale × {self.name}_local, "
            "and outside its set also × (1 - confidence)"
        }

    def gene_sets(self, schema: Schema) -> Membership:
        sizes, members = (schema.constants[self.part(part)].values for part in ("size", "member"))
        genes = schema.variables[self.name].shape[-1]
        return Membership(
            self.name, self.gene_dim, self.pathway_dim, genes, sizes[sizes > 0], members
        )

    def summaries(self, schema: Schema) -> Iterator[Summary]:
        *leading, _, _ = schema.variables[self.name].dims
        genes = f"the {schema.variables[self.name].shape[-1]:,} genes"
        active = f"genes with |loading| > {self.threshold:g}"

        def summary(name: str, text: str, dim: str = self.factor_dim) -> Summary:
            compute = partial(self._quantity, name, (*leading, dim))
            return Summary(f"{self.name}.{name}", self.name, text, compute)

        yield summary(
            "inside_share",
            f"a factor's squared loadings inside its set ÷ those of all {genes}; 1 if it is free, "
            "and 0 if all are 0",
        )
        yield summary("active_genes", f"{active} in a factor, of {genes}")
        yield summary("active_outside", f"{active} in a factor that are not in its set")
        yield summary("variance_share", "a factor's squared loadings ÷ those of all factors")
        yield summary("gene_variance", "a gene's squared loadings, over all factors", self.gene_dim)

    def _quantity(self, name: str, dims: tuple[str, ...], draws: Draws) -> Quantity:
        weights = draws.memo(
            ("loadings", self.name), lambda: _Weights(self, draws.schema, draws.dense(self.name))
        )
        return Quantity(draws.schema.label(getattr(weights, name), dims))


class _Weights:
    """The summaries of a batch. The loadings may be huge, so only extreme ones are copied."""

    def __init__(self, block: LoadingsBlock, schema: Schema, loadings: np.ndarray) -> None:
        sizes, members, free = (
            schema.constants[block.part(part)].values for part in ("size", "member", "free")
        )
        self._loadings, self._like = loadings, partial(_Weights, block, schema)
        self._threshold, self._free = block.threshold, free.astype(bool)
        self._filled, self._starts = sizes > 0, (np.cumsum(sizes) - sizes)[sizes > 0]
        self._members = self._loadings[..., np.repeat(np.arange(len(sizes)), sizes), members]
        self._squares = np.einsum("...g,...g->...", self._loadings, self._loadings)

    def _inside(self, of_members: np.ndarray, of_all: np.ndarray) -> np.ndarray:
        """Totals over each factor's set. A free factor's set is every gene."""
        totals = np.where(self._free, of_all, 0.0)
        totals[..., self._filled] = np.add.reduceat(of_members, self._starts, axis=-1, dtype=float)
        return totals

    def _in_range(self, axis: int | tuple[int, int]) -> "_Weights":
        """For shares along this axis: rescaled, if squares would underflow or overflow."""
        extreme = (self._squares < 1e-200) | (self._squares > 1e200)
        if not self._loadings[extreme].any():
            return self
        largest = abs(self._loadings).max(axis=axis, keepdims=True)
        return self._like(self._loadings / np.where(largest == 0, 1, largest))

    @property
    def inside_share(self) -> np.ndarray:
        safe = self._in_range(-1)
        return _share(safe._inside(safe._members**2, safe._squares), safe._squares)

    @cached_property
    def active_genes(self) -> np.ndarray:
        above = (self._loadings > self._threshold).sum(axis=-1)
        below = (self._loadings < -self._threshold).sum(axis=-1)
        return np.where(np.isnan(self._squares), np.nan, above + below)

    @property
    def active_outside(self) -> np.ndarray:
        active = abs(self._members) > self._threshold
        return self.active_genes - self._inside(active, self.active_genes)

    @property
    def variance_share(self) -> np.ndarray:
        squares = self._in_range((-2, -1))._squares
        return _share(squares, squares.sum(axis=-1, keepdims=True))

    @property
    def gene_variance(self) -> np.ndarray:
        return np.einsum("...kg,...kg->...g", self._loadings, self._loadings)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """0 of nothing. Sums in different orders may round a part to above its whole."""
    return np.minimum(part / np.where(whole == 0, 1, whole), 1)
