"""What an SBML file says, as formulas over its own identifiers."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import libsbml

from . import _functions as fn
from ._document import read_document
from ._mathml import MathReader
from ._symbols import FormulaGraph, Node, Operand, is_number, name_of


class Species(NamedTuple):
    """A species' identifier means its amount if `is_amount`, and else its concentration.

    Reactions do not change one that `is_boundary`.
    """

    compartment: str
    is_amount: bool
    is_boundary: bool


class SBMLEvent(NamedTuple):
    """An SBML event. `starts_true` is what the trigger counts as just before the start."""

    name: str
    trigger: Node
    starts_true: bool
    persistent: bool
    uses_trigger_values: bool
    delay: Node | None
    priority: Node | None
    changes: dict[str, Node]

    @property
    def cuts_off(self) -> str:
        """The x of an event "when x falls below a positive number, set it to 0", or else ""."""
        if self.trigger.op not in ("lt", "le") or self.delay:
            return ""
        x, floor = self.trigger.args
        is_cutoff = self.changes == {name_of(x): x.graph.constant(0)} and is_number(floor)
        return name_of(x) if is_cutoff and floor.value > 0 else ""


@dataclass
class Description:
    """A model's quantities, by identifier. A local parameter is `reaction.parameter`.

    `start` has every quantity without an assignment rule, with None where the file gives no
    value. `rules` holds assignment rules and reaction rates, and `flows` the change that
    reactions make to each species' amount. `names` has those that differ from their identifier.
    """

    name: str
    graph: FormulaGraph = field(default_factory=FormulaGraph)
    start: dict[str, Node | None] = field(default_factory=dict)
    rules: dict[str, Node] = field(default_factory=dict)
    rate_rules: dict[str, Node] = field(default_factory=dict)
    flows: dict[str, Node] = field(default_factory=dict)
    species: dict[str, Species] = field(default_factory=dict)
    events: list[SBMLEvent] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    assigned_at_start: list[str] = field(default_factory=list)
    declared_variable: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __contains__(self, name: str) -> bool:
        return name in self.start or name in self.rules


def describe(path: Path) -> Description:
    """Read an SBML file."""
    document = read_document(path)
    model = document.getModel()
    description = Description(path.name)
    reader = MathReader(model, description.graph)
    for compartment in model.getListOfCompartments():
        _declare_quantity(
            description, compartment, compartment.getSize(), compartment.isSetVolume()
        )
    for parameter in model.getListOfParameters():
        _declare_quantity(description, parameter, parameter.getValue(), parameter.isSetValue())
    for species in model.getListOfSpecies():
        _declare_species(description, species, model)
    _read_reactions(description, model, reader)
    _read_rules(description, model, reader)
    for number, event in enumerate(model.getListOfEvents(), 1):
        _read_event(description, event, event.getId() or f"number {number}", reader)
    if model.getNumConstraints():
        description.notes.append(
            "The SBML file's constraints are not checked. State them as Plausible ranges."
        )
    return description


def _name(element: libsbml.SBase) -> str:
    return " ".join(element.getName().split())


def _declare(description: Description, name: str, value: Operand | None, label: str = "") -> None:
    if label not in ("", name):
        description.names[name] = label
    if not libsbml.SyntaxChecker.isValidSBMLSId(name.replace(".", "_")):
        raise ValueError(f"{name!r} in {description.name} is not a valid SBML identifier.")
    if name in description:
        raise ValueError(f"{description.name} uses the identifier {name!r} twice. Rename one.")
    description.start[name] = None if value is None else description.graph.constant(value)


def _declare_quantity(
    description: Description, element: libsbml.SBase, value: float, has: bool
) -> None:
    _declare(description, element.getId(), value if has else None, _name(element))
    if not element.getConstant():
        description.declared_variable.append(element.getId())


def _declare_species(
    description: Description, species: libsbml.Species, model: libsbml.Model
) -> None:
    name, home = species.getId(), species.getCompartment()
    if (compartment := model.getCompartment(home)) is None:
        raise ValueError(
            f"The compartment {home!r} of species {name!r} is not in {description.name}."
        )
    is_point = compartment.getSpatialDimensionsAsDouble() == 0
    is_amount = species.getHasOnlySubstanceUnits() or is_point
    value, size = None, description.graph.symbol(home)
    if species.isSetInitialAmount():
        value = species.getInitialAmount() / (1 if is_amount else size)
    elif species.isSetInitialConcentration():
        value = species.getInitialConcentration() * (size if is_amount else 1)
    _declare(description, name, value, _name(species))
    is_boundary = species.getBoundaryCondition() or species.getConstant()
    description.species[name] = Species(home, is_amount, is_boundary)


def _read_reactions(description: Description, model: libsbml.Model, reader: MathReader) -> None:
    terms: defaultdict[str, list[Node]] = defaultdict(list)
    for number, reaction in enumerate(model.getListOfReactions(), 1):
        name = reaction.getId() or f"reaction_{number}"
        _declare(description, name, None, _name(reaction))
        # Without a law the rate is undefined, so it stays a parameter that needs a value.
        if (rate := _read_rate(description, name, reaction.getKineticLaw(), reader)) is not None:
            description.rules[name] = rate
            del description.start[name]
        sides = {"reactant": reaction.getListOfReactants(), "product": reaction.getListOfProducts()}
        for role, references in sides.items():
            for reference in references:
                if (species := reference.getSpecies()) not in description.species:
                    raise ValueError(
                        f"Species {species!r} of {name!r} is not in {description.name}."
                    )
                count = _read_stoichiometry(
                    description, reference, f"{name}.{role}.{species}", reader
                )
                flow = count * description.graph.symbol(name)
                terms[species].append(flow if role == "product" else -flow)
    for name, flows in terms.items():
        factor = model.getSpecies(name).getConversionFactor() or model.getConversionFactor()
        if not description.species[name].is_boundary:
            total = description.graph.constant(fn.total(*flows))
            description.flows[name] = total * description.graph.symbol(factor) if factor else total


def _read_rate(
    description: Description, reaction: str, law: libsbml.KineticLaw | None, reader: MathReader
) -> Node | None:
    local = {}
    for i in range(0 if law is None else law.getNumParameters()):
        parameter = law.getParameter(i)  # type: ignore[union-attr]
        name = local[parameter.getId()] = f"{reaction}.{parameter.getId()}"
        label = (
            f"{description.names.get(reaction, reaction)}.{_name(parameter) or parameter.getId()}"
        )
        _declare(description, name, parameter.getValue() if parameter.isSetValue() else None, label)
    return reader.read(law, local)


def _read_stoichiometry(
    description: Description, reference: libsbml.SpeciesReference, place: str, reader: MathReader
) -> Operand:
    if (formula := reader.read(reference.getStoichiometryMath())) is not None:
        return formula
    count = reference.getStoichiometry() / reference.getDenominator()
    if not (reference.isSetId() or math.isnan(count)):
        return count
    # Level 3 has no default, so one that is left out is a parameter that needs a value.
    name = reference.getId() or f"{place}.stoichiometry"
    if reference.isSetId() or name not in description:
        _declare(description, name, None if math.isnan(count) else count)
    return description.graph.symbol(name)


def _read_rules(description: Description, model: libsbml.Model, reader: MathReader) -> None:
    for assignment in model.getListOfInitialAssignments():
        if (formula := reader.read(assignment)) is not None:
            name = _target(description, assignment.getSymbol(), "An initial assignment")
            description.start[name] = formula
            description.assigned_at_start.append(name)
    for rule in model.getListOfRules():
        if (formula := reader.read(rule)) is None:
            continue
        name = _target(description, rule.getVariable(), "A rule")
        if name in description.rate_rules or name in description.flows:
            raise ValueError(
                f"{name!r} in {description.name} is set by a rule and also by a reaction or "
                "another rule. Keep one, or make the species a boundary condition."
            )
        if rule.isRate():
            description.rate_rules[name] = formula
        else:
            description.rules[name] = formula
            del description.start[name]


def _read_event(
    description: Description, event: libsbml.Event, name: str, reader: MathReader
) -> None:
    changes = {
        _target(description, assignment.getVariable(), f"Event {name!r}"): formula
        for assignment in event.getListOfEventAssignments()
        if (formula := reader.read(assignment)) is not None
    }
    if changes and (trigger := reader.read(event.getTrigger())) is not None:
        delay = reader.read(event.getDelay())
        description.events.append(
            SBMLEvent(
                name,
                trigger,
                starts_true=event.getTrigger().getInitialValue(),
                persistent=event.getTrigger().getPersistent(),
                uses_trigger_values=event.getUseValuesFromTriggerTime(),
                delay=None if delay is None or delay.equals(0) else delay,
                priority=reader.read(event.getPriority()),
                changes=changes,
            )
        )


def _target(description: Description, name: str, owner: str) -> str:
    if name not in description.start:
        problem = "has an assignment rule" if name in description else "is not declared"
        raise ValueError(f"{owner} in {description.name} sets {name!r}, which {problem}.")
    return name
