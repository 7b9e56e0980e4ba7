"""Gene effects over gene sets, and the mean effect of each set."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from .._contract import part_name
from ..knowledge import GeneSets
from ._block import GeneBlock, as_text, checksums
from ._membership import Membership
from ._quantity import Quantity, Summary
from ._record import BlockRecord
from ._schema import Draws, Schema
from ._sparse_product import apply_to_draws


@dataclass(frozen=True, kw_only=True)
class PathwaysBlock(GeneBlock):
    kind = "pathways"
    default_plots = ("pathway_mean",)

    pathway_dim: str

    @classmethod
    def record(
        cls, name: str, sets: GeneSets, gene_dim: str, pathway_dim: str, weighted: bool = True
    ) -> BlockRecord:
        """The genes of `sets` are the labels of `gene_dim`."""
        members, notes = member_weights(sets, weighted), list(sets.notes)
        sizes, member_dim = np.diff(members.indptr), part_name(name, "membership")
        vectors = {"size": (pathway_dim, sizes), "member": (member_dim, members.indices)}
        if members is not sets.membership:
            vectors["weight"] = (member_dim, members.data)
            if len(silent := np.flatnonzero(abs(members).sum(axis=1) == 0)):
                notes.append(
                    f"Every weight is 0 in {len(silent):,} of the sets of {name}, such as "
                    f"{sets.names[silent[0]]}, so they act on no gene and their pathway mean is 0."
                )
        block = cls(
            name=name,
            notes=tuple(notes),
            checksums=checksums({gene_dim: sets.genes, pathway_dim: sets.names}),
            gene_dim=gene_dim,
            pathway_dim=pathway_dim,
        )
        return BlockRecord(
            block,
            {pathway_dim: as_text(sets.names), member_dim: int(members.nnz)},
            vectors,
            {(pathway_dim, "n_genes"): sizes.astype(float)},
        )

    def gene_sets(self, schema: Schema) -> Membership | None:
        if self.gene_dim not in schema.variables[self.name].dims:
            return None
        sizes, members = (schema.constants[self.part(part)].values for part in ("size", "member"))
        genes = len(schema.coords[self.gene_dim])
        return Membership(self.name, self.gene_dim, self.pathway_dim, genes, sizes, members)

    def summaries(self, schema: Schema) -> Iterator[Summary]:
        sizes, members = (schema.constants[self.part(part)].values for part in ("size", "member"))
        variable = schema.variables[self.name]
        dims = variable.dims
        axis = dims.index(self.gene_dim) if self.gene_dim in dims else len(dims) - 1
        starts = np.cumsum([0, *sizes], dtype=np.int32)
        weighted = self.part("weight") in schema.constants
        weights = schema.constants[self.part("weight")].values if weighted else 1
        averages = sparse.csr_array(
            (weights / np.repeat(sizes, sizes), members.astype(np.int32), starts),
            shape=(len(sizes), variable.shape[axis]),
        )
        dims = (*dims[:axis], *dims[axis + 1 :], self.pathway_dim)
        yield Summary(
            f"{self.name}.pathway_mean",
            self.name,
            f"a set's summed gene effects{', each times its signed weight,' * weighted} ÷ its "
            f"genes in the model, for each of {len(sizes):,} sets",
            partial(_means, self.name, averages, axis, dims),
        )


def member_weights(sets: GeneSets, weighted: bool) -> sparse.csr_array:
    """Sets by genes: each member's signed weight, with a root mean square of 1 in each set."""
    if sets.weights is None or not weighted:
        return sets.membership
    weights, sizes = sets.weights.copy(), np.diff(sets.weights.indptr)
    # Unlike a sum of squares, `hypot` cannot overflow or vanish.
    typical = np.hypot.reduceat(abs(weights.data), weights.indptr[:-1]) / np.sqrt(sizes)
    weights.data = weights.data / np.repeat(np.where(typical > 0, typical, 1), sizes)
    return weights


def _means(
    name: str, averages: sparse.csr_array, axis: int, dims: tuple[str, ...], draws: Draws
) -> Quantity:
    effects = np.moveaxis(draws.dense(name), axis + 1, -1)
    means = apply_to_draws(averages, effects.reshape(-1, effects.shape[-1]))
    return Quantity(
        draws.schema.label(means.reshape(*effects.shape[:-1], len(averages.indptr) - 1), dims)
    )
