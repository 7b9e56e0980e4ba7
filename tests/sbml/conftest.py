"""Small SBML models and PEtab problems, written from a few lines of formulas."""

import re

import libsbml
import pymc as pm
import pytest

import ppc_bio as ppc

DECAY = {
    "species": {"A": 8, "B": 0},
    "parameters": {"k": 0.5},
    "reactions": {"decay": ("A -> B", "k * A")},
}


def _set_math(element, formula):
    element.setMath(libsbml.parseL3Formula(formula))


def _add_event(model, name, trigger, changes, delay=None, priority=None, **flags):
    event = model.createEvent()
    event.setId(name)
    event.setUseValuesFromTriggerTime(flags.get("trigger_values", True))
    _set_math(event.createTrigger(), trigger)
    event.getTrigger().setInitialValue(flags.get("starts_true", True))
    event.getTrigger().setPersistent(flags.get("persistent", True))
    if delay:
        _set_math(event.createDelay(), delay)
    if priority:
        _set_math(event.createPriority(), priority)
    for target, formula in changes.items():
        assignment = event.createEventAssignment()
        assignment.setVariable(target)
        _set_math(assignment, formula)


def _add_reaction(model, name, scheme, rate, local=()):
    reaction = model.createReaction()
    reaction.setId(name)
    reaction.setReversible(False)
    sides = zip(scheme.split("->"), (reaction.createReactant, reaction.createProduct), strict=True)
    for side, create in sides:
        for species in re.findall(r"\w+", side):
            reference = create()
            (
                reference.setSpecies(species),
                reference.setStoichiometry(1),
                reference.setConstant(True),
            )
    law = reaction.createKineticLaw()
    _set_math(law, rate)
    for key, value in dict(local).items():
        parameter = law.createLocalParameter()
        parameter.setId(key), parameter.setValue(value)


def sbml_text(size=1, species=(), parameters=(), reactions=(), events=(), **formulas):
    """`formulas` are dicts by target: `functions`, `start`, `rules`, `rates`, `names`."""
    document = libsbml.SBMLDocument(3, 2)
    model = document.createModel()
    changed = {*formulas.get("rules", ()), *formulas.get("rates", ())}
    cell = model.createCompartment()
    cell.setId("cell"), cell.setSize(size), cell.setConstant("cell" not in changed)
    for name, value in dict(species).items():
        item = model.createSpecies()
        item.setId(name), item.setCompartment("cell"), item.setInitialConcentration(value)
        item.setConstant(False), item.setBoundaryCondition(False)
        item.setHasOnlySubstanceUnits(False)
    for name, value in dict(parameters).items():
        item = model.createParameter()
        item.setId(name), item.setConstant(name not in changed)
        if value is not None:
            item.setValue(value)
    for kind, create, setter in [
        ("functions", model.createFunctionDefinition, "setId"),
        ("start", model.createInitialAssignment, "setSymbol"),
        ("rules", model.createAssignmentRule, "setVariable"),
        ("rates", model.createRateRule, "setVariable"),
    ]:
        for target, formula in formulas.get(kind, {}).items():
            item = create()
            getattr(item, setter)(target)
            _set_math(item, formula)
    for name, reaction in dict(reactions).items():
        _add_reaction(model, name, *reaction)
    for name, event in dict(events).items():
        _add_event(model, name, **event)
    for key, name in formulas.get("names", {}).items():
        model.getElementBySId(key).setName(name)
    return libsbml.writeSBMLToString(document)


@pytest.fixture
def sbml_file(tmp_path):
    """Write the decay A -> B, with any of its parts replaced."""

    def write(**parts):
        path = tmp_path / "model.xml"
        path.write_text(sbml_text(**DECAY | parts))
        return path

    return write


TABLES = {
    1: {
        "parameter": """parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate
            k|log10|0.01|10|0.5|1
            gain|lin|0.5|1.5|1.25|1
            sd|lin|||0.1|0""",
        "observable": """observableId|observableFormula|noiseFormula
            y|observableParameter1_y * A + observableParameter2_y|noiseParameter1_y""",
        "condition": """conditionId|conditionName|A|remarks
            low|faible dose é|2.5|see day 2
            high|||""",
        "measurement": """
            observableId|simulationConditionId|time|measurement|observableParameters|noiseParameters
            y|high|1.5|4.1|gain;0.25|sd
            y|low|2|1.2|1;0|0.2
            y|high|0|9.5|gain;0.25|sd""",
    },
    2: {
        "parameter": """parameterId|lowerBound|upperBound|nominalValue|estimate
            k|0.01|10|0.5|true""",
        "observable": """observableId|observableFormula|noiseFormula
            signal|A|0.1""",
        "measurement": """observableId|experimentId|time|measurement
            signal||1|4""",
    },
}


@pytest.fixture
def petab_file(tmp_path, sbml_file):
    """Write a problem on the decay model. Tables are given with | between their cells."""

    def write(version=1, model=(), **tables):
        sbml_file(**dict(model))
        lines = []
        for kind, text in (TABLES[version] | tables).items():
            rows = [line.strip().replace("|", "\t") for line in text.strip().splitlines()]
            (tmp_path / f"{kind}.tsv").write_text("\n".join(rows) + "\n", encoding="utf-8")
            lines.append(f"{kind}_files: [{kind}.tsv]")
        if version == 1:
            problem = ", ".join([*lines[1:], "sbml_files: [model.xml]"])
            lines = ["parameter_file: parameter.tsv", f"problems: [{{{problem}}}]"]
        else:
            lines.append("model_files: {m: {language: sbml, location: model.xml}}")
        path = tmp_path / "problem.yaml"
        path.write_text("\n".join([f"format_version: {version}", *lines]))
        return path

    return write


@pytest.fixture(scope="session")
def draw():
    """The prior draws of a model, without their chain."""

    def draw(model, draws=1, **options):
        tree = ppc.sample_prior_predictive(draws, model=model, random_seed=1, cores=1, **options)
        prior = tree["prior"].to_dataset().isel(chain=0)
        return prior.isel(draw=0) if draws == 1 else prior

    return draw


@pytest.fixture(scope="session")
def simulate(draw):
    """One solve of an SBML file."""

    def simulate(path, times, **options):
        with pm.Model() as model:
            ppc.read_sbml(path).build("system", times=times, **{"rtol": 1e-8} | options)
        return draw(model)

    return simulate
