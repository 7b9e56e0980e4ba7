"""Transforms that constrain a variable."""

from typing import Any, NamedTuple


class Constraint(NamedTuple):
    value: Any
    log_weight: Any


def constraint(variable: Any, transform: Any, named: Any) -> Constraint | None:
    return None
