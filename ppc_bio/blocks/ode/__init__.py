"""The record of an ODE solve, and the trajectories that are read from it."""

from ._block import TIMES, Jump, JumpCause, JumpTimes, OdeBlock, View, solves_with_status
from ._exposure import WINDOWED, Exposure
from ._requests import (
    BeforeRequest,
    CumulativeAreaRequest,
    ExtremesRequest,
    Request,
    TimeSpan,
    Window,
    WindowRequest,
)
from ._trajectory import Trajectory, read_extremes
from ._window_record import WindowRecord, WindowSlot

__all__ = [
    "TIMES",
    "WINDOWED",
    "BeforeRequest",
    "CumulativeAreaRequest",
    "Exposure",
    "ExtremesRequest",
    "Jump",
    "JumpCause",
    "JumpTimes",
    "OdeBlock",
    "Request",
    "TimeSpan",
    "Trajectory",
    "View",
    "Window",
    "WindowRecord",
    "WindowRequest",
    "WindowSlot",
    "read_extremes",
    "solves_with_status",
]
