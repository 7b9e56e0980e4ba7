"""How many draws of each quantity a report keeps within its memory budget."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

DEFAULT_MEMORY = "400MB"
PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
FLAGGED_SHARE = 1 / 8
MOST_FLAGGED = 1000
SCALAR_BYTES = 8


def parse_memory(memory: float | str) -> int:
    """Bytes, from a number or from text such as "500MB" or "2 GiB"."""
    found = re.fullmatch(
        r"\s*(\d+\.?\d*(?:e\+?\d+)?)\s*(?:([kmgt])(i?))?b?\s*", str(memory).lower()
    )
    if not found or float(found[1]) == 0:
        raise ValueError(f'memory={memory!r} is not a size. Give bytes, or text such as "500MB".')
    prefix = found[2] or ""
    return int(
        float(found[1]) * (1024 ** list(PREFIXES).index(prefix) if found[3] else PREFIXES[prefix])
    )


@dataclass(frozen=True)
class MemoryPlan:
    """The first `whole` draws are kept of everything, and the first `extended` of `light` names.

    Up to `flagged` violating draws of each check, and as many failed ones, are kept apart.
    """

    whole: int
    extended: int
    light: frozenset[str]
    flagged: int

    @classmethod
    def within(cls, sizes: Mapping[str, int], draws: int, checks: int, memory: int) -> "MemoryPlan":
        """Share out `memory` among quantities that take `sizes` bytes a draw."""
        total = max(1, sum(sizes.values()))
        flagged = int(min(max(1, memory * FLAGGED_SHARE / total / (checks + 1)), MOST_FLAGGED))
        room = memory * (1 - FLAGGED_SHARE)
        whole = int(min(max(1, room // total), draws))
        scalars = sum(size for size in sizes.values() if size <= SCALAR_BYTES)
        extended = int(min(draws, room / 2 // max(1, scalars)))
        if extended <= whole:
            return cls(whole, whole, frozenset(), flagged)
        ascending = sorted(sizes, key=sizes.__getitem__)
        used = accumulate(sizes[name] * extended for name in ascending)
        light = [name for name, size in zip(ascending, used, strict=True) if size <= room / 2]
        room -= extended * sum(sizes[name] for name in light)
        return cls(int(max(1, room // total)), extended, frozenset(light), flagged)

    def after(self, earlier: "MemoryPlan", drawn: int) -> "MemoryPlan":
        """This plan, without what an `earlier` one has dropped of the first `drawn` draws."""
        whole = self.whole if earlier.whole >= drawn else min(self.whole, earlier.whole)
        light = frozenset(n for n in self.light if earlier.kept(n) >= min(drawn, self.extended))
        return MemoryPlan(whole, self.extended if light else whole, light, self.flagged)

    def in_rounds(self, chains: int) -> "MemoryPlan":
        """This plan with equally many draws of each chain, where those take turns."""
        whole, extended = (max(1, n // chains) * chains for n in (self.whole, self.extended))
        return MemoryPlan(whole, extended, self.light, self.flagged)

    def kept(self, name: str) -> int:
        return self.extended if name in self.light else self.whole
