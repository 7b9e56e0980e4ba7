"""The summaries of edges and links."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..._arrays import nan_where
from .._quantity import Quantity, Summary
from .._schema import Draws
from ._counts import CandidateGraph, GraphCounts

# Above these sizes a summary costs more than the draws, so it waits to be asked for.
AUTOMATIC_DEGREE_NODES = 1000
AUTOMATIC_COMPONENT_CANDIDATES = 200_000

_DEGREE_WORDS = {"degree": "at", "out_degree": "from", "in_degree": "into"}


def graph_summaries(graph: CandidateGraph) -> Iterator[Summary]:
    block, edges = graph.block, f"{graph.block.noun}s"
    nodes = f"the {graph.nodes:,} nodes" + " of both layers" * block.two_layers
    small = {
        "degrees": graph.nodes <= AUTOMATIC_DEGREE_NODES,
        "components": graph.candidates <= AUTOMATIC_COMPONENT_CANDIDATES,
    }

    def summary(
        name: str, text: str, read: Callable[[GraphCounts], np.ndarray], *dims: str, needs: str = ""
    ) -> Summary:
        wanted = small | {needs: True} if needs else small
        compute = partial(_quantity, graph, wanted, read, dims)
        return Summary(f"{block.name}.{name}", block.name, text, compute, wanted == small)

    yield summary("count", f"{edges} drawn, of {graph.denominator}", lambda c: c.count)
    yield summary(
        "density", f"{edges} drawn ÷ {graph.denominator}", lambda c: c.count / graph.candidates
    )
    yield summary("max_degree", f"{edges} at the busiest of {nodes}", lambda c: c.max_degree)
    yield summary(
        "hub_share",
        f"{edges} at the busiest node ÷ {edges} drawn; 0 when none is drawn",
        lambda c: c.max_degree / np.maximum(c.count, 1),
    )
    yield summary(
        "isolated",
        f"nodes with no {block.noun} ÷ {nodes}",
        lambda c: c.histograms["degree"][:, 0] / graph.nodes,
    )
    yield summary(
        "largest_component",
        f"nodes in the largest connected component, whatever the direction, ÷ {nodes}",
        lambda c: c.largest_component / graph.nodes,
        needs="components",
    )
    yield summary(
        "inclusion",
        f"{edges} drawn in a group of candidates ÷ that group's candidates",
        lambda c: c.by_group / graph.group_sizes,
        block.part("level"),
    )
    for kind, dim in graph.dims.items():
        size = graph.sizes[kind]
        text = f"{edges} {_DEGREE_WORDS[kind]} each node"
        yield summary(kind, text, partial(_degrees, kind), dim, needs="degrees")
        yield summary(
            f"{kind}_distribution",
            f"nodes by {kind.replace('_', '-')} ÷ {size:,} nodes, in bins named by their lowest",
            partial(_distribution, kind, size),
            block.part("degree"),
        )


def _degrees(kind: str, counts: GraphCounts) -> np.ndarray:
    return counts.degrees[kind]


def _distribution(kind: str, nodes: int, counts: GraphCounts) -> np.ndarray:
    return counts.histograms[kind] / nodes


def _quantity(
    graph: CandidateGraph,
    wanted: dict[str, bool],
    read: Callable[[GraphCounts], np.ndarray],
    dims: tuple[str, ...],
    draws: Draws,
) -> Quantity:
    counts = graph.counts(draws, **wanted)
    return Quantity(draws.schema.label(nan_where(counts.failed, read(counts)), dims))
