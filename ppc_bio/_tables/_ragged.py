"""Files whose rows differ in length, such as GMT and SIF."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ._file import TableFile
from ._format import detect_format
from ._rows import COMMENT, SPACES, TextRow, split_block
from ._table import Table, checked_text


@dataclass(frozen=True, eq=False)
class RaggedTable:
    """The cells that hold anything, in reading order. `code` is a position in `words`."""

    name: str
    line: np.ndarray
    column: np.ndarray
    code: np.ndarray
    words: list[str]

    def __len__(self) -> int:
        return len(self.code)

    def take(self, cells: np.ndarray) -> Self:
        """The cells at these positions, or under this mask."""
        return replace(
            self, line=self.line[cells], column=self.column[cells], code=self.code[cells]
        )

    def row_ends(self) -> Self:
        """The last cell of each row."""
        return self.take(np.flatnonzero(np.diff(self.line, append=-1)))

    def without_lines(self, lines: np.ndarray) -> Self:
        return self.take(~np.isin(self.line, lines)) if len(lines) else self

    def comment_lines(self, also: str = "") -> np.ndarray:
        """The lines that start with "#", or with one of the characters in `also`."""
        firsts = self.take(self.column == 0)
        words = (self.words[code] for code in firsts.code)
        return firsts.line[
            [w[0] in also or (w[0] == "#" and bool(COMMENT.match(w))) for w in words]
        ]

    def table(self, names: Sequence[str]) -> Table:
        """The first columns, under these names."""
        lines, words = self.row_ends().line, pa.array([*self.words, ""], pa.string())
        columns = []
        for position in range(len(names)):
            cells, codes = self.take(self.column == position), np.full(len(lines), len(self.words))
            codes[np.searchsorted(lines, cells.line)] = cells.code
            columns.append(words.take(codes))
        return Table(self.name, pa.table(columns, names=list(names)), lines)

    def text(self) -> pd.Categorical:
        """The cells' text, refused if any held bytes that could not be decoded."""
        for code in (code for code, word in enumerate(self.words) if "\ufffd" in word):
            for line in self.line[self.code == code][:1]:
                checked_text(self.words[code], f"line {line} of {self.name}")
        return pd.Categorical.from_codes(self.code, pd.Index(self.words, dtype=object))

    def top_rows(self, count: int) -> list[TextRow]:
        """The first rows, with their empty cells."""
        rows, start = [], 0
        for last in islice(np.flatnonzero(np.diff(self.line, append=-1)), count):
            cells = [""] * (self.column[last] + 1)
            for at in range(start, last + 1):
                cells[self.column[at]] = self.words[self.code[at]]
            rows.append(TextRow(int(self.line[last]), cells))
            start = int(last) + 1
        return rows


def read_ragged(file: TableFile, separators: Sequence[str], top_only: bool = False) -> RaggedTable:
    """Read rows of any length, or with `top_only` the first few megabytes of them.

    As GMT and SIF prescribe, tabs separate if there are any, and otherwise one of `separators`.
    """
    name, top, rest, is_sheet = file.open()
    has_tabs = is_sheet or re.search(r"\S *\t+ *\S", top[:100_000])
    separator = detect_format(top, "\t" if has_tabs else separators, fixed_cells=3).separator
    if top.startswith("sep="):  # Excel's hint. An empty line keeps the numbering.
        top = top[top.index("\n") :]
    line, parts = 1, []
    for block in chain([top], () if top_only else rest):
        if '"' in block or separator == SPACES:
            split, stop = split_block(block, rest, line, separator, name)
            rows = pa.array([row.cells for row in split], pa.list_(pa.string()))
            lines = np.array([row.line for row in split], np.int64)
        else:
            rows = pc.split_pattern(pa.array(block.split("\n")[:-1], pa.string()), separator)
            lines = np.arange(line, stop := line + len(rows))
        parts.append(_filled_cells(rows, lines))
        line = stop
    numbers, columns, texts = zip(*parts, strict=True)
    encoded = pa.chunked_array(texts, pa.string()).dictionary_encode().combine_chunks()
    codes, words = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    return RaggedTable(name, np.concatenate(numbers), np.concatenate(columns), codes, words)


def _filled_cells(rows: pa.ListArray, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray, pa.Array]:
    """The line, column and text of each cell that holds anything."""
    text = pc.utf8_trim_whitespace(rows.values)
    filled = pc.not_equal(text, "")
    cells = np.flatnonzero(filled).astype(np.int32)
    row = pc.list_parent_indices(rows).to_numpy()[cells]
    return lines[row], cells - rows.offsets.to_numpy()[row], text.filter(filled)
