"""Finding the failures in draws that came without their model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .._contract import Batch, Failure, is_part
from . import structure
from ._batches import dense, draws_with_nan, per_draw_any
from ._draws import Draws, Layout
from ._failures import COUNT_OVERFLOW, FailureLog, solved_blocks, unsolved

OVERFLOWED = np.iinfo(np.int64).min


def with_nan_listed(layout: Layout, batch: Batch) -> Batch:
    """The batch with a failure for each draw that holds a NaN which nothing else accounts for."""
    draws = Draws(layout, batch)
    failures, solved = [*batch.failures, *structure.failures(draws)], unsolved(draws)
    for name, values in batch.values.items():
        if not is_part(name) and (undefined := draws_with_nan(values) & ~solved).any():
            failures.append(Failure(np.flatnonzero(undefined), name, "the value is NaN"))
    return replace(batch, failures=tuple(failures))


def distrusted(layout: Layout, batch: Batch) -> Batch:
    """Mark as failed what another sampler may have passed off as ordinary numbers.

    Stock PyMC returns 0 for a count whose rate failed, and false for a comparison with NaN.
    Without the model nothing says what follows from a failure, so all that is discrete in that
    draw is suspect.
    """
    batch = with_nan_listed(layout, batch)
    own = {name: dense(values) for name, values in batch.values.items() if not is_part(name)}
    overflows = [
        Failure(np.flatnonzero(per_draw_any(values == OVERFLOWED)), name, COUNT_OVERFLOW)
        for name, values in own.items()
        if values.dtype == np.int64
    ]
    batch = replace(batch, failures=(*batch.failures, *overflows))
    damaged = FailureLog(Draws(layout, batch)).failed
    if not damaged.any():
        return batch
    suspects = {name: damaged & _is_discrete(values) for name, values in own.items()}
    # Blocks say for themselves which of their draws failed.
    for block in layout.blocks:
        suspects.pop(block.name, None)
    for block in solved_blocks(layout):
        for name in [*block.details["states"], *block.details["outputs"]]:
            suspects.pop(name, None)
    for failure in structure.failures(Draws(layout, batch)):
        if own[failure.variable].dtype.kind != "f":
            suspects.setdefault(failure.variable, np.zeros(batch.size, bool))
            suspects[failure.variable][failure.positions] = True
    changed = {
        name: np.where(suspect.reshape(-1, *[1] * (own[name].ndim - 1)), np.nan, own[name])
        for name, suspect in suspects.items()
        if suspect.any()
    }
    return replace(batch, values={**batch.values, **changed})


def _is_discrete(values: np.ndarray) -> np.ndarray | bool:
    """For each draw, whether it is of integers, or of floats that another draw repeats exactly."""
    if values.dtype.kind != "f":
        return True
    rows = values.reshape(len(values), -1)
    repeated = pd.Series([row.tobytes() for row in rows]).duplicated(keep=False).to_numpy()
    return repeated & ~per_draw_any(np.isnan(rows))
