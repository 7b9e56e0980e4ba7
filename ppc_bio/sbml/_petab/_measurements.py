"""The observable and measurement tables."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from .._symbols import Node, name_of, symbols
from ._files import ProblemFiles
from ._table import PetabTable

_NOISE = ("normal", "laplace", "log-normal", "log-laplace")
_KINDS = ("observable", "noise")


class Observable(NamedTuple):
    """`placeholders` has the observable's and then the noise's. `scale` is lin, log or log10."""

    formula: Node
    noise: Node
    distribution: str
    scale: str
    placeholders: tuple[list[str], ...]
    place: str


class Measurement(NamedTuple):
    """A row. `experiment` is its experiment, or its two conditions in version 1."""

    observable: str
    experiment: tuple[str, ...]
    time: float
    value: float
    placeholders: dict[str, Node]
    place: str


def read_observables(files: ProblemFiles) -> dict[str, Observable]:
    observables: dict[str, Observable] = {}
    for table in files.tables["observable"]:
        formulas = zip(*map(table.formulas, ("observableFormula", "noiseFormula")), strict=True)
        noises = table.choices("noiseDistribution", _NOISE, "normal")
        scales = table.choices("observableTransformation", ("lin", "log", "log10"), "lin")
        listed = [table.lists(f"{kind}Placeholders") for kind in _KINDS]
        for row, (name, pair) in enumerate(
            zip(table.identifiers("observableId"), formulas, strict=True)
        ):
            place = table.where(row)
            if name in observables:
                raise ValueError(
                    f"{name!r} is on {observables[name].place} and on {place}. Keep one."
                )
            if files.version == 1:
                placeholders = tuple(_numbered(kind, name, pair, place) for kind in _KINDS)
            else:
                placeholders = tuple(list(map(name_of, column[row])) for column in listed)
            scale = "log" if noises[row].startswith("log-") else scales[row]
            distribution = noises[row].removeprefix("log-")
            observables[name] = Observable(
                pair[0], pair[1], distribution, scale, placeholders, place
            )
    return observables


def _numbered(kind: str, observable: str, formulas: tuple[Node, ...], place: str) -> list[str]:
    """The placeholders of version 1, which are known by their names."""
    pattern = re.compile(rf"{kind}Parameter\d+_{observable}")
    used = set(filter(pattern.fullmatch, symbols(formulas)))
    names = [f"{kind}Parameter{number + 1}_{observable}" for number in range(len(used))]
    if used != set(names):
        raise ValueError(f"The {kind}Parameters on {place} must be numbered from 1 without gaps.")
    return names


def read_measurements(files: ProblemFiles, observables: dict[str, Observable]) -> list[Measurement]:
    tables = files.tables["measurement"]
    rows = [row for table in tables for row in _read_rows(table, files.version, observables)]
    if not rows:
        raise ValueError(
            f"{tables[0].cells.name} has no rows. Add one for each observable and time of "
            "interest; its measurement may be empty."
        )
    return rows


def _read_rows(
    table: PetabTable, version: int, known: dict[str, Observable]
) -> Iterator[Measurement]:
    if version == 1:
        columns = [
            table.text("preequilibrationConditionId"),
            table.identifiers("simulationConditionId"),
        ]
    else:
        columns = [table.text("experimentId")]
    times, values = table.numbers("time", required=True), table.numbers("measurement")
    given = [table.lists(f"{kind}Parameters") for kind in _KINDS]
    for row, name in enumerate(table.identifiers("observableId")):
        place = table.where(row)
        if name not in known:
            raise ValueError(f"The observable {name!r} on {place} is not in the observable table.")
        if math.isinf(values[row]):
            raise ValueError(f"The measurement on {place} is infinite. Correct or empty the cell.")
        filled: dict[str, Node] = {}
        for kind, placeholders, column in zip(_KINDS, known[name].placeholders, given, strict=True):
            if len(column[row]) != len(placeholders):
                raise ValueError(
                    f"{kind}Parameters on {place} has {len(column[row])} entries, but {name!r} "
                    f"has {len(placeholders)} placeholders for them."
                )
            filled.update(zip(placeholders, column[row], strict=True))
        experiment = tuple(column[row] for column in columns)
        yield Measurement(name, experiment, times[row], values[row], filled, place)
