"""Reports as netCDF files, each followed by a seal that other readers of netCDF ignore."""

import mmap
from pathlib import Path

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


def _checked_seal(file: Path) -> bool | None:
    """Whether the file matches its seal, or None if it has none."""
    if file.is_dir() or file.stat().st_size < SEAL_LENGTH:
        return None
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return is_intact(data) if data[-SEAL_LENGTH:].startswith(SEAL_MARK) else None


def open_tree(path: PathLike) -> xr.DataTree:
    """Open a saved report, or saved draws lazily."""
    file = Path(path).expanduser()
    if not file.exists():
        raise FileNotFoundError(f"There is no file {str(path)!r}. Check the path.")
    # Before HDF5 reads it, as damage can make that hang or crash.
    if (intact := _checked_seal(file)) is False:
        raise _damaged(path)
    try:
        tree = xr.open_datatree(file, engine="zarr" if file.is_dir() else "h5netcdf")
    except (OSError, KeyError, RuntimeError) as error:
        raise ValueError(
            f"{str(path)!r} is not a complete netCDF-4 file. Give one written by Report.save() or "
            "DataTree.to_netcdf()."
        ) from error
    if SEALED_ATTRIBUTE in tree.attrs and not intact:
        tree.close()
        raise _damaged(path)
    if intact and tree.attrs.get("format_version") == FORMAT_VERSION:
        read_draws(tree, file)
    return tree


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
