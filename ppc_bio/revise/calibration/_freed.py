"""One freed variable: its coordinates, and their distance from its old prior."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from pytensor.graph.basic import Variable
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors

from ..._internals import BaseModel
from ...sampling import Hyperparameter
from ...sampling._hyperparameters import Key
from ...sampling._parametrisations import Conversion, family_of, parametrisation, whole_parameters
from ...sampling._running import value_of
from ._divergences import OF_VECTORS, Divergence, Parameters, divergence_of
from ._knobs import Knob

SOFTNESS = 0.01
# Stands for a distance that is infinite or undefined, as when a range is reversed.
IMPOSSIBLE = 1e12
# The divergence of a longer vector is taken from this many of its elements, evenly spaced.
MOST_MEASURED = 64
IN_ORDER = ("lower", "c", "upper")


def spans(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


@dataclass(frozen=True)
class FreedVariable:
    """Without a `divergence`, its distance is half the sum of the squared relative changes.

    `old` has all its parameters, with a typical value for each that is random.
    """

    knobs: Sequence[Knob]
    old: Parameters = field(default_factory=dict)
    divergence: Divergence | None = None
    conversion: Conversion = Conversion()  # noqa: RUF009 (immutable)

    @property
    def size(self) -> int:
        return sum(knob.size for knob in self.knobs)

    @cached_property
    def _placed(self) -> list[tuple[Knob, slice]]:
        return list(zip(self.knobs, spans([knob.size for knob in self.knobs]), strict=True))

    def _values(self, points: np.ndarray) -> Parameters:
        return {k.key[1]: k.value(k.settings(points[..., at])) for k, at in self._placed}

    def gaps(self, point: np.ndarray) -> np.ndarray:
        """Between its bounds, where any of them can move."""
        values = {**self.old, **self._values(point)}
        ends = [values[name] for name in IN_ORDER if name in self.old]
        movable = any(knob.key[1] in IN_ORDER for knob in self.knobs)
        found = np.array([np.min(high - low) for low, high in pairwise(ends) if movable])
        return found[np.isfinite(found)]

    @np.errstate(all="ignore")
    def distance(self, points: np.ndarray, softness: float = SOFTNESS) -> np.ndarray:
        """For each row of its own coordinates."""
        if self.divergence is None:
            return (points**2).sum(axis=1) / 2
        new = self._values(points)
        total = self._divergence(new, softness)
        # A parameter that the elements share counts once, and their own count for each.
        sizes = sorted({1, *(x[0].size for x in new.values() if self._shape)})
        for counted, size in pairwise(sizes):
            longer = {name: x for name, x in new.items() if x[0].size >= size}
            total += (size - counted) * self._divergence(longer, softness)
        return np.where(np.isfinite(total), total, IMPOSSIBLE)

    @cached_property
    def _shape(self) -> tuple[int, ...]:
        """That of its independent elements, as far as their parameters differ."""
        joint = self.divergence in OF_VECTORS.values()
        return () if joint else np.broadcast_shapes(*(x.shape for x in self.old.values()))

    def _elements(self, values: np.ndarray) -> np.ndarray:
        """Over (row, measured element), from rows of a parameter in its own shape."""
        if not self._shape:
            return values
        count = int(np.prod(self._shape))
        picks = np.linspace(0, count - 1, min(count, MOST_MEASURED)).round().astype(int)
        places = np.arange(values[0].size).reshape(values.shape[1:])
        return values.reshape(len(values), -1)[:, np.broadcast_to(places, self._shape).flat[picks]]

    @cached_property
    def _old_elements(self) -> Parameters:
        return {name: self._elements(x[None])[0] for name, x in self.old.items()}

    @cached_property
    def _old_stored(self) -> Parameters:
        return self._stored(self._old_elements)

    def _divergence(self, changed: Parameters, softness: float) -> np.ndarray:
        assert self.divergence is not None
        new = {**self._old_elements, **{name: self._elements(x) for name, x in changed.items()}}
        each = self.divergence(self._stored(new), self._old_stored, softness)
        return each.reshape(len(each), -1).mean(axis=1)

    def _stored(self, values: Parameters) -> Parameters:
        made = self.conversion.store(*(values[name] for name in self.conversion.domains))
        arrays = (value_of(x) if isinstance(x, Variable) else np.asarray(x) for x in made)
        return {**values, **dict(zip(self.conversion.stored, arrays, strict=True))}

    def units(self, point: np.ndarray) -> np.ndarray:
        """For each coordinate, a move from there that is as large as a normal's mean by its sd."""
        if self.divergence is None:
            return np.ones(self.size)
        here = replace(self, old={**self.old, **self._values(point)})
        steps = 2.0 ** np.arange(-40, 40, 0.5)
        points = point + np.eye(self.size)[:, None] * steps[:, None]
        near = here.distance(points.reshape(-1, self.size)).reshape(self.size, -1) < 0.12
        units = np.where(near.all(axis=1), 1, 2 * steps[near.argmin(axis=1)])
        longest = [np.where(k.link == "linear", np.inf, 1 / k.unit) for k in self.knobs]
        return np.minimum(units, np.concatenate(longest))

    def in_natural_units(self) -> "FreedVariable":
        units = self.units(np.zeros(self.size))
        return replace(self, knobs=[replace(k, unit=k.unit * units[at]) for k, at in self._placed])

    @property
    def has_divergence_nearby(self) -> bool:
        """Not if it is degenerate, or a parameter other than a bound can widen its support."""
        limits = np.concatenate([knob.limits for knob in self.knobs], axis=1)
        steps = 1e-9 * np.vstack([np.eye(self.size), -np.eye(self.size)])
        return bool((abs(self.distance(steps.clip(*limits))) < 1e-2).all())


def freed_variable(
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
    graphs = {name: graphs[name] for name in domains} | whole_parameters(variable.owner)
    named = set(model.named_vars.values())

    def evaluated(graph: Variable) -> np.ndarray:
        parents = named.intersection(ancestors([graph], blockers=named))
        known = {x: x.type.make_constant(typical(x).astype(x.type.dtype)) for x in parents}
        constant = known[graph] if graph in known else graph_replace(graph, known)
        return np.asarray(value_of(constant), float)

    divergence = divergence_of(variable.owner.op) if names <= domains.keys() else None
    old = {k: evaluated(graph) for k, graph in graphs.items() if divergence or k in IN_ORDER}
    plain = FreedVariable(
        knobs(not signed and "lower" in old and bool((old["lower"] >= 0).all())), old
    )
    ranks = {name: {"n": 0, "cov": 2}.get(name, 1) for name in old}
    several = family_of(variable.owner.op) in OF_VECTORS and ranks != {
        k: x.ndim for k, x in old.items()
    }
    exact = replace(plain, divergence=divergence, conversion=conversion)
    usable = divergence and not several and exact.has_divergence_nearby
    return exact.in_natural_units() if usable else plain
