"""A graph flattened into steps that read and write numbered slots."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pytensor.graph.basic import Apply
from pytensor.tensor.shape import Reshape
from pytensor.tensor.subtensor import Subtensor

from .._batch_op import records_of
from ._values import Fixed


@dataclass(frozen=True, eq=False)
class ProgramStep:
    """One Op. It belongs to `owner`, the first named variable that needs it.

    A random step draws from the stream with the key `stream`.
    """

    op: Any
    node: Apply
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    owner: str
    stream: tuple[int, ...] | None = None
    memo: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class NameVariable:
    """The step at which a value becomes the named variable, which may be a log weight."""

    name: str
    is_weight: bool = False


@dataclass(frozen=True)
class Program:
    """Steps in running order. `constants`, and any other slot that no step writes, come first.

    `limits` has the steps that can magnify a rounding onto a limit, with the limits of their
    inputs by position.
    """

    steps: tuple[ProgramStep, ...]
    constants: dict[int, Fixed]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    limits: dict[ProgramStep, dict[int, Any]] = field(default_factory=dict)

    def computing(self, outputs: Iterable[int], known: Iterable[int] = ()) -> "Program":
        """Only the steps that lead to `outputs`. The slots of `known` in use become inputs."""
        outputs, known = tuple(outputs), set(known)
        available = known | self.constants.keys()
        needed, steps = set(outputs), []
        for step in reversed(self.steps):
            if any(slot in needed and slot not in available for slot in step.outputs):
                steps.append(step)
                needed.update(step.inputs)
        constants = {slot: value for slot, value in self.constants.items() if slot in needed}
        inputs = tuple(sorted(needed & known - constants.keys()))
        limits = {step: self.limits[step] for step in steps if step in self.limits}
        return Program(tuple(reversed(steps)), constants, inputs, outputs, limits)

    @cached_property
    def schedule(self) -> list[tuple[ProgramStep, tuple[bool, ...], tuple[int, ...]]]:
        """Each step, which of its outputs are wanted, and the slots that it is last to read."""
        needed, schedule = set(self.outputs), []
        for step in reversed(self.steps):
            wanted = tuple(slot in needed for slot in step.outputs)
            schedule.append((step, wanted, tuple(set(step.inputs) - needed)))
            needed.update(step.inputs)
        return schedule[::-1]

    @cached_property
    def writers(self) -> dict[int, ProgramStep]:
        return {slot: step for step in self.steps for slot in step.outputs}

    @cached_property
    def records(self) -> frozenset[int]:
        """The slots of `KeepsRecords` Ops' records, and selections from them, that nothing reads.

        The named random variables must decide them, so that they can be computed later.
        """
        random, found, selecting = self.unnamed_random, set[int](), set[ProgramStep]()
        for step in self.steps:
            if random.isdisjoint(step.inputs):
                found.update(step.outputs[position] for position in records_of(step.op))
            moves = isinstance(step.op, Reshape | Subtensor) or (
                isinstance(step.op, NameVariable) and not step.op.is_weight
            )
            if moves and step.inputs[0] in found and self.constants.keys() >= {*step.inputs[1:]}:
                found.update(step.outputs)
                selecting.add(step)
        read = set[int]()
        for step in reversed(self.steps):
            if step not in selecting or not read.isdisjoint(step.outputs):
                read.update(step.inputs)
        return frozenset(found - read)

    @cached_property
    def unnamed_random(self) -> frozenset[int]:
        """The slots that are random even when all named variables upstream are known."""
        random = set[int]()
        for step in self.steps:
            follows = step.stream is not None or not random.isdisjoint(step.inputs)
            if follows and not isinstance(step.op, NameVariable):
                random.update(step.outputs)
        return frozenset(random)

    def definition(self, step: ProgramStep) -> list[ProgramStep]:
        """The steps behind `step`, as far back as the nearest named variables and with them."""
        found: dict[ProgramStep, None] = {}
        pending = list(step.inputs)
        while pending:
            writer = self.writers.get(pending.pop())
            if writer is not None and writer not in found:
                found[writer] = None
                if not isinstance(writer.op, NameVariable):
                    pending.extend(writer.inputs)
        return list(found)

    def origin(self, slot: int) -> int:
        """The slot where these numbers were made, before they were named or reshaped."""
        while (step := self.writers.get(slot)) and isinstance(step.op, NameVariable | Reshape):
            slot = step.inputs[0]
        return slot

    def all_steps(self) -> Iterator[ProgramStep]:
        """The steps, and those of the loop bodies within them."""
        for step in self.steps:
            yield step
            if isinstance(step.op, Nested):
                yield from step.op.body.all_steps()


@dataclass(frozen=True, eq=False)
class Nested:
    """An Op that runs a program of its own."""

    body: Program


def written(steps: Sequence[ProgramStep]) -> set[int]:
    return {slot for step in steps for slot in step.outputs}
