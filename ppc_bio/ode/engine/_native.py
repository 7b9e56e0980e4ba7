"""Machine code for this processor, made once for each content and kept on disk."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import llvmlite
import numba
import pytensor
from llvmlite import binding as llvm

from ..._collector import collector_paused
from ..._disk import read_cached, write_cached
from ..._internals import get_host_cpu_features, global_compiler_lock

# Every exported function's name starts with this.
PREFIX = "ppc_"
# Code of more `lines` than this is not optimised. That halves the wait, and costs little speed.
_MOST_OPTIMISED = 150_000

type Builder = Callable[[], tuple[llvm.ModuleRef, dict[str, Any]]]


@dataclass(frozen=True, eq=False)
class Native:
    """Loaded code. `settings` holds its builder's notes and its functions' addresses, by name."""

    key: str
    settings: dict[str, Any]
    owner: llvm.ExecutionEngine


_loaded: WeakValueDictionary[str, Native] = WeakValueDictionary()


@global_compiler_lock  # LLVM's state is shared with Numba.
def load_native(content: str, build: Builder) -> Native:
    """The code that `content` identifies. `build` runs only if no process has built it yet."""
    identity = (content, processor(), llvmlite.__version__, numba.__version__, _source_digest())
    key = hashlib.sha256(repr(identity).encode()).hexdigest()
    return _loaded.get(key) or _loaded.setdefault(key, _load(key, build))


def target_machine(optimising: bool = True) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    level = int(optimising)
    return target.create_target_machine(*processor(), opt=level, codemodel="jitdefault", jit=True)


@cache
def processor() -> tuple[str, str]:
    """The processor that Numba compiles for, which NUMBA_CPU_NAME and NUMBA_CPU_FEATURES set."""
    name, features = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    if features is None:
        features = get_host_cpu_features() if name is None else ""
    return llvm.get_host_cpu_name() if name is None else name, features


@cache
def _source_digest() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _cache_folder() -> Path:
    return Path(pytensor.config.base_compiledir) / "ppc_bio"


def _load(key: str, build: Builder) -> Native:
    path = _cache_folder() / f"{key}.native"
    if (content := read_cached(path)) is None:
        with collector_paused():
            module, settings = build()
        machine = target_machine(settings.get("lines", 0) <= _MOST_OPTIMISED)
        module.triple = llvm.get_process_triple()
        exported = [each.name for each in module.functions if each.name.startswith(PREFIX)]
        content = json.dumps([settings, exported]).encode() + b"\n" + machine.emit_object(module)
        write_cached(path, content)
    notes, code = content.split(b"\n", 1)
    settings, exported = json.loads(notes)
    owner = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    owner.add_object_file(llvm.ObjectFileRef.from_data(code))
    owner.finalize_object()
    addresses = {name.removeprefix(PREFIX): owner.get_function_address(name) for name in exported}
    return Native(key, settings | addresses, owner)
