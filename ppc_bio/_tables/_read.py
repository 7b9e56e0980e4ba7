"""Reading a file as a table, whole or in chunks."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .._disk import PathLike
from .._messages import first_few
from ._file import TableFile
from ._format import SEPARATORS, TableFormat, detect_format, name_key
from ._rows import COMMENT, SPACES, TextRow, split_block, trimmed
from ._table import Table

MAX_COLUMNS = 16_384
MAX_PADDING = 20


def read_table(path: PathLike, known: Collection[str] = (), **options: str | None) -> Table:
    """The whole of `read_chunks`, with the `options` of `TableFile`."""
    return Table.concat(read_chunks(TableFile(path, **options), known))


def read_chunks(
    file: TableFile,
    known: Collection[str] = (),
    *,
    min_known: int = 1,
    comment: str | None = None,
    full_rows: bool = False,
) -> Iterator[Table]:
    """Read a table a few megabytes at a time. The first chunk has columns but no rows.

    The header is the line near the top with the most `known` column names, and at least
    `min_known`. Empty rows, repeats of the header and rows that start with "#" are left out,
    as are rows whose first cell starts with a match of the regular expression `comment`.
    A row of text that ends early is filled with empty cells, or with `full_rows` refused.
    """
    name, top, rest, is_sheet = file.open(known, min_known)
    form = detect_format(top, "\t" if is_sheet else SEPARATORS, known, min_known)
    names = _column_names(form, known, name)
    *above, top = top.split("\n", form.skip)
    titles = (line.strip(" \t,;") for line in (above if form.header is None else above[:-1]))
    empty = Table(
        name,
        pa.table({column: pa.array([], pa.string()) for column in names if column}),
        np.arange(0),
        has_header=form.header is not None,
        separator=form.separator,
        decimal=file.decimal,
        skipped=tuple(title for title in titles if title and not title.startswith(("#", "sep="))),
        numbered_by="row" if is_sheet else "line",
    )
    yield empty
    named, line = [position for position, column in enumerate(names) if column], form.skip + 1
    for block in filter(None, chain([top], rest)):
        if comment is None and (cells := _parse_regular(block, form)) is not None:
            lines = np.arange(line, line := line + len(cells))
        else:
            rows, line = split_block(block, rest, line, form.separator, name)
            rows = [row for row in rows if _is_data(trimmed(row.cells), form, comment)]
            for row in rows:
                _check_width(row, form, full_rows and not is_sheet, name)
            cells = _padded(rows, form.width, len(block), name)
            lines = np.array([row.line for row in rows], int)
        yield replace(empty, cells=cells.select(named).rename_columns(empty.columns), lines=lines)


def _column_names(form: TableFormat, known: Collection[str], name: str) -> list[str]:
    """A distinct name for each column, or "" for one that the header leaves unnamed."""
    if form.width > MAX_COLUMNS:
        raise ValueError(f"{name} has {form.width:,} columns; the limit is {MAX_COLUMNS:,}.")
    if form.header is None:
        return [str(position) for position in range(form.width)]
    needed = {name_key(column) for column in known}
    names, seen = [], Counter[str]()
    for column in form.header:
        if column and seen[column] and name_key(column) in needed:
            raise ValueError(f"{name} has two columns named {column!r}. Rename or remove one.")
        distinct = column
        while column and seen[distinct]:
            seen[column] += 1
            distinct = f"{column} ({seen[column]})"
        seen[distinct] += 1
        names.append(distinct)
    return names


def _parse_regular(block: str, form: TableFormat) -> pa.Table | None:
    """A block's cells by Arrow's fast parser, or None unless each line is one full row of data."""
    quoted, spaced = '"' in block, form.separator == SPACES
    # Arrow does not take a tab for a space, or a quote after padding for the start of a cell.
    padded = quoted and not spaced and re.search(rf'(?m)(^|[{form.separator}]) +"', block)
    if padded or (spaced and "\t" in block):
        return None
    names = [str(position) for position in range(form.width)]
    # A copy that Arrow owns. Its threads may free the text as Python exits, which aborts the
    # process if the text is Python's.
    text = pa.BufferOutputStream()
    text.write(block.encode())
    try:
        cells = pyarrow.csv.read_csv(
            text.getvalue(),
            # Arrow shares pieces among its threads, and may cut one inside a quoted cell.
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**30 if quoted else 2**20),
            pyarrow.csv.ParseOptions(
                delimiter=form.separator, quote_char=quoted and '"', ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if quoted and (len(cells) != block.count("\n") or cells[-1][-1].as_py().endswith("\n")):
        return None
    first = cells[0] if spaced else pc.utf8_trim_whitespace(cells[0])
    irregular = [pc.less(first, "$")]  # Cells that are empty or start with "#" sort before "$".
    irregular += [pc.equal(first, name) for name in (form.header or ())[:1]]
    irregular += [pc.equal(column, "") for column in cells.columns[1:] if spaced]
    return None if any(pc.any(mask).as_py() for mask in irregular) else cells


def _padded(rows: list[TextRow], width: int, characters: int, name: str) -> pa.Table:
    """The rows as columns, with empty cells after those that end early."""
    if len(rows) * width > max(10**6, MAX_PADDING * characters):
        raise ValueError(
            f"The rows of {name} fill almost none of its {width:,} columns, past the limit "
            f"of {MAX_PADDING} cells for each character. Remove the unused columns."
        )
    columns = ([cells[at] if at < len(cells) else "" for _, cells in rows] for at in range(width))
    return pa.table({str(at): pa.array(own, pa.string()) for at, own in enumerate(columns)})


def _is_data(cells: list[str], form: TableFormat, comment: str | None) -> bool:
    if not cells or cells == form.header or COMMENT.match(cells[0]):
        return False
    return comment is None or not re.match(comment, cells[0])


def _check_width(row: TextRow, form: TableFormat, full_rows: bool, name: str) -> None:
    count = len(trimmed(row.cells))
    if count > form.width:
        remedy = "Name every column, and put quotes around a cell that holds the separator."
    elif count < form.width and form.separator == SPACES:
        remedy = "Spaces cannot show which cell is empty: write '.' in it."
    elif len(row.cells) < form.width and full_rows:
        remedy = "Complete the row, with '.' or nothing between separators for an empty cell."
    else:
        return
    raise ValueError(
        f"Line {row.line} of {name} has {count} cells, but the table has {form.width} "
        f"columns: {first_few(map(repr, row.cells), 8)}. {remedy}"
    )
