"""Which of a model's optional records a computation reads, and so which a batch can do without."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from .._contract import Values
from ..blocks import Draws
from ..blocks.ode import solves_with_status
from ..diagnostics import CheckSet


class _Watched(Mapping[str, Values]):
    def __init__(self, values: Mapping[str, Values]) -> None:
        self._values, self.read = values, set[str]()

    def __getitem__(self, name: str) -> Values:
        self.read.add(name)
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def names_read(sample: Draws, compute: Callable[[Draws], Any]) -> set[str]:
    """The variables that `compute` looks up in a few draws."""
    values = _Watched(sample.batch.values)
    compute(Draws(sample.schema, replace(sample.batch, values=values)))
    return values.read


def read_by_checks(check_set: CheckSet, sample: Draws) -> set[str]:
    """The variables that outcomes, margins and the table of failures come from."""
    catalogue = check_set.catalogue

    def read(draws: Draws) -> None:
        for check in check_set.checks:
            check_set.quantity(draws, check)
            # A function's violation is weighed against the error in the trajectories behind it.
            for name in map(catalogue.variable_behind, check.reads if check.function else ()):
                if name in catalogue.trajectories:
                    catalogue.quantity(draws, name)

    blocks = solves_with_status(sample.schema)
    endings = {block.part(part) for block in blocks for part in ("status", "failure_time")}
    return names_read(sample, read) | endings
