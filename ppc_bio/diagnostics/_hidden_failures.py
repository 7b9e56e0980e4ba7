"""Failures that may hide behind a number: in a function, or in draws without their model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._arrays import dense, draws_with_nan, nan_where, per_draw_any
from .._contract import Batch, Failure, is_part
from ..blocks import Draws, Schema
from ._catalogue import Catalogue
from ._failures import COUNT_OVERFLOW, NAN_VALUE, FailureLog

OVERFLOWED = np.iinfo(np.int64).min


def hidden_failures(
    draws: Draws, catalogue: Catalogue, reads: Sequence[str], audited: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The draws that cannot pass a check on `reads`, and those that cannot violate it either.

    Without an audit any failure may have gone into it. That shows in a variable that holds a NaN,
    whose other elements then stand. In any other variable it may have become an ordinary number.
    """
    failed, untraceable = np.zeros((2, draws.size), bool)
    for name in reads:
        failed |= draws_with_nan(catalogue.quantity(draws, name).values.values)
    if not audited:
        anywhere = draws.memo("failed", lambda: FailureLog(draws).failed)
        failed |= anywhere
        for name in reads:
            untraceable |= anywhere & ~draws_with_nan(draws.raw(catalogue.variable_behind(name)))
    return failed, untraceable


def with_nan_listed(schema: Schema, batch: Batch) -> Batch:
    """The batch with a failure for each draw that holds a NaN which nothing else accounts for."""
    failures, known = list(batch.failures), FailureLog(Draws(schema, batch)).failed
    for name, values in batch.values.items():
        if not is_part(name) and (undefined := draws_with_nan(values) & ~known).any():
            failures.append(Failure(np.flatnonzero(undefined), name, NAN_VALUE))
    return replace(batch, failures=tuple(failures))


def with_failures_exposed(schema: Schema, batch: Batch) -> Batch:
    """Mark as failed what another sampler may have passed off as ordinary numbers.

    Stock PyMC returns 0 for a count whose rate failed, and false for a comparison with NaN.
    Integers cannot show a failure, so those of a draw that holds any are left out of summaries.
    """
    batch = with_nan_listed(schema, batch)
    integers = {
        name: dense(values)
        for name, values in batch.values.items()
        if not is_part(name) and values.dtype.kind != "f"
    }
    overflows = [
        Failure(np.flatnonzero(per_draw_any(values == OVERFLOWED)), name, COUNT_OVERFLOW)
        for name, values in integers.items()
        if values.dtype == np.int64
    ]
    draws = Draws(schema, replace(batch, failures=(*batch.failures, *overflows)))
    suspects = dict.fromkeys(integers, FailureLog(draws).failed)
    # Blocks say for themselves which of their draws failed.
    for block in schema.drawn_blocks:
        if block.name in integers:
            suspects[block.name] = np.zeros(batch.size, bool)
            for failure in block.failures(draws):
                suspects[block.name][failure.positions] = True
    changed = {name: nan_where(at, integers[name]) for name, at in suspects.items() if at.any()}
    return replace(draws.batch, values={**batch.values, **changed})
