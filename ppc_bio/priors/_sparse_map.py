"""A fixed sparse matrix applied to a random vector."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy import sparse

from ..blocks._sparse_product import apply_to_draws
from ._batch_ops import BatchedGraph


class SparseMap(BatchedGraph):
    """`offset + matrix @ x`."""

    def draw_batch(self, inputs: list, batched: list[bool], size: int, rng: Any) -> list:
        x, offset = (inputs[at] if batched[at] else np.tile(inputs[at], (size, 1)) for at in (0, 1))
        weights, columns, _, starts = inputs[2:]
        matrix = sparse.csr_array((weights, columns, starts), shape=(offset.shape[1], x.shape[1]))
        undefined = np.isnan(x).any(axis=1)
        return [apply_to_draws(matrix, x, offset), [(undefined, "undefined pathway effect")]]


def sparse_map(
    matrix: sparse.csr_array, x: TensorVariable, offset: TensorVariable
) -> TensorVariable:
    indices, indptr = sparse.safely_cast_index_arrays(matrix, np.int32)
    parts = (matrix.data, indices, matrix.tocoo().row, indptr)
    inputs = [x, offset, *map(pt.constant, parts)]
    inner = [pt.vector(dtype=item.dtype) for item in inputs]
    x, offset, weights, columns, rows, _ = inner
    total = offset.astype(float)[rows].inc(weights * x[columns])
    total = pt.specify_shape(total, matrix.shape[:1])
    return SparseMap(inner, [total], inline=True, on_unused_input="ignore")(*inputs)
