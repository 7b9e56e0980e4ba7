"""Whole models against stock PyMC: the joint law, and the form of the result."""

import json
import pickle

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from pytensor.graph.traversal import ancestors

import ppc_bio as ppc
from ppc_bio.sampling import PreparedPrior, Sampler

pytestmark = pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
X = np.linspace(0, 1, 4)[:, None]


def hierarchy():
    pm.modelcontext(None).add_coords({"site": ["a", "b"], "row": range(3)})
    site = pm.Data("which", [0, 1, 1], dims="row")
    effect = pm.Normal("effect", pm.Normal("mean"), pm.Gamma("spread", 2, 2), dims="site")
    pm.Normal("y", effect[site] * pm.Data("scale", 2.0), observed=pm.Data("seen", [1.0, 2, 3]))


def imputed():
    pm.Normal("y", pm.Normal("mu", shape=3), observed=[1, np.nan, 2])
    pm.MvNormal("z", np.zeros(2), [[1, 0.9], [0.9, 1]], observed=[[1, np.nan], [0, 2]])


def nested():
    with pm.Model("inner"):
        x = pm.Normal("x", shape=2)
    pm.Deterministic("y", x + pm.Normal.dist())


def covariance():
    sd = pm.Exponential.dist(1, shape=3)
    chol, _, _ = pm.LKJCholeskyCov("packed", n=3, eta=2, sd_dist=sd, store_in_trace=False)
    pm.MvNormal("x", 0, chol=chol, shape=(2, 3))
    pm.MvNormal("y", 0, tau=np.array([[2, 1], [1, 2]]))


def gaussian_processes():
    kernel = pm.gp.cov.Matern52(1, pm.Uniform("length", 0.3, 2))
    pm.gp.Latent(cov_func=kernel).prior("f", X)
    pm.gp.HSGP(m=[3], c=2, cov_func=kernel).prior("g", X)
    pm.gp.Marginal(cov_func=kernel).marginal_likelihood("y", X, np.zeros(4), sigma=0.2)


def custom():
    mu = pm.Normal("mu")
    # Not vectorised: it must be called with one draw's parameters.
    pm.CustomDist("a", mu, random=lambda mu, rng, size: float(mu) + rng.random(size))
    pm.CustomDist("b", mu, dist=lambda mu, size: pm.Normal.dist(mu, size=size) ** 2, shape=2)
    pm.Simulator("c", lambda rng, mu, size: rng.normal(mu, 1, size), mu, observed=np.zeros(2))


def random_scan():
    def walk(start, size):
        def step(x, rng):
            rng, noise = pt.random.normal(rng=rng, return_next_rng=True)
            return 0.5 * x + noise, rng

        rng = pt.random.shared_rng(seed=1)
        path, _ = pytensor.scan(step, outputs_info=[start, rng], n_steps=3, return_updates=False)
        return path

    pm.CustomDist("path", pm.Normal("start"), dist=walk, signature="()->(t)")


def autoregressions():
    rho = pm.Normal("rho", [1, 0.5, -0.3], 0.1, shape=(2, 3))
    start = pm.Normal.dist([5, -5], 1)
    pm.AR("x", rho, [0.1, 2], constant=True, init_dist=start, shape=(2, 5))


def mixtures():
    weights = pm.Dirichlet("w", np.ones(2))
    parts = pm.MvNormal.dist([[0, 0], [4, 4]], np.eye(2))
    pm.Mixture("x", weights, parts, shape=(2, 2))
    pm.Censored("y", pm.Poisson.dist(5 * weights[0]), lower=1, upper=3, shape=2)


def named_dimensions():
    pm.modelcontext(None).add_coords({"site": ["a", "b", "c"], "day": [1, 2]})
    level = pmd.ZeroSumNormal("level", core_dims="site")
    share = pmd.Dirichlet("share", pmd.Data("a", np.ones(2), dims="day"), core_dims="day")
    mean = pmd.Deterministic("mean", level + share, dims=("day", "site"))
    noise = pmd.HalfNormal("noise", dims="site") + pmd.Uniform("floor", 0.1, 0.3)
    pmd.Normal("y", mean, noise, dims=("site", "day"))
    pmd.Deterministic(
        "part", mean.isel(site=slice(1, None), day=0).sum("site") * pmd.Beta("b", 1, 2)
    )
    pmd.Censored("c", pmd.Normal.dist(level), lower=0, upper=None, dims="site")
    pm.Normal("plain", level.values[0])


