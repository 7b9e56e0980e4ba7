"""The solver as a PyTensor Op."""

import copy
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.graph.rewriting.basic import node_rewriter
from pytensor.tensor.rewriting.basic import register_specialize

from ..._internals import vectorize_node_rule
from ._compiled import DTYPES, RESULTS, CompiledSolve, computed_with, result_shapes
from ._schedule import Action, Schedule
from ._system import Solution, System
from ._tolerance import Tolerance
from ._validate import check_inputs, check_problem, inputs_needed


class Solve(Op):
    """Solve a system for inputs of shape `(..., individual, input)`. It gives a `Solution`.

    Parameters
    ----------
    system, schedule
        The equations, and what happens to each individual.
    rtol, atol
        Tolerances. `atol` is a number, one for each state, or None to scale it to each state.
    varying
        The positions of the inputs that may need a gradient, all by default. The gradient by
        any other is zero and costs nothing.
    max_steps
        The steps that one individual may take, besides those that its doses and events earn.
    """

    __props__ = ("system", "schedule", "tolerance", "varying", "wanted", "directions")
    accepts_into = True
    records = range(1, len(RESULTS))

    def __init__(
        self,
        system: System,
        schedule: Schedule,
        rtol: float = 1e-6,
        atol: ArrayLike | None = None,
        varying: Collection[int] | None = None,
        max_steps: int | None = None,
    ) -> None:
        check_problem(system, schedule)
        self.system, self.schedule = system, schedule
        self.tolerance = Tolerance.checked(rtol, atol, max_steps, len(system.states))
        self.varying = None if varying is None else tuple(sorted({int(k) for k in varying}))
        # Rewrites narrow these. Outputs that are not wanted are empty, and with directions
        # `values` holds the derivatives by those inputs.
        self.wanted: tuple[str, ...] = RESULTS
        self.directions: tuple[int, ...] = ()
        self.brief = False
        self.inputs_needed = inputs_needed(system, schedule)
        self._compiled: dict[Hashable, CompiledSolve] = {}

    @property
    def rtol(self) -> float:
        return self.tolerance.rtol

    @property
    def atol(self) -> tuple[float, ...] | None:
        return self.tolerance.atol

    def __str__(self) -> str:
        return "SolveSensitivities" if self.directions else "Solve"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_compiled": {}}  # They hold addresses in this process.

    def replace(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        for name, value in changes.items():
            setattr(changed, name, value)
        if changes.keys() <= {"tolerance", "brief"}:
            changed._compiled = self._compiled
        return changed

    def tightened(self) -> Self:
        """The same Op with tolerances 1000 times tighter and 3 times the step limit."""
        return self.replace(tolerance=self.tolerance.tightened())

    def briefly(self) -> Self:
        """For a batch whose `low` and `high` need the rates' rows only if `rate` is wanted."""
        return self.replace(brief=True)

    def compiled(self, wanted: tuple[str, ...]) -> CompiledSolve:
        key = (self.tolerance, wanted, self.directions, not self.brief or "rate" in wanted)
        if key not in self._compiled:
            self._compiled.setdefault(key, CompiledSolve(self.system, self.schedule, *key))
        return self._compiled[key]

    def run(
        self,
        inputs: ArrayLike,
        wanted: tuple[str, ...] = RESULTS,
        into: Mapping[str, np.ndarray | None] | None = None,
    ) -> dict[str, np.ndarray]:
        """The wanted results, at least, by name."""
        inputs = np.asarray(inputs, dtype=np.float64)
        check_inputs(inputs.shape, len(self.schedule.start_time), self.inputs_needed)
        return self.compiled(wanted).run(inputs, into or {})

    def core_shapes(self) -> list[tuple[int, ...]]:
        leading = (len(self.directions),) if self.directions else ()
        shapes = result_shapes(self.system, self.schedule)
        return [leading + shapes[name] if name in self.wanted else (0,) for name in RESULTS]

    def make_node(self, inputs: Any) -> Apply:
        inputs = pt.as_tensor_variable(inputs).astype("float64")
        check_inputs(inputs.type.shape, len(self.schedule.start_time), self.inputs_needed)
        batch = inputs.type.shape[:-2]
        outputs = [
            pt.tensor(dtype=DTYPES[name], shape=batch + shape)
            for name, shape in zip(RESULTS, self.core_shapes(), strict=True)
        ]
        return Apply(self, [inputs], outputs)

    def infer_shape(self, node: Apply, input_shapes: Sequence[Any]) -> list[tuple[Any, ...]]:
        return [(*input_shapes[0][:-2], *shape) for shape in self.core_shapes()]

    def perform(self, node: Apply, inputs: Sequence[Any], storage: list[list[Any]]) -> None:
        results = self.run(inputs[0], self.wanted)
        for name, output, cell in zip(RESULTS, node.outputs, storage, strict=True):
            unwanted = np.empty((*inputs[0].shape[:-2], 0), output.dtype)
            cell[0] = results[name] if name in self.wanted else unwanted

    def perform_batch(
        self,
        node: Apply,
        inputs: Sequence[np.ndarray],
        batched: Sequence[bool],
        size: int,
        rng: np.random.Generator,
        wanted: Sequence[bool],
        into: Sequence[np.ndarray | None] = (),
    ) -> list[np.ndarray | None]:
        """Solve a batch of draws. See docs/architecture.md."""
        names = tuple(name for name, needed in zip(RESULTS, wanted, strict=True) if needed)
        results = self.run(
            inputs[0], names, dict(zip(RESULTS, into, strict=False)) if batched[0] else {}
        )
        if not batched[0]:
            results = {name: np.repeat(results[name][None], size, axis=0) for name in names}
        return [results[name] if name in names else None for name in RESULTS]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[name not in ("status", "failure_time") for name in RESULTS]]

    def pullback(
        self,
        inputs: Sequence[Variable],
        outputs: Sequence[Variable],
        cotangents: Sequence[Variable],
    ) -> list[Variable]:
        (x,), (cotangent, *records) = inputs, cotangents[:-2]
        if self.directions or not all(isinstance(c.type, DisconnectedType) for c in records):
            reason = "Only states and outputs at the output times have a gradient, and only one."
            return [grad_not_implemented(self, 0, x, reason)]
        read = range(self.inputs_needed)
        directions = tuple(k for k in (read if self.varying is None else self.varying) if k in read)
        if not directions or isinstance(cotangent.type, DisconnectedType):
            return [pt.zeros_like(x)]
        sensitivities = self.replace(wanted=computed_with(["values"]), directions=directions)(x)[0]
        weights = cotangent[..., None, :, :]
        # A value that nothing uses may be NaN without harm.
        by_slot = pt.switch(pt.eq(weights, 0), 0.0, weights * sensitivities).sum(axis=-2)
        totals = pt.zeros((*by_slot.shape[:-1], len(self.schedule.start_time)))
        totals = totals[..., _slot_individuals(self.schedule)].inc(by_slot)
        return [pt.zeros_like(x)[..., list(directions)].set(totals.mT)]


