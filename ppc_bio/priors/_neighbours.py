"""A network over the model's genes, as lists of neighbours."""

from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pytensor.graph import Constant
from pytensor.tensor import TensorVariable
from scipy import sparse

from .._internals import constant_fold
from ..knowledge import Network, check_overlap
from ._arguments import require
from ._per_candidate import Pairs, per_candidate


def edge_weights(name: str, network: Network, weights: Any) -> np.ndarray:
    """A weight for each of the network's rows: a column's name, its values, or 1 for None."""
    label, size = f"weights of {name!r}", len(network)
    if isinstance(weights, bool | np.bool_):
        raise TypeError(f"{label} must be a column, as in weights='score', but is {weights}.")
    given = network[weights] if isinstance(weights, str) else 1.0 if weights is None else weights
    tensor = per_candidate(label, given, Pairs.of(network), "edge")
    if not isinstance(tensor, Constant):
        raise TypeError(f"{label} must be fixed numbers, such as a column of the network.")
    expected = "finite and 0 or more (np.nan_to_num fills gaps, and abs drops signs)"
    require(label, tensor, lambda x: np.isfinite(x) & (x >= 0), expected)
    return np.broadcast_to(tensor.data, size)


def neighbours(
    network: Network, weights: np.ndarray, genes: list[str], dim: str
) -> tuple[sparse.csr_array, list[str]]:
    """The symmetric matrix of weights among `genes`, and notes on what that leaves out."""
    check_overlap(network.nodes, genes, "the network's nodes", f"the model's {dim!r} coordinate")
    position = pd.Index(genes).get_indexer(network.nodes)
    ends = np.stack([position[network.source_index], position[network.target_index]])
    inside = (ends >= 0).all(axis=0)
    kept = inside & (weights > 0)
    one_way = sparse.csr_array((weights[kept], tuple(ends[:, kept])), shape=(len(genes),) * 2)
    adjacency = one_way.maximum(one_way.T).astype(float)
    adjacency.indices, adjacency.indptr = sparse.safely_cast_index_arrays(adjacency, np.int32)

    notes = list(network.notes)
    if network.directed:
        notes.append(
            "Directions are ignored: two genes are neighbours once, whichever way round"
            f"{', with the larger weight' * bool((weights != 1).any())}."
        )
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


def linked_pairs(*graph: TensorVariable) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each edge once and its weight, from the lists of neighbours that are an Op's parameters."""
    starts, others, weights = map(np.ravel, constant_fold(graph))
    own = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return own[own < others], others[own < others], weights[own < others]


def neighbour_lists(adjacency: sparse.csr_array) -> list[TensorVariable]:
    """The parameters that describe a network: where each list starts, its nodes, their weights."""
    return [pt.constant(part) for part in (adjacency.indptr, adjacency.indices, adjacency.data)]


def weighted_products(
    values: TensorVariable, first: np.ndarray, second: np.ndarray, weights: np.ndarray
) -> TensorVariable:
    """The sum over edges of the weight times the values at both ends, along the last axis."""
    products = (values.T[first] * values.T[second]).T
    return (products if (weights == 1).all() else weights * products).sum(axis=-1)
