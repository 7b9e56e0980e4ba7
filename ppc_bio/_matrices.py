"""Factorisations of stacks of matrices, which the sampler and the blocks share."""

import numpy as np
from scipy.linalg import lapack


def inverse_factors(matrices: np.ndarray) -> np.ndarray:
    """Upper triangular `U` for which `U @ U.T` is the inverse of each symmetric matrix.

    It is NaN for a matrix that holds a NaN, or is not positive definite beyond rounding errors.
    """
    factors = np.array(matrices, float, order="C")
    size = factors.shape[-1]
    stack = factors.reshape(-1, size, size)
    failed = ~np.isfinite(stack.sum(axis=(1, 2)))
    for at in np.flatnonzero(~failed):
        # LAPACK reads by columns, so it works in place on the transpose.
        lower, status = lapack.dpotrf(stack[at].T, lower=True, overwrite_a=True)
        failed[at] = status or lapack.dtrtri(lower, lower=True, overwrite_c=True)[1]
    # A pivot near the size of rounding errors stands for a direction with no precision at all.
    with np.errstate(all="ignore"):
        inverse_pivots = _diagonal(factors) ** 2 * _diagonal(matrices)
    failed |= ~(inverse_pivots * 100 * size * np.finfo(float).eps < 1).all(axis=-1).ravel()
    stack[failed] = np.nan
    return factors


def _diagonal(matrices: np.ndarray) -> np.ndarray:
    return matrices.diagonal(axis1=-2, axis2=-1)