def _slot_individuals(schedule: Schedule) -> np.ndarray:
    individuals = np.zeros(schedule.n_slots, dtype=int)
    observes = schedule.action == Action.OBSERVE
    for individual, rows in enumerate(map(slice, schedule.first_row, schedule.stop_row)):
        individuals[schedule.target[rows][observes[rows]] + schedule.slot_offset[individual]] = (
            individual
        )
    return individuals


def solve(
    system: System,
    schedule: Schedule,
    inputs: Any,
    *,
    rtol: float = 1e-6,
    atol: ArrayLike | None = None,
    varying: Collection[int] | None = None,
    max_steps: int | None = None,
) -> Solution:
    """The tensors that `Solve` gives for these inputs."""
    return Solution(*Solve(system, schedule, rtol, atol, varying, max_steps)(inputs))


@vectorize_node_rule.register(Solve)
def _vectorize(op: Solve, node: Apply, inputs: Variable) -> Apply:
    return op.make_node(inputs)


@register_specialize("fast_compile")
@node_rewriter([Solve])
def drop_unused_records(fgraph: FunctionGraph, node: Apply) -> dict[Variable, Variable] | None:
    """Compute only the outputs that the graph uses."""
    used = [name for name, out in zip(RESULTS, node.outputs, strict=True) if fgraph.clients[out]]
    if computed_with(used) == node.op.wanted:
        return None
    narrowed = node.op.replace(wanted=computed_with(used))(*node.inputs)
    pairs = zip(RESULTS, node.outputs, narrowed, strict=True)
    return {old: new for name, old, new in pairs if name in used}
