"""A file's other columns as numbers, flags or text."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._tables import MISSING, Table, name_key
from ._notes import note

_NUMERIC = {"score", "combinedscore", "weight"}
_IDENTIFIER = re.compile(r"(^|[\W_])ids?($|[\W_])|pmid|pubmed|entrez|reference", re.IGNORECASE)
_TRUE, _FALSE = ["true", "yes"], ["false", "no"]


def typed_column(table: Table, column: str) -> tuple[np.ndarray | pd.Series, list[str]]:
    """A column in the type that its cells share, and a note if a few cells spoil the numbers."""
    if name_key(column) in _NUMERIC:
        return table.numbers(column), []
    cells = table.strings(column)
    if _IDENTIFIER.search(column) or _is_plainly_text(cells):
        return cells.to_pandas(), []
    words = pc.utf8_lower(cells)
    filled, true = ~_among(words, MISSING), _among(words, _TRUE)
    if filled.any() and (true | _among(words, _FALSE))[filled].all():
        return pd.Series(true, dtype="boolean").where(filled), []
    others = np.flatnonzero(table.non_numbers(column))
    if filled.any() and not len(others):
        values = table.numbers(column)
        whole = (np.abs(values) < 2**53).all() and (values == np.round(values)).all()
        return values.astype(int) if whole else values, []
    if 2 * len(others) > filled.sum():
        return cells.to_pandas(), []
    places = (f"{cells[row].as_py()!r} on {table.numbered_by} {table.lines[row]}" for row in others)
    template = f"Kept {column!r} as text because of {{}}"
    return cells.to_pandas(), note(template, len(others), "cell", places)


def _is_plainly_text(cells: pa.ChunkedArray) -> bool:
    """Whether most of a sample are words, so that no cell need be tried as a number."""
    sample = cells.take(np.arange(0, len(cells), len(cells) // 1000 + 1))
    words = pc.match_substring_regex(sample, "(?i)^[a-z]").to_numpy()
    words = words & ~_among(pc.utf8_lower(sample), [*MISSING, *_TRUE, *_FALSE, "inf", "infinity"])
    return bool(words.mean() > 0.5)


def _among(words: pa.ChunkedArray, choices: list[str] | tuple[str, ...]) -> np.ndarray:
    return pc.is_in(words, pa.array(choices)).to_numpy()
