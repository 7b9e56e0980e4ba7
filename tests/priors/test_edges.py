from itertools import combinations

import numpy as np
import pymc as pm
import pytest
from scipy import sparse, stats
from scipy.special import expit, logit

import ppc_bio as ppc
from ppc_bio.priors._levels import split_levels
from ppc_bio.priors._skipping import draw_indicators, group_by_level, group_by_probability


def complete(nodes, **columns):
    source, target = zip(*combinations(map("n{}".format, range(nodes)), 2), strict=True)
    return ppc.Network({"source": source, "target": target, **columns})


def test_the_tutorial_network(report_of, assert_mean):
    net = complete(5, annotated=np.arange(10) < 4)
    with pm.Model() as model:
        ppc.Edges("edges", net, p=np.where(net["annotated"], 0.8, 0.05))
    report = report_of(model)
    assert_mean(report["edges.count"][0], 3.5)
    assert_mean((report["edges.count"][0] - 3.5) ** 2, 0.925)
    assert_mean(report["edges.density"][0], 0.35)
    assert_mean((report["edges.density"][0] - 0.35) ** 2, 0.0962**2)
    inclusion = report["edges.inclusion"][0]
    assert inclusion[inclusion.dims[-1]].values.tolist() == ["annotated=False", "annotated=True"]
    assert_mean(inclusion, [0.05, 0.8])


def test_six_candidates(report_of, assert_mean):
    with pm.Model() as model:
        ppc.Edges("edges", complete(4), p=0.1)
    report = report_of(model)
    assert_mean(report["edges.count"][0], 0.6)
    assert_mean(report["edges.density"][0], 0.1)


def test_the_tutorial_links(report_of, assert_mean):
    z = [1, 1, 1, 0, 0, 0, 0, 0]
    layers = ppc.CrossLayer({"source": list("AAAABBBB"), "target": list("wxyzwxyz"), "z": z})
    with pm.Model() as model:
        ppc.Links("links", layers, logit_p=-2 + 1.5 * layers["z"])
    report = report_of(model)
    assert_mean(report["links.count"][0], 1.7286)
    assert_mean(report["links.density"][0], 0.2161)
    assert_mean(report["links.count"][0] == 0, 0.12785)


@pytest.mark.parametrize(("directed", "degrees"), [(False, [1, 2, 1]), (True, [2, 4, 2])])
def test_reversed_rows_count_once_unless_directed(directed, degrees):
    net = ppc.Network({"source": list("ABBC"), "target": list("BACB")}, directed=directed)
    with pm.Model() as model:
        ppc.Edges("edges", net, p=1)
    report = ppc.check(model, draws=2)
    assert report["edges.degree"][0][0].values.tolist() == degrees
    assert report["edges.count"][0][0] == sum(degrees) / 2


def test_awkward_names_survive_saved_stock_draws(stock, tmp_path):
    names = ["nan", "NA", "None", "007"]
    with pm.Model() as model:
        ppc.Edges("edges", ppc.Network({"source": names[:3], "target": names[1:]}), p=0.5)
    stock(model, 5).to_netcdf(tmp_path / "draws.nc")
    assert ppc.check(tmp_path / "draws.nc")["edges.degree"][0].edges_node.values.tolist() == names


@pytest.mark.parametrize(
    "p", [np.array([0, 1e-3, 0.02, 0.2, 0.6, 1]), np.geomspace(1e-3, 1, 600)], ids=["few", "many"]
)
def test_skipping_gives_independent_indicators_with_their_probabilities(p, assert_mean):
    rng, draws = np.random.default_rng(1), 20_000
    level = rng.permutation(600) % len(p)
    drawn = draw_indicators(rng, p[None], group_by_probability(level, p), draws)
    assert drawn.toarray().max() == 1
    ones = drawn.sum(axis=0)
    assert stats.binom.cdf(ones, draws, p[level]).min() > 1e-6
    assert stats.binom.sf(ones - 1, draws, p[level]).min() > 1e-6
    assert_mean((drawn.sum(axis=1) - p[level].sum()) ** 2, (p * (1 - p))[level].sum())


