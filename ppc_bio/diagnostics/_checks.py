"""Checks bound to a model once, and then applied to any batch of its draws."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from typing import Any

import numpy as np

from .._arrays import draws_with_nan, per_draw_any
from .._messages import first_few, label_text
from ..blocks import Draws, Quantity
from ..blocks.ode import ExtremesRequest, Request, solves_with_status
from ._catalogue import Catalogue
from ._failures import NAN_VALUE, NO_TIME_IN_WINDOW
from ._function_inputs import FunctionProbe
from ._functions import DrawFunction
from ._hidden_failures import hidden_failures
from ._plausible import Plausible
from ._range_test import Margins, RangeTest, Rising
from .time import TimeLimitation, TimeResolution

# A solved value this many rtol from its bound is on it: no re-solve could tell the two apart.
INDISTINCT_RTOLS = 0.01
NOISE_RTOLS = 4
# Far beyond this, a number may be whole only for want of digits.
LARGEST_COUNTER = 1e9
# Past this share of the draws, copying the violators costs more than comparing all.
FEW_VIOLATE = 0.25


@dataclass(frozen=True)
class BoundCheck:
    """A check tied to a model. `name` is what its quantity is kept under.

    `reads` are the quantities that it is computed from. `rtol` is the solver's tolerance where
    the quantity may be a solver's result, and otherwise 0. `input_rtol` is the same for
    what it reads. `requests` are for further records of a solve that it could use.

    `stated` is the check as the user wrote it. One with `quantile=` is bound once for each of its
    bounds, and `range_test.check` is then an ordinary one-sided check, which `formula` describes.
    """

    range_test: RangeTest
    name: str
    function: DrawFunction | None
    reads: list[str]
    rtol: float
    input_rtol: float
    requests: list[Request]
    stated: Plausible
    formula: str

    @property
    def limits(self) -> tuple[float, float]:
        return self.range_test.check.limits

    @property
    def unknown_rank(self) -> int:
        return self.range_test.unknown_rank

    @cached_property
    def bound_sizes(self) -> np.ndarray:
        """The size of each bound, and 0 for one that it lacks."""
        return np.abs(np.nan_to_num(self.limits, posinf=0, neginf=0))

    @cached_property
    def slack(self) -> np.ndarray:
        """How far past each bound a value is still on it."""
        return INDISTINCT_RTOLS * self.rtol * self.bound_sizes


class CheckSet:
    """The checks, prepared on a `sample` of a few draws.

    `checks` has one for each that was given, but two for a quantile with two bounds.
    Draws that are not `audited` may pass a failure off as a number.
    """

    def __init__(self, checks: Sequence[Plausible], sample: Draws, audited: bool = True) -> None:
        self.schema, self.audited = sample.schema, audited
        for block in self.schema.drawn_blocks:
            block.require_unchanged(sample)
        self.catalogue = Catalogue(self.schema)
        probe = FunctionProbe(self.catalogue, sample)
        taken = {*self.catalogue.variables, *self.catalogue.summaries, *self.schema.coords}
        self.checks: list[BoundCheck] = []
        for check in checks:
            self.checks += self._bind(check, sample, probe, taken)
            taken.add(self.checks[-1].name)

    def _bind(
        self, check: Plausible, sample: Draws, probe: FunctionProbe, taken: set[str]
    ) -> Iterator[BoundCheck]:
        catalogue, name, function, where = self.catalogue, check.name, None, check.where or {}
        if callable(check.quantity):
            # Checks of one function under one name share its values.
            same = (c for c in self.checks if c.stated.quantity is check.quantity)
            earlier = next((c for c in same if c.stated.name == name), None)
            function = (earlier and earlier.function) or DrawFunction(check.quantity, name, probe)
            reads = function.needs
            example = function(self.schema, {key: probe.values(key) for key in reads}).values
            # netCDF reads a slash as a group.
            name = earlier.name if earlier else unique(name.replace("/", "∕"), taken)
        else:
            name, where = catalogue.exposures.windowed(self.schema.resolve(name), where)
            reads = [name]
            example = self.schema.annotated(catalogue.quantity(sample, name).values)
        variables = [self.schema.variables.get(catalogue.variable_behind(key)) for key in reads]
        computed = any(v is not None and v.role in ("deterministic", "unknown") for v in variables)
        rtols = [block.rtol for block in solves_with_status(self.schema)] if computed else []
        of_reads = [TimeResolution.of(key, catalogue) for key in reads]
        own = of_reads[0] if function is None else TimeResolution.of_function(name, of_reads)
        unseen = [
            each for each in of_reads if each.extreme and each.continuous and not each.recorded
        ]
        requests: list[Request] = [ExtremesRequest(each.variable) for each in unseen]
        requests += [each.request for each in map(catalogue.exposures.find, reads) if each]
        rtol = max(rtols, default=0)
        own_rtol = rtol if example.dtype.kind == "f" else 0
        for ordinary, formula in check.expanded():
            test = RangeTest(ordinary, example, self.schema, own, where)
            if check.quantile is not None and not test.single_valued:
                raise _many_values(check, test)
            wanted = [*test.requests, *requests]
            yield BoundCheck(test, name, function, reads, own_rtol, rtol, wanted, check, formula)

    def quantity(self, draws: Draws, check: BoundCheck) -> Quantity:
        """What the check tests: its quantity, over the time that it covers."""
        function, test = check.function, check.range_test
        if function is None:
            whole = self.catalogue.quantity(draws, check.name)
            limits = check.limits + check.slack * [-1, 1]
            seen = partial(test.resolution.seen, whole, draws, test.coverage, limits)
            return draws.memo(("seen", test), seen)
        inputs = {key: self.catalogue.quantity(draws, key).values for key in check.reads}
        return draws.memo(("function", check.name), lambda: function(draws.schema, inputs))

    def ranks(self, draws: Draws, check: BoundCheck) -> np.ndarray:
        """When each draw first violates each row, or else whether it is unknown or inside."""

        def compute() -> np.ndarray:
            ranks = self._plain_ranks(draws, check)
            if check.function is None and self.audited:
                return ranks
            failed, untraceable = hidden_failures(draws, self.catalogue, check.reads, self.audited)
            unknown = untraceable[:, None] | (failed[:, None] & (ranks > check.unknown_rank))
            unknown |= self.within_solver_error(draws, check)
            return np.where(unknown, check.unknown_rank, ranks)

        return draws.memo(check.range_test, compute)

    def _plain_ranks(self, draws: Draws, check: BoundCheck) -> np.ndarray:
        """Before hidden failures and the solver's error are allowed for."""
        test, quantity = check.range_test, self.quantity(draws, check)
        return draws.memo(("plain ranks", test), lambda: test.ranks(quantity, *check.slack))

    def margins(self, draws: Draws, check: BoundCheck, scale: Rising = np.asarray) -> Margins:
        """How far each draw is from violating each row. Unknown where its rank is."""
        below, above = check.slack
        margins = check.range_test.margins(self.quantity(draws, check), below, above, scale)
        unknown = self.ranks(draws, check) == check.unknown_rank
        return Margins(*(np.where(unknown, np.nan, side) for side in margins))

    def side_counts(self, draws: Draws, check: BoundCheck) -> np.ndarray:
        """For each row, the draws whose `lower` margin is negative, and those whose `upper` is."""
        test, violates = check.range_test, self.ranks(draws, check) < check.unknown_rank
        bounded = [bound is not None for bound in (test.check.lower, test.check.upper)]
        if not all(bounded) or not len(at := np.flatnonzero(per_draw_any(violates))):
            return np.outer(_per_row(violates), bounded)
        quantity = self.quantity(draws, check)
        if len(at) < FEW_VIOLATE * draws.size:
            quantity, violates = quantity.of_draws(at), violates[at]
        sides = test.sides(quantity, *check.slack)
        return np.column_stack([_per_row(violates & side) for side in sides])

    def within_solver_error(self, draws: Draws, check: BoundCheck) -> np.ndarray:
        """Over (draw, row), the violations of a function that the solver's error could have caused.

        Slack at the bounds cannot cover those, as a function may subtract or compare its inputs.
        """
        test, function = check.range_test, check.function

        def compute() -> np.ndarray:
            if function is None or not check.input_rtol:
                return np.zeros((draws.size, len(test.levels)), bool)
            quantity = self.quantity(draws, check)
            found = self._plain_ranks(draws, check) < test.unknown_rank
            if len(at := np.flatnonzero(per_draw_any(found))):
                inputs = {k: self.catalogue.quantity(draws, k).values[at] for k in check.reads}
                share = NOISE_RTOLS * check.input_rtol
                shares = {key: share * self._inexact(draws, key, at) for key in inputs}
                bounds = function.error_bounds(draws.schema, inputs, shares)
                blurred = Quantity(quantity.values[at] * np.nan, bounds)
                found[at] &= test.ranks(blurred, *check.slack) >= test.unknown_rank
            return found

        return draws.memo(("solver error", test), compute)

    def _inexact(self, draws: Draws, name: str, at: np.ndarray) -> np.ndarray:
        """All elements but those of a counter or an indicator, which is whole at every output."""
        behind = self.catalogue.variable_behind(name)
        names = (name, behind if behind in self.catalogue.trajectories else name)
        with np.errstate(invalid="ignore"):
            values = [self.catalogue.quantity(draws, each).values.values[at] for each in names]
            own, path = ((x % 1 > 0) | (np.abs(x) > LARGEST_COUNTER) for x in values)
        return (own.T | per_draw_any(path)).T

    def why_undefined(self, draws: Draws, check: BoundCheck) -> str:
        for exposure in filter(None, map(self.catalogue.exposures.find, check.reads)):
            absent = exposure.absent_subjects(draws)
            if absent.any() and check.function is None:
                absent &= check.range_test.chosen[exposure.path.individual_dims[-1]]
            if absent.any():
                subjects = self.schema.coords[exposure.path.individual_dims[-1]][absent]
                return NO_TIME_IN_WINDOW.format(exposure.window, first_few(subjects))
        summaries = self.catalogue.summaries
        named = check.function is None and check.name in summaries
        return (named and summaries[check.name].undefined) or NAN_VALUE

    def undefined(self, draws: Draws, check: BoundCheck) -> np.ndarray:
        """The draws that have failed because what the check tests is NaN."""
        # A draw that is unknown only for want of a record, a level or accuracy has not failed.
        if check.range_test.resolution.unanswered:
            return np.empty(0, int)
        found = self.ranks(draws, check) == check.unknown_rank
        found = per_draw_any(found & ~self.within_solver_error(draws, check))
        if found.any() and check.range_test.limit in (
            TimeLimitation.UNRECORDED,
            TimeLimitation.GAPS,
        ):
            found &= draws_with_nan(self.catalogue.quantity(draws, check.name).values.values)
        if check.function is not None:
            # Nothing else lists a function's NaN, even if another of its elements violates.
            quantity = self.quantity(draws, check)
            if len(at := np.flatnonzero(draws_with_nan(quantity.values.values))):
                unbounded = check.range_test.ranks(quantity.of_draws(at), np.inf, np.inf)
                found[at] |= per_draw_any(unbounded == check.unknown_rank)
        return np.flatnonzero(found)