def intervened():
    hierarchy()
    return pm.do(pm.modelcontext(None), {"spread": 0.1})


MODELS = [
    hierarchy,
    imputed,
    nested,
    covariance,
    gaussian_processes,
    custom,
    random_scan,
    autoregressions,
    mixtures,
    named_dimensions,
    intervened,
]


def built(build):
    with pm.Model() as model:
        return build() or model


def all_draws(tree):
    groups = (tree["prior"].data_vars, tree["prior_predictive"].data_vars)
    arrays = {name: array.values[0] for group in groups for name, array in group.items()}
    return np.hstack([x.reshape(len(x), -1) for _, x in sorted(arrays.items())])


@pytest.mark.parametrize("build", MODELS)
def test_same_groups_labels_and_joint_law_as_pymc(build, same_law):
    model = built(build)
    ours = ppc.sample_prior_predictive(1000, model, random_seed=1)
    theirs = pm.sample_prior_predictive(1000, model, random_seed=1, backend="FAST_COMPILE")
    assert ours.groups == theirs.groups
    for name, group in theirs.children.items():
        blur = xr.zeros_like if name.startswith("prior") else lambda dataset: dataset
        xr.testing.assert_equal(blur(ours[name].to_dataset()), blur(group.to_dataset()))
        assert dict(ours[name].to_dataset().dtypes) == dict(group.to_dataset().dtypes)
    same_law(all_draws(ours), all_draws(theirs))
    sampler = Sampler(model)
    assert not sampler.stock_problems()
    assert not sampler.rejects


@pytest.mark.parametrize("build", MODELS)
def test_a_pickled_sampler_gives_the_same_draws_and_the_model_is_unchanged(build):
    import cloudpickle

    model = built(build)

    def state():
        graph = list(ancestors(model.named_vars.values()))
        shared = [pickle.dumps(x.get_value()) for x in graph if hasattr(x, "get_value")]
        return [(id(x), x.name, id(x.owner)) for x in graph], shared

    before = state()
    sampler = Sampler(model)
    first = sampler.draw(3, 1, 5).values
    np.testing.assert_equal(pickle.loads(cloudpickle.dumps(sampler)).draw(3, 1, 5).values, first)
    assert state() == before


@pytest.mark.parametrize("build", MODELS)
def test_the_map_from_normals_has_the_joint_law_of_ordinary_draws(build, same_law):
    prior = PreparedPrior(built(build))
    mapped = prior.from_normals(np.random.default_rng(1).normal(size=(500, prior.dimension)))
    batches = (mapped, prior.draw(1, 0, 500))
    same_law(*(np.hstack([x.reshape(500, -1) for x in b.values.values()]) for b in batches))


def test_draws_are_independent_within_and_between_batches():
    with pm.Model() as model:
        pm.Normal("x")
        pm.Normal("y")
    sampler = Sampler(model)
    batches = [sampler.draw(seed, index, 20_001).values for seed in (0, 1) for index in (0, 1)]
    runs = [x[part] for each in batches for x in each.values() for part in np.s_[1:, :-1]]
    np.testing.assert_allclose(np.corrcoef(runs), np.eye(16), atol=0.03)


def test_description_of_variables():
    sampler = Sampler(built(hierarchy))
    assert list(sampler.variables) == ["mean", "spread", "effect", "y"]
    effect, y = sampler.variables["effect"], sampler.variables["y"]
    assert (effect.dims, effect.role, effect.formula) == (
        ("site",),
        "free",
        "Normal(mu=mean, sigma=spread)",
    )
    assert (y.dims, y.shape, y.role, y.parents) == (("y_dim_0",), (3,), "observed", ("effect",))
    assert sampler.coords["site"].tolist() == ["a", "b"]
    # Whether observed Data are constants too depends on the version of PyMC.
    assert set(sampler.constant_data) - {"seen"} == {"which", "scale"}
    assert sampler.observed_data["y"].values.tolist() == [1, 2, 3]


