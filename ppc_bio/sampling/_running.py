"""Running a model's program on one batch, and tracing each failure to where it began."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from pytensor.graph.basic import Constant, Variable
from pytensor.tensor.random.basic import LogNormalRV, NegBinomialRV, NormalRV, PoissonRV
from scipy import sparse

from .._batch_op import is_batch_op, writes_in_place
from .._contract import Failure, Values
from . import _rules  # noqa: F401 (registers the rules)
from ._call import OVERFLOW, FailureKind, OpCall, Reason
from ._evaluation import evaluate
from ._lowering import lower_graph
from ._normals import Normals
from ._program import NameVariable, Program, ProgramStep
from ._rounding import RoundingCheck
from ._rules.exact_parameters import LogitNegativeBinomial
from ._values import Value, blank, dense, failed_draws, has_nan, leading, spread

UNDEFINED = Reason("undefined value (NaN)", FailureKind.INHERITED)
_DRAWN_IN_PLACE = (NormalRV, LogNormalRV, PoissonRV, NegBinomialRV, LogitNegativeBinomial)


@dataclass
class FailureMasks:
    """Masks over the draws of a batch.

    `notes` holds the reasons that each step gave. Under None it holds the NaN draws of a step
    that accounts for them itself. `failures` are by variable and reason.
    """

    notes: dict[tuple[ProgramStep, Reason | None], np.ndarray] = field(default_factory=dict)
    failures: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)

    def fail(self, variable: str, reason: str, mask: np.ndarray) -> None:
        if mask.any():
            self.failures[variable, reason] = self.failures.get((variable, reason), False) | mask

    def as_failures(self) -> tuple[Failure, ...]:
        return tuple(
            Failure(np.flatnonzero(mask), variable, reason)
            for (variable, reason), mask in self.failures.items()
            if mask.any()
        )


@dataclass
class BatchRun:
    """One batch. `whole` is the program that any part being run was taken from, with its constants.

    Where a `given` variable is NaN it is drawn afresh if it is `renewed`, and otherwise stays so.
    `into` has memory for some slots, which an Op with `accepts_into` fills in place.
    `normals`, by stream, take the place of generators. The `brief` steps run `briefly`.
    """

    whole: Program
    size: int
    seed: int
    key: tuple[int, ...]
    given: Mapping[str, Values] = field(default_factory=dict)
    swap: Callable[[Any], Any] | None = None
    renewed: frozenset[str] = frozenset()
    into: Mapping[int, np.ndarray] = field(default_factory=dict)
    normals: Mapping[tuple[int, ...], Normals] = field(default_factory=dict)
    brief: frozenset[ProgramStep] = frozenset()
    earlier: int = 0
    log: FailureMasks = field(default_factory=FailureMasks)
    _clean: WeakValueDictionary[int, np.ndarray] = field(default_factory=WeakValueDictionary)

    def stream(self, key: tuple[int, ...]) -> np.random.Generator:
        sequence = np.random.SeedSequence(self.seed, spawn_key=(*self.key, *key))
        return np.random.Generator(np.random.SFC64(sequence))

    def outputs(self, program: Program, known: Mapping[int, Value]) -> list[Value]:
        """The outputs of a program, given the slots of its inputs."""
        slots: dict[int, Value] = {**self.whole.constants, **known}
        alternatives = RoundingCheck(self.size, self.log.notes)
        with np.errstate(all="ignore"):
            for step, wanted, spent in program.schedule:
                inputs = [slots[slot] for slot in step.inputs]
                if (limits := self.whole.limits.get(step, {})) or alternatives.values:
                    inputs = alternatives.follow(step, inputs, limits)
                results, _ = self.step(step, inputs, wanted)
                slots.update(zip(step.outputs, results, strict=True))
                for slot in spent:
                    del slots[slot]
                    alternatives.values.pop(slot, None)
            for slot in alternatives.values.keys() & program.outputs:
                slots[slot] = alternatives.settled(program.writers[slot], slot, slots[slot])
        return [slots[slot] for slot in program.outputs]

    def step(
        self, step: ProgramStep, inputs: list[Value], wanted: tuple[bool, ...]
    ) -> tuple[Any, bool]:
        """The outputs of a step, and whether it had to take the draws one at a time."""
        if isinstance(step.op, NameVariable):
            return [self._named(step, inputs[0])], False
        rng: Any = None
        if step.stream:
            rng = self.normals.get(step.stream) or self.stream(step.stream)
        op = step.op.briefly() if step in self.brief else step.op
        call = OpCall(op, step.node, inputs, self.size, rng, wanted, step.memo, self.swap)
        call.earlier = self.earlier
        if self.into and (type(step.op) in _DRAWN_IN_PLACE or writes_in_place(step.op)):
            call.into = [self.into.get(slot) for slot in step.outputs]
        try:
            outputs = evaluate(call)
        except Exception as error:
            error.add_note(f"This happened while drawing {step.owner!r}, at {step.node.op}.")
            raise
        for reason, mask in call.reasons.items():
            if reason.cause is FailureKind.DECLARED:
                self.log.fail(step.owner, reason.text, mask)
            self.log.notes[step, reason] = mask
        if is_batch_op(step.op):
            for slot, output, used in zip(step.outputs, outputs, wanted, strict=True):
                if used and output is not None and slot not in self.whole.records:
                    self._account_for(step, self._failed(output))
        return outputs, call.looped

    def _failed(self, value: Value) -> np.ndarray | None:
        """The draws that hold a NaN. Views of an array that had none are not searched again."""
        if not isinstance(value, np.ndarray):
            return failed_draws(value)
        whole = value.base if isinstance(value.base, np.ndarray) else value
        if self._clean.get(id(whole)) is whole:
            return None
        failed = failed_draws(value)
        if failed is None and value.flags.forc and value.nbytes == whole.nbytes:
            self._clean[id(whole)] = whole
        return failed

    def _account_for(self, step: ProgramStep, failed: np.ndarray | None) -> None:
        if failed is not None:
            known = self.log.notes.get((step, None), False)
            self.log.notes[step, None] = known | spread(failed, self.size)

    def _named(self, step: ProgramStep, value: Value) -> Value:
        if step.outputs[0] in self.whole.records:
            return value
        if step.op.name in self.given:
            value = self._merged(step, value, self.given[step.op.name])
        failed = self._failed(value)
        if failed is not None:
            self._attribute(step, spread(failed, self.size))
            self._account_for(step, failed)
        return value

    def _notes_behind(self, step: ProgramStep) -> list[tuple[Reason | None, np.ndarray]]:
        if "definition" not in step.memo:
            step.memo["definition"] = {each.outputs[0] for each in self.whole.definition(step)}
        behind = step.memo["definition"] | set(step.outputs)
        return [
            (reason, mask)
            for (source, reason), mask in self.log.notes.items()
            if source.outputs[0] in behind
        ]

    def _attribute(self, step: ProgramStep, failed: np.ndarray) -> None:
        """Report each failed draw once, unless it only carries on a failure from upstream."""
        notes = self._notes_behind(step)
        left = failed.copy()
        for reason, mask in notes:
            if reason is not None and reason.cause in (FailureKind.OWN, FailureKind.CHANCE):
                self.log.fail(step.op.name, reason.text, left & mask)
                left &= ~mask
        for reason, mask in notes:
            if reason is None or reason.cause is FailureKind.DECLARED:
                left &= ~mask
        for reason, mask in [*notes, (UNDEFINED, failed)]:
            if reason is not None and reason.cause is FailureKind.INHERITED:
                self.log.fail(step.op.name, reason.text, left & mask)
                left &= ~mask

    def _merged(self, step: ProgramStep, fresh: Value, given: Values) -> Value:
        """Given values, checked against a fresh draw, which shows where none can be valid."""
        if sparse.issparse(given) and failed_draws(given) is None and failed_draws(fresh) is None:
            return given
        given, fresh = np.asarray(dense(given)), spread(leading(dense(fresh)), self.size)
        if given.shape != fresh.shape:
            raise ValueError(
                f"The draws of {step.op.name!r} have shape {given.shape}, but this model gives "
                f"{fresh.shape}. Pass the model that the draws were made from."
            )
        renew = step.op.name in self.renewed and has_nan(given)
        merged = np.where(np.isnan(given), fresh, given) if renew else given
        if step.node.outputs[0].type.dtype == "int64":
            # What a cast leaves of a count that overflowed.
            wrapped = abs(given.astype(float)) >= 2.0**63
            self.log.notes[step, OVERFLOW] = wrapped.reshape(self.size, -1).any(axis=1)
            merged = blank(merged, wrapped)
        if has_nan(fresh):
            by_chance, invalid_input = np.zeros(self.size, bool), np.zeros(self.size, bool)
            for reason, mask in self._notes_behind(step):
                (by_chance if reason and reason.cause is FailureKind.CHANCE else invalid_input)[
                    mask
                ] = True
            invalid = np.isnan(fresh)
            invalid[by_chance & ~invalid_input] = False
            merged = blank(merged, invalid)
        return merged


def value_of(variable: Variable) -> np.ndarray:
    """The value of a graph of constants, without compiling it."""
    if isinstance(variable, Constant):
        return np.asarray(variable.data)
    program = lower_graph([], [variable], "a parameter")
    return leading(BatchRun(program, 1, 0, ()).outputs(program, {})[0])[0, ...]
