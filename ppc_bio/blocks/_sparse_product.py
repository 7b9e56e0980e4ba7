"""A sparse matrix applied to every draw of a batch, with draws first on both sides."""

import numpy as np
from scipy import sparse

LANES = 8
_SMALL_JOB = 200_000


def apply_to_draws(
    matrix: sparse.csr_array, draws: np.ndarray, offset: np.ndarray | None = None
) -> np.ndarray:
    """`draws @ matrix.T + offset`, with `offset` of the result's shape.

    SciPy would transpose the whole batch twice; the kernel does so a few draws at a time, in cache.
    """
    if matrix.nnz * len(draws) < _SMALL_JOB:
        product = (matrix @ draws.T).T
        return product if offset is None else product + offset
    from ._tiles import multiply  # Numba is slow to load

    result = np.empty((len(draws), matrix.shape[0]))
    multiply(
        for_kernel(matrix.indptr, np.int32),
        for_kernel(matrix.indices, np.int32),
        for_kernel(matrix.data),
        for_kernel(draws),
        result[:0] if offset is None else for_kernel(offset),
        result,
    )
    return result


def for_kernel(values: np.ndarray, dtype: type = float) -> np.ndarray:
    """Contiguous and writeable, so that Numba compiles a kernel for one kind of array."""
    return np.require(values, dtype, ["C", "W"])
