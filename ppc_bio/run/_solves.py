"""What a run asks of the ODE layer, which is slow to load and so loads only for a solve."""

from collections.abc import Collection, Mapping

from pytensor.graph.traversal import toposort

from .._contract import part_name
from .._internals import BaseModel
from .._nodes import holds_pymc_solve
from .verification import Dependents


def accelerated(model: BaseModel) -> BaseModel:
    """`accelerate(model)`, or the model itself where it has no `pm.ode` solve."""
    if not any(map(holds_pymc_solve, toposort(model.named_vars.values()))):
        return model
    from ..ode import accelerate

    return accelerate(model)


def dependents(model: BaseModel, potentials: Collection[str] = ()) -> Mapping[str, Dependents]:
    """For each ODE block, the named variables that depend on its solve."""
    if not any(name.endswith(part_name("", "status")) for name in model.named_vars):
        return {}
    from ..ode import second_opinion

    return second_opinion.dependents(model, potentials)
