"""From any slopes on a graph's edges to a precision matrix with those edges, smoothly.

An edge of slope b has the weight w = b √(1 + b²). It puts -w off the diagonal, and adds t to the
diagonal at both ends, where t² + mt = w² and m = min(1, 1/d₁ + 1/d₂) for their degrees d. The
diagonal starts at 1. Share that equally among each node's edges, and the matrix is a sum of 2 × 2
blocks of determinant (1/d₁ + t)(1/d₂ + t) - w² ≥ 1/(d₁d₂), so it is positive definite. Where
m = 1, t = b², which in a tree is the exact precision of a correlation b / √(1 + b²) on that edge.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from .._matrices import inverse_factors
from ._batch_ops import BatchedGraph, draws_first


def precision_matrix(
    slopes: TensorVariable,
    on: TensorVariable | None,
    ends: np.ndarray,
    sd: TensorVariable,
    shape: tuple[int, ...],
) -> TensorVariable:
    """The matrix of this `shape` whose inverse has the standard deviations `sd`.

    Candidate `i` joins the nodes `ends[:, i]`, and has `slopes[..., i]` if it is `on`. With None,
    every candidate is.
    """
    nodes, (first, second) = shape[-1], ends
    if on is None:
        shares = _shares(np.bincount(ends.ravel(), minlength=nodes), first, second, np)
    else:
        shares = _shares(pt.zeros(nodes)[first].inc(on)[second].inc(on), first, second, pt)
        slopes = slopes * on
    weights = slopes * pt.sqrt(1 + slopes**2)
    added = pt.sqrt(weights**2 + shares**2 / 4) - shares / 2
    diagonal = pt.ones(shape[:-1])[..., first].inc(added)[..., second].inc(added)
    cells = pt.zeros((*shape[:-2], nodes * nodes))
    cells = cells[..., first * nodes + second].set(-weights)
    cells = cells[..., second * nodes + first].set(-weights)
    matrix = cells[..., :: nodes + 1].set(diagonal).reshape(shape)
    unit = matrix * _outer(pt.sqrt(_Variances.of(matrix)))
    # Written out, the steps above would tell the reader of a page nothing.
    unit.tag.printed_as = "<precision of the edges' slopes, with variances of 1>"
    return unit / _outer(pt.atleast_1d(sd))


def _outer(vectors: TensorVariable) -> TensorVariable:
    return vectors[..., :, None] * vectors[..., None, :]


def _shares(degree: Any, first: np.ndarray, second: np.ndarray, library: Any) -> Any:
    each = 1 / library.maximum(degree, 1)
    return library.minimum(each[first] + each[second], 1)


class _Variances(BatchedGraph):
    """The diagonal of the inverse."""

    @classmethod
    def of(cls, matrix: TensorVariable) -> TensorVariable:
        inner = matrix.type()
        # Unlike `inv`, this gives NaN for a failed matrix under Numba, and does not raise.
        inverse = pt.linalg.solve(inner, pt.eye(inner.shape[-1]), assume_a="pos", b_ndim=2)
        variances = pt.diagonal(inverse, axis1=-2, axis2=-1)
        variances = pt.specify_shape(variances, matrix.type.shape[:-1])
        return cls([inner], [variances], inline=True, name="variances")(matrix)

    def draw_batch(self, inputs: list, batched: list[bool], size: int, rng: Any) -> list:
        factors = inverse_factors(draws_first(inputs[0], batched[0]))
        variances = np.einsum("...ij,...ij->...i", factors, factors)
        failed = np.isnan(variances.reshape(len(variances), -1)).any(axis=1)
        return [variances, [(failed, "sigma is invalid, or so large that the matrix is singular")]]
