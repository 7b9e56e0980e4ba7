"""Write expressions as LLVM IR in which every value is a vector with one element a lane.

Each function takes three pointers to rows of lanes: the point (states, with the time one row
before them), the context (see `context_rows`) and the results. Only numbers reach the text.
"""

import struct
from collections.abc import Mapping
from itertools import accumulate, batched

from .._native import PREFIX
from .._workspace import LANES, RowCounts, context_rows
from ._elementary import EXPANSIONS, vectorised
from ._expression import Node, Reads, ancestors, rewrite

_FLOATS, _INTS, _MASK = (f"<{LANES} x {element}>" for element in ("double", "i64", "i1"))
_INSTRUCTIONS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv", "neg": "fneg"}
_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq"}
_INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor", "fma": "fmuladd"}
_INTRINSICS |= {"max": "maximum", "min": "minimum", "cap": "minimum", "rint": "rint"}
# These run seldom, and keep the C library's correctly rounded results, such as 2 ** 3 == 8.
_SELDOM = ("prepare", "assign")
# Only these run often enough to be worth the time that inlined series take to compile.
_INLINING = ("rates", "checked_rates", "linearise", "outputs", "exact_outputs", "exact_rates")
_INTERLEAVED = 6
# LLVM takes more than linear time over long code. So past this many series they become calls,
# and a branch that is never taken ends each block of this many instructions.
_MOST_INLINED, _BLOCK = 12, 100
# The bits of 1 and of the square root of one half.
_ONE, _ROOT_HALF = 0x3FF0000000000000, 0x3FE6A09E667F3BCD


def emit(functions: Mapping[str, list[Node]], sizes: RowCounts) -> tuple[str, int]:
    """The module's text, and how many values `prepare` leaves in the context for the others."""
    often = {name: roots for name, roots in functions.items() if name not in _SELDOM}
    series = [
        node for node in ancestors(often["rates"] + often["exact_outputs"], stop=_is_fixed)
        if node.op in EXPANSIONS and not _is_fixed(node)
    ]  # fmt: skip
    if len(series) <= _MOST_INLINED:
        often |= {name: rewrite(often[name], _inline) for name in _INLINING if name in often}
    everything = ancestors((root for roots in often.values() for root in roots), stop=_is_fixed)
    prepared = [node for node in everything if _is_fixed(node) and node.args]
    rows = context_rows(sizes._replace(prepared=len(prepared)))
    first_row = dict(zip(rows, accumulate(rows.values(), initial=0), strict=False))
    stored = {node: first_row["prepared"] + k for k, node in enumerate(prepared)}

    declarations: dict[str, None] = {}
    bodies: dict[str, str] = {}
    definitions = []
    for name, roots in {**functions, **often}.items():
        writer = _Writer(first_row, {} if name in _SELDOM else stored, declarations)
        writer.exact = name in _SELDOM
        writer.interleave(roots)
        for position, root in enumerate(roots):
            writer.store(root, "%results", position)
        for node, row in stored.items() if name == "prepare" else ():
            writer.store(node, "%context", row)
        body, arguments = "\n".join(writer.lines), "ptr %point, ptr %context, ptr %results"
        if (twin := bodies.setdefault(body, name)) != name:
            body = f"tail call void @{PREFIX}{twin}({arguments})"
        definitions.append(f"define void @{PREFIX}{name}({arguments}) #0 {{\n{body}\nret void\n}}")
    attributes = f'attributes #0 = {{ nounwind "min-legal-vector-width"="{64 * LANES}" }}'
    return "\n".join([*definitions, *declarations, attributes]), len(prepared)


def _inline(node: Node) -> Node:
    return node if _is_fixed(node) else vectorised(node)


def _is_fixed(node: Node) -> bool:
    return not node.reads & ~int(Reads.PARAMS)


def _ends_exponential(node: Node) -> bool:
    return node.op == "scalef" or (node.op == "mul" and node.args[1].op == "two_to")


def _splat(number: float) -> str:
    return f"splat (double 0x{struct.pack('>d', number).hex()})"


def _typed(kind: str, values: list[str]) -> str:
    return ", ".join(f"{kind} {value}" for value in values)


