"""Reading a file as a table, whole or in chunks, or as rows of any length."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ._layout import SEPARATORS, Layout, find_layout, name_key, sample_lines
from ._rows import COMMENT, SPACES, Lines, Row, split_line, split_rows
from ._source import FilePath, is_workbook, read_blocks
from ._table import Table
from ._workbook import read_sheets

MAX_COLUMNS = 16_384


def read_table(
    path: FilePath,
    known: Collection[str] = (),
    *,
    min_known: int = 1,
    comment: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a text table, compressed or not, or a sheet of a workbook.

    The header is the line near the top with the most `known` column names, and at least
    `min_known`. Empty rows, repeats of the header and rows that start with "#" are left out,
    as are rows whose first cell starts with a match of the regular expression `comment`.
    """
    chunks = read_chunks(
        path,
        known,
        min_known=min_known,
        comment=comment,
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
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Iterator[Table]:
    """Like `read_table`, a few megabytes at a time. There is always a first chunk."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    name, first, rest, in_workbook = _open(path, known, min_known, encoding, sheet)
    layout = find_layout(first, known, min_known, ("\t",) if in_workbook else SEPARATORS)
    names = _column_names(layout, known, name)
    lines = Lines(chain([first], rest))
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
    if not (block := lines.take_block() or lines.take_block()):
        yield empty
    while block:
        if comment is None and (cells := _parse_regular(block, layout)) is not None:
            numbers = lines.count + 1 + np.arange(len(cells))
            lines.count += len(cells)
        else:
            lines.put_back(block)
            cells, numbers = _parse_rows(lines, layout, comment, name)
        named = [position for position, column in enumerate(names) if column]
        yield replace(empty, cells=cells.select(named).rename_columns(empty.columns), lines=numbers)
        block = lines.take_block()


def read_rows(
    path: FilePath,
    separators: Sequence[str],
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> tuple[str, list[Row]]:
    """The name of a file whose rows differ in length, and its rows, comments included.

    Tabs separate if there are any, and else the one of `separators` that splits most lines.
    """
    name, first, rest, in_workbook = _open(path, (), 1, encoding, sheet)
    sample = [line for _, line in sample_lines(first)]
    separator = max(
        separators, key=lambda mark: sum(len(split_line(line, mark)) > 2 for line in sample)
    )
    if in_workbook or any("\t" in line.strip() for line in sample):
        separator = "\t"
    rows = split_rows(Lines(chain([first], rest)), separator, name)
    return name, [row for row in rows if row.cells and row.cells[0] != "sep="]


def _open(
    path: FilePath, known: Collection[str], min_known: int, encoding: str | None, sheet: str | None
) -> tuple[str, str, Iterator[str], bool]:
    """A file's name for messages, its first block, the others, and whether it is a workbook."""
    file = Path(path).expanduser()
    if in_workbook := is_workbook(file):
        name, text = _choose_sheet(file, read_sheets(file, sheet), known, min_known)
        blocks = iter([text])
    else:
        name, blocks = file.name, read_blocks(file, encoding)
    first = next(blocks, "")
    if not first.strip():
        raise ValueError(f"{name} is empty. Download or save the file again.")
    return name, first, blocks, in_workbook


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


def _parse_regular(block: str, layout: Layout) -> pa.Table | None:
    """A block parsed by Arrow, or None unless each of its lines is one full row of data."""
    data = block.encode()
    quoted = b'"' in data
    if not layout.width or (layout.separator == SPACES and b"\t" in data):
        return None
    if quoted and (data.count(b'"') % 2 or b' "' in data):
        return None
    names = [str(position) for position in range(layout.width)]
    try:
        cells = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**30),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator, quote_char=quoted and '"', ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if quoted and (len(cells) != data.count(b"\n") or cells[-1][-1].as_py().endswith("\n")):
        return None
    # Cells that are empty or start with a space or "#" sort before "$".
    suspects = [pc.less(cells[0], "$")]
    if layout.header:
        suspects.append(pc.equal(cells[0], layout.header[0]))
    if layout.separator == SPACES:
        suspects += [pc.equal(column, "") for column in cells.columns[1:]]
    return None if any(pc.any(mask).as_py() for mask in suspects) else cells


def _parse_rows(
    lines: Lines, layout: Layout, comment: str | None, name: str
) -> tuple[pa.Table, np.ndarray]:
    """The rows up to the end of a block, taken one by one, and their line numbers."""
    rows = []
    for row in split_rows(lines, layout.separator, name):
        if _is_data(row.cells, layout, comment):
            _check_width(row, layout, name)
            rows.append(row)
        if lines.between_blocks:
            break
    columns = {
        str(at): pa.array([c[at] if at < len(c) else "" for _, c in rows], pa.string())
        for at in range(layout.width)
    }
    return pa.table(columns), np.array([row.line for row in rows], int)


def _is_data(cells: list[str], layout: Layout, comment: str | None) -> bool:
    if not cells or cells == layout.header or COMMENT.match(cells[0]):
        return False
    return comment is None or not re.match(comment, cells[0])


def _check_width(row: Row, layout: Layout, name: str) -> None:
    count = len(row.cells)
    if count > layout.width:
        remedy = "Name every column, and put quotes around a cell that holds the separator."
    elif count < layout.width and layout.separator == SPACES:
        remedy = "Spaces cannot show which cell is empty: write '.' in it."
    else:
        return
    raise ValueError(
        f"Line {row.line} of {name} has {count} cells, but the table has {layout.width} "
        f"columns: {row.cells[:8]}. {remedy}"
    )