def test_each_draw_skips_with_its_own_probability():
    p = np.array([[0.0], [0.01], [np.nan], [1.0]])
    grouping = group_by_level(np.zeros(10_000, int))
    counts = draw_indicators(np.random.default_rng(1), p, grouping, 4).sum(axis=1)
    np.testing.assert_allclose(counts, [0, 100, np.nan, 10_000], atol=40)


@pytest.mark.parametrize(
    ("expression", "levels"),
    [
        (lambda a, b, z, k: a + b[0] * z, 2),
        (lambda a, b, z, k: pm.math.where(z, a, -2.0), 2),
        (lambda a, b, z, k: b[k] + a * z, 6),
        (lambda a, b, z, k: pm.math.dot(np.eye(3)[k], b), 3),
        (lambda a, b, z, k: np.eye(3)[k] @ b, 3),
        (lambda a, b, z, k: (np.eye(3)[k] * b).sum(axis=1), 3),
        (lambda a, b, z, k: (a * z).cumsum(), 30),
        (lambda a, b, z, k: (a * z)[::-1], 30),
        (lambda a, b, z, k: pm.Deterministic("named", a * z), 30),
    ],
)
def test_random_expressions_are_reduced_to_their_levels(expression, levels):
    with pm.Model():
        a, b = pm.Normal("a"), pm.Normal("b", shape=3)
        full = expression(a, b, np.arange(30) % 2, np.arange(30) % 3)
        short, level = split_levels(full, 30)
    short, full = pm.draw([short, full], mode="FAST_COMPILE", random_seed=1)
    assert len(short) == levels
    np.testing.assert_allclose(short[level], full)


def test_a_shared_hyperparameter_makes_edges_dependent(report_of, assert_mean):
    with pm.Model() as model:
        ppc.Edges("edges", complete(10), p=pm.Beta("p", 1, 4))
    count = report_of(model)["edges.count"][0]
    assert_mean((count - 9) ** 2, stats.betabinom(45, 1, 4).var())


def test_draws_stay_sparse_with_random_hyperparameters():
    from ppc_bio.sampling import Sampler

    net = complete(100, known=np.arange(4950) % 2)
    with pm.Model() as model:
        ppc.Edges("edges", net, logit_p=pm.Normal("a", -5) + pm.Normal("b") * net["known"])
    assert sparse.issparse(Sampler(model).draw(1, 0, 10).values["edges"])


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("hubs", [False, True])
def test_background_edges_count_in_the_degrees(report_of, assert_mean, kite, directed, hubs):
    net = ppc.Network(kite.edges, directed, nodes=kite.nodes)
    theta = np.array([0.5, -1, 2, 0, -2, 1]) * hubs
    with pm.Model() as model:
        ppc.Edges("edges", net, p=0.7, background_p=0.15, propensity=theta if hubs else None)
    p = np.full((6, 6), 0.15)
    p[net.source_index, net.target_index] = 0.7
    p = expit(logit(p if directed else np.maximum(p, p.T)) + theta + theta[:, None]) * (
        1 - np.eye(6)
    )
    report = report_of(model, draws=2000)
    assert report["edges"][0].shape[-1] == 5
    assert_mean(report["edges.out_degree" if directed else "edges.degree"][0], p.sum(axis=1))
    assert_mean(report["edges.density"][0], p.sum() / 30)
    alone = (1 - p).prod(axis=1) * (1 - p).prod(axis=0) ** directed
    assert_mean(report["edges.isolated"][0], alone.mean())


def test_background_links_with_hotspots(assert_mean):
    layers = ppc.CrossLayer({"source": list("AAB"), "target": list("Axy")})
    with pm.Model() as model:
        ppc.Links(
            "links", layers, p=0, background_p=0.2, target_propensity={"y": 2, "A": 0, "x": -1}
        )
    report = ppc.check(model, random_seed=1)
    assert_mean(report["links.in_degree"][0], expit(logit(0.2) + np.array([0, -1, 2])))