def test_pymc_arguments_carry_over():
    with built(hierarchy):
        pm.set_data({"scale": 0.0})
        arrays = ppc.sample_prior_predictive(3000, None, ["y", "scale"], 1, False, backend="numba")
        tree = ppc.sample_prior_predictive(
            var_names="mean", idata_kwargs={"coords": {"row": [7, 8, 9]}}
        )
        with pytest.raises(ValueError, match=r"Unrecognized var_names.*spread_log__"):
            ppc.sample_prior_predictive(var_names=["spread_log__"])
        with pytest.raises(ValueError, match="draws must be"):
            ppc.sample_prior_predictive(0)
    assert arrays["y"].std() == pytest.approx(1, abs=0.05)
    assert arrays["scale"].shape == (3000,)
    assert dict(tree["prior"].sizes) == {"chain": 1, "draw": 500}
    assert tree["constant_data"]["row"].values.tolist() == [7, 8, 9]


def test_variables_left_out_cost_nothing():
    calls = []
    with pm.Model():
        x = pm.Normal("x")
        pm.CustomDist("slow", x, random=lambda x, rng, size: calls.append(x))
        pm.Flat("improper")
        assert set(ppc.sample_prior_predictive(var_names=["x"])["prior"]) == {"x"}
    assert not calls


def test_a_variable_whose_shape_varies_is_drawn_but_not_returned():
    with pm.Model():
        sizes = pm.Exponential("sizes", 1, shape=(pm.Poisson("n", 3),))
        pm.Deterministic("total", sizes.sum())
        with pytest.warns(UserWarning, match="'sizes' has a shape that differs"):
            prior = ppc.sample_prior_predictive(2000, random_seed=1)["prior"]
        with pytest.raises(ValueError, match="'sizes' has a shape that differs"):
            ppc.sample_prior_predictive(var_names=["sizes"])
    assert float(prior["total"].var()) == pytest.approx(6, abs=0.8)
    np.testing.assert_array_equal(prior["total"] == 0, prior["n"] == 0)


def test_a_model_deeper_than_the_stack_is_drawn_and_pickled():
    import cloudpickle

    with pm.Model() as model:
        y = pm.Normal("x")
        for _ in range(1100):
            y = -y
        pm.Deterministic("y", y)
    values = pickle.loads(cloudpickle.dumps(Sampler(model))).draw(1, 0, 3).values
    np.testing.assert_array_equal(values["x"], values["y"])


def test_the_result_saves_with_its_failures(tmp_path):
    with pm.Model() as model:
        pm.Normal("y", 0, pm.Normal("sigma"))
    with pytest.warns(UserWarning, match=r"draws failed.*'y'.*sigma"):
        tree = ppc.sample_prior_predictive(100, model, random_seed=4)
    tree.to_netcdf(tmp_path / "prior.nc")
    with xr.open_datatree(tmp_path / "prior.nc") as saved:
        negative = np.flatnonzero(saved["prior"]["sigma"].values[0] < 0)
        np.testing.assert_array_equal(saved["failures"]["draw"], negative)
        assert set(saved["failures"]["variable"].values) == {"y"}
        how = json.loads(saved.attrs["ppc_bio_sampling"])
    assert how.items() >= {"seed": 4, "proposals": 100, "acceptance": None}.items()


def test_pymc_odes_are_moved_to_the_engine_that_reports_failure():
    blow_up = pm.ode.DifferentialEquation(
        lambda y, t, p: p[0] * y[0] ** 2, [1], n_states=1, n_theta=1
    )
    with pm.Model():
        pm.Deterministic("y", blow_up(y0=[1.0], theta=[pm.Uniform("k", 0, 2)]).sum())
        values = ppc.sample_prior_predictive(20, random_seed=1, return_inferencedata=False)
    k = values["k"]
    np.testing.assert_allclose(values["y"], np.where(k < 1, 1 / (1 - k), np.nan), rtol=1e-3)


def test_a_result_larger_than_memory_is_refused():
    with pm.Model():
        pm.Normal("counts", shape=(1000, 100))
        with pytest.raises(MemoryError, match=r"'counts' 80,000.0 GB.*ppc_bio.check"):
            ppc.sample_prior_predictive(10**8)


def test_a_model_in_place_of_the_draws_is_named():
    with pytest.raises(TypeError, match="first argument is the number of draws"):
        ppc.sample_prior_predictive(pm.Model())
