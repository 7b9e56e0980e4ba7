"""Effects that pass from one layer to another through the links that were drawn."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph import Constant, Variable
from pytensor.tensor import TensorVariable

from .._axes import axes_of, labels_of, shape_of
from .._contract import part_name
from .._recording import add_dimension, record_draws, recorded_block, records_call, write_record
from ..blocks import GraphBlock, LinkEffectsBlock
from ..knowledge import check_overlap
from ._arguments import by_name, last_labels, per_candidate, require, scale
from ._blocks import gene_labels
from ._transmission import transmit

MIN_SAMPLES_TO_CORRELATE = 3


@records_call
def LinkEffects(
    name: str,
    links: TensorVariable,
    activity: Any,
    sigma: Any = 1.0,
    sign: Any = None,
    *,
    dims: str | tuple[str, ...] = "gene",
) -> TensorVariable:
    """For each gene, the sum over its drawn links of a coefficient times the source's activity.

    A link of known sign has a half-normal coefficient with that sign, from `<name>_magnitude`.
    The others have a normal one, from `<name>_unsigned`. A gene with no link gets 0.

    Parameters
    ----------
    name : str
    links : variable
        What `Links` returned, or `Edges` on a directed network.
    activity : array or variable over (..., source)
        Matched to the sources by name if its last dimension has labels, and else in order.
    sigma : float, vector over candidates, or random variable
        The scale of the coefficients.
    sign : 1, -1, or a vector over candidates, optional
        0 or NaN where it is unknown, as it is by default.
    dims : str or tuple of str
        The gene dimension, or all the dimensions of the result, with the genes last.

    Examples
    --------
    >>> import pandas as pd, pymc as pm, ppc_bio as ppc
    >>> table = pd.DataFrame({"source": ["TF", "TF"], "target": ["g1", "g2"], "sign": [1, -1]})
    >>> layers = ppc.CrossLayer(table)
    >>> with pm.Model(coords={"donor": range(6), "regulator": layers.sources}) as model:
    ...     links = ppc.Links("links", layers, p=0.7)
    ...     activity = pm.Normal("activity", dims=("donor", "regulator"))
    ...     effect = ppc.LinkEffects("effect", links, activity, sigma=0.5, sign=layers["sign"])
    >>> model.named_vars_to_dims["effect"]
    ('donor', 'gene')
    """
    model = pm.modelcontext(None)
    full_name, graph = model.name_for(name), _graph_of(name, links)
    sources, targets = (list(model.coords[dim]) for dim in (graph.source_dim, graph.target_dim))
    source, target = (model[part_name(links.name, end)].get_value() for end in ("source", "target"))
    *leading, gene_dim = (dims,) if isinstance(dims, str) else dims
    genes = gene_labels(gene_dim, targets)
    check_overlap(targets, genes, "the links' targets", f"the model's {gene_dim!r} coordinate")
    gene = pd.Index(genes).get_indexer(targets)[target]

    _require_sources_last(name, activity, sources)
    aligned = by_name(f"activity of {name!r}", activity, sources, "source")
    aligned = aligned if aligned.ndim else pt.full(len(sources), aligned)
    leading_dims = _leading_dims(name, activity, aligned, leading)
    label = f"sigma of {name!r}"
    names = partial(labels_of, graph.dim)
    per_link = partial(per_candidate, size=len(source), names=names, each="candidate link")
    sigma = scale(label, per_link(label, sigma))
    signs = _signs(f"sign of {name!r}", sign, per_link, len(source))

    for dim, labels in (leading_dims | {gene_dim: genes}).items():
        add_dimension(dim, labels)
    notes = _notes(full_name, graph, gene, gene_dim)
    write_record(LinkEffectsBlock.record(full_name, graph, gene_dim, genes, gene, notes))
    if aligned.ndim == 2 and shape_of(aligned)[0] >= MIN_SAMPLES_TO_CORRELATE:
        record_draws(name, "activity", aligned, dims=[*leading_dims, graph.source_dim])

    sizes, slot = _coefficients(name, sigma, signs, graph.dim)
    factor = np.where(signs == 0, 1.0, signs)
    if isinstance(sigma, Constant) and not sigma.data.all():
        factor *= sigma.data > 0
    effects = transmit(links, sizes, aligned, slot, factor, source, gene, len(genes))
    return pm.Deterministic(name, effects, dims=(*leading_dims, gene_dim))


def _graph_of(name: str, links: Any) -> GraphBlock:
    block = recorded_block(links.name) if isinstance(links, Variable) and links.name else None
    if not isinstance(block, GraphBlock) or not block.directed:
        raise TypeError(
            f"links of {name!r} must be the variable that ppc.Links returned in this model, or "
            f"ppc.Edges on a directed network, but is {links!r}."
        )
    return block


def _require_sources_last(name: str, activity: Any, sources: list[str]) -> None:
    if getattr(activity, "ndim", 0) < 2 or set(sources) <= _labelled_last(activity):
        return
    if set(sources) <= _labelled_last(activity.T):
        raise ValueError(
            f"activity of {name!r} has its sources first, but must be over (..., source). "
            "Transpose it with .T."
        )


def _labelled_last(value: Any) -> set[str]:
    labels = last_labels(value)
    return set() if labels is None else set(labels)


def _signs(label: str, sign: Any, per_link: Callable, size: int) -> np.ndarray:
    if isinstance(sign, str):
        raise TypeError(f"{label} must be the column itself, as in sign=layers[{sign!r}].")
    tensor = per_link(label, 0 if sign is None else sign)
    if not isinstance(tensor, Constant):
        raise TypeError(f"{label} must be fixed numbers. Give 0 where the sign is uncertain.")
    expected = "1, -1, or 0 where unknown (np.sign turns weights into signs)"
    require(label, tensor, lambda x: np.isin(x, (1, 0, -1)) | np.isnan(x), expected)
    return np.broadcast_to(np.nan_to_num(tensor.data), size)


def _leading_dims(
    name: str, activity: Any, aligned: TensorVariable, given: list[str]
) -> dict[str, Any]:
    """The labels, or the length, of each dimension of the activity but its last."""
    model, shape = pm.modelcontext(None), shape_of(aligned)[:-1]
    own: list[Any] = [None] * len(shape)
    labels: list[Any] = list(shape)
    if isinstance(activity, Variable):
        for at, axis in enumerate(axes_of(activity)[:-1]):
            own[at] = next((dim for dim in axis.source_dims if labels_of(dim) == axis.labels), None)
            if given[at:] and given[at] in model.coords and own[at] != given[at]:
                wanted = labels_of(given[at])
                found = axis.labels_to_match(wanted, f"activity of {name!r}", given[at])
                labels[at] = labels[at] if found is None else found
    elif isinstance(activity, pd.DataFrame):
        own, labels = [activity.index.name], [activity.index]
    elif isinstance(activity, xr.DataArray):
        own, labels = list(activity.dims[:-1]), [activity[dim].values for dim in activity.dims[:-1]]
    if given and len(given) != len(shape):
        raise ValueError(
            f"dims of {name!r} has {len(given) + 1} names, but its result has {len(shape) + 1} "
            "dimensions: those of the activity, with genes in place of sources."
        )
    names = given or [dim or f"{model.name_for(name)}_dim_{axis}" for axis, dim in enumerate(own)]
    for dim, length, values in zip(names, shape, labels, strict=True):
        if dim in model.coords:
            _require_same_dimension(name, dim, length, values)
    return dict(zip(names, labels, strict=True))


def _require_same_dimension(name: str, dim: str, length: int, labels: Any) -> None:
    model = pm.modelcontext(None)
    known = model.coords[dim]
    named = known is not None and np.ndim(labels) and list(labels) != list(range(length))
    if length != model.dim_lengths[dim].eval(mode="FAST_COMPILE") or (
        named and tuple(labels) != known
    ):
        raise ValueError(
            f"The activity of {name!r} does not line up with the model's {dim!r} dimension. Give "
            "it the same entries, in the same order."
        )


def _coefficients(
    name: str, sigma: TensorVariable, signs: np.ndarray, dim: str
) -> tuple[list[TensorVariable], np.ndarray]:
    """Magnitudes and unsigned coefficients, and each candidate's place in the one that has it."""
    model = pm.modelcontext(None)
    labels = model.coords[dim]
    if isinstance(sigma, Constant):
        # A normal with no spread has no density; such links are multiplied by 0 instead.
        sigma = pt.constant(np.where(sigma.data > 0, sigma.data, 1.0))
    vectors, slot, used = [], np.empty(len(signs), int), 0
    for part, family, chosen in (
        ("magnitude", pm.HalfNormal, np.flatnonzero(signs != 0)),
        ("unsigned", pm.Normal, np.flatnonzero(signs == 0)),
    ):
        slot[chosen] = used + np.arange(len(chosen))
        used += len(chosen)
        if not len(chosen):
            vectors.append(pt.constant(np.zeros(0)))
            continue
        along = dim if len(chosen) == len(signs) else model.name_for(f"{name}_{part}_link")
        add_dimension(along, len(chosen) if labels is None else [labels[at] for at in chosen])
        vectors.append(
            family(f"{name}_{part}", sigma=sigma[chosen] if sigma.ndim else sigma, dims=along)
        )
    return vectors, slot


def _notes(name: str, links: GraphBlock, gene: np.ndarray, gene_dim: str) -> list[str]:
    notes = []
    if outside := int((gene < 0).sum()):
        notes.append(
            f"{outside:,} of {len(gene):,} candidate links end outside {gene_dim!r}: they count as "
            f"links, but add nothing to {name}."
        )
    if links.background:
        notes.append(f"Background links count as links, but add nothing to {name}.")
    return notes
