"""A distribution's parameters by the names that users write, which PyMC often converts."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import pytensor.tensor as pt
from pymc.distributions.distribution import DiracDeltaRV, SymbolicRandomVariable
from pymc.distributions.truncated import TruncatedRV
from pytensor import scalar
from pytensor.graph.basic import Apply, Variable
from pytensor.tensor.random.op import RandomVariable

from ._elementwise import are_same, operands, without_padding
from ._rules.domains import FINITE, POSITIVE, PROBABILITY, REAL, SCALE, WEIGHT, Domain
from ._rules.families import FAMILIES

type Inputs = dict[int, tuple[str, Domain]]

# For the distributions that PyMC builds from others: parameters by their place among the inputs.
_COMPOSITES: dict[str, Inputs] = {
    "AR": {0: ("rho", FINITE), 1: ("sigma", SCALE)},
    "CAR": {2: ("mu", REAL), 4: ("alpha", Domain(-1, 1, "")), 5: ("tau", POSITIVE)},
    "Censored": {1: ("lower", REAL), 2: ("upper", REAL)},
    "DirichletMultinomial": {3: ("a", POSITIVE)},
    "ExGaussian": {2: ("mu", REAL), 3: ("sigma", SCALE), 4: ("nu", SCALE)},
    "HalfStudentT": {2: ("nu", POSITIVE), 3: ("sigma", SCALE)},
    "Hurdle": {1: ("w", WEIGHT)},
    "LKJCorr": {3: ("eta", POSITIVE)},
    "LogitNormal": {1: ("mu", REAL), 2: ("sigma", SCALE)},
    "LogUniform": {2: ("lower", POSITIVE), 3: ("upper", POSITIVE)},
    "Mixture": {1: ("w", WEIGHT)},
    "MvStudentT": {2: ("nu", POSITIVE), 3: ("mu", REAL), 4: ("scale", FINITE)},
    "Normal": {2: ("mu", REAL), 3: ("sigma", SCALE)},
    "SignedNormal": {2: ("sigma", SCALE), 3: ("sign_p", PROBABILITY)},
    "ZeroSumNormal": {2: ("sigma", SCALE)},
    "_lkjcholeskycov": {2: ("eta", POSITIVE)},
}
# Inputs that PyMC fills in itself.
_INTERNAL = ("loc", "x", "pdf", "cdf")
BOUNDS = ("lower", "upper")


class Conversion(NamedTuple):
    """`read` gives the parameters in `domains` from the `stored` ones, and `store` goes back."""

    stored: tuple[str, ...] = ()
    domains: dict[str, Domain] = {}  # noqa: RUF012 (never changed)
    read: Callable[..., tuple[Any, ...]] = lambda: ()
    store: Callable[..., tuple[Any, ...]] = lambda: ()


def _rate(scale: Any) -> Variable:
    return next(iter(operands(scale, scalar.Reciprocal)), 1 / scale.astype("float64"))


def _mean_in_logit(n: Variable, p: Variable) -> Variable | None:
    """The `mu` of a negative binomial's `p = sigmoid(log(n) - log(mu))`."""
    terms = [x for logit in operands(p, scalar.Sigmoid) for x in operands(logit, scalar.Sub)]
    logged = [x for term in terms for x in operands(term, scalar.Log)]
    return logged[1] if len(logged) == 2 and are_same(logged[0], n) else None


def _reading(*functions: Callable[..., Any]) -> Callable[..., tuple[Any, ...]]:
    """PyTensor would compute with small whole numbers in single precision."""
    return lambda *stored: tuple(f(*(x.astype("float64") for x in stored)) for f in functions)


def _beta_shapes(mu: Any, sigma: Any) -> tuple[Any, Any]:
    total = mu * (1 - mu) / sigma**2 - 1
    return mu * total, (1 - mu) * total


def _precision(name: str) -> Conversion:
    return Conversion(("sigma",), {name: POSITIVE}, _reading(lambda x: x**-2), lambda x: (x**-0.5,))


def _rate_of_scale(name: str) -> Conversion:
    return Conversion(("scale",), {name: POSITIVE}, lambda x: (_rate(x),), lambda x: (1 / x,))


