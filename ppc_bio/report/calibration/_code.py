"""Changed values as text, with every digit that a line to paste needs."""

import numpy as np

from ._record import Change


def _number(value: float) -> str:
    return f"{value + 0:.12g}"


def value_text(value: np.ndarray, floats: bool = False) -> str:
    """`floats` keeps a whole number from turning `pm.Data` into integers."""
    if value.ndim:
        return f"[{', '.join(value_text(each, floats) for each in value)}]"
    if np.isinf(value):
        return "-" * int(value < 0) + "np.inf"
    return repr(float(_number(float(value)))) if floats else _number(float(value))


def change_text(change: Change) -> str:
    if change.move:
        how = "multiplied" if change.move[0] == "*" else "shifted"
        return f"{change.parameter} {how} by {_number(change.move[1])}"
    old = np.vectorize(lambda x: float(f"{x:.4g}"))(change.old)
    return f"{change.parameter} {value_text(old)} -> {value_text(change.new)}"
