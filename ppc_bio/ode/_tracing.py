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
from ._assignments import Conditional
from ._symbolic import call_symbolically
from .engine import System, Trigger


@dataclass(frozen=True)
class Traced:
    """A system and the names of its parts.

    `system.params` are the elements of each of `params` in turn, and then those of `captured`,
    the model variables that the equations use without going through `p`. `dosed` names the state
    that each of `system.amounts` goes into.
    """

    system: System
    states: tuple[str, ...]
    outputs: tuple[str, ...]
    params: Mapping[str, tuple[TensorVariable, ...]]
    captured: tuple[TensorVariable, ...]
    dosed: tuple[str, ...]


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
    params: Sequence[str],
    shape_of_param: Callable[[str], tuple[int, ...]],
    params_source: str = "`params`",
    updates: Sequence[Callable] = (),
    constants: Mapping[str, float] | None = None,
    conditionals: Sequence[Conditional] = (),
    amounts: Sequence[tuple[str, Callable]] = (),
) -> Traced:
    """Trace `equations(t, y, p)`, and alike the assignments and the amounts of doses by state.

    Only the parameters that they use enter the system, less those in `constants`.
    """
    _check_signature(equations, "The equations take ({}), but are")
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
    derivatives, outputs = _split(result, states)
    terms = {f"The derivative of {state!r}": derivatives[state] for state in states}
    terms |= {f"The output {name!r}": value for name, value in outputs.items()}
    graphs = [_scalar(value, label, vectors) for label, value in terms.items()]

    def call(function: Callable, label: str) -> Any:
        _check_signature(function, label + " takes ({}), but is")
        return call_symbolically(function, *arguments)

    def formula(function: Callable, label: str) -> TensorVariable:
        return _scalar(call(function, label), label, vectors)

    def target(name: str) -> TensorVariable:
        if name not in y and constants and name in constants:
            raise ValueError(f"An assignment sets {name!r}, so it needs a finite value to start.")
        if name not in y and (name not in p or p[name].ndim):
            raise ValueError(
                f"An assignment sets {name!r}, which is no state or scalar parameter. "
                f"{known_names(name, [*states, *params])}"
            )
        return y[name] if name in y else p[name]

    def assignment(update: Callable | None) -> dict[TensorVariable, TensorVariable]:
        change = call(update, "An assignment") if update else {}
        if not isinstance(change, Mapping):
            raise TypeError(
                f"An assignment returned a {type(change).__name__}. Return a dict of new values by "
                "the name of a state or a parameter."
            )
        return {target(k): _scalar(new, f"The new {k!r}", vectors) for k, new in change.items()}

    def trigger(given: Conditional) -> Trigger:
        label = "An assignment's condition"
        truth = call(given.condition, label)
        condition = _scalar(truth, label, vectors)
        if pt.as_tensor_variable(truth).dtype != "bool":
            raise TypeError(
                f"{label} is a number. Return a comparison, such as `y.anc < 1`, or several "
                "joined by `&` and `|`."
            )
        return Trigger(
            condition,
            assignment(given.update),
            assignment(given.held),
            formula(given.delay, "An assignment's delay") if given.delay else None,
            formula(given.priority, "An assignment's priority") if given.priority else None,
            given.persistent,
            given.initially_true,
            given.intrinsic,
        )

    assignments, triggers = tuple(map(assignment, updates)), tuple(map(trigger, conditionals))
    doses = tuple(formula(f, f"The amount of the dose into {state!r}") for state, f in amounts)
    system, captured = close_system(
        System(
            time,
            states=tuple(y.values()),
            params=tuple(element for group in read.values() for element in group),
            derivatives=tuple(graphs[: len(states)]),
            outputs=tuple(graphs[len(states) :]),
            assignments=assignments,
            triggers=triggers,
            amounts=doses,
        )
    )
    dosed = tuple(state for state, _ in amounts)
    return Traced(system, tuple(states), tuple(outputs), read, captured, dosed)


def _check_signature(function: Callable, opening: str) -> None:
    signature = inspect.signature(function)
    try:
        names = list(signature.bind("t", "y", "p").arguments)
    except TypeError:
        names = []
    if not names or names[1:2] in (["t"], ["time"]):
        raise TypeError(
            f"{opening.replace('{}', ', '.join(signature.parameters))} called with "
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


def map_graphs(
    system: System, change: Callable[[TensorVariable, str, Any], TensorVariable]
) -> System:
    """The system with `change(graph, role, owner)` in place of each of its expressions.

    The role is the field's name. The owner is an assigned placeholder, or else a position.
    """

    def each(role: str) -> tuple[TensorVariable, ...]:
        return tuple(change(graph, role, k) for k, graph in enumerate(getattr(system, role)))

    def assigned(values: Mapping[TensorVariable, TensorVariable]) -> dict:
        return {target: change(graph, "assignment", target) for target, graph in values.items()}

    def trigger(old: Trigger) -> Trigger:
        graphs = {role: getattr(old, role) for role in ("condition", "delay", "priority")}
        new: dict[str, Any] = {r: change(g, r, None) for r, g in graphs.items() if g is not None}
        return replace(old, assignment=assigned(old.assignment), held=assigned(old.held), **new)

    return replace(
        system,
        derivatives=each("derivatives"),
        outputs=each("outputs"),
        assignments=tuple(map(assigned, system.assignments)),
        triggers=tuple(map(trigger, system.triggers)),
        amounts=each("amounts"),
    )


def graphs_of(system: System) -> list[TensorVariable]:
    """Every expression of a system."""
    graphs = []

    def note(graph: TensorVariable, *_: Any) -> TensorVariable:
        graphs.append(graph)
        return graph

    map_graphs(system, note)
    return graphs


def close_system(system: System) -> tuple[System, tuple[TensorVariable, ...]]:
    """Turn the outside variables that a system uses into further parameters, and list them."""
    own = {system.time, *system.states, *system.params}
    # The search below takes quadratic time, and most systems use nothing from outside.
    if all(
        root in own or isinstance(root, Constant) for root in graph_inputs(graphs_of(system), own)
    ):
        return system, ()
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
    closed = iter(graph_replace(graphs_of(system), replacements))
    return replace(map_graphs(system, lambda *_: next(closed)), params=params), tensors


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
