"""The distributions that are drawn a batch at a time: their parameters and how to draw them.

A `draw` takes the call, the shape of the batch, and valid parameters that broadcast to it.
Without one, the Op's own `rng_fn` is fast enough and broadcasts.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from pymc.data import MinibatchIndexRV
from pymc.distributions import continuous, discrete
from pymc.distributions import multivariate as pymc_multivariate
from pytensor.tensor.random import basic

from .._call import OVERFLOW, Call, Cause, Reason, Unbatchable
from .._values import blank
from . import multivariate
from .domains import (
    BOUNDS_IN_ORDER,
    FINITE,
    NOT_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    SCALE,
    WEIGHT,
    Domain,
    Parameters,
    Relation,
    parameters,
)
from .noise import normal

type Shape = tuple[int, ...]

LARGEST_RATE = 9.2e18
CHANCE_OVERFLOW = Reason(OVERFLOW.text, Cause.CHANCE)


class Family(NamedTuple):
    parameters: Parameters
    draw: Callable[..., np.ndarray] | None = None


def _normal(call: Call, shape: Shape, mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    return normal(call.rng, shape, mu, sigma)


def _log_normal(call: Call, shape: Shape, mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    draws = normal(call.rng, shape, mu, sigma)
    return np.exp(draws, out=draws)


def _half_normal(call: Call, shape: Shape, loc: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    return loc + abs(normal(call.rng, shape, np.zeros(1), sigma))


def _student(call: Call, shape: Shape, nu: Any, mu: Any, sigma: Any) -> np.ndarray:
    # NumPy gives NaN for infinite degrees of freedom.
    return mu + sigma * call.rng.standard_t(np.minimum(nu, 1e300), shape)


def _uniform(call: Call, shape: Shape, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    return lower + (upper.astype(float) - lower) * call.rng.random(shape)


def _bernoulli(call: Call, shape: Shape, p: np.ndarray) -> np.ndarray:
    return call.rng.random(shape) < p


def _counts(call: Call, shape: Shape, rate: np.ndarray, reason: Reason) -> np.ndarray:
    if rate.max(initial=0) <= LARGEST_RATE:
        return call.rng.poisson(rate, shape)
    overflow = ~(rate <= LARGEST_RATE)
    call.fail(overflow, reason)
    return blank(call.rng.poisson(np.where(overflow, 0, rate), shape), overflow)


def _poisson(call: Call, shape: Shape, mu: np.ndarray) -> np.ndarray:
    return _counts(call, shape, mu, OVERFLOW)


def _negative_binomial(call: Call, shape: Shape, n: np.ndarray, p: np.ndarray) -> np.ndarray:
    odds = (1 - p) / p.astype(float)
    overflow = n * odds > LARGEST_RATE
    call.fail(overflow, OVERFLOW)
    rate = call.rng.standard_gamma(n, shape) * np.where(overflow, 0, odds)
    return blank(_counts(call, shape, rate, CHANCE_OVERFLOW), overflow)


def _geometric(call: Call, shape: Shape, p: np.ndarray) -> np.ndarray:
    counts = call.rng.geometric(np.maximum(p, 1e-300), shape)
    overflow = (counts > LARGEST_RATE) | (counts < 1)
    call.fail(overflow, CHANCE_OVERFLOW)
    return blank(counts, overflow)


def _fixed_parameters(call: Call, shape: Shape, *values: np.ndarray) -> np.ndarray:
    if any(len(x) > 1 for x in values):
        raise Unbatchable
    return call.op.rng_fn(call.rng, *values, shape)


def _truncated_normal(call: Call, shape: Shape, *values: np.ndarray) -> np.ndarray:
    from .truncation import truncated  # it draws from the families below

    return truncated(call, basic.normal, shape, list(values[:2]), *values[2:])


_LOCATION_SCALE = parameters(mu=REAL, sigma=SCALE)
_SUMS_TO_ONE = Relation(lambda *values: abs(values[-1].sum(axis=-1) - 1) < 2e-5, "p must sum to 1")
_WHOLE_NUMBERS = Family(
    parameters(
        Relation(np.less, "the range must not be empty"),
        low=FINITE._replace(stand_in=0),
        high=FINITE,
    )
)

FAMILIES: dict[type, Family] = {
    basic.NormalRV: Family(_LOCATION_SCALE, _normal),
    basic.LogNormalRV: Family(_LOCATION_SCALE, _log_normal),
    basic.HalfNormalRV: Family(_LOCATION_SCALE, _half_normal),
    basic.StudentTRV: Family(
        parameters(nu=POSITIVE._replace(high=np.inf, text="positive"), mu=REAL, sigma=SCALE),
        _student,
    ),
    basic.UniformRV: Family(parameters(BOUNDS_IN_ORDER, lower=FINITE, upper=FINITE), _uniform),
    basic.TriangularRV: Family(
        parameters(
            Relation(
                lambda lower, c, upper: (lower <= c) & (c <= upper) & (lower < upper),
                "c must lie between lower and upper",
            ),
            lower=FINITE._replace(stand_in=0),
            c=FINITE,
            upper=FINITE,
        )
    ),
    basic.BetaRV: Family(parameters(alpha=POSITIVE, beta=POSITIVE)),
    continuous.BetaClippedRV: Family(parameters(alpha=POSITIVE, beta=POSITIVE)),
    basic.GammaRV: Family(parameters(alpha=POSITIVE, scale=SCALE)),
    basic.InvGammaRV: Family(parameters(alpha=POSITIVE, beta=POSITIVE)),
    basic.GenGammaRV: Family(parameters(alpha=POSITIVE, p=POSITIVE, scale=SCALE)),
    basic.ExponentialRV: Family(parameters(scale=SCALE)),
    basic.TruncExponentialRV: Family(parameters(b=POSITIVE, loc=REAL, scale=SCALE)),
    basic.WeibullRV: Family(parameters(alpha=POSITIVE)),
    basic.ParetoRV: Family(parameters(alpha=POSITIVE, m=POSITIVE)),
    basic.GumbelRV: Family(parameters(mu=REAL, beta=SCALE)),
    basic.LogisticRV: Family(parameters(mu=REAL, s=SCALE)),
    basic.LaplaceRV: Family(parameters(mu=REAL, b=SCALE)),
    basic.CauchyRV: Family(parameters(alpha=REAL, beta=SCALE)),
    basic.HalfCauchyRV: Family(parameters(loc=REAL, beta=SCALE)),
    basic.VonMisesRV: Family(parameters(mu=FINITE, kappa=SCALE)),
    basic.WaldRV: Family(parameters(mu=POSITIVE, lam=POSITIVE)),
    continuous.WaldRV: Family(parameters(mu=POSITIVE, lam=POSITIVE, alpha=SCALE)),
    continuous.SkewNormalRV: Family(parameters(mu=REAL, sigma=SCALE, alpha=FINITE)),
    continuous.SkewStudentTRV: Family(parameters(a=POSITIVE, b=POSITIVE, mu=REAL, sigma=SCALE)),
    continuous.RiceRV: Family(parameters(b=SCALE, sigma=SCALE)),
    continuous.MoyalRV: Family(_LOCATION_SCALE),
    continuous.PolyaGammaRV: Family(parameters(h=POSITIVE, z=FINITE)),
    continuous.InterpolatedRV: Family(
        parameters(x=FINITE, pdf=SCALE, cdf=SCALE), _fixed_parameters
    ),
    continuous.TruncatedNormalRV: Family(
        parameters(
            Relation(lambda *values: values[-2] < values[-1], "lower must be below upper"),
            mu=FINITE,
            sigma=SCALE,
            lower=REAL._replace(stand_in=-np.inf),
            upper=REAL._replace(stand_in=np.inf),
        ),
        _truncated_normal,
    ),
    basic.BernoulliRV: Family(parameters(p=PROBABILITY), _bernoulli),
    basic.BinomialRV: Family(parameters(n=SCALE, p=PROBABILITY)),
    basic.BetaBinomialRV: Family(parameters(n=SCALE, alpha=POSITIVE, beta=POSITIVE)),
    basic.PoissonRV: Family(parameters(mu=NOT_NEGATIVE), _poisson),
    basic.NegBinomialRV: Family(
        parameters(alpha=POSITIVE, p=PROBABILITY._replace(text="between 0 and 1 (mu at least 0)")),
        _negative_binomial,
    ),
    basic.GeometricRV: Family(parameters(p=PROBABILITY), _geometric),
    basic.HyperGeometricRV: Family(
        parameters(
            Relation(lambda good, bad, n: n <= good + bad, "n must not exceed N"),
            **dict.fromkeys(("k", "N - k", "n"), Domain(0, 1e9 - 1, "at least 0 and below 1e9")),
        )
    ),
    basic.IntegersRV: _WHOLE_NUMBERS,
    MinibatchIndexRV: _WHOLE_NUMBERS,
    discrete.DiscreteUniformRV: Family(
        parameters(BOUNDS_IN_ORDER, lower=FINITE, upper=FINITE),
        lambda call, shape, lower, upper: call.rng.integers(lower, upper, shape, endpoint=True),
    ),
    basic.CategoricalRV: Family(parameters(_SUMS_TO_ONE, p=WEIGHT), multivariate.categorical),
    basic.MultinomialRV: Family(
        parameters(_SUMS_TO_ONE, n=SCALE, p=WEIGHT), multivariate.multinomial
    ),
    basic.DirichletRV: Family(parameters(a=POSITIVE), multivariate.dirichlet),
    basic.MvNormalRV: Family(parameters(mu=REAL, cov=FINITE), multivariate.correlated_normal),
    pymc_multivariate.MatrixNormalRV: Family(parameters(mu=REAL, rowchol=FINITE, colchol=FINITE)),
    pymc_multivariate.StickBreakingWeightsRV: Family(
        parameters(alpha=POSITIVE, K=SCALE), multivariate.stick_breaking
    ),
}
