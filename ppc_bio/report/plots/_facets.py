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
    """`kept.rows` judge some of this panel, and `own` of them nothing else."""

    title: str
    kept: ShownDraws
    own: list[Row]
    levels: list[str]


def facets(kept: ShownDraws, timeline: Timeline) -> tuple[list[Facet], list[str]]:
    """At most `max_panels` facets, and notes on how they were chosen."""
    splits, most = _splits(kept, timeline), kept.options.max_panels
    covers = [(row, kept.covered(row)) for row in worst_first(kept.rows)[:MOST_ROWS_PLACED]]
    count = int(np.prod([len(levels) for _, levels in splits]))
    chosen = list(islice(product(*(range(len(levels)) for _, levels in splits)), most))
    notes = []
    if count > most:
        worst = list(_worst(kept, splits, covers))
        chosen = sorted(list(dict.fromkeys([*worst, *chosen]))[:most])
        which = "with those that violate most" if worst else "the first"
        notes.append(f"{most} of {count:,} panels are shown, {which}; coords= picks others.")
    made = []
    for index in chosen:
        picked = [(dim, *levels[at]) for (dim, levels), at in zip(splits, index, strict=True)]
        picks = {dim: positions for dim, _, _, positions in picked}
        part = kept.within(picks)
        rows = [(row, covered) for row, covered in covers if part.meets(covered)]
        own = [row for row, covered in rows if count > 1 and _lies_in(kept, covered, picks)]
        title = ", ".join(title for _, title, _, _ in picked) if count > 1 else ""
        part = replace(part, rows=[row for row, _ in rows])
        made.append(Facet(title, part, own, [label for _, _, label, _ in picked]))
    return made, notes


# A dimension, and for each panel along it a title, a bare label and the positions.
type Split = tuple[str, list[tuple[str, str, np.ndarray]]]


def _splits(kept: ShownDraws, timeline: Timeline) -> list[Split]:
    splits = []
    for dim in kept.dims:
        positions = kept.positions(dim)
        if dim == timeline.dim and _is_table(kept, timeline):
            subjects = pd.Series(positions).groupby(
                kept.labels.by_key["subject"][1][positions], sort=False
            )
            splits.append((dim, [(f"subject {s}", str(s), at.to_numpy()) for s, at in subjects]))
        elif dim != timeline.dim and (len(positions) == 1 or not _is_pooled(kept, dim)):
            labels = kept.array[dim].values
            levels = [(_title(kept, dim, at), str(labels[at]), np.array([at])) for at in positions]
            splits.append((dim, levels))
        elif dim != timeline.dim and (key := _grouping(kept, dim)):
            groups = pd.Series(positions).groupby(kept.labels.by_key[key][1][positions], sort=False)
            splits.append((dim, [(f"{key} {g}", str(g), at.to_numpy()) for g, at in groups]))
    return splits


def _title(kept: ShownDraws, dim: str, position: int) -> str:
    label = kept.element_label(dim, position, named=True)
    return f"{kept.name}[{label}]" if "_dim_" in dim else label


def _is_table(kept: ShownDraws, timeline: Timeline) -> bool:
    return kept.labels.by_key.get("subject", ("",))[0] == timeline.dim


def holds_states(kept: ShownDraws) -> bool:
    """Whether the variable holds several states of a `pm.ode` solve, which share no scale."""
    trajectory = kept.results.catalogue.trajectories.get(kept.name)
    return trajectory is not None and isinstance(trajectory.channel, np.ndarray)


def _is_pooled(kept: ShownDraws, dim: str) -> bool:
    checks = [check for check in kept.results.checks if check.name == kept.name]
    if dim == "scenario" or holds_states(kept) or any(dim in c.levels[0] for c in checks):
        return False
    if dim in kept.options.coords and len(kept.positions(dim)) <= kept.options.max_panels:
        return False
    allowed = any(dim in check.allow for check in checks)
    return allowed or dim.lower() in POPULATION_DIMS or kept.array.sizes[dim] > MOST_LEVELS


def _grouping(kept: ShownDraws, dim: str) -> str | None:
    """An annotation along a pooled dimension that a check gives its rows by."""
    keys = (key for row in kept.rows for key in row.level)
    return next((key for key in keys if kept.labels.by_key[key][0] == dim), None)


def _lies_in(kept: ShownDraws, covered: Picks, picks: Picks) -> bool:
    return all(
        np.isin(covered.get(dim, np.arange(kept.array.sizes[dim])), positions).all()
        for dim, positions in picks.items()
    )


def _worst(
    kept: ShownDraws, splits: list[Split], covers: list[tuple[Row, Picks]]
) -> Iterator[tuple[int, ...]]:
    """Panels by the worst row that judges them alone, and then by their values out of range."""
    panel_of = []
    for dim, levels in splits:
        panel_of.append(np.full(kept.array.sizes[dim], -1))
        for number, (_, _, positions) in enumerate(levels):
            panel_of[-1][positions] = number
    for row, covered in covers:
        if not row.count.hits or not kept.meets(covered):
            continue
        part = kept.within(covered)
        panels = [own[part.positions(dim)] for (dim, _), own in zip(splits, panel_of, strict=True)]
        if all(len(np.unique(numbers)) == 1 for numbers in panels):
            yield tuple(int(numbers[0]) for numbers in panels)
            continue
        values = part.flagged()
        beyond = outside(row.check, values).sum(axis=0)
        counts = np.zeros([len(levels) for _, levels in splits], int)
        at = np.indices(beyond.shape, sparse=True)
        index = [n[at[kept.dims.index(dim)]] for (dim, _), n in zip(splits, panels, strict=True)]
        np.add.at(counts, tuple(np.broadcast_to(i, beyond.shape) for i in index), beyond)
        ranked = np.argsort(-counts, axis=None, kind="stable")[: np.count_nonzero(counts)]
        yield from zip(
            *np.unravel_index(ranked[: kept.options.max_panels], counts.shape), strict=True
        )
