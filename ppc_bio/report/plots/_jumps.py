"""The two sides of a jump, from the extremes that a solve records between its outputs.

A state that falls into a bolus and falls after it has its trough and its peak as the extremes of
that interval, and its recorded rates show whether it did. Whatever rises and falls with such a
state has its extremes at the same moments. Nothing else is assumed.
"""

from typing import Any, NamedTuple

import numpy as np

# A share of an interval's range that is too small to see.
UNSEEN = 0.02
# Differences below this share of a value may be the solver's error.
NOISE = 1e-4


class OutputIntervals(NamedTuple):
    """Over (draw, individual, output): the ends and extremes of the interval up to each output."""

    start: np.ndarray
    end: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, low: np.ndarray, high: np.ndarray) -> "Intervals":
        return cls(before(values), values, low, high)

    @classmethod
    def joining(cls, values: np.ndarray) -> "Intervals":
        """With the range of each two outputs in place of extremes that were not recorded."""
        start = before(values)
        return cls(start, values, np.minimum(start, values), np.maximum(start, values))

    def take(self, index: Any) -> "Intervals":
        return OutputIntervals(*(own[index] for own in self))

    @property
    def flat(self) -> np.ndarray:
        return self.high - self.low <= NOISE * np.maximum(np.abs(self.low), np.abs(self.high))

    def heights(self) -> np.ndarray:
        """The start and the end, as shares of the way from low to high."""
        span = np.where(self.flat, np.nan, self.high - self.low)
        return (np.stack([self.start, self.end]) - self.low) / span


class Sides(NamedTuple):
    """Which extreme lies just `before` and just `after` a jump: -1 low, 1 high, 0 not known.

    The record has `proved` a jump in an interval, or shows it to be `smooth`, or does neither.
    """

    before: np.ndarray
    after: np.ndarray
    proved: np.ndarray
    smooth: np.ndarray

    @classmethod
    def unknown(cls, shape: tuple[int, ...]) -> "Sides":
        return cls(*np.zeros((2, *shape), np.int8), *np.zeros((2, *shape), bool))

    def otherwise(self, other: "Sides") -> "Sides":
        """These where they say anything, and the other's elsewhere."""
        own = self.proved | self.smooth | (self.before != 0) | (self.after != 0)
        return Sides(*(np.where(own, *pair) for pair in zip(self, other, strict=True)))


def before(values: np.ndarray) -> np.ndarray:
    """Each output's predecessor. The first is its own."""
    return np.concatenate([values[..., :1], values[..., :-1]], axis=-1)


def state_sides(state: OutputIntervals, rate: Intervals, lengths: np.ndarray) -> Sides:
    """For intervals of these `lengths`, if each holds one jump."""
    start, end, low, high = state
    unseen, noise = UNSEEN * (high - low), NOISE * (high - low)
    least, most = rate.low * lengths, rate.high * lengths
    # The most that the state can rise, and fall, without a jump.
    rise, fall = np.maximum(most, 0) + noise, np.maximum(-least, 0) + noise
    falls, rises = rise <= unseen, fall <= unseen
    from_low = falls & ((start - low <= unseen) | (end - low > rise))
    to_high = falls & ((high - end <= unseen) | (high - start > rise))
    from_high = rises & ((high - start <= unseen) | (high - end > fall))
    to_low = rises & ((end - low <= unseen) | (start - low > fall))
    proved = ~state.flat & (
        (np.maximum(high - start, end - low) > rise + unseen)
        | (np.maximum(start - low, high - end) > fall + unseen)
        | (end - start < least - unseen)
        | (end - start > most + unseen)
    )
    return Sides(
        np.where(from_low, -1, from_high).astype(np.int8),
        np.where(to_high, 1, -to_low.astype(np.int8)).astype(np.int8),
        proved,
        state.flat | ((falls | rises) & ~proved),
    )


def borrowed_sides(own: OutputIntervals, state: Intervals, sides: Sides) -> Sides:
    """The state's sides, on paths that rise and fall with it or always against it."""
    theirs, ours = state.heights(), own.heights()
    along, against = _disagree(theirs, ours), _disagree(theirs, 1 - ours)
    direction = np.sign(against.sum(-1, keepdims=True) - along.sum(-1, keepdims=True))
    # Outputs at one phase of a steady state fit either order, but only one in proportion.
    for sign, heights in ((1, ours), (-1, 1 - ours)):
        proportional = ~(np.abs(theirs - heights) > UNSEEN).any(axis=(0, -1))[..., None]
        direction = np.where((direction == 0) & proportional, sign, direction)
    follows = ((direction > 0) & ~along) | ((direction < 0) & ~against)
    follows &= ~state.flat | own.flat
    signs = (direction * follows).astype(np.int8)
    return Sides(
        sides.before * signs, sides.after * signs, sides.proved & follows, sides.smooth & follows
    )


def _disagree(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Where two sets of heights put the start, the end and the extremes in different orders."""
    gaps = [np.concatenate([own, 1 - own, own - own[::-1]]) for own in (first, second)]
    return ((np.maximum(*gaps) > UNSEEN) & (np.minimum(*gaps) < NOISE**2)).any(axis=0)


def rescaled(state: OutputIntervals, values: np.ndarray) -> Intervals | None:
    """The state's extremes on the scale of `values`, if on every path these are linear in it."""
    known = np.isfinite(state.end + values)
    count = np.maximum(known.sum(-1, keepdims=True), 1)
    means = [np.sum(v, -1, keepdims=True, where=known) / count for v in (state.end, values)]
    x, y = np.where(known, state.end - means[0], 0), np.where(known, values - means[1], 0)
    slope = np.nan_to_num((x * y).sum(-1, keepdims=True) / (x * x).sum(-1, keepdims=True))
    fits = np.abs(y - slope * x) <= NOISE * np.abs(y).max(-1, keepdims=True)
    # Two distinct points lie on a line whatever the function.
    least, most = x.min(-1, keepdims=True), x.max(-1, keepdims=True)
    third = np.minimum(x - least, most - x) > UNSEEN * (most - least) + NOISE * np.abs(means[0])
    if not (fits.all() and third.any()):
        return None
    ends = [means[1] + slope * (end - means[0]) for end in (state.low, state.high)]
    return OutputIntervals.of(values, np.minimum(*ends), np.maximum(*ends))
