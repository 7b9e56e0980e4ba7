"""A system's graphs and their Jacobian as Python source, with nothing to compile."""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import Elemwise

from ..._nodes import dependent_nodes
from ..engine import System
from ._operations import difference_quotient, implementations, operation_name, perform

_OPERATORS = {"Add": " + ", "Sub": " - ", "Mul": " * ", "TrueDiv": " / "}
# Derivatives by the first argument x, where the result is v and the second argument is z.
_DERIVATIVES = {
    "Neg": "-1.0",
    "Identity": "1.0",
    "Exp": "{v}",
    "Log": "1 / {x}",
    "Sqr": "2 * {x}",
    "Sqrt": "0.5 / {v}",
    "Pow": "{z} * {f}({x}, {z} - 1)",
}
# What a node costs when it runs its own `perform`, in arithmetic operations.
_COST_OF_PERFORM = 150


def is_scalar(node: Apply) -> bool:
    return isinstance(node.op, Elemwise) and len(node.outputs) == 1 and not node.outputs[0].ndim


def varying_nodes(system: System, graphs: Sequence[Variable]) -> list[Apply]:
    """The nodes behind `graphs` that depend on time or a state, in order."""
    return dependent_nodes(toposort(graphs), [system.time, *system.states])


class GraphFunction:
    """Graphs as functions of time and the states. The `held` variables are given, not computed."""

    def __init__(
        self, system: System, graphs: Sequence[Variable], held: Sequence[Variable] = ()
    ) -> None:
        self._system, self._graphs = system, graphs
        self._names: dict[Variable, str] = {system.time: "t"}
        self._scopes: tuple[dict[str, Any], ...] = ({}, {})  # For floats, and for arrays.
        groups = {"y": system.states, "p": system.params, "held": held}
        for group, variables in groups.items():
            self._names |= {variable: f"{group}{i}" for i, variable in enumerate(variables)}
        unpack = {g: f"[{', '.join(map(self._name, own))}] = {g}" for g, own in groups.items()}
        varying = {system.time, *system.states, *held}
        self._fixed, self._lines = [unpack["p"]], [unpack["y"], unpack["held"]]
        self._nodes: list[tuple[Apply, str]] = []
        for node in toposort(graphs, blockers=held):
            line, function = self._line(node)
            if varying.isdisjoint(node.inputs):
                self._fixed.append(line)
            else:
                varying.update(node.outputs)
                self._lines.append(line)
                self._nodes.append((node, function))
        # All that the varying lines read and do not compute themselves.
        read = [*(v for node, _ in self._nodes for v in node.inputs), *graphs]
        self._constants = ", ".join(dict.fromkeys(self._name(v) for v in read if v not in varying))
        self._last: tuple[bytes | None, list] = None, []
        self.elementwise = all(is_scalar(node) for node, _ in self._nodes)
        self.cost = sum(1 if is_scalar(node) else _COST_OF_PERFORM for node, _ in self._nodes)

    def at(self, p: np.ndarray) -> Callable[..., list]:
        """`f(t, y, held)` for one point."""
        return self._for_one_point(self._values, p)

    def jacobian_at(self, p: np.ndarray) -> Callable[..., np.ndarray]:
        """The derivatives by the states, as `f(t, y, held)`. It needs `elementwise` graphs."""
        entries = cache(lambda: self._for_one_point(self._jacobian[0], p))

        def jacobian(t: float, y: np.ndarray, held: Sequence[float]) -> np.ndarray:
            matrix, values = np.zeros((len(self._graphs), len(y))), entries()(t, y, held)
            matrix[self._jacobian[1]] = values
            finite = math.isfinite(sum(values))
            return matrix if finite else np.where(np.isfinite(matrix), matrix, 0.0)

        return jacobian

    def along(self, t: np.ndarray, y: np.ndarray, p: np.ndarray) -> np.ndarray:
        """A row for each element of the graphs, and a column for each time and column of `y`."""
        if not self._graphs:
            return np.empty((0, len(t)))
        if not self.elementwise:
            function = self.at(p)
            return np.transpose([np.hstack(function(*point)) for point in zip(t, y.T, strict=True)])
        results = self._values[1](t, y, (), self._prepared(p))
        if any(np.ndim(graph) for graph in self._graphs):
            results = [row for result in results for row in np.atleast_2d(result)]
        rows = np.empty((len(results), len(t)))
        for row, result in zip(rows, results, strict=True):
            row[:] = result
        return rows

    def _for_one_point(self, functions: Sequence[Callable], p: np.ndarray) -> Callable[..., list]:
        (on_floats, on_arrays), constants = functions, self._prepared(p)
        floats = [float(each) if isinstance(each, float) else each for each in constants]

        def function(t: float, y: np.ndarray, held: Sequence[float] = ()) -> list:
            try:
                return on_floats(t, y.tolist(), held, floats)
            except (ArithmeticError, ValueError):
                return on_arrays(np.float64(t), y, np.array(held), constants)

        return function

    def _prepared(self, p: np.ndarray) -> list:
        """What depends on the parameters alone. The last answer is kept."""
        key, constants = self._last
        if key != p.tobytes():
            self._last = _, constants = p.tobytes(), self._preparation(p)
        return constants

    @cached_property
    def _preparation(self) -> Callable:
        return self._defined("p", [*self._fixed, f"return [{self._constants}]"])[1]

    @cached_property
    def _values(self) -> list[Callable]:
        return self._returning([], [self._name(graph) for graph in self._graphs])

    @cached_property
    def _jacobian(self) -> tuple[list[Callable], tuple[np.ndarray, ...]]:
        """Forward differentiation, of only those entries that are not always zero."""
        slopes = {state: {column: "1.0"} for column, state in enumerate(self._system.states)}
        lines = []
        for node, function in self._nodes:
            name, terms = self._name(node.outputs[0]), dict[int, list[str]]()
            for position, argument in enumerate(node.inputs):
                if argument in slopes:
                    factor = f"{name}_by{position}"
                    lines.append(f"{factor} = {self._derivative(node, function, position)}")
                    for column, slope in slopes[argument].items():
                        terms.setdefault(column, []).append(f"{factor} * {slope}")
            lines += [f"{name}_{column} = {' + '.join(own)}" for column, own in terms.items()]
            if terms:
                slopes[node.outputs[0]] = {column: f"{name}_{column}" for column in terms}
        entries = {
            (row, column): slope
            for row, graph in enumerate(self._graphs)
            for column, slope in slopes.get(graph, {}).items()
        }
        places = tuple(np.array(list(entries), int).reshape(-1, 2).T)
        return self._returning(lines, list(entries.values())), places

    def _derivative(self, node: Apply, function: str, position: int) -> str:
        name, arguments = operation_name(node), [self._name(each) for each in node.inputs]
        result, others = (
            self._name(node.outputs[0]),
            arguments[:position] + arguments[position + 1 :],
        )
        match name, position:
            case ("Add", _) | ("Sub", 0):
                return "1.0"
            case "Sub", _:
                return "-1.0"
            case "Mul", _:
                return " * ".join(others) or "1.0"
            case "TrueDiv", _:
                return f"{f'-{result}' if position else 1} / {arguments[1]}"
            case "Switch", _:
                return f"{function}({arguments[0]}, {float(position == 1)}, {float(position == 2)})"
            case _, 0 if name in _DERIVATIVES:
                return _DERIVATIVES[name].format(
                    x=arguments[0], z=arguments[-1], v=result, f=function
                )
        quotient = self._bind(difference_quotient)
        return f"{quotient}({function}, {position}, {', '.join(arguments)})"

    def _returning(self, more: list[str], results: list[str]) -> list[Callable]:
        lines = [f"[{self._constants}] = constants", *self._lines, *more]
        return self._defined("t, y, held, constants", [*lines, f"return [{', '.join(results)}]"])

    def _defined(self, arguments: str, lines: list[str]) -> list[Callable]:
        # The source holds only names that were made here.
        code = compile("\n    ".join([f"def f({arguments}):", *lines]), "<equations>", "exec")
        for scope in self._scopes:
            exec(code, scope)
        return [scope["f"] for scope in self._scopes]

    def _bind(self, for_floats: Any, for_arrays: Any = None) -> str:
        name = f"k{len(self._scopes[0])}"
        self._scopes[0][name] = for_floats
        self._scopes[1][name] = for_floats if for_arrays is None else for_arrays
        return name

    def _name(self, variable: Variable) -> str:
        if variable not in self._names:
            data = variable.data
            numeric = isinstance(data, np.ndarray | np.generic)
            self._names[variable] = self._bind(np.asarray(data, float)[()] if numeric else data)
        return self._names[variable]

    def _line(self, node: Apply) -> tuple[str, str]:
        """The statement that computes a node, and the name of the function that it calls."""
        arguments = [self._name(variable) for variable in node.inputs]
        results = [f"v{len(self._names)}x{index}" for index in range(len(node.outputs))]
        self._names.update(zip(node.outputs, results, strict=True))
        if not is_scalar(node):
            function = self._bind(partial(perform, node))
        elif (name := operation_name(node)) in _OPERATORS:
            return f"{results[0]} = {_OPERATORS[name].join(arguments)}", ""
        elif name == "Neg":
            return f"{results[0]} = -{arguments[0]}", ""
        else:
            function = self._bind(*implementations(name, node.op.scalar_op))
        return f"{', '.join(results)} = {function}({', '.join(arguments)})", function
