"""Where in a quantity the violations are: which elements, which side, and how far out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from .._arrays import per_draw_any
from .._messages import label_text
from ..diagnostics._selection import Labels
from ..run.record import Results, Row
from ._outcomes import Outcomes

MOST_VALUES = 8_000_000
PLACE_COLUMNS = ["dimension", "label", "share"]


@dataclass(frozen=True)
class Places:
    """What the violating draws that could be examined show.

    `draws` has a row for each, worst first: its worst `value`, and the `time` and labels of that
    value. `shares` says how many of them are out of range at each label of each dimension.
    `positions` has the worst value's position along each dimension, in the order of `draws`,
    and `cut_short` is the share of draws in which some of the quantity failed.
    """

    draws: pd.DataFrame
    shares: pd.DataFrame
    positions: dict[str, np.ndarray]
    cut_short: float = 0.0


def violation_places(results: Results, row: Row, outcomes: Outcomes) -> Places | None:
    check = row.check
    kept = results.get(check.name)
    labels = Labels.of(check.name, kept, results.schema)
    chosen = _chosen(row, kept, labels)
    draws, values, low, high = _ranges(results, row, outcomes, kept, chosen)
    if not len(draws):
        return None
    below, above = check.limits[0] - low, high - check.limits[1]
    excess = np.fmax(np.fmax(below, above), -np.inf)
    flat = excess.reshape(len(draws), -1).argmax(axis=1)
    at = (np.arange(len(draws)), *np.unravel_index(flat, excess.shape[1:] or (1,))[: len(chosen)])
    order = np.argsort(-excess[at], kind="stable")
    positions = {
        dim: own[where][order] for (dim, own), where in zip(chosen.items(), at[1:], strict=True)
    }
    columns = {"value": np.where(below[at] == excess[at], low[at], high[at])[order]}
    shares = []
    for key, dim, names in _dimensions(row, labels):
        columns[key] = names[positions[dim]]
        if key != "time":
            others = tuple(axis for axis, own in enumerate(chosen, 1) if own != dim)
            shares.append(_shares(key, names[chosen[dim]], (excess > 0).any(axis=others)))
    table = pd.DataFrame(columns, index=pd.Index(draws[order], name="draw"))
    joined = pd.concat(shares, ignore_index=True) if shares else no_shares()
    return Places(table, joined, positions, float(per_draw_any(np.isnan(values)).mean()))


def failure_places(results: Results, draws: np.ndarray | None = None) -> Places:
    """The same for failed draws, or those of them among `draws`. The earliest are the worst."""
    listed = results.group("failures")[["draw", "variable", "reason", "time", "within"]]
    table = listed.to_dataframe().set_index("draw").sort_values("time", kind="stable")
    if draws is not None:
        table = table[table.index.isin(draws)]
    within = table["within"].value_counts(normalize=True).drop("", errors="ignore")
    shares = pd.DataFrame({"dimension": "within", "label": within.index, "share": within.values})
    empty = [
        name for name in ("time", "within") if (table[name].isna() | (table[name] == "")).all()
    ]
    return Places(table.drop(columns=empty), shares, {})


def no_shares() -> pd.DataFrame:
    return pd.DataFrame(columns=PLACE_COLUMNS)


def _chosen(row: Row, kept: xr.DataArray, labels: Labels) -> dict[str, np.ndarray]:
    """The positions that the row covers, along each dimension."""
    chosen = {
        str(dim): np.asarray(row.check.selected.get(str(dim), np.arange(kept.sizes[dim])))
        for dim in kept.dims[1:]
    }
    for key, level in row.level.items():
        if key in labels.by_key:
            dim, values = labels.by_key[key]
            values = row.check.coverage.labels(values) if dim == row.check.time_dim else values
            own = pd.Index(values[chosen[dim]])
            # A level went through JSON, so a date comes back as text.
            same = own.isna() if pd.isna(level) else own == level
            chosen[dim] = chosen[dim][same] if same.any() else chosen[dim]
    return chosen


def _ranges(
    results: Results,
    row: Row,
    outcomes: Outcomes,
    kept: xr.DataArray,
    chosen: dict[str, np.ndarray],
) -> tuple[np.ndarray, ...]:
    """The violating draws that have the quantity, with each element's value, least and most."""
    size = results.whole_draws().size if row.check.coverage.axis else len(kept)
    room = max(50, MOST_VALUES // int(np.prod([len(own) for own in chosen.values()])))
    draws = outcomes.within(size).hits[:room]
    sources = [(False, draws[draws < size])]
    if (draws >= size).any():
        numbers = results.group("flagged")["draw"].values
        sources.append((True, np.searchsorted(numbers, draws[draws >= size])))
    ranges = []
    for flagged, rows in sources:
        index = np.ix_(rows, *chosen.values())
        values = low = high = results.get(row.check.name, flagged).values[index].astype(float)
        if reached := results.reached(row.check, flagged):
            low, high = (end[index].astype(float) for end in reached)
        ranges.append((values, low, high))
    return draws, *map(np.concatenate, zip(*ranges, strict=True))


def _dimensions(row: Row, labels: Labels) -> Iterator[tuple[str, str, np.ndarray]]:
    """What to call each way of placing an element, its dimension, and its labels."""
    for dim in row.check.dims:
        if dim != row.check.time_dim:
            yield (dim if dim not in ("value", "time") else f"{dim} (label)"), *labels.by_key[dim]
            continue
        if labels.by_key.get("subject", ("",))[0] == dim:
            yield "subject", *labels.by_key["subject"]
        annotated = labels.by_key.get("time", ("",))[0] == dim
        yield "time", dim, row.check.coverage.times(labels.by_key["time" if annotated else dim][1])


def _shares(key: str, names: np.ndarray, outside: np.ndarray) -> pd.DataFrame:
    codes, distinct = pd.factorize(names, use_na_sentinel=False)
    order = np.argsort(codes, kind="stable")
    starts = np.searchsorted(codes[order], np.arange(len(distinct)))
    share = np.logical_or.reduceat(outside[:, order], starts, axis=1).mean(axis=0)
    table = pd.DataFrame({"dimension": key, "label": map(label_text, distinct), "share": share})
    return table.sort_values("share", ascending=False, kind="stable")
