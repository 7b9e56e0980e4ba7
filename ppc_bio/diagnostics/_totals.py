"""Named counts that add up across batches, with the first few draws behind each."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

MOST_NAMED = 1000
MOST_PRINTED = 8


@dataclass(frozen=True)
class Totals:
    counts: Counter[str] = field(default_factory=Counter)
    draws: Mapping[str, list[int]] = field(default_factory=dict)

    @classmethod
    def of(cls, **entries: int | np.ndarray) -> "Totals":
        """Each entry is a count, or the numbers of the draws that it counts."""
        draws = {k: v.tolist() for k, v in entries.items() if isinstance(v, np.ndarray)}
        counts = {k: len(v) if isinstance(v, np.ndarray) else v for k, v in entries.items()}
        return cls(Counter(counts), draws)

    def __add__(self, other: "Totals") -> "Totals":
        draws = {
            key: [*self.draws.get(key, ()), *other.draws.get(key, ())][:MOST_NAMED]
            for key in {**self.draws, **other.draws}
        }
        return Totals(self.counts + other.counts, draws)

    def draws_text(self, key: str) -> str:
        named, count = self.draws[key][:MOST_PRINTED], self.counts[key]
        more = f" and {count - len(named):,} more" if count > len(named) else ""
        return f"draw{'s' * (count > 1)} {', '.join(map(str, named))}{more}"
