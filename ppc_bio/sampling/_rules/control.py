"""Loops, branches and assertions."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from pytensor.conditional.op import IfElse
from pytensor.graph.basic import Apply
from pytensor.raise_op import CheckAndRaise
from pytensor.scan.op import Scan

from .._call import OpCall, Reason, Unbatchable, batch_rule
from .._evaluation import run_nested
from .._lowering import Lowering, lower_graph, lower_node
from .._normals import Normals
from .._program import Nested, Program, written
from .._stopping import stop_if_abandoned
from .._values import (
    Fixed,
    Ragged,
    Value,
    blank,
    dense,
    failed_draws,
    leading,
    pad_after_draws,
    spread,
    stack,
)


@batch_rule.register(CheckAndRaise)
def _check(op: CheckAndRaise, call: OpCall) -> list[Value]:
    value, *conditions = call.inputs
    holds = np.stack([spread(leading(condition), call.size) for condition in conditions])
    broken, unknown = (holds == 0).any(axis=0), np.isnan(holds).any(axis=0)
    if not (broken.any() or unknown.any()):
        # A value that another batch may fail must not pass for a constant.
        return [value if all(isinstance(x, Fixed) for x in conditions) else leading(value)]
    call.fail(broken, Reason(f"check failed: {op.msg}"))
    # A value that has failed in part keeps its other elements.
    if (partly := failed_draws(value)) is not None:
        unknown &= ~partly
    return [blank(leading(value), broken | unknown)]


@batch_rule.register(IfElse)
def _if_else(op: IfElse, call: OpCall) -> list[Value]:
    condition, *branches = call.inputs
    chosen, otherwise = branches[: op.n_outs], branches[op.n_outs :]
    if isinstance(condition, Fixed):
        return chosen if condition.value else otherwise
    outputs = []
    for first, second in zip(map(leading, chosen), map(leading, otherwise), strict=True):
        if first.shape[1:] != second.shape[1:]:
            raise Unbatchable
        picked = np.where(pad_after_draws(condition, first.ndim), first, second)
        outputs.append(blank(picked, np.isnan(condition)))
    return outputs


@dataclass(frozen=True, eq=False)
class _Loop(Nested):
    """A `Scan`, with what every iteration shares split off to be computed once."""

    shared: Program
    iteration: Program


@lower_node.register(Scan)
def _lower_scan(op: Scan, node: Apply, inputs: list[int], lowering: Lowering) -> list[int]:
    if op.info.n_mit_mot:  # only gradients have these
        return lowering.emit(op, node, inputs)
    body = lower_graph(op.inner_inputs, op.inner_outputs, lowering.owner)
    changing = len(body.inputs) - op.info.n_non_seqs
    invariant = {*body.inputs[changing:], *body.constants}
    for step in body.steps:
        if step.stream is None and invariant.issuperset(step.inputs):
            invariant |= written([step])
    rest = body.computing(body.outputs, known=invariant)
    once = body.computing(rest.inputs, known=body.inputs)
    shared = Program(once.steps, once.constants, body.inputs[changing:], rest.inputs)
    iteration = Program(
        rest.steps, rest.constants, body.inputs[:changing] + rest.inputs, body.outputs
    )
    return lowering.emit(_Loop(body, shared, iteration), node, inputs)


def _is_generator(value: Value) -> bool:
    return isinstance(value, Fixed) and value.value is None


def _at(value: Value, time: int) -> Value:
    return Fixed(value.value[time, ...]) if isinstance(value, Fixed) else value[:, time]


@batch_rule.register(_Loop)
def _scan(op: _Loop, call: OpCall) -> list[Value]:
    info = call.node.op.info
    taps = info.mit_sot_in_slices + info.sit_sot_in_slices
    counts = [1, info.n_seqs, len(taps), info.n_untraced_sit_sot, info.n_nit_sot, info.n_non_seqs]
    remaining = iter(call.inputs)
    [steps], sequences, starts, carried, _, others = (
        [next(remaining) for _ in range(count)] for count in counts
    )
    steps = int(call.fixed(steps))
    if info.as_while and call.size > 1 and not all(map(_is_generator, carried)):
        raise Unbatchable  # such a state keeps no history to go back to
    if info.as_while and isinstance(call.rng, Normals):
        raise Unbatchable  # it takes an unknown number of them
    shared = run_nested(op.shared, others, call)
    histories = [
        [_at(start, time) for time in range(-min(lags))]
        for start, lags in zip(starts, taps, strict=True)
    ] + [[] for _ in range(info.n_nit_sot)]
    # The iterations that each draw leaves out, when the loop has a stopping condition.
    skipped = np.full(call.size, -1)
    unknown = np.zeros(call.size, bool)
    for time in range(steps):
        stop_if_abandoned()
        past = [
            history[lag] for history, lags in zip(histories, taps, strict=False) for lag in lags
        ]
        now = [_at(sequence, time) for sequence in sequences]
        outputs = deque(map(dense, run_nested(op.iteration, now + past + carried + shared, call)))
        if any(isinstance(output, Ragged) for output in outputs):
            raise Unbatchable
        for history in histories:
            history.append(outputs.popleft())
        carried = [outputs.popleft() for _ in carried]
        if info.as_while:
            stop = spread(leading(outputs.pop()), call.size)
            unknown |= np.isnan(stop) & (skipped < 0)
            skipped[(stop != 0) & (skipped < 0)] = steps - time - 1
            if (skipped >= 0).all():
                break
    traces: list[Value] = [
        _trace(history, declared, call.size)
        for history, declared in zip(histories, call.node.outputs, strict=False)
    ]
    if info.as_while:
        call.looped = True
        extra = np.maximum(skipped, 0) - max(skipped.min(), 0)
        traces = [_cut(trace, extra, unknown) for trace in traces]
    elif call.rng is None and all(isinstance(value, Fixed) for value in call.inputs):
        traces = [Fixed(trace[0]) for trace in traces]
    return traces + carried


def _trace(history: list[Value], declared: Any, size: int) -> np.ndarray:
    if not history:
        return np.empty((size, 0, *(n or 0 for n in declared.type.shape[1:])), declared.type.dtype)
    # Time first makes each iteration one contiguous copy.
    return np.stack([spread(leading(value), size) for value in history]).swapaxes(0, 1)


def _cut(trace: np.ndarray, extra: np.ndarray, unknown: np.ndarray) -> Value:
    """Drop the iterations that ran only because other draws had not yet stopped."""
    draws = [
        None if failed else draw[: len(draw) - surplus]
        for draw, surplus, failed in zip(trace, extra, unknown, strict=True)
    ]
    return Ragged(draws) if unknown.any() else stack(draws)
