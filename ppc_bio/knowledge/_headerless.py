"""Tables without a header: TRRUST and bare lists of pairs."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from .._tables import Table

_TRRUST_MODES = {"activation", "repression", "unknown"}


def name_columns(table: Table) -> Table:
    """A table without a header, with named columns if it is TRRUST or plainly a list of pairs."""
    width = len(table.columns) if len(table) else 0
    if width in (3, 4) and set() < _words(table, "2") <= _TRRUST_MODES:
        return table.renamed(["source", "target", "mode", "references"][:width])
    if width == 3 and table.is_numeric("2") and not table.is_numeric("1"):
        return table.renamed(["source", "target", "weight"])
    if width == 2 and first_row_recurs(table, table.columns):
        return table.renamed(["source", "target"])
    return table


def _words(table: Table, column: str) -> set[str]:
    return {word.casefold() for word in table.strings(column).unique().to_pylist()} - {""}


def first_row_recurs(table: Table, ends: Sequence[str]) -> bool:
    """Whether the first row names a node of another row, which a header would not."""
    names = (table.strings(column)[0].as_py() for column in ends)
    first = pa.array(filter(None, names), pa.string())
    recurs = (pc.is_in(table.strings(column)[1:], first) for column in ends)
    return any(pc.any(mask).as_py() for mask in recurs)
