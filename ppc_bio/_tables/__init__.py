"""The one place that turns a user's file into rows and columns. See docs/files.md."""

from ._layout import name_key
from ._numbers import MISSING
from ._read import read_chunks, read_rows, read_table
from ._rows import COMMENT, Row
from ._source import FilePath, format_suffix, read_blocks
from ._table import Table, checked_text, find_column

__all__ = [
    "COMMENT",
    "MISSING",
    "FilePath",
    "Row",
    "Table",
    "checked_text",
    "find_column",
    "format_suffix",
    "name_key",
    "read_blocks",
    "read_chunks",
    "read_rows",
    "read_table",
]
