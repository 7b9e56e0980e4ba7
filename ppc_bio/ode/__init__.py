"""Differential equations inside PyMC models: equations, dosing, units and PK/PD pieces."""

from . import pkpd
from ._accelerate import accelerate
from ._dose import Dose
from ._extra_solves import ExtraSolves
from ._ode import ODE
from .events import read_events
from .second_opinion import independent, tighter

__all__ = [
    "ODE",
    "Dose",
    "ExtraSolves",
    "accelerate",
    "independent",
    "pkpd",
    "read_events",
    "tighter",
]
