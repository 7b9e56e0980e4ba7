"""Gene effects that are shared within gene sets."""

from functools import partial
from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant
from pytensor.tensor import TensorVariable
from scipy import sparse

from .._recording import records_call, write_record
from ..blocks._pathways import PathwaysBlock, member_weights
from ..knowledge import GeneSets
from ._arguments import by_name, flag, labels_to_match, picked, require_last, scale, with_last_axis
from ._blocks import require_knowledge
from ._gene_axes import Dims, GeneAxes
from ._sparse_map import sparse_map
from ._standardising import Deviation, Scaled, Shifted, without_funnel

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
    centered: bool | Literal["pathways"] = False,
    dims: Dims = "gene",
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
    pathway_effects : array or variable over (..., set), optional
        Your own effects, such as a horseshoe, in place of `pathway_sigma`.
    weights : bool
        Whether a set's effect reaches each member times its signed weight, if the sets have
        weights. They are scaled to a root mean square of 1 in each set.
    centered : bool or "pathways"
        Whether samplers move in the effects themselves, which suits data that pin down each gene,
        or for "pathways" each set. By default they move in effects over their scales. The prior
        is the same.
    dims : str or tuple of str
        The gene dimension, or all the dimensions of the result, with the genes last. If the model
        has the genes, the sets are matched to their labels. Effects are independent along the
        other dimensions, over which the sigmas and `pathway_effects` may vary too.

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
    flag(f"weights of {name!r}", weights, " Give the weights themselves to GeneSets.")
    sets_alone = isinstance(centered, str) and centered == "pathways"
    genes_too = not sets_alone and flag(f"centered of {name!r}", centered, " It may be 'pathways'.")
    own_label = f"pathway_effects of {name!r}"
    if isinstance(dims, str) and pathway_effects is not None:
        require_last(own_label, pathway_effects, sets.names, "set")
        axes = GeneAxes.following(name, dims, sets.genes, own_label, pathway_effects)
    else:
        axes = GeneAxes.of(name, dims, sets.genes)
    kept = sets if axes.genes == list(sets.genes) else sets.restrict(axes.genes)

    def per_set(label: str, value: Any) -> TensorVariable:
        return axes.along(label, value, partial(_by_set, label, sets, kept), "set")

    label = f"gene_sigma of {name!r}"
    gene_sigma = scale(label, axes.per_gene(label, gene_sigma))
    if pathway_effects is None:
        label = f"pathway_sigma of {name!r}"
        pathway_sigma = scale(
            label, per_set(label, 1.0 if pathway_sigma is None else pathway_sigma)
        )
    else:
        pathway_effects = with_last_axis(per_set(own_label, pathway_effects), len(kept))

    full_name = pm.modelcontext(None).name_for(name)
    pathway_dim = f"{full_name}_pathway"
    axes.add_to_model()
    write_record(PathwaysBlock.record(full_name, kept, axes.gene_dim, pathway_dim, weights))
    if pathway_effects is None:
        set_dims = (*axes.leading, pathway_dim)
        pathway_effects = _normal(
            f"{name}_shared", pathway_sigma, set_dims, sets_alone or genes_too
        )
    plus_shared = partial(
        sparse_map, _loadings(member_weights(kept, weights), overlap), pathway_effects
    )
    base = plus_shared(pt.zeros(len(axes.genes))) if genes_too else None
    deviation = _normal(f"{name}_deviation", gene_sigma, axes.dims, genes_too, base)
    # Adding the very base that samplers subtract lets PyTensor cancel it.
    effects = plus_shared(deviation) if base is None else base + deviation
    return pm.Deterministic(name, effects, dims=axes.dims)


def _by_set(label: str, sets: GeneSets, kept: GeneSets, value: Any) -> TensorVariable:
    """Values for the sets that kept some genes. Unlabelled ones follow the sets as given."""
    labelled = isinstance(value, dict) or labels_to_match(label, value, kept.names) is not None
    if labelled or len(kept) == len(sets):
        return by_name(label, value, kept.names, "set")
    tensor = by_name(label, value, sets.names, "set")
    return picked(tensor, np.flatnonzero(np.isin(sets.names, kept.names)))


def _normal(
    name: str,
    sigma: TensorVariable,
    dims: tuple[str, ...],
    centered: bool,
    base: TensorVariable | None = None,
) -> TensorVariable:
    if isinstance(sigma, Constant) and not sigma.data.any():
        return pt.zeros([pm.modelcontext(None).dim_lengths[dim] for dim in dims])
    if isinstance(sigma, Constant) and not sigma.data.all():
        # A normal with no spread has no density.
        return sigma * pm.Normal(f"{name}_standard", dims=dims)
    if base is not None:
        return Deviation(name, sigma, base, dims=dims, default_transform=Shifted())
    return pm.Normal(name, 0, sigma, dims=dims, **without_funnel(sigma, centered, Scaled()))


def _loadings(members: sparse.csr_array, overlap: str) -> sparse.csr_array:
    """Genes by sets. A set in which a gene has the weight 0 does not dilute its others."""
    loadings = sparse.csr_array(members.T, dtype=float, copy=True)
    loadings.eliminate_zeros()
    memberships = np.diff(loadings.indptr)
    loadings.data *= np.repeat(memberships, memberships) ** -_OVERLAP_POWERS[overlap]
    return loadings
