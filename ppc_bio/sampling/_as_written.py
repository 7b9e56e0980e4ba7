"""A distribution's parameters as the user gave them, where the graph still shows that.

Whatever is returned defines the same distribution. Only which of the equal forms is a guess.
"""

import ast
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from pytensor import scalar
from pytensor.graph.basic import Constant, Variable
from pytensor.tensor.elemwise import DimShuffle

from .._provenance import MOST_LISTED, is_typed
from ._elementwise import ARITHMETIC, are_same, arithmetic_value, operands, without_padding
from ._parametrisations import CONVERSIONS

type Parameters = dict[str, Any]

_SPREAD = "(mu * (1 - mu) / sigma ** 2 - 1)"
# The stored parameters as PyMC computes them from those that it is given, and then as a copy of
# the model with other hyperparameters does.
_COMPUTED: dict[str, list[dict[str, str]]] = {
    **{
        family: [{"sigma": f"abs({name}) ** -0.5 * sign({name})"}, {"sigma": f"{name} ** -0.5"}]
        for name, families in [
            ("tau", "Normal HalfNormal LogNormal TruncatedNormal SkewNormal LogitNormal"),
            ("lam", "StudentT HalfStudentT SkewStudentT"),
        ]
        for family in families.split()
    },
    "Bernoulli": [{"p": "sigmoid(logit_p)"}],
    "Binomial": [{"p": "sigmoid(logit_p)"}],
    "Exponential": [{"scale": "reciprocal(lam)"}, {"scale": "1 / lam"}],
    "Gamma": [
        {"alpha": "mu ** 2 / sigma ** 2 * sign(sigma)", "scale": "reciprocal(mu / sigma ** 2)"},
        {"scale": "reciprocal(beta)"},
        {"scale": "1 / beta"},
        {"alpha": "(mu / sigma) ** 2", "scale": "sigma ** 2 / mu"},
    ],
    "InverseGamma": [
        {
            "alpha": "(2 * sigma ** 2 + mu ** 2) / sigma ** 2 * sign(sigma)",
            "beta": "mu * (mu ** 2 + sigma ** 2) / sigma ** 2",
        },
        {"alpha": "2 + (mu / sigma) ** 2", "beta": "mu * (1 + (mu / sigma) ** 2)"},
    ],
    "Beta": [
        {"alpha": f"mu * {_SPREAD}", "beta": f"(1 - mu) * {_SPREAD}"},
        {"alpha": "mu * nu", "beta": "(1 - mu) * nu"},
    ],
    "NegativeBinomial": [
        {"p": "sigmoid(log(alpha) - log(mu))", "alpha": "alpha"},
        {"alpha": "n"},
    ],
    "Wald": [{"mu": "mu", "lam": "mu * phi"}],
    "Rice": [{"b": "nu / sigma", "sigma": "sigma"}],
    "DiscreteUniform": [{"lower": "floor(lower)", "upper": "floor(upper)"}],
}
# Python has done the arithmetic for these before PyMC sees it, if their parameters are numbers.
_FOLDED = ("Gamma", "InverseGamma", "Beta", "Wald", "Rice")
_OPERATIONS = {
    ast.Add: scalar.Add,
    ast.Sub: scalar.Sub,
    ast.Mult: scalar.Mul,
    ast.Div: scalar.TrueDiv,
    ast.Pow: scalar.Pow,
}


def as_written(family: str, stored: Mapping[str, Variable]) -> Parameters:
    """Each is a graph, or an array where it had to be computed back."""
    if "sigma" in stored:
        stored = {**stored, "sigma": _without_guard(stored["sigma"])}
    if family in _FOLDED and (numbers := _from_numbers(family, stored)):
        return numbers
    for patterns in _COMPUTED.get(family, ()):
        if patterns.keys() <= stored.keys() and (given := _matched(patterns, stored)):
            return _replaced(stored, patterns, given)
    if family == "Categorical" and (logits := _softmax_input(stored.get("p"))) is not None:
        return {"logit_p": logits}
    if family == "HyperGeometric" and "N - k" in stored:
        return {"N": stored["k"] + stored["N - k"], "k": stored["k"], "n": stored["n"]}
    if family in ("MultivariateNormal", "MvStudentT"):
        return dict(_of_vector(name, graph) for name, graph in stored.items())
    return dict(stored)


def _without_guard(scale: Variable) -> Variable:
    """Blocks turn a negative scale into NaN, which is as invalid."""
    if (positive := _kept_if_positive(scale)) is not None:
        return positive
    condition, refused, kept = operands(scale, scalar.Switch) or [None] * 3
    compared = operands(condition, scalar.LT)
    if not compared or compared[0] is not kept:
        return scale
    zero, value = arithmetic_value(compared[1]), arithmetic_value(refused)
    is_guard = zero is not None and value is not None and not zero.any() and np.isnan(value).all()
    return kept if is_guard else scale


def _kept_if_positive(scale: Variable) -> Variable | None:
    """The `x` of `switch((x > 0) & (x < inf), x, nan)`."""
    condition, kept, refused = operands(scale, scalar.Switch) or [None] * 3
    low, high = operands(condition, scalar.AND) or [None] * 2
    above, below = operands(low, scalar.GT), operands(high, scalar.LT)
    if not (above and below and above[0] is kept is below[0]):
        return None
    values = [arithmetic_value(each) for each in (above[1], below[1], refused)]
    is_guard = all(
        value is not None and np.allclose(value, expected, rtol=0, atol=0, equal_nan=True)
        for value, expected in zip(values, (0, np.inf, np.nan), strict=True)
    )
    return kept if is_guard else None


