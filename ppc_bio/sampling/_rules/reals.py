"""Draws of real numbers, by formulas that neither cancel nor overflow for extreme parameters."""

from typing import Any

import numpy as np
from pytensor.tensor.random import basic
from scipy import special

from .._call import OpCall, Unbatchable
from .._normals import Normals
from .._values import Shape
from .inversion import quantile
from .laws import LARGEST_SHAPE


def normal(call: OpCall, shape: Shape, mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    room = call.into and call.into[-1]
    fits = isinstance(room, np.ndarray) and room.shape == shape
    draws = call.rng.standard_normal(out=room) if fits else call.rng.standard_normal(shape)
    if sigma.size != 1 or sigma.item() != 1:
        draws *= sigma
    if mu.size != 1 or mu.item() != 0:
        draws += mu
    return draws


def log_normal(call: OpCall, shape: Shape, mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    draws = normal(call, shape, mu, sigma)
    return np.exp(draws, out=draws)


def half_normal(call: OpCall, shape: Shape, loc: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    return loc + abs(normal(call, shape, np.zeros(1), sigma))


def mapped_half_normal(call: OpCall, shape: Shape, loc: Any, sigma: Any) -> np.ndarray:
    z = call.rng.standard_normal(shape)
    tail = special.ndtr(-abs(z))
    return loc + sigma * np.where(z < 0, 2**0.5 * special.erfinv(tail), -special.ndtri(tail / 2))


def mapped_exponential(call: OpCall, shape: Shape, scale: np.ndarray) -> np.ndarray:
    return scale * call.rng.standard_exponential(shape)


def skew_normal(call: OpCall, shape: Shape, mu: Any, sigma: Any, alpha: Any) -> np.ndarray:
    folded, plain = call.rng.standard_normal(shape), call.rng.standard_normal(shape)
    length = np.hypot(1, alpha)
    return mu + sigma * (alpha / length * abs(folded) + plain / length)


def student(call: OpCall, shape: Shape, nu: Any, mu: Any, sigma: Any) -> np.ndarray:
    # NumPy gives NaN for infinite degrees of freedom.
    return mu + sigma * call.rng.standard_t(np.minimum(nu, 1e300), shape)


def _gamma_quantile(z: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """For a huge shape, the Cornish-Fisher expansion is as exact as SciPy and far quicker."""
    draws = quantile(basic.GammaRV, z, [np.minimum(alpha, LARGEST_SHAPE), np.ones(1)])
    if (huge := alpha > LARGEST_SHAPE).any():
        sd = np.sqrt(alpha)
        expansion = alpha + (sd * z + (z * z - 1) / 3 + (z**3 - 7 * z) / (36 * sd))
        return np.where(huge, expansion, draws)
    return draws


def mapped_gamma(call: OpCall, shape: Shape, alpha: Any, scale: Any) -> np.ndarray:
    return scale * _gamma_quantile(call.rng.standard_normal(shape), alpha)


def mapped_inverse_gamma(call: OpCall, shape: Shape, alpha: Any, beta: Any) -> np.ndarray:
    return beta / _gamma_quantile(-call.rng.standard_normal(shape), alpha)


def log_gamma(rng: Any, shape: Shape, alpha: np.ndarray) -> np.ndarray:
    """Small gammas underflow, so take logs of Gamma(a) = Gamma(a + 1) * Uniform ** (1 / a)."""
    if isinstance(rng, Normals):
        z = rng.standard_normal(shape)
        # Near zero the CDF is x**a / Gamma(a + 1).
        small = (special.log_ndtr(z) + special.gammaln(alpha + 1)) / alpha
        return np.where(small < -40, small, np.log(_gamma_quantile(z, alpha)))
    return np.log(rng.standard_gamma(alpha + 1, shape)) - rng.standard_exponential(shape) / alpha


def skew_student(call: OpCall, shape: Shape, a: Any, b: Any, mu: Any, sigma: Any) -> np.ndarray:
    """Jones and Faddy's transform of a beta, in terms of that beta's log odds."""
    log_odds = log_gamma(call.rng, shape, a) - log_gamma(call.rng, shape, b)
    return mu + sigma * np.sqrt(a + b) * np.sinh(log_odds / 2)


def half_cauchy(call: OpCall, shape: Shape, beta: np.ndarray) -> np.ndarray:
    return beta * abs(call.rng.standard_cauchy(shape))


def weibull(call: OpCall, shape: Shape, alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
    return beta * call.rng.weibull(alpha, shape)


def pareto(call: OpCall, shape: Shape, alpha: np.ndarray, m: np.ndarray) -> np.ndarray:
    root = np.exp(call.rng.standard_exponential(shape) / alpha / 2)
    return m * root * root


def uniform(call: OpCall, shape: Shape, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    return _between(lower, upper, call.rng.random(shape))


def mapped_uniform(call: OpCall, shape: Shape, lower: Any, upper: Any) -> np.ndarray:
    z = call.rng.standard_normal(shape)
    tail = special.ndtr(-abs(z))
    return np.where(z < 0, _between(lower, upper, tail), _between(upper, lower, tail))


def _between(lower: np.ndarray, upper: np.ndarray, share: np.ndarray) -> np.ndarray:
    width = upper.astype(float) - lower
    if np.isinf(width).any():
        return lower * (1 - share) + upper * share
    return lower + width * share


def triangular(call: OpCall, shape: Shape, lower: Any, c: Any, upper: Any) -> np.ndarray:
    mode = (c / 2 - lower / 2) / (upper / 2 - lower / 2)
    return _between(lower, upper, call.rng.triangular(0, mode, 1, shape))


def mapped_triangular(call: OpCall, shape: Shape, lower: Any, c: Any, upper: Any) -> np.ndarray:
    z = call.rng.standard_normal(shape)
    mode = (c / 2 - lower / 2) / (upper / 2 - lower / 2)
    rising = _between(lower, upper, np.sqrt(special.ndtr(z) * mode))
    falling = _between(upper, lower, np.sqrt(special.ndtr(-z) * (1 - mode)))
    return np.where(z < special.ndtri(mode), rising, falling)


def log_survival(rng: Any, shape: Shape) -> np.ndarray:
    """The log of the probability above each draw."""
    mapped = isinstance(rng, Normals)
    return -rng.standard_exponential(shape) if mapped else np.log1p(-rng.random(shape))


def kumaraswamy(call: OpCall, shape: Shape, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.exp(log1mexp(log_survival(call.rng, shape) / b) / a)


def log1mexp(x: np.ndarray) -> np.ndarray:
    return np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


def asymmetric_laplace(call: OpCall, shape: Shape, b: Any, kappa: Any, mu: Any) -> np.ndarray:
    right, left = call.rng.standard_exponential((2, *shape))
    return mu + (right / kappa - left * kappa) / b


def wald(call: OpCall, shape: Shape, mu: Any, lam: Any, shift: Any = 0) -> np.ndarray:
    """Michael, Schucany and Haas's method, whose two roots are `mu / ratio` and `mu * ratio`."""
    half = abs(call.rng.standard_normal(shape)) * np.sqrt(mu) / np.sqrt(lam) / 2
    root = half + np.hypot(1, half)
    larger = call.rng.random(shape) * (1 + root**2) < 1
    return shift + np.where(larger, mu * root * root, mu / root / root)


def rice(call: OpCall, shape: Shape, b: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    along, across = call.rng.standard_normal(shape), call.rng.standard_normal(shape)
    return sigma * np.hypot(b + along, across)


def interpolated(call: OpCall, shape: Shape, *tables: np.ndarray) -> np.ndarray:
    if any(table.size > table.shape[-1] for table in tables):
        raise Unbatchable
    x, pdf, cdf = (table.ravel() for table in tables)
    level = call.rng.random(shape) * cdf[-1]
    piece = np.searchsorted(cdf, level, side="right") - 1
    share = (level - cdf[piece]) / np.diff(cdf)[piece]
    # The density runs from `first` to `1 - first` across the piece, whatever the units of x.
    first = pdf[piece] / (pdf[piece] + pdf[piece + 1])
    root = np.sqrt(first**2 + (1 - 2 * first) * share)
    return x[piece] + np.diff(x)[piece] * share / (first + root)
