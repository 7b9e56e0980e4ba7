"""Threads cannot be interrupted, so long loops ask whether their run has been abandoned."""

from concurrent.futures import CancelledError
from contextvars import ContextVar
from threading import Event

abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


def stop_if_abandoned() -> None:
    event = abandoned.get()
    if event is not None and event.is_set():
        raise CancelledError
