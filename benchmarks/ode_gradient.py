"""The TMDD model's log density and gradient, as NUTS calls them, against pm.ode and diffrax.

python -m benchmarks.ode_gradient
"""

import os
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pymc as pm

from benchmarks._ode_peers import at_tolerance, diffrax_solve
from benchmarks._ode_workloads import WORKLOADS
from benchmarks._timing import best_seconds, show

TMDD = WORKLOADS["TMDD"]
NOISE = 2.0
# The free ligand, after time 0, which pm.ode leaves out.
OBSERVED = TMDD.reference(TMDD.medians)[1:, 0]
POINT = np.log(TMDD.medians) + np.linspace(-0.2, 0.2, len(TMDD.medians))


def pymc_density(model):
    with model:
        pm.Normal("ligand", model["y0"][-len(OBSERVED) :], NOISE, observed=OBSERVED)
    function = model.logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})
    return lambda: function(POINT)[1]


def stock_density():
    density = pymc_density(TMDD.stock_model())

    def at_our_tolerance():
        with at_tolerance(1e-6):
            return density()

    return at_our_tolerance


def diffrax_density():
    # Otherwise the derivative of a step that is rejected anyway raises an error.
    os.environ["EQX_ON_ERROR"] = "nan"
    import diffrax

    # Forward mode, which diffrax advises for few parameters.
    solve = diffrax_solve(TMDD, 1e-6, adjoint=diffrax.ForwardMode())

    def density(x):
        prior = jnp.sum(((x - np.log(TMDD.medians)) / TMDD.log_sd) ** 2)
        return -0.5 * (prior + jnp.sum(((solve(jnp.exp(x))[1:, 0] - OBSERVED) / NOISE) ** 2))

    function = jax.jit(jax.jacfwd(lambda x: (density(x),) * 2, has_aux=True))
    return lambda: np.asarray(function(POINT)[0])


def main():
    warnings.simplefilter("ignore")  # pm.ode announces its object mode and its old interface.
    exact = pymc_density(TMDD.model(rtol=1e-11, atol=1e-14))()
    calls = {
        "ppc_bio": pymc_density(TMDD.model()),
        "pm.ode": stock_density(),
        "diffrax Kvaerno5": diffrax_density(),
    }
    times = {name: best_seconds(call, repeats=50, budget=2) for name, call in calls.items()}
    rows = [
        {
            "solver": name,
            "ms a call": 1e3 * times[name],
            "times ours": times[name] / times["ppc_bio"],
            "error": np.abs(call() - exact).max() / np.abs(exact).max(),
        }
        for name, call in calls.items()
    ]
    show("Log density and gradient of the TMDD model", rows)


if __name__ == "__main__":
    main()
