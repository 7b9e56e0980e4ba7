"""Phrases that errors and reports share."""

from collections.abc import Iterable
from difflib import get_close_matches

import numpy as np


def first_few(
    items: Iterable[object], most: int = 6, total: int | None = None, separator: str = ", "
) -> str:
    """Up to `most` items, and how many of the `total` are left out.

    >>> first_few("abcde", most=3)
    'a, b, c and 2 more'
    """
    listed = list(items)
    shown = listed[:most]
    hidden = (len(listed) if total is None else total) - len(shown)
    return separator.join(map(str, shown)) + (f" and {hidden:,} more" if hidden > 0 else "")


def counted(count: int | np.integer, noun: str) -> str:
    """A count with its noun, as in "1 gene" and "1,200 genes"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def choices_text(wrong: str, choices: Iterable[str], most: int = 12) -> str:
    """The closest matches to a wrong name, then what there is to choose from."""
    choices = list(choices)
    close = get_close_matches(wrong, choices, n=3)
    hint = f"Did you mean {' or '.join(map(repr, close))}? " if close else ""
    return f"{hint}Choose from: {first_few(choices, most)}." if choices else "It has none."


def label_text(label: object) -> str:
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, unit="auto"))
    return f"{label:.10g}" if isinstance(label, float | np.floating) else str(label)
