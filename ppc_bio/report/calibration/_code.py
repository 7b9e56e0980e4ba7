"""The changed statements, as lines to paste into the model."""

import json
import keyword
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._record import Change, Statement

MOST_WRITTEN = 16


def _number(value: float) -> str:
    return f"{value + 0:.12g}"


def value_text(value: np.ndarray, floats: bool = False) -> str:
    """`floats` keeps a whole number from turning `pm.Data` into integers."""
    if value.ndim:
        return f"[{', '.join(value_text(each, floats) for each in value)}]"
    if np.isinf(value):
        return "-" * int(value < 0) + "np.inf"
    return repr(float(_number(float(value)))) if floats else _number(float(value))


def _is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def _literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _constant(value: np.ndarray, statement: Statement, parameter: str) -> str | None:
    if value.size > MOST_WRITTEN:
        return None
    text = value_text(value, statement.family == "Data")
    if value.ndim:
        return f"np.array({text})"
    # The location of a log-normal is most often written as the logarithm of its median.
    is_log = (statement.family, parameter) == ("LogNormal", "mu") and abs(value) < 700
    median = _number(float(np.exp(value))) if is_log else text
    return f"np.log({median})" if len(median) < 8 < len(text) else text


def _argument(statement: Statement, parameter: str, change: Change | None) -> str | None:
    """None if it stays as it was and cannot be written out."""
    if change is None:
        held = statement.arguments[parameter]
        if isinstance(held, np.ndarray):
            return _constant(held, statement, parameter)
        return held if held and _is_name(held) else None
    # A factor on what the user wrote would be wrong if that was a precision, say.
    looked_up = f"fit.changes.new[{_literal(change.variable)}, {_literal(parameter)}]"
    return _constant(change.new, statement, parameter) or looked_up


def statement_text(statement: Statement, changes: Mapping[str, Change]) -> str:
    """Three dots stand for the other arguments, which stay as they were written."""
    name, family = statement.variable, statement.family
    texts = {key: _argument(statement, key, changes.get(key)) for key in statement.arguments}
    if family is None:
        moved = (f"{key}={text}" for key, text in texts.items() if changes[key].moved)
        return f"# In the prior of {_literal(name)}: {', '.join(moved)}"
    known = [text if family == "Data" else f"{key}={text}" for key, text in texts.items() if text]
    layout = [f"{key}={_literal(value)}" for key, value in statement.layout.items()]
    rest = layout if statement.whole and all(texts.values()) else ["..."]
    call = f"pm.{family}({', '.join([_literal(name), *known, *rest])})"
    return f"{name} = {call}" if _is_name(name) else call


def change_text(change: Change) -> str:
    if change.move:
        how = "multiplied" if change.move[0] == "*" else "shifted"
        return f"{change.parameter} {how} by {_number(change.move[1])}"
    old = np.vectorize(lambda x: float(f"{x:.4g}"))(change.old)
    return f"{change.parameter} {value_text(old)} -> {value_text(change.new)}"