_AS_STORED = Conversion()
_MOMENTS = {"mu": POSITIVE, "sigma": POSITIVE}
_LOGIT = Conversion(
    ("p",), {"logit_p": REAL}, _reading(pt.special.logit), lambda x: (pt.sigmoid(x),)
)
_ZERO_SHARE = Conversion(
    ("w",), {"psi": PROBABILITY}, lambda w: (w[..., 1],), lambda x: (pt.stack([1 - x, x], -1),)
)
# As PyMC rescales constant weights. Negative ones stay negative, and fail.
_RESCALED = Conversion(
    ("p",), {"p": WEIGHT}, lambda p: (p,), lambda p: (p / abs(p.sum(-1, keepdims=True)),)
)
# By family, the usual parametrisation first.
CONVERSIONS: dict[str, list[Conversion]] = {
    **{
        family: [_AS_STORED, _precision("tau")]
        for family in ("Normal", "HalfNormal", "LogNormal", "TruncatedNormal", "SkewNormal")
    },
    "LogitNormal": [_AS_STORED, _precision("tau")],
    **{
        family: [_AS_STORED, _precision("lam")]
        for family in ("StudentT", "HalfStudentT", "SkewStudentT")
    },
    "Categorical": [_RESCALED],
    "Multinomial": [_RESCALED],
    "Bernoulli": [_AS_STORED, _LOGIT],
    "Binomial": [_AS_STORED, _LOGIT],
    "Exponential": [_rate_of_scale("lam"), _AS_STORED],
    "Gamma": [
        _rate_of_scale("beta"),
        Conversion(
            ("alpha", "scale"),
            _MOMENTS,
            lambda alpha, scale: _reading(lambda a, b: a / b, lambda a, b: a**0.5 / b)(
                alpha, _rate(scale)
            ),
            lambda mu, sigma: ((mu / sigma) ** 2, sigma**2 / mu),
        ),
    ],
    "InverseGamma": [
        _AS_STORED,
        Conversion(
            ("alpha", "beta"),
            _MOMENTS,
            _reading(lambda a, b: b / (a - 1), lambda a, b: b / (a - 1) / (a - 2) ** 0.5),
            lambda mu, sigma: (2 + (mu / sigma) ** 2, mu * (1 + (mu / sigma) ** 2)),
        ),
    ],
    "Beta": [
        _AS_STORED,
        Conversion(
            ("alpha", "beta"),
            _MOMENTS | {"mu": PROBABILITY},
            _reading(lambda a, b: a / (a + b), lambda a, b: (a * b / (a + b + 1)) ** 0.5 / (a + b)),
            _beta_shapes,
        ),
        Conversion(
            ("alpha", "beta"),
            {"mu": PROBABILITY, "nu": POSITIVE},
            _reading(lambda a, b: a / (a + b), lambda a, b: a + b),
            lambda mu, nu: (mu * nu, (1 - mu) * nu),
        ),
    ],
    "Wald": [
        _AS_STORED,
        Conversion(
            ("mu", "lam"),
            {"mu": POSITIVE, "phi": POSITIVE},
            _reading(lambda mu, lam: mu, lambda mu, lam: lam / mu),
            lambda mu, phi: (mu, mu * phi),
        ),
    ],
    "Rice": [
        Conversion(
            ("b", "sigma"),
            {"nu": SCALE, "sigma": POSITIVE},
            _reading(lambda b, sigma: b * sigma, lambda b, sigma: sigma),
            lambda nu, sigma: (nu / sigma, sigma),
        ),
        _AS_STORED,
    ],
    "NegativeBinomial": [
        Conversion(
            ("alpha", "p"),
            {"mu": POSITIVE, "alpha": POSITIVE},
            lambda n, p: (n * (1 - p) / p if (mu := _mean_in_logit(n, p)) is None else mu, n),
            lambda mu, n: (n, pt.sigmoid(pt.log(n.astype(float)) - pt.log(mu.astype(float)))),
        ),
        Conversion(("alpha",), {"n": POSITIVE}, lambda n: (n,), lambda n: (n,)),
    ],
}


def family_of(op: Any) -> str:
    op = getattr(op, "core_op", op)
    return getattr(op, "_print_name", ["Unknown"])[0]


def _inputs_of(op: Any, count: int) -> Inputs:
    """The parameters among the `count` inputs of an Op that are known by name."""
    core = getattr(op, "core_op", op)
    if type(core) in FAMILIES:
        domains = FAMILIES[type(core)].parameters.domains
        return dict(enumerate(domains.items(), count - len(domains)))
    return _COMPOSITES.get(family_of(op), {}) if core is op else {}


