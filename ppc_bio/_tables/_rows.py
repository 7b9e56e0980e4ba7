"""Lines of text split into cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

SPACES = " "
# A cell such as #N/A or #REF! is a spreadsheet's error value, and its row is data.
COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")


class TextRow(NamedTuple):
    """The cells of one row, without the spaces around them."""

    line: int
    cells: list[str]


def split_line(line: str, separator: str) -> list[str]:
    """The cells of a line taken alone, or none if it cannot be split this way."""
    try:
        return list(map(str.strip, next(_reader([line], separator), [])))
    except csv.Error:
        return []


def split_block(
    block: str, later: Iterator[str], first_line: int, separator: str, name: str
) -> tuple[list[TextRow], int]:
    """A block's rows, and the next line's number. An open quote takes in the `later` blocks."""
    lines = list(io.StringIO(block))

    def each_line() -> Iterator[str]:
        for count, line in enumerate(lines, 1):
            yield line
            if count == len(lines):
                lines.extend(io.StringIO(next(later, "")))

    reader, rows, start = _reader(each_line(), separator), [], 0
    try:
        while start < len(lines):
            cells = next(reader)
            if reader.line_num > start + 1 or (cells and cells[-1].endswith("\n")):
                # A stray quote would otherwise swallow the rows that follow it.
                list(_reader(lines[start : reader.line_num], separator, strict=True))
            rows.append(TextRow(first_line + start, list(map(str.strip, cells))))
            start = reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"Cannot split line {first_line + start} of {name} into cells ({error}). "
            "Check that its quotes are closed, and that no cell is longer than "
            f"{csv.field_size_limit():,} characters."
        ) from None
    return rows, first_line + start


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == SPACES:
        lines = (" ".join(line.split()) + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def trimmed(cells: list[str]) -> list[str]:
    """The cells without the empty ones at the end."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]
