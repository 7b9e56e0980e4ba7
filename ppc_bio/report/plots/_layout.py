"""Where each panel and each line of text goes, in pixels from the top left.

Back ends lay out grids of equal cells with no room for headings or a caption, and each does so
differently. Placing everything here gives the same figure on all of them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched, groupby

from ._lettering import BOLD_WIDENING, LARGE, LEADING, NORMAL, SMALL, shortened, width_of, wrapped
from ._options import Options
from ._scene import Panel, Phrase, Section
from ._visuals import GREY, RED, VERDICT_COLOURS

MARGIN, GUTTER = 14, 22
WIDTHS = {1: 640, 2: 920}
COLUMN_WIDTH = 330
LISTING_WIDTH = 860
ROW_HEIGHT = 22
UNDER_AXES = 52
LEGEND_KEY, LEGEND_ROW = 52, 20
MOST_PHRASES = 4


@dataclass(frozen=True)
class Text:
    """One line, centred on `y`. `align` says which part of it lies at `x`."""

    text: str
    x: float
    y: float
    size: float = SMALL
    bold: bool = False
    colour: str | None = None
    align: str = "left"


@dataclass(frozen=True)
class Frame:
    """A panel whose text has been cut to fit, and the place of its axes."""

    panel: Panel
    left: float
    top: float
    width: float
    height: float

    @property
    def tick_counts(self) -> tuple[int, int]:
        labels = self.panel.x.ticks(6)[1]
        widest = max((width_of(label, SMALL) for label in labels), default=0)
        return max(2, min(9, int(self.width / max(40, widest + 14)))), max(2, int(self.height / 32))


@dataclass
class FigureLayout:
    """Fills from the top down. `height` is how far it has got."""

    options: Options
    width: float
    beside_widths: tuple[float, float]
    stretch: float = 1
    height: float = MARGIN
    frames: list[Frame] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)
    legend_top: float = 0
    legend_columns: int = 1

    @property
    def room(self) -> float:
        return self.width - 2 * MARGIN

    def heading(
        self, title: str, phrases: Sequence[Phrase], left: float, room: float, size: float = LARGE
    ) -> float:
        """Write a title and phrases at the current height, and return where they end."""
        y = self.height
        for line in wrapped(title, size * BOLD_WIDENING, room, 2) * self.options.shows("title"):
            self.texts.append(Text(line, left, y + size * LEADING / 2, size, bold=True))
            y += size * LEADING
        if len(phrases) > MOST_PHRASES:
            rest = Phrase(f"and {len(phrases) - MOST_PHRASES + 1:,} more in report.table")
            phrases = [*phrases[: MOST_PHRASES - 1], rest]
        for phrase in phrases if self.options.shows("verdicts") else ():
            indent = self._verdict(phrase.verdict, left, y + SMALL * LEADING / 2)
            for line in wrapped(phrase.text, SMALL, room - indent, 3):
                self.texts.append(Text(line, left + indent, y + SMALL * LEADING / 2))
                y += SMALL * LEADING
        return y

    def _verdict(self, verdict: str, x: float, y: float) -> float:
        if verdict:
            self.texts.append(Text(verdict.upper(), x, y, SMALL, True, VERDICT_COLOURS[verdict]))
        return _verdict_width(verdict)

    def row(self, panels: Sequence[Panel], columns: int, title_size: float) -> None:
        cell = (self.room - GUTTER * (columns - 1)) / columns
        lefts = [MARGIN + column * (cell + GUTTER) for column in range(len(panels))]
        top = 6 + max(
            self.heading(panel.title, panel.phrases, left, cell, title_size)
            for panel, left in zip(panels, lefts, strict=True)
        )
        top += SMALL * LEADING * any(any(panel.corners) for panel in panels)
        frames = [self._frame(p, left, top, cell) for p, left in zip(panels, lefts, strict=True)]
        self.frames += frames
        self.height = top + max(frame.height for frame in frames) + UNDER_AXES

    def _frame(self, panel: Panel, left: float, top: float, cell: float) -> Frame:
        x, y = panel.x, panel.y
        height = self.stretch * min(290, max(160, 0.52 * cell))
        if y.names:
            y = replace(y, names=[shortened(name, SMALL, 0.4 * cell) for name in y.names])
            height = self.stretch * ROW_HEIGHT * (len(panel.y.names or ()) + 0.6)
        labels = max((width_of(label, SMALL) for label in y.ticks(8)[1]), default=0)
        before = (labels if y.names else max(labels, 28)) + 12 + 20 * bool(y.label)
        beside = panel.beside if self.options.shows("verdicts") else ()
        indent, widest = self.beside_widths
        after = 12 + indent + widest if beside else 8
        width = max(40, cell - before - after)
        x = replace(x, label=shortened(x.label, NORMAL, width + 2 * min(before, after)))
        y = replace(y, label=shortened(y.label, NORMAL, height + 40))
        frame = Frame(replace(panel, x=x, y=y), left + before, top, width, height)
        for position, phrase in enumerate(beside):
            start, level = frame.left + width + 12, top + height * float(1 - y.fraction(position))
            self._verdict(phrase.verdict, start, level)
            self.texts.append(Text(phrase.text, start + indent, level))
        self.texts += _inside(frame)
        return frame

    def footer(self, labels: Sequence[str], caption: str) -> None:
        if labels and self.options.shows("legend"):
            self.legend = {label: shortened(label, SMALL, self.room / 2 - 60) for label in labels}
            widest = LEGEND_KEY + max(width_of(label, SMALL) for label in self.legend.values())
            rows = math.ceil(len(labels) / max(1, self.room // widest))
            self.legend_top, self.legend_columns = self.height - 4, math.ceil(len(labels) / rows)
            self.height += LEGEND_ROW * rows + 4
        paragraphs = caption.split("\n") * self.options.shows("caption")
        for line in (line for text in paragraphs for line in wrapped(text, SMALL, self.room, 12)):
            self.texts.append(Text(line, MARGIN, self.height + SMALL * LEADING / 2, colour=GREY))
            self.height += SMALL * LEADING
        self.height += MARGIN / 2


def _verdict_width(verdict: str) -> float:
    return width_of(verdict.upper(), SMALL * BOLD_WIDENING) + 7 if verdict else 0


def _inside(frame: Frame) -> Iterator[Text]:
    panel = frame.panel
    start = min(0, frame.width - width_of("   ".join(panel.corners), SMALL))
    for text, x, align in zip(panel.corners, (start, frame.width), ("left", "right"), strict=True):
        if text:
            yield Text(text, frame.left + x, frame.top - 9, colour=RED, align=align)
    for index, line in enumerate(wrapped(panel.message, NORMAL, frame.width, 3)):
        y = frame.top + frame.height / 2 + index * NORMAL * LEADING
        yield Text(line, frame.left + frame.width / 2, y, NORMAL, colour=GREY, align="center")


def _as_panel(section: Section) -> Panel:
    (panel,) = section.panels
    title = ", ".join(filter(None, [section.title, panel.title]))
    return replace(panel, title=title, phrases=[*section.phrases, *panel.phrases])


def _rows_of_panels(
    sections: Sequence[Section], col_wrap: int | None
) -> Iterator[tuple[Section, int]]:
    """Sections with their numbers of columns. Neighbours of one panel each become one section."""
    for wide, run in groupby(sections, lambda section: section.is_wide):
        for section in run if wide else [Section("", list(map(_as_panel, run)))]:
            count = len(section.panels)
            usual = 2 if count in (2, 4) else 3
            yield section, min(count, col_wrap or (1 if section.is_listing else usual))


def lay_out(
    sections: Sequence[Section],
    labels: Sequence[str],
    caption: str,
    options: Options,
    size: tuple[float, float] | None,
) -> FigureLayout:
    """Place everything, in a figure of the given `size` or of the one that suits it."""
    runs = list(_rows_of_panels(sections, options.col_wrap))
    natural = max(
        LISTING_WIDTH * n if section.is_listing else WIDTHS.get(n, COLUMN_WIDTH * n)
        for section, n in runs
    )

    beside = [phrase for section in sections for panel in section.panels for phrase in panel.beside]
    beside_widths = (
        max((_verdict_width(phrase.verdict) for phrase in beside), default=0),
        max((width_of(phrase.text, SMALL) for phrase in beside), default=0),
    )

    def filled(stretch: float) -> FigureLayout:
        layout = FigureLayout(options, size[0] if size else natural, beside_widths, stretch)
        layout.height += 30 * bool(options.title)
        for section, columns in runs:
            layout.height = layout.heading(section.title, section.phrases, MARGIN, layout.room)
            layout.height += 8 * (len(section.panels) > 1 and bool(section.title))
            for panels in batched(section.panels, columns):
                layout.row(panels, columns, NORMAL if section.title else LARGE)
        layout.footer(labels, caption)
        return layout

    if size is None:
        return filled(1)
    # The height is linear in the stretch, which the axes alone take up.
    bare, usual = filled(0).height, filled(1).height
    return filled(max(0.2, (size[1] - bare) / (usual - bare)))
