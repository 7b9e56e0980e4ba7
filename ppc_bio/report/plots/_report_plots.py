"""`Report.plot`: from its arguments to the sections of one figure."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from arviz_plots import PlotCollection

from ..._messages import first_few
from ...run.record import Results, Row
from .._observed import wants_data
from .._text import run_line
from ._cause import cause
from ._choice import (
    block_summaries,
    compact,
    default_quantities,
    quantity_sections,
    without_rescaled_counts,
)
from ._degrees import SUFFIX as DEGREES
from ._drawing import draw
from ._matrices import MATRIX_KINDS, suited_matrices
from ._options import Options, quantity_names, require_choice
from ._scene import Section
from ._shown import ShownDraws
from ._verdicts import over_time, overview
from ._vpc_numbers import vpc_variables

KINDS = (
    "overview",
    "dist",
    "forest",
    "trajectory",
    "vpc",
    "over_time",
    "degree",
    "cause",
    *MATRIX_KINDS,
)
MOST_QUANTITIES = 6


def plot_report(
    results: Results,
    quantity: str | Sequence[str] | None = None,
    *,
    kind: str | None = None,
    row: int | str | None = None,
    var_names: str | Sequence[str] | None = None,
    **given: Any,
) -> PlotCollection:
    options = Options.of(given)
    if kind is not None:
        require_choice("kind of plot", kind, KINDS)
    if options.shapes_a_vpc and kind not in (None, "vpc"):
        raise ValueError(
            f'x=, by=, bins=, lloq= and quantiles= are for kind="vpc", and this is kind={kind!r}. '
            "Leave them out."
        )
    kind = "vpc" if options.shapes_a_vpc else kind
    wants_data(results, options.observed)
    names = quantity_names(quantity, var_names, row)
    if kind == "cause":
        from ..explanation import explain

        explained: Sequence[int | str | None] = names or [row]
        sections = [cause(results, explain(results, one), options) for one in explained]
    elif kind == "overview":
        sections = [overview(results, _rows(results, names, row), options)]
    elif kind == "over_time":
        sections = over_time(results, _rows(results, names, row), options)
    elif row is not None:
        found = results.find_row(row)
        sections = list(quantity_sections(results, found.check.name, kind, options, found))
    elif names:
        sections = _sections(results, names, kind, options)
    else:
        sections = _default_sections(results, kind, options)
    return draw(sections, run_line(results), options)


def _rows(results: Results, names: Sequence[str], row: int | str | None) -> list[Row]:
    if row is not None:
        return [results.find_row(row)]
    checked = {results.find_row(name).check.name for name in names}
    return [row for row in results.rows if not names or row.check.name in checked]


def _sections(
    results: Results, names: Sequence[str], kind: str | None, options: Options
) -> list[Section]:
    """As in ArviZ, `coords` and `across` apply to those quantities that have the dimension."""
    own = dict.fromkeys(names, options)
    if (options.coords or options.across) and len(names) > 1:
        keys = {
            n: ShownDraws.of(results, n, replace(options, coords={})).labels.by_key for n in names
        }
        for key in filter(None, [*options.coords, options.across]):
            require_choice(
                "dimension", key, {key: None for known in keys.values() for key in known}
            )
        for name in names:
            coords = {key: value for key, value in options.coords.items() if key in keys[name]}
            across = options.across if options.across in keys[name] else None
            own[name] = replace(options, coords=coords, across=across)
    return [s for name in own for s in quantity_sections(results, name, kind, own[name])]


def _default_sections(results: Results, kind: str | None, options: Options) -> list[Section]:
    names = default_quantities(results, options.observed)
    if kind == "trajectory":
        timed = [row.check.name for row in results.rows if len(row.check.times) > 1]
        names = list(dict.fromkeys(timed or results.catalogue.trajectories))
    elif kind == "vpc":
        names = vpc_variables(results, options)
    elif kind and kind in MATRIX_KINDS:
        names = suited_matrices(results, kind)
    elif kind == "degree":
        blocks = [block.name for block in results.schema.blocks]
        names = [n for b in blocks for n in block_summaries(results, b) if n.endswith(DEGREES)]
    elif kind is not None:
        names = [name for name in names if not name.endswith(DEGREES)]
    if not names:
        raise ValueError(f"Nothing in this model suits kind={kind!r}. Leave kind= out.")
    shown = (names if len(names) <= MOST_QUANTITIES else without_rescaled_counts(names))[
        :MOST_QUANTITIES
    ]
    left_out = [name for name in names if name not in shown]
    sections = _sections(results, shown, kind, options if len(shown) == 1 else compact(options))
    sections = sorted(sections, key=lambda section: section.is_wide)
    if kind is None and len(results.rows) > 1:
        sections.insert(0, overview(results, results.rows, compact(options)))
    if left_out:
        more = first_few(map(results.schema.display, left_out), 4)
        for section in sections:
            section.notes = [*section.notes, f"Not shown: {more}; plot them by name."]
    return sections
