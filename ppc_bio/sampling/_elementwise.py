"""Reading the elementwise operations in a graph."""

from typing import Any

import numpy as np
from pytensor import scalar
from pytensor.graph.basic import Constant, Variable
from pytensor.tensor.elemwise import DimShuffle

ARITHMETIC = {
    scalar.Add: np.add,
    scalar.Sub: np.subtract,
    scalar.Mul: np.multiply,
    scalar.TrueDiv: np.divide,
    scalar.Pow: np.power,
    scalar.Reciprocal: np.reciprocal,
    scalar.Sign: np.sign,
    scalar.Floor: np.floor,
}


def without_padding(variable: Variable) -> Variable:
    """A parameter without the leading axes that PyTensor adds to broadcast it."""
    node = variable.owner
    padded = node and isinstance(node.op, DimShuffle) and node.op.is_left_expand_dims
    return without_padding(node.inputs[0]) if padded and not variable.name else variable


def operands(variable: Variable, function: type) -> list[Variable]:
    """What an unnamed variable is an elementwise `function` of, if it is."""
    node: Any = getattr(variable, "owner", None)
    found = node and not variable.name and isinstance(getattr(node.op, "scalar_op", 0), function)
    return [without_padding(each) for each in node.inputs] if found else []


@np.errstate(all="ignore")
def arithmetic_value(variable: Variable, depth: int = 3) -> np.ndarray | None:
    """A constant, or a few steps of arithmetic on constants, in double precision."""
    if isinstance(variable, Constant):
        is_array = isinstance(variable.data, np.ndarray)
        return np.asarray(variable.data, float) if is_array and not variable.name else None
    kind = type(getattr(getattr(variable.owner, "op", None), "scalar_op", None))
    if not depth or kind not in ARITHMETIC or (hasattr(variable.type, "dims") and variable.ndim):
        return None
    values = [arithmetic_value(each, depth - 1) for each in operands(variable, kind)]
    if len(values) != ARITHMETIC[kind].nin or any(each is None for each in values):
        return None
    return np.asarray(ARITHMETIC[kind](*values))


def are_same(first: Variable, second: Variable) -> bool:
    """Whether they are one variable, or equal constants."""
    if first is second:
        return True
    constant = all(isinstance(each, Constant) and not each.name for each in (first, second))
    return constant and np.array_equal(first.data, second.data)
