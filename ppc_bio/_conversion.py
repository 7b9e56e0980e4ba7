"""Keep the labels of a Series or DataFrame when PyTensor makes a constant of it.

`tau * series` drops the index before any of our code runs. So converters are registered with
PyTensor that give the same constant as PyMC's do, with the labels of its axes in its tag.
"""

import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from . import _internals


def keep_labels() -> None:
    """Register the converters now, or once PyMC is imported, which reading a file never needs."""
    if "pymc" in sys.modules:
        _register_converters()
    else:
        sys.meta_path.insert(0, _AfterPyMC())


def kept_labels(variable: Any) -> tuple[Any, ...] | None:
    """The index of each axis, for a constant that was made from labelled values."""
    return getattr(variable.tag, "ppc_bio_labels", None)


class _AfterPyMC:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == "pymc" else None
        if spec is not None:
            spec.loader.exec_module = partial(_import_and_register, spec.loader.exec_module)
        return spec


def _import_and_register(run: Callable[[ModuleType], None], module: ModuleType) -> None:
    run(module)
    _register_converters()


def _register_converters() -> None:
    import pandas as pd

    converters = _internals.tensor_converters
    for kind in (pd.Series, pd.DataFrame):
        converters.register(kind, partial(_convert, converters.dispatch(kind)))


def _convert(plain: Callable, given: Any, *arguments: Any, **options: Any) -> Any:
    constant = plain(given, *arguments, **options)
    if constant.owner is None and constant.ndim == given.ndim:
        constant.tag.ppc_bio_labels = tuple(given.axes)
    return constant
