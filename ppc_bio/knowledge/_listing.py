"""The form that every input takes on its way in: rows of pairs, not yet checked or merged."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from ._identifiers import case_variants, encode, is_spreadsheet_damage, positions
from ._notes import note


@dataclass
class Listing:
    """Rows with `source`, `target` and annotations, indexed by line or by row.

    `sources` and `targets` fix an order, and may hold names that are in no row.
    """

    rows: pd.DataFrame
    numbered_by: str = "row"
    sources: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Endpoints:
    """One end of every pair, as positions among names."""

    index: np.ndarray
    names: list[str]

    def take(self, rows: np.ndarray) -> "Endpoints":
        return Endpoints(self.index[rows], self.names)

    def moved(self, new_positions: np.ndarray, names: list[str]) -> "Endpoints":
        """The same ends among other names, -1 where they are absent."""
        return Endpoints(new_positions[self.index], names)

    def ordered(self, first: Sequence[str] = ()) -> "Endpoints":
        """The same ends among `first` and then the names in use, as they first appear."""
        names = list(dict.fromkeys([*first, *(self.names[at] for at in pd.unique(self.index))]))
        return self.moved(positions(self.names, names), names)

    def labels(self) -> pd.Index:
        return pd.Index(self.names, dtype=str).take(self.index)


class CleanPairs(NamedTuple):
    """The usable rows of a listing."""

    source: Endpoints
    target: Endpoints
    annotations: pd.DataFrame
    notes: list[str]

    def where(self, keep: np.ndarray, notes: list[str]) -> "CleanPairs":
        """The rows under a mask, with further notes."""
        if keep.all():
            return self._replace(notes=self.notes + notes)
        source, target = self.source.take(keep), self.target.take(keep)
        return CleanPairs(source, target, self.annotations[keep], self.notes + notes)


def usable_rows(listing: Listing, sources_are_genes: bool = True) -> CleanPairs:
    """The rows of a listing in which both ends have an undamaged identifier."""
    rows = listing.rows
    source, target = Endpoints(*encode(rows["source"])), Endpoints(*encode(rows["target"]))
    _check_one_line(source, listing)
    _check_one_line(target, listing)
    blank = (source.index < 0) | (target.index < 0)
    keep, damaged = ~blank, dict[str, None]()
    for side in (source, target) if sources_are_genes else (target,):
        is_damaged = np.array([*map(is_spreadsheet_damage, side.names), False])
        if not is_damaged.any():
            continue
        damaged |= dict.fromkeys(
            side.names[at] for at in pd.unique(side.index[is_damaged[side.index]])
        )
        keep &= ~is_damaged[side.index]
    places = (f"{listing.numbered_by} {label}" for label in rows.index[blank])
    notes = [
        *note("Dropped {} with an empty identifier", blank.sum(), "row", places),
        *note(
            "Dropped {} that a spreadsheet turned into a date, a number or an error; "
            "take such names from the original file",
            len(damaged),
            "identifier",
            damaged,
        ),
    ]
    if len(rows) and not keep.any():
        raise ValueError(" ".join(["No row has two usable identifiers.", *notes]))
    alike = list(dict.fromkeys(case_variants(source.names) + case_variants(target.names)))
    notes += note("Kept apart {} of names that differ only in case", len(alike), "pair", alike)
    annotations, flag_notes = _complete_flags(rows.drop(columns=["source", "target"]))
    return CleanPairs(source, target, annotations, listing.notes).where(keep, notes + flag_notes)


def _complete_flags(annotations: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Missing flags as false, since NumPy would take NaN for true."""
    notes = []
    for name, column in annotations.items():
        if column.dtype != bool and pd.api.types.infer_dtype(column) == "boolean":
            annotations[name] = column.astype("boolean").to_numpy(bool, na_value=False)
            notes += note(f"Took {{}} in {name!r} as false", column.isna().sum(), "empty cell")
    return annotations, notes


def _check_one_line(side: Endpoints, listing: Listing) -> None:
    """Refuse a name with a line break, since two stray quotes make one out of many rows."""
    for at in (at for at, name in enumerate(side.names) if "\n" in name):
        raise ValueError(
            f"The identifier {side.names[at][:60]!r} spans several lines "
            f"({listing.numbered_by} {listing.rows.index[np.argmax(side.index == at)]}). "
            "Remove the line break, or the stray quotes around it."
        )
