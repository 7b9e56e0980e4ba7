"""A posterior's draws: in turns as one chain for counting, and in their own chains for ArviZ."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from ..._contract import part_name

TURN = part_name("flagged", "turn")
# The groups that hold a run's first draws, and the names that they have for a posterior.
POSTERIOR_NAMES = {
    "prior": "posterior",
    "prior_predictive": "posterior_predictive",
    "records": "records",
    "plotted": "plotted",
    "extended": "extended",
}


def split_chains(array: xr.DataArray, chains: int) -> xr.DataArray:
    length = array.sizes["draw"] // chains
    return _laid_out(array, array.values.reshape(length, chains, *array.shape[2:]).swapaxes(0, 1))


def _joined_chains(array: xr.DataArray) -> xr.DataArray:
    array = array.transpose("chain", "draw", ...)
    chains, length, *rest = array.shape
    return _laid_out(array, array.values.swapaxes(0, 1).reshape(1, chains * length, *rest))


def _laid_out(array: xr.DataArray, values: np.ndarray) -> xr.DataArray:
    numbers = {"chain": np.arange(len(values)), "draw": np.arange(values.shape[1])}
    labels = array.drop_vars(numbers, errors="ignore").coords
    return xr.DataArray(values, {**labels, **numbers}, array.dims, array.name, array.attrs)


def as_posterior(groups: Mapping[str, xr.Dataset], chains: int) -> dict[str, xr.Dataset]:
    """The flagged draws get a dimension of their own, so that choosing chains passes them by."""
    found = {name: group for name, group in groups.items() if name not in POSTERIOR_NAMES}
    for inner, outer in POSTERIOR_NAMES.items():
        if inner in groups:
            found[outer] = groups[inner].map(split_chains, chains=chains)
    if "flagged" in groups:
        flagged = groups["flagged"].isel(chain=0, drop=True).rename(draw=TURN)
        draw, chain = np.divmod(flagged[TURN].values, chains)
        found["flagged"] = flagged.assign_coords(from_chain=(TURN, chain), from_draw=(TURN, draw))
    return found


def set_aside(flagged: xr.Dataset) -> xr.Dataset:
    """A prior's flagged draws, found by their numbers, but passed by when draws are chosen."""
    return flagged.drop_indexes("draw").rename_dims(draw=TURN).set_xindex("draw")


def taken_back(groups: Mapping[str, xr.Dataset]) -> Mapping[str, xr.Dataset]:
    """Undoes `set_aside`, where it was done."""
    if "flagged" not in groups or TURN not in groups["flagged"].dims:
        return groups
    flagged = groups["flagged"]
    numbered = flagged.drop_vars("draw").rename_dims({TURN: "draw"})
    return {**groups, "flagged": numbered.assign_coords(draw=flagged["draw"].values)}


def in_turns(groups: Mapping[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """Undoes `as_posterior`. A prior that was added since is no part of the run."""
    own = {
        inner: groups[outer].map(_joined_chains)
        for inner, outer in POSTERIOR_NAMES.items()
        if outer in groups and all("chain" in array.dims for array in groups[outer].values())
    }
    if "flagged" in groups:
        flagged = groups["flagged"].drop_vars(["from_chain", "from_draw"])
        own["flagged"] = flagged.rename({TURN: "draw"}).expand_dims(chain=[0])
    taken = {"flagged", *POSTERIOR_NAMES, *POSTERIOR_NAMES.values()}
    return own | {name: group for name, group in groups.items() if name not in taken}
