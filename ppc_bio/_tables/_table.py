"""Columns of text that remember the lines they came from."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ._format import name_key
from ._numbers import is_number, possible_marks, reads_with, to_floats, without_missing
from ._source import ENCODING_REMEDY


@dataclass(frozen=True, eq=False)
class Table:
    """The cells of a table as text, converted a column at a time.

    Without a header the columns are named "0", "1" and so on. `skipped` holds the rows above
    the table that were passed over as titles, and `lines` are `numbered_by` "line" or "row".
    """

    name: str
    cells: pa.Table
    lines: np.ndarray
    has_header: bool = True
    separator: str = ","
    decimal: str | None = None
    skipped: tuple[str, ...] = ()
    numbered_by: str = "line"

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, name: str) -> Self:
        """A DataFrame's values as a table, with rows counted from 0."""
        columns = [
            pa.array(["" if pd.isna(value) else str(value) for value in column], pa.string())
            for _, column in frame.items()
        ]
        cells = pa.table(columns, names=[str(label).strip() for label in frame.columns])
        return cls(name, cells, np.arange(len(frame)), numbered_by="row")

    @classmethod
    def concat(cls, parts: Iterable["Table"]) -> "Table":
        """The chunks of one file as one table."""
        chunks = list(parts)
        cells = pa.concat_tables([chunk.cells for chunk in chunks])
        return replace(chunks[0], cells=cells, lines=np.concatenate([c.lines for c in chunks]))

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def columns(self) -> list[str]:
        return self.cells.column_names

    def where(self, row: int) -> str:
        """The place of a row, for messages."""
        return f"{self.numbered_by} {self.lines[row]} of {self.name}"

    def find(self, *names: str) -> str | None:
        """The column with the first of these names, as written, in any case or spacing."""
        return find_column(self.columns, *names, owner=self.name)

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these positions, or under this mask."""
        rows = np.asarray(rows, None if len(rows) else int)
        cells = self.cells.filter(rows) if rows.dtype == bool else self.cells.take(rows)
        return replace(self, cells=cells, lines=self.lines[rows])

    def renamed(self, names: Sequence[str]) -> Self:
        """The table with its columns named by position."""
        if len(names) != len(self.columns):
            raise ValueError(
                f"{self.name} has {len(self.columns)} columns, but {len(names)} names were "
                f"given: {list(names)}. Give one name for each column."
            )
        return replace(self, cells=self.cells.rename_columns(list(names)), has_header=True)

    def strings(self, column: str) -> pa.ChunkedArray:
        """A column's stripped cells, in which undecodable bytes are U+FFFD."""
        return pc.utf8_trim_whitespace(self.cells[column])

    def checked_strings(self, column: str) -> pa.ChunkedArray:
        """A column's stripped cells, none with undecodable bytes, and accents in one form."""
        cells = self.strings(column)
        if _first(pc.invert(pc.string_is_ascii(cells))) is None:
            return cells
        texts = [checked_text(text, self.where(row)) for row, text in enumerate(cells.to_pylist())]
        return pa.chunked_array([texts], pa.string())

    def text(self, column: str) -> np.ndarray:
        """A column as an array of `str`, with "" for an empty cell."""
        return self.checked_strings(column).to_numpy()

    def non_numbers(self, column: str) -> np.ndarray:
        """A mask of the cells that are neither numbers nor missing."""
        cells = without_missing(self.strings(column))
        distinct = pa.chunked_array([cells.unique()])
        return pc.is_in(cells, distinct.filter(pc.invert(is_number(distinct)))).to_numpy()

    def is_numeric(self, column: str) -> bool:
        """Whether every cell of a column is a number or missing."""
        return not self.non_numbers(column).any()

    def numbers(self, column: str) -> np.ndarray:
        """A column as floats, with NaN for a missing value."""
        if self.decimal == "." or (self.decimal is None and self.separator != ";"):
            with suppress(pa.ArrowInvalid):
                values = pc.cast(self.cells[column], pa.float64()).to_numpy()
                if not np.isnan(values).any():
                    return values.copy()
        cells = without_missing(self.strings(column))
        if (row := _first(pc.invert(is_number(cells)))) is not None:
            raise ValueError(f"{self._cell(column, row)}, which is not a number. Correct the cell.")
        mark = self.decimal or self._decimal_mark(column, cells)
        if (row := _first(pc.invert(reads_with(cells, mark)))) is not None:
            raise ValueError(
                f"{self._cell(column, row)}, but the decimal mark is {mark!r} elsewhere. "
                "Use one decimal mark throughout."
            )
        return to_floats(cells, mark).to_numpy().copy()

    def _decimal_mark(self, column: str, cells: pa.ChunkedArray) -> str:
        marks = possible_marks(cells)
        if len(marks) < 2:
            return marks.pop() if marks else "."
        # What is left is whole numbers, and ones like 1,234 that either mark could explain.
        row = _first(pc.match_substring_regex(cells, "[,.]" if self.separator == ";" else ","))
        if row is None:
            return "."
        others = (possible_marks(without_missing(self.strings(c))) for c in self.columns)
        shown = {marks.pop() for marks in others if len(marks) == 1}
        if len(shown) != 1:
            raise ValueError(
                f"{self._cell(column, row)}, whose mark could set off decimals or thousands. "
                "Name the decimal mark with decimal=',' or decimal='.'."
            )
        return shown.pop()

    def _cell(self, column: str, row: int) -> str:
        value = self.cells[column][row].as_py().strip()
        return f"Column {column!r} on {self.where(row)} holds {value[:60]!r}"


def find_column(columns: Collection[str], *names: str, owner: str = "The table") -> str | None:
    """The column with the first of `names` that any has: exactly, or else by `name_key`."""
    keys = [name_key(column) for column in columns]
    for name in names:
        key = name_key(name)
        matches = [column for column in columns if column == name] or [
            column for column, other in zip(columns, keys, strict=True) if other == key
        ]
        if len(matches) > 1:
            raise ValueError(
                f"{owner} has {len(matches)} columns that could be {name!r}: {matches}. "
                "Rename or remove all but one."
            )
        if matches:
            return matches[0]
    return None


def checked_text(text: str, place: str) -> str:
    """Text with its accents composed, refused if it held bytes that could not be decoded."""
    if "\ufffd" in text:
        raise ValueError(
            f"{text[:60]!r} on {place} holds bytes that could not be decoded. {ENCODING_REMEDY}"
        )
    return unicodedata.normalize("NFC", text)


def _first(mask: pa.ChunkedArray) -> int | None:
    row = pc.index(mask, True).as_py()
    return None if row < 0 else row
