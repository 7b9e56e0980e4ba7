"""All freed hyperparameters as one vector of coordinates, and its distance from the old prior."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, groupby, pairwise

import numpy as np
from pytensor.graph.basic import Variable
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors

from ..._internals import BaseModel
from ...sampling import Hyperparameter
from ...sampling._hyperparameters import Key
from ...sampling._parametrisations import Conversion, family_of, parametrisation
from ...sampling._running import value_of
from ._divergences import OF_VECTORS, Divergence, Parameters, divergence_of
from ._knobs import Knob

MOST_COORDINATES = 200
SOFTNESS = 0.01
# Stands for a distance that is infinite or undefined, as when a range is reversed.
IMPOSSIBLE = 1e12
_DIFFERENCE = 1e-5


def _spans(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


@dataclass(frozen=True)
class FreedVariable:
    """Without a `divergence`, its distance is half the sum of the squared relative changes.

    `old` has all its parameters, with a typical value for each that is random or is a long vector.
    """

    knobs: Sequence[Knob]
    divergence: Divergence | None = None
    old: Parameters | None = None
    conversion: Conversion = Conversion()  # noqa: RUF009 (immutable)

    @property
    def size(self) -> int:
        return sum(knob.size for knob in self.knobs)

    @cached_property
    def _measured(self) -> list[tuple[Knob, slice]]:
        whole = self.divergence in OF_VECTORS.values()
        knobs = [knob if whole else knob.typical() for knob in self.knobs]
        return list(zip(knobs, _spans([knob.size for knob in knobs]), strict=True))

    @np.errstate(all="ignore")
    def distance(self, points: np.ndarray, softness: float = SOFTNESS) -> np.ndarray:
        """For each row of its own coordinates."""
        if self.divergence is None:
            return (points**2).sum(axis=1) / 2
        new = {k.key[1]: k.value(k.settings(points[:, at])) for k, at in self._measured}
        if self.divergence in OF_VECTORS.values():
            total = self._divergence(new, softness)
        else:
            depth = max(value.ndim for value in new.values())
            new = {
                k: np.expand_dims(x, tuple(range(1, 1 + depth - x.ndim))) for k, x in new.items()
            }
            total = self._divergence(new, softness)
            # A parameter that the elements share counts once, and their own count for each.
            if vectors := {name: x for name, x in new.items() if x[0].size > 1}:
                count = np.broadcast(*(x[0] for x in vectors.values())).size
                total += (count - 1) * self._divergence(vectors, softness)
        return np.where(np.isfinite(total), total, IMPOSSIBLE)

    def _divergence(self, changed: Parameters, softness: float) -> np.ndarray:
        assert self.divergence is not None and self.old is not None  # noqa: PT018
        each = self.divergence(self._stored({**self.old, **changed}), self._old_stored, softness)
        return each.reshape(len(each), -1).mean(axis=1)

    @cached_property
    def _old_stored(self) -> Parameters:
        return self._stored(self.old or {})

    def _stored(self, values: Parameters) -> Parameters:
        made = self.conversion.store(*(values[name] for name in self.conversion.domains))
        arrays = (value_of(x) if isinstance(x, Variable) else np.asarray(x) for x in made)
        return {**values, **dict(zip(self.conversion.stored, arrays, strict=True))}

    def units(self, point: np.ndarray) -> np.ndarray:
        """For each coordinate, a move from there that is as large as a normal's mean by its sd."""
        if self.divergence is None or self.old is None:
            return np.ones(self.size)
        now = {k.key[1]: k.value(k.settings(point[at])) for k, at in self._measured}
        here, steps = replace(self, old={**self.old, **now}), 2.0 ** np.arange(-40, 40, 0.5)
        points = point + np.eye(self.size)[:, None] * steps[:, None]
        near = here.distance(points.reshape(-1, self.size)).reshape(self.size, -1) < 0.12
        units = np.where(near.all(axis=1), 1, 2 * steps[near.argmin(axis=1)])
        longest = [np.where(k.link == "linear", np.inf, 1 / k.unit) for k in self.knobs]
        return np.minimum(units, np.concatenate(longest))

    def in_natural_units(self) -> "FreedVariable":
        units = self.units(np.zeros(self.size))
        knobs = zip(self.knobs, self._measured, strict=True)
        return replace(self, knobs=[replace(k, unit=k.unit * units[at]) for k, (_, at) in knobs])


