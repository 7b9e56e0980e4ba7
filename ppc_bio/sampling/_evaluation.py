"""Running steps: by an Op's own batch method, by a rule, or one draw at a time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pymc.logprob.utils import CheckParameterValue
from pytensor.tensor.basic import ARange, Nonzero
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.extra_ops import Unique
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Shape, Shape_i, SpecifyShape
from scipy import sparse

from .._batch_op import MapsNormals, is_batch_op, reads_sparse
from ._call import FailureKind, OpCall, Reason, Unbatchable, batch_rule
from ._normals import Normals
from ._perform import BUGS, perform
from ._program import Nested, Program
from ._stopping import stop_if_abandoned
from ._values import (
    Fixed,
    Ragged,
    Value,
    conform,
    dense,
    has_nan,
    is_discrete,
    leading,
    split,
    spread,
    stack,
    take,
)

_READS_SPARSE = (Shape, Shape_i, SpecifyShape)
SHAPED_BY_VALUES = (ARange, Nonzero, Unique)
_RULED_WHEN_FIXED = (Elemwise, Nested, CheckParameterValue)


def evaluate(call: OpCall) -> list[Value]:
    """The outputs of one step."""
    if call.swap is not None and is_batch_op(call.op):
        call.op = call.swap(call.op)
        call.node = call.node.clone()
        call.node.op = call.op
    if not (isinstance(call.op, _READS_SPARSE) or reads_sparse(call.op)):
        call.inputs = [dense(value) for value in call.inputs]
    if call.rng is None and all(type(value) is Fixed for value in call.inputs):
        return _of_constants(call)
    return _of_draws(call)


def _has_failed(value: Value) -> bool:
    return type(value) is Fixed and value.failed


def _of_constants(call: OpCall) -> list[Value]:
    if any(map(_has_failed, call.inputs)) and not is_batch_op(call.op):
        alone = replace(call, size=1, reasons={})
        return [_shared(value, call.size) for value in _of_draws(alone)]
    if _needs_rule(call):
        outputs = _of_draws(call)
    else:
        outputs = [Fixed(out) for out in perform(call, [value.value for value in call.inputs])]
    if any(map(_is_constant_with_nan, outputs)) and not any(
        map(_is_constant_with_nan, call.inputs)
    ):
        return [Fixed(x.value, failed=True) if _is_constant_with_nan(x) else x for x in outputs]
    return outputs


def _is_constant_with_nan(value: Value) -> bool:
    is_array = type(value) is Fixed and isinstance(value.value, np.ndarray | np.generic)
    return is_array and has_nan(value.value)


def _shared(value: Value, size: int) -> Value:
    """The result of one draw, for every draw."""
    if isinstance(value, np.ndarray):
        return Fixed(value[0, ...], failed=has_nan(value))
    return value if value is None else take(value, np.zeros(size, int))


def _of_draws(call: OpCall) -> list[Value]:
    # Only the rules for draws know which results a failure spoils.
    call.inputs = [spread(leading(x), call.size) if _has_failed(x) else x for x in call.inputs]
    normals = call.rng if isinstance(call.rng, Normals) else None
    start = normals.used if normals else 0
    if not (any(type(value) is Ragged for value in call.inputs) or (normals and normals.only_seed)):
        try:
            return _together(call)
        except Unbatchable:
            pass
    return _one_at_a_time(call, normals.by_draw(start) if normals else [call.rng] * call.size)


def run_nested(
    program: Program, inputs: Sequence[Value], outer: OpCall, rows: np.ndarray | None = None
) -> list[Value]:
    """Run a program inside a step, on its stream, for all of its draws or those at `rows`."""
    size = outer.size if rows is None else len(rows)
    slots: dict[int, Value] = program.constants | dict(zip(program.inputs, inputs, strict=True))
    for step, wanted, spent in program.schedule:
        values = [slots[slot] for slot in step.inputs]
        rng = outer.rng if step.stream else None
        call = OpCall(step.op, step.node, values, size, rng, wanted, step.memo, outer.swap)
        slots.update(zip(step.outputs, evaluate(call), strict=True))
        for slot in spent:
            del slots[slot]
        pass_up(call, outer, rows)
    return [slots[slot] for slot in program.outputs]


def pass_up(inner: OpCall, outer: OpCall, rows: np.ndarray | None) -> None:
    """Carry what happened in `inner` to `outer`, where its draws stand at `rows`."""
    outer.looped |= inner.looped
    for reason, mask in inner.reasons.items():
        outer.fail_rows(mask if rows is None else rows[mask], reason)


def _needs_rule(call: OpCall) -> bool:
    """Whether the Op has a rule even for inputs that are the same in every draw."""
    return (
        call.rng is not None
        or isinstance(call.op, _RULED_WHEN_FIXED)
        or call.node.op is None
        or is_batch_op(call.op)
    )


def _together(call: OpCall) -> list[Value]:
    own = is_batch_op(call.op)
    outputs = _perform_batch(call) if own else batch_rule(call.op, call)
    return [
        spread(conform(value, declared.type.dtype), call.size)
        if isinstance(value, np.ndarray)
        else value
        for value, declared in zip(outputs, call.node.outputs, strict=True)
    ]


def _perform_batch(call: OpCall) -> list[Value]:
    batched = [not isinstance(value, Fixed) for value in call.inputs]
    inputs = [value.value if isinstance(value, Fixed) else value for value in call.inputs]
    size = call.size if any(batched) or call.rng is not None else 1
    room = {"into": call.into} if call.into and size == call.size else {}
    if not isinstance(call.rng, Normals):
        results = call.op.perform_batch(
            call.node, inputs, batched, size, call.rng, list(call.wanted), **room
        )
    elif isinstance(call.op, MapsNormals):
        results = call.op.map_normals(inputs, batched, size, call.rng)
    else:
        raise Unbatchable
    count = len(call.node.outputs)
    for mask, text in results[count] if len(results) > count else ():
        call.fail(np.asarray(mask), Reason(text, FailureKind.DECLARED))
    return [
        value[np.zeros(call.size, int)] if size < call.size and sparse.issparse(value) else value
        for value in results[:count]
    ]


def _one_at_a_time(call: OpCall, generators: Sequence[Any]) -> list[Value]:
    call.looped = True
    varying = [not isinstance(value, Fixed) for value in call.inputs]
    columns = [split(value, call.size) for value in call.inputs]
    failed = [None] * len(call.node.outputs)
    results = []
    for row, call.rng in enumerate(generators):
        stop_if_abandoned()
        results.append(_one_draw(call, row, [column[row] for column in columns], varying) or failed)
    outputs: list[Value] = []
    for declared, draws in zip(call.node.outputs, zip(*results, strict=True), strict=True):
        if isinstance(declared.type, RandomType):
            outputs.append(Fixed(None))
            continue
        shape = getattr(declared.type, "shape", None)
        if _shape_may_vary(call) and None in (shape or ()) and any(x is None for x in draws):
            outputs.append(Ragged(list(draws)))  # A failed draw's shape is unknown too.
            continue
        value = stack(list(draws), shape)
        outputs.append(value if isinstance(value, Ragged) else conform(value, declared.type.dtype))
    return outputs


def _shape_may_vary(call: OpCall) -> bool:
    """Whether values, such as those of a mask or a length, may decide the shape of the result."""
    return isinstance(call.op, SHAPED_BY_VALUES) or any(
        isinstance(value, Ragged)
        or (not isinstance(value, Fixed) and is_discrete(getattr(declared.type, "dtype", "")))
        for value, declared in zip(call.inputs, call.node.inputs, strict=False)
    )


def _one_draw(call: OpCall, row: int, values: list[Any], varying: list[bool]) -> list[Any] | None:
    """The outputs of one draw, or None if it failed."""
    inputs: list[Value] = []
    for value, varies, declared in zip(values, varying, call.node.inputs, strict=True):
        if varies and value is None:
            return None
        if not (varies and isinstance(value, np.ndarray)):
            inputs.append(Fixed(value))
        elif has_nan(value):
            inputs.append(value[None])
        else:
            inputs.append(Fixed(conform(value, declared.type.dtype)))
    clean = all(isinstance(value, Fixed) for value in inputs)
    try:
        # Only a rule knows which outputs a NaN spoils, and which parameters are valid.
        if not clean or _needs_rule(call):
            alone = replace(call, inputs=inputs, size=1, into=None, reasons={})
            try:
                outputs = _together(alone)
            except Unbatchable:
                pass
            else:
                pass_up(alone, call, np.array([row]))
                return [None if out is None else split(out, 1)[0] for out in outputs]
        return perform(call, [value.value for value in inputs]) if clean else None
    except BUGS:
        raise
    except Exception as error:
        headline = str(error).partition("\n")[0]
        call.fail_rows(row, Reason(f"{type(error).__name__}: {headline}"))
        return None
