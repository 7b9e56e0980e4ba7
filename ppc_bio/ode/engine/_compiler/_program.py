"""Machine code for a system, made once for each content and processor and kept on disk."""

import contextlib
import hashlib
import json
import os
import tempfile
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import llvmlite
import pytensor
from llvmlite import binding as llvm
from numba.core import config
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler_lock import global_compiler_lock

from .._layout import source_digest
from .._system import System
from ._emit import emit
from ._equations import Equations


@dataclass(frozen=True, eq=False)
class Program:
    """Loaded equations: the sizes, tables and function addresses that `Work` takes, by name."""

    key: str
    settings: Mapping[str, Any]
    library: llvm.ExecutionEngine  # Owns the code.


_loaded: WeakValueDictionary[str, Program] = WeakValueDictionary()
_by_system: WeakKeyDictionary[System, dict[bool, Program]] = WeakKeyDictionary()
_translated: WeakKeyDictionary[System, Equations] = WeakKeyDictionary()


def equations_of(system: System) -> Equations:
    """The system's expressions. Raises if it uses anything that cannot be compiled."""
    return _translated.get(system) or _translated.setdefault(system, Equations(system))


@global_compiler_lock  # LLVM's state is shared with Numba.
def load_program(system: System, tangent: bool) -> Program:
    """The system's code, with that of one directional derivative if `tangent`."""
    programs = _by_system.setdefault(system, {})
    if tangent not in programs:
        equations = equations_of(system)
        identity = (equations.text, tangent, _processor(), llvmlite.__version__, source_digest())
        key = hashlib.sha256(repr(identity).encode()).hexdigest()
        programs[tangent] = _loaded.get(key) or _load(key, equations, tangent)
        _loaded[key] = programs[tangent]
    return programs[tangent]


def assembly(system: System) -> str:
    """The system's machine code as text, to see which instructions it uses."""
    return _machine().emit_assembly(_build(Equations(system), tangent=False)[0])


@cache
def _processor() -> tuple[str, str]:
    name = llvm.get_host_cpu_name() if config.CPU_NAME is None else config.CPU_NAME
    return name, get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES


def _machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(*_processor(), opt=1, codemodel="jitdefault", jit=True)


def _build(equations: Equations, tangent: bool) -> tuple[llvm.ModuleRef, dict[str, Any]]:
    derived = equations.derive(tangent)
    settings: dict[str, Any] = dict(derived.settings)
    sizes = (settings["n_states"] * settings["copies"], settings["n_params"] * settings["copies"])
    text, settings["n_prepared"] = emit(derived.functions, sizes)
    module = llvm.parse_assembly(text)
    module.triple = llvm.get_process_triple()
    return module, {"settings": settings, "functions": list(derived.functions)}


def _load(key: str, equations: Equations, tangent: bool) -> Program:
    path = Path(pytensor.config.base_compiledir) / "ppc_bio" / f"{key}.zip"
    machine = _machine()
    try:
        with zipfile.ZipFile(path) as archive:  # Its checksums turn damaged code away.
            code, contents = archive.read("code"), json.loads(archive.read("contents"))
    except (OSError, KeyError, zipfile.BadZipFile):
        module, contents = _build(equations, tangent)
        code = machine.emit_object(module)
        with contextlib.suppress(OSError):
            _save(path, code, contents)
    library = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    library.add_object_file(llvm.ObjectFileRef.from_data(code))
    library.finalize_object()
    addresses = {f: library.get_function_address(f"ppc_{f}") for f in contents["functions"]}
    return Program(key, contents["settings"] | addresses, library)


def _save(path: Path, code: bytes, contents: dict[str, Any]) -> None:
    """Write the file whole or not at all, as another process may be reading it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        archive.writestr("code", code)
        archive.writestr("contents", json.dumps(contents))
    os.replace(file.name, path)
