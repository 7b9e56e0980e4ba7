"""How much more a target follows its regulators than it follows the rest."""

import numpy as np

from .._arrays import nan_where
from ._link_pairs import LinkPairs
from ._quantity import Quantity
from ._schema import Draws
from ._sparse_product import for_kernel

# A few draws at a time, so that their links and their standardised copies stay small.
_VALUES_AT_ONCE = 200_000


def pair_counts(pairs: LinkPairs, dim: str, draws: Draws) -> Quantity:
    from ._correlation_kernels import pair_totals  # Numba is slow to load

    counts = np.empty((draws.size, 2))
    for run, starts, keys in pairs.drawn(draws, _VALUES_AT_ONCE // pairs.genes):
        nothing = np.empty((len(starts) - 1, pairs.genes, 0))
        counts[run] = pair_totals(nothing, nothing, starts, keys, pairs.references)[1]
    return Quantity(draws.schema.label(nan_where(pairs.failed(draws), counts), [dim]))


def correlations(
    name: str, dims: tuple[str, ...], pairs: LinkPairs, dim: str, draws: Draws
) -> Quantity:
    """Over every entry of the leading dimensions."""
    from ._correlation_kernels import pair_totals, standardised

    variable, activity = draws.schema.variables[name], draws.dense(pairs.activity)
    values = draws.dense(name).transpose(0, *(1 + variable.dims.index(each) for each in dims))
    means = np.empty((draws.size, 2))
    for run, starts, keys in pairs.drawn(draws, _VALUES_AT_ONCE // values[0].size):
        with np.errstate(invalid="ignore", divide="ignore"):
            targets = np.log1p(values[run], dtype=float) if variable.discrete else values[run]
        sources, genes = (
            standardised(for_kernel(each.reshape(len(each), -1, each.shape[-1])))
            for each in (activity[run], targets)
        )
        totals, counts = pair_totals(sources, genes, starts, keys, pairs.references)
        means[run] = totals / np.maximum(counts, 1)
    return Quantity(draws.schema.label(nan_where(pairs.failed(draws), means), [dim]))
