"""Keep the labels of a Series, DataFrame or DataArray when it becomes a tensor.

`tau * series`, `pt.constant(series)` and `pm.Data(name, series)` drop the index before any of our
code runs, and give the same graph as an array does. So those three conversions are wrapped. Each
returns the same variable as before, with the labels of its axes in its tag.
"""

import sys
from collections.abc import Callable
from functools import partial, wraps
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from . import _internals


def keep_labels() -> None:
    """Wrap the conversions now, or once PyMC is imported, which reading a file never needs."""
    if "pymc" in sys.modules:
        _wrap_conversions()
    else:
        sys.meta_path.insert(0, _AfterPyMC())


def kept_labels(variable: Any) -> tuple[Any, ...] | None:
    """The index of each axis, for a constant or `pm.Data` that was made from labelled values."""
    return getattr(variable.tag, "ppc_bio_labels", None)


class _AfterPyMC:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == "pymc" else None
        if spec is not None:
            spec.loader.exec_module = partial(_import_and_wrap, spec.loader.exec_module)
        return spec


def _import_and_wrap(run: Callable[[ModuleType], None], module: ModuleType) -> None:
    run(module)
    _wrap_conversions()


def _wrap_conversions() -> None:
    import pandas as pd
    import xarray as xr

    labelled = (pd.Series, pd.DataFrame, xr.DataArray)

    def tagging(convert: Callable) -> Callable:
        @wraps(convert)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            variable = convert(*arguments, **options)
            for given in (*arguments[:2], options.get("x"), options.get("value")):
                if isinstance(given, labelled) and variable.ndim == given.ndim:
                    is_xarray = isinstance(given, xr.DataArray)
                    axes = map(given.indexes.get, given.dims) if is_xarray else given.axes
                    variable.tag.ppc_bio_labels = tuple(axes)
            return variable

        return wrapper

    converters = _internals.tensor_converters
    for kind in labelled:
        converters.register(kind, tagging(converters.dispatch(kind)))
    for package, name in [("pymc", "Data"), ("pytensor.tensor", "constant")]:
        plain = getattr(sys.modules[package], name)
        wrapped = tagging(plain)
        # Every module, since `from pymc import Data` may have run already.
        for module in list(sys.modules.values()):
            if type(module) is ModuleType and vars(module).get(name) is plain:
                setattr(module, name, wrapped)
