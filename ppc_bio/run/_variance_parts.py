"""Recording how a random variable's variance divides in each draw, for a check that needs it."""

from collections.abc import Iterable

import pymc as pm
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from .._contract import VARIANCES_PART, part_name
from .._internals import BaseModel
from .._model_copy import sharing_variables
from ..blocks._explained import EXPLAINED
from ..sampling._constraints import constraint
from ..sampling._moments import variance_parts


def with_variance_parts(model: BaseModel, name: str, potentials: Iterable[str]) -> BaseModel:
    """The same variables and random numbers, with that record. `potentials` are those honoured."""

    def refusal(problem: str) -> ValueError:
        return ValueError(
            f"'{name}.{EXPLAINED}' needs the mean and variance of {name!r}, {problem}. Name its "
            f"mean in a Deterministic, and check a function of that and {name!r}."
        )

    variable, record = model[name], part_name(name, VARIANCES_PART)
    if record in model.named_vars:
        raise refusal("which these draws cannot give")
    if (parts := variance_parts(variable)) is None:
        raise refusal("which are not known for its distribution")
    if constraint(variable, model.rvs_to_transforms.get(variable), set(model.basic_RVs), []):
        raise refusal("which its transform changes")
    if variable in ancestors(model[each] for each in potentials):
        raise refusal("which a Potential changes")
    # Existing draws do not hold such noise, so the mean would not be the one behind their values.
    if any(isinstance(each.type, RandomType) for each in ancestors([parts], model.basic_RVs)):
        raise refusal("which have randomness without a name, from .dist()")
    twin = sharing_variables(model)
    pm.Deterministic(record, parts, model=twin)
    return twin
