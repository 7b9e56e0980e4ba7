"""A system's machine code, with the sizes and tables that the stepper needs to use it."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from llvmlite import binding as llvm

from .._native import Native, load_native
from .._schedule import Action, Delivery, Schedule
from .._system import System
from .._workspace import sizes_of
from ._derivation import Derivation
from ._emit import emit
from ._scalar_system import ScalarSystem

_translated: WeakKeyDictionary[System, ScalarSystem] = WeakKeyDictionary()


def scalar_system(system: System) -> ScalarSystem:
    """The system's expressions. Raises if it uses anything that cannot be compiled."""
    return _translated.get(system) or _translated.setdefault(system, ScalarSystem(system))


def timers_of(system: System, schedule: Schedule) -> list[int]:
    infusions = (schedule.action == Action.DOSE) & (schedule.delivery != Delivery.BOLUS)
    return scalar_system(system).timers(set(schedule.target[infusions].tolist()))


def load_program(system: System, tangent: bool, timers: Sequence[int]) -> Native:
    """The system's code, with that of one directional derivative if `tangent`."""
    content = f"{tangent} {timers} {scalar_system(system).text}"
    return load_native(content, lambda: build(system, tangent, timers))


def build(
    system: System, tangent: bool, timers: Sequence[int] = ()
) -> tuple[llvm.ModuleRef, dict[str, Any]]:
    derived = Derivation(scalar_system(system), tangent, timers)
    settings = derived.settings
    text, prepared = emit(derived.functions, sizes_of(settings))
    return llvm.parse_assembly(text), settings | {"n_prepared": prepared, "lines": text.count("\n")}
