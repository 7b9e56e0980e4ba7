"""The background of edges or links, as a variable that a model can build on and fit."""

import zlib
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from .._recording import add_dimension
from ..blocks import GraphBlock
from ..blocks._block import as_text
from ..blocks.graph._record import MAX_LABELLED_CANDIDATES
from ..blocks.graph._unlisted import UNLISTED, background_name, unlisted_pairs
from ._indicators import Indicators
from ._skipping import group_by_level


class Background(NamedTuple):
    """An indicator along `dim` for each unlisted pair, with the positions of its ends."""

    indicators: TensorVariable
    source: np.ndarray
    target: np.ndarray
    dim: str


def explicit_background(block: GraphBlock) -> Background:
    """`<name>_background`, which the summaries then count. All who ask get the same variable.

    It costs a value for each pair, so the caller limits their number, and needs at least one.
    """
    with pm.modelcontext(None).root as model:
        name, dim = background_name(block), block.part("unlisted_pair")
        sources, targets = (as_text(model.coords[x]) for x in (block.source_dim, block.target_dim))
        listed = (model[block.part(end)].get_value() for end in ("source", "target"))
        source, target = unlisted_pairs(block, (len(sources), len(targets)), *listed)
        # Fitted values must not be given to other pairs. Labels tell, or else a checksum does.
        labels: np.ndarray | int = len(source)
        if len(source) <= MAX_LABELLED_CANDIDATES:
            labels = sources[source] + ("->" if block.directed else "--") + targets[target]
        else:
            names = ascii([*sources, *targets]).encode()
            dim += f"_{zlib.crc32(names + source.tobytes() + target.tobytes()):08x}"
        if block.part(UNLISTED) not in model.named_vars:
            p, level = model[block.part("background_p")], np.zeros(len(source), int)
            if block.propensity:
                shift = model[block.part("source_propensity")][source]
                shift += model[block.part("target_propensity")][target]
                p, level = pt.sigmoid(pm.math.logit(p) + shift), np.arange(len(source))
            add_dimension(dim, labels)
            pm.Data(block.part(UNLISTED), len(source))
            Indicators(name, pt.atleast_1d(p), group_by_level(level), dims=dim)
        return Background(model[name], source, target, dim)
