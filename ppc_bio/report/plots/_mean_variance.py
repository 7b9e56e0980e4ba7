"""How the variance of a gene's counts grows with their mean."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..._messages import counted
from ...blocks import Pair
from ...blocks._count_matrices import SLOPE
from ...blocks._gene_spread import GeneMatrix, moments
from .._wording import worst_first
from ._axis import Axis
from ._ranges import add_bands
from ._scene import Panel, Section, blank
from ._shown import ShownDraws, quantiles, row_phrase

BINS = 24
MOST_VALUES, FEWEST_DRAWS, MOST_DRAWS = 8_000_000, 20, 1000
FEW_GENES, MOST_GENES_MARKED = 200, 2000
# A bin that fewer of the draws reach would show a few of them as if they were all.
LEAST_SHARE = 0.1


def mean_variance(shown: ShownDraws, matrix: GeneMatrix) -> Section:
    """Bands across draws of each draw's trend, beside the genes of the data or of one draw."""
    results, options = shown.results, shown.options
    shown = replace(shown, most_draws=min(max(MOST_VALUES // shown.size, FEWEST_DRAWS), MOST_DRAWS))
    title, notes = f"{shown.title}: variance against mean", shown.coverage_notes()
    rows = [row for row in results.rows if row.check.name == f"{shown.name}.{SLOPE}"]
    if not shown.is_exactly({}):  # The slope that was judged is that of the whole matrix.
        sizes = shown.shape[matrix.axis], shown.shape[1 - matrix.axis]
        title += f", in {counted(sizes[0], 'gene')} and {counted(sizes[1], 'sample')}"
        rows = []
    phrases = [row_phrase(results, row) for row in worst_first(rows)[: options.max_panels]]
    means, ratios = _logs(shown.values, matrix)
    if np.isnan(means).all():
        return Section(title, [blank("No gene varies in any draw")], phrases, notes)
    data = None if shown.data is None else _logs(shown.data[None], matrix)
    first = np.isfinite(means).any(axis=1).argmax()
    marked = data or (means[[first]], ratios[[first]])
    ends = np.append(np.nanquantile(means, [0.001, 0.999]), marked[0])
    edges = np.linspace(np.nanmin(ends) - 0.01, np.nanmax(ends) + 0.01, BINS + 1)
    centres, trends = (edges[1:] + edges[:-1]) / 2, _trends(means, ratios, edges)
    reached = np.isfinite(trends).sum(axis=0)
    used = reached >= max(1, LEAST_SHARE * reached.max())
    x, bands = np.exp(centres[used]), quantiles(trends[:, used], options.levels)
    genes = np.flatnonzero(np.isfinite(marked[0][0]))
    if len(genes) > MOST_GENES_MARKED:
        notes.append(f"Points are a random {MOST_GENES_MARKED:,} of {len(genes):,} genes.")
        genes = np.random.default_rng(0).choice(genes, MOST_GENES_MARKED, replace=False)
    points = np.exp(marked[0][0, genes]), np.exp((marked[0] + marked[1])[0, genes])

    scale = options.scale or "log"
    panel = Panel(
        Axis("a gene's mean", scale=scale).spanning(np.exp(edges)),
        Axis("its variance", scale=scale).spanning([*bands.ravel(), *points[1], *x]),
    )
    add_bands(panel, x, bands, options)
    panel.add("guide", panel.x.limits, panel.x.limits, label="Poisson", alpha=0.8, width=1.4)
    few = len(genes) <= FEW_GENES
    size = 12 if few else 4
    if data:
        own = _trends(*data, edges)[0]
        panel.add(
            "observed_points", *points, label="data: genes", size=size, alpha=0.5 if few else 0.25
        )
        known = np.isfinite(own)
        panel.add("observed", np.exp(centres[known]), own[known], label="data: trend")
    else:
        panel.add("points", *points, label=f"genes of draw {first}", color="B2", size=size)
    notes.append(
        "A trend follows the median of variance ÷ mean among genes of like mean, and its bands are "
        "across draws. Constant genes, and means that few draws reach, are left out."
    )
    return Section(title, [panel], phrases, notes, f"{shown.name} mean-variance")


@np.errstate(all="ignore")
def _logs(values: np.ndarray, matrix: GeneMatrix) -> Pair:
    """Of the mean, and of the variance over the mean, by (draw, gene). NaN if either has none."""
    mean, variance = moments(np.moveaxis(values, matrix.axis + 1, -1))
    means, ratios = np.log(mean), np.log(variance / mean)
    return np.where(np.isfinite(means + ratios), means, np.nan), ratios


def _trends(means: np.ndarray, ratios: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Over (draw, bin), the variance at the bin's centre; NaN where no gene lies in it."""
    draws, genes = np.nonzero((means >= edges[0]) & (means < edges[-1]))
    cells = draws * BINS + np.digitize(means[draws, genes], edges) - 1
    medians = pd.Series(ratios[draws, genes]).groupby(cells).median()
    medians = medians.reindex(range(len(means) * BINS)).to_numpy().reshape(-1, BINS)
    return np.exp(medians + (edges[1:] + edges[:-1]) / 2)
