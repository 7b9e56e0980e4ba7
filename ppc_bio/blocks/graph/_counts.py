"""One pass over the edges of each draw, for all the summaries of a network or of links."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.special import logit

from .._schema import Draws, Schema
from .._sparse_product import for_kernel
from ._indicators import read_indicators
from ._unlisted import background_name, has_indicators, listed_rows, unlisted_pairs

if TYPE_CHECKING:
    from ._block import GraphBlock

_CELLS_IN_CACHE = 65_536


@dataclass(frozen=True)
class GraphCounts:
    """Counts by draw. `histograms` and `degrees` are keyed by "degree", "out_degree" and so on.

    `degrees` and `largest_component` are empty unless they were asked for.
    """

    failed: np.ndarray
    by_group: np.ndarray
    max_degree: np.ndarray
    histograms: dict[str, np.ndarray]
    degrees: dict[str, np.ndarray]
    largest_component: np.ndarray

    @cached_property
    def count(self) -> np.ndarray:
        return self.by_group.sum(axis=1)


class CandidateGraph:
    """The candidates of an `edges` or `links` block."""

    def __init__(self, schema: Schema, block: "GraphBlock") -> None:
        self.block, self.directed = block, block.directed
        self.dims = {"degree": block.node_dim}
        if self.directed:
            self.dims |= {"out_degree": block.source_dim, "in_degree": block.target_dim}
        self.sizes = {kind: schema.constants.sizes[dim] for kind, dim in self.dims.items()}
        self.nodes = self.sizes["degree"]
        self.sources = self.sizes.get("out_degree", self.nodes)
        self.targets = self.sizes.get("in_degree", self.nodes)
        self.offset = self.nodes - self.targets
        self._columns = [
            schema.constants[block.part(p)].values for p in ("source", "target", "group")
        ]
        self.group_sizes = schema.constants[block.part("group_size")].values
        self.listed, self.candidates = len(self._columns[0]), int(self.group_sizes.sum())
        self._explicit = has_indicators(schema, block)
        widths = schema.constants[block.part("bin_width")].values
        self._bin_of = np.repeat(np.arange(len(widths), dtype=np.uint32), widths)

    @property
    def denominator(self) -> str:
        """What a density is a share of."""
        direction = "" if self.offset else "directed " if self.directed else "undirected "
        text = f"{self.candidates:,} candidate {direction}{self.block.noun}s"
        if self.block.background:
            unlisted = self.candidates - self.listed
            text += f" ({self.listed:,} listed and {unlisted:,} unlisted pairs)"
        return text

    def counts(self, draws: Draws, *, degrees: bool, components: bool) -> GraphCounts:
        """Counts for a batch, with each node's degree and the components only if asked."""
        done: list[GraphCounts] = draws.memo(("graph counts", self.block.name), list)
        for counts in done:
            if (counts.degrees or not degrees) and (
                counts.largest_component.size or not components
            ):
                return counts
        done.append(self._count(draws, degrees, components))
        return done[-1]

    @cached_property
    def _table(self) -> np.ndarray:
        narrow = max(self.nodes, len(self.group_sizes)) < 2**16
        columns = self._columns
        if self._explicit:
            ends = unlisted_pairs(self.block, (self.sources, self.targets), *columns[:2])
            group = np.full(len(ends[0]), len(self.group_sizes) - 1)
            columns = [np.concatenate(both) for both in zip(columns, [*ends, group], strict=True)]
        return np.stack(columns, axis=1, dtype="u2" if narrow else "u4", casting="unsafe")

    @cached_property
    def _listed_rows(self) -> tuple[np.ndarray, np.ndarray]:
        source, target, _ = self._columns
        return listed_rows(source, target, (self.sources, self.targets), self.directed)

    def _count(self, draws: Draws, keep_degrees: bool, components: bool) -> GraphCounts:
        from ._kernels import add_listed  # Numba is slow to load

        ones, failed = read_indicators(draws, self.block)
        if self._explicit:
            more = read_indicators(draws, replace(self.block, name=background_name(self.block)))
            ones, failed = sparse.hstack([ones, more[0]], "csr"), failed | more[1]
        starts, drawn = ones.indptr.astype(np.int64), for_kernel(ones.indices, np.int32)
        size = draws.size
        counts = GraphCounts(
            failed | invalid_background(draws, self.block),
            np.zeros((size, len(self.group_sizes)), np.int64),
            np.zeros(size, np.int64),
            {kind: np.zeros((size, self._bin_of[-1] + 1), np.int32) for kind in self.dims},
            {
                kind: np.empty((size, width), np.int32)
                for kind, width in self.sizes.items()
                if keep_degrees
            },
            np.zeros(size * components, np.int64),
        )
        step = max(1, _CELLS_IN_CACHE // self.nodes)
        for first in range(0, size, step):
            run = slice(first, min(first + step, size))
            outward = np.zeros((run.stop - first, self.sources), np.int32)
            inward = np.zeros((len(outward), self.targets), np.int32) if self.directed else outward
            parents = np.full((len(outward), self.nodes * components), -1, np.int32)
            counters = (self.offset, outward, inward, parents)
            add_listed(starts[first:], drawn, self._table, *counters, counts.by_group[run])
            if self.candidates > self.listed and not self._explicit:
                self._add_background(draws, run, counts.failed[run], counters)
                edges = outward.sum(axis=1) // (1 if self.directed else 2)
                counts.by_group[run, -1] = edges - counts.by_group[run].sum(axis=1)
            self._add_degrees(counts, run, outward, inward)
            if components:
                counts.largest_component[run] = -parents.min(axis=1)
        return counts

    def _add_background(
        self, draws: Draws, run: slice, failed: np.ndarray, counters: tuple
    ) -> None:
        from ._kernels import add_background, add_uneven_background

        def recorded(part: str) -> np.ndarray:
            return draws.dense(self.block.part(part))[run].astype(float)

        seeds = recorded("seed").view(np.uint64)
        p = np.where(failed, 0.0, recorded("background_p"))
        rest = (*self._listed_rows, self.directed, *counters, np.empty((0, 2), np.int32))
        if self.block.propensity:
            sources = recorded("source_propensity") + logit(p)[:, None]
            targets = recorded("target_propensity")
            descending = np.argsort(-targets, kind="stable")
            add_uneven_background(seeds, sources, targets, descending, *rest)
        else:
            add_background(seeds, p, *rest)

    def _add_degrees(
        self, counts: GraphCounts, run: slice, outward: np.ndarray, inward: np.ndarray
    ) -> None:
        from ._kernels import count_degrees

        both = outward
        if self.directed:
            both = np.hstack([outward, inward]) if self.offset else outward + inward
        # The total comes last, so that its maximum is the one that stays.
        for kind, degrees in (("out_degree", outward), ("in_degree", inward), ("degree", both)):
            if kind in counts.histograms:
                histogram = counts.histograms[kind][run]
                count_degrees(degrees, self._bin_of, histogram, counts.max_degree[run])
            if kind in counts.degrees:
                counts.degrees[kind][run] = degrees


def invalid_background(draws: Draws, block: "GraphBlock") -> np.ndarray:
    """The draws whose background probabilities are not probabilities."""
    invalid = np.zeros(draws.size, bool)
    values = draws.batch.values
    if block.part("background_p") in values:
        p = draws.dense(block.part("background_p"))
        invalid |= ~((p >= 0) & (p <= 1))
    for name in map(block.part, ("seed", "source_propensity", "target_propensity")):
        if name in values:
            invalid |= ~np.isfinite(draws.dense(name).reshape(draws.size, -1)).all(axis=1)
    return invalid
