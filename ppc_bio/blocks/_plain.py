"""Blocks that record nothing but their notes."""

from dataclasses import dataclass

from ._block import Block, GeneBlock


@dataclass(frozen=True, kw_only=True)
class NetworkEffectsBlock(GeneBlock):
    kind = "network_effects"


@dataclass(frozen=True, kw_only=True)
class BambiBlock(Block):
    kind = "bambi"


@dataclass(frozen=True, kw_only=True)
class PetabBlock(Block):
    kind = "petab"


@dataclass(frozen=True, kw_only=True)
class StockOdeBlock(Block):
    """A `pm.ode` solve that could not be moved to our solver."""

    kind = "unmoved_ode"
