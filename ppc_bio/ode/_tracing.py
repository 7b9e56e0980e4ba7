"""Call the user's equations once, on placeholders, to get a `System`."""

import difflib
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Constant
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import graph_inputs, truncated_graph_inputs
from pytensor.tensor import TensorVariable

from .._axes import shape_of
from .._messages import first_few
from ._symbolic import call_symbolically
from .engine import System


@dataclass(frozen=True)
class Traced:
    """A system and the names of its parts.

    `system.params` are the elements of each of `params` in turn, and then those of `captured`,
    the model variables that the equations use without going through `p`.
    """

    system: System
    states: tuple[str, ...]
    outputs: tuple[str, ...]
    params: Mapping[str, tuple[TensorVariable, ...]]
    captured: tuple[TensorVariable, ...]


class NamedValues:
    """The `y` or `p` of the equations: values by attribute or by key, made when first read."""

    def __init__(self, label: str, source: str, names: Iterable[str], make: Callable) -> None:
        self.__label, self.__source, self.__make = label, source, make
        self.__values: dict[str, Any] = dict.fromkeys(names)

    def __getitem__(self, name: str) -> TensorVariable:
        if name not in self.__values:
            raise KeyError(self.__unknown(name))
        if self.__values[name] is None:
            self.__values[name] = self.__make(name)
        return self.__values[name]

    def __getattr__(self, name: str) -> TensorVariable:
        if name not in self.__values:
            raise AttributeError(self.__unknown(name))
        return self[name]

    def __contains__(self, name: str) -> bool:
        return name in self.__values

    def __iter__(self) -> Iterator[TensorVariable]:
        return (self[name] for name in self.__values)

    def __unknown(self, name: str) -> str:
        if isinstance(name, int | slice):
            return (
                f"The equations index {self.__label} by position. Read each value by its name in "
                f"{self.__source}. {known_names('', self.__values)}"
            )
        return (
            f"The equations read {self.__label}.{name}, which is not in {self.__source}. "
            f"{known_names(name, self.__values)}"
        )


def known_names(wrong: object, names: Iterable[Any]) -> str:
    """The end of a message about an unknown name: the nearest name, and the choices."""
    names = [str(name) for name in names]
    by_lower = {name.lower(): name for name in names}
    near = difflib.get_close_matches(str(wrong).lower(), by_lower, n=1)
    hint = f"Did you mean {by_lower[near[0]]!r}? " if near else ""
    return f"{hint}The names are: {first_few(names, 30) or 'none'}."


def trace(
    equations: Callable,
    states: Sequence[str],
    params: Iterable[str],
    shape_of_param: Callable[[str], tuple[int, ...]],
    params_source: str = "`params`",
    updates: Sequence[Callable] = (),
    constants: Mapping[str, float] | None = None,
) -> Traced:
    """Trace `equations(t, y, p)`, and each of `updates` alike, which become the assignments.

    Only the parameters that they use enter the system, less those in `constants`.
    """
    _check_signature(equations)
    time = pt.dscalar("t")
    y = {state: pt.dscalar(state) for state in states}
    read: dict[str, tuple[TensorVariable, ...]] = {}
    vectors: dict[str, tuple[int, ...]] = {}

    def make_param(name: str) -> TensorVariable:
        if constants and name in constants:
            return pt.constant(constants[name], dtype="float64")
        shape = shape_of_param(name)
        if shape:
            vectors[name] = shape
        read[name], value = placeholders(name, shape)
        return value

    p = NamedValues("p", params_source, params, make_param)
    arguments = time, NamedValues("y", "`initial`", states, y.__getitem__), p
    result = call_symbolically(equations, *arguments)
    changes = [call_symbolically(update, *arguments) for update in updates]
    derivatives, outputs = _split(result, states)
    terms = {f"The derivative of {state!r}": derivatives[state] for state in states}
    terms |= {f"The output {name!r}": value for name, value in outputs.items()}
    graphs = [_scalar(value, label, vectors) for label, value in terms.items()]

    def target(name: str) -> TensorVariable:
        if name not in y and (name not in p or p[name].ndim or name not in read):
            raise ValueError(f"An assignment sets {name!r}, which is no state or scalar parameter.")
        return y[name] if name in y else p[name]

    assignments = tuple(
        {target(key): _scalar(new, f"The new {key!r}", vectors) for key, new in change.items()}
        for change in changes
    )
    system, captured = close_system(
        System(
            time,
            states=tuple(y.values()),
            params=tuple(element for group in read.values() for element in group),
            derivatives=tuple(graphs[: len(states)]),
            outputs=tuple(graphs[len(states) :]),
            assignments=assignments,
        )
    )
    return Traced(system, tuple(states), tuple(outputs), read, captured)


