"""The coordinates in which samplers move, and fits whose answers are known."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import special, stats
from scipy.optimize import approx_fprime

import ppc_bio as ppc

SETS = ppc.GeneSets({"P": ["a", "b"], "Q": ["b", "c"]})
LAYERS = ppc.CrossLayer({"source": list("SST"), "target": list("abb"), "sign": [1, 0, -1]})
BLOCKS = {
    "pathways": lambda s, **form: ppc.PathwayEffects("x", SETS, s, s / 2, **form),
    "network": lambda s, **form: ppc.NetworkEffects("x", ppc.Network([("a", "b")]), s, **form),
    "links": lambda s, **form: ppc.LinkEffects("x", LAYERS, [1, 2], s, LAYERS["sign"], **form),
    "signs": lambda s, **form: ppc.LinkEffects(
        "x", LAYERS, [1, 2], s, 1, sign_p=pm.Beta("p", 8, 2), **form
    ),
}


@pytest.mark.parametrize("centered", [False, True])
@pytest.mark.parametrize("name", BLOCKS)
def test_both_forms_have_the_density_of_the_prior(name, centered):
    with pm.Model() as model:
        BLOCKS[name](pm.HalfNormal("s"), centered=centered)
    rng, start = np.random.default_rng(1), model.initial_point()
    point = {key: rng.normal(size=value.shape) for key, value in start.items()}
    ends = np.cumsum([value.size for value in point.values()])
    quick = {"inputs": model.value_vars, "mode": "FAST_COMPILE"}
    natural = model.compile_fn(model.replace_rvs_by_values(model.free_RVs), **quick)

    def values(flat):
        parts = zip(point.items(), np.split(flat, ends[:-1]), strict=True)
        return np.hstack(natural({key: part.reshape(old.shape) for (key, old), part in parts}))

    jacobian = approx_fprime(np.hstack(list(point.values())), values)
    plain = pm.model.transform.conditioning.remove_value_transforms(model)
    named = {each.name: value for each, value in zip(model.free_RVs, natural(point), strict=True)}
    expected = plain.compile_logp(mode="FAST_COMPILE")(named) + np.linalg.slogdet(jacobian)[1]
    assert model.compile_logp(mode="FAST_COMPILE")(point) == pytest.approx(expected, abs=1e-4)
    # Starting values are given as the variables themselves.
    for each in model.free_RVs:
        model.set_initval(each, named[each.name])
    for key, value in model.initial_point().items():
        np.testing.assert_allclose(value, point[key], atol=1e-8)


def nutpie_fit(model):

    options = {"chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}
    return pm.sample(
        model=model, nuts_sampler="nutpie", compute_convergence_checks=False, **options
    )


def test_pathway_effects_with_random_scales_converge_at_500_genes():
    rng, genes = np.random.default_rng(1), np.array([f"g{at}" for at in range(500)])
    members = np.array([rng.permutation(500) < size for size in rng.integers(10, 41, 40)]).T
    loadings = members / np.sqrt(np.maximum(members.sum(axis=1, keepdims=True), 1))
    y = rng.normal(loadings @ rng.normal(0, 0.5, 40), np.hypot(0.3, 1))
    sets = ppc.GeneSets({f"P{at}": genes[chosen] for at, chosen in enumerate(members.T)})
    with pm.Model(coords={"gene": genes}) as model:
        beta = ppc.PathwayEffects("beta", sets, pm.HalfNormal("tau"), pm.HalfNormal("sigma"))
        pm.Normal("y", beta, observed=y)
    fitted = nutpie_fit(model).posterior.dataset
    scales = fitted[["tau", "sigma"]]
    assert az.rhat(scales).to_dataarray().max() < 1.05
    shared, deviation = fitted["beta_shared"].values, fitted["beta_deviation"].values
    np.testing.assert_allclose(fitted["beta"], shared @ loadings.T + deviation, atol=1e-12)

    # With the effects integrated out, the two scales fit on a grid.
    spectrum, axes = np.linalg.eigh(loadings @ loadings.T)
    tau, sigma = grid = np.array(np.meshgrid(*[np.arange(0.01, 1.2, 0.02)] * 2)).reshape(2, -1)
    variance = np.outer(tau**2, spectrum) + sigma[:, None] ** 2 + 1
    energy = (np.log(variance) + (y @ axes) ** 2 / variance).sum(axis=1) + tau**2 + sigma**2
    errors = scales.mean().to_dataarray() - grid @ special.softmax(-energy / 2)
    assert (abs(errors) < 4 * az.mcse(scales).to_dataarray()).all()


def test_nuts_learns_how_often_the_signs_are_right():
    y, noise = np.array([1.5, 0.8, -1.2, -2.0, 0.1, -0.7, 1.1, -1.6]), 0.7
    layers = ppc.CrossLayer({"source": ["S"] * 8, "target": list("abcdefgh")})
    with pm.Model() as model:
        effect = ppc.LinkEffects("effect", layers, [1.0], sign=1, sign_p=pm.Beta("p", 4, 2))
        pm.Normal("y", effect, noise, observed=y)
    checks = [ppc.Plausible("p", upper=0.5), ppc.Plausible("effect", lower=0, by="gene")]
    table = ppc.check(nutpie_fit(model), checks, model=model).table

    # Each observation is skew-normal, to the side of its true sign.
    p, right = np.arange(0.0005, 1, 0.001)[:, None], special.ndtr(y / noise / np.hypot(1, noise))
    either = p * right + (1 - p) * (1 - right)
    law = special.softmax(stats.beta.logpdf(p[:, 0], 4, 2) + np.log(either).sum(axis=1))
    exact = [law[500:].sum(), *law @ (1 - p * right / either)]
    assert (abs(table.probability - exact) < 4 * table.mcse + 0.002).all()
