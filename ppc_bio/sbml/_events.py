"""Events that time alone triggers, as assignments at times that follow from the parameters."""

import math
from collections.abc import Collection, Iterator
from itertools import combinations
from typing import NamedTuple

from . import _functions as fn
from ._description import Event
from ._dynamics import Dynamics
from ._errors import UnsupportedError
from ._expression import (
    COMPARISONS,
    TIME,
    Expr,
    Term,
    apply,
    depend_on,
    fold,
    parts,
    rebuild,
    substitute,
    symbols,
    truth,
)

MAX_TRIGGER_TIMES = 200

START = "@start time"
HELD_PREFIX = "@held "
# The time of what does not happen. The solver takes only finite ones.
NEVER = 1e300

# An output at T comes before the event `time > T`. This is more than the solver's round-off.
_JUST_AFTER = 1e-10
_MIRRORED = {
    "less": "greater",
    "less_equal": "greater_equal",
    "greater": "less",
    "greater_equal": "less_equal",
}
_BEFORE = {"less": "less_equal", "greater_equal": "greater"}
_AFTER = {"less_equal": "less", "greater": "greater_equal"}


class Change(NamedTuple):
    """New values of states and parameters at `time`, which may be NEVER."""

    time: Expr
    values: dict[str, Expr]


def timed_changes(dynamics: Dynamics, also_changed: Collection[str] = ()) -> list[Change]:
    """What the events do, in the order that settles ties. Times may use the symbol START.

    Values that an event computes when triggered wait in parameters named with HELD_PREFIX.
    """
    events = _by_priority(dynamics)
    assigned = [name for e in events for name in dynamics.assignment(e.changes, "amount")]
    changing = {*dynamics.derivatives, *assigned, *also_changed}
    captures, executions = [], []
    for number, event in enumerate(events):
        trigger, delay = dynamics.resolve([truth(event.trigger), event.delay])
        _check_timed(event, trigger, delay, changing)
        values = dict(zip(event.changes, dynamics.resolve(event.changes.values()), strict=True))
        waits = event.uses_trigger_values and (len(events) > 1 or delay != 0.0)
        stale = depend_on(values.values(), {TIME, *changing} if waits else ())
        for count, (time, fires, strict) in enumerate(_firings(event, trigger)):
            held = {
                name: f"{HELD_PREFIX}{number} {count} {name}"
                for name, is_stale in zip(values, stale, strict=True)
                if is_stale
            }
            if held:
                capture = {held[name]: values[name] for name in held}
                captures.append(Change(_moment(time, fires, strict), capture))
            due = _moment(fn.total(time, *substitute([delay], {TIME: time})), fires, strict)
            executions.append(Change(due, dynamics.assignment({**values, **held}, "amount")))
    return captures + executions


def _moment(time: Expr, fires: Expr, strict: Expr) -> Expr:
    scale = apply("maximum", apply("abs", time), 1.0)
    nudged = fn.total(time, apply("where", strict, fn.product(_JUST_AFTER, scale), 0.0))
    return apply("where", fires, apply("minimum", nudged, NEVER), NEVER)


def _refusal(event: Event, reason: str) -> UnsupportedError:
    return UnsupportedError(
        f"The event {event.name!r} is not supported: {reason}. Events must be triggered by time "
        "alone, as in time >= 10."
    )


def _check_timed(event: Event, trigger: Expr, delay: Expr, changing: set[str]) -> None:
    for part, formula in ("trigger", trigger), ("delay", delay):
        if used := [name for name in symbols([formula]) if name in changing]:
            raise _refusal(event, f"its {part} depends on {used[0]!r}, which changes in the run")
    if delay != 0.0 and not event.persistent:
        thresholds = _thresholds(event, trigger)
        stays_true = list(thresholds) == [trigger] and "greater" in thresholds[trigger][0]
        if thresholds and not stays_true:
            raise _refusal(event, "it has a delay, and a trigger that is not persistent")


