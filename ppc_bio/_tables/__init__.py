"""The one place that turns a user's file into rows and columns. See docs/files.md."""

from ._grid import Grid, read_grid
from ._layout import name_key
from ._numbers import MISSING
from ._read import read_chunks, read_table
from ._rows import Row
from ._source import FilePath, format_suffix, read_blocks
from ._table import Table, find_column

__all__ = [
    "MISSING",
    "FilePath",
    "Grid",
    "Row",
    "Table",
    "find_column",
    "format_suffix",
    "name_key",
    "read_blocks",
    "read_chunks",
    "read_grid",
    "read_table",
]
