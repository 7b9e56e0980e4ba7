"""A sparse matrix applied to every draw of a batch, with draws first on both sides."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from scipy import sparse

LANES = 8
_SMALL_JOB = 1_000_000


def apply_to_draws(
    matrix: sparse.csr_array, draws: np.ndarray, offset: np.ndarray | None = None
) -> np.ndarray:
    """`draws @ matrix.T + offset`, with `offset` of the result's shape.

    SciPy would transpose the whole batch twice; the kernel does so a few draws at a time, in cache.
    """
    if matrix.nnz * len(draws) < _SMALL_JOB:
        product = (matrix @ draws.T).T
        return product if offset is None else product + offset
    result = np.empty((len(draws), matrix.shape[0]))
    _multiply(
        matrix.indptr.astype(np.uint32),
        matrix.indices.astype(np.uint32),
        matrix.data.astype(float, copy=False),
        np.require(draws, float, "CW"),
        result[:0] if offset is None else np.require(offset, float, "CW"),
        result,
    )
    return result


@intrinsic
def _add_scaled_row(_context: Any, total: Any, weight: Any, table: Any, row: Any) -> Any:
    """`total + weight * table[row]` as one vector instruction, which Numba cannot spell."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, weight, table, row = arguments
        vector = ir.VectorType(ir.DoubleType(), LANES)
        data = context.make_array(signature.args[2])(context, builder, table).data
        row = context.cast(builder, row, signature.args[3], types.intp)
        values = builder.load(
            builder.gep(builder.bitcast(data, vector.as_pointer()), [row], source_etype=vector),
            align=8,
            typ=vector,
        )
        sums = weights = vector(ir.Undefined)
        lanes = [ir.IntType(32)(lane) for lane in range(LANES)]
        for number, lane in enumerate(lanes):
            sums = builder.insert_element(sums, builder.extract_value(total, number), lane)
            weights = builder.insert_element(weights, weight, lane)
        sums = builder.fadd(sums, builder.fmul(weights, values))
        parts = [builder.extract_element(sums, lane) for lane in lanes]
        return context.make_tuple(builder, signature.return_type, parts)

    return total(total, weight, table, row), generate


@njit(inline="always")
def row_product(
    starts: np.ndarray, columns: np.ndarray, weights: np.ndarray, row: int, tile: np.ndarray
) -> tuple[float, ...]:
    """One row of a CSR matrix times a C-ordered `tile` that has LANES columns."""
    total = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for entry in range(np.uint32(starts[row]), np.uint32(starts[row + 1])):
        total = _add_scaled_row(total, weights[entry], tile, columns[entry])
    return total


@njit(cache=True, nogil=True)
def _multiply(
    starts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    draws: np.ndarray,
    offset: np.ndarray,
    result: np.ndarray,
) -> None:
    tile = np.zeros((draws.shape[1], LANES))
    for first in range(0, len(draws), LANES):
        width = min(LANES, len(draws) - first)
        for column in range(draws.shape[1]):
            for lane in range(width):
                tile[column, lane] = draws[first + lane, column]
        for row in range(len(starts) - 1):
            total = row_product(starts, columns, weights, row, tile)
            for lane in range(width):
                shift = offset[first + lane, row] if len(offset) else 0.0
                result[first + lane, row] = total[lane] + shift
