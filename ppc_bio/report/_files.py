"""Reports as netCDF files, each followed by a seal that other readers of netCDF ignore."""

import mmap
import os
from pathlib import Path
from typing import Any, BinaryIO

import xarray as xr

from .._disk import SEAL_LENGTH, SEAL_MARK, PathLike, is_intact, seal, write_whole
from ..run.record import FORMAT_VERSION, RUN_ATTRIBUTE, Results, with_extremes_packed
from ._compression import as_netcdf, read_draws

# Tells a file that has lost its seal from one that never had any.
SEALED_ATTRIBUTE = "ppc_bio_sealed"


def _with_text_labels(group: xr.Dataset) -> xr.Dataset:
    """netCDF has no type for labels that are arbitrary objects."""
    objects = [name for name, labels in group.coords.items() if labels.dtype == object]
    return group.assign_coords({name: group[name].astype(str) for name in objects})


def save_results(results: Results, path: PathLike) -> None:
    groups = with_extremes_packed(results.groups, results.schema)
    tree = results.to_tree(**{name: _with_text_labels(group) for name, group in groups.items()})
    tree.attrs[SEALED_ATTRIBUTE] = 1
    content = as_netcdf(tree)
    tree.children = {}  # Its reference cycles would outlive the report.
    write_whole(path, content, seal(content))


def _damaged(path: PathLike) -> ValueError:
    return ValueError(
        f"{str(path)!r} was damaged or changed after it was saved, so its numbers cannot be "
        "trusted. Use another copy, or run the check again."
    )


def _checked_seal(stream: BinaryIO) -> bool | None:
    """Whether the file matches its seal, or None if it has none."""
    if os.fstat(stream.fileno()).st_size < SEAL_LENGTH:
        return None
    with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return is_intact(data) if data[-SEAL_LENGTH:].startswith(SEAL_MARK) else None


def open_tree(path: PathLike) -> xr.DataTree:
    """Read a saved report, or open saved draws lazily."""
    file = Path(path).expanduser()
    if not file.exists():
        raise FileNotFoundError(f"There is no file {str(path)!r}. Check the path.")
    if file.is_dir():
        return _unsealed(path, file, engine="zarr")
    with file.open("rb") as stream:
        # Before HDF5 reads it, as damage can make that hang or crash.
        if (intact := _checked_seal(stream)) is False:
            raise _damaged(path)
        # xarray shares one handle among a path's readers, even once the file has been replaced.
        # It does not for a stream, or without its lock, and h5py has a lock of its own.
        if intact is None:
            return _unsealed(path, file, engine="h5netcdf", lock=False)
        with _opened(path, stream, engine="h5netcdf") as tree:
            if tree.attrs.get("format_version") == FORMAT_VERSION:
                read_draws(tree, stream)
            return tree.load()


def _unsealed(path: PathLike, file: Path, **options: Any) -> xr.DataTree:
    if SEALED_ATTRIBUTE in (tree := _opened(path, file, **options)).attrs:
        tree.close()
        raise _damaged(path)
    return tree


def _opened(path: PathLike, source: Any, **options: Any) -> xr.DataTree:
    try:
        return xr.open_datatree(source, **options)
    except (OSError, KeyError, RuntimeError) as error:
        raise ValueError(
            f"{str(path)!r} is not a complete netCDF-4 file. Give one written by Report.save() or "
            "DataTree.to_netcdf()."
        ) from error


def load_results(path: PathLike) -> Results:
    with open_tree(path) as tree:
        if RUN_ATTRIBUTE not in tree.attrs:
            raise ValueError(
                f"{str(path)!r} is not a saved report. If it holds prior draws, use "
                "ppc.check(path, checks) to make one."
            )
        if (found := tree.attrs["format_version"]) > FORMAT_VERSION:
            raise ValueError(
                f"{str(path)!r} has format version {found}, and this ppc_bio reads up to "
                f"{FORMAT_VERSION}. Upgrade ppc_bio."
            )
        return Results.from_tree(tree)