def _check_signature(equations: Callable) -> None:
    signature = inspect.signature(equations)
    try:
        names = list(signature.bind("t", "y", "p").arguments)
    except TypeError:
        names = []
    if not names or names[1:2] in (["t"], ["time"]):
        raise TypeError(
            f"The equations take ({', '.join(signature.parameters)}), but are called with "
            "(t, y, p): time first, then the states, then the parameters."
        )


def placeholders(
    name: str, shape: tuple[int, ...]
) -> tuple[tuple[TensorVariable, ...], TensorVariable]:
    """Scalar placeholders, and the tensor of that shape which they make up."""
    if not shape:
        scalar = pt.dscalar(name)
        return (scalar,), scalar
    elements = tuple(pt.dscalar(f"{name}{list(index)}") for index in np.ndindex(shape))
    vector = pt.stack(elements)
    return elements, vector if len(shape) == 1 else vector.reshape(shape)


def graphs_of(system: System) -> list[TensorVariable]:
    """Every expression of a system: derivatives, outputs, then assigned values."""
    assigned = [value for assignment in system.assignments for value in assignment.values()]
    return [*system.derivatives, *system.outputs, *assigned]


def with_graphs(system: System, graphs: Iterable[TensorVariable]) -> System:
    """The system with other expressions, in the order of `graphs_of`."""
    remaining = iter(graphs)
    return replace(
        system,
        derivatives=tuple(next(remaining) for _ in system.derivatives),
        outputs=tuple(next(remaining) for _ in system.outputs),
        assignments=tuple({key: next(remaining) for key in old} for old in system.assignments),
    )


def close_system(system: System) -> tuple[System, tuple[TensorVariable, ...]]:
    """Turn the outside variables that a system uses into further parameters, and list them."""
    own = {system.time, *system.states, *system.params}
    captured = [
        variable
        for variable in truncated_graph_inputs(graphs_of(system), own)
        if variable not in own
        and not all(isinstance(root, Constant) for root in graph_inputs([variable]))
    ]
    if not captured:
        return system, ()
    tensors = tuple(map(pt.as_tensor_variable, captured))
    params, replacements = system.params, {}
    for variable, tensor in zip(captured, tensors, strict=True):
        elements, value = placeholders(variable.name or "model variable", shape_of(tensor))
        params += elements
        value = value.astype(variable.dtype)
        replacements[variable] = value if tensor is variable else pt.scalar_from_tensor(value)
    closed = with_graphs(system, graph_replace(graphs_of(system), replacements))
    return replace(closed, params=params), tensors


def _split(result: Any, states: Sequence[str]) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    parts = result if isinstance(result, tuple | list) and len(result) == 2 else (result, {})
    if not all(isinstance(part, Mapping) for part in parts):
        raise TypeError(
            f"The equations returned a {type(result).__name__}. Return a dict of derivatives by "
            f"state name ({first_few(states, 30)}) and, if wanted, a second dict of named outputs."
        )
    derivatives, outputs = parts
    for name in derivatives:
        if name not in states:
            raise ValueError(
                f"The equations return a derivative for {name!r}, which is not a state. Give it "
                f"a value in `initial`, or return it in the second dict, as an output. "
                f"{known_names(name, states)}"
            )
    for state in states:
        if state not in derivatives:
            raise ValueError(
                f"The state {state!r} has no derivative. Add it to the dict that the equations "
                f"return (0 keeps it constant), or remove it from `initial`."
            )
        if state in outputs:
            raise ValueError(f"{state!r} is both a state and an output. Rename the output.")
    return derivatives, outputs


def _scalar(value: Any, label: str, vectors: Mapping[str, tuple[int, ...]]) -> TensorVariable:
    try:
        tensor = pt.as_tensor_variable(value)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise TypeError(f"{label} is {value!r}, not a number or a PyTensor expression.") from error
    if tensor.ndim:
        causes = [f"p.{name} has shape {shape}" for name, shape in vectors.items()]
        raise ValueError(
            f"{label} is a vector, but equations are written for one subject and scenario"
            f"{': ' if causes else ''}{', '.join(causes)}. To solve once for each element, pass "
            f"the vector in `params` and name its dimension, of the same length, in `dims=`. "
            f"With an event table, that dimension must be called 'subject' or 'record'."
        )
    return tensor.astype("float64")
