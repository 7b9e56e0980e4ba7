"""Prior draws beside stock PyMC and NumPyro: `python -m benchmarks.sampling`."""

import importlib.util
import logging
from functools import partial

import numpy as np
import pymc as pm

import ppc_bio as ppc
from ppc_bio.sampling import PreparedPrior, Sampler

from ._timing import best_seconds, in_new_process, seconds, show

GROUPS, ROWS = 10, 100
GROUP = np.arange(ROWS) % GROUPS
X = np.linspace(-1, 1, ROWS)
# Stock PyMC takes the same time for every draw, so two short runs give its time for a long one.
STOCK_DRAWS = (500, 20_500)


def pathway():
    with pm.Model(coords={"gene": list("abcd")}) as model:
        shared, own = pm.Normal("b", 0, 0.8), pm.Normal("u", 0, 0.3, dims="gene")
        beta = pm.Deterministic("beta", shared + own, dims="gene")
        pm.Normal("D", beta.mean(), 0.25)
    return model


def regression():
    with pm.Model() as model:
        intercept = pm.Normal("a", pm.Normal("mu"), pm.HalfNormal("tau"), shape=GROUPS)
        mean = intercept[GROUP] + pm.Normal("slope") * X
        pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=np.zeros(ROWS))
    return model


def counts():
    with pm.Model() as model:
        level = pm.Normal("level", 3, 1, shape=(50, 1)) + pm.Normal("depth", 0, 0.3, shape=4)
        pm.NegativeBinomial("y", mu=pm.math.exp(level), alpha=pm.Gamma("alpha", 4, 1))
    return model


def time_series():
    with pm.Model() as model:
        rho, sigma = pm.Uniform("rho", -1, 1, shape=1), pm.HalfNormal("sigma")
        pm.AR("x", rho, sigma, init_dist=pm.Normal.dist(), steps=100)
    return model


def gaussian_process():
    with pm.Model() as model:
        kernel = pm.gp.cov.Matern52(1, pm.Gamma("length", 2, 2))
        pm.gp.Latent(cov_func=kernel).prior("f", X[::5, None])
    return model


def numpyro_pathway(sample, dist, deterministic):
    beta = sample("b", dist.Normal(0, 0.8)) + sample("u", dist.Normal(0, 0.3).expand([4]))
    sample("D", dist.Normal(deterministic("beta", beta).mean(), 0.25))


def numpyro_regression(sample, dist, deterministic):
    prior = dist.Normal(sample("mu", dist.Normal()), sample("tau", dist.HalfNormal()))
    mean = sample("a", prior.expand([GROUPS]))[GROUP] + sample("slope", dist.Normal()) * X
    sample("y", dist.Normal(mean, sample("sigma", dist.HalfNormal())))


WORKLOADS = [
    (pathway, 1_000_000, numpyro_pathway),
    (regression, 200_000, numpyro_regression),
    (counts, 20_000, None),
    (time_series, 100_000, None),
    (gaussian_process, 20_000, None),
]


def ours(model, draws, **options):
    return partial(ppc.sample_prior_predictive, draws, model, progressbar=False, **options)


def stock(model, draws):
    logging.getLogger("pymc").setLevel(logging.WARNING)
    return partial(pm.sample_prior_predictive, draws, model)


def numpyro_seconds(model, draws):
    if model is None or importlib.util.find_spec("numpyro") is None:
        return np.nan
    import jax
    import numpyro

    numpyro.enable_x64()
    bound = partial(model, numpyro.sample, numpyro.distributions, numpyro.deterministic)
    predictive = jax.jit(numpyro.infer.Predictive(bound, num_samples=draws, parallel=True))
    return best_seconds(lambda: jax.block_until_ready(predictive(jax.random.key(1))))


def first_call(sampler, build):
    """Seconds for the first 500 draws of a process, imports of the sampler included."""
    model = build()
    return seconds(lambda: sampler(model, 500)())


def prepared_costs(build, free, draws=1000):
    """Milliseconds to change a hyperparameter or rebuild, and to draw in each way."""
    model = build()
    prior = PreparedPrior(model, free={free: ["sigma"]})
    normals = np.random.default_rng(1).standard_normal((draws, prior.dimension))
    calls = {
        "change ms": lambda: prior.with_values({(free, "sigma"): 0.7}),
        "rebuild ms": lambda: Sampler(build()),
        "ordinary ms": lambda: prior.draw(1, 0, draws),
        "from normals ms": lambda: prior.from_normals(normals),
    }
    times = {label: 1000 * best_seconds(call) for label, call in calls.items()}
    return {"model": build.__name__, "normals": prior.dimension} | times


def prepared():
    freed = {pathway: "b", regression: "tau", counts: "level", time_series: "sigma"}
    show("A prepared prior, 1,000 draws", [prepared_costs(*each) for each in freed.items()])


def main():
    prepared()
    large, small = [], []
    for build, draws, peer in WORKLOADS:
        model, name = build(), build.__name__
        short, long = (best_seconds(stock(model, n), repeats=2, budget=1) for n in STOCK_DRAWS)
        pymc = short + (long - short) * (draws - STOCK_DRAWS[0]) / np.ptp(STOCK_DRAWS)
        one, every = (best_seconds(ours(model, draws, cores=n)) for n in (1, None))
        numpyro = numpyro_seconds(peer, draws)
        large.append(
            {"model": name, "draws": draws, "ppc_bio s": every, "one core s": one, "PyMC s": pymc}
            | {"NumPyro s": numpyro, "x PyMC": pymc / every, "x NumPyro": numpyro / every}
        )
        warm = best_seconds(ours(model, 500))
        small.append({"model": name, "ppc_bio s": warm, "PyMC s": short, "x PyMC": short / warm})
    show("Long runs, warm", large)
    show("500 draws, warm", small)
    cold = []
    for build in (pathway, regression):
        mine, pymc = (in_new_process(first_call, each, build)[0] for each in (ours, stock))
        cold.append({"model": build.__name__, "ppc_bio s": mine, "PyMC s": pymc, "x": pymc / mine})
    show("500 draws in a new process, with PyMC's disk cache warm", cold)


if __name__ == "__main__":
    main()
