"""The block that an ODE records. An individual is one subject in one scenario."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, ClassVar, Literal

import numpy as np

from ..._contract import SolveStatus, VariableInfo, split_summary
from ..._provenance import array_text
from .._block import Block, BlockFailure
from .._quantity import Quantity, Summary
from .._record import BlockRecord
from .._schema import Annotations, Draws, Schema
from ._trajectory import Trajectory

# The summaries that have the units of time.
TIMES = ("time_of_max", "first_negative", "half_life")

METHOD = "Dormand–Prince of order 8, and Rodas5P wherever a draw is stiff"

type JumpCause = Literal["dose", "assignment", "trigger"]


@dataclass(frozen=True)
class Jump:
    """The `positions` along time at which a dose, assignment or reset may make `channels` jump."""

    channels: list[int]
    positions: list[int]


@dataclass(frozen=True)
class JumpTimes:
    """When one kind of `cause` makes `channels` jump, by the labels of `dose_times`.

    Each time is a fixed part, followed by a weight for each input in the block's part "timing".
    Triggers have their times in the part "event_times".
    """

    channels: list[int]
    times: dict[str, list[list[float]]]
    cause: JumpCause = "dose"


@dataclass(frozen=True)
class View:
    """A Deterministic that selects whole `states`, an index or nested lists of them."""

    time_axis: int
    states: Any


@dataclass(frozen=True, kw_only=True)
class OdeBlock(Block):
    """Its quantities are the states and outputs, and its channels those and the states' rates.

    Trajectories lie over (*individual_dims, time_dim). In an event `table` the records stand for
    time and for the last of those, the subject, and `resets` are the records that follow a reset.
    `units` has text by variable and under "time", and `dose_times` the fixed times by
    `panel_label`. `jumps` and `jump_times` are None where they were not recorded, and only a
    `pm.ode` solve has `views`.
    """

    kind = "ode"
    stored_as: ClassVar[Mapping[str, str]] = {"individual_dims": "unit_dims"}

    states: tuple[str, ...]
    outputs: tuple[str, ...] = ()
    individual_dims: tuple[str, ...] = ()
    time_dim: str
    table: bool = False
    n_times: int
    t0: float
    rtol: float
    # By state, with 0 where it follows the state's size. These two are None if not recorded.
    atol: list[float] | None = None
    max_steps: int | None = None
    units: dict[str, str] = field(default_factory=dict)
    dose_times: dict[str, list[float]] = field(default_factory=dict)
    # Some amounts are functions, so a dose that is due may not be given.
    decided_doses: bool = False
    jumps: list[Jump] | None = None
    jump_times: list[JumpTimes] | None = None
    resets: list[int] = field(default_factory=list)
    n_event_times: int = 0
    views: dict[str, View] | None = None

    @property
    def quantities(self) -> tuple[str, ...]:
        return (*self.states, *self.outputs)

    @property
    def trajectory_dims(self) -> tuple[str, ...]:
        return (*(self.individual_dims[:-1] if self.table else self.individual_dims), self.time_dim)

    @property
    def settings(self) -> Mapping[str, str]:
        limits = [f"rtol {self.rtol:g}"]
        if self.atol and any(self.atol):
            limits.append(f"atol {array_text(np.array(self.atol))} by state")
        if self.atol and not all(self.atol):
            limits.append("atol follows the size of each state" + " with 0" * any(self.atol))
        if self.max_steps:
            limits.append(f"at most {self.max_steps:,} steps")
        return {
            "States": ", ".join(self.states) or "none",
            "Outputs": ", ".join(self.outputs) or "none",
            "Solver": f"{METHOD}; {'; '.join(limits)}",
        }

    def panel_label(self, levels: Mapping[str, str]) -> str:
        """The key in `dose_times` for a scenario, or for an event table's subject in one."""
        dims = ("scenario", "subject") if self.table else ("scenario",)
        return ", ".join(levels.get(dim, "") for dim in dims if dim in self.individual_dims)

    def record(self) -> BlockRecord:
        channels = (*self.quantities, *(f"{state}.rate" for state in self.states))
        labels = {"state": self.states, "channel": channels, "quantity": self.quantities}
        if self.n_event_times:
            labels["event"] = tuple(map(str, range(self.n_event_times)))
        return BlockRecord(self, {self.part(k): np.array(v, object) for k, v in labels.items()})

    @property
    def drawn_parts(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of each value that it records with a draw.

        "low" and "high" are the extremes since the individual's previous output. "event_times" are
        the first times at which a condition triggered an assignment, and then +inf.
        """
        over_time, each = self.trajectory_dims, self.individual_dims
        return {
            "rate": (self.part("state"), *over_time),
            **dict.fromkeys(["low", "high"], (self.part("channel"), *over_time)),
            **dict.fromkeys(
                ["time_of_max", "auc", "first_negative"], (self.part("quantity"), *each)
            ),
            **({"event_times": (self.part("event"), *each)} if self.n_event_times else {}),
            **dict.fromkeys(["status", "failure_time"], each),
        }

    def is_drawn(self, schema: Schema) -> bool:
        return True  # Any of its trajectories may be.

    def time_axes(self, schema: Schema) -> dict[str, int]:
        """The time axis of each of the user's own variables that is a whole trajectory of it."""
        followers = (schema.dependence or {}).items()
        axes = {name: found.time_axis for name, found in followers if found.block == self.name}
        axes |= {name: view.time_axis for name, view in (self.views or {}).items()}
        return {name: axis for name, axis in axes.items() if name in schema.variables}

    def possible_time_axes(self, variable: VariableInfo) -> list[int]:
        """The axis that is named for its times, or else those of their length, the last first."""
        if self.time_dim in variable.dims:
            return [variable.dims.index(self.time_dim)]
        return [axis for axis, own in enumerate(variable.shape) if own == self.n_times][::-1]

    def output_times(self, schema: Schema) -> np.ndarray | None:
        """The time of each output or record, if the draws have them all."""
        labels = schema.annotations.get(self.time_dim, {}) if self.table else schema.coords
        times = labels.get("time" if self.table else self.time_dim)
        whole = times is not None and times.dtype.kind in "fiu" and len(times) == self.n_times
        return times if whole else None

    def jump_outputs(self, quantities: Collection[str]) -> list[int]:
        """The outputs at which any of these states and outputs may jump."""
        if self.jumps is None:
            return list(range(self.n_times)) if self.views is None else []
        channels = {at for at, name in enumerate(self.quantities) if name in quantities}
        return [at for jump in self.jumps if channels & {*jump.channels} for at in jump.positions]

    def untimed_dims(self, schema: Schema) -> dict[str, np.ndarray]:
        """The output times, for each dimension of those variables that has other labels."""
        if self.table or (times := schema.coords.get(self.time_dim)) is None:
            return {}
        dims = (schema.variables[name].dims[axis] for name, axis in self.time_axes(schema).items())
        return {dim: times for dim in dims if not np.array_equal(schema.coords[dim], times)}

    def add_annotations(self, schema: Schema, annotations: Annotations) -> None:
        for name, axis in self.time_axes(schema).items() if self.table else ():
            annotations.setdefault(schema.variables[name].dims[axis], annotations[self.time_dim])
        for dim, times in self.untimed_dims(schema).items():
            annotations.setdefault(dim, {}).setdefault("time", times)

    def trajectories(self, schema: Schema) -> dict[str, Trajectory]:
        found = {
            name: Trajectory(name, schema, self, time_axis=axis + 1)
            for name, axis in self.time_axes(schema).items()
        }
        for channel, name in enumerate(self.quantities):
            found[name] = Trajectory(name, schema, self, channel)
        for name, view in (self.views or {}).items():
            several = np.array(view.states), view.time_axis + 1
            found[name] = Trajectory(
                name, schema, self, *(several if np.ndim(view.states) else [view.states])
            )
        return {name: found[name] for name in found if name in schema.variables}

    def require_unchanged(self, draws: Draws) -> None:
        for trajectory in self.trajectories(draws.schema).values():
            trajectory.require_own_record(draws)

    def summaries(self, schema: Schema) -> Iterator[Summary]:
        for trajectory in self.trajectories(schema).values():
            yield from trajectory.summaries()

    def readers(self, schema: Schema) -> dict[str, Callable[[Draws], Quantity]]:
        return {name: own.quantity for name, own in self.trajectories(schema).items()}

    def units_of(self, quantity: str) -> str:
        owner, suffix, _ = split_summary(quantity)
        if quantity in self.units or owner not in self.units:
            return self.units.get(quantity, "")
        own, time = self.units[owner], self.units.get("time", "time")
        derived = {
            **dict.fromkeys(["auc", "cumulative_auc"], f"{own}·{time}" if own else time),
            **dict.fromkeys(TIMES, time),
            "rate": f"{own}/{time}",
        }
        return derived.get(suffix, own)

    def statuses(self, draws: Draws) -> np.ndarray:
        """How each individual's solve ended. A status that is NaN came from a failed input."""
        status = draws.dense(self.part("status")).reshape(draws.size, -1)
        return np.nan_to_num(status, nan=SolveStatus.INVALID_INPUT).astype(int)

    def failures(self, draws: Draws) -> Iterator[BlockFailure]:
        """For each draw, that of the individual who failed earliest."""
        schema = draws.schema
        if (variable := schema.variables.get(self.part("status"))) is None:
            return
        status = self.statuses(draws)
        if not len(failed := np.flatnonzero(status.any(axis=1))):
            return
        status = status[failed]
        times = np.full(status.shape, np.nan)
        if self.part("failure_time") in schema.variables:
            times = draws.dense(self.part("failure_time"))[failed].reshape(status.shape)
        who = np.where(status == SolveStatus.OK, np.inf, np.nan_to_num(times)).argmin(axis=1)
        codes, times = (each[np.arange(len(failed)), who] for each in (status, times))
        labels = [[f"{dim}={label}" for label in schema.coords[dim]] for dim in variable.dims]
        names = np.array([", ".join(individual) for individual in product(*labels)])[who]
        for code in np.unique(codes):
            at = codes == code
            yield BlockFailure(
                failed[at], self.name, SolveStatus(code).reason, times[at], names[at]
            )


def solves_with_status(schema: Schema) -> list[OdeBlock]:
    """The ODE blocks whose solver status came with the draws."""
    return [b for b in schema.blocks_of(OdeBlock) if b.part("status") in schema.variables]
