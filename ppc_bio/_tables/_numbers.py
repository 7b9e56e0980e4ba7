"""Numbers as people write them, with either decimal mark."""

import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", ".", "-", "na", "n/a", "#n/a", "nan", "null", "none")


def _pattern(decimal: str, thousands: str) -> str:
    space = r" \x{a0}\x{202f}\x{2009}'’"
    grouped = rf"[1-9]\d{{0,2}}([{thousands}{space}]\d{{3}})+"
    digits = rf"(\d+|{grouped})([{decimal}]\d*)?|[{decimal}]\d+"
    return rf"(?i)^[-+−]?(({digits})([ed][-+−]?\d+)?|inf|infinity)$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def without_missing(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells, with null in place of the words for a missing value."""
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING)), None, cells)


def reads_with(cells: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    """Which cells are null, or numbers under this decimal mark."""
    return pc.match_substring_regex(cells, _PATTERNS[decimal]).fill_null(True)


def possible_marks(cells: pa.ChunkedArray) -> set[str]:
    """The decimal marks under which every cell is a number."""
    return {mark for mark in _PATTERNS if pc.all(reads_with(cells, mark), min_count=0).as_py()}


def is_number(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Which cells are null, or numbers under either decimal mark."""
    return pc.or_(reads_with(cells, "."), reads_with(cells, ","))


def to_floats(cells: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    """The values of cells that are all numbers under this decimal mark."""
    cells = pc.replace_substring(pc.utf8_lower(cells), "−", "-")
    cells = pc.replace_substring_regex(cells, rf"[^-+0-9a-z{decimal}]", "")
    cells = pc.replace_substring(pc.replace_substring(cells, decimal, "."), "d", "e")
    return pc.cast(cells, pa.float64())
