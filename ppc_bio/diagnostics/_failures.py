"""One row for each failed draw: where it failed first, why, and when."""

from collections.abc import Iterable, Iterator

import numpy as np

from .._contract import BlockSpec, Failure, SolveStatus
from . import structure
from ._draws import Draws, Layout

NAMED_PARAMETER_LIMIT = 200
COUNT_OVERFLOW = "count overflow"


def solved_blocks(layout: Layout) -> list[BlockSpec]:
    """The ODE blocks whose solver status came with the draws."""
    return [b for b in layout.blocks if b.kind == "ode" and b.part("status") in layout.variables]


def solve_statuses(draws: Draws, block: BlockSpec) -> np.ndarray:
    """The status of each draw's units. A status that is itself NaN came from a failed input."""
    status = draws.dense(block.part("status")).reshape(draws.size, -1)
    return np.nan_to_num(status, nan=SolveStatus.INVALID_INPUT).astype(int)


def draws_with_status(draws: Draws, statuses: Iterable[SolveStatus]) -> np.ndarray:
    found, wanted = np.zeros(draws.size, bool), list(statuses)
    for block in solved_blocks(draws.layout):
        found |= np.isin(solve_statuses(draws, block), wanted).any(axis=1)
    return found


def unsolved(draws: Draws) -> np.ndarray:
    return draws_with_status(draws, set(SolveStatus) - {SolveStatus.OK})


class FailureLog:
    """The first failure of each draw of a batch. `cause` indexes `causes`, and is -1 for none."""

    def __init__(self, draws: Draws) -> None:
        self.causes: list[tuple[str, str]] = []
        self.cause = np.full(draws.size, -1, np.int32)
        self._solves: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        for failure in draws.batch.failures:
            self.add(failure)
        for block in solved_blocks(draws.layout):
            self._add_solves(draws, block)
        for failure in structure.failures(draws):
            self.add(failure)

    def add(self, failure: Failure) -> np.ndarray:
        """Log those draws that had no failure yet, and return them."""
        fresh = failure.positions[self.cause[failure.positions] < 0]
        if len(fresh):
            self.cause[fresh] = len(self.causes)
            self.causes.append((failure.variable, failure.reason))
        return fresh

    def _add_solves(self, draws: Draws, block: BlockSpec) -> None:
        status = solve_statuses(draws, block)
        failed = np.flatnonzero(status.any(axis=1))
        if not len(failed):
            return
        times = np.full(status[failed].shape, np.nan)
        if block.part("failure_time") in draws.layout.variables:
            times = draws.dense(block.part("failure_time"))[failed].reshape(times.shape)
        order = np.where(status[failed] == SolveStatus.OK, np.inf, np.nan_to_num(times))
        units = order.argmin(axis=1)
        first, when = status[failed, units], times[np.arange(len(failed)), units]
        names = np.array(list(_unit_names(draws.layout, block)))
        for code in np.unique(first):
            fresh = self.add(Failure(failed[first == code], block.name, SolveStatus(code).reason))
            at = np.searchsorted(failed, fresh)
            self._solves.append((fresh, when[at], names[units[at]]))

    @property
    def failed(self) -> np.ndarray:
        return self.cause >= 0

    def counts(self) -> dict[tuple[str, str], int]:
        counts = dict.fromkeys(self.causes, 0)
        for cause, count in zip(self.causes, np.bincount(self.cause[self.failed]), strict=True):
            counts[cause] += int(count)
        return counts

    def columns(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        """Reason, time, variable and unit of the failed draws at the sorted `positions`."""
        variables, reasons = np.array(self.causes, dtype=object)[self.cause[positions]].T
        times, units = np.full(len(positions), np.nan), np.full(len(positions), "", dtype=object)
        for solved, when, unit in self._solves:
            _, here, there = np.intersect1d(positions, solved, return_indices=True)
            times[here], units[here] = when[there], unit[there]
        return {"reason": reasons, "time": times, "variable": variables, "within": units}


def _unit_names(layout: Layout, block: BlockSpec) -> Iterator[str]:
    variable = layout.variables[block.part("status")]
    for index in np.ndindex(variable.shape):
        pairs = zip(variable.dims, index, strict=True)
        yield ", ".join(f"{dim}={layout.coords[dim][i]}" for dim, i in pairs)


def listed_parameters(layout: Layout, parameters: Iterable[str]) -> list[str]:
    """The parameters that get columns in the table of failures: the smallest, while they fit."""
    sizes = {name: int(np.prod(layout.variables[name].shape)) for name in parameters}
    ascending = sorted(sizes, key=sizes.__getitem__)
    fitting = np.cumsum([sizes[name] for name in ascending]) <= NAMED_PARAMETER_LIMIT
    chosen = set(ascending[: fitting.sum()])
    return [name for name in sizes if name in chosen]
