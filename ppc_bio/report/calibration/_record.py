"""The outcome of a calibration, as data. Rows are numbered as in its reports."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np


class ObstacleKind(Enum):
    UNREACHED = auto()
    UNBOUNDED = auto()
    CONFLICT = auto()
    SHORT = auto()


class Obstacle(NamedTuple):
    """Why the search gave a row up. In a conflict, the rows `against` it held it back."""

    kind: ObstacleKind
    against: Sequence[int] = ()


class Change(NamedTuple):
    """A long vector moves as a whole, by the operator and operand in `move`."""

    variable: str
    parameter: str
    old: np.ndarray
    new: np.ndarray
    move: tuple[str, float] | None
    forced_by: Sequence[int]

    @property
    def moved(self) -> bool:
        return not np.array_equal(self.old, self.new)


class Statement(NamedTuple):
    """How a freed variable is written: `family` is its constructor in PyMC, if it has one.

    An argument is a constant, a variable's name, or None if it is freed. With the `layout`, the
    arguments may be the `whole` call. A Bambi prior comes `written` as a line of its own.
    """

    variable: str
    family: str | None
    arguments: Mapping[str, np.ndarray | str | None]
    layout: Mapping[str, Any]
    whole: bool
    written: str = ""


class CalibrationRecord(NamedTuple):
    changes: Sequence[Change]
    statements: Sequence[Statement]
    distance: float
    obstacles: Mapping[int, Obstacle]
    interrupted: bool
