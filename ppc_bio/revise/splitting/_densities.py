"""Densities fitted to particles, from which moves and importance draws are proposed.

Each is fitted on some replicates and judged on others, and keeps only what helps there. Whatever
it does not keep, and every seed, stays standard normal. A `log_ratio` is to that distribution.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from ._event import Particles

REPLICATES = 20
_MOST_COLUMNS = 128
# The least rise in the mean log density, on held-out particles, for which a term is kept.
_LEAST_GAIN = 0.02
# Sets end sharply on one side and trail off on the other, which a close fit would seldom visit.
_WIDENING = 1.2
_LEAST_SCALE = 1e-7
_BIN_WIDTH, _BINS_EACH_SIDE = 0.5, 18
_LEAST_NORMAL_SHARE = 0.03
_EXTREME_SCALE = 5
# With this many columns, making normals is most of the work, and worth the wait for Numba.
_WIDE = 64


def _normals(rng: np.random.Generator, size: int, columns: int) -> np.ndarray:
    if columns < _WIDE:
        return rng.standard_normal((size, columns))
    from ._polar import fill_with_normals

    normals = np.empty((size, columns))
    fill_with_normals(rng.integers(2**64, dtype=np.uint64), normals.ravel())
    return normals


def in_first_half(replicate: np.ndarray) -> np.ndarray:
    return replicate < REPLICATES // 2


def other_halves(particles: Particles) -> list[Particles]:
    """What to fit for each half of the replicates. A fit to their own would bias the estimate."""
    first = in_first_half(particles.replicate)
    return [particles.at(~first), particles.at(first)]


def _folds(particles: Particles) -> tuple[np.ndarray, np.ndarray] | None:
    odd = np.unique(particles.replicate, return_inverse=True)[1] % 2 == 1
    enough = min(odd.sum(), (~odd).sum()) > 1
    return (particles.normals[odd], particles.normals[~odd]) if enough else None


def _best(gain: np.ndarray, is_seed: np.ndarray, least: float) -> np.ndarray:
    columns = np.flatnonzero(~is_seed & (gain > least))
    return columns[np.argsort(-gain[columns], kind="stable")[:_MOST_COLUMNS]]


def _gain_of_scale(variance: np.ndarray) -> np.ndarray:
    return (variance - 1 - np.log(variance)) / 2


@dataclass(frozen=True)
class Gaussian:
    """It has standard deviations `scales` along its orthonormal `axes`, and 1 across them."""

    mean: np.ndarray
    axes: np.ndarray
    scales: np.ndarray

    @classmethod
    def standard(cls, dimension: int) -> Self:
        return cls(np.zeros(dimension), np.zeros((dimension, 0)), np.zeros(0))

    @classmethod
    def fitted(cls, particles: Particles, is_seed: np.ndarray) -> Self:
        if is_seed.all() or (folds := _folds(particles)) is None:
            return cls.standard(len(is_seed))
        one, other = (fold.mean(axis=0) for fold in folds)
        mean = np.where(is_seed, 0, particles.normals.mean(axis=0))
        # The folds differ by noise alone, and noise in thousands of columns would add up.
        noise = np.mean((one - other) ** 2) / 4
        centred = particles.normals - mean
        mean *= mean**2 / (mean**2 + noise + _LEAST_SCALE**2) if len(mean) > _MOST_COLUMNS else 1
        variance = np.einsum("ij,ij->j", centred, centred) / len(centred) + _LEAST_SCALE**2
        columns = _best(_gain_of_scale(variance) + mean**2 / 2, is_seed, -np.inf)
        # Axes are sought among these columns, and along the rest of the mean.
        basis = np.zeros((len(mean), len(columns) + 1))
        basis[:, -1] = mean
        basis[columns] = np.eye(len(columns), len(columns) + 1)
        rest = np.linalg.norm(basis[:, -1])
        basis[:, -1] /= rest or 1
        basis = basis if rest else basis[:, :-1]
        seen, held_out = (np.atleast_2d(np.cov(fold @ basis, rowvar=False)) for fold in folds)
        axes = _principal_axes(seen, held_out, mean @ basis)
        variance = np.einsum("ik,ik->k", axes, held_out @ axes).clip(_LEAST_SCALE**2)
        kept = _gain_of_scale(variance) > _LEAST_GAIN
        scales = np.sqrt(variance[kept])
        scales = np.maximum(scales, np.minimum(_WIDENING * scales, 1))
        return cls(mean, basis @ axes[:, kept], scales)

    def deviations(self, rng: np.random.Generator, size: int) -> np.ndarray:
        noise = _normals(rng, size, len(self.mean))
        if len(self.scales):
            noise += (noise @ self.axes * (self.scales - 1)) @ self.axes.T
        return noise

    def draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        return self.mean + self.deviations(rng, size)

    def log_ratio(self, normals: np.ndarray) -> np.ndarray:
        along = normals @ self.axes - self.mean @ self.axes
        shift = normals @ self.mean - self.mean @ self.mean / 2
        return shift + along**2 @ (1 - self.scales**-2) / 2 - np.log(self.scales).sum()


def _principal_axes(seen: np.ndarray, held_out: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Those of the covariance, or else the mean's direction alone, where they are mostly noise."""
    choices = [np.linalg.eigh(seen)[1], mean[:, None] / (np.linalg.norm(mean) or 1)]

    def gain(axes: np.ndarray) -> float:
        variance = np.einsum("ik,ik->k", axes, held_out @ axes).clip(_LEAST_SCALE**2)
        return (_gain_of_scale(variance) - _LEAST_GAIN).clip(0).sum()

    return max(choices, key=gain) if mean.any() else choices[0]


