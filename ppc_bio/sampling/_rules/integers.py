"""Whole numbers that outgrow their type fail, where NumPy would wrap them round."""

from typing import Any

import numpy as np
from pytensor.graph.basic import Apply
from pytensor.tensor.extra_ops import CumOp
from pytensor.tensor.math import Dot
from pytensor.tensor.subtensor import AdvancedIncSubtensor, IncSubtensor

from .._call import OVERFLOW, OpCall, Reason, batch_rule
from .._lowering import DowncastTotal, Lowering, lower_node, node_like
from .._values import Fixed, Value, blank, is_discrete, leading


def magnitude(array: np.ndarray) -> float:
    if array.dtype == bool:
        return 1
    return max(-float(array.min(initial=0)), float(array.max(initial=0)))


def beyond(dtype: str, exact: np.ndarray) -> np.ndarray:
    """Where a type cannot hold these numbers."""
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return (exact <= low - 1.0) | (exact >= high + 1.0)


def too_large_for(dtype: str) -> Reason:
    narrow = Reason(f"a whole number does not fit its type, {dtype}: cast to int64 beforehand")
    return OVERFLOW if dtype == "int64" else narrow


def without_overflow(result: np.ndarray, exact: np.ndarray, call: OpCall) -> np.ndarray:
    """`result`, failed where its type cannot hold `exact`, the same numbers in a wider one."""
    overflow = beyond(call.dtype, exact)
    call.fail(overflow, too_large_for(call.dtype))
    return blank(result, overflow)


@lower_node.register(CumOp | Dot | IncSubtensor | AdvancedIncSubtensor)
def _in_64_bits(op: Any, node: Apply, inputs: list[int], lowering: Lowering) -> list[int]:
    """These add up many elements, and PyTensor gives the total the type of one."""
    dtype = node.outputs[0].type.dtype
    is_logical = dtype == "bool" and not isinstance(op, CumOp)
    is_small = is_discrete(dtype) and np.dtype(dtype).itemsize < 8
    if not is_small or is_logical or getattr(op, "set_instead_of_inc", False):
        return lowering.emit(op, node, inputs)
    copies = [each.type() for each in node.inputs]
    total = op(*(x.astype("int64") for x in copies[:2]), *copies[2:])
    wide = lowering.inline(copies, [total], inputs)
    return lowering.emit(DowncastTotal(), node_like(node.outputs[0], total), wide)


@batch_rule.register(DowncastTotal)
def _narrow(op: DowncastTotal, call: OpCall) -> list[Value]:
    wide = leading(call.inputs[0])
    result = without_overflow(wide, wide, call)
    if isinstance(call.inputs[0], Fixed) and not call.reasons:
        return [Fixed(result[0, ...].astype(call.dtype))]
    return [result]
