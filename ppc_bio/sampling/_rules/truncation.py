"""Truncated distributions, drawn exactly however little mass lies between the bounds."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pytensor.tensor.random import basic
from pytensor.tensor.random.op import RandomVariable

from .._call import Call, Cause, Reason
from .._values import blank
from . import random

NO_MASS = Reason("no probability between the truncation bounds", Cause.CHANCE)

# The SciPy distribution with the same law, and its arguments.
SCIPY_LAWS: dict[str, Callable[..., tuple[str, tuple[Any, ...]]]] = {
    "normal": lambda mu, sigma: ("norm", (mu, sigma)),
    "halfnormal": lambda loc, sigma: ("halfnorm", (loc, sigma)),
    "lognormal": lambda mu, sigma: ("lognorm", (sigma, 0, np.exp(mu))),
    "t": lambda nu, mu, sigma: ("t", (nu, mu, sigma)),
    "exponential": lambda scale: ("expon", (0, scale)),
    "gamma": lambda alpha, scale: ("gamma", (alpha, 0, scale)),
    "invgamma": lambda alpha, beta: ("invgamma", (alpha, 0, beta)),
    "beta": lambda alpha, beta: ("beta", (alpha, beta)),
    "laplace": lambda mu, b: ("laplace", (mu, b)),
    "logistic": lambda mu, s: ("logistic", (mu, s)),
    "poisson": lambda mu: ("poisson", (mu,)),
    "binomial": lambda n, p: ("binom", (n, p)),
    "negative_binomial": lambda n, p: ("nbinom", (n, p)),
    "geometric": lambda p: ("geom", (p,)),
}
# Inverting a distribution function costs about as much as this many draws.
_ROUNDS = 12


def truncated(
    call: Call,
    op: RandomVariable,
    shape: tuple[int, ...],
    values: list[np.ndarray],
    lower: np.ndarray,
    upper: np.ndarray,
) -> np.ndarray:
    """Redraw the elements that fall outside, then invert for the few that keep doing so."""
    draws = random.draw(call, op, shape, values)
    pending = np.nonzero((draws < lower) | (draws > upper))
    rest = [np.broadcast_to(x, shape)[pending] for x in (lower, upper, *values)]
    for _ in range(_ROUNDS):
        if not len(rest[0]):
            return draws
        flat = Call(op, call.node, [], len(rest[0]), call.rng, call.wanted, {})
        again = random.draw(flat, op, (flat.size,), rest[2:])
        outside = ~((rest[0] <= again) & (again <= rest[1]))
        draws[pending] = np.where(outside, 0, again)
        pending, rest = tuple(axis[outside] for axis in pending), [x[outside] for x in rest]
    if not len(rest[0]):
        return draws
    inverted = quantile_between(call.rng, op, rest[0], rest[1], rest[2:])
    found = np.isfinite(inverted) & (rest[0] <= inverted) & (inverted <= rest[1])
    draws[pending] = np.where(found, inverted, 0)
    empty = np.zeros(shape, bool)
    empty[pending] = ~found
    call.fail(empty, NO_MASS)
    return blank(draws, empty)


def scipy_law(op: RandomVariable, values: list[np.ndarray]) -> tuple[Any, tuple[Any, ...]]:
    from scipy import stats  # slow to import, and seldom needed

    name, arguments = SCIPY_LAWS[op.name](*values)
    return getattr(stats, name), arguments


def _tails(op: RandomVariable, lower: Any, upper: Any, values: list[Any]) -> tuple[Any, Any, Any]:
    """Whether an interval starts in the left half, its distance from that end, and its mass.

    A tail keeps its precision only when it is measured from its own end.
    """
    law, arguments = scipy_law(op, values)
    below = np.ceil(lower) - 1 if op.dtype.startswith("int") else lower
    left, right = law.cdf(below, *arguments), law.sf(upper, *arguments)
    on_left = left < 0.5
    mass = np.where(on_left, law.cdf(upper, *arguments) - left, law.sf(below, *arguments) - right)
    return on_left, np.where(on_left, left, right), mass


def mass_between(op: RandomVariable, lower: Any, upper: Any, values: list[Any]) -> np.ndarray:
    return _tails(op, lower, upper, values)[2]


def quantile_between(
    rng: np.random.Generator, op: RandomVariable, lower: Any, upper: Any, values: list[Any]
) -> np.ndarray:
    """A draw within each interval by inversion, or NaN where it holds no probability."""
    uniform = rng.random(lower.shape)
    law, arguments = scipy_law(op, values)
    if isinstance(op, basic.NormalRV):
        from scipy.stats import truncnorm  # it works in logs, so no tail is too far

        mu, sigma = values
        draws = truncnorm.ppf(uniform, (lower - mu) / sigma, (upper - mu) / sigma, mu, sigma)
        return draws.clip(lower, upper)
    on_left, outside, mass = _tails(op, lower, upper, values)
    level = outside + uniform * mass
    draws = np.where(on_left, law.ppf(level, *arguments), law.isf(level, *arguments))
    return blank(draws.clip(lower, upper), ~(mass > 0))
