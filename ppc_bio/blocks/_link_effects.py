"""Effects that regulators have on their targets through the links drawn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._contract import is_part, part_name
from ._block import GeneBlock, as_text, checksums
from ._link_correlation import LinkPairs, correlations, pair_counts
from ._quantity import Summary
from ._record import BlockRecord
from ._schema import Schema
from .graph import GraphBlock

MAX_REFERENCE_PAIRS = 2000
# Ends the name of the dimension that tells linked from unlinked pairs.
PAIRS = part_name("", "pairs")


@dataclass(frozen=True, kw_only=True)
class LinkEffectsBlock(GeneBlock):
    """`links` names the block whose indicators carry the effects."""

    kind = "link_effects"

    links: str

    @classmethod
    def record(
        cls,
        name: str,
        links: GraphBlock,
        gene_dim: str,
        genes: Sequence[str],
        gene_of_link: np.ndarray,
        notes: Sequence[str],
    ) -> BlockRecord:
        """`gene_of_link` has each target's position among the `genes`, or -1."""
        sums = checksums({gene_dim: genes})
        block = cls(
            name=name, notes=tuple(notes), checksums=sums, gene_dim=gene_dim, links=links.name
        )
        vectors = {"gene": (links.dim, gene_of_link), "is_linked": (name + PAIRS, np.array([1, 0]))}
        return BlockRecord(block, {name + PAIRS: as_text(["linked", "unlinked"])}, vectors)

    def summaries(self, schema: Schema) -> Iterator[Summary]:
        """The count of pairs, and a correlation for each matrix over its samples and genes."""
        links = next((b for b in schema.blocks_of(GraphBlock) if b.name == self.links), None)
        if links is None or not {links.name, self.part("activity")} <= schema.variables.keys():
            return
        effect, pairs = schema.variables[self.name], _pairs(schema, self, links)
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
            f"the listed links drawn that end in the model, and {unlinked}",
            partial(pair_counts, pairs, dim),
        )
        several = len(schema.blocks_of(LinkEffectsBlock)) > 1
        for name, variable in matrices.items():
            of = f"log(1 + {name})" if variable.discrete else name
            yield Summary(
                f"{name}.{self.name if several else 'link'}_correlation",
                name,
                f"the mean |correlation| over {effect.shape[0]:,} samples of a source's activity "
                f"with {of}, for the listed links drawn and for {unlinked}; 0 where there are none",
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


def _pairs(schema: Schema, block: LinkEffectsBlock, links: GraphBlock) -> LinkPairs:
    source = schema.constants[links.part("source")].values.astype(np.int64)
    gene = schema.constants[block.part("gene")].values.astype(np.int64)
    sources = schema.variables[block.part("activity")].shape[-1]
    genes = schema.variables[block.name].shape[-1]
    size = min(sources * genes, MAX_REFERENCE_PAIRS)
    keys = np.sort(np.random.default_rng(0).choice(sources * genes, size, replace=False))
    candidate = np.full(size, -1)
    listed = np.where(gene < 0, -1, source * genes + gene)
    _, here, there = np.intersect1d(keys, listed, return_indices=True)
    candidate[here] = there
    references = np.column_stack([*np.divmod(keys, genes), candidate])
    return LinkPairs(links, block.part("activity"), np.column_stack([source, gene]), references)
