"""How the genes of a matrix vary over its samples: each on its own, and together."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ._membership import Membership
from ._quantity import Pair, Quantity
from ._schema import Draws
from ._sparse_product import LANES, apply_to_draws

# The most numbers that are worked on at once, unless a single draw has more.
_AT_ONCE = 1_000_000
# A gene that varies by less than this share of its value is constant but for round-off.
_ROUND_OFF = 1e-14

# From rows x over the genes to sums of x[i] x[j] over (row, kind of pair), with i ≠ j.
type PairSums = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class GeneMatrix:
    """The variable `name`, whose genes lie along `axis` of its two."""

    name: str
    axis: int
    discrete: bool

    def per_draw(self, draws: Draws, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply a function, which may write to them, to floats over (a few draws, sample, gene)."""
        values = np.moveaxis(draws.dense(self.name), self.axis + 1, -1)
        step = max(1, _AT_ONCE // (values.shape[1] * values.shape[2]))
        parts = (values[start : start + step] for start in range(0, max(len(values), 1), step))
        with np.errstate(all="ignore"):
            return np.concatenate([compute(part.astype(float, order="C")) for part in parts])

    def slope(self, draws: Draws) -> Quantity:
        return Quantity(draws.schema.label(self.per_draw(draws, _slope)))

    def correlation(self, draws: Draws) -> Quantity:
        return Quantity(draws.schema.label(self._correlations(draws, _all_pairs, 1)[:, 0]))

    def correlation_in_each(self, sets: Membership, draws: Draws) -> Quantity:
        means = self._correlations(draws, partial(_in_each, sets), len(sets.sizes))
        return Quantity(draws.schema.label(means, [sets.set_dim]))

    def correlation_by_sharing(self, sets: Membership, between: bool, draws: Draws) -> Quantity:
        compute = partial(self._correlations, draws, partial(_by_sharing, sets), sets.pairs.width)
        means = draws.memo(("sharing", self.name, sets.block), compute)
        return Quantity(draws.schema.label(means[:, int(between)]))

    def _correlations(self, draws: Draws, sums: PairSums, width: int) -> np.ndarray:
        """Over (draw, kind of pair), the mean correlation of the pairs whose genes both vary.

        Scaled to unit length, two genes have their correlation as their dot product over samples.
        """
        step = LANES * max(1, _AT_ONCE // (LANES * width))

        def summed(rows: np.ndarray) -> np.ndarray:
            starts = range(0, max(len(rows), 1), step)
            return np.concatenate([sums(rows[start : start + step]) for start in starts])

        def means(values: np.ndarray) -> np.ndarray:
            scaled, varies = _unit_length(np.log1p(values, out=values) if self.discrete else values)
            pairs, products = (
                summed(varies.astype(float)),
                summed(scaled.reshape(-1, values.shape[2])),
            )
            total = products.reshape(*values.shape[:2], pairs.shape[1]).sum(axis=1)
            return np.where(pairs > 0, total / pairs, np.nan).clip(-1, 1)

        return self.per_draw(draws, means)


def moments(values: np.ndarray) -> Pair:
    """The mean and the variance of each gene, from values over (draw, sample, gene)."""
    return values.mean(axis=1), np.square(_centred(values)).sum(axis=1) / (values.shape[1] - 1)


def _centred(values: np.ndarray) -> np.ndarray:
    # Taking off the first sample first leaves a constant gene at exactly 0.
    centred = values - values[:, :1]
    centred -= centred.mean(axis=1, keepdims=True)
    return centred


def _slope(counts: np.ndarray) -> np.ndarray:
    mean, variance = moments(counts)
    used = (mean > 0) & (variance > 0)
    x, y = np.log(np.where(used, mean, 1)), np.log(np.where(used, variance, 1))
    spread = x.max(axis=1, where=used, initial=-np.inf) > x.min(axis=1, where=used, initial=np.inf)
    x = used * (x - x.sum(axis=1, keepdims=True) / used.sum(axis=1, keepdims=True))
    slope = np.einsum("ij,ij->i", x, y) / np.einsum("ij,ij->i", x, x)
    return np.where(spread & np.isfinite(variance).all(axis=1), slope, np.nan)


def _unit_length(values: np.ndarray) -> Pair:
    """Each gene centred and scaled, 0 if it is constant and NaN if it failed; and which vary."""
    centred = _centred(values)
    # Dividing by the largest first keeps the squares from overflowing or vanishing.
    largest = np.maximum(centred.max(axis=1), -centred.min(axis=1))
    varies = ~(largest <= _ROUND_OFF * abs(values[:, 0]))
    centred /= np.where(varies, largest, np.inf)[:, None]
    centred /= np.sqrt(np.where(varies, np.einsum("ijk,ijk->ik", centred, centred), 1))[:, None]
    return centred, varies


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


def _all_pairs(rows: np.ndarray) -> np.ndarray:
    return (rows.sum(axis=1) ** 2 - _squares(rows))[:, None]


def _in_each(sets: Membership, rows: np.ndarray) -> np.ndarray:
    return apply_to_draws(sets.matrix, rows) ** 2 - apply_to_draws(sets.matrix, rows**2)


def _by_sharing(sets: Membership, rows: np.ndarray) -> np.ndarray:
    """Over the pairs that share a set, and the other pairs of genes that are both in some set."""
    sharing, annotated = sets.pairs.products(rows), rows.take(sets.pairs.groups.indices, axis=1)
    return np.column_stack([sharing - _squares(annotated), annotated.sum(axis=1) ** 2 - sharing])
