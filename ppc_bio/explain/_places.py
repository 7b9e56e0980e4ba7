"""Where in a quantity the violations are: which elements, which side, and how far out."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .._arrays import per_draw_any
from .._messages import label_text
from ..diagnostics._selection import Labels
from ..run.record import Results, Row
from ._outcomes import Outcomes
from ._row_values import RowValues

PLACE_COLUMNS = ["dimension", "label", "share"]


@dataclass(frozen=True)
class Places:
    """What the violating draws that could be examined show.

    `draws` has a row for each, worst first: its worst `value`, and the `time` and labels of that
    value. `shares` says how many of them are out of range at each label of each dimension.
    `positions` has the worst value's position along each dimension, in the order of `draws`,
    and `misses` how far out of range each is. `reached` has the lowest values of the draws that
    violate the lower bound, and the highest of those that violate the upper. `cut_short` is the
    share of draws in which some of the quantity failed.
    """

    draws: pd.DataFrame
    shares: pd.DataFrame
    positions: dict[str, np.ndarray]
    misses: np.ndarray = field(default_factory=lambda: np.empty(0))
    reached: tuple[np.ndarray, ...] = ()
    cut_short: float = 0.0


def violation_places(row: Row, kept: RowValues, outcomes: Outcomes) -> Places | None:
    draws, chosen = outcomes.within(kept.size).hits[: kept.room], kept.chosen
    if not len(draws):
        return None
    margins, (values, low, high) = kept.margins(draws), kept.ranges(draws)
    below = np.fmin(margins.lower, np.inf) <= np.fmin(margins.upper, np.inf)
    lowest, highest = (
        np.fmin(end, np.inf).reshape(len(draws), -1).argmin(axis=1) for end in (low, -1.0 * high)
    )
    worst = np.unravel_index(np.where(below, lowest, highest), low.shape[1:] or (1,))
    at = (np.arange(len(draws)), *worst[: len(chosen)])
    order = np.argsort(margins.overall, kind="stable")
    outside = (low < row.check.limits[0]) | (high > row.check.limits[1])
    positions = {
        dim: own[where][order] for (dim, own), where in zip(chosen.items(), at[1:], strict=True)
    }
    columns = {"value": np.where(below, low[at], high[at])[order].astype(float)}
    shares = []
    for key, dim, names in _dimensions(row, kept.labels):
        columns[key] = names[positions[dim]]
        if key != "time":
            others = tuple(axis for axis, own in enumerate(chosen, 1) if own != dim)
            shares.append(_shares(key, names[chosen[dim]], outside.any(axis=others)))
    table = pd.DataFrame(columns, index=pd.Index(draws[order], name="draw"))
    joined = pd.concat(shares, ignore_index=True) if shares else no_shares()
    cut_short = float(per_draw_any(np.isnan(values)).mean())
    reached = tuple(
        end.reshape(len(draws), -1)[np.arange(len(draws)), furthest][margin < 0].astype(float)
        for end, furthest, margin in ((low, lowest, margins.lower), (high, highest, margins.upper))
    )
    return Places(table, joined, positions, -margins.overall[order], reached, cut_short)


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
