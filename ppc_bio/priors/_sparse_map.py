"""A fixed sparse matrix applied to a random vector."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import Apply
from pytensor.tensor import TensorVariable
from scipy import sparse

from .._structure.product import apply_to_draws


class SparseMap(OpFromGraph):
    """`offset + matrix @ x`. PyMC sees plain indexing, with its gradient and on any back end."""

    def perform_batch(
        self,
        node: Apply,
        inputs: Sequence[Any],
        batched: Sequence[bool],
        size: int,
        rng: np.random.Generator,
        wanted: Sequence[bool],
    ) -> list[Any]:
        x, offset = (np.broadcast_to(part, (size, part.shape[-1])) for part in inputs[:2])
        weights, columns, _, starts = inputs[2:]
        matrix = sparse.csr_array((weights, columns, starts), shape=(offset.shape[1], x.shape[1]))
        return [apply_to_draws(matrix, x, offset)]


def sparse_map(
    matrix: sparse.csr_array, x: TensorVariable, offset: TensorVariable
) -> TensorVariable:
    parts = (matrix.data, matrix.indices, matrix.tocoo().row, matrix.indptr)
    inputs = [x, offset, *map(pt.constant, parts)]
    inner = [pt.vector(dtype=item.dtype) for item in inputs]
    x, offset, weights, columns, rows, _ = inner
    total = offset.astype(float)[rows].inc(weights * x[columns])
    total = pt.specify_shape(total, matrix.shape[:1])
    return SparseMap(inner, [total], inline=True, on_unused_input="ignore")(*inputs)
