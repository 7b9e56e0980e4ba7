"""Conditions and experiments of both versions, as one thing: a start and later changes."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from .._dynamics import Dynamics
from .._errors import UnsupportedError
from .._symbols import Node, name_of
from ._files import ProblemFiles
from ._measurements import Measurement
from ._table import PetabTable

type Changes = dict[str, Node]


@dataclass(frozen=True)
class Experiment:
    """One solve. `given` replaces the model's values at the start, before any equilibration.

    `later` holds each further period's time and its formulas for new values.
    """

    label: str
    start: float
    given: Changes
    equilibrates: bool
    later: list[tuple[float, Changes]]


class ExperimentReader:
    """Builds the experiments that measurements name.

    `base` holds the parameter table's values, and `names` all that conditions may set.
    """

    def __init__(
        self, files: ProblemFiles, dynamics: Dynamics, base: Changes, names: set[str]
    ) -> None:
        self._files, self._dynamics, self._base, self._names = files, dynamics, base, names
        self._conditions: dict[str, Changes] = {}
        self._periods: defaultdict[str, defaultdict[float, list[tuple[str, str]]]]
        self._periods = defaultdict(lambda: defaultdict(list))
        for table in files.tables["condition"]:
            (self._read_wide if files.version == 1 else self._read_long)(table)
        for table in files.tables["experiment"]:
            self._read_periods(table)

    def read(self, measurements: Sequence[Measurement]) -> dict[tuple[str, ...], Experiment]:
        places: dict[tuple[str, ...], str] = {}
        for row in measurements:
            places.setdefault(row.experiment, row.place)
        if self._files.version == 2:
            return {key: self._experiment(key[0], place) for key, place in places.items()}
        uses = Counter(condition for _, condition in places)
        return {
            (before, condition): self._pair(
                f"{before}:{condition}" if before and uses[condition] > 1 else condition,
                self._condition(before, place) if before else None,
                self._condition(condition, place),
            )
            for (before, condition), place in places.items()
        }

    def _read_wide(self, table: PetabTable) -> None:
        labels = {table.cells.find("conditionId"), table.cells.find("conditionName")}
        columns = {
            self._target(column, f"the header of {table.cells.name}"): table.lists(column)
            for column in table.cells.columns
            if column not in labels and not self._is_remark(table, column)
        }
        for row, name in enumerate(table.identifiers("conditionId")):
            self._conditions.setdefault(name, {})
            for target, cells in columns.items():
                for value in cells[row]:
                    self._set(self._conditions[name], target, value, table.where(row))

    def _is_remark(self, table: PetabTable, column: str) -> bool:
        """Whether neither a column's name nor any of its cells means anything to the problem."""
        filled = [cell for cell in table.text(column) if cell]
        return (
            column.casefold() not in map(str.casefold, self._names)
            and {*self._names, *self._files.aliases}.isdisjoint([column, *filled])
            and table.cells.non_numbers(column).sum() == len(filled)
        )

    def _read_long(self, table: PetabTable) -> None:
        columns = table.identifiers("conditionId"), table.identifiers("targetId")
        rows = zip(*columns, table.formulas("targetValue"), strict=True)
        for row, (name, target, value) in enumerate(rows):
            place = table.where(row)
            changes = self._conditions.setdefault(name, {})
            self._set(changes, self._target(target, place), value, place)

    def _read_periods(self, table: PetabTable) -> None:
        columns = table.identifiers("experimentId"), table.numbers("time", required=True)
        rows = zip(*columns, table.text("conditionId"), strict=True)
        for row, (name, time, condition) in enumerate(rows):
            if time == math.inf:
                raise ValueError(f"time on {table.where(row)} must be finite or -inf.")
            self._periods[name][time].append((condition, table.where(row)))

    def _target(self, name: str, place: str) -> str:
        name = self._files.aliases.get(name, name)
        if name not in self._names:
            alike = [known for known in self._names if known.casefold() == name.casefold()]
            if len(alike) != 1:
                raise ValueError(
                    f"A condition on {place} sets {name!r}, which neither the model nor an "
                    "observable has. Correct or remove it."
                )
            [name] = alike
        if name in self._files.model.rules:
            raise UnsupportedError(
                f"A condition on {place} sets {name!r}, which has an assignment rule. That is not "
                "supported: set a parameter of the rule."
            )
        if name in self._base and name_of(self._base[name]):
            raise ValueError(
                f"A condition on {place} sets {name!r}, which is estimated. Keep one of the two."
            )
        return name

    @staticmethod
    def _set(changes: Changes, target: str, value: Node, place: str) -> None:
        if target in changes:
            raise ValueError(f"{target!r} is set twice at once, on {place}. Keep one value.")
        changes[target] = value

    def _condition(self, name: str, place: str) -> Changes:
        if name not in self._conditions:
            raise ValueError(f"The condition {name!r} on {place} is not in the condition table.")
        return self._conditions[name]

    def _at_start(self, changes: Mapping[str, Node], time: float) -> Changes:
        values = self._dynamics.start(changes.values(), self._base, time)
        return dict(zip(changes, values, strict=True))

    def _pair(self, label: str, before: Changes | None, condition: Changes) -> Experiment:
        """Version 1, where parameters start afresh after pre-equilibration and states do not."""
        changes = self._at_start(condition, 0.0)
        if before is None:
            return Experiment(label, 0.0, self._base | changes, False, [])
        given = self._before_equilibrating(self._at_start(before, 0.0), changes)
        model = self._files.model
        names = [
            name
            for name in dict.fromkeys(chain(model.start, given))
            if name not in model.species and name not in model.rate_rules
        ]
        old, new = (self._dynamics.start(names, g, 0.0) for g in (given, self._base | changes))
        renewed = {
            name: after
            for name, before, after in zip(names, old, new, strict=True)
            if after is not before and name_of(after) != name
        }
        return Experiment(label, 0.0, given, True, [(0.0, renewed | changes)])

    def _before_equilibrating(self, first: Changes, second: Changes) -> Changes:
        """An observable's own parameters need no value while nothing is measured."""
        zero = self._dynamics.graph.constant(0)
        unused = {name: zero for name in second if name not in self._files.model}
        return {**unused, **self._base, **first}

    def _experiment(self, name: str, place: str) -> Experiment:
        if name and name not in self._periods:
            raise ValueError(f"The experiment {name!r} on {place} is not in the experiment table.")
        periods: list[tuple[float, Changes]] = []
        for time, conditions in sorted(self._periods[name].items()) or [(0.0, [])]:
            periods.append((time, {}))
            for condition, line in conditions:
                for target, value in (
                    self._condition(condition, line) if condition else {}
                ).items():
                    self._set(periods[-1][1], target, value, line)
        (time, first), *later = periods
        if math.isfinite(time):
            given = self._base | self._at_start(first, time)
            return Experiment(name or "(default)", time, given, False, later)
        start, second = later[0] if later else (0.0, {})
        given = self._before_equilibrating(self._at_start(first, start), second)
        return Experiment(name, start, given, True, later)
