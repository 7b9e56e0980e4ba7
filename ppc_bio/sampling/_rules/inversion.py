"""Quantiles at the levels of standard normals, within bounds or not, checked against the CDF.

A probability keeps its digits only when it is measured from the nearer end of the distribution.
So a level is that of the CDF where `left` is true, and that of the survival function elsewhere.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from pytensor.tensor.random import basic
from scipy import special

from .._normals import Normals
from .._values import blank
from .domains import LARGEST_WHOLE
from .laws import Law, is_count, law_of
from .recurrence import count_quantile

# A mass keeps too few digits below this share of the tail that it is subtracted from,
LEAST_SHARE = 1e-9
# or when it is about to underflow.
_LEAST_MASS = 1e-290
# So does a level, which is far smaller than the mass in the tail of a truncated distribution.
_LEAST_LEVEL = 1e-300
# SciPy squares a t statistic, so beyond this its tails are 0.
_LARGEST_T = 1e154
# The error allowed in a probability, as a share of the probability beyond the draw.
_TOLERANCE = 1e-6
# Beyond this many sigmas a normal's tail is exponential, to well within the tolerance.
_EXPONENTIAL_TAIL = 1e4
# The least normal float, and room for a scale parameter above it.
_TINY, _UNDERFLOWING = np.finfo(float).tiny, 1e-280


def quantile(op: Any, z: np.ndarray, values: Any) -> np.ndarray:
    """The quantiles at the levels of `z`. A count that overflows is infinite."""
    law, arguments = law_of(op, values)
    # In standard form a scale may be zero, and a large location costs no digits.
    shapes = len(arguments) if is_count(op) else law.numargs
    placed = dict(enumerate(arguments[shapes:]))
    loc, scale = placed.get(0, 0), placed.get(1, 1)
    level = special.ndtr(-abs(z))
    standard = (law, arguments[:shapes])
    draws = _invert(op, values, standard, z < 0, level, _TOLERANCE * level, -np.inf, np.inf)
    return draws if is_count(op) else loc + scale * draws


def quantile_between(rng: Any, op: Any, lower: Any, upper: Any, values: list[Any]) -> np.ndarray:
    """A draw within each interval, or NaN where it holds too little probability to tell."""
    shape, mapped = lower.shape, isinstance(rng, Normals)
    z = rng.standard_normal(shape) if mapped else special.ndtri(rng.random(shape))
    arrays = np.broadcast_arrays(z, lower.astype(float), upper.astype(float), *values)
    z, lower, upper, *values = (x.ravel() for x in arrays)
    if isinstance(op, basic.NormalRV):
        draws = _normal_between(z, lower, upper, *values)
    else:
        below, above, mass = _tails(op, lower, upper, values)
        # Seeded draws count down from the top of an interval that starts in the left half.
        turned = z if mapped else np.where(below < 0.5, -z, z)
        under, over = special.ndtr(turned) * mass, special.ndtr(-turned) * mass
        left, level = below + under < above + over, np.minimum(below + under, above + over)
        usable = mass > np.maximum(LEAST_SHARE * np.minimum(below, above), _LEAST_MASS)
        usable &= level > _LEAST_LEVEL
        slack = _TOLERANCE * np.minimum(under, over) + 1e-15 * level
        law = law_of(op, values)
        draws = _invert(op, values, law, left, blank(level, ~usable), slack, lower, upper)
    if not is_count(op) and len(lost := np.flatnonzero(np.isnan(draws))):
        own = [x[lost] for x in values]
        draws[lost] = _if_degenerate(op, z[lost], lower[lost], upper[lost], own)
    return draws.reshape(shape)


def _tails(op: Any, lower: Any, upper: Any, values: list[Any]) -> tuple[Any, Any, Any]:
    """The probabilities below, above and within an interval."""
    law, arguments = law_of(op, values)
    start, end = (np.ceil(lower) - 1, np.floor(upper)) if is_count(op) else (lower, upper)
    below, above = law.cdf(start, *arguments), law.sf(end, *arguments)
    mass = np.where(
        below < 0.5, law.cdf(end, *arguments) - below, law.sf(start, *arguments) - above
    )
    return below, above, mass


def mass_between(op: Any, lower: Any, upper: Any, values: list[Any]) -> np.ndarray:
    return _tails(op, lower, upper, values)[2]


def _normal_between(z: Any, lower: Any, upper: Any, mu: Any, sigma: Any) -> np.ndarray:
    """In logs, so that no tail underflows."""
    a, b, width = (lower - mu) / sigma, (upper - mu) / sigma, (upper - lower) / sigma
    under, over = special.log_ndtr(z), special.log_ndtr(-z)
    below = np.logaddexp(special.log_ndtr(a) + over, special.log_ndtr(b) + under)
    above = np.logaddexp(special.log_ndtr(-a) + over, special.log_ndtr(-b) + under)
    draws = mu + np.copysign(sigma * special.ndtri_exp(np.minimum(below, above)), below - above)
    # Far out, a draw is measured from its bound: from `mu` it would lose its digits.
    distance = np.maximum(a, -b)
    if (far := distance > _EXPONENTIAL_TAIL).any():
        near_share, far_share = np.where(a > 0, over, under), np.where(a > 0, under, over)
        step = -np.logaddexp(near_share, far_share - distance * width) * (sigma / distance)
        draws = np.where(far, np.where(a > 0, lower + step, upper - step), draws)
    narrow = width * np.maximum(distance, 1) < _TOLERANCE / 10
    draws = np.where(narrow, lower + (upper - lower) * np.exp(under), draws)
    return blank(draws.clip(lower, upper), ~((lower < upper) & (sigma > 0)))


def _if_degenerate(op: Any, z: Any, lower: Any, upper: Any, values: list[Any]) -> np.ndarray:
    """Draws where the distribution is one point, or its density is flat over the interval."""
    law, arguments = law_of(op, values)
    levels = law.logpdf(np.linspace(lower, upper, 5), *arguments)
    flat = (np.ptp(levels, axis=0) < _TOLERANCE) & (lower < upper)
    low, high = quantile(op, np.outer([-30, 30], np.ones(len(z))), values)
    point = blank(low, ~((low == high) & (lower <= low) & (low <= upper)))
    return np.where(flat, lower + (upper - lower) * special.ndtr(z), point)


def _invert(op: Any, values: Any, distribution: Law, left: Any, *arrays: Any) -> np.ndarray:
    """The least values at which the CDF has risen, or the survival function fallen, to a level.

    `arrays` are the level, the error allowed in it, and the lower and upper bounds.
    """
    law, arguments = distribution
    draws, known = np.full(left.shape, np.nan), np.zeros(left.shape, bool)
    if is_count(op):
        draws, known = count_quantile(op, values, left, arrays[0])
        draws = draws.clip(np.ceil(arrays[2]), np.floor(arrays[3]))
    for side in (True, False):
        if (chosen := (left == side) & ~known & ~np.isnan(arrays[0])).any():
            own = [np.broadcast_to(x, left.shape)[chosen] for x in (*arrays, *arguments)]
            guess = draws[chosen] if is_count(op) else None
            draws[chosen] = _invert_tail(law, side, guess, *own)
    if op.name == "t":
        mu, sigma = arguments[1:] or (0, 1)
        return blank(draws, abs(draws - mu) > _LARGEST_T * sigma)
    return draws


def _invert_tail(law: Any, left: bool, guess: np.ndarray | None, *arrays: Any) -> np.ndarray:
    """`guess` is given for counts, and may be NaN."""
    level, slack, lower, upper, *arguments = arrays

    def excess(x: np.ndarray, rows: Any) -> np.ndarray:
        own = [each[rows] for each in arguments]
        return law.cdf(x, *own) - level[rows] if left else level[rows] - law.sf(x, *own)

    if guess is not None:
        ends = (np.ceil(lower), np.floor(upper), np.nan_to_num(guess))
        first, last, start = (end.clip(0, LARGEST_WHOLE).astype("int64") for end in ends)
        counts = _search(lambda k, rows: excess(k.astype(float), rows), first - 1, last, start)
        return np.where(counts >= LARGEST_WHOLE, np.inf, counts)
    draws = (law.ppf if left else law.isf)(level, *arguments).clip(lower, upper)
    # SciPy's quantiles often fail in a far tail where its probabilities do not.
    off = np.flatnonzero(~(abs(excess(draws, slice(None))) <= slack))
    if len(off):
        # Where floats are too coarse to reach the level, the nearest one will do.
        x = draws[off]
        gap = np.where(abs(x) <= _TINY, _UNDERFLOWING, 1e-15 * abs(x))
        off = off[~((excess(x - gap, off) < 0) & (excess(x + gap, off) >= 0))]
        low, high = _ranks(lower[off].view("int64")), _ranks(upper[off].view("int64"))
        ranks = _search(lambda k, rows: excess(_ranks(k).view(float), off[rows]), low, high)
        found = _ranks(np.nan_to_num(ranks).astype("int64")).view(float)
        draws[off] = blank(found, np.isnan(ranks))
    # A quantile that underflows is 0, as an ordinary draw is, so that its logarithm fails.
    return np.where(abs(draws) <= _TINY, 0, draws).clip(lower, upper)


def _ranks(bits: np.ndarray) -> np.ndarray:
    """From the bits of floats to integers in the same order, and back."""
    return np.where(bits < 0, bits ^ np.iinfo("int64").max, bits)


def _search(excess: Callable[..., np.ndarray], low: Any, high: Any, start: Any = None) -> Any:
    """The least integers in (low, high] with no negative excess.

    From `start` it takes strides that double until they bracket the answer, and then it bisects.
    """
    low, high, lost = low.copy(), high.copy(), np.zeros(len(low), bool)
    stride, rising = 2**62 if start is None else 0, np.ones(len(low), bool)
    while len(rows := np.flatnonzero((low + 1 < high) & ~lost)):
        step = np.maximum((high[rows] >> 1) - (low[rows] >> 1), 1).clip(max=stride)
        middle = np.where(rising[rows], low[rows] + step, high[rows] - step)
        if stride == 0:
            middle = start[rows].clip(low[rows] + 1, high[rows] - 1)
        found = excess(middle, rows)
        lost[rows], rising[rows] = np.isnan(found), found < 0
        high[rows[found >= 0]], low[rows[found < 0]] = middle[found >= 0], middle[found < 0]
        stride = min(max(2 * stride, 1), 2**62)
    return blank(high, lost)
