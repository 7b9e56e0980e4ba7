"""The time axis of a quantity, and the interval of time that leads up to each of its elements."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...blocks import OdeBlock, Schema
from .._selection import LABEL_RTOL, Labels


@dataclass(frozen=True)
class Timeline:
    """Dimension `dim` runs through time. `key` names its times, which in a table are annotations.

    `individuals` tells a table's subjects apart, and `start` is where the `solve` began. Times that
    are not `exact` are labels of the user's own, and not the solver's.
    """

    dim: str
    key: str
    times: np.ndarray
    individuals: np.ndarray
    start: np.ndarray | float
    solve: OdeBlock | None
    exact: bool = True

    @classmethod
    def find(cls, labels: Labels, schema: Schema) -> "Timeline | None":
        solves = schema.blocks_of(OdeBlock)
        untimed = {dim: t for block in solves for dim, t in block.untimed_dims(schema).items()}
        for block, dim in [*_solved_dims(labels.name, solves, schema), (None, "time")]:
            table = block is not None and block.table
            key = "time" if table or (dim in untimed and dim != "time") else dim
            if dim not in labels.by_key or key not in labels.by_key:
                continue
            along, times = labels.by_key[key]
            if along != dim or times.dtype.kind not in "fiu":
                continue
            subjects = labels.by_key.get("subject") if table else None
            who = np.zeros(len(times), int) if subjects is None else pd.factorize(subjects[1])[0]
            start = times if table else block.t0 if block else times[0]
            # Positions in the solve's record say nothing of draws that were cut along time.
            solve = block if block and block.n_times == len(times) else None
            return cls(dim, key, times, who, start, solve)._relabelled(untimed.get(dim, times))
        return None

    def _relabelled(self, solved: np.ndarray) -> "Timeline":
        if solved.shape != self.times.shape or np.allclose(solved, self.times, LABEL_RTOL, 0):
            return self
        return replace(
            self, start=self.times[0] if self.start == solved[0] else -np.inf, exact=False
        )

    def splits_time(self, key: str, labels: Labels) -> bool:
        """Whether a label changes over an individual's time, as a subject's study arm does not."""
        dim, values = labels.by_key[key]
        if dim != self.dim:
            return False
        return bool(pd.Series(values).groupby(self.individuals).nunique(dropna=False).max() > 1)

    @cached_property
    def previous(self) -> np.ndarray:
        """The position of the individual's previous output, or the same position for its first."""
        positions = pd.Series(np.arange(len(self.times)))
        return positions.groupby(self.individuals).shift().fillna(positions).to_numpy(int)

    @cached_property
    def first(self) -> np.ndarray:
        return self.previous == np.arange(len(self.times))

    @cached_property
    def resets(self) -> np.ndarray:
        """The outputs at which a subject begins another occasion."""
        resets = self.times < self.times[self.previous]
        resets[self.solve.resets if self.solve else []] = True
        return resets & ~self.first

    @cached_property
    def since(self) -> np.ndarray:
        """The time at which each output's interval begins."""
        since = np.where(self.resets, self.times, self.times[self.previous])
        return np.where(self.first, self.start, since)

    @cached_property
    def until(self) -> np.ndarray:
        """How far the solve can go on from each output before time belongs to another."""
        until = np.full(len(self.times), np.inf)
        before = self.times[self.previous]
        restarts = np.where(self.times < before, np.inf, self.times)
        until[self.previous[~self.first]] = np.where(self.resets, restarts, before)[~self.first]
        return until

    def two_sided(self, channels: np.ndarray | None) -> np.ndarray:
        """The outputs just before which the channels, by default any, may have other values."""
        recorded = self.solve.jumps if self.solve else None
        jumps = np.full(len(self.times), recorded is None)
        for jump in recorded or ():
            if channels is None or np.isin(channels, jump.channels).any():
                jumps[jump.positions] = True
        return jumps & (np.where(self.first, self.start, self.times[self.previous]) < self.times)


def _solved_dims(name: str, solves: list[OdeBlock], schema: Schema) -> list[tuple[OdeBlock, str]]:
    """The time dimensions of all solves, with the solve behind the quantity `name` first.

    Solves may share their times and differ in their starts and doses.
    """
    names = {name, name.removesuffix(".rate")}
    followers = [
        (variable, block, schema.variables[variable].dims[axis])
        for block in solves
        if block.time_dim in schema.coords
        for variable, axis in block.time_axes(schema).items()
    ]
    return [
        *((block, dim) for variable, block, dim in followers if variable in names),
        *((block, block.time_dim) for block in solves if not names.isdisjoint(block.quantities)),
        *((block, block.time_dim) for block in solves),
        *((block, dim) for _, block, dim in followers),
    ]
