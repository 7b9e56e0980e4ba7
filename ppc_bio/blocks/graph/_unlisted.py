"""A background with an indicator for each unlisted pair, in place of the seed.

A block that builds on the background can give it this form, which has a density. The constant
`X@unlisted` says that it did.
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from .._schema import Schema

if TYPE_CHECKING:
    from ._block import GraphBlock

UNLISTED = "unlisted"


def background_name(block: "GraphBlock") -> str:
    return f"{block.name}_background"


def has_indicators(schema: Schema, block: "GraphBlock") -> bool:
    return block.part(UNLISTED) in schema.constants


def unlisted_pairs(
    block: "GraphBlock", shape: tuple[int, int], source: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the pairs that are not listed, in the order of the indicators.

    `shape` counts the sources and the targets.
    """
    unlisted = np.ones(shape, bool) if block.directed else ~np.tri(*shape, dtype=bool)
    unlisted[source, target] = False
    if not block.directed:
        unlisted[target, source] = False
    elif not block.two_layers:
        np.fill_diagonal(unlisted, False)
    sources, targets = np.nonzero(unlisted)
    return sources.astype(np.int32), targets.astype(np.int32)


def listed_rows(
    source: np.ndarray, target: np.ndarray, shape: tuple[int, int], directed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Where each source's listed targets start, and those targets, in order."""
    pairs = sparse.csr_array((np.ones(len(source), bool), (source, target)), shape)
    pairs = pairs if directed else pairs + pairs.T
    pairs.sort_indices()
    return pairs.indptr.astype(np.int32), pairs.indices.astype(np.int32)
