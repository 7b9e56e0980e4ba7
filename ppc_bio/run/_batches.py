"""Cutting and patching batches of draws."""

from dataclasses import replace

import numpy as np

from .._arrays import dense, rows_at
from .._contract import Batch, Failure


def cut(batch: Batch, start: int, stop: int) -> Batch:
    """Draws `start` to `stop` of a batch."""
    stop = min(stop, batch.size)
    if stop - start == batch.size:
        return batch
    failures = tuple(
        failure._replace(positions=at[(at >= 0) & (at < stop - start)])
        for failure in batch.failures
        for at in [failure.positions - start]
    )
    return Batch(stop - start, {k: v[start:stop] for k, v in batch.values.items()}, failures)


def picked(batch: Batch, positions: np.ndarray) -> Batch:
    """The draws of a batch at the sorted `positions`."""
    failures = tuple(
        failure._replace(positions=np.flatnonzero(np.isin(positions, failure.positions)))
        for failure in batch.failures
    )
    values = {name: rows_at(array, positions) for name, array in batch.values.items()}
    return Batch(len(positions), values, failures)


def patched(batch: Batch, positions: np.ndarray, redone: Batch, chosen: np.ndarray) -> Batch:
    """The batch with the `chosen` draws of `redone`, which repeats those at `positions`."""
    if not chosen.any():
        return batch
    targets = positions[chosen]
    values = dict(batch.values)
    for name, new in redone.values.items():
        old = batch.values[name]
        if isinstance(old, np.ndarray):
            values[name] = merged = old.astype(np.result_type(old.dtype, new.dtype))
            merged[targets] = dense(new)[chosen]
    failures: list[Failure] = [
        *(f._replace(positions=np.setdiff1d(f.positions, targets)) for f in batch.failures),
        *(
            f._replace(positions=np.intersect1d(positions[f.positions], targets))
            for f in redone.failures
        ),
    ]
    return replace(batch, values=values, failures=tuple(failures))
