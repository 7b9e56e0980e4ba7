"""Every structural summary that a model's draws offer."""

from ..._contract import BlockSpec
from ..._structure.record import fingerprints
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
    for block in blocks:
        if not block.details.get("declared"):
            _require_whole(layout, block)
    of_blocks = [summary for block in blocks for summary in _BY_KIND[block.kind](layout, block)]
    return [*of_blocks, *count_summaries(layout)]


def _require_whole(layout: Layout, block: BlockSpec) -> None:
    """Refuse draws that were cut or reordered along a dimension that the record counts on."""
    recorded = block.details.get("fingerprints", {})
    found = fingerprints({dim: layout.coords.get(dim, ()) for dim in recorded})
    changed = [dim for dim in recorded if found[dim] != recorded[dim]]
    if "listed" in block.details and layout.variables[block.name].shape != (
        block.details["listed"],
    ):
        changed.append(block.details["dim"])
    if changed:
        raise ValueError(
            f"The labels along {changed[0]!r} are not those that {block.name!r} was built with, so "
            "its summaries would be wrong. Check the whole draws, and select with where=."
        )
