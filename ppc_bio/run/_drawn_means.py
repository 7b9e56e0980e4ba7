"""Recording the mean that a random variable is drawn around, for a check that needs it."""

import pymc as pm
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from .._contract import MEAN_PART, part_name
from .._internals import BaseModel
from .._model_copy import sharing_variables
from ..blocks._explained import EXPLAINED
from ..sampling._constraints import constraint
from ..sampling._means import mean_graph


def with_mean(model: BaseModel, name: str) -> BaseModel:
    """The same variables and random numbers, with that record."""

    def refusal(problem: str) -> ValueError:
        return ValueError(
            f"'{name}.{EXPLAINED}' needs the mean of {name!r}, {problem}. Name the mean in a "
            f"Deterministic, and check a function of that and {name!r}."
        )

    variable, record = model[name], part_name(name, MEAN_PART)
    if record in model.named_vars:
        raise refusal("which these draws cannot give")
    if (mean := mean_graph(variable)) is None:
        raise refusal("and PyMC knows none for its distribution")
    if constraint(variable, model.rvs_to_transforms.get(variable), set(model.basic_RVs), []):
        raise refusal("which its transform moves")
    # Existing draws do not hold such noise, so the mean would not be the one behind their values.
    if any(isinstance(each.type, RandomType) for each in ancestors([mean], model.basic_RVs)):
        raise refusal("which has randomness without a name, from .dist()")
    twin = sharing_variables(model)
    pm.Deterministic(record, mean, dims=model.named_vars_to_dims.get(name), model=twin)
    return twin
