"""Finding a table's separator, header and first row from the top of its file."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

from ._rows import COMMENT, SPACES, TextRow, split_line, trimmed

# In order of preference. Commas follow semicolons because they may be decimal marks.
SEPARATORS = ("\t", ";", ",", SPACES, "|")
_SAMPLE_LINES = 200


class TableFormat(NamedTuple):
    """How a table is written. `skip` counts the lines above its first row, the header too."""

    separator: str
    header: list[str] | None
    skip: int
    width: int


@lru_cache(maxsize=1024, typed=True)
def name_key(name: object) -> str:
    """A column's name without what people vary: letter case, spaces and joining marks."""
    return re.sub(r"[\s_.#\ufeff-]", "", unicodedata.normalize("NFKC", str(name))).casefold()


def detect_format(
    top: str,
    separators: Sequence[str],
    known: Collection[str] = (),
    min_known: int = 1,
    fixed_cells: int | None = None,
) -> TableFormat:
    """The format under which a header is recognised, or else the most rows have one width.

    Where rows may have any length, only their first `fixed_cells` count. A tie goes to the earlier
    separator, and text that none of them splits to the last.
    """
    numbered = enumerate((line[0] for line in re.finditer(".*\n", top)), 1)
    lines = list(islice(((n, line) for n, line in numbered if line.strip()), _SAMPLE_LINES))
    samples: dict[str, list[TextRow]] = {separator: [] for separator in separators}
    for (n, line), separator in product(lines, separators):
        if any(cells := split_line(line, separator)):
            cells = cells[:fixed_cells] if fixed_cells else trimmed(cells)
            samples[separator].append(TextRow(n, cells))
    keys = {name_key(name) for name in known}
    if found := _best(_with_header(rows, mark, keys, min_known) for mark, rows in samples.items()):
        return found
    found = _best(_without_header(rows, mark) for mark, rows in samples.items())
    if found is None:
        return TableFormat(separators[-1], None, 0, 1)
    # A line that leaves a quote open is the start of a row, however narrow it looks.
    unclosed = (n - 1 for n, line in lines if line.count('"') % 2 and not line.startswith("#"))
    return found._replace(skip=min([found.skip, *unclosed]))


def _best(guesses: Iterable[tuple[float, TableFormat] | None]) -> TableFormat | None:
    """The first format that the largest share of rows fits."""
    found = list(filter(None, guesses))
    return max(found, key=lambda guess: (guess[1].width > 1, guess[0]))[1] if found else None


def _with_header(
    rows: list[TextRow], separator: str, keys: set[str], min_known: int
) -> tuple[float, TableFormat] | None:
    hits = [len(keys.intersection(map(name_key, row.cells))) for row in rows]
    if max(hits, default=0) < min_known:
        return None
    # Of equally good lines the widest is the header, unless it is a comment that describes it.
    line, cells = max(
        (row for row, count in zip(rows, hits, strict=True) if count == max(hits)),
        key=lambda row: (not COMMENT.match(row.cells[0]), len(row.cells)),
    )
    header = [cells[0].lstrip("#\ufeff "), *cells[1:]]
    if separator == SPACES and not header[0]:
        del header[0]
    below = [row.cells for row in _data(rows) if row.line > line]
    if separator in ("\t", SPACES) and _has_row_numbers(below, len(header)):
        header.insert(0, "")
    width = len(header)
    least = width if separator == SPACES else min(2, width)
    fits = [least <= len(cells) <= width for cells in below]
    return sum(fits) / len(fits) if fits else 1, TableFormat(separator, header, line, width)


def _has_row_numbers(rows: list[list[str]], width: int) -> bool:
    """Whether rows start 1, 2, 3 in a column that the header leaves out, as R writes them."""
    numbered = (len(cells) == width + 1 and cells[0] == str(n) for n, cells in enumerate(rows, 1))
    return len(rows) > 1 and all(numbered)


def _without_header(rows: list[TextRow], separator: str) -> tuple[float, TableFormat] | None:
    rows = _data(rows)
    widths = Counter(len(row.cells) for row in rows)
    if 2 * widths[1] > len(rows) or not rows:
        return None
    usual = max(widths.keys() - {1}, key=lambda width: (widths[width], width))
    # Titles are narrower than the table. Only with spaces can they be wider too.
    starts = [usual] if separator == SPACES else range(min(3, usual), max(widths) + 1)
    first = next(row.line for row in rows if len(row.cells) in starts)
    return widths[usual] / len(rows), TableFormat(separator, None, first - 1, starts[-1])


def _data(rows: list[TextRow]) -> list[TextRow]:
    return [row for row in rows if not COMMENT.match(row.cells[0])]
