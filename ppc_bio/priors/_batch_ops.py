"""What the blocks' Ops share in order to compute a whole batch of draws at once."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph


class DrawsBatches:
    """A `BatchOp` whose subclasses give every output from `draw_batch`."""

    draw_batch: Callable[[list, list[bool], int, Any], list]

    def perform_batch(
        self, node: Any, inputs: list, batched: list[bool], size: int, rng: Any, wanted: list[bool]
    ) -> list:
        return self.draw_batch(inputs, batched, size, rng)


class BatchedGraph(DrawsBatches, OpFromGraph):
    """PyMC sees the plain graph, with its gradient and on any back end."""

    batch_limit = sys.maxsize


def draws_first(values: np.ndarray, batched: bool) -> np.ndarray:
    """An input of `draw_batch` as floats with a draw axis, of length one if it is constant."""
    values = np.asarray(values, dtype=float)
    return values if batched else values[None]


def as_rows(values: np.ndarray, shape: tuple[int, ...], core: int = 1) -> np.ndarray:
    """Values with draws first, as a row for each entry of `shape`: the draws, then leading axes.

    A row is made of the last `core` axes.
    """
    row = values.shape[values.ndim - core :]
    missing = len(shape) + core - values.ndim
    padded = np.expand_dims(values, tuple(range(1, 1 + missing)))
    return np.broadcast_to(padded, shape + row).reshape(math.prod(shape), *row)