# Bins run outwards from zero, first those above it and then those below.
_BEYOND = np.append(ndtr(-_BIN_WIDTH * np.arange(_BINS_EACH_SIDE)), 0)
_NORMAL_SHARES = np.tile(-np.diff(_BEYOND), 2)


def _bins(normals: np.ndarray) -> np.ndarray:
    outwards = np.minimum(np.abs(normals) / _BIN_WIDTH, _BINS_EACH_SIDE - 1).astype(np.int8)
    return outwards + (normals < 0) * np.int8(_BINS_EACH_SIDE)


def _shares(normals: np.ndarray) -> np.ndarray:
    """Over (column, bin)."""
    rows, columns, bins = *normals.shape, len(_NORMAL_SHARES)
    codes = _bins(normals) + bins * np.arange(columns)
    return np.bincount(codes.ravel(), minlength=columns * bins).reshape(columns, bins) / rows


def _with_normal(shares: np.ndarray) -> np.ndarray:
    return shares + _LEAST_NORMAL_SHARE * (_NORMAL_SHARES - shares)


@dataclass(frozen=True)
class Histograms:
    """Independent `columns`, with these `shares` in their bins and a normal's shape within each.

    It suits sets in which any few of many elements are extreme, which no Gaussian resembles.
    """

    dimension: int
    columns: np.ndarray
    shares: np.ndarray

    @classmethod
    def fitted(cls, particles: Particles, is_seed: np.ndarray) -> Self:
        if (folds := _folds(particles)) is None:
            return cls(len(is_seed), np.zeros(0, int), np.zeros((0, len(_NORMAL_SHARES))))
        one, other = map(_shares, folds)
        gains = [
            (held_out * np.log(_with_normal(seen) / _NORMAL_SHARES)).sum(axis=1)
            for seen, held_out in ((one, other), (other, one))
        ]
        columns = _best(np.maximum(*gains), is_seed, 0)
        return cls(len(is_seed), columns, _with_normal((one + other)[columns] / 2))

    def draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        normals = _normals(rng, size, self.dimension)
        counts = rng.multinomial(size, self.shares).ravel()
        in_order = np.resize(np.arange(len(_NORMAL_SHARES)), len(counts)).repeat(counts)
        bins = rng.permuted(in_order.reshape(len(self.columns), size), axis=1).T
        below, outwards = np.divmod(bins, _BINS_EACH_SIDE)
        beyond = _BEYOND[outwards] - rng.random(bins.shape) * _NORMAL_SHARES[bins]
        normals[:, self.columns] = ndtri(beyond) * (2 * below - 1)
        return normals

    def log_ratio(self, normals: np.ndarray) -> np.ndarray:
        table = np.log(self.shares / _NORMAL_SHARES)
        return table[np.arange(len(table)), _bins(normals[:, self.columns])].sum(axis=1)


@dataclass(frozen=True)
class Spread:
    """As far out as the particles lie, but in every direction, to find what they have missed."""

    scales: np.ndarray

    @classmethod
    def fitted(cls, particles: Particles, is_seed: np.ndarray) -> Self:
        normals = particles.normals[:, ~is_seed]
        return cls(np.where(is_seed, 1, np.sqrt(np.mean(normals**2)) if normals.size else 1.0))

    def draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        return rng.standard_normal((size, len(self.scales))) * self.scales

    def log_ratio(self, normals: np.ndarray) -> np.ndarray:
        return normals**2 @ (1 - self.scales**-2) / 2 - np.log(self.scales).sum()


@dataclass(frozen=True)
class OneExtreme:
    """The prior, with any one column far out, to find a heavy tail that the score hid."""

    dimension: int

    def draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        normals = rng.standard_normal((size, self.dimension))
        normals[np.arange(size), rng.integers(self.dimension, size=size)] *= _EXTREME_SCALE
        return normals

    def log_ratio(self, normals: np.ndarray) -> np.ndarray:
        ratios = np.exp(normals**2 * ((1 - _EXTREME_SCALE**-2) / 2))
        return np.log(ratios.mean(axis=1) / _EXTREME_SCALE)
