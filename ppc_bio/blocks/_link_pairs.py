"""The sources and genes that are linked in each draw, and a fixed sample of all their pairs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from ._block import Block
from ._schema import Draws, Schema
from ._sparse_product import for_kernel
from .graph import GraphBlock
from .graph._counts import invalid_background
from .graph._indicators import read_indicators
from .graph._unlisted import background_name, has_indicators, listed_rows, unlisted_pairs

MAX_REFERENCE_PAIRS = 2000


class LinkPairs:
    """A pair's key is `source * genes + gene`, or -1 if its target is no gene of the model.

    Background links count where they carry effects. `needs` names the variables that tell.
    """

    def __init__(self, schema: Schema, effects: Block, links: GraphBlock | None) -> None:
        def constant(block: Block, part: str) -> np.ndarray:
            return schema.constants[block.part(part)].values.astype(np.int64)

        self.activity, self._links = effects.part("activity"), links
        sources, self.genes = (schema.variables[x].shape[-1] for x in (self.activity, effects.name))
        every, rng = sources * self.genes, np.random.default_rng(0)
        self.references = np.sort(rng.choice(every, min(every, MAX_REFERENCE_PAIRS), replace=False))
        source = constant(links or effects, "source")
        self._keys = self._key(source, constant(effects, "gene"))
        self._indicators, self._seeded = [links] if links else [], list[str]()
        if links and effects.part("target_gene") in schema.constants:
            self._gene_of_target = constant(effects, "target_gene")
            shape, target = (sources, len(self._gene_of_target)), constant(links, "target")
            if has_indicators(schema, links):
                source, target = unlisted_pairs(links, shape, source, target)
                self._keys = np.append(self._keys, self._key(source, self._gene_of_target[target]))
                self._indicators.append(replace(links, name=background_name(links)))
            else:
                ends = ["source_propensity", "target_propensity"] * links.propensity
                self._seeded = [links.part(part) for part in ("seed", "background_p", *ends)]
                rows = listed_rows(source, target, shape, directed=True)
                self._graph = *rows, sources * links.two_layers, shape[1]
        self.needs = {*self._seeded, *(block.name for block in self._indicators)}

    def failed(self, draws: Draws) -> np.ndarray:
        masks = [read_indicators(draws, block)[1] for block in self._indicators]
        if self._links and self._seeded:
            masks.append(invalid_background(draws, self._links))
        return np.any([np.zeros(draws.size, bool), *masks], axis=0)

    def drawn(self, draws: Draws, most: int) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Runs of at `most` so many draws, where the keys of each draw start, and those keys."""
        step, failed = 1 if self._seeded else max(1, most), self.failed(draws)
        parts = [read_indicators(draws, block)[0] for block in self._indicators]
        ones = sparse.hstack(parts, "csr") if parts[1:] else next(iter(parts), None)
        inside = self._keys[self._keys >= 0]
        for first in range(0, draws.size, step):
            size = min(step, draws.size - first)
            if ones is None:
                starts, keys = np.arange(size + 1) * len(inside), np.tile(inside, size)
            else:
                starts = ones.indptr[first : first + size + 1].astype(np.int64)
                starts, keys = starts - starts[0], self._keys[ones.indices[starts[0] : starts[-1]]]
            if self._seeded and not failed[first]:
                keys = np.append(keys, self._from_seed(draws, first))
                starts = np.array([0, len(keys)])
            yield slice(first, first + size), starts, keys

    def _from_seed(self, draws: Draws, draw: int) -> np.ndarray:
        from .graph._seeded_pairs import seeded_pairs  # Numba is slow to load

        seed, p, *ends = (for_kernel(draws.dense(name)[draw]) for name in self._seeded)
        found = seeded_pairs(float(seed), float(p), *(ends or [np.zeros(0)] * 2), *self._graph)
        return self._key(found[:, 0], self._gene_of_target[found[:, 1]])

    def _key(self, source: np.ndarray, gene: np.ndarray) -> np.ndarray:
        return np.where(gene < 0, -1, source.astype(np.int64) * self.genes + gene)
