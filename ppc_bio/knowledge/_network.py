"""Candidate edges among one set of nodes."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._messages import counted
from .._provenance import records_building, records_change
from ._candidates import Candidates
from ._columns import PAIR_ENDS, Column
from ._identifiers import as_identifiers, is_spreadsheet_damage, match
from ._inputs import is_graph, is_matrix, matrix_listing, to_listing
from ._listing import CleanPairs, Endpoints, Listing, usable_rows
from ._meaning import interpret_pairs
from ._notes import note
from ._signs import add_signs


class Network(Candidates):
    """Candidate edges among one set of nodes, with annotations.

    Repeated pairs count once, as do reversed ones unless the network is directed. Self-loops
    are dropped.

    Parameters
    ----------
    table
        A DataFrame or dict with the columns `source`, `target` and any annotations, a list of
        pairs, a dict from each node to its neighbours, a NetworkX graph, or an adjacency
        matrix, sparse or as a labelled DataFrame.
    directed
        Whether A→B and B→A are different candidates.
    nodes
        The nodes, in order. Edges to other nodes are dropped, and nodes without an edge are
        kept. For a sparse matrix, the names of its rows.
    source, target
        The columns that hold the two ends, if they have other names.

    Attributes
    ----------
    edges : pandas.DataFrame
        `source`, `target` and the annotations, one row for each candidate.
    nodes : list of str
    source_index, target_index : numpy.ndarray
        The position in `nodes` of each candidate's ends.
    notes : tuple of str
        What was merged or dropped.

    Examples
    --------
    >>> net = Network({"source": ["A", "B", "B"], "target": ["B", "A", "C"], "z": [1, 1, 0]})
    >>> net
    Network: 2 undirected candidates among 3 nodes; annotations: z
      Merged 1 repeated or reversed row (B–A).
    >>> net["z"]
    array([1, 0])
    """

    nodes: list[str]

    @records_building
    def __init__(
        self,
        table: Any,
        directed: bool = False,
        nodes: Any = None,
        *,
        source: Column = None,
        target: Column = None,
    ) -> None:
        if not isinstance(directed, bool | np.bool_):
            raise TypeError(f"directed must be True or False, not {directed!r}.")
        self.directed = bool(directed)
        if is_matrix(table):
            listing = _from_adjacency(table, nodes, self.directed)
        else:
            listing = to_listing(table, PAIR_ENDS, source, target, "read_network")
        if is_graph(table):
            _add_graph_nodes(listing, table, self.directed)
        listing = interpret_pairs(listing, self.directed)
        ends = _without_loops(_among_shared_nodes(usable_rows(listing), listing))
        annotations, sign_notes = add_signs(ends.annotations, always=False)
        self._merge(ends._replace(annotations=annotations, notes=ends.notes + sign_notes))
        if nodes is not None:
            vars(self).update(vars(self.restrict(nodes)))

    @records_change
    def restrict(self, nodes: Any) -> Self:
        """The network on exactly these nodes, in this order.

        Examples
        --------
        >>> Network([("A", "B"), ("B", "C")]).restrict(["C", "B", "D"]).nodes
        ['C', 'B', 'D']
        """
        nodes = as_identifiers(nodes, "nodes")
        moved, notes = match(self.nodes, nodes, "node", "the network", "the nodes given")
        source, target = self._source.moved(moved, nodes), self._target.moved(moved, nodes)
        return self._restricted(source, target, notes)

    def _store(self, source: Endpoints, target: Endpoints, annotations: pd.DataFrame) -> None:
        super()._store(source, target, annotations)
        self.nodes = source.names

    def __repr__(self) -> str:
        kind = "directed candidate" if self.directed else "undirected candidate"
        size = f"{counted(len(self), kind)} among {counted(len(self.nodes), 'node')}"
        return self._describe(f"Network: {size}")


def _from_adjacency(matrix: Any, nodes: Any, directed: bool) -> Listing:
    if isinstance(matrix, pd.DataFrame) and set(matrix.index) == set(matrix.columns):
        nodes, matrix = matrix.index, matrix[matrix.index].to_numpy(float)
    if isinstance(matrix, pd.DataFrame) or matrix.shape != (matrix.shape[0],) * 2:
        raise ValueError(
            f"An adjacency matrix has the same nodes on both sides, but this one, of shape "
            f"{matrix.shape}, does not. Use CrossLayer for links between two sets of names."
        )
    matrix = sparse.csr_array(matrix, dtype=float)
    if not directed and (upper := sparse.triu(matrix, 1)).count_nonzero():
        lower = sparse.tril(matrix, -1)
        if lower.count_nonzero() and abs(lower.T - upper).max() > 1e-9 * abs(lower).max():
            raise ValueError(
                "The adjacency matrix is not symmetric, but the network is undirected. "
                "Pass directed=True, or make the matrix symmetric or triangular."
            )
        if not np.isnan(lower.data).any():
            matrix = sparse.triu(matrix)
    return matrix_listing(matrix, nodes, nodes, ("nodes", "nodes"))


def _add_graph_nodes(listing: Listing, graph: Any, directed: bool) -> None:
    listing.sources = as_identifiers(list(graph.nodes), "The graph")
    if graph.is_directed() and not directed:
        listing.notes.append("Ignored the graph's directions; directed=True keeps them.")
    if directed and not graph.is_directed():
        reverse = listing.rows.rename(columns={"source": "target", "target": "source"})
        reverse = reverse[reverse["source"] != reverse["target"]]
        listing.rows = pd.concat([listing.rows, reverse], ignore_index=True)
        listing.notes.append("Made each edge of the undirected graph a candidate both ways.")


def _among_shared_nodes(ends: CleanPairs, listing: Listing) -> CleanPairs:
    """Both ends as positions in one list of nodes, ordered as they first appear."""
    source, target = ends.source, ends.target
    index = np.column_stack([source.index, target.index + len(source.names)]).ravel()
    listed = [name for name in listing.sources if not is_spreadsheet_damage(name)]
    both = Endpoints(index, source.names + target.names).ordered(listed)
    source, target = (Endpoints(both.index[end::2].copy(), both.names) for end in (0, 1))
    return ends._replace(source=source, target=target)


def _without_loops(ends: CleanPairs) -> CleanPairs:
    keep = ends.source.index != ends.target.index
    looped = [ends.source.names[at] for at in pd.unique(ends.source.index[~keep])]
    return ends.where(keep, note("Dropped {}", len(looped), "self-loop", looped))
