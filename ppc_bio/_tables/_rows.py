"""Lines of text split into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

SPACES = " "
# A cell such as #N/A or #REF! is a spreadsheet's error value, and its row is data.
COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")


class Row(NamedTuple):
    """The cells of one row, without the spaces around them."""

    line: int
    cells: list[str]


class Lines:
    """Hands out text by the block or by the line, and counts the lines handed out."""

    def __init__(self, blocks: Iterable[str]) -> None:
        self.count = 0
        self._blocks = iter(blocks)
        self._block = ""
        self._start = 0

    def __iter__(self) -> "Lines":
        return self

    def __next__(self) -> str:
        if self.finished():
            raise StopIteration
        start, self._start = self._start, self._block.index("\n", self._start) + 1
        self.count += 1
        return self._block[start : self._start]

    def between_blocks(self) -> bool:
        return self._start == len(self._block)

    def finished(self) -> bool:
        if self.between_blocks():
            self.put_back(next(self._blocks, ""))
        return not self._block

    def take_block(self) -> str:
        """The rest of this block, or the next one. The caller counts it or puts it back."""
        block = "" if self.finished() else self._block[self._start :]
        self.put_back("")
        return block

    def put_back(self, block: str) -> None:
        self._block, self._start = block, 0


def split_line(line: str, separator: str) -> list[str]:
    """The cells of a line taken alone, or none if it cannot be split this way."""
    try:
        return trimmed(list(map(str.strip, next(_reader([line], separator), []))))
    except csv.Error:
        return []


def block_rows(lines: Lines, separator: str, name: str) -> Iterator[Row]:
    """The rows up to the end of a block, empty ones too. A quoted cell may span lines."""
    record: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            record.append(line)
            yield line

    try:
        for cells in _reader(remembered(), separator):
            if len(record) > 1 or (cells and cells[-1].endswith("\n")):
                # A stray quote would otherwise swallow the rows that follow it.
                list(_reader(record, separator, strict=True))
            yield Row(lines.count - len(record) + 1, list(map(str.strip, cells)))
            record.clear()
            if lines.between_blocks():
                return
    except csv.Error as error:
        raise ValueError(
            f"Cannot split line {lines.count - len(record) + 1} of {name} into cells ({error}). "
            "Check that its quotes are closed, and that no cell is longer than "
            f"{csv.field_size_limit():,} characters."
        ) from None


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == SPACES:
        lines = (" ".join(line.split()) + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def trimmed(cells: list[str]) -> list[str]:
    """The cells without the empty ones at the end."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]