class _Writer:
    """The instructions of one function."""

    def __init__(
        self, first_row: Mapping[str, int], stored: Mapping[Node, int], declared: dict[str, None]
    ) -> None:
        self.lines: list[str] = []
        self.exact = False  # Whether to leave every function to the C library.
        self._block_start = 0
        self._first_row, self._stored, self._declared = first_row, stored, declared
        self._values: dict[Node, str] = {}
        self._loaded: list[Node] = []
        self._masks: dict[Node, str] = {}

    def interleave(self, roots: list[Node]) -> None:
        """Work out exponentials a few at a time. Each alone is one long wait for results."""
        nodes = ancestors(roots, stop=self._is_known)
        series = [node for node in nodes if _ends_exponential(node)]
        for group in batched(series, _INTERLEAVED):
            depth: dict[Node, int] = {}
            for node in ancestors(group, stop=self._is_known):
                depth[node] = 1 + max((depth.get(arg, 0) for arg in node.args), default=0)
            self._evaluate(sorted(depth, key=depth.__getitem__))

    def _is_known(self, node: Node) -> bool:
        return node in self._values or node in self._stored

    def _evaluate(self, nodes: list[Node]) -> None:
        for node in nodes:
            if node not in self._values:
                self._values[node] = self._compute(node)

    def _end_long_block(self) -> None:
        if len(self.lines) - self._block_start < _BLOCK:
            return
        start = self._block_start = len(self.lines)
        test = self._add("icmp ne ptr %point, null")
        self.lines.append(f"br i1 {test}, label %on{start}, label %off{start}")
        self.lines += [f"off{start}:", "ret void", f"on{start}:"]
        # Loading these again is cheaper than keeping them in registers.
        for node in self._loaded:
            del self._values[node]
        self._loaded.clear()

    def store(self, root: Node, rows: str, row: int) -> None:
        self._end_long_block()
        self._evaluate(ancestors([root], stop=self._is_known))
        self.lines.append(f"store {_FLOATS} {self._values[root]}, ptr {self._row(rows, row)}")

    def _add(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def _row(self, rows: str, row: int) -> str:
        return self._add(f"getelementptr {_FLOATS}, ptr {rows}, i64 {row}") + ", align 8"

    def _load(self, rows: str, row: int) -> str:
        return self._add(f"load {_FLOATS}, ptr {self._row(rows, row)}")

    def _select(self, mask: str, yes: str, no: str) -> str:
        return self._add(f"select {_MASK} {mask}, {_FLOATS} {yes}, {_FLOATS} {no}")

    def _nonzero(self, node: Node) -> str:
        if node not in self._masks:
            self._masks[node] = self._add(f"fcmp une {_FLOATS} {self._values[node]}, {_splat(0)}")
        return self._masks[node]

    def _call(self, name: str, kind: str, args: list[str]) -> str:
        self._declared[f"declare {kind} @{name}({', '.join([kind] * len(args))})"] = None
        return self._add(f"call {kind} @{name}({_typed(kind, args)})")

    def _call_series(self, node: Node, args: list[str]) -> str:
        name, names = f"series_{node.op}", [f"%x{k}" for k in range(len(args))]
        inputs = [node.graph.input("argument", k, Reads.STATES) for k in range(len(args))]
        result = vectorised(node.graph.apply(node.op, *inputs))
        writer = _Writer({}, {}, self._declared)
        writer._values = dict(zip(inputs, names, strict=True))
        writer._evaluate(ancestors([result]))
        body = "\n".join([*writer.lines, f"ret {_FLOATS} {writer._values[result]}"])
        head = f"define internal {_FLOATS} @{name}({_typed(_FLOATS, names)}) #0"
        self._declared[f"{head} {{\n{body}\n}}"] = None
        return self._add(f"call {_FLOATS} @{name}({_typed(_FLOATS, args)})")

    def _compute(self, node: Node) -> str:
        if node in self._stored or node.op == "input":
            self._loaded.append(node)
        if node in self._stored:
            return self._load("%context", self._stored[node])
        if isinstance(node.value, float):
            return _splat(node.value)
        if isinstance(node.value, tuple):
            group, position = node.value
            if group in self._first_row:
                return self._load("%context", self._first_row[group] + position)
            return self._load("%point", -1 if group == "time" else position)
        op, args = node.op, [self._values[arg] for arg in node.args]
        if op in _INSTRUCTIONS:
            return self._add(f"{_INSTRUCTIONS[op]} {_FLOATS} {', '.join(args)}")
        if op in _INTRINSICS:
            return self._call(f"llvm.{_INTRINSICS[op]}.v{LANES}f64", _FLOATS, args)
        if op in _COMPARISONS:
            self._masks[node] = self._add(f"fcmp {_COMPARISONS[op]} {_FLOATS} {', '.join(args)}")
            return self._select(self._masks[node], _splat(1), _splat(0))
        if op == "select":
            return self._select(self._nonzero(node.args[0]), *args[1:])
        if op == "scale":
            both = self._add(f"and {_MASK} {', '.join(map(self._nonzero, node.args))}")
            return self._select(both, self._add(f"fmul {_FLOATS} {', '.join(args)}"), _splat(0))
        if op in ("two_to", "exponent", "mantissa"):
            return self._from_bits(op, *args)
        if op in ("scalef", "getexp", "getmant"):
            return self._avx512(op, args)
        if op in EXPANSIONS and not self.exact:
            return self._call_series(node, args)
        return self._lane_by_lane(op, args)

    def _from_bits(self, op: str, x: str) -> str:
        """2 ** x for whole x, or a part of x = mantissa * 2 ** exponent with mantissa near 1."""

        def integer(instruction: str, bits: str, number: int) -> str:
            return self._add(f"{instruction} {_INTS} {bits}, splat (i64 {number})")

        def reinterpret(bits: str) -> str:
            return self._add(f"bitcast {_INTS} {bits} to {_FLOATS}")

        # A whole number added to 2 ** 52 sits in the lowest bits.
        offset = _splat(2.0**52 + 1023)
        if op == "two_to":
            x = self._add(f"fadd {_FLOATS} {x}, {offset}")
        bits = self._add(f"bitcast {_FLOATS} {x} to {_INTS}")
        if op == "two_to":
            return reinterpret(integer("shl", bits, 52))
        bits = integer("add", bits, _ONE - _ROOT_HALF)
        if op == "mantissa":
            return reinterpret(integer("add", integer("and", bits, 2**52 - 1), _ROOT_HALF))
        shifted = reinterpret(integer("or", integer("lshr", bits, 52), 0x433 << 52))
        return self._add(f"fsub {_FLOATS} {shifted}, {offset}")

    def _avx512(self, op: str, args: list[str]) -> str:
        """An instruction that LLVM offers only for one register at a time."""

        def shuffle(kind: str, a: str, b: str, lanes: range) -> str:
            chosen = _typed("i32", list(map(str, lanes)))
            return self._add(
                f"shufflevector {_typed(kind, [a, b])}, <{len(lanes)} x i32> <{chosen}>"
            )

        half, name = "<8 x double>", f"@llvm.x86.avx512.mask.{op}.pd.512"
        # A mantissa in [0.75, 1.5), or NaN below zero. Then no mask, and the usual rounding.
        options = ["i32 15"] * (op == "getmant") + [f"{half} poison", "i8 -1", "i32 4"]
        kinds = [half] * len(args) + [option.rpartition(" ")[0] for option in options]
        self._declared[f"declare {half} {name}({', '.join(kinds)})"] = None
        results = []
        for lanes in (range(8), range(8, LANES)):
            parts = _typed(half, [shuffle(_FLOATS, arg, "poison", lanes) for arg in args])
            results.append(self._add(f"call {half} {name}({parts}, {', '.join(options)})"))
        return shuffle(half, results[0], results[1], range(LANES))

    def _lane_by_lane(self, name: str, args: list[str]) -> str:
        result = "poison"
        for lane in range(LANES):
            scalars = [self._add(f"extractelement {_FLOATS} {arg}, i32 {lane}") for arg in args]
            value = self._call(name, "double", scalars)
            result = self._add(f"insertelement {_FLOATS} {result}, double {value}, i32 {lane}")
        return result
