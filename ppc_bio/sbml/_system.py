"""An SBML model, ready to be built into PyMC models."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from .._collector import collector_paused
from .._contract import SAMPLE_DIMS
from .._messages import first_few
from .._provenance import Provenance
from .._recording import records_call
from ..ode import ODE
from ..ode._assignments import Conditional
from ..ode._tracing import known_names
from ..ode._values import as_value
from ._dynamics import Dynamics
from ._events import translate_events
from ._names import NameIndex
from ._symbols import TIME, FormulaGraph, Node, Operand, is_number, name_of, symbols
from ._tensors import to_tensors

_GIVEN = "@given "


class SBMLSystem:
    """The equations of an SBML file. `read_sbml` makes one.

    Attributes
    ----------
    names : mapping
        The name that the file gives each identifier, where that differs. `build` takes either.
    """

    provenance = Provenance()

    def __init__(self, dynamics: Dynamics) -> None:
        self._dynamics = dynamics
        self._events, self._index = translate_events(dynamics), NameIndex(dynamics)
        self.names = dict(dynamics.description.names)
        description = dynamics.description
        values = {
            name: value.value if is_number(value) else math.nan
            for name, value in zip(
                description.start, dynamics.start(description.start, {}, 0.0), strict=True
            )
        }
        moving = {*description.species, *description.rate_rules}
        self._params = {k: v for k, v in values.items() if k not in moving}
        self._initial = {k: v for k, v in values.items() if k in moving}

    # An edit to either would reach no equation, so it is refused.
    @property
    def params(self) -> Mapping[str, float]:
        """The file's value of each parameter, compartment and stoichiometry that follows no rule.

        A reaction's own parameter is ``"reaction.parameter"``. NaN stands for no value.
        """
        return MappingProxyType(self._params)

    @property
    def initial(self) -> Mapping[str, float]:
        """The file's starting value of each species, and of whatever else has a rate rule.

        A species is a concentration, or an amount if it has only substance units.
        """
        return MappingProxyType(self._initial)

    def __repr__(self) -> str:
        return (
            f"<SBML system from {self._dynamics.description.name}: "
            f"{len(self._dynamics.derivatives)} states, {len(self.params)} parameters>"
        )

    @records_call
    @collector_paused()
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
            Numbers or model variables in place of the file's values, by id or by name. Each
            replaces its own initial assignment, and the other initial assignments follow it.
        outputs : collection of str, optional
            What to keep beside the states. By default that is whatever varies, reaction rates
            included, and each species as ``<id>_amount`` and ``<id>_concentration``.
        **options
            The other options of `ODE`, such as ``doses``, ``dims`` and ``rtol``.

        Returns
        -------
        dict
            The Deterministic of each state and output, by id.
        """
        dynamics, t0 = self._dynamics, float(options.get("t0", 0))
        options = self._index.ode_options(options)
        given = self._index.by_identifier(params, initial)
        self._check_given(given, options.get("units") or {})
        kept = self._outputs(outputs, given)
        changed = [target for event in self._events for target in event.targets]
        formulas = [*dynamics.derivatives.values(), *kept.values()]
        formulas += [formula for event in self._events for formula in event.formulas]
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
        events = [
            Conditional(
                update=tracer.values(event.assignment),
                **event.trigger_fields(tracer.scalar, tracer.values),
            )
            for event in self._events
        ]
        rates, others = tracer.values(dynamics.derivatives), tracer.values(kept)
        built = ODE(
            name,
            lambda t, y, p: (rates(t, y, p), others(t, y, p)),
            initial={tracer.label(key): inputs.pop(key) for key in dynamics.derivatives},
            params={tracer.label(key): value for key, value in inputs.items()},
            times=times,
            assignments=[*events, *options.pop("assignments", ())],
            notes=[*dynamics.description.notes, *options.pop("notes", ())],
            **options,
        )
        variables = {key: tracer.label(key) for key in (*dynamics.derivatives, *kept)}
        self._index.record(variables | {key: key for key in given if _is_named(given[key], key)})
        return built

    def _check_given(self, given: Mapping[str, Any], units: Collection[str]) -> None:
        description = self._dynamics.description
        for key in given:
            if key in description.rules:
                raise ValueError(
                    f"{key!r} is a reaction or follows an assignment rule in {description.name}, "
                    "so it cannot be given a value. Set the parameters of its formula."
                )
            if key not in description.start:
                known = [*description.start, *filter(None, map(self.names.get, description.start))]
                local = [name for name in known if name.endswith(f".{key}")]
                raise ValueError(
                    f"{description.name} has no parameter or species {key!r}. "
                    f"{known_names(key, local or known)}"
                )
        for key in description.assigned_at_start:
            formula = description.start.get(key) if units and key not in given else None
            if formula and (used := [name for name in symbols([formula]) if name in units]):
                raise ValueError(
                    f"`units` names {used[0]!r}, which the initial assignment of {key!r} uses, and "
                    f"initial assignments are not converted. Give {key!r} a value of its own."
                )

    def _outputs(self, names: Collection[str] | None, given: Mapping[str, Any]) -> dict[str, Node]:
        dynamics, description = self._dynamics, self._dynamics.description
        if names is not None:
            return dynamics.outputs(map(self._index.identifier, names))
        model = pm.modelcontext(None)
        varying = [*description.species, *description.rate_rules, *description.rules]
        varying += [target for event in description.events for target in event.changes]
        varying += [
            name
            for name in (*description.assigned_at_start, *description.declared_variable)
            if name not in given and model.name_for(name) not in model.named_vars
        ]
        # Where nothing varies, the constants are all there is to show.
        constants = [
            name for name, value in description.start.items() if value and name not in given
        ]
        return dynamics.outputs([*varying, *dynamics.species_views()] or constants)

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

    def scalar(self, formula: Node, dtype: str) -> Callable[..., TensorVariable]:
        return lambda t, y, p: self._trace([formula], t, y, p, dtype)[0]

    def values(self, formulas: Mapping[str, Node]) -> Callable[..., dict[str, TensorVariable]]:
        labels = list(map(self.label, formulas))
        return lambda t, y, p: dict(
            zip(labels, self._trace(formulas.values(), t, y, p), strict=True)
        )

    def _trace(
        self, formulas: Iterable[Node], t: Any, y: Any, p: Any, dtype: str = "float64"
    ) -> list[TensorVariable]:
        def value_of(key: str) -> Any:
            return t if key == TIME else (y if key in self.states else p)[self.label(key)]

        return to_tensors(self.graph.substitute(formulas, self.constants), value_of, dtype)


def _is_named(value: Any, name: str) -> bool:
    """Whether a value is the current model's variable of that name."""
    model = pm.modelcontext(None)
    return value is model.named_vars.get(model.name_for(name))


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
