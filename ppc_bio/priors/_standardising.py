"""Coordinates in which NUTS can fit a block. They are transforms, so the prior is left as it is.

A vector with a random scale is a funnel. Moving in the vector divided by that scale removes it,
and the vector stays a free variable, with its name, its parameters and its draws.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.transforms import Transform
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.utils import normalize_size_param

from .._internals import normalize_rng_param
from ._arguments import is_random


class Coordinates(Transform):
    """A transform that reaches every value of its variable, and so constrains nothing."""

    keeps_support = True
    name = "standard"


@dataclass(frozen=True)
class Scaled(Coordinates):
    """The value over the variable's input `at`. With `ndim_supp` 1 its last axis is one event."""

    at: int = -1
    ndim_supp: int = 0

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return value / inputs[self.at]

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return value * inputs[self.at]

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        logs = pt.zeros_like(value) + pt.log(inputs[self.at])
        return logs.sum(axis=-1) if self.ndim_supp else logs


class LogScaled(Coordinates):
    """The log of a positive value over the variable's last input."""

    ndim_supp = 0

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return pt.log(value / inputs[-1])

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return pt.exp(value) * inputs[-1]

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return value + pt.log(inputs[-1])


class Shifted(Coordinates):
    """The value plus the variable's last input."""

    name = "centered"
    ndim_supp = 0

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return value + inputs[-1]

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return value - inputs[-1]

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return pt.zeros_like(value)


def without_funnel(sigma: TensorVariable, centered: bool, transform: Coordinates) -> dict[str, Any]:
    """The options of a distribution that make samplers use `transform`, if it has a funnel."""
    return {} if centered or not is_random(sigma) else {"default_transform": transform}


class ScalarRV(SymbolicRandomVariable):
    """Subclasses give `draw(rng, size, *parameters)`: the next generator, and the values."""

    draw: Callable[..., tuple[Any, TensorVariable]]

    @classmethod
    def rv_op(cls, *parameters: Any, size: Any = None, rng: Any = None) -> TensorVariable:
        inputs = [normalize_rng_param(rng), normalize_size_param(size), *parameters]
        inner = [each.type() for each in inputs]
        return cls(inner, list(cls.draw(*inner)))(*inputs)


class DeviationRV(ScalarRV):
    """A normal that also holds what it is added to, which only its transform reads."""

    name = "deviation"
    extended_signature = "[rng],[size],(),(),()->[rng],()"
    _print_name = ("Normal", "\\operatorname{Normal}")
    printed_parameters = ("mu", "sigma")

    @staticmethod
    def draw(rng: Any, size: Any, mu: Any, sigma: Any, base: Any) -> tuple[Any, TensorVariable]:
        return pt.random.normal(mu, sigma, size=size, rng=rng, return_next_rng=True)


class Deviation(pm.distributions.Continuous):
    """Samplers move in its sum with the `base`: the centred form of a hierarchy."""

    rv_type = DeviationRV
    rv_op = DeviationRV.rv_op

    @classmethod
    def dist(cls, sigma: TensorVariable, base: TensorVariable, **kwargs: Any) -> TensorVariable:
        return super().dist([pt.constant(0.0, dtype=float), sigma, base], **kwargs)

    def support_point(rv: TensorVariable, size: Any, mu: Any, *_: Any) -> TensorVariable:
        return pt.full(size, mu)

    def logp(value: TensorVariable, mu: Any, sigma: Any, base: Any) -> TensorVariable:
        return pm.logp(pm.Normal.dist(mu, sigma), value)
