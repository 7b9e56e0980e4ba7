"""A network over the model's genes, as lists of neighbours."""

import numpy as np
import pandas as pd
from pytensor.tensor import TensorVariable
from scipy import sparse

from .._internals import constant_fold
from ..knowledge import Network, check_overlap


def neighbours(network: Network, genes: list[str], dim: str) -> tuple[sparse.csr_array, list[str]]:
    """The symmetric adjacency matrix among `genes`, and notes on what that leaves out."""
    check_overlap(network.nodes, genes, "the network's nodes", f"the model's {dim!r} coordinate")
    position = pd.Index(genes).get_indexer(network.nodes)
    ends = np.stack([position[network.source_index], position[network.target_index]])
    inside = (ends >= 0).all(axis=0)
    ones = np.ones(inside.sum(), bool)
    one_way = sparse.csr_array((ones, tuple(ends[:, inside])), shape=(len(genes), len(genes)))
    adjacency = one_way + one_way.T
    adjacency.indices, adjacency.indptr = sparse.safely_cast_index_arrays(adjacency, np.int32)

    notes = list(network.notes)
    if network.directed:
        notes.append("Directions are ignored: two genes are neighbours once, whichever way round.")
    if outside := int((position < 0).sum()):
        notes.append(
            f"{outside:,} of the network's {len(position):,} nodes are not in {dim!r}, and are "
            f"left out with their {(~inside).sum():,} edges."
        )
    if absent := len(genes) - int((position >= 0).sum()):
        notes.append(
            f"{absent:,} of the {len(genes):,} genes are not in the network, so stand alone."
        )
    return adjacency, notes


def linked_pairs(starts: TensorVariable, others: TensorVariable) -> tuple[np.ndarray, np.ndarray]:
    """Each edge once, from the lists of neighbours that a distribution holds as parameters."""
    starts, others = (np.ravel(part) for part in constant_fold([starts, others]))
    own = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return own[own < others], others[own < others]
