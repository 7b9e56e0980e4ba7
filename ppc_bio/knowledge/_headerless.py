"""Formats without a header: SIF, TRRUST and bare lists of pairs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._tables import COMMENT, FilePath, Table, checked_text, name_key, read_rows
from ._columns import PAIR_ENDS
from ._signs import SIGN_WORDS

_SIF_TYPES = {
    "pp",
    "pd",
    "pr",
    "rc",
    "cr",
    "gl",
    "pm",
    "mp",
    "interacts",
    "interacts with",
    "binds",
}
_TRRUST_MODES = {"activation", "repression", "unknown"}


def looks_like_sif(table: Table) -> bool:
    """Whether the second column of a table without a header holds types of interaction."""
    if len(table.columns) < 3:
        return False
    types, signs = _words(table, "1"), {"1", "-1", "+1"}
    if types <= signs:
        # Between numbered nodes, a second column of ones may be a node too.
        return bool(types) and (not table.is_numeric("2") or "-1" in types)
    return types <= _SIF_TYPES | SIGN_WORDS.keys() or all(
        t.endswith(("-of", "-with")) for t in types
    )


def name_columns(table: Table) -> Table:
    """A table without a header, with named columns if it is TRRUST or plainly a list of pairs."""
    width = len(table.columns)
    if width in (3, 4) and set() < _words(table, "2") <= _TRRUST_MODES:
        return table.renamed(["source", "target", "mode", "references"][:width])
    if width == 3 and table.is_numeric("2") and not table.is_numeric("1"):
        return table.renamed(["source", "target", "weight"])
    if width == 2 and _first_row_recurs(table):
        return table.renamed(["source", "target"])
    return table


def _words(table: Table, column: str) -> set[str]:
    return {word.casefold() for word in table.strings(column).unique().to_pylist()} - {""}


def _first_row_recurs(table: Table) -> bool:
    """Whether the first row names a node of another row, which a header would not."""
    first = pa.array([table.strings(column)[0].as_py() for column in table.columns])
    recurs = (pc.is_in(table.strings(column)[1:], first) for column in table.columns)
    return any(pc.any(mask).as_py() for mask in recurs)


def read_sif(path: FilePath, encoding: str | None, sheet: str | None) -> tuple[Table, list[str]]:
    """A SIF file as a table with a row for each target, and its nodes in order, lone ones too."""
    name, rows = read_rows(path, (";", ",", " "), encoding=encoding, sheet=sheet)
    rows = [row for row in rows if not COMMENT.match(row.cells[0])]
    if rows and tuple(map(name_key, rows[0].cells[::2])) in _header_keys():
        del rows[0]
    edges: list[tuple[str, ...]] = []
    lines, nodes = [], []
    for line, cells in rows:
        if len(cells) == 2:
            raise ValueError(
                f"Line {line} of {name} holds {cells}, but a SIF line is a source, a type and "
                "targets, or a lone node. Add the missing cell, or start a title with '#'."
            )
        if not "".join(cells).isascii():
            cells = [checked_text(cell, f"line {line} of {name}") for cell in cells]
        targets = list(filter(None, cells[2:]))
        edges += [(cells[0], cells[1], target) for target in targets]
        lines += [line] * len(targets)
        nodes += [cells[0], *targets]
    if not edges:
        raise ValueError(f"No line of {name} holds a source, a type and a target, as SIF does.")
    columns = [pa.array(column, pa.string()) for column in zip(*edges, strict=True)]
    table = Table(name, pa.table(columns, ["source", "interaction", "target"]), np.array(lines))
    return table, list(dict.fromkeys(filter(None, nodes)))


def _header_keys() -> set[tuple[str, ...]]:
    return {tuple(map(name_key, names)) for names in PAIR_ENDS if names[0].startswith("source")}
