"""The ODE benchmarks' models, in plain arithmetic so that every solver can trace them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import integrate

import ppc_bio as ppc

DEFAULT_DRAWS = 4000


@dataclass(frozen=True)
class Workload:
    """Parameters are log-normal. With `doses`, `times` is one interval and y0 gets `amount`."""

    name: str
    rates: Callable
    initial: Callable
    medians: tuple
    log_sd: float
    times: np.ndarray
    stiff: bool = False
    doses: int = 0
    amount: float = 0.0
    subjects: int = 1
    long_run: int = 200_000

    @property
    def states(self):
        return [f"y{k}" for k in range(len(self.initial(self.medians)))]

    @property
    def params(self):
        return [f"p{k}" for k in range(len(self.medians))]

    @property
    def kept(self):
        """How many of `times` are output. An interval's end is the next one's start."""
        return len(self.times) - bool(self.doses)

    @property
    def output_times(self):
        starts = self.times[-1] * np.arange(self.doses or 1)
        return np.add.outer(starts, self.times[: self.kept]).ravel()

    def priors(self):
        dims = "subject" if self.subjects > 1 else None
        pairs = zip(self.params, np.log(self.medians), strict=True)
        return [pm.LogNormal(name, mu, self.log_sd, dims=dims) for name, mu in pairs]

    def model(self, **tolerances):
        def equations(t, y, p):
            rates = self.rates(
                [getattr(y, s) for s in self.states], [getattr(p, s) for s in self.params]
            )
            return dict(zip(self.states, rates, strict=True))

        dose = ppc.Dose("y0", self.amount, every=self.times[-1], count=self.doses or 1)
        with pm.Model(coords={"subject": range(self.subjects)}) as model:
            p = self.priors()
            ppc.ODE(
                "ode",
                equations,
                initial=dict(zip(self.states, self.initial(p), strict=True)),
                params=dict(zip(self.params, p, strict=True)),
                times=self.output_times,
                doses=[dose] if self.doses else None,
                dims="subject" if self.subjects > 1 else None,
                **tolerances,
            )
        return model

    def stock_model(self):
        """The same with `pm.ode`, which has no doses."""
        sizes = {"n_states": len(self.states), "n_theta": len(self.params)}
        ode = pm.ode.DifferentialEquation(lambda y, t, p: self.rates(y, p), self.times[1:], **sizes)
        with pm.Model() as model:
            p = self.priors()
            solution = ode(y0=pt.stack(self.initial(p)).astype("float64"), theta=pt.stack(p))
            for k, state in enumerate(self.states):
                pm.Deterministic(state, solution[:, k])
        return model

    def follow(self, y, interval):
        """Run `interval(y)`, which gives `(..., time, state)` at `times`, through the doses."""
        pieces = []
        for _ in range(self.doses or 1):
            y = np.array(y, dtype=float)
            y[..., 0] += self.amount
            piece = interval(y)
            pieces.append(piece[..., : self.kept, :])
            y = piece[..., -1, :]
        return np.concatenate(pieces, axis=-2) if self.doses else pieces[0]

    def reference(self, p):
        def interval(y):
            tight = {"rtol": 1e-12, "atol": 1e-15, "mxstep": 10**6}
            return integrate.odeint(lambda y, t: self.rates(y.tolist(), p), y, self.times, **tight)

        p = list(map(float, p))
        return self.follow(self.initial(p), interval)


def draw(model, draws, names=None, cores=1):
    options = {"random_seed": 1, "cores": cores, "progressbar": False}
    return ppc.sample_prior_predictive(draws, model, var_names=names, **options).prior


def peak_check(model, name):
    """A range that about one draw in a hundred leaves, at any time."""
    values = draw(model, 500, [name])[name].values[0]
    top = np.quantile(values.reshape(len(values), -1).max(axis=1), 0.99)
    return ppc.Plausible(name, 0, float(top), tolerate=0.05)


def checked(model, checks, draws=DEFAULT_DRAWS, cores=1):
    return ppc.check(model, checks, draws=draws, random_seed=1, cores=cores, progressbar=False)


def error(values, reference):
    """The largest deviation, relative to each state's peak."""
    return (np.abs(values - reference) / np.abs(reference).max(axis=-2, keepdims=True)).max()


def biomarker(y, p):
    return [p[0] * (1 - p[2] * 5 / (5 + 5)) - p[1] * y[0]]


