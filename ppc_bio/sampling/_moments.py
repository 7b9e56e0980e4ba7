"""How a random variable's variance divides, given its parents, between its mean and its noise."""

from collections.abc import Callable

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import continuous, multivariate
from pymc.distributions.distribution import DiracDeltaRV
from pymc.distributions.mixture import MixtureRV
from pymc.distributions.moments.means import mean
from pymc.distributions.truncated import TruncatedRV
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.compile.ops import TypeCastingOp
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.replace import graph_replace
from pytensor.tensor import TensorVariable
from pytensor.tensor.random import basic

from .._internals import HurdleRV
from ._rewriting import lowering_of_dims


def _overdispersed(m: TensorVariable, n: TensorVariable, total: TensorVariable) -> TensorVariable:
    """Of counts out of `n`, whose probabilities have this `total` concentration."""
    return m * (1 - m / pt.maximum(n, 1)) * (total + n) / (total + 1)


# From the mean and the Op's parameters. PyMC has the means, but no variances.
_VARIANCES: dict[type, Callable[..., TensorVariable]] = {
    basic.NormalRV: lambda m, mu, sigma: sigma**2,
    basic.LogNormalRV: lambda m, mu, sigma: m**2 * pt.expm1(sigma**2),
    basic.HalfNormalRV: lambda m, loc, sigma: sigma**2 - m**2,
    basic.StudentTRV: lambda m, nu, mu, sigma: pt.where(nu > 2, sigma**2 / (1 - 2 / nu), np.inf),
    basic.LaplaceRV: lambda m, mu, b: 2 * b**2,
    basic.LogisticRV: lambda m, mu, s: (np.pi * s) ** 2 / 3,
    basic.GumbelRV: lambda m, mu, beta: (np.pi * beta) ** 2 / 6,
    basic.UniformRV: lambda m, lower, upper: (upper - lower) ** 2 / 12,
    basic.GammaRV: lambda m, alpha, scale: m * scale,
    basic.ExponentialRV: lambda m, scale: m**2,
    basic.InvGammaRV: lambda m, alpha, beta: pt.where(alpha > 2, m**2 / (alpha - 2), np.inf),
    basic.BetaRV: lambda m, alpha, beta: m * (1 - m) / (alpha + beta + 1),
    continuous.WeibullBetaRV: lambda m, alpha, beta: beta**2 * pt.gamma(1 + 2 / alpha) - m**2,
    continuous.SkewNormalRV: lambda m, mu, sigma, alpha: sigma**2 - (m - mu) ** 2,
    continuous.WaldRV: lambda m, mu, lam, alpha: mu**3 / lam,
    basic.PoissonRV: lambda m, mu: m,
    # Past this `n`, a `p` so near 1 has lost the mean to round-off.
    basic.NegBinomialRV: lambda m, n, p: pt.where((n > 1e9) & (p > 1 - 1e-13), np.nan, m / p),
    basic.GeometricRV: lambda m, p: m * (m - 1),
    basic.BernoulliRV: lambda m, p: m * (1 - p),
    basic.BinomialRV: lambda m, n, p: m * (1 - p),
    basic.BetaBinomialRV: lambda m, n, alpha, beta: _overdispersed(m, n, alpha + beta),
    basic.MvNormalRV: lambda m, mu, cov: pt.diagonal(cov, axis1=-2, axis2=-1),
    basic.MultinomialRV: lambda m, n, p: m * (1 - p),
    basic.DirichletRV: lambda m, a: m * (1 - m) / (a.sum(axis=-1, keepdims=True) + 1),
    multivariate.DirichletMultinomialRV: lambda m, n, a: _overdispersed(
        m, n[..., None], a.sum(axis=-1, keepdims=True)
    ),
    DiracDeltaRV: lambda m, c: pt.zeros_like(m),
}
# The log probability of 0, for the counts that hurdle models cut off below 1.
_LOG_ZERO: dict[type, Callable[..., TensorVariable]] = {
    basic.PoissonRV: lambda mu: -mu,
    basic.NegBinomialRV: lambda n, p: n * pt.log(p),
}


def variance_parts(variable: Variable) -> Variable | None:
    """Over its elements, the variance of their means and the mean of their variances.

    Their sum is the variance of an element picked at random. None where they are not known.
    """
    originals = {}
    if rewrite := lowering_of_dims(variable.owner):
        graph = rewrite.graph()
        variable = graph.outputs[variable.index]
        originals = dict(zip(graph.inputs, rewrite.inputs, strict=True))
    while isinstance(variable.owner.op, TypeCastingOp | MinibatchRandomVariable):
        variable = variable.owner.inputs[0]
    try:
        means, variances = _moments(variable)
    except NotImplementedError:
        return None
    # Taking off the first leaves a constant mean at exactly 0.
    shifted = means - means.ravel()[0]
    signal, noise = shifted.var(), variances.mean()
    # Squares that vanished, or that overflowed in the noise alone, would pass for a share of 0.
    vanished = (signal + noise < np.finfo(float).tiny) & pt.neq(shifted, 0).any()
    lost = vanished | (pt.isinf(noise) & (signal > 1e280))
    parts = pt.stack([pt.where(lost, np.nan, signal), noise])
    return graph_replace(parts, originals, strict=False) if originals else parts


def _moments(variable: Variable) -> tuple[TensorVariable, TensorVariable]:
    node = variable.owner
    if isinstance(node.op, MixtureRV | HurdleRV):
        return _of_mixture(*node.inputs[1:])
    if isinstance(node.op, TruncatedRV):
        return _without_zero(node)
    formula = _formula(_VARIANCES, node)
    means = mean(variable).astype("float64")
    return means, pt.broadcast_arrays(formula(means, *_parameters(node)), means)[0]


def _formula(table: dict[type, Callable[..., TensorVariable]], node: Apply) -> Callable:
    if (formula := next(filter(None, map(table.get, type(node.op).__mro__)), None)) is None:
        raise NotImplementedError
    return formula


def _parameters(node: Apply) -> list[TensorVariable]:
    # Whole numbers may have been given a type too small for their squares.
    return [each.astype("float64") for each in node.op.dist_params(node)]


def _without_zero(node: Apply) -> tuple[TensorVariable, TensorVariable]:
    *inputs, lower, upper = node.inputs
    for bound, value in ((lower, 1), (upper, np.inf)):
        if not (isinstance(bound, Constant) and np.all(bound.data == value)):
            raise NotImplementedError
    whole = node.op.base_rv_op.make_node(*inputs)
    log_zero = _formula(_LOG_ZERO, whole)(*_parameters(whole))
    m, variance = _moments(whole.default_output())
    means = m / -pt.expm1(log_zero)
    return means, pt.maximum(means * (variance / m - means * pt.exp(log_zero)), 0)


def _of_mixture(weights: Variable, *components: Variable) -> tuple[TensorVariable, TensorVariable]:
    axis = -1 - components[0].owner.op.ndim_supp
    means, variances = (
        pt.stack(pt.broadcast_arrays(*each), axis) if len(each) > 1 else each[0]
        for each in zip(*map(_moments, components), strict=True)
    )
    weights = pt.shape_padright(weights, -1 - axis)
    overall = (weights * means).sum(axis)
    return overall, (weights * (variances + (means - pt.expand_dims(overall, axis)) ** 2)).sum(axis)
