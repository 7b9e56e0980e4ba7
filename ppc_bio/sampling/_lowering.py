"""From PyTensor graphs to a `Program`, without compiling or changing them."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import singledispatch
from itertools import count
from typing import Any

from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import DeepCopyOp, TypeCastingOp
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.scalar import Identity
from pytensor.scalar.basic import LogicalComparison
from pytensor.tensor.basic import ScalarFromTensor, TensorFromScalar
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.random.type import RandomType

from .._batch_op import is_batch_op
from ._program import NameVariable, Program, ProgramStep
from ._rewriting import lowering_of_dims, stabilising
from ._values import Fixed

type Scope = dict[Variable, int]

# Generators are not threaded through the graph: all of them sit in this slot, as None.
GENERATOR = 0


class DowncastTotal:
    """The step that gives a total of whole numbers its declared, smaller type."""


class Lowering:
    """Collects the steps of graphs. Equal variables share a slot."""

    def __init__(self, owner: str = "") -> None:
        self.owner = owner
        self.steps: list[ProgramStep] = []
        self.writers: dict[int, ProgramStep] = {}
        self.constants = {GENERATOR: Fixed(None)}
        self._slots = count(GENERATOR + 1)
        self._streams: Counter[str] = Counter()

    def program(self, inputs: Sequence[int], outputs: Sequence[int]) -> Program:
        return Program(tuple(self.steps), self.constants, tuple(inputs), tuple(outputs))

    def new_slot(self) -> int:
        return next(self._slots)

    def lower(self, variable: Variable, scope: Scope, as_written: bool = True) -> int:
        """The slot of a variable. `scope` holds those already placed, and is added to.

        `as_written` is false for graphs that PyTensor or PyMC made, which need no stabilising.
        """
        pending = [variable]
        while pending:
            top = pending[-1]
            if top in scope:
                pending.pop()
            elif isinstance(top.type, RandomType):
                scope[top] = GENERATOR
            elif top.owner is None:
                scope[top] = self._constant(top)
            else:
                pending.extend(self._place(top.owner, scope, as_written))
        return scope[variable]

    def inline(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable], slots: Sequence[int]
    ) -> list[int]:
        """The slots of an inner graph's outputs, given those of its inputs."""
        scope = dict(zip(inputs, slots, strict=True))
        return [self.lower(output, scope, as_written=False) for output in outputs]

    def emit(self, op: Any, node: Apply, inputs: Sequence[int], random: bool = False) -> list[int]:
        """Add a step, and return the slots of its outputs."""
        outputs = tuple(self.new_slot() for _ in node.outputs)
        random = random or any(isinstance(each.type, RandomType) for each in node.inputs)
        stream = self._next_stream() if random else None
        self.steps.append(
            ProgramStep(op, _detached(node), tuple(inputs), outputs, self.owner, stream)
        )
        self.writers |= dict.fromkeys(outputs, self.steps[-1])
        return list(outputs)

    def name(self, variable: Variable, slot: int, is_weight: bool) -> int:
        """Give the value in `slot` the name of the current owner."""
        return self.emit(NameVariable(self.owner, is_weight), node_like(variable), [slot])[0]

    def _place(self, node: Apply, scope: Scope, as_written: bool) -> list[Variable]:
        """Place a node's outputs, or return the inputs that must be placed first."""
        rewrite = lowering_of_dims(node) or (stabilising(node) if as_written else None)
        inputs = rewrite.inputs if rewrite else node.inputs
        if missing := [each for each in reversed(inputs) if each not in scope]:
            return missing
        slots = [scope[each] for each in inputs]
        if rewrite:
            graph = rewrite.graph()
            slots = self.inline(graph.inputs, graph.outputs, slots)
        elif is_batch_op(node.op):
            slots = self.emit(node.op, node, slots)
        else:
            slots = lower_node(node.op, node, slots, self)
        for output, slot in zip(node.outputs, slots, strict=True):
            scope.setdefault(output, GENERATOR if isinstance(output.type, RandomType) else slot)
        return []

    def _constant(self, variable: Variable) -> int:
        if not isinstance(variable, Constant | SharedVariable):
            raise ValueError(
                f"{self.owner!r} depends on {variable}, a symbolic input with no value. "
                "Make it pm.Data, a constant or a random variable."
            )
        slot = self.new_slot()
        value = variable.data if isinstance(variable, Constant) else variable.get_value(borrow=True)
        self.constants[slot] = Fixed(value)
        return slot

    def _next_stream(self) -> tuple[int, ...]:
        # Keyed by name, so that adding a variable to a model leaves the others' noise alone.
        self._streams[self.owner] += 1
        digest = hashlib.blake2b(f"{self._streams[self.owner]} {self.owner}".encode()).digest()
        return int.from_bytes(digest[:4]), int.from_bytes(digest[4:8])


