"""Which candidate edges of a network, or links between two layers, are present."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant
from pytensor.tensor import TensorVariable
from scipy.special import expit

from .._recording import record_draws, records_call, write_record
from ..blocks import GraphBlock
from ..blocks._block import as_text
from ..blocks.graph._groups import MAX_GROUPS, Candidates, annotation_columns, column_groups
from ..blocks.graph._record import candidate_labels, graph_record
from ..knowledge import CrossLayer, Network
from ._arguments import per_name, probability, require, scalar
from ._blocks import require_knowledge
from ._indicators import Indicators
from ._levels import split_levels
from ._per_candidate import Pairs, per_candidate
from ._skipping import group_by_level, group_by_probability

type Propensities = tuple[TensorVariable, TensorVariable] | None


@records_call
def Edges(
    name: str,
    network: Network,
    p: Any = None,
    logit_p: Any = None,
    *,
    background_p: Any = None,
    propensity: Any = None,
    inclusion_by: str | None = None,
    dims: str | None = None,
) -> TensorVariable:
    """An indicator for each candidate edge, independent given the probabilities.

    Parameters
    ----------
    name : str
    network : Network
        Its rows are the candidates, and the denominator of the density.
    p, logit_p : float, vector over candidates, or random variable
        The probability of an edge, or its logit. Give one of them.
    background_p : float or random variable, optional
        Makes every unlisted pair a candidate too, with this probability. Such edges count in
        every summary, but are not in the returned vector.
    propensity : vector over nodes, optional
        Added to the logit of each pair, listed or not, once for each end. It makes hubs.
    inclusion_by : str, optional
        The column by which `<name>.inclusion` groups candidates. By default, the levels of
        probability, or else an annotation.
    dims : str, default "<name>_edge"
        The dimension of the candidates.

    Examples
    --------
    >>> import numpy as np, pandas as pd, pymc as pm, ppc_bio as ppc
    >>> table = pd.DataFrame({"source": ["A", "B"], "target": ["B", "C"], "known": [True, False]})
    >>> net = ppc.Network(table)
    >>> with pm.Model() as model:
    ...     edges = ppc.Edges("edges", net, p=np.where(net["known"], 0.8, 0.05))
    >>> model.coords["edges_edge"]
    ('A--B', 'B--C')
    """
    require_knowledge("Edges", network, Network)
    ends = None
    if propensity is not None:
        ends = (_propensity(name, "node", propensity, network.nodes),) * 2
    dim = dims or pm.modelcontext(None).name_for(f"{name}_edge")
    return _indicators(name, network, p, logit_p, background_p, ends, inclusion_by, dim)


@records_call
def Links(
    name: str,
    layers: CrossLayer,
    p: Any = None,
    logit_p: Any = None,
    *,
    background_p: Any = None,
    source_propensity: Any = None,
    target_propensity: Any = None,
    inclusion_by: str | None = None,
    dims: str | None = None,
) -> TensorVariable:
    """An indicator for each candidate link from one layer to another.

    Parameters
    ----------
    name : str
    layers : CrossLayer
        Its rows are the candidates, and the denominator of the density.
    p, logit_p, background_p, inclusion_by
        As for `Edges`.
    source_propensity, target_propensity : vector over that layer, optional
        Added to the logit of each of a node's links. They make master regulators and hotspots.
    dims : str, default "<name>_link"
        The dimension of the candidates.

    Examples
    --------
    >>> import pandas as pd, pymc as pm, ppc_bio as ppc
    >>> table = pd.DataFrame({"source": ["TF", "TF"], "target": ["g1", "g2"], "z": [1, 0]})
    >>> layers = ppc.CrossLayer(table)
    >>> with pm.Model() as model:
    ...     links = ppc.Links("links", layers, logit_p=-2 + 1.5 * layers["z"])
    >>> model.coords["links_link"]
    ('TF->g1', 'TF->g2')
    """
    require_knowledge("Links", layers, CrossLayer)
    ends = None
    if source_propensity is not None or target_propensity is not None:
        ends = (
            _propensity(name, "source", source_propensity, layers.sources),
            _propensity(name, "target", target_propensity, layers.targets),
        )
    dim = dims or pm.modelcontext(None).name_for(f"{name}_link")
    return _indicators(name, layers, p, logit_p, background_p, ends, inclusion_by, dim)


def _indicators(
    name: str,
    candidates: Candidates,
    p: Any,
    logit_p: Any,
    background_p: Any,
    ends: Propensities,
    inclusion_by: str | None,
    dim: str,
) -> TensorVariable:
    if background_p is not None:
        label = f"background_p of {name!r}"
        background_p = probability(label, scalar(label, background_p))
        if len(candidates) == 0 and p is None and logit_p is None:
            p = 0.0
    elif len(candidates) == 0:
        raise ValueError(f"{name!r} has no candidates. List some pairs, or give background_p.")
    _require_room(dim, candidates)
    pairs = Pairs.of(candidates, pm.modelcontext(None).coords.get(dim))
    stated = _stated(name, p, logit_p, pairs)
    levels, level = split_levels(stated, len(candidates))
    if logit_p is not None and isinstance(levels, Constant):
        levels = pt.constant(expit(levels.data))
    elif logit_p is not None:
        levels = pt.sigmoid(levels)

    record = graph_record(
        pm.modelcontext(None).name_for(name),
        candidates,
        dim,
        background=background_p is not None,
        groups=_groups(candidates, levels, level, inclusion_by),
        propensity=background_p is not None and ends is not None,
    )
    write_record(record)
    if background_p is not None:
        _record_background(record.block, background_p, ends)

    if ends is not None:
        shift = ends[0][candidates.source_index] + ends[1][candidates.target_index]
        levels, level = _shifted(stated, logit_p is not None, shift), np.arange(len(candidates))
    if isinstance(levels, Constant):
        return Indicators(name, levels, group_by_probability(level, levels.data), dims=dim)
    return Indicators(name, levels, group_by_level(level), dims=dim)


def _stated(name: str, p: Any, logit_p: Any, pairs: Pairs) -> TensorVariable:
    if (p is None) == (logit_p is None):
        raise ValueError(f"Give {name!r} exactly one of p and logit_p.")
    each = "distinct candidate (take annotations from the knowledge itself, as in net['score'])"
    if p is not None:
        label = f"p of {name!r}"
        return probability(label, per_candidate(label, p, pairs, each), ", or given as logit_p")
    label = f"logit_p of {name!r}"
    logit_p = per_candidate(label, logit_p, pairs, each)
    return require(label, logit_p, lambda x: x == x, "a number")


def _propensity(name: str, each: str, value: Any, names: list[str]) -> TensorVariable:
    label = f"propensity of {name!r}" if each == "node" else f"{each}_propensity of {name!r}"
    tensor = per_name(label, 0.0 if value is None else value, names, each)
    require(label, tensor, np.isfinite, "finite")
    return tensor if tensor.ndim else pt.full(len(names), tensor)


def _shifted(stated: TensorVariable, is_logit: bool, shift: TensorVariable) -> TensorVariable:
    return pt.sigmoid(shift + (stated if is_logit else pt.log(stated) - pt.log1p(-stated)))


def _require_room(dim: str, candidates: Candidates) -> None:
    """Refuse a dimension of the user's that cannot be these candidates."""
    model = pm.modelcontext(None)
    if dim not in model.coords:
        return
    if (length := int(model.dim_lengths[dim].eval(mode="FAST_COMPILE"))) != len(candidates):
        raise ValueError(
            f"The model's {dim!r} dimension has length {length:,}, but there are "
            f"{len(candidates):,} distinct candidates. Choose another name with dims=."
        )
    known, own = as_text(model.coords[dim] or ()), candidate_labels(candidates)
    if not set(known).isdisjoint(own) and not np.array_equal(known, own):
        raise ValueError(
            f"The model's {dim!r} dimension lists other candidates, or lists them in another "
            "order. Choose another name with dims=."
        )


