"""Find the times at which the equations change, so that no step crosses one."""

import math
from functools import reduce

from ._calculus import STEPWISE, along, as_choice
from ._expression import Node, Reads, ancestors, rewrite, substitute

_LINEAR = frozenset({"add", "sub", "neg", "select"})


class Switches:
    """Holds every branch that depends linearly on time to the side it takes at time `probe`.

    The stepper sets `probe` just past the start of a stretch, and ends the stretch at `next()`.
    It also stops at landmarks, where a smooth input may peak: the zero of `t - 50` in a bell
    curve, and each quarter period of a sine.
    """

    def __init__(self, time: Node, probe: Node) -> None:
        self._time, self._probe = time, probe
        self._waits: dict[Node, None] = {}

    def hold(self, roots: list[Node]) -> list[Node]:
        return rewrite(roots, self._hold)

    def next(self) -> Node:
        """The first switch or landmark from `probe` on, among the expressions held so far."""
        ahead = [(wait >= 0).select(self._probe + wait, math.inf) for wait in self._waits]
        return reduce(lambda a, b: a.call("min", b), ahead, self._probe.graph.constant(math.inf))

    def _hold(self, node: Node) -> Node:
        if not node.reads & Reads.TIME or node.op in _LINEAR:
            return node
        if node.op in ("lt", "le", "eq") and (line := self._line(node.args[0] - node.args[1])):
            self._wait_for_zero(*line)
            return self._at_probe(node)
        if node.op == "floor" and (line := self._line(node.args[0])):
            self._wait_for_integer(*line)
            return self._at_probe(node)
        if node.op in ("abs", "max", "min"):
            x = node.args[0]
            test, *branches = as_choice(node) or (x < 0, -x, x)
            held = self._hold(test)
            return node if held is test else held.select(*branches)
        self._add_landmarks(node)
        return node

    def _add_landmarks(self, node: Node) -> None:
        timed = [arg for arg in node.args if arg.reads & Reads.TIME]
        if node.op == "mul" and len(timed) == 1:
            return
        if node.op == "div" and not node.args[1].reads & Reads.TIME:
            return
        for arg in timed:
            if node.op in ("sin", "cos") and (line := self._line(arg / (math.pi / 2))):
                self._wait_for_integer(*line)
            elif line := self._line(arg):
                self._wait_for_zero(*line)

    def _line(self, node: Node) -> tuple[Node, Node] | None:
        """The value at `probe` and the slope, if the node is a straight line in time."""
        # A step that could not be held has no slope, but is no line either.
        if node.reads & Reads.STATES or any(
            part.op in STEPWISE and part.reads & Reads.TIME for part in ancestors([node])
        ):
            return None
        (slope,) = along([node], {self._time: 1})
        return None if slope.reads & Reads.TIME else (self._at_probe(node), slope)

    def _at_probe(self, node: Node) -> Node:
        return substitute([node], {self._time: self._probe})[0]

    def _wait_for_zero(self, value: Node, slope: Node) -> None:
        self._waits[-value / slope] = None

    def _wait_for_integer(self, value: Node, slope: Node) -> None:
        self._waits[(value.call("floor") + (slope > 0) - value) / slope] = None
