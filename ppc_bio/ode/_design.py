"""What a list of doses and an event table have in common, as `ODE` sees them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm

from .._messages import first_few
from ._dose import check_range
from ._inputs import InputMatrix, PerIndividual
from ._record import dim_length
from ._rows import FieldValue
from ._tracing import known_names
from ._units import Units
from ._values import as_value
from .engine import Field, Schedule

SCENARIO = "scenario"
OPTION_NAMES = {
    Field.LAG: "lag",
    Field.BIOAVAILABILITY: "bioavailability",
    Field.RATE: "infusion_rate",
    Field.DURATION: "infusion_duration",
}


class DoseOptions:
    """The model's own lag, bioavailability, rate and duration for doses into each state."""

    def __init__(
        self,
        options: Mapping[Field, Mapping[str, Any] | None],
        states: Sequence[str],
        params: Mapping[str, Any],
        inputs: InputMatrix,
        units: Units,
    ) -> None:
        self.states, self.units = list(states), units
        self._params, self._inputs = params, inputs
        self._given: dict[tuple[Field, str], Any] = {}
        self._field_values: dict[tuple[Field, str], FieldValue] = {}
        for field, by_state in options.items():
            if not isinstance(by_state, Mapping | None):
                raise TypeError(
                    f"`{OPTION_NAMES[field]}` must be a dict by state, as in "
                    f"{OPTION_NAMES[field]}={{{self.states[0]!r}: value}}."
                )
            for state, given in (by_state or {}).items():
                if state not in states:
                    raise ValueError(
                        f"`{OPTION_NAMES[field]}` names {state!r}, which is not a state. "
                        f"{known_names(state, states)}"
                    )
                self._given[field, state] = given
        self._unused = dict.fromkeys(self._given)

    def has(self, field: Field, state: str) -> bool:
        """Whether the model gives this field of a dose."""
        return (field, state) in self._given

    def column(self, field: Field, state: str) -> str | None:
        """The name of the table column that holds the field, if it is given that way."""
        self._unused.pop((field, state), None)
        given = self._given[field, state]
        return given if isinstance(given, str) and given not in self._params else None

    def modelled(self, field: Field, state: str) -> FieldValue:
        """The field's value, where it is given as a value or as a parameter's name."""
        if (field, state) not in self._field_values:
            what, given = f"The {OPTION_NAMES[field]} of {state!r}", self._given[field, state]
            if self.column(field, state) is not None:
                raise ValueError(
                    f"{what} is {given!r}, which is no parameter, and there is no event table to "
                    f"hold such a column. {known_names(given, self._params)}"
                )
            name = given if isinstance(given, str) else OPTION_NAMES[field]
            given = self._params[given] if isinstance(given, str) else given
            check_range(given, what, expected_range(field))
            self._field_values[field, state] = self.field_value(field, state, given, what, name)
        return self._field_values[field, state]

    def field_value(
        self, field: Field, state: str, given: Any, what: str, name: str = ""
    ) -> FieldValue:
        """Any field of a dose into `state`, in the units of that state and of time."""
        magnitude, factor = self.units.dose_field(field, state, given, what, name)
        return self._inputs.field_value(magnitude, what, factor)

    def notes(self) -> list[str]:
        """A sentence for each option that no dose used."""
        return [
            f"The {OPTION_NAMES[field]} of {state!r} applies to no dose."
            for field, state in self._unused
        ]


class Design(ABC):
    """Which individuals are solved, over which times, and what happens to them."""

    lengths: dict[str, int]
    time_dim: str
    t0: float  # The earliest start.
    table = False
    columns: Sequence[str] = ()
    amounts: Sequence[tuple[str, Callable]] = ()  # The doses' functions, each with its state.

    @abstractmethod
    def param(self, name: str, given: Any) -> PerIndividual:
        """The starting value of a parameter in each individual. `given` is None for a column."""

    @abstractmethod
    def schedule(
        self,
        inputs: InputMatrix,
        dosing: DoseOptions,
        params: Mapping[str, int],
        assignment_times: Sequence,
        equilibrate: bool,
    ) -> Schedule:
        """The rows of every individual. `params` holds each parameter's position in the system."""

    @abstractmethod
    def add_coords(self) -> None:
        """Give the model the dimension that trajectories lie along."""

    @abstractmethod
    def plotted_individuals(self) -> dict[str, int]:
        """The individuals whose doses plots mark, by the label of their panel."""


def delay_from(start: float, given: Any, what: str, inputs: InputMatrix) -> FieldValue:
    """The time from `start` to a time that may be random or a vector."""
    time = as_value(given, what)
    if not isinstance(time.data, np.ndarray):
        return inputs.field_value(time._replace(data=time.data - start) if start else time, what)
    if (time.data < start).any():
        raise ValueError(f"{what} is {time.data.min():g}, before t0 = {start:g}. Lower `t0`.")
    return inputs.field_value(time._replace(data=np.asarray(time.data - start)), what)


def expected_range(field: Field) -> str:
    """The values that a field may take, in the words of `check_range`."""
    return "above zero" if field in (Field.RATE, Field.DURATION) else "zero or more"


def by_scenario[T](doses: Mapping[Any, T], dims: Sequence[str]) -> tuple[dict[Any, T], list[str]]:
    """A dict of doses in the order of the dimension "scenario", and `dims` with that among them."""
    if not doses:
        raise ValueError("`doses` is an empty dict. Give a list of doses for each scenario.")
    labels = coordinate_order(SCENARIO, list(doses), "the keys of `doses`")
    return {label: doses[label] for label in labels}, [*[SCENARIO] * (SCENARIO not in dims), *dims]


def dim_lengths(dims: Sequence[str], time_dim: str) -> dict[str, int]:
    """Those of the dimensions that are solved over, which the model must have."""
    coords = pm.modelcontext(None).coords
    for dim in dims:
        if dim not in coords:
            raise ValueError(
                f"`dims` names {dim!r}, which the model lacks. Add it, as in "
                f"pm.Model(coords={{{dim!r}: labels}})."
            )
    if len({*dims, time_dim}) <= len(dims):
        raise ValueError(f"`dims` is {tuple(dims)}. List each once, and not {time_dim!r}.")
    return {dim: dim_length(dim) for dim in dims}


def scenario_positions(lengths: Mapping[str, int]) -> np.ndarray:
    """For each combination of some dimensions, in C order, its position along "scenario", or 0."""
    if SCENARIO not in lengths:
        return np.zeros(math.prod(lengths.values()), int)
    return np.indices(list(lengths.values()))[list(lengths).index(SCENARIO)].ravel()


def coordinate_order(dim: str, labels: list, source: str) -> list:
    """`labels` in the order of the model's dimension, which is created if it is missing."""
    model = pm.modelcontext(None)
    if dim not in model.coords:
        model.add_coord(dim, labels)
    known = model.coords[dim]
    if known is None and dim_length(dim) == len(labels):
        return labels
    by_text = {str(label): label for label in labels}
    if known is None or sorted(map(str, known)) != sorted(by_text):
        shown = f"{dim_length(dim)} elements" if known is None else f"[{first_few(known)}]"
        raise ValueError(
            f"The model's dimension {dim!r} has {shown}, but {source} are "
            f"[{first_few(labels)}]. They must be the same, in any order."
        )
    return [by_text[str(label)] for label in known]
