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
    inverted = _inverted(call.rng, op, rest[0], rest[1], rest[2:])
    found = np.isfinite(inverted) & (rest[0] <= inverted) & (inverted <= rest[1])
    draws[pending] = np.where(found, inverted, 0)
    empty = np.zeros(shape, bool)
    empty[pending] = ~found
    call.fail(empty, NO_MASS)
    return blank(draws, empty)


def _inverted(
    rng: np.random.Generator, op: Any, lower: np.ndarray, upper: np.ndarray, values: list[Any]
) -> np.ndarray:
    from scipy import stats  # slow to import, and seldom needed

    uniform = rng.random(len(lower))
    if isinstance(op, basic.NormalRV):
        mu, sigma = values
        ends = (lower - mu) / sigma, (upper - mu) / sigma
        return stats.truncnorm.ppf(uniform, *ends, mu, sigma).clip(lower, upper)
    name, arguments = SCIPY_LAWS[op.name](*values)
    law = getattr(stats, name)
    below = np.ceil(lower) - 1 if op.dtype.startswith("int") else lower
    # Each tail keeps its precision only when measured from its own end.
    left, right = law.cdf(below, *arguments), law.cdf(upper, *arguments)
    beyond, above = law.sf(upper, *arguments), law.sf(below, *arguments)
    from_left = law.ppf(left + uniform * (right - left), *arguments)
    from_right = law.isf(above - uniform * (above - beyond), *arguments)
    mass = np.where(left < 0.5, right - left, above - beyond)
    return blank(np.where(left < 0.5, from_left, from_right).clip(lower, upper), ~(mass > 0))
