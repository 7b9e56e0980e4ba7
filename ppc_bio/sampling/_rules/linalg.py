"""Matrix products and factorisations, and Ops that PyTensor broadcasts over matrices."""

import math
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply
from pytensor.sparse.math import Dot as SparseDot
from pytensor.sparse.math import StructuredDot
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.linalg import (
    Cholesky,
    Det,
    MatrixInverse,
    SLogDet,
    Solve,
    SolveTriangular,
)
from pytensor.tensor.math import Dot
from pytensor.tensor.type import TensorType
from scipy import linalg, sparse

from .._call import OpCall, Reason, Unbatchable, batch_rule
from .._evaluation import run_nested
from .._lowering import Lowering, lower_graph, lower_node
from .._program import Nested
from .._values import Fixed, Ragged, Value, blank, dense, has_nan, leading, spread
from .integers import magnitude, without_overflow

NOT_POSITIVE_DEFINITE = Reason("matrix is not positive definite")


def times_matrix(x: np.ndarray, matrix: Any) -> np.ndarray:
    """`x @ matrix` as one large product, where NumPy would take a small one for each draw."""
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    return (rows @ matrix).reshape(*x.shape[:-1], matrix.shape[1])


@batch_rule.register(Dot | SparseDot | StructuredDot)
def _dot(op: Any, call: OpCall) -> list[Value]:
    if not call.dtype.startswith(("int", "uint")):
        return [_product(*call.inputs)]
    exact = _product(*(x if isinstance(x, Fixed) else x.astype(float) for x in call.inputs))
    # Floats are quicker, and have every digit unless the terms are huge.
    left, right = (x.value if isinstance(x, Fixed) else x for x in call.inputs)
    small = isinstance(op, Dot) and magnitude(left) * magnitude(right) * left.shape[-1] < 2.0**53
    return [without_overflow(exact if small else _product(*call.inputs), exact, call)]


def _product(left: Value, right: Value) -> np.ndarray:
    if isinstance(left, Fixed) and left.value.ndim == 2:
        if right.ndim == 2:
            return times_matrix(right, left.value.T)
        return times_matrix(right.mT, left.value.T).mT
    if isinstance(right, Fixed) and right.value.ndim == 2:
        return times_matrix(left, right.value)
    if any(isinstance(x, Fixed) and sparse.issparse(x.value) for x in (left, right)):
        raise Unbatchable
    return np.matmul(leading(left), leading(right))


def on_known_matrices(function: Any, matrices: np.ndarray, *others: np.ndarray) -> Any:
    """Apply a LAPACK routine to a stack. It gives NaN for each matrix that holds a NaN."""
    if not has_nan(matrices):
        return function(matrices, *others)
    unknown = np.isnan(matrices).any(axis=(-2, -1))
    stand_ins = np.where(unknown[..., None, None], np.eye(matrices.shape[-1]), matrices)
    return blank(function(stand_ins, *others), unknown)


def cholesky(matrices: np.ndarray) -> np.ndarray:
    """Lower factors of a stack, with NaN for each matrix that has none."""
    try:
        return on_known_matrices(np.linalg.cholesky, matrices)
    except np.linalg.LinAlgError:
        flat = matrices.reshape(-1, *matrices.shape[-2:])
        if len(flat) == 1:
            return np.full(matrices.shape, np.nan)
        halves = np.array_split(flat, 2)
        return np.concatenate([cholesky(half) for half in halves]).reshape(matrices.shape)


@batch_rule.register(Cholesky)
def _cholesky(op: Cholesky, call: OpCall) -> list[Value]:
    [x] = call.inputs
    factors = cholesky(x) if op.lower else cholesky(x.mT).mT
    if has_nan(factors):
        unknown = np.isnan(x).any(axis=(1, 2))
        call.fail(np.isnan(factors[:, 0, 0]) & ~unknown, NOT_POSITIVE_DEFINITE)
    return [factors]


