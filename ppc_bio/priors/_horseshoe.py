"""The regularised horseshoe, and coordinates in which NUTS fits it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pytensor.graph import Apply, Constant
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.utils import normalize_size_param

from .._internals import normalize_rng_param
from ._batch_ops import BatchedGraph
from ._standardising import Coordinates

_CELLS_IN_CACHE = 8192
# The share of the slab at which a value's unit stops following its sigma. In simulated studies a
# larger one diverged on strong data, and a smaller one mixed slowly on weak data.
_LARGEST_UNIT = 0.25


def horseshoe(
    name: str,
    scale: TensorVariable,
    slab: TensorVariable,
    shrinkage: TensorVariable,
    sides: np.ndarray,
    may_vanish: bool,
    centered: bool,
    dims: Sequence[str],
    shape: tuple[int, ...],
) -> TensorVariable:
    """A variable over `dims`, and `<name>_local` behind it. The arguments broadcast to `shape`.

    `sides` is 0 where the scale is multiplied by `shrinkage`. Elsewhere it is 1 or -1, the sign
    with which chains start. `may_vanish` says whether the scale or the shrinkage can be 0.
    """
    local = pm.HalfCauchy(f"{name}_local", 1, dims=dims, shape=shape)
    scale, slab, shrinkage, side = (
        pt.atleast_Nd(each, n=len(shape)) for each in (scale, slab, shrinkage, pt.constant(sides))
    )
    inputs = [local, scale, slab, shrinkage, side]
    inner = [each.type() for each in inputs]
    sigma = HorseshoeSigma(inner, [_sigma(*inner)], inline=True, name="regularised")(*inputs)
    parameters = [sigma, slab, side, pt.constant(np.full((1,) * len(shape), may_vanish))]
    return _Loading(name, parameters, dims=dims, shape=shape, default_transform=_InUnits(centered))


def _sigma(local: Any, scale: Any, slab: Any, shrinkage: Any, side: Any) -> Any:
    """For tensors or arrays."""
    inside = abs(side)
    # Far past the slab the scale changes nothing, and its square would overflow.
    plain = local * scale.clip(-1, 1e100 * slab) * (inside + (1 - inside) * shrinkage)
    return plain / (1 + (plain / slab) ** 2) ** 0.5


class HorseshoeSigma(BatchedGraph):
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
    """A normal about 0. Only samplers read its `slab`, `side` and `may_vanish`."""

    name = "loading"
    extended_signature = "[rng],[size],(),(),(),()->[rng],()"
    _print_name = ("Normal", "\\operatorname{Normal}")
    printed_parameters = ("sigma",)

    @classmethod
    def rv_op(cls, *parameters: Any, size: Any = None, rng: Any = None) -> TensorVariable:
        inputs = [normalize_rng_param(rng), normalize_size_param(size), *parameters]
        rng, size, sigma, *_ = inner = [each.type() for each in inputs]
        outputs = pt.random.normal(0.0, sigma, size=size, rng=rng, return_next_rng=True)
        return cls(inner, list(outputs))(*inputs)

    @staticmethod
    def may_stay_at_zero(node: Apply) -> bool:
        """Whether a value that is 0 throughout a fit can be right, and not a stuck chain."""
        return _can_vanish(node.inputs[-1])


class _Loading(pm.distributions.Continuous):
    """Where sigma is 0, as it is outside a set at a confidence of 1, the value is surely 0."""

    rv_type = _LoadingRV
    rv_op = _LoadingRV.rv_op

    def support_point(rv: Any, size: Any, sigma: Any, slab: Any, side: Any, _: Any) -> Any:
        # A factor and its negative fit alike. Chains that start on one side agree on which it is.
        return side * sigma

    def logp(value: Any, sigma: Any, slab: Any, side: Any, may_vanish: Any) -> TensorVariable:
        zero, spread = _zeros(sigma, may_vanish)
        density = _standard_logp(value / spread) - pt.log(spread)
        return pt.switch(zero, pt.switch(pt.eq(value, 0), 0, -np.inf), density)


@dataclass(frozen=True)
class _InUnits(Coordinates):
    """The value over a unit. That is sigma, but if `centered` it levels off where sigma is large.

    In units of sigma, large values that the data pin down lie on a curved ridge, where NUTS
    diverges. The coordinate of a value that is surely 0 moves nothing, and is a standard normal.
    """

    centered: bool
    ndim_supp = 0

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        *_, sigma, slab, _, may_vanish = inputs
        return value * self._in_units(sigma, slab) / _zeros(sigma, may_vanish)[1]

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        *_, sigma, slab, _, _ = inputs
        return value * sigma / self._in_units(sigma, slab)

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        *_, sigma, slab, _, may_vanish = inputs
        zero, spread = _zeros(sigma, may_vanish)
        log_unit = pt.log(spread) - pt.log(self._in_units(sigma, slab))
        return pt.switch(zero, _standard_logp(value), log_unit)

    def _in_units(self, sigma: TensorVariable, slab: TensorVariable) -> Any:
        """Sigma over the unit."""
        return pt.sqrt(1 + (_LARGEST_UNIT**-2 - 1) * (sigma / slab) ** 2) if self.centered else 1.0


def _zeros(sigma: TensorVariable, may_vanish: TensorVariable) -> tuple[Any, TensorVariable]:
    """Where sigma is 0, and sigma with 1 there.

    If it cannot be, nothing is tested. Then sigma cancels from the density, which is far quicker.
    """
    if not _can_vanish(may_vanish):
        return np.array(False), sigma
    zero = pt.eq(sigma, 0)
    return zero, pt.switch(zero, 1, sigma)


def _can_vanish(flag: Any) -> bool:
    return not isinstance(flag, Constant) or bool(flag.data.any())


def _standard_logp(value: TensorVariable) -> TensorVariable:
    return -0.5 * value**2 - np.log(2 * np.pi) / 2
