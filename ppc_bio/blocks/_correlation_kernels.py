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
def pair_totals(
    sources: np.ndarray,
    genes: np.ndarray,
    starts: np.ndarray,
    keys: np.ndarray,
    references: np.ndarray,
) -> np.ndarray:
    """The summed |correlations|, then the counts, of each draw's links and its other references."""

    def strength(draw: int, key: int) -> float:
        source, gene = divmod(key, genes.shape[1])
        total = 0.0
        for sample in range(sources.shape[2]):
            total += sources[draw, source, sample] * genes[draw, gene, sample]
        return abs(total)

    totals, last_drawn = np.zeros((2, len(genes), 2)), np.full(len(references), -1)
    for draw in range(len(genes)):
        for key in keys[starts[draw] : starts[draw + 1]]:
            if key >= 0:
                totals[0, draw, 0] += strength(draw, key)
                totals[1, draw, 0] += 1
                at, size = 0, len(references)
                while size > 1:
                    at += (size >> 1) * (references[at + (size >> 1)] <= key)
                    size -= size >> 1
                if references[at] == key:
                    last_drawn[at] = draw
        for at in range(len(references)):
            if last_drawn[at] != draw:
                totals[0, draw, 1] += strength(draw, references[at])
                totals[1, draw, 1] += 1
    return totals