def _groups(
    candidates: Candidates, levels: TensorVariable, level: np.ndarray, column: str | None
) -> tuple[np.ndarray, np.ndarray] | None:
    """The groups for inclusion: the levels of probability, named by an annotation if one fits."""
    if column is not None:
        return column_groups(column, pd.Series(candidates[column]))
    count = level.max(initial=0) + 1
    if count == 1:
        return None
    # With a level per candidate, any column of distinct values would seem to fit.
    if count <= MAX_GROUPS or count < len(level):
        for label, values in annotation_columns(candidates).items():
            if values.nunique() == count and (values.groupby(level).nunique() == 1).all():
                return column_groups(label, values)
    if isinstance(levels, Constant):
        return column_groups("p", pd.Series(levels.data[level]))
    return None


def _record_background(block: GraphBlock, background_p: TensorVariable, ends: Propensities) -> None:
    """A seed stands for a draw's background edges, which the summaries unfold from it."""
    record_draws(block.name, "seed", pm.Uniform.dist(0, 1), dims=())
    record_draws(block.name, "background_p", background_p, dims=())
    if ends is not None:
        record_draws(block.name, "source_propensity", ends[0], dims=[block.source_dim])
        record_draws(block.name, "target_propensity", ends[1], dims=[block.target_dim])
