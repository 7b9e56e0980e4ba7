"""Plain Python inside equations: make it symbolic where we can, and explain it where we cannot."""

import linecache
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

_LIBRARY_MODULES = frozenset({"pytensor", "pymc", "numpy", *sys.stdlib_module_names})
_NOT_USER_MODULES = _LIBRARY_MODULES | {"ppc_bio"}
_tracing = threading.RLock()


@contextmanager
def symbolic_python() -> Iterator[None]:
    """Make `==` symbolic in the user's code, and explain Python that needs an actual number.

    PyTensor compares by identity, so `p.sex == 1` would otherwise be False, without an error.
    """

    def compare(symbolic: Callable, plain: Callable) -> Callable:
        def method(self: TensorVariable, other: Any) -> Any:
            caller = sys._getframe(1).f_globals.get("__name__", "")
            numeric = isinstance(other, TensorVariable | int | float | np.number | np.ndarray)
            if caller.partition(".")[0] in _LIBRARY_MODULES:
                return plain(self, other)
            if isinstance(other, str):
                raise TypeError(f"The equations compare a number with the text {other!r}.")
            return symbolic(self, other) if numeric else plain(self, other)

        return method

    with _tracing:
        TensorVariable.__eq__ = compare(pt.eq, object.__eq__)
        TensorVariable.__ne__ = compare(pt.neq, lambda self, other: self is not other)
        try:
            yield
        except (TypeError, ValueError) as error:
            remedy = _remedy(f"{error} {error.__cause__}")
            if remedy is None:
                raise
            raise TypeError(f"{remedy}{_user_line(error)}") from error
        finally:
            del TensorVariable.__eq__, TensorVariable.__ne__


def _remedy(message: str) -> str | None:
    if "Python boolean" in message:
        return (
            "The equations use a Python `if`, `and`, `or`, `max` or `min`, or NumPy's `where`, "
            "`maximum` or `clip`, on a state, a parameter or time, which have no value yet. Use "
            "pm.math.switch(condition, a, b), `&`, `|`, pm.math.maximum, pm.math.minimum or "
            "pm.math.clip."
        )
    if "object too deep" in message or "dtype('O')" in message:
        return (
            "The equations pass a state, a parameter or time to a NumPy function that needs "
            "numbers. Use its twin in pytensor.tensor, such as pt.interp."
        )
    if any(text in message for text in ("Python float", "Python integer", "loop of ufunc")):
        return (
            "The equations pass a state, a parameter or time to a function that needs a number, "
            "such as math.exp or float. Use pm.math.exp, pm.math.log and the rest of pm.math."
        )
    return None


def _user_line(error: BaseException) -> str:
    """The last line of the user's own code that led to an error."""
    lines = [
        linecache.getline(frame.f_code.co_filename, number).strip()
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _NOT_USER_MODULES
    ]
    return f" The line is: {lines[-1]}" if lines and lines[-1] else ""
