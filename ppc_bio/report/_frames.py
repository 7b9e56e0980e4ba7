"""The results as DataFrames."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

from .._arrays import thinned
from .._contract import part_name
from .._messages import label_text
from ..run.record import Results

QUANTILES = (0.01, 0.05, 0.5, 0.95, 0.99)
STATISTICS = ["mean", "sd", *(f"{100 * q:g}%" for q in QUANTILES)]
CHECK_COLUMNS = [
    *(
        "violations",
        "below",
        "above",
        "unknown",
        "draws",
        "probability",
        "mcse",
        "ci_low",
        "ci_high",
    ),
    *("verdict", "rationale"),
]
FAILURE_COLUMNS = ["draw", "reason", "time", "variable", "within"]
MOST_ELEMENT_ROWS = 1000
MOST_POOLED_VALUES = 4_000_000


def check_table(results: Results) -> pd.DataFrame:
    lines = [
        (
            *(row.count.hits, *(row.sides or (np.nan, np.nan)), row.count.unknown, row.count.draws),
            *(row.count.probability, row.count.mcse, *row.count.interval),
            *(row.verdict, row.check.rationale),
        )
        for row in results.rows
    ]
    index = pd.Index([row.label for row in results.rows], name="check")
    table = pd.DataFrame(lines, index=index, columns=CHECK_COLUMNS)
    if results.run.mixing:
        worth = [row.count.effective_draws for row in results.rows]
        table.insert(CHECK_COLUMNS.index("probability"), "effective_draws", worth)
    return table


def by_chain(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    """A table of numbered draws, with those of a posterior as its `chain` and `draw`."""
    if not results.run.mixing or "draw" not in table:
        return table
    draw, chain = np.divmod(table["draw"].to_numpy(int), results.run.chains)
    table = table.assign(draw=draw)
    table.insert(0, "chain", chain)
    return table


def element_names(name: str, array: xr.DataArray) -> list[str]:
    """A name for each element of one draw, as ArviZ writes them."""
    if array.ndim == 1:
        return [name]
    texts = [map(label_text, array[dim].values) for dim in array.dims[1:]]
    return [f"{name}[{', '.join(element)}]" for element in product(*texts)]


def _statistics(values: np.ndarray) -> np.ndarray:
    """STATISTICS for each column, over the values that did not fail."""
    ascending = np.array(values.T, dtype=float, order="C")
    ascending.sort(axis=1)
    valid = ~np.isnan(ascending)
    count = valid.sum(axis=1, keepdims=True)
    position = np.maximum(count - 1, 0) * np.array(QUANTILES)
    below, above = (
        np.take_along_axis(ascending, side(position).astype(int), axis=1)
        for side in (np.floor, np.ceil)
    )
    with np.errstate(all="ignore"):
        mean = ascending.sum(axis=1, where=valid, keepdims=True) / count
        squares = np.square(ascending - mean).sum(axis=1, where=valid, keepdims=True)
        sd = np.sqrt(squares / np.where(count > 1, count - 1, np.nan))
        # NumPy's own interpolation gives NaN beside +inf, which here means "never".
        between = np.where(np.isinf(below), below, below + (above - below) * (position % 1))
    return np.hstack([mean, sd, np.where(below == above, below, between)])


def _described(name: str, array: xr.DataArray, suffix: str = "") -> pd.DataFrame:
    values = array.values.reshape(len(array), -1)
    failed = np.isnan(values)
    if values.shape[1] > MOST_ELEMENT_ROWS:
        pooled = thinned(values, max(MOST_ELEMENT_ROWS, MOST_POOLED_VALUES // len(values)))
        share = "all" if pooled.shape == values.shape else f"{pooled.shape[1]:,} of"
        names = [f"{name}[{share} {values.shape[1]:,} pooled]"]
        values, failed = pooled.reshape(-1, 1), failed.any(axis=1, keepdims=True)
    else:
        names = element_names(name, array)
    frame = pd.DataFrame(_statistics(values), [n + suffix for n in names], STATISTICS)
    return frame.assign(draws=len(array) - failed.sum(axis=0), failed=failed.sum(axis=0))


def summary_parts(results: Results, name: str) -> Iterator[pd.DataFrame]:
    frame = _described(name, results.get(name))
    has_failed = name in results.catalogue and frame["failed"].any()
    quantity = results.quantity(name) if has_failed else None
    if quantity is None or quantity.bounds is None or not np.isfinite(quantity.bounds).all():
        yield frame
        return
    # Draws that have only bounds are no random subset, so the rest would mislead alone.
    frame.loc[frame["failed"] > 0, STATISTICS] = np.nan
    yield frame
    for bound, side in zip(quantity.bounds, ("lower", "upper"), strict=True):
        yield _described(name, quantity.values.copy(data=bound), f" ({side} bound)")


def summary_table(results: Results) -> pd.DataFrame:
    run = results.run
    names = [
        *run.parameters,
        *run.noisy,
        *(c.name for c in results.checks),
        *run.summaries,
    ]
    names = list(dict.fromkeys(names)) or results.catalogue.variables
    frames, units, shown = [], [], []
    # Scalars come first, so that long vectors do not push them out of resolution.
    for name in sorted(names, key=lambda name: results.get(name).ndim > 1):
        for frame in summary_parts(results, name):
            frames.append(frame)
            display = results.schema.display(name)
            shown += [display * (display != name)] * len(frame)
            units += [results.catalogue.units(name)] * len(frame)
    table = pd.concat(frames)
    labels = {"units": units, "name": shown}
    return table.assign(**{column: texts for column, texts in labels.items() if any(texts)})


def failure_table(results: Results) -> pd.DataFrame:
    stored = results.group("failures")
    if not stored.data_vars:
        return by_chain(results, pd.DataFrame(columns=FAILURE_COLUMNS))
    columns = {name: stored[name].values for name in FAILURE_COLUMNS}
    for name in results.run.parameters:
        if (array := stored.get(part_name("value", name))) is not None:
            labelled = results.schema.label(array.values, results.schema.variables[name].dims)
            names = element_names(f"{name} (value)" if name in columns else name, labelled)
            columns |= zip(names, array.values.reshape(len(array), -1).T, strict=True)
    return by_chain(results, pd.DataFrame(columns))


def variance_table(results: Results) -> pd.DataFrame:
    columns = ["prior", "noise", "draws", "steady"]
    splits = results.run.variance
    lines = [(split.prior, split.noise, split.draws, split.steady) for split in splits.values()]
    table = pd.DataFrame(lines, list(splits), columns)
    total = table["prior"] + table["noise"]
    table = table.assign(total=total, noise_share=table["noise"] / total)
    table = table[["prior", "noise", "total", "noise_share", "draws", "steady"]]
    return table.rename(columns={"prior": results.run.group})
