"""One Op applied to one batch: what a rule receives, and how it reports failure."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from pytensor.graph.basic import Apply

from .._arrays import per_draw_any
from ._values import Fixed, Value, spread


class FailureKind(Enum):
    """How a failure came about, which decides where it is reported."""

    OWN = auto()
    CHANCE = auto()  # the parameters were valid, so a value drawn elsewhere stands
    INHERITED = auto()  # a NaN came in: reported only if nothing upstream accounts for it
    DECLARED = auto()  # by an Op's `perform_batch`


class Reason(NamedTuple):
    text: str
    cause: FailureKind = FailureKind.OWN


OVERFLOW = Reason("count overflow")


class Unbatchable(Exception):
    """A rule cannot treat these inputs as a batch, so the draws are taken one at a time."""


@dataclass(slots=True)
class OpCall:
    """`node` gives the declared types. `memo` lasts from one batch to the next.

    The run has made `earlier` draws before this batch.
    """

    op: Any
    node: Apply
    inputs: list[Value]
    size: int
    rng: Any
    wanted: tuple[bool, ...]
    memo: dict[str, Any]
    swap: Callable[[Any], Any] | None = None
    into: list[np.ndarray | None] | None = None
    reasons: dict[Reason, np.ndarray] = field(default_factory=dict)
    looped: bool = False
    earlier: int = 0

    @property
    def dtype(self) -> str:
        return self.node.outputs[-1].type.dtype

    def fail(self, mask: np.ndarray, reason: Reason) -> None:
        """Note why the draws with any true element in `mask` hold NaN."""
        if mask.any():
            self.reasons[reason] = self.reasons.get(reason, False) | spread(
                per_draw_any(mask), self.size
            )

    def fail_rows(self, rows: Any, reason: Reason) -> None:
        mask = np.zeros(self.size, bool)
        mask[rows] = True
        self.fail(mask, reason)

    def fixed(self, value: Value) -> Any:
        """An input that must be the same in every draw, such as a shape."""
        if not isinstance(value, Fixed):
            raise Unbatchable
        return value.value

    def derived[T](self, source: Any, compute: Callable[[], T]) -> T:
        """Something costly that depends only on a fixed input, such as its Cholesky factor.

        It is kept for as long as `source` is the same array, or equal bytes.
        """
        known = self.memo.get("derived")
        if known is None or not (
            known[0] == source if type(source) is bytes else known[0] is source
        ):
            known = self.memo["derived"] = (source, compute())
        return known[1]


@singledispatch
def batch_rule(op: Any, call: OpCall) -> list[Value]:
    """Evaluate an Op on a whole batch. An output with a first axis of one is broadcast."""
    raise Unbatchable
