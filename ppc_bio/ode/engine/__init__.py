"""Solve a system of ODEs for many draws at once. See docs/solver.md."""

from . import _numba_op  # noqa: F401  (registers the Op with PyTensor's Numba backend)
from ._op import Solve, solve
from ._schedule import Action, Delivery, Field, Schedule
from ._system import Solution, System

__all__ = [
    "Action",
    "Delivery",
    "Field",
    "Schedule",
    "Solution",
    "Solve",
    "System",
    "solve",
]
