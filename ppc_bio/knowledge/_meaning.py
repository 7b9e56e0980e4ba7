"""Columns that negate a row or reverse its direction, in a file or a DataFrame."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .._tables import find_column
from ._listing import Listing
from ._notes import note
from ._signs import flags, matches

_ARROW = r"[<|]?-+[>|]?"
# The relations that Pathway Commons defines as having no direction.
_SYMMETRIC = "in-complex-with|interacts-with|neighbor-of|reacts-with"


def interpret_pairs(listing: Listing, directed: bool) -> Listing:
    """The rows that state a link, each from the end that acts."""
    listing = _weigh_mirna_evidence(without_negations(listing))
    rows = listing.rows
    if (arrows := _arrows(listing)) is not None:
        return _follow_arrows(listing, arrows, directed)
    if not directed:
        return listing
    unoriented, backward = np.zeros((2, len(rows)), bool)
    if column := find_column(rows, "is_directional", "is_directed"):
        unoriented = ~flags(rows[column])
    elif types := find_column(rows, "interaction", "interaction type"):
        unoriented = matches(rows[types], _SYMMETRIC)
    if acting := find_column(rows, "a_is_acting"):
        # Older STRING files do not say whether B acts where A does not, but list B's row too.
        passive = ~flags(rows[acting])
        unoriented = unoriented if column else passive & ~_is_mirrored(rows, ~passive)
        backward = passive & ~unoriented
        listing = replace(listing, rows=rows.drop(columns=acting))
    return _oriented(listing, ~backward, backward | unoriented, unoriented)


def without_negations(listing: Listing) -> Listing:
    """The rows less those that GO's qualifier NOT turns into evidence against."""
    rows = listing.rows
    if (column := find_column(rows, "negation", "qualifier")) is None:
        return listing
    denied = matches(rows[column], r"(.*\|)?not([\W_].*)?|true")
    members = (f"{b} in {a}" for a, b in rows.loc[denied, ["source", "target"]].to_numpy())
    notes = note("Dropped {} qualified by NOT", denied.sum(), "row", members)
    return replace(listing, rows=rows[~denied], notes=listing.notes + notes)


def _weigh_mirna_evidence(listing: Listing) -> Listing:
    """Drop miRTarBase's evidence against, and mark the pairs that have both kinds."""
    rows = listing.rows
    if (column := find_column(rows, "Support Type")) is None or "contested" in rows:
        return listing
    against = matches(rows[column], "non.?functional.*")
    pairs = rows["source"].astype(str) + "→" + rows["target"].astype(str)
    contested = pairs.isin(pairs[against].unique()).to_numpy() & ~against
    rows = rows.assign(contested=contested)[~against]
    both = pairs[contested].unique()
    notes = [
        *note("Dropped {} of evidence against a link", against.sum(), "row", pairs[against]),
        *note("Marked {} with evidence for and against as contested", len(both), "pair", both),
    ]
    rows = rows if find_column(rows, "sign") else rows.assign(sign=-1)
    return replace(listing, rows=rows, notes=listing.notes + notes)


def _arrows(listing: Listing) -> str | None:
    """The column of Reactome's arrows, such as "->" and "|-". Elsewhere "-" may be a sign."""
    rows = listing.rows
    if (column := find_column(rows, "direction")) is None:
        return None
    is_arrow = matches(rows[column], _ARROW)
    pointed = is_arrow & ~matches(rows[column], "-+")
    if not (pointed.any() or (is_arrow.all() and find_column(rows, "annotation"))):
        return None
    others = rows[column][~is_arrow].dropna()
    for place, cell in others[others != ""].head(1).items():
        raise ValueError(
            f"{column} is {cell!r} on {listing.numbered_by} {place}, among arrows. Write '->' or "
            "'-|', their mirror images, or '-' for no direction. A spreadsheet takes these for "
            "formulas."
        )
    return column


def _follow_arrows(listing: Listing, column: str, directed: bool) -> Listing:
    arrows = listing.rows[column]
    onward = matches(arrows, ".*>").astype(int) - matches(arrows, r".*\|")
    back = matches(arrows, "<.*").astype(int) - matches(arrows, r"\|.*")
    if not directed:
        opposite = (onward * back < 0).sum()
        notes = note("Set the sign to unknown for {} marked both ways", opposite, "row")
        rows = listing.rows.assign(sign=np.sign(onward + back))
        return replace(listing, rows=rows, notes=listing.notes + notes)
    plain = (onward == 0) & (back == 0)
    listing = replace(listing, rows=listing.rows.drop(columns=column).assign(sign=onward))
    return _oriented(listing, (onward != 0) | plain, (back != 0) | plain, plain, sign=back)


def _is_mirrored(rows: pd.DataFrame, among: np.ndarray) -> np.ndarray:
    """Which rows are listed the other way round, in the same mode, by one of `among`."""
    mode = [column] if (column := find_column(rows, "mode")) else []
    mirrors = pd.MultiIndex.from_frame(rows.loc[among, ["target", "source", *mode]])
    return pd.MultiIndex.from_frame(rows[["source", "target", *mode]]).isin(mirrors)


def _oriented(
    listing: Listing,
    forward: np.ndarray,
    backward: np.ndarray,
    unoriented: np.ndarray,
    **when_backward: np.ndarray,
) -> Listing:
    """Each row as written, reversed, or both, in the table's order."""
    if not backward.any():
        return listing
    rows = listing.rows
    reversed_rows = rows.assign(source=rows["target"], target=rows["source"], **when_backward)
    order = np.argsort(np.r_[np.flatnonzero(forward), np.flatnonzero(backward)], kind="stable")
    notes = [
        *note("Turned round {} whose second end acts", (backward & ~forward).sum(), "row"),
        *note("Made {} without a direction a candidate both ways", unoriented.sum(), "row"),
    ]
    rows = pd.concat([rows[forward], reversed_rows[backward]]).iloc[order]
    return replace(listing, rows=rows, notes=listing.notes + notes)
