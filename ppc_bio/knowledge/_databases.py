"""What the files of STRING, BioGRID and other databases mean beyond their rows."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._messages import counted
from .._tables import Table, name_key
from ._listing import Listing
from ._notes import examples, note

_BIOGRID_ALIASES = ("synonyms", "swissprot", "trembl", "refseq")
# For each end, the columns that name its organism. The first is preferred in notes.
_ORGANISM_COLUMNS = {
    end: [*(f"Organism {kind} Interactor {side}" for kind in ("Name", "ID", "")), f"Species ({of})"]
    for end, side, of in (("source", "A", "miRNA"), ("target", "B", "Target Gene"))
}
_MEMBER_ORGANISM_COLUMNS = ("species", "organism", "taxon", "taxon id", "tax id")


def filter_by_score(
    chunks: Iterable[Table], min_score: float | None
) -> tuple[Table, np.ndarray | None, list[str]]:
    """The rows that reach `min_score`, their scores if they are STRING's (on 0–1), and notes."""
    kept, scores, scale = [], [], None
    low = unscored = 0
    for chunk in chunks:
        string_column = chunk.find("combined_score") or (
            chunk.find("a_is_acting") and chunk.find("score")
        )
        if len(chunk) and (string_column or min_score is not None):
            column = string_column or _score_column(chunk)
            score = chunk.numbers(column)
            if name_key(column) == "weight" and min_score is not None and min_score > 0:
                score = np.abs(score)  # A repressor's weight is negative, not weak.
            if string_column:
                scale = scale or _string_scale(score, min_score)
                score /= scale
            if min_score is not None:
                low += int((score < min_score).sum())
                unscored += int(np.isnan(score).sum())
                if not (high := score >= min_score).all():
                    chunk, score = chunk.take(high), score[high]
            scores.append(score)
        kept.append(chunk)
    table = Table.concat(kept)
    notes = note(f"Dropped {{}} with a score below {min_score}", low, "row")
    notes += note("Dropped {} with no score to compare with min_score", unscored, "row")
    if notes and not len(table):
        raise ValueError(f"No row of {table.name} reaches min_score={min_score}. Lower it.")
    return table, np.concatenate(scores) if scale else None, notes


def _score_column(table: Table) -> str:
    if column := table.find("score", "confidence", "weight"):
        return column
    raise ValueError(
        f"min_score needs a column named score, combined_score, confidence or weight, but "
        f"{table.name} has {examples(table.columns, 40)}. Rename one, or leave min_score out."
    )


def _string_scale(scores: np.ndarray, min_score: float | None) -> int:
    """Bulk files score to 1000, and web exports to 1."""
    if min_score is not None and min_score > 1:
        raise ValueError(
            f"min_score={min_score} is above 1, but STRING's scores are read on a scale of 0 to "
            f"1. Use min_score={min_score / 1000:g}."
        )
    return 1000 if (scores > 1).any() else 1


def tidy_biogrid(table: Table, ends: tuple[str, str]) -> Table:
    """A BioGRID table with "-" emptied, and systematic names for genes with no symbol.

    The lists of each gene's other names are left out, since they swell every row.
    """
    if not table.find("Official Symbol Interactor A"):
        return table
    aliases = {c for c in table.columns if name_key(c).startswith(_BIOGRID_ALIASES)} - set(ends)
    cells = {column: table.strings(column) for column in table.columns if column not in aliases}
    cells = {name: pc.if_else(pc.equal(text, "-"), "", text) for name, text in cells.items()}
    for end in "AB":
        symbol = table.find(f"Official Symbol Interactor {end}")
        systematic = table.find(f"Systematic Name Interactor {end}")
        if symbol and systematic:
            cells[symbol] = pc.if_else(
                pc.equal(cells[symbol], ""), cells[systematic], cells[symbol]
            )
    return replace(table, cells=pa.table(cells))


