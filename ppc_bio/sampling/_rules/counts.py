"""Draws of counts. NumPy's own go wrong for huge ones, as their logs of factorials cancel."""

from math import prod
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
# Loading Numba takes as long as NumPy does for millions of counts. So it serves only variables
# this wide, and runs that have made this many counts already.
_WIDE, _LONG = 10_000, 4_000_000
_CHUNK = 1 << 16


def _nearly_normal(z: np.ndarray, mean: np.ndarray, p: Any) -> np.ndarray:
    """Binomial counts, or Poisson ones where `p` is zero, by the Cornish-Fisher expansion."""
    fraction, whole = np.modf(mean)
    offset = fraction + np.sqrt(mean * (1 - p)) * z + (1 - 2 * p) * (z * z - 1) / 6
    return whole.astype("int64") + np.rint(offset).astype("int64")


def poisson(call: OpCall, shape: Shape, rate: np.ndarray) -> np.ndarray:
    return _mixed_poisson(call, shape, rate, None, OVERFLOW)


def _mixed_poisson(
    call: OpCall, shape: Shape, scale: np.ndarray, n: np.ndarray | None, reason: Reason
) -> np.ndarray:
    """Poisson counts whose rate is `scale`, times a gamma of shape `n` if there is one."""
    width = prod(shape[1:])
    if width < _WIDE and width * call.earlier < _LONG:
        rate = scale if n is None else call.rng.standard_gamma(n, shape) * scale
        return _poisson(call, shape, rate, reason)
    room: Any = call.into and call.into[-1]
    fits = isinstance(room, np.ndarray) and (room.shape, room.dtype) == (shape, np.int64)
    counts = room if fits else np.empty(shape, "int64")
    huge = _in_bulk(call.rng, counts, scale, n)
    return counts if huge is None else counts + _poisson(call, shape, huge, reason)


def _in_bulk(
    rng: np.random.Generator, out: np.ndarray, scale: np.ndarray, n: np.ndarray | None
) -> np.ndarray | None:
    """Draw into `out`, but for zeros where a rate is huge. It gives those rates, among zeros."""
    from .count_kernels import draw_counts, seeds_for

    shape, counts, huge = out.shape, out.reshape(-1, copy=False), None
    for start in range(0, len(counts), _CHUNK):
        own = slice(start, min(start + _CHUNK, len(counts)))
        rates, shapes = (
            _run_of(scale, shape, own),
            np.empty(0) if n is None else _run_of(n, shape, own),
        )
        draw_counts(seeds_for(rng, len(rates)), shapes, rates, _PLAIN_RATE, counts[own])
        if not rates.max() <= _PLAIN_RATE:
            huge = np.zeros(shape) if huge is None else huge
            huge.ravel()[own] = np.where(rates <= _PLAIN_RATE, 0, rates)
    return huge


def _run_of(values: np.ndarray, shape: Shape, own: slice) -> np.ndarray:
    """A copy of `broadcast_to(values, shape).flat[own]`, made faster than that would."""
    if values.size == 1:
        return np.full(own.stop - own.start, values.item(), float)
    pieces: Any = np.nditer(
        np.broadcast_to(values, shape), ["external_loop", "buffered", "ranged"], order="C"
    )
    pieces.iterrange = own.start, own.stop
    run = np.empty(own.stop - own.start)
    for piece in pieces:
        run[pieces.iterindex - own.start :][: len(piece)] = piece
    return run


def _poisson(call: OpCall, shape: Shape, rate: np.ndarray, reason: Reason) -> np.ndarray:
    if rate.max(initial=0) <= _PLAIN_RATE:
        return call.rng.poisson(rate, shape)
    rate = np.broadcast_to(rate, shape)
    plain, overflow = rate <= _PLAIN_RATE, ~(rate <= LARGEST_WHOLE)
    counts = call.rng.poisson(np.where(plain, rate, 0))
    huge = ~(plain | overflow)
    counts[huge] = _nearly_normal(call.rng.standard_normal(huge.sum()), rate[huge], 0)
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
    many = _nearly_normal(call.rng.standard_normal(mean.shape), mean, rarer)
    rare = np.where(mean < _NORMAL_VARIANCE, few, many)
    counts[huge] = np.where(p > 0.5, n - rare, rare)
    return counts


def mapped_poisson(call: OpCall, shape: Shape, rate: np.ndarray) -> np.ndarray:
    z, overflow = call.rng.standard_normal(shape), rate > LARGEST_WHOLE
    call.fail(overflow, OVERFLOW)
    return blank(_count_quantile(z, np.where(overflow, 0, rate), 0, 0), overflow)


def mapped_binomial(call: OpCall, shape: Shape, n: Any, p: Any, sign: Any = 1) -> np.ndarray:
    z, rarer = call.rng.standard_normal(shape) * sign, np.minimum(p, 1 - p)
    rare = _count_quantile(np.where(p > 0.5, -z, z), n * rarer, n, rarer)
    return np.where(p > 0.5, n - rare, rare)


def _count_quantile(z: np.ndarray, mean: Any, n: Any, p: Any) -> np.ndarray:
    """Of a binomial, or a Poisson if `n` is 0, with the limits that ordinary draws use."""
    many = mean >= _NORMAL_VARIANCE
    limit = ~many & ((n == 0) | (n > _PLAIN_TRIALS))
    counts = np.zeros(z.shape, "int64")
    if many.any():
        counts = many * _nearly_normal(z, np.where(many, mean, 0), p)
    for op, chosen, values in (
        (basic.poisson, limit, [mean]),
        (basic.binomial, ~(many | limit), [n, p]),
    ):
        if chosen.any():
            own = [np.where(chosen, x, 0) for x in values]
            counts = counts + conform(quantile(op, z, own), "int64")
    return counts


def beta_binomial(call: OpCall, shape: Shape, n: Any, alpha: Any, beta: Any) -> np.ndarray:
    if isinstance(call.rng, Normals):
        p = quantile(basic.beta, call.rng.standard_normal(shape), [alpha, beta])
        return blank(mapped_binomial(call, shape, n, np.nan_to_num(p)), np.isnan(p))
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
            rare = mapped_binomial(call, shape, n, share, sign=np.where(own <= rest, 1, -1))
        else:
            rare = binomial(call, shape, n, share)
        columns.append(np.where(own <= rest, rare, n - rare))
        n = n - columns[-1]
    return np.stack([*columns, np.broadcast_to(n, shape)], axis=-1)


def _gamma_poisson(call: OpCall, shape: Shape, n: np.ndarray, odds: np.ndarray) -> np.ndarray:
    overflow = n * odds > LARGEST_WHOLE
    call.fail(overflow, OVERFLOW)
    scale = np.where(overflow, 0, odds)
    return blank(_mixed_poisson(call, shape, scale, n, CHANCE_OVERFLOW), overflow)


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
