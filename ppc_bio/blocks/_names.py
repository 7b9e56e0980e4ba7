"""Readable names for variables whose own names are identifiers, as those of SBML often are."""

from collections.abc import Mapping
from dataclasses import dataclass

from ._block import Block


@dataclass(frozen=True, kw_only=True)
class NamesBlock(Block):
    kind = "names"

    names: dict[str, str]

    @property
    def display_names(self) -> Mapping[str, str]:
        return self.names
