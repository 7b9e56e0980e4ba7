"""Write expressions as LLVM IR in which every value is a vector with one element a lane.

Each function takes three pointers to rows of lanes: the point (states, with the time one row
before them), the context (see `context_rows`) and the results. Only numbers reach the text.
"""

import struct
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import accumulate, batched

from .._native import PREFIX
from .._workspace import LANES, RowCounts, context_rows
from ._elementary import EXPANSIONS, vectorised
from ._expression import Node, Reads, ancestors, depth_first, rewrite

_ARGUMENTS = "ptr %point, ptr %context, ptr %results"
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
# and a long function is cut into blocks of this many instructions.
_MOST_INLINED, _BLOCK = 12, 150
# A function of more operations than this runs on one half of the lanes and then on the other.
# That halves its code, and there is enough in it to overlap without a second register to a value.
_LONG = 400
# The bits of 1 and of the square root of one half.
_ONE, _ROOT_HALF = 0x3FF0000000000000, 0x3FE6A09E667F3BCD

# An expression, and the pointer and the row to which it goes.
type Target = tuple[Node, str, int]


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
        known = {} if name in _SELDOM else stored
        kept = stored if name == "prepare" else {}
        targets = [(root, "%results", position) for position, root in enumerate(roots)]
        targets += [(node, "%context", row) for node, row in kept.items()]
        size = len(ancestors([*roots, *kept], stop=known.__contains__))
        kind, width = (_BlockWriter, LANES // 2) if size > _LONG else (_Writer, LANES)
        writer = kind(first_row, known, declarations, width)
        writer.exact = name in _SELDOM
        writer.write(targets)
        body = "\n".join(writer.lines)
        if (twin := bodies.setdefault(body, name)) != name:
            body = f"tail call void @{PREFIX}{twin}({_ARGUMENTS})"
        elif size > _LONG:
            definitions.append(_function(f"internal void @half_{name}", body))
            body = _on_both_halves(f"half_{name}")
        definitions.append(_function(f"void @{PREFIX}{name}", body))
    attributes = f'attributes #0 = {{ nounwind "min-legal-vector-width"="{64 * LANES}" }}'
    return "\n".join([*definitions, *declarations, attributes]), len(prepared)


def _function(head: str, body: str) -> str:
    return f"define {head}({_ARGUMENTS}) #0 {{\n{body}\nret void\n}}"


def _on_both_halves(name: str) -> str:
    pointers = ("%point", "%context", "%results")
    lines = [f"{each}2 = getelementptr double, ptr {each}, i64 {LANES // 2}" for each in pointers]
    calls = (_typed("ptr", [each + half for each in pointers]) for half in ("", "2"))
    return "\n".join([*lines, *(f"call void @{name}({arguments})" for arguments in calls)])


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
    """The instructions of one function, for the first `width` lanes of each row."""

    def __init__(
        self,
        first_row: Mapping[str, int],
        stored: Mapping[Node, int],
        declared: dict[str, None],
        width: int,
    ) -> None:
        self._width = width
        self._floats, self._ints, self._mask = (f"<{width} x {x}>" for x in ("double", "i64", "i1"))
        self.lines: list[str] = []
        self.exact = False  # Whether to leave every function to the C library.
        self._first_row, self._stored, self._declared = first_row, stored, declared
        self._values: dict[Node, str] = {}
        self._masks: dict[Node, str] = {}
        self._shared: set[str] = set()

    def _interleave(self, roots: list[Node]) -> None:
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
            self._value(node)

    def _value(self, node: Node) -> str:
        if node not in self._values:
            self._values[node] = self._compute(node)
        return self._values[node]

    def write(self, targets: list[Target]) -> None:
        self._interleave([root for root, _, _ in targets])
        for root, rows, row in targets:
            self._evaluate(ancestors([root], stop=self._is_known))
            self._store(root, rows, row)

    def _store(self, node: Node, rows: str, row: float) -> None:
        self.lines.append(f"store {self._floats} {self._value(node)}, ptr {self._row(rows, row)}")

    def _add(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def _row(self, rows: str, row: float) -> str:
        return self._add(f"getelementptr double, ptr {rows}, i64 {int(row * LANES)}") + ", align 8"

    def _load(self, rows: str, row: float) -> str:
        return self._add(f"load {self._floats}, ptr {self._row(rows, row)}")

    def _select(self, mask: str, yes: str, no: str) -> str:
        return self._add(f"select {self._mask} {mask}, {self._floats} {yes}, {self._floats} {no}")

    def _nonzero(self, node: Node) -> str:
        if node not in self._masks:
            self._masks[node] = self._add(
                f"fcmp une {self._floats} {self._values[node]}, {_splat(0)}"
            )
        return self._masks[node]

    def _call(self, name: str, kind: str, args: list[str]) -> str:
        self._declared[f"declare {kind} @{name}({', '.join([kind] * len(args))})"] = None
        return self._add(f"call {kind} @{name}({_typed(kind, args)})")

    def _call_shared(self, node: Node, args: list[str]) -> str:
        """Call the one copy of a series, or of the C library's function lane by lane."""
        is_series = node.op in EXPANSIONS and not self.exact
        name = f"{'series' if is_series else 'library'}_{node.op}_{self._width}"
        if name not in self._shared:
            self._shared.add(name)
            names = [f"%x{k}" for k in range(len(args))]
            writer = _Writer({}, {}, self._declared, self._width)
            value = writer._series(node, names) if is_series else writer._by_lane(node.op, names)
            body = "\n".join([*writer.lines, f"ret {self._floats} {value}"])
            head = f"define internal {self._floats} @{name}({_typed(self._floats, names)}) #0"
            self._declared[f"{head} {{\n{body}\n}}"] = None
        return self._add(f"call {self._floats} @{name}({_typed(self._floats, args)})")

    def _series(self, node: Node, args: list[str]) -> str:
        inputs = [node.graph.input("argument", k, Reads.STATES) for k in range(len(args))]
        result = vectorised(node.graph.apply(node.op, *inputs))
        self._values = dict(zip(inputs, args, strict=True))
        self._evaluate(ancestors([result]))
        return self._values[result]

    def _compute(self, node: Node) -> str:
        if node in self._stored:
            return self._load("%context", self._stored[node])
        if isinstance(node.value, float):
            return _splat(node.value)
        if isinstance(node.value, tuple):
            group, position = node.value
            if group in self._first_row:
                return self._load("%context", self._first_row[group] + position)
            return self._load("%point", -1 if group == "time" else position)
        op, args = node.op, [self._value(arg) for arg in node.args]
        if op in _INSTRUCTIONS:
            return self._add(f"{_INSTRUCTIONS[op]} {self._floats} {', '.join(args)}")
        if op in _INTRINSICS:
            return self._call(f"llvm.{_INTRINSICS[op]}.v{self._width}f64", self._floats, args)
        if op in _COMPARISONS:
            self._masks[node] = self._add(
                f"fcmp {_COMPARISONS[op]} {self._floats} {', '.join(args)}"
            )
            return self._select(self._masks[node], _splat(1), _splat(0))
        if op == "select":
            return self._select(self._nonzero(node.args[0]), *args[1:])
        if op == "scale":
            both = self._add(f"and {self._mask} {', '.join(map(self._nonzero, node.args))}")
            return self._select(
                both, self._add(f"fmul {self._floats} {', '.join(args)}"), _splat(0)
            )
        if op in ("two_to", "exponent", "mantissa"):
            return self._from_bits(op, *args)
        if op in ("scalef", "getexp", "getmant"):
            return self._avx512(op, args)
        return self._call_shared(node, args)

    def _from_bits(self, op: str, x: str) -> str:
        """2 ** x for whole x, or a part of x = mantissa * 2 ** exponent with mantissa near 1."""

        def integer(instruction: str, bits: str, number: int) -> str:
            return self._add(f"{instruction} {self._ints} {bits}, splat (i64 {number})")

        def reinterpret(bits: str) -> str:
            return self._add(f"bitcast {self._ints} {bits} to {self._floats}")

        # A whole number added to 2 ** 52 sits in the lowest bits.
        offset = _splat(2.0**52 + 1023)
        if op == "two_to":
            x = self._add(f"fadd {self._floats} {x}, {offset}")
        bits = self._add(f"bitcast {self._floats} {x} to {self._ints}")
        if op == "two_to":
            return reinterpret(integer("shl", bits, 52))
        bits = integer("add", bits, _ONE - _ROOT_HALF)
        if op == "mantissa":
            return reinterpret(integer("add", integer("and", bits, 2**52 - 1), _ROOT_HALF))
        shifted = reinterpret(integer("or", integer("lshr", bits, 52), 0x433 << 52))
        return self._add(f"fsub {self._floats} {shifted}, {offset}")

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
        if self._width == 8:
            return self._add(f"call {half} {name}({_typed(half, args)}, {', '.join(options)})")
        results = []
        for lanes in (range(8), range(8, LANES)):
            parts = _typed(half, [shuffle(self._floats, arg, "poison", lanes) for arg in args])
            results.append(self._add(f"call {half} {name}({parts}, {', '.join(options)})"))
        return shuffle(half, results[0], results[1], range(LANES))

    def _by_lane(self, name: str, args: list[str]) -> str:
        result = "poison"
        for lane in range(self._width):
            scalars = [
                self._add(f"extractelement {self._floats} {arg}, i32 {lane}") for arg in args
            ]
            value = self._call(name, "double", scalars)
            result = self._add(f"insertelement {self._floats} {result}, double {value}, i32 {lane}")
        return result


class _BlockWriter(_Writer):
    """A long function on half of the lanes, in blocks that share values only through memory."""

    def write(self, targets: list[Target]) -> None:
        roots = [root for root, _, _ in targets]
        computed = (x for x in ancestors(roots, stop=self._is_known) if x not in self._stored)
        self._uses = Counter([*roots, *(arg for node in computed for arg in node.args)])
        self._places: dict[Node, int] = {}
        self._vacant: list[int] = []
        self._block_start = 0
        for root, rows, row in targets:
            for node in depth_first(root, self._is_at_hand):
                self._end_full_block()
                self._value(node)
                self._release(node.args)
            self._end_full_block()
            self._store(root, rows, row)
            self._release([root])
        room = len(self._places) + len(self._vacant) + 1
        self.lines.insert(0, f"%held = alloca {self._floats}, i64 {room}")

    def _is_at_hand(self, node: Node) -> bool:
        return not node.args or node in self._places or self._is_known(node)

    def _compute(self, node: Node) -> str:
        if node in self._places:
            return self._load("%held", self._places[node] / 2)
        return super()._compute(node)

    def _release(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._uses[node] -= 1
            if not self._uses[node] and node in self._places:
                self._vacant.append(self._places.pop(node))

    def _end_full_block(self) -> None:
        if len(self.lines) - self._block_start < _BLOCK:
            return
        for node in self._values:
            in_memory = not node.args or node in self._stored or node in self._places
            if self._uses[node] and not in_memory:
                self._places[node] = self._vacant.pop() if self._vacant else len(self._places)
                self._store(node, "%held", self._places[node] / 2)
        self._values.clear()
        self._masks.clear()
        # Without a branch, although it is never taken, LLVM would join the blocks again.
        start = self._block_start = len(self.lines)
        test = self._add("icmp ne ptr %point, null")
        self.lines.append(f"br i1 {test}, label %on{start}, label %off{start}")
        self.lines += [f"off{start}:", "ret void", f"on{start}:"]
