"""Violating against other draws, in the plane of the two leading parameters."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...run.record import Results
from .._numbers import percent
from ._axis import Axis, Scale, fit_axis
from ._bins import lattice_step
from ._options import Options
from ._scene import Panel, Phrase, Section, blank
from ._shown import row_title, with_units

if TYPE_CHECKING:
    from ..explanation import Explanation

VISUAL_OF = {
    "violating": "violating_points",
    "failed": "violating_points",
    "unknown": "unknown_points",
    "fine": "points",
}
FEW = 100
# The upper tail is this many times as long as the lower.
SKEWED = 1.5


def cause(results: Results, explanation: "Explanation", options: Options) -> Section:
    plane, rule, title = explanation.plane, explanation.rule, _title(results, explanation.title)
    if plane is None:
        return Section(title, [blank(explanation.sentences[0])])
    # Importing it loads scikit-learn, which the other plots do not need.
    from ...explain._diagnosis import MARGIN

    names, values = list(plane.values.columns), plane.values.to_numpy(float)
    outcomes = plane.outcome.to_numpy()
    present = [outcome for outcome in VISUAL_OF if (outcomes == outcome).any()]
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, (len(values), 2))
    notes, axes, points = [], [], []
    for column, name in enumerate(names):
        own, display = values[:, column], results.schema.display(name)
        label = with_units(options.name(name, display), results.catalogue.units(name))
        finite = own[np.isfinite(own)]
        if whole := lattice_step(finite) == 1 and np.ptp(finite) < FEW:
            own = own + jitter[:, column]
            notes.append("Whole numbers are jittered.")
        blamed = own[(outcomes == present[0]) & np.isfinite(own)]
        include = np.quantile(blamed, [0.02, 0.98], method="nearest") if blamed.size else ()
        include = np.append(include, [0] * (name == MARGIN))
        # The plane over-represents rare outcomes, so the prior's own draws show its shape best.
        prior = results.get(name).values if name in results.catalogue else finite
        scale = "linear" if whole else options.scale or _log_if_skewed(prior, finite)
        axes.append(replace(fit_axis(own, label, scale, include=include), integer=whole))
        points.append(own)
    if len(names) == 1:
        axes.append(Axis.listing([name for outcome in present for name in ("", outcome, "")]))
        lines = np.array([3 * present.index(outcome) + 1 for outcome in outcomes])
        points.append(lines + 3.5 * jitter[:, 1])

    panel = Panel(axes[0], axes[1])
    for outcome in present:
        own = (outcomes == outcome) & axes[0].holds(points[0]) & axes[1].holds(points[1])
        label = f"{outcome}: {own.sum():,} of {plane.totals[outcome]:,} shown"
        bold = {"size": 22, "alpha": 0.9} if own.sum() < FEW else {}
        panel.add(VISUAL_OF[outcome], points[0][own], points[1][own], label=label, **bold)
    for condition in rule.conditions if rule else ():
        if condition.term == names[0]:
            panel.add("bound", condition.threshold, panel.y.limits, label="rule")
        elif condition.term in names:
            panel.add("bound", panel.x.limits, condition.threshold, label="rule")
    if names[-1] == MARGIN:
        panel.add("bound", panel.x.limits, 0, label="bound")
    phrases = []
    if rule:
        scores = f"precision {percent(rule.precision)}, coverage {percent(rule.coverage)}"
        named = re.sub(r"[^\s^()\[]+", lambda word: results.schema.display(word[0]), str(rule))
        phrases.append(Phrase(f"Rule: {named} ({scores})"))
    return Section(title, [panel], phrases, notes)


def _title(results: Results, title: str) -> str:
    """With the row that it names as the other plots show it."""
    rows = [row for row in results.rows if row.label in title]
    row = max(rows, key=lambda row: len(row.label), default=None)
    return title.replace(row.label, row_title(results, row)) if row else title


def _log_if_skewed(prior: np.ndarray, drawn: np.ndarray) -> Scale | None:
    """For a positive parameter whose prior is more symmetric in its logarithm."""
    prior = prior[np.isfinite(prior)]
    if not prior.size or min(prior.min(), drawn.min(initial=1)) <= 0:
        return None
    low, middle, high = np.quantile(prior, [0.025, 0.5, 0.975])
    if not low < middle < high:
        return None
    skew, log_skew = (high - middle) / (middle - low), np.log(high / middle) / np.log(middle / low)
    return "log" if skew > SKEWED and skew * log_skew > 1 else None
