"""The batched stepper, in Numba. It is compiled once and calls the equations through pointers."""

from functools import cache
from typing import Any

from llvmlite import binding as llvm

from .._native import Native, load_native


@cache
def load_stepper() -> Native:
    """Its one function, `resume`, takes the address of a block and returns 1 once it is done."""
    return load_native("stepper", build)


@cache
def load_events() -> Native:
    """The functions that the stepper calls for events."""
    return load_native("events", _build_events)


@cache
def load_exact() -> Native:
    """The functions that the stepper calls for linear systems."""
    return load_native("exact", _build_exact)


def build() -> tuple[llvm.ModuleRef, dict[str, Any]]:
    # Imported here, so that a process that finds the code on disk never starts Numba's compiler.
    from ._linking import link
    from ._loop import resume
    from ._work import work_type

    return link([resume], work_type), {}


def _build_events() -> tuple[llvm.ModuleRef, dict[str, Any]]:
    from ._events import ENTRY_POINTS
    from ._linking import link
    from ._work import work_type

    return link(ENTRY_POINTS, work_type), {}


def _build_exact() -> tuple[llvm.ModuleRef, dict[str, Any]]:
    from ._exact import ENTRY_POINTS
    from ._linking import link
    from ._work import work_type

    return link(ENTRY_POINTS, work_type), {}
