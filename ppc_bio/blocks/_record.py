"""A block's record as numeric constants, the one form that goes into a model or beside draws.

`pm.Data` holds only numbers, so text travels as the labels of a dimension.
"""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from .._contract import SPEC_PART, annotation_name, part_name
from ._block import Block, as_text


class Constants(NamedTuple):
    """Dimensions, by their labels or their length, and vectors, each with its dimension."""

    coords: dict[str, np.ndarray | int]
    vectors: dict[str, tuple[str, np.ndarray]]


@dataclass(frozen=True)
class BlockRecord[B: Block]:
    """A block with its new dimensions, its `vectors` by part, and values by dimension and label."""

    block: B
    coords: Mapping[str, np.ndarray | int] = field(default_factory=dict)
    vectors: Mapping[str, tuple[str, np.ndarray]] = field(default_factory=dict)
    annotations: Mapping[tuple[str, str], np.ndarray] = field(default_factory=dict)

    def constants(
        self, position: int, taken: Container[str], full_name: Callable[[str], str] = str
    ) -> Constants:
        """`position` orders the blocks of a model. Annotations that are `taken` are left out."""
        block = self.block
        coords = dict(self.coords)
        vectors = {block.part(part): vector for part, vector in self.vectors.items()}
        for (dim, label), values in self.annotations.items():
            if (name := full_name(annotation_name(dim, label))) not in taken:
                own = annotation_constants(name, dim, values)
                coords, vectors = coords | own.coords, vectors | own.vectors
        coords[description_dim(block.name)] = as_text([block.to_json()])
        vectors[block.part(SPEC_PART)] = (description_dim(block.name), np.array([position]))
        return Constants(coords, vectors)


def description_dim(block: str) -> str:
    """The dimension whose one label is the block as JSON."""
    return part_name(block, "spec")


def annotation_constants(name: str, dim: str, values: ArrayLike) -> Constants:
    values = np.asarray(values)
    # `pm.Data` refuses NaN, which can be a level all the same.
    if values.dtype.kind == "f" and not np.isnan(values).any():
        return Constants({}, {name: (dim, values)})
    codes, levels = pd.factorize(values, use_na_sentinel=False)
    level_dim = part_name(name, "level")
    return Constants(
        {level_dim: as_text(levels) if levels.dtype == object else levels},
        {name: (dim, codes), part_name(name, "levels"): (level_dim, np.arange(len(levels)))},
    )


def read_blocks(constants: xr.Dataset) -> list[Block]:
    """The blocks described in a `constant_data` group, in the order they were built."""
    suffix = part_name("", SPEC_PART)
    stored = [constants[name] for name in constants if str(name).endswith(suffix)]
    return [
        Block.from_json(str(array.name).removesuffix(suffix), array[array.dims[0]].item())
        for array in sorted(stored, key=lambda array: array.item())
    ]
