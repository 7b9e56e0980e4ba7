"""Rewrite a model variable as a formula of one individual's states, which the solver can follow.

The walk goes from the variable down its graph, and carries an `index` over (row, time): the flat
position, in the tensor at hand, that each element of the variable comes from.
"""

import math
from dataclasses import replace
from functools import reduce

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, Elemwise
from pytensor.tensor.random.type import RandomType

from .._nodes import MOVES, UPDATES, element_origins
from ._graphs import StaticValues, as_tensor, keeps_values, simpler, solved_variables
from ._rows import TIME_ROUND_OFF
from ._stretches import SlotWriters
from .engine import Schedule, Solve, System


class NotElementwise(Exception):
    """The variable mixes times or individuals, or reads something that has only output times."""


class Formula:
    """`variable` as an `expression` of the placeholders of the `solve` node's system.

    A course is one time course: a row of the variable, or in a table one subject's part of
    it. `params` gives each further placeholder its value in each course, and `slots` is the output
    slot behind each element. `quantities` is set where the variable only selects from the solve.
    `mixed` says that it also follows another solve, which `expression` then leaves out.
    `NotImplementedError` means that it may be elementwise in a way that cannot be followed.
    """

    def __init__(self, variable: Variable, time_axis: int, solve: Apply, table: bool) -> None:
        self.solve, self.system, self.mixed = solve, solve.op.system, False
        self.params: dict[TensorVariable, TensorVariable] = {}
        self._static = StaticValues()
        self._solved = solved_variables([variable])
        self._known: dict[tuple[Variable, bytes], TensorVariable] = {}
        self._selections: dict[TensorVariable, np.ndarray] = {}
        self._slots: np.ndarray | None = None

        index = np.moveaxis(self._static.flat_indices(variable), time_axis, -1)
        self.other_shape, n_times = index.shape[:-1], index.shape[-1]
        self.written = SlotWriters.of(solve.op.schedule)
        schedule = solve.op.schedule
        self._n_slots = schedule.n_slots if table else n_times * len(schedule.start_time)
        times = solve.op.schedule.time[self.written.row[: self._n_slots]]
        self._times = times.reshape(-1, n_times).min(axis=0)
        index = index.reshape(-1, n_times)
        subjects = self.written.individual[:n_times] if table else np.zeros(n_times, int)
        labels = np.arange(len(index))[:, None] * (subjects.max() + 1) + subjects
        _, self._firsts, self.courses = np.unique(labels, return_index=True, return_inverse=True)

        expression = self._walk(variable, index)
        if self._slots is None:
            raise NotElementwise
        self.slots: np.ndarray = self._slots
        self.individuals: np.ndarray = self.written.individual[self.slots.flat[self._firsts]]
        self.course_shape: tuple[int, ...] = self.other_shape + (int(subjects.max()) + 1,) * table
        self.quantities: np.ndarray | None = self._selections.get(expression)
        self.expression: TensorVariable = expression.astype("float64")

    @property
    def system_with_it(self) -> System:
        """The system with the formula as its one output."""
        params = (*self.system.params, *self.params)
        return replace(self.system, params=params, outputs=(self.expression,))

    def posed(
        self, system: System, schedule: Schedule, courses: np.ndarray
    ) -> tuple[Schedule, TensorVariable]:
        """The schedule and the inputs that solve some courses of an extended `system`.

        After the model's states it may have more, which start at 0. After the parameters of
        `system_with_it` it may have more, which start at 1.
        """
        inputs = self.solve.inputs[0][self.individuals[courses]]
        n, own = len(self.system.states), len(self.system.states) + len(self.system.params)
        states, params = len(system.states) - n, len(system.params) - len(self.system.params)
        columns = [
            inputs[:, :n],
            np.zeros((len(courses), states)),
            inputs[:, n:own],
            *(values[courses, None] for values in self.params.values()),
            np.ones((len(courses), params - len(self.params))),
            inputs[:, own:],
        ]
        sources = schedule.sources
        sources = sources + states * (sources >= n) + params * (sources >= own)
        return replace(schedule, sources=sources), pt.concatenate(columns, axis=1)

    def _is_constant_in_time(self, values: np.ndarray) -> bool:
        """Whether something keeps one value along each course."""
        return np.array_equal(values, values.flat[self._firsts][self.courses], equal_nan=True)

    def _walk(self, variable: Variable, index: np.ndarray) -> TensorVariable:
        key = variable, index.tobytes()
        if key not in self._known:
            self._known[key] = self._expression(variable, index)
        return self._known[key]

    def _expression(self, variable: Variable, index: np.ndarray) -> TensorVariable:
        node = variable.owner
        if node is None:
            return self._data(variable, index)
        if isinstance(node.op, Solve):
            return self._trajectory(variable, index)
        if (
            variable not in self._solved
            and self._is_constant_in_time(index)
            and not self._is_time(variable)
        ):
            return self._param(variable, index)
        if any(isinstance(each.type, RandomType) for each in node.inputs):
            raise NotElementwise
        op, name = node.op, type(node.op).__name__
        if keeps_values(node):
            return self._walk(node.inputs[0], index)
        if (equal := simpler(variable)) is not None:
            self._solved |= solved_variables([equal])
            return self._walk(equal, index)
        if isinstance(op, Elemwise):
            shape, flat_indices = (
                self._static.shape(variable),
                map(self._static.flat_indices, node.inputs),
            )
            places = [np.broadcast_to(own, shape).flat[index] for own in flat_indices]
            return op.make_node(*map(self._walk, node.inputs, places)).outputs[variable.index]
        if name in MOVES:
            return self._moved(variable, index, node.inputs[MOVES[name]])
        if name in UPDATES and not op.set_instead_of_inc:
            raise NotImplementedError("An increment may be elementwise, but is not followed.")
        if name in UPDATES:
            return self._moved(variable, index, node.inputs[:2])
        if index.shape[1] > 1 and self._is_constant_in_time(index):
            raise NotElementwise  # Such as the highest of all outputs.
        if isinstance(op, CAReduce):
            return self._reduced(variable, index)
        if isinstance(op, Blockwise) and list(op.outputs_sig) == [()]:
            return self._blockwise(node, index)
        raise NotElementwise

    def _trajectory(self, variable: Variable, index: np.ndarray) -> TensorVariable:
        n_times = index.shape[1]
        quantities, slots = np.divmod(index, variable.type.shape[-1])
        whole = variable.index == 0 and (slots % n_times == np.arange(n_times)).all()
        if self._is_constant_in_time(index) and not (whole and variable.owner is self.solve):
            return self._param(variable, index)  # Such as a baseline.
        if not (whole and self._is_constant_in_time(quantities)):
            raise NotElementwise
        if variable.owner is not self.solve:
            self.mixed = True
            return self._param(variable, index)
        self._slots = slots if self._slots is None else self._slots
        same = np.array_equal(slots, self._slots) and slots.max() < self._n_slots
        if not (same and self._is_constant_in_time(self.written.individual[slots])):
            raise NotElementwise
        graphs = [*self.system.states, *self.system.outputs]
        chosen = self._either({q: graphs[q] for q in np.unique(quantities)}, quantities)
        self._selections[chosen] = quantities.flat[self._firsts]
        return chosen

    def _data(self, variable: Variable, index: np.ndarray) -> TensorVariable:
        values = np.asarray(self._static.fixed(variable))
        picked = values.flat[index]
        constant = self._is_constant_in_time(picked)
        if values.ndim and (index.shape[1] == 1 or not constant) and self._are_times(picked):
            return self.system.time
        if not constant:
            raise NotElementwise
        if isinstance(variable, Constant) and values.size == 1:
            return pt.constant(values.flat[0], dtype=variable.dtype)
        return self._param(variable, index)

    def _are_times(self, values: np.ndarray) -> bool:
        return np.allclose(values, self._times, rtol=TIME_ROUND_OFF, atol=0)

    def _is_time(self, variable: Variable) -> bool:
        """With a single output, what is computed from its time looks as constant as a parameter."""
        if len(self._times) > 1:
            return False
        roots = (x for x in ancestors([variable]) if isinstance(x, Constant | SharedVariable))
        vectors = (self._static.fixed(x) for x in roots if getattr(x.type, "ndim", 0) == 1)
        return any(vector.size == 1 and self._are_times(vector) for vector in vectors)

    def _param(self, variable: Variable, index: np.ndarray) -> TensorVariable:
        placeholder = pt.dscalar("derived")
        values = as_tensor(variable).ravel()[index.flat[self._firsts]]
        self.params[placeholder] = values.astype("float64")
        return placeholder.astype(variable.dtype)

    def _either(self, choices: dict[int, TensorVariable], which: np.ndarray) -> TensorVariable:
        """In each course, the choice that `which` names."""
        (_, chosen), *others = choices.items()
        if others:
            if not self._is_constant_in_time(which):
                raise NotElementwise
            selector = self._param(pt.constant(which), np.arange(which.size))
        for number, choice in others:
            chosen = pt.switch(pt.eq(selector, number), choice, chosen)
        return chosen

    def _moved(
        self, variable: Variable, index: np.ndarray, sources: list[Variable]
    ) -> TensorVariable:
        """Follow the elements back through an operation that only moves those of `sources`."""
        shapes = [self._static.shape(source) for source in sources]
        settings = [self._static.fixed(each) for each in variable.owner.inputs[len(sources) :]]
        origin = element_origins(variable.owner, shapes, settings)[variable.index].flat[index]
        starts = np.cumsum([0, *map(math.prod, shapes)])
        which = starts.searchsorted(origin, "right") - 1
        if not self._is_constant_in_time(which):
            raise NotElementwise
        if (which == which.flat[0]).all():
            return self._walk(sources[which.flat[0]], origin - starts[which])
        return self._either(self._joined(sources, origin - starts[which], which), which)

    def _joined(
        self, sources: list[Variable], index: np.ndarray, which: np.ndarray
    ) -> dict[int, TensorVariable]:
        """The expression of each source. Rows that come from another borrow one of its rows."""
        if (which != which[:, :1]).any():
            raise NotElementwise
        choices, before = {}, self._slots
        slots = np.full(index.shape, -1) if before is None else before.copy()
        for number in np.unique(which):
            own = which[:, 0] == number
            rows = np.where(own, np.arange(len(own)), own.argmax())
            self._slots, self._known = None if before is None else before[rows], {}
            choices[number] = self._walk(sources[number], index[rows])
            slots[own] = slots[own] if self._slots is None else self._slots[own]
        # A row that reads no trajectory can be computed with any individual's solve.
        placed = slots[:, 0] >= 0
        slots[~placed] = slots[placed.argmax()]
        self._slots, self._known = slots if placed.any() else None, {}
        return choices

    def _blockwise(self, node: Apply, index: np.ndarray) -> TensorVariable:
        """An operation that makes each number from small arrays, as interpolation does."""
        batch, arguments = self._static.shape(node.outputs[0]), []
        for source in node.inputs:
            core = self._static.shape(source)[len(batch) :]
            flat_indices = np.broadcast_to(self._static.flat_indices(source), batch + core)
            layers = flat_indices.reshape(-1, math.prod(core)).T
            elements = [self._walk(source, layer[index]) for layer in layers]
            arguments.append(pt.stack(elements).reshape(core) if core else elements[0])
        return node.op.core_op.make_node(*arguments).outputs[0]

    def _reduced(self, variable: Variable, index: np.ndarray) -> TensorVariable:
        op, (source,) = variable.owner.op, variable.owner.inputs
        axes = range(source.ndim) if op.axis is None else op.axis
        flat_indices = np.moveaxis(self._static.flat_indices(source), axes, range(len(axes)))
        if not flat_indices.size:
            raise NotElementwise
        layers = flat_indices.reshape(-1, math.prod(self._static.shape(variable)))
        terms = (self._walk(source, layer[index]).astype(variable.dtype) for layer in layers)
        return reduce(Elemwise(op.scalar_op), terms)
