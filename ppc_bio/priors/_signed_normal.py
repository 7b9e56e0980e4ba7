"""A half-normal coefficient whose sign is right with some probability.

Its density jumps at zero, which NUTS cannot cross without losing energy. Both transforms here
stretch the two sides by the size of that jump, so the density that a sampler sees is continuous.
"""

import math
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pytensor.tensor import TensorVariable

from ._standardising import Coordinates, ScalarRV

_ROOT_2 = math.sqrt(2)
# The share of sigma, on either side of zero, over which the centred form smooths the jump.
_RAMP = 0.1


def _side(positive: TensorVariable, sign_p: TensorVariable) -> tuple[Any, Any]:
    """The sign of a side of zero, and its probability."""
    return pt.switch(positive, 1.0, -1.0), pt.switch(positive, sign_p, 1 - sign_p)


def _quantile(z: TensorVariable, sigma: TensorVariable, sign_p: TensorVariable) -> TensorVariable:
    """The value at the same quantile as a standard normal `z`, from the tail on its own side."""
    sign, share = _side(z > _ROOT_2 * pt.erfcinv(2 * sign_p), sign_p)
    return sign * sigma * _ROOT_2 * pt.erfcinv(pt.erfc(sign * z / _ROOT_2) / (2 * share))


def _log_density(value: TensorVariable, sigma: Any, sign_p: Any) -> TensorVariable:
    share = _side(value >= 0, sign_p)[1]
    return pt.log(share) - pt.log(sigma) - (value / sigma) ** 2 / 2 + math.log(2 / math.pi) / 2


class SignedNormalRV(ScalarRV):
    name = "signed_normal"
    extended_signature = "[rng],[size],(),()->[rng],()"
    _print_name = ("SignedNormal", "\\operatorname{SignedNormal}")
    printed_parameters = ("sigma", "sign_p")

    @staticmethod
    def draw(rng: Any, size: Any, sigma: Any, sign_p: Any) -> tuple[Any, TensorVariable]:
        rng, z = pt.random.normal(size=size, rng=rng, return_next_rng=True)
        valid = (sigma >= 0) & (sign_p >= 0) & (sign_p <= 1)
        return rng, pt.switch(valid, _quantile(z, sigma, sign_p), math.nan)


class SignedNormal(pm.distributions.Continuous):
    """Half-normal with probability `sign_p`, and minus that otherwise. It needs `dims`."""

    rv_type = SignedNormalRV
    rv_op = SignedNormalRV.rv_op

    def support_point(rv: TensorVariable, size: Any, sigma: Any, sign_p: Any) -> TensorVariable:
        return pt.full(size, pt.switch(sign_p >= 0.5, sigma, -sigma) / 2)

    def logp(value: TensorVariable, sigma: Any, sign_p: Any) -> TensorVariable:
        conditions = sigma > 0, sign_p >= 0, sign_p <= 1
        total = _log_density(value, sigma, sign_p)
        return check_parameters(total, *conditions, msg="sigma > 0, 0 <= sign_p <= 1")


class NormalScore(Coordinates):
    """The standard normal at the same quantile, which is independent of both parameters."""

    ndim_supp = 0

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        sigma, sign_p = inputs[-2:]
        sign, share = _side(value >= 0, sign_p)
        return sign * _ROOT_2 * pt.erfcinv(2 * share * pt.erfc(sign * value / sigma / _ROOT_2))

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return _quantile(value, *inputs[-2:])

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        normal = -(value**2 + math.log(2 * math.pi)) / 2
        return normal - _log_density(self.backward(value, *inputs), *inputs[-2:])


class Ramped(Coordinates):
    """The value itself, but for a stretch near zero."""

    name = "centered"
    ndim_supp = 0

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        sign, share = _side(value >= 0, inputs[-1])
        return _stretched(value, sign * _RAMP * inputs[-2], 2 * share)[0]

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return self._back(value, *inputs[-2:])[0]

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return self._back(value, *inputs[-2:])[1]

    @staticmethod
    def _back(value: TensorVariable, sigma: Any, sign_p: Any) -> tuple[Any, Any]:
        sign, share = _side(value >= 0, sign_p)
        return _stretched(value, sign * _RAMP * sigma, 1 / (2 * share))


def _stretched(x: TensorVariable, width: Any, slope: Any) -> tuple[Any, Any]:
    """A map with this slope at zero and a slope of 1 far from it, and the log of its slope at x."""
    bend = pt.log(slope + (1 - slope) * pt.exp(-x / width))
    return x + width * bend, pt.log(slope) - bend
