"""An SBML model as differential equations: which quantities are states, and what follows them."""

import math
from collections.abc import Iterable, Mapping
from typing import Literal

from ..ode._tracing import known_names
from . import _functions as fn
from ._description import Description, Event
from ._errors import UnsupportedError
from ._expression import TIME, Expr, Term, apply, expand, substitute, symbols
from ._mathml import RATE_PREFIX


class Dynamics:
    """The states and their derivatives, in terms of time, states and parameters alone.

    A state is usually the quantity of the same identifier. Two kinds of quantity are worked out
    from a state of another name: a concentration in a compartment that follows a rule, and a
    population that an event sets to zero for good once it is small.
    """

    def __init__(self, description: Description) -> None:
        self.description = description
        self._rules = dict(description.rules)
        self._rates = dict(description.rate_rules)
        # For each such quantity: its state, and that state in terms of the quantity.
        self._stored: dict[str, tuple[str, Expr]] = {}
        for name in description.species:
            self._add_species(name)
        self._rules |= {RATE_PREFIX + name: self._rate_of(name) for name in self._with_rates()}
        self._check_symbols()
        self.events = [event for event in description.events if not self._absorb(event)]
        self.derivatives = dict(zip(self._rates, self.resolve(self._rates.values()), strict=True))

    def resolve(self, exprs: Iterable[Expr]) -> list[Expr]:
        """Formulas over the file's identifiers, in terms of time, states and parameters."""
        return expand(exprs, self._rules)

    def start(self, exprs: Iterable[Expr], given: Mapping[str, Expr], time: Expr) -> list[Expr]:
        """Values at the start, where `given` replaces the file's and initial assignments follow.

        A quantity that has no value stays a symbol.
        """
        known = {name: value for name, value in self.description.start.items() if value is not None}
        rules = {name: rule for name, rule in self._rules.items() if name not in self._stored}
        definitions = {**rules, **known, **dict(self._stored.values()), **given, TIME: time}
        return expand(exprs, definitions)

    def assignment(
        self, changes: Mapping[str, Expr], keep: Literal["amount", "concentration"]
    ) -> dict[str, Expr]:
        """New values of states and parameters. `keep` is what a resized compartment preserves."""
        new = dict(zip(changes, self.resolve(changes.values()), strict=True))
        sizes = {
            name: species.compartment
            for name, species in self.description.species.items()
            if not species.is_amount and name not in self.description.rules
        }
        before = self.resolve(sizes.values())
        resized = dict(zip(sizes, zip(before, substitute(before, new), strict=True), strict=True))
        for name, (old_size, size) in resized.items():
            if size != old_size:
                [value] = self.resolve([changes.get(name, name)])
                new[name] = (
                    fn.ratio(fn.product(value, old_size), size) if keep == "amount" else value
                )
        for name in self._stored.keys() & new.keys():
            state, formula = self._stored[name]
            size_now = {sizes[name]: resized[name][1]} if name in sizes else {}
            [new[state]] = substitute([formula], {name: new.pop(name), **size_now})
        return dict(sorted(new.items()))

    def outputs(self, names: Iterable[str]) -> dict[str, Expr]:
        """The formula of each of these quantities that is not a state."""
        views = self.species_views()
        names = [name for name in dict.fromkeys(names) if name not in self.derivatives]
        for name in names:
            if name not in self.description and name not in views:
                found = self.description
                raise ValueError(
                    f"`outputs` names {name!r}, which {found.name} does not have. "
                    f"{known_names(name, [*found.start, *found.rules, *views])}"
                )
        return dict(zip(names, self.resolve(views.get(name, name) for name in names), strict=True))

    def species_views(self) -> dict[str, Expr]:
        """Each species' amount and concentration, unless its compartment has no size."""
        views: dict[str, Expr] = {}
        for name, (size, is_amount, _) in self.description.species.items():
            sized = self.description.start.get(size, size) is not None
            if is_amount or sized:
                views[f"{name}_amount"] = name if is_amount else fn.product(name, size)
            if sized or not is_amount:
                views[f"{name}_concentration"] = fn.ratio(name, size) if is_amount else name
        return {name: view for name, view in views.items() if name not in self.description}

    def _add_species(self, name: str) -> None:
        found = self.description
        if name in found.rules or name in found.rate_rules:
            return
        size, is_amount, is_held = found.species[name]
        flow = found.flows.get(name, 0.0)
        if not is_amount and (size in found.rules or size in found.rate_rules):
            state = self._unused(f"{name}_amount")
            self._stored[name] = (state, fn.product(name, size))
            self._rules[name], self._rates[state] = fn.ratio(state, size), flow
        elif not is_held:
            self._rates[name] = flow if is_amount else fn.ratio(flow, size)

    def _unused(self, name: str) -> str:
        while name in self.description:
            name += "_"
        return name

    def _with_rates(self) -> list[str]:
        found = self.description
        return [
            name
            for name in found.start
            if name not in self._stored or found.species[name].compartment not in found.rules
        ]

    def _rate_of(self, name: str) -> Expr:
        if name not in self._stored:
            return self._rates.get(name, 0.0)
        size = self.description.species[name].compartment
        dilution = fn.product(name, RATE_PREFIX + size)
        return fn.ratio(fn.minus(self._rates[self._stored[name][0]], dilution), size)

    def _check_symbols(self) -> None:
        found = self.description
        formulas = [*found.start.values(), *found.rules.values(), *self._rates.values()]
        for event in found.events:
            formulas += [event.trigger, event.delay, event.priority, *event.changes.values()]
        for name in symbols(formula for formula in formulas if formula is not None):
            if name == TIME or name in found or name in self._rules:
                continue
            if name.removeprefix(RATE_PREFIX) in found:
                raise UnsupportedError(
                    f"{found.name} takes rateOf({name.removeprefix(RATE_PREFIX)}), which depends "
                    "on an assignment rule and is not supported. Write the derivative out."
                )
            raise ValueError(f"{found.name} uses {name!r} in a formula but does not declare it.")

    def _absorb(self, event: Event) -> bool:
        """Write "when x < floor, set x to 0" into the equations, if x then stays at zero.

        The state stops where it crosses the floor, and the quantity reads zero from there on.
        """
        match event:
            case Event(trigger=Term("less" | "less_equal", (str() as name, float() as floor))):
                pass
            case _:
                return False
        setters = [other for other in self.description.events if name in other.changes]
        if event.changes != {name: 0.0} or event.delay != 0.0 or setters != [event] or floor <= 0:
            return False
        if name not in self._rates or expand([self._rates[name]], self._rules | {name: 0.0}) != [0]:
            return False
        state = self._unused(f"{name}_before_cutoff")
        [is_below] = substitute([event.trigger], {name: state})
        self._rules[name] = apply("where", is_below, 0.0, state)
        self._rates = {state if key == name else key: rate for key, rate in self._rates.items()}
        # From a start below the floor the event would not fire, so such a draw fails.
        missed = fn.every(event.starts_true * 1.0, event.trigger, name)
        self._stored[name] = (state, apply("where", missed, math.nan, name))
        return True
