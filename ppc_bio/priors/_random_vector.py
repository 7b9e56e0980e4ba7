"""Random vectors that one Numba kernel draws, under each of PyMC's back ends."""

import inspect
import math
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pytensor.graph import Apply
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import BernoulliRV
from pytensor.tensor.random.op import RandomVariable

from .._internals import resolve_shapes
from ._batch_ops import DrawsBatches, as_rows


class Rows(NamedTuple):
    """The draws and the leading dimensions, and parameters whose rows repeat to cover those."""

    shape: tuple[int, ...]
    parameters: list[np.ndarray]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class RandomVector(DrawsBatches, RandomVariable):
    """Subclasses give `draw_one(rng, *parameters)`, a Numba function that returns one vector."""

    draw_one: Callable[..., np.ndarray]

    def rows_of(self, inputs: list, batched: list[bool], size: int) -> "Rows":
        """A batch in which each draw may have several vectors, along the leading dimensions."""
        leading = () if inputs[1] is None else tuple(map(int, inputs[1]))
        parameters = []
        for value, varies, core in zip(inputs[2:], batched[2:], self.ndims_params, strict=True):
            value = value if varies else np.asarray(value)[None]
            same = value.size == math.prod(value.shape[value.ndim - core :]) and not varies
            outer = (1,) * (value.ndim - core) if same else (len(value), *leading)
            parameters.append(np.require(as_rows(value, outer, core), None, ["C", "W"]))
        return Rows((size, *leading), parameters)

    def rng_fn(self, rng: np.random.Generator, *arguments: Any) -> np.ndarray:
        *parameters, size = arguments
        cores = [
            p.shape[p.ndim - ndim :] for p, ndim in zip(parameters, self.ndims_params, strict=True)
        ]
        batches = [p.shape[: p.ndim - len(core)] for p, core in zip(parameters, cores, strict=True)]
        batch = np.broadcast_shapes(*batches) if size is None else size
        spread = [
            np.broadcast_to(p, batch + core) for p, core in zip(parameters, cores, strict=True)
        ]
        rows = [self.draw_one(rng, *(p[at].copy() for p in spread)) for at in np.ndindex(batch)]
        return np.reshape(rows, (*batch, *rows[0].shape))


class BinaryVectorRV(RandomVector, BernoulliRV):
    """Derives from Bernoulli because that is how `pm.sample` recognises a vector of 0 and 1."""

    __call__ = RandomVariable.__call__


def _kernel_and_version(op: RandomVector, node: Apply) -> tuple[Callable[..., np.ndarray], int]:
    # PyTensor's cache knows the kernel only by this number.
    folder = Path(inspect.getfile(RandomVector)).parent
    return op.draw_one, zlib.crc32(b"".join(map(Path.read_bytes, sorted(folder.glob("*.py")))))


# PyTensor's Numba back end cannot load without a folder for its cache, and `check` does not use it.
with suppress(OSError):
    from .._internals import numba_core_rv_funcify

    numba_core_rv_funcify.register(RandomVector, _kernel_and_version)


def shape_of_draw(rv: TensorVariable) -> tuple[TensorVariable, ...]:
    """The shape of a random vector, without drawing it."""
    return resolve_shapes(tuple(rv.shape))
