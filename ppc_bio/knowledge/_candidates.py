"""What networks and cross-layer tables share: distinct, annotated candidate pairs."""

from collections.abc import Iterator
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from .._provenance import Provenance, records_change
from .._tables import find_column
from ._identifiers import positions
from ._listing import CleanPairs, Endpoints
from ._merge import merge_rows, pair_keys
from ._notes import examples, note
from ._shuffle import shuffle


class Candidates:
    """Distinct pairs in the order in which they were first listed."""

    directed: bool
    edges: pd.DataFrame
    source_index: np.ndarray
    target_index: np.ndarray
    notes: tuple[str, ...]
    provenance = Provenance()

    def __len__(self) -> int:
        return len(self.source_index)

    def __contains__(self, column: str) -> bool:
        return find_column(self.edges, column) is not None

    def __getitem__(self, column: str) -> np.ndarray:
        """A column of `edges` as an array, with a value for each candidate."""
        if not isinstance(column, str):
            raise TypeError(f"Expected a column's name, not {column!r}. The rows are in .edges.")
        found = find_column(self.edges, column)
        if found is None:
            raise KeyError(f"No column {column!r}. The columns are {list(self.edges)}.")
        return self.edges[found].to_numpy(copy=True)

    @records_change
    def shuffled(self, share: float, random_seed: Any = None) -> Self:
        """A copy in which a `share` of the pairs are rewired, and every node keeps its degree.

        Each of those becomes a pair that was not listed, and is no self-link. Rows keep their
        order and annotations, and directed ones their source. `notes` says how many changed, and
        a warning says so too if the graph is too small or too dense for the share.

        Examples
        --------
        >>> import ppc_bio as ppc
        >>> layers = ppc.CrossLayer({"MYC": {"TERT": 1}, "TP53": {"BCL2": -1}})
        >>> layers.shuffled(1.0, random_seed=1).edges[["source", "target", "sign"]].values.tolist()
        [['MYC', 'BCL2', 1], ['TP53', 'TERT', -1]]
        """
        sources, targets = self._source.names, self._target.names
        source, target, said = shuffle(
            self.source_index,
            self.target_index,
            share,
            random_seed,
            "pair",
            directed=self.directed,
            selves=positions(sources, targets),
        )
        other = copy(self)
        other.notes = (*self.notes, said)
        annotations = self.edges.drop(columns=["source", "target"])
        other._store(Endpoints(source, sources), Endpoints(target, targets), annotations)
        return other

    def _merge(self, ends: CleanPairs) -> None:
        source, target, annotations, notes = ends
        merged = merge_rows(pair_keys(source.index, target.index, self.directed), annotations)
        kind = "repeated row" if self.directed else "repeated or reversed row"
        self.notes = (
            *notes,
            *note("Merged {}", len(merged.repeats), kind, self._pair_names(ends, merged.repeats)),
            *merged.notes,
            *note(
                "Set the sign to unknown for {} listed with conflicting signs",
                len(merged.conflicts),
                "pair",
                self._pair_names(ends, merged.conflicts),
            ),
        )
        self._store(source.take(merged.first), target.take(merged.first), merged.annotations)

    def _restricted(self, source: Endpoints, target: Endpoints, notes: list[str]) -> Self:
        """A copy without the pairs that have an end at -1."""
        keep = (source.index >= 0) & (target.index >= 0)
        if len(self) and not keep.any():
            raise ValueError(
                f"None of the {len(self):,} pairs has both ends among the names given. "
                + " ".join(notes)
            )
        lost = note(f"Dropped {{}} of {len(self):,} with those ends", (~keep).sum(), "pair")
        other = copy(self)
        other.notes = (*self.notes, *notes, *lost)
        annotations = self.edges.drop(columns=["source", "target"])[keep]
        other._store(source.take(keep), target.take(keep), annotations.reset_index(drop=True))
        return other

    def _store(self, source: Endpoints, target: Endpoints, annotations: pd.DataFrame) -> None:
        self._source, self._target = source, target
        self.source_index, self.target_index = source.index, target.index
        labels = pd.DataFrame({"source": source.labels(), "target": target.labels()})
        self.edges = pd.concat([labels, annotations], axis=1)

    def _pair_names(self, ends: CleanPairs, rows: np.ndarray) -> Iterator[str]:
        source, target, mark = ends.source, ends.target, "→" if self.directed else "–"
        for row in rows:
            yield f"{source.names[source.index[row]]}{mark}{target.names[target.index[row]]}"

    def _describe(self, size: str) -> str:
        annotations = examples(self.edges.columns[2:], 8)
        headline = f"{size}; annotations: {annotations}" if annotations else size
        return "\n  ".join([headline, *self.notes])
