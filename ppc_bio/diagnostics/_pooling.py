"""Pooling a draw's elements into rows, of which `allow=` excuses a share."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class OrderStatistic:
    """Takes, from each group of columns, the lowest value after those that are excused.

    Groups of one size are taken together: `alike` has their numbers, and their columns as rows.
    A column may be in several groups. Columns that are `in_order` lie group by group already,
    and need no gathering.
    """

    count: int
    share: float
    alike: list[tuple[np.ndarray, np.ndarray]]
    in_order: bool

    @classmethod
    def over(
        cls, codes: np.ndarray, columns: np.ndarray, share: float
    ) -> tuple["OrderStatistic", np.ndarray]:
        """Group the `columns` whose rows of `codes` are equal. Also returns each group's codes."""
        order = np.lexsort(codes.T[::-1])
        codes, columns = codes[order], columns[order]
        starts = np.flatnonzero(np.append(True, (codes[1:] != codes[:-1]).any(axis=1)))
        sizes, width = np.diff(starts, append=len(codes)), columns.max() + 1
        alike = []
        for size in np.unique(sizes):
            numbers = np.flatnonzero(sizes == size)
            # However much the groups overlap, no more is gathered at once than there are columns.
            step = max(1, width // size)
            for own in np.split(numbers, range(step, len(numbers), step)):
                alike.append((own, columns[starts[own, None] + np.arange(size)]))
        in_order = len(alike) == 1 and bool((np.diff(columns) == 1).all())
        return cls(len(sizes), share, alike, in_order), codes[starts]

    def _excused(self, size: int) -> int:
        return int(self.share * size + 1e-9)

    def __call__(self, values: np.ndarray, all_excused: float) -> np.ndarray:
        if self.in_order and self.count == values.shape[1] and not self._excused(1):
            return values
        pooled = np.full((len(values), self.count), all_excused, values.dtype)
        for numbers, columns in self.alike:
            size = columns.shape[1]
            excused = self._excused(size)
            groups = (
                values.reshape(len(values), *columns.shape) if self.in_order else values[:, columns]
            )
            if not excused:
                pooled[:, numbers] = groups.min(axis=2)
            elif values.dtype == bool:
                pooled[:, numbers] = size - groups.sum(axis=2, dtype=np.int32) <= excused
            elif excused < size:
                # NumPy partitions with vector instructions only from 32 bits up.
                groups = groups.astype(np.promote_types(groups.dtype, np.int32), "C", copy=False)
                pooled[:, numbers] = np.partition(groups, excused, axis=2)[..., excused]
        return pooled
