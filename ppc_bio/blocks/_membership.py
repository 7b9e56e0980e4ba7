"""Which genes of a dimension lie in which sets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ._set_pairs import SharedPairs


@dataclass(frozen=True, eq=False)
class Membership:
    """The sets of `block`, which label `set_dim`: their `sizes`, and their `members` in turn.

    Members are positions among the `genes` elements of `gene_dim`.
    """

    block: str
    gene_dim: str
    set_dim: str
    genes: int
    sizes: np.ndarray
    members: np.ndarray

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Sets by genes, with 1 for each member."""
        starts = np.cumsum([0, *self.sizes], dtype=np.int32)
        return sparse.csr_array(
            (np.ones(len(self.members)), self.members.astype(np.int32), starts),
            shape=(len(self.sizes), self.genes),
        )

    @cached_property
    def pairs(self) -> SharedPairs:
        return SharedPairs.of(self.matrix, self.block)
