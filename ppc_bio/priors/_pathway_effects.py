"""Gene effects that are shared within gene sets."""

from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant
from pytensor.tensor import TensorVariable
from scipy import sparse

from .._recording import add_dimension, records_call, write_record
from ..blocks._pathways import PathwaysBlock, member_weights
from ..knowledge import GeneSets
from ._arguments import labels_to_match, per_name, scale
from ._blocks import gene_labels, per_gene, require_knowledge
from ._sparse_map import sparse_map

# A gene in k sets divides the sum of their effects by k to this power.
_OVERLAP_POWERS = {"scaled": 0.5, "sum": 0.0, "mean": 1.0}


@records_call
def PathwayEffects(
    name: str,
    sets: GeneSets,
    pathway_sigma: Any = None,
    gene_sigma: Any = 1.0,
    overlap: Literal["scaled", "sum", "mean"] = "scaled",
    *,
    pathway_effects: Any = None,
    weights: bool = True,
    dims: str = "gene",
) -> TensorVariable:
    """An effect per gene: those of its sets, combined, plus a deviation of its own.

    The sets' effects are `<name>_shared`, over `<name>_pathway`, and the deviations are
    `<name>_deviation`. A gene in no set has only its deviation.

    Parameters
    ----------
    name : str
    sets : GeneSets
    pathway_sigma : float, vector over sets, or random variable, default 1
        The standard deviation of a set's effect.
    gene_sigma : float, vector over genes, or random variable, default 1
        The standard deviation of a gene's deviation.
    overlap : {"scaled", "sum", "mean"}
        How a gene in k sets combines their effects: the sum divided by √k, which gives every
        member the same variance; the sum; or the mean.
    pathway_effects : vector over sets, optional
        Your own effects, such as a horseshoe, in place of `pathway_sigma`.
    weights : bool
        Whether a set's effect reaches each member times its signed weight, if the sets have
        weights. They are scaled to a root mean square of 1 in each set.
    dims : str
        The gene dimension. If the model has it, the sets are matched to its labels.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> sets = ppc.GeneSets({"P": ["g1", "g2"], "Q": ["g2", "g3"]})
    >>> with pm.Model() as model:
    ...     beta = ppc.PathwayEffects("beta", sets, pathway_sigma=0.8, gene_sigma=0.3)
    >>> model.coords["gene"]
    ('g1', 'g2', 'g3')
    """
    require_knowledge("PathwayEffects", sets, GeneSets)
    if overlap not in _OVERLAP_POWERS:
        raise ValueError(f"overlap must be 'scaled', 'sum' or 'mean', but is {overlap!r}.")
    if pathway_sigma is not None and pathway_effects is not None:
        raise ValueError(f"Give {name!r} either pathway_sigma or pathway_effects, not both.")
    if not isinstance(weights, bool | np.bool_):
        raise TypeError(
            f"weights of {name!r} must be True or False, but is a {type(weights).__name__}. Give "
            "the weights themselves to GeneSets."
        )
    genes = gene_labels(dims, sets.genes)
    kept = sets if genes == list(sets.genes) else sets.restrict(genes)
    label = f"gene_sigma of {name!r}"
    gene_sigma = scale(label, per_gene(label, gene_sigma, genes, sets.genes))
    if pathway_effects is None:
        label = f"pathway_sigma of {name!r}"
        given = 1.0 if pathway_sigma is None else pathway_sigma
        pathway_sigma = scale(label, _per_set(label, given, sets, kept))
    else:
        pathway_effects = _per_set(f"pathway_effects of {name!r}", pathway_effects, sets, kept)

    full_name = pm.modelcontext(None).name_for(name)
    pathway_dim = f"{full_name}_pathway"
    add_dimension(dims, genes)
    write_record(PathwaysBlock.record(full_name, kept, dims, pathway_dim, weights))
    if pathway_effects is None:
        pathway_effects = _normal(f"{name}_shared", pathway_sigma, pathway_dim, len(kept))
    elif pathway_effects.ndim == 0:
        pathway_effects = pt.full(len(kept), pathway_effects)
    deviation = _normal(f"{name}_deviation", gene_sigma, dims, len(genes))
    effects = sparse_map(
        _loadings(member_weights(kept, weights), overlap), pathway_effects, deviation
    )
    return pm.Deterministic(name, effects, dims=dims)


def _per_set(label: str, value: Any, sets: GeneSets, kept: GeneSets) -> TensorVariable:
    """Values for the sets that kept some genes. Unlabelled ones follow the sets as given."""
    labelled = isinstance(value, dict) or labels_to_match(label, value, kept.names) is not None
    if labelled or len(kept) == len(sets):
        return per_name(label, value, kept.names, "set")
    tensor = per_name(label, value, sets.names, "set")
    if tensor.ndim == 0:
        return tensor
    positions = np.flatnonzero(np.isin(sets.names, kept.names))
    return (
        pt.constant(tensor.data[positions]) if isinstance(tensor, Constant) else tensor[positions]
    )


def _normal(name: str, sigma: TensorVariable, dim: str, size: int) -> TensorVariable:
    if isinstance(sigma, Constant) and not sigma.data.any():
        return pt.zeros(size)
    if isinstance(sigma, Constant) and not sigma.data.all():
        # A normal with no spread has no density.
        return sigma * pm.Normal(f"{name}_standard", dims=dim)
    return pm.Normal(name, 0, sigma, dims=dim)


def _loadings(members: sparse.csr_array, overlap: str) -> sparse.csr_array:
    """Genes by sets. A set in which a gene has the weight 0 does not dilute its others."""
    loadings = sparse.csr_array(members.T, dtype=float, copy=True)
    loadings.eliminate_zeros()
    memberships = np.diff(loadings.indptr)
    loadings.data *= np.repeat(memberships, memberships) ** -_OVERLAP_POWERS[overlap]
    return loadings
