"""Sharing a trajectory's scenarios, states and subjects out among panels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np
import pandas as pd

from ...diagnostics.time import Timeline
from ...run.record import Row
from .._wording import worst_first
from ._shown import Picks, ShownDraws, outside

POPULATION_DIMS = {"subject", "individual", "patient", "id"}
# A dimension of unknown meaning that is longer than this is taken for a population.
MOST_LEVELS = 12
MOST_ROWS_PLACED = 200


@dataclass(frozen=True)
class Facet:
    """`shown.rows` judge some of this panel, and `own` of them nothing else.

    `levels` has its label along each dimension that is split, and an event table's subject.
    """

    title: str
    shown: ShownDraws
    own: list[Row]
    levels: dict[str, str]


def facets(shown: ShownDraws, timeline: Timeline) -> tuple[list[Facet], list[str]]:
    """At most `max_panels` facets, and notes on how they were chosen."""
    splits, most = _splits(shown, timeline), shown.options.max_panels
    covers = [(row, shown.covered(row)) for row in worst_first(shown.rows)[:MOST_ROWS_PLACED]]
    count = int(np.prod([len(levels) for _, levels in splits]))
    chosen = list(islice(product(*(range(len(levels)) for _, levels in splits)), most))
    notes = []
    if count > most:
        worst = list(_worst(shown, splits, covers))
        chosen = sorted(list(dict.fromkeys([*worst, *chosen]))[:most])
        which = "with those that violate most" if worst else "the first"
        notes.append(f"{most} of {count:,} panels are shown, {which}; coords= picks others.")
    made = []
    for index in chosen:
        picked = [(dim, *levels[at]) for (dim, levels), at in zip(splits, index, strict=True)]
        picks = {dim: positions for dim, _, _, positions in picked}
        part = shown.within(picks)
        rows = [(row, covered) for row, covered in covers if part.overlaps(covered)]
        own = [row for row, covered in rows if count > 1 and _lies_in(shown, covered, picks)]
        title = ", ".join(title for _, title, _, _ in picked) if count > 1 else ""
        part = replace(part, rows=[row for row, _ in rows])
        levels = {"subject" if dim == timeline.dim else dim: label for dim, _, label, _ in picked}
        made.append(Facet(title, part, own, levels))
    return made, notes


# A dimension, and for each panel along it a title, a bare label and the positions.
type Split = tuple[str, list[tuple[str, str, np.ndarray]]]


def _splits(shown: ShownDraws, timeline: Timeline) -> list[Split]:
    splits = []
    # An event table's subjects come first, so that the scenarios of each stand side by side.
    for dim in sorted(shown.dims, key=lambda dim: dim != timeline.dim):
        positions = shown.positions(dim)
        if shown.options.across and dim == shown.across_dim:
            if key := _grouping(shown, dim):
                splits.append(_groups(shown, key))
        elif dim == timeline.dim and is_table(shown, timeline):
            splits.append(_groups(shown, "subject"))
        elif dim != timeline.dim and (len(positions) == 1 or not is_pooled(shown, dim)):
            labels = shown.array[dim].values
            levels = [(_title(shown, dim, at), str(labels[at]), np.array([at])) for at in positions]
            splits.append((dim, levels))
        elif dim != timeline.dim and (key := _grouping(shown, dim)):
            splits.append(_groups(shown, key))
    return splits


def _groups(shown: ShownDraws, key: str) -> Split:
    dim, labels = shown.labels.by_key[key]
    groups = pd.Series(shown.positions(dim)).groupby(labels[shown.positions(dim)], sort=False)
    return dim, [(f"{key} {label}", str(label), at.to_numpy()) for label, at in groups]


def _title(shown: ShownDraws, dim: str, position: int) -> str:
    label = shown.element_label(dim, position, named=True)
    return f"{shown.display_name}[{label}]" if "_dim_" in dim else label


def is_table(shown: ShownDraws, timeline: Timeline) -> bool:
    return shown.labels.by_key.get("subject", ("",))[0] == timeline.dim


def holds_states(shown: ShownDraws) -> bool:
    """Whether the variable holds several states of a `pm.ode` solve, which share no scale."""
    trajectory = shown.results.catalogue.trajectories.get(shown.name)
    return trajectory is not None and isinstance(trajectory.channel, np.ndarray)


def is_pooled(shown: ShownDraws, dim: str) -> bool:
    checks = [check for check in shown.results.checks if check.name == shown.name]
    if dim == "scenario" or holds_states(shown) or any(dim in c.levels[0] for c in checks):
        return False
    if shown.options.across:
        return False
    if dim in shown.options.coords and len(shown.positions(dim)) <= shown.options.max_panels:
        return False
    allowed = any(dim in check.allow for check in checks)
    return allowed or dim.lower() in POPULATION_DIMS or shown.array.sizes[dim] > MOST_LEVELS


def _grouping(shown: ShownDraws, dim: str) -> str | None:
    """An annotation along a pooled dimension that a check gives its rows by."""
    skipped = (shown.options.across, "time", dim)
    keys = (key for row in shown.rows for key in row.level if key not in skipped)
    # Gene sets overlap, so they cannot share the genes out among panels.
    keys = (key for key in keys if key not in shown.labels.sets)
    return next((key for key in keys if shown.labels.by_key[key][0] == dim), None)


def _lies_in(shown: ShownDraws, covered: Picks, picks: Picks) -> bool:
    return all(
        np.isin(covered.get(dim, np.arange(shown.array.sizes[dim])), positions).all()
        for dim, positions in picks.items()
    )


def _worst(
    shown: ShownDraws, splits: list[Split], covers: list[tuple[Row, Picks]]
) -> Iterator[tuple[int, ...]]:
    """Panels by the worst row that judges them alone, and then by their values out of range."""
    panel_of = []
    for dim, levels in splits:
        panel_of.append(np.full(shown.array.sizes[dim], -1))
        for number, (_, _, positions) in enumerate(levels):
            panel_of[-1][positions] = number
    for row, covered in covers:
        if not row.count.hits or not shown.overlaps(covered):
            continue
        part = shown.within(covered)
        panels = [own[part.positions(dim)] for (dim, _), own in zip(splits, panel_of, strict=True)]
        if all(len(np.unique(numbers)) == 1 for numbers in panels):
            yield tuple(int(numbers[0]) for numbers in panels)
            continue
        values = part.flagged()
        beyond = outside(row.check, values).sum(axis=0)
        counts = np.zeros([len(levels) for _, levels in splits], int)
        at = np.indices(beyond.shape, sparse=True)
        index = [n[at[shown.dims.index(dim)]] for (dim, _), n in zip(splits, panels, strict=True)]
        np.add.at(counts, tuple(np.broadcast_to(i, beyond.shape) for i in index), beyond)
        ranked = np.argsort(-counts, axis=None, kind="stable")[: np.count_nonzero(counts)]
        yield from zip(
            *np.unravel_index(ranked[: shown.options.max_panels], counts.shape), strict=True
        )
