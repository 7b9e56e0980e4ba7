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


class Transmission(BatchedGraph):
    """The effects that `transmit` describes."""

    accepts_sparse = True

    def draw_batch(self, inputs: list, batched: list[bool], size: int, rng: Any) -> list:
        links = inputs[0] if batched[0] else np.broadcast_to(inputs[0], (size, len(inputs[0])))
        links = sparse.csr_array(links)
        signed, unsigned, activity = (
            for_kernel(draws_first(inputs[at], batched[at])) for at in (1, 2, 3)
        )
        *tables, genes = inputs[4:]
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
    links: TensorVariable,
    sizes: list[TensorVariable],
    activity: TensorVariable,
    slot: np.ndarray,
    factor: np.ndarray,
    source: np.ndarray,
    gene: np.ndarray,
    genes: int,
) -> TensorVariable:
    """Candidate `r` adds `links[r] * factor[r] * sizes[slot[r]] * activity[..., source[r]]` to
    `gene[r]`, unless that is -1. `sizes` are two vectors, read as one."""
    tables = [
        slot,
        factor * (gene >= 0),
        source.astype(np.int64),
        np.maximum(gene, 0),
        np.int64(genes),
    ]
    inputs = [links, *sizes, activity, *map(pt.constant, tables)]
    inner = [pt.tensor(dtype=item.dtype, shape=(None,) * item.ndim) for item in inputs]
    on, signed, unsigned, level, slots, factors, sources, targets, width = inner
    weights = pt.switch(pt.eq(on, INVALID), np.nan, on) * factors
    terms = weights * pt.concatenate([signed, unsigned])[slots] * level[..., sources]
    # An absent link passes nothing on, not even a NaN.
    terms = pt.switch(pt.eq(on * factors, 0), 0, terms)
    total = pt.zeros((*tuple(level.shape)[:-1], width))[..., targets].inc(terms)
    total += pt.switch(pt.isnan(weights.sum() + signed.sum() + unsigned.sum()), np.nan, 0)
    return Transmission(inner, [total], inline=True)(*inputs)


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
        # Zero, or NaN if an input has failed, whether or not a drawn link uses it.
        base = 0.0 * strengths[starts[draw] : starts[draw + 1]].sum()
        base += 0.0 * (signed[draw % len(signed)].sum() + unsigned[draw % len(unsigned)].sum())
        for sample in range(samples):
            for column in range(len(levels)):
                levels[column, sample] = activity[draw % len(activity), sample, column]
        totals[:] = base
        for entry in range(starts[draw], starts[draw + 1]):
            link = drawn[entry]
            if slot[link] < split:
                size = signed[draw % len(signed), slot[link]]
            else:
                size = unsigned[draw % len(unsigned), slot[link] - split]
            if factor[link] == 0:
                continue
            weight = strengths[entry] * factor[link] * size
            into, level = totals[gene[link]], levels[source[link]]
            for sample in range(samples):
                into[sample] += weight * level[sample]
        for first in range(0, len(totals), 64):
            for sample in range(samples):
                for column in range(first, min(first + 64, len(totals))):
                    effects[draw, sample, column] = totals[column, sample]
