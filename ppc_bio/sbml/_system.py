"""An SBML model, ready to be built into PyMC models."""

import math
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from .._contract import SAMPLE_DIMS
from .._messages import first_few
from ..ode import ODE
from ..ode._tracing import known_names
from ..ode._values import as_value
from ._dynamics import Dynamics
from ._events import NEVER, START, TimedAssignment, timed_assignments
from ._symbols import TIME, FormulaGraph, Node, Operand, is_number, name_of, symbols
from ._tensors import to_tensors

_GIVEN = "@given "


class SBMLSystem:
    """The equations of an SBML file. `read_sbml` makes one.

    Attributes
    ----------
    params : mapping
        The value of each parameter, compartment and named stoichiometry that follows no rule. A
        reaction's own parameter is ``"reaction.parameter"``. NaN stands for no value.
    initial : mapping
        The starting value of each species, and of whatever else has a rate rule. A species is a
        concentration, or an amount if it has only substance units, as in the file's formulas.
    """

    def __init__(self, dynamics: Dynamics) -> None:
        self._dynamics = dynamics
        self._assignments = timed_assignments(dynamics)
        description = dynamics.description
        values = {
            name: value.value if is_number(value) else math.nan
            for name, value in zip(
                description.start, dynamics.start(description.start, {}, 0.0), strict=True
            )
        }
        moving = {*description.species, *description.rate_rules}
        self.params = {k: v for k, v in values.items() if k not in moving}
        self.initial = {k: v for k, v in values.items() if k in moving}

    def __repr__(self) -> str:
        return (
            f"<SBML system from {self._dynamics.description.name}: "
            f"{len(self._dynamics.derivatives)} states, {len(self.params)} parameters>"
        )

    def build(
        self,
        name: str,
        times: Any = None,
        *,
        params: Mapping[str, Any] | None = None,
        initial: Mapping[str, Any] | None = None,
        outputs: Collection[str] | None = None,
        **options: Any,
    ) -> dict[str, TensorVariable]:
        """Solve the system inside the current PyMC model.

        Parameters
        ----------
        name : str
            The name of the block.
        times : array_like
            The output times.
        params, initial : mapping, optional
            Numbers or model variables in place of the file's values. Each replaces its own
            initial assignment, and the other initial assignments follow it.
        outputs : collection of str, optional
            What to keep beside the states. By default that is whatever varies, reaction rates
            included, and each species as ``<id>_amount`` and ``<id>_concentration``.
        **options
            The other options of `ODE`, such as ``doses``, ``dims`` and ``rtol``.

        Returns
        -------
        dict
            The Deterministic of each state and output, by name.
        """
        dynamics, t0 = self._dynamics, float(options.get("t0", 0))
        given = self._overrides(params, initial, options.get("units") or {})
        changes = self._possible_assignments(given, t0)
        groups = [dynamics.derivatives, self._outputs(outputs, given)]
        groups += [change.values for change in changes]
        changed = [target for change in changes for target in change.values]
        formulas = [formula for group in groups for formula in group.values()]
        used = dynamics.parameters_in([*formulas, *map(dynamics.graph.symbol, changed)])
        names = [*dynamics.derivatives, *used]
        values = dict(zip(names, self._start(names, given, t0), strict=True))
        # The solver refuses an infinite input, which a file may well use as a limit.
        constants = {
            key: values.pop(key)
            for key in used
            if is_number(values[key]) and not math.isfinite(values[key].value)
            if key not in (*changed, *given)
        }
        time_dim = options.get("time_dim", "time")
        tracer = _Tracer(dynamics.graph, dynamics.derivatives, constants, time_dim)
        inputs = dict(zip(values, _evaluate(list(values.values()), given), strict=True))
        due_times = _evaluate([change.time for change in changes], given)
        derivatives, kept, *updates = (partial(tracer.trace, group) for group in groups)
        return ODE(
            name,
            lambda t, y, p: (derivatives(t, y, p), kept(t, y, p)),
            initial={tracer.label(key): inputs.pop(key) for key in dynamics.derivatives},
            params={tracer.label(key): value for key, value in inputs.items()},
            times=times,
            assignments=[*zip(due_times, updates, strict=True), *options.pop("assignments", ())],
            notes=[*dynamics.description.notes, *options.pop("notes", ())],
            **options,
        )

    def _overrides(
        self, params: Mapping[str, Any] | None, initial: Mapping[str, Any] | None, units: Any
    ) -> dict[str, Any]:
        description, given = self._dynamics.description, {**(params or {}), **(initial or {})}
        for key in given:
            if key in description.rules:
                raise ValueError(
                    f"{key!r} is a reaction or follows an assignment rule in {description.name}, "
                    "so it cannot be given a value. Set the parameters of its formula."
                )
            if key not in description.start:
                local = [name for name in description.start if name.endswith(f".{key}")]
                raise ValueError(
                    f"{description.name} has no parameter or species {key!r}. "
                    f"{known_names(key, local or description.start)}"
                )
        for key in description.assigned_at_start:
            formula = description.start.get(key) if units and key not in given else None
            if formula and (used := [name for name in symbols([formula]) if name in units]):
                raise ValueError(
                    f"`units` names {used[0]!r}, which the initial assignment of {key!r} uses, and "
                    f"initial assignments are not converted. Give {key!r} a value of its own."
                )
        return given

    def _outputs(self, names: Collection[str] | None, given: Mapping[str, Any]) -> dict[str, Node]:
        dynamics, description = self._dynamics, self._dynamics.description
        if names is None:
            model = pm.modelcontext(None)
            assigned = [target for event in description.events for target in event.changes]
            derived = [
                name
                for name in (*description.assigned_at_start, *description.declared_variable)
                if name not in given and model.name_for(name) not in model.named_vars
            ]
            names = [
                *description.species,
                *description.rate_rules,
                *description.rules,
                *assigned,
                *derived,
            ]
            # Where nothing varies, the constants are all there is to show.
            names = [*names, *dynamics.species_views()] or [
                name
                for name, value in description.start.items()
                if value is not None and name not in given
            ]
        return dynamics.outputs(names)

    def _possible_assignments(self, given: Mapping[str, Any], t0: float) -> list[TimedAssignment]:
        """The events' assignments that can happen, with times in terms of the given variables."""
        times = self._start((each.time for each in self._assignments), {**given, START: t0}, t0)
        pairs = zip(times, self._assignments, strict=True)
        return [each._replace(time=time) for time, each in pairs if not time.equals(NEVER)]

    def _start(
        self, formulas: Iterable[Node | str], given: Mapping[str, Any], t0: float
    ) -> list[Node]:
        symbol = self._dynamics.graph.symbol
        known: dict[str, Operand] = {
            key: float(value)
            if isinstance(value, int | float | np.number)
            else symbol(_GIVEN + key)
            for key, value in given.items()
        }
        values = self._dynamics.start(formulas, known, t0)
        if unset := [key for key in symbols(values) if not key.startswith(_GIVEN)]:
            raise ValueError(
                f"{self._dynamics.description.name} gives no value for {first_few(unset)}. "
                "Pass one in `params` or `initial`."
            )
        return values


