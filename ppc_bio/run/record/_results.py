"""The outcome of a run, as the groups of one DataTree. See docs/architecture.md."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from ..._contract import Batch, part_name
from ..._messages import first_few
from ...blocks import Draws, Pair, Quantity, Schema
from ...diagnostics import Catalogue, Count, Verdict
from ...diagnostics._checks import row_labels
from ...diagnostics._counting import TAIL
from ...diagnostics._mixing import FEWEST_EFFECTIVE
from ...diagnostics._observed import data_as_draw
from ._chains import as_posterior, in_turns, set_aside, split_chains, taken_back
from ._extremes import Groups, groups_of
from ._migration import FORMAT_VERSION
from ._run import CheckRecord, RunRecord
from ._verification import Doubt, DoubtCause

RUN_ATTRIBUTE, SUBSET_ATTRIBUTE = "ppc_bio_run", "ppc_bio_subset"
GROUP_ATTRIBUTE = "ppc_bio_group"
DRAW_GROUPS = ("prior", "prior_predictive", "records")
# These hold more draws of some quantities. Only a small copy has the first.
LONGER_GROUPS = ("plotted", "extended")


def ranks_name(index: int) -> str:
    return part_name(f"check {index}", "ranks")


def sides_name(index: int) -> str:
    return part_name(f"check {index}", "sides")


def efficiency_name(index: int) -> str:
    return part_name(f"check {index}", "efficiency")


def described_group(tree: xr.DataTree) -> str:
    """The group that a DataTree's attributes and records belong to."""
    return str(tree.attrs.get(GROUP_ATTRIBUTE, "prior"))


def row_dim(index: int) -> str:
    return part_name(f"check {index}", "row")


@dataclass(frozen=True)
class Row:
    """One line of the table: row `position` of check number `index`, at the `by` values `level`.

    `sides` counts the draws that violate the lower bound alone, and the upper bound alone; reports
    from before format 4 may lack it. With `doubts`, the count itself may be wrong, so it decides
    nothing.
    """

    label: str
    check: CheckRecord
    index: int
    position: int
    level: Mapping[str, Any]
    count: Count
    sides: tuple[int, int] | None
    doubts: tuple[Doubt, ...] = ()

    @property
    def verdict(self) -> Verdict:
        return "undecided" if self.doubts else self.count.verdict(self.check.tolerate)


