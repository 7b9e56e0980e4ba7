"""The candidate links behind a `LinkEffects`, whether they have indicators or are all on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph import Variable

from .._axes import labels_of
from .._recording import recorded_block
from ..blocks import GraphBlock
from ..blocks.graph._record import graph_record
from ..knowledge import CrossLayer, Network


@dataclass(frozen=True)
class LinkTable:
    """`source` and `target` are positions in `sources` and `targets`, for each of the `labels`.

    `graph` is the block of the indicators. Without one, the knowledge's `notes` and `annotations`
    are still to be recorded.
    """

    sources: list[str]
    targets: list[str]
    source: np.ndarray
    target: np.ndarray
    dim: str
    source_dim: str
    labels: Any
    graph: GraphBlock | None = None
    notes: tuple[str, ...] = ()
    annotations: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def unlisted(self) -> int:
        """The number of pairs in the background."""
        if self.graph is None or not self.graph.background:
            return 0
        itself = not self.graph.two_layers
        return len(self.sources) * (len(self.targets) - itself) - len(self.source)


def link_table(name: str, links: Any) -> LinkTable:
    model = pm.modelcontext(None)
    if isinstance(links, CrossLayer | Network) and links.directed:
        if not len(links):
            raise ValueError(f"links of {name!r} lists no link, so there is no effect to add.")
        full_name = model.name_for(name)
        record = graph_record(full_name, links, dim := f"{full_name}_link")
        graph, coords = record.block, record.coords
        return LinkTable(
            sources=list(np.ravel(coords[graph.source_dim])),
            targets=list(np.ravel(coords[graph.target_dim])),
            source=links.source_index,
            target=links.target_index,
            dim=dim,
            source_dim=graph.source_dim,
            labels=None if isinstance(coords[dim], int) else coords[dim],
            notes=graph.notes,
            annotations={label: values for (_, label), values in record.annotations.items()},
        )
    block = recorded_block(links.name) if isinstance(links, Variable) and links.name else None
    if not isinstance(block, GraphBlock) or not block.directed:
        raise TypeError(
            f"links of {name!r} must be a ppc.CrossLayer or the variable that ppc.Links returned "
            f"in this model, or else a directed ppc.Network or its ppc.Edges, but is {links!r}."
        )
    source, target = (model[block.part(end)].get_value() for end in ("source", "target"))
    return LinkTable(
        sources=list(labels_of(block.source_dim)),
        targets=list(labels_of(block.target_dim)),
        source=source,
        target=target,
        dim=block.dim,
        source_dim=block.source_dim,
        labels=model.coords[block.dim],
        graph=block,
    )
