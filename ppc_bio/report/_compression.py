"""A DataTree as netCDF-4, with its draws shuffled and deflated as every reader understands.

HDF5's own compression is several times slower than ISA-L's, so it only stores the chunks.
"""

import io
from collections.abc import Buffer, Iterator
from itertools import product
from math import prod
from typing import Any, BinaryIO

import numpy as np
import xarray as xr
from isal import isal_zlib

from ..run.record import TURN

_CHUNK_BYTES = 1 << 19
# The index of a variable's chunks takes some kilobytes itself.
_WORTH_COMPRESSING = 1 << 13


def compressed(values: np.ndarray) -> bytes:
    by_byte = np.ascontiguousarray(values).reshape(-1, 1).view(np.uint8).T
    return isal_zlib.compress(np.ascontiguousarray(by_byte), 1)


def as_netcdf(tree: xr.DataTree) -> Buffer:
    """This takes the draws out of the `tree`."""
    import h5netcdf
    import h5py

    draws: dict[str, xr.Variable] = {}
    for home, group in tree.children.items():
        # Data from another file remember its packing, which may round, and is not ours to read.
        dataset = group.to_dataset().drop_encoding()
        own = [name for name in dataset if _holds_draws(dataset.variables[name], dataset)]
        draws |= {f"{home}/{name}": dataset.variables[name] for name in own}
        group.dataset = dataset.drop_vars(own)
    # In memory first: after a write has failed, HDF5 crashes the interpreter.
    content = io.BytesIO(tree.to_netcdf(engine="h5netcdf"))
    with h5netcdf.File(content, "r+") as file:
        for path, variable in draws.items():
            _declare(file, path, variable)
    with h5py.File(content, "r+") as file:
        for path, variable in draws.items():
            if (stored := file[path]).chunks is None:
                stored[...] = variable.values.astype(stored.dtype)
                continue
            for corner, chunk in _chunks(variable.values, stored.chunks):
                # HDF5 stores the last chunk whole too.
                lacking = [(0, gap) for gap in np.subtract(stored.chunks, chunk.shape)]
                whole = chunk if chunk.shape == stored.chunks else np.pad(chunk, lacking)
                stored.id.write_direct_chunk(corner, compressed(whole))
    return content.getbuffer()


def read_draws(tree: xr.DataTree, stream: BinaryIO) -> None:
    """Fill a lazy `tree` with the draws that `as_netcdf` compressed."""
    import h5py

    with h5py.File(stream) as file:
        for home, group in tree.children.items():
            for name, variable in group.variables.items():
                if variable.encoding.get("shuffle") and variable.dtype.kind in "biuf":
                    variable.data = _inflated(file[f"{home}/{name}"], variable.dtype)


def _inflated(stored: Any, dtype: np.dtype) -> np.ndarray:
    values, whole = np.empty(stored.shape, dtype), np.empty(stored.chunks, dtype)
    by_byte = whole.reshape(-1, 1).view(np.uint8).T
    for corner, chunk in _chunks(values, whole.shape):
        content = isal_zlib.decompress(stored.id.read_direct_chunk(corner)[1], bufsize=whole.nbytes)
        planes = np.frombuffer(content, np.uint8).reshape(by_byte.shape)
        for place, plane in zip(by_byte, planes, strict=True):
            place[:] = plane
        chunk[...] = whole[tuple(map(slice, chunk.shape))]
    return values


def _holds_draws(variable: xr.Variable, dataset: xr.Dataset) -> bool:
    labelled = set(variable.dims) <= dataset.coords.keys()
    numbers = variable.size > 0 and variable.dtype.kind in "biuf"
    return labelled and numbers and not {"draw", TURN}.isdisjoint(variable.dims)


def _declare(file: Any, path: str, variable: xr.Variable) -> None:
    options, attrs, dtype = {}, dict(variable.attrs), variable.dtype
    if variable.nbytes >= _WORTH_COMPRESSING:
        axis = variable.get_axis_num("draw" if "draw" in variable.dims else TURN)
        draws, rest = variable.shape[axis], variable.shape[axis + 1 :]
        pieces = -(-draws * prod(rest) * dtype.itemsize // _CHUNK_BYTES)
        chunks = (*[1] * axis, -(-draws // pieces), *rest)
        options = {"chunks": chunks, "shuffle": True, "compression": "gzip", "compression_opts": 1}
    if dtype.kind == "b":  # as xarray writes them
        dtype, attrs["dtype"] = np.dtype(np.int8), "bool"
    file.create_variable(path, variable.dims, dtype, **options).attrs.update(attrs)


def _chunks(
    values: np.ndarray, shape: tuple[int, ...]
) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
    """Each with its first position."""
    for corner in product(*map(range, [0] * values.ndim, values.shape, shape)):
        yield corner, values[tuple(map(slice, corner, np.add(corner, shape)))]
