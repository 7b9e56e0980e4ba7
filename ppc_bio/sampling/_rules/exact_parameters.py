"""Parameters that PyMC converts with a loss of digits, taken from before the conversion.

A negative binomial gets `p = sigmoid(log(alpha) - log(mu))`, which rounds to one near the Poisson
limit. A multivariate normal gets `chol @ chol.T` or `inv(tau)`, which lose its narrow directions.
"""

from collections.abc import Callable
from typing import Any

from pytensor import scalar
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.linalg import MatrixInverse
from pytensor.tensor.math import Dot
from pytensor.tensor.random import basic
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.subtensor import Subtensor

from .._call import OpCall, batch_rule
from .._lowering import Lowering, node_like
from .._program import NameVariable, ProgramStep
from .._values import Value


class LogitNegativeBinomial(RandomVariable):
    name, signature, dtype = "logit_negative_binomial", "(),()->()", "int64"


class FactorNormal(RandomVariable):
    name, signature, dtype = "factor_normal", "(n),(n,m)->(n)", "float64"


class PrecisionNormal(RandomVariable):
    name, signature, dtype = "precision_normal", "(n),(n,n)->(n)", "float64"


class _KeepParent:
    """Gives its first input. The second is the Deterministic that this bypasses, still a parent."""


@batch_rule.register(_KeepParent)
def _keep_parent(op: _KeepParent, call: OpCall) -> list[Value]:
    return call.inputs[:1]


def _core(step: ProgramStep) -> Any:
    op = step.node.op
    return getattr(op, "scalar_op", getattr(op, "core_op", op))


def _argument_of(kind: type) -> Callable[[ProgramStep, Lowering], int | None]:
    return lambda step, lowering: step.inputs[0] if isinstance(_core(step), kind) else None


def _factor(step: ProgramStep, lowering: Lowering) -> int | None:
    """The `A` of `A @ A.T`."""
    if not isinstance(_core(step), Dot):
        return None
    left, right = step.inputs
    transpose = lowering.writers.get(right)
    is_transpose = transpose and getattr(transpose.op, "is_matrix_transpose", False)
    return left if transpose and is_transpose and transpose.inputs == (left,) else None


# For a family's last parameter: the family that takes it unconverted, and how to find it.
_CONVERSIONS: list[tuple[Any, RandomVariable, Callable[[ProgramStep, Lowering], int | None]]] = [
    (basic.NegBinomialRV, LogitNegativeBinomial(), _argument_of(scalar.Sigmoid)),
    (basic.MvNormalRV, FactorNormal(), _factor),
    (basic.MvNormalRV, PrecisionNormal(), _argument_of(MatrixInverse)),
]


def unconverted(op: Any, inputs: list[int], lowering: Lowering) -> tuple[Any, list[int]]:
    """A family with the same law as `op`, and the slots of its inputs."""
    for kind, replacement, find in _CONVERSIONS:
        if type(op) is not kind:
            continue
        passed: list[ProgramStep] = []
        step = lowering.writers.get(inputs[-1])
        while step and (
            isinstance(step.op, NameVariable) or _keeps_core(step.op, op.ndims_params[-1])
        ):
            passed.append(step)
            step = lowering.writers.get(step.inputs[0])
        if step and (slot := find(step, lowering)) is not None:
            for each in reversed(passed):
                if isinstance(each.op, NameVariable):
                    declared = node_like(each.node.outputs[0])
                    [slot] = lowering.emit(_KeepParent(), declared, [slot, *each.outputs])
                else:
                    [slot] = lowering.emit(each.op, each.node, [slot])
            if isinstance(replacement, PrecisionNormal):
                return replacement, [*inputs[:2], _shaped_without(step, inputs[2], lowering), slot]
            return replacement, [*inputs[:-1], slot]
    return op, inputs


def _shaped_without(
    inverse: ProgramStep, slot: int, lowering: Lowering, for_shape: bool = False
) -> int:
    """PyMC broadcasts `mu` to a column of `inv(tau)`. One of `tau` serves, and inverts nothing."""
    if (step := lowering.writers.get(slot)) is None:
        return slot
    if step is inverse and for_shape:
        return inverse.inputs[0]
    broadcasts = isinstance(_core(step), scalar.Second)
    if broadcasts or isinstance(step.op, DimShuffle | Subtensor):
        first = _shaped_without(inverse, step.inputs[0], lowering, for_shape or broadcasts)
        if first != step.inputs[0]:
            return lowering.emit(step.op, step.node, [first, *step.inputs[1:]])[0]
    return slot


def _keeps_core(op: Any, ndim: int) -> bool:
    """Whether it only rearranges the axes before the last `ndim`."""
    if not isinstance(op, DimShuffle):
        return False
    core = list(range(op.input_ndim - ndim, op.input_ndim))
    return list(op.new_order[len(op.new_order) - ndim :]) == core
