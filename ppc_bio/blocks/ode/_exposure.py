"""The summaries of a trajectory that take a further solve, and so are made only when asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .._quantity import Quantity, Summary
from .._schema import Draws
from ._block import OdeBlock
from ._requests import BeforeRequest, CumulativeAreaRequest, Request, Window, WindowRequest
from ._trajectory import Trajectory, exact_if_constant
from ._window_record import Bounded, WindowRecord

# The solver takes a time this close to another for the same, or for just before it.
TIME_RTOL = 1e-11
WINDOWED = {
    "min": "the lowest value of {name} {during}",
    "max": "the highest value of {name} {during}",
    "time_of_max": "the time at which {name} is highest {during}",
    "final": "{name} {at_the_end}",
    "auc": "the area under {name} {during}",
    "half_life": "the half-life of {name} {at_the_end}, +inf where it is not falling",
}
OVER_TIME = {
    "before": "{name} just before each output time",
    "cumulative_auc": "the area under {name} from the start to each output time",
}


@dataclass(frozen=True)
class Exposure:
    """The summary `suffix` of a trajectory, over a `window`, under the name that was asked for.

    A trajectory that is not `continuous` has values at its outputs alone, and needs no solve.
    """

    name: str
    path: Trajectory
    suffix: str
    window: Window
    continuous: bool

    @classmethod
    def suffixes(cls, continuous: bool, windowed: bool) -> list[str]:
        if not continuous:
            return ["min", "max", "final"] * windowed
        return [*WINDOWED, *(() if windowed else OVER_TIME)]

    @property
    def request(self) -> Request:
        if self.suffix in WINDOWED:
            return WindowRequest(self.path.name, self.window)
        return (BeforeRequest if self.suffix == "before" else CumulativeAreaRequest)(self.path.name)

    @property
    def unanswered(self) -> bool:
        return self.continuous and self.request.name not in self.path.schema.variables

    @property
    def at_outputs(self) -> bool:
        """Whether it follows from a solve and shows only its output times."""
        solved = self.path.name in (self.path.schema.dependence or {})
        return self.suffix in OVER_TIME or (solved and not self.continuous)

    @cached_property
    def summary(self) -> Summary:
        start, stop = self.window
        opens = "the start" if start is None else f"time {start:.10g}"
        closes = "the last output" if stop is None else f"{stop:.10g}"
        during, at_the_end = f"from {opens} to {closes}", "at the last output time"
        if not self.continuous:
            during, at_the_end = f"at the outputs {during}", f"at the last output {during}"
        elif stop is not None:
            at_the_end = f"just before time {closes}"
        text = (WINDOWED | OVER_TIME)[self.suffix].format(
            name=self.path.schema.display(self.path.name), during=during, at_the_end=at_the_end
        )
        text = text if self.suffix in OVER_TIME else self.path.describe(text)
        return Summary(self.name, self.path.name, text, self.quantity, automatic=False)

    def quantity(self, draws: Draws) -> Quantity:
        path, schema = self.path, self.path.schema
        if self.suffix in OVER_TIME:
            return self._over_time(draws)
        if not self.continuous:
            return Quantity(schema.label(self._over_outputs(draws), path.individual_dims))
        if self.unanswered:
            values, bounds = self._from_intervals(draws)
        else:
            record = WindowRecord.read(draws.dense(self.request.name))
            values, bounds = getattr(record, self.suffix)()
        labelled = schema.label(values, path.individual_dims)
        return Quantity(labelled, bounds if np.isnan(values).any() else None)

    def _over_time(self, draws: Draws) -> Quantity:
        path, own = self.path, draws.labelled(self.path.name)
        if not self.unanswered:
            values = np.moveaxis(draws.dense(self.request.name), -1, path.time_axis)
            if self.suffix == "cumulative_auc":
                highest = (path.quantity(draws).extremes or (None, own.values))[1]
                values = exact_if_constant(values, highest, path.elapsed)
        elif self.suffix == "before":
            values = np.where(path.along_time(self._unbroken), own.values, np.nan)
        else:
            values = np.full(own.shape, np.nan)
        return Quantity(own.copy(data=values))

    def absent_subjects(self, draws: Draws) -> np.ndarray:
        """Which of an event table's subjects have no time in the window."""
        block = self.path.block
        if block is None or not block.table or self.suffix in OVER_TIME or self.unanswered:
            return np.zeros(1, bool)
        absent = WindowRecord.read(draws.dense(self.request.name)).solved[..., 0] == 0
        return absent.reshape(-1, absent.shape[-1]).any(axis=0)

    @cached_property
    def times(self) -> np.ndarray:
        """The solver's time of each output, or else the variable's own label."""
        schema, block, dim = self.path.schema, self.path.block, self.path.time_dim
        if block is not None and not block.table:
            return schema.coords.get(block.time_dim, schema.coords[dim])
        return schema.annotations.get(dim, {}).get("time", schema.coords[dim])

    @cached_property
    def _since(self) -> np.ndarray:
        """When the interval up to each output begins, and NaN where that is not known."""
        block, times = self.path.block, pd.Series(self.times, dtype=float)
        if block is None or self.path.time_dim not in self.path.schema.coords:
            return np.full(len(times), np.nan)
        if not block.table:
            return times.shift(fill_value=block.t0).to_numpy()
        subjects = self.path.schema.annotations[block.time_dim]["subject"]
        return times.groupby(subjects).shift().mask(times.index.isin(block.resets)).to_numpy()

    @cached_property
    def _unbroken(self) -> np.ndarray:
        """The outputs at which it is sure not to jump. Only a state is, as an output may switch."""
        block, channels = self.path.block, self.path.channels()
        unbroken = self._since < self.times
        if block is None or channels is None or block.jumps is None:
            return unbroken & False
        for jump in block.jumps:
            unbroken[jump.positions] &= not np.isin(channels, jump.channels).any()
        return unbroken & (channels < len(block.states)).all()

    @property
    def _ends(self) -> tuple[float, float]:
        """Each moved onto an output that it misses only by round-off."""

        def placed(end: float) -> float:
            return next(iter(self.times[np.isclose(self.times, end, TIME_RTOL, 0)]), end)

        start, stop = self.window
        return placed(-np.inf if start is None else start), placed(np.inf if stop is None else stop)

    def _reduced(self, values: np.ndarray, chosen: np.ndarray, blank: float) -> np.ndarray:
        """Each individual's highest of the chosen elements."""
        chosen_values = np.where(self.path.along_time(chosen), values, blank)
        return self.path.per_individual(chosen_values, np.maximum)

    def _may_jump_at(self, time: float) -> bool:
        """Whether any trajectory that the variable follows may."""
        schema = self.path.schema
        follows = (schema.dependence or {}).get(self.path.name)
        for block in schema.blocks_of(OdeBlock) if follows else ():
            at = block.jump_outputs((follows and follows.reads) or block.quantities)
            times = block.output_times(schema)
            if at and (times is None or np.isclose(times[at], time, TIME_RTOL, 0).any()):
                return True
        return False

    def _over_outputs(self, draws: Draws) -> np.ndarray:
        (start, stop), values = self._ends, draws.dense(self.path.name).astype(float)
        inside = (self.times >= start) & (self.times <= stop)
        if not inside.any():
            raise ValueError(f"{self.name!r} has no output time in its window. Widen it.")
        if (self.times == stop).any() and self._may_jump_at(stop):
            raise ValueError(
                f"{self.path.name!r} exists only at the output times, and a dose or an assignment "
                f"may fall on {stop:.10g}, so {self.name!r} would take the value after it. For a "
                "trough, compute it in a function from X.before, where X is the state or output "
                "that it follows. Otherwise end the window between two outputs."
            )
        if self.suffix == "final":
            inside &= self.times == self.times[inside].max()
            inside[: np.flatnonzero(inside)[-1]] = False
        sign = -1 if self.suffix == "min" else 1
        return sign * self._reduced(sign * values, inside, -np.inf)

    def _from_intervals(self, draws: Draws) -> Bounded:
        """What the model's own solve settles, from the intervals between its outputs."""
        path, (start, stop), times, since = self.path, self._ends, self.times, self._since
        shape = path.final(draws).values.shape
        floor, ceiling = np.full(shape, -np.inf), np.full(shape, np.inf)
        if (
            path.block is None
            or path.block.table
            or not max(start, since[0]) < min(stop, times[-1])
        ):
            return floor * np.nan, (floor, ceiling)
        own = path.quantity(draws)
        values, closing = own.values.values, (times == stop) & self._unbroken
        enclosed = self.window.stop is None or stop <= times[-1]
        covers_all = start <= since[0] and self.window.stop in (None, times[-1])
        if self.suffix in ("min", "max"):
            sign = -1 if self.suffix == "min" else 1
            reached = (own.extremes or (values, values))[self.suffix == "max"]
            inside = (times >= start) & ((times < stop) | closing)
            whole = path.along_time(inside & (since >= start) & (since < times))
            surely = np.fmax(sign * values, np.where(whole, sign * reached, np.nan))
            floor = self._reduced(np.where(np.isnan(surely), -np.inf, surely), inside, -np.inf)
            if own.extremes and enclosed:
                most = np.where(np.isnan(values + reached), np.inf, sign * reached)
                ceiling = self._reduced(most, (times > start) & (since < stop), -np.inf)
            floor, ceiling = (floor, ceiling) if sign > 0 else (-ceiling, -floor)
        elif self.suffix == "final" and (closing.any() or self.window.stop is None):
            at = closing.argmax() if closing.any() else -1
            floor = ceiling = values.take(at, axis=path.time_axis)
        elif self.suffix == "auc" and path.records("auc") and covers_all:
            floor = ceiling = path.recorded(draws, "auc").values.values
        return np.where(floor == ceiling, floor, np.nan), (floor, ceiling)
