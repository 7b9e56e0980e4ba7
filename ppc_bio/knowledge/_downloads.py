"""Downloads of GO, Reactome and STRING that have no header, or none that names two ends."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from .._tables import RaggedTable, Table


class DownloadFormat(NamedTuple):
    """A format: the patterns of the cells that tell it, its columns, and its set and gene."""

    title: str
    marks: dict[int, str]
    columns: str
    ends: tuple[str, str]

    def fits(self, cells: list[str]) -> bool:
        return all(at < len(cells) and re.match(p, cells[at]) for at, p in self.marks.items())


_GO, _EVIDENCE, _REACTOME, _URL = r"GO:\d{7}$", "ECO:", r"R-[A-Z]{3}-\d", "https?:"
PATHWAY, PATHWAY_ID, GO_ID = "pathway", "pathway_id", "go_id"
_MEMBERSHIPS = (
    DownloadFormat(
        "GO annotations (GAF)",
        {4: _GO, 8: "[PFC]$"},
        "db id symbol qualifier go_id reference evidence with aspect name synonyms kind taxon",
        (GO_ID, "symbol"),
    ),
    DownloadFormat(
        "GO annotations (GPAD 2)",
        {0: r"\S+:", 3: _GO, 5: _EVIDENCE},
        "id negation relation go_id reference evidence",
        (GO_ID, "id"),
    ),
    DownloadFormat(
        "GO annotations (GPAD 1)",
        {3: _GO, 5: _EVIDENCE},
        "db id qualifier go_id reference evidence",
        (GO_ID, "id"),
    ),
    DownloadFormat(
        "Reactome's mapping of physical entities",
        {1: _REACTOME, 3: _REACTOME, 4: _URL},
        "id entity_id entity pathway_id url pathway evidence species",
        (PATHWAY, "id"),
    ),
    DownloadFormat(
        "Reactome's mapping of identifiers",
        {1: _REACTOME, 2: _URL},
        "id pathway_id url pathway evidence species",
        (PATHWAY, "id"),
    ),
)
# Files that come with the ones wanted, by their first line.
_COMPANIONS = {
    r"#+ ?string_protein_id\W+(alias|preferred_name)": (
        "STRING's names of proteins. Read a protein.links or protein.actions file, and use this "
        "one with pandas to rename the nodes"
    ),
    rf"{_REACTOME}+\t[^\t]+\t[A-Z][a-z]+ [a-z]+$": (
        "Reactome's names of pathways. Read ReactomePathways.gmt or a mapping file such as "
        "NCBI2Reactome_All_Levels.txt"
    ),
    "!gpi-version": "GO's names of gene products (GPI). Read the GAF or GPAD file",
    "format-version: ": "an ontology's terms (OBO). Read a GAF or GPAD file",
}


def recognise_download(top: RaggedTable) -> DownloadFormat | None:
    """The format of a file of set members, if it is one of these. Their companions are refused."""
    for _, cells in top.top_rows(1):
        for pattern, content in _COMPANIONS.items():
            if re.match(pattern, "\t".join(cells)):
                raise ValueError(f"{top.name} holds no links or members, but {content}.")
    rows = [row.cells for row in top.top_rows(200) if not row.cells[0].startswith(("!", "#"))][:20]
    return next((d for d in _MEMBERSHIPS if 2 * sum(map(d.fits, rows)) > len(rows)), None)


def download_table(ragged: RaggedTable, download: DownloadFormat) -> Table:
    """The rows of a download under the names of its columns."""
    ragged = ragged.without_lines(ragged.comment_lines(also="!"))
    top = ragged.top_rows(200)
    start = next(at for at, row in enumerate(top) if download.fits(row.cells))
    table = ragged.take(ragged.line >= top[start].line).table(download.columns.split())
    for at, pattern in download.marks.items():
        cells = table.strings(table.columns[at]).to_pandas()
        for row in np.flatnonzero(~cells.str.match(pattern))[:1]:
            raise ValueError(
                f"The {table.columns[at]} is {cells[row]!r} on {table.where(row)}, unlike that of "
                f"other rows of {download.title}. Correct or remove the line."
            )
    return replace(table, skipped=tuple(" ".join(row.cells) for row in top[:start]))


def with_distinct_pathways(table: Table) -> Table:
    """Reactome's rows, with the identifier added to a name that several pathways share."""
    names, ids = (table.strings(column).to_pandas() for column in (PATHWAY, PATHWAY_ID))
    pathways = pd.DataFrame({"name": names, "id": ids}).drop_duplicates()["name"]
    names = names.mask(names.isin(pathways[pathways.duplicated()]), names + " (" + ids + ")")
    cells = table.cells.set_column(table.columns.index(PATHWAY), PATHWAY, pa.array(names))
    return replace(table, cells=cells)
