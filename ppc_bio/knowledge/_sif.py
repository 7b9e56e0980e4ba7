"""Cytoscape's simple interaction format: a source, a type and any number of targets."""

from itertools import takewhile

import numpy as np
import pandas as pd
import pyarrow as pa

from .._tables import Grid, Row, Table, name_key
from ._identifiers import identifier
from ._signs import SIGN_WORDS

SIF_SEPARATORS = (";", ",", " ")
_TYPES = {"pp", "pd", "pr", "rc", "cr", "gl", "pm", "mp", "interacts", "interacts with", "binds"}


def looks_like_sif(grid: Grid) -> bool:
    """Whether the second cell of a file's rows holds a type of interaction."""
    rows = _without_titles(grid)[0].top_rows(200)
    edges = [cells for _, cells in rows if len(cells) > 2]
    if not edges or not all(map(_has_type, edges)):
        return False
    # Between numbered nodes, a second column of ones and zeros may be a node too.
    return any(not (cells[0].isdigit() and cells[1].isdigit()) for cells in edges)


def _has_type(cells: list[str]) -> bool:
    word = cells[1].casefold() if len(cells) > 2 else ""
    return bool(word) and (word in _TYPES or word in SIGN_WORDS or word.endswith(("-of", "-with")))


def _without_titles(grid: Grid) -> tuple[Grid, tuple[str, ...]]:
    """A file without its comments, header and titles, and those titles."""
    grid = grid.without_lines(grid.comment_lines())
    top = grid.top_rows(10)
    for at, (line, cells) in enumerate(top):
        if [name_key(cell) for cell in cells[::2]] == ["source", "target"]:
            return grid.take(grid.line > line), _joined(top[:at])
    titles = list(takewhile(lambda row: _is_title(row, grid), top))
    if not titles or len(titles) == len(top):
        return grid, ()
    return grid.take(grid.line > titles[-1].line), _joined(titles)


def _is_title(row: Row, grid: Grid) -> bool:
    """Whether a row is several words that occur nowhere else, above rows of known types."""
    if _has_type(row.cells) or len(" ".join(row.cells).split()) < 2:
        return False
    later = grid.take(grid.line > row.line)
    if np.isin(grid.code[grid.line == row.line], later.code).any():
        return False
    if len(row.cells) == 1:
        return not any(" " in grid.words[code] for code in np.unique(later.code[later.column > 1]))
    types = [_has_type(cells) for _, cells in later.top_rows(200) if len(cells) > 2]
    return len(types) > 2 and sum(types) > 0.7 * len(types)


def _joined(rows: list[Row]) -> tuple[str, ...]:
    return tuple(" ".join(row.cells) for row in rows)


def sif_table(grid: Grid) -> tuple[Table, list[str]]:
    """A SIF file as a table with a row for each target, and its nodes in order, lone ones too."""
    grid, titles = _without_titles(grid)
    ends = grid.row_ends()
    for line in ends.line[ends.column == 1][:1]:
        raise ValueError(
            f"Line {line} of {grid.name} has 2 cells, but a SIF line holds a source, a type and "
            "targets, or a lone node. Add the missing cell, or start a title with '#'."
        )
    targets = grid.take(grid.column >= 2)
    if not len(targets):
        raise ValueError(f"No line of {grid.name} holds a source, a type and a target, as in SIF.")
    columns = {
        "source": _on_lines(grid.take(grid.column == 0), targets.line),
        "interaction": _on_lines(grid.take(grid.column == 1), targets.line),
        "target": pa.array(np.asarray(targets.text()), pa.string()),
    }
    nodes = grid.take(grid.column != 1).text().unique()
    return Table(grid.name, pa.table(columns), targets.line, skipped=titles), list(
        map(identifier, nodes)
    )


def _on_lines(column: Grid, lines: np.ndarray) -> pa.Array:
    text = pd.Series(np.asarray(column.text()), column.line, object)
    return pa.array(text.reindex(lines, fill_value=""), pa.string())
