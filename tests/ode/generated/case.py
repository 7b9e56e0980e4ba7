"""A generated model, and its exact course.

Everything here is in units in which states are about 1 and time runs from 0 to 24. Only the script
that the package sees is scaled. The prior picks one of a few rows of parameter values, so the truth
is known for every draw before any bound is chosen.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from tests.ode.generated.curves import NoTruth, evaluate, integral, smooth, value_at
from tests.ode.generated.laws import Law
from tests.ode.generated.shapes import Shape

HORIZON = 24
# Curves run a little further, so that a dose at the last output has its two sides.
END = HORIZON + 0.25
# Dosing for this long leaves under 1e-10 of a steady state to be reached.
_LONG_AGO = 720


@dataclass(frozen=True)
class Dose:
    state: str
    amount: float
    time: int
    every: int | None = None
    count: int = 1
    duration: float = 0.0
    by_rate: bool = False
    steady: bool = False
    rule: str | None = None
    """A formula in C, which multiplies the amount when each dose is due."""


@dataclass(frozen=True)
class Trigger:
    """Each time that C gets above (`sign` 1) or below `level * shift`, multiply C or k."""

    sign: int
    level: float
    target: str
    factor: float
    delay: float = 0.0
    persistent: bool = True
    held: bool = False
    """The new value is computed before the delay."""


@dataclass(frozen=True)
class Signal:
    """A smooth formula in the states and in time, seen through any number of shapes."""

    formula: str
    shapes: tuple[Shape, ...] = ()

    def __str__(self):
        text = self.formula
        for shape in self.shapes:
            text = shape.text(text)
        return text

    @property
    def of_time(self):
        return not {"A", "C"} & set(self.formula)

    def then(self, shape):
        return Signal(self.formula, (*self.shapes, shape))


@dataclass(frozen=True)
class Extra:
    """An "output", a "deterministic", or a state that is the signal's "total" or its "survival"."""

    role: str
    signal: Signal
    factor: float = 1.0