def _freed_variable(
    model: BaseModel,
    free: Mapping[Key, Hyperparameter],
    typical: Callable[[Variable], np.ndarray],
    signed: bool,
) -> FreedVariable:
    variable, names = model[next(iter(free))[0]], {parameter for _, parameter in free}

    def knobs(not_negative: bool) -> list[Knob]:
        return [Knob.of(key, each, not_negative, signed) for key, each in free.items()]

    if variable in model.data_vars:
        return FreedVariable(knobs(False))
    conversion, domains, graphs = parametrisation(variable.owner, names.__contains__)
    named = set(model.named_vars.values())

    def evaluated(graph: Variable) -> np.ndarray:
        parents = named.intersection(ancestors([graph], blockers=named))
        known = {x: x.type.make_constant(typical(x).astype(x.type.dtype)) for x in parents}
        return np.asarray(value_of(known.get(graph) or graph_replace(graph, known)), float)

    not_negative = "lower" in domains and bool((evaluated(graphs["lower"]) >= 0).all())
    plain = FreedVariable(knobs(not_negative))
    divergence = divergence_of(variable.owner.op)
    if divergence is None or not names <= domains.keys():
        return plain
    old = {name: evaluated(graphs[name]) for name in domains}
    if family_of(variable.owner.op) not in OF_VECTORS:
        old = {name: np.array(np.median(value)) for name, value in old.items()}
        old |= {knob.key[1]: knob.typical().old for knob in plain.knobs}
    elif any(value.ndim != 1 + (name == "cov") for name, value in old.items()):
        return plain
    exact = FreedVariable(plain.knobs, divergence, old, conversion)
    # A degenerate old distribution has no divergence even from itself.
    usable = abs(exact.distance(np.zeros((1, exact.size)))[0]) < 1e-6
    return exact.in_natural_units() if usable else plain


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
        """`typical` gives a value for a variable of the model. `signed` Data may change sign."""
        grouped = groupby(free.items(), key=lambda item: item[0][0])
        space = cls([_freed_variable(model, dict(own), typical, signed) for _, own in grouped])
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
        return list(zip(knobs, _spans([knob.size for knob in knobs]), strict=True))

    @property
    def limits(self) -> np.ndarray:
        return np.concatenate([knob.limits for knob, _ in self.knobs], axis=1)

    def units(self, point: np.ndarray) -> np.ndarray:
        """A prior that has narrowed must be moved in shorter steps."""
        return np.concatenate([variable.units(own) for variable, own in self._each(point)])

    def reach(self, radius: float, units: np.ndarray) -> np.ndarray:
        """How far each coordinate may go in one step: never by a factor of more than 20."""
        linear = np.concatenate([np.full(k.size, k.link == "linear") for k, _ in self.knobs])
        longest = np.concatenate([3 / knob.unit for knob, _ in self.knobs])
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
        spans = _spans([variable.size for variable in self.variables])
        return ((own, points[..., at]) for own, at in zip(self.variables, spans, strict=True))

    def distances(self, points: np.ndarray, softness: float = SOFTNESS) -> np.ndarray:
        return np.sum([own.distance(x, softness) for own, x in self._each(points)], axis=0)

    def distance(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """With its gradient."""
        total, slopes = 0.0, []
        for variable, own in self._each(point):
            steps = _DIFFERENCE * np.eye(len(own))
            found = variable.distance(np.vstack([own, own + steps, own - steps]))
            up, down = found[1:].reshape(2, -1)
            total += found[0]
            slopes.append(np.where(np.maximum(up, down) < IMPOSSIBLE, up - down, 0))
        return total, np.concatenate(slopes) / (2 * _DIFFERENCE)
