"""The log-uniform distribution, which PyMC lacks and most PEtab parameters have."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import uniform
from pytensor.tensor.random.utils import normalize_size_param

from ..._internals import (
    BoundedContinuous,
    bounded_cont_transform,
    default_transform,
    normalize_rng_param,
)


class LogUniformRV(SymbolicRandomVariable):
    name = "log_uniform"
    extended_signature = "[rng],[size],(),()->[rng],()"
    _print_name = ("LogUniform", "\\operatorname{LogUniform}")

    @classmethod
    def rv_op(cls, lower: Any, upper: Any, *, size: Any = None, rng: Any = None) -> TensorVariable:
        inputs = [normalize_rng_param(rng), normalize_size_param(size), lower, upper]
        rng, size, lower, upper = inner = [value.type() for value in inputs]
        next_rng, logarithm = uniform(
            pt.log(lower), pt.log(upper), size=size, rng=rng, return_next_rng=True
        )
        return cls(inputs=inner, outputs=[next_rng, pt.exp(logarithm)])(*inputs)


class LogUniform(BoundedContinuous):
    """A variable whose logarithm is uniform, between positive bounds."""

    rv_type = LogUniformRV
    rv_op = LogUniformRV.rv_op

    @classmethod
    def dist(cls, lower: float, upper: float, **kwargs: Any) -> TensorVariable:
        return super().dist([pt.constant(np.float64(end)) for end in (lower, upper)], **kwargs)

    def support_point(rv: Any, size: Any, lower: Any, upper: Any) -> TensorVariable:
        return pt.full_like(rv, pt.sqrt(lower) * pt.sqrt(upper))

    def logp(value: Any, lower: Any, upper: Any) -> TensorVariable:
        density = -pt.log(value) - pt.log(pt.log(upper) - pt.log(lower))
        return pt.switch((value >= lower) & (value <= upper), density, -np.inf)


@default_transform.register(LogUniform)
def _interval(op: LogUniformRV, rv: TensorVariable) -> Any:
    return bounded_cont_transform(op, rv, bound_args_indices=(2, 3))
