"""Events that time alone triggers, as assignments at times that follow from the parameters."""

import math
from collections.abc import Collection, Iterator
from itertools import combinations
from typing import NamedTuple

from ..ode.engine._compiler._expression import ancestors, substitute
from ..ode.engine._compiler._switches import SwitchingFunctions
from . import _functions as fn
from ._description import SBMLEvent
from ._dynamics import SAVED_PREFIX, Dynamics
from ._errors import UnsupportedError
from ._symbols import TIME, Node, is_number, symbols, uses_any

MAX_TRIGGER_TIMES = 200

START = "@start time"
# The time of what does not happen. The solver takes only finite ones.
NEVER = 1e300

# An output at T comes before the event `time > T`. This is more than the solver's round-off.
_JUST_AFTER = 1e-10

# For each comparison with time: when its two sides meet, and the slope of their difference.
type _Crossings = dict[Node, tuple[Node, float]]


class TimedAssignment(NamedTuple):
    """New values of states and parameters at `time`, which may be NEVER."""

    time: Node
    values: dict[str, Node]


def timed_assignments(
    dynamics: Dynamics, also_changed: Collection[str] = ()
) -> list[TimedAssignment]:
    """What the events do, in the order that settles ties. Times may use the symbol START.

    Values that an event computes when triggered wait in parameters named with SAVED_PREFIX.
    """
    graph, events = dynamics.graph, _by_priority(dynamics)
    assigned = [name for e in events for name in dynamics.assignment(e.changes, "amount")]
    changing = {*dynamics.derivatives, *assigned, *also_changed}
    saves, executions = [], []
    for number, event in enumerate(events):
        trigger, delay = dynamics.resolve([fn.truth(event.trigger), event.delay])
        for part, formula in ("trigger", trigger), ("delay", delay):
            if used := [name for name in symbols([formula]) if name in changing]:
                raise _refusal(
                    event, f"its {part} depends on {used[0]!r}, which changes in the run"
                )
        crossings = _crossings(event, trigger, graph.symbol(TIME))
        values = dict(zip(event.changes, dynamics.resolve(event.changes.values()), strict=True))
        waits = event.uses_trigger_values and (len(events) > 1 or not delay.equals(0))
        stale = [name for name in values if waits and uses_any(values[name], {TIME, *changing})]
        for count, (time, fires, strict) in enumerate(
            _firings(event, trigger, crossings, graph.symbol(START))
        ):
            saved = {name: f"{SAVED_PREFIX}{number} {count} {name}" for name in stale}
            if saved:
                at_trigger = {saved[name]: values[name] for name in saved}
                saves.append(TimedAssignment(_due(time, fires, strict), at_trigger))
            due = _due(time + graph.substitute([delay], {TIME: time})[0], fires, strict)
            new = values | {name: graph.symbol(symbol) for name, symbol in saved.items()}
            executions.append(TimedAssignment(due, dynamics.assignment(new, "amount")))
    return saves + executions


def _due(time: Node, fires: Node, strict: Node) -> Node:
    nudged = time + strict.select(_JUST_AFTER * abs(time).call("max", 1), 0)
    return fires.select(nudged.call("min", NEVER), NEVER)


def _refusal(event: SBMLEvent, reason: str) -> UnsupportedError:
    return UnsupportedError(
        f"The event {event.name!r} is not supported: {reason}. Events must be triggered by time "
        "alone, as in time >= 10."
    )


def _by_priority(dynamics: Dynamics) -> list[SBMLEvent]:
    ranked = [(e, e.priority) for e in dynamics.events if e.priority is not None]
    for event, priority in ranked:
        if not is_number(priority):
            raise _refusal(event, "its priority is not a number")
    for (first, priority), (second, other) in combinations(ranked, 2):
        if priority.value == other.value and _interfere(dynamics, first, second):
            raise _refusal(
                first, f"it shares its priority with {second.name!r}, so their order is random"
            )
    return sorted(dynamics.events, key=lambda e: -e.priority.value if e.priority else math.inf)


def _interfere(dynamics: Dynamics, *events: SBMLEvent) -> bool:
    first, second = (dynamics.assignment(event.changes, "amount") for event in events)
    return any(
        not writer.keys().isdisjoint([*other, *symbols(other.values())])
        for writer, other in ((first, second), (second, first))
    )


def _crossings(event: SBMLEvent, trigger: Node, time: Node) -> _Crossings:
    found: _Crossings = {}
    switches = SwitchingFunctions(time, probe=time.graph.constant(0))
    for test in ancestors([trigger]):
        if test.op in ("lt", "le", "eq") and (line := switches._line(fn.minus(*test.args))):
            at_zero, slope = line
            if is_number(slope) and 0 < abs(slope.value) < math.inf:
                found[test] = (at_zero / -slope, slope.value)
        if len(found) > MAX_TRIGGER_TIMES:
            raise _refusal(
                event, f"its trigger has more than the limit of {MAX_TRIGGER_TIMES} times"
            )
    if time in ancestors([trigger], stop=found.__contains__):
        raise _refusal(event, "its trigger is not a comparison of time with a constant")
    stays_true = trigger in found and trigger.op != "eq" and found[trigger][1] < 0
    if found and not (stays_true or event.persistent or event.delay.equals(0)):
        raise _refusal(event, "it has a delay, and a trigger that is not persistent")
    return found


def _firings(
    event: SBMLEvent, trigger: Node, crossings: _Crossings, start: Node
) -> Iterator[tuple[Node, Node, Node]]:
    """Each time the trigger could turn true, whether it does, and whether only just after it."""
    times = list(dict.fromkeys([start, *(time for time, _ in crossings.values())]))
    for index, time in enumerate(times):
        before, at, after = (_trigger_near(trigger, crossings, time, side) for side in (-1, 0, 1))
        if time is start:
            before = start.graph.constant(event.starts_true)
        strict = ~at & after
        fires = (~before & at) | strict
        if time is not start:
            is_new = fn.every(time > start, *(~time.call("eq", other) for other in times[1:index]))
            fires &= is_new
        if not fires.equals(0):
            yield time, fires, strict


def _trigger_near(trigger: Node, crossings: _Crossings, time: Node, side: int) -> Node:
    """The trigger at `time`, or just before it (`side` is -1) or just after it (1)."""
    outcomes = {}
    for test, (crossing, slope) in crossings.items():
        tie = time.graph.apply(test.op, side * slope, 0)
        apart = time.call(test.op, crossing) if slope > 0 else crossing.call(test.op, time)
        outcomes[test] = tie if time is crossing else time.call("eq", crossing).select(tie, apart)
    return substitute([trigger], outcomes)[0]