def separate_organisms(listing: Listing, organism: str | int | None, table: Table) -> None:
    """Keep one organism's rows, or keep apart the genes that share a symbol across organisms."""
    columns = {
        end: [column for name in names if (column := table.find(name))]
        for end, names in _ORGANISM_COLUMNS.items()
    }
    if not all(columns.values()):
        if organism is not None:
            raise ValueError(f"{table.name} has no organism columns. Leave organism out.")
        return
    labels = {
        end: [table.checked_strings(c).to_pandas().set_axis(listing.rows.index) for c in names]
        for end, names in columns.items()
    }
    shown = {end: first for end, (first, *_) in labels.items()}
    counts = pd.concat(shown.values()).value_counts().drop("", errors="ignore")
    if organism is not None:
        _keep_organism(
            listing, labels, str(organism), f"{table.name} has {examples(counts.index, 8)}"
        )
    elif len(counts) > 1:
        listing.notes += [
            f"Kept rows from {counted(len(counts), 'organism')} ({examples(counts.index)}); "
            f"organism={counts.index[0]!r} keeps the commonest alone."
        ]
        _qualify_shared_symbols(listing, shown, list(counts.index))


def _keep_organism(
    listing: Listing, labels: dict[str, list[pd.Series]], organism: str, available: str
) -> None:
    keep = np.ones(len(listing.rows), bool)
    for columns in labels.values():
        keep &= np.any([column.str.lower() == organism.lower() for column in columns], axis=0)
    if not keep.any():
        raise ValueError(f"No row has both ends in organism={organism!r}: {available}.")
    listing.rows = listing.rows[keep]
    listing.notes += note(f"Dropped {{}} with an end outside {organism}", (~keep).sum(), "row")


def _qualify_shared_symbols(
    listing: Listing, organisms: dict[str, pd.Series], commonest_first: list[str]
) -> None:
    """The commonest organism that uses a symbol keeps it, and the others get a suffix."""
    ends = {
        end: pd.DataFrame({"symbol": listing.rows[end], "organism": organism})
        for end, organism in organisms.items()
    }
    genes = pd.concat(ends.values()).drop_duplicates()
    genes = genes[(genes != "").all(axis=1)]
    rank = genes["organism"].map({name: at for at, name in enumerate(commonest_first)})
    genes = genes.iloc[np.argsort(rank.to_numpy(), kind="stable")]
    others = pd.MultiIndex.from_frame(genes[genes["symbol"].duplicated()])
    for end, gene in ends.items():
        qualified = gene["symbol"] + " (" + gene["organism"] + ")"
        listing.rows[end] = gene["symbol"].mask(
            pd.MultiIndex.from_frame(gene).isin(others), qualified
        )
    renamed = [f"{symbol} ({organism})" for symbol, organism in others]
    listing.notes += note(
        "Renamed {} whose symbol another organism uses", len(renamed), "gene", renamed
    )


def without_node_section(table: Table) -> Table:
    """An extended SIF file of Pathway Commons, less the table of nodes that follows its edges."""
    column = table.find("PARTICIPANT_A")
    end = pc.index(table.strings(column), "PARTICIPANT").as_py() if column else -1
    return table if end < 0 else table.take(np.arange(end))


def one_organism(table: Table, organism: str | int | None) -> tuple[Table, list[str]]:
    """The members of sets in one organism, and notes. Sets of several would merge by name."""
    column = table.find(*_MEMBER_ORGANISM_COLUMNS)
    if column is None:
        if organism is not None:
            raise ValueError(f"{table.name} has no organism column. Leave organism out.")
        return table, []
    # GO writes "taxon:9606", and after a bar any organism that it interacts with.
    names = table.strings(column).to_pandas().str.replace(r"^\w*axon:|\|.*", "", regex=True)
    names = names.str.replace("\xa0", " ")
    found = names.value_counts().drop("", errors="ignore").index
    if organism is None and len(found) < 2:
        return table, []
    keep = (names.str.lower() == str(organism).lower()).to_numpy()
    if not keep.any():
        raise ValueError(
            f"{table.name} has {counted(len(found), 'organism')} ({examples(found, 8)}). "
            "Name one of them with organism=."
        )
    return table.take(keep), note(f"Dropped {{}} outside {organism}", (~keep).sum(), "row")
