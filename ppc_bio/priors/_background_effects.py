"""The effects of background links that are too many to have a variable each."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from .._arrays import draws_with_nan
from .._internals import normalize_rng_param
from .._kernel import kernel
from ..blocks import GraphBlock
from ..blocks._sparse_product import for_kernel
from ..blocks.graph._seeded_pairs import listed_rows, seeded_pairs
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
    @kernel(nogil=True)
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
        shape = (*activity.shape[:-1], len(genes))
        ends = source_propensity.astype(np.float64), target_propensity.astype(np.float64)
        if not (sigma >= 0 and 0 <= p <= 1 and np.isfinite(seed + ends[0].sum() + ends[1].sum())):
            return np.full(shape, np.nan)
        graph = starts.copy(), listed.copy(), np.int64(offset), len(gene_of_target)
        # With samples innermost, one link is a few vector instructions.
        levels = activity.copy().reshape(-1, activity.shape[-1]).T.copy()
        totals = np.zeros((len(genes), levels.shape[1]))
        for source, target in seeded_pairs(np.float64(seed), np.float64(p), *ends, *graph):
            if gene_of_target[target] >= 0:
                into, weight = totals[gene_of_target[target]], sigma * rng.standard_normal()
                for sample in range(len(into)):
                    into[sample] += weight * levels[source, sample]
        return totals.T.copy().reshape(shape)

    def draw_batch(self, inputs: list, batched: list[bool], size: int, rng: Any) -> list:
        varying = [for_kernel(draws_first(inputs[at], batched[at])) for at in range(2, 8)]
        fixed = [np.array(table)[()] for table in inputs[8:]]
        rows = ((values[draw % len(values)] for values in varying) for draw in range(size))
        effects = np.stack([self.draw_one(rng, *row, *fixed) for row in rows])
        return [None, effects, [(draws_with_nan(effects), "undefined background effect")]]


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
