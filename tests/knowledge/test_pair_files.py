import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppc_bio import read_cross_layer, read_network
from ppc_bio._tables import _source

BULK = "protein1 protein2 combined_score\nA B 900\nA C 399\nB A 900\nB C 400\nC A 399\nC B 400\n"
WEB = (
    "#node1\tnode2\tnode1_string_id\tcombined_score\n"
    "A\tB\t9.A\t0.9\nA\tC\t9.A\t0.399\nB\tC\t9.B\t0.4\n"
)


def pairs(candidates):
    return [f"{a} {b}" for a, b in zip(candidates["source"], candidates["target"], strict=True)]


@pytest.mark.parametrize(
    "content",
    [
        BULK,
        gzip.compress(BULK.encode(), mtime=0),
        WEB,
        WEB.replace("\t", ";").replace(";0.", ";0,"),
    ],
)
def test_string_scores_are_on_one_scale(write, content):
    net = read_network(write(content), min_score=0.4)
    assert (pairs(net), net["score"].tolist()) == (["A B", "B C"], [0.9, 0.4])
    assert "with a score below 0.4" in net.notes[0]
    assert read_network(write(content))["score"].tolist() == [0.9, 0.399, 0.4]


@given(st.lists(st.integers(2, 1000), min_size=1, max_size=40), st.integers(0, 1000))
def test_filtering_while_reading_agrees_with_filtering_after(write, scores, floor):
    scores = [*scores, 1000]
    rows = "".join(f"A n{number} {score}\n" for number, score in enumerate(scores))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_source, "BLOCK", 64)
        net = read_network(
            write("protein1 protein2 combined_score\n" + rows), min_score=floor / 1000
        )
    assert net["combined_score"].tolist() == [score for score in scores if score >= floor]
    dropped = len(scores) - len(net)
    assert [note.split(" row")[0] for note in net.notes] == [f"Dropped {dropped}"] * bool(dropped)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.sif", "A pp B C\nLone\nC pd D\n"),
        ("a.txt", "A pp B C\nLone\nC pd D\n"),
        ("a.sif", "A\tpp\tB\tC\t\nLone\n\nC\tpd\tD\n"),
        ("a.sif", "Our first network\nA\tpp\tB\tC\nLone\nC\tpd\tD\n"),
        ("a.sif", "Our first network\nA pp B\nA pp C\nLone\nC pd D\n"),
        ("a.sif", "# note\nsource interaction target\nA pp B C\nLone\nC pd D\n"),
    ],
)
def test_sif(write, name, content):
    net = read_network(write(content, name))
    assert (pairs(net), net.nodes) == (["A B", "A C", "C D"], ["A", "B", "C", "Lone", "D"])
    assert net["interaction"].tolist() == ["pp", "pp", "pd"]


def test_sif_with_spaces_in_names_signs_and_types_of_its_own(write):
    net = read_network(write("p53 dimer\t1\tMDM2\nMDM2\t-1\tp53 dimer\n"), directed=True)
    assert (net.nodes, net["sign"].tolist()) == (["p53 dimer", "MDM2"], [1, -1])
    assert pairs(read_network(write("A cuts B\nC folds D\n", "a.sif"))) == ["A B", "C D"]


BIOGRID = (
    "#BioGRID Interaction ID\tSystematic Name Interactor A\tOfficial Symbol Interactor A\t"
    "Official Symbol Interactor B\tOrganism ID Interactor A\tOrganism ID Interactor B\tScore\n"
    "1\t-\tN\tTP53\t694009\t9606\t-\n"
    "2\t-\tN\tTP53\t2697049\t9606\t0.5\n"
    "3\tORF9\t-\tTP53\t2697049\t9606\t-\n"
    "4\t-\tMDM2\tTP53\t9606\t9606\t2\n"
    "5\t-\t-\tTP53\t9606\t9606\t-\n"
)


def test_biogrid_keeps_organisms_apart(write):
    net = read_network(write(BIOGRID))
    assert net["source"].tolist() == ["N (694009)", "N", "ORF9", "MDM2"]
    np.testing.assert_array_equal(net["score"], [np.nan, 0.5, np.nan, 2])
    assert "3 organisms" in net.notes[0]
    assert pairs(read_network(write(BIOGRID), organism=9606)) == ["MDM2 TP53"]
    assert "3 rows with no score" in repr(read_network(write(BIOGRID), min_score=1))


