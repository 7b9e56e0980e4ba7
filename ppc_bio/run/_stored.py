"""Draws that were made earlier or elsewhere, read a batch at a time."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import xarray as xr

from .._arrays import draws_with_nan
from .._contract import Batch, Failure, VariableInfo, read_annotations
from ..blocks import Schema
from ..blocks.ode import solves_with_status
from ._origin import ORIGIN_ATTRIBUTE, Origin
from .record import (
    RUN_ATTRIBUTE,
    SUBSET_ATTRIBUTE,
    Doubt,
    EarlierRun,
    Results,
    RunRecord,
    described_group,
    groups_of,
    index_labels,
    row_dim,
)

BATCH_BYTES = 16_000_000
DRAWN_BY = {"prior": "sample_prior_predictive()", "posterior": "pm.sample()"}
UNEVEN = {
    "prior": "Make both with one call to sample_prior_predictive().",
    "posterior": "Give model=, which simulates the observed variables for every draw.",
}


class StoredDraws:
    """A group of a DataTree, with its `predictive` group, in `chains` of equal length.

    A prior's chains lie end to end. A posterior's take turns, so that any first draws cover them
    all. `origin` describes the sampling where this library did or audited it, and is otherwise
    None. `doubts` are those of the report that kept the draws, and `changed` is its scenario.
    Where it kept only some, they are `part_of` an earlier run.
    """

    def __init__(self, tree: xr.DataTree, group: str = "prior", predictive: bool = True) -> None:
        def read(name: str) -> xr.Dataset:
            return held.get(name, xr.Dataset())

        held = groups_of(tree)

        # Records and attributes describe one group, whatever was added to the tree since.
        self.group = group
        own, is_prior = described_group(tree) == group, group == "prior"
        attrs = tree.attrs if own else {}
        wanted = {group: True, f"{group}_predictive": predictive, "records": own}
        groups = [read(name) if used else xr.Dataset() for name, used in wanted.items()]
        if RUN_ATTRIBUTE not in attrs and any(SUBSET_ATTRIBUTE in x.attrs for x in [tree, *groups]):
            raise ValueError(
                "These draws were taken out of the DataTree of a subset of the prior, which holds "
                "their effective size and their priors. Give the whole DataTree, or choose draws "
                "from it as in idata.isel(draw=...)."
            )
        failures = read("failures") if own and is_prior else xr.Dataset()
        self.observed_data = read("observed_data").compute()
        self.origin: Origin | None = None
        if ORIGIN_ATTRIBUTE in attrs:
            self.origin = msgspec.json.decode(attrs[ORIGIN_ATTRIBUTE], type=Origin)
        self._failures = pd.DataFrame(
            {key: failures.get(key, []) for key in ("draw", "variable", "reason")}
        )
        self._arrays = {
            str(name): data.variables[name].transpose("chain", "draw", ...)
            for data in map(_with_chain, groups)
            for name, array in data.items()
            if "draw" in array.dims and array.dtype.kind in "biuf"
        }
        if not self._arrays:
            raise ValueError(
                f"The DataTree has no {group} draws; its groups are {list(tree.children)}. Give "
                f"the whole result of {DRAWN_BY[group]}, or give check() the model."
            )
        self.fitted = [] if is_prior else [name for name in self._arrays if name in groups[0]]
        self.divergences = 0 if is_prior else int(np.sum(read("sample_stats").get("diverging", 0)))
        self.approximate = not is_prior and _is_variational(tree)
        self.doubts: list[Doubt] = []
        self.changed: list[str] = []
        earlier = None
        if RUN_ATTRIBUTE in attrs:
            results = Results.from_tree(tree, held)
            run, self.doubts, self.schema = results.run, results.doubts, results.schema
            # New checks number their rows afresh.
            rows = {row_dim(index) for index in range(len(results.checks))}
            coords = {dim: x for dim, x in self.schema.coords.items() if dim not in rows}
            self.schema = replace(self.schema, coords=coords)
            self.origin = _origin_of(run) if run.audited else None
            self.changed, earlier = run.changed, _earlier_run(results)
            if run.mixing:
                self.divergences = run.mixing.divergences
                # Whatever else is in the group was simulated for the report.
                self.fitted = [n for n in self.fitted if n in run.variables]
                self.fitted = [n for n in self.fitted if n not in (run.drawn_anew or ())]
            if run.effective_draws is not None:
                # A solve in doubt may have chosen the members, and so bears on all of their values.
                self.doubts = [replace(d, variables=list(run.variables)) for d in self.doubts]
            # What an earlier check could not decide is no failure of the draw.
            derived = {check.name for check in results.checks} - self.schema.variables.keys()
            self._failures = self._failures[~self._failures["variable"].isin(derived)]
            self._arrays = {n: x for n, x in self._arrays.items() if n in self.schema.variables}
        else:
            self.schema = self._schema(groups, read("constant_data").compute())
        shapes = {array.shape[:2] for array in self._arrays.values()}
        if len(shapes) > 1 or 0 in (shape := shapes.pop()):
            raise ValueError(
                f"The groups {group} and {group}_predictive must hold the same draws, and at "
                f"least one. {UNEVEN[group]}"
            )
        self.chains, self._chain_length = shape
        self.size, self._round = self.chains * self._chain_length, 1 if is_prior else self.chains
        self.part_of = earlier if earlier and earlier.draws > self.size else None
        # Failures are listed by draw number, which thinning moves away from the position.
        self._numbers = next(g["draw"].values for g in groups if "draw" in g.dims)
        if self.origin and self.origin.effective_draws:
            # Resampling repeats draws, and the copies add nothing.
            copies = np.unique(self._numbers, return_counts=True)[1]
            worth = self.origin.effective_draws * copies.sum() / (copies @ copies)
            self.origin = replace(self.origin, effective_draws=float(worth))
        draw_bytes = sum(array.nbytes for array in self._arrays.values()) // self.size
        self.batch_size = self.in_rounds(BATCH_BYTES // max(1, draw_bytes))

    def in_rounds(self, draws: int) -> int:
        """About that many draws, and equally many from each of a posterior's chains."""
        return max(1, draws // self._round) * self._round

    def by_chain(self, name: str) -> np.ndarray:
        return self._arrays[name].values

    def _schema(self, groups: list[xr.Dataset], constants: xr.Dataset) -> Schema:
        # Failures turn integers into floats, so the sampler's word on the type comes first.
        declared = self.origin.discrete if self.origin else {}
        dtypes = {name: np.dtype(declared.get(name, x.dtype)) for name, x in self._arrays.items()}
        variables = {
            name: VariableInfo(
                tuple(map(str, array.dims[2:])),
                array.shape[2:],
                dtypes[name].kind != "f",
                "observed" if name in groups[1] else "unknown",
            )
            for name, array in self._arrays.items()
        }
        coords = index_labels([constants, *groups])
        annotated = read_annotations(constants)
        # Coordinates that the user attached serve by= and where=, as Data does.
        attached = {
            name: array.variable
            for group in groups
            for name, array in group.coords.items()
            if array.ndim == 1
            and array.dims[0] in coords.keys() - annotated.keys()
            and name not in {*coords, *constants.variables}
        }
        constants = constants.reset_coords(drop=True).assign(attached)
        booleans = frozenset(name for name, dtype in dtypes.items() if dtype.kind == "b")
        return Schema(variables, coords, constants, booleans)

    def batch(self, index: int, size: int) -> Batch:
        return self.draws_from(index * self.batch_size, size)

    def draws_from(self, start: int, size: int, names: Collection[str] | None = None) -> Batch:
        """With `names`, only those variables and their failures."""
        stop = start + size
        values = {
            name: self._read(array, start, stop)
            for name, array in self._arrays.items()
            if names is None or name in names
        }
        failures = self._recorded_failures(start, stop, values)
        return Batch(
            size, values, tuple(f for f in failures if names is None or f.variable in names)
        )

    def _read(self, array: xr.Variable, start: int, stop: int) -> np.ndarray:
        if (chains := self._round) > 1:
            rounds = array[:, start // chains : -(-stop // chains)].values.swapaxes(0, 1)
            in_turn = rounds.reshape(len(rounds) * chains, *array.shape[2:])
            return in_turn[start % chains :][: stop - start]
        length = self._chain_length
        return np.concatenate(
            [
                array[chain, max(0, start - chain * length) : stop - chain * length].values
                for chain in range(start // length, -(-stop // length))
            ]
        )

    def _recorded_failures(
        self, start: int, stop: int, values: Mapping[str, np.ndarray]
    ) -> Iterator[Failure]:
        if self._failures.empty:
            return
        numbers = self._numbers[np.arange(start, stop) % self._chain_length]
        rows = self._failures[self._failures["draw"].isin(numbers)]
        solves = {block.name for block in solves_with_status(self.schema)}
        for (variable, reason), same in rows.groupby(["variable", "reason"], sort=False):
            listed = np.isin(numbers, same["draw"])
            # Joined runs share their numbers, and only one run's list.
            witnesses = [values[str(variable)]] if variable in values else values.values()
            listed &= np.any([draws_with_nan(witness) for witness in witnesses], axis=0)
            if variable not in solves:
                yield Failure(np.flatnonzero(listed), str(variable), str(reason))


def _is_variational(tree: xr.DataTree) -> bool:
    """Of PyMC's fits, only `pm.fit` leaves no statistics of a sampler in their group."""
    attrs = tree["posterior"].attrs if "posterior" in tree.children else {}
    by_pymc = attrs.get("inference_library") == "pymc" and "sampling_time" not in attrs
    return by_pymc and "sample_stats" in tree.children and not tree["sample_stats"].data_vars


def chosen_group(tree: xr.DataTree, group: str | None) -> tuple[xr.DataTree, str]:
    """The whole tree, and the group to check: by default its prior, or else its posterior."""
    if tree.name in DRAWN_BY and tree.parent is not None:
        tree, group = tree.parent, group or tree.name
    if group is None:
        held = {name.removesuffix("_predictive") for name, own in tree.children.items() if own}
        group = "posterior" if "posterior" in held and "prior" not in held else "prior"
    if not isinstance(group, str) or group not in DRAWN_BY:
        raise ValueError(
            f'group={group!r} is neither "prior" nor "posterior". Each includes its predictive '
            "group."
        )
    return tree, group


def _earlier_run(results: Results) -> EarlierRun:
    run, whole = results.run, results.whole_draws().size
    if run.implied is not None and whole < run.draws:
        raise ValueError(
            f"This is a small copy of a report, with only {whole:,} of its {run.draws:,} draws "
            "whole, so a check could pass here that fails on them all. Check the full file or the "
            "model, or read this one's verdicts with ppc.load()."
        )
    rows = results.rows if "counts" in results.groups else []
    failing = [row.check.label for row in rows if row.verdict == "fail"]
    return run.part_of or EarlierRun(run.draws, list(dict.fromkeys(failing)))


def _origin_of(run: RunRecord) -> Origin:
    return Origin(
        run.seed,
        run.potentials,
        run.acceptance,
        effective_draws=run.effective_draws,
        subset_size=run.draws,
        definitions=run.definitions,
        sequential_tail=run.sequential_tail,
        model_is_claimed=run.model_is_claimed,
    )


def _with_chain(group: xr.Dataset) -> xr.Dataset:
    return group if "chain" in group.dims else group.expand_dims("chain")
