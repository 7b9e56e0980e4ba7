import networkx as nx
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import ppc_bio as ppc


def covariance(net, sigma, rho):
    adjacency = np.zeros((len(net.nodes),) * 2)
    adjacency[net.source_index, net.target_index] = 1
    adjacency += adjacency.T
    precision = np.diag(np.maximum(adjacency.sum(axis=1), 1)) - rho * adjacency
    return np.linalg.inv(precision) * np.outer(sigma, sigma)


def test_two_linked_nodes(report_of, assert_mean):
    with pm.Model() as model:
        ppc.NetworkEffects("x", ppc.Network([("A", "B")]), sigma=0.5, rho=0.5)
    x = report_of(model)["x"][0].values
    assert_mean(x**2, 1 / 3)
    assert_mean(x.prod(axis=1), 0.5 / 3)


@pytest.mark.parametrize("rho", [0, 0.9, 0.999999])
def test_draws_whiten_under_their_density(rho, assert_mean):
    graph = nx.disjoint_union(nx.barabasi_albert_graph(40, 2, seed=1), nx.empty_graph(2))
    net, sigma = ppc.Network(graph), np.linspace(0.5, 2, 42)
    with pm.Model() as model:
        ppc.NetworkEffects("x", net, sigma, rho)
    x = ppc.check(model, random_seed=1)["x"][0].values
    white = np.linalg.solve(np.linalg.cholesky(covariance(net, sigma, rho)), x.T).T
    assert_mean(white[:, :, None] * white[:, None, :], np.eye(42))


def test_each_draw_follows_its_own_hyperparameters(report_of, kite):
    with pm.Model() as model:
        ppc.NetworkEffects("x", kite, pm.Uniform("sigma", -0.2, 2), pm.Uniform("rho", -0.1, 1.1))
    report = report_of(model, draws=300)
    sigma, rho, x = (report[name][0].values for name in ("sigma", "rho", "x"))
    valid = (sigma > 0) & (rho >= 0) & (rho < 1)
    assert report.failures.draw.tolist() == np.flatnonzero(~valid).tolist()
    assert np.isnan(x[~valid]).all()
    energy = [
        x[at] @ np.linalg.solve(covariance(kite, sigma[at], rho[at]), x[at])
        for at in np.flatnonzero(valid)
    ]
    assert stats.kstest(energy, stats.chi2(6).cdf).pvalue > 1e-3


@pytest.mark.parametrize("fixed", [True, False])
def test_log_density(kite, logp, fixed):
    with pm.Model():
        x = ppc.NetworkEffects("x", kite, 0.5, 0.8 if fixed else pm.Data("rho", 0.8))
    value = np.linspace(-1, 2, 6)
    expected = stats.multivariate_normal(cov=covariance(kite, 0.5, 0.8)).logpdf(value)
    assert logp(x, value) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"rho": 1}, "rho of 'x' must be at least 0 and below 1"), ({"sigma": 0}, "sigma of 'x'")],
)
def test_bad_arguments(kite, options, message):
    with pm.Model(), pytest.raises(ValueError, match=message):
        ppc.NetworkEffects("x", kite, **options)
