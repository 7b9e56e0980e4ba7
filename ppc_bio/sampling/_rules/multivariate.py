"""Batch draws of the distributions over vectors, which PyTensor takes one vector at a time."""

import numpy as np
from scipy import special

from .._call import Call, Reason
from .._values import Fixed, blank, has_nan
from .linalg import cholesky, times_matrix
from .noise import standard_normal

type Shape = tuple[int, ...]

NOT_A_COVARIANCE = Reason("invalid parameter: cov must be symmetric and positive semi-definite")


def categorical(call: Call, shape: Shape, p: np.ndarray) -> np.ndarray:
    totals = p.cumsum(axis=-1, dtype=float)
    edges, uniform = totals[..., :-1] / totals[..., -1:], call.rng.random(shape)
    if p.size == p.shape[-1]:
        return np.searchsorted(edges.ravel(), uniform, side="right")
    counts = np.zeros(shape, "int64")
    for edge in np.moveaxis(edges, -1, 0):
        counts += uniform >= edge
    return counts


def multinomial(call: Call, shape: Shape, n: np.ndarray, p: np.ndarray) -> np.ndarray:
    return call.rng.multinomial(n, p / p.sum(axis=-1, keepdims=True, dtype=float), shape)


def dirichlet(call: Call, shape: Shape, a: np.ndarray) -> np.ndarray:
    shape = (*shape, a.shape[-1])
    if a.min(initial=1) >= 0.1:
        gammas = call.rng.standard_gamma(a, shape)
        return gammas / gammas.sum(axis=-1, keepdims=True)
    # Small gammas underflow, so take logs of Gamma(a) = Gamma(a + 1) * Uniform ** (1 / a).
    logs = np.log(call.rng.standard_gamma(a + 1, shape)) - call.rng.standard_exponential(shape) / a
    return special.softmax(logs, axis=-1)


def stick_breaking(call: Call, shape: Shape, alpha: np.ndarray, sticks: np.ndarray) -> np.ndarray:
    count = np.asarray(call.fixed(call.inputs[-1]))
    # The last weight is one minus the others, which can round to less than zero.
    return call.op.rng_fn(call.rng, alpha, count, shape).clip(0)


def correlated_normal(call: Call, shape: Shape, mu: np.ndarray, cov: np.ndarray) -> np.ndarray:
    source = call.inputs[-1]
    if isinstance(source, Fixed) and np.may_share_memory(source.value, cov):
        root = call.derived(source.value, lambda: _square_root(cov))
    else:
        root = _square_root(cov)
    call.fail(np.isnan(root[..., :1, :1]), NOT_A_COVARIANCE)
    noise = standard_normal(call.rng, (*shape, cov.shape[-1]))
    if root.size == root.shape[-1] ** 2:
        return mu + times_matrix(noise, root.reshape(root.shape[-2:]).T)
    return mu + np.einsum("...ij,...j->...i", root, noise)


def _square_root(cov: np.ndarray) -> np.ndarray:
    """Factors `A` with `A @ A.T == cov`, or NaN."""
    tolerance = np.finfo(np.result_type(cov, "float32")).eps ** 0.5
    cov = cov.astype(float, copy=False)
    root = cholesky(cov)
    if has_nan(root):
        # A covariance built from a valid factor can be singular after rounding.
        failed = np.isnan(root[..., 0, 0])
        variances, axes = np.linalg.eigh(cov[failed])
        negative = variances[:, 0] < -tolerance * variances[:, -1]
        root[failed] = blank(axes * np.sqrt(variances.clip(0))[:, None, :], negative)
    largest = cov.diagonal(axis1=-2, axis2=-1).max(axis=-1, initial=0)[..., None, None]
    asymmetric = abs(cov - cov.mT) > 1e3 * tolerance * largest
    return blank(root, asymmetric.any(axis=(-2, -1))) if asymmetric.any() else root
