"""The stepper as a C function, compiled on first use and then loaded from Numba's cache."""

from functools import cache
from typing import Any

from numba import cfunc, types
from numba.core.compiler_lock import global_compiler_lock

from .._layout import source_digest
from ._loop import resume
from ._work import as_work


@global_compiler_lock
@cache
def stepper() -> Any:
    """`resume` as a function of the address of a block. It returns 1 when all jobs are done."""
    # Numba watches only this file for changes, but it keys on what the function closes over.
    version = source_digest()

    def run(block: Any) -> int:
        _ = version
        return 1 if resume(as_work(block)) else 0

    signature = types.int64(types.CPointer(types.float64))
    return cfunc(signature, cache=True, error_model="numpy", _nrt=False)(run)
