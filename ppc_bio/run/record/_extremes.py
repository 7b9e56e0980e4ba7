"""A solve's extremes between outputs, stored as their difference from what the outputs imply.

Most extremes are the value at one end of their interval. So a file holds the exclusive or of each
with the lower or the higher end, which is nearly all zeros and loses no bit.
"""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..._contract import part_name
from ...blocks import OdeBlock, Schema

type Groups = Mapping[str, xr.Dataset]

XOR, CHECKSUM = part_name("", "xor"), part_name("", "checksum")
_BEYOND = {"low": np.less, "high": np.greater}
_STEP_BYTES = 1 << 19


def with_extremes_packed(groups: Groups, schema: Schema) -> Groups:
    """Each record `X@low` becomes `X@low@xor`, and `X@low@checksum` for each draw."""
    packed = dict(groups)
    for home, near in _homes(groups):
        for block in schema.blocks_of(OdeBlock):
            sources = [*block.quantities, block.part("rate")]
            for side in _BEYOND:
                name, attrs = block.part(side), {"side": side, "ends": "\n".join(sources)}
                if name not in near or not _can_pack(near[name], sources, near):
                    continue
                record = near[name]
                axis = record.get_axis_num(block.part("channel"))
                bits = record.values.view(np.uint64)
                xor = _toggled(bits, axis, [near[each].values for each in sources], side)
                added = {
                    name + XOR: (record.dims, xor, attrs),
                    name + CHECKSUM: (record.dims[:axis], _checksum(bits, axis)),
                }
                packed[home] = packed[home].drop_vars(name).assign(added)
    return packed


def groups_of(tree: xr.DataTree) -> Groups:
    """With `with_extremes_packed` undone, where it was done."""
    groups = {name: child.to_dataset() for name, child in tree.children.items()}
    restored = dict(groups)
    for home, near in _homes(groups):
        for stored in [name for name in map(str, groups[home]) if name.endswith(XOR)]:
            name, xor = stored.removesuffix(XOR), near[stored]
            if (bits := _restored(xor, near.get(name + CHECKSUM), near)) is None:
                raise ValueError(
                    f"The trajectories that {name!r} was saved with were cut or changed, so their "
                    "extremes are lost. Give the saved report whole, and select with where=."
                )
            rest = restored[home].drop_vars([stored, name + CHECKSUM])
            restored[home] = rest.assign({name: (xor.dims, bits.view(float))})
    return restored


def _restored(xor: xr.Variable, sums: Any, near: Mapping[Any, Any]) -> np.ndarray | None:
    sources = xor.attrs["ends"].split("\n")
    if sums is None or not _can_pack(xor, sources, near):
        return None
    ends = [near[each].values for each in sources]
    bits = _toggled(xor.values, sums.ndim, ends, xor.attrs["side"])
    return bits if np.array_equal(_checksum(bits, sums.ndim), sums) else None


def _homes(groups: Groups) -> Iterator[tuple[str, Mapping[Any, Any]]]:
    """The groups that hold records, each with all the variables of its draws."""
    if "records" in groups:
        names = ("records", "prior", "posterior")
        yield "records", ChainMap(*(dict(groups[x].variables) for x in names if x in groups))
    if "flagged" in groups:
        yield "flagged", groups["flagged"].variables


def _can_pack(record: xr.Variable, sources: list[str], near: Mapping[Any, Any]) -> bool:
    """Whether the sources, which end with the rates, are the record's channels."""
    if not all(name in near and near[name].dtype == float for name in sources):
        return False
    *paths, rates = (near[name] for name in sources)
    axes = [at for at, dim in enumerate(record.dims) if dim not in paths[0].dims]
    if len(axes) != 1 or record.dtype.itemsize != 8 or not record.size:
        return False
    before, after = record.shape[: axes[0]], record.shape[axes[0] + 1 :]
    fits = rates.shape == (*before, record.shape[axes[0]] - len(paths), *after)
    return fits and all(path.shape == (*before, *after) for path in paths)


def _toggled(bits: np.ndarray, axis: int, sources: list[np.ndarray], side: str) -> np.ndarray:
    """The exclusive or of a record, whose channels lie along `axis`, with the ends on its side."""
    rows = bits.reshape(-1, *bits.shape[axis:])
    channels = [source.reshape(len(rows), -1, *rows.shape[2:]) for source in sources]
    toggled, step = np.empty_like(rows), max(1, _STEP_BYTES // rows[0].nbytes)
    for first in range(0, len(rows), step):
        own = slice(first, first + step)
        ends = np.concatenate([channel[own] for channel in channels], axis=1)
        earlier = np.concatenate([ends[..., :1], ends[..., :-1]], axis=-1)
        # Unlike a minimum, this picks the same zero and the same NaN on every processor.
        ends = np.where(_BEYOND[side](earlier, ends), earlier, ends)
        np.bitwise_xor(rows[own], ends.view(np.uint64), out=toggled[own])
    return toggled.reshape(bits.shape)


def _checksum(bits: np.ndarray, axis: int) -> np.ndarray:
    return bits.reshape(*bits.shape[:axis], -1).sum(axis=-1)
