"""Keeping an object's `provenance` from the reader to the block that uses it."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

import msgspec
import pandas as pd

from ._contents import digest, provenance_of
from ._describing import Describer
from ._files import reading
from ._records import Provenance

TABLE_ATTRIBUTE = "ppc_bio_provenance"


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


def records_building[**P](constructor: Callable[P, None]) -> Callable[P, None]:
    """For an `__init__` that may be given rows of another object's table, as in `net.edges`."""

    @wraps(constructor)
    def recording(*args: P.args, **kwargs: P.kwargs) -> None:
        constructor(*args, **kwargs)
        for table in (*args, *kwargs.values()):
            if isinstance(table, pd.DataFrame) and TABLE_ATTRIBUTE in table.attrs:
                before = msgspec.json.decode(table.attrs[TABLE_ATTRIBUTE], type=Provenance)
                call = Describer().call(constructor, args, kwargs)
                built = replace(call, function=type(args[0]).__name__).text()
                change = f"{built} on its table of edges, which may have been edited"
                _set(args[0], replace(before, changes=(*before.changes, change)))

    return recording


def _set(holder: Any, provenance: Provenance) -> None:
    # An event table is frozen.
    object.__setattr__(holder, "provenance", replace(provenance, digest=digest(holder)))
    # pandas hands attributes on to selections from a table, and drops them where tables differ.
    if provenance.files and isinstance(table := getattr(holder, "edges", None), pd.DataFrame):
        table.attrs[TABLE_ATTRIBUTE] = msgspec.json.encode(provenance).decode()
