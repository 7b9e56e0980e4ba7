import pytest

from ppc_bio import read_cross_layer, read_gene_sets, read_network


@pytest.mark.parametrize(
    ("name", "sets", "genes", "noted"),
    [
        ("h.all.v7.5.1.symbols.gmt", 50, 4383, None),
        ("ReactomePathways.gmt", 2546, 11391, "234 sets with the same members"),
        ("enrichr.GO_Biological_Process_2021.gmt", 6036, 14937, "231 sets with the same members"),
    ],
)
def test_gmt(shared_data, name, sets, genes, noted):
    read = read_gene_sets(shared_data / "genesets" / name)
    assert (len(read), len(read.genes), read.weights) == (sets, genes, None)
    assert noted in repr(read) if noted else not read.notes


def test_progeny(shared_data):
    sets = read_gene_sets(shared_data / "genesets" / "mouse_progeny.tsv")
    assert (len(sets), sets.membership.nnz, (sets.weights.data < 0).sum()) == (14, 6999, 3116)
    assert sets.notes == ("Dropped 1 row with an empty identifier (line 5605).",)


@pytest.mark.parametrize(
    ("name", "directed", "pairs", "nodes"),
    [
        ("511145.protein.physical.links.v12.0.txt.gz", False, 42658, 3043),
        ("BIOGRID-GENE-111808-4.4.214.tab3.txt", False, 117, 118),
        ("galFiltered.sif", False, 361, 331),
        # Each count leaves out the one self-loop, which the file lists twice.
        ("cosmos_PKN.csv", False, 73460, 14353),
        ("cosmos_PKN.csv", True, 74985, 14353),
    ],
)
def test_networks(shared_data, name, directed, pairs, nodes):
    net = read_network(shared_data / "networks" / name, directed=directed)
    assert (len(net), len(net.nodes)) == (pairs, nodes)


@pytest.mark.parametrize(
    ("name", "shape", "self_links", "signs"),
    [
        ("collectri.csv", (43178, 1186, 6692), 462, {-1, 1}),
        ("trrust_rawdata.txt.gz", (8015, 748, 2374), 26, {-1, 0, 1}),
    ],
)
def test_links(shared_data, name, shape, self_links, signs):
    layers = read_cross_layer(shared_data / "links" / name)
    assert (len(layers), len(layers.sources), len(layers.targets)) == shape
    assert (layers["source"] == layers["target"]).sum() == self_links
    assert set(layers["sign"]) == signs
