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

from .._arrays import per_draw_any
from .._batch_op import NormalSource
from .._internals import constant_fold
from .._kernel import kernel
from .._recording import records_call, write_record
from ..blocks import BlockRecord, NetworkEffectsBlock
from ..knowledge import Network
from ._arguments import flag, require
from ._blocks import require_knowledge
from ._gene_axes import Dims, GeneAxes
from ._neighbours import edge_weights, linked_pairs, neighbour_lists, neighbours, weighted_products
from ._random_vector import RandomVector, Rows, shape_of_draw
from ._smoothing import draw_smooth
from ._standardising import Scaled, without_funnel

MAX_COMPONENT_WITH_RANDOM_RHO = 12_000


class NetworkNormalRV(RandomVector):
    """Parameters: a scale per node, ρ, and the lists of neighbours."""

    name = "network_effects"
    signature = "(n),(),(m),(e),(e)->(n)"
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
        weights: np.ndarray,
    ) -> np.ndarray:
        rhos = np.full(1, rho if np.all(sigma > 0) else np.nan, np.float64)
        graph = starts.copy(), others.copy(), weights.copy()
        return sigma * draw_smooth(rng, np.empty((1, 0)), rhos, *graph)[0]

    def draw_batch(self, inputs: list, batched: list[bool], size: int, rng: Any) -> list:
        rows = self.rows_of(inputs, batched, size)
        return self._draw(rows, rng, np.empty((rows.size, 0)))

    def map_normals(
        self, inputs: list, batched: list[bool], size: int, normals: NormalSource
    ) -> list:
        rows = self.rows_of(inputs, batched, size)
        nodes, edges = inputs[4].shape[-1] - 1, inputs[5].shape[-1] // 2
        z = normals.standard_normal((*rows.shape, nodes + edges))
        return self._draw(rows, np.random.default_rng(0), z.reshape(rows.size, -1))

    @staticmethod
    def _draw(rows: Rows, rng: Any, z: np.ndarray) -> list:
        sigma, rho, *graph = rows.parameters
        rho = np.resize(rho.astype(float), rows.size)
        bad_sigma = np.resize(~(sigma > 0).all(axis=1), rows.size)
        bad_rho = ~((rho >= 0) & (rho < 1))
        effects = draw_smooth(rng, z, np.where(bad_sigma, np.nan, rho), *(x[0] for x in graph))
        effects.reshape(-1, *sigma.shape)[:] *= sigma
        failures = [
            (per_draw_any(bad.reshape(rows.shape)), reason)
            for bad, reason in ((bad_sigma, "sigma not above 0"), (bad_rho, "rho outside [0, 1)"))
        ]
        return [None, effects.reshape(*rows.shape, -1), failures]


class NetworkNormal(pm.distributions.Continuous):
    rv_op = NetworkNormalRV()

    def support_point(rv: TensorVariable, *parameters: TensorVariable) -> TensorVariable:
        return pt.zeros(shape_of_draw(rv))

    def logp(
        value: TensorVariable, sigma: TensorVariable, rho: TensorVariable, *graph: Any
    ) -> TensorVariable:
        first, second, weights = linked_pairs(*graph)
        nodes = np.size(constant_fold(graph[:1])[0]) - 1
        degree = np.bincount(np.concatenate([first, second]), np.tile(weights, 2), nodes)
        degree = np.where(degree > 0, degree, 1.0)
        standard = value / sigma
        together = weighted_products(standard, first, second, weights)
        energy = (degree * standard**2).sum(axis=-1) - 2 * rho * together
        scaled = weights / np.sqrt(degree[first]) / np.sqrt(degree[second])
        one_way = sparse.csr_array((scaled, (first, second)), shape=(nodes, nodes))
        log_det = np.log(degree / (2 * np.pi)).sum() + _log_determinant(one_way + one_way.T, rho)
        total = (log_det - energy) / 2 - pt.log(sigma).sum(axis=-1)
        return check_parameters(total, sigma > 0, rho >= 0, rho < 1, msg="sigma > 0, 0 <= rho < 1")


def _log_determinant(scaled: sparse.csr_array, rho: TensorVariable) -> Any:
    """log |I - ρS|: by factorising if ρ is fixed, and else from the eigenvalues of S."""
    (fixed,) = constant_fold([rho], raise_not_constant=False)
    if isinstance(fixed, np.ndarray | np.number) and ((fixed >= 0) & (fixed < 1)).all():
        values, at = np.unique(fixed, return_inverse=True)
        return np.array([_factorised_log_determinant(scaled, value) for value in values])[at]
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


def _factorised_log_determinant(scaled: sparse.csr_array, rho: float) -> float:
    system = sparse.csc_array(sparse.eye_array(scaled.shape[0]) - rho * scaled)
    factors = splu(system, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    return np.log(factors.U.diagonal()).sum()


@records_call
def NetworkEffects(
    name: str,
    network: Network,
    sigma: Any = 1.0,
    rho: Any = 0.9,
    *,
    weights: Any = None,
    centered: bool = False,
    dims: Dims = "gene",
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
    weights : str or vector over edges, optional
        A weight for each edge, or the column that holds them, such as "score". The mean of the
        neighbours is then weighted, and d is the sum of their weights.
    centered : bool
        Whether samplers move in the effects themselves, which suits data that pin each gene down.
        By default they move in the effects over `sigma`. The prior is the same.
    dims : str or tuple of str
        The gene dimension, or all the dimensions of the result, with the genes last. If the model
        has the genes, the network is matched to their labels. Effects are independent along the
        other dimensions, over which `sigma` and `rho` may vary too.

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
    flag(f"centered of {name!r}", centered)
    axes, weights = GeneAxes.of(name, dims, network.nodes), edge_weights(name, network, weights)
    adjacency, notes = neighbours(network, weights, axes.genes, axes.gene_dim)
    label = f"sigma of {name!r}"
    sigma = axes.per_gene(label, sigma)
    require(label, sigma, lambda x: np.isfinite(x) & (x > 0), "a standard deviation above 0")
    label = f"rho of {name!r}"
    rho = axes.per_field(label, rho)
    require(label, rho, lambda x: (x >= 0) & (x < 1), "at least 0 and below 1")

    axes.add_to_model()
    full_name = pm.modelcontext(None).name_for(name)
    block = NetworkEffectsBlock(name=full_name, notes=tuple(notes), gene_dim=axes.gene_dim)
    write_record(BlockRecord(block))
    parameters = [axes.for_each_gene(sigma), rho, *neighbour_lists(adjacency)]
    options = without_funnel(sigma, centered, Scaled(at=2, ndim_supp=1))
    return NetworkNormal(name, parameters, dims=axes.dims, **options)
