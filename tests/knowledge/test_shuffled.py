import warnings
from collections import Counter

import networkx as nx
import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppc_bio as ppc


def pairs(knowledge):
    if isinstance(knowledge, ppc.GeneSets):
        return [(name, gene) for name, genes in knowledge.items() for gene in genes]
    listed = zip(knowledge["source"], knowledge["target"], strict=True)
    return [pair if knowledge.directed else tuple(sorted(pair)) for pair in listed]


def degrees(knowledge):
    directed = getattr(knowledge, "directed", True)
    return Counter(
        end for pair in pairs(knowledge) for end in zip((0, directed), pair, strict=True)
    )


def changed(before, after):
    """The number of new pairs, once all that must be kept has been checked."""
    old, new = pairs(before), pairs(after)
    listed, moved = set(old), [b for a, b in zip(old, new, strict=True) if a != b]
    assert len(set(new)) == len(new)
    assert listed.isdisjoint(moved)
    assert degrees(before) == degrees(after)
    assert isinstance(before, ppc.GeneSets) or all(a != b for a, b in moved)
    assert any(note.startswith(f"Shuffled {len(moved):,} of") for note in after.notes)
    return len(moved)


def table(rows=300, nodes=80):
    rng = np.random.default_rng(0)
    ends = (nodes * rng.random((2, rows)) ** 1.5).astype(int).astype(str)
    return {"source": ends[0], "target": ends[1], "weight": rng.normal(size=rows)}


KINDS = {
    "sets": ppc.GeneSets,
    "undirected": ppc.Network,
    "directed": lambda rows: ppc.Network(rows, directed=True),
    "layers": ppc.CrossLayer,
}


@pytest.mark.parametrize("share", [0, 0.01, 0.3, 0.755, 1])
@pytest.mark.parametrize("kind", KINDS)
def test_exactly_the_share_changes(kind, share):
    before = KINDS[kind](table())
    kept, after = pairs(before), before.shuffled(share, random_seed=1)
    assert changed(before, after) == round(share * len(kept))
    assert pairs(before) == kept
    assert "Shuffled" not in repr(before)
    assert pairs(before.shuffled(share, random_seed=1)) == pairs(after)
    assert not share or pairs(before.shuffled(share, random_seed=2)) != pairs(after)


@given(
    st.sampled_from(list(KINDS)),
    st.lists(st.tuples(*[st.sampled_from("abcdef")] * 2), max_size=25),
    st.floats(0, 1),
)
def test_small_and_dense_graphs_change_by_the_share_or_warn(kind, rows, share):
    source, target = zip(("a", "b"), *rows, strict=True)
    before = KINDS[kind]({"source": source, "target": target} if kind != "sets" else _sets(rows))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        moved = changed(before, before.shuffled(share, random_seed=1))
    wanted = round(share * len(pairs(before)))
    assert moved <= wanted
    assert bool(caught) == (moved < wanted or (share > 0 and moved == 0))


def _sets(rows):
    return {name: ["z", *(gene for own, gene in rows if own == name)] for name in "abc"}


def test_a_complete_graph_stays_as_it_is_and_says_so():
    net = ppc.Network(nx.complete_graph(30))
    with pytest.warns(UserWarning, match=r"Shuffled 0 of 435 pairs \(0%\).* 50% was asked") as said:
        assert pairs(net.shuffled(0.5, random_seed=1)) == pairs(net)
    assert said[0].filename == __file__


def test_a_share_too_small_for_a_swap_says_so():
    with pytest.warns(UserWarning, match="fewer than the two pairs"):
        ppc.Network(nx.cycle_graph(30)).shuffled(0.01, random_seed=1)


def test_every_rewiring_of_a_matching_is_as_likely():
    net = ppc.Network([("a", "b"), ("c", "d")])
    found = Counter(frozenset(pairs(net.shuffled(1, random_seed=seed))) for seed in range(100))
    assert len(found) == 2
    assert min(found.values()) > 35


def test_the_links_of_a_hub_move_as_often_as_others():
    links = {"hub": [f"g{n}" for n in range(300)]}
    links |= {f"tf{n}": [f"g{n}", f"g{(7 * n + 1) % 1000}"] for n in range(1000)}
    before = ppc.CrossLayer(links)
    moved = before["target"] != before.shuffled(0.3, random_seed=1)["target"]
    assert moved[before["source"] == "hub"].mean() == pytest.approx(0.3, abs=0.07)


def test_signs_and_weights_stay_with_their_source():
    layers, sets = ppc.CrossLayer(table()), ppc.GeneSets(table(), genes=[*map(str, range(90))])
    after = layers.shuffled(0.5, random_seed=1)
    assert after.edges.drop(columns="target").equals(layers.edges.drop(columns="target"))
    assert np.array(after.targets)[after.target_index].tolist() == after["target"].tolist()
    after = sets.shuffled(0.5, random_seed=1)
    assert (after.names, after.genes) == (sets.names, sets.genes)
    np.testing.assert_array_equal(after.sizes, sets.sizes)
    for row, name in enumerate(sets):
        old, new = ([s.weights[row, s.genes.index(g)] for g in s[name]] for s in (sets, after))
        assert old == new


def test_the_note_gives_a_seed_that_repeats_the_shuffle():
    net = ppc.Network(table())
    after = net.shuffled(0.5)
    seed = int(after.notes[-1].rpartition("=")[2].rstrip("."))
    assert pairs(net.shuffled(0.5, seed)) == pairs(after)


@pytest.mark.parametrize("share", [20, -0.1, float("nan"), "all"])
def test_a_share_lies_between_0_and_1(share):
    with pytest.raises(ValueError, match=r"Write 20% as 0\.2"):
        ppc.Network(table()).shuffled(share)


def test_a_report_says_that_its_sets_were_shuffled(write):
    sets = ppc.read_gene_sets(write("P\t\ta\tb\nQ\t\tc\td\n", "sets.gmt"))
    with pm.Model(coords={"gene": list("abcde")}) as model:
        ppc.PathwayEffects("beta", sets.shuffled(1, random_seed=3))
    assert "Shuffled 4 of 4 members" in " ".join(str(ppc.check(model, draws=10)).split())
    assert "shuffled(" in sets.shuffled(1, random_seed=3).provenance.changes[-1]


@pytest.mark.parametrize(
    ("read", "name"),
    [
        (ppc.read_gene_sets, "genesets/mouse_progeny.tsv"),
        (ppc.read_cross_layer, "links/collectri.csv"),
    ],
)
def test_real_files(shared_data, read, name):
    before = read(shared_data / name)
    assert changed(before, before.shuffled(0.9, 1)) == round(0.9 * len(pairs(before)))
