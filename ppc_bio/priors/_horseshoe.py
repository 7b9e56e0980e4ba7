"""The regularised horseshoe, in coordinates that suit NUTS.

A value is normal with a standard deviation that is random, and at most the slab. In units of that
deviation, a value that the data fix lies on a thin, bent ridge. In fixed units, one that they leave
near zero lies in a funnel. So the unit is the deviation while that is small, and then levels off.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.utils import normalize_size_param

from .._internals import normalize_rng_param
from ._batch_ops import BatchedGraph
from ._standardising import Coordinates

# The unit levels off at the slab divided by this, about what a study can tell from zero.
_UNITS_IN_SLAB = 8.0
_START_IN_UNITS = 4.0
_CELLS_IN_CACHE = 8192


def horseshoe(
    name: str,
    scale: TensorVariable,
    slab: TensorVariable,
    shrinkage: TensorVariable,
    sides: np.ndarray,
    dims: Sequence[str],
    shape: tuple[int, ...],
) -> TensorVariable:
    """A variable over `dims`, and `<name>_local` behind it. The arguments broadcast to `shape`.

    `sides` is 0 where the scale is multiplied by `shrinkage`. Elsewhere it is 1 or -1, the sign
    with which chains start.
    """
    local = pm.HalfCauchy(f"{name}_local", 1, dims=dims, shape=shape)
    scale, slab, shrinkage, side = (
        pt.atleast_Nd(each, n=len(shape)) for each in (scale, slab, shrinkage, pt.constant(sides))
    )
    inputs = [local, scale, slab, shrinkage, side]
    inner = [each.type() for each in inputs]
    sigma = _Regularised(inner, [_sigma(*inner)], inline=True, name="regularised")(*inputs)
    return _Loading(name, [sigma, slab, side], dims=dims, shape=shape, default_transform=_InUnits())


def _sigma(local: Any, scale: Any, slab: Any, shrinkage: Any, side: Any) -> Any:
    """For tensors or arrays."""
    inside = abs(side)
    return _capped(local * scale * (inside + (1 - inside) * shrinkage), slab)


def _capped(value: Any, cap: Any) -> Any:
    return value / (1 + (value / cap) ** 2) ** 0.5


class _Regularised(BatchedGraph):
    """`_sigma`. A batch goes in pieces, so that a genome needs no large temporaries."""

    def draw_batch(self, inputs: list, batched: list[bool], size: int, rng: Any) -> list:
        arrays = [x if varies else x[None] for x, varies in zip(inputs, batched, strict=True)]
        sigma = np.empty(np.broadcast_shapes(*(x.shape for x in arrays)))
        access: Any = [["readonly"]] * len(arrays) + [["writeonly"]]
        with np.nditer(
            [*arrays, sigma],
            ["external_loop", "buffered"],
            access,
            [float] * len(access),
            buffersize=_CELLS_IN_CACHE,
        ) as pieces:
            for *parts, piece in pieces:
                piece[...] = _sigma(*parts)
        undefined = np.isnan(sigma.reshape(len(sigma), -1).sum(axis=1))
        return [sigma, [(undefined, "invalid confidence, scale or slab")]]


class _LoadingRV(SymbolicRandomVariable):
    """A normal about 0. It also holds the slab and the side, which only samplers read."""

    name = "loading"
    extended_signature = "[rng],[size],(),(),()->[rng],()"
    _print_name = ("Normal", "\\operatorname{Normal}")
    printed_parameters = ("sigma",)

    @classmethod
    def rv_op(cls, *parameters: Any, size: Any = None, rng: Any = None) -> TensorVariable:
        inputs = [normalize_rng_param(rng), normalize_size_param(size), *parameters]
        rng, size, sigma, _, _ = inner = [each.type() for each in inputs]
        outputs = pt.random.normal(0.0, sigma, size=size, rng=rng, return_next_rng=True)
        return cls(inner, list(outputs))(*inputs)


class _Loading(pm.distributions.Continuous):
    """Where sigma is 0, as it is outside a set at a confidence of 1, the value is surely 0."""

    rv_type = _LoadingRV
    rv_op = _LoadingRV.rv_op

    def support_point(rv: TensorVariable, size: Any, sigma: Any, slab: Any, side: Any) -> Any:
        # A factor and its negative fit alike. Chains that start on one side agree on which it is.
        return _START_IN_UNITS * side * _unit(sigma, slab)

    def logp(value: TensorVariable, sigma: Any, slab: Any, side: Any) -> TensorVariable:
        spread = _nonzero(sigma)
        density = _standard_logp(value / spread) - pt.log(spread)
        return pt.switch(pt.eq(sigma, 0), pt.switch(pt.eq(value, 0), 0, -np.inf), density)


class _InUnits(Coordinates):
    """The coordinate of a value that is surely 0 moves nothing, and is a standard normal."""

    ndim_supp = 0

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        sigma, slab, _ = inputs[-3:]
        return value / _unit(_nonzero(sigma), slab)

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        sigma, slab, _ = inputs[-3:]
        return value * _unit(sigma, slab)

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        sigma, slab, _ = inputs[-3:]
        stretch = pt.log(_nonzero(_unit(sigma, slab)))
        return pt.switch(pt.eq(sigma, 0), _standard_logp(value), stretch)


def _unit(sigma: TensorVariable, slab: TensorVariable) -> TensorVariable:
    return _capped(sigma, slab / _UNITS_IN_SLAB)


def _nonzero(value: TensorVariable) -> TensorVariable:
    return pt.switch(pt.eq(value, 0), 1, value)


def _standard_logp(value: TensorVariable) -> TensorVariable:
    return -(value**2 + np.log(2 * np.pi)) / 2
