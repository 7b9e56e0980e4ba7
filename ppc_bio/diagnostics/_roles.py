"""Which variables of a model are parameters, and which are noisy observations."""

from collections.abc import Collection

from .._contract import VariableInfo, is_part
from ..blocks import OdeBlock, Schema


def noisy_variables(schema: Schema, checked: Collection[str] = ()) -> list[str]:
    """Observed variables, and likelihoods written without data.

    The latter depend on other random variables and feed none. One that feeds a Deterministic may
    just be the last level of a prior, so it counts only when it is `checked`.
    """
    variables = {name: v for name, v in schema.variables.items() if not is_part(name)}
    feeds_random = {p for v in variables.values() if v.role != "deterministic" for p in v.parents}
    feeds_any = {parent for variable in variables.values() for parent in variable.parents}
    priors = feeds_random | {n for b in schema.blocks for n in (b.name, *b.internal_variables)}
    return [
        name
        for name, variable in variables.items()
        if variable.role == "observed"
        or (
            variable.role == "free"
            and variable.parents
            and name not in priors
            and (name in checked or name not in feeds_any)
        )
    ]


def parameters(schema: Schema, noisy: Collection[str]) -> list[str]:
    """The free random variables. Without the model, all that is not a known consequence."""
    solves = schema.blocks_of(OdeBlock)
    trajectories = {name for block in solves for name in block.quantities}
    time_dims = {block.time_dim for block in solves}
    others = {*noisy, *(name for block in schema.blocks for name in block.internal_variables)}

    def may_be_free(name: str, info: VariableInfo) -> bool:
        return (
            info.role == "unknown" and name not in trajectories and time_dims.isdisjoint(info.dims)
        )

    return [
        name
        for name, info in schema.variables.items()
        if name not in others
        and not is_part(name)
        and (info.role == "free" or may_be_free(name, info))
    ]