@dataclass
class Case:
    law: Law
    rows: list[dict[str, float]]
    initial: dict[str, float]
    times: list[int]
    scenarios: list[list[Dose]] = field(default_factory=lambda: [[]])
    lagged: bool = False
    bioavailability: float = 1.0
    assignment: tuple[str, float] | None = None
    """At the time `when`, multiply C or k by a number."""
    gate: tuple[Signal, float] | None = None
    """Multiply k by 1 + number * signal, where the signal is a step in time or in C."""
    triggers: list[Trigger] = field(default_factory=list)
    supply: float = 0.0
    """A constant flow into C."""
    equilibrate: bool = False
    extras: dict[str, Extra] = field(default_factory=dict)
    failure: str | None = None
    """How the rows whose `stop` is before the horizon fail."""
    scales: dict[str, float] = field(default_factory=dict)

    @property
    def steady(self):
        return any(dose.steady for doses in self.scenarios for dose in doses)

    @property
    def has_events(self):
        rules = (dose.rule for doses in self.scenarios for dose in doses)
        return bool(self.triggers or self.equilibrate or any(rules))

    def scale(self, name):
        return self.scales.get(name, 1.0)

    def deliveries(self, values, scenario):
        """When each single dose is due, its lag, its amount before any rule, and the `Dose`."""
        # Doses that fall together go in the order in which their series began.
        for dose in sorted(self.scenarios[scenario], key=lambda dose: dose.time):
            dosed = dose.state == self.law.dosed
            lag = values["lag"] if self.lagged and dosed else 0
            share = self.bioavailability if dosed else 1
            amount = dose.amount * values["size"] * share
            for repeat in range(-_LONG_AGO // dose.every if dose.steady else 0, dose.count):
                yield dose.time + repeat * (dose.every or 0), lag, amount, dose


class Course:
    """What happens in one scenario, for one row of parameter values."""

    def __init__(self, case, values, scenario=0):
        self.case, self.values, self.scenario = case, values, scenario
        self._curves = {}

    def curve(self, name):
        """The pieces of a state, an extra, or a rate such as "C.rate"."""
        if name not in self._curves:
            self._curves[name] = self._curve(name)
        return self._curves[name]

    def _curve(self, name):
        state, _, rate = name.partition(".")
        if state in self.case.law.rates:
            infused = " + infused" if state == "C" else ""
            return self._along(self.case.law.rates[state] + infused if rate else state)
        extra = self.case.extras[state]
        if rate or extra.role in ("output", "deterministic"):
            return self.follow(extra.signal)
        outer = {"total": lambda x: x, "survival": lambda x: np.exp(-extra.factor * x)}
        return integral(self.curve(f"{state}.rate"), outer[extra.role])

    def follow(self, signal):
        if signal.of_time:
            curve = smooth(lambda t: evaluate(signal.formula, self.values, t=t), 0.0, END)
        elif signal.formula in self.case.law.rates:
            curve = self.curve(signal.formula)
        else:
            curve = self._along(signal.formula)
        for shape in signal.shapes:
            curve = shape.apply(curve, self.values)
        return curve

    def _along(self, formula):
        def function(flow, t):
            return evaluate(formula, self.values | flow.keywords | flow(t), t=t)

        return [
            piece
            for start, end, flow in self._stretches
            for piece in smooth(partial(function, flow), start, end)
        ]

    @cached_property
    def _stretches(self):
        """The start, end and closed form of each stretch between two events."""
        case, values = self.case, self.values
        signal, boost = case.gate or (None, 0)
        timed = self.follow(signal) if signal and signal.of_time else []
        levels = [values["b"]] if case.law.has("kinked") else []
        if signal and not timed:
            levels += evaluate(signal.shapes[0].levels, values)
        levels += [trigger.level * values["shift"] for trigger in case.triggers]
        protocol = _Protocol(case, values, self.scenario)
        fixed = {0.0, END, values["when"], *(piece.start for piece in timed)}
        start, stretches, crossings = min(fixed | protocol.times()), [], 0
        while start < END:
            protocol.act(start)
            until = min(time for time in fixed | protocol.times() if time > start)
            states, gate = protocol.states, 0
            if signal:
                gate = value_at(timed, start) if timed else evaluate(str(signal), values | states)
            k, infused = protocol.k * (1 + boost * gate), protocol.inflow(start)
            flow = partial(case.law.flow, t0=start, k=k, b=values["b"], infused=infused, **states)
            end, beyond = _first_crossing(flow, levels, start, until)
            if (crossings := crossings + bool(beyond)) > 300:
                raise NoTruth("C is held on a level.")
            if 0 <= start < end:
                stretches.append((start, end, flow))
            start, protocol.states = end, flow(end) | beyond
        return stretches


class _Protocol:
    """The states and k as doses, the timed assignment and triggers change them."""

    def __init__(self, case, values, scenario):
        self.case, self.values, self.k = case, values, values["k"]
        self.states = {name: value * values["size"] for name, value in case.initial.items()}
        if case.equilibrate:
            self.states["C"] = case.supply / self.k if case.supply else values["b"]
        self.doses, self.infusions, self.firings = {}, [], []
        for time, lag, amount, dose in case.deliveries(values, scenario):
            # A rule is read before the lag.
            due, wait = (time, lag) if dose.rule else (time + lag, 0)
            self.doses.setdefault(due, []).append((dose, amount, dose.rule, wait))
        self.true, self.assigned = [False] * len(case.triggers), not case.assignment

    def times(self):
        ends = (end for _, end, _ in self.infusions)
        return {*self.doses, *ends, *(firing[0] for firing in self.firings)}

    def inflow(self, t):
        self.infusions = [infusion for infusion in self.infusions if infusion[1] > t]
        return self.case.supply + sum(rate for _, _, rate in self.infusions)

    def act(self, t):
        if t == self.values["when"] and not self.assigned:
            target, factor = self.case.assignment
            self._set(target, factor * self._get(target))
            self.assigned = True
        for index, (dose, amount, rule, lag) in enumerate(self.doses.pop(t, ())):
            if rule or (t > 0 and not index):
                self._test(t)
            amount *= float(evaluate(rule, self.values | self.states)) if rule else 1
            if lag:
                self.doses.setdefault(t + lag, []).append((dose, amount, None, 0))
            elif dose.duration and amount:
                full = dose.amount * self.values["size"]
                length = dose.duration * (amount / full if dose.by_rate else 1)
                self.infusions.append((t, t + length, amount / length))
            else:
                self.states[dose.state] += amount
        self._test(t)

    def _test(self, t):
        while t >= 0:
            for index, own in enumerate(self.case.triggers):
                true = own.sign * (self.states["C"] - own.level * self.values["shift"]) > 0
                if true and not self.true[index]:
                    self.firings.append((t + own.delay, own, self._get(own.target)))
                elif not (true or own.persistent):
                    self.firings = [firing for firing in self.firings if firing[1] is not own]
                self.true[index] = true
            if not (due := [firing for firing in self.firings if firing[0] <= t]):
                return
            self.firings.remove(due[0])
            _, own, then = due[0]
            self._set(own.target, own.factor * (then if own.held else self._get(own.target)))

    def _get(self, target):
        return self.k if target == "k" else self.states["C"]

    def _set(self, target, value):
        if target == "k":
            self.k = value
        else:
            self.states["C"] = value


def _first_crossing(flow, levels, start, end):
    """When C first crosses a level, and a value just past it; or else the end."""
    for piece in smooth(lambda t: flow(t)["C"], start, end) if levels else ():
        for level in piece.crossed(levels):
            past = np.copysign(1e-14 * level, piece.last - piece.first)
            return piece.time_of(level), {"C": level + past}
    return end, {}
