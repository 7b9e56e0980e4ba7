"""Gene sets from GMT, GMX and long tables."""

from typing import Any

from .._disk import PathLike
from .._provenance import records_reading
from .._tables import Table, TableFile, format_suffix, read_chunks, read_ragged
from ._columns import SET_ENDS, Column, header_names
from ._databases import one_organism
from ._downloads import (
    GO_ID,
    PATHWAY,
    DownloadFormat,
    download_table,
    recognise_download,
    with_distinct_pathways,
)
from ._file_listing import end_columns, table_listing
from ._gene_sets import GeneSets
from ._gmt import gmt_listing, gmx_listing, recognise_format
from ._identifiers import as_identifiers
from ._inputs import check_path
from ._listing import Listing
from ._signs import SIGNED_COLUMNS

_SEPARATORS = (";", ",", "\t")
# The other columns of a long table that bear on its members.
_WANTED = {*SIGNED_COLUMNS, "isstimulation", "isinhibition", "qualifier", "negation"}


@records_reading
def read_gene_sets(
    path: PathLike,
    genes: Any = None,
    min_size: int = 1,
    *,
    max_size: int | None = None,
    source: Column = None,
    target: Column = None,
    format: str | None = None,
    descriptions: bool | None = None,
    organism: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> GeneSets:
    """Read gene sets from GMT, GMX, GO or Reactome files, or a table with a row for each member.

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
    descriptions
        Whether a GMT or GMX file has them. Needed only where they look like genes.
    organism
        The one to keep, as the file writes it, where a table has several.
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
    file = TableFile(path, encoding, decimal, sheet)
    format = format or {".gmt": "gmt", ".gmx": "gmx"}.get(format_suffix(path))
    download = None
    if format is None:
        download = recognise_download(top := read_ragged(file, _SEPARATORS, top_only=True))
        format = "long" if download else recognise_format(top)
    if format != "long":
        if organism is not None:
            raise ValueError(f"A {format.upper()} file names no organisms. Leave organism out.")
        genes = None if genes is None else as_identifiers(genes, "genes")
        read = gmt_listing if format == "gmt" else gmx_listing
        listing = read(read_ragged(file, _SEPARATORS), descriptions, set(genes or ()))
        return GeneSets(listing, genes, min_size, max_size=max_size)
    chunks = read_chunks(file, header_names(SET_ENDS, source, target), min_known=2)
    if not (download or (columns := next(chunks)).has_header):
        download = recognise_download(read_ragged(file, _SEPARATORS, top_only=True))
    if download:
        table = download_table(read_ragged(file, _SEPARATORS), download)
    else:
        table = Table.concat([columns, *chunks])
    listing = _long_listing(table, download, source, target, organism)
    return GeneSets(listing, genes, min_size, max_size=max_size)


def _long_listing(
    table: Table, download: DownloadFormat | None, source: Column, target: Column, organism: Any
) -> Listing:
    table, notes = one_organism(table, organism)
    ends = end_columns(table, [download.ends] if download else SET_ENDS, source, target)
    if download and ends[0] == PATHWAY:
        table = with_distinct_pathways(table)
    if download and ends[0] == GO_ID:
        notes.append("Each GO term has the genes annotated to it, not those of narrower terms.")
    listing = table_listing(table, ends, _WANTED)
    listing.notes += notes
    return listing
