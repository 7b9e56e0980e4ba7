"""The one place that turns a user's file into rows and columns. See docs/files.md."""

from ._file import TableFile
from ._format import name_key
from ._numbers import MISSING
from ._ragged import RaggedTable, read_ragged
from ._read import read_chunks, read_table
from ._rows import TextRow
from ._source import format_suffix, read_blocks
from ._table import Table, find_column
