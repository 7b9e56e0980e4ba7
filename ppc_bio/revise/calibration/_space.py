"""All freed hyperparameters as one vector of coordinates, and its distance from the old prior."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np
from pytensor.graph.basic import Variable

from ..._internals import BaseModel
from ...sampling import Hyperparameter
from ...sampling._hyperparameters import Key
from ._freed import IMPOSSIBLE, SOFTNESS, FreedVariable, freed_variable, spans
from ._knobs import Knob

MOST_COORDINATES = 200
_DIFFERENCE = 1e-4


@dataclass(frozen=True)
class Space:
    """The origin is the old prior."""

    variables: Sequence[FreedVariable]

    @classmethod
    def of(
        cls,
        model: BaseModel,
        free: Mapping[Key, Hyperparameter],
        typical: Callable[[Variable], np.ndarray],
        signed: bool = False,
    ) -> "Space":
        """`typical` gives a variable's value. If `signed`, Data and bounds may change sign."""
        grouped = groupby(free.items(), key=lambda item: item[0][0])
        space = cls([freed_variable(model, dict(own), typical, signed) for _, own in grouped])
        if not 0 < space.size <= MOST_COORDINATES:
            raise ValueError(
                f"free names {space.size:,} numbers, but must name from 1 to {MOST_COORDINATES}. "
                "Name the variables that report.explain() blames."
            )
        return space

    @cached_property
    def size(self) -> int:
        return sum(variable.size for variable in self.variables)

    @cached_property
    def knobs(self) -> list[tuple[Knob, slice]]:
        """Each with its place among the coordinates."""
        knobs = [knob for variable in self.variables for knob in variable.knobs]
        return list(zip(knobs, spans([knob.size for knob in knobs]), strict=True))

    @cached_property
    def limits(self) -> np.ndarray:
        return np.concatenate([knob.limits for knob, _ in self.knobs], axis=1)

    def units(self, point: np.ndarray) -> np.ndarray:
        """A prior that has narrowed must be moved in shorter steps."""
        return np.concatenate([variable.units(own) for variable, own in self._each(point)])

    def reach(self, radius: float, units: np.ndarray) -> np.ndarray:
        """How far each coordinate may go in one step: never by a factor of more than 3.5."""
        linear = np.concatenate([np.full(k.size, k.link == "linear") for k, _ in self.knobs])
        longest = np.concatenate([1.25 / knob.unit for knob, _ in self.knobs])
        return np.fmin(radius * units, np.where(linear, np.inf, longest))

    def values(self, point: np.ndarray) -> dict[Key, np.ndarray]:
        return {knob.key: knob.tidy_value(point[at]) for knob, at in self.knobs}

    def rounded(self, point: np.ndarray, play: np.ndarray) -> np.ndarray:
        near = np.concatenate([knob.rounded(point[at], play[at]) for knob, at in self.knobs])
        return self.possible(point, near)

    def possible(self, start: np.ndarray, goal: np.ndarray) -> np.ndarray:
        """The goal, or a point on the way there if no prior has those values."""
        points = goal + np.outer(1 - np.append(0.5 ** np.arange(20), 0), start - goal)
        return points[np.argmax(self.distances(points) < IMPOSSIBLE)]

    def _each(self, points: np.ndarray) -> Iterator[tuple[FreedVariable, np.ndarray]]:
        places = spans([variable.size for variable in self.variables])
        return ((own, points[..., at]) for own, at in zip(self.variables, places, strict=True))

    def distances(self, points: np.ndarray, softness: float = SOFTNESS) -> np.ndarray:
        return np.sum([own.distance(x, softness) for own, x in self._each(points)], axis=0)

    def distance(self, point: np.ndarray) -> float:
        return max(0.0, float(self.distances(point[None])[0]))

    def sloping_distance(self, point: np.ndarray, units: np.ndarray) -> tuple[float, np.ndarray]:
        """With its change for one of the `units` of each coordinate."""
        total, slopes = 0.0, []
        for variable, (own, unit) in self._each(np.array([point, units])):
            steps = _DIFFERENCE * np.diag(unit)
            found = variable.distance(np.vstack([own, own + steps, own - steps]))
            up, down = found[1:].reshape(2, -1)
            total += found[0]
            slopes.append(np.where(np.maximum(up, down) < IMPOSSIBLE, up - down, 0))
        return total, np.concatenate(slopes) / (2 * _DIFFERENCE)

    def gaps(self, point: np.ndarray) -> np.ndarray:
        return np.concatenate([variable.gaps(own) for variable, own in self._each(point)])
