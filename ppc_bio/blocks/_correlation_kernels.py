"""Numba loops for the correlations between regulators and their targets."""

import math

import numpy as np

from .._kernel import kernel


@kernel(nogil=True)
def standardised(values: np.ndarray) -> np.ndarray:
    """Each column centred and of unit length, as a row. A constant column becomes zeros."""
    draws, samples, columns = values.shape
    rows = np.empty((draws, columns, samples))
    for draw in range(draws):
        for column in range(columns):
            mean = length = 0.0
            for sample in range(samples):
                rows[draw, column, sample] = values[draw, sample, column] - values[draw, 0, column]
                mean += rows[draw, column, sample] / samples
            for sample in range(samples):
                length += (rows[draw, column, sample] - mean) ** 2
            factor = 0.0 if length == 0 else 1 / math.sqrt(length)
            for sample in range(samples):
                rows[draw, column, sample] = (rows[draw, column, sample] - mean) * factor
    return rows


@kernel(nogil=True, fastmath={"reassoc", "contract"})
def mean_correlations(
    sources: np.ndarray,
    genes: np.ndarray,
    starts: np.ndarray,
    drawn: np.ndarray,
    candidates: np.ndarray,
    references: np.ndarray,
    means: np.ndarray,
) -> None:
    def strength(draw: int, source: int, gene: int) -> float:
        total = 0.0
        for sample in range(sources.shape[2]):
            total += sources[draw, source, sample] * genes[draw, gene, sample]
        return abs(total)

    last_drawn = np.full(len(candidates), -1, np.int32)
    for draw in range(len(means)):
        total, count = 0.0, 0
        for link in drawn[starts[draw] : starts[draw + 1]]:
            last_drawn[link] = draw
            if candidates[link, 1] >= 0:
                total += strength(draw, candidates[link, 0], candidates[link, 1])
                count += 1
        means[draw, 0] = total / max(count, 1)
        total, count = 0.0, 0
        for pair in range(len(references)):
            if references[pair, 2] < 0 or last_drawn[references[pair, 2]] != draw:
                total += strength(draw, references[pair, 0], references[pair, 1])
                count += 1
        means[draw, 1] = total / max(count, 1)