def lower_graph(inputs: Sequence[Variable], outputs: Sequence[Variable], owner: str) -> Program:
    """A program of its own for an inner graph."""
    lowering = Lowering(owner)
    slots = [lowering.new_slot() for _ in inputs]
    scope = dict(zip(inputs, slots, strict=True))
    return lowering.program(slots, [lowering.lower(output, scope) for output in outputs])


def lower_named(
    graphs: Mapping[str, tuple[Sequence[Variable], Variable]], plain: set[str], weights: set[str]
) -> Program:
    """A program with an output for each name, parents first.

    Each name has the variables by which others refer to it, and the graph that gives its value.
    Those in `plain` are data, in which NaN is no failure. Those in `weights` are log weights.
    """
    lowering = Lowering()
    scope: Scope = {}
    outputs = []
    for lowering.owner, (variables, graph) in graphs.items():
        slot = lowering.lower(graph, scope)
        if lowering.owner not in plain:
            slot = lowering.name(variables[0], slot, lowering.owner in weights)
        scope |= dict.fromkeys(variables, slot)
        outputs.append(slot)
    return lowering.program((), outputs)


def node_like(output: Variable, *inputs: Variable) -> Apply:
    """A node that only declares types, for a step that is not a PyTensor Op."""
    return Apply(None, list(inputs), [output.type.make_variable()])


def _detached(node: Apply) -> Apply:
    # Pickling an attached node would recurse through the whole graph.
    inputs = [x if isinstance(x, Constant) else x.type.make_variable() for x in node.inputs]
    return Apply(node.op, inputs, [each.type.make_variable() for each in node.outputs])


@singledispatch
def lower_node(op: Any, node: Apply, inputs: list[int], lowering: Lowering) -> list[int]:
    """Add the steps of one node, and return the slots of its outputs."""
    return lowering.emit(op, node, inputs)


@lower_node.register(TypeCastingOp | DeepCopyOp | ScalarFromTensor | TensorFromScalar)
@lower_node.register(MinibatchRandomVariable)
def _same_value(op: Any, node: Apply, inputs: list[int], lowering: Lowering) -> list[int]:
    return inputs[:1]


@lower_node.register(Elemwise)
def _elemwise(op: Elemwise, node: Apply, inputs: list[int], lowering: Lowering) -> list[int]:
    if isinstance(op.scalar_op, Identity):
        return inputs
    dtype = node.outputs[0].type.dtype
    if dtype.startswith(("float", "int64")) or isinstance(op.scalar_op, LogicalComparison):
        # In `cumsum(events) > 0` or `cumsum(events) / n`, the total need not fit its own type.
        for i, step in enumerate(map(lowering.writers.get, inputs)):
            if step and isinstance(step.op, DowncastTotal):
                node, inputs = _detached(node), list(inputs)
                node.inputs[i], inputs[i] = step.node.inputs[0], step.inputs[0]
    return lowering.emit(op, node, inputs)


@lower_node.register(OpFromGraph)
def _inner_graph(op: OpFromGraph, node: Apply, inputs: list[int], lowering: Lowering) -> list[int]:
    return lowering.inline(op.inner_inputs, op.inner_outputs, inputs)
