"""Gene sets from GMT, GMX and long tables."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._tables import COMMENT, FilePath, Row, checked_text, format_suffix, read_rows, read_table
from ._columns import SET_ENDS, Column, find_ends, known_names
from ._file_listing import table_listing
from ._gene_sets import GeneSets
from ._listing import Listing
from ._notes import note

_WEIGHTED = re.compile(r"(.+),\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")


class _Entry(NamedTuple):
    place: str
    name: str
    members: list[str]


def read_gene_sets(
    path: FilePath,
    genes: Any = None,
    min_size: int = 1,
    *,
    source: Column = None,
    target: Column = None,
    format: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> GeneSets:
    """Read gene sets from a GMT or GMX file, or from a table with a row for each member.

    Parameters
    ----------
    path
        A text file, compressed or not, or an Excel workbook.
    genes
        The measured genes, in order. Other members are dropped, and genes in no set are kept.
    min_size
        Sets with fewer members, among `genes` if given, are dropped.
    source, target
        The columns of a long table that hold the set and the gene, by name or position.
    format : {"gmt", "gmx", "long"}, optional
        Needed only where neither the file's name nor its shape shows the format.
    encoding, decimal, sheet
        The text encoding if not UTF-8, the decimal mark if ambiguous, and the workbook's sheet.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "sets.gmt")
    >>> _ = path.write_text("Glycolysis\\t\\tHK1\\tPKM\\nApoptosis\\t\\tBAX\\n")
    >>> read_gene_sets(path, genes=["PKM", "HK1", "BAX"], min_size=2)
    GeneSets: 1 set over 3 genes
      Dropped 1 set with fewer than 2 measured genes (Apoptosis).
    """
    if format not in (None, "gmt", "gmx", "long"):
        raise ValueError(f"format must be 'gmt', 'gmx' or 'long', not {format!r}.")
    if source is not None or target is not None:
        format = "long"
    format = format or {".gmt": "gmt", ".gmx": "gmx"}.get(format_suffix(path))
    if format != "long":
        name, rows = read_rows(path, (";", ","), encoding=encoding, sheet=sheet)
        rows = [row for row in rows if not _is_comment(row)]
        format = format or _recognise(name, rows)
    if format == "long":
        known = known_names(SET_ENDS, source, target)
        table = read_table(
            path, known, min_known=2, encoding=encoding, decimal=decimal, sheet=sheet
        )
        listing = table_listing(table, SET_ENDS, source, target, wanted=("weight", "mor"))
    else:
        entries, notes = _gmt_entries(name, rows) if format == "gmt" else _gmx_entries(name, rows)
        listing = _listing(name, entries, notes)
    return GeneSets(listing, genes, min_size)


def _is_comment(row: Row) -> bool:
    return bool(COMMENT.match(row.cells[0])) and len(row.cells) < 3


def _recognise(name: str, rows: list[Row]) -> str:
    """The format of a file whose name does not give it."""
    for row in rows[:50]:
        if len(row.cells) < 50 and find_ends(list(set(row.cells)), SET_ENDS, None, None, name):
            return "long"
    sets = [row.cells for row in rows if len(row.cells) > 2]
    # Only a GMT's description tells it from a GMX or a long table of unknown columns.
    if sets and all(_is_description(cells) for cells in sets):
        return "gmt"
    if len(sets) > 1 and all(
        _is_description([a, b]) for a, b in zip_longest(*sets[:2], fillvalue="")
    ):
        return "gmx"
    raise ValueError(
        f"Cannot tell the format of {name}, which starts with "
        f"{rows[0].cells[:6] if rows else 'comments alone'}. For a row per set (name, "
        "description, genes) pass format='gmt'; for a column per set, format='gmx'; for a row "
        "per member, name the columns with source= and target=."
    )


def _is_description(cells: list[str]) -> bool:
    return bool(re.match(r"(?i)$|na$|https?:|R-[A-Z]{3}-\d|GO:\d|\S+ \S", cells[1])) or (
        cells[1] == cells[0]
    )


def _gmt_entries(name: str, rows: list[Row]) -> tuple[list[_Entry], list[str]]:
    if not any(len(row.cells) > 2 for row in rows):
        raise ValueError(
            f"No line of {name} holds a name, a description and genes separated by tabs, "
            "as the lines of a GMT file do."
        )
    return [_Entry(f"line {line}", cells[0], cells[2:]) for line, cells in rows], []


def _gmx_entries(name: str, rows: list[Row]) -> tuple[list[_Entry], list[str]]:
    width = max((len(row.cells) for row in rows), default=0)
    start = next((at for at, row in enumerate(rows) if len(row.cells) == width), 0)
    if len(rows) < start + 2 or any(len(row.cells) > 2 for row in rows[:start]):
        raise ValueError(
            f"{name} is not a GMX file, which has a row that names every set, a row of "
            "descriptions, and then the genes of each set in its column."
        )
    header = rows[start]
    entries = [_Entry(f"column {at}", title, []) for at, title in enumerate(header.cells, 1)]
    # The row of descriptions may be empty, so it is known by its line and not by its position.
    for row in (row for row in rows if row.line > header.line + 1):
        for entry, member in zip(entries, row.cells, strict=False):
            entry.members.append(member)
    titles = [row.cells[0] for row in rows[:start]]
    return entries, note("Skipped {} above the table", len(titles), "line", titles)


def _listing(name: str, entries: list[_Entry], notes: list[str]) -> Listing:
    sets: dict[str, _Entry] = {}
    repeated = []
    for entry in _checked(name, entries):
        first = sets.setdefault(entry.name, entry)
        if first is entry:
            continue
        if set(first.members) != set(entry.members):
            raise ValueError(
                f"{name} defines the set {entry.name!r} twice with different genes, on "
                f"{first.place} and {entry.place}. Rename or remove one."
            )
        repeated.append(entry.name)
    members = [member for entry in sets.values() for member in entry.members]
    owners = np.repeat(np.arange(len(sets)), [len(entry.members) for entry in sets.values()])
    rows = pd.DataFrame(
        {"source": pd.Categorical.from_codes(owners, list(sets)), **_weighed(members)}
    )
    notes = notes + note("Merged {} listed twice", len(repeated), "set", repeated)
    return Listing(rows, sources=list(sets), notes=notes)


def _checked(name: str, entries: list[_Entry]) -> Iterator[_Entry]:
    for place, title, members in entries:
        members = list(filter(None, members))
        if not "".join([title, *members]).isascii():
            title, *members = (checked_text(t, f"{place} of {name}") for t in [title, *members])
        if members and not title:
            raise ValueError(f"The set on {place} of {name} has genes but no name. Give it one.")
        if title:
            yield _Entry(place, title, members)


def _weighed(members: list[str]) -> dict[str, Any]:
    """The members, with their weights apart if every one ends in a comma and a number."""
    if not members or not all(map(_WEIGHTED.fullmatch, members)):
        return {"target": pd.Series(members, dtype=object)}
    genes, _, weights = zip(*(member.rpartition(",") for member in members), strict=True)
    return {"target": pd.Series(genes, dtype=object), "weight": np.array(weights, float)}