@pytest.mark.parametrize(("background", "count", "component"), [(0, 5, 5), (1, 15, 6)])
def test_a_background_of_zero_or_one(kite, background, count, component):
    with pm.Model() as model:
        ppc.Edges("edges", kite, p=1, background_p=background)
    report = ppc.check(model, draws=3)
    assert (report["edges.density"][0] == count / 15).all()
    assert (report["edges.largest_component"][0] == component / 6).all()


def test_a_network_of_background_alone(report_of, assert_mean):
    net = ppc.Network({"source": [], "target": []}, nodes=[f"g{i}" for i in range(300)])
    with pm.Model() as model:
        ppc.Edges("edges", net, background_p=0.01)
    report = report_of(model, draws=400)
    assert_mean(report["edges.count"][0], 448.5)
    assert_mean((report["edges.count"][0] - 448.5) ** 2, 448.5 * 0.99)
    assert_mean(report["edges.degree_distribution"][0][:, :8], stats.binom.pmf(range(8), 299, 0.01))


@pytest.mark.parametrize("argument", ["p", "background_p"])
def test_an_invalid_random_probability_fails_its_draw(report_of, kite, argument):
    with pm.Model() as model:
        ppc.Edges("edges", kite, **{"p": 0.5, argument: pm.Uniform("q", -0.2, 1.2)})
    report = report_of(model, [ppc.Plausible("edges.density", 0, 1)], draws=100)
    invalid = ((report["q"][0] < 0) | (report["q"][0] > 1)).values
    assert report.failures.draw.tolist() == np.flatnonzero(invalid).tolist()
    assert report.failures.reason.str.contains("outside").all()
    assert np.array_equal(report["edges.count"][0].isnull(), invalid)
    assert report.table.verdict.item() == "undecided"


def test_checks_select_by_annotation(kite):
    with pm.Model() as model:
        ppc.Edges("edges", kite, p=kite["known"])
    checks = [
        ppc.Plausible("edges", upper=0, by="known"),
        ppc.Plausible("edges", upper=0, where={"source": "C"}),
    ]
    assert sorted(ppc.check(model, checks, draws=5).table.violations) == [0, 0, 5]


def test_log_density(kite, logp):
    p, value = np.array([0.8, 0.8, 0.1, 0.0, 0.1]), np.array([1, 0, 1, 0, 0])
    with pm.Model():
        edges, steep = ppc.Edges("edges", kite, p=p), ppc.Edges("steep", kite, logit_p=60)
    assert logp(edges, value) == pytest.approx(stats.bernoulli.logpmf(value, p).sum())
    assert logp(edges, 2 * value) == -np.inf
    assert logp(steep, np.ones(5, int)) == pytest.approx(0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p": 1.5}, r"p of 'edges' must be a probability in \[0, 1\], or given as logit_p.*1.5"),
        ({"p": [0.1, 0.2]}, r"p of 'edges' has shape \(2,\).*5 values"),
        ({"logit_p": [0, 0, np.nan, 0, 0]}, "nan at position 2"),
        ({}, "exactly one of p and logit_p"),
        ({"p": 0.1, "logit_p": 0}, "exactly one of p and logit_p"),
        ({"p": 0.1, "background_p": -0.1}, "background_p of 'edges' must be a probability"),
        ({"p": 0.1, "background_p": [0.1, 0.1]}, "one number"),
        ({"p": 0.1, "propensity": [0, 1]}, "needs 6 values"),
    ],
)
def test_bad_arguments(kite, options, message):
    with pm.Model(), pytest.raises(ValueError, match=message):
        ppc.Edges("edges", kite, **options)


def test_the_wrong_kind_of_knowledge(kite):
    with (
        pm.Model(),
        pytest.raises(TypeError, match=r"Links needs a ppc\.CrossLayer.*Use ppc\.Edges"),
    ):
        ppc.Links("links", kite, p=0.5)
