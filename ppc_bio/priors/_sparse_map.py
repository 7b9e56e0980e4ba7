"""A fixed sparse matrix applied along the last axis of a random array."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy import sparse

from .._arrays import draws_with_nan
from ..blocks._sparse_product import apply_to_draws
from ._batch_ops import BatchedGraph, as_rows, draws_first


class SparseMap(BatchedGraph):
    """`offset + x @ matrix.T`."""

    def draw_batch(self, inputs: list, batched: list[bool], size: int, rng: Any) -> list:
        x, offset = (draws_first(inputs[at], batched[at]) for at in (0, 1))
        weights, columns, _, starts = inputs[2:]
        matrix = sparse.csr_array((weights, columns, starts), shape=(offset.shape[-1], x.shape[-1]))
        shape = (size, *np.broadcast_shapes(x.shape[1:-1], offset.shape[1:-1]))
        total = apply_to_draws(matrix, as_rows(x, shape), as_rows(offset, shape))
        undefined = np.broadcast_to(draws_with_nan(x), size)
        return [total.reshape(*shape, -1), [(undefined, "undefined pathway effect")]]


def sparse_map(
    matrix: sparse.csr_array, x: TensorVariable, offset: TensorVariable
) -> TensorVariable:
    indices, indptr = sparse.safely_cast_index_arrays(matrix, np.int32)
    parts = (matrix.data, indices, matrix.tocoo().row, indptr)
    inputs = [x, offset, *map(pt.constant, parts)]
    inner = [item.type() for item in inputs]
    x, offset, weights, columns, rows, _ = inner
    terms = pt.shape_padright(weights, x.ndim - 1) * x.T[columns]
    total = offset + summed_into(rows, terms, matrix.shape[0])
    return SparseMap(inner, [total], inline=True, on_unused_input="ignore")(*inputs)


def summed_into(rows: TensorVariable, terms: TensorVariable, size: Any) -> TensorVariable:
    """The sums of `terms` by their `rows`, transposed so that those come last.

    With the other axes innermost, this and its gradient take half the time or less.
    """
    return pt.zeros((size, *tuple(terms.shape)[1:]))[rows].inc(terms).T
