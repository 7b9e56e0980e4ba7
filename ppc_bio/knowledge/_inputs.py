"""DataFrames, dicts, lists of pairs, graphs and matrices as listings."""

import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._messages import first_few
from .._tables import name_key
from ._columns import Column, EndNames, annotation_names, find_ends
from ._identifiers import as_identifiers
from ._listing import Listing


def is_matrix(table: Any) -> bool:
    """Whether an input is an adjacency or membership matrix, and not rows of pairs."""
    if isinstance(table, pd.DataFrame):
        labelled = not pd.api.types.is_numeric_dtype(table.index)
        numeric = not table.empty and all(dtype.kind in "biuf" for dtype in table.dtypes)
        return labelled and numeric and "source" not in table
    return sparse.issparse(table)


def is_graph(table: Any) -> bool:
    return all(hasattr(table, name) for name in ("nodes", "edges", "is_directed"))


def check_path(path: Any, constructor: str) -> None:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(
            f"Got a {type(path).__name__} in place of a file's path. For a table that is already "
            f"in memory, use {constructor}(table)."
        )


def to_listing(table: Any, ends: EndNames, source: Column, target: Column, reader: str) -> Listing:
    """The pairs in anything but a matrix. `reader` names the function that opens files."""
    if isinstance(table, Listing):
        return table
    if isinstance(table, str | os.PathLike):
        raise TypeError(f"Got the path {str(table)!r} in place of a table. Use {reader}(path).")
    if is_graph(table):
        return _from_edges(table.edges(data=True))
    if isinstance(table, pd.Series):
        return _from_members(
            dict(zip(as_identifiers(table.index, "The index"), table, strict=True))
        )
    if isinstance(table, Mapping):
        if not _holds_columns(table, ends, source, target):
            return _from_members(table)
        table = _columns_to_frame(table)
    elif hasattr(table, "to_pandas"):
        table = table.to_pandas()
    elif not isinstance(table, pd.DataFrame):
        return _from_records(table, ends, source, target, reader)
    return _from_frame(table, ends, source, target)


def check_oriented(table: Any, direction: str) -> None:
    """Refuse an undirected graph where the two ends of a pair differ in kind."""
    if is_graph(table) and not table.is_directed():
        raise ValueError(
            f"An undirected graph does not say which end is which. Use a DiGraph {direction}."
        )


def matrix_listing(matrix: Any, rows: Any, columns: Any, arguments: tuple[str, str]) -> Listing:
    """The non-zero entries of a matrix, with their values as `weight` unless all are 1."""
    if isinstance(matrix, pd.DataFrame):
        rows, columns, matrix = matrix.index, matrix.columns, matrix.to_numpy(float)
    entries = sparse.coo_array(matrix, dtype=float, copy=True)
    if entries.ndim != 2 or np.isnan(entries.data).any():
        raise ValueError(
            "A matrix must have two dimensions and no NaN. Write 0 for an absent pair."
        )
    entries.sum_duplicates()
    entries.eliminate_zeros()
    sources = _axis_names(rows, entries.shape[0], arguments[0])
    targets = _axis_names(columns, entries.shape[1], arguments[1])
    frame = pd.DataFrame(
        {
            "source": pd.Categorical.from_codes(entries.row, sources),
            "target": pd.Categorical.from_codes(entries.col, targets),
        }
    )
    if (entries.data != 1).any():
        frame["weight"] = entries.data
    return Listing(frame, sources=sources, targets=targets)


def _axis_names(names: Any, size: int, argument: str) -> list[str]:
    names = as_identifiers(range(size) if names is None else names, argument)
    if len(names) != size:
        raise ValueError(
            f"{argument} has {len(names):,} names, but that side of the matrix has {size:,}."
        )
    return names


def _from_frame(frame: pd.DataFrame, ends: EndNames, source: Column, target: Column) -> Listing:
    frame = frame.rename(columns=str)
    columns = list(frame.columns)
    if frame.columns.has_duplicates:
        raise ValueError(f"The table repeats a column's name: {columns}. Rename one.")
    found = find_ends(columns, ends, source, target, "the table")
    if found is None and source is None and target is None:
        text = [column for column in columns if frame[column].dtype.kind not in "biuf"]
        if len(columns) == 2 or (len(text) == 2 and text == columns[:2]):
            found = columns[0], columns[1]
    if found is None:
        raise ValueError(
            f"The table has the columns {first_few(columns, 40)}, and none are named 'source' and "
            "'target'. Rename two, or name them with source= and target=."
        )
    names = {found[0]: "source", found[1]: "target", **annotation_names(columns, found)}
    return Listing(frame[list(names)].rename(columns=names))


