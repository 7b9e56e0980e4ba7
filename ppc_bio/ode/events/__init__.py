"""NONMEM-style tables of doses and observations."""

from ._read import read_events
from ._table import EventTable

__all__ = ["EventTable", "read_events"]
