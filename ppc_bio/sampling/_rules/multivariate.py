"""Batch draws of the distributions over vectors, which PyTensor takes one vector at a time."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from ..._matrices import inverse_factors
from .._call import OpCall, Reason
from .._normals import Normals
from .._values import Fixed, Shape, blank, has_nan
from .linalg import cholesky, times_matrix
from .reals import log_gamma

NOT_A_COVARIANCE = Reason("invalid parameter: cov must be symmetric and positive semi-definite")
NOT_A_PRECISION = Reason("invalid parameter: tau must be symmetric and positive definite")
_ROUNDING = np.finfo(float).eps ** 0.5
_ASYMMETRY = 1e3 * _ROUNDING
_SLIVER = 1e-3


def categorical(call: OpCall, shape: Shape, p: np.ndarray) -> np.ndarray:
    if not isinstance(call.rng, Normals) or not (hidden := _hides_a_category(p)).any():
        return _category_in_order(call, shape, p)
    # Between likelier ones, a rare category is a sliver of the normal. A search can find a tail.
    order = np.argsort(np.where(hidden, -p, 0), axis=-1, kind="stable")
    ranks = _category_in_order(call, shape, np.take_along_axis(p, order, axis=-1))
    order = np.broadcast_to(order, (*shape, p.shape[-1]))
    return np.take_along_axis(order, ranks[..., None], axis=-1)[..., 0]


def _hides_a_category(p: np.ndarray) -> np.ndarray:
    before = np.maximum.accumulate(p, axis=-1)
    after = np.maximum.accumulate(p[..., ::-1], axis=-1)[..., ::-1]
    return ((p > 0) & (p < _SLIVER * np.minimum(before, after))).any(axis=-1, keepdims=True)


def _category_in_order(call: OpCall, shape: Shape, p: np.ndarray) -> np.ndarray:
    totals = p.cumsum(axis=-1, dtype=float)
    edges = totals[..., :-1] / totals[..., -1:]
    if isinstance(call.rng, Normals):
        later = p[..., :0:-1].cumsum(axis=-1)[..., ::-1] / totals[..., -1:]
        edges = np.where(edges < 0.5, special.ndtri(edges), -special.ndtri(later))
        level = call.rng.standard_normal(shape)
    else:
        level = call.rng.random(shape)
    if p.size == p.shape[-1]:
        return np.searchsorted(edges.ravel(), level, side="right")
    counts = np.zeros(shape, "int64")
    for edge in np.moveaxis(edges, -1, 0):
        counts += level >= edge
    return counts


def dirichlet(call: OpCall, shape: Shape, a: np.ndarray) -> np.ndarray:
    shape = (*shape, a.shape[-1])
    if a.min(initial=1) >= 0.1 and not isinstance(call.rng, Normals):
        gammas = call.rng.standard_gamma(a, shape)
        return gammas / gammas.sum(axis=-1, keepdims=True)
    return special.softmax(log_gamma(call.rng, shape, a), axis=-1)


def stick_breaking(call: OpCall, shape: Shape, alpha: np.ndarray, sticks: np.ndarray) -> np.ndarray:
    """In logs of the shares left over, so that the last and smallest weights keep their digits."""
    count = int(np.asarray(call.fixed(call.inputs[-1])).item())
    kept = -call.rng.standard_exponential((*shape, count)) / alpha[..., None]
    weights = np.ones((*shape, count + 1))
    weights[..., 1:] = np.exp(kept.cumsum(axis=-1))
    weights[..., :-1] *= -np.expm1(kept)
    return weights


def correlated_normal(call: OpCall, shape: Shape, mu: np.ndarray, cov: np.ndarray) -> np.ndarray:
    return factor_normal(call, shape, mu, _root(call, cov, _covariance_root, NOT_A_COVARIANCE))


def precision_normal(call: OpCall, shape: Shape, mu: np.ndarray, tau: np.ndarray) -> np.ndarray:
    root = _root(call, tau, lambda matrix, _: inverse_factors(matrix), NOT_A_PRECISION)
    return factor_normal(call, shape, mu, root)


def factor_normal(call: OpCall, shape: Shape, mu: np.ndarray, root: np.ndarray) -> np.ndarray:
    noise = call.rng.standard_normal((*shape, root.shape[-1]))
    if math.prod(root.shape[:-2]) == 1:
        return mu + times_matrix(noise, root.reshape(root.shape[-2:]).T)
    if root.shape[-3] == 1:
        # The vectors along the last batch axis, such as samples, share a root: one product for all.
        return mu + noise @ root[..., 0, :, :].mT
    return mu + np.einsum("...ij,...j->...i", root, noise)


def _root(
    call: OpCall, matrix: np.ndarray, factorise: Callable[..., np.ndarray], reason: Reason
) -> np.ndarray:
    """Factors `A` for which `A @ A.T` is the covariance, or NaN."""

    def root() -> np.ndarray:
        # Each entry is judged in the units of its own row and column.
        scale = np.sqrt(matrix.diagonal(axis1=-2, axis2=-1))
        size = scale[..., :, None] * scale[..., None, :]
        valid = (abs(matrix - matrix.mT) <= _ASYMMETRY * size).all(axis=(-2, -1))
        return blank(factorise(blank(matrix, ~valid), scale), ~valid)

    source = call.inputs[-1]
    fixed = isinstance(source, Fixed) and np.may_share_memory(source.value, matrix)
    found = call.derived(source.value, root) if fixed else root()
    call.fail(np.isnan(found[..., :1, :1]), reason)
    return found


def _covariance_root(cov: np.ndarray, scale: np.ndarray) -> np.ndarray:
    root = cholesky(cov)
    if has_nan(root):
        # A covariance may be singular, and then a little negative after rounding.
        singular = np.isnan(root[..., 0, 0]) & ~np.isnan(cov[..., 0, 0])
        cov, scale = cov[singular], scale[singular]
        correlation = np.where(cov == 0, 0, cov / scale[:, :, None] / scale[:, None, :])
        variances, axes = np.linalg.eigh(correlation.clip(-2, 2))
        negative = variances[:, 0] < -_ROUNDING * variances[:, -1]
        factors = scale[:, :, None] * axes * np.sqrt(variances.clip(0))[:, None, :]
        root[singular] = blank(factors, negative)
    return root
