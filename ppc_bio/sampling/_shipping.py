"""Sending a task to other processes: pickled once, and unpickled once in each worker."""

import uuid
from collections.abc import Callable
from concurrent.futures import Executor, Future
from threading import Lock
from typing import Any

import cloudpickle
from cachetools import LRUCache

type Calls = list[tuple[Any, ...]]

# A task this small travels with every message. Otherwise a worker that lacks it says so.
_SMALL_TASK = 64 << 10

_received: LRUCache[str, Callable[..., Any]] = LRUCache(maxsize=4)
_lock = Lock()


class Shipment:
    """A task on its way to an executor. Each future gives a list of results, or None."""

    def __init__(self, task: Callable[..., Any], executor: Executor, workers: int) -> None:
        self._executor = executor
        self._token = uuid.uuid4().hex
        self._pickled = cloudpickle.dumps(task)
        self._first_messages = workers

    def submit(self, calls: Calls, asked: bool = False) -> Future[list[Any] | None]:
        enclose = asked or self._first_messages > 0 or len(self._pickled) < _SMALL_TASK
        self._first_messages -= 1
        return self._executor.submit(_run, self._token, self._pickled if enclose else None, calls)


def _run(token: str, pickled: bytes | None, calls: Calls) -> list[Any] | None:
    with _lock:
        task = _received.get(token)
        if task is None and pickled is not None:
            task = _received[token] = cloudpickle.loads(pickled)
    return None if task is None else [task(*arguments) for arguments in calls]
