"""Cytoscape's simple interaction format: a source, a type and any number of targets."""

import re
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pyarrow as pa

from .._tables import RaggedTable, Table, TextRow, name_key
from ._columns import PAIR_ENDS
from ._identifiers import identifier
from ._signs import SIGNED_COLUMNS, sign_of

SIF_SEPARATORS = (";", ",", " ")
_TYPE_LABELS = {*SIGNED_COLUMNS, "relation", "relationship", "edgetype"} - {"weight"}
_END_LABELS = {tuple(map(name_key, ends)) for ends in PAIR_ENDS}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")


def looks_like_sif(ragged: RaggedTable) -> bool:
    """Whether the second cell of a file's rows holds a type of interaction."""
    rows = _without_titles(ragged)[0].top_rows(200)
    edges = [cells for _, cells in rows if len(cells) > 2]
    if not edges or not all(map(_has_type, edges)):
        return False
    # Between numbered nodes, a second column of ones and zeros may be a node too.
    return any(not (cells[0].isdigit() and cells[1].isdigit()) for cells in edges)


def _has_type(cells: list[str]) -> bool:
    return len(cells) > 2 and _is_type(cells[1])


def _is_type(word: str) -> bool:
    return bool(word) and (not np.isnan(sign_of(word)) or word.endswith(("-of", "-with")))


def _header(ragged: RaggedTable) -> TextRow | None:
    """A row near the top that names the columns."""
    for row in ragged.top_rows(10):
        keys = tuple(map(name_key, row.cells))
        labelled = len(keys) > 2 and keys[1] in _TYPE_LABELS
        if labelled or keys[:2] in _END_LABELS or keys[:3:2] == ("source", "target"):
            return row
    return None


def _without_titles(ragged: RaggedTable) -> tuple[RaggedTable, tuple[str, ...]]:
    """A file without its comments, header and titles, and those titles."""
    ragged = ragged.without_lines(ragged.comment_lines())
    top = ragged.top_rows(10)
    if header := _header(ragged):
        above = [row for row in top if row.line < header.line]
        return ragged.take(ragged.line > header.line), _joined(above)
    titles = list(takewhile(lambda row: _is_title(row, ragged), top))
    if not titles or len(titles) == len(top):
        return ragged, ()
    return ragged.take(ragged.line > titles[-1].line), _joined(titles)


def _is_title(row: TextRow, ragged: RaggedTable) -> bool:
    """Whether a row is several words that occur nowhere else, above rows of known types."""
    if _has_type(row.cells) or len(" ".join(row.cells).split()) < 2:
        return False
    later = ragged.take(ragged.line > row.line)
    if np.isin(ragged.code[ragged.line == row.line], later.code).any():
        return False
    if len(row.cells) == 1:
        return not any(
            " " in ragged.words[code] for code in np.unique(later.code[later.column > 1])
        )
    types = [_has_type(cells) for _, cells in later.top_rows(200) if len(cells) > 2]
    return len(types) > 2 and sum(types) > 0.7 * len(types)


def _joined(rows: list[TextRow]) -> tuple[str, ...]:
    return tuple(" ".join(row.cells) for row in rows)


def sif_table(ragged: RaggedTable) -> tuple[Table, list[str]]:
    """A SIF file as a table with a row for each target, and its nodes in order, lone ones too."""
    header = _header(ragged.without_lines(ragged.comment_lines()))
    ragged, titles = _without_titles(ragged)
    if header and (names := _table_columns(header.cells)):
        for line in ragged.line[ragged.column >= len(names)][:1]:
            raise ValueError(
                f"Line {line} of {ragged.name} has more cells than its header, {names}."
            )
        return replace(ragged.table(names), skipped=titles), []
    _check_targets_are_nodes(ragged)
    ends = ragged.row_ends()
    for line in ends.line[ends.column == 1][:1]:
        raise ValueError(
            f"Line {line} of {ragged.name} has 2 cells, but a SIF line holds a source, a type and "
            "targets, or a lone node. Add the missing cell, or start a title with '#'."
        )
    targets = ragged.take(ragged.column >= 2)
    if not len(targets):
        raise ValueError(
            f"No line of {ragged.name} holds a source, a type and a target, as in SIF."
        )
    table = ragged.table(["source", "interaction"]).take(np.searchsorted(ends.line, targets.line))
    cells = table.cells.append_column("target", pa.array(np.asarray(targets.text()), pa.string()))
    nodes = ragged.take(ragged.column != 1).text().unique()
    return replace(table, cells=cells, skipped=titles), list(map(identifier, nodes))


def _table_columns(header: list[str]) -> list[str] | None:
    """The columns of a file whose header shows more, or other, than source, type and targets."""
    keys = tuple(map(name_key, header))
    if keys[:2] in _END_LABELS:
        return header
    if all(key.startswith("target") for key in keys[3:]):
        return None
    return header if keys[:3:2] in _END_LABELS else ["source", header[1], "target", *header[3:]]


def _check_targets_are_nodes(ragged: RaggedTable) -> None:
    """Refuse weights or types in the place of targets."""

    def words(position: int) -> list[str]:
        return [ragged.words[code] for code in np.unique(ragged.code[ragged.column == position])]

    def numeric(position: int) -> bool:
        return all(map(_NUMBER.fullmatch, words(position)))

    last, typed = int(ragged.column.max(initial=0)), any(map(_is_type, words(1)))
    fractions = numeric(last) and not all(word.removesuffix(".0").isdigit() for word in words(last))
    weighted = fractions or (numeric(last) and not numeric(2 if last > 2 or typed else 0))
    if last >= 2 and (weighted or (not typed and all(map(_is_type, words(2))))):
        line = ragged.line[ragged.column == last][0]
        raise ValueError(
            f"Line {line} of {ragged.name} seems to end in a weight or a type, which SIF would "
            "take for a target. Start the file with a header that names each column, such as "
            "'source interaction target weight'."
        )
