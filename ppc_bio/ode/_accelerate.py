"""Move each `pm.ode.DifferentialEquation` of a model onto the engine."""

import itertools
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import ViewOp
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.replace import clone_replace, graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.scalar import Cast
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Reshape, SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from .._contract import SPEC_PART, part_name
from .._model_copy import copied_graph, model_of_graph
from .._nodes import holds_pymc_solve
from .._provenance import Describer
from .._recording import record_draws, write_record
from ..blocks import BlockRecord, StockOdeBlock
from ..blocks.ode import View
from ..sampling._elementwise import without_padding
from ..sampling._formula import FormulaWriter
from . import engine
from ._grid import checked_times
from ._record import describe_solve, record_solve
from ._rows import pack_on_grid, with_outputs
from ._tracing import close_system, placeholders
from .engine import Solution, System

# The relative tolerance that pm.ode has, so that moving a model costs no accuracy.
PYMC_RTOL = 1.49e-8


class _EngineSolve(NamedTuple):
    solution: Solution
    states: TensorVariable  # (time, state), as pm.ode returns them
    times: np.ndarray
    t0: float
    function: Callable


def accelerate(model: pm.Model, *, rtol: float = PYMC_RTOL) -> pm.Model:
    """Copy a model, with each `pm.ode.DifferentialEquation` solved by this library's engine.

    Variables keep their names, dimensions and shapes. A solve that fails gives NaN and is counted,
    where `pm.ode` returns numbers left over from earlier solves.

    Parameters
    ----------
    model
        Any PyMC model. It is left unchanged.
    rtol
        The relative tolerance, by default that of `pm.ode`.

    Returns
    -------
    pymc.Model
        The copy, for prior draws or for `pm.sample`.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> decay = pm.ode.DifferentialEquation(
    ...     lambda y, t, p: -p[0] * y[0], times=[1.0, 2.0], n_states=1, n_theta=1
    ... )
    >>> with pm.Model() as model:
    ...     y = pm.Deterministic("y", decay(y0=[1.0], theta=[pm.Exponential("k", 1)]))
    >>> ppc.accelerate(model)["y"].type.shape
    (2, 1)
    """
    fgraph, memo = copied_graph(model)
    copies = {variable: memo[variable] for variable in model.named_vars.values()}
    moved, left, solver_for = [], [], cache(partial(_solver, rtol=rtol))
    if any(holds_pymc_solve(node) and not _is_pymc_solve(node) for node in fgraph.apply_nodes):
        left.append("It is inside a scan or a vectorised function.")
    for node in filter(_is_pymc_solve, fgraph.toposort()):
        try:
            moved.append(_move(node, *solver_for(node.op), copies))
        except (ValueError, NotImplementedError) as error:
            left.append(str(error))
        else:
            fgraph.replace(node.outputs[0], moved[-1].states, import_missing=True)
    copy = model_of_graph(fgraph, model)

    numbered = ("pm_ode" + (f"_{n}" if n > 1 else "") for n in itertools.count(1))
    names = (name for name in numbered if part_name(name, SPEC_PART) not in copy.named_vars)
    with copy:
        for solve in moved:
            _record(next(names), solve, rtol)
        for reason in left:
            note = f"A pm.ode solve stays with PyMC, which hides its failures. {reason}"
            warnings.warn(note, stacklevel=2)
            write_record(BlockRecord(StockOdeBlock(name=copy.name_for(next(names)), notes=(note,))))
    return copy


def _is_pymc_solve(node: Apply) -> bool:
    return isinstance(node.op, pm.ode.DifferentialEquation)


def _solver(op: Any, rtol: float) -> tuple[engine.Solve, tuple[TensorVariable, ...]]:
    """The engine's version of a `pm.ode` Op, and the model variables that its function reads."""
    times = checked_times(op.times, op.t0)
    time = pt.dscalar("t")
    states, y = placeholders("y", (op.n_states,))
    params, theta = placeholders("p", (op.n_theta,))
    result = op.func(y, time, theta)
    if isinstance(result, TensorVariable):
        result = [result] if result.ndim == 0 else [result[i] for i in range(op.n_states)]
    derivatives = tuple(pt.as_tensor_variable(term).astype("float64") for term in result)
    _require_same_rates(op, [time, *states, *params], derivatives)
    system, captured = close_system(System(time, states, params, derivatives))
    schedule = pack_on_grid([with_outputs([], times)], [0], op.t0, len(times))
    return engine.Solve(system, schedule, rtol=rtol), captured


