"""Writing a finished tally as the record and the groups that a report reads and saves."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from .._contract import is_part, part_name, split_summary
from .._provenance import Describer
from ..diagnostics import BoundCheck, CheckSet, Plausible
from ..diagnostics._failures import COUNT_OVERFLOW
from ._chains import row_efficiencies
from ._reducer import Reducer
from ._sources import DrawSource
from ._tally import Tally
from .record import (
    CheckRecord,
    FailureCount,
    QuantileRange,
    Results,
    RunRecord,
    Verification,
    efficiency_name,
    ranks_name,
    sides_name,
)

LIBRARIES = ("ppc_bio", "pymc", "pytensor", "arviz", "numpy", "scipy", "numba", "xarray")
ENDLESS_SUMMARIES = ("first_negative", "half_life")


def assemble(tally: Tally, source: DrawSource) -> Results:
    groups = {
        **_draw_groups(tally),
        "constant_data": tally.reducer.check_set.schema.constants,
        "observed_data": source.observed_data,
        "counts": _count_group(tally, source),
        "failures": _failure_group(tally),
    }
    # Through JSON, so that a new report is in every way a loaded one.
    run = RunRecord.from_json(_run_record(tally, source).to_json())
    return Results({name: group for name, group in groups.items() if group.data_vars}, run)


def _count_group(tally: Tally, source: DrawSource) -> xr.Dataset:
    counts: dict[str, Any] = {}
    for index, ranks in enumerate(tally.sums.rank_counts):
        row, rank, side = (part_name(f"check {index}", dim) for dim in ("row", "rank", "side"))
        counts[ranks_name(index)] = (row, rank), ranks
        counts[sides_name(index)] = (row, side), tally.sums.side_counts[index]
        if source.mixing:
            worth = row_efficiencies(tally.outcomes(index), len(ranks), source)
            counts[efficiency_name(index)] = (row,), worth
    return xr.Dataset(counts).assign(tally.reducer.observed.stored(tally.sums.observed_counts))


def _run_record(tally: Tally, source: DrawSource) -> RunRecord:
    reducer, sums = tally.reducer, tally.sums
    check_set, schema = reducer.check_set, reducer.check_set.schema
    rejected, parameters = sums.proposals > sums.draws, set(reducer.parameters)
    return RunRecord(
        draws=sums.draws,
        requested=source.size,
        chains=source.chains,
        seed=source.origin.seed,
        versions=_versions(),
        foreign=source.foreign,
        audited=source.audited,
        potentials=dict(source.origin.potentials),
        acceptance=sums.draws / sums.proposals if rejected else source.origin.acceptance,
        flagged=tally.plan.flagged,
        variables=dict(schema.variables),
        booleans=sorted(schema.booleans),
        dependence=None if schema.dependence is None else dict(schema.dependence),
        parameters=reducer.parameters,
        noisy=reducer.noisy,
        summaries={n: check_set.catalogue.summaries[n].description for n in reducer.summaries},
        checks=[
            replace(
                _check_record(check_set, check, parameters),
                solver_error_rows=sorted(row for of, row in sums.solver_error_rows if of == index),
            )
            for index, check in enumerate(check_set.checks)
        ],
        failures=[FailureCount(*cause, n) for cause, n in sums.failure_counts.most_common()],
        verification=sums.verification + Verification(doubts=source.doubts),
        variance={
            name: split
            for name, own in sums.variances.items()
            if (split := own.split(overflowed=(name, COUNT_OVERFLOW) in sums.failure_counts))
        },
        sequential_tail=source.origin.sequential_tail,
        effective_draws=source.origin.effective_among(sums.draws, source.size),
        definitions=source.origin.definitions,
        potential_terms=source.sampler.potential_terms if source.sampler else {},
        functions=source.sampler.functions if source.sampler else [],
        model_is_claimed=source.origin.model_is_claimed,
        drawn_anew=source.drawn_anew,
        mixing=source.mixing,
        changed=source.changed,
    )


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def _check_record(check_set: CheckSet, bound: BoundCheck, parameters: set[str]) -> CheckRecord:
    test, check, catalogue = bound.range_test, bound.range_test.check, check_set.catalogue
    behind = {catalogue.variable_behind(name) for name in bound.reads}
    # A function's inputs are causes of its value, as a variable is not of its own.
    if check_set.schema.has_model:
        causes = parameters & {
            *catalogue.upstream(bound.reads),
            *(behind if bound.function else ()),
        }
    else:
        causes = parameters if bound.function else parameters - behind
    return CheckRecord(
        name=bound.name,
        label=check.label or bound.formula,
        formula=bound.formula,
        lower=None if check.lower is None else float(check.lower),
        upper=None if check.upper is None else float(check.upper),
        tolerate=float(check.tolerate),
        rationale=check.rationale or "",
        allow=dict(check.allow or {}),
        dims=test.dims,
        selected={d: np.flatnonzero(m).tolist() for d, m in test.chosen.items() if not m.all()},
        levels=list(test.levels),
        time_dim=test.time_dim,
        times=test.times.tolist(),
        reads=bound.reads,
        parameters=catalogue.in_model_order(causes),
        coverage=test.coverage,
        limit=test.limit,
        quantile=_quantile_range(bound.stated),
        call=Describer().named_call("Plausible", {"quantity": check.quantity})
        if bound.function
        else None,
        counted_sets={key: names for key, names in test.sets.items() if key not in check.by_keys},
    )


def _quantile_range(check: Plausible) -> QuantileRange | None:
    if check.quantile is None:
        return None
    lower, upper = (None if b is None else float(b) for b in (check.lower, check.upper))
    return QuantileRange(float(check.quantile), check.label or check.formula, lower, upper)


def _dimensions(reducer: Reducer) -> tuple[dict[str, tuple[str, ...]], dict[str, np.ndarray]]:
    """The dimensions of everything kept, and their labels."""
    schema = reducer.check_set.schema
    dims = {name: variable.dims for name, variable in schema.variables.items()}
    coords = dict(schema.coords)
    for name, example in reducer.examples.items():
        own = []
        for dim in map(str, example.dims[1:]):
            labels = example[dim].values
            # A function may return part of a dimension, which then needs a name of its own.
            stored = (
                dim if np.array_equal(coords.get(dim, labels), labels) else part_name(dim, name)
            )
            coords[stored] = labels
            own.append(stored)
        dims[name] = tuple(own)
    return dims, coords


def _draw_groups(tally: Tally) -> dict[str, xr.Dataset]:
    schema, plan = tally.reducer.check_set.schema, tally.plan
    dims, coords = _dimensions(tally.reducer)

    def dataset(
        values: Mapping[str, np.ndarray], numbers: Iterable[int] | None = None
    ) -> xr.Dataset:
        if not values:
            return xr.Dataset()
        count = len(next(iter(values.values())))
        labels: dict[str, Any] = {
            "chain": [0],
            "draw": np.arange(count) if numbers is None else numbers,
        }
        labels |= {dim: coords[dim] for name in values for dim in dims[name]}
        data = {name: (("chain", "draw", *dims[name]), v[None]) for name, v in values.items()}
        return xr.Dataset(data, coords=labels)

    kept = tally.kept()
    whole: dict[str, dict[str, np.ndarray]] = {"prior": {}, "prior_predictive": {}, "records": {}}
    for name, values in kept.items():
        variable = schema.variables.get(name)
        # ArviZ can draw neither a block's records nor "never", which is infinite.
        if is_part(name) or (variable is None and split_summary(name)[1] in ENDLESS_SUMMARIES):
            group = "records"
        else:
            group = "prior_predictive" if variable and variable.role == "observed" else "prior"
        whole[group][name] = values[: plan.whole]
    groups = {name: dataset(values) for name, values in whole.items()}
    if tally.sums.draws > plan.whole:
        groups["extended"] = dataset({n: v for n, v in kept.items() if n in plan.light})
    flagged = tally.flagged()
    groups["flagged"] = dataset(flagged, flagged.pop("draw", None))
    return groups


def _failure_group(tally: Tally) -> xr.Dataset:
    variables = tally.reducer.check_set.schema.variables
    dims = {part_name("value", name): variables[name].dims for name in tally.reducer.listed}
    return xr.Dataset(
        {
            name: (("failure", *dims.get(name, ())), values)
            for name, values in tally.failure_rows().items()
        }
    )