def _by_priority(dynamics: Dynamics) -> list[Event]:
    for event in dynamics.events:
        if not isinstance(event.priority, float | None):
            raise _refusal(event, "its priority is not a number")
    ranked = [event for event in dynamics.events if event.priority is not None]
    for first, second in combinations(ranked, 2):
        if first.priority == second.priority and _interfere(dynamics, first, second):
            raise _refusal(
                first, f"it shares its priority with {second.name!r}, so their order is random"
            )
    return sorted(
        dynamics.events, key=lambda e: -e.priority if isinstance(e.priority, float) else math.inf
    )


def _interfere(dynamics: Dynamics, *events: Event) -> bool:
    first, second = (dynamics.assignment(event.changes, "amount") for event in events)
    return any(
        not writer.keys().isdisjoint([*other, *symbols(other.values())])
        for writer, other in ((first, second), (second, first))
    )


def _firings(event: Event, trigger: Expr) -> Iterator[tuple[Expr, Expr, Expr]]:
    """Each time the trigger could turn true, whether it does, and whether only just after it."""
    thresholds = _thresholds(event, trigger)
    times = list(dict.fromkeys([START, *(time for _, time in thresholds.values())]))
    for index, time in enumerate(times):
        before, at, after = (
            _trigger_near(trigger, thresholds, time, side) for side in (_BEFORE, None, _AFTER)
        )
        is_new: list[Expr] = []
        if time == START:
            before = float(event.starts_true)
        else:
            earlier = (apply("not_equal", time, other) for other in times[1:index])
            is_new = [apply("greater", time, START), *earlier]
        strict = fn.every(fn.negation(at), after)
        fires = fn.every(*is_new, fn.some(fn.every(fn.negation(before), at), strict))
        if fires != 0.0:
            yield time, fires, strict


def _trigger_near(
    trigger: Expr, thresholds: dict[Expr, tuple[str, Expr]], time: Expr, side: dict[str, str] | None
) -> Expr:
    """The trigger at `time`, or just to one side of it."""

    def node(term: Term, args: list[Expr]) -> Expr:
        if term not in thresholds:
            return rebuild(term, args)
        op, threshold = thresholds[term]
        if side is not None and op not in _MIRRORED:
            return float(op == "not_equal")
        pair = (0.0, 0.0) if time == threshold else (time, threshold)
        return apply((side or {}).get(op, op), *pair)

    return fold([trigger], lambda leaf: leaf, node)[0]


def _thresholds(event: Event, trigger: Expr) -> dict[Expr, tuple[str, Expr]]:
    """Each comparison with time in a trigger, as the `op` and T of `time op T`."""
    found: dict[Expr, tuple[str, Expr]] = {}
    terms = [part for part in parts([trigger]) if isinstance(part, Term) and part.op in COMPARISONS]
    gaps = [fn.minus(*term.args) for term in terms]
    slopes = fold(gaps, lambda leaf: float(leaf == TIME), _slope)
    for term, at_zero, slope in zip(terms, substitute(gaps, {TIME: 0.0}), slopes, strict=True):
        if slope != 0 and math.isfinite(slope):
            op = term.op if slope > 0 else _MIRRORED.get(term.op, term.op)
            found[term] = (op, fn.ratio(at_zero, -slope))
    if len(found) > MAX_TRIGGER_TIMES:
        raise _refusal(event, f"its trigger has more than the limit of {MAX_TRIGGER_TIMES} times")
    if fold([trigger], lambda leaf: leaf == TIME, lambda t, args: t not in found and any(args))[0]:
        raise _refusal(event, "its trigger is not a comparison of time with a constant")
    return found


def _slope(term: Term, slopes: list[float]) -> float:
    """A term's derivative by time, or NaN if that is not a number."""
    if not any(slopes):
        return 0.0
    match term.op, *term.args:
        case ("add" | "subtract" | "negative", *_):
            return apply(term.op, *slopes)  # type: ignore[return-value]
        case ("multiply", float() as factor, _) | ("multiply", _, float() as factor):
            return factor * sum(slopes)
        case ("divide", _, float() as divisor) if divisor:
            return slopes[0] / divisor
    return math.nan
