"""The Kullback–Leibler divergence of a distribution from its old form, by stored parameters."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from pytensor.tensor.random import basic
from scipy import special, stats

from ...sampling._parametrisations import family_of
from ...sampling._rules.families import FAMILIES
from ...sampling._rules.laws import LAWS, is_count, law_of

type Parameters = Mapping[str, np.ndarray]
# Of the new and the old parameters. The third argument rounds off the kink where a bound starts to
# move, as a share of the distribution's width.
type Divergence = Callable[[Parameters, Parameters, float], np.ndarray]

_NODES = np.linspace(-6, 6, 61)
_COUNTS = 400
_WEIGHTS = special.softmax(-(_NODES**2) / 2)


def _normal(new: Parameters, old: Parameters, _: float) -> np.ndarray:
    shift, ratio = (new.get("mu", 0) - old.get("mu", 0)) / old["sigma"], new["sigma"] / old["sigma"]
    return (shift**2 + ratio**2 - 1) / 2 - np.log(ratio)


def _gamma(new: Parameters, old: Parameters, _: float) -> np.ndarray:
    a, b = new.get("alpha", 1.0), old.get("alpha", 1.0)
    # The reciprocal of an inverse gamma variable is a gamma variable with the rate `beta`.
    ratio = new["scale"] / old["scale"] if "scale" in old else old["beta"] / new["beta"]
    shapes = (a - b) * special.digamma(a) - special.gammaln(a) + special.gammaln(b)
    return shapes - b * np.log(ratio) + a * (ratio - 1)


def _dirichlet(new: Parameters, old: Parameters, _: float) -> np.ndarray:
    a, b = new["a"], old["a"]
    mean_logs = special.digamma(a) - special.digamma(a.sum(-1, keepdims=True))
    each = (a - b) * mean_logs - special.gammaln(a) + special.gammaln(b)
    return each.sum(-1) + special.gammaln(a.sum(-1)) - special.gammaln(b.sum(-1))


def _beta(new: Parameters, old: Parameters, _: float) -> np.ndarray:
    a, b = (np.stack(np.broadcast_arrays(x["alpha"], x["beta"]), -1) for x in (new, old))
    return _dirichlet({"a": a}, {"a": b}, 0)


def _categorical(new: Parameters, old: Parameters, _: float) -> np.ndarray:
    return old.get("n", 1) * special.rel_entr(new["p"], old["p"]).sum(-1)


def _bernoulli(new: Parameters, old: Parameters, _: float) -> np.ndarray:
    each = special.rel_entr(new["p"], old["p"]) + special.rel_entr(1 - new["p"], 1 - old["p"])
    return old.get("n", 1) * each


def _geometric(new: Parameters, old: Parameters, _: float) -> np.ndarray:
    return _bernoulli(new, old, 0) / new["p"]


def _by_summation(
    law: Any, names: tuple[str, ...], new: Parameters, old: Parameters, _: float
) -> np.ndarray:
    """Over counts that lie one apart at first, and then ever further."""
    now, was = ([own[name][..., None] for name in names] for own in (new, old))
    mean, sd = law.mean(*now), law.std(*now)
    offsets = np.floor((40 * sd + 1) ** np.linspace(0, 1, _COUNTS)) - 1
    counts = np.floor(mean - 8 * sd).clip(min=0) + np.maximum(offsets, np.arange(_COUNTS))
    logs = law.logpmf(counts, *now)
    weights = special.softmax(logs + np.log(np.gradient(counts, axis=-1)), axis=-1)
    return np.where(weights == 0, 0, weights * (logs - law.logpmf(counts, *was))).sum(-1)


def _poisson(new: Parameters, old: Parameters, _: float) -> np.ndarray:
    return special.kl_div(new["mu"], old["mu"])


def _multivariate_normal(new: Parameters, old: Parameters, _: float) -> np.ndarray:
    shift, precision = new["mu"] - old["mu"], np.linalg.pinv(old["cov"], hermitian=True)
    # A covariance moves only by a common factor.
    ratio = new["cov"][..., 0, 0] / old["cov"][0, 0]
    return ((shift @ precision * shift).sum(-1) + len(precision) * (ratio - 1 - np.log(ratio))) / 2


def _hull(new: Parameters, old: Parameters, softness: Any) -> tuple[np.ndarray, np.ndarray]:
    """The least range that holds the old and the new one.

    A range that widens has no finite divergence, so both are measured from the old distribution
    on this hull. For a range that narrows, that is the divergence itself.
    """

    def outer(name: str, sign: int) -> np.ndarray:
        a, b = new.get(name, sign * np.inf), old.get(name, sign * np.inf)
        return np.where(a == b, b, (a + b + sign * (np.hypot(a - b, softness) - softness)) / 2)

    return outer("lower", -1), outer("upper", 1)


def _uniform(new: Parameters, old: Parameters, softness: float) -> np.ndarray:
    width, old_width = new["upper"] - new["lower"], old["upper"] - old["lower"]
    lower, upper = _hull(new, old, softness * old_width)
    return np.log((upper - lower) / width) + np.log((upper - lower) / old_width)


def _log_uniform(new: Parameters, old: Parameters, softness: float) -> np.ndarray:
    new, old = ({name: np.log(end) for name, end in ends.items()} for ends in (new, old))
    return _uniform(new, old, softness)


def _by_quadrature(op: Any, new: Parameters, old: Parameters, softness: float) -> np.ndarray:
    """For any continuous family that SciPy has, truncated or not."""
    new, old = ({name: x[..., None] for name, x in own.items()} for own in (new, old))
    names = FAMILIES[type(op)].parameters.domains
    (law, now), (old_law, was) = (
        law_of(op, [own.get(name, np.zeros(1)) for name in names]) for own in (new, old)
    )
    ends, old_ends = ((own.get("lower", -np.inf), own.get("upper", np.inf)) for own in (new, old))
    x, mass = _quantiles(law, now, ends)
    old_x, old_mass = _quantiles(old_law, was, old_ends)
    width = np.ptp(old_x[..., abs(_NODES) < 2], axis=-1, keepdims=True)
    lower, upper = _hull(new, old, softness * width)
    hull_mass = _mass(old_law, was, lower, upper)
    ratios = law.logpdf(x, *now) - old_law.logpdf(x, *was) + np.log(hull_mass**2 / mass / old_mass)
    return ratios @ _WEIGHTS


def _quantiles(law: Any, arguments: Any, ends: Any) -> tuple[np.ndarray, np.ndarray]:
    """Those at the nodes, and the probability between the `ends`."""
    mass = _mass(law, arguments, *ends)
    below = law.cdf(ends[0], *arguments) + mass * special.ndtr(_NODES)
    above = law.sf(ends[1], *arguments) + mass * special.ndtr(-_NODES)
    return np.where(below < 0.5, law.ppf(below, *arguments), law.isf(above, *arguments)), mass


def _mass(law: Any, arguments: Any, lower: Any, upper: Any) -> np.ndarray:
    """From the nearer tail, since probabilities close to 1 have too few digits for a slope."""
    below = law.cdf(lower, *arguments)
    from_above = law.sf(lower, *arguments) - law.sf(upper, *arguments)
    mass = np.where(below < 0.5, law.cdf(upper, *arguments) - below, from_above)
    return np.where(mass > 0, mass, np.nan)


# A divergence is the same after any invertible change of the variable.
_SCALAR: dict[str, Divergence] = {
    **dict.fromkeys(("Normal", "LogNormal", "LogitNormal", "HalfNormal", "ZeroSumNormal"), _normal),
    **dict.fromkeys(("Gamma", "InverseGamma", "Exponential"), _gamma),
    **dict.fromkeys(("Bernoulli", "Binomial"), _bernoulli),
    "Beta": _beta,
    "Poisson": _poisson,
    "Geometric": _geometric,
    "NegativeBinomial": partial(_by_summation, stats.nbinom, ("alpha", "p")),
    "BetaBinomial": partial(_by_summation, stats.betabinom, ("n", "alpha", "beta")),
    "Uniform": _uniform,
    "LogUniform": _log_uniform,
    "HalfStudentT": partial(_by_quadrature, basic.t),
    "TruncatedNormal": partial(_by_quadrature, basic.normal),
}
OF_VECTORS: dict[str, Divergence] = {
    "Dirichlet": _dirichlet,
    "Categorical": _categorical,
    "Multinomial": _categorical,
    "MultivariateNormal": _multivariate_normal,
}


def divergence_of(op: Any) -> Divergence | None:
    """That of a random variable's Op, if it is known."""
    if known := (_SCALAR | OF_VECTORS).get(family_of(op)):
        return known
    base = getattr(op, "base_rv_op", getattr(op, "core_op", op))
    has_law = type(base) in FAMILIES and base.name in LAWS.keys() - {"uniform"}
    return partial(_by_quadrature, base) if has_law and not is_count(base) else None
