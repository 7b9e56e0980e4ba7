"""Evaluate a system's graphs in plain Python, with nothing to compile."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from pytensor import scalar
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.basic import MakeVector
from pytensor.tensor.elemwise import Elemwise

from ..engine import System

_OPERATORS = {
    scalar.Add: " + ",
    scalar.Sub: " - ",
    scalar.Mul: " * ",
    scalar.TrueDiv: " / ",
    scalar.Pow: " ** ",
}


def python_function(
    system: System, graphs: Sequence[Variable], params: Sequence[Variable] | None = None
) -> Callable[[Any, Any, Any], list]:
    """`graphs` as `f(t, y, p)`. Arithmetic is written out; other Ops run their own `perform`."""
    params = system.params if params is None else params
    names: dict[Variable, str] = {system.time: "t"}
    names |= {state: f"y{index}" for index, state in enumerate(system.states)}
    names |= {param: f"p{index}" for index, param in enumerate(params)}
    scope: dict[str, Any] = {"array": np.array, "float64": np.float64}

    def bind(value: Any) -> str:
        name = f"k{len(scope)}"
        scope[name] = value
        return name

    def name_of(variable: Variable) -> str:
        if variable not in names and isinstance(variable, Constant):
            names[variable] = bind(_widened(variable.data))
        return names[variable]

    lines = [
        "t = float64(t)",
        f"[{', '.join(names[state] for state in system.states)}] = y",
        f"[{', '.join(names[param] for param in params)}] = p",
    ]
    for node in toposort(graphs):
        arguments = [name_of(variable) for variable in node.inputs]
        names |= {output: f"v{len(names) + index}" for index, output in enumerate(node.outputs)}
        results = ", ".join(names[output] for output in node.outputs)
        lines.append(f"{results} = {_expression(node, arguments, bind)}")
    lines.append(f"return [{', '.join(map(name_of, graphs))}]")
    exec("def f(t, y, p):\n    " + "\n    ".join(lines), scope)  # Holds only names made above.
    return scope["f"]


def _widened(data: Any) -> Any:
    """A constant in 64 bits, so that NumPy never narrows a result to match it."""
    if not isinstance(data, np.ndarray | np.generic) or data.dtype.kind not in "if":
        return data
    return np.asarray(data, dtype=np.float64 if data.dtype.kind == "f" else np.int64)[()]


def _expression(node: Apply, arguments: list[str], bind: Callable[[Any], str]) -> str:
    op, listed = node.op, ", ".join(arguments)
    if isinstance(op, Elemwise) and len(node.outputs) == 1:
        floats = any(variable.dtype.startswith("float") for variable in node.inputs)
        if type(op.scalar_op) in _OPERATORS and floats:
            return _OPERATORS[type(op.scalar_op)].join(arguments)
        if node.outputs[0].ndim == 0:
            call = f"{bind(op.scalar_op.impl)}({listed})"
            return f"float64({call})" if node.outputs[0].dtype.startswith("float") else call
    if isinstance(op, MakeVector):
        return f"array([{listed}], {bind(op.dtype)})"
    return f"{bind(partial(_perform, node))}({listed})"


def _perform(node: Apply, *values: Any) -> Any:
    inputs = [
        np.asarray(value, variable.dtype) if hasattr(variable, "dtype") else value
        for variable, value in zip(node.inputs, values, strict=True)
    ]
    storage: list[list] = [[None] for _ in node.outputs]
    node.op.perform(node, inputs, storage)
    results = [cell[0][()] if isinstance(cell[0], np.ndarray) else cell[0] for cell in storage]
    return results if len(results) > 1 else results[0]
