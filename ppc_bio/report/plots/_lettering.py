"""Measuring, wrapping and shortening text. Sizes are in pixels, at 100 to the inch."""

import textwrap
from functools import cache

from matplotlib.font_manager import FontProperties, findfont, get_font

SMALL, NORMAL, LARGE = 11, 12, 14
LEADING = 1.4
BOLD_WIDENING = 1.14
# Small text is snapped to pixels, which widens it.
HINTING = 1.03


@cache
def _advance(character: str) -> float:
    """A character's width in ems, in a font at least as wide as those that styles choose."""
    font = get_font(findfont(FontProperties(family=["DejaVu Sans"], weight="normal")))
    if not font.get_char_index(ord(character)):
        return 1
    font.set_size(100, 72)
    return font.load_glyph(font.get_char_index(ord(character))).linearHoriAdvance / 65536 / 100


def width_of(text: str, size: float) -> float:
    return HINTING * size * sum(map(_advance, text))


def shortened(text: str, size: float, room: float) -> str:
    """One line that fits. The middle gives way, since labels often differ only at one end."""
    whole = text = " ".join(text.split())
    keep = min(len(whole), int(4 * room / size))
    while keep > 2 and width_of(text, size) > room:
        keep -= 1
        text = f"{whole[: keep - keep // 2]}…{whole[-(keep // 2) :]}"
    return text


def wrapped(text: str, size: float, room: float, most: int) -> list[str]:
    """At most `most` lines that fit."""
    text = " ".join(text.split())
    if width_of(text, size) <= room:
        return [text] if text else []
    columns = max(1, int(0.95 * room * len(text) / width_of(text, size)))
    lines = textwrap.wrap(text, columns, break_on_hyphens=False)
    lines[most - 1 :] = [" ".join(lines[most - 1 :])]
    return [shortened(line, size, room) for line in lines if line]
