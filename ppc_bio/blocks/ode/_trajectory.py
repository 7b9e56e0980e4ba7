"""Trajectories and their summaries, read from what an ODE block records."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..._arrays import per_draw_any
from .._quantity import Pair, Quantity, Summary
from .._schema import Draws, Schema
from ._requests import ExtremesRequest

if TYPE_CHECKING:
    from ._block import OdeBlock

RECORDED = {
    "time_of_max": "the time at which {} is highest",
    "auc": "the area under {}, from the start to the last output",
    "first_negative": "the time at which {} first goes below zero, +inf for never",
}
# Well above round-off, also in draws saved in single precision.
RECORD_RTOL = 1e-3
# The round-off in an area that is summed over the solver's steps.
AREA_ROUND_OFF = 1e-11


@dataclass(frozen=True)
class Trajectory:
    """A variable over time, which may follow from the solve `block`.

    A state or output is a `channel` of that block's record; an elementwise function of them has
    none. A variable that holds several states of a `pm.ode` solve has a channel for each, and its
    time axis need not be the last.
    """

    name: str
    schema: Schema
    block: "OdeBlock | None" = None
    channel: int | np.ndarray | None = None
    time_axis: int = -1

    @cached_property
    def has_extremes(self) -> bool:
        followed = ExtremesRequest(self.name).name in self.schema.variables
        return followed or (self.records("low") and self.records("high"))

    @property
    def time_dim(self) -> str:
        return ("draw", *self.schema.variables[self.name].dims)[self.time_axis]

    def channels(self, rate: bool = False) -> np.ndarray | None:
        """The channels of its block that it or its rate holds."""
        if self.block is None or self.channel is None:
            return None
        return np.asarray(self.channel + (len(self.block.quantities) if rate else 0))

    def records(self, part: str) -> bool:
        if self.block is None or self.channel is None:
            return False
        return self.block.part(part) in self.schema.variables

    def _part(self, draws: Draws, part: str, rate: bool = False) -> np.ndarray:
        assert self.block is not None
        assert self.channel is not None
        channel = self.channel + (len(self.block.quantities) if rate else 0)
        return draws.dense(self.block.part(part))[:, channel]

    def _over_time(self, draws: Draws, part: str, rate: bool = False) -> np.ndarray:
        values = self._part(draws, part, rate)
        return values if self.time_axis == -1 else np.moveaxis(values, -1, self.time_axis)

    def _extremes(self, draws: Draws, rate: bool = False) -> Pair | None:
        if not self.has_extremes:
            return None
        if self.channel is None:
            low, high, last = read_extremes(draws, ExtremesRequest(self.name).name, self.time_axis)
            # That solve was a second one, and where it stopped short the interval is not known.
            unfinished = np.isnan(last) & ~np.isnan(draws.dense(self.name))
            return np.where(unfinished, np.nan, low), np.where(unfinished, np.nan, high)
        return self._over_time(draws, "low", rate), self._over_time(draws, "high", rate)

    def require_own_record(self, draws: Draws) -> None:
        """Refuse values that were cut or replaced after the solve, which the record describes."""
        extremes = None if self.channel is None else self._extremes(draws)
        if self.block is None or extremes is None:
            return
        (low, high), values = extremes, draws.dense(self.name)
        if (times := self.block.n_times) != values.shape[self.time_axis]:
            raise ValueError(
                f"{self.name!r} was solved for {times:,} output times and the draws hold "
                f"{values.shape[self.time_axis]:,}, so its extremes would be wrong. Check the "
                "whole draws, and select with where=."
            )
        with np.errstate(invalid="ignore"):
            slack = RECORD_RTOL * np.fmax.reduce(np.abs(values), axis=None)
            outside = per_draw_any((values < low - slack) | (values > high + slack))
        if outside.all():
            raise ValueError(
                f"{self.name!r} is not what {self.block.name!r} solved: it was replaced or "
                "rescaled afterwards. Intervene on the parameters, initial values or doses, and "
                "give a rescaled quantity a name of its own."
            )

    def quantity(self, draws: Draws) -> Quantity:
        return Quantity(draws.labelled(self.name), extremes=self._extremes(draws))

    def rate(self, draws: Draws) -> Quantity:
        rates = self._extremes(draws, rate=True)
        dims = self.schema.variables[self.name].dims
        return Quantity(self.schema.label(self._over_time(draws, "rate"), dims), extremes=rates)

    @cached_property
    def individual_dims(self) -> tuple[str, ...]:
        dims = ["draw", *self.schema.variables[self.name].dims]
        del dims[self.time_axis]
        subject = self.block.individual_dims[-1:] if self.block and self.block.table else ()
        return (*dims[1:], *subject)

    @cached_property
    def _records_by_subject(self) -> Pair | None:
        """For an event table, the order that groups its records and where each group starts."""
        if self.block is None or not self.block.table:
            return None
        subjects = self.schema.annotations[self.block.time_dim]["subject"]
        codes = pd.Index(self.schema.coords[self.individual_dims[-1]]).get_indexer(
            pd.Index(subjects)
        )
        order = np.argsort(codes, kind="stable")
        return order, np.flatnonzero(np.diff(codes[order], prepend=-1))

    def per_individual(self, values: np.ndarray, ufunc: np.ufunc) -> np.ndarray:
        if self._records_by_subject is None:
            # Along short rows, `reduce` takes more than twice as long.
            return ufunc.reduceat(values, [0], axis=self.time_axis).squeeze(self.time_axis)
        order, starts = self._records_by_subject
        return ufunc.reduceat(np.moveaxis(values, self.time_axis, -1)[..., order], starts, axis=-1)

    def extreme(self, draws: Draws, highest: bool) -> Quantity:
        return draws.memo(("extreme", self.name, highest), partial(self._extreme, draws, highest))

    def _lacks_values(self, draws: Draws) -> np.ndarray | np.bool_:
        """For each individual, whether it is NaN at any output."""
        lacking = np.isnan(draws.dense(self.name))
        return self.per_individual(lacking, np.logical_or) if lacking.any() else np.False_

    def _extreme(self, draws: Draws, highest: bool) -> Quantity:
        values = draws.dense(self.name)
        reached = (self._extremes(draws) or (values, values))[highest]
        extreme = self.per_individual(reached, np.maximum if highest else np.minimum)
        lacking = draws.memo(("lacks values", self.name), partial(self._lacks_values, draws))
        failed = np.isnan(extreme) | lacking
        if not failed.any():
            return Quantity(self.schema.label(extreme, self.individual_dims))
        # What a draw reached before it failed still bounds its extreme from one side.
        beyond = np.inf if highest else -np.inf
        seen = self.per_individual(reached, np.fmax if highest else np.fmin)
        ends = (np.where(np.isnan(seen), -beyond, seen), np.where(failed, beyond, seen))
        labelled = self.schema.label(np.where(failed, np.nan, extreme), self.individual_dims)
        return Quantity(labelled, bounds=ends if highest else (ends[1], ends[0]))

    def final(self, draws: Draws) -> Quantity:
        last: int | np.ndarray = -1
        if self._records_by_subject is not None:
            order, starts = self._records_by_subject
            last = order[np.append(starts[1:], len(order)) - 1]
        elif self.block is None:
            # Only a solver's times are sure to be in order.
            times = self.schema.coords[self.time_dim]
            last = times.argsort(kind="stable")[-1] if times.dtype.kind in "fiumM" else -1
        values = draws.dense(self.name)
        if np.ndim(last):
            values = np.moveaxis(values, self.time_axis, -1)
        values = values.take(last, axis=-1 if np.ndim(last) else self.time_axis)
        return Quantity(self.schema.label(values, self.individual_dims))

    def recorded(self, draws: Draws, part: str) -> Quantity:
        values = self._part(draws, part)
        if part == "auc":
            highest = self.extreme(draws, highest=True).values.values
            values = exact_if_constant(values, highest, self._duration)
        return Quantity(self.schema.label(values, self.individual_dims))

    def along_time(self, vector: np.ndarray) -> np.ndarray:
        """A value for each output, shaped to broadcast against the draws."""
        ndim = 1 + len(self.schema.variables[self.name].dims)
        return np.moveaxis(vector.reshape(*[1] * (ndim - 1), -1), -1, self.time_axis)

    @cached_property
    def elapsed(self) -> np.ndarray:
        """The time solved up to each output, `along_time`, and NaN where that is not known."""
        block = self.block
        if block is None or (times := block.output_times(self.schema)) is None:
            return self.along_time(np.full(len(self.schema.coords[self.time_dim]), np.nan))
        if not block.table:
            return self.along_time(times - block.t0)
        subjects = self.schema.annotations[block.time_dim]["subject"]
        own = pd.Series(times).groupby(subjects)
        turned_back = own.diff().clip(upper=0).fillna(0).groupby(subjects).cumsum()
        return self.along_time((times - own.transform("first") - turned_back).to_numpy())

    @cached_property
    def _duration(self) -> np.ndarray:
        return self.per_individual(self.elapsed, np.maximum)

    def describe(self, summary: str) -> str:
        dims = " and ".join(self.individual_dims)
        return f"{summary}, for each {dims}" if dims else summary

    def summaries(self) -> Iterator[Summary]:
        def summary(
            suffix: str, text: str, compute: Callable[[Draws], Quantity], automatic: bool = True
        ) -> Summary:
            solved = automatic and self.channel is not None
            return Summary(f"{self.name}.{suffix}", self.name, self.describe(text), compute, solved)

        name = self.schema.display(self.name)
        when = "at any time" if self.has_extremes else "at the output times"
        for suffix, word, highest in (("min", "lowest", False), ("max", "highest", True)):
            text = f"the {word} value of {name} {when}"
            yield summary(suffix, text, partial(self.extreme, highest=highest))
        yield summary("final", f"{name} at the last output time", self.final)
        for part, text in RECORDED.items():
            if self.records(part):
                yield summary(part, text.format(name), partial(self.recorded, part=part))
        if self.block and self.records("rate") and self.name not in self.block.outputs:
            yield summary("rate", f"the derivative of {name} over time", self.rate, False)


@np.errstate(invalid="ignore", over="ignore")
def exact_if_constant(areas: np.ndarray, levels: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
    """So that an indicator which stays on gives the whole time, and not a hair less."""
    exact = levels * elapsed
    return np.where(np.abs(areas - exact) < AREA_ROUND_OFF * np.abs(areas), exact, areas)


def read_extremes(draws: Draws, name: str, time_axis: int) -> np.ndarray:
    """The lowest, highest and last values that answer a request, laid out as its variable is."""
    record = np.moveaxis(draws.dense(name), 1, 0)
    return np.moveaxis(record, -1, time_axis + (time_axis > 0))
