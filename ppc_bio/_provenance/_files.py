"""Collecting the names and checksums of the files that a reader opens."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path, PureWindowsPath

from ._records import SourceFile

_OPENED: ContextVar[dict[Path, tuple[int, int]] | None] = ContextVar("opened", default=None)


def file_name(path: str | os.PathLike) -> str:
    """Without folders, and without the query that a download may have left in the name."""
    return PureWindowsPath(os.fsdecode(path).partition("?")[0]).name


def note_file(path: Path) -> None:
    """Called wherever a user's file is opened."""
    if (opened := _OPENED.get()) is not None and path not in opened:
        opened[path] = _stamp(path)


@contextmanager
def reading() -> Iterator[list[SourceFile]]:
    """A list that holds, once the block has ended, each file that was opened inside it."""
    opened: dict[Path, tuple[int, int]] = {}
    files: list[SourceFile] = []
    token = _OPENED.set(opened)
    try:
        yield files
    finally:
        _OPENED.reset(token)
    # Only now, so that a file which is refused is refused at once.
    for path, stamp in opened.items():
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        if _stamp(path) != stamp:
            raise ValueError(f"{path.name} changed while it was read. Read it again.")
        files.append(SourceFile(file_name(path), checksum, stamp[0]))


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
