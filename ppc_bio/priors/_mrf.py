"""Gene selection that follows a network."""

from numbers import Integral
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pytensor.tensor import TensorVariable
from scipy.special import ndtr

from .._arrays import per_draw_any
from .._batch_op import NormalSource
from .._kernel import kernel
from .._recording import record_draws, records_call, write_record
from ..blocks import BlockRecord, SelectionBlock
from ..blocks._indicator_codes import INVALID, INVALID_FIELD, UNDECIDED, UNMET_CHAINS
from ..blocks._sparse_product import for_kernel
from ..knowledge import Network
from ._arguments import is_random, require
from ._batch_ops import BatchedGraph, draws_first
from ._blocks import require_knowledge
from ._coupling import draw_fields
from ._gene_axes import Dims, GeneAxes
from ._neighbours import edge_weights, linked_pairs, neighbour_lists, neighbours, weighted_products
from ._random_vector import BinaryVectorRV, Rows, shape_of_draw

# By default a draw may take this many node updates, but never fewer sweeps than the minimum.
DEFAULT_UPDATES = 500_000
MIN_DEFAULT_SWEEPS = 128
# In the map from normals, the last sweeps have a normal for each gene. They decide most of a draw.
MAPPED_SWEEPS = 4


class MarkovFieldRV(BinaryVectorRV):
    """Parameters: logits, coupling, the lists of neighbours, and the limit on sweeps."""

    name = "mrf"
    signature = "(n),(),(m),(e),(e),()->(n)"
    # Draws near a tipping point are slow, so batches stay small enough to share out and stop.
    batch_limit = 1000
    _print_name = ("MRF", "\\operatorname{MRF}")
    printed_parameters = ("logit_p", "coupling")

    @staticmethod
    @kernel()
    def draw_one(
        rng: np.random.Generator,
        logit_p: np.ndarray,
        coupling: float,
        starts: np.ndarray,
        neighbours: np.ndarray,
        weights: np.ndarray,
        max_sweeps: int,
    ) -> np.ndarray:
        logits = logit_p.astype(np.float64).reshape(1, -1)
        strength = np.full(1, coupling, np.float64)
        seeds = (rng.random(1) * 2.0**53).astype(np.uint64)
        graph = starts.copy(), neighbours.copy(), weights.copy()
        return draw_fields(seeds, np.empty((1, 0, 0)), logits, strength, *graph, max_sweeps)[0]

    def draw_batch(self, inputs: list, batched: list[bool], size: int, rng: Any) -> list:
        rows = self.rows_of(inputs, batched, size)
        seeds = (rng.random(rows.size) * 2.0**53).astype(np.uint64)
        return self._draw(rows, seeds, np.empty((rows.size, 0, 0)))

    def map_normals(
        self, inputs: list, batched: list[bool], size: int, normals: NormalSource
    ) -> list:
        rows, last = self.rows_of(inputs, batched, size), (MAPPED_SWEEPS, inputs[2].shape[-1])
        z = normals.standard_normal((*rows.shape, *last)).reshape(rows.size, *last)
        seeds = np.column_stack([normals.seeds(size) for _ in range(rows.size // size)]).ravel()
        # A uniform of exactly 1 would turn off a gene that is certain to be on.
        return self._draw(rows, seeds, ndtr(-z).clip(max=1 - 2.0**-53))

    @staticmethod
    def _draw(rows: Rows, *noise: np.ndarray) -> list:
        logits, coupling = map(for_kernel, rows.parameters[:2])
        *graph, limit = (part[0] for part in rows.parameters[2:])
        states = draw_fields(*noise, logits, coupling, *graph, int(limit))
        return [None, states.reshape(*rows.shape, -1)]


class MarkovField(pm.Discrete):
    rv_op = MarkovFieldRV()

    def support_point(rv: TensorVariable, *parameters: TensorVariable) -> TensorVariable:
        return pt.zeros(shape_of_draw(rv), rv.dtype) + (parameters[-6] > 0)

    def logp(
        value: TensorVariable, logit_p: TensorVariable, coupling: TensorVariable, *graph: Any
    ) -> TensorVariable:
        """Up to a constant."""
        if is_random(logit_p) or is_random(coupling):
            raise ValueError(
                "An MRF cannot be fitted while its logit_p or coupling is random: its density has "
                "a normaliser that depends on them and cannot be computed. Fix them with numbers "
                "or pm.do. Prior draws are not affected."
            )
        # As independent indicators, which differs by a constant and allows infinite logits.
        alone = -pt.softplus(pt.switch(pt.eq(value, 1), -logit_p, logit_p))
        alone = pt.switch((value < 0) | (value > 1), -np.inf, alone)
        together = weighted_products(value, *linked_pairs(*graph[:3]))
        total = alone.sum(axis=-1) + coupling * together
        return check_parameters(total, coupling >= 0, msg="coupling >= 0")


class DecodeStates(BatchedGraph):
    """A field's state as floats, with NaN where it has none, and the reason for that."""

    def draw_batch(self, inputs: list, batched: list[bool], size: int, rng: Any) -> list:
        state = draws_first(inputs[0], batched[0])
        reasons = ((INVALID, INVALID_FIELD), (UNDECIDED, UNMET_CHAINS))
        failures = [(per_draw_any(state == code), reason) for code, reason in reasons]
        return [np.where(state < 0, np.nan, state), failures]


@records_call
def MRF(
    name: str,
    network: Network,
    logit_p: Any,
    coupling: Any,
    *,
    weights: Any = None,
    max_sweeps: int | None = None,
    dims: Dims = "gene",
) -> TensorVariable:
    """Indicators γ with log p = Σ logit_p γᵢ + coupling Σ wᵢⱼγᵢγⱼ, each undirected edge once.

    Draws are exact. Near a tipping point one may not finish within `max_sweeps`: the genes left
    undecided are then NaN, the draw is reported as failed, and checks use its bounds. The free
    variable is `<name>_state`, which is negative where the result is NaN.

    Parameters
    ----------
    name : str
    network : Network
    logit_p : float, vector over genes, or random variable
        The logit of selecting a gene with no selected neighbour.
    coupling : float or random variable
        What each selected neighbour adds to that logit. It may not be negative.
    weights : str or vector over edges, optional
        The weights w, or the column that holds them, such as "score". By default they are 1.
    max_sweeps : int, optional
        The work limit for a draw, in updates of every gene. The default is 500,000 ÷ genes, and
        at least 128.
    dims : str or tuple of str
        The gene dimension, or all the dimensions of the result, with the genes last. If the model
        has the genes, the network is matched to their labels. Each entry of the other dimensions
        has a field of its own, and may have its own `logit_p` and `coupling`.

    Examples
    --------
    >>> import pandas as pd, pymc as pm, ppc_bio as ppc
    >>> net = ppc.Network(pd.DataFrame({"source": ["A", "B"], "target": ["B", "C"]}))
    >>> with pm.Model() as model:
    ...     active = ppc.MRF("active", net, logit_p=-3, coupling=0.2)
    >>> model.coords["gene"]
    ('A', 'B', 'C')
    """
    require_knowledge("MRF", network, Network)
    axes = GeneAxes.of(name, dims, network.nodes)
    genes, weights = axes.genes, edge_weights(name, network, weights)
    adjacency, notes = neighbours(network, weights, genes, axes.gene_dim)
    label = f"logit_p of {name!r}"
    logit_p = require(label, axes.per_gene(label, logit_p), lambda x: x == x, "a number")
    label = f"coupling of {name!r}"
    expected = "0 or more, as exact draws need neighbours that attract"
    coupling = require(
        label, axes.per_field(label, coupling), lambda x: np.isfinite(x) & (x >= 0), expected
    )
    if max_sweeps is None:
        max_sweeps = max(MIN_DEFAULT_SWEEPS, DEFAULT_UPDATES // len(genes))
    if not isinstance(max_sweeps, Integral) or max_sweeps < 1:
        raise ValueError(
            f"max_sweeps of {name!r} must be a whole number above 0, but is {max_sweeps!r}."
        )

    axes.add_to_model()
    full_name = pm.modelcontext(None).name_for(name)
    block = SelectionBlock(
        name=full_name,
        notes=tuple(notes),
        gene_dim=axes.gene_dim,
        codes=f"{full_name}_state",
        max_sweeps=int(max_sweeps),
    )
    write_record(BlockRecord(block))
    graph = *neighbour_lists(adjacency), pt.constant(np.int64(max_sweeps))
    state = MarkovField(
        f"{name}_state", [axes.for_each_gene(logit_p), coupling, *graph], dims=axes.dims
    )
    code = state.type()
    undecided_as_nan = DecodeStates(
        [code], [pt.switch(code < 0, np.nan, code).astype(float)], inline=True
    )
    # Chains that cross mark a draw with invalid inputs.
    record_draws(name, "lower", pt.eq(state, 1) | pt.eq(state, INVALID), dims=axes.dims)
    record_draws(name, "upper", pt.eq(state, 1) | pt.eq(state, UNDECIDED), dims=axes.dims)
    return pm.Deterministic(name, undecided_as_nan(state), dims=axes.dims)
