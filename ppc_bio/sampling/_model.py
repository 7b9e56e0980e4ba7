"""A PyMC model as a program, with the prior's constraints written into it."""

from dataclasses import dataclass, field, replace

import pymc as pm
from pymc.distributions.continuous import FlatRV, HalfFlatRV
from pymc.distributions.multivariate import CARRV, ICARRV
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors, toposort

from .._contract import VARIANCES_PART, part_name
from .._internals import resolve_shapes
from .._messages import first_few
from ._constraints import constraint
from ._limits import magnified_limits
from ._lowering import lower_graph, lower_named
from ._moments import variance_parts
from ._program import Program
from ._running import BatchRun
from ._transforms import parts_of
from ._values import leading

# Enough to tell whether a transform rules out any of a CustomDist, whose support is unknown.
_SUPPORT_TRIALS = 5000
_IMPROPER = {FlatRV: "Flat", HalfFlatRV: "HalfFlat", ICARRV: "ICAR"}


class ImproperPriorError(ValueError, NotImplementedError):
    """Also the type that PyMC raises for these, so that code written for it keeps working."""


@dataclass(frozen=True)
class StockProblems:
    """Why stock PyMC draws each variable wrongly. For those in `range_tests`, it may not."""

    reasons: dict[str, str]
    range_tests: dict[str, Program]

    def confirmed(self) -> dict[str, str]:
        return {name: why for name, why in self.reasons.items() if self._is_real(name)}

    def _is_real(self, name: str) -> bool:
        if (program := self.range_tests.get(name)) is None:
            return True
        runs = (
            BatchRun(program, 100, seed=0, key=(index,)) for index in range(_SUPPORT_TRIALS // 100)
        )
        return any((leading(run.outputs(program, {})[0]) == 0).any() for run in runs)


@dataclass(frozen=True)
class FreeInputs:
    """The shared variables whose values may change, and random variables remade to read them.

    The `held` random variables will always be given, so their priors need not be drawable.
    """

    shared: list[Variable] = field(default_factory=list)
    remade: dict[str, Variable] = field(default_factory=dict)
    held: frozenset[str] = frozenset()


@dataclass(frozen=True)
class ModelProgram:
    """`weights` gives the name of the log weight of each constraint that needs rejection."""

    program: Program
    slots: dict[str, int]
    weights: dict[str, str]
    stock_problems: StockProblems


def lower_model(model: pm.Model, free: FreeInputs) -> ModelProgram:
    data = dict.fromkeys([*model.data_vars, *free.shared])
    named = _parents_first([each for each in model.named_vars.values() if each not in data])
    random = set(model.basic_RVs)
    graphs = {variable.name: ([variable], variable) for variable in [*data, *named]}
    graphs |= {name: ([model[name], each], each) for name, each in free.remade.items()}
    for name, each in free.remade.items():
        if (record := part_name(name, VARIANCES_PART)) in graphs:  # It must follow what is freed.
            graphs[record] = ([model[record]], variance_parts(each))
    weights, problems, range_tests = {}, {}, {}
    for original in model.free_RVs:
        name, transform = original.name, model.rvs_to_transforms.get(original)
        aliases, variable = graphs[name]
        if name in free.held:
            graphs[name] = (aliases, _drawable(variable, random))
            continue
        if (found := constraint(variable, transform, random, free.shared)) is None:
            continue
        links = " then ".join(part.name for part in parts_of(transform))
        problems[name] = f"stock PyMC ignores its transform ({links})"
        graphs[name] = (aliases, found.value)
        if found.range_test is not None and not free.shared:
            range_tests[name] = lower_graph([], [found.range_test], name)
        if found.log_weight is not None:
            weights[name] = part_name(name, "transform")
            graphs[weights[name]] = ([found.log_weight], found.log_weight)
    log_weights = {*weights.values(), *(each.name for each in model.potentials)}
    program = lower_named(graphs, {variable.name for variable in data}, log_weights)
    program = replace(program, limits=magnified_limits(program))
    for step in program.all_steps():
        if isinstance(step.op, CARRV):
            problems[step.owner] = "stock PyMC's draws of pm.CAR disagree with its density"
    slots = dict(zip(graphs, program.outputs, strict=True))
    return ModelProgram(program, slots, weights, StockProblems(problems, range_tests))


def is_only_a_density(variable: Variable) -> bool:
    op = variable.owner.op
    # This is what PyMC gives a CustomDist that has no `random`.
    return type(op) in _IMPROPER or "default_not_implemented" in repr(getattr(op, "_random_fn", ""))


def _drawable(variable: Variable, random: set[Variable]) -> Variable:
    """The variable or, where it cannot be drawn, any with its shape and its parents."""
    if not is_only_a_density(variable):
        return variable
    parents = random.intersection(ancestors(variable.owner.inputs, blockers=random))
    centre = sum(0 * parent.sum() for parent in parents)
    stand_in = pm.Uniform.dist(centre, centre + 1, shape=resolve_shapes([*variable.shape]))
    return stand_in.astype(variable.dtype)


def _parents_first(variables: list[Variable]) -> list[Variable]:
    """The model's own order, which is already so unless a graph was rebuilt or reordered."""
    position = {variable: i for i, variable in enumerate(variables)}
    latest: dict[Variable, int] = {}
    ordered = []
    for node in toposort(variables):
        rank = max((latest.get(each, -1) for each in node.inputs), default=-1)
        for output in node.outputs:
            latest[output] = max(rank, position.get(output, -1))
            if output in position:
                ordered.append(output)
    roots = [variable for variable in variables if variable.owner is None]
    return roots + sorted(ordered, key=latest.__getitem__)


def refuse_improper(program: Program) -> None:
    improper = {
        f"{step.owner!r} ({_IMPROPER[type(step.op)]})": None
        for step in program.all_steps()
        if type(step.op) in _IMPROPER
    }
    if improper:
        raise ImproperPriorError(
            f"The prior of {first_few(improper)} is improper, so it cannot be drawn from. Use a "
            "proper prior (a wide Normal for Flat, a HalfNormal for HalfFlat, CAR for ICAR), or "
            "leave it, and what depends on it, out of var_names."
        )
