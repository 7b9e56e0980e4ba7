"""The record of a set of candidate edges or links."""

import re

import numpy as np
import pandas as pd

from .._contract import part_name
from ..knowledge import CrossLayer, Network
from .record import Record, fingerprints, text

type Candidates = Network | CrossLayer

MAX_GROUPS = 12
MAX_LABELLED_CANDIDATES = 100_000
_EXACT_DEGREES = 64
_BIN_GROWTH = 1.1
_QUANTILE_GROUPS = 4


def graph_record(
    name: str,
    candidates: Candidates,
    dim: str,
    *,
    background: bool = False,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> Record:
    """Endpoints, nodes, degree bins, and the `groups` (codes, labels) for inclusion."""
    if isinstance(candidates, CrossLayer):
        record = _layers(name, text(candidates.sources), text(candidates.targets))
    else:
        record = _one_layer(name, text(candidates.nodes), candidates.directed)
    record.notes += candidates.notes
    record.details |= {"dim": dim, "listed": len(candidates), "background": background}
    record.details["fingerprints"] = fingerprints(record.coords)
    record.constants["source"] = (dim, candidates.source_index)
    record.constants["target"] = (dim, candidates.target_index)
    _add_candidates(record, candidates, dim)
    _add_groups(record, name, dim, *(groups or annotation_groups(candidates)))
    _add_degree_bins(record, name, candidates)
    return record


def candidate_labels(candidates: Candidates) -> np.ndarray:
    """A label per candidate: "A--B" where undirected, and "A->B" otherwise."""
    arrow = "->" if isinstance(candidates, CrossLayer) or candidates.directed else "--"
    edges = candidates.edges
    return (edges["source"] + arrow + edges["target"]).to_numpy(dtype=object)


def annotation_columns(candidates: Candidates) -> dict[str, pd.Series]:
    """The columns worth selecting by: numbers, and anything with few levels."""
    columns = {}
    for title, column in candidates.edges.drop(columns=["source", "target"]).items():
        # The label goes into a variable's name, where netCDF and PyMC reserve these.
        label = re.sub("[/:@]", "_", str(title))
        if pd.api.types.is_numeric_dtype(column) and column.notna().all():
            columns[label] = column
        elif _has_few_levels(column):
            columns[label] = column.astype(str).fillna("missing")
    return columns


def column_groups(label: str, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """A group per value, or per quartile where a numeric column has many, and one for no value."""
    if _has_few_levels(column) or not pd.api.types.is_numeric_dtype(column):
        codes, values = pd.factorize(column, sort=True)
        labels = [f"{label}={value}" for value in _distinct_text(values)]
    else:
        codes, _ = pd.factorize(pd.qcut(column, _QUANTILE_GROUPS, False, duplicates="drop"), True)
        ranges = column[codes >= 0].groupby(codes[codes >= 0]).agg(["min", "max"]).to_numpy()
        ends = np.reshape(_distinct_text(ranges.ravel()), ranges.shape)
        labels = [f"{label} {low} to {high}" for low, high in ends]
    if (codes < 0).any():
        codes, labels = np.where(codes < 0, len(labels), codes), [*labels, f"no {label}"]
    return codes, text(labels)


def annotation_groups(candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """Groups by the annotation that has the fewest levels, if any varies."""
    columns = annotation_columns(candidates)
    varying = {label: n for label, column in columns.items() if (n := column.nunique()) > 1}
    if varying:
        label = min(varying, key=varying.__getitem__)
        return column_groups(label, columns[label])
    size = len(candidates.source_index)
    return np.zeros(size, int), text(["listed"] if size else [])


def _has_few_levels(column: pd.Series) -> bool:
    try:
        return all(part.nunique() <= MAX_GROUPS for part in (column.head(1000), column))
    except TypeError:  # Cells that hold lists have no levels.
        return False


def _distinct_text(values: np.ndarray) -> list[str]:
    short = [f"{value:.4g}" if isinstance(value, float) else str(value) for value in values]
    return short if len(set(short)) == len(set(values)) else [str(value) for value in values]


def _one_layer(name: str, nodes: np.ndarray, directed: bool) -> Record:
    dim = f"{name}_node"
    details = {"directed": bool(directed), "node_dim": dim, "source_dim": dim, "target_dim": dim}
    return Record("edges", details, coords={dim: nodes})


def _layers(name: str, sources: np.ndarray, targets: np.ndarray) -> Record:
    both = set(sources) & set(targets)
    nodes = [
        f"{node} ({layer})" if node in both else node
        for layer, names in (("source", sources), ("target", targets))
        for node in names
    ]
    labels = {"node": text(nodes), "source": sources, "target": targets}
    return Record(
        "links",
        {"directed": True} | {f"{role}_dim": f"{name}_{role}" for role in labels},
        coords={f"{name}_{role}": names for role, names in labels.items()},
    )


def _add_candidates(record: Record, candidates: Candidates, dim: str) -> None:
    size = len(candidates.source_index)
    record.coords[dim] = size
    for label, column in annotation_columns(candidates).items() if size else ():
        many = not _has_few_levels(column)
        record.annotations[dim, label] = column.to_numpy(dtype=float if many else None)
    # A million labels would cost more than the draws.
    if 0 < size <= MAX_LABELLED_CANDIDATES:
        record.coords[dim] = candidate_labels(candidates)
        for end in ("source", "target"):
            record.annotations[dim, end] = candidates.edges[end].to_numpy(dtype=object)


def _add_groups(record: Record, name: str, dim: str, codes: np.ndarray, labels: np.ndarray) -> None:
    sizes = np.bincount(codes, minlength=len(labels))
    if record.details["background"] and (unlisted := _all_pairs(record) - len(codes)):
        labels, sizes = np.append(labels, "unlisted"), np.append(sizes, unlisted)
    group_dim = part_name(name, "level")
    record.coords[group_dim] = labels
    record.constants["group"] = (dim, codes)
    # As floats, because PyMC stores integers in 32 bits.
    record.constants["group_size"] = (group_dim, sizes.astype(float))


def _add_degree_bins(record: Record, name: str, candidates: Candidates) -> None:
    sources, targets = _layer_sizes(record)
    outward = np.bincount(candidates.source_index, minlength=sources)
    inward = np.bincount(candidates.target_index, minlength=targets)
    if record.kind == "links":
        listed, everyone = np.concatenate([outward, inward]), max(sources, targets)
        record.constants["out_candidates"] = (record.details["source_dim"], outward)
        record.constants["in_candidates"] = (record.details["target_dim"], inward)
    else:
        listed, everyone = outward + inward, (sources - 1) * (1 + record.details["directed"])
    record.constants["candidates"] = (record.details["node_dim"], listed)

    largest = everyone if record.details["background"] else int(listed.max())
    starts = list(range(min(largest, _EXACT_DEGREES) + 1))
    while (following := int(starts[-1] * _BIN_GROWTH) + 1) <= largest:
        starts.append(following)
    degree_dim = part_name(name, "degree")
    record.coords[degree_dim] = np.array(starts)
    record.constants["bin_width"] = (degree_dim, np.diff(starts, append=largest + 1))


def _layer_sizes(record: Record) -> tuple[int, int]:
    sources, targets = (record.coords[record.details[end]] for end in ("source_dim", "target_dim"))
    return np.size(sources), np.size(targets)


def _all_pairs(record: Record) -> int:
    sources, targets = _layer_sizes(record)
    if record.kind == "links":
        return sources * targets
    return sources * (sources - 1) // (1 if record.details["directed"] else 2)
