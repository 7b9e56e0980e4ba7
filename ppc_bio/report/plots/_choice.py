"""Choosing the plots that suit a model or a quantity."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...blocks import Block
from ...blocks._count_matrices import COUNT_PLOTS
from ...run.record import Results, Row
from .._observed import observed_part, wants_data
from .._wording import worst_first
from ._degrees import SUFFIX as DEGREES
from ._degrees import degree_distribution
from ._distribution import distribution
from ._forest import forest, quantile_forest
from ._matrices import MATRIX_KINDS, companion_sections, matrix_sections
from ._options import Options
from ._scene import Section
from ._shown import ShownDraws
from ._trajectory import trajectories
from ._vpc import suits_vpc, vpc_sections

ALWAYS_LISTED = (".pathway_mean", ".inclusion", ".inside_share", ".active_genes")


def block_summaries(results: Results, name: str) -> list[str]:
    """What stands for a block's indicators, whose own values are only zeros and ones."""
    blocks = [block for block in results.schema.blocks if block.name == name and block.indicators]
    return _default_plots(results, blocks)


def _default_plots(results: Results, blocks: Sequence[Block]) -> list[str]:
    names = (f"{block.name}.{suffix}" for block in blocks for suffix in block.default_plots)
    return [name for name in names if name in results.catalogue.summaries]


def quantity_sections(
    results: Results, name: str, kind: str | None, options: Options, row: Row | None = None
) -> Iterator[Section]:
    names = dict.fromkeys(check.name for check in results.checks)
    name = name if name in names else results.schema.resolve(name)
    if kind and kind in MATRIX_KINDS:
        yield from matrix_sections(results, name, kind, options)
        return
    if kind == "vpc" or (name not in names and wants_data(results, options.observed)):
        name = observed_part(results, name)
    checked = name in names
    # A summary that is checked only over windows is plotted over those, and whole if it can be.
    windowed = [own for own in names if own.startswith(f"{name}[") and not checked]
    for each in windowed:
        yield from quantity_sections(results, each, kind, options)
    if windowed and results.catalogue.exposures.find(name):
        return
    if kind == "degree" and not name.endswith(DEGREES):
        owner = results.catalogue.variable_behind(name)
        stand_ins = [n for n in block_summaries(results, owner) if n.endswith(DEGREES)]
        if not stand_ins:
            raise ValueError(f'kind="degree" needs edges or links, and {name!r} is neither.')
    else:
        stand_ins = [] if kind or checked or options.coords else block_summaries(results, name)
    for stand_in in stand_ins:
        yield from quantity_sections(results, stand_in, None, options)
    if stand_ins:
        return
    shown = ShownDraws.of(results, name, options, row)
    if kind == "vpc" or (kind is None and row is None and suits_vpc(shown)):
        yield from vpc_sections([shown])[0]
        # Quantiles need not show what violates a check.
        if kind or not shown.rows:
            return
    if kind in (None, "degree") and name.endswith(DEGREES) and name in results.catalogue.summaries:
        yield degree_distribution(shown)
    elif kind == "trajectory" or (kind is None and shown.timeline):
        yield from trajectories([shown])
    else:
        yield from _section_per_check(shown, kind)
    if kind is None:
        yield from companion_sections(results, name, options)


def _section_per_check(shown: ShownDraws, kind: str | None) -> Iterator[Section]:
    most, notes = shown.options.max_panels, []
    checks = list(dict.fromkeys(row.index for row in worst_first(shown.rows)))
    if len(checks) > most:
        notes.append(f"These are the worst {most} of {len(checks):,} checks; row= picks others.")
        shown = replace(shown, rows=[row for row in shown.rows if row.index in checks[:most]])
    for part in shown.by_check():
        if part.options.across:
            yield quantile_forest(part)
            continue
        listed = kind == "forest" or (kind is None and _suits_forest(part))
        for section in [forest(part)] if listed else map(distribution, part.by_linkage()):
            yield replace(section, notes=[*section.notes, *notes])


def _suits_forest(shown: ShownDraws) -> bool:
    few = shown.size <= shown.options.max_rows
    return shown.size > 1 and (few or len(shown.rows) > 1 or shown.name.endswith(ALWAYS_LISTED))


def default_quantities(results: Results, observed: bool | None = None) -> list[str]:
    """The checked quantities, worst first, and then those that show what the model is about."""
    checked = [row.check.name for row in worst_first(results.rows)]
    names, blocks = list(checked), results.schema.blocks
    if wants_data(results, observed):
        # Summaries stand for a count matrix.
        summarised = {results.catalogue.variable_behind(name) for name in results.run.summaries}
        decided = results.data.batch.values
        names += [name for name in results.run.noisy if name in decided.keys() - summarised]
    names += _default_plots(results, [block for block in blocks if not block.indicators])
    for suffix in COUNT_PLOTS:
        names += [name for name in results.run.summaries if name.endswith(f".{suffix}")]
    names += _default_plots(results, [block for block in blocks if block.indicators])
    trajectories = results.catalogue.trajectories
    names += [n for n in map(results.catalogue.variable_behind, checked) if n in trajectories]
    if not checked:
        parameters = results.run.parameters
        others = [n for n in reversed(results.catalogue.variables) if n not in parameters]
        names += [*trajectories, *results.run.noisy]
        names += [] if blocks and names else [*others, *parameters]
    if wants_data(results, observed):
        names = [name if name in checked else observed_part(results, name) for name in names]
    empty = {name for name, info in results.schema.variables.items() if 0 in info.shape}
    return [name for name in dict.fromkeys(names) if name not in empty]


def without_rescaled_counts(names: list[str]) -> list[str]:
    """A block's count is its density, or fraction, on another scale: keep the first of them."""
    firsts: dict[str, str] = {}
    for name in names:
        firsts.setdefault(re.sub(r"\.(density|fraction)$", ".count", name), name)
    return list(firsts.values())


def compact(options: Options) -> Options:
    """For a figure that several quantities share."""
    return replace(
        options, max_rows=min(options.max_rows, 12), max_panels=min(options.max_panels, 6)
    )
