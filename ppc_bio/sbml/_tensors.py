"""Formulas as PyTensor graphs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor import config
from pytensor.tensor import TensorVariable

from ..ode.engine._compiler._expression import ancestors
from ._symbols import Node, is_number, name_of

_PYTENSOR_NAMES = {
    "div": "true_div",
    "max": "maximum",
    "min": "minimum",
    "tgamma": "gamma",
    **{f"a{op}": f"arc{op}" for op in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}


# PyTensor would save a traceback for each operation, which is half the cost of making one.
@config.change_flags(traceback__limit=0)
def to_tensors(
    formulas: Iterable[Node], value_of: Callable[[str], Any], dtype: str = "float64"
) -> list[TensorVariable]:
    """A graph for each formula. Symbols may stand for arrays, which broadcast."""
    formulas = list(formulas)
    tensors: dict[Node, TensorVariable] = {}
    for node in ancestors(formulas):
        if node.args:
            tensors[node] = _operation(node, [tensors[arg] for arg in node.args])
        else:
            value = node.value if is_number(node) else value_of(name_of(node))
            tensor = pt.as_tensor(np.float64(value) if isinstance(value, float) else value)
            tensors[node] = tensor.astype("float64")
    return [tensors[formula].astype(dtype) for formula in formulas]


def to_array(
    formulas: Sequence[Node], value_of: Callable[[str], Any], shape: tuple[int, ...] = (-1,)
) -> TensorVariable:
    """Scalar formulas as one array. Numbers and repeats add nothing to the graph."""
    distinct = dict.fromkeys(formulas)
    numbers = [formula for formula in distinct if is_number(formula)]
    others = [formula for formula in distinct if not is_number(formula)]
    positions = {formula: position for position, formula in enumerate([*others, *numbers])}
    index = np.array([positions[formula] for formula in formulas], dtype=int).reshape(shape)
    values = np.array([number.value for number in numbers], dtype=float)
    if not others:
        return pt.constant(values[index])
    pool = pt.stack(to_tensors(others, value_of))
    return (pt.concatenate([pool, values]) if numbers else pool)[index]


def _operation(node: Node, args: list[TensorVariable]) -> TensorVariable:
    """Logic stays in Booleans, or the solver would watch each `x == 0` as a further switch."""
    is_condition = [arg.dtype == "bool" for arg in args]
    if node.op == "eq" and is_condition[0] and node.args[1].equals(0):
        return ~args[0]
    if node.op != "select":
        operation = getattr(pt, _PYTENSOR_NAMES.get(node.op, node.op))
        return operation(*(arg.astype("float64") for arg in args))
    test = args[0] if is_condition[0] else pt.neq(args[0], 0)
    if is_condition[1] and node.args[2].equals(0):
        return test & args[1]
    if is_condition[2] and node.args[1].equals(1):
        return test | args[2]
    return pt.switch(test, args[1].astype("float64"), args[2].astype("float64"))
