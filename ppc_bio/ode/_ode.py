"""The ODE block."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pymc as pm
from pytensor.tensor import TensorVariable

from . import engine
from ._design import Design, Dosing
from ._grid import GridDesign
from ._inputs import Inputs, Spread
from ._record import check_names_are_free, register_solution
from ._rows import Row
from ._tracing import trace
from ._units import Units
from ._values import shape_of
from .engine._schedule import Action, Field


def ODE(
    name: str,
    equations: Callable,
    *,
    initial: Mapping[str, Any],
    params: Mapping[str, Any],
    times: Any = None,
    doses: Any = None,
    dims: str | Sequence[str] | None = None,
    time_dim: str = "time",
    t0: float = 0,
    units: Mapping[str, Any] | None = None,
    rtol: float = 1e-6,
    atol: Any = None,
    lag: Mapping[str, Any] | None = None,
    bioavailability: Mapping[str, Any] | None = None,
    infusion_rate: Mapping[str, Any] | None = None,
    infusion_duration: Mapping[str, Any] | None = None,
    assignments: Sequence[tuple[Any, Callable]] = (),
    notes: Sequence[str] = (),
) -> dict[str, TensorVariable]:
    """Solve differential equations inside a PyMC model."""
    pm.modelcontext(None)
    measures = Units(units)
    dims = [dims] if isinstance(dims, str) else list(dims or ())
    design: Design = GridDesign(times, doses, dims, time_dim, t0)

    spreads: dict[str, Spread] = {}

    def shape_of_param(param: str) -> tuple[int, ...]:
        spreads[param] = design.param(param, measures.magnitude(param, params.get(param)))
        return spreads[param].index.shape[1:]

    updates = [update for _, update in assignments]
    traced = trace(
        equations, list(initial), [*params, *design.columns], shape_of_param, updates=updates
    )
    check_names_are_free(name, [*traced.states, *traced.outputs], [design.time_dim])
    system = measures.convert(traced)

    inputs = Inputs(design.lengths)
    for state, given in initial.items():
        what = f"The initial value of {state!r}"
        inputs.append(inputs.one_each(measures.magnitude(state, given), what))
    positions = {param: inputs.append(spreads[param]) - len(initial) for param in traced.params}
    for variable in traced.captured:
        inputs.append_shared(variable, shape_of(variable))

    options = {
        Field.LAG: lag,
        Field.BIOAVAILABILITY: bioavailability,
        Field.RATE: infusion_rate,
        Field.DURATION: infusion_duration,
    }
    dosing = Dosing(options, traced.states, params, inputs, measures)
    stops = [
        Row(Action.ASSIGN, t0, i, {Field.DELAY: inputs.term(time - t0, "An assignment's time")})
        for i, (time, _) in enumerate(assignments)
    ]
    schedule = design.schedule(inputs, dosing, positions, stops)
    solution = engine.solve(system, schedule, inputs.matrix(), rtol=rtol, atol=atol)

    design.add_coords()
    return register_solution(
        name,
        solution,
        states=traced.states,
        outputs=traced.outputs,
        unit_dims=list(design.lengths),
        time_dim=design.time_dim,
        table=design.table,
        t0=design.span[0],
        rtol=rtol,
        units=measures.labels,
        dose_times=design.dose_times(schedule),
        notes=[*notes, *dosing.notes()],
    )
