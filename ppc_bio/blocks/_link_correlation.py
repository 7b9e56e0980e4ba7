"""How much more a target follows its regulators than it follows the rest."""

from dataclasses import dataclass

import numpy as np

from .._arrays import nan_where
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
    from ._correlation_kernels import mean_correlations, standardised  # Numba is slow to load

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
        mean_correlations(
            standardised(for_kernel(activity[run])),
            standardised(for_kernel(targets)),
            ones.indptr[first:],
            ones.indices,
            pairs.candidates,
            pairs.references,
            means[run],
        )
    return Quantity(draws.schema.label(nan_where(failed, means), [dim]))
