"""Recognise rates that are a matrix times the states, plus a constant term."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from ._expression import Node, Reads, ancestors

# Past this many states, products of matrices cost more than the steps that they save.
MOST_STATES = 12


def constant_terms(rates: list[Node]) -> list[bool] | None:
    """Which rates have a term without a state. None unless all are affine and free of the time."""
    has_constant: dict[Node, bool] = {}
    for node in ancestors(rates, stop=lambda node: not node.moves):
        moving = [arg for arg in node.args if arg.moves]
        if not node.moves:
            has_constant[node] = not node.equals(0)
        elif node.op == "input" and not node.reads & Reads.TIME:
            has_constant[node] = False
        elif node.op in ("add", "sub", "neg"):
            has_constant[node] = any(has_constant[arg] for arg in node.args)
        elif node.op == "select" and not node.args[0].moves:
            has_constant[node] = any(has_constant[arg] for arg in node.args[1:])
        elif (node.op in ("mul", "scale") and len(moving) == 1) or (
            node.op == "div" and not node.args[1].moves
        ):
            has_constant[node] = has_constant[moving[0]]
        else:
            return None
    return [has_constant[rate] for rate in rates]


def multiples(outputs: list[Node], states: list[Node]) -> list[int] | None:
    """The state that each output is a multiple of, if all are, as concentrations are of amounts."""
    read = [set(ancestors([output])).intersection(states) for output in outputs]
    if constant_terms(outputs) != [False] * len(outputs) or any(len(each) != 1 for each in read):
        return None
    return [states.index(each.pop()) for each in read]


def feeding(links: Sequence[Sequence[int]], size: int) -> np.ndarray:
    """Whether state `j` feeds state `i` by any path, at `[i, j]`. Each feeds itself."""
    feeds = np.eye(size, dtype=bool)
    for i, j in links:
        feeds[i, j] = True
    for _ in range(size.bit_length()):
        feeds = feeds @ feeds
    return feeds


def fastest_rate(matrix: Sequence[Mapping[int, Node]], zero: Node) -> Node:
    """A bound on the spectral radius of the matrix's absolute values.

    A link outside every loop adds nothing to that, whatever units it converts between.
    """
    feeds = feeding([(i, j) for i, row in enumerate(matrix) for j in row], len(matrix))
    loops = [
        {j: abs(entry) for j, entry in row.items() if j != i and feeds[j, i]}
        for i, row in enumerate(matrix)
    ]
    once = [sum(row.values(), zero) for row in loops]
    twice = [sum((entry * once[j] for j, entry in row.items()), zero) for row in loops]
    own = [abs(row.get(i, zero)) for i, row in enumerate(matrix)]

    def largest(nodes: list[Node]) -> Node:
        return reduce(lambda a, b: a.call("max", b), nodes)

    return largest(own) + largest(twice) ** 0.5
