"""The pictures on the pages."""

import base64
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import TYPE_CHECKING, NamedTuple

from ...run.record import Results
from .._text import run_line
from ._cause import cause
from ._choice import default_quantities, quantity_sections
from ._comparison import Compared, calibration_figure, comparison_figure
from ._drawing import caption, picture
from ._options import Options
from ._scene import Section
from ._verdicts import over_time, overview

if TYPE_CHECKING:
    from ..explanation import Explanation

MOST_QUANTITIES = 12


class Picture(NamedTuple):
    source: str
    width: int
    height: int
    description: str
    caption: str


def page_picture(sections: Sequence[Section], lead: str) -> Picture:
    png, width, height = picture(sections)
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    description = "; ".join(dict.fromkeys(section.title for section in sections))
    return Picture(source, round(width), round(height), description, caption(sections, lead))


def _picture(results: Results, sections: Sequence[Section]) -> Picture:
    return page_picture(sections, run_line(results))


def comparison_pictures(compared: Compared) -> list[Picture]:
    return [page_picture(*comparison_figure(compared, [], None, Options(backend="none")))]


def calibration_pictures(old: Results, new: Results, moved: Sequence[str]) -> list[Picture]:
    if not moved:
        return quantity_pictures(new)[0]
    return [page_picture(*calibration_figure(old, new, moved, None, Options(backend="none")))]


def overview_picture(results: Results) -> Picture | None:
    if len(results.rows) < 2:
        return None
    return _picture(results, [overview(results, results.rows, Options(backend="none"))])


def cause_picture(results: Results, explanation: "Explanation") -> Picture | None:
    if explanation.plane is None:
        return None
    return _picture(results, [cause(results, explanation, Options(backend="none"))])


def quantity_pictures(
    results: Results, observed: bool | None = None
) -> tuple[list[Picture], list[str]]:
    """The pictures, and the names of the quantities that there was no room for."""
    names = default_quantities(results, observed)
    figures = _figures(results, names[:MOST_QUANTITIES], Options(backend="none", observed=observed))
    return [_picture(results, sections) for sections in figures], names[MOST_QUANTITIES:]


def _figures(results: Results, names: Sequence[str], options: Options) -> Iterator[list[Section]]:
    """Plots of one panel go two to a figure."""
    sections = [
        section for name in names for section in quantity_sections(results, name, None, options)
    ]
    if timed := [row for row in results.rows if row.count.hits and len(row.check.times) > 1]:
        sections += over_time(results, timed, options)
    yield from map(list, batched((section for section in sections if not section.is_wide), 2))
    yield from ([section] for section in sections if section.is_wide)
