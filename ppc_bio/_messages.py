"""Phrases that errors and reports share."""

from collections.abc import Iterable


def first_few(items: Iterable[object], most: int = 6, total: int | None = None) -> str:
    """Up to `most` items, and how many of the `total` are left out.

    >>> first_few("abcde", most=3)
    'a, b, c and 2 more'
    """
    listed = list(items)
    shown = listed[:most]
    hidden = (len(listed) if total is None else total) - len(shown)
    return ", ".join(map(str, shown)) + (f" and {hidden:,} more" if hidden > 0 else "")
