import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from ppc_bio import CrossLayer, Network, read_network

BOTH_WAYS = [("A", "B"), ("B", "A"), ("B", "C"), ("C", "B")]
ADJACENCY = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])


def pairs(candidates):
    return list(zip(candidates["source"], candidates["target"], strict=True))


def test_reversed_pairs_count_once_unless_directed():
    net = Network(BOTH_WAYS)
    assert np.bincount([*net.source_index, *net.target_index]).tolist() == [1, 2, 1]
    assert net.source_index.dtype == net.target_index.dtype == np.int32
    assert net.notes == ("Merged 2 repeated or reversed rows (B–A, C–B).",)
    assert len(Network(BOTH_WAYS, directed=True)) == 4


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(BOTH_WAYS, columns=["source", "target"], index=[9, 9, 3, 1]),
        pd.DataFrame(BOTH_WAYS, dtype="category"),
        {"target": ["B", "C"], "source": pd.Series(["A", "B"], [5, 2])},
        {"A": ["B"], "B": ["C"]},
        [{"source": "A", "target": "B"}, {"source": "B", "target": "C"}],
        np.array(BOTH_WAYS),
        nx.Graph(BOTH_WAYS),
        nx.MultiDiGraph(BOTH_WAYS),
        pd.DataFrame(ADJACENCY, list("ABC"), list("ABC"))[["C", "A", "B"]],
        sparse.csr_matrix(ADJACENCY),
        sparse.coo_array(np.triu(ADJACENCY)),
    ],
)
def test_every_input_gives_the_same_network(table):
    net = Network(table, nodes=list("ABC") if sparse.issparse(table) else None)
    assert (pairs(net), net.nodes) == ([("A", "B"), ("B", "C")], ["A", "B", "C"])
    assert list(net.edges) == ["source", "target"]


def test_graphs_keep_attributes_and_lone_nodes():
    graph = nx.Graph([(1, 2, {"score": 0.5, "source": "screen"})])
    graph.add_node(3)
    net = Network(graph)
    assert (net.nodes, net["score"], net["source_original"]) == (["1", "2", "3"], 0.5, "screen")
    assert pairs(Network(graph, directed=True)) == [("1", "2"), ("2", "1")]


def test_a_dict_of_neighbours_may_use_names_that_are_also_headers():
    assert len(Network({"gene1": ["gene2"], "gene2": ["gene3"]})) == 2


def test_a_note_counts_the_examples_that_it_leaves_out():
    net = Network([(name, name) for name in "ABCDE"] + [("A", "B")] * 6)
    assert net.notes == (
        "Dropped 5 self-loops (A, B, C and 2 more).",
        "Merged 5 repeated or reversed rows (A–B, A–B, A–B and 2 more).",
    )


def test_self_links_are_real_only_between_layers():
    rows = [("A", "A"), ("B", "C")]
    net = Network(rows)
    assert (len(net), net.nodes, net.notes) == (1, list("ABC"), ("Dropped 1 self-loop (A).",))
    assert pairs(CrossLayer(rows)) == rows


def test_nodes_set_the_order_and_drop_other_edges():
    net = Network({"source": list("AB"), "target": list("BC"), "z": [1, 2]}, nodes=list("DCB"))
    assert (pairs(net), net["z"], net.source_index, net.target_index) == ([("B", "C")], 2, 2, 1)
    assert "Dropped 1 node of 3" in net.notes[0]
    assert "Dropped 1 pair of 2" in net.notes[1]


def test_annotations_of_repeated_pairs():
    table = pd.DataFrame(
        {
            "source": list("ABCA"),
            "target": list("BADB"),
            "annotated": [False, True, False, False],
            "score": [0.2, np.nan, 0.5, 0.9],
            "count": pd.array([None, 3, None, 1], "Int64"),
            "p_value": [0.5, 0.01, 0.3, 0.2],
            "weight": [-1, -3, 2, 0],
            "method": pd.Categorical(["x", "y", "z", "x"]),
            "papers": [[1], [1], [2], [1]],
        }
    )
    before = table.copy()
    net = Network(table)
    assert net.edges.iloc[0, 2:].tolist() == [True, 0.9, 3, 0.01, -3, "x|y", [1], -1]
    assert (net["annotated"].dtype, net["score"][1], net["method"][1]) == (bool, 0.5, "z")
    assert "the smallest value for p_value" in net.notes[1]
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize(
    ("column", "up", "down", "unknown"),
    [
        ("sign", 1, -1, np.nan),
        ("Sign", "+", "-", None),
        ("weight", 0.25, -0.5, 0),
        ("mor", 1, -1, 0),
        ("mode", "Activation", "Repression", "Unknown"),
        ("interaction", "activates", "inhibits", "binds"),
    ],
)
def test_signs(column, up, down, unknown):
    values = [up, down, unknown, up, down, unknown, down]
    layers = CrossLayer({"source": "R", "target": list("abcddee"), column: values})
    assert layers["sign"].tolist() == [1, -1, 0, 0, -1]
    assert (
        layers.notes[-1]
        == "Set the sign to unknown for 1 pair listed with conflicting signs (R→d)."
    )


