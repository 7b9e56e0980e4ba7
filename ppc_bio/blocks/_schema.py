"""A batch of draws with the schema that labels it: what blocks and diagnostics read."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from .._arrays import dense
from .._contract import (
    Batch,
    Dependence,
    Values,
    VariableInfo,
    annotate,
    read_annotations,
    split_summary,
)
from .._messages import first_few
from ._block import Block
from ._membership import Membership
from ._record import read_blocks

# Labels by dimension, and then by their own name.
type Annotations = dict[str, dict[str, np.ndarray]]


@dataclass(frozen=True)
class Schema:
    """What all draws of a model share: variables, the labels of dimensions, and constants.

    `booleans` names the variables that are true or false, even where failures make them floats.
    `dependence` lists those that follow from a solve, and is None while that is not known.
    """

    variables: Mapping[str, VariableInfo]
    coords: Mapping[str, np.ndarray]
    constants: xr.Dataset
    booleans: frozenset[str] = frozenset()
    dependence: Mapping[str, Dependence] | None = None

    @cached_property
    def blocks(self) -> list[Block]:
        return read_blocks(self.constants)

    @cached_property
    def drawn_blocks(self) -> list[Block]:
        return [block for block in self.blocks if block.is_drawn(self)]

    def blocks_of[B: Block](self, kind: type[B]) -> list[B]:
        return [block for block in self.blocks if isinstance(block, kind)]

    @cached_property
    def annotations(self) -> Annotations:
        annotations = read_annotations(self.constants)
        for block in self.drawn_blocks:
            block.add_annotations(self, annotations)
        return annotations

    @cached_property
    def gene_sets(self) -> list[Membership]:
        return list(filter(None, (block.gene_sets(self) for block in self.drawn_blocks)))

    def usual_sets(self, variable: str, among: Sequence[Membership]) -> Membership | None:
        """Those meant where none are named: a variable's own, or else the only ones there are."""
        own = [sets for sets in among if sets.block == variable]
        if not own and all(self._same_sets(among[0], other) for other in among[1:]):
            own = list(among)
        return own[0] if own else None

    def _same_sets(self, one: Membership, other: Membership) -> bool:
        parts = ([self.coords[each.set_dim], each.sizes, each.members] for each in (one, other))
        return one.gene_dim == other.gene_dim and all(map(np.array_equal, *parts))

    @cached_property
    def _vectors(self) -> dict[Hashable, dict[str, xr.Variable]]:
        by_dim: dict[Hashable, dict[str, xr.Variable]] = {}
        for name in self.constants:
            if (array := self.constants.variables[name]).ndim == 1:
                by_dim.setdefault(array.dims[0], {})[str(name)] = array
        return by_dim

    def vectors(self, dim: str) -> Mapping[str, xr.Variable]:
        """The constants that have one value for each element of a dimension."""
        return self._vectors.get(dim, {})

    @cached_property
    def _display_names(self) -> dict[str, str]:
        named = (item for block in self.blocks for item in block.display_names.items())
        return {variable: name for variable, name in named if variable in self.variables}

    @cached_property
    def _variables_named(self) -> dict[str, list[str]]:
        named: dict[str, list[str]] = {}
        for variable, name in self._display_names.items():
            named.setdefault(name, [name] * (name in self.variables)).append(variable)
        return named

    def resolve(self, quantity: str) -> str:
        """A variable or summary under the variable's own name, which wins over a display name."""
        for name, suffix in _readings(quantity):
            if name in self.variables:
                break
            if len(variables := self._variables_named.get(name, [])) > 1:
                raise ValueError(
                    f"{name!r} is the name of {first_few(map(repr, variables))}. Give one of those."
                )
            if variables:
                return variables[0] + suffix
        return quantity

    def display(self, quantity: str) -> str:
        """A variable or summary as a report shows it: by its display name, if it has one."""
        for variable, suffix in _readings(quantity):
            if name := self._display_names.get(variable):
                shared = len(self._variables_named[name]) > 1
                return f"{name} ({variable}){suffix}" if shared else name + suffix
        return quantity

    @cached_property
    def has_model(self) -> bool:
        """Whether the variables' roles and parents are known."""
        return all(info.role != "unknown" for info in self.variables.values())

    @cached_property
    def _templates(self) -> dict[Hashable, xr.DataArray]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        # Pickling would write out each template's blank array in full.
        return {name: value for name, value in vars(self).items() if name != "_templates"}

    def label(self, values: np.ndarray, dims: Sequence[str] = ()) -> xr.DataArray:
        """Wrap an array over ("draw", *dims) with the labels known for those dimensions."""
        key = (*dims, values.shape)
        if key not in self._templates:
            # Building the indexes costs more than a batch of draws, so each is built once.
            known = {dim: self.coords[dim] for dim in dims if dim in self.coords}
            blank = np.broadcast_to(0, values.shape)
            self._templates[key] = xr.DataArray(blank, known, ("draw", *dims))
        return self._templates[key].copy(deep=False, data=values)

    def annotated(self, array: xr.DataArray) -> xr.DataArray:
        return annotate(array, self.annotations)


def _readings(quantity: str) -> list[tuple[str, str]]:
    """The name of a quantity as that of a variable, and as that of one with a summary's suffix."""
    owner = split_summary(quantity)[0]
    return [(quantity, ""), (owner, quantity.removeprefix(owner))]


@dataclass(frozen=True)
class Draws:
    """One batch. Results that several summaries share are computed once, through `memo`."""

    schema: Schema
    batch: Batch
    _memo: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @property
    def size(self) -> int:
        return self.batch.size

    def raw(self, name: str) -> Values:
        """A variable as it was drawn, which may be sparse."""
        return self.batch.values[name]

    def dense(self, name: str) -> np.ndarray:
        return dense(self.raw(name))

    def labelled(self, name: str) -> xr.DataArray:
        return self.schema.label(self.dense(name), self.schema.variables[name].dims)

    def memo[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]
