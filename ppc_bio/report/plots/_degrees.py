"""The degree distribution of a network, with a band."""

import numpy as np

from ..._contract import part_name
from ._axis import Axis
from ._data import add_data_points
from ._ranges import add_bands
from ._scene import Panel, Section, blank
from ._shown import ShownDraws, quantiles, row_phrase

SUFFIX = "degree_distribution"
LINEAR_DEGREES = 30
MARKED_DEGREES = 20


def degree_distribution(shown: ShownDraws) -> Section:
    block, _, kind = shown.name.removesuffix("_distribution").rpartition(".")
    kind, options = kind.replace("_", "-"), shown.options
    title, notes = (
        f"{options.name(block, shown.results.schema.display(block))}: {kind} distribution",
        shown.coverage_notes(),
    )
    phrases = [row_phrase(shown.results, row) for row in shown.rows]
    if np.isnan(shown.values).all():
        return Section(title, [blank("Every draw failed", kind)], phrases, notes)
    (dim,) = shown.dims
    positions = shown.positions(dim)
    widths = shown.results.schema.constants[part_name(block, "bin_width")].values[positions]
    shares = 100 * shown.values / widths
    mean = np.nanmean(shares, axis=0)
    reached = mean if shown.data is None else mean + shown.data
    used = slice(0, np.flatnonzero(reached).max(initial=1) + 1)
    degrees = (shown.array[dim].values[positions] + (widths - 1) / 2)[used]
    bands, mean = quantiles(shares[:, used], options.levels), mean[used]

    data = np.zeros(0) if shown.data is None else (100 * shown.data / widths)[used]
    x, y = (
        Axis(kind, integer=True),
        Axis("nodes (%)", (0, 1.05 * max(bands.max(), mean.max(), *data) or 1)),
    )
    wide = degrees[-1] > LINEAR_DEGREES and mean[: len(mean) // 4].sum() > mean.sum() / 2
    if mean.any() and (options.scale or ("log" if wide else "linear")) != "linear":
        x = Axis(kind, scale="symlog")
        y = Axis(y.label, scale="log").spanning(
            [*mean[mean > 0], *bands[bands > 0], *data[data > 0]]
        )
    panel = Panel(x.spanning(degrees, 0.02), y)
    # A degree that most draws lack has a median of zero; the means add up to all the nodes.
    drawn = (mean > 0) | (y.scale == "linear")
    panel.add("curve", degrees[drawn], mean[drawn], label="mean")
    if len(degrees) <= MARKED_DEGREES:
        panel.add("point_estimate", degrees[drawn], mean[drawn])
    if y.scale == "log":
        bands[:2, bands[-1] == 0] = np.nan
        bands[1, bands[-2] == 0] = np.nan
    add_bands(panel, degrees, bands, options, median=False)
    add_data_points(panel, degrees[: len(data)], data)
    if (widths[used] > 1).any():
        notes.append("High degrees are binned, and shown per degree.")
    return Section(title, [panel], phrases, notes, shown.name)