def test_signs_are_unknown_without_a_column():
    assert CrossLayer({"R": ["a"]})["sign"].tolist() == [0]
    assert "sign" not in Network([("A", "B", 0.5)])


def test_cross_layer_from_a_matrix_and_restricted():
    layers = CrossLayer(sparse.csr_array([[1, 0, -2], [0, 0, 0]]), ["R", "S"], list("abc"))
    assert (pairs(layers), layers.sources) == ([("R", "a"), ("R", "c")], ["R", "S"])
    some = pickle.loads(pickle.dumps(layers.restrict(targets=["c", "x"])))
    assert (some["sign"], some.target_index, some.targets, len(layers)) == (-1, 0, ["c", "x"], 2)


def test_a_network_may_have_nodes_and_no_listed_pair():
    net = Network(pd.DataFrame(columns=["source", "target"]), nodes=list("AB"))
    assert (len(net), net.nodes) == (0, ["A", "B"])


def test_names_that_differ_in_case_stay_apart_and_are_reported():
    net = Network([("dl", "N"), ("Dl", "N")])
    assert (len(net), "dl and Dl" in net.notes[0]) == (2, True)


def test_a_missing_flag_is_false(write):
    graph = nx.Graph([("A", "B", {"annotated": True}), ("B", "C")])
    file = write("source,target,annotated\nA,B,TRUE\nB,C,\n")
    for net in (Network(graph), read_network(file)):
        assert np.where(net["annotated"], 0.8, 0.05).tolist() == [0.8, 0.05]
        assert net.notes == ("Took 1 empty cell in 'annotated' as false.",)


def test_rows_without_a_name_are_reported():
    net = Network(pd.DataFrame({"source": [1, None, 3], "target": [2, 2, 2]}))
    assert net.nodes == ["1", "2", "3"]
    assert net.notes == ("Dropped 1 row with an empty identifier (row 1).",)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Network(sparse.csr_array([[0, 1], [2, 0]])), "not symmetric"),
        (lambda: Network(sparse.csr_array(np.ones((2, 3)))), "CrossLayer"),
        (lambda: Network(sparse.csr_array([[0, 1], [np.nan, 0]])), "NaN"),
        (lambda: Network(ADJACENCY), "csr_array"),
        (lambda: Network(np.array([[0, 1], [1, 0]])), "csr_array"),
        (lambda: Network({"source": ["A"], "target": ["B"], "z": [1, 2]}), "'z': 2"),
        (lambda: Network({"from": ["A"], "to": ["B"]}), "could name columns"),
        (lambda: Network({"a": ["A"], "b": ["B"], "score": [0.5]}), "not a name"),
        (lambda: Network(pd.DataFrame([list("xyz")])), "source= and target="),
        (lambda: Network(BOTH_WAYS, list("ABC")), "directed must be"),
        (lambda: Network(BOTH_WAYS, nodes=list("abc")), "letter case"),
        (lambda: Network(BOTH_WAYS, nodes=list("AC")), "None of the 2 pairs"),
        (lambda: Network(BOTH_WAYS)["score"], "No column 'score'"),
        (lambda: Network("links.txt"), "read_network"),
        (lambda: Network(3), "Expected a DataFrame"),
        (lambda: CrossLayer({"source": ["R"], "target": ["a"], "sign": ["maybe"]}), "'maybe'"),
    ],
)
def test_refusals(build, message):
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        build()


NODES = st.sampled_from(["A", "B", "C", "NA", "007"])


@given(st.lists(st.tuples(NODES, NODES, st.integers(0, 9)), min_size=1), st.booleans())
def test_merging_agrees_with_a_plain_loop(rows, directed):
    expected = {}
    for source, target, score in rows:
        if source != target:
            key = (
                (target, source)
                if not directed and (target, source) in expected
                else (source, target)
            )
            expected[key] = max(expected.get(key, 0), score)
    net = Network(pd.DataFrame(rows, columns=["source", "target", "score"]), directed)
    assert list(zip(pairs(net), net["score"], strict=True)) == list(expected.items())
    nodes = np.array(net.nodes)
    assert list(zip(nodes[net.source_index], nodes[net.target_index], strict=True)) == pairs(net)
