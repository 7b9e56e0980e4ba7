"""Files, compressed or not, as blocks of whole lines of text."""

import bz2
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from isal import igzip, isal_zlib

from .._disk import PathLike
from .._messages import first_few
from .._provenance import note_file

MAX_TEXT = 16 * 10**9
MAX_LINE = 4 * 10**6
MAX_EXPANSION = 200
# Small files may expand as much as they like.
EXPANSION_CHECKED_FROM = 32 * 2**20
BLOCK = 2**23

ENCODING_REMEDY = (
    "Save the file as UTF-8, or name its encoding, such as encoding='cp1252' or encoding='utf-16'."
)
_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": igzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
_ZIP = b"PK\x03\x04"
_CODEC_ERRORS = (zlib.error, isal_zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_DAMAGE: tuple[Any, ...] = (EOFError, OSError, RuntimeError, *_CODEC_ERRORS)


class _ShortReads(io.BufferedReader):
    """A file read in small pieces, so that its position shows how much has been decompressed."""

    def readinto(self, buffer: Any) -> int:
        return super().readinto(memoryview(buffer)[: 2**16])


def format_suffix(path: PathLike) -> str:
    """The extension that names a file's format, such as ".gmt" for "sets.GMT.gz"."""
    wrappers = {".gz", ".bz2", ".xz", ".zip", ".txt", ".xlsx", ".csv", ".tsv"}
    suffixes = Path(Path(path).name.lower()).suffixes
    return next((suffix for suffix in reversed(suffixes) if suffix not in wrappers), "")


def is_workbook(path: Path) -> bool:
    """Whether a file is an Excel workbook, whatever its extension."""
    with suppress(*_DAMAGE), zipfile.ZipFile(path) as archive:
        return "[Content_Types].xml" in archive.namelist()
    return False


def damaged(path: Path, error: Exception) -> ValueError:
    return ValueError(
        f"{path.name} is damaged or incomplete ({error}). Download or save the file again."
    )


def read_blocks(path: Path, encoding: str | None) -> Iterator[str]:
    """The text of a file in blocks that end with a line end."""
    blocks = _blocks(path, encoding or "utf-8-sig")
    # Reading ahead refuses a decompression bomb before any time goes into parsing it.
    return chain(iter(list(islice(blocks, EXPANSION_CHECKED_FROM // BLOCK + 1))), blocks)


def _blocks(path: Path, encoding: str) -> Iterator[str]:
    note_file(path)
    _check_size(path, path.stat().st_size, path.stat().st_size)
    with _ShortReads(io.FileIO(path)) as file:
        try:
            # Undecodable bytes become U+FFFD, which is an error only in cells that are used.
            with io.TextIOWrapper(_unpacked(file, path), encoding, errors="replace") as text:
                size = 0
                while block := text.read(BLOCK):
                    block += (rest := text.readline(MAX_LINE + 1))
                    _check_size(path, size := size + len(block), file.tell())
                    _check_text(path, block, len(rest))
                    yield block if block.endswith("\n") else block + "\n"
        except _DAMAGE as error:
            raise damaged(path, error) from error


def _unpacked(file: io.BufferedReader, path: Path) -> IO[bytes]:
    start = file.peek(8)
    for signature, decompress in _DECOMPRESSORS.items():
        if start.startswith(signature):
            return decompress(file)
    if not start.startswith(_ZIP):
        return file
    archive = zipfile.ZipFile(file)
    names = [n for n in archive.namelist() if not (n.endswith("/") or n.startswith("__MACOSX/"))]
    if len(names) != 1:
        raise ValueError(
            f"{path.name} holds {len(names)} files ({first_few(names, 3)}). Unpack the one to read."
        )
    return archive.open(names[0])


def _check_size(path: Path, size: int, stored: int) -> None:
    if size > MAX_TEXT:
        raise ValueError(
            f"{path.name} holds more than the limit of {MAX_TEXT / 1e9:g} GB of text. "
            "Use the file for one organism, or filter it first."
        )
    if size > max(EXPANSION_CHECKED_FROM, MAX_EXPANSION * stored):
        raise ValueError(
            f"{path.name} expands to more than the limit of {MAX_EXPANSION} times its size. "
            "If it is a real table, decompress it first."
        )


def _check_text(path: Path, block: str, last_line: int) -> None:
    if "\0" in block:
        raise ValueError(
            f"{path.name} holds NUL bytes: it is binary, or text in another encoding. "
            f"{ENCODING_REMEDY} Save an .xls or protected workbook as .xlsx or CSV."
        )
    if last_line > MAX_LINE:
        raise ValueError(
            f"{path.name} has a line longer than the limit of {MAX_LINE:,} characters. "
            "Expected a table with one row on each line."
        )
