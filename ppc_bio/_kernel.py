"""Functions compiled by Numba, with a disk cache that is never in the way.

With `cache=True` Numba raises where it finds no folder or no room, and runs damaged code.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

from ._disk import read_cached, write_cached
from ._internals import FunctionCache, numba_dumps


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, cached on disk where that is possible."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(**options)(function)
        with suppress(RuntimeError):  # no folder can be written to
            dispatcher._cache = _SealedCache(function)
        return dispatcher

    return compiled


class _SealedCache(FunctionCache):
    """A file for each signature: the stamp of the source file, then the code."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        content = read_cached(self._path(sig, target_context.codegen()))
        if content is None or not content.startswith(stamp := self._stamp()):
            return None
        return self._impl.rebuild(target_context, pickle.loads(content[len(stamp) :]))

    def save_overload(self, sig: Any, data: Any) -> None:
        if self._impl.check_cachable(data):
            content = self._stamp() + numba_dumps(self._impl.reduce(data))
            write_cached(self._path(sig, data.codegen), content)

    def _stamp(self) -> bytes:
        return repr((numba.__version__, self._cache_file._source_stamp)).encode()

    def _path(self, sig: Any, codegen: Any) -> Path:
        digest = hashlib.sha256(repr((sig, codegen.magic_tuple())).encode()).hexdigest()
        return Path(self.cache_path) / f"{self._impl.filename_base}.{digest[:32]}.kernel"
