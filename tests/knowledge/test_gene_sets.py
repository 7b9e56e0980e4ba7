import gzip

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from ppc_bio import GeneSets, read_gene_sets

SETS = {"P one": ["g1", "g2", "g3"], "Q": ["g3", "g4"]}
PAIRS = [(name, gene) for name, genes in SETS.items() for gene in genes]
MATRIX = np.array([[1, 1, 1, 0], [0, 0, 1, 1]])
GENES = ["g1", "g2", "g3", "g4"]
GMT = "P one\t\tg1\tg2\tg3\nQ\t\tg3\tg4\n"
GMX = "P one\tQ\nna\tna\ng1\tg3\ng2\tg4\ng3\t\n"
LONG = "source,target\n" + "".join(f"{name},{gene}\n" for name, gene in PAIRS)


def as_dict(sets):
    return {name: sets[name] for name in sets}


@pytest.mark.parametrize(
    "build",
    [
        lambda: GeneSets(SETS),
        lambda: GeneSets({name: set(genes) for name, genes in SETS.items()}),
        lambda: GeneSets({name: pd.Series(genes) for name, genes in SETS.items()}),
        lambda: GeneSets(pd.Series(SETS)),
        lambda: GeneSets(PAIRS),
        lambda: GeneSets(pd.DataFrame(PAIRS, columns=["pathway", "gene"]).iloc[:, ::-1]),
        lambda: GeneSets(nx.DiGraph(PAIRS)),
        lambda: GeneSets(sparse.csr_array(MATRIX), genes=GENES, names=list(SETS)),
        lambda: GeneSets(pd.DataFrame(MATRIX, list(SETS), GENES)),
    ],
)
def test_every_input_gives_the_same_sets(build):
    sets = build()
    assert (as_dict(sets), sets.genes, sets.notes, sets.weights) == (SETS, GENES, (), None)
    np.testing.assert_array_equal(sets.membership.toarray(), MATRIX)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.gmt", GMT),
        ("a.GMT.gz", gzip.compress(GMT.encode(), mtime=0)),
        ("enrichr.txt", GMT),
        ("a.gmt", GMT.replace("\n", "\t\t\r\n\r\n\t\t\n")),
        ("a.gmt", "\ufeff# made today\n" + GMT.replace("\t\t", "\t3\t").replace("g2", " g2 ")),
        ("a.gmt", "Our pathways\n" + GMT),
        ("a.gmt.csv", GMT.replace("\t", ";")),
        ("a.csv", GMT.replace("\t", ",").replace("P one", '"P one"')),
        ("a.gmx", GMX),
        ("a.txt", GMX),
        ("a.gmx", GMX.replace("na\tna", "\t")),
        ("a.gmx", GMX.replace("na\tna", "first\tsecond")),
        ("a.gmx", "Our pathways\n" + GMX.replace("\n", "\n\n")),
        ("a.csv", GMX.replace("\t", ";")),
        ("a.csv", LONG),
        ("a.csv", "Our pathways\n" + LONG.replace("source,target", "GS_NAME,Gene Symbol")),
    ],
)
def test_every_format_gives_the_same_sets(write, name, content):
    assert as_dict(read_gene_sets(write(content, name))) == SETS


def test_a_comma_does_not_split_a_gmx_of_one_set(write):
    sets = read_gene_sets(write("P\nna\ng1\nvirus, complete genome\n", "a.gmx"))
    assert as_dict(sets) == {"P": ["g1", "virus, complete genome"]}


def test_a_gmx_with_one_long_set_is_split_at_its_commas(write):
    sets = read_gene_sets(
        write("P,Q\nna,na\n" + "".join(f"g{n},\n" for n in range(9)) + "x,y\n", "a.gmx")
    )
    assert sets.sizes.tolist() == [10, 1]


def test_genes_named_like_columns_do_not_make_a_header(write):
    assert read_gene_sets(write("P\tna\tSET\tTF\ttarget\n"))["P"] == ["SET", "TF", "target"]


