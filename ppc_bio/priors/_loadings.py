"""Loadings for a factor model in which each factor follows a gene set."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from pytensor.graph import Constant
from pytensor.tensor import TensorVariable
from scipy import sparse

from .._messages import counted, first_few
from .._recording import add_dimension, records_call, write_record
from ..blocks import LoadingsBlock
from ..blocks._block import as_text, checksums
from ..knowledge import GeneSets
from ._arguments import by_name, flag, labels_to_match, picked, positive, valid
from ._blocks import require_knowledge
from ._gene_axes import Dims, GeneAxes, require_clear_order, split_dims
from ._horseshoe import horseshoe

# All of the Gene Ontology's biological processes, over a genome, are under this.
MAX_LOADINGS = 150_000_000


@records_call
def Loadings(
    name: str,
    sets: GeneSets,
    confidence: Any = 0.99,
    *,
    free_factors: int = 0,
    scale: Any = None,
    slab: Any = 1.0,
    threshold: float = 0.3,
    centered: bool = False,
    dims: Dims = ("factor", "gene"),
) -> TensorVariable:
    """Loadings over (factor, gene), with a factor for each set: a regularised horseshoe.

    A loading is normal with variance `1 / (1 / s² + 1 / slab²)`, where `s` is the factor's `scale`
    times the half-Cauchy `<name>_local`, and outside the factor's set also times `1 - confidence`.

    Parameters
    ----------
    name : str
    sets : GeneSets
    confidence : float, vector over sets, or random variable
        From 0, which ignores the sets, to 1, which allows no loading outside them.
    free_factors : int
        Further factors with no set, named "free_1" and so on. No gene is shrunk in them.
    scale : float, array over (..., factor), or random variable, optional
        By default `<name>_scale`, half-normal with sigma 1, so that a factor can switch off.
    slab : float or random variable
        The standard deviation of the largest loadings.
    threshold : float
        The absolute loading beyond which the summaries count a gene as active.
    centered : bool
        Whether samplers move in the large loadings themselves, which removes the divergences that
        strong data cause. By default they move in each over its scale. The prior is the same.
    dims : str or tuple of str
        The gene dimension, or all the dimensions of the result, with factors and genes last. If
        the model has those two, the sets are matched to their labels.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> sets = ppc.GeneSets({"P": ["g1", "g2"], "Q": ["g2", "g3"]})
    >>> with pm.Model() as model:
    ...     W = ppc.Loadings("W", sets, confidence=0.99, free_factors=1)
    >>> model.coords["factor"]
    ('P', 'Q', 'free_1')
    """
    require_knowledge("Loadings", sets, GeneSets)
    _require_settings(name, free_factors, threshold)
    centered = flag(f"centered of {name!r}", centered)
    model = pm.modelcontext(None)
    leading, gene_dim = split_dims(name, ("factor", dims) if isinstance(dims, str) else dims)
    factor_dim = leading.pop() if leading else "factor"
    axes = GeneAxes.of(name, (*leading, gene_dim), sets.genes)
    genes, dims = axes.genes, (*leading, factor_dim, gene_dim)
    kept = sets if genes == list(sets.genes) else sets.restrict(genes)
    count = len(model.coords.get(factor_dim) or ()) or len(kept) + free_factors
    shape = (*map(len, axes.leading.values()), count, len(genes))
    _require_room(name, shape)
    factors, set_of, notes = _factors(name, factor_dim, sets, kept, free_factors)

    free = ~np.isin(set_of, sets.names)
    label = f"confidence of {name!r}"
    confidence = axes.along(label, confidence, partial(_by_set, label, sets, set_of), "set")
    shrinkage = 1 - valid(label, confidence, lambda x: (x >= 0) & (x <= 1), "from 0 to 1")
    slab = positive(f"slab of {name!r}", axes.per_field(f"slab of {name!r}", slab))
    if scale is not None:
        label = f"scale of {name!r}"
        by_factor = partial(_by_factor, label, sets, factors, set_of)
        scale = axes.along(label, scale, by_factor, "factor")
        scale = valid(label, scale, lambda x: (x >= 0) & (x < np.inf), "0 or more")

    add_dimension(factor_dim, factors)
    add_dimension(gene_dim, genes)
    full_name = model.name_for(name)
    members, sides = _members(kept, set_of, free)
    if kept.weights is not None:
        notes.append(f"The weights of the sets do not enter the prior of {full_name}.")
    block = LoadingsBlock(
        name=full_name,
        notes=(*kept.notes, *notes),
        checksums=checksums({factor_dim: factors, gene_dim: genes}),
        gene_dim=gene_dim,
        factor_dim=factor_dim,
        pathway_dim=f"{full_name}_pathway",
        threshold=float(threshold),
    )
    write_record(block.record(factors, members, free))
    may_vanish = _may_equal(confidence, 1) or (scale is not None and _may_equal(scale, 0))
    if scale is None:
        scale = pm.HalfNormal(f"{name}_scale", 1, dims=dims[:-1], shape=shape[:-1])
    by_gene = scale[..., None], slab[..., None, None], shrinkage[..., None]
    return horseshoe(name, *by_gene, sides, may_vanish, centered, dims, shape)


def _may_equal(tensor: TensorVariable, value: float) -> bool:
    return not isinstance(tensor, Constant) or bool((tensor.data == value).any())


def _require_settings(name: str, free_factors: Any, threshold: Any) -> None:
    if not isinstance(free_factors, int | np.integer) or free_factors < 0:
        raise ValueError(
            f"free_factors of {name!r} must be a whole number of 0 or more, but is "
            f"{free_factors!r}."
        )
    if not isinstance(threshold, int | float | np.number) or not 0 <= threshold < np.inf:
        raise ValueError(
            f"threshold of {name!r} must be a fixed number of 0 or more, but is {threshold!r}."
        )


def _require_room(name: str, shape: tuple[int, ...]) -> None:
    if (count := np.prod(shape, dtype=float)) > MAX_LOADINGS:
        raise ValueError(
            f"{name!r} would have {count:,.0f} loadings ({' × '.join(f'{n:,}' for n in shape)}), "
            f"and the limit is {MAX_LOADINGS:,}. Keep fewer sets or genes, with "
            "sets.restrict(genes, min_size=, max_size=)."
        )


def _factors(
    name: str, dim: str, sets: GeneSets, kept: GeneSets, free: int
) -> tuple[list[str], list[str], list[str]]:
    """The labels of the factors, the set that each stands for (any other text if none), notes."""
    model = pm.modelcontext(None)
    own = [*kept.names, *(f"free_{number + 1}" for number in range(free))]
    if taken := [label for label in own[len(kept) :] if label in sets]:
        raise ValueError(f"A set is named {taken[0]!r}, as a free factor is. Rename the set.")
    if dim not in model.coords:
        return own, own, []
    labels = as_text(model.coords[dim] or ()).tolist()
    others = [label for label in labels if label not in sets]
    if labels == others and len(labels) == len(own):
        return labels, own, [f"No {dim!r} is named after a set, so they follow the sets in order."]
    if len(others) != free or labels == others or len(set(labels)) < len(labels):
        raise ValueError(
            f"The model's {dim!r} dimension does not fit {name!r}, which has "
            f"{counted(len(kept), 'set')} and free_factors={free}. Its labels are "
            f"{first_few(map(repr, labels)) or 'missing'}. Label it with sets' names, each once, "
            "and one other name for each free factor, or choose another dimension with dims=."
        )
    if set(labels).isdisjoint(kept.names):
        raise ValueError(f"No set along {dim!r} has a gene in the model, so {name!r} has no use.")
    notes = []
    if absent := len(set(kept.names) - set(labels)):
        notes.append(f"Left out {counted(absent, 'set')} that {dim!r} does not name.")
    if empty := [label for label in labels if label in sets and label not in kept]:
        notes.append(f"Every gene of {name} is outside the set of {first_few(empty)}.")
    return labels, labels, notes


def _by_set(label: str, sets: GeneSets, set_of: list[str], value: Any) -> TensorVariable:
    """Values along the factors, from values for the sets. Unlabelled ones follow those as given."""
    names = [name for name in set_of if name in sets]
    require_clear_order(label, value, names, sets.names, "set")
    if not isinstance(value, dict) and labels_to_match(label, value, names) is None:
        names = sets.names
    # A free factor has no gene outside its set, so any value serves.
    return picked(by_name(label, value, names, "set"), pd.Index(names).get_indexer(set_of).clip(0))


def _by_factor(
    label: str, sets: GeneSets, factors: list[str], set_of: list[str], value: Any
) -> TensorVariable:
    rank = {name: at for at, name in enumerate(sets.names)}
    as_listed = sorted(range(len(factors)), key=lambda at: rank.get(set_of[at], len(rank)))
    require_clear_order(label, value, factors, [factors[at] for at in as_listed], "factor")
    return by_name(label, value, factors, "factor")


def _members(
    kept: GeneSets, set_of: list[str], free: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray]:
    """Factors by genes: the members of their sets, and the `sides` of the horseshoe."""
    rows = pd.Index(kept.names).get_indexer(set_of)
    signed = kept.membership.copy()
    if kept.weights is not None:
        signed.data = np.where(kept.weights.data < 0, -1.0, 1.0)
    members = sparse.vstack([signed, sparse.csr_array((1, len(kept.genes)))], "csr")[rows]
    sides = members.astype(np.int8).toarray()
    sides[free] = 1
    return members, sides
