"""Lines of text split into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

SPACES = " "
# A cell such as #N/A or #REF! is a spreadsheet's error value, and its row is data.
COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")


class Row(NamedTuple):
    """The stripped cells of one row, without the empty ones at its end."""

    line: int
    cells: list[str]


class Lines:
    """Hands out text by the block or by the line, and counts the lines handed out."""

    def __init__(self, blocks: Iterable[str]) -> None:
        self.count = 0
        self._blocks = iter(blocks)
        self._waiting: list[str] = []

    def __iter__(self) -> "Lines":
        return self

    def __next__(self) -> str:
        if not self._waiting:
            self.put_back(next(self._blocks))
        self.count += 1
        return self._waiting.pop() + "\n"

    @property
    def between_blocks(self) -> bool:
        return not self._waiting

    def take_block(self) -> str:
        """The rest of this block, or the next one. The caller counts it or puts it back."""
        if not self._waiting:
            return next(self._blocks, "")
        waiting, self._waiting = self._waiting, []
        return "\n".join(reversed(waiting)) + "\n"

    def put_back(self, block: str) -> None:
        self._waiting += block.split("\n")[-2::-1]


def split_line(line: str, separator: str) -> list[str]:
    """The cells of a line taken alone, or none if it cannot be split this way."""
    try:
        return _stripped(next(_reader([line], separator), []))
    except csv.Error:
        return []


def split_rows(lines: Lines, separator: str, name: str) -> Iterator[Row]:
    """Every remaining row, empty ones too. A quoted cell may span lines."""
    record: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            record.append(line)
            yield line

    try:
        for cells in _reader(remembered(), separator):
            if len(record) > 1:
                # A stray quote would otherwise swallow the rows that follow it.
                list(_reader(record, separator, strict=True))
            yield Row(lines.count - len(record) + 1, _stripped(cells))
            record.clear()
    except csv.Error as error:
        raise ValueError(
            f"Cannot split line {lines.count - len(record) + 1} of {name} into cells ({error}). "
            "Check that its quotes are closed, and that no cell is longer than "
            f"{csv.field_size_limit():,} characters."
        ) from None


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == SPACES:
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _stripped(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