def test_mirtarbase(write):
    text = (
        "miRTarBase ID,miRNA,Species (miRNA),Target Gene,Species (Target Gene),Experiments,"
        "Support Type\n"
        "M1,miR-1,Homo sapiens,HAND2,Homo sapiens,3\xb4UTR assay,Functional MTI\n,,,,,,\n"
        "M2,miR-1,Homo sapiens,TP53,Homo sapiens,Blot,Non-Functional MTI\n"
        "M3,miR-2,Homo sapiens,MYC,Homo sapiens,Blot,Functional MTI (Weak)\n"
        "M3,miR-2,Homo sapiens,MYC,Homo sapiens,Array,Non-Functional MTI (Weak)\n"
    )
    layers = read_cross_layer(write(text.encode("latin-1")), organism="homo sapiens")
    assert pairs(layers) == ["miR-1 HAND2", "miR-2 MYC"]
    assert (layers["sign"].tolist(), layers["contested"].tolist()) == ([-1, -1], [False, True])
    assert "Dropped 2 rows of evidence against" in layers.notes[0]


@pytest.mark.parametrize(
    "content",
    [
        "R\ta\tActivation\t1;2\nR\tb\tRepression\t3\nR\tR\tUnknown\t4\n",
        "TRRUST\nR,a,Activation,1;2\nR,b,Repression,3\nR,R,Unknown,4\n",
        "source,confidence,target,weight\nR,A,a,1\nR,C,b,-0.333\nR,D,R,0\n",
        "tf;confidence;target;mor\nR;A;a;1\nR;C;b;-1\nR;D;R;0\n",
        "target\tis_stimulation\tsource\tis_inhibition\na\tTrue\tR\tFalse\nb\tFalse\tR\tTrue\n"
        "R\tTrue\tR\tTrue\n",
        "R 1 a\nR -1 b\nR 0 R\n",
    ],
)
def test_regulons(write, content):
    layers = read_cross_layer(write(content))
    assert (pairs(layers), layers["sign"].tolist()) == (["R a", "R b", "R R"], [1, -1, 0])


def test_columns_by_name_or_position(write):
    path = write("Title\nprey,source,bait\nB,screen,A\n")
    net = read_network(path, source="Bait", target="prey")
    assert (pairs(net), net["source_original"]) == (["A B"], "screen")
    assert pairs(read_network(write("x,A,B\ny,C,D\n"), source=1, target=2)) == ["A B", "C D"]
    assert "(bait, prey) as data" in repr(read_network(write("bait,prey\nA,B\n"), 0, 1))
    assert pairs(read_network(write("A B\nB C\n"))) == ["A B", "B C"]
    assert read_network(write("A B 0.5\nC D 2\n"))["weight"].tolist() == [0.5, 2]


def test_annotations_get_their_types(write):
    rows = "A;B;TRUE;0,5;1;007;1\nB;C;false;NA;2;8;2\nC;D;no;2;3;9;x\n"
    net = read_network(write("source;target;annotated;z;n;PMID;dose\n" + rows))
    assert [net[name].dtype.kind for name in net.edges.columns[2:]] == list("bfiOO")
    assert (net["annotated"].tolist(), net["PMID"][0]) == ([True, False, False], "007")
    assert net.notes == ("Kept 'dose' as text because of 1 cell ('x' on line 4).",)


def test_workbook_with_a_symbol_turned_into_a_date(tmp_path):
    table = pd.DataFrame({"Source": ["A", pd.Timestamp("2024-09-02")], "Target": [7157, "B"]})
    table.to_excel(tmp_path / "a.xlsx", startrow=2)
    net = read_network(tmp_path / "a.xlsx")
    assert pairs(net) == ["A 7157"]
    assert "2024-09-02" in net.notes[0]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (BULK, {"min_score": 400}, "min_score=0.4"),
        (BULK, {"min_score": 0.95}, "No row .* reaches"),
        (BULK, {"organism": 9606}, "no organism columns"),
        (BIOGRID, {"organism": "mouse"}, "9606"),
        ("source,target\nA,B\n", {"min_score": 0.4}, "needs a column named score"),
        ("source,target\n", {}, "no rows"),
        ("source,target\nA,B\n", {"source": "bait"}, "bait"),
        ("source,target,score\nA,B,high\n", {}, "line 2 .*'high'"),
        ("bait,prey\nA,B\n", {}, r"\['bait', 'prey'\].*source= and target="),
        ("bait,prey\nA,B\n", {"source": "bait", "target": "pray"}, "'pray'.*'prey'"),
        ("gene1,gene2\ngene2,gene3\n", {}, "header or a pair"),
        ("source,target\nA,Bé\n".encode("cp1252"), {}, "line 2 .*encoding="),
        ('source,target\nA,"B\nC,D"\n', {}, r"several lines \(line 2"),
        ('R\t"a\nb"\tUnknown\nR\tc\tUnknown\nR\td\tUnknown\n', {}, r"several lines \(line 1"),
        ("A,B\nsource,target\nt,A\n", {}, "'A,B' stands above the header"),
        ("source,target\nA,\n", {}, "No row has two usable"),
        ("A pp B\nB pp\n", {}, "Line 2 .* SIF"),
    ],
)
def test_refusals(write, content, options, message):
    with pytest.raises(ValueError, match=message):
        read_network(write(content), **options)
