"""Running a task on every batch: here, in threads, or on any executor."""

import operator
import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import batched, islice
from threading import Event
from typing import Any

from ._progress import ProgressBar
from ._shipping import Batches, Shipment
from ._stopping import abandoned

# A message to another process costs about as much as a batch, so long runs send several in one.
_MOST_PER_MESSAGE = 8
_POLL_SECONDS = 0.2


def positive_integer(name: str, value: Any) -> int:
    try:
        whole = (
            int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
        )
    except TypeError:
        whole = 0
    if whole < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, got {value!r}.")
    return whole


def map_batches[T](
    task: Callable[[int, int], T],
    draws: int,
    batch_size: int,
    *,
    cores: int | None = None,
    executor: Executor | None = None,
    progressbar: bool = True,
    grouped: bool = False,
) -> Generator[T, None, None]:
    """Yield `task(index, size)` for each batch in order, with only a few in flight.

    Closing the iterator, or an interrupt, cancels the batches that have not finished.

    Parameters
    ----------
    task : callable
        For an executor in other processes it is sent with cloudpickle.
    draws, batch_size : int
        Every batch but the last has `batch_size` draws.
    cores : int, optional
        The number of threads, by default one for each core. With an executor, its workers.
    executor : concurrent.futures.Executor, optional
        It is left running. A Dask client also serves.
    progressbar : bool
        Show a bar once the run has lasted a second.
    grouped : bool
        In a long run, give a thread several batches at a time, as another process always gets.
        It suits a caller that will take every result, where the results are small.

    Examples
    --------
    >>> from ppc_bio.sampling import map_batches
    >>> list(map_batches(lambda index, size: size, 25, 10))
    [10, 10, 5]
    """
    draws = positive_integer("draws", draws)
    if hasattr(executor, "get_executor"):
        executor = executor.get_executor()  # type: ignore[union-attr]
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor, got {executor!r}.")
    workers = _workers(executor) if cores is None else positive_integer("cores", cores)
    bar = ProgressBar(draws, progressbar)
    return _results(task, draws, batch_size, workers, executor, bar, grouped)


def _workers(executor: Any) -> int:
    # The Executor interface has no way to ask, so this knows the standard pools and Dask.
    if hasattr(executor, "_client"):
        return max(1, sum(executor._client.nthreads().values()))
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return getattr(executor, "_max_workers", None) or usable or 1


def _results(
    task: Any,
    draws: int,
    batch_size: int,
    workers: int,
    executor: Any,
    bar: ProgressBar,
    grouped: bool,
) -> Generator[Any, None, None]:
    starts = range(0, draws, batch_size)
    batches = ((index, min(batch_size, draws - start)) for index, start in enumerate(starts))
    groups: Iterator[Any] = _tapering(batches, len(starts), workers)
    done = 0
    if executor is None and min(workers, len(starts)) == 1:
        results: Any = (task(index, size) for index, size in batches)
    elif executor is None or isinstance(executor, ThreadPoolExecutor):
        groups = groups if grouped else batched(batches, 1)
        results = _in_threads(task, groups, workers, executor, lambda: bar.show(done))
    else:
        submit = Shipment(task, executor, workers).submit
        results = _in_order(submit, groups, workers, lambda: bar.show(done))
    try:
        with closing(results):
            for result in results:
                done = min(done + batch_size, draws)
                bar.show(done)
                yield result
    finally:
        bar.close(done)


def _tapering(batches: Iterator[Any], count: int, workers: int) -> Iterator[Batches]:
    """Groups that shrink towards the end, so that the workers finish together."""
    while count:
        size = min(max(count // (8 * workers), 1), _MOST_PER_MESSAGE)
        yield list(islice(batches, size))
        count -= size


def _in_threads(
    task: Any, groups: Iterator[Any], workers: int, executor: Any, waiting: Callable[[], None]
) -> Iterator[Any]:
    pool, stop = executor or ThreadPoolExecutor(workers, "ppc_bio"), Event()

    def run(group: Batches) -> list[Any]:
        token = abandoned.set(stop)
        try:
            return [task(index, size) for index, size in group if not stop.is_set()]
        finally:
            abandoned.reset(token)

    try:
        yield from _in_order(lambda x: pool.submit(run, x), groups, workers, waiting)
    finally:
        stop.set()
        if executor is None:
            pool.shutdown(wait=False, cancel_futures=True)


def _in_order(
    submit: Callable[..., Future[Any]], groups: Iterator[Any], workers: int, waiting: Any
) -> Iterator[Any]:
    flying: deque[tuple[Batches, Future[Any]]] = deque()
    try:
        while True:
            for group in islice(groups, 2 * workers + 1 - len(flying)):
                flying.append((group, submit(group)))
            if not flying:
                return
            group, future = flying[0]
            while not wait([future], _POLL_SECONDS).done and not future.cancelled():
                waiting()
            if (results := future.result()) is None:
                flying[0] = (group, submit(group, asked=True))
                continue
            flying.popleft()
            yield from results
    finally:
        for _, future in flying:
            future.cancel()