def _unless_singular(function: Any, *arguments: np.ndarray) -> Any:
    try:
        return on_known_matrices(function, *arguments)
    except np.linalg.LinAlgError:
        raise Unbatchable from None


@batch_rule.register(MatrixInverse)
def _inverse(op: MatrixInverse, call: OpCall) -> list[Value]:
    return [_unless_singular(np.linalg.inv, *call.inputs)]


@batch_rule.register(Det)
def _determinant(op: Det, call: OpCall) -> list[Value]:
    return [on_known_matrices(np.linalg.det, *call.inputs)]


@batch_rule.register(SLogDet)
def _log_determinant(op: SLogDet, call: OpCall) -> list[Value]:
    both = on_known_matrices(lambda x: np.stack(np.linalg.slogdet(x), axis=1), *call.inputs)
    return list(both.T)


@batch_rule.register(Solve | SolveTriangular)
def _solve(op: Solve | SolveTriangular, call: OpCall) -> list[Value]:
    a, b = map(leading, call.inputs)
    if isinstance(op, SolveTriangular) and not op.unit_diagonal:
        a = np.tril(a) if op.lower else np.triu(a)
    elif getattr(op, "assume_a", None) != "gen":
        raise Unbatchable
    columns = b[..., None] if op.b_ndim == 1 else b
    if len(a) == 1 and not has_nan(a):
        # One factorisation serves every draw.
        sides = np.moveaxis(columns, 1, 0)
        solve = _unless_singular(_solver(op), a[0], sides.reshape(len(sides), -1))
        solution = np.moveaxis(solve.reshape(sides.shape), 0, 1)
    else:
        solution = _unless_singular(np.linalg.solve, a, columns)
    return [solution[..., 0] if op.b_ndim == 1 else solution]


def _solver(op: Solve | SolveTriangular) -> Any:
    if isinstance(op, Solve):
        return np.linalg.solve
    return lambda a, b: linalg.solve_triangular(a, b, lower=op.lower, check_finite=False)


class _Blocks(Nested):
    """A `Blockwise`: its body is the core Op, and each block counts as a draw."""


@lower_node.register(Blockwise)
def _lower_blockwise(op: Blockwise, node: Apply, inputs: list[int], lowering: Lowering) -> Any:
    ndim = op.batch_ndim(node)
    cores = [TensorType(x.type.dtype, x.type.shape[ndim:])() for x in node.inputs]
    body = lower_graph(cores, op.core_op.make_node(*cores).outputs, lowering.owner)
    if ndim == 0 and len(body.steps) == 1:
        return lowering.emit(body.steps[0].op, body.steps[0].node, inputs)
    return lowering.emit(_Blocks(body), node, inputs)


@batch_rule.register(_Blocks)
def _blockwise(op: _Blocks, call: OpCall) -> list[Value]:
    ndim = call.node.op.batch_ndim(call.node) + 1
    arrays = [leading(value) for value in call.inputs]
    blocks = np.broadcast_shapes(*(x.shape[:ndim] for x in arrays))
    count = math.prod(blocks)
    inputs = [
        Fixed(x.reshape(x.shape[ndim:]))
        if isinstance(value, Fixed) and math.prod(x.shape[:ndim]) == 1
        else np.broadcast_to(x, blocks + x.shape[ndim:]).reshape(count, *x.shape[ndim:])
        for x, value in zip(arrays, call.inputs, strict=True)
    ]
    rows = np.arange(blocks[0]).repeat(math.prod(blocks[1:]))
    outputs = run_nested(op.body, inputs, call, rows)
    if any(isinstance(output, Ragged) for output in outputs):
        raise Unbatchable
    flat = [spread(leading(dense(output)), count) for output in outputs]
    results = [x.reshape(blocks + x.shape[1:]) for x in flat]
    if all(isinstance(value, Fixed) for value in call.inputs):
        return [Fixed(x[0, ...]) for x in results]
    return results
