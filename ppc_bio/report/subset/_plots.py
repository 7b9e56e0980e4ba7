"""The parameters that changed most, and the pairs whose correlation did, against the prior."""

from dataclasses import replace

import numpy as np
from arviz_plots import PlotCollection

from ..plots._axis import Axis, fit_axis
from ..plots._bins import bar_outline, bin_edges, lattice_step
from ..plots._cause import _log_if_skewed
from ..plots._drawing import draw
from ..plots._gallery import Picture, page_picture
from ..plots._options import Options
from ..plots._scene import Panel, Section
from ..plots._shown import with_units
from ..plots._visuals import GREY
from ._changes import ParameterChanges
from ._record import SubsetResults
from ._text import headline

MOST_POINTS = 1000
# Of the panels, one in this many may go to a pair.
PAIR_EVERY = 3


def plot_changes(
    results: SubsetResults, changes: ParameterChanges, options: Options
) -> PlotCollection:
    return draw(*_figure(results, changes, options), options)


def changes_picture(results: SubsetResults, changes: ParameterChanges) -> Picture:
    return page_picture(*_figure(results, changes, Options(backend="none")))


def _figure(
    results: SubsetResults, changes: ParameterChanges, options: Options
) -> tuple[list[Section], str]:
    label = "violating" if results.record.violating else "restricted"
    clear = changes.correlations[changes.correlations["clear"]]
    pairs = clear.head(options.max_panels // PAIR_EVERY)
    shown = changes.order[: options.max_panels - len(pairs)]

    def axis(at: int) -> Axis:
        name, variable, prior = changes.names[at], changes.variables[at], changes.prior[:, at]
        both = np.append(prior, changes.members[:, at])
        whole = variable in changes.discrete
        scale = options.scale or (None if whole else _log_if_skewed(prior, both[np.isfinite(both)]))
        display = options.name(name, results.prior.schema.display(name))
        text = with_units(display, results.prior.catalogue.units(variable))
        ends = np.quantile(changes.members[:, at], [0.01, 0.99], method="nearest")
        return replace(fit_axis(both, text, scale, include=ends), integer=whole)

    sections = [
        Section(changes.names[at], [_histograms(changes, at, axis(at), label)]) for at in shown
    ]
    for (first, second), before, after, *_ in pairs.itertuples():
        at = [changes.names.index(first), changes.names.index(second)]
        panel = Panel(axis(at[0]), axis(at[1]))
        panel.add("points", *changes.prior[:MOST_POINTS, at].T, label="prior draws", color=GREY)
        panel.add("points", *changes.members[:MOST_POINTS, at].T, label=f"{label} draws")
        sections.append(Section(f"Rank correlation {after:+.2f}, from {before:+.2f}", [panel]))
    lead = headline(results)
    if len(shown) < len(changes.names):
        lead += f". These are the {len(shown):,} most changed of {len(changes.names):,} parameters"
    return sections, lead


def _histograms(changes: ParameterChanges, at: int, axis: Axis, label: str) -> Panel:
    samples = changes.prior[:, at], changes.members[:, at]
    held = [values[axis.holds(values)] for values in samples]
    both = np.concatenate(held)
    if not both.size:
        return Panel(axis, Axis(names=[]), message="No draw has a finite value")
    edges = bin_edges(both, axis, lattice_step(both), (-np.inf, np.inf))
    before, after = (
        100 * np.histogram(own, edges)[0] / len(sample)
        for own, sample in zip(held, samples, strict=True)
    )
    top = 1.05 * max(before.max(), after.max())
    panel = Panel(axis.spanning(edges[[0, -1]]), Axis("draws (%)", (0, top)))
    x, raised = bar_outline(edges, 0)
    panel.add("dist", x, 0, after.repeat(4) * raised, label=label)
    panel.add("outline", edges.repeat(2), np.pad(before.repeat(2), 1), label="prior", color=GREY)
    return panel
