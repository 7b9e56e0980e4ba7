"""The sentences that say what was merged or dropped."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

type Count = int | np.integer


def counted(count: Count, noun: str) -> str:
    """A count with its noun, as in "1 gene" and "1,200 genes"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def examples(items: Iterable[object], count: int = 3) -> str:
    """The first few items, followed by an ellipsis if there are more."""
    first = [str(item) for item in islice(items, count + 1)]
    shown = [text if len(text) <= 70 else text[:69] + "…" for text in first[:count]]
    return ", ".join(shown + ["…"] * (len(first) > count))


def note(template: str, count: Count, noun: str, items: Iterable[object] = ()) -> list[str]:
    """A sentence with the count and noun in place of its first `{}`, or none for a count of 0."""
    if not count:
        return []
    sentence, shown = template.replace("{}", counted(count, noun), 1), examples(items)
    return [f"{sentence} ({shown})." if shown else f"{sentence}."]


def titles_note(titles: Sequence[str]) -> list[str]:
    return note("Skipped {} above the table", len(titles), "line", titles)


def describe(headline: str, notes: Sequence[str]) -> str:
    """The printed form of an object, with its notes."""
    return "\n  ".join([headline, *notes])
