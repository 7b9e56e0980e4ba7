"""Networks and cross-layer tables from files."""

from collections.abc import Iterator
from itertools import chain
from numbers import Real
from typing import Any

from .._disk import PathLike
from .._provenance import records_reading
from .._tables import Table, TableFile, format_suffix, read_chunks, read_ragged
from ._columns import PAIR_ENDS, Column, header_names
from ._cross_layer import CrossLayer
from ._databases import filter_by_score, separate_organisms, tidy_biogrid, without_node_section
from ._downloads import recognise_download
from ._file_listing import end_columns, table_listing
from ._headerless import name_columns
from ._inputs import check_path
from ._listing import Listing
from ._network import Network
from ._sif import SIF_SEPARATORS, looks_like_sif, sif_table


@records_reading
def read_network(
    path: PathLike,
    source: Column = None,
    target: Column = None,
    directed: bool = False,
    min_score: float | None = None,
    *,
    nodes: Any = None,
    organism: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Network:
    """Read a network from STRING, BioGRID, OmniPath, Reactome, SIGNOR, SIF or any table of edges.

    Parameters
    ----------
    path
        A text file, compressed or not, or an Excel workbook.
    source, target
        The columns that hold the two ends, by name or position, if they are not recognised.
    directed
        Whether A→B and B→A are different candidates.
    min_score
        Rows with a lower score are dropped while reading. STRING's scores are on 0–1.
    nodes
        The nodes, in order. Edges to other nodes are dropped.
    organism
        Keep the rows with both ends in this organism, by name or taxon id (BioGRID).
    encoding, decimal, sheet
        The text encoding if not UTF-8, the decimal mark if ambiguous, and the workbook's sheet.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "links.txt")
    >>> _ = path.write_text("protein1 protein2 combined_score\\nA B 900\\nB A 900\\nB C 150\\n")
    >>> read_network(path, min_score=0.4)["score"]
    array([0.9])
    """
    check_path(path, "Network")
    listing = _read(TableFile(path, encoding, decimal, sheet), source, target, min_score, organism)
    return Network(listing, directed, nodes)


@records_reading
def read_cross_layer(
    path: PathLike,
    source: Column = None,
    target: Column = None,
    *,
    min_score: float | None = None,
    sources: Any = None,
    targets: Any = None,
    organism: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> CrossLayer:
    """Read links from CollecTRI, DoRothEA, OmniPath, TRRUST, miRTarBase or any table of them.

    Parameters
    ----------
    path
        A text file, compressed or not, or an Excel workbook.
    source, target
        The columns that hold the two ends, by name or position, if they are not recognised.
    min_score
        Rows with a lower score are dropped while reading.
    sources, targets
        The members of each layer, in order. Links to others are dropped.
    organism
        Keep the rows with both ends in this organism, by name (miRTarBase).
    encoding, decimal, sheet
        The text encoding if not UTF-8, the decimal mark if ambiguous, and the workbook's sheet.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "links.csv")
    >>> _ = path.write_text("TF,target,mode\\nMYC,TERT,Activation\\nMYC,CDKN1A,Repression\\n")
    >>> read_cross_layer(path)["sign"]
    array([ 1, -1])
    """
    check_path(path, "CrossLayer")
    listing = _read(TableFile(path, encoding, decimal, sheet), source, target, min_score, organism)
    # A SIF file's list of nodes does not say which layer each is in.
    listing.sources = []
    return CrossLayer(listing, sources, targets)


def _read(
    file: TableFile, source: Column, target: Column, min_score: float | None, organism: Any
) -> Listing:
    if min_score is not None and not (isinstance(min_score, Real) and min_score == min_score):
        raise TypeError(f"min_score must be a number, such as 0.4, not {min_score!r}.")
    chunks, nodes = _open(file, source, target)
    first = next(chunks)
    ends = end_columns(first, PAIR_ENDS, source, target)
    tidied = (tidy_biogrid(chunk, ends) for chunk in chain([first], chunks))
    table, scores, notes = filter_by_score(tidied, min_score)
    table = without_node_section(table)
    listing = table_listing(table, ends)
    listing.sources, listing.notes = nodes, listing.notes + notes
    if scores is not None:
        listing.rows["score"] = scores
    separate_organisms(listing, organism, table)
    return listing


def _open(file: TableFile, source: Column, target: Column) -> tuple[Iterator[Table], list[str]]:
    """The chunks of a file, with named columns if its format is known, and any listed nodes."""
    chosen = source is not None or target is not None
    if chosen or format_suffix(file.path) != ".sif":
        chunks = read_chunks(file, header_names(PAIR_ENDS, source, target), min_known=2)
        columns = next(chunks)
        if not columns.has_header:
            top = read_ragged(file, SIF_SEPARATORS, top_only=True)
            if download := recognise_download(top):
                raise ValueError(f"{top.name} holds {download.title}. Read it with read_gene_sets.")
        if columns.has_header or chosen:
            return chain([next(chunks, columns)], chunks), []
        if not looks_like_sif(top):
            first = name_columns(next(chunks, columns))
            return chain([first], (chunk.renamed(first.columns) for chunk in chunks)), []
    table, nodes = sif_table(read_ragged(file, SIF_SEPARATORS))
    return iter([table]), nodes
