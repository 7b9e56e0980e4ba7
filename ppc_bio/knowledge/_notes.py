"""The sentences that say what was merged or dropped."""

from collections.abc import Iterable, Sequence, Sized
from itertools import islice

import numpy as np

from .._messages import counted, first_few

type Count = int | np.integer


def examples(items: Iterable[object], most: int = 3, total: int | None = None) -> str:
    """`first_few`, with long items cut short. An iterator is not read to its end."""
    total = len(items) if isinstance(items, Sized) else total
    texts = map(str, islice(items, most))
    return first_few((t if len(t) <= 70 else t[:69] + "…" for t in texts), most, total)


def note(template: str, count: Count, noun: str, items: Iterable[object] = ()) -> list[str]:
    """A sentence with the count and noun in place of its first `{}`, or none for a count of 0."""
    if not count:
        return []
    sentence = template.replace("{}", counted(count, noun), 1)
    shown = examples(items, total=int(count))
    return [f"{sentence} ({shown})." if shown else f"{sentence}."]


def titles_note(titles: Sequence[str]) -> list[str]:
    return note("Skipped {} above the table", len(titles), "line", titles)
