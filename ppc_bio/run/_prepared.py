"""Checks and their source of draws, prepared once and then run on any number of batches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from .._arrays import dense
from .._contract import Batch, Dependence, Values
from .._internals import BaseModel
from ..blocks import Draws, OdeBlock, Schema, StockOdeBlock
from ..blocks._declare import declare
from ..blocks._explained import UnrecordedVariancesError
from ..blocks.ode import solves_with_status
from ..diagnostics import CheckSet, Plausible
from ..diagnostics._variance import VarianceSums
from ._batches import picked
from ._needs import read_by_checks
from ._observations import with_observations_described
from ._sources import REPLAY_STREAMS, DrawSource, honoured
from ._variance_parts import with_variance_parts
from .record import Verification
from .verification import SecondOpinion, Verified, Verifier

PROBE_DRAWS = 4
# Past this many values in a draw, one is tried alone, unless a function might mix several.
HUGE_DRAW = 10_000_000
# Each thread holds a draw, so unless `cores=` says otherwise there are no more than this allows.
MOST_VALUES_AT_ONCE = 250_000_000


def values_in_draw(schema: Schema) -> int:
    return sum(prod(info.shape) for info in schema.variables.values())


@dataclass(frozen=True)
class PreparedChecks:
    """The checks were bound on the `sample`, the first few draws of the source."""

    source: DrawSource
    check_set: CheckSet
    sample: Draws
    seed: int

    @classmethod
    def of_source(
        cls,
        source: DrawSource,
        checks: Sequence[Plausible],
        structure: Mapping[str, Any] | None,
        seed: int,
    ) -> "PreparedChecks":
        schema = declare(source.schema, structure) if structure else source.schema
        alone = values_in_draw(schema) > HUGE_DRAW and not any(
            callable(check.quantity) for check in checks
        )
        sample = Draws(schema, source.batch(0, 1 if alone else min(PROBE_DRAWS, source.size)))
        return cls(source, CheckSet(checks, sample, source.audited), sample, seed)

    @classmethod
    def of_model(
        cls,
        model: BaseModel,
        source_of: Callable[[BaseModel], DrawSource],
        checks: Sequence[Plausible],
        structure: Mapping[str, Any] | None,
        seed: int,
        replayed: bool = False,
    ) -> "PreparedChecks":
        """With the further solves and records that checks need. `replayed` draws exist already."""
        plain = source_of(model)
        while True:
            try:
                return cls._of_model(model, plain, source_of, checks, structure, seed, replayed)
            except UnrecordedVariancesError as lacking:
                potentials = honoured(plain.origin.potentials)
                model = with_variance_parts(model, lacking.variable, potentials)
                plain = source_of(model).batched_like(plain)

    @classmethod
    def _of_model(
        cls,
        model: BaseModel,
        plain: DrawSource,
        source_of: Callable[[BaseModel], DrawSource],
        checks: Sequence[Plausible],
        structure: Mapping[str, Any] | None,
        seed: int,
        replayed: bool,
    ) -> "PreparedChecks":
        dependence: Mapping[str, Dependence] = {}

        def prepared(source: DrawSource) -> PreparedChecks:
            schema = replace(source.schema, dependence=dict(dependence))
            schema = with_observations_described(schema, model, source.observed_data)
            source = replace(source, schema=schema).batched_like(plain)
            return cls.of_source(source, checks, structure, seed)

        if not any(isinstance(block, OdeBlock | StockOdeBlock) for block in plain.schema.blocks):
            return prepared(plain)
        from ..ode import ExtraSolves  # slow to load

        extra = ExtraSolves(model, plain.schema, replayed)
        extra.examine(plain.schema.resolve(c.name) for c in checks if not callable(c.quantity))
        dependence = extra.dependence
        first = prepared(plain)
        answering = extra.answering(r for check in first.check_set.checks for r in check.requests)
        if answering is not model:
            return prepared(source_of(answering))
        # A Deterministic that a function reads may have turned out to exist only at the outputs.
        return first if first.source.schema.dependence == extra.dependence else prepared(plain)

    def unread(self) -> frozenset[str]:
        """The source's optional records that no check and no failure needs."""
        optional = self.source.optional
        return optional and optional - read_by_checks(self.check_set, self.sample)

    def verified(self, draws: Draws, start: int) -> Verified:
        """The draws from number `start` on, with those that are suspect solved again.

        Their records are changed in place, so the `draws` given must not be used again.
        """
        if (sampler := self.source.sampler) is None or not solves_with_status(draws.schema):
            return Verified(draws, Verification(), np.zeros(draws.size, bool))
        from ..ode.second_opinion import closely_reviewed, reviewed, tighter

        swaps = (tighter, reviewed, closely_reviewed)
        tight, review, close = (partial(self._replay, start, swap=swap) for swap in swaps)
        check_set, dependents = self.check_set, self.source.dependents
        opinion = SecondOpinion(check_set, dependents, review, close, tight)
        verifier = Verifier(check_set, dependents, tight, opinion, self.whole, sampler.optional)
        return verifier(draws, start)

    def whole(self, draws: Draws, at: np.ndarray, tightened: np.ndarray | None = None) -> Draws:
        """The draws `at` some positions with every record, which may take their solves again.

        `tightened` marks all those whose tighter solve counts.
        """
        few, optional = picked(draws.batch, at), self.source.optional
        if optional <= few.values.keys():
            return Draws(draws.schema, few)
        from ..ode.second_opinion import tighter

        tight = np.zeros(len(at), bool) if tightened is None else tightened[at]
        records: dict[str, np.ndarray] = {}
        for swap, own in ((None, np.flatnonzero(~tight)), (tighter, np.flatnonzero(tight))):
            if not len(own):
                continue
            again = self._replay(0, picked(few, own).values, len(own), swap=swap, names=optional)
            for name, values in again.values.items():
                room = np.empty((len(at), *values.shape[1:]), values.dtype)
                records.setdefault(name, room)[own] = values
        found = {**few.values, **records}
        values = {name: found[name] for name in self.sample.batch.values}
        return Draws(draws.schema, replace(few, values=values))

    def variances(self, draws: Draws, start: int, noisy: Sequence[str]) -> dict[str, VarianceSums]:
        """For each noisy variable, from its mean if that is known, and else from a second draw."""
        sampler = self.source.sampler
        if sampler is None or sampler.rejects or not noisy:
            return {}
        given = {name: draws.raw(name) for name in draws.batch.values.keys() - noisy}
        sums = {}
        for name in noisy:
            if (means := sampler.mean_given(name, given, draws.size)) is not None:
                sums[name] = VarianceSums.about(draws.dense(name), means)
        if rest := [name for name in noisy if name not in sums]:
            again = self._replay(start, given, draws.size, names=rest, reuse=True).values
            sums |= {name: VarianceSums.of(draws.dense(name), dense(again[name])) for name in rest}
        return {name: sums[name] for name in noisy}

    def _replay(self, start: int, given: Mapping[str, Values], size: int, **options: Any) -> Batch:
        assert self.source.sampler is not None
        stream = 2 * REPLAY_STREAMS + start
        return self.source.sampler.replay(given, size, self.seed, stream, **options)
