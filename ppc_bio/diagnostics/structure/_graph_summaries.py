"""The summaries of edges and links."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..._contract import BlockSpec
from .._draws import Draws, Layout
from .._quantity import Quantity, Summary
from ._graph import Graph, Tally
from ._indicators import nan_where

# Above these sizes a summary costs more than the draws, so it waits to be asked for.
AUTOMATIC_DEGREE_NODES = 1000
AUTOMATIC_COMPONENT_CANDIDATES = 200_000

_DEGREE_WORDS = {"degree": "at", "out_degree": "from", "in_degree": "into"}


def noun(graph: Graph) -> str:
    return "link" if graph.block.kind == "links" else "edge"


def denominator(graph: Graph) -> str:
    """The candidates, in words."""
    direction = "" if graph.offset else "directed " if graph.directed else "undirected "
    text = f"{graph.candidates:,} candidate {direction}{noun(graph)}s"
    if graph.background:
        text += f" ({graph.listed:,} listed and {graph.candidates - graph.listed:,} unlisted pairs)"
    return text


def graph_summaries(layout: Layout, block: BlockSpec) -> Iterator[Summary]:
    graph = Graph(layout, block)
    if not set(graph.needs) <= set(layout.variables):
        return
    edges, nodes = (
        f"{noun(graph)}s",
        f"the {graph.nodes:,} nodes" + " of both layers" * (graph.offset > 0),
    )
    small = {
        "degrees": graph.nodes <= AUTOMATIC_DEGREE_NODES,
        "components": graph.candidates <= AUTOMATIC_COMPONENT_CANDIDATES,
    }

    def summary(
        name: str, text: str, read: Callable[[Tally], np.ndarray], *dims: str, needs: str = ""
    ) -> Summary:
        wanted = small | {needs: True} if needs else small
        compute = partial(_quantity, graph, wanted, read, dims)
        return Summary(f"{block.name}.{name}", block.name, text, compute, wanted == small)

    yield summary("count", f"{edges} drawn, of {denominator(graph)}", lambda t: t.count)
    yield summary(
        "density", f"{edges} drawn ÷ {denominator(graph)}", lambda t: t.count / graph.candidates
    )
    yield summary("max_degree", f"{edges} at the busiest of {nodes}", lambda t: t.max_degree)
    yield summary(
        "hub_share",
        f"{edges} at the busiest node ÷ {edges} drawn; 0 when none is drawn",
        lambda t: t.max_degree / np.maximum(t.count, 1),
    )
    yield summary(
        "isolated",
        f"nodes with no {noun(graph)} ÷ {nodes}",
        lambda t: t.histograms["degree"][:, 0] / graph.nodes,
    )
    yield summary(
        "largest_component",
        f"nodes in the largest connected component, whatever the direction, ÷ {nodes}",
        lambda t: t.largest_component / graph.nodes,
        needs="components",
    )
    yield summary(
        "inclusion",
        f"{edges} drawn in a group of candidates ÷ that group's candidates",
        lambda t: t.by_group / graph.group_sizes,
        block.part("level"),
    )
    for kind, dim in graph.dims.items():
        size = layout.constants.sizes[dim]
        text = f"{edges} {_DEGREE_WORDS[kind]} each node"
        yield summary(kind, text, partial(_degrees, kind), dim, needs="degrees")
        yield summary(
            f"{kind}_distribution",
            f"nodes by {kind.replace('_', '-')} ÷ {size:,} nodes, in bins named by their lowest",
            partial(_distribution, kind, size),
            block.part("degree"),
        )


def _degrees(kind: str, tally: Tally) -> np.ndarray:
    return tally.degrees[kind]


def _distribution(kind: str, nodes: int, tally: Tally) -> np.ndarray:
    return tally.histograms[kind] / nodes


def _quantity(
    graph: Graph,
    wanted: dict[str, bool],
    read: Callable[[Tally], np.ndarray],
    dims: tuple[str, ...],
    draws: Draws,
) -> Quantity:
    tally = graph.tally(draws, **wanted)
    return Quantity(draws.layout.label(nan_where(tally.failed, read(tally)), dims))