def _replaced(stored: Mapping[str, Any], old: Any, new: Mapping[str, Any]) -> Parameters:
    """With the `new` parameters where the first of the `old` stood."""
    found: Parameters = {}
    for name, value in stored.items():
        found |= new if name in old else {name: value}
    return {
        name: found[name]
        for name in sorted(found, key=lambda name: name != "mu" or "mu" not in new)
    }


def _from_numbers(family: str, stored: Mapping[str, Variable]) -> Parameters | None:
    """The form that the graph shows, or else the one in which all numbers look typed."""
    values: Parameters = {name: arithmetic_value(graph) for name, graph in stored.items()}
    if any(value is None for value in values.values()):
        return None
    by_moments = any(operands(x, scalar.Sign) for x in operands(stored.get("alpha"), scalar.Mul))
    if not by_moments and (family.endswith("Gamma") or _look_typed(values)):
        return None
    for conversion in CONVERSIONS[family]:
        if conversion.stored and conversion.domains.keys() != {"beta"}:
            with suppress(KeyError, FloatingPointError), np.errstate(all="raise"):
                read = conversion.read(*(values[name] for name in conversion.stored))
                given = dict(zip(conversion.domains, map(_rounded, read), strict=True))
                is_valid = all((each > 0).all() for each in given.values())
                if is_valid and (by_moments or _look_typed(given)):
                    return _replaced(stored, conversion.stored, given)
    return None


def _rounded(values: Any) -> np.ndarray:
    """Without the round-off of going there and back."""
    values = np.asarray(values)
    if values.size > MOST_LISTED:
        return values
    return np.reshape([float(f"{each:.13g}") for each in values.flat], values.shape)


def _look_typed(values: Parameters) -> bool:
    return all(is_typed(each) for array in values.values() for each in array.flat[:MOST_LISTED])


def _matched(patterns: Mapping[str, str], stored: Mapping[str, Variable]) -> Parameters | None:
    given: Parameters = {}
    folded: list[tuple[ast.expr, np.ndarray]] = []
    if not all(_match(_parsed(x), stored[name], given, folded) for name, x in patterns.items()):
        return None
    numbers = {name: x.data * 1.0 for name, x in given.items() if isinstance(x, Constant)}
    for pattern, value in folded:
        if ast.unparse(pattern) == "sigma ** 2" and "sigma" not in given and (value > 0).all():
            given["sigma"] = numbers["sigma"] = _rounded(value**0.5)
        expected = _evaluated(pattern, numbers)
        if expected is None or not np.allclose(expected, value, rtol=1e-12, atol=0):
            return None
    return given


@cache
def _parsed(pattern: str) -> ast.expr:
    return ast.parse(pattern, mode="eval").body


def _match(pattern: Any, graph: Variable, given: Parameters, folded: list) -> bool:
    """Constants that stand for a part of the pattern are put aside in `folded`, to be checked."""
    if isinstance(pattern, ast.Name):
        return are_same(given.setdefault(pattern.id, graph), graph)
    if isinstance(graph, Constant):
        folded.append((pattern, np.asarray(graph.data, float)))
        return not isinstance(pattern, ast.Call)
    if isinstance(pattern, ast.BinOp):
        parts, function = [pattern.left, pattern.right], _OPERATIONS[type(pattern.op)]
    elif isinstance(pattern, ast.Call):
        parts, function = pattern.args, getattr(scalar, ast.unparse(pattern.func).title())
    else:
        return False
    found = operands(graph, function)
    return len(found) == len(parts) and all(
        _match(part, each, given, folded) for part, each in zip(parts, found, strict=True)
    )


@np.errstate(all="ignore")
def _evaluated(pattern: Any, numbers: Mapping[str, np.ndarray]) -> Any:
    if isinstance(pattern, ast.Name):
        return numbers.get(pattern.id)
    if not isinstance(pattern, ast.BinOp):
        return None if isinstance(pattern, ast.Call) else ast.literal_eval(pattern)
    left, right = _evaluated(pattern.left, numbers), _evaluated(pattern.right, numbers)
    if left is None or right is None:
        return None
    return ARITHMETIC[_OPERATIONS[type(pattern.op)]](left, right)


def _made_by(variable: Any, name: str) -> list[Variable]:
    """The inputs of an unnamed variable, if the Op that makes it has this name."""
    node: Any = getattr(variable, "owner", None)
    found = node and not variable.name and type(getattr(node.op, "core_op", node.op)).__name__
    return node.inputs if found == name else []


def _softmax_input(p: Any) -> Variable | None:
    inputs = _made_by(p, "Softmax")
    return inputs[0] if inputs and p.owner.op.axis in ((p.ndim - 1,), p.ndim - 1, -1) else None


def _of_vector(name: str, graph: Variable) -> tuple[str, Variable]:
    """A parameter of a multivariate normal or t."""
    if name == "mu" and (both := operands(graph, scalar.Second)):
        return name, both[1]
    if name in ("cov", "scale") and (inverted := _made_by(graph, "MatrixInverse")):
        return "tau", inverted[0]
    if name in ("cov", "scale") and (factors := _made_by(graph, "Dot")):
        factor, other = factors
        is_transpose = _made_by(other, DimShuffle.__name__) == [factor]
        # PyMC marks the factor with an Op from 6.5.2 on, and with a tag before that.
        assumed = _made_by(factor, "SpecifyAssumptions")
        lower = assumed or getattr(factor.tag, "lower_triangular", False)
        if lower and is_transpose and other.owner.op.is_matrix_transpose:
            return "chol", without_padding(assumed[0] if assumed else factor)
    return name, graph