def _per_row(marks: np.ndarray) -> np.ndarray:
    # A batch's count fits in 32 bits, which NumPy adds twice as fast.
    return marks.sum(axis=0, dtype=np.int32).astype(int)


def _many_values(check: Plausible, test: RangeTest) -> ValueError:
    dims = [d for d, chosen in test.chosen.items() if chosen.sum() > 1 and d not in check.by_keys]
    dims = dims or [str(test.time_dim)]
    summary = f" check a summary such as '{check.name}.max'," * test.resolution.over_time
    return ValueError(
        f"quantile= needs one value in each draw and row, but {check.name!r} has several, along "
        f"{first_few(map(repr, dims))}. Give each its own row with by=, pick one with where=,"
        f"{summary} or reduce them in a function."
    )


def unique(name: str, taken: Container[str]) -> str:
    copies = (name if copy == 1 else f"{name} ({copy})" for copy in count(1))
    return next(copy for copy in copies if copy not in taken)


def row_labels(checks: Iterable[tuple[str, Sequence[Mapping[str, Any]]]]) -> list[str]:
    """A label of its own for each row, from each check's label and its levels of `by`."""
    labels: dict[str, None] = {}
    for label, levels in checks:
        for level in levels:
            within = ", ".join(f"{key}={label_text(value)}" for key, value in level.items())
            labels[unique(f"{label} [{within}]" if level else label, labels)] = None
    return list(labels)
