"""Cutting and patching batches of draws."""

from collections.abc import Container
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


def patched(
    batch: Batch, positions: np.ndarray, redone: Batch, chosen: np.ndarray, records: Container[str]
) -> Batch:
    """The batch with the `chosen` draws of `redone`, which repeats those at `positions`.

    Its `records`, which are large and may lack rows, are changed in place.
    """
    if not chosen.any():
        return batch
    targets = positions[chosen]
    values = dict(batch.values)
    for name, old in batch.values.items():
        if isinstance(old, np.ndarray) and (new := redone.values.get(name)) is not None:
            copy = name not in records or not old.flags.writeable
            values[name] = merged = old.astype(np.result_type(old.dtype, new.dtype), copy=copy)
            rows = dense(new)[chosen]
            merged[targets] = rows[:, : old.shape[1]] if old.ndim > 1 else rows
    failures: list[Failure] = [
        *(f._replace(positions=np.setdiff1d(f.positions, targets)) for f in batch.failures),
        *(
            f._replace(positions=np.intersect1d(positions[f.positions], targets))
            for f in redone.failures
        ),
    ]
    return replace(batch, values=values, failures=tuple(failures))
