"""The distributions that are drawn a batch at a time: their parameters and how to draw them.

A `draw` takes the call, the shape of the batch, and valid parameters that broadcast to it.
Without one, the Op's own `rng_fn` is fast enough and broadcasts.

A `mapped` takes the same, with `Normals` for the generator. Without one, the family's law is
inverted, and a family with no law takes a seed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from pymc.data import MinibatchIndexRV
from pymc.distributions import continuous, discrete
from pymc.distributions import multivariate as pymc_multivariate
from pytensor.tensor.random import basic

from .._call import OpCall
from .._values import Shape
from . import counts, multivariate, reals
from .domains import (
    BOUNDS_IN_ORDER,
    CONCENTRATION,
    COUNT,
    FINITE,
    FRACTION,
    NOT_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    SCALE,
    WEIGHT,
    WHOLE,
    ParameterDomains,
    Relation,
    parameters,
)
from .exact_parameters import FactorNormal, LogitNegativeBinomial, PrecisionNormal
from .truncation import truncated


class Family(NamedTuple):
    parameters: ParameterDomains
    draw: Callable[..., np.ndarray] | None = None
    mapped: Callable[..., np.ndarray] | None = None


def _either(domains: ParameterDomains, draw: Callable[..., np.ndarray]) -> Family:
    """A family whose `draw` also serves with `Normals`."""
    return Family(domains, draw, draw)


def _matrix_normal(call: OpCall, shape: Shape, *values: np.ndarray) -> np.ndarray:
    return call.op.rng_fn(call.rng, *values, shape)


def _truncated_normal(call: OpCall, shape: Shape, *values: np.ndarray) -> np.ndarray:
    return truncated(call, basic.normal, reals.normal, shape, list(values[:2]), *values[2:])


_LOCATION_SCALE = parameters(mu=REAL, sigma=SCALE)
_SUMS_TO_ONE = Relation(lambda *values: abs(values[-1].sum(axis=-1) - 1) < 2e-5, "p must sum to 1")
_WHOLE_NUMBERS = Family(
    parameters(
        Relation(np.less, "the range must not be empty"),
        low=WHOLE._replace(stand_in=0),
        high=WHOLE,
    ),
    mapped=lambda call, shape, low, high: counts.integers(call, shape, low, high - 1),
)

FAMILIES: dict[type, Family] = {
    basic.NormalRV: _either(_LOCATION_SCALE, reals.normal),
    basic.LogNormalRV: _either(_LOCATION_SCALE, reals.log_normal),
    basic.HalfNormalRV: Family(
        parameters(loc=REAL, sigma=SCALE), reals.half_normal, reals.mapped_half_normal
    ),
    basic.StudentTRV: Family(
        parameters(nu=POSITIVE._replace(high=np.inf, text="positive"), mu=REAL, sigma=SCALE),
        reals.student,
    ),
    basic.UniformRV: Family(
        parameters(BOUNDS_IN_ORDER, lower=FINITE, upper=FINITE), reals.uniform, reals.mapped_uniform
    ),
    basic.TriangularRV: Family(
        parameters(
            Relation(
                lambda lower, c, upper: (lower <= c) & (c <= upper) & (lower < upper),
                "c must lie between lower and upper",
            ),
            lower=FINITE._replace(stand_in=0),
            c=FINITE,
            upper=FINITE,
        ),
        reals.triangular,
        reals.mapped_triangular,
    ),
    basic.BetaRV: Family(parameters(alpha=CONCENTRATION, beta=CONCENTRATION)),
    continuous.BetaClippedRV: Family(parameters(alpha=CONCENTRATION, beta=CONCENTRATION)),
    continuous.KumaraswamyRV: _either(parameters(a=POSITIVE, b=POSITIVE), reals.kumaraswamy),
    basic.GammaRV: Family(parameters(alpha=POSITIVE, scale=SCALE), mapped=reals.mapped_gamma),
    basic.InvGammaRV: Family(
        parameters(alpha=POSITIVE, beta=POSITIVE), mapped=reals.mapped_inverse_gamma
    ),
    basic.GenGammaRV: Family(parameters(alpha=POSITIVE, p=POSITIVE, scale=SCALE)),
    basic.ExponentialRV: Family(parameters(scale=SCALE), mapped=reals.mapped_exponential),
    basic.TruncExponentialRV: Family(parameters(b=POSITIVE, loc=REAL, scale=SCALE)),
    basic.WeibullRV: Family(parameters(alpha=POSITIVE)),
    continuous.WeibullBetaRV: Family(parameters(alpha=POSITIVE, beta=SCALE), reals.weibull),
    basic.ParetoRV: _either(parameters(alpha=POSITIVE, m=POSITIVE), reals.pareto),
    basic.GumbelRV: Family(parameters(mu=REAL, beta=SCALE)),
    basic.LogisticRV: Family(parameters(mu=REAL, s=SCALE)),
    basic.LaplaceRV: Family(parameters(mu=REAL, b=SCALE)),
    continuous.AsymmetricLaplaceRV: Family(
        parameters(b=POSITIVE, kappa=POSITIVE, mu=REAL), reals.asymmetric_laplace
    ),
    basic.CauchyRV: Family(parameters(alpha=REAL, beta=SCALE)),
    basic.HalfCauchyRV: Family(parameters(loc=REAL, beta=SCALE)),
    continuous.HalfCauchyRV: Family(parameters(beta=SCALE), reals.half_cauchy),
    basic.VonMisesRV: Family(parameters(mu=FINITE, kappa=SCALE)),
    basic.WaldRV: _either(parameters(mu=POSITIVE, lam=POSITIVE), reals.wald),
    continuous.WaldRV: _either(parameters(mu=POSITIVE, lam=POSITIVE, alpha=SCALE), reals.wald),
    continuous.SkewNormalRV: _either(
        parameters(mu=REAL, sigma=SCALE, alpha=FINITE), reals.skew_normal
    ),
    continuous.SkewStudentTRV: _either(
        parameters(a=CONCENTRATION, b=CONCENTRATION, mu=REAL, sigma=SCALE), reals.skew_student
    ),
    continuous.RiceRV: _either(parameters(b=SCALE, sigma=SCALE), reals.rice),
    continuous.MoyalRV: Family(_LOCATION_SCALE),
    continuous.PolyaGammaRV: Family(parameters(h=POSITIVE, z=FINITE)),
    continuous.InterpolatedRV: _either(
        parameters(x=FINITE, pdf=SCALE, cdf=SCALE), reals.interpolated
    ),
    continuous.TruncatedNormalRV: _either(
        parameters(
            Relation(lambda *values: values[-2] < values[-1], "lower must be below upper"),
            mu=FINITE,
            sigma=SCALE,
            lower=REAL._replace(stand_in=-np.inf),
            upper=REAL._replace(stand_in=np.inf),
        ),
        _truncated_normal,
    ),
    basic.BernoulliRV: _either(parameters(p=PROBABILITY), counts.bernoulli),
    basic.BinomialRV: Family(
        parameters(n=COUNT, p=PROBABILITY), counts.binomial, counts.mapped_binomial
    ),
    basic.BetaBinomialRV: _either(
        parameters(n=COUNT, alpha=CONCENTRATION, beta=CONCENTRATION), counts.beta_binomial
    ),
    basic.PoissonRV: Family(parameters(mu=NOT_NEGATIVE), counts.poisson, counts.mapped_poisson),
    basic.NegBinomialRV: Family(
        parameters(alpha=POSITIVE, p=PROBABILITY), counts.negative_binomial
    ),
    LogitNegativeBinomial: Family(
        ParameterDomains({"alpha": POSITIVE, "log(alpha / mu)": REAL}),
        counts.logit_negative_binomial,
    ),
    discrete.DiscreteWeibullRV: _either(
        parameters(q=FRACTION, beta=POSITIVE), counts.discrete_weibull
    ),
    basic.GeometricRV: Family(parameters(p=PROBABILITY), counts.geometric),
    basic.HyperGeometricRV: Family(
        parameters(
            Relation(lambda good, bad, n: n <= good + bad, "n must not exceed N"),
            **dict.fromkeys(
                ("k", "N - k", "n"), COUNT._replace(high=1e9 - 1, text="a count below 1e9")
            ),
        )
    ),
    basic.IntegersRV: _WHOLE_NUMBERS,
    MinibatchIndexRV: _WHOLE_NUMBERS,
    discrete.DiscreteUniformRV: _either(
        parameters(BOUNDS_IN_ORDER, lower=WHOLE, upper=WHOLE), counts.integers
    ),
    basic.CategoricalRV: _either(parameters(_SUMS_TO_ONE, p=WEIGHT), multivariate.categorical),
    basic.MultinomialRV: _either(parameters(_SUMS_TO_ONE, n=COUNT, p=WEIGHT), counts.multinomial),
    basic.DirichletRV: _either(parameters(a=CONCENTRATION), multivariate.dirichlet),
    basic.MvNormalRV: _either(parameters(mu=REAL, cov=FINITE), multivariate.correlated_normal),
    FactorNormal: _either(parameters(mu=REAL, chol=FINITE), multivariate.factor_normal),
    PrecisionNormal: _either(parameters(mu=REAL, tau=FINITE), multivariate.precision_normal),
    pymc_multivariate.MatrixNormalRV: _either(
        parameters(mu=REAL, rowchol=FINITE, colchol=FINITE), _matrix_normal
    ),
    pymc_multivariate.StickBreakingWeightsRV: _either(
        parameters(alpha=POSITIVE, K=COUNT), multivariate.stick_breaking
    ),
}
