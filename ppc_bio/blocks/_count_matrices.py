"""Summaries of a matrix of samples and genes, most of them for counts."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from .._contract import VariableInfo, is_part
from ._block import GeneBlock
from ._gene_spread import GeneMatrix
from ._quantity import Quantity, Summary
from ._schema import Draws, Schema

COUNT_PLOTS = ("zero_fraction", "library_size")
SLOPE, WITHIN, BETWEEN = "mean_variance_slope", "within_correlation", "between_correlation"
_FEATURE_WORDS = re.compile(
    "gene(?!ra)|feature|transcript|protein|peptide|tax|otu|peak|(?<!te)rna|target", re.I
)
_SAMPLE_WORDS = re.compile("sample|cell|librar|replicate|subject|patient|donor|spot|obs", re.I)


def gene_matrices(schema: Schema) -> dict[str, GeneMatrix]:
    """The variables of two dimensions whose names say which of them has the genes."""
    known = _gene_dims(schema)
    return {
        name: GeneMatrix(name, axis, variable.discrete)
        for name, variable in _two_dimensional(schema, known)
        if (axis := _feature_axis(variable.dims, known)) is not None
    }


def matrix_needs(suffix: str) -> str:
    """What a variable must be to have a summary of this ending; "" if it is none of these."""
    told = (
        ", with dims= that tell its genes from its samples, as in ('sample', 'gene'), and at least "
        "two of each. With more dimensions, name each matrix in a Deterministic"
    )
    if suffix in (SLOPE, *COUNT_PLOTS):
        return f"a discrete variable of two dimensions{told}"
    if suffix == "gene_correlation":
        return f"a matrix of counts, or one along the gene dimension of a block{told}"
    if suffix.endswith((WITHIN, BETWEEN, "pathway_correlation")):
        return f"a matrix along the genes of one block with sets, or one in structure={told}"
    return ""


def _two_dimensional(schema: Schema, known: set[str]) -> Iterator[tuple[str, VariableInfo]]:
    """The discrete ones, and the others that lie along a block's genes."""
    indicators = {block.name for block in schema.blocks if block.indicators}
    indicators |= {name for block in schema.blocks for name in block.internal_variables}
    for name, variable in schema.variables.items():
        matrix = len(variable.dims) == 2 and not is_part(name) and name not in indicators
        if matrix and (variable.discrete or len(known.intersection(variable.dims)) == 1):
            yield name, variable


def count_summaries(schema: Schema) -> Iterator[Summary]:
    known, matrices = _gene_dims(schema), gene_matrices(schema)
    lengths = {len(schema.coords[dim]) for dim in known if dim in schema.coords}
    for name, variable in _two_dimensional(schema, known):
        matrix = matrices.get(name)
        # Without names, a sample's totals are over the last axis, unless the lengths gainsay it.
        if not matrix and variable.shape[0] in lengths and variable.shape[1] not in lengths:
            continue
        axis = matrix.axis if matrix else 1
        features, samples = variable.dims[axis], variable.dims[1 - axis]
        among = f"the {variable.shape[axis]:,} entries along {features}, for each {samples}"
        for suffix, text, reduce in (
            ("zero_fraction", f"zeros ÷ {among}", _zero_fraction),
            ("library_size", f"the sum of {among}", _library_size),
        ) * variable.discrete:
            compute = partial(reduce, name, axis + 1, samples)
            yield Summary(f"{name}.{suffix}", name, text, compute, automatic=features in known)
        if matrix and min(variable.shape) > 1:
            yield from _spread_summaries(schema, matrix)


def _spread_summaries(schema: Schema, matrix: GeneMatrix) -> Iterator[Summary]:
    name, variable = matrix.name, schema.variables[matrix.name]
    genes, samples = variable.dims[matrix.axis], variable.dims[1 - matrix.axis]
    over = f"over the {variable.shape[1 - matrix.axis]:,} entries along {samples}"

    def summary(suffix: str, text: str, compute: Callable[[Draws], Quantity], why: str) -> Summary:
        return Summary(f"{name}.{suffix}", name, text, compute, False, costly=True, undefined=why)

    def correlation(suffix: str, pairs: str, compute: Callable[[Draws], Quantity]) -> Summary:
        of = f"log(1 + {name})" if matrix.discrete else name
        text = f"the mean correlation of {of}, {over}, of {pairs}; constant genes are left out"
        return summary(suffix, text, compute, "no pair of genes that it covers varies")

    if matrix.discrete:
        text = (
            f"the least-squares slope of log variance on log mean, both {over}, among the "
            f"entries along {genes} that have both above 0"
        )
        yield summary(SLOPE, text, matrix.slope, "no two genes that vary differ in their mean")
    yield correlation("gene_correlation", f"all pairs along {genes}", matrix.correlation)
    collections = [sets for sets in schema.gene_sets if sets.gene_dim == genes]
    named = {"": usual} if (usual := schema.usual_sets(name, collections)) else {}
    named |= {f"{sets.block}_": sets for sets in collections if len(collections) > 1}
    for prefix, sets in named.items():
        which = f"of the {len(sets.sizes):,} sets of {sets.block}"
        within, between = (partial(matrix.correlation_by_sharing, sets, b) for b in (False, True))
        yield correlation(prefix + WITHIN, f"the pairs of genes that share any {which}", within)
        yield correlation(
            prefix + BETWEEN,
            f"the pairs of genes that are each in some {which} but share none",
            between,
        )
        yield correlation(
            f"{prefix}pathway_correlation",
            f"the pairs of genes in each {which}",
            partial(matrix.correlation_in_each, sets),
        )


def _gene_dims(schema: Schema) -> set[str]:
    return {block.gene_dim for block in schema.blocks_of(GeneBlock) if block.gene_dim}


def _feature_axis(dims: tuple[str, ...], known: set[str]) -> int | None:
    """A block's gene dimension, or else what the names suggest, if anything."""
    # PyMC names an unnamed axis after its variable, which says nothing about the axis.
    names = ["" if re.search(r"_dim_\d+$", dim) else dim for dim in dims]
    first, last = (
        (dim in known, bool(_FEATURE_WORDS.search(dim)), not _SAMPLE_WORDS.search(dim))
        for dim in names
    )
    return None if first == last else int(first < last)


def _zero_fraction(name: str, axis: int, dim: str, draws: Draws) -> Quantity:
    counts = draws.dense(name)
    share = 1 - np.count_nonzero(counts, axis=axis) / counts.shape[axis]
    if counts.dtype.kind == "f":
        share[np.isnan(counts).any(axis=axis)] = np.nan
    return Quantity(draws.schema.label(share, [dim]))


def _library_size(name: str, axis: int, dim: str, draws: Draws) -> Quantity:
    # In floats, since a wide prior's counts can overflow an integer sum.
    return Quantity(draws.schema.label(draws.dense(name).sum(axis=axis, dtype=float), [dim]))
