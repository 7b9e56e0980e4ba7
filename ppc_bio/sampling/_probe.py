"""A trial draw of the whole model, which finds its constants, its shapes and its cost."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Shape, Shape_i
from scipy import sparse

from .._batch_op import is_batch_op
from ._call import batch_rule
from ._evaluation import SHAPED_BY_VALUES
from ._normals import CountedNormals, NeedsSeed
from ._program import NameVariable, Program, ProgramStep
from ._rules.families import FAMILIES
from ._running import BatchRun
from ._values import Fixed, Ragged, Value, is_discrete, stack

# Enough draws to see a shape that varies.
_SHAPE_TRIALS = 64
# Below this, whether a block's output is sparse makes no difference to the batch size.
_SMALL_OUTPUT = 2**15


@dataclass
class Probe:
    """What a trial showed, by slot. A shape is None where it differs between draws."""

    constants: dict[int, Fixed] = field(default_factory=dict)
    shapes: dict[int, tuple[int, ...] | None] = field(default_factory=dict)
    errors: dict[int, Exception] = field(default_factory=dict)
    # Slots whose shape or fixed value might be different in another batch.
    may_vary: set[int] = field(default_factory=set)
    # Slots that every draw shares, but that follow from a free hyperparameter.
    free: set[int] = field(default_factory=set)
    # By stream, whether each normal that a draw takes is a seed. None: it takes only a seed.
    normals: dict[tuple[int, ...], np.ndarray | None] = field(default_factory=dict)
    bytes_per_draw: dict[ProgramStep, int] = field(default_factory=dict)
    looped: set[ProgramStep] = field(default_factory=set)


def probe(program: Program, free: Collection[int]) -> Probe:
    """Errors are kept by slot, so that they matter only to those who ask for that variable."""
    found = _trial(program, 1, Probe(free=set(free)))
    doubtful = [slot for slot in program.outputs if slot in found.may_vary]
    if doubtful:
        again = _trial(program.computing(doubtful), _SHAPE_TRIALS, Probe())
        found.shapes |= {slot: again.shapes.get(slot) for slot in doubtful}
        found.errors |= again.errors
    return found


def normals_taken(program: Program, looped: bool) -> dict[tuple[int, ...], np.ndarray | None]:
    """The `normals` of a program. If it has `looped`, a shape may differ between draws."""
    found = _trial(program, _SHAPE_TRIALS if looped else 1, Probe(), counting=True)
    for error in found.errors.values():
        raise error
    return found.normals


def _normals_of(
    step: ProgramStep, inputs: list[Value], wanted: Any, run: BatchRun
) -> np.ndarray | None:
    normals = CountedNormals()
    try:
        replace(run, normals={step.stream or (): normals}).step(step, inputs, wanted)
    except NeedsSeed:
        return None
    return np.isin(np.arange(normals.used), normals.seed_columns)


def _trial(program: Program, size: int, found: Probe, counting: bool = False) -> Probe:
    run = BatchRun(program, size, seed=0, key=())
    slots: dict[int, Value] = dict(program.constants)
    found.shapes |= {slot: getattr(x.value, "shape", ()) for slot, x in slots.items()}
    for step, wanted, spent in program.schedule:
        try:
            for slot in step.inputs:
                if slot in found.errors:
                    raise found.errors[slot]
            inputs = [slots[slot] for slot in step.inputs]
            with np.errstate(all="ignore"):
                if counting and step.stream:
                    found.normals[step.stream] = _normals_of(step, inputs, wanted, run)
                outputs, looped = _stand_ins(step, inputs, size) or run.step(step, inputs, wanted)
            if size > 1 and any(_all_failed(value) for value in outputs):
                raise _no_shape(step, run)
        except Exception as error:
            found.errors |= dict.fromkeys(step.outputs, error)
            continue
        slots.update(zip(step.outputs, outputs, strict=True))
        _note(found, step, outputs, looped)
        found.bytes_per_draw[step] = sum(_new_bytes(x, inputs) for x in outputs) // size
        for slot in spent:
            slots.pop(slot, None)
    return found


def _all_failed(value: Value) -> bool:
    return isinstance(value, Ragged) and all(draw is None for draw in value.draws)


def _no_shape(step: ProgramStep, run: BatchRun) -> ValueError:
    reasons = [reason.text for _, reason in run.log.notes if reason is not None]
    return ValueError(
        f"All {run.size} trial draws of {step.owner!r} failed at {step.node.op}, so its shape is "
        f"unknown. The last cause was: {reasons[-1] if reasons else 'an input that is NaN'}"
    )


def _stand_ins(
    step: ProgramStep, inputs: list[Value], size: int
) -> tuple[list[Value], bool] | None:
    """Outputs of the right shape for foreign code, which may be slow and may not be needed."""
    batches = is_batch_op(step.op)
    varies = step.stream is not None or not all(isinstance(x, Fixed) for x in inputs)
    if not (batches or (varies and _lacks_rule(step.op))):
        return None
    outputs: list[Value] = []
    for output in step.node.outputs:
        if isinstance(output.type, RandomType):
            outputs.append(Fixed(None))
            continue
        shape: Any = getattr(output.type, "shape", (None,))
        if None in shape or hasattr(output.type, "format"):
            return None
        if batches and len(shape) == 1 and shape[0] > _SMALL_OUTPUT:
            return None
        outputs.append(np.full((size, *shape), not is_discrete(output.dtype), output.dtype))
    return outputs, not batches


def _lacks_rule(op: object) -> bool:
    rule = batch_rule.dispatch(type(op))
    if rule is batch_rule.dispatch(RandomVariable):
        return type(op) not in FAMILIES
    return rule is batch_rule.dispatch(object) and not isinstance(op, NameVariable)


def _note(found: Probe, step: ProgramStep, outputs: list[Value], looped: bool) -> None:
    free = not (found.free.isdisjoint(step.inputs) or isinstance(step.op, Shape | Shape_i))
    doubtful = looped or not found.may_vary.isdisjoint(step.inputs)
    doubtful = doubtful or (free and _shape_follows(step, found.free))
    if looped:
        found.looped.add(step)
    for slot, value, declared in zip(step.outputs, outputs, step.node.outputs, strict=True):
        if value is None:
            continue
        static = None not in getattr(declared.type, "shape", ())
        if doubtful and (isinstance(value, Fixed) or not static):
            found.may_vary.add(slot)
        if isinstance(value, Fixed):
            found.shapes[slot] = getattr(value.value, "shape", ())
            if free:
                found.free.add(slot)
            elif not doubtful and not isinstance(step.op, NameVariable):
                found.constants[slot] = value
        elif isinstance(value, Ragged):
            stacked = stack(value.draws)  # Draws that failed do not count.
            found.shapes[slot] = None if isinstance(stacked, Ragged) else stacked.shape[1:]
        else:
            found.shapes[slot] = value.shape[1:]


def _shape_follows(step: ProgramStep, free: set[int]) -> bool:
    """Whether the values in the `free` slots may decide the shape of a step's result."""
    types = (x.type for x, slot in zip(step.node.inputs, step.inputs, strict=False) if slot in free)
    whole = any(is_discrete(getattr(each, "dtype", "")) for each in types)
    unknown = isinstance(step.op, SHAPED_BY_VALUES) or _lacks_rule(step.op)
    return (whole or unknown) and not (isinstance(step.op, Elemwise) or is_batch_op(step.op))


def _new_bytes(value: Value, inputs: list[Value]) -> int:
    if sparse.issparse(value):
        return 0 if any(value is x for x in inputs) else 12 * value.nnz
    if not isinstance(value, np.ndarray):
        return 0
    # A view costs nothing, unless it repeats its elements, which some later step must store.
    sources = [x for x in inputs if isinstance(x, np.ndarray) and x.size >= value.size]
    return 0 if any(np.may_share_memory(x, value) for x in sources) else value.nbytes
