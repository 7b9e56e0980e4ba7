"""The `assignments` of an ODE: those at set times, and those that a condition triggers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Conditional:
    """The engine's `Trigger`, as functions of `(t, y, p)`. `update` and `held` return dicts."""

    condition: Callable
    update: Callable | None = None
    held: Callable | None = None
    delay: Callable | None = None
    priority: Callable | None = None
    persistent: bool = True
    initially_true: bool = False
    intrinsic: bool = False


def split_assignments(
    assignments: Sequence[Any],
) -> tuple[list[tuple[Any, Callable]], list[Conditional]]:
    """The pairs `(time, update)`, and the conditional assignments, each in the order given."""
    timed, conditional = [], []
    for item in assignments:
        match item:
            case Conditional():
                conditional.append(item)
            case (when, update) if callable(update) and callable(when):
                conditional.append(Conditional(when, update))
            case (when, update) if callable(update):
                timed.append((when, update))
            case _:
                raise TypeError(
                    f"`assignments` holds {item!r}. Expected a list of pairs: a time or a "
                    "condition, then a function for the new values, as in "
                    "[(lambda t, y, p: y.anc < 1, lambda t, y, p: {'scale': 0})]."
                )
    return timed, conditional
