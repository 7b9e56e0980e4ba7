"""Solve a system of ODEs for many draws at once. See docs/solver.md."""

from contextlib import suppress

from ._op import Solve, solve
from ._schedule import Action, Delivery, Field, Schedule
from ._system import Solution, System, Trigger

# PyTensor's Numba back end cannot load without a folder for its cache, and `check` does not use it.
with suppress(OSError):
    from . import _numba_op  # noqa: F401  (registers the Op with PyTensor's Numba backend)

__all__ = [
    "Action",
    "Delivery",
    "Field",
    "Schedule",
    "Solution",
    "Solve",
    "System",
    "Trigger",
    "solve",
]
