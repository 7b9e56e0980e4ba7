"""The outcome of a calibration, as data. Rows are numbered as in its reports."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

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
    """A freed variable as it is now `written`, with the `arguments` that stay and are numbers."""

    variable: str
    arguments: Mapping[str, np.ndarray]
    written: str


class CalibrationRecord(NamedTuple):
    changes: Sequence[Change]
    statements: Sequence[Statement]
    distance: float
    obstacles: Mapping[int, Obstacle]
    interrupted: bool
