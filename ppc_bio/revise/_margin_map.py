"""From rows of standard normals to the margins of every row of the checks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._bambi import BambiModel, as_pymc
from .._internals import BaseModel
from ..blocks import Draws
from ..blocks.ode import solves_with_status
from ..diagnostics import Margins, Plausible
from ..diagnostics._checks import row_labels
from ..run import _sources
from ..run._check import as_checks, require_free_names
from ..run._holding import definitions
from ..run._needs import names_read
from ..run._origin import Definition
from ..run._prepared import PROBE_DRAWS, PreparedChecks
from ..run._solves import accelerated
from ..run.record import Verification
from ..sampling import Potentials, PreparedPrior
from ..sampling._hyperparameters import Free, Key


class Requirement(NamedTuple):
    """One row of the checks, under the label that a report gives it. `check` is number `number`."""

    label: str
    check: Plausible
    number: int


MOST_DIMENSIONS = 10_000_000


@dataclass(frozen=True)
class MarginMap:
    """Checks bound to a prepared prior. Threads can share it, and cloudpickle can send it."""

    prepared: PreparedChecks
    definitions: dict[str, Definition]
    unread: frozenset[str]

    @classmethod
    def of(
        cls,
        model: BaseModel | BambiModel,
        checks: Plausible | Iterable[Plausible],
        seed: int,
        *,
        free: Free = (),
        most_normals: float = np.inf,
        structure: Mapping[str, Any] | None = None,
        potentials: Potentials = None,
        potential_bound: float = 0.0,
    ) -> Self:
        model = as_pymc(model, listed := as_checks(checks))
        if not isinstance(model, BaseModel):
            raise TypeError(
                f"Expected a PyMC model or a Bambi model, got a {type(model).__name__}. Existing "
                "draws will not do, since new ones must be made."
            )
        if not listed:
            raise ValueError('There are no checks. Give at least one, like ppc.Plausible("C", 0).')
        require_free_names(model)
        prior_for = partial(
            _prior_with_room,
            free=free,
            most_normals=most_normals,
            potentials=potentials,
            potential_bound=potential_bound,
        )
        source_of = partial(
            _sources.from_model, sampler_for=prior_for, draws=PROBE_DRAWS, seed=seed
        )
        model = accelerated(model)
        prepared = PreparedChecks.of_model(model, source_of, listed, structure, seed)
        # Freed hyperparameters may change, so nothing is recorded of their prior.
        chosen = prepared.source.origin.potentials
        defined = {} if free else definitions(model, prepared.check_set, chosen)
        bound = cls(prepared, defined, prepared.unread())
        bound._refuse_free_labels()
        return bound

    def _refuse_free_labels(self) -> None:
        data = {name for name, parameter in self.prior.hyperparameters if parameter == "value"}
        for check in (bound.range_test.check for bound in self.prepared.check_set.checks):
            for name in {*check.by_keys, *(check.where or ()), *(check.allow or ())} & data:
                raise ValueError(
                    f"{name!r} cannot be freed, since {check!r} picks its elements by it. Select "
                    "by a dimension instead."
                )

    @property
    def prior(self) -> PreparedPrior:
        """It has the `dimension`, `columns`, `is_seed` and `map_batch_size` of the normals."""
        assert isinstance(self.prepared.source.sampler, PreparedPrior)
        return self.prepared.source.sampler

    @cached_property
    def requirements(self) -> list[Requirement]:
        """In the order of the margins' columns, and of a report's rows."""
        tests = [bound.range_test for bound in self.prepared.check_set.checks]
        labels = iter(row_labels((t.check.label or t.check.formula, t.levels) for t in tests))
        return [
            Requirement(next(labels), test.check, number)
            for number, test in enumerate(tests)
            for _ in test.levels
        ]

    def with_values(self, values: Mapping[Key, ArrayLike]) -> Self:
        """The same checks on the prior with other hyperparameters. Nothing is built again."""
        prior, prepared = self.prior.with_values(values), self.prepared
        schema = prepared.check_set.schema
        if data := [name for name, _ in values if name in prior.constant_data]:
            schema = replace(schema, constants=schema.constants.assign(prior.constant_data[data]))
        source = replace(
            prepared.source, schema=schema, sampler=prior, batch=partial(prior.draw, prepared.seed)
        )
        sample = Draws(schema, prepared.sample.batch)
        return replace(self, prepared=replace(prepared, source=source, sample=sample))

    def narrowed(self) -> tuple[Self, np.ndarray]:
        """Without the variables that no check follows from, and the columns that are left.

        A function may read others in another draw, and a solve is verified on all that follow it.
        """
        prepared, whole = self.prepared, (self, np.ones(self.prior.dimension, bool))
        checks, sample = prepared.check_set.checks, prepared.sample
        if any(check.function for check in checks) or solves_with_status(sample.schema):
            return whole
        prior, taken = self.prior._only(names_read(sample, self.margins))
        narrow = replace(prepared, source=replace(prepared.source, sampler=prior))
        return (replace(self, prepared=narrow), taken) if taken.any() else whole

    def draws(self, normals: ArrayLike, seed: int = 0) -> tuple[Draws, np.ndarray]:
        """A draw for each row, without the records that no check reads, and its log weight."""
        batch, log_weight = self.prior.weighted_from_normals(normals, seed, self.unread)
        return Draws(self.prepared.sample.schema, batch), log_weight

    def verified(self, draws: Draws, reviewed: bool = False) -> tuple[Draws, Verification]:
        """With suspect solves repeated, as in `check`. If `reviewed`, SciPy solves a sample too."""
        return self.prepared.verified(draws, start=0 if reviewed else 1)[:2]

    def margins(self, draws: Draws) -> Margins:
        """Over (draw, requirement): negative where violated, and NaN where unknown."""
        check_set = self.prepared.check_set
        each = [check_set.margins(draws, check) for check in check_set.checks]
        return Margins(*(np.concatenate(side, axis=1) for side in zip(*each, strict=True)))

    def __call__(self, normals: ArrayLike) -> tuple[Margins, np.ndarray]:
        """The margins before any verification, and the log weights."""
        draws, log_weight = self.draws(normals)
        return self.margins(draws), log_weight


def _prior_with_room(model: BaseModel, *, most_normals: float, **options: Any) -> PreparedPrior:
    """Chains and members each hold a row of normals, so rows must stay far below the memory."""
    # Preparing makes a draw, which is slow at such sizes. Known shapes often tell beforehand.
    sizes = (prod(n or 0 for n in x.type.shape) for x in model.free_RVs if "float" in x.dtype)
    _require_room(sum(size for size in sizes if size <= most_normals))
    prior = PreparedPrior(model, most_normals=most_normals, **options)
    _require_room(prior.dimension)
    return prior


def _require_room(dimension: int) -> None:
    if dimension > MOST_DIMENSIONS:
        raise ValueError(
            f"One draw of this model takes {dimension:,} random numbers or more, and the limit for "
            f"revising a prior is {MOST_DIMENSIONS:,}. Use a smaller model, such as one with fewer "
            "sets or genes, or count with ppc.check."
        )
