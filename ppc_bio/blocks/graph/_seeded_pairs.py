"""The background links that a seed stands for, as the summaries count them."""

import math

import numpy as np

from ..._kernel import kernel
from ._kernels import add_background, add_uneven_background


@kernel(nogil=True, error_model="numpy")
def seeded_pairs(
    seed: float,
    p: float,
    source_propensity: np.ndarray,
    target_propensity: np.ndarray,
    starts: np.ndarray,
    listed: np.ndarray,
    offset: int,
    targets: int,
) -> np.ndarray:
    """A row of source and target for each link of a directed background. No propensity is empty."""
    seeds, sources = np.full(1, seed).view(np.uint64), len(starts) - 1
    room = int(1.1 * p * sources * targets) + 64
    while True:
        found = np.empty((room, 2), np.int32)
        outward, inward = np.zeros((1, sources), np.int32), np.zeros((1, targets), np.int32)
        rest = starts, listed, True, offset, outward, inward, np.empty((1, 0), np.int32), found
        if len(source_propensity):
            logits = (source_propensity + math.log(p / (1 - p))).reshape(1, -1)
            order = np.argsort(-target_propensity, kind="mergesort").reshape(1, -1)
            count = add_uneven_background(
                seeds, logits, target_propensity.copy().reshape(1, -1), order, *rest
            )
        else:
            count = add_background(seeds, np.full(1, p), *rest)
        if count <= room:
            return found[:count]
        room = count
