"""The kept draws of each parameter, and the single numbers of a draw that may explain it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._messages import label_text
from ..run.record import LONGER_GROUPS, Results
from ._unpacking import is_packed, stored_names, unpacked

# A matrix is also summarised along each dimension this short, as `max(eta[:, CL])`.
MOST_SLICES = 12
CHUNK_VALUES = 2_000_000

AGGREGATES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "max({})": lambda values: values.max(axis=1),
    "min({})": lambda values: values.min(axis=1),
    "mean({})": lambda values: values.mean(axis=1),
    "sum({})": lambda values: values.sum(axis=1),
    "sd({})": lambda values: values.std(axis=1),
    "max(abs({}))": lambda values: np.maximum(values.max(axis=1), -values.min(axis=1)),
}

type Columns = Mapping["Feature", np.ndarray]


@dataclass(frozen=True, eq=False)
class ParameterDraws:
    """One variable, with a row per draw and a column per element.

    `kept` has the first draws of the run, and `apart` those numbered `apart_draws`. `labels` has
    the labels of each dimension, `ancestors` the random variables upstream, and `position` its
    place in the model. `variable` is what the model calls it, or the factor that it is a part of.
    """

    name: str
    kept: np.ndarray
    labels: tuple[np.ndarray, ...] = ()
    discrete: bool = False
    ancestors: frozenset[str] = frozenset()
    position: int = 0
    variable: str = ""
    apart: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    apart_draws: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    @property
    def size(self) -> int:
        return self.kept.shape[1]

    def take(self, draws: np.ndarray, elements: slice = slice(None)) -> np.ndarray:
        """The values in the numbered draws, NaN in those that were not kept."""
        early = draws < len(self.kept)
        if early.all():
            return self.kept[draws, elements].astype(float, copy=False)
        kept = self.kept[draws[early], elements]
        values = np.full((len(draws), kept.shape[1]), np.nan)
        values[early] = kept
        if (late := ~early & np.isin(draws, self.apart_draws)).any():
            values[late] = self.apart[np.searchsorted(self.apart_draws, draws[late]), elements]
        return values

    def chunks(self, count: int) -> Iterator[slice]:
        """Runs of `count` draws that are small enough to copy."""
        step = max(1, CHUNK_VALUES // self.size)
        return (slice(start, start + step) for start in range(0, count, step))

    def element(self, position: int) -> "Feature":
        index = np.unravel_index(position, [len(axis) for axis in self.labels] or [1])
        where = ", ".join(label_text(axis[i]) for axis, i in zip(self.labels, index, strict=False))
        name = f"{self.name}[{where}]" if self.labels else self.name
        return Feature(name, self, slice(position, position + 1))

    @cached_property
    def aggregates(self) -> list["Feature"]:
        """What a vector may act through as a whole."""
        if self.size == 1:
            return []
        forms = ["max({})", "min({})", "sum({})" if self.discrete else "mean({})"]
        forms += ["sd({})"] * (self.size > 2 and not self.discrete)
        forms += ["max(abs({}))"] * bool((self.kept[:50] < 0).any())
        return [
            Feature(form.format(name), self, elements, AGGREGATES[form])
            for name, elements in self._parts()
            for form in forms
        ]

    def _parts(self) -> Iterator[tuple[str, slice]]:
        yield self.name, slice(None)
        if len(self.labels) != 2:
            return
        rows, columns = map(len, self.labels)
        if 1 < columns <= min(rows, MOST_SLICES):
            for at, label in enumerate(self.labels[1]):
                yield f"{self.name}[:, {label_text(label)}]", slice(at, None, columns)
        elif 1 < rows <= min(columns, MOST_SLICES):
            for at, label in enumerate(self.labels[0]):
                row = slice(at * columns, (at + 1) * columns)
                yield f"{self.name}[{label_text(label)}, :]", row


@dataclass(frozen=True)
class Feature:
    """One number per draw: a scalar parameter, an element, or an aggregate of elements."""

    name: str
    parameter: ParameterDraws
    elements: slice
    aggregate: Callable[[np.ndarray], np.ndarray] | None = None

    @property
    def suspect(self) -> str:
        """Its row in the ranking. A vector's aggregates share one."""
        return self.name if self.aggregate is None else self.parameter.name

    def values(self, draws: np.ndarray) -> np.ndarray:
        if self.aggregate is None:
            return self.parameter.take(draws, self.elements)[:, 0]
        values = np.empty(len(draws))
        with np.errstate(all="ignore"):
            for chunk in self.parameter.chunks(len(draws)):
                values[chunk] = self.aggregate(self.parameter.take(draws[chunk], self.elements))
        return values


def read_parameters(results: Results, names: list[str]) -> list[ParameterDraws]:
    """The parameters that the named variables stand for. Those without elements are left out."""
    flagged, schema = results.group("flagged"), results.schema
    parts = {name: stored_names(name) for name in names if is_packed(name, schema)}
    if not results.schema.has_model:
        # Stock PyMC stores variables in an order that changes from one process to the next.
        names = sorted({*names}.difference(*parts.values()), key=lambda name: (len(name), name))
    homes = {
        str(name): variable
        for group in ("prior", "prior_predictive", *LONGER_GROUPS)
        for name, variable in results.group(group).variables.items()
    }
    apart_draws = flagged["draw"].values if results.has_flagged else np.empty(0, int)
    # Indicators that may be unknown are floats.
    indicators = {block.name for block in schema.blocks if block.indicators}
    parameters: list[ParameterDraws] = []
    for variable in names:
        info, values = schema.variables[variable], homes[variable].values[0]
        upstream = results.catalogue.upstream([variable]) if info.parents else ()
        ancestors = frozenset(part for name in upstream for part in parts.get(name, [name]))
        apart = flagged.variables[variable].values[0] if results.has_flagged else values[:0]
        for (name, kept, labels), (_, late, _) in zip(
            unpacked(variable, schema, homes, values),
            unpacked(variable, schema, {}, apart),
            strict=True,
        ):
            if size := kept[0].size:
                kept, late = kept.reshape(-1, size), late.reshape(-1, size)
                discrete = info.discrete or variable in indicators
                described = labels, discrete, ancestors, len(parameters), variable
                parameters.append(ParameterDraws(name, kept, *described, late, apart_draws))
    return parameters
