"""How much more a target follows its regulators than it follows the rest."""

import math
from dataclasses import dataclass

import numpy as np

from .._arrays import nan_where
from .._kernel import kernel
from ._quantity import Quantity
from ._schema import Draws
from ._sparse_product import for_kernel
from .graph import GraphBlock
from .graph._indicators import read_indicators


@dataclass(frozen=True)
class LinkPairs:
    """Sources and genes of the candidate links, where -1 is a gene outside the model, and of a
    fixed set of reference pairs, with the candidate that each of those is, or -1."""

    links: GraphBlock
    activity: str
    candidates: np.ndarray
    references: np.ndarray


def pair_counts(pairs: LinkPairs, dim: str, draws: Draws) -> Quantity:
    ones, failed = read_indicators(draws, pairs.links)
    is_reference = np.zeros(len(pairs.candidates))
    is_reference[pairs.references[pairs.references[:, 2] >= 0, 2]] = 1
    counts = ones @ np.column_stack([pairs.candidates[:, 1] >= 0, is_reference])
    counts[:, 1] = len(pairs.references) - counts[:, 1]
    return Quantity(draws.schema.label(nan_where(failed, counts), [dim]))


def correlations(
    name: str, dims: tuple[str, ...], pairs: LinkPairs, dim: str, draws: Draws
) -> Quantity:
    variable, values = draws.schema.variables[name], draws.dense(name)
    values = values if variable.dims == dims else values.swapaxes(1, 2)
    ones, failed = read_indicators(draws, pairs.links)
    activity = draws.dense(pairs.activity)
    means = np.empty((draws.size, 2))
    # A few draws at a time, so that the standardised copies stay small.
    step = max(1, 200_000 // values[0].size)
    for first in range(0, draws.size, step):
        run = slice(first, first + step)
        with np.errstate(invalid="ignore", divide="ignore"):
            targets = np.log1p(values[run], dtype=float) if variable.discrete else values[run]
        _mean_correlations(
            _standardised(for_kernel(activity[run])),
            _standardised(for_kernel(targets)),
            ones.indptr[first:],
            ones.indices,
            pairs.candidates,
            pairs.references,
            means[run],
        )
    return Quantity(draws.schema.label(nan_where(failed, means), [dim]))


@kernel(nogil=True)
def _standardised(values: np.ndarray) -> np.ndarray:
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
def _mean_correlations(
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
