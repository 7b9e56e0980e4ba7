"""Matching a user's indicator vector or adjacency matrix to its candidates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..._contract import is_part, part_name
from ...knowledge import CrossLayer, Network, check_overlap
from .._block import as_text
from .._record import BlockRecord
from .._schema import Schema
from .._selection import SelectionBlock
from ._groups import Candidates
from ._record import SEPARATORS, as_spelled, graph_record

ALL_PAIRS = ("undirected", "directed", "links")


def labels_of(schema: Schema, name: str, dim: str) -> np.ndarray | None:
    """The names along a dimension, unless it is only numbered from 0."""
    labels = schema.coords.get(dim)
    if labels is None or _is_numbered(labels):
        return None
    names = as_text(labels)
    if len(set(names)) < len(names):
        raise ValueError(f"The labels of {dim!r} repeat, so {name!r} cannot be matched by name.")
    return names


def require_one_order(schema: Schema, name: str, names: Sequence[str]) -> None:
    """Refuse to take an unlabelled axis in the order of `names` if the model has another."""
    for dim in _labelled_dims(schema, len(names)):
        own = list(as_text(schema.coords[dim]))
        if own != list(names) and set(own) == set(names):
            raise ValueError(
                f"{name!r} has an axis without labels, which may follow its knowledge or the "
                f"dimension {dim!r}, and their orders differ. Give it dims=."
            )


def _labelled_dims(schema: Schema, size: int) -> list[str]:
    sized = (dim for dim, labels in schema.coords.items() if len(labels) == size)
    return [dim for dim in sized if not is_part(dim) and not _is_numbered(schema.coords[dim])]


def _is_numbered(labels: np.ndarray) -> bool:
    return np.array_equal(labels, np.arange(len(labels)))


def vector_record(schema: Schema, name: str, candidates: Candidates) -> BlockRecord:
    """One value per candidate, or per node."""
    (dim,), (size,) = schema.variables[name].dims, schema.variables[name].shape
    labels = labels_of(schema, name, dim)
    nodes = candidates.nodes if isinstance(candidates, Network) else candidates.targets
    selection = BlockRecord(SelectionBlock(name=name, notes=tuple(candidates.notes), gene_dim=dim))
    if labels is not None:
        if (order := _named_candidates(name, labels, candidates)) is not None:
            return _reordered(name, candidates, dim, order)
        if size != len(candidates) or set(labels) <= set(nodes):
            check_overlap(nodes, list(labels), "the knowledge's nodes", f"the labels of {name!r}")
            return selection
    if size == len(candidates):
        record = graph_record(name, candidates, dim)
        for separator in SEPARATORS if labels is None and _labelled_dims(schema, size) else ():
            pairs = candidates.edges["source"] + separator + candidates.edges["target"]
            require_one_order(schema, name, pairs)
        if size == len(nodes) and labels is None:
            note = (
                f"{name} has no labels and is as long as both the candidates and the nodes. It is "
                "read as edges; declare it as 'selection' if it selects nodes."
            )
            return replace(record, block=replace(record.block, notes=(*record.block.notes, note)))
        return record
    if size == len(nodes):
        return selection
    raise ValueError(
        f"{name!r} has {size:,} values, but its knowledge has {len(candidates):,} distinct "
        f"candidates and {len(nodes):,} nodes. Give it one value for each row of .edges, in which "
        "reversed and repeated pairs are merged, or one for each node."
    )


def matrix_record(schema: Schema, name: str, knowledge: Candidates | str) -> BlockRecord:
    """Rows are sources and columns are targets."""
    variable = schema.variables[name]
    rows, columns = (labels_of(schema, name, dim) for dim in variable.dims)
    two_layers = isinstance(knowledge, CrossLayer) or (
        isinstance(knowledge, str) and knowledge == "links"
    )
    if not two_layers:
        if variable.shape[0] != variable.shape[1]:
            raise ValueError(f"{name!r} has shape {variable.shape}, but a network's is square.")
        rows, columns = (columns if rows is None else rows), (rows if columns is None else columns)
    if isinstance(knowledge, str):
        rows, columns = (
            as_text(range(size)) if labels is None else labels
            for labels, size in zip((rows, columns), variable.shape, strict=True)
        )
        knowledge = _all_pairs(knowledge, rows, columns)
    if isinstance(knowledge, CrossLayer):
        sources, targets = knowledge.sources, knowledge.targets
    else:
        if rows is not None and set(rows) > set(knowledge.nodes):
            knowledge = Network(knowledge.edges, knowledge.directed, nodes=list(rows))
        sources = targets = knowledge.nodes
    for labels, nodes in ((rows, sources), (columns, targets)):
        if labels is None:
            require_one_order(schema, name, nodes)
    row_of = _positions(name, "row", rows, variable.shape[0], sources)
    column_of = _positions(name, "column", columns, variable.shape[1], targets)

    dim = f"{name}_link" if two_layers else f"{name}_edge"
    record = graph_record(name, knowledge, dim, matrix=True)
    cells = {
        "row": (dim, row_of[knowledge.source_index]),
        "column": (dim, column_of[knowledge.target_index]),
    }
    if not two_layers:
        cells["column_of_row"] = (part_name(name, "node"), column_of[row_of.argsort()])
    return replace(record, vectors={**record.vectors, **cells})


def _all_pairs(kind: str, rows: np.ndarray, columns: np.ndarray) -> Candidates:
    if kind == "links":
        pairs = pd.MultiIndex.from_product([rows, columns], names=["source", "target"])
        return CrossLayer(pairs.to_frame(index=False))
    apart = ~np.eye(len(rows), dtype=bool)
    source, target = np.nonzero(apart if kind == "directed" else np.triu(apart))
    table = pd.DataFrame({"source": rows[source], "target": rows[target]})
    return Network(table, kind == "directed", nodes=list(rows))


def _positions(
    name: str, axis: str, labels: np.ndarray | None, size: int, nodes: list[str]
) -> np.ndarray:
    """Where each node is along one axis of the matrix."""
    if labels is None:
        if size != len(nodes):
            raise ValueError(
                f"{name!r} has {size:,} unlabelled {axis}s, but its knowledge has {len(nodes):,} "
                f"nodes for them. Label the {axis}s, or give one for each node, in order."
            )
        return np.arange(size)
    check_overlap(nodes, list(labels), "the knowledge's nodes", f"the {axis}s of {name!r}")
    positions = pd.Index(labels).get_indexer(nodes)
    if (positions < 0).any():
        raise ValueError(
            f"{name!r} has no {axis} for {(positions < 0).sum():,} of the knowledge's nodes, such "
            f"as {nodes[positions.argmin()]!r}. Cut the knowledge down with .restrict()."
        )
    return positions


def _named_candidates(name: str, labels: np.ndarray, candidates: Candidates) -> np.ndarray | None:
    """The candidate that each label names, as in "A-B", or None if they name none."""
    source, target = (candidates.edges[end].to_numpy(object) for end in ("source", "target"))
    if (names := as_spelled(labels, source, target, candidates.directed)) is None:
        return None
    known = {label: row for row, label in enumerate(names)}
    order = np.array([known.get(label, -1) for label in labels])
    if not np.array_equal(np.sort(order), np.arange(len(candidates))):
        raise ValueError(
            f"The labels of {name!r} name pairs, such as {labels[0]!r}, but not each of "
            f"the {len(candidates):,} candidates once. Build both from the same table."
        )
    return order


def _reordered(name: str, candidates: Candidates, dim: str, order: np.ndarray) -> BlockRecord:
    record = graph_record(name, candidates, dim)
    vectors = {
        part: (along, values[order] if along == dim else values)
        for part, (along, values) in record.vectors.items()
    }
    annotations = {key: values[order] for key, values in record.annotations.items()}
    return replace(record, vectors=vectors, annotations=annotations)
