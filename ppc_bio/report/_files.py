"""Reports as netCDF files, and writing any file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import xarray as xr

from ..diagnostics._results import FORMAT_VERSION, RUN_ATTRIBUTE, Results

type PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path whose file takes the place of `path` once the block ends without error."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"Cannot write {str(path)!r}: its folder does not exist. Create the folder first."
        )
    with TemporaryDirectory(prefix=".saving-", dir=target.parent) as folder:
        scratch = Path(folder) / target.name
        yield scratch
        scratch.replace(target)


def _with_text_labels(group: xr.Dataset) -> xr.Dataset:
    """netCDF has no type for labels that are arbitrary objects."""
    objects = [name for name, labels in group.coords.items() if labels.dtype == object]
    return group.assign_coords({name: group[name].astype(str) for name in objects})


def save_results(results: Results, path: PathLike) -> None:
    tree = results.to_tree(**{k: _with_text_labels(group) for k, group in results.groups.items()})
    with replacing(path) as scratch:
        tree.to_netcdf(scratch, engine="h5netcdf")
    tree.children = {}  # Its reference cycles would outlive the report.


def open_tree(path: PathLike) -> xr.DataTree:
    """Open saved draws or a saved report lazily."""
    file = Path(path).expanduser()
    if not file.exists():
        raise FileNotFoundError(f"There is no file {str(path)!r}. Check the path.")
    try:
        return xr.open_datatree(file, engine="zarr" if file.is_dir() else "h5netcdf")
    except OSError as error:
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
