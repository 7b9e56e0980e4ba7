"""Sums over the pairs of genes that share a set, each pair once however many sets it shares."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse

from ._sparse_product import apply_to_draws

MOST_TERMS = 30_000_000


@dataclass(frozen=True)
class SharedPairs:
    """The pairs in disjoint blocks, so that a sum of products is one of products of sums.

    Each gene belongs to the `group` of its largest set, in which every two genes are a pair. Each
    other pair lies in one block: a gene from a row of `left`, and one from that row of `right`.
    """

    groups: sparse.csr_array
    left: sparse.csr_array
    right: sparse.csr_array

    @classmethod
    def of(cls, members: sparse.csr_array, block: str) -> Self:
        members = members[np.argsort(-np.diff(members.indptr), kind="stable")]
        by_gene, genes = members.T.tocsr(), members.shape[1]
        by_gene.sort_indices()
        annotated = np.flatnonzero(np.diff(by_gene.indptr))
        group = np.full(genes, -1)
        group[annotated] = by_gene.indices[by_gene.indptr[annotated]]
        sets = np.split(members.indices, members.indptr[1:-1])

        # A gene meets the genes of later groups set by set. Genes that have met the same ones so
        # far (a `path`) meet the same new ones in a set, and so share a block.
        paths: dict[tuple[int, int], int] = {}
        left: list[list[int]] = []
        right: list[np.ndarray] = []
        met_by, terms = np.full(genes, -1), 0
        for gene, (start, stop) in enumerate(pairwise(by_gene.indptr.tolist())):
            path = -1 - int(group[gene])
            for number in by_gene.indices[start + 1 : stop].tolist():
                if (path, number) not in paths:
                    own = sets[number]
                    new = own[(group[own] > group[gene]) & (met_by[own] != gene)]
                    paths[path, number] = len(right) if len(new) else path
                    if len(new):
                        left.append([])
                        right.append(new)
                        terms += len(new)
                if paths[path, number] != path:
                    path = paths[path, number]
                    left[path].append(gene)
                    met_by[right[path]] = gene
            if terms > MOST_TERMS:
                raise ValueError(
                    f"The sets of {block!r} overlap in so many ways that a sum over the pairs of "
                    f"genes that share one has over {MOST_TERMS:,} terms. Use fewer sets, drop the "
                    "largest with max_size=, or check the correlation in each set."
                )
        grouped = [own[group[own] == number] for number, own in enumerate(sets)]
        grouped = [own for own in grouped if len(own)]
        return cls(*(_indicators(rows, genes) for rows in (grouped, left, right)))

    def products(self, values: np.ndarray) -> np.ndarray:
        """For each row x: the sum of x[i] x[j] over all i and j that share a set, i = j too."""
        groups, left, right = (
            apply_to_draws(matrix, values) for matrix in (self.groups, self.left, self.right)
        )
        return np.einsum("ij,ij->i", groups, groups) + 2 * np.einsum("ij,ij->i", left, right)

    @property
    def width(self) -> int:
        """How many sums `products` holds for each row."""
        return self.groups.shape[0] + 2 * self.left.shape[0]


def _indicators(rows: list, columns: int) -> sparse.csr_array:
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    indices = np.concatenate([np.empty(0, np.int32), *rows], dtype=np.int32)
    return sparse.csr_array((np.ones(len(indices)), indices, starts), shape=(len(rows), columns))
