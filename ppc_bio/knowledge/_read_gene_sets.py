"""Gene sets from GMT, GMX and long tables."""

from typing import Any

from .._tables import FilePath, Grid, format_suffix, read_grid, read_table
from ._columns import SET_ENDS, Column, known_names
from ._file_listing import end_columns, table_listing
from ._gene_sets import GeneSets
from ._gmt import gmt_listing, gmx_listing, recognise_format
from ._inputs import check_path


def read_gene_sets(
    path: FilePath,
    genes: Any = None,
    min_size: int = 1,
    *,
    max_size: int | None = None,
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
    min_size, max_size
        Sets with fewer or more members, among `genes` if given, are dropped.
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
    check_path(path, "GeneSets")
    if format not in (None, "gmt", "gmx", "long"):
        raise ValueError(f"format must be 'gmt', 'gmx' or 'long', not {format!r}.")
    if source is not None or target is not None:
        format = "long"

    def grid(top_only: bool = False) -> Grid:
        return read_grid(path, (";", ",", "\t"), encoding=encoding, sheet=sheet, top_only=top_only)

    format = format or {".gmt": "gmt", ".gmx": "gmx"}.get(format_suffix(path))
    format = format or recognise_format(grid(top_only=True))
    if format == "long":
        known = known_names(SET_ENDS, source, target)
        table = read_table(
            path, known, min_known=2, encoding=encoding, decimal=decimal, sheet=sheet
        )
        listing = table_listing(
            table, end_columns(table, SET_ENDS, source, target), wanted=("weight", "mor")
        )
    else:
        listing = gmt_listing(grid()) if format == "gmt" else gmx_listing(grid())
    return GeneSets(listing, genes, min_size, max_size=max_size)
