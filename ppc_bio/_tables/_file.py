"""A text file or a workbook's sheet, opened in the same way."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from .._disk import PathLike
from ._format import detect_format
from ._source import is_workbook, read_blocks
from ._workbook import read_sheets


@dataclass(frozen=True)
class TableFile:
    """A path, and the user's options for reading it."""

    path: PathLike
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}.")

    def open(
        self, known: Collection[str] = (), min_known: int = 1
    ) -> tuple[str, str, Iterator[str], bool]:
        """The name for messages, the first block of text, the rest, and whether it is a sheet.

        Among a workbook's sheets, the one with a `known` header is chosen.
        """
        path = Path(self.path).expanduser()
        rest: Iterator[str] = iter(())
        if is_sheet := is_workbook(path):
            name, top = _choose_sheet(path, read_sheets(path, self.sheet), known, min_known)
        else:
            name, top = path.name, next(rest := read_blocks(path, self.encoding), "")
        if not top or top.isspace():
            raise ValueError(f"{name} is empty. Download or save the file again.")
        return name, top, rest, is_sheet


def _choose_sheet(
    path: Path, sheets: dict[str, str], known: Collection[str], min_known: int
) -> tuple[str, str]:
    if not sheets:
        return path.name, ""
    titles = [t for t in sheets if detect_format(sheets[t], "\t", known, min_known).header]
    titles = titles or [title for title in sheets if "\t" in sheets[title]] or list(sheets)
    if len(titles) > 1:
        raise ValueError(
            f"{path.name} has several sheets that could be the table: {titles}. "
            f"Choose one, as in sheet={titles[0]!r}."
        )
    return f"{path.name} (sheet {titles[0]!r})", sheets[titles[0]]
