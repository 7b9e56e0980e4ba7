"""The blocks that `Edges` and `Links` record."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._block import Block, BlockFailure
from .._indicator_codes import INVALID_PROBABILITY
from .._quantity import Summary
from .._schema import Draws, Schema
from ._counts import CandidateGraph, invalid_background
from ._indicators import read_indicators
from ._summaries import graph_summaries
from ._unlisted import background_name, has_indicators


@dataclass(frozen=True, kw_only=True)
class GraphBlock(Block):
    """A variable with an indicator for each of the `listed` candidates along `dim`.

    With a `background`, a recorded seed stands for the edges between unlisted pairs, whose odds
    vary by node if there is a `propensity`. A declared variable may be an adjacency `matrix`.
    """

    indicators = True
    noun: ClassVar[str]
    two_layers: ClassVar[bool]

    dim: str
    listed: int
    directed: bool
    node_dim: str
    source_dim: str
    target_dim: str
    background: bool = False
    propensity: bool = False
    matrix: bool = False

    def require_unchanged(self, draws: Draws) -> None:
        super().require_unchanged(draws)
        if not self.declared and draws.schema.variables[self.name].shape != (self.listed,):
            raise self._relabelled(self.dim)

    def summaries(self, schema: Schema) -> Iterator[Summary]:
        parts = ["seed", "background_p"] * self.background
        parts += ["source_propensity", "target_propensity"] * self.propensity
        explicit = has_indicators(schema, self)
        needed = [background_name(self)] if explicit else map(self.part, parts)
        if all(name in schema.variables for name in needed):
            yield from graph_summaries(CandidateGraph(schema, self))

    def failures(self, draws: Draws) -> Iterator[BlockFailure]:
        if not self.declared:
            for failed, reason in (
                (read_indicators(draws, self)[1], INVALID_PROBABILITY),
                (invalid_background(draws, self), f"background {INVALID_PROBABILITY}"),
            ):
                yield BlockFailure(np.flatnonzero(failed), self.name, reason)


@dataclass(frozen=True, kw_only=True)
class EdgesBlock(GraphBlock):
    kind, noun, two_layers = "edges", "edge", False
    default_plots = ("count", "density", "degree_distribution")


@dataclass(frozen=True, kw_only=True)
class LinksBlock(GraphBlock):
    kind, noun, two_layers = "links", "link", True
    default_plots = ("count", "density", "out_degree_distribution", "in_degree_distribution")
