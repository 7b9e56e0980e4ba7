"""Further solves, which record what a check needs and the model's own solve does not.

Each runs beside the model's own, so the trajectories and the random numbers stay as they are.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.type import RandomType

from .._contract import Dependence, is_part, split_summary
from .._model_copy import sharing_variables
from ..blocks import OdeBlock, Schema, StockOdeBlock
from ..blocks.ode import (
    BeforeRequest,
    CumulativeAreaRequest,
    ExtremesRequest,
    Request,
    WindowRequest,
)
from ._elementwise import Formula, NotElementwise
from ._exposure import before_record, cumulative_area_record, window_record
from ._graphs import solved_variables
from ._stretches import rescheduled
from .engine import Solution, Solve


class ExtraSolves:
    """Says how a model's variables follow from its solves, and answers requests for more.

    With `replayed`, the draws exist already, and only their named variables can be repeated.
    """

    def __init__(self, model: pm.Model, schema: Schema, replayed: bool = False) -> None:
        self._model, self._variables, self._replayed = model, schema.variables, replayed
        self._blocks = schema.blocks_of(OdeBlock)
        solves = any(isinstance(block, OdeBlock | StockOdeBlock) for block in schema.blocks)
        names = [name for name in schema.variables if solves and not is_part(name)]
        solved = solved_variables(model[name] for name in names)
        own = {name for block in self._blocks for name in block.quantities}
        self._quantities = {model[name]: name for name in names if name in own}
        self.dependence = {
            name: Dependence(any(self._time_axes(name)), reads=self._reads(name))
            for name in names
            if model[name] in solved
        }
        self._formulas: dict[str, Formula | None] = {}

    def _reads(self, name: str) -> tuple[str, ...]:
        above = ancestors([self._model[name]], blockers=self._quantities)
        return tuple(self._quantities[each] for each in above if each in self._quantities)

    def examine(self, quantities: Iterable[str]) -> None:
        """Settle the `dependence` of the Deterministics behind some variables or summaries."""
        solved = {name for b in self._blocks for name in (*b.quantities, *(b.views or ()))}
        for quantity in quantities:
            name = quantity if quantity in self._variables else split_summary(quantity)[0]
            if name not in solved:
                self._formula(name)

    def _formula(self, name: str) -> Formula | None:
        if name not in self._formulas and self.dependence.get(name, Dependence(False)).continuous:
            self._formulas[name], found = self._search(name)
            self.dependence[name] = found._replace(reads=self.dependence[name].reads)
        return self._formulas.get(name)

    def answering(self, requests: Iterable[Request]) -> pm.Model:
        """A model with a record for each request that it can answer; without any, the same one."""
        records = {
            request: _RECORDS[type(request)](formula, request)
            for request in dict.fromkeys(requests)
            if (formula := self._formula(request.variable))
        }
        model = sharing_variables(self._model) if records else self._model
        for request, record in records.items():
            pm.Deterministic(request.name, record, dims=self._dims(request), model=model)
        return model

    def _dims(self, request: Request) -> list[str | None]:
        """A record has its variable's dimensions, so that it is reordered and cut with them."""
        follows = self.dependence[request.variable]
        block = next(block for block in self._blocks if block.name == follows.block)
        own = self._variables[request.variable].dims
        others: list[str | None] = [dim if dim in self._model.coords else None for dim in own]
        time = others.pop(follows.time_axis)
        if isinstance(request, WindowRequest):
            return [None, *others, *(block.individual_dims[-1:] if block.table else ()), None]
        return [None, *others, None] if isinstance(request, ExtremesRequest) else [*others, time]

    def _search(self, name: str) -> tuple[Formula | None, Dependence]:
        continuous = False
        for block, axis in self._time_axes(name):
            node = _solve_behind(self._model[block.part("status")])
            try:
                formula = Formula(self._model[name], axis, node, block.table)
                if formula.quantities is None:
                    Solve(formula.system_with_it, node.op.schedule)
            except NotElementwise:
                continue
            except (NotImplementedError, RecursionError):
                pass  # It may well be elementwise, but the solver cannot follow it.
            else:
                if not formula.mixed and self._can_repeat(formula):
                    return formula, Dependence(True, block.name, axis)
            continuous = True
        return None, Dependence(continuous)

    def _can_repeat(self, formula: Formula) -> bool:
        inputs = [*formula.solve.inputs, *formula.params.values()] if self._replayed else []
        roots = ancestors(inputs, blockers=self._model.named_vars.values())
        return not any(isinstance(root.type, RandomType) for root in roots)

    def _time_axes(self, name: str) -> Iterator[tuple[OdeBlock, int]]:
        info = self._variables[name]
        for block in self._blocks if info.role == "deterministic" and all(info.shape) else ():
            for axis in block.possible_time_axes(info):
                yield block, axis


def _solve_behind(status: Variable) -> Apply:
    while not isinstance(status.owner.op, Solve):
        status = status.owner.inputs[0]
    return status.owner


def _extremes_record(formula: Formula, request: ExtremesRequest) -> TensorVariable:
    """The lowest, highest and last value in each of the request's spans."""
    whole = dict.fromkeys(range(formula.slots.shape[1]))
    ends = {each.position: (each.opens, each.closes) for each in request.spans} or whole
    positions, spans = list(ends), list(ends.values())
    courses, rows = formula.courses[:, positions], formula.written.row[formula.slots[:, positions]]
    # Courses that only select from the solve need one solve of their individual between them.
    solves = courses if formula.quantities is None else formula.individuals[courses]
    _, firsts, solves = np.unique(solves, return_index=True, return_inverse=True)
    wanted: list[dict] = [{} for _ in firsts]
    for (row, at), solve in np.ndenumerate(solves):
        wanted[solve][int(rows[row, at])] = spans[at]
    chosen = courses.flat[firsts]
    op = formula.solve.op
    schedule, closing = rescheduled(
        op.schedule, [*zip(formula.individuals[chosen], wanted, strict=True)]
    )
    by_row = [dict(zip(*pair, strict=True)) for pair in zip(wanted, closing, strict=True)]
    slots = np.array([by_row[solve][rows[at]] for at, solve in np.ndenumerate(solves)])

    system, inputs = op.system, formula.solve.inputs[0][formula.individuals[chosen]]
    if formula.quantities is None:
        system, channels = formula.system_with_it, np.full(len(slots), len(system.states))
        schedule, inputs = formula.posed(system, schedule, chosen)
    else:
        channels = formula.quantities[courses].ravel()
    solution = Solution(*Solve(system, schedule).replace(tolerance=op.tolerance)(inputs))
    last = (solution.rate if request.rate else solution.values)[channels, slots]
    channels = channels + request.rate * (len(system.states) + len(system.outputs))
    record = pt.stack([solution.low[channels, slots], solution.high[channels, slots], last])
    return record.reshape((3, *formula.other_shape, len(positions)))


_RECORDS: dict[type, Callable[[Formula, Any], TensorVariable]] = {
    ExtremesRequest: _extremes_record,
    BeforeRequest: before_record,
    CumulativeAreaRequest: cumulative_area_record,
    WindowRequest: window_record,
}