def test_gmt_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for name, genes in SETS.items():
        book.active.append([name, None, *genes])
    book.save(tmp_path / "sets.xlsx")
    assert as_dict(read_gene_sets(tmp_path / "sets.xlsx")) == SETS


def test_unknown_columns_must_be_named(write):
    path = write(LONG.replace("source,target", "module,member"))
    with pytest.raises(ValueError, match=r"module.*source= and target="):
        read_gene_sets(path)
    assert as_dict(read_gene_sets(path, source="module", target="member")) == SETS


def test_identifiers_stay_strings(write):
    odd = ["nan", "NA", "None", "007", "7", "1e5"]
    assert GeneSets({"NA": odd})["NA"] == odd
    assert read_gene_sets(write("NA\t\t" + "\t".join(odd), "a.gmt"))["NA"] == odd
    assert read_gene_sets(write("source,target\n" + "".join(f"NA,{g}\n" for g in odd))).genes == odd
    assert GeneSets({1: [7157, 672.0]}, genes=np.array([672, 7157]))[1] == ["7157", "672"]


def test_a_comma_is_a_weight_only_if_every_member_has_one(write):
    sets = read_gene_sets(write("P\t\tg1,1.0\tg2,-0.5\nQ\t\tg2,0\n"))
    np.testing.assert_array_equal(sets.weights.toarray(), [[1, -0.5], [0, 0]])
    np.testing.assert_array_equal(sets.weights.indices, sets.membership.indices)
    plain = read_gene_sets(write("P\t\tg1\tvirus, complete genome\tOCT3,4\n"))
    assert (plain["P"], plain.weights) == (["g1", "virus, complete genome", "OCT3,4"], None)


def test_weights_follow_their_members():
    rows = [("P", "a", 1.0), ("Q", "b", -2.0), ("P", "b", 3.0), ("Q", "c", 1), ("Q", "c", -1)]
    sets = GeneSets(rows).restrict(["c", "b", "x"])
    np.testing.assert_array_equal(sets.weights.toarray(), [[0, 3, 0], [0, -2, 0]])
    assert "conflicting signs (c in Q)" in repr(sets)


def test_one_name_twice(write):
    with pytest.raises(ValueError, match=r"'Q' twice.*line 2 and line 4"):
        read_gene_sets(write(GMT + "\nQ\t\tg3\n", "a.gmt"))
    sets = read_gene_sets(write(GMT + "Q\t\tg4\tg3\n", "a.gmt"))
    assert (as_dict(sets), sets.notes) == (SETS, ("Merged 1 set listed twice (Q).",))


def test_min_size_counts_measured_genes():
    large = [f"g{number}" for number in range(20)]
    sets = GeneSets({"P": large, "Q": list("abcde")}, ["x", *"edcba", "g1", "g2"], min_size=5)
    assert (sets.names, sets.genes) == (["Q"], ["x", *"edcba", "g1", "g2"])
    assert "Dropped 18 genes of 25" in sets.notes[0]
    assert sets.notes[1] == "Dropped 1 set with fewer than 5 measured genes (P)."


def test_restrict_leaves_the_original_alone():
    sets = GeneSets(SETS)
    assert sets.restrict(["g4"]).names == ["Q"]
    assert (as_dict(sets), sets.notes) == (SETS, ())


def test_another_letter_case_is_an_error_even_if_a_few_symbols_match():
    with pytest.raises(ValueError, match=r"1 of the 3 .*letter case \(ACTB and Actb"):
        GeneSets({"P": ["ACTB", "TP53", "C3"]}, genes=["Actb", "Tp53", "C3"])
    with pytest.raises(ValueError, match=r"0 of the 1 .*ACTB.*ENSG01.*one kind of identifier"):
        GeneSets({"P": ["ACTB"]}, genes=["ENSG01"])
    sets = GeneSets({"P": ["ACTB", "TP53", "C1ORF5"]}, genes=["ACTB", "TP53", "C1orf5"])
    assert "C1ORF5 and C1orf5" in sets.notes[1]


