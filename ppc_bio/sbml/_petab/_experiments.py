"""Conditions and experiments of both versions, as one thing: a start and later changes."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from .._dynamics import Dynamics
from .._errors import UnsupportedError
from .._expression import Expr
from ._files import Files
from ._measurements import Measurement
from ._sheet import Sheet

type Changes = dict[str, Expr]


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

    def __init__(self, files: Files, dynamics: Dynamics, base: Changes, names: set[str]) -> None:
        self._files, self._dynamics, self._base, self._names = files, dynamics, base, names
        self._conditions: dict[str, Changes] = {}
        self._periods: defaultdict[str, defaultdict[float, list[tuple[str, str]]]]
        self._periods = defaultdict(lambda: defaultdict(list))
        for sheet in files.sheets["condition"]:
            (self._read_wide if files.version == 1 else self._read_long)(sheet)
        for sheet in files.sheets["experiment"]:
            self._read_periods(sheet)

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

    def _read_wide(self, sheet: Sheet) -> None:
        labels = {sheet.table.find("conditionId"), sheet.table.find("conditionName")}
        columns = {
            self._target(column, f"the header of {sheet.table.name}"): sheet.lists(column)
            for column in sheet.table.columns
            if column not in labels and not self._is_remark(sheet, column)
        }
        for row, name in enumerate(sheet.identifiers("conditionId")):
            self._conditions.setdefault(name, {})
            for target, cells in columns.items():
                for value in cells[row]:
                    self._set(self._conditions[name], target, value, sheet.where(row))

    def _is_remark(self, sheet: Sheet, column: str) -> bool:
        """Whether neither a column's name nor any of its cells means anything to the problem."""
        filled = [cell for cell in sheet.text(column) if cell]
        return (
            column.casefold() not in map(str.casefold, self._names)
            and {*self._names, *self._files.aliases}.isdisjoint([column, *filled])
            and sheet.table.non_numbers(column).sum() == len(filled)
        )

    def _read_long(self, sheet: Sheet) -> None:
        columns = sheet.identifiers("conditionId"), sheet.identifiers("targetId")
        rows = zip(*columns, sheet.formulas("targetValue"), strict=True)
        for row, (name, target, value) in enumerate(rows):
            place = sheet.where(row)
            changes = self._conditions.setdefault(name, {})
            self._set(changes, self._target(target, place), value, place)

    def _read_periods(self, sheet: Sheet) -> None:
        columns = sheet.identifiers("experimentId"), sheet.numbers("time", required=True)
        rows = zip(*columns, sheet.text("conditionId"), strict=True)
        for row, (name, time, condition) in enumerate(rows):
            if time == math.inf:
                raise ValueError(f"time on {sheet.where(row)} must be finite or -inf.")
            self._periods[name][time].append((condition, sheet.where(row)))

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
        if isinstance(self._base.get(name), str):
            raise ValueError(
                f"A condition on {place} sets {name!r}, which is estimated. Keep one of the two."
            )
        return name

    @staticmethod
    def _set(changes: Changes, target: str, value: Expr, place: str) -> None:
        if target in changes:
            raise ValueError(f"{target!r} is set twice at once, on {place}. Keep one value.")
        changes[target] = value

    def _condition(self, name: str, place: str) -> Changes:
        if name not in self._conditions:
            raise ValueError(f"The condition {name!r} on {place} is not in the condition table.")
        return self._conditions[name]

    def _at_start(self, changes: Mapping[str, Expr], time: float) -> Changes:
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
            name: b for name, a, b in zip(names, old, new, strict=True) if b not in (a, name)
        }
        return Experiment(label, 0.0, given, True, [(0.0, renewed | changes)])

    def _before_equilibrating(self, first: Changes, second: Changes) -> Changes:
        """An observable's own parameters need no value while nothing is measured."""
        unused = {name: 0.0 for name in second if name not in self._files.model}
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
