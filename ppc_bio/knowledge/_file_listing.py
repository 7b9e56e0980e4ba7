"""A table read from a file, as a listing."""

import re
from collections.abc import Collection, Sequence

import pandas as pd

from .._messages import first_few
from .._tables import Table, name_key
from ._annotations import typed_column
from ._columns import Column, EndNames, annotation_names, find_ends
from ._headerless import first_row_recurs
from ._listing import Listing
from ._notes import titles_note


def end_columns(table: Table, ends: EndNames, source: Column, target: Column) -> tuple[str, str]:
    """The source and target columns of a table, or an error that shows how it starts."""
    named = isinstance(source, str) or isinstance(target, str)
    usable = table.has_header or not named
    if usable and (found := find_ends(table.columns, ends, source, target, table.name)):
        return found
    start = table.columns
    if not table.has_header:
        start = [table.strings(column)[0].as_py() for column in start if len(table)]
    problem = "Cannot tell which columns hold the source and the target"
    if named:
        problem = f"Found no header with source={source!r} and target={target!r}"
    raise ValueError(
        f"{problem} in {table.name}, which starts with [{first_few(map(repr, start), 40)}]. Name "
        "two columns with source= and target=, or for a file with no header give positions: "
        "source=0, target=1."
    )


def table_listing(
    table: Table, ends: tuple[str, str], wanted: Collection[str] | None = None
) -> Listing:
    """The rows of a table, with every other column, or those in `wanted`, as annotations."""
    if not len(table):
        raise ValueError(f"{table.name} has a header but no rows. Download or save it again.")
    columns = {
        name: table.checked_strings(column).to_pandas()
        for name, column in zip(("source", "target"), ends, strict=True)
    }
    _check_is_header(table, ends, columns)
    notes = titles_note(table.skipped)
    if not (table.has_header or first_row_recurs(table, ends)):
        first = ", ".join(end.iloc[0] for end in columns.values())
        notes.append(f"Read the first row ({first}) as data; if it is a header, use its names.")
    for column, name in annotation_names(table.columns, ends).items():
        if wanted is None or name_key(column) in wanted:
            columns[name], column_notes = typed_column(table, column)
            notes += column_notes
    return Listing(pd.DataFrame(columns).set_axis(table.lines), table.numbered_by, notes=notes)


def _check_is_header(table: Table, names: tuple[str, str], ends: dict[str, pd.Series]) -> None:
    """Refuse a header that may be a pair, or that has pairs above it, as after sorting."""

    def occur(words: Sequence[str]) -> bool:
        return any(end.head(100_000).isin(words).any() for end in ends.values())

    if all(re.fullmatch(r"(?i)(gene|node|protein).?[12ab]", n) for n in names) and occur(names):
        raise ValueError(
            f"The row {list(names)} of {table.name} could be its header or a pair, since other "
            "rows hold those names. Start the file with the header 'source', 'target'."
        )
    for title in table.skipped:
        cells = [cell.strip(' "') for cell in title.split(table.separator)]
        if len(cells) == len(table.columns) and occur(cells):
            raise ValueError(
                f"{title[:80]!r} stands above the header of {table.name}, but looks like one of "
                "its rows. Move the header to the top, or start a title with '#'."
            )
