"""A precision matrix whose zeros follow a network, for Gaussian graphical models."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.tensor import TensorVariable

from .._contract import is_part
from .._recording import add_dimension, recorded_block, records_call, write_record
from ..blocks import BlockRecord, EdgesBlock, PrecisionBlock
from ..blocks._block import as_text, checksums
from ..blocks._indicator_codes import INVALID
from ..knowledge import Network, check_overlap
from ._arguments import as_tensor, by_name, flag, positive
from ._gene_axes import Dims, GeneAxes, split_dims
from ._per_candidate import Pairs, per_candidate
from ._positive_definite import precision_matrix
from ._standardising import Scaled, without_funnel
from ._unlisted import explicit_background

# One matrix of this many nodes takes 200 MB, and some seconds to factorise.
MAX_NODES = 5000


@records_call
def Precision(
    name: str,
    edges: TensorVariable | Network,
    sigma: Any = 0.5,
    *,
    sd: Any = None,
    centered: bool = False,
    dims: Dims | None = None,
) -> TensorVariable:
    """A positive definite matrix that, off its diagonal, is non-zero exactly at the edges drawn.

    Each edge has a normal slope b, in `<name>_slope`. In a chain or a star, its ends have the
    correlation b / √(1 + b²). An edge between two nodes with many others tends to have less.

    Parameters
    ----------
    name : str
    edges : variable or Network
        What `Edges` returned, background edges included. Of a `Network`, every edge is on, and
        NUTS alone fits the model.
    sigma : float, vector over candidates, or random variable
        The standard deviation of a slope.
    sd : float, vector over nodes, or random variable, optional
        Each node's standard deviation, whatever its edges. By default `<name>_sd`, log-normal
        with mu 0 and sigma 0.5.
    centered : bool
        Whether samplers move in the slopes themselves, and not in their ratios to a random
        `sigma`. That suits a fixed network with many samples. The prior is the same.
    dims : str or tuple of str, default ("<name>_node", "<name>_partner")
        The dimension of the rows, or all the dimensions of the result, with rows and columns last.
        If the model has that of the rows, the network is matched to its labels.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> net = ppc.Network([("A", "B"), ("B", "C")])
    >>> with pm.Model() as model:
    ...     K = ppc.Precision("K", ppc.Edges("edges", net, p=0.7), sigma=0.5)
    ...     y = pm.MvNormal("y", 0, tau=K, dims="K_node")
    >>> model.coords["K_node"]
    ('A', 'B', 'C')
    """
    full_name, graph = pm.modelcontext(None).name_for(name), _Graph.of(name, edges)
    axes, partner_dim = _axes(name, dims, graph.nodes)
    nodes, dims = axes.genes, (*axes.dims, partner_dim)
    shape = (*map(len, axes.leading.values()), len(nodes), len(nodes))
    _require_room(name, shape, graph)
    check_overlap(graph.nodes, nodes, "the network's nodes", f"the model's {dims[-2]!r} coordinate")
    position = pd.Index(nodes).get_indexer(graph.nodes)
    sigma = _sigma(f"sigma of {name!r}", sigma, graph, axes)
    coordinates = without_funnel(sigma, flag(f"centered of {name!r}", centered), Scaled())
    if sd is not None:
        sd = positive(f"sd of {name!r}", axes.per_gene(f"sd of {name!r}", sd))

    for dim in dims[-2:]:
        add_dimension(dim, nodes)
    block = PrecisionBlock(
        name=full_name,
        notes=(*graph.notes, *_notes(full_name, position, len(nodes), axes.gene_dim)),
        checksums=checksums(dict.fromkeys(dims[-2:], nodes)),
        gene_dim=axes.gene_dim,
        partner_dim=partner_dim,
    )
    write_record(BlockRecord(block))
    slopes, on, ends = _candidates(name, graph, axes, sigma, coordinates)
    ends = position[ends]
    if len(inside := np.flatnonzero((ends >= 0).all(axis=0))) < ends.shape[1]:
        slopes, on, ends = slopes[..., inside], None if on is None else on[inside], ends[:, inside]
    if sd is None:
        sd = pm.LogNormal(f"{name}_sd", 0, 0.5, dims=axes.dims, shape=shape[:-1])
    return pm.Deterministic(name, precision_matrix(slopes, on, ends, sd, shape), dims=dims)


@dataclass(frozen=True)
class _Graph:
    """The listed candidates. If `Edges` draws them, `on` and `block` are what it made."""

    nodes: list[str]
    ends: np.ndarray
    notes: tuple[str, ...] = ()
    on: TensorVariable | None = None
    block: EdgesBlock | None = None

    @classmethod
    def of(cls, name: str, edges: Any) -> "_Graph":
        named = isinstance(edges, Variable) and edges.name
        source = recorded_block(edges.name) if named else edges
        if not isinstance(source, Network | EdgesBlock):
            raise TypeError(
                f"edges of {name!r} must be a ppc.Network, or the variable that ppc.Edges returned "
                f"in this model, but is {edges if named else type(edges).__name__}."
            )
        if source.directed:
            raise ValueError(
                f"{name!r} is symmetric, but its network is directed. Drop the directions with "
                "ppc.Network(net.edges, nodes=net.nodes)."
            )
        if isinstance(source, Network):
            ends = np.stack([source.source_index, source.target_index])
            return cls(source.nodes, ends, source.notes)
        model = pm.modelcontext(None)
        ends = np.stack([model[source.part(end)].get_value() for end in ("source", "target")])
        return cls(list(model.coords[source.node_dim]), ends, (), edges, source)

    @property
    def has_background(self) -> bool:
        pairs = len(self.nodes) * (len(self.nodes) - 1) // 2
        return bool(self.block and self.block.background) and self.ends.shape[1] < pairs

    def labels(self) -> np.ndarray:
        first, second = as_text(self.nodes)[self.ends]
        return first + "--" + second


def _axes(name: str, dims: Dims | None, nodes: list[str]) -> tuple[GeneAxes, str]:
    """The dimensions up to the rows, and that of the columns."""
    model = pm.modelcontext(None)
    if dims is None:
        _refuse_other_order(name, nodes)
    leading, last = split_dims(name, model.name_for(f"{name}_node") if dims is None else dims)
    rows, partner = (leading, last) if leading else (last, model.name_for(f"{name}_partner"))
    axes = GeneAxes.of(name, rows, nodes)
    if partner in model.coords and as_text(model.coords[partner] or ()).tolist() != axes.genes:
        raise ValueError(
            f"The last two dims of {name!r} are its rows and its columns, but {partner!r} does not "
            f"have the labels of {axes.gene_dim!r}. Give the columns a dimension of their own, as "
            "in dims=('cell_type', 'gene', 'partner')."
        )
    return axes, partner


def _refuse_other_order(name: str, nodes: list[str]) -> None:
    """`MvNormal` goes by position, so data along such a dimension would meet the wrong rows."""
    for dim, labels in pm.modelcontext(None).coords.items():
        if labels is not None and len(labels) == len(nodes) and not is_part(dim):
            labels = as_text(labels).tolist()
            if labels != nodes and set(labels) == set(nodes):
                raise ValueError(
                    f"The model's {dim!r} dimension has the nodes of {name!r} in another order "
                    f"than the network. Pass dims={dim!r} to follow the model, or a new name to "
                    "follow the network."
                )


def _require_room(name: str, shape: tuple[int, ...], graph: _Graph) -> None:
    nodes = max(shape[-1], len(graph.nodes) * graph.has_background)
    matrices = int(np.prod(shape[:-2]))
    if matrices * nodes**2 > MAX_NODES**2:
        several = f", in each of {matrices:,} matrices" * (matrices > 1)
        raise ValueError(
            f"{name!r} is dense, and would cover {nodes:,} nodes{several}. The limit is the "
            f"{MAX_NODES**2:,} entries of {MAX_NODES:,} nodes. Keep the genes of interest with "
            "net.restrict(genes), or use ppc.NetworkEffects, which stays sparse."
        )


def _sigma(label: str, value: Any, graph: _Graph, axes: GeneAxes) -> TensorVariable:
    def by_candidate(value: Any) -> TensorVariable:
        if not isinstance(value, dict) and as_tensor(label, value).ndim > 1:
            return by_name(label, value, list(graph.labels()), "candidate")
        pairs = Pairs(graph.nodes, graph.nodes, graph.ends[0], graph.ends[1], directed=False)
        return per_candidate(label, value, pairs, "candidate")

    sigma = axes.along(label, value, by_candidate, "candidate")
    if graph.has_background and sigma.ndim and not sigma.type.broadcastable[-1]:
        raise ValueError(
            f"{label} has a value for each listed candidate, and so none for the background "
            "edges. Give one number."
        )
    return positive(label, sigma)


def _candidates(
    name: str, graph: _Graph, axes: GeneAxes, sigma: TensorVariable, coordinates: dict[str, Any]
) -> tuple[TensorVariable, TensorVariable | None, np.ndarray]:
    """The slope, the indicator and the ends of each pair that may be an edge."""
    model, listed, ends = pm.modelcontext(None), graph.ends.shape[1], graph.ends
    leading = tuple(map(len, axes.leading.values()))

    def normal(part: str, dim: str, size: int) -> TensorVariable:
        dims, shape = (*axes.leading, dim), (*leading, size)
        return pm.Normal(f"{name}_{part}", 0, sigma, dims=dims, shape=shape, **coordinates)

    dim = graph.block.dim if graph.block else model.name_for(f"{name}_edge")
    if not graph.block:
        add_dimension(dim, graph.labels() if listed else 0)
    slopes, on = normal("slope", dim, listed) if listed else pt.zeros((*leading, 0)), graph.on
    if graph.block and graph.has_background:
        indicators, *unlisted, dim = explicit_background(graph.block)
        more = normal("background_slope", dim, len(unlisted[0]))
        slopes, on = pt.concatenate([slopes, more], axis=-1), pt.concatenate([on, indicators])
        ends = np.hstack([ends, unlisted])
    if on is not None:
        on = pt.switch(pt.eq(on, INVALID), np.nan, on.astype(float))
    return slopes, on, ends


def _notes(name: str, position: np.ndarray, size: int, dim: str) -> list[str]:
    notes = []
    if outside := int((position < 0).sum()):
        notes.append(
            f"{outside:,} of the network's {len(position):,} nodes are not in {dim!r}, so {name} "
            "leaves them out, with their edges."
        )
    if absent := size - int((position >= 0).sum()):
        notes.append(f"{absent:,} of the {size:,} nodes of {name} are not in the network.")
    return notes
