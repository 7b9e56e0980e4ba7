"""A system's machine code, with the sizes and tables that the stepper needs to use it."""

from typing import Any
from weakref import WeakKeyDictionary

from llvmlite import binding as llvm

from .._native import Native, load_native
from .._system import System
from .._workspace import sizes_of
from ._derivation import Derivation
from ._emit import emit
from ._scalar_system import ScalarSystem

_translated: WeakKeyDictionary[System, ScalarSystem] = WeakKeyDictionary()


def scalar_system(system: System) -> ScalarSystem:
    """The system's expressions. Raises if it uses anything that cannot be compiled."""
    return _translated.get(system) or _translated.setdefault(system, ScalarSystem(system))


def load_program(system: System, tangent: bool) -> Native:
    """The system's code, with that of one directional derivative if `tangent`."""
    return load_native(f"{tangent} {scalar_system(system).text}", lambda: build(system, tangent))


def build(system: System, tangent: bool) -> tuple[llvm.ModuleRef, dict[str, Any]]:
    derived = Derivation(scalar_system(system), tangent)
    settings = derived.settings
    text, prepared = emit(derived.functions, sizes_of(settings))
    return llvm.parse_assembly(text), settings | {"n_prepared": prepared, "lines": text.count("\n")}
