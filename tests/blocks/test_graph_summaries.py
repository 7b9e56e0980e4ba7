import networkx as nx
import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc


def drawn_graphs(report, nodes, pairs, kind):
    for row in report["z"][0].values:
        graph = kind()
        graph.add_nodes_from(nodes)
        graph.add_edges_from(pair for pair, on in zip(pairs, row, strict=True) if on)
        yield graph


def assert_matches_networkx(report, graphs, candidates):
    drawn = {
        name: report[f"z.{name}"][0].values
        for name in "count density degree max_degree hub_share isolated largest_component".split()  # noqa: SIM905
    }
    distribution = report["z.degree_distribution"][0].values
    for draw, graph in enumerate(graphs):
        degrees, edges = [degree for _, degree in graph.degree], graph.number_of_edges()
        expected = {
            "count": edges,
            "density": edges / candidates,
            "degree": degrees,
            "max_degree": max(degrees),
            "hub_share": max(degrees) / max(edges, 1),
            "isolated": nx.number_of_isolates(graph) / len(graph),
            "largest_component": max(map(len, nx.connected_components(nx.Graph(graph))))
            / len(graph),
        }
        for name, value in expected.items():
            np.testing.assert_allclose(drawn[name][draw], value, err_msg=name)
        histogram = nx.degree_histogram(graph)
        np.testing.assert_allclose(distribution[draw, : len(histogram)] * len(graph), histogram)


@pytest.mark.parametrize("directed", [False, True])
def test_edges_against_networkx(directed):
    net = ppc.Network(nx.gnp_random_graph(30, 0.15, seed=1, directed=directed), directed)
    with pm.Model() as model:
        ppc.Edges("z", net, p=pm.Beta("p", 0.4, 1))
    report = ppc.check(model, draws=60, random_seed=1)
    pairs = list(zip(net["source"], net["target"], strict=True))
    graphs = list(drawn_graphs(report, net.nodes, pairs, nx.DiGraph if directed else nx.Graph))
    assert report["z.count"][0].min() == 0
    assert_matches_networkx(report, graphs, len(net))
    for side in ("in_degree", "out_degree") * directed:
        expected = [list(dict(getattr(graph, side)).values()) for graph in graphs]
        assert report[f"z.{side}"][0].values.tolist() == expected


def test_a_name_in_both_layers_is_two_nodes():
    layers = ppc.CrossLayer({"source": list("AAABBC"), "target": list("ABxAxy")})
    with pm.Model() as model:
        ppc.Links("z", layers, p=0.5)
    report = ppc.check(model, draws=40, random_seed=1)
    nodes = [(0, name) for name in layers.sources] + [(1, name) for name in layers.targets]
    pairs = [((0, s), (1, t)) for s, t in zip(layers["source"], layers["target"], strict=True)]
    assert_matches_networkx(report, drawn_graphs(report, nodes, pairs, nx.Graph), 6)
    assert report["z.degree"][0].z_node.values[0] == "A (source)"


def test_large_degrees_are_binned_and_large_summaries_wait_to_be_asked_for():
    with pm.Model() as model:
        ppc.Edges("z", ppc.Network(nx.star_graph(1500)), p=1, background_p=0)
    report = ppc.check(model, draws=2)
    shares = report["z.degree_distribution"][0][0]
    starts = shares[shares.dims[0]].values
    assert len(starts) < 110
    assert shares[1] == 1500 / 1501
    assert shares[np.searchsorted(starts, 1500, "right") - 1] == 1 / 1501
    assert not any(str(row).startswith("z.largest_component") for row in report.summary.index)
    assert (report["z.largest_component"][0] == 1).all()


def test_background_edges_are_not_left_out_when_their_record_is():
    with pm.Model() as model:
        ppc.Edges("z", ppc.Network(nx.path_graph(4)), p=0.5, background_p=0.5)
    with pytest.raises(ValueError, match=r"z\.count"):
        ppc.check(ppc.sample_prior_predictive(5, model, ["z"]), ppc.Plausible("z.count", upper=3))


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"p": [0.2, 0.2, 0.9, 0.5] * 5}, ["p=0.2", "p=0.5", "p=0.9"]),
        ({"p": [0.1, 0.1, 0.1, 0.7] * 5}, ["kind=genetic", "kind=physical"]),
        ({"p": 0.5, "inclusion_by": "rank"}, [f"rank {k} to {k + 4}" for k in (0, 5, 10, 15)]),
    ],
)
def test_inclusion_groups(options, labels):
    kinds = ["genetic", "genetic", "genetic", "physical"] * 5
    table = {"source": ["hub"] * 20, "target": list("abcdefghijklmnopqrst")}
    with pm.Model() as model:
        ppc.Edges("z", ppc.Network(table | {"kind": kinds, "rank": range(20)}), **options)
    inclusion = ppc.check(model, draws=5)["z.inclusion"][0]
    assert inclusion[inclusion.dims[1]].values.tolist() == labels
