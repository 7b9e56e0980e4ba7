"""Limits that a value cannot reach, but can be rounded onto.

Half of the draws of `Gamma(0.001, 1)` are 0 as floats. That is close enough for nearly every use,
but their logarithms are finite and unknown, and each of them is above 0.
"""

from typing import Any, NamedTuple

import numpy as np
from pymc.distributions import continuous, multivariate
from pytensor import scalar
from pytensor.tensor.basic import Alloc, Join, MakeVector
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import Max, Min, Prod, Sum
from pytensor.tensor.random import basic
from pytensor.tensor.shape import Reshape, SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from ._program import NameVariable, Program, ProgramStep
from ._rules.symbolic import ParameterGuard


class OpenInterval(NamedTuple):
    """A value lies strictly between `low` and `high`.

    It is `coarse` if it was subtracted from 1, and so rounds to 0 long before it would underflow.
    """

    low: float
    high: float
    coarse: bool = False

    def reached_by(self, x: np.ndarray) -> bool:
        return x.size > 0 and not (self.low < x.min() and x.max() < self.high)

    def inside(self, x: np.ndarray) -> np.ndarray:
        """The farthest from a limit that the values on it can really be."""
        kind = np.finfo(x.dtype)
        least = kind.epsneg if self.coarse else kind.smallest_subnormal
        low = least if self.low == 0 else self.low + kind.epsneg
        high = {0: -least, 1: 1 - kind.epsneg, np.inf: min(1 / least, kind.max)}[self.high]
        return np.where(x == self.low, low, np.where(x == self.high, high, x))


_POSITIVE = OpenInterval(0, np.inf)
_PROPORTION = OpenInterval(0, 1)
_MINUS_PROPORTION = OpenInterval(-1, 0)
_COMPLEMENT = OpenInterval(0, 1, coarse=True)

_ALWAYS_POSITIVE = (
    *(basic.GammaRV, basic.InvGammaRV, basic.GenGammaRV, basic.LogNormalRV, basic.ParetoRV),
    *(basic.WeibullRV, continuous.WeibullBetaRV, basic.ExponentialRV, basic.HalfNormalRV),
    *(continuous.HalfCauchyRV, scalar.Exp, scalar.Softplus),
)
_ALWAYS_PROPORTION = (
    *(basic.BetaRV, continuous.BetaClippedRV, continuous.KumaraswamyRV, basic.DirichletRV),
    *(multivariate.StickBreakingWeightsRV, scalar.Sigmoid),
)
_SAME_ELEMENTS = (
    *(NameVariable, ParameterGuard, DimShuffle, Reshape, SpecifyShape, Alloc),
    *(Subtensor, AdvancedSubtensor, Max, Min),
)
_KEEP_POSITIVE = (
    *(scalar.Add, scalar.Mul, scalar.TrueDiv, scalar.Reciprocal, scalar.Sqrt, scalar.Sqr),
    *(Sum, Prod, Join, MakeVector),
)
_COMPARISONS = (scalar.GT, scalar.GE, scalar.LT, scalar.LE, scalar.EQ, scalar.NEQ)
_MAGNIFYING = (scalar.Log, scalar.Log2, scalar.Log10, scalar.Log1p, scalar.Pow, scalar.Sign)


def magnified_limits(program: Program) -> dict[ProgramStep, dict[int, OpenInterval]]:
    """The steps that can magnify such a rounding, with the limits of their inputs by position."""
    limits, steps = _open_limits(program), {}
    for step in program.steps:
        kind = _kind(step)
        count = 1 if isinstance(kind, _MAGNIFYING) else 2 if isinstance(kind, _COMPARISONS) else 0
        if found := {i: limits[x] for i, x in enumerate(step.inputs[:count]) if x in limits}:
            steps[step] = found
    return steps


def constant_kind(value: np.ndarray) -> tuple[bool, bool]:
    """All that `magnified_limits` reads from a constant: whether it is positive, and is one."""
    return bool((value > 0).all()), bool((value == 1).all())


def _kind(step: ProgramStep) -> Any:
    """The function of an elementwise Op, the family of a truncation, or else the Op."""
    return getattr(step.op, "scalar_op", getattr(step.op, "base", step.op))


def _open_limits(program: Program) -> dict[int, OpenInterval]:
    """The slots that are known, from how they are made, never to be on certain limits."""
    limits: dict[int, OpenInterval] = {}
    constants: dict[int, Any] = {
        slot: constant_kind(np.asarray(fixed.value))
        for slot, fixed in program.constants.items()
        if isinstance(fixed.value, np.ndarray | np.generic) and fixed.value.dtype.kind in "iuf"
    }

    def is_positive(slot: int) -> bool:
        if slot in limits:
            return limits[slot].low == 0
        return slot in constants and constants[slot][0]

    for step in program.steps:
        kind, output = _kind(step), step.outputs[-1]
        first = step.inputs[0] if step.inputs else -1
        known = [limits[slot] for slot in step.inputs if slot in limits]
        if isinstance(kind, _ALWAYS_POSITIVE):
            limits[output] = _POSITIVE
        elif isinstance(kind, _ALWAYS_PROPORTION):
            limits[output] = _PROPORTION
        elif isinstance(kind, _SAME_ELEMENTS) and first in constants:
            constants[output] = constants[first]
        elif isinstance(kind, _SAME_ELEMENTS) and first in limits:
            limits[output] = limits[first]
        elif isinstance(kind, scalar.Neg) and known == [_PROPORTION]:
            limits[output] = _MINUS_PROPORTION
        elif isinstance(kind, scalar.Sub) and known and known[0][:2] == (0, 1):
            if first in constants and constants[first][1]:
                limits[output] = _COMPLEMENT
        elif isinstance(kind, scalar.Pow) and first in limits and is_positive(first):
            limits[output] = OpenInterval(0, np.inf, limits[first].coarse)
        elif isinstance(kind, _KEEP_POSITIVE) and known and all(map(is_positive, step.inputs)):
            limits[output] = OpenInterval(0, np.inf, any(each.coarse for each in known))
    return limits
