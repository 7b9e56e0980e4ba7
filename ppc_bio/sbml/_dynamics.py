"""An SBML model as differential equations: which quantities are states, and what follows them."""

from collections.abc import Iterable, Mapping
from typing import Literal

from ..ode._tracing import known_names
from ._description import Description
from ._errors import UnsupportedError
from ._mathml import RATE_PREFIX
from ._symbols import TIME, Node, Operand, symbols

# Parameters of our own that keep a value for a later assignment. They start at zero.
SAVED_PREFIX = "@saved "


class Dynamics:
    """The states and their derivatives, in terms of time, states and parameters alone.

    A state is the quantity of the same identifier, except that a concentration in a compartment
    that follows a rule is worked out from its amount.
    """

    def __init__(self, description: Description) -> None:
        self.description, self.graph = description, description.graph
        self._rules = dict(description.rules)
        self._rates = dict(description.rate_rules)
        # For each such concentration: the amount's name, and its formula.
        self._amounts: dict[str, tuple[str, Node]] = {}
        for name in description.species:
            self._add_species(name)
        for name in description.start:
            if (rate := self._rate_of(name)) is not None:
                self._rules[RATE_PREFIX + name] = rate
        self._check_symbols()
        self.cutoffs = {
            self._unused_name(f"{event.cuts_off}_before_cutoff"): event.cuts_off
            for event in description.events
            if event.cuts_off in self._rates
        }
        self.derivatives = dict(zip(self._rates, self.resolve(self._rates.values()), strict=True))

    def resolve(self, formulas: Iterable[Node]) -> list[Node]:
        """Formulas over the file's identifiers, in terms of time, states and parameters."""
        return self.graph.expand(formulas, self._rules)

    def parameters_in(self, formulas: Iterable[Node]) -> list[str]:
        """The symbols of resolved formulas that are neither time nor a state."""
        return [name for name in symbols(formulas) if name != TIME and name not in self.derivatives]

    def start(
        self, formulas: Iterable[Node | str], given: Mapping[str, Operand], time: float
    ) -> list[Node]:
        """Values at the start, where `given` replaces the file's and initial assignments follow.

        A quantity that has no value stays a symbol.
        """
        nodes = [self.graph.symbol(each) if isinstance(each, str) else each for each in formulas]
        known = {name: value for name, value in self.description.start.items() if value is not None}
        rules = {name: rule for name, rule in self._rules.items() if name not in self._amounts}
        saved = {name: 0.0 for name in symbols(nodes) if name.startswith(SAVED_PREFIX)}
        states = dict(self._amounts.values())
        return self.graph.expand(nodes, {**rules, **known, **states, **saved, **given, TIME: time})

    def assignment(
        self, changes: Mapping[str, Node], keep: Literal["amount", "concentration"]
    ) -> dict[str, Node]:
        """New values of states and parameters. `keep` is what a resized compartment preserves."""
        graph = self.graph
        new = dict(zip(changes, self.resolve(changes.values()), strict=True))
        compartments = {
            name: species.compartment
            for name, species in self.description.species.items()
            if not species.is_amount and name not in self.description.rules
        }
        before = self.resolve(map(graph.symbol, compartments.values()))
        after = dict(zip(compartments, graph.substitute(before, new), strict=True))
        for old_size, (name, size) in zip(before, after.items(), strict=True):
            if size is not old_size:
                [value] = self.resolve([changes.get(name, graph.symbol(name))])
                new[name] = value * old_size / size if keep == "amount" else value
        for name in sorted(self._amounts.keys() & new.keys()):
            state, formula = self._amounts[name]
            new_size = {compartments[name]: after[name]} if name in after else {}
            [new[state]] = graph.substitute([formula], {name: new.pop(name), **new_size})
        return dict(sorted(new.items()))

    def outputs(self, names: Iterable[str]) -> dict[str, Node]:
        """The formula of each of these quantities that is not a state, and of every cutoff."""
        model, views = self.description, self.species_views()
        for name, state in self.cutoffs.items():  # The state, plus what the event took from it.
            views[name] = self.graph.symbol(state) + self.graph.symbol(SAVED_PREFIX + state)
        names = [n for n in dict.fromkeys([*names, *self.cutoffs]) if n not in self.derivatives]
        for name in names:
            if name not in model and name not in views:
                known = [*model.start, *model.rules, *views, *model.names.values()]
                raise ValueError(
                    f"`outputs` names {name!r}, which {model.name} does not have. "
                    f"{known_names(name, known)}"
                )
        formulas = (views.get(name) or self.graph.symbol(name) for name in names)
        return dict(zip(names, self.resolve(formulas), strict=True))

    def species_views(self) -> dict[str, Node]:
        """Each species' amount and concentration, unless its compartment has no size."""
        views: dict[str, Node] = {}
        for name, (compartment, is_amount, _) in self.description.species.items():
            value, size = self.graph.symbol(name), self.graph.symbol(compartment)
            has_size = self.description.start.get(compartment, size) is not None
            if has_size or is_amount:
                views[f"{name}_amount"] = value if is_amount else value * size
            if has_size or not is_amount:
                views[f"{name}_concentration"] = value / size if is_amount else value
        return {name: view for name, view in views.items() if name not in self.description}

    def _add_species(self, name: str) -> None:
        model, symbol = self.description, self.graph.symbol
        if name in model.rules or name in model.rate_rules:
            return
        compartment, is_amount, is_boundary = model.species[name]
        size, flow = symbol(compartment), model.flows.get(name, self.graph.constant(0))
        if not is_amount and (compartment in model.rules or compartment in model.rate_rules):
            state = self._unused_name(f"{name}_amount")
            self._amounts[name] = (state, symbol(name) * size)
            self._rules[name], self._rates[state] = symbol(state) / size, flow
        elif not is_boundary:
            self._rates[name] = flow if is_amount else flow / size

    def _unused_name(self, name: str) -> str:
        while name in self.description:
            name += "_"
        return name

    def _rate_of(self, name: str) -> Node | None:
        """None for a concentration in a compartment that has an assignment rule."""
        if name not in self._amounts:
            return self._rates.get(name) or self.graph.constant(0)
        size, symbol = self.description.species[name].compartment, self.graph.symbol
        if size in self.description.rules:
            return None
        dilution = symbol(name) * symbol(RATE_PREFIX + size)
        return (self._rates[self._amounts[name][0]] - dilution) / symbol(size)

    def _check_symbols(self) -> None:
        model = self.description
        formulas = [*model.start.values(), *model.rules.values(), *self._rates.values()]
        for event in model.events:
            formulas += [event.trigger, event.delay, event.priority, *event.changes.values()]
        for name in symbols(filter(None, formulas)):
            if name == TIME or name in model or name in self._rules:
                continue
            if name.removeprefix(RATE_PREFIX) in model:
                raise UnsupportedError(
                    f"{model.name} takes rateOf({name.removeprefix(RATE_PREFIX)}), which depends "
                    "on an assignment rule and is not supported. Write the derivative out."
                )
            raise ValueError(f"{model.name} uses {name!r} in a formula but does not declare it.")
