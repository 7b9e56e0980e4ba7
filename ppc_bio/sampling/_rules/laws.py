"""Distribution functions of the families that are drawn by inversion."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

type Law = tuple[Any, tuple[Any, ...]]


class _LogitNegativeBinomial:
    """Each tail is computed from the smaller of `p` and `1 - p`, which has all its digits."""

    @staticmethod
    def _tail(k: Any, n: Any, logit_p: Any, upper: bool) -> np.ndarray:
        count, smaller = np.floor(k).clip(0, 1e300) + 1, special.expit(-abs(logit_p))
        a, b = np.where(logit_p < 0, n, count), np.where(logit_p < 0, count, n)
        direct = (logit_p < 0) != upper
        tail = special.betainc(a, b, smaller)
        # The complement is slow to compute, and needed only where subtraction would cancel.
        a, b, smaller, cancels = np.broadcast_arrays(a, b, smaller, ~direct & (tail > 0.99))
        tail = np.where(direct, tail, 1 - tail)
        tail[cancels] = special.betaincc(a[cancels], b[cancels], smaller[cancels])
        return np.where(k < 0, upper, np.where(k == np.inf, not upper, tail))

    def cdf(self, k: Any, n: Any, logit_p: Any) -> np.ndarray:
        return self._tail(k, n, logit_p, upper=False)

    def sf(self, k: Any, n: Any, logit_p: Any) -> np.ndarray:
        return self._tail(k, n, logit_p, upper=True)


# Beyond this shape SciPy's incomplete gamma function is wrong in its lower tail. The incomplete
# beta function is not, and equals it to rounding when its other parameter is endless.
LARGEST_SHAPE, _NEAR_INFINITY = 1e6, 1e40


def _gamma(alpha: np.ndarray, scale: np.ndarray) -> Law:
    if alpha.max(initial=0) > LARGEST_SHAPE:
        return "beta", (alpha, _NEAR_INFINITY, 0, scale * _NEAR_INFINITY)
    return "gamma", (alpha, 0, scale)


def _inverse_gamma(alpha: np.ndarray, beta: np.ndarray) -> Law:
    if alpha.max(initial=0) > LARGEST_SHAPE:
        return "betaprime", (_NEAR_INFINITY, alpha, 0, beta / _NEAR_INFINITY)
    return "invgamma", (alpha, 0, beta)


def _poisson(mu: np.ndarray) -> Law:
    if mu.max(initial=0) > LARGEST_SHAPE:
        return _LogitNegativeBinomial(), (_NEAR_INFINITY, np.log(_NEAR_INFINITY / mu))
    return "poisson", (mu,)


def _hypergeometric(good: np.ndarray, bad: np.ndarray, n: np.ndarray) -> Law:
    # SciPy takes time in proportion to the population, so a larger one fails its draw.
    return "hypergeom", (np.where(good + bad > 1e6, np.nan, good + bad), good, n)


# By the Op's name: the SciPy distribution with the same law, and its arguments.
LAWS: dict[str, Callable[..., Law]] = {
    "normal": lambda mu, sigma: ("norm", (mu, sigma)),
    "halfnormal": lambda loc, sigma: ("halfnorm", (loc, sigma)),
    "lognormal": lambda mu, sigma: ("lognorm", (sigma, 0, np.exp(mu))),
    "t": lambda nu, mu, sigma: ("t", (nu, mu, sigma)),
    "cauchy": lambda alpha, beta: ("cauchy", (alpha, beta)),
    "halfcauchy": lambda *values: ("halfcauchy", (0, *values)[-2:]),
    "uniform": lambda lower, upper: ("uniform", (lower, upper - lower)),
    "exponential": lambda scale: ("expon", (0, scale)),
    "gamma": _gamma,
    "invgamma": _inverse_gamma,
    "weibull": lambda alpha, beta=1: ("weibull_min", (alpha, 0, beta)),
    "pareto": lambda alpha, m: ("pareto", (alpha, 0, m)),
    "beta": lambda alpha, beta: ("beta", (alpha, beta)),
    "laplace": lambda mu, b: ("laplace", (mu, b)),
    "logistic": lambda mu, s: ("logistic", (mu, s)),
    "gumbel": lambda mu, beta: ("gumbel_r", (mu, beta)),
    "poisson": _poisson,
    "binomial": lambda n, p: ("binom", (n, p)),
    "negative_binomial": lambda n, p: ("nbinom", (n, p)),
    "logit_negative_binomial": lambda n, logit_p: (_LogitNegativeBinomial(), (n, logit_p)),
    "geometric": lambda p: ("geom", (p,)),
}
# The families whose truncations are drawn through these laws, and not by PyMC's own graph.
TRUNCATABLE = frozenset(LAWS)
LAWS |= {
    "gengamma": lambda alpha, p, scale: ("gengamma", (alpha / p, p, 0, scale)),
    "truncexpon": lambda b, loc, scale: ("truncexpon", (b, loc, scale)),
    "asymmetriclaplace": lambda b, kappa, mu: ("laplace_asymmetric", (kappa, mu, 1 / b)),
    "moyal": lambda mu, sigma: ("moyal", (mu, sigma)),
    "hypergeometric": _hypergeometric,
}


def law_of(op: Any, values: list[np.ndarray]) -> Law:
    from scipy import stats  # slow to import, and seldom needed

    law, arguments = LAWS[op.name](*values)
    return getattr(stats, law) if isinstance(law, str) else law, arguments


def is_count(op: Any) -> bool:
    return getattr(op, "dtype", "").startswith("int")
