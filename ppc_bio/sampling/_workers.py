"""Calling one task many times: here, in threads, or on any executor."""

import operator
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from functools import cached_property
from itertools import batched, islice
from threading import Event
from typing import Any

from ._shipping import Calls, Shipment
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


class Workers[T]:
    """A task, and the threads or the `executor` that it runs on. Other processes get it once.

    Examples
    --------
    >>> from ppc_bio.sampling import Workers
    >>> Workers(pow, cores=2).results([(2, 3), (3, 2)])
    [8, 9]
    """

    def __init__(
        self, task: Callable[..., T], cores: int | None = None, executor: Executor | None = None
    ) -> None:
        if hasattr(executor, "get_executor"):
            executor = executor.get_executor()  # type: ignore[union-attr]
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(f"executor must be a concurrent.futures.Executor, got {executor!r}.")
        self._task, self._executor = task, executor
        self.count = _count(executor) if cores is None else positive_integer("cores", cores)

    @property
    def share_memory(self) -> bool:
        return self._executor is None or isinstance(self._executor, ThreadPoolExecutor)

    def results(self, calls: Sequence[tuple[Any, ...]]) -> list[T]:
        """`task(*arguments)` for each of the `calls`."""
        return list(self.map(calls, len(calls)))

    def map(
        self,
        calls: Iterable[tuple[Any, ...]],
        count: int,
        grouped: bool = False,
        waiting: Callable[[], None] = lambda: None,
    ) -> Generator[T, None, None]:
        """The results of `count` calls in order, with only a few in flight.

        `waiting` is called now and then meanwhile. For `grouped`, see `map_batches`.
        """
        task, executor = self._task, self._executor
        groups = _tapering(calls := iter(calls), count, self.count)
        if executor is None and min(self.count, count) <= 1:
            return (task(*arguments) for arguments in calls)
        if self.share_memory:
            own: Iterator[Any] = groups if grouped else batched(calls, 1)
            return _in_threads(task, own, self.count, executor, waiting)
        return _in_order(self._shipment.submit, groups, self.count, waiting)

    @cached_property
    def _shipment(self) -> Shipment:
        assert self._executor is not None
        return Shipment(self._task, self._executor, self.count)


def _count(executor: Any) -> int:
    # The Executor interface has no way to ask, so this knows the standard pools and Dask.
    if hasattr(executor, "_client"):
        return max(1, sum(executor._client.nthreads().values()))
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return getattr(executor, "_max_workers", None) or usable or 1


def _tapering(calls: Iterator[Any], count: int, workers: int) -> Iterator[Calls]:
    """Groups that shrink towards the end, so that the workers finish together."""
    while count:
        size = min(max(count // (8 * workers), 1), _MOST_PER_MESSAGE)
        yield list(islice(calls, size))
        count -= size


def _in_threads(
    task: Any, groups: Iterator[Any], workers: int, executor: Any, waiting: Callable[[], None]
) -> Generator[Any, None, None]:
    pool, stop = executor or ThreadPoolExecutor(workers, "ppc_bio"), Event()

    def run(group: Calls) -> list[Any]:
        token = abandoned.set(stop)
        try:
            return [task(*arguments) for arguments in group if not stop.is_set()]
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
) -> Generator[Any, None, None]:
    flying: deque[tuple[Calls, Future[Any]]] = deque()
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
