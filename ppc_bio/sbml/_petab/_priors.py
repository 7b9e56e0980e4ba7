"""PEtab's priors as PyMC variables on the linear scale, truncated exactly by the inverse CDF."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy import stats

from ._log_uniform import LogUniform

# PyMC's own truncation has parameters that can be freed, but loses digits far out in a tail.
LEAST_USUAL_MASS = 0.01


class _Family(NamedTuple):
    """A distribution in SciPy and in PyMC, and its quantile from below or from above."""

    size: int
    scipy: Callable[..., Any]
    pymc: Callable[..., TensorVariable]
    quantile: Callable[..., TensorVariable]


def _symmetric(standard: Callable[[TensorVariable], TensorVariable]) -> Callable[..., Any]:
    return lambda p, above, centre, scale: centre + (-scale if above else scale) * standard(p)


def _gamma_quantile(p: TensorVariable, above: bool, shape: Any, scale: Any) -> TensorVariable:
    return scale * (pt.gammainccinv if above else pt.gammaincinv)(shape, p)


def _exponential_quantile(p: TensorVariable, above: bool, scale: Any) -> TensorVariable:
    return -scale * (pt.log(p) if above else pt.log1p(-p))


_FAMILIES = {
    "normal": _Family(
        2, stats.norm, pm.Normal.dist, _symmetric(lambda p: -np.sqrt(2) * pt.erfcinv(2 * p))
    ),
    "laplace": _Family(
        2,
        stats.laplace,
        pm.Laplace.dist,
        _symmetric(lambda p: pt.switch(p < 0.5, pt.log(2 * p), -pt.log(2 - 2 * p))),
    ),
    "cauchy": _Family(
        2, stats.cauchy, pm.Cauchy.dist, _symmetric(lambda p: -1 / pt.tan(np.pi * p))
    ),
    "gamma": _Family(
        2,
        lambda shape, scale: stats.gamma(shape, scale=scale),
        lambda shape, scale: pm.Gamma.dist(shape, 1 / scale),
        _gamma_quantile,
    ),
    "chisquare": _Family(
        1, stats.chi2, pm.ChiSquared.dist, lambda p, above, df: _gamma_quantile(p, above, df / 2, 2)
    ),
    "exponential": _Family(
        1,
        lambda scale: stats.expon(scale=scale),
        lambda scale: pm.Exponential.dist(scale=scale),
        _exponential_quantile,
    ),
    "rayleigh": _Family(
        1,
        lambda scale: stats.rayleigh(scale=scale),
        lambda scale: pm.Weibull.dist(np.float64(2), scale * np.sqrt(2)),
        lambda p, above, scale: scale * pt.sqrt(_exponential_quantile(p, above, 2)),
    ),
}
_PARAMETERS = {
    "gamma": ("shape", "scale"),
    "chisquare": ("df",),
    "exponential": ("scale",),
    "rayleigh": ("scale",),
}
DISTRIBUTIONS = ("uniform", *_FAMILIES, "log-uniform", "log-normal", "log-laplace")


@dataclass(frozen=True)
class TruncatedPrior:
    """A distribution, by its name and parameters in PEtab 2, truncated to its bounds."""

    distribution: str
    parameters: tuple[float, ...]
    lower: float
    upper: float

    def register(self, name: str) -> TensorVariable:
        """Add the prior to the current model. An impossible one is a ValueError."""
        is_log = self.distribution.startswith("log-")
        family = _FAMILIES.get(self.distribution.removeprefix("log-"))
        size = 2 if family is None else family.size
        if len(self.parameters) != size:
            raise ValueError(f"it takes {size} parameters, but has {len(self.parameters)}")
        if family is not None:
            return self._truncated(name, family, is_log)
        lower, upper = max(self.lower, self.parameters[0]), min(self.upper, self.parameters[1])
        if not (0 if is_log else -math.inf) < lower < upper < math.inf:
            needs = "finite, positive" if is_log else "finite"
            raise ValueError(f"it needs a {needs} range, but has {lower:g} to {upper:g}")
        if is_log and self.parameters[0] <= 0:
            raise ValueError("its parameters must be positive")
        if is_log:
            return LogUniform(name, lower, upper)
        return pm.Uniform(name, np.float64(lower), np.float64(upper))

    def _truncated(self, name: str, family: _Family, is_log: bool) -> TensorVariable:
        whole = family.scipy(*self.parameters)
        lower = max(self.lower, 0.0 if is_log else whole.support()[0])
        with np.errstate(all="ignore"):
            ends = np.log([lower, self.upper]) if is_log else np.array([lower, self.upper])
        if math.isnan(whole.median()):
            raise ValueError("its scale and shape must be positive")
        # Probabilities near 1 lose their digits, so a range in the upper tail counts from above.
        above = bool(ends[0] > whole.median())
        low, high = whole.sf(ends[::-1]) if above else whole.cdf(ends)
        if not high > low:
            raise ValueError(f"it has no probability between {self.lower:g} and {self.upper:g}")
        usual = {"log-normal": pm.LogNormal.dist}.get(self.distribution, family.pymc)
        if high - low > LEAST_USUAL_MASS and self.distribution != "log-laplace":
            untruncated = usual(*map(np.float64, self.parameters))
            if bounds := _finite(lower, self.upper):
                return pm.Truncated(name, untruncated, *bounds)
            return pm.modelcontext(None).register_rv(untruncated, name)

        def quantile(p: TensorVariable, inputs: tuple[Any, ...]) -> TensorVariable:
            value = family.quantile(p, above, *inputs[: family.size])
            return pt.exp(value) if is_log else value

        def logp(value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
            scaled = pt.log(value) if is_log else value
            density = pm.logp(family.pymc(*inputs[: family.size]), scaled) - np.log(high - low)
            inside = (value >= inputs[-2]) & (value <= inputs[-1])
            return pt.switch(inside, density - scaled if is_log else density, -np.inf)

        def median(rv: TensorVariable, _: Any, *inputs: TensorVariable) -> TensorVariable:
            return pt.full_like(rv, quantile(pt.constant((low + high) / 2), inputs))

        variable = pm.CustomDist(
            name,
            *map(np.float64, (*self.parameters, lower, self.upper)),
            dist=lambda *inputs: quantile(pm.Uniform.dist(low, high, size=inputs[-1]), inputs),
            logp=logp,
            support_point=median,
            class_name="Truncated" + self.distribution.title().replace("-", ""),
            default_transform=pm.distributions.transforms.Interval(*_finite(lower, self.upper)),
        )
        names = _PARAMETERS.get(self.distribution, ("centre", "scale"))
        variable.owner.op.printed_parameters = (*names, "lower", "upper")
        return variable


def _finite(lower: float, upper: float) -> list[Any]:
    """With None for an infinite bound, and empty if both are."""
    bounds = [np.float64(bound) if math.isfinite(bound) else None for bound in (lower, upper)]
    return [] if bounds == [None, None] else bounds
