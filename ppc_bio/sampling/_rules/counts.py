"""Draws of counts. NumPy's own go wrong for huge ones, as their logs of factorials cancel."""

from typing import Any

import numpy as np
from pytensor.tensor.random import basic
from scipy import special

from .._call import OVERFLOW, FailureKind, OpCall, Reason
from .._normals import Normals
from .._values import Shape, blank, conform
from .domains import LARGEST_WHOLE
from .inversion import quantile
from .reals import log_survival

CHANCE_OVERFLOW = Reason(OVERFLOW.text, FailureKind.CHANCE)
# Up to these, NumPy's rounding changes no probability by more than about 1 part in 10,000.
_PLAIN_RATE = 1e10
_PLAIN_TRIALS = 10**12
# From here on, a normal with the right skew is closer than that.
_NORMAL_VARIANCE = 1e6


def _nearly_normal(rng: np.random.Generator, mean: np.ndarray, p: Any) -> np.ndarray:
    """Binomial counts, or Poisson ones where `p` is zero, by the Cornish-Fisher expansion."""
    z = rng.standard_normal(mean.shape)
    fraction, whole = np.modf(mean)
    offset = fraction + np.sqrt(mean * (1 - p)) * z + (1 - 2 * p) * (z * z - 1) / 6
    return whole.astype("int64") + np.rint(offset).astype("int64")


def poisson(call: OpCall, shape: Shape, rate: np.ndarray, reason: Reason = OVERFLOW) -> np.ndarray:
    if rate.max(initial=0) <= _PLAIN_RATE:
        return call.rng.poisson(rate, shape)
    rate = np.broadcast_to(rate, shape)
    plain, overflow = rate <= _PLAIN_RATE, ~(rate <= LARGEST_WHOLE)
    counts = call.rng.poisson(np.where(plain, rate, 0))
    huge = ~(plain | overflow)
    counts[huge] = _nearly_normal(call.rng, rate[huge], 0)
    call.fail(overflow, reason)
    return blank(counts, overflow)


def binomial(call: OpCall, shape: Shape, n: np.ndarray, p: np.ndarray) -> np.ndarray:
    if n.max(initial=0) <= _PLAIN_TRIALS:
        return call.rng.binomial(n, p, shape)
    n, p = np.broadcast_to(n, shape), np.broadcast_to(p, shape)
    huge = n > _PLAIN_TRIALS
    counts = call.rng.binomial(np.where(huge, 0, n), p)
    n, p = n[huge], p[huge]
    rarer = np.minimum(p, 1 - p)
    mean = n * rarer
    few = call.rng.poisson(np.minimum(mean, _NORMAL_VARIANCE))
    rare = np.where(mean < _NORMAL_VARIANCE, few, _nearly_normal(call.rng, mean, rarer))
    counts[huge] = np.where(p > 0.5, n - rare, rare)
    return counts


def beta_binomial(call: OpCall, shape: Shape, n: Any, alpha: Any, beta: Any) -> np.ndarray:
    if isinstance(call.rng, Normals):
        p = quantile(basic.beta, call.rng.standard_normal(shape), [alpha, beta])
        return quantile(basic.binomial, call.rng.standard_normal(shape), [n, p])
    return binomial(call, shape, n, call.rng.beta(alpha, beta, shape))


def multinomial(call: OpCall, shape: Shape, n: np.ndarray, p: np.ndarray) -> np.ndarray:
    mapped = isinstance(call.rng, Normals)
    if not mapped and n.max(initial=0) <= _PLAIN_TRIALS:
        return call.rng.multinomial(n, p / p.sum(axis=-1, keepdims=True, dtype=float), shape)
    later = p[..., ::-1].cumsum(axis=-1)[..., ::-1]
    columns = []
    for i in range(p.shape[-1] - 1):
        # The smaller of the two shares is the one that keeps its digits.
        own, rest = p[..., i], later[..., i + 1]
        share = np.nan_to_num(np.minimum(own, rest) / later[..., i])
        if mapped:
            z = call.rng.standard_normal(shape) * np.where(own <= rest, 1, -1)
            rare = conform(quantile(basic.binomial, z, [n, share]), "int64")
        else:
            rare = binomial(call, shape, n, share)
        columns.append(np.where(own <= rest, rare, n - rare))
        n = n - columns[-1]
    return np.stack([*columns, np.broadcast_to(n, shape)], axis=-1)


def _gamma_poisson(call: OpCall, shape: Shape, n: np.ndarray, odds: np.ndarray) -> np.ndarray:
    overflow = n * odds > LARGEST_WHOLE
    call.fail(overflow, OVERFLOW)
    rate = call.rng.standard_gamma(n, shape) * np.where(overflow, 0, odds)
    return blank(poisson(call, shape, rate, CHANCE_OVERFLOW), overflow)


def negative_binomial(call: OpCall, shape: Shape, n: np.ndarray, p: np.ndarray) -> np.ndarray:
    return _gamma_poisson(call, shape, n, (1 - p) / p.astype(float))


def logit_negative_binomial(call: OpCall, shape: Shape, n: Any, logit_p: Any) -> np.ndarray:
    return _gamma_poisson(call, shape, n, np.exp(-logit_p))


def _unless_overflowed(call: OpCall, counts: np.ndarray, overflow: np.ndarray) -> np.ndarray:
    call.fail(overflow, CHANCE_OVERFLOW)
    return blank(counts, overflow)


def geometric(call: OpCall, shape: Shape, p: np.ndarray) -> np.ndarray:
    counts = call.rng.geometric(np.maximum(p, 1e-300), shape)
    return _unless_overflowed(call, counts, (counts > LARGEST_WHOLE) | (counts < 1))


def discrete_weibull(call: OpCall, shape: Shape, q: np.ndarray, beta: np.ndarray) -> np.ndarray:
    base = log_survival(call.rng, shape) / np.log(q)
    # A power near zero or one may round onto it, from the side that `base` tells.
    counts = np.where(base <= 1, 0, np.maximum(np.ceil(base ** (1 / beta)) - 1, 1))
    return _unless_overflowed(call, counts, counts > LARGEST_WHOLE)


def bernoulli(call: OpCall, shape: Shape, p: np.ndarray) -> np.ndarray:
    if isinstance(call.rng, Normals):
        return call.rng.standard_normal(shape) > -special.ndtri(p)
    return call.rng.random(shape) < p


def integers(call: OpCall, shape: Shape, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Equally likely whole numbers, with both ends included."""
    if not isinstance(call.rng, Normals):
        return call.rng.integers(lower, upper, shape, endpoint=True)
    z = call.rng.standard_normal(shape)
    steps = (special.ndtr(-abs(z)) * (upper.astype(float) - lower + 1)).astype("int64")
    return np.where(z < 0, lower + steps, upper - steps)