def tmdd(y, p):
    kel, kon, koff, ksyn, kdeg, kint = (p[k] for k in range(6))
    binding = kon * y[0] * y[1] - koff * y[2]
    return [-kel * y[0] - binding, ksyn - kdeg * y[1] - binding, binding - kint * y[2]]


def two_compartments(y, p):
    absorbed, exchanged = p[0] * y[0], p[3] * (y[1] / p[2] - y[2] / p[4])
    return [-absorbed, absorbed - p[1] * y[1] / p[2] - exchanged, exchanged]


def friberg(y, p):
    transit, effect = 4 / p[5], p[8] * y[1] / p[2]
    growth = transit * y[3] * ((1 - effect) * (p[6] / y[7]) ** p[7] - 1)
    return [*two_compartments(y, p), growth, *(transit * (y[k - 1] - y[k]) for k in range(4, 8))]


def predator_prey(y, p):
    return [y[0] * (p[0] - p[1] * y[1]), y[1] * (p[3] * y[0] - p[2])]


def repressilator(y, p):
    messengers = [p[0] / (1 + y[3 + (k + 2) % 3] ** p[1]) + p[2] - y[k] for k in range(3)]
    return messengers + [p[3] * (y[k] - y[3 + k]) for k in range(3)]


def robertson(y, p):
    slow, fast = p[0] * y[0] - p[1] * y[1] * y[2], p[2] * y[1] * y[1]
    return [-slow, slow - fast, fast]


def saturable(y, p):
    return [-p[0] * y[0], p[0] * y[0] - p[1] * y[1] / (p[2] + y[1])]


def cascade(tiers):
    """A stiff signalling cascade by mass action: five states a tier, each activating the next."""

    def rates(y, p):
        result = [0] * (5 * tiers)
        for first in range(0, 5 * tiers, 5):
            idle, bound, active, enzyme, held = range(first, first + 5)
            kinase = y[active - 5] if first else 1
            binding = p[0] * y[idle] * kinase - p[1] * y[bound]
            holding = p[0] * y[active] * y[enzyme] - p[1] * y[held]
            result[idle] = p[3] * y[held] - binding
            result[bound] = binding - p[2] * y[bound]
            result[active] = p[2] * y[bound] - holding
            result[held] = holding - p[3] * y[held]
            result[enzyme] = -result[held]
            if first:
                result[active - 5] = result[active - 5] - result[bound]
        return result

    return Workload(
        f"{5 * tiers} states",
        rates,
        lambda p: [1.0, 0.0, 0.0, 0.2, 0.0] * tiers,
        (500, 100, 5, 1),
        0.3,
        np.linspace(0, 100, 51),
        stiff=True,
        long_run=80_000 // tiers,
    )


_PK = (2, 10, 35, 15, 105)
# fmt: off
WORKLOADS = {each.name: each for each in [
    Workload("biomarker", biomarker, lambda p: [30.0], (12, 0.4, 1), 0.3, np.linspace(0, 6, 61),
             long_run=1_000_000),
    Workload("TMDD", tmdd, lambda p: [100.0, p[3] / p[4], 0.0], (0.1, 100, 1, 1, 0.5, 0.2), 0.5,
             np.linspace(0, 60, 61), stiff=True),
    Workload("Friberg", friberg, lambda p: [800.0, 0.0, 0.0, *[p[6]] * 5],
             (*_PK, 125, 5, 0.17, 0.3), 0.25, np.linspace(0, 672, 113)),
    Workload("predator-prey", predator_prey, lambda p: [10.0, 5.0], (1.1, 0.4, 0.4, 0.1), 0.2,
             np.linspace(0, 50, 101)),
    Workload("repressilator", repressilator, lambda p: [1.0, 2.0, 3.0, 2.0, 1.0, 3.0],
             (200, 2.1, 0.2, 0.3), 0.1, np.linspace(0, 100, 101)),
    Workload("Robertson", robertson, lambda p: [1.0, 0.0, 0.0], (0.04, 1e4, 3e7), 0.5,
             np.r_[0, np.logspace(-4, 6, 51)], stiff=True),
    Workload("60 doses", saturable, lambda p: [0.0, 0.0], (1, 20, 50), 0.25,
             np.linspace(0, 12, 4), doses=60, amount=100, long_run=40_000),
    Workload("100 subjects", two_compartments, lambda p: [0.0, 0.0, 0.0], _PK, 0.3,
             np.linspace(0, 24, 7), doses=7, amount=100, subjects=100, long_run=4000),
    cascade(4), cascade(10), cascade(40),
]}
# fmt: on