def parameter_names(op: Any, count: int) -> dict[int, str]:
    return {at: name for at, (name, _) in _inputs_of(op, count).items()}


def stored_parameters(node: Apply) -> Inputs:
    """The inputs of a random variable that are real parameters, under their stored names."""
    if isinstance(node.op, TruncatedRV):
        op, end = node.op.base_rv_op, len(node.inputs) - 2
        own = _inputs_of(op, end) if type(op) in FAMILIES else {}
        # A truncated Uniform has two pairs of bounds.
        found = {at: (f"{x}[0]" if x in BOUNDS else x, domain) for at, (x, domain) in own.items()}
        found |= {at: (name, REAL) for at, name in enumerate(BOUNDS, end)}
    else:
        found = _inputs_of(node.op, len(node.inputs))
    counts = getattr(node.default_output().type, "dtype", "").startswith("int")
    hidden = (*_INTERNAL, *BOUNDS) if counts else _INTERNAL
    return {at: each for at, each in found.items() if not (each[1].whole or each[0] in hidden)}


def whole_parameters(node: Apply) -> dict[str, Variable]:
    """Those of a plain random variable that are whole numbers, and so cannot be freed."""
    domains = FAMILIES[type(node.op)].parameters.domains if type(node.op) in FAMILIES else {}
    inputs = dict(zip(reversed(domains), reversed(node.inputs), strict=False))
    return {name: without_padding(inputs[name]) for name in domains if domains[name].whole}


def _conversions(node: Apply, stored: dict[str, Variable]) -> list[Conversion]:
    """The parametrisations of a random variable. Where the graph shows it, the user's is first."""
    family = family_of(getattr(node.op, "base_rv_op", node.op))
    if "w" in stored and len(node.inputs) == 4 and is_point_mass(node.inputs[2]):
        return [_ZERO_SHARE]
    if family == "Categorical" and hasattr(node.op, "core_op"):
        return [_AS_STORED]  # `pymc.dims` does not rescale.
    found = CONVERSIONS.get(family, [_AS_STORED])
    by_scale = family == "Exponential" and not operands(stored["scale"], scalar.Reciprocal)
    by_p = family == "NegativeBinomial" and _mean_in_logit(stored["alpha"], stored["p"]) is None
    return found[::-1] if by_scale or by_p else found


class Parametrisation(NamedTuple):
    """`domains` are those of its parameters. `graphs` has them, and the stored ones too."""

    conversion: Conversion
    domains: dict[str, Domain]
    graphs: dict[str, Variable]


def parametrisation(node: Apply, is_wanted: Callable[[str], bool]) -> Parametrisation:
    """The first of a random variable's that has the most of the wanted names."""
    places = stored_parameters(node)
    stored = {name: without_padding(node.inputs[at]) for at, (name, _) in places.items()}
    options = [
        (each, {x: domain for x, domain in places.values() if x not in each.stored} | each.domains)
        for each in _conversions(node, stored)
    ]
    conversion, domains = max(options, key=lambda option: sum(map(is_wanted, option[1])))
    read = conversion.read(*(stored[name] for name in conversion.stored))
    graphs = stored | dict(zip(conversion.domains, read, strict=True))
    return Parametrisation(conversion, domains, graphs)


def is_point_mass(variable: Variable) -> bool:
    return variable.owner is not None and isinstance(variable.owner.op, DiracDeltaRV)


def is_component(node: Apply, variable: Variable) -> bool:
    """Whether an input is a distribution that the node is built from, as a mixture is."""
    random = variable.owner and isinstance(
        variable.owner.op, RandomVariable | SymbolicRandomVariable
    )
    own = random and variable is variable.owner.default_output() and not variable.name
    return bool(own and isinstance(node.op, SymbolicRandomVariable) and not is_point_mass(variable))


def components(
    node: Apply, own: Collection[str], label: Callable[[str], str]
) -> dict[int, Callable[[str], str]]:
    """By its place, how to label the parameters of each distribution that a node is built from.

    They get a number, as in `mu[1]`, if there are several or the name is among the node's `own`.
    """
    parts = [at for at, each in enumerate(node.inputs) if is_component(node, each)]

    def numbered(number: int) -> Callable[[str], str]:
        return lambda name: label(f"{name}[{number}]" if len(parts) > 1 or name in own else name)

    return {at: numbered(number) for number, at in enumerate(parts)}
