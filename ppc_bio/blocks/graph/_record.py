"""The record of a set of candidate edges or links."""

import numpy as np

from ..._contract import part_name
from ...knowledge import CrossLayer
from .._block import as_text, checksums
from .._record import BlockRecord
from ._block import EdgesBlock, GraphBlock, LinksBlock
from ._groups import Candidates, annotation_columns, annotation_groups, has_few_levels

SEPARATORS = ("--", "->", "-", "_", "~", "|", ":", ",", " ", "–", "→")
MAX_LABELLED_CANDIDATES = 100_000
_EXACT_DEGREES = 64
_BIN_GROWTH = 1.1


def graph_record(
    name: str,
    candidates: Candidates,
    dim: str,
    *,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
    background: bool = False,
    propensity: bool = False,
    matrix: bool = False,
) -> BlockRecord[GraphBlock]:
    """Endpoints, nodes, degree bins, and the `groups` (codes, labels) for inclusion."""
    two_layers, nodes = isinstance(candidates, CrossLayer), _nodes(name, candidates)
    node_dim, source_dim, target_dim = nodes if two_layers else [*nodes] * 3
    block = (LinksBlock if two_layers else EdgesBlock)(
        name=name,
        notes=tuple(candidates.notes),
        checksums=checksums(nodes),
        dim=dim,
        listed=len(candidates),
        directed=bool(candidates.directed),
        node_dim=node_dim,
        source_dim=source_dim,
        target_dim=target_dim,
        background=background,
        propensity=propensity,
        matrix=matrix,
    )
    layers = len(nodes[source_dim]), len(nodes[target_dim])
    codes, group_labels = groups or annotation_groups(candidates)
    sizes = np.bincount(codes, minlength=len(group_labels))
    if background and (unlisted := _all_pairs(block, *layers) - len(codes)):
        group_labels, sizes = np.append(group_labels, "unlisted"), np.append(sizes, unlisted)
    by_node = _candidates_by_node(block, candidates, *layers)
    everyone = max(layers) if two_layers else (layers[0] - 1) * (1 + block.directed)
    bins = _degree_bins(everyone if background else int(by_node["candidates"][1].max()))
    # A million labels would cost more than the draws.
    labelled = 0 < block.listed <= MAX_LABELLED_CANDIDATES
    group_dim, degree_dim = part_name(name, "level"), part_name(name, "degree")
    coords = {
        **nodes,
        dim: candidate_labels(candidates) if labelled else block.listed,
        group_dim: group_labels,
        degree_dim: bins[:-1],
    }
    vectors = {
        "source": (dim, candidates.source_index),
        "target": (dim, candidates.target_index),
        "group": (dim, codes),
        # As floats, because PyMC stores integers in 32 bits.
        "group_size": (group_dim, sizes.astype(float)),
        "bin_width": (degree_dim, np.diff(bins)),
        **by_node,
    }
    annotations = {
        (dim, label): column.to_numpy(dtype=None if has_few_levels(column) else float)
        for label, column in (annotation_columns(candidates) if block.listed else {}).items()
    }
    for end in ("source", "target") if labelled else ():
        annotations[dim, end] = candidates.edges[end].to_numpy(dtype=object)
    return BlockRecord(block, coords, vectors, annotations)


def candidate_labels(candidates: Candidates) -> np.ndarray:
    """A label per candidate: "A--B" where undirected, and "A->B" otherwise."""
    edges, arrow = candidates.edges, "->" if candidates.directed else "--"
    return (edges["source"] + arrow + edges["target"]).to_numpy(dtype=object)


def as_spelled(
    labels: np.ndarray, source: np.ndarray, target: np.ndarray, directed: bool
) -> np.ndarray | None:
    """Each pair as `labels` write it, such as "A-B" or, if undirected, "B-A"; None if none is."""
    known, text = set(labels), "\n".join(labels)
    for separator in (separator for separator in SEPARATORS if separator in text):
        names = source + separator + target
        if not directed:
            reverse = target + separator + source
            turned = [a not in known and b in known for a, b in zip(names, reverse, strict=True)]
            names = np.where(turned, reverse, names)
        if not known.isdisjoint(names):
            return names
    return None


def _nodes(name: str, candidates: Candidates) -> dict[str, np.ndarray]:
    """The dimension of all nodes, and for two layers then those of the sources and the targets."""
    if not isinstance(candidates, CrossLayer):
        return {f"{name}_node": as_text(candidates.nodes)}
    layers = {"source": as_text(candidates.sources), "target": as_text(candidates.targets)}
    both = set(layers["source"]) & set(layers["target"])
    nodes = [
        f"{node} ({layer})" if node in both else node
        for layer, names in layers.items()
        for node in names
    ]
    return {f"{name}_{role}": names for role, names in {"node": as_text(nodes), **layers}.items()}


def _candidates_by_node(
    block: GraphBlock, candidates: Candidates, sources: int, targets: int
) -> dict[str, tuple[str, np.ndarray]]:
    outward = np.bincount(candidates.source_index, minlength=sources)
    inward = np.bincount(candidates.target_index, minlength=targets)
    if not block.two_layers:
        return {"candidates": (block.node_dim, outward + inward)}
    return {
        "out_candidates": (block.source_dim, outward),
        "in_candidates": (block.target_dim, inward),
        "candidates": (block.node_dim, np.concatenate([outward, inward])),
    }


def _degree_bins(largest: int) -> np.ndarray:
    """The edges of bins that hold every possible degree: exact at first, and then widening."""
    starts = list(range(min(largest, _EXACT_DEGREES) + 1))
    while (following := int(starts[-1] * _BIN_GROWTH) + 1) <= largest:
        starts.append(following)
    return np.array([*starts, largest + 1])


def _all_pairs(block: GraphBlock, sources: int, targets: int) -> int:
    if block.two_layers:
        return sources * targets
    return sources * (sources - 1) // (1 if block.directed else 2)
