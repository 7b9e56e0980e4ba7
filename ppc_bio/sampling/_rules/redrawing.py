"""Redrawing just the parts of a variable that fall outside an allowed region."""

from dataclasses import dataclass, replace

import numpy as np

from ..._arrays import per_draw_any
from .._call import FailureKind, OpCall, Reason, batch_rule
from .._evaluation import run_nested
from .._normals import Normals, from_seeds
from .._program import Nested
from .._stopping import stop_if_abandoned
from .._values import Fixed, Value, blank, leading, spread, take

_ROUND_ELEMENTS = 1 << 19
_HOPELESS_RATE = 1e-5
# Slack for bad luck before a rate is called hopeless, in successes.
_SLACK_SUCCESSES = 10


@dataclass(frozen=True, eq=False)
class Redraw(Nested):
    """`body` gives a candidate, and a mask over its leading axes of the parts that may stay.

    A part fails its draw after `attempts` tries. Without that limit, a hopeless rate raises
    ValueError with the message `hopeless`.
    """

    attempts: int | None = None
    hopeless: str = ""
    batch_limit = 4000


def _candidates(op: Redraw, call: OpCall, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    outputs = run_nested(op.body, [take(value, rows) for value in call.inputs], call, rows)
    value, allowed = (spread(leading(output), len(rows)) for output in outputs)
    # NaN counts as allowed: a failed candidate is reported, never replaced.
    return value, allowed != 0


@batch_rule.register(Redraw)
def _redraw(op: Redraw, call: OpCall) -> list[Value]:
    mapped = isinstance(call.rng, Normals)
    start = call.rng.used if mapped else 0
    value, done = _candidates(op, call, np.arange(call.size))
    value = value.copy()
    if mapped:
        # The first try has normals of its own. One more seeds the later tries.
        width, seeds = call.rng.used - start, call.rng.seeds(call.size)
    attempts, proposals, successes = 1, call.size, done.sum(axis=0)
    while len(rows := np.flatnonzero(per_draw_any(~done))):
        stop_if_abandoned()
        if op.attempts is not None and attempts >= op.attempts:
            call.fail(
                ~done, Reason(f"truncation did not end in {attempts} tries", FailureKind.CHANCE)
            )
            value = blank(value, ~done)
            break
        if op.attempts is None and proposals * _HOPELESS_RATE > successes.min() + _SLACK_SUCCESSES:
            raise ValueError(op.hopeless.format(accepted=successes.min(), proposals=proposals))
        # As rows finish, those left get more tries in each round.
        tries = max(1, min(attempts, _ROUND_ELEMENTS // value[rows].size))
        again = call
        if mapped:
            tries = min(tries, (op.attempts or attempts + tries) - attempts)
            numbers = np.tile(attempts + np.arange(tries), len(rows))
            again = replace(call, rng=from_seeds(seeds[rows].repeat(tries), numbers, width))
        fresh, allowed = _candidates(op, again, rows.repeat(tries))
        attempts, proposals = attempts + tries, proposals + len(fresh)
        successes = successes + allowed.sum(axis=0)
        fresh, allowed = (x.reshape(len(rows), tries, *x.shape[1:]) for x in (fresh, allowed))
        core = (..., *(None,) * (fresh.ndim - allowed.ndim))
        first = allowed.argmax(axis=1, keepdims=True)
        value = value.astype(np.result_type(value, fresh), copy=False)
        chosen = np.take_along_axis(fresh, first[core], axis=1)[:, 0]
        value[rows] = np.where(done[rows][core], value[rows], chosen)
        done[rows] |= allowed.any(axis=1)
    return [value, *[Fixed(None)] * (len(call.node.outputs) - 1)]
