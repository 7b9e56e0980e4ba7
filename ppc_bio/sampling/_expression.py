"""A graph as an expression in the model's named variables, in NumPy's notation.

Whatever is summarised, and not written out, stands in angle brackets.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from pytensor import scalar
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor.basic import AllocEmpty
from pytensor.tensor.elemwise import CAReduce, DimShuffle
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Shape

from .._messages import first_few
from .._provenance import Describer, array_text
from ._elementwise import arithmetic_value, without_padding
from ._running import value_of

MOST_CHARACTERS = 1200
MOST_DEPTH = 60
MOST_NAMES = 12
# A graph of constants is computed only if that is quick.
MOST_COMPUTED = 100_000

COMPARISON, OR, AND, SUM, PRODUCT, SIGN, POWER, ATOM = range(8)
_INFIX = {
    scalar.LT: ("<", COMPARISON),
    scalar.LE: ("<=", COMPARISON),
    scalar.GT: (">", COMPARISON),
    scalar.GE: (">=", COMPARISON),
    scalar.OR: ("|", OR),
    scalar.AND: ("&", AND),
    scalar.Add: ("+", SUM),
    scalar.Sub: ("-", SUM),
    scalar.Mul: ("*", PRODUCT),
    scalar.TrueDiv: ("/", PRODUCT),
    scalar.IntDiv: ("//", PRODUCT),
    scalar.Mod: ("%", PRODUCT),
    scalar.Pow: ("**", POWER),
}
_PREFIX = {scalar.Neg: "-", scalar.Invert: "~"}
_REDUCTIONS = {"add": "sum", "mul": "prod", "maximum": "max", "minimum": "min"}
_REDUCTIONS |= {"and": "all", "or": "any"}
# Ops, by name, that pass their first input on.
_TRANSPARENT = {
    *("ViewOp", "DeepCopyOp", "SpecifyShape", "Assert", "CheckAndRaise", "CheckParameterValue"),
    "SpecifyAssumptions",
    *("ScalarFromTensor", "TensorFromScalar", "TensorFromXTensor", "XTensorFromTensor"),
    *("DisconnectedGrad", "ZeroGrad"),
}
_FUNCTIONS = {"SortOp": "sort", "ArgSortOp": "argsort", "ARange": "arange"}
_FUNCTIONS |= {"LogSumExp": "logsumexp", "MatrixInverse": "inv", "second": "full_like"}
_TECHNICAL = re.compile(r"inplace|overwrite|view|dtype|check_finite|ndim|kind|on_error|b_ndim")


class Term(NamedTuple):
    """Text, and how tightly it binds."""

    text: str
    binding: int = ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


class Sources(NamedTuple):
    """The named variables just behind a graph, and whether it is `solved` by our ODE engine.

    A `fixed` one can be computed by PyTensor alone, from arrays of up to this `size`.
    """

    named: frozenset[Variable]
    fixed: bool
    size: int
    solved: bool = False


class ExpressionWriter:
    """Each part of a graph is written once, however many expressions share it."""

    def __init__(self, named: Collection[Variable]) -> None:
        self.named = named
        self._terms: dict[Variable, Term] = {}
        self._sources: dict[Variable, Sources] = {}
        self._depth = 0
        self.described = Describer()

    def term(self, variable: Variable) -> Term:
        if variable in self._terms:
            return self._terms[variable]
        if variable in self.named:
            return self.name(variable)
        if self._depth >= MOST_DEPTH:
            return self.summary("expression", [variable])
        self._depth += 1
        try:
            self._terms[variable] = self.definition(variable)
        finally:
            self._depth -= 1
        return self._terms[variable]

    def definition(self, variable: Variable) -> Term:
        """What a variable is made of, whether or not it has a name."""
        if (value := self._value(variable)) is not None:
            return self.constant(value)
        if variable.owner is None:
            return self.summary(variable.name or "input", [])
        term = self.applied(variable)
        # The longest parts give way first, so that the outline stays.
        for each in sorted(variable.owner.inputs, key=self._length, reverse=True)[:4]:
            if len(term.text) > MOST_CHARACTERS and self._length(each) > MOST_CHARACTERS // 4:
                self._terms[each] = self.summary("expression", [each])
                term = self.applied(variable)
        is_short = len(term.text) <= MOST_CHARACTERS
        return term if is_short else self.summary("expression", variable.owner.inputs)

    def name(self, variable: Variable) -> Term:
        name = str(variable.name)
        return Term(name if re.fullmatch(r"[^\W\d][\w:@.]*", name) else f"`{name}`")

    def constant(self, value: np.ndarray) -> Term:
        text = array_text(value)
        return Term(text, SIGN if text.startswith("-") else ATOM)

    def call(self, function: str, arguments: Iterable[str]) -> Term:
        return Term(f"{function}({', '.join(arguments)})")

    def function(self, function: Callable) -> str:
        """Its name, under which `described` then has its source."""
        return self.described.text(function)

    def summary(self, what: str, graphs: Sequence[Variable]) -> Term:
        named = frozenset().union(*(self.sources(each).named for each in graphs))
        names = first_few(sorted(str(each.name) for each in named), MOST_NAMES)
        return Term(f"<{what} of {names}>" if names else f"<{what}>")

    def sources(self, variable: Variable) -> Sources:
        known, waiting = self._sources, [variable]
        while waiting:
            each = waiting.pop()
            if each in known:
                continue
            if each in self.named or each.owner is None:
                known[each] = _of_root(each, each in self.named)
            elif isinstance(each.owner.op, Shape) and _has_static_shape(each.owner.inputs[0]):
                known[each] = Sources(frozenset(), True, 1)
            elif isinstance(each.owner.op, AllocEmpty):
                known[each] = Sources(frozenset(), False, 0)
            elif missing := [x for x in each.owner.inputs if x not in known]:
                waiting += [each, *missing]
            else:
                known[each] = _joined(each, [known[x] for x in each.owner.inputs])
        return known[variable]

    def applied(self, variable: Variable) -> Term:
        node = variable.owner
        op = getattr(node.op, "core_op", node.op)
        kind = type(op).__name__
        if hasattr(variable.tag, "printed_as"):
            return Term(variable.tag.printed_as)
        # The engine's arrays have a layout of their own, which would tell a reader nothing.
        if kind == "Solve" or any(self.sources(each).solved for each in node.inputs):
            return self.summary("solved expression", node.inputs)
        if kind in _TRANSPARENT:
            return self.term(node.inputs[0])
        if isinstance(op, CAReduce) or kind == "XReduce":
            return self._reduction(op, node.inputs[0])
        if hasattr(op, "scalar_op") and len(node.outputs) == 1:
            return self._elementwise(op.scalar_op, node.inputs)
        if isinstance(op, DimShuffle):
            return self._shuffled(op, node.inputs[0])
        if kind == "Dot":
            return self._infix("@", PRODUCT, [self.term(each) for each in node.inputs])
        if hasattr(op, "idx_list") and op is node.op:
            return self._indexed(node)
        if kind == "MakeVector":
            return self.call("stack", [f"[{', '.join(self._texts(node.inputs))}]"])
        if kind == "Join":
            parts = f"[{', '.join(self._texts(node.inputs))}]"
            return self.call("concatenate", [parts, f"axis={op.axis}"])
        if kind == "Alloc":
            value, *shape = self._texts(node.inputs)
            return self.call("full", [f"[{', '.join(shape)}]", value])
        return self._other(op, variable)

    def _length(self, variable: Variable) -> int:
        return len(self._terms[variable].text) if variable in self._terms else 0

    def _texts(self, variables: Iterable[Variable]) -> list[str]:
        return [self.term(each).text for each in variables]

    def _value(self, variable: Variable) -> np.ndarray | None:
        if isinstance(variable, Constant | SharedVariable):
            data = variable.data if isinstance(variable, Constant) else variable.get_value(True)
            return np.asarray(data) if isinstance(data, np.ndarray | np.generic | int) else None
        _, fixed, size, _ = self.sources(variable)
        if not fixed or size > MOST_COMPUTED or variable.owner is None:
            return None
        if isinstance(variable.owner.op, Shape):
            shape = variable.owner.inputs[0].type.shape
            return None if None in shape else np.array(shape, int)
        is_float = getattr(variable.type, "dtype", "").startswith("float")
        if is_float and getattr(variable.type, "ndim", 1) == 0:
            # It reads better as it was written, as in log(2) or 1 / 3.
            return None
        if is_float and (value := arithmetic_value(variable)) is not None:
            return value.reshape((1,) * (variable.ndim - value.ndim) + value.shape)
        return _computed(variable)

    def _infix(self, symbol: str, binding: int, terms: Sequence[Term]) -> Term:
        tighter = binding in (COMPARISON, POWER)
        first = terms[0].within(binding + tighter)
        others = (each.within(SIGN if binding == POWER else binding + 1) for each in terms[1:])
        return Term(f" {symbol} ".join([first, *others]), binding)

    def _elementwise(self, function: Any, inputs: Sequence[Variable]) -> Term:
        bare = [without_padding(each) for each in inputs]
        # Broadcasting puts the axes back, provided that one input has them all.
        full = any(each is given for each, given in zip(bare, inputs, strict=True))
        terms = [self.term(each) for each in (bare if full else inputs)]
        if type(function) in _INFIX:
            return self._infix(*_INFIX[type(function)], terms)
        if type(function) in _PREFIX:
            return Term(_PREFIX[type(function)] + terms[0].within(POWER), SIGN)
        if isinstance(function, scalar.Identity):
            return terms[0]
        if isinstance(function, scalar.Cast):
            dtype = function.o_type.dtype
            return terms[0] if dtype.startswith("float") else self.call(dtype, [terms[0].text])
        name = getattr(function, "name", None) or type(function).__name__.lower()
        return self.call(_FUNCTIONS.get(name, name), [each.text for each in terms])

    def _reduction(self, op: Any, variable: Variable) -> Term:
        function = getattr(op, "binary_op", None) or op.scalar_op
        name = type(function).__name__.lower()
        name = _REDUCTIONS.get(name, f"{name}.reduce")
        if hasattr(op, "dims"):
            return self.call(name, [self.term(variable).text, f"dim={_option(op.dims)}"])
        everything = op.axis is None or len(op.axis) == variable.ndim
        axes = [] if everything else [f"axis={_option(op.axis)}"]
        return self.call(name, [self.term(variable).text, *axes])

    def _shuffled(self, op: DimShuffle, variable: Variable) -> Term:
        if product := self._product_with_vector(op, variable):
            return product
        term, kept = self.term(variable), [axis for axis in op.new_order if axis != "x"]
        if op.drop:
            term = self.call("squeeze", [term.text, f"axis={_option(op.drop)}"])
        if (order := [sorted(kept).index(axis) for axis in kept]) == [1, 0]:
            term = Term(f"{term.within(ATOM)}.T")
        elif order != sorted(order):
            term = self.call("transpose", [term.text, str(order)])
        if "x" in op.new_order:
            axes = ", ".join("None" if axis == "x" else ":" for axis in op.new_order)
            term = Term(f"{term.within(ATOM)}[{axes}]")
        return term

    def _product_with_vector(self, op: DimShuffle, product: Variable) -> Term | None:
        """PyTensor makes a matrix of the vector, and takes the axis off the result."""
        node = product.owner
        is_dot = node and type(getattr(node.op, "core_op", node.op)).__name__ == "Dot"
        if not is_dot or product in self.named or product.ndim != 2 or op.augment or not op.drop:
            return None
        factors = list(node.inputs)
        for side in op.drop:
            order = getattr(getattr(factors[side].owner, "op", None), "new_order", None)
            if order != (("x", 0), (0, "x"))[side] or factors[side].owner.inputs[0].ndim != 1:
                return None
            factors[side] = factors[side].owner.inputs[0]
        return self._infix("@", PRODUCT, [self.term(each) for each in factors])

    def _indexed(self, node: Apply) -> Term:
        op, (array, *rest) = node.op, node.inputs
        writes = hasattr(op, "set_instead_of_inc")
        if not (writes or node.outputs[0].ndim) and without_padding(array).ndim == 0:
            return self.term(without_padding(array))
        indices = rest[writes:]
        if not writes and op.idx_list == (0,) and _takes_all(array, indices[0]):
            return self.term(array)
        if writes and op.set_instead_of_inc and self._is_lower_triangle(array, indices):
            return self.call("expand_packed_triangular", self._texts(rest[:1]))

        def text(entry: Any) -> str:
            if isinstance(entry, slice):
                ends = (entry.start, entry.stop, *[entry.step] * (entry.step is not None))
                return ":".join("" if end is None else text(end) for end in ends)
            return self.term(indices[entry]).text

        chosen = f"{self.term(array).within(ATOM)}[{', '.join(map(text, op.idx_list)) or '()'}]"
        if not writes:
            return Term(chosen)
        function = "set_subtensor" if op.set_instead_of_inc else "inc_subtensor"
        return self.call(function, [chosen, *self._texts(rest[:1])])

    def _is_lower_triangle(self, array: Variable, indices: Sequence[Variable]) -> bool:
        if array.ndim != 2 or not all(isinstance(each, Constant) for each in indices):
            return False
        if (zeros := self._value(array)) is None or zeros.any() or len(set(zeros.shape)) > 1:
            return False
        lower = np.tril_indices(len(zeros))
        return len(indices) == 2 and all(map(np.array_equal, (x.data for x in indices), lower))

    def _other(self, op: Any, variable: Variable) -> Term:
        """By the Op's own name and options, if those say all that there is to it."""
        node, kind = variable.owner, type(op).__name__
        keys = getattr(op, "__props__", None) or ("subscripts", "axis", "offset")
        options = {k: getattr(op, k) for k in keys if hasattr(op, k) and not _TECHNICAL.search(k)}
        if kind == "Scan" or not all(map(_is_plain, options.values())):
            return self.summary(kind, node.inputs)
        texts = [f"{key}={_option(each)}" for key, each in options.items() if key != "path"]
        if _is_stock(op):
            name = _FUNCTIONS.get(kind) or re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind).lower()
            name, inputs = getattr(op, "name", None) or name, self._texts(node.inputs)
        else:
            # A block's constants are its own encoding of the knowledge.
            varying = [each for each in node.inputs if not isinstance(each, Constant)]
            name, inputs = kind, self._texts(varying) + ["…"] * (varying != node.inputs)
        if kind == "FromFunctionOp":
            name = self.function(op._FromFunctionOp__fn)
        if kind == "CumOp":
            name, texts = f"cum{_REDUCTIONS[op.mode]}", [f"axis={op.axis}"]
        term = self.call(name, [*inputs, *texts])
        return term if len(node.outputs) == 1 else Term(f"{term.text}[{variable.index}]")


