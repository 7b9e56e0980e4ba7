"""Where a run's draws come from: a model, a DataTree, or a DataTree audited against its model."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import xarray as xr

from .._contract import Batch
from .._internals import BaseModel
from ..blocks import Schema
from ..diagnostics._hidden_failures import with_failures_exposed, with_nan_listed
from ..diagnostics._mixing import Mixing
from ..diagnostics.time import with_dependence
from ..sampling import Sampler
from . import _audit
from ._origin import Origin
from ._solves import dependents
from ._stored import StoredDraws
from .record import Doubt, index_labels
from .verification import Dependents

AUDITED_DRAWS = 16
# Replays take streams that no batch of draws uses.
REPLAY_STREAMS = 2**40

# A batch grows only while it stays under one part in this many of the draws before it.
_EARLIER_BATCHES = 16

type SamplerFactory = Callable[..., Sampler]


@dataclass(frozen=True, kw_only=True)
class DrawSource:
    """`batch(index, size)` gives a batch of the `size` draws, which came in `chains`.

    `foreign` draws come from another sampler. A `sampler` can repeat draws, and `dependents` are
    then the variables that follow from each solve. `doubts` came with the draws. Where stored
    draws are run through another model, `drawn_anew` names the random variables not held.
    With a sampler, `batch` also takes the `into` and `without` of its `draw`.
    A posterior has its `mixing`, and says what a new scenario has `changed`.
    """

    schema: Schema
    size: int
    chains: int = 1
    batch_size: int
    late_batch_size: int = 0
    batch: Callable[..., Batch]
    observed_data: xr.Dataset
    origin: Origin
    foreign: bool = False
    sampler: Sampler | None = None
    dependents: Mapping[str, Dependents] = field(default_factory=dict)
    doubts: list[Doubt] = field(default_factory=list)
    drawn_anew: list[str] | None = None
    mixing: Mixing | None = None
    changed: list[str] = field(default_factory=list)

    @property
    def audited(self) -> bool:
        """Whether every failure is known, and none can pass for a number."""
        return self.sampler is not None or not self.foreign

    @property
    def optional(self) -> frozenset[str]:
        """The records that a batch can be asked to do without."""
        return self.sampler.optional if self.sampler else frozenset()

    def spans(self, start: int) -> Iterator[tuple[int, int]]:
        """The first draw and the size of each batch from draw `start` on."""
        while start < self.size:
            grown = min(self.late_batch_size, start // _EARLIER_BATCHES) // self.batch_size
            size = min(max(1, grown) * self.batch_size, self.size - start)
            yield start, size
            start += size

    def batched_like(self, other: "DrawSource") -> "DrawSource":
        """The random numbers follow the batches' sizes, so those must not follow the checks."""
        return replace(self, batch_size=other.batch_size, late_batch_size=other.late_batch_size)


def from_model(model: BaseModel, sampler_for: SamplerFactory, draws: int, seed: int) -> DrawSource:
    sampler = sampler_for(model)
    if not sampler.variables:
        raise ValueError("The model has no variables to draw. Define them inside `with model:`.")
    return DrawSource(
        schema=schema_of(sampler),
        size=draws,
        batch_size=sampler.batch_size,
        late_batch_size=sampler.late_batch_size,
        batch=partial(sampler.draw, seed),
        observed_data=sampler.observed_data,
        origin=Origin(seed, sampler.potentials),
        sampler=sampler,
        dependents=dependents(model, honoured(sampler.potentials)),
    )


def from_stored(stored: StoredDraws) -> DrawSource:
    screened = with_nan_listed if stored.origin else with_failures_exposed
    origin = stored.origin or Origin()
    return DrawSource(
        schema=with_dependence(stored.schema, origin.random),
        size=stored.size,
        chains=stored.chains,
        batch_size=stored.batch_size,
        batch=lambda index, size: screened(stored.schema, stored.batch(index, size)),
        observed_data=stored.observed_data,
        origin=origin,
        foreign=stored.origin is None,
        doubts=stored.doubts,
        changed=stored.changed,
    )


def audited(
    stored: StoredDraws, model: BaseModel, sampler_for: SamplerFactory, seed: int
) -> DrawSource:
    """Existing draws, with everything that follows from their random variables computed again."""
    source = from_stored(stored)
    if not source.foreign:
        chosen = honoured(source.origin.potentials)
        sampler_for = partial(sampler_for, potentials=chosen or "ignore")
    names = _audit.auditable(sampler_for(model).variables, stored.schema.variables)
    sampler = sampler_for(model, names)
    if source.foreign:
        _audit.refuse_stock_problems(sampler.stock_problems())
    schema = schema_of(sampler)
    _audit.require_same_labels(schema, stored.schema)

    def replayed(index: int, size: int, **options: Any) -> Batch:
        given = stored.batch(index, size)
        again = sampler.replay(given.values, size, seed, REPLAY_STREAMS + index, **options)
        return replace(again, failures=given.failures + again.failures)

    few = min(AUDITED_DRAWS, stored.size)
    _audit.require_same_model(stored.batch(0, few), replayed(0, few))
    return replace(
        source,
        schema=schema,
        batch=replayed,
        origin=replace(source.origin, potentials=sampler.potentials, model_is_claimed=True),
        sampler=sampler,
        dependents=dependents(model, honoured(sampler.potentials)),
    )


def schema_of(sampler: Sampler) -> Schema:
    coords = index_labels([sampler.constant_data]) | sampler.coords
    booleans = frozenset(name for name, dtype in sampler.dtypes.items() if dtype == "bool")
    return Schema(sampler.variables, coords, sampler.constant_data, booleans)


def honoured(potentials: Mapping[str, str]) -> list[str]:
    return [name for name, choice in potentials.items() if choice == "prior"]
