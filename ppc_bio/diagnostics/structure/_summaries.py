"""Every structural summary that a model's draws offer."""

from .._draws import Layout
from .._quantity import Summary
from ._correlation import correlation_summaries
from ._graph_summaries import graph_summaries
from ._omics import count_summaries
from ._pathways import pathway_summaries
from ._selection import selection_summaries

_BY_KIND = {
    "edges": graph_summaries,
    "links": graph_summaries,
    "selection": selection_summaries,
    "pathways": pathway_summaries,
    "link_effects": correlation_summaries,
}


def summaries(layout: Layout) -> list[Summary]:
    """Those of each block whose variables were drawn, and those of count matrices."""
    blocks = [b for b in layout.blocks if b.kind in _BY_KIND and b.name in layout.variables]
    of_blocks = [summary for block in blocks for summary in _BY_KIND[block.kind](layout, block)]
    return [*of_blocks, *count_summaries(layout)]
