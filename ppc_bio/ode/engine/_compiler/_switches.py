"""Discontinuity locking: hold each branch to one side for a step, and say where that ends."""

import math
from collections import ChainMap
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from .._workspace import VANISHED
from ._calculus import EPSILON, STEPWISE, along, as_choice
from ._domains import has_vanished
from ._expression import Node, Reads, ancestors, rebuild, substitute

_KINKS = frozenset({"abs", "max", "min"})
# A switch is crossed by this share of the values compared, so that one which differs from it by
# round-off alone is crossed at the same time.
_OVERSHOOT = 16 * EPSILON
# The condition `t > T` turns true this share of the time after T, which the clock can tell from T.
JUST_AFTER = 1e-11


class HeldCondition(NamedTuple):
    """A trigger's condition, with the switches that it reads."""

    truth: Node
    next_time: Node  # Of its switches that are linear in time.
    gaps: list[int]
    just_after: Node  # Whether the present is just after one of those times.
    equated: set[Node]  # The time or the states, if it tests them for equality.


class SwitchingFunctions:
    """The comparisons, roundings and kinks of some expressions, which are smooth once held.

    One that is linear in time takes its side at time `probe`. The stepper sets that just past the
    start of a stretch, and ends the stretch at `next()`. Any other reads its side from an input,
    and has one or two switching functions, `gaps`, that are positive while that side is right.
    """

    def __init__(self, time: Node, probe: Node | None = None) -> None:
        self._graph, self._time = time.graph, time
        self._probe = probe or time.graph.input("probe", 0, Reads.PARAMS)
        self._waits: dict[Node, None] = {}
        self._held: dict[Node, Node] = {}
        self._sides: dict[Node, Node] = {}  # By test, inner ones first.
        self._clear_tests: dict[Node, Node] = {}  # Comparisons, by more than round-off.
        self.gaps: list[Node] = []
        self.overshoots: list[Node] = []
        self._owners: list[Node] = []  # The side that each gap belongs to.

    def hold(self, roots: list[Node]) -> list[Node]:
        return rebuild(roots, lambda _, node: self._hold(node), self._held)

    def hold_condition(self, root: Node) -> HeldCondition:
        """Like `hold`, but a comparison with time has its own value at the instant of equality."""
        others, self._waits = self._waits, {}
        just_after = [self._graph.constant(0)]
        equated: set[Node] = set()

        def rule(_: Node, node: Node) -> Node:
            if node.op not in ("lt", "le", "eq") or not node.moves or node.args[0] is node.args[1]:
                return self._hold(node)
            if line := self._line(node.args[0] - node.args[1]):
                truth, late = self._compare_exactly(node.op, *line)
                just_after.append(late)
                return truth
            if node.op == "eq":
                equated.update(x for x in ancestors([node]) if x.op == "input" and x.moves)
            return self._hold(node)

        held: dict[Node, Node] = {}
        (truth,) = rebuild([root], rule, held)
        own, self._waits = self._waits, others | self._waits
        read = set(ancestors(held.values()))
        gaps = [k for k, owner in enumerate(self._owners) if owner in read]
        late = reduce(Node.__or__, just_after)
        return HeldCondition(truth, self._first_of(own), gaps, late, equated)

    def _compare_exactly(self, op: str, value: Node, slope: Node) -> tuple[Node, Node]:
        """Compare a line with zero, where the instant of equality lasts until just after it."""
        floor = self._graph.input("time_floor", 0, Reads.PARAMS)
        lag = slope.call("scale", JUST_AFTER * abs(self._probe - value / slope).call("max", floor))
        lag = (abs(lag) < math.inf).select(lag, 0)
        low, high = value.call("min", value - lag), value.call("max", value - lag)
        for end in {"lt": [high], "le": [low], "eq": [low, high]}[op]:
            self._waits[-end / slope] = None
        truth = {"lt": high < 0, "le": low <= 0, "eq": (low <= 0) & (high >= 0)}[op]
        return truth, abs(value - lag) < 0.5 * abs(lag)

    def side_of_each_gap(self) -> list[int]:
        return [owner.value[1] for owner in self._owners]

    def hold_state_jumps(self, roots: list[Node], unless: Node) -> list[Node]:
        """Roots that were held, as written but for jumps on states, whose noise could tip them."""

        def rule(written: Node, node: Node) -> Node:
            held = self._held[written]
            is_jump = written.op in STEPWISE and written.reads & Reads.STATES and not held.moves
            return unless.select(node, held) if is_jump else node

        return rebuild(roots, rule)

    def next(self) -> Node:
        """The first switch linear in time from `probe` on, among the expressions held so far."""
        return self._first_of(self._waits)

    def _first_of(self, waits: Iterable[Node]) -> Node:
        ahead = [(wait >= 0).select(self._probe + wait, math.inf) for wait in waits]
        return reduce(lambda a, b: a.call("min", b), ahead, self._graph.constant(math.inf))

    def settled(self) -> list[Node]:
        """Each side anew: kept if its gaps are as the stepper last noted them, else as written.

        So a quantity that rests on a threshold is not tipped over by an unrelated dose. Values
        that differ by round-off alone are equal, as a baseline that is written in two ways is.
        """
        done: dict[Node, Node] = {}
        for test, side in self._sides.items():
            (written,) = rebuild([self._clear_tests.get(test, test)], lambda _, node: node, done)
            unmoved, before = self._graph.constant(1), ChainMap({side: side}, done)
            for k, owner in enumerate(self._owners):
                if owner is side:
                    (gap,) = rebuild([self.gaps[k] + self.overshoots[k]], lambda _, n: n, before)
                    unmoved &= gap.call("eq", self._graph.input("noted_gaps", k, Reads.STEPPER))
            done[side] = unmoved.select(side, written)
        return [done[side] for side in self._sides.values()]

    def in_use(self, roots: list[tuple[Node, Node]]) -> list[Node]:
        """Whether each gap bears on a held root, given whether each root is in use itself."""
        tests = {side: test for test, side in self._sides.items()}
        nothing = self._graph.constant(0)
        used: dict[Node, Node] = {}
        for root, wanted in roots:
            used[root] = used.get(root, nothing) | wanted
        for node in reversed(ancestors([*used, *self._sides])):
            if node not in used or not node.reads & Reads.STEPPER:
                continue
            args = tests[node].args if node in tests else node.args
            needs = [used[node]] * len(args)
            if node.op == "select" and not args[0].moves:
                needs[1:] = used[node] & args[0], used[node] & ~args[0]
            for arg, need in zip(args, needs, strict=True):
                used[arg] = used.get(arg, nothing) | need
        return [used.get(owner, nothing) for owner in self._owners]

    def _hold(self, node: Node) -> Node:
        if not node.moves:
            return node
        if node.op in _KINKS:
            x = node.args[0]
            test, *branches = as_choice(node) or (x < 0, -x, x)
            return self._hold(test).select(*branches)
        if node.op == "floor":
            return self._hold_floor(node, *node.args)
        if node.op not in STEPWISE or node.args[0] is node.args[1]:
            return node
        a, b = node.args
        if line := self._line(a - b):
            self._waits[-line[0] / line[1]] = None
            return self._at_probe(node)
        if node.op == "eq":  # Between switches it holds throughout, or for single instants.
            return node
        return self._side_of_less(a, b) if node.op == "lt" else ~self._side_of_less(b, a)

    def _hold_floor(self, node: Node, x: Node) -> Node:
        if line := self._line(x):
            value, slope = line
            self._waits[(value.call("floor") + (slope > 0) - value) / slope] = None
            return self._at_probe(node)
        if node not in self._sides:
            side = self._new_side(node)
            self._add_gap(side, x - side, abs(x))
            self._add_gap(side, side + 1 - x, abs(x))
        return self._sides[node]

    def _side_of_less(self, a: Node, b: Node) -> Node:
        # What has run out is not above zero, but what has only decayed out of range still is.
        excess = b - a if a.moves else b - a - has_vanished(b).select(0, VANISHED)
        if (test := excess > 0) not in self._sides:
            side = self._new_side(test)
            self._add_gap(side, side.select(excess, -excess), abs(a) + abs(b))
            self._clear_tests[test] = excess > (0.5 * self.overshoots[-1]).call("min", 1e290)
        return self._sides[test]

    def _new_side(self, test: Node) -> Node:
        self._sides[test] = self._graph.input("sides", len(self._sides), Reads.STEPPER)
        return self._sides[test]

    def _add_gap(self, side: Node, gap: Node, size: Node) -> None:
        self.gaps.append(gap)
        self.overshoots.append(_OVERSHOOT * size)
        self._owners.append(side)

    def _line(self, node: Node) -> tuple[Node, Node] | None:
        """The value at `probe` and the slope, if the node is a straight line in time."""
        if node.reads & (Reads.STATES | Reads.STEPPER) or any(
            part.op in STEPWISE and part.moves for part in ancestors([node])
        ):
            return None
        (slope,) = along([node], {self._time: 1})
        return None if slope.moves else (self._at_probe(node), slope)

    def _at_probe(self, node: Node) -> Node:
        return substitute([node], {self._time: self._probe})[0]
