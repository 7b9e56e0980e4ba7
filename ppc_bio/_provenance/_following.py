"""Keeping an object's `provenance` from the reader to the block that uses it."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

from ._contents import digest, provenance_of
from ._describing import Describer
from ._files import reading
from ._records import Provenance


def records_reading[**P, T](reader: Callable[P, T]) -> Callable[P, T]:
    """Give the result of a reader the files that it opened, and the options it was given."""

    @wraps(reader)
    def recording(*args: P.args, **kwargs: P.kwargs) -> T:
        with reading() as files:
            result = reader(*args, **kwargs)
        call = Describer().call(reader, args, kwargs, files)
        _set(result, Provenance(tuple(files), call.text()))
        return result

    return recording


def records_change[**P, T](method: Callable[P, T]) -> Callable[P, T]:
    """For a method that returns a changed copy, which then says so wherever its file is named."""

    @wraps(method)
    def recording(*args: P.args, **kwargs: P.kwargs) -> T:
        before, result = provenance_of(args[0]), method(*args, **kwargs)
        if result is not args[0]:
            change = Describer().call(method, args, kwargs).text()
            _set(result, replace(before, changes=(*before.changes, change)))
        return result

    return recording


def _set(holder: Any, provenance: Provenance) -> None:
    # An event table is frozen.
    object.__setattr__(holder, "provenance", replace(provenance, digest=digest(holder)))
