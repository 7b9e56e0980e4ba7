"""Prior draws that were made earlier or elsewhere, read a batch at a time."""

import json
from dataclasses import replace

import numpy as np
import xarray as xr

from .._contract import Batch, Failure, VariableInfo, is_part, read_annotations
from . import structure
from ._batches import draws_with_nan, per_draw_any
from ._draws import Draws, Layout
from ._failures import unsolved
from ._results import DRAW_GROUPS, RUN_ATTRIBUTE, Results, index_labels

SAMPLING_ATTRIBUTE = "ppc_bio_sampling"
BATCH_BYTES = 16_000_000
OVERFLOWED = np.iinfo(np.int64).min


class StoredDraws:
    """The prior groups of a DataTree, with all chains laid end to end.

    `origin` describes the sampling where this library did it, and is otherwise None.
    """

    def __init__(self, tree: xr.DataTree) -> None:
        def group(name: str) -> xr.Dataset:
            return tree[name].to_dataset() if name in tree.children else xr.Dataset()

        groups = {name: group(name) for name in DRAW_GROUPS}
        self.observed_data = group("observed_data").compute()
        self.origin = json.loads(tree.attrs.get(SAMPLING_ATTRIBUTE, "null"))
        self._failures = group("failures")
        self._arrays = {
            str(name): data.variables[name].transpose("chain", "draw", ...)
            for data in map(_with_chain, groups.values())
            for name, array in data.items()
            if "draw" in array.dims and array.dtype.kind in "biuf"
        }
        if not self._arrays:
            raise ValueError(
                f"The DataTree has no prior draws; its groups are {list(tree.children)}. Make "
                "them with sample_prior_predictive(), or give check() the model."
            )
        if RUN_ATTRIBUTE in tree.attrs:
            results = Results(tree.compute())
            self.origin, self.layout = results.run, results.layout
            self._arrays = {name: self._arrays[name] for name in self.layout.variables}
        else:
            self.layout = self._layout(groups, group("constant_data").compute())
        shapes = {array.shape[:2] for array in self._arrays.values()}
        if len(shapes) > 1 or 0 in (shape := shapes.pop()):
            raise ValueError(
                "The groups prior and prior_predictive must hold the same draws, and at least "
                "one. Make both with one call to sample_prior_predictive()."
            )
        self.size, self._chain_length = shape[0] * shape[1], shape[1]
        draw_bytes = sum(array.nbytes for array in self._arrays.values()) // self.size
        self.batch_size = max(1, BATCH_BYTES // max(1, draw_bytes))

    def _layout(self, groups: dict[str, xr.Dataset], constants: xr.Dataset) -> Layout:
        variables = {
            name: VariableInfo(
                tuple(map(str, array.dims[2:])),
                array.shape[2:],
                array.dtype.kind != "f",
                "observed" if name in groups["prior_predictive"] else "unknown",
            )
            for name, array in self._arrays.items()
        }
        coords = index_labels([constants, *groups.values()])
        annotated = read_annotations(constants)
        # Coordinates that the user attached serve by= and where=, as Data does.
        attached = {
            name: array.variable
            for group in groups.values()
            for name, array in group.coords.items()
            if array.ndim == 1
            and array.dims[0] in coords.keys() - annotated.keys()
            and name not in {*coords, *constants.variables}
        }
        return Layout(variables, coords, constants.reset_coords(drop=True).assign(attached))

    def batch(self, start: int, size: int) -> Batch:
        length, stop = self._chain_length, start + size
        spans = [
            (chain, slice(max(0, start - chain * length), stop - chain * length))
            for chain in range(start // length, -(-stop // length))
        ]
        values = {
            name: np.concatenate([array[span].values for span in spans])
            for name, array in self._arrays.items()
        }
        return Batch(size, values, self._recorded_failures(start, stop))

    def _recorded_failures(self, start: int, stop: int) -> tuple[Failure, ...]:
        if "draw" not in self._failures:
            return ()
        draw = self._failures["draw"].values
        columns = self._failures[["draw", "variable", "reason"]]
        rows = columns.isel(failure=(start <= draw) & (draw < stop)).to_dataframe()
        solves = {block.name for block in self.layout.blocks if block.kind == "ode"}
        return tuple(
            Failure(same["draw"].to_numpy() - start, str(variable), str(reason))
            for (variable, reason), same in rows.groupby(["variable", "reason"], sort=False)
            if variable not in solves
        )


def _with_chain(group: xr.Dataset) -> xr.Dataset:
    return group if "chain" in group.dims else group.expand_dims("chain")


def distrusted(layout: Layout, batch: Batch) -> Batch:
    """Mark as failed what another sampler may have passed off as ordinary numbers.

    An integer cannot be NaN, so stock PyMC returns 0 for a count whose rate failed. Without the
    model nothing says which counts follow from a failure, so all in that draw are suspect.
    """
    draws = Draws(layout, batch)
    damaged, failures = unsolved(draws), [*batch.failures, *structure.failures(draws)]
    solved = damaged.copy()
    own = {name: values for name, values in batch.values.items() if not is_part(name)}
    for name, values in own.items():
        if (undefined := draws_with_nan(values)).any():
            failures.append(Failure(np.flatnonzero(undefined & ~solved), name, "the value is NaN"))
            damaged |= undefined
    blocks, changed = {block.name for block in layout.blocks}, {}
    for name, values in own.items():
        if values.dtype.kind == "f" or name in blocks:
            continue
        overflowed = np.asarray(values == OVERFLOWED)
        if overflowed.any():
            failures.append(
                Failure(np.flatnonzero(per_draw_any(overflowed)), name, "count overflow")
            )
        suspect = overflowed | damaged.reshape(-1, *[1] * (values.ndim - 1))
        if suspect.any():
            changed[name] = np.where(suspect, np.nan, values)
    return replace(batch, values={**batch.values, **changed}, failures=tuple(failures))
