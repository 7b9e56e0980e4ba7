"""Per-sample summaries of a simulated count matrix."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from .._contract import is_part
from ._block import GeneBlock
from ._quantity import Quantity, Summary
from ._schema import Draws, Schema

COUNT_PLOTS = ("zero_fraction", "library_size")
_FEATURE_WORDS = re.compile("gene|feature|transcript|protein|peptide|tax|otu|peak|rna|target", re.I)
_SAMPLE_WORDS = re.compile("sample|cell|librar|replicate|subject|patient|donor|spot|obs", re.I)


def count_summaries(schema: Schema) -> Iterator[Summary]:
    known = {block.gene_dim for block in schema.blocks_of(GeneBlock) if block.gene_dim}
    indicators = {block.name for block in schema.blocks if block.indicators}
    for name, variable in schema.variables.items():
        if not variable.discrete or len(variable.dims) != 2 or is_part(name) or name in indicators:
            continue
        axis = _feature_axis(variable.dims, known)
        features, samples = variable.dims[axis], variable.dims[1 - axis]
        among = f"the {variable.shape[axis]:,} entries along {features}, for each {samples}"
        for suffix, text, reduce in (
            ("zero_fraction", f"zeros ÷ {among}", _zero_fraction),
            ("library_size", f"the sum of {among}", _library_size),
        ):
            compute = partial(reduce, name, axis + 1, samples)
            yield Summary(f"{name}.{suffix}", name, text, compute, automatic=features in known)


def _feature_axis(dims: tuple[str, ...], known: set[str]) -> int:
    """A block's gene dimension, or else what the names suggest, or else the last."""
    # PyMC names an unnamed axis after its variable, which says nothing about the axis.
    names = ["" if re.search(r"_dim_\d+$", dim) else dim for dim in dims]
    first, last = (
        (dim in known, bool(_FEATURE_WORDS.search(dim)), not _SAMPLE_WORDS.search(dim))
        for dim in names
    )
    return 0 if first > last else 1


def _zero_fraction(name: str, axis: int, dim: str, draws: Draws) -> Quantity:
    counts = draws.dense(name)
    share = 1 - np.count_nonzero(counts, axis=axis) / counts.shape[axis]
    if counts.dtype.kind == "f":
        share[np.isnan(counts).any(axis=axis)] = np.nan
    return Quantity(draws.schema.label(share, [dim]))


def _library_size(name: str, axis: int, dim: str, draws: Draws) -> Quantity:
    # In floats, since a wide prior's counts can overflow an integer sum.
    return Quantity(draws.schema.label(draws.dense(name).sum(axis=axis, dtype=float), [dim]))