def _require_same_rates(op: Any, inputs: list, derivatives: tuple[TensorVariable, ...]) -> None:
    """PyMC compiled the function when the Op was made, and names that it reads may have changed."""
    ours = pytensor.function(inputs, list(derivatives), "FAST_COMPILE", on_unused_input="ignore")
    rng, n, size = np.random.default_rng(0), op.n_states, op.n_states + op.n_theta
    for time in np.linspace(op.t0, op.times[-1], 16):
        point = rng.lognormal(size=size)
        with np.errstate(all="ignore"):
            theirs = op._augmented_func(point[:n], time, point, np.zeros(n * size))[0]
            if not np.allclose(ours(time, *point), theirs, rtol=1e-6, atol=0, equal_nan=True):
                raise ValueError("Its function reads a name that has changed since it was made.")


def _move(
    node: Apply,
    solve: engine.Solve,
    captured: Iterable[TensorVariable],
    copies: Mapping[Variable, Variable],
) -> _EngineSolve:
    """`copies` maps the model's own variables, which `captured` may depend on, to the copy's."""
    op, (y0, theta) = node.op, node.inputs
    vectors = [pt.specify_shape(y0, op.n_states), pt.specify_shape(theta, op.n_theta)]
    vectors += [graph_replace(variable, copies, strict=False).ravel() for variable in captured]
    solution = Solution(*solve(pt.concatenate(vectors)[None, :]))
    states = solution.values.T.astype(node.outputs[0].dtype)
    return _EngineSolve(solution, states, np.array(op.times, dtype=float), op.t0, op.func)


def _record(name: str, solve: _EngineSolve, rtol: float) -> None:
    """Record a solve, with each variable that is only a selection from it named as such."""
    model = pm.modelcontext(None)
    solve.states.tag.printed_as = name
    n_times, n_states = len(solve.times), solve.states.type.shape[1]
    cells = np.arange(n_times * n_states).reshape(n_times, n_states)
    selections = dict(_selections(model.deterministics, solve.states, cells))

    time_dim = part_name(name, "time")
    model.add_coord(time_dim, solve.times.tolist())
    states = []
    for index, column in enumerate(cells.T):
        equal = [key for key, taken in selections.items() if np.array_equal(taken, column)]
        states.append(equal[0] if equal else part_name(name, f"y{index}"))
        if not equal:
            record_draws(name, f"y{index}", solve.solution.values[index], [time_dim])
    views = {
        key: view for key, taken in selections.items() if (view := _view(taken, cells)) is not None
    }
    inputs = without_padding(solve.solution.values.owner.inputs[0])
    given = {"func": solve.function, "times": solve.times, "t0": solve.t0, "y0, theta": inputs}
    block = describe_solve(
        name,
        solve.solution,
        states=tuple(states),
        time_dim=time_dim,
        t0=solve.t0,
        rtol=rtol,
        views=views,
        call=Describer(FormulaWriter(model).text).named_call("pm.ode.DifferentialEquation", given),
    )
    record_solve(block, solve.solution)


def _selections(
    variables: Iterable[TensorVariable], source: TensorVariable, cells: np.ndarray
) -> Iterable[tuple[str, np.ndarray]]:
    """The cells of `source` that each variable holds, for those that only index or reshape it."""
    for variable in list(variables):
        if _only_selects(variable, source):
            numbered = pt.constant(cells.astype(source.dtype))
            taken = clone_replace(variable, {source: numbered})
            yield variable.name, taken.eval(mode="FAST_COMPILE").astype(int)


def _only_selects(variable: Variable, source: TensorVariable) -> bool:
    while variable is not source:
        op = variable.owner.op if variable.owner else None
        casts = isinstance(op, Elemwise) and isinstance(op.scalar_op, Cast)
        moves = ViewOp | SpecifyShape | DimShuffle | Subtensor | AdvancedSubtensor | Reshape
        if not (isinstance(op, moves) or (casts and variable.dtype.startswith("float"))):
            return False
        variable, *indices = variable.owner.inputs
        if any(isinstance(root.type, RandomType) for root in ancestors(indices)):
            return False
    return True


def _view(taken: np.ndarray, cells: np.ndarray) -> View | None:
    """Which axis of a selection is time, and the state of each trajectory in it."""
    for axis in range(taken.ndim):
        last = np.moveaxis(taken, axis, -1)
        if last.shape[-1] == len(cells) and last.size and (last[..., 0] < cells.shape[1]).all():
            states = last[..., 0]
            if np.array_equal(last, cells.T[states]):
                return View(axis, states.tolist())
    return None
