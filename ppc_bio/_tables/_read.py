"""Reading a file as a table, whole or in chunks."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa

from ._layout import SEPARATORS, Layout, find_layout, name_key
from ._open import open_text
from ._regular import parse_regular
from ._rows import COMMENT, SPACES, Lines, Row, block_rows, trimmed
from ._source import FilePath
from ._table import Table

MAX_COLUMNS = 16_384
MAX_PADDING = 20


def read_table(
    path: FilePath,
    known: Collection[str] = (),
    *,
    min_known: int = 1,
    comment: str | None = None,
    full_rows: bool = False,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a text table, compressed or not, or a sheet of a workbook.

    The header is the line near the top with the most `known` column names, and at least
    `min_known`. Empty rows, repeats of the header and rows that start with "#" are left out,
    as are rows whose first cell starts with a match of the regular expression `comment`.
    A row of text that ends early is filled with empty cells, or with `full_rows` refused.
    """
    chunks = read_chunks(
        path,
        known,
        min_known=min_known,
        comment=comment,
        full_rows=full_rows,
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
    )
    return Table.concat(list(chunks))


def read_chunks(
    path: FilePath,
    known: Collection[str] = (),
    *,
    min_known: int = 1,
    comment: str | None = None,
    full_rows: bool = False,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    screen: tuple[str, int] | None = None,
) -> Iterator[Table]:
    """Like `read_table`, a few megabytes at a time. The first chunk has columns but no rows.

    `screen` names a column and a whole number below which rows are not wanted. Those that are
    cheap to spot are left out and counted in `Table.screened`; the caller filters the rest.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    name, top, lines, in_workbook = open_text(path, encoding, sheet, known, min_known)
    layout = find_layout(top, known, min_known, ("\t",) if in_workbook else SEPARATORS)
    names = _column_names(layout, known, name)
    above = [line.strip(" \t\n,;") for line in islice(lines, layout.skip)]
    titles = above if layout.header is None else above[:-1]
    empty = Table(
        name,
        pa.table({column: pa.array([], pa.string()) for column in names if column}),
        np.arange(0),
        has_header=layout.header is not None,
        separator=layout.separator,
        decimal=decimal,
        skipped=tuple(title for title in titles if title and not title.startswith(("#", "sep="))),
        unit="row" if in_workbook else "line",
    )
    floor = screen[1] if screen and names and name_key(names[-1]) == name_key(screen[0]) else None
    named = [position for position, column in enumerate(names) if column]
    yield empty
    while not lines.finished():
        cells, numbers, screened = _next_rows(
            lines, layout, comment, full_rows and not in_workbook, floor, name
        )
        cells = cells.select(named).rename_columns(empty.columns)
        yield replace(empty, cells=cells, lines=numbers, screened=screened)


def _column_names(layout: Layout, known: Collection[str], name: str) -> list[str]:
    """A distinct name for each column, or "" for one that the header leaves unnamed."""
    if layout.width > MAX_COLUMNS:
        raise ValueError(f"{name} has {layout.width:,} columns; the limit is {MAX_COLUMNS:,}.")
    if layout.header is None:
        return [str(position) for position in range(layout.width)]
    needed = {name_key(column) for column in known}
    names, seen = [], Counter[str]()
    for column in layout.header:
        if column and seen[column] and name_key(column) in needed:
            raise ValueError(f"{name} has two columns named {column!r}. Rename or remove one.")
        distinct = column
        while column and seen[distinct]:
            seen[column] += 1
            distinct = f"{column} ({seen[column]})"
        seen[distinct] += 1
        names.append(distinct)
    return names


def _next_rows(
    lines: Lines, layout: Layout, comment: str | None, full_rows: bool, floor: int | None, name: str
) -> tuple[pa.Table, np.ndarray, int]:
    """The rows of the next block, their line numbers, and how many were screened out."""
    block = lines.take_block()
    if comment is None and (regular := parse_regular(block, layout, floor)):
        cells, positions, count = regular
        start, lines.count = lines.count + 1, lines.count + count
        return cells, start + positions, count - len(positions)
    lines.put_back(block)
    rows = [
        r
        for r in block_rows(lines, layout.separator, name)
        if _is_data(trimmed(r.cells), layout, comment)
    ]
    if len(rows) * layout.width > max(10**6, MAX_PADDING * len(block)):
        raise ValueError(
            f"The rows of {name} fill almost none of its {layout.width:,} columns, past the limit "
            f"of {MAX_PADDING} cells for each character. Remove the unused columns."
        )
    for row in rows:
        _check_width(row, layout, full_rows, name)
    columns = {
        str(at): pa.array([c[at] if at < len(c) else "" for _, c in rows], pa.string())
        for at in range(layout.width)
    }
    return pa.table(columns), np.array([row.line for row in rows], int), 0


def _is_data(cells: list[str], layout: Layout, comment: str | None) -> bool:
    if not cells or cells == layout.header or COMMENT.match(cells[0]):
        return False
    return comment is None or not re.match(comment, cells[0])


def _check_width(row: Row, layout: Layout, full_rows: bool, name: str) -> None:
    count = len(trimmed(row.cells))
    if count > layout.width:
        remedy = "Name every column, and put quotes around a cell that holds the separator."
    elif count < layout.width and layout.separator == SPACES:
        remedy = "Spaces cannot show which cell is empty: write '.' in it."
    elif len(row.cells) < layout.width and full_rows:
        remedy = "Complete the row, with '.' or nothing between separators for an empty cell."
    else:
        return
    raise ValueError(
        f"Line {row.line} of {name} has {count} cells, but the table has {layout.width} "
        f"columns: {row.cells[:8]}. {remedy}"
    )