def _of_root(variable: Variable, is_named: bool) -> Sources:
    if is_named:
        return Sources(frozenset([variable]), False, 0)
    if isinstance(variable.type, RandomType) or not isinstance(variable, Constant | SharedVariable):
        return Sources(frozenset(), False, 0)
    data = variable.data if isinstance(variable, Constant) else variable.get_value(True)
    return Sources(frozenset(), True, getattr(data, "size", 1))


def _joined(variable: Variable, parts: Sequence[Sources]) -> Sources:
    op = getattr(variable.owner.op, "core_op", variable.owner.op)
    kind, own = type(op).__name__, math.prod(filter(None, getattr(variable.type, "shape", ())))
    # Describing a model must not solve it, nor run the user's code.
    is_quick = _is_stock(op) and kind not in ("Scan", "DifferentialEquation", "FromFunctionOp")
    return Sources(
        parts[0].named if len(parts) == 1 else frozenset().union(*(x.named for x in parts)),
        is_quick and all(x.fixed for x in parts),
        max([own, *(x.size for x in parts)]),
        (kind == "Solve" or any(x.solved for x in parts))
        and not hasattr(variable.tag, "printed_as"),
    )


def _is_stock(op: Any) -> bool:
    return type(op).__module__.partition(".")[0] in ("pytensor", "pymc")


def _takes_all(array: Variable, index: Variable) -> bool:
    length = array.type.shape[0]
    is_vector = isinstance(index, Constant) and index.type.shape == (length,)
    return is_vector and index.dtype != "bool" and np.array_equal(index.data, np.arange(length))


def _has_static_shape(variable: Variable) -> bool:
    return None not in variable.type.shape


def _computed(variable: Variable) -> np.ndarray | None:
    """Where an Op cannot compute it, the expression is written out instead."""
    try:
        shapes = {
            each: each.type.make_constant(np.array(each.owner.inputs[0].type.shape, int))
            for each in ancestors([variable])
            if each.owner and isinstance(each.owner.op, Shape)
            if _has_static_shape(each.owner.inputs[0])
        }
        return np.asarray(value_of(clone_replace(variable, shapes) if shapes else variable))
    except Exception:
        return None


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | str | np.generic)


def _option(value: Any) -> str:
    is_single = isinstance(value, tuple | list) and len(value) == 1
    return repr(value[0] if is_single else value)
