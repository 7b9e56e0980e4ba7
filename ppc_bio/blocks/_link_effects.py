"""Effects that regulators have on their targets through the links drawn."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from .._contract import is_part, part_name
from ._block import GeneBlock
from ._link_correlation import correlations, pair_counts
from ._link_pairs import LinkPairs
from ._quantity import Summary
from ._schema import Schema
from .graph import GraphBlock

# Ends the name of the dimension that tells linked from unlinked pairs.
PAIRS = part_name("", "pairs")


@dataclass(frozen=True, kw_only=True)
class LinkEffectsBlock(GeneBlock):
    """`links` names the block whose indicators carry the effects, or is empty if all are on."""

    kind = "link_effects"

    links: str

    def summaries(self, schema: Schema) -> Iterator[Summary]:
        """The count of pairs, and a correlation for each matrix over its samples and genes."""
        links = next((b for b in schema.blocks_of(GraphBlock) if b.name == self.links), None)
        if (self.links and links is None) or self.part("activity") not in schema.variables:
            return
        effect, pairs = schema.variables[self.name], LinkPairs(schema, self, links)
        if not pairs.needs <= schema.variables.keys():
            return
        matrices = {
            name: variable
            for name, variable in schema.variables.items()
            if sorted(variable.dims) == sorted(effect.dims) and not is_part(name)
        }
        data, dim = _simulated_data(schema, self.name, list(matrices)), self.name + PAIRS
        unlinked = f"the unlinked among {len(pairs.references):,} fixed pairs"
        yield Summary(
            f"{self.name}.pair_count",
            self.name,
            f"the links drawn that end in the model, and {unlinked}",
            partial(pair_counts, pairs, dim),
        )
        samples = math.prod(effect.shape[:-1])
        several = len(schema.blocks_of(LinkEffectsBlock)) > 1
        for name, variable in matrices.items():
            of = f"log(1 + {name})" if variable.discrete else name
            yield Summary(
                f"{name}.{self.name if several else 'link'}_correlation",
                name,
                f"the mean |correlation| over {samples:,} samples of a source's activity "
                f"with {of}, for the links drawn and for {unlinked}; 0 where there are none",
                partial(correlations, name, effect.dims, pairs, dim),
                automatic=name in data,
            )


def _simulated_data(schema: Schema, effect: str, matrices: list[str]) -> list[str]:
    """The matrices that follow from the effect with the most noise added, and observed ones."""
    variables = schema.variables
    observed = [name for name in matrices if variables[name].role == "observed"]
    if variables[effect].role == "unknown":
        counts = [name for name in matrices if variables[name].discrete]
        return [*observed, *counts] or [name for name in matrices if name != effect] or [effect]
    behind = {name: _randomness_behind(schema, name) for name in matrices}
    after = [name for name in matrices if behind[effect] <= behind[name]]
    noisier = [_randomness_behind(schema, name) for name in unmatched_data(schema, effect)]
    noisier += [behind[name] for name in after]
    last = [name for name in after if not any(behind[name] < other for other in noisier)]
    return [name for name in after if name in observed or name in last]


def unmatched_data(schema: Schema, effect: str) -> list[str]:
    """Observed variables that follow from an effect and have its shape, but not its dimensions."""
    own = schema.variables[effect]
    return [
        name
        for name, variable in schema.variables.items()
        if variable.role == "observed"
        and sorted(variable.shape) == sorted(own.shape)
        and sorted(variable.dims) != sorted(own.dims)
        and _randomness_behind(schema, effect) < _randomness_behind(schema, name)
    ]


def _randomness_behind(schema: Schema, name: str) -> set[str]:
    """The random variables upstream of a variable, and itself if it is one."""
    found, pending = set[str](), [name]
    while pending:
        if (current := pending.pop()) in schema.variables and current not in found:
            found.add(current)
            pending += schema.variables[current].parents
    return found - {name} if schema.variables[name].role == "deterministic" else found
