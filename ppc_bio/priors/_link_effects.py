"""Effects that pass from one layer to another through links."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant
from pytensor.tensor import TensorVariable

from .._axes import shape_of
from .._recording import (
    add_dimension,
    record_annotation,
    record_draws,
    records_call,
    write_record,
)
from ..blocks import BlockRecord, LinkEffectsBlock
from ..blocks._block import as_text, checksums
from ..blocks._link_effects import PAIRS
from ..knowledge import CrossLayer, Network, check_overlap
from ._arguments import (
    as_tensor,
    by_name,
    flag,
    is_random,
    picked,
    probability,
    require,
    require_last,
    scalar,
    scale,
    with_last_axis,
)
from ._background_effects import MAX_FITTED_BACKGROUND, seeded_effects
from ._gene_axes import Dims, GeneAxes
from ._leading import leading_slots
from ._link_table import LinkTable, link_table
from ._per_candidate import Pairs, per_candidate
from ._signed_normal import NormalScore, Ramped, SignedNormal
from ._standardising import LogScaled, Scaled, without_funnel
from ._transmission import transmit
from ._unlisted import explicit_background

MIN_SAMPLES_TO_CORRELATE = 3
_NO_COEFFICIENTS = pt.constant(np.zeros(0))


@records_call
def LinkEffects(
    name: str,
    links: TensorVariable | CrossLayer | Network,
    activity: Any,
    sigma: Any = 1.0,
    sign: Any = None,
    *,
    sign_p: Any = None,
    background_sigma: Any = None,
    centered: bool = False,
    dims: Dims = "gene",
) -> TensorVariable:
    """For each gene, the sum over its links of a coefficient times the source's activity.

    A link of known sign has a half-normal coefficient with that sign, from `<name>_magnitude`.
    The others have a normal one, from `<name>_unsigned`. A gene with no link gets 0.

    Parameters
    ----------
    name : str
    links : CrossLayer or variable
        The links themselves, which are then all on, so that NUTS alone can fit the model; or the
        indicators that `Links` returned. A directed `Network`, or its `Edges`, will do too.
    activity : array or variable over (..., source)
        Matched to the sources by name if its last dimension has labels, and else in order.
    sigma : float, vector over candidates, or random variable
        The scale of the coefficients.
    sign : 1, -1, or a vector over candidates, optional
        0 or NaN where it is unknown, as it is by default.
    sign_p : float, vector over candidates, or random variable, default 1
        The probability that a listed sign is right. Where it is wrong, `<name>_magnitude` is
        negative.
    background_sigma : float or random variable, optional
        The scale of the normal coefficients of links from the background. By default it is
        `sigma`, or its root mean square. With 0 they carry no effect.
    centered : bool
        Whether samplers move in the coefficients themselves, which suits data that pin each one
        down. By default they move in the coefficients over `sigma`. The prior is the same.
    dims : str or tuple of str
        The gene dimension, or all the dimensions of the result, with the genes last.

    Examples
    --------
    >>> import pandas as pd, pymc as pm, ppc_bio as ppc
    >>> table = pd.DataFrame({"source": ["TF", "TF"], "target": ["g1", "g2"], "sign": [1, -1]})
    >>> layers = ppc.CrossLayer(table)
    >>> with pm.Model(coords={"donor": range(6), "regulator": layers.sources}) as model:
    ...     activity = pm.Normal("activity", dims=("donor", "regulator"))
    ...     effect = ppc.LinkEffects("effect", layers, activity, 0.5, layers["sign"], sign_p=0.8)
    >>> model.named_vars_to_dims["effect"]
    ('donor', 'gene')
    """
    table, label = link_table(name, links), f"activity of {name!r}"
    flag(f"centered of {name!r}", centered)
    require_last(label, activity, table.sources, "source")
    aligned = with_last_axis(by_name(label, activity, table.sources, "source"), len(table.sources))
    axes = GeneAxes.following(name, dims, table.targets, label, activity)
    where = f"the model's {axes.gene_dim!r} coordinate"
    check_overlap(table.targets, axes.genes, "the links' targets", where)
    gene_of_target = pd.Index(axes.genes).get_indexer(table.targets)
    gene = gene_of_target[table.target]

    per_link = partial(_per_link, table, axes)
    label = f"sigma of {name!r}"
    sigma = scale(label, per_link(label, sigma))
    signs = _signs(f"sign of {name!r}", sign, per_link, len(gene))
    sign_p = _sign_p(f"sign_p of {name!r}", sign_p, per_link, sign)
    background_sigma = _background_sigma(name, background_sigma, sigma, table)

    axes.add_to_model()
    write_record(_record(name, table, axes, gene_of_target, background_sigma is not None))
    if np.prod(shape_of(aligned)[:-1]) >= MIN_SAMPLES_TO_CORRELATE:
        record_draws(name, "activity", aligned, dims=[*axes.leading, table.source_dim])

    # With all links on, one that reaches no gene would only be one more dimension to sample.
    needed = gene >= 0 if table.graph is None else np.ones(len(gene), bool)
    factor = np.where(signs == 0, 1.0, signs)
    if isinstance(sigma, Constant):
        # A normal with no spread has no density; such links are multiplied by 0 instead.
        factor *= sigma.data > 0
        sigma = pt.constant(np.where(sigma.data > 0, sigma.data, 1.0))
    signed, unsigned = (np.flatnonzero(needed & kind) for kind in (signs != 0, signs == 0))
    slot = np.zeros(len(gene), int)
    slot[np.concatenate([signed, unsigned])] = np.arange(needed.sum())
    sizes = [_NO_COEFFICIENTS] * 2
    if len(signed):
        part, chance = f"{name}_magnitude", None if sign_p is None else picked(sign_p, signed)
        dim = _dimension(part, table, signed)
        sizes[0] = _magnitudes(part, picked(sigma, signed), chance, dim, centered)
    if len(unsigned):
        dim = _dimension(part := f"{name}_unsigned", table, unsigned)
        sizes[1] = _normal(part, picked(sigma, unsigned), dim, centered)
    on = None if table.graph is None else links
    effects = transmit(on, sizes, aligned, slot, factor, table.source, gene, len(axes.genes))
    if background_sigma is not None:
        effects += _background(
            name, table, gene_of_target, background_sigma, aligned, axes, centered
        )
    return pm.Deterministic(name, effects, dims=axes.dims)


def _per_link(table: LinkTable, axes: GeneAxes, label: str, value: Any) -> TensorVariable:
    value = pd.Series(value) if isinstance(value, dict) else value
    vector = as_tensor(label, value).ndim == 1
    if vector and (dim := leading_slots(label, value, axes.leading, last=True)[0].dim):
        raise ValueError(
            f"{label} varies over {dim!r}, but a link has one coefficient for all of that "
            "dimension. Give one number, or one for each link. Scale the activity instead."
        )
    pairs = Pairs(table.sources, table.targets, table.source, table.target, True, table.labels)
    return per_candidate(label, value, pairs, "candidate link")


def _signs(label: str, sign: Any, per_link: Callable, size: int) -> np.ndarray:
    if isinstance(sign, str):
        raise TypeError(f"{label} must be the column itself, as in sign=layers[{sign!r}].")
    tensor = per_link(label, 0 if sign is None else sign)
    if not isinstance(tensor, Constant):
        raise TypeError(f"{label} must be fixed numbers. Say how sure they are with sign_p.")
    expected = "1, -1, or 0 where unknown (np.sign turns weights into signs)"
    require(label, tensor, lambda x: np.isin(x, (1, 0, -1)) | np.isnan(x), expected)
    return np.broadcast_to(np.nan_to_num(tensor.data), size)


def _sign_p(label: str, sign_p: Any, per_link: Callable, sign: Any) -> TensorVariable | None:
    """None where every sign is certain."""
    if sign_p is None:
        return None
    if sign is None:
        raise ValueError(f"{label} says how sure the signs are. Give them: sign=layers['sign'].")
    chance = probability(label, per_link(label, sign_p))
    return None if isinstance(chance, Constant) and (chance.data == 1).all() else chance


def _background_sigma(
    name: str, given: Any, sigma: TensorVariable, table: LinkTable
) -> TensorVariable | None:
    """None where no background link carries an effect."""
    label = f"background_sigma of {name!r}"
    if given is not None:
        if table.graph is None or not table.graph.background:
            raise ValueError(f"{label} needs a background. Give ppc.Links a background_p.")
        sigma = scale(label, scalar(label, given))
    elif isinstance(sigma, Constant):
        sigma = pt.constant(np.sqrt(np.mean(sigma.data**2)))
    elif sigma.ndim:
        sigma = pt.sqrt((sigma**2).mean())
    silent = not table.unlisted or (isinstance(sigma, Constant) and sigma.data == 0)
    return None if silent else sigma


def _record(
    name: str, table: LinkTable, axes: GeneAxes, gene_of_target: np.ndarray, background: bool
) -> BlockRecord:
    name, graph = pm.modelcontext(None).name_for(name), table.graph
    gene, notes = gene_of_target[table.target], list(table.notes)
    if outside := int((gene < 0).sum()):
        fate = "are left out of" if graph is None else "count as links, but add nothing to"
        notes.append(
            f"{outside:,} of {len(gene):,} candidate links end outside {axes.gene_dim!r}: they "
            f"{fate} {name}."
        )
    if table.unlisted and not background:
        notes.append(f"Background links count as links, but add nothing to {name}.")
    coords: dict[str, Any] = {name + PAIRS: as_text(["linked", "unlinked"])}
    vectors = {"gene": (table.dim, gene), "is_linked": (name + PAIRS, np.array([1, 0]))}
    if graph is None:
        coords[table.source_dim] = table.sources
        coords[table.dim] = len(gene) if table.labels is None else table.labels
        vectors["source"] = (table.dim, table.source)
    elif background:
        vectors["target_gene"] = (graph.target_dim, gene_of_target)
    block = LinkEffectsBlock(
        name=name,
        notes=tuple(notes),
        checksums=checksums({axes.gene_dim: axes.genes}),
        gene_dim=axes.gene_dim,
        links="" if graph is None else graph.name,
    )
    return BlockRecord(block, coords, vectors)


def _dimension(name: str, table: LinkTable, chosen: np.ndarray) -> str:
    """That of the coefficients of some of the links, with their labels and annotations."""
    whole = len(chosen) == len(table.source)
    dim = table.dim if whole else pm.modelcontext(None).name_for(f"{name}_link")
    add_dimension(dim, len(chosen) if table.labels is None else [table.labels[at] for at in chosen])
    for label, values in table.annotations.items():
        record_annotation(dim, label, values[chosen])
    return dim


def _magnitudes(
    name: str, sigma: TensorVariable, sign_p: TensorVariable | None, dim: str, centered: bool
) -> TensorVariable:
    if sign_p is None:
        return pm.HalfNormal(name, sigma, dims=dim, **without_funnel(sigma, centered, LogScaled()))
    # A certain sign leaves one side of zero empty, which the centred form would step into.
    if centered and not is_random(sign_p):
        centered = not np.isin(sign_p.eval(mode="FAST_COMPILE"), (0, 1)).any()
    transform = Ramped() if centered else NormalScore()
    return SignedNormal(name, [sigma, sign_p], dims=dim, default_transform=transform)


def _normal(name: str, sigma: TensorVariable, dim: str, centered: bool) -> TensorVariable:
    return pm.Normal(name, 0, sigma, dims=dim, **without_funnel(sigma, centered, Scaled()))


def _background(
    name: str,
    table: LinkTable,
    gene_of_target: np.ndarray,
    sigma: TensorVariable,
    activity: TensorVariable,
    axes: GeneAxes,
    centered: bool,
) -> TensorVariable:
    """Few enough pairs get an indicator and a coefficient each, so that they can be fitted."""
    assert table.graph is not None
    if table.unlisted > MAX_FITTED_BACKGROUND:
        part = f"{name}_background_effect"
        return seeded_effects(part, table.graph, table, gene_of_target, sigma, activity, axes.dims)
    on, source, target, dim = explicit_background(table.graph)
    sizes = [_NO_COEFFICIENTS, _normal(f"{name}_background", sigma, dim, centered)]
    slot, factor, gene = np.arange(len(source)), np.ones(len(source)), gene_of_target[target]
    return transmit(on, sizes, activity, slot, factor, source, gene, len(axes.genes))
