"""A vector of Bernoulli variables that share a few levels of probability."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pytensor.tensor import TensorVariable
from scipy import sparse
from scipy.special import ndtri

from .._batch_op import NormalSource
from .._kernel import kernel
from ..blocks._indicator_codes import INVALID, INVALID_PROBABILITY
from ._batch_ops import draws_first
from ._random_vector import BinaryVectorRV, shape_of_draw
from ._skipping import Grouping, draw_indicators


class IndicatorsRV(BinaryVectorRV):
    """Parameters: the probability of each level, and the fields of a `Grouping`."""

    name = "indicators"
    signature = "(l),(n),(n),(g)->(n)"
    _print_name = ("Bernoulli", "\\operatorname{Bernoulli}")

    @staticmethod
    def printed_arguments(p: Any, level: Any, *_: Any) -> dict[str, Any]:
        """A report shows the probability of each indicator, not of each level."""
        return {"p": p if p.ndim == 0 else p[0] if p.type.shape == (1,) else p[level]}

    @staticmethod
    @kernel()
    def draw_one(
        rng: np.random.Generator, p: np.ndarray, level: np.ndarray, _order: Any, _starts: Any
    ) -> np.ndarray:
        drawn = np.full(len(level), INVALID)
        if np.all((p >= 0) & (p <= 1)):
            for index in range(len(level)):
                drawn[index] = rng.random() < p[level[index]]
        return drawn

    def draw_batch(self, inputs: list, batched: list[bool], size: int, rng: Any) -> list:
        p = draws_first(inputs[2], batched[2])
        drawn = draw_indicators(rng, p, Grouping(*inputs[3:]), size)
        return [None, drawn, [(_invalid(p, size), INVALID_PROBABILITY)]]

    def map_normals(
        self, inputs: list, batched: list[bool], size: int, normals: NormalSource
    ) -> list:
        p, level = draws_first(inputs[2], batched[2]), inputs[3]
        on = normals.standard_normal((size, len(level))) > -ndtri(p)[:, level]
        invalid = _invalid(p, size)
        if invalid.any():
            drawn = sparse.csr_array(np.where(invalid[:, None], np.nan, on))
        else:
            drawn = sparse.csr_array(on).astype(np.int64)
        return [None, drawn, [(invalid, INVALID_PROBABILITY)]]


def _invalid(p: np.ndarray, size: int) -> np.ndarray:
    return np.broadcast_to(~((p >= 0) & (p <= 1)).all(axis=1), size)


class Indicators(pm.Discrete):
    rv_op = IndicatorsRV()

    @classmethod
    def dist(cls, p: TensorVariable, grouping: Grouping, **kwargs: Any) -> TensorVariable:
        return super().dist([p, *map(pt.constant, grouping)], **kwargs)

    def support_point(rv: TensorVariable, *parameters: TensorVariable) -> TensorVariable:
        p, level = parameters[-4:-2]
        return pt.zeros(shape_of_draw(rv), rv.dtype) + (p[..., level.ravel()] >= 0.5)

    def logp(
        value: TensorVariable, p: TensorVariable, level: TensorVariable, *_: TensorVariable
    ) -> TensorVariable:
        # Logs come before indexing so that PyTensor can stabilise log(sigmoid(x)).
        on, off = (log[..., level.ravel()] for log in (pt.log(p), pt.log(1 - p)))
        terms = pt.switch(pt.eq(value, 1), on, pt.switch(pt.eq(value, 0), off, -np.inf))
        return check_parameters(terms.sum(axis=-1), p >= 0, p <= 1, msg="0 <= p <= 1")
