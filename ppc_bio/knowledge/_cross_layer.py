"""Candidate links from one layer of molecules to another."""

from typing import Any, Self

import pandas as pd

from .._messages import counted
from .._provenance import records_building, records_change
from ._candidates import Candidates
from ._columns import PAIR_ENDS, Column
from ._identifiers import as_identifiers, match
from ._inputs import check_oriented, is_matrix, matrix_listing, to_listing
from ._listing import CleanPairs, Endpoints, usable_rows
from ._meaning import interpret_pairs
from ._signs import add_signs


class CrossLayer(Candidates):
    """Candidate links from regulators in one layer to targets in another.

    Repeated pairs count once. A regulator may target its own gene. The annotation `sign` is
    always present: 1, -1, or 0 where it is unknown or the rows conflict.

    Parameters
    ----------
    table
        A DataFrame or dict with the columns `source`, `target` and any annotations, a list of
        pairs, a dict from each source to its targets, a NetworkX DiGraph, or a sources × targets
        matrix, sparse or as a labelled DataFrame.
    sources, targets
        The members of each layer, in order. Links to others are dropped, and members without a
        link are kept. For a sparse matrix, the names of its rows and columns.
    source, target
        The columns that hold the two ends, if they have other names.

    Attributes
    ----------
    edges : pandas.DataFrame
        `source`, `target` and the annotations, one row for each candidate.
    sources, targets : list of str
    source_index, target_index : numpy.ndarray
        The position of each candidate's ends in `sources` and `targets`.
    notes : tuple of str
        What was merged or dropped.

    Examples
    --------
    >>> layers = CrossLayer({"MYC": {"TERT": 1, "CDKN1A": -1}, "TP53": {"CDKN1A": 1}})
    >>> layers
    CrossLayer: 3 candidates from 2 sources to 2 targets; annotations: weight, sign
    >>> layers["sign"]
    array([ 1, -1,  1])
    """

    sources: list[str]
    targets: list[str]

    @records_building
    def __init__(
        self,
        table: Any,
        sources: Any = None,
        targets: Any = None,
        *,
        source: Column = None,
        target: Column = None,
    ) -> None:
        self.directed = True
        check_oriented(table, "from sources to targets")
        if is_matrix(table):
            listing = matrix_listing(table, sources, targets, ("sources", "targets"))
        else:
            listing = to_listing(table, PAIR_ENDS, source, target, "read_cross_layer")
        ends = usable_rows(interpret_pairs(listing, directed=True))
        annotations, sign_notes = add_signs(ends.annotations, always=True)
        ordered = ends.source.ordered(listing.sources), ends.target.ordered(listing.targets)
        self._merge(CleanPairs(*ordered, annotations, ends.notes + sign_notes))
        if sources is not None or targets is not None:
            vars(self).update(vars(self.restrict(sources, targets)))

    @records_change
    def restrict(self, sources: Any = None, targets: Any = None) -> Self:
        """The links between exactly these sources and targets, in this order.

        Examples
        --------
        >>> len(CrossLayer({"MYC": ["TERT", "CDKN1A"]}).restrict(targets=["TERT", "ACTB"]))
        1
        """
        source, source_notes = _chosen(self._source, sources, "source")
        target, target_notes = _chosen(self._target, targets, "target")
        return self._restricted(source, target, source_notes + target_notes)

    def _store(self, source: Endpoints, target: Endpoints, annotations: pd.DataFrame) -> None:
        super()._store(source, target, annotations)
        self.sources, self.targets = source.names, target.names

    def __repr__(self) -> str:
        return self._describe(
            f"CrossLayer: {counted(len(self), 'candidate')} from "
            f"{counted(len(self.sources), 'source')} to {counted(len(self.targets), 'target')}"
        )


def _chosen(side: Endpoints, names: Any, noun: str) -> tuple[Endpoints, list[str]]:
    if names is None:
        return side, []
    names = as_identifiers(names, f"{noun}s")
    moved, notes = match(side.names, names, noun, f"the table's {noun}s", f"the {noun}s given")
    return side.moved(moved, names), notes
