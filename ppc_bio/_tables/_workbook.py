"""Excel sheets as tab-separated text, a line per row, so that they are read like any file."""

import csv
import datetime
import io
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from .._provenance import note_file
from ._source import EXPANSION_CHECKED_FROM, MAX_EXPANSION, damaged

MAX_WORKBOOK = 10**9
_EXCEL_ROWS = 2**20


def read_sheets(path: Path, sheet: str | None) -> dict[str, str]:
    """The text of the named sheet, or of every visible sheet that holds anything."""
    note_file(path)
    limit = min(MAX_WORKBOOK, max(EXPANSION_CHECKED_FROM, MAX_EXPANSION * path.stat().st_size))
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise _too_large(path, limit)
    try:
        titles, texts = _load(path, sheet, limit)
    except OverflowError:
        raise _too_large(path, limit) from None
    except Exception as error:  # openpyxl lets through whatever its parsers raise.
        raise damaged(path, error) from error
    if sheet is not None and sheet not in titles:
        raise ValueError(f"{path.name} has no sheet {sheet!r}. Its sheets are {titles}.")
    return {title: text for title, text in texts.items() if text.strip()}


def _too_large(path: Path, limit: int) -> ValueError:
    return ValueError(
        f"{path.name} expands past the limit of {limit / 1e6:,.0f} MB for a workbook of its "
        "size. Save the sheet as CSV."
    )


def _load(path: Path, sheet: str | None, limit: int) -> tuple[list[str], dict[str, str]]:
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings():
        # They concern styles and extensions, never values.
        warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        formulas = cache(lambda: openpyxl.load_workbook(file, read_only=True))
        texts = {
            page.title: _as_text(_values(page, formulas), limit)
            for page in book.worksheets
            if page.title == sheet or (sheet is None and page.sheet_state == "visible")
        }
        return [page.title for page in book.worksheets], texts


def _values(page: Any, formulas: Callable[[], Any]) -> Iterator[list[Any]]:
    """A sheet's rows. A formula that was never calculated stands for itself, not for a blank."""
    from openpyxl.cell.read_only import EMPTY_CELL

    written = None
    for number, cells in enumerate(_rows(page)):
        blank = [c.value is None and c.data_type == "n" and c is not EMPTY_CELL for c in cells]
        if any(blank):
            written = written or enumerate(_rows(formulas()[page.title]))
            same = next(row for other, row in written if other == number)
            cells = [new if gap else old for old, new, gap in zip(cells, same, blank, strict=True)]
        yield [cell.value for cell in cells]


def _rows(page: Any) -> Iterator[Any]:
    # Some programs store a wrong extent, which would cut rows off.
    page.reset_dimensions()
    return page.iter_rows()


def _as_text(rows: Iterable[list[Any]], limit: int) -> str:
    cells, size = [], 0
    for row in rows:
        cells.append([_cell_text(value) for value in row])
        size += len(row) + sum(map(len, cells[-1]))
        if size > limit or len(cells) > _EXCEL_ROWS:
            raise OverflowError
    margin = min((row.index(next(filter(None, row))) for row in cells if any(row)), default=0)
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(row[margin:] for row in cells)
    return text.getvalue()


def _cell_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return " ".join(str(value).splitlines()).strip()