class _Tracer(NamedTuple):
    """Turns formulas into the functions of `t`, `y` and `p` that `ODE` calls."""

    graph: FormulaGraph
    states: Collection[str]
    constants: Mapping[str, Node]
    time_dim: str

    def label(self, key: str) -> str:
        """A file may call a variable "time" or "chain", which are names of dimensions here."""
        return f"{key}_" if key in (self.time_dim, *SAMPLE_DIMS) else key

    def trace(self, formulas: Mapping[str, Node], t: Any, y: Any, p: Any) -> dict[str, Any]:
        def value_of(key: str) -> Any:
            return t if key == TIME else (y if key in self.states else p)[self.label(key)]

        tensors = to_tensors(self.graph.substitute(formulas.values(), self.constants), value_of)
        return dict(zip(map(self.label, formulas), tensors, strict=True))


def _evaluate(formulas: list[Node], given: Mapping[str, Any]) -> list[Any]:
    """Numbers, the user's own values untouched, and tensors for what is derived from those."""

    def own(key: str) -> Any:
        return given[key.removeprefix(_GIVEN)]

    derived = [formula for formula in formulas if formula.args]
    values = {key: as_value(own(key), repr(key.removeprefix(_GIVEN))) for key in symbols(derived)}
    for formula in derived if any(value.shape for value in values.values()) else ():
        vectors = {key: values[key] for key in symbols([formula]) if values[key].shape}
        labelled = any(axis is not None for value in vectors.values() for axis in value.labels)
        if labelled or len({(value.shape, value.names) for value in vectors.values()}) > 1:
            raise ValueError(
                f"The file computes a starting value from {first_few(vectors).replace(_GIVEN, '')}"
                ". Give these as numbers, or as model variables with the same dims (pm.Data "
                "holds fixed ones)."
            )
    graphs = to_tensors(derived, lambda key: values[key].data)
    tensors: dict[Node, Any] = dict(zip(derived, graphs, strict=True))
    return [own(name_of(f)) if name_of(f) else tensors.get(f, f.value) for f in formulas]
