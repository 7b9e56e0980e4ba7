"""`pm.CAR`, drawn from its density: a normal with precision `tau * (D - alpha * W)`."""

from collections.abc import Callable
from functools import partial

import numpy as np
from pymc.distributions.multivariate import CARRV
from scipy import sparse
from scipy.sparse.linalg import splu

from .._call import OpCall, Reason, batch_rule
from .._values import Fixed, Shape, Value, blank, leading, pad_after_draws
from .domains import POSITIVE, REAL, Domain, parameters
from .linalg import times_matrix
from .random import batch_shape

type CarDraw = Callable[[np.random.Generator, Shape, np.ndarray], np.ndarray]

_ALMOST_ONE = np.nextafter(1, 0)
_PARAMETERS = parameters(
    mu=REAL, alpha=Domain(-_ALMOST_ONE, _ALMOST_ONE, "strictly between -1 and 1", 0), tau=POSITIVE
)
_BAD_ADJACENCY = Reason(
    "invalid parameter: W must be symmetric and not negative, with a neighbour for every node"
)
# Up to this many nodes, one dense eigendecomposition serves every alpha.
_DENSE_NODES = 1500


@batch_rule.register(CARRV)
def _car(op: CARRV, call: OpCall) -> list[Value]:
    _, size, mu, adjacency, alpha, tau, _ = call.inputs
    adjacency = call.fixed(adjacency)
    values, core_ndims = [leading(x) for x in (mu, alpha, tau)], (1, 0, 0)
    shape = batch_shape(call, size, values, core_ndims)
    values = [pad_after_draws(x, len(shape) + n) for x, n in zip(values, core_ndims, strict=True)]
    invalid = _PARAMETERS.invalid(values, core_ndims, call)
    field = call.derived(adjacency, lambda: _field(adjacency))
    if field is None:
        call.fail(np.ones(1, bool), _BAD_ADJACENCY)
        return [Fixed(None), np.full((*shape, adjacency.shape[-1]), np.nan)]
    mu, alpha, tau = values
    alpha = np.where(abs(alpha) < 1, alpha, 0.0)
    draws = mu + field(call.rng, shape, alpha) / np.sqrt(tau, dtype=float)[..., None]
    return [Fixed(None), blank(draws, invalid)]


def _field(adjacency: np.ndarray) -> CarDraw | None:
    """A function that draws with `tau` one and `mu` zero, or None if there is no such normal."""
    weights = sparse.csr_array(adjacency.reshape(adjacency.shape[-2:]), dtype=float)
    degrees = weights.sum(axis=0)
    if not (weights.min() >= 0 and degrees.min() > 0 and abs(weights - weights.T).max() < 1e-8):
        return None
    if len(degrees) > _DENSE_NODES:
        return partial(_factorised, weights, degrees)
    scale = degrees**-0.5
    return partial(_spectral, scale, *np.linalg.eigh(scale[:, None] * weights.toarray() * scale))


def _spectral(
    scale: np.ndarray,
    eigenvalues: np.ndarray,
    axes: np.ndarray,
    rng: np.random.Generator,
    shape: Shape,
    alpha: np.ndarray,
) -> np.ndarray:
    noise = rng.standard_normal((*shape, len(scale)))
    spread = np.sqrt(1 - alpha[..., None] * eigenvalues.clip(-1, 1))
    return times_matrix(noise / spread, axes.T) * scale


def _factorised(
    weights: sparse.csr_array,
    degrees: np.ndarray,
    rng: np.random.Generator,
    shape: Shape,
    alpha: np.ndarray,
) -> np.ndarray:
    draws = rng.standard_normal((*shape, len(degrees)))
    alpha = np.broadcast_to(alpha, shape)
    for value in np.unique(alpha):
        precision = (sparse.diags_array(degrees) - value * weights).tocsc()
        # Without pivoting this is Q = L diag(U) L', so L sqrt(diag(U)) z has covariance Q.
        factors = splu(
            precision, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )
        scaled = np.sqrt(factors.U.diagonal())[:, None] * draws[alpha == value].T
        draws[alpha == value] = factors.solve((factors.L @ scaled)[factors.perm_r]).T
    return draws
