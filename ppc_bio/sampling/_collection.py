"""Every draw of a run, gathered in memory."""

import math
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from .._contract import Batch, Failure
from ._batches import map_batches
from ._sampler import BareSampler
from ._values import dense
from ._workers import positive_integer

# Where a container's limit is kept, under the two versions of control groups.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def collect(
    sampler: BareSampler,
    draws: int,
    seed: int,
    *,
    cores: int | None = None,
    executor: Executor | None = None,
    progressbar: bool = True,
) -> Batch:
    """All the draws of a run as one batch of dense arrays, refused at once if they cannot fit.

    Examples
    --------
    >>> import pymc as pm
    >>> from ppc_bio.sampling import Sampler, collect
    >>> with pm.Model() as model:
    ...     x = pm.Normal("x")
    >>> collect(Sampler(model), 100, seed=1).values["x"].shape
    (100,)
    """
    draws = positive_integer("draws", draws)
    _refuse_if_too_large(sampler, draws)
    store = _Store(sampler, draws)
    step = sampler.batch_size

    def draw_and_store(index: int, size: int) -> Batch:
        start = index * step
        return store.write(start, sampler.draw(seed, index, size, store.room(start, size)))

    task = draw_and_store if executor is None else partial(sampler.draw, seed)
    batches = map_batches(
        task,
        draws,
        step,
        cores=cores,
        executor=executor,
        progressbar=progressbar,
        grouped=executor is None,  # Threads then seldom wait for the same page of the store.
    )
    failures: dict[tuple[str, str], list[np.ndarray]] = {}
    proposals = 0
    for index, batch in enumerate(batches):
        if executor is not None:
            store.write(index * step, batch)
        proposals += batch.proposals
        for positions, variable, reason in batch.failures:
            failures.setdefault((variable, reason), []).append(positions + index * step)
    found = tuple(Failure(np.concatenate(parts), *key) for key, parts in failures.items())
    return Batch(draws, store.finish(), found, proposals)


class _Store:
    """Arrays that threads fill side by side. Failures of integers are put in at the end."""

    def __init__(self, sampler: BareSampler, draws: int) -> None:
        self.arrays = {
            name: np.empty((draws, *shape), sampler.dtypes[name])
            for name, shape in sampler.shapes.items()
        }
        self._failed: list[tuple[str, slice, np.ndarray]] = []

    def room(self, start: int, size: int) -> dict[str, np.ndarray]:
        """A batch's rows of floats. Through `data` each is its views' base, as if made afresh."""
        return {
            name: np.asarray(array[start : start + size].data)
            for name, array in self.arrays.items()
            if array.dtype == float
        }

    def write(self, start: int, batch: Batch) -> Batch:
        rows = slice(start, start + batch.size)
        for name, stored in batch.values.items():
            values, target = dense(stored), self.arrays[name]
            if values.dtype.kind == "f" and target.dtype.kind != "f":
                failed = np.isnan(values)
                if failed.any():
                    self._failed.append((name, rows, failed))
                    values = np.where(failed, 0, values)
            target[rows] = values  # NumPy copies nothing if they were made in place.
        return replace(batch, values={})

    def finish(self) -> dict[str, np.ndarray]:
        for name, rows, failed in self._failed:
            self.arrays[name] = self.arrays[name].astype(float, copy=False)
            self.arrays[name][rows][failed] = np.nan
        return self.arrays


def _available_bytes() -> int:
    limits = [psutil.virtual_memory().available]
    for path in map(Path, _CONTAINER_LIMITS):
        if path.exists() and (text := path.read_text().strip()).isdigit():
            limits.append(int(text) - psutil.Process().memory_info().rss)
    return min(limits)


def _refuse_if_too_large(sampler: BareSampler, draws: int) -> None:
    sizes = {
        name: draws * math.prod(shape) * np.dtype(sampler.dtypes[name]).itemsize
        for name, shape in sampler.shapes.items()
    }
    # The labels of the draws take room too.
    needed, available = sum(sizes.values()) + 16 * draws, _available_bytes()
    if needed > available:
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:3]
        listed = ", ".join(f"{name!r} {sizes[name] / 1e9:,.1f} GB" for name in largest)
        raise MemoryError(
            f"{draws:,} draws need {needed / 1e9:,.1f} GB ({listed}), and {available / 1e9:,.1f} "
            "GB of memory is available. Ask for fewer draws or fewer var_names, or use "
            "ppc_bio.check, which counts over any number of draws in bounded memory."
        )
