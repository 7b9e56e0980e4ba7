"""Numba loops that apply a sparse matrix to a few draws at a time."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from .._internals import cgutils
from .._kernel import kernel
from ._sparse_product import LANES


@intrinsic
def row_product(_: Any, first: Any, stop: Any, columns: Any, weights: Any, tile: Any) -> Any:
    """The sum of `weights[k] * tile[columns[k]]` for k from `first` to `stop`, as a tuple.

    Arrays are contiguous and `tile` has LANES columns. Each term is one vector instruction, which
    Numba does not find by itself.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, lane = ir.VectorType(ir.DoubleType(), LANES), ir.IntType(32)
        columns, weights, tile = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(signature.args[2:], arguments[2:], strict=True)
        )
        rows = builder.bitcast(tile, vector.as_pointer())
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, arguments[1], arguments[0]) as loop:
            column, weight = (
                builder.load(builder.gep(a, [loop.index])) for a in (columns, weights)
            )
            spread = vector(ir.Undefined)
            for number in range(LANES):
                spread = builder.insert_element(spread, weight, lane(number))
            term = builder.fmul(spread, builder.load(builder.gep(rows, [column]), align=8))
            builder.store(builder.fadd(builder.load(total), term), total)
        sums = [builder.extract_element(builder.load(total), lane(n)) for n in range(LANES)]
        return context.make_tuple(builder, signature.return_type, sums)

    result = types.UniTuple(types.float64, LANES)
    return result(types.intp, types.intp, columns, weights, tile), generate


@njit(nogil=True)
def new_tile(rows: int) -> np.ndarray:
    """Zeros with LANES columns, in which each row fills one cache line."""
    room = np.zeros((rows + 1) * LANES)
    skip = -np.int64(room.ctypes.data // 8) % LANES
    return room[skip : skip + rows * LANES].reshape(rows, LANES)


@kernel(nogil=True)
def multiply(
    starts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    draws: np.ndarray,
    offset: np.ndarray,
    result: np.ndarray,
) -> None:
    tile, lanes = new_tile(draws.shape[1]), np.empty(LANES, np.uint64)
    for first in range(0, len(draws), LANES):
        # The last draw fills any spare lanes, which keeps the loops free of branches.
        for lane in range(LANES):
            lanes[lane] = min(first + lane, len(draws) - 1)
        for column in range(draws.shape[1]):
            for lane in range(LANES):
                tile[column, lane] = draws[lanes[lane], column]
        for row in range(len(starts) - 1):
            total = row_product(starts[row], starts[row + 1], columns, weights, tile)
            for lane in range(LANES):
                result[lanes[lane], row] = total[lane]
        for draw in range(first, min(first + LANES, len(offset))):
            for row in range(result.shape[1]):
                result[draw, row] += offset[draw, row]
