"""What a PyTensor Op offers in order to be computed for a whole batch of draws at once.

The protocols are structural: an Op has the members, and inherits from none of these classes.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol, TypeGuard, runtime_checkable


@runtime_checkable
class BatchOp(Protocol):
    """An Op that computes a batch of draws in one call."""

    def perform_batch(
        self,
        node: Any,
        inputs: Sequence[Any],
        batched: Sequence[bool],
        size: int,
        rng: Any,
        wanted: Sequence[bool],
    ) -> list[Any]:
        """Each `wanted` output with a leading axis of `size` draws. The others may be None.

        `inputs[i]` has that axis where `batched[i]` is true. Generator inputs are None, and `rng`
        is the stream to use. NaN marks a failed draw, in and out. A vector output may be a
        `scipy.sparse.csr_array` with a row for each draw. The Op may append a list of
        `(mask over draws, reason)` for failures of its own.
        """


class NormalSource(Protocol):
    """The normals that belong to an Op. Each request takes the next of each draw's."""

    def standard_normal(self, shape: tuple[int, ...]) -> Any:
        """An array whose first axis is the draws."""

    def seeds(self, size: int) -> Any:
        """A 64-bit seed for each draw, made of one normal."""


@runtime_checkable
class MapsNormals(Protocol):
    """A random batch Op that is also a map from standard normals. Any other takes a seed."""

    def map_normals(
        self, inputs: Sequence[Any], batched: Sequence[bool], size: int, normals: NormalSource
    ) -> list[Any]:
        """What `perform_batch` gives, with `normals` as the only randomness.

        The shapes asked for may not depend on values, nor one draw on the normals of another.
        """


@runtime_checkable
class ReadsSparse(Protocol):
    """A batch Op that, if `accepts_sparse`, gets sparse inputs as they are."""

    accepts_sparse: bool


@runtime_checkable
class WritesInPlace(Protocol):
    """A batch Op that, if `accepts_into`, may get `into=`: memory or None for each output."""

    accepts_into: bool


@runtime_checkable
class KeepsRecords(Protocol):
    """A batch Op whose `records`, the positions of some outputs, only describe its other results.

    It takes no random numbers, and no result depends on which are wanted. NaN in a record fails no
    draw. `briefly` gives an Op whose wanted records may lack last rows that describe unwanted ones.
    """

    records: Sequence[int]

    def briefly(self) -> Any:
        """That Op."""


@runtime_checkable
class LimitsBatch(Protocol):
    """An Op that is best given at most `batch_limit` draws at a time."""

    batch_limit: int


@cache
def _has_batches(kind: type) -> bool:
    return issubclass(kind, BatchOp)


def is_batch_op(op: object) -> TypeGuard[BatchOp]:
    # Asked at every step of every batch. So the answer is kept for each class.
    return _has_batches(type(op))  # type: ignore[arg-type]


def records_of(op: object) -> Sequence[int]:
    return op.records if is_batch_op(op) and isinstance(op, KeepsRecords) else ()


def reads_sparse(op: object) -> bool:
    return is_batch_op(op) and isinstance(op, ReadsSparse) and op.accepts_sparse


def writes_in_place(op: object) -> bool:
    return is_batch_op(op) and isinstance(op, WritesInPlace) and op.accepts_into
