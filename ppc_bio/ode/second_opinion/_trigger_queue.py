"""Triggers, as SBML Level 3 defines events: testing conditions, and executing what falls due."""

from typing import NamedTuple, Protocol

import numpy as np

from ..._contract import SolveStatus
from ._accuracy import Accuracy
from ._evaluate import GraphFunction
from ._event_formulas import JUST_AFTER, EventFormulas
from ._integrate import SolveFailed, WorkLimit
from ._system import changes
from ._thresholds import Thresholds

_MOST_EXECUTIONS, _MORE_PER_TRIGGER = 2000, 10
# A trigger that fires again within this share of the time on the clock will never stop.
_ENDLESS = 1e-9
# The share of the time on the clock to look ahead by, to see whether a state has turned back.
_LOOK_AHEAD = 1e-6


class Individual(Protocol):
    """What triggers read and change."""

    t: float
    y: np.ndarray
    p: np.ndarray
    accuracy: Accuracy
    budget: WorkLimit

    def due(self, time: float) -> bool: ...
    def evaluate(self, formulas: GraphFunction) -> list: ...
    def assign(self, targets: list[int], values: list) -> None: ...
    def rates(self) -> np.ndarray: ...


class _Firing(NamedTuple):
    time: float
    trigger: int
    held: list
    just_after: bool


class TriggerQueue:
    """The conditions as last tested, and the firings that wait, oldest first."""

    def __init__(self, formulas: EventFormulas, individual: Individual) -> None:
        self._formulas, self._of = formulas, individual
        self._true = [trigger.initially_true for trigger in formulas.triggers]
        self._last_fired = np.full(len(self._true), -np.inf)
        self._undefined = False
        self.firings: list[_Firing] = []
        self.read_afresh()

    def read_afresh(self) -> None:
        """Forget how the states came to where they are."""
        of = self._of
        self.thresholds = Thresholds(self._formulas, of.accuracy, of.t, of.y, of.p)
        self.begin_instant(self.thresholds.sides, 0.0)

    def begin_instant(self, sides: np.ndarray, elapsed: float) -> None:
        """Time has moved on, perhaps to a crossing. `elapsed` is how far, on a stopped clock."""
        self._crossed, self._at_crossing = changes(self.thresholds.sides, sides), sides
        self.thresholds.sides, self._elapsed = sides, elapsed
        self._fired_before, self._was_undefined = self._last_fired.copy(), self._undefined
        self._executions, self._just_after = 0, False

    def test(self, only_intrinsic: bool = False) -> None:
        """Test the conditions, and again after each execution, until no firing is due."""
        triggers, of = self._formulas.triggers, self._of
        acting = [i for i, own in enumerate(triggers) if own.intrinsic or not only_intrinsic]
        while acting:
            self._queue_firings(acting)
            due = [own for own in self.firings if own.trigger in acting and of.due(own.time)]
            if not due:
                return
            formulas = [self._formulas.of_trigger[firing.trigger] for firing in due]
            priorities = [of.evaluate(own.priority)[0] for own in formulas]
            self._require(not np.isnan(priorities).any(), SolveStatus.UNDEFINED_EQUATIONS)
            first = np.argmax(priorities)
            self.firings.remove(firing := due[first])
            self._executions += 1
            most = _MOST_EXECUTIONS + _MORE_PER_TRIGGER * len(triggers)
            self._require(self._executions <= most, SolveStatus.ENDLESS_EVENTS)
            self._just_after |= firing.just_after
            held, assignment, _, _ = formulas[first]
            of.assign(held.targets, firing.held)
            of.assign(assignment.targets, of.evaluate(assignment.values))

    def _queue_firings(self, acting: list[int]) -> None:
        of, conditions = self._of, self._conditions()
        # A condition may be undefined for an instant, as 0 / 0 is at the start.
        self._undefined = bool(np.isnan(conditions)[acting].any())
        self._require(
            not (self._undefined and self._was_undefined), SolveStatus.UNDEFINED_EQUATIONS
        )
        for index in acting:
            was_true, self._true[index] = self._true[index], abs(conditions[index]) > 0
            if not (self._true[index] or self._formulas.triggers[index].persistent):
                self.firings = [firing for firing in self.firings if firing.trigger != index]
            if was_true or not self._true[index]:
                continue
            self._last_fired[index] = now = of.t + self._elapsed
            since = abs(now - self._fired_before[index])
            self._require(since > _ENDLESS * abs(now), SolveStatus.ENDLESS_EVENTS)
            formulas = self._formulas.of_trigger[index]
            (delay,), held = of.evaluate(formulas.delay), of.evaluate(formulas.held.values)
            self._require(delay >= 0, SolveStatus.INVALID_INPUT)
            # A hair more than just after, so that `t > 2` is true when `t > 1` is delayed by 1.
            time = of.t + delay * (1 + 1.02 * JUST_AFTER * self._just_after)
            self.firings.append(_Firing(time, index, held, self._just_after))

    def _conditions(self) -> list:
        of, thresholds = self._of, self.thresholds
        of.budget.charge_for_points(thresholds.comparisons, 3)
        if (changed := thresholds.update(of.t, of.y, of.p)).any():
            self._just_after |= self._formulas.lagging[changed].all()
        if self._executions and self._crossed.any():
            # An execution that turns a state back at its threshold undoes the crossing at once.
            soon = _LOOK_AHEAD * abs(of.t + self._elapsed)
            t, rates = of.t if self._elapsed else of.t + soon, of.rates()
            ahead = thresholds.as_written(t, of.y + soon * rates, of.p)
            bounced = self._crossed & (ahead != self._at_crossing) & ~np.isnan(ahead)
            thresholds.sides = np.where(bounced, ahead, thresholds.sides)
            if bounced.any():
                thresholds.given[rates != 0] = np.nan
        return self._formulas.conditions.at(of.p)(of.t, of.y, thresholds.sides.tolist())

    def _require(self, valid: bool, status: SolveStatus) -> None:
        if not valid:
            raise SolveFailed(status, self._of.t)
