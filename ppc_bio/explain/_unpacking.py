"""LKJ priors as the user thinks of them: sds and correlations, in place of a Cholesky factor."""

from collections.abc import Iterator, Mapping

import numpy as np
import xarray as xr

from .._messages import label_text
from ..blocks import Schema
from ._ranks import quantile_places, standardised

MOST_DRAWS, MOST_VALUES = 1000, 200_000
LEAST_Z = 4.0


def is_packed(name: str, schema: Schema) -> bool:
    """Whether it is an LKJCholeskyCov. Without the model, its two Deterministics give it away."""
    info = schema.variables[name]
    if info.role != "unknown":
        return info.formula.startswith(("LKJCholeskyCov(", "_lkjcholeskycov("))
    size = [schema.variables[n].shape[-1:] for n in stored_names(name) if n in schema.variables]
    return len(size) == 2 and info.shape[-1:] == tuple(n * (n + 1) // 2 for n in size[0]) != ()


def stored_names(name: str) -> tuple[str, str]:
    """PyMC's own, which it uses where it stores the sds and the correlations."""
    return f"{name}_stds", f"{name}_corr"


def unpacked(
    name: str, schema: Schema, kept: Mapping[str, xr.Variable], values: np.ndarray
) -> Iterator[tuple[str, np.ndarray, tuple[np.ndarray, ...]]]:
    """The parameters that a variable stands for, mostly just itself, each with its labels.

    `values` are over (draw, ...), and `kept` has every variable over (chain, draw, ...).
    """
    info = schema.variables[name]
    labels = [
        schema.coords.get(dim, np.arange(size))
        for dim, size in zip(info.dims, info.shape, strict=True)
    ]
    if is_packed(name, schema):
        size = int(np.sqrt(2 * info.shape[-1]))
        factor = np.zeros((*values.shape[:-1], size, size))
        factor[(..., *np.tril_indices(size))] = values
        sds = np.linalg.norm(factor, axis=-1)
        with np.errstate(invalid="ignore"):
            factor /= sds[..., None]
        names, (sds_name, name) = _names(sds, schema, kept), stored_names(name)
        labels.pop()
        yield sds_name, sds, (*labels, names)
    elif info.formula.startswith("LKJCorr("):
        factor, _, names = values, labels.pop(), labels.pop()
    else:
        yield name, values, tuple(labels)
        return
    first, second = np.triu_indices(len(names), 1)
    pairs = [
        f"{label_text(names[i])}, {label_text(names[j])}"
        for i, j in zip(first, second, strict=True)
    ]
    yield name, (factor @ factor.mT)[..., first, second], (*labels, np.array(pairs))


def _names(sds: np.ndarray, schema: Schema, kept: Mapping[str, xr.Variable]) -> np.ndarray:
    """PyMC leaves sds unlabelled. They get the labels of a variable that each scales in turn."""
    size = sds.shape[-1]
    sds = sds.mean(axis=tuple(range(1, sds.ndim - 1)))
    for name, info in schema.variables.items():
        for axis, dim in enumerate(info.dims, 1):
            if info.shape[axis - 1] != size or dim.startswith(f"{name}_dim_") or name not in kept:
                continue
            if _scales(sds, kept[name].values[0], axis):
                return schema.coords[dim]
    return np.arange(size)


@np.errstate(all="ignore")
def _scales(sds: np.ndarray, values: np.ndarray, axis: int) -> bool:
    """Whether each slice along `axis` follows its own sd, and more than it does any other."""
    draws = min(len(values), len(sds), MOST_DRAWS, max(100, MOST_VALUES // max(1, values[0].size)))
    values = np.moveaxis(np.nan_to_num(1.0 * values[:draws]), axis, 0)
    places = standardised(quantile_places(sds[:draws].T))
    # A Deterministic of the sds rises with them, and an effect strays further.
    for sizes in (values, np.abs(values - np.median(values, axis=1, keepdims=True))):
        means = sizes.reshape(len(sizes), draws, -1).mean(axis=2)
        z = standardised(quantile_places(means)) @ places.T * np.sqrt(draws)
        if (z.diagonal() >= z.max(axis=1).clip(LEAST_Z)).all():
            return True
    return False
