"""Put a solution into the model: a Deterministic for each quantity, and the block's record."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from .._contract import PART_SEPARATOR, SAMPLE_DIMS, is_part, part_name
from .._recording import record_draws, write_record
from ..blocks import OdeBlock
from ._jumps import possible_jumps, reset_slots
from .engine import Solution


def register_solution(
    name: str,
    solution: Solution,
    *,
    states: Sequence[str],
    outputs: Sequence[str] = (),
    units: Mapping[str, str] | None = None,
    extra_slots: bool = False,
    **fields: Any,
) -> dict[str, TensorVariable]:
    """Name each state and output in the current model, record the solve, and return them.

    `fields` are the rest of its `OdeBlock`, whose dimensions the model already has. Individuals
    and slots lie in C order over those. With `extra_slots`, more slots follow and are left out.
    """
    full = pm.modelcontext(None).name_for
    block = describe_solve(
        name,
        solution,
        states=tuple(map(full, states)),
        outputs=tuple(map(full, outputs)),
        units={key if key == "time" else full(key): text for key, text in (units or {}).items()},
        **fields,
    )
    dims = block.trajectory_dims
    if extra_slots:
        n_slots = math.prod(map(dim_length, dims))
        per_slot = ("values", "rate", "low", "high")
        solution = solution._replace(**{f: getattr(solution, f)[:, :n_slots] for f in per_slot})
    values = _unflatten(solution.values, len(block.quantities), dims)
    trajectories = {
        quantity: pm.Deterministic(quantity, values[index], dims=dims)
        for index, quantity in enumerate([*states, *outputs])
    }
    record_solve(block, solution)
    return trajectories


def describe_solve(
    name: str, solution: Solution, *, time_dim: str, t0: float, rtol: float, **fields: Any
) -> OdeBlock:
    """The block, with the fields that follow from the solve filled in."""
    solve, n_times = solution.status.owner.op, dim_length(time_dim)
    return OdeBlock(
        name=pm.modelcontext(None).name_for(name),
        time_dim=time_dim,
        n_times=n_times,
        t0=float(t0),
        rtol=float(rtol),
        atol=list(solve.atol or [0.0] * len(solve.system.states)),
        max_steps=solve.tolerance.max_steps,
        jumps=possible_jumps(solve.system, solve.schedule, n_times),
        decided_doses=bool(solve.system.amounts),
        resets=reset_slots(solve.schedule),
        n_event_times=solution.event_times.type.shape[-2],
        **fields,
    )


def record_solve(block: OdeBlock, solution: Solution) -> None:
    write_record(record := block.record())
    for part, dims in block.drawn_parts.items():
        leading = dim_length(dims[0]) if dims and dims[0] in record.coords else None
        values = _unflatten(getattr(solution, part), leading, dims[leading is not None :])
        record_draws(block.name, part, values, dims)


def check_names_are_free(name: str, quantities: Iterable[str], new_dims: Iterable[str]) -> None:
    """Refuse a clash before anything has been added to the model."""
    model = pm.modelcontext(None)
    if model.name_for(part_name(name, "status")) in model.named_vars:
        raise ValueError(f"The model already has an ODE named {name!r}. Choose another name.")
    for dim in new_dims:
        if dim in SAMPLE_DIMS or dim in model.named_vars:
            raise ValueError(
                f"ODE {name!r} would create the dimension {dim!r}, but a variable or the draws "
                "themselves use that name. Choose another with time_dim=."
            )
    taken = {*model.named_vars, *model.coords, *new_dims, *SAMPLE_DIMS}
    for quantity in quantities:
        if is_part(quantity):
            raise ValueError(
                f"ODE {name!r} has a state or output named {quantity!r}, but names with "
                f"{PART_SEPARATOR!r} are kept for the solver's records. Rename it."
            )
        if model.name_for(quantity) in taken:
            raise ValueError(
                f"ODE {name!r} would create the variable {quantity!r}, but a variable or "
                f"dimension has that name. Rename one, or build the ODE inside "
                f"`with pm.Model({name!r}):`, which prefixes its variables."
            )


def add_time_coord(time_dim: str, times: np.ndarray) -> None:
    """Give the model its dimension of output times, unless it has the same one."""
    model = pm.modelcontext(None)
    if time_dim not in model.coords:
        model.add_coord(time_dim, times.tolist())
        return
    known = np.asarray(model.coords[time_dim])
    numeric = known.dtype.kind in "iuf" and known.shape == times.shape
    if not (numeric and np.allclose(known, times, rtol=1e-12, atol=0)):
        raise ValueError(
            f"The model's dimension {time_dim!r} does not hold these output times. Pass the "
            f"same times, or give these their own dimension with time_dim=."
        )


def dim_length(dim: str) -> int:
    """The current length of one of the model's dimensions."""
    model = pm.modelcontext(None)
    labels = model.coords[dim]
    return int(model.dim_lengths[dim].eval(mode="FAST_COMPILE")) if labels is None else len(labels)


def _unflatten(values: TensorVariable, leading: int | None, dims: Sequence[str]) -> TensorVariable:
    """Spread the last axis over `dims`."""
    if len(dims) == 1:
        return values
    if not dims:
        return values[..., 0]
    shape = [dim_length(dim) for dim in dims]
    return values.reshape(shape if leading is None else [leading, *shape])
