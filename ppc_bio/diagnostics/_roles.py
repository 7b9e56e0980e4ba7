"""Which variables of a model are parameters, and which are noisy observations."""

from collections.abc import Collection

from .._contract import is_part
from ._draws import Layout


def noisy_variables(layout: Layout, checked: Collection[str] = ()) -> list[str]:
    """Observed variables, and likelihoods written without data.

    The latter depend on other random variables and feed none. One that feeds a Deterministic may
    just be the last level of a prior, so it counts only when it is `checked`.
    """
    variables = {name: v for name, v in layout.variables.items() if not is_part(name)}
    feeds_random = {p for v in variables.values() if v.role != "deterministic" for p in v.parents}
    feeds_any = {parent for variable in variables.values() for parent in variable.parents}
    blocks = {name for block in layout.blocks for name in (block.name, block.details.get("codes"))}
    return [
        name
        for name, variable in variables.items()
        if variable.role == "observed"
        or (
            variable.role == "free"
            and variable.parents
            and name not in blocks | feeds_random
            and (name in checked or name not in feeds_any)
        )
    ]


def parameters(layout: Layout, noisy: Collection[str]) -> list[str]:
    """The free random variables. Without the model, all that is not a known consequence."""
    solved = [block.details for block in layout.blocks if block.kind == "ode"]
    paths = {name for details in solved for name in [*details["states"], *details["outputs"]]}
    codes = {block.details.get("codes") for block in layout.blocks}
    time_dims = {details.get("time_dim") for details in solved}
    return [
        name
        for name, variable in layout.variables.items()
        if name not in {*noisy, *codes}
        and not is_part(name)
        and (
            variable.role == "free"
            or (
                variable.role == "unknown"
                and name not in paths
                and time_dims.isdisjoint(variable.dims)
            )
        )
    ]