class Results:
    """The record of a `run`, and typed access to its groups of counts and draws.

    It holds no DataTree, whose reference cycles would keep a discarded report's draws in memory.
    """

    def __init__(self, groups: Mapping[str, xr.Dataset], run: RunRecord) -> None:
        self.groups, self.run = groups, run
        self.checks, self.doubts = run.checks, run.verification.doubts

    @classmethod
    def from_tree(cls, tree: xr.DataTree, held: Groups | None = None) -> "Results":
        """`held` are its `groups_of`, where those are at hand."""
        groups = {name: group.compute() for name, group in (held or groups_of(tree)).items()}
        run = RunRecord.from_json(tree.attrs[RUN_ATTRIBUTE], tree.attrs["format_version"])
        return cls(in_turns(groups) if run.mixing else taken_back(groups), run)

    def to_tree(self, **replaced: xr.Dataset) -> xr.DataTree:
        attrs = {"format_version": FORMAT_VERSION, RUN_ATTRIBUTE: self.run.to_json()}
        groups = {**self.groups, **replaced}
        if self.run.mixing:
            attrs[GROUP_ATTRIBUTE], groups = "posterior", as_posterior(groups, self.run.chains)
        if self.run.effective_draws is not None:
            # Draws that are taken out of the tree must not pass for independent ones of the prior.
            for name in groups.keys() & {"prior", "prior_predictive"}:
                groups[name] = groups[name].assign_attrs({SUBSET_ATTRIBUTE: 1})
        return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})

    def to_idata(self, **replaced: xr.Dataset) -> xr.DataTree:
        """As `to_tree`, for a user who may choose among the draws."""
        if self.has_flagged and not self.run.mixing:
            replaced["flagged"] = set_aside(self.group("flagged"))
        return self.to_tree(**replaced)

    def group(self, name: str) -> xr.Dataset:
        return self.groups[name] if name in self.groups else xr.Dataset()

    def count(self, hits: int, unknown: int = 0, draws: int | None = None) -> Count:
        """A count among all of the run's draws or some, whose interval allows for their making."""
        run = self.run
        draws = run.draws if draws is None else int(draws)
        return Count(int(hits), int(unknown), draws, run.sequential_tail or TAIL, run.efficiency)

    @cached_property
    def rows(self) -> list[Row]:
        rows: list[Row] = []
        labels = iter(row_labels((check.label, check.levels) for check in self.checks))
        for index, check in enumerate(self.checks):
            counts = self._rank_counts[index]
            doubts = tuple(
                doubt
                for doubt in self.doubts
                if doubt.reaches(map(self.catalogue.variable_behind, check.reads))
            )
            violations, unknown = counts[:, :-1].sum(axis=1).tolist(), counts[:, -1].tolist()
            sides = self._side_counts(index, violations)
            efficiencies = self.group("counts").get(efficiency_name(index))
            worth = [] if efficiencies is None else efficiencies.values.tolist()
            for position, level in enumerate(check.levels):
                count, label = self.count(violations[position], unknown[position]), next(labels)
                row = Row(label, check, index, position, level, count, sides[position], doubts)
                rows.append(_in_chains(row, worth[position]) if worth else row)
        return rows

    def _side_counts(self, index: int, violations: list[int]) -> list[tuple[int, int] | None]:
        if (stored := self.group("counts").get(sides_name(index))) is not None:
            return list(map(tuple, stored.values.tolist()))
        check = self.checks[index]
        if check.lower is None or check.upper is None:
            return [(0, count) if check.lower is None else (count, 0) for count in violations]
        return [None] * len(violations)

    @cached_property
    def _rank_counts(self) -> list[np.ndarray]:
        counts = self.group("counts")
        return [counts[ranks_name(index)].values for index in range(len(self.checks))]

    def onset(self, row: Row) -> xr.DataArray | None:
        """The share of all draws that have violated by each time; None without a time axis."""
        if not row.check.times:
            return None
        share = self._rank_counts[row.index][row.position, :-1].cumsum() / row.count.draws
        return xr.DataArray(share, coords={"time": row.check.times}, name=row.label)

    @cached_property
    def schema(self) -> Schema:
        run, groups = self.run, [self.group(name) for name in ("constant_data", *DRAW_GROUPS)]
        booleans = frozenset(run.booleans)
        return Schema(run.variables, index_labels(groups), groups[0], booleans, run.dependence)

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.schema)

    @cached_property
    def data(self) -> Draws:
        """The observed values as one draw, of the variables that they decide."""
        return data_as_draw(self.schema, self.group("observed_data"))

    @cached_property
    def _homes(self) -> dict[str, str]:
        groups = (*DRAW_GROUPS, *LONGER_GROUPS)
        return {str(name): group for group in groups for name in self.group(group).data_vars}

    def whole_draws(self, flagged: bool = False) -> Draws:
        """The draws kept with every variable: the first ones, or those flagged and kept apart."""
        return self._flagged_draws if flagged else self._first_draws

    @cached_property
    def _first_draws(self) -> Draws:
        return self._draws([self.group(name) for name in DRAW_GROUPS])

    @cached_property
    def _flagged_draws(self) -> Draws:
        return self._draws([self.group("flagged")])

    def _draws(self, groups: list[xr.Dataset]) -> Draws:
        values = {
            str(name): group.variables[name].values[0]
            for group in groups
            for name in group.data_vars
            if name in self.schema.variables
        }
        return Draws(self.schema, Batch(len(next(iter(values.values()), ())), values))

    def quantity(self, name: str, flagged: bool = False) -> Quantity:
        """A variable or summary over `whole_draws`, with its extremes and bounds."""
        return self.catalogue.quantity(self.whole_draws(flagged), name)

    def reached(self, check: CheckRecord, flagged: bool = False) -> Pair | None:
        """The lowest and highest value of each element over `whole_draws`, in the time checked.

        None where the check sees no more than the values themselves.
        """
        if not check.coverage.axis:
            return None
        quantity = self.quantity(check.name, flagged)
        return check.coverage.reached(check.coverage.narrowed(quantity, self.whole_draws(flagged)))

    def get(self, name: str, flagged: bool = False) -> xr.DataArray:
        """All kept draws of a quantity over ("draw", ...), labelled by their number in the run.

        Small quantities may have more draws than large ones. With `flagged`, the violating and
        failed draws that were kept apart, which are no fair sample of the prior.
        """
        if name not in self._homes and name in self._checks_by_label:
            name = self._checks_by_label[name].name
        name = name if name in self._homes else self.schema.resolve(name)
        if name not in self._homes:
            if (exposure := self.catalogue.exposures.find(name)) and exposure.unanswered:
                raise ValueError(
                    f"{name!r} takes a further solve, which is made only for a check that reads "
                    "it. Add such a check, and run check() with the model."
                )
            array = self.quantity(name, flagged).values
            numbers = self.group("flagged")["draw"].values if flagged else np.arange(len(array))
            return self.schema.annotated(array.assign_coords(draw=numbers)).rename(name)
        array = self.group("flagged" if flagged else self._homes[name])[name]
        array = array.isel(chain=0, drop=True)
        # A function that returns part of a dimension has it stored under another name.
        dims = self._dims_of_checked.get(name, array.dims[1:])
        renamed = {old: own for old, own in zip(array.dims[1:], dims, strict=True) if old != own}
        return array.rename(renamed) if renamed else self.schema.annotated(array)

    def values(self, name: str) -> np.ndarray:
        """As `get`, without the labels, which take long among thousands of quantities."""
        if name not in self._homes:
            return self.get(name).values
        return self.group(self._homes[name]).variables[name].values[0]

    def stored(self, name: str) -> xr.DataArray:
        """All kept draws of a quantity, as they lie in its group."""
        return self.group(self._homes[name])[name]

    def by_chain(self, name: str) -> xr.DataArray:
        """As `get`, over ("chain", "draw", ...). Only a posterior has more than one chain."""
        array = self.get(name).expand_dims(chain=[0])
        return split_chains(array, self.run.chains) if self.run.mixing else array

    @cached_property
    def _checks_by_label(self) -> dict[str, CheckRecord]:
        return {label: check for check in self.checks for label in check.labels}

    @cached_property
    def _dims_of_checked(self) -> dict[str, list[str]]:
        return {check.name: check.dims for check in self.checks}

    @property
    def has_flagged(self) -> bool:
        return "flagged" in self.groups

    def outcomes(self, row: Row, flagged: bool = False) -> xr.Dataset:
        """For each kept draw: `violated`, `unknown`, and the output `time` of first violation."""
        ranks = self.get(ranks_name(row.index), flagged).isel(
            {row_dim(row.index): row.position}, drop=True
        )
        unknown = max(1, len(row.check.times))
        times = np.append(row.check.times or [np.nan], [np.nan, np.nan])
        return xr.Dataset(
            {
                "violated": ranks < unknown,
                "unknown": ranks == unknown,
                "time": ranks.copy(data=times[ranks.values]),
            }
        )

    def find_row(self, row: int | str) -> Row:
        """A row by position, by label, or by the name of its quantity; of several, the worst."""
        if not isinstance(row, str):
            if -len(self.rows) <= row < len(self.rows):
                return self.rows[row]
        elif named := [r for r in self.rows if r.label == row] or [
            r
            for r in self.rows
            if row in r.check.labels
            or self.schema.resolve(row) in (r.check.name, r.check.name.rpartition("[")[0])
        ]:
            return min(named, key=lambda r: (r.verdict != "fail", r.verdict == "pass"))
        labels = first_few((repr(r.label) for r in self.rows), 12) or "none"
        raise ValueError(
            f"The report has no row {row!r}. Give a position from 0 or a label; it has: {labels}."
        )


def _in_chains(row: Row, efficiency: float) -> Row:
    """Parameters that each look mixed can still combine into an outcome that has not."""
    count = replace(row.count, efficiency=efficiency)
    if row.doubts or round(count.effective_draws, 6) >= FEWEST_EFFECTIVE:
        return replace(row, count=count)
    return replace(row, count=count, doubts=(Doubt(DoubtCause.SHORT_CHAINS, "this row", [], []),))


def index_labels(groups: list[xr.Dataset]) -> dict[str, np.ndarray]:
    """The labels of every dimension in the groups, but for chain and draw."""
    return {
        str(dim): group[dim].values
        for group in groups
        for dim in group.dims
        if dim not in ("chain", "draw")
    }
