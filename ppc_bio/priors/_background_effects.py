"""The effects of background links that are too many to have a variable each."""

import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from .._arrays import draws_with_nan
from .._batch_op import NormalSource
from .._internals import normalize_rng_param
from .._kernel import kernel
from .._seeded_uniform import uniform_at
from ..blocks import GraphBlock
from ..blocks._sparse_product import for_kernel
from ..blocks.graph._seeded_pairs import seeded_pairs
from ..blocks.graph._unlisted import listed_rows
from ._batch_ops import draws_first
from ._link_table import LinkTable
from ._random_vector import RandomVector, shape_of_draw

MAX_FITTED_BACKGROUND = 10_000


class BackgroundEffectsRV(RandomVector):
    """Parameters: sigma, the activity, a block's background and its links, and targets' genes."""

    name = "background_effects"
    dtype = "float64"
    _print_name = ("BackgroundEffects", "\\operatorname{BackgroundEffects}")
    printed_parameters = ("sigma", "activity", "background_p")

    @classmethod
    def of(
        cls, sigma: Any, activity: Any, *others: Any, size: Any = None, rng: Any = None
    ) -> TensorVariable:
        leading = "".join(f"l{axis}," for axis in range(activity.ndim - 1))
        op = cls(signature=f"(),({leading}s),(),(),(a),(b),(m),(e),(),(t),(g)->({leading}g)")
        options = {"size": size, "rng": normalize_rng_param(rng), "return_next_rng": True}
        return op(sigma, activity, *others, **options)[1]

    @staticmethod
    @kernel()
    def draw_one(
        rng: np.random.Generator,
        sigma: float,
        activity: np.ndarray,
        p: float,
        seed: float,
        source_propensity: np.ndarray,
        target_propensity: np.ndarray,
        starts: np.ndarray,
        listed: np.ndarray,
        offset: int,
        gene_of_target: np.ndarray,
        genes: np.ndarray,
    ) -> np.ndarray:
        effects = _effects(
            (rng.random(1) * 2.0**53).astype(np.uint64),
            np.full(1, sigma, np.float64),
            activity.copy().reshape(1, -1, activity.shape[-1]),
            np.full(1, p, np.float64),
            np.full(1, seed, np.float64),
            source_propensity.astype(np.float64).reshape(1, len(source_propensity)),
            target_propensity.astype(np.float64).reshape(1, len(target_propensity)),
            (starts.copy(), listed.copy(), np.int64(offset), len(gene_of_target)),
            gene_of_target.copy(),
            len(genes),
        )
        return effects.reshape((*activity.shape[:-1], len(genes)))

    def draw_batch(self, inputs: list, batched: list[bool], size: int, rng: Any) -> list:
        return self._draw(inputs, batched, (rng.random(size) * 2.0**53).astype(np.uint64))

    def map_normals(
        self, inputs: list, batched: list[bool], size: int, normals: NormalSource
    ) -> list:
        return self._draw(inputs, batched, normals.seeds(size))

    @staticmethod
    def _draw(inputs: list, batched: list[bool], seeds: np.ndarray) -> list:
        sigma, activity, *links = (
            for_kernel(draws_first(inputs[at], batched[at])) for at in range(2, 8)
        )
        starts, listed, offset, gene_of_target, genes = map(np.array, inputs[8:])
        flat = activity.reshape(len(activity), -1, activity.shape[-1])
        graph = starts, listed, int(offset), len(gene_of_target)
        effects = _effects(seeds, sigma, flat, *links, graph, gene_of_target, len(genes))
        effects = effects.reshape(len(seeds), *activity.shape[1:-1], len(genes))
        return [None, effects, [(draws_with_nan(effects), "undefined background effect")]]


@kernel(nogil=True)
def _effects(
    seeds: np.ndarray,
    sigmas: np.ndarray,
    activity: np.ndarray,
    chances: np.ndarray,
    link_seeds: np.ndarray,
    source_propensity: np.ndarray,
    target_propensity: np.ndarray,
    graph: tuple,
    gene_of_target: np.ndarray,
    genes: int,
) -> np.ndarray:
    """Over (draw, sample, gene). Each parameter has a row for every draw, or one for all."""
    effects = np.full((len(seeds), activity.shape[1], genes), np.nan)
    for draw in range(len(seeds)):
        sigma, p = sigmas[draw % len(sigmas)], chances[draw % len(chances)]
        link_seed = link_seeds[draw % len(link_seeds)]
        outward = source_propensity[draw % len(source_propensity)]
        inward = target_propensity[draw % len(target_propensity)]
        if not (
            sigma >= 0 and 0 <= p <= 1 and np.isfinite(link_seed + outward.sum() + inward.sum())
        ):
            continue
        # With samples innermost, one link is a few vector instructions.
        levels = activity[draw % len(activity)].T.copy()
        totals = np.zeros((genes, levels.shape[1]))
        for source, target in seeded_pairs(link_seed, p, outward, inward, *graph):
            if gene_of_target[target] >= 0:
                # A pair keeps its coefficient whichever other links are drawn.
                at = 2 * (np.int64(source) * len(gene_of_target) + target)
                radius = math.sqrt(-2 * math.log(uniform_at(seeds[draw], at)))
                weight = sigma * radius * math.cos(2 * math.pi * uniform_at(seeds[draw], at + 1))
                into = totals[gene_of_target[target]]
                for sample in range(len(into)):
                    into[sample] += weight * levels[source, sample]
        effects[draw] = totals.T
    return effects


class BackgroundEffects(pm.distributions.Continuous):
    rv_type = BackgroundEffectsRV
    rv_op = BackgroundEffectsRV.of

    def support_point(rv: TensorVariable, *parameters: Any) -> TensorVariable:
        return pt.zeros(shape_of_draw(rv))

    def logp(value: TensorVariable, *parameters: Any) -> TensorVariable:
        raise ValueError(
            "LinkEffects cannot be fitted with a background of more than "
            f"{MAX_FITTED_BACKGROUND:,} unlisted pairs, as each would need an indicator. Restrict "
            "the layers, or list the likelier pairs as candidates and give background_sigma=0. "
            "Prior draws are not affected."
        )


def seeded_effects(
    name: str,
    links: GraphBlock,
    table: LinkTable,
    gene_of_target: np.ndarray,
    sigma: TensorVariable,
    activity: TensorVariable,
    dims: tuple[str, ...],
) -> TensorVariable:
    """What the links that a draw's seed stands for add to each gene."""
    model = pm.modelcontext(None)
    background = [model[links.part(part)] for part in ("background_p", "seed")]
    for end in ("source", "target"):
        propensity = links.part(f"{end}_propensity")
        background.append(model[propensity] if links.propensity else pt.constant(np.zeros(0)))
    shape = len(table.sources), len(table.targets)
    rows = listed_rows(table.source, table.target, shape, directed=True)
    offset, genes = shape[0] * links.two_layers, np.zeros(len(model.coords[dims[-1]]), np.int8)
    tables = map(pt.constant, (*rows, np.int64(offset), gene_of_target, genes))
    return BackgroundEffects(name, [sigma, activity, *background, *tables], dims=dims)
