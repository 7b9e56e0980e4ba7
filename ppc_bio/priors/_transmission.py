"""The sum over drawn links, in time that follows the links drawn."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy import sparse

from .._kernel import kernel
from ..blocks._indicator_codes import INVALID
from ..blocks._sparse_product import for_kernel
from ._batch_ops import BatchedGraph, draws_first
from ._sparse_map import summed_into


class Transmission(BatchedGraph):
    """The effects that `transmit` describes."""

    accepts_sparse = True

    def draw_batch(self, inputs: list, batched: list[bool], size: int, rng: Any) -> list:
        links = sparse.csr_array(inputs[0] if batched[0] else inputs[0][None])
        signed, unsigned, activity = (
            for_kernel(draws_first(inputs[at], batched[at])) for at in (1, 2, 3)
        )
        *tables, _, genes = inputs[4:]
        flat = activity.reshape(len(activity), -1, activity.shape[-1])
        effects = np.empty((size, flat.shape[1], int(genes)))
        strengths = links.data.astype(float)
        _transmit(links.indptr, links.indices, strengths, signed, unsigned, flat, *tables, effects)
        # A NaN activity fails a draw only if a drawn link passes it on.
        failed = (
            np.isnan(effects.sum(axis=(1, 2))) if np.isnan(flat).any() else np.zeros(size, bool)
        )
        effects = effects.reshape(size, *activity.shape[1:-1], int(genes))
        return [effects, [(failed, "undefined activity")]]


def transmit(
    links: TensorVariable | None,
    sizes: list[TensorVariable],
    activity: TensorVariable,
    slot: np.ndarray,
    factor: np.ndarray,
    source: np.ndarray,
    gene: np.ndarray,
    genes: int,
) -> TensorVariable:
    """Candidate `r` adds `links[r] * factor[r] * sizes[slot[r]] * activity[..., source[r]]` to
    `gene[r]`, unless that is -1. `sizes` are two vectors, read as one. No `links` means all."""
    factor = factor * (gene >= 0)
    tables = [slot, factor, source.astype(np.int64), np.maximum(gene, 0), np.flatnonzero(factor)]
    present = pt.constant((factor != 0).astype(np.int8)) if links is None else links
    inputs = [present, *sizes, activity, *map(pt.constant, [*tables, np.int64(genes)])]
    inner = [item.type() for item in inputs]
    on, signed, unsigned, level, *columns, used, _ = inner
    slots, factors, sources, targets = (column[used] for column in columns)
    weights = factors * pt.concatenate([signed, unsigned])[slots]
    levels, inputs_total = level.T[sources], signed.sum() + unsigned.sum()
    if links is not None:
        weights *= on[used]
        # An absent link passes nothing on, not even a NaN.
        levels = pt.switch(pt.shape_padright(pt.eq(on[used], 0), level.ndim - 1), 0, levels)
        inputs_total += pt.switch(pt.eq(on, INVALID), np.nan, on).sum()
    total = summed_into(targets, pt.shape_padright(weights, level.ndim - 1) * levels, genes)
    total += pt.switch(pt.isnan(inputs_total), np.nan, 0)
    return Transmission(inner, [total], inline=True, on_unused_input="ignore")(*inputs)


@kernel(nogil=True)
def _transmit(
    starts: np.ndarray,
    drawn: np.ndarray,
    strengths: np.ndarray,
    signed: np.ndarray,
    unsigned: np.ndarray,
    activity: np.ndarray,
    slot: np.ndarray,
    factor: np.ndarray,
    source: np.ndarray,
    gene: np.ndarray,
    effects: np.ndarray,
) -> None:
    samples, split = effects.shape[1], signed.shape[1]
    # With samples innermost, one link is a few vector instructions.
    levels, totals = np.empty((activity.shape[2], samples)), np.empty((effects.shape[2], samples))
    for draw in range(len(effects)):
        row = draw % (len(starts) - 1)
        # Zero, or NaN if an input has failed, whether or not a drawn link uses it.
        base = 0.0 * strengths[starts[row] : starts[row + 1]].sum()
        base += 0.0 * (signed[draw % len(signed)].sum() + unsigned[draw % len(unsigned)].sum())
        for sample in range(samples):
            for column in range(len(levels)):
                levels[column, sample] = activity[draw % len(activity), sample, column]
        totals[:] = base
        for entry in range(starts[row], starts[row + 1]):
            link = drawn[entry]
            if factor[link] == 0:
                continue
            if slot[link] < split:
                size = signed[draw % len(signed), slot[link]]
            else:
                size = unsigned[draw % len(unsigned), slot[link] - split]
            weight = strengths[entry] * factor[link] * size
            into, level = totals[gene[link]], levels[source[link]]
            for sample in range(samples):
                into[sample] += weight * level[sample]
        for first in range(0, len(totals), 64):
            for sample in range(samples):
                for column in range(first, min(first + 64, len(totals))):
                    effects[draw, sample, column] = totals[column, sample]
