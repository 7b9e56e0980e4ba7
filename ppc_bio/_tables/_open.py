"""Opening a text file or a workbook's sheet in the same way."""

from collections.abc import Collection
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ._layout import find_layout
from ._rows import Lines
from ._source import FilePath, is_workbook, read_blocks
from ._workbook import read_sheets


class Opened(NamedTuple):
    """A file's name for messages, a copy of its top, and all its lines."""

    name: str
    top: str
    lines: Lines
    in_workbook: bool


def open_text(
    path: FilePath,
    encoding: str | None,
    sheet: str | None,
    known: Collection[str] = (),
    min_known: int = 1,
) -> Opened:
    """Open a file. Among a workbook's sheets, the one with a `known` header is chosen."""
    file = Path(path).expanduser()
    if in_workbook := is_workbook(file):
        name, text = _choose_sheet(file, read_sheets(file, sheet), known, min_known)
        blocks = iter([text])
    else:
        name, blocks = file.name, read_blocks(file, encoding)
    top = next(blocks, "")
    if not top.strip():
        raise ValueError(f"{name} is empty. Download or save the file again.")
    return Opened(name, top, Lines(chain([top], blocks)), in_workbook)


def _choose_sheet(
    file: Path, sheets: dict[str, str], known: Collection[str], min_known: int
) -> tuple[str, str]:
    if not sheets:
        return file.name, ""
    titles = [t for t in sheets if find_layout(sheets[t], known, min_known, "\t").header]
    titles = titles or [title for title in sheets if "\t" in sheets[title]] or list(sheets)
    if len(titles) > 1:
        raise ValueError(
            f"{file.name} has several sheets that could be the table: {titles}. "
            f"Choose one, as in sheet={titles[0]!r}."
        )
    return f"{file.name} (sheet {titles[0]!r})", sheets[titles[0]]