def test_symbols_turned_into_dates_are_dropped_and_reported():
    real = ["SEPT2", "MARCH1", "DEC1", "Oct-4", "sep-1", "511145.b0002", "7157", "1.1.1.1"]
    dates = ["2-Sep", "Mar-01", "2024-03-01 00:00:00", "01/03/2024", "01. Mrz", "2.31E+13", "#N/A"]
    sets = GeneSets({"P": real + dates})
    assert sets.genes == real
    assert "Dropped 7 identifiers that a spreadsheet turned into a date" in sets.notes[0]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: GeneSets({"P": "g1"}), "list of names"),
        (lambda: GeneSets({"P": [("g1", 0.5)]}), "not a name"),
        (lambda: GeneSets("sets.gmt"), "read_gene_sets"),
        (lambda: GeneSets({}), "No gene set has any member"),
        (lambda: GeneSets(SETS, genes="g1"), "list of names"),
        (lambda: GeneSets(SETS, genes=["g1", "g1"]), "repeats 1 name"),
        (lambda: GeneSets(SETS, genes=["g1", np.nan]), "keep_default_na"),
        (lambda: GeneSets(SETS, min_size=4), "largest has 3 genes"),
        (lambda: GeneSets(SETS, min_size=0), "at least 1"),
        (lambda: GeneSets({"P": {"a": 1, "b": np.nan}}), "b in P"),
        (lambda: GeneSets(nx.Graph(PAIRS)), "DiGraph"),
        (lambda: GeneSets(sparse.csr_array(MATRIX), genes=["g1"]), "has 1 names"),
        (lambda: GeneSets(SETS)["R"], "No gene set 'R'"),
    ],
)
def test_refusals(build, message):
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        build()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GMT + "\tabout\tg1\n", "line 3 .* no name"),
        (GMT.replace("\t", " "), "separated by tabs"),
        (GMT.replace("g4", "gé").encode("cp1252"), "line 2 .*encoding="),
    ],
)
def test_gmt_refusals(write, content, message):
    with pytest.raises(ValueError, match=message):
        read_gene_sets(write(content, "a.gmt"))


NAMES = st.text("abNA01é' ", min_size=1, max_size=4).map(lambda text: f"x{text}x")


@given(st.dictionaries(NAMES, st.lists(NAMES, min_size=1), min_size=1), st.booleans())
def test_gmt_and_gmx_round_trip(write, sets, transposed):
    table = pd.DataFrame({name: pd.Series([name, "na", *genes]) for name, genes in sets.items()})
    text = (table if transposed else table.T).to_csv(sep="\t", header=False, index=False)
    read = read_gene_sets(write(text, "a.gmx" if transposed else "a.gmt"))
    assert as_dict(read) == {name: list(dict.fromkeys(genes)) for name, genes in sets.items()}
    for row, name in zip(read.membership.toarray(), read.names, strict=True):
        assert row.tolist() == [gene in sets[name] for gene in read.genes]


def test_max_size_counts_measured_genes(tmp_path):
    path = tmp_path / "sets.gmt"
    path.write_text("wide\t\ta\tb\tc\nfits\t\tc\tb\tx\ty\nsmall\t\ta\n")
    sets = read_gene_sets(path, genes=["a", "b", "c"], min_size=2, max_size=2)
    assert dict(sets.items()) == {"fits": ["c", "b"]}
    assert sets.sizes.tolist() == [2]
    assert "Dropped 1 set with more than 2 measured genes (wide)." in sets.notes
    with pytest.raises(ValueError, match="Raise max_size"):
        read_gene_sets(path, min_size=2, max_size=2)


def test_a_table_given_to_a_reader_points_to_the_constructor():
    with pytest.raises(TypeError, match=r"use GeneSets\(table\)"):
        read_gene_sets(pd.DataFrame({"source": ["P"], "target": ["a"]}))
