"""The record of an ODE solve, and the trajectories that are read from it."""

from ._block import Jump, OdeBlock, View, solves_with_status
from ._requests import ExtremesRequest, TimeSpan
from ._trajectory import Trajectory, read_extremes

__all__ = [
    "ExtremesRequest",
    "Jump",
    "OdeBlock",
    "TimeSpan",
    "Trajectory",
    "View",
    "read_extremes",
    "solves_with_status",
]
