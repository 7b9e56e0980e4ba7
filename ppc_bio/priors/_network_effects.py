"""Gaussian gene effects that are smooth over a network."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pytensor.tensor import TensorVariable
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from .._batch_op import NormalSource
from .._internals import constant_fold
from .._kernel import kernel
from .._recording import add_dimension, records_call, write_record
from ..blocks import BlockRecord, NetworkEffectsBlock
from ..knowledge import Network
from ._arguments import require, scalar
from ._batch_ops import draws_first
from ._blocks import gene_labels, per_gene, require_knowledge
from ._neighbours import linked_pairs, neighbours
from ._random_vector import RandomVector, shape_of_draw
from ._smoothing import draw_smooth

MAX_COMPONENT_WITH_RANDOM_RHO = 12_000


class NetworkNormalRV(RandomVector):
    """Parameters: a scale per node, ρ, and the lists of neighbours."""

    name = "network_effects"
    signature = "(n),(),(m),(e)->(n)"
    dtype = "float64"
    _print_name = ("NetworkEffects", "\\operatorname{NetworkEffects}")
    printed_parameters = ("sigma", "rho")

    @staticmethod
    @kernel()
    def draw_one(
        rng: np.random.Generator,
        sigma: np.ndarray,
        rho: float,
        starts: np.ndarray,
        others: np.ndarray,
    ) -> np.ndarray:
        rhos = np.full(1, rho if np.all(sigma > 0) else np.nan, np.float64)
        return sigma * draw_smooth(rng, np.empty((1, 0)), rhos, starts.copy(), others.copy())[0]

    def draw_batch(self, inputs: list, batched: list[bool], size: int, rng: Any) -> list:
        return self._draw(inputs, batched, rng, np.empty((size, 0)))

    def map_normals(
        self, inputs: list, batched: list[bool], size: int, normals: NormalSource
    ) -> list:
        nodes, edges = len(inputs[4]) - 1, len(inputs[5]) // 2
        unused = np.random.default_rng(0)
        return self._draw(inputs, batched, unused, normals.standard_normal((size, nodes + edges)))

    @staticmethod
    def _draw(inputs: list, batched: list[bool], rng: Any, z: np.ndarray) -> list:
        size = len(z)
        sigma, rho = (draws_first(inputs[at], batched[at]) for at in (2, 3))
        bad_sigma = np.broadcast_to(~(sigma > 0).all(axis=1), size)
        bad_rho = np.broadcast_to(~((rho >= 0) & (rho < 1)), size)
        effects = draw_smooth(rng, z, np.where(bad_sigma, np.nan, rho), *inputs[4:])
        effects *= sigma
        return [None, effects, [(bad_sigma, "sigma not above 0"), (bad_rho, "rho outside [0, 1)")]]


class NetworkNormal(pm.distributions.Continuous):
    rv_op = NetworkNormalRV()

    def support_point(rv: TensorVariable, *parameters: TensorVariable) -> TensorVariable:
        return pt.zeros(shape_of_draw(rv))

    def logp(
        value: TensorVariable, sigma: TensorVariable, rho: TensorVariable, *graph: Any
    ) -> TensorVariable:
        first, second = linked_pairs(*graph)
        nodes = np.size(constant_fold(graph[:1])[0]) - 1
        degree = np.maximum(np.bincount(np.concatenate([first, second]), minlength=nodes), 1)
        standard = value / sigma
        together = (standard[..., first] * standard[..., second]).sum(axis=-1)
        energy = (degree * standard**2).sum(axis=-1) - 2 * rho * together
        weights = (degree[first] * degree[second]) ** -0.5
        one_way = sparse.csr_array((weights, (first, second)), shape=(nodes, nodes))
        log_det = np.log(degree / (2 * np.pi)).sum() + _log_determinant(one_way + one_way.T, rho)
        total = (log_det - energy) / 2 - pt.log(sigma).sum(axis=-1)
        return check_parameters(total, sigma > 0, rho >= 0, rho < 1, msg="sigma > 0, 0 <= rho < 1")


def _log_determinant(scaled: sparse.csr_array, rho: TensorVariable) -> Any:
    """log |I - ρS|: by factorising if ρ is fixed, and else from the eigenvalues of S."""
    (fixed,) = constant_fold([rho], raise_not_constant=False)
    if isinstance(fixed, np.ndarray | np.number) and fixed.size == 1 and 0 <= fixed.item() < 1:
        system = sparse.csc_array(sparse.eye_array(scaled.shape[0]) - fixed.item() * scaled)
        factors = splu(system, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        return np.log(factors.U.diagonal()).sum()
    _, component = connected_components(scaled, directed=False)
    sizes = np.bincount(component)
    if sizes.max() > MAX_COMPONENT_WITH_RANDOM_RHO:
        raise ValueError(
            f"Fitting NetworkEffects with a random rho needs the eigenvalues of a component of "
            f"{sizes.max():,} genes, and the limit is {MAX_COMPONENT_WITH_RANDOM_RHO:,}. Fix rho, "
            "or restrict the network. Prior draws are not affected."
        )
    groups = np.split(np.argsort(component), np.cumsum(sizes)[:-1])
    spectra = [np.linalg.eigvalsh(scaled[g][:, g].toarray()) for g in groups if len(g) > 1]
    return pt.log1p(-rho[..., None] * np.concatenate([[0.0], *spectra]).clip(-1, 1)).sum(axis=-1)


@records_call
def NetworkEffects(
    name: str, network: Network, sigma: Any = 1.0, rho: Any = 0.9, *, dims: str = "gene"
) -> TensorVariable:
    """Gaussian effects in which each gene is pulled towards the mean of its neighbours.

    Given the others, a gene with d neighbours has mean `rho` times theirs and variance sigma² / d.
    This is the density of `pm.CAR(alpha=rho, tau=1 / sigma**2)`, extended so that a gene with no
    neighbour has standard deviation `sigma`.

    Parameters
    ----------
    name : str
    network : Network
    sigma : float, vector over genes, or random variable
    rho : float or random variable
        From 0, for independent genes, up to but not including 1.
    dims : str
        The gene dimension. If the model has it, the network is matched to its labels.

    Examples
    --------
    >>> import pandas as pd, pymc as pm, ppc_bio as ppc
    >>> net = ppc.Network(pd.DataFrame({"source": ["A", "B"], "target": ["B", "C"]}))
    >>> with pm.Model() as model:
    ...     smooth = ppc.NetworkEffects("smooth", net, sigma=0.5, rho=0.9)
    >>> model.coords["gene"]
    ('A', 'B', 'C')
    """
    require_knowledge("NetworkEffects", network, Network)
    genes = gene_labels(dims, network.nodes)
    adjacency, notes = neighbours(network, genes, dims)
    label = f"sigma of {name!r}"
    sigma = per_gene(label, sigma, genes, network.nodes)
    require(label, sigma, lambda x: np.isfinite(x) & (x > 0), "a standard deviation above 0")
    label = f"rho of {name!r}"
    rho = require(label, scalar(label, rho), lambda x: (x >= 0) & (x < 1), "at least 0 and below 1")

    add_dimension(dims, genes)
    full_name = pm.modelcontext(None).name_for(name)
    write_record(
        BlockRecord(NetworkEffectsBlock(name=full_name, notes=tuple(notes), gene_dim=dims))
    )
    scales = sigma if sigma.ndim else pt.full(len(genes), sigma)
    graph = map(pt.constant, (adjacency.indptr, adjacency.indices))
    return NetworkNormal(name, [scales, rho, *graph], dims=dims)
