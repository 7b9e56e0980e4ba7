"""What the pattern of the Jacobian decides: an LU factorisation's order, and the states' roles."""

from collections.abc import Iterable
from itertools import accumulate, chain

from ._expression import Node, ancestors


class Factorisation:
    """The layout of a sparse LU factorisation that pivots on the diagonal, in a fixed order.

    Entries are stored row by row in pivot order. Row `r` is that of state `order[r]`, runs from
    `row_start[r]` to `row_start[r + 1]`, and has its pivot at `diagonal[r]`.
    """

    def __init__(self, pattern: list[Iterable[int]]) -> None:
        rows = [{i, *columns} for i, columns in enumerate(pattern)]
        self.order = _eliminate(rows)
        rank = {state: position for position, state in enumerate(self.order)}
        ordered = [sorted(rows[state], key=rank.__getitem__) for state in self.order]
        self.entries = [(i, j) for i, row in zip(self.order, ordered, strict=True) for j in row]
        self.row_start = list(accumulate(map(len, ordered), initial=0))
        self.diagonal = [k for k, (i, j) in enumerate(self.entries) if i == j]
        self.column = list(chain.from_iterable(ordered))
        self.rank = [rank[state] for state in range(len(rows))]

    def solution(self, factors: list[Node], right_side: list[Node]) -> list[Node]:
        """Forward and back substitution, with the inverse of each pivot in its place."""
        x = list(right_side)

        def reduced(r: int, entries: Iterable[int]) -> Node:
            total = x[self.order[r]]
            for k in entries:
                total = (-factors[k]).call("fma", x[self.column[k]], total)
            return total

        # Each sum ends with the latest of its terms, which it would otherwise wait for.
        for r, state in enumerate(self.order):
            x[state] = reduced(r, range(self.row_start[r], self.diagonal[r]))
        for r, state in reversed(list(enumerate(self.order))):
            pivot = self.diagonal[r]
            x[state] = reduced(r, range(self.row_start[r + 1] - 1, pivot, -1)) * factors[pivot]
        return x


def _eliminate(rows: list[set[int]]) -> list[int]:
    """Choose pivots by Markowitz's rule, adding the fill to `rows`."""
    right = {i: set(row) for i, row in enumerate(rows)}
    below: dict[int, set[int]] = {j: set() for j in right}
    for i, row in right.items():
        for j in row:
            below[j].add(i)
    order = []
    while right:
        pivot = min(right, key=lambda k: (len(right[k]) - 1) * (len(below[k]) - 1))
        order.append(pivot)
        columns, users = right.pop(pivot) - {pivot}, below.pop(pivot) - {pivot}
        for i in users:
            rows[i] |= columns
            right[i] = (right[i] | columns) - {pivot}
        for j in columns:
            below[j] = (below[j] | users) - {pivot}
    return order


def accumulators(states: list[Node], rates: list[Node]) -> list[bool]:
    """Which states, like an area under a curve, feed back on nothing, themselves included."""
    feeding = set(states)
    while True:
        read = ancestors(r for state, r in zip(states, rates, strict=True) if state in feeding)
        if feeding <= set(read):
            return [state not in feeding for state in states]
        feeding.intersection_update(read)
