"""Cell types, contrasts and samples before the genes."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import special, stats

import ppc_bio as ppc
from ppc_bio.sampling import PreparedPrior

DIMS = ("cell_type", "gene")
COORDS = {"cell_type": ["T", "B"], "gene": ["a", "b"]}
SETS = ppc.GeneSets({"P": ["a"], "Q": ["b"]})
PAIR = ppc.Network([("a", "b")])
TABLE = pd.DataFrame([[4.0, 3.0], [2.0, 1.0]], index=["B", "T"], columns=["Q", "P"])


def named(values, dims):
    return pm.Deterministic("named", pm.math.constant(np.array(values, float)), dims=dims)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (lambda: 5, [[5, 5], [5, 5]]),
        (lambda: [1, 2], [[1, 2], [1, 2]]),
        (lambda: [[1], [2]], [[1, 1], [2, 2]]),
        (lambda: [[1, 2], [3, 4]], [[1, 2], [3, 4]]),
        (lambda: {"B": 2, "T": 1}, [[1, 1], [2, 2]]),
        (lambda: {"Q": 2, "P": 1}, [[1, 2], [1, 2]]),
        (lambda: pd.Series({"NK": 9, "B": 2, "T": 1}).rename_axis("cell_type"), [[1, 1], [2, 2]]),
        (lambda: TABLE, [[1, 2], [3, 4]]),
        (lambda: TABLE.T, [[1, 2], [3, 4]]),
        (lambda: xr.DataArray(TABLE.T, dims=("set", "cell_type")), [[1, 2], [3, 4]]),
        (lambda: named([1, 2], "cell_type"), [[1, 1], [2, 2]]),
        (lambda: named([1, 2], "cell_type")[::-1], [[1, 1], [2, 2]]),
        (lambda: 2 * named([1, 2], "cell_type")[:, None], [[2, 2], [4, 4]]),
        (lambda: named([[2, 4], [1, 3]], ("set", "cell_type")), [[1, 2], [3, 4]]),
    ],
)
def test_each_axis_finds_its_dimension_even_when_all_are_of_one_length(given, expected):
    with pm.Model(coords=COORDS | {"set": ["Q", "P"]}) as model:
        ppc.PathwayEffects("beta", SETS, gene_sigma=0, pathway_effects=given(), dims=DIMS)
    drawn = ppc.sample_prior_predictive(2, model).prior["beta"]
    assert drawn.dims[2:] == DIMS
    assert drawn.values[0, 0].tolist() == expected


def test_own_effects_bring_their_dimensions(report_of):
    with pm.Model(coords={"contrast": ["x", "y", "z"], "dose": [1, 2], "set": ["Q", "P"]}) as model:
        own = pm.Laplace("own", 0, 1, dims=("contrast", "dose", "set"))
        ppc.PathwayEffects("beta", SETS, gene_sigma=0, pathway_effects=own)
    report = report_of(model, draws=4)
    assert report["beta.pathway_mean"].dims[2:] == ("contrast", "dose", "beta_pathway")
    np.testing.assert_allclose(report["beta.pathway_mean"], report["own"][..., ::-1])


def test_pathway_effects_are_independent_with_a_scale_for_each(report_of, assert_mean):
    with pm.Model(coords=COORDS) as model:
        ppc.PathwayEffects("beta", ppc.GeneSets({"P": ["a", "b"]}), {"B": 2, "T": 1}, 1, dims=DIMS)
    checks = [
        ppc.Plausible("beta.pathway_mean", upper=1, by="cell_type"),
        ppc.Plausible("beta.pathway_mean", upper=1, where={"cell_type": "B"}),
    ]
    report = report_of(model, checks, draws=1500)
    x = report["beta"][0].values.reshape(-1, 4)
    expected = np.kron(np.diag([1, 4]), np.ones((2, 2))) + np.eye(4)
    assert_mean(x[:, :, None] * x[:, None], expected)
    exact = stats.norm.sf(1 / np.sqrt([1.5, 4.5, 4.5]))
    assert (abs(report.table.probability - exact) < 4 * report.table.mcse).all()


def pair_covariance(sigma, rho):
    return sigma**2 * np.linalg.inv([[1, -rho], [-rho, 1]])


@pytest.mark.parametrize("random", [False, True])
def test_network_effects_have_their_own_sigma_and_rho(report_of, assert_mean, logp, random):
    with pm.Model(coords=COORDS) as model:
        rho = pm.Data("rho", [0.2, 0.8], dims="cell_type") if random else {"B": 0.8, "T": 0.2}
        x = ppc.NetworkEffects("x", PAIR, {"B": 2, "T": 1}, rho, dims=DIMS)
    parts = pair_covariance(1, 0.2), pair_covariance(2, 0.8)
    expected = np.block([[parts[0], np.zeros((2, 2))], [np.zeros((2, 2)), parts[1]]])
    drawn = report_of(model, draws=1000)["x"][0].values.reshape(-1, 4)
    assert_mean(drawn[:, :, None] * drawn[:, None], expected)
    prior = PreparedPrior(model)
    factor = prior.from_normals(np.eye(prior.dimension)).values["x"].reshape(-1, 4)
    np.testing.assert_allclose(factor.T @ factor, expected, atol=1e-7)
    value = np.array([[0.3, -1.0], [2.0, 0.5]])
    densities = [
        stats.multivariate_normal(cov=c).logpdf(v) for c, v in zip(parts, value, strict=True)
    ]
    np.testing.assert_allclose(logp(x, value), densities)


def test_an_invalid_value_for_one_cell_type_fails_the_draw_there(report_of):
    with pm.Model(coords=COORDS) as model:
        strength = pm.Uniform("strength", -0.5, 1, dims="cell_type")
        ppc.NetworkEffects("x", PAIR, rho=strength, dims=DIMS)
        ppc.MRF("active", PAIR, -1, strength, dims=DIMS)
    report = report_of(model, draws=30)
    negative = report["strength"][0].values < 0
    assert np.array_equal(report["x"][0].isnull().all("gene"), negative)
    assert np.array_equal(report["active.count"][0].isnull(), negative)
    assert set(report.failures.draw) == set(np.flatnonzero(negative.any(axis=1)))


def test_each_cell_type_has_a_field_of_its_own(report_of, assert_mean, logp):
    with pm.Model(coords=COORDS) as model:
        ppc.MRF("active", PAIR, {"B": -2, "T": 0}, {"B": 3, "T": 0.5}, dims=DIMS)
    states = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    weights = np.array([[0, 0, 0, 0.5], [0, -2, -2, -1]])
    laws = special.softmax(weights, axis=1)
    report = report_of(model, [ppc.Plausible("active.count", upper=1, by="cell_type")], draws=1500)
    prior = PreparedPrior(model)
    z = np.random.default_rng(1).standard_normal((5000, prior.dimension))
    for drawn in (report["active"][0].values, prior.from_normals(z).values["active"]):
        assert_mean((drawn @ [2, 1] @ [4, 1])[:, None] == np.arange(16), np.outer(*laws).ravel())
    assert (abs(report.table.probability - laws[:, 3]) < 4 * report.table.mcse).all()
    assert "active[B]: expected count" in " ".join(repr(report).split())
    densities = logp(model["active_state"], np.stack([states, states], axis=1))
    assert np.ptp(densities - weights.T, axis=0).max() < 1e-12


def test_a_leading_dimension_follows_set_data():
    with pm.Model(coords={"donor": range(2)}) as model:
        dims = ("donor", "gene")
        ppc.PathwayEffects("beta", SETS, pm.HalfNormal("tau"), centered=True, dims=dims)
        ppc.NetworkEffects("x", PAIR, dims=dims)
        ppc.MRF("active", PAIR, -1, 1, dims=dims)
    model.set_dim("donor", 3, range(3))
    prior = ppc.sample_prior_predictive(2, model).prior
    assert [prior[name].shape[2:] for name in ("beta", "x", "active")] == [(3, 2)] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": ("tissue", "gene")}, "no such dimension"),
        ({"dims": ("gene", "gene")}, "distinct names"),
        ({"dims": "gene", "gene_sigma": np.ones((2, 2))}, "Name its other dimensions in dims="),
        ({"gene_sigma": np.ones((3, 2))}, "3 values along the axis that stands for 'cell_type'"),
        ({"gene_sigma": np.ones((2, 2, 2))}, "more dimensions than"),
        ({"gene_sigma": {"T": 1, "B": -1}}, "standard deviation of 0 or more"),
        ({"pathway_sigma": TABLE.rename({"B": "NK"})}, "no value for 1 of the 2"),
        ({"pathway_sigma": TABLE.rename({"B": "T"})}, "two values for 'T'"),
    ],
)
def test_bad_arguments(options, message):
    with pm.Model(coords=COORDS) as model, pytest.raises((TypeError, ValueError), match=message):
        ppc.PathwayEffects("beta", SETS, **{"dims": DIMS} | options)
    assert not model.named_vars
