"""A PEtab problem as a PyMC model."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors

from ..._contract import SAMPLE_DIMS
from ..._messages import first_few
from ..._recording import write_record
from ...blocks import BlockRecord, PetabBlock
from ...ode._tracing import known_names
from .._dynamics import Dynamics
from .._names import NameIndex
from .._symbols import symbols
from ._experiments import Experiment, ExperimentReader
from ._files import ProblemFiles
from ._measurements import Measurement, Observable, read_measurements, read_observables
from ._observation import OBSERVATION, ROW_DIM, SIMULATION, Observer, resolve_observables
from ._parameters import (
    PetabParameter,
    assumed_prior_notes,
    nominal_value,
    read_parameters,
    register,
)
from ._solve import CONDITION_DIM, ESTIMATED, TIME_DIM, JointSolve

_RESERVED = {CONDITION_DIM, TIME_DIM, ROW_DIM, SIMULATION, OBSERVATION, *SAMPLE_DIMS}


def build_model(
    files: ProblemFiles,
    *,
    nominal: bool,
    priors: Mapping[str, Any],
    times: Any,
    outputs: Collection[str],
    **solver_options: Any,
) -> pm.Model:
    """The model of `read_petab`."""
    dynamics, parameters = Dynamics(files.model), read_parameters(files)
    index = NameIndex(dynamics)
    priors = {key if key in parameters else index.identifier(key): priors[key] for key in priors}
    variables = _variables(parameters, priors, nominal)
    graph = dynamics.graph
    base = {
        files.aliases.get(name, name): (
            graph.symbol(ESTIMATED + name)
            if name in variables
            else graph.constant(nominal_value(p))
        )
        for name, p in parameters.items()
    }
    observables = resolve_observables(read_observables(files), dynamics, base)
    rows = read_measurements(files, observables)
    used = symbols(formula for o in observables.values() for formula in (o.formula, o.noise))
    names = {*files.model.start, *files.model.rules, *base, *used}
    by_key = ExperimentReader(files, dynamics, base, names).read(rows)
    _check_rows(rows, by_key, observables)

    experiments, numbers = list(by_key.values()), {key: n for n, key in enumerate(by_key)}
    indices = [numbers[row.experiment] for row in rows]
    steady = {number for number, row in zip(indices, rows, strict=True) if row.time == math.inf}
    joint = JointSolve(
        dynamics, experiments, [*_extra_times(times), *(r.time for r in rows)], steady
    )
    outputs = [index.identifier(name) for name in outputs]
    solved = dynamics.outputs([*files.model.species, *files.model.rate_rules, *outputs])
    solved |= {
        n: graph.symbol(n) for n in used if n in joint.changing and n not in dynamics.derivatives
    }
    quantities = [*dynamics.derivatives, *solved]
    if clashes := sorted(_RESERVED.intersection([*quantities, *variables])):
        raise ValueError(
            f"The problem has a variable named {clashes[0]!r}, and the PyMC model needs that name. "
            "Rename it in the files."
        )

    # Without a parent, so that reading inside another model's block adds nothing to that one.
    with pm.Model(coords={CONDITION_DIM: [e.label for e in experiments]}, model=None) as model:
        tensors = {ESTIMATED + n: register(parameters[n], given) for n, given in variables.items()}
        values = joint.solve("petab", solved, tensors.__getitem__, **solver_options)
        Observer(joint, values, quantities, tensors.__getitem__, rows, indices).register(
            observables
        )
        index.record({files.aliases.get(n, n): n for n in variables} | {n: n for n in quantities})
        assumed = {name: parameters[name] for name, given in variables.items() if given is None}
        notes = [*assumed_prior_notes(assumed), *_unused_notes(model), *files.model.notes]
        notes += _start_notes(experiments)
        write_record(
            BlockRecord(
                PetabBlock(name=pm.modelcontext(None).name_for("petab_problem"), notes=tuple(notes))
            )
        )
    return model


def _variables(
    parameters: Mapping[str, PetabParameter], priors: Mapping[str, Any], nominal: bool
) -> dict[str, Any]:
    """The parameters that become variables, each with what replaces its prior, if anything."""
    for name in priors:
        if name not in parameters:
            raise ValueError(
                f"`priors` names {name!r}, which is not in the parameter table. "
                f"{known_names(name, parameters)}"
            )
    return {
        name: priors[name] if name in priors else nominal_value(parameter) if nominal else None
        for name, parameter in parameters.items()
        if parameter.prior is not None or name in priors
    }


def _check_rows(
    rows: Sequence[Measurement],
    experiments: Mapping[tuple[str, ...], Experiment],
    observables: Mapping[str, Observable],
) -> None:
    for row in rows:
        if row.time < (start := experiments[row.experiment].start):
            raise ValueError(
                f"The time on {row.place} is {row.time:g}, but its experiment starts at {start:g}."
            )
        if row.value <= 0 and observables[row.observable].scale != "lin":
            raise ValueError(
                f"The measurement on {row.place} is {row.value:g}, but {row.observable!r} has "
                "noise on a log scale, so it must be positive."
            )


def _extra_times(times: Any) -> list[float]:
    values = np.ravel(np.asarray(() if times is None else times, dtype=float))
    if not np.isfinite(values).all():
        raise ValueError(f"`times` must be finite, but holds {values[~np.isfinite(values)][0]}.")
    return values.tolist()


def _unused_notes(model: pm.Model) -> list[str]:
    """A misspelt identifier leaves the model's own value in force, which should not go unseen."""
    used = set(ancestors([*model.deterministics, *model.observed_RVs]))
    unused = [variable.name for variable in model.free_RVs if variable not in used]
    return (
        [f"These parameters have a prior but no effect: {first_few(unused, 30)}."] if unused else []
    )


def _start_notes(experiments: Sequence[Experiment]) -> list[str]:
    if len({experiment.start for experiment in experiments}) == 1:
        return []
    return [
        "Experiments start at different times. Until its own start, each shows its first value."
    ]