def _holds_columns(
    table: Mapping[Any, Any], ends: EndNames, source: Column, target: Column
) -> bool:
    """Whether a dict's keys name columns, and not nodes or sets."""
    keys = [str(key) for key in table]
    names = set(map(name_key, keys))
    if source is not None or target is not None or {"source", "target"} <= names:
        return True
    lists = [values for values in table.values() if isinstance(values, Collection)]
    members = (str(member) for values in lists for member in values)
    if len(set(map(len, lists))) != 1 or not set(keys).isdisjoint(members):
        return False
    if any(names >= set(map(name_key, pair)) for pair in ends):
        raise ValueError(
            f"The keys {first_few(keys)} could name columns or the first member of each pair. Pass "
            "columns as a DataFrame, and pairs as a list of tuples."
        )
    return False


def _columns_to_frame(columns: Mapping[Any, Any]) -> pd.DataFrame:
    lengths = {name: len(v) for name, v in columns.items() if pd.api.types.is_list_like(v)}
    if len(set(lengths.values())) != 1:
        raise ValueError(
            f"The table's columns differ in length: {lengths}. Give each a value for every pair."
        )
    # Series are taken by position, since aligning their indices would pair the wrong rows.
    return pd.DataFrame({name: getattr(v, "array", v) for name, v in columns.items()})


def _from_records(
    table: Any, ends: EndNames, source: Column, target: Column, reader: str
) -> Listing:
    numbers = isinstance(table, np.ndarray) and table.dtype.kind in "biuf"
    if numbers and (table.shape[1:] != (2,) or len(table) == 2):
        raise TypeError(
            f"An array of shape {table.shape} could be pairs or a matrix. Pass a matrix as "
            "scipy.sparse.csr_array(array), and annotated pairs as a DataFrame."
        )
    records: list[Any] = list(table) if isinstance(table, Iterable) else [None]
    if not all(pd.api.types.is_list_like(record) for record in records):
        raise TypeError(
            "Expected a DataFrame, a dict, a list of pairs, a NetworkX graph or a sparse matrix, "
            f"but got {type(table).__name__}. Files are opened by {reader}."
        )
    if isinstance(table, set | frozenset):
        records.sort(key=str)
    if not records or isinstance(records[0], Mapping) or hasattr(records[0], "_fields"):
        return _from_frame(
            pd.DataFrame(records or {"source": [], "target": []}), ends, source, target
        )
    edges = [tuple(record) for record in records]
    if odd := [edge for edge in edges if len(edge) not in (2, 3)]:
        raise ValueError(
            f"Expected (source, target) or (source, target, weight), but got {odd[0]}. "
            "Use a DataFrame for more annotations."
        )
    return _from_edges((*edge, {})[:3] for edge in edges)


def _from_members(members: Mapping[Any, Any]) -> Listing:
    edges: list[tuple[Any, ...]] = []
    for name, items in members.items():
        if not pd.api.types.is_list_like(items):
            raise TypeError(f"{name!r} must map to a list of names, as in [{items!r}].")
        if isinstance(items, Mapping) or _is_weight_series(items):
            edges += [(name, item, value) for item, value in items.items()]
        else:
            items = sorted(items, key=str) if isinstance(items, set | frozenset) else items
            items = np.asarray(items) if hasattr(items, "__array__") else items
            edges += [(name, item, None) for item in items]
    for name, item, _ in edges:
        if isinstance(item, tuple | list | bool) or (isinstance(item, float) and item % 1 > 0):
            raise ValueError(
                f"{name!r} maps to {item!r}, which is not a name. Give weights as "
                "{name: {member: weight}}, or name two columns 'source' and 'target'."
            )
    listing = _from_edges(edges)
    listing.sources = as_identifiers(list(members), "The dict")
    return listing


def _is_weight_series(items: Any) -> bool:
    if not isinstance(items, pd.Series):
        return False
    return items.dtype.kind in "iuf" and not pd.api.types.is_numeric_dtype(items.index)


def _from_edges(edges: Iterable[tuple[Any, ...]]) -> Listing:
    """Triples of source, target, and a weight, a dict of annotations or None."""
    sources, targets, values = list(zip(*edges, strict=True)) or ((), (), ())
    frame = pd.DataFrame(
        {"source": pd.Series(sources, dtype=object), "target": pd.Series(targets, dtype=object)}
    )
    if any(value is not None for value in values):
        extra = pd.DataFrame([v if isinstance(v, Mapping) else {"weight": v} for v in values])
        extra = extra.rename(columns=str)
        frame = frame.join(extra.rename(columns=annotation_names(list(extra), ("", ""))))
    return Listing(frame)
