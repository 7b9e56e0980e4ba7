"""Plain Python inside equations: make it symbolic where we can, and explain it where we cannot."""

import linecache
import traceback
from collections.abc import Callable
from typing import Any

from ._equality import LOOK_UP, Author, author_of, call_with_symbolic_equality


def call_symbolically(function: Callable, *arguments: Any) -> Any:
    """Call equations on placeholders, and explain Python that needs an actual number."""
    module = getattr(getattr(function, "func", function), "__module__", None) or ""
    if module.startswith("ppc_bio.sbml."):  # These are large, and hold no Python of the user's.
        return function(*arguments)
    try:
        return call_with_symbolic_equality(function, *arguments)
    except (TypeError, ValueError) as error:
        remedy = _remedy(f"{error} {error.__cause__}")
        if remedy is None:
            raise
        raise TypeError(f"{remedy}{_user_line(error)}") from error


def _remedy(message: str) -> str | None:
    if LOOK_UP in message:
        return (
            "The equations look up a state, a parameter or time in a set or a dict, but it has no "
            "value yet. Use pm.math.switch(x == 1, a, b), or `(x == 1) | (x == 2)`."
        )
    if "Python boolean" in message:
        return (
            "The equations use a Python `if`, `and`, `or`, `in`, `max` or `min`, or NumPy's "
            "`where`, `isin`, `maximum` or `clip`, on a state, a parameter or time, which have no "
            "value yet. Use pm.math.switch(condition, a, b), `==`, `&`, `|`, pm.math.maximum, "
            "pm.math.minimum or pm.math.clip."
        )
    if "Integer inputs required" in message:
        return "The equations use `&`, `|` or `~` on a number. Join conditions with `|`, not `+`."
    if "object too deep" in message or "dtype('O')" in message:
        return (
            "The equations pass a state, a parameter or time to a NumPy function that needs "
            "numbers. Use its counterpart in pytensor.tensor, such as pt.interp."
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
        if author_of(frame) is Author.USER
    ]
    return f" The line is: {lines[-1]}" if lines and lines[-1] else ""
