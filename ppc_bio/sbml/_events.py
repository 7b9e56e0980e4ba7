"""SBML events as the solver's triggers, in terms of time, states and parameters."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from ._description import SBMLEvent
from ._dynamics import SAVED_PREFIX, Dynamics
from ._errors import UnsupportedError
from ._symbols import TIME, Node, is_number, symbols


@dataclass(frozen=True, eq=False)
class TranslatedEvent:
    """`held` is computed when the event is triggered, and `assignment` when it is executed."""

    source: SBMLEvent
    condition: Node
    assignment: dict[str, Node]
    held: dict[str, Node]
    delay: Node | None
    priority: Node | None

    @property
    def targets(self) -> list[str]:
        return [*self.held, *self.assignment]

    @property
    def formulas(self) -> list[Node]:
        timing = filter(None, [self.condition, self.delay, self.priority])
        return [*timing, *self.held.values(), *self.assignment.values()]

    def trigger_fields(
        self, scalar: Callable[[Node, str], Any], values: Callable[[Mapping[str, Node]], Any]
    ) -> dict[str, Any]:
        """What `Trigger` and `Conditional` share, given how to convert formulas and new values."""
        return {
            "condition": scalar(self.condition, "bool"),
            "held": values(self.held),
            "delay": self.delay and scalar(self.delay, "float64"),
            "priority": self.priority and scalar(self.priority, "float64"),
            "persistent": self.source.persistent,
            "initially_true": self.source.starts_true,
            "intrinsic": True,
        }


def translate_events(dynamics: Dynamics) -> list[TranslatedEvent]:
    """Every event of a model, unless their order is random."""
    events = dynamics.description.events
    translated = [_translate(dynamics, event, number) for number, event in enumerate(events)]
    return _without_ties(dynamics, translated)


def _translate(dynamics: Dynamics, event: SBMLEvent, number: int) -> TranslatedEvent:
    def resolve(formula: Node | None) -> Node | None:
        return formula and dynamics.resolve([formula])[0]

    symbol, held = dynamics.graph.symbol, {}
    values = dict(zip(event.changes, dynamics.resolve(event.changes.values()), strict=True))
    assignment = dynamics.assignment(values, "amount")
    # Between trigger and execution, time may pass or another event may come first.
    if event.uses_trigger_values and (event.delay or len(dynamics.description.events) > 1):
        saved = {target: f"{SAVED_PREFIX}{number} {target}" for target in values}
        stand_ins = {target: symbol(name) for target, name in saved.items()}
        assignment = dynamics.assignment(stand_ins, "amount")
        if assignment == stand_ins:
            held, assignment = values, {}
        else:  # A concentration is converted with the compartment's size at execution.
            held = {saved[target]: value for target, value in values.items()}
    if event.cuts_off in dynamics.cutoffs.values():
        held, assignment = {}, values | {SAVED_PREFIX + event.cuts_off: symbol(event.cuts_off)}
    [condition] = dynamics.resolve([event.trigger])
    return TranslatedEvent(
        event, condition, assignment, held, resolve(event.delay), resolve(event.priority)
    )


def _without_ties(dynamics: Dynamics, events: list[TranslatedEvent]) -> list[TranslatedEvent]:
    """SBML runs events of equal priority in random order, so refuse those whose order matters.

    Priorities that only meet during a solve become NaN there, which fails the draw.
    """
    written = {event: event.priority for event in events if event.priority}
    changing = {TIME, *dynamics.derivatives, *(name for e in events for name in e.targets)}
    fixed = [name for name in symbols(written.values()) if name not in changing]
    file_values = dict(zip(fixed, dynamics.start(fixed, {}, 0), strict=True))
    known = dict(
        zip(written, dynamics.graph.substitute(written.values(), file_values), strict=True)
    )
    conditions = [set(symbols([event.condition])) for event in events] if written else []
    guarded = dict(written)
    for first, second in combinations(written, 2):
        tie = written[first].call("eq", written[second])
        if tie.equals(0) or not _interfere(first, second, conditions):
            continue
        if known[first] is known[second] or (is_number(tie) and tie.value):
            raise UnsupportedError(
                f"The event {first.source.name!r} shares its priority with "
                f"{second.source.name!r}, so their order is random, which is not supported. "
                "Give them different priorities."
            )
        for event in first, second:
            guarded[event] = tie.select(math.nan, guarded[event])
    return [replace(event, priority=guarded.get(event)) for event in events]


def _interfere(first: TranslatedEvent, second: TranslatedEvent, conditions: list[set[str]]) -> bool:
    """Whether one sets what the other uses, or each sets a part of some event's condition."""
    for writer, other in (first, second), (second, first):
        read = symbols(filter(None, [other.condition, other.priority, *other.assignment.values()]))
        if not set(writer.targets).isdisjoint([*other.targets, *read]):
            return True
    return any(
        not (used.isdisjoint(first.targets) or used.isdisjoint(second.targets))
        for used in conditions
    )
