"""Failing the results that depend on how near its limit a rounded value really was.

Where a logarithm, power or comparison meets such a value, it and the arithmetic after it are done
again from just inside the limit. What comes out the same, such as `exp(log(x))`, stands.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.random.basic import LogNormalRV

from .._arrays import per_draw_any
from ._call import OpCall, Reason
from ._evaluation import evaluate
from ._program import NameVariable, ProgramStep
from ._values import Fixed, Value, blank, is_discrete, leading

ROUNDED_AWAY = Reason("depends on the digits of a value that rounded to 0, 1 or infinity")

_ARITHMETIC = (Elemwise, DimShuffle, CAReduce)
# Tiny results count as alike, and so do huge ones.
_TOLERANCE, _HUGE = 2e-8, 1e15


@dataclass
class RoundingCheck:
    """By slot, the values that a batch would have from just inside the limits.

    Failures go into `notes`, those of the batch's `FailureMasks`.
    """

    size: int
    notes: dict[tuple[ProgramStep, Reason | None], np.ndarray]
    values: dict[int, np.ndarray] = field(default_factory=dict)

    def follow(self, step: ProgramStep, inputs: list[Value], limits: dict[int, Any]) -> list[Value]:
        """The inputs for a step, which either carries their alternatives on or ends them."""
        if not (isinstance(step.op, _ARITHMETIC) and all(map(_is_plain, inputs))):
            return [self.settled(step, *each) for each in zip(step.inputs, inputs, strict=True)]
        others = [self.values.get(slot, x) for slot, x in zip(step.inputs, inputs, strict=True)]
        for i, interval in limits.items():
            if isinstance(others[i], np.ndarray) and interval.reached_by(others[i]):
                others[i] = interval.inside(others[i])
        if len(limits) == 2 and others[0] is not inputs[0]:
            # Two values on the same limit may be in either order.
            tied = (inputs[0] == leading(inputs[1])) & (others[0] != inputs[0])
            others[0] = np.where(tied, np.nan, others[0])
        if any(other is not x for other, x in zip(others, inputs, strict=True)):
            call = OpCall(step.op, step.node, others, self.size, None, (True,), step.memo)
            self.values[step.outputs[0]] = evaluate(call)[0]
        return inputs

    def settled(self, reader: ProgramStep, slot: int, value: Value) -> Value:
        """The value in a slot, failed where its alternative would matter to `reader`."""
        if slot not in self.values:
            return value
        unsure = _differ(reader, value, self.values[slot])
        if unsure.any():
            key = (reader, ROUNDED_AWAY)
            self.notes[key] = self.notes.get(key, False) | per_draw_any(unsure)
        return blank(value, unsure)


def _is_plain(value: Value) -> bool:
    return isinstance(value, np.ndarray | Fixed)


def _differ(reader: ProgramStep, value: np.ndarray, other: np.ndarray) -> np.ndarray:
    pair = [x.astype(float) for x in (value, other)]
    if isinstance(reader.op, LogNormalRV) or (
        isinstance(reader.op, NameVariable) and reader.op.is_weight
    ):
        pair = [np.exp(x) for x in pair]
    ours, theirs = (x.clip(-_HUGE, _HUGE) for x in pair)
    unsure = ~(np.isclose(ours, theirs, rtol=_TOLERANCE, atol=_TOLERANCE) | np.isnan(value))
    if reader.stream and is_discrete(getattr(reader.node.outputs[-1].type, "dtype", "")):
        # Log odds of -inf give the same counts as those of -20.
        return unsure & ~(np.isinf(value) & (np.sign(value) * other > 20))
    return unsure
