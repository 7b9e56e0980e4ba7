"""The ODE block."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pymc as pm
from pytensor.tensor import TensorVariable

from .._recording import records_call
from . import engine
from ._assignments import Conditional, split_assignments
from ._design import OPTION_NAMES, Design, DoseOptions
from ._dimensions import convert
from ._dose_times import DoseTimes
from ._grid import GridDesign
from ._inputs import InputMatrix, PerIndividual
from ._record import check_names_are_free, register_solution
from ._tracing import Traced, known_names, trace
from ._units import Units
from ._values import shape_of
from .events import EventTable
from .events._design import TableDesign


@records_call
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
    atol: float | Mapping[str, float] | None = None,
    max_steps: int | None = None,
    lag: Mapping[str, Any] | None = None,
    bioavailability: Mapping[str, Any] | None = None,
    infusion_rate: Mapping[str, Any] | None = None,
    infusion_duration: Mapping[str, Any] | None = None,
    assignments: Sequence[tuple[Any, Callable] | Conditional] = (),
    equilibrate: bool = False,
    notes: Sequence[str] = (),
) -> dict[str, TensorVariable]:
    """Solve differential equations inside a PyMC model.

    Each state and output becomes a Deterministic of that name, with time as its last dimension.
    A solve that fails is NaN from then on, and checks count it.

    Parameters
    ----------
    name
        The name of the block, under which its solver status and extremes are recorded.
    equations
        `equations(t, y, p)` returns the derivatives by state name and, if wanted, a second dict
        of named outputs. It is called once, with PyTensor scalars: read `y.state` and `p.name`,
        and use `pm.math` for functions and conditions.
    initial, params
        Values by name. Each is a number, a model variable, or a vector over `dims`. A parameter
        with any other axis reaches the equations as a vector.
    times
        Output times, in order. They may repeat. Leave them out with an event table.
    doses
        A list of `Dose`, a table from `read_events` (dimensions "subject" for inputs and "record"
        for results), or a dict of lists or of tables (dimension "scenario").
    dims
        Dimensions of the model, such as "subject", whose elements are each solved on their own.
    time_dim
        The name of the time dimension, or of an event table's in place of "record".
    t0
        The time of the initial values. In an event table, each subject's first row sets it.
    units
        Units by name, and under "time" and "dose". Compatible units are converted, and
        incompatible ones are an error.
    rtol, atol
        Tolerances. By default `atol` follows the size of each state; a dict sets it by state.
    max_steps
        The solver's steps for one subject or scenario, after which it fails with "step limit".
        By default 100,000 for up to ten states, and otherwise 50,000.
    lag, bioavailability, infusion_rate, infusion_duration
        By dosed state: a value, or the name of a parameter or of a table column.
    assignments
        Pairs `(when, update)`, where `update(t, y, p)` gives a dict of new values for states or
        parameters. `when` is a time, which may be random, or a condition `when(t, y, p)`: then the
        assignment is made each time that turns true, and at the start if it is true there.
    equilibrate
        Whether to start from the steady state that `initial` leads to, without doses or
        assignments.
    notes
        Sentences for every report to repeat.

    Returns
    -------
    dict
        The Deterministics, by state and output name.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> def one_compartment(t, y, p):
    ...     return {"A": -p.k * y.A}, {"C": y.A / p.V}
    >>> with pm.Model() as model:
    ...     pk = ppc.ODE(
    ...         "pk",
    ...         one_compartment,
    ...         initial={"A": 0},
    ...         params={"k": pm.LogNormal("k", -2, 0.3), "V": 10},
    ...         times=[0, 12, 24],
    ...         doses={"low": [ppc.Dose("A", 50)], "high": [ppc.Dose("A", 200)]},
    ...     )
    >>> list(pk), model.named_vars_to_dims["C"]
    (['A', 'C'], ('scenario', 'time'))
    """
    pm.modelcontext(None)
    for label, given in [("initial", initial), ("params", params)]:
        if not isinstance(given, Mapping):
            raise TypeError(
                f"`{label}` is a {type(given).__name__}. Give a dict of values by name."
            )
    declared_units = Units(units)
    initial = {key: declared_units.magnitude(key, value) for key, value in initial.items()}
    params = {key: declared_units.magnitude(key, value) for key, value in params.items()}
    design = _design(times, doses, dims, time_dim, t0)

    timed, conditionals = split_assignments(assignments)
    updates = [update for _, update in timed]
    traced, inputs, positions = _trace(equations, initial, params, design, updates, conditionals)
    quantities = [*traced.states, *traced.outputs]
    check_names_are_free(name, quantities, [design.time_dim])
    declared_units.check_names([*quantities, *params, *design.columns, *OPTION_NAMES.values()])
    system, labels = convert(traced, declared_units)
    if isinstance(design, TableDesign):
        system = design.with_on_off(system, traced.states, inputs)

    options = dict(
        zip(OPTION_NAMES, [lag, bioavailability, infusion_rate, infusion_duration], strict=True)
    )
    dosing = DoseOptions(options, traced.states, params, inputs, declared_units)
    schedule = design.schedule(inputs, dosing, positions, [time for time, _ in timed], equilibrate)
    solution = engine.solve(
        system,
        schedule,
        inputs.matrix(),
        rtol=rtol,
        atol=_absolute_tolerance(atol, traced.states),
        max_steps=max_steps,
        varying=inputs.varying(),
    )

    design.add_coords()
    dose_times = DoseTimes(system, schedule, design.plotted_individuals())
    dose_times.record_inputs(name, inputs)
    return register_solution(
        name,
        solution,
        states=traced.states,
        outputs=traced.outputs,
        individual_dims=tuple(design.lengths),
        time_dim=design.time_dim,
        table=design.table,
        t0=design.t0,
        rtol=rtol,
        units=labels,
        dose_times=dose_times.given(),
        jump_times=dose_times.jumps(),
        notes=(*notes, *dosing.notes()),
    )


def _design(times: Any, doses: Any, dims: Any, time_dim: str, t0: float) -> Design:
    dims = [dims] if isinstance(dims, str) else list(dims or ())
    regimens = list(doses.values()) if isinstance(doses, Mapping) else [doses]
    if not (regimens and all(isinstance(own, EventTable) for own in regimens)):
        return GridDesign(times, doses, dims, time_dim, t0)
    if times is not None or t0 != 0:
        raise ValueError(
            "An event table sets the subjects and their times, so leave out `times` and `t0`. "
            "For more output times, add rows with EVID 2."
        )
    return TableDesign(doses, dims, "record" if time_dim == "time" else time_dim)


def _trace(
    equations: Callable,
    initial: Mapping[str, Any],
    params: Mapping[str, Any],
    design: Design,
    updates: Sequence[Callable],
    conditionals: Sequence[Conditional],
) -> tuple[Traced, InputMatrix, dict[str, int]]:
    """The traced system, its states and parameters as inputs, and each parameter's position."""
    param_values: dict[str, PerIndividual] = {}

    def shape_of_param(param: str) -> tuple[int, ...]:
        param_values[param] = design.param(param, params.get(param))
        return param_values[param].positions.shape[1:]

    source = "`params` or the event table" if design.table else "`params`"
    names = [*params, *design.columns]
    # The engine fails a solve with an input that is not finite, but "never" is a fair time.
    infinite = {k: v for k, v in params.items() if isinstance(v, float) and math.isinf(v)}
    traced = trace(
        equations,
        list(initial),
        names,
        shape_of_param,
        source,
        updates,
        infinite,
        conditionals,
        design.amounts,
    )
    if not (traced.states or traced.outputs):
        raise ValueError(
            "The ODE has no state and no output. Give each state a value in `initial`."
        )

    inputs = InputMatrix(design.lengths)
    for state, given in initial.items():
        inputs.append(inputs.scalar_each(given, f"The initial value of {state!r}"))
    positions = {
        param: inputs.append(param_values[param]) - len(initial) for param in traced.params
    }
    for variable in traced.captured:
        inputs.append_shared(variable, shape_of(variable))
    return traced, inputs, positions


def _absolute_tolerance(atol: Any, states: Sequence[str]) -> Any:
    """A dict as the engine takes it, where 0 leaves a state's tolerance to follow its size."""
    if not isinstance(atol, Mapping):
        return atol
    for state in atol:
        if state not in states:
            raise ValueError(
                f"`atol` names {state!r}, which is not a state. {known_names(state, states)}"
            )
    return [atol.get(state, 0.0) for state in states]
