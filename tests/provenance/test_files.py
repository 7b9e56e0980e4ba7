"""Each file's name and checksum, from its reader to the block that uses it."""

import gzip
import hashlib
import pickle
from pathlib import Path

import pandas as pd
import pymc as pm
import pytest

import ppc_bio as ppc
from ppc_bio._provenance import SourceFile, note_file, reading
from ppc_bio._recording import recorded_block

PETAB = Path(__file__).parents[2] / "notebooks" / "petab_example"
EDGES = "source,target,score\nA,B,1\nB,C,2\nC,D,3\nD,E,4\n"


def identity(path):
    content = path.read_bytes()
    return SourceFile(path.name, hashlib.sha256(content).hexdigest(), len(content))


@pytest.fixture
def edges(tmp_path):
    (path := tmp_path / "edges.csv.gz").write_bytes(gzip.compress(EDGES.encode()))
    return path


def used(network):
    with pm.Model():
        ppc.Edges("z", network, p=0.5)
        return recorded_block("z").call.inputs[0].provenance


def test_a_file_is_followed_through_every_change(edges):
    network = ppc.read_network(str(edges), min_score=2)
    assert (used(network).files, used(network).changes) == ((identity(edges),), ())
    assert used(network).read_by == 'read_network(path="edges.csv.gz", min_score=2)'
    changed = network.restrict(list("BCDE")).shuffled(1, random_seed=1)
    rebuilt = used(ppc.Network(changed.edges.query("score > 2"), directed=True))
    assert rebuilt.files == (identity(edges),)
    assert [each.partition("(")[0] for each in rebuilt.changes] == [
        "restrict",
        "shuffled",
        "Network",
    ]
    assert used(network).changes == ()


def test_a_change_in_place_is_noticed(edges):
    network = ppc.read_network(edges)
    network.edges["score"] *= 2
    assert used(network).changes == ("a change that was not recorded",)
    assert len(used(network.restrict(list("ABC"))).changes) == 2


def test_rows_of_two_origins_claim_neither_file(edges):
    other = pd.DataFrame({"source": ["X"], "target": ["Y"], "score": [1]})
    assert used(ppc.Network(pd.concat([ppc.read_network(edges).edges, other]))).files == ()


def test_a_workbook_and_each_scenario_of_an_event_table(tmp_path):
    rows = pd.DataFrame({"ID": 1, "TIME": [0, 4], "AMT": [100, 0]})
    rows.to_excel(path := tmp_path / "study.xlsx", index=False)
    events = ppc.read_events(path)
    with pm.Model():
        doses = {"as run": events, "double": events.scaled(2)}
        ppc.ODE("pk", lambda t, y, p: {"A": -y.A}, initial={"A": 0}, params={}, doses=doses)
        call = recorded_block("pk").call
    assert call.arguments["doses"] == '{"as run": <EventTable>, "double": <EventTable #2>}'
    assert [each.provenance.files for each in call.inputs] == [(identity(path),)] * 2
    assert [each.provenance.changes for each in call.inputs] == [(), ("scaled(factor=2)",)]
    assert "AMT [200]" in call.inputs[1].description


def test_sbml_and_every_file_of_a_petab_problem():
    with ppc.read_petab(str(PETAB / "problem.yaml"), rtol=1e-7):
        call = recorded_block("petab").call
    assert set(call.files) == set(map(identity, PETAB.iterdir()))
    assert call.text() == 'read_petab(yaml="problem.yaml", rtol=1e-07)'
    with pm.Model():
        ppc.read_sbml(PETAB / "model.xml").build("system", [0, 1], rtol=1e-8)
        call = recorded_block("system").call
    assert call.inputs[0].provenance.files == (identity(PETAB / "model.xml"),)
    assert (call.text(), call.functions) == (
        'SBMLSystem.build(name="system", times=[0, 1], rtol=1e-08)',
        (),
    )


def test_a_file_that_changes_while_it_is_read_is_refused(edges):
    def read():
        with reading():
            note_file(edges)
            edges.write_text(EDGES)

    with pytest.raises(ValueError, match="changed while it was read"):
        read()


def test_an_edited_name_is_noticed_and_pickling_is_no_change(tmp_path):
    (tmp_path / "net.csv").write_text("source,target,kind\nA,B,\nB,C,x\n")
    network = pickle.loads(pickle.dumps(ppc.read_network(tmp_path / "net.csv")))
    assert used(network).changes == ()
    network.edges.loc[0, "target"] = "D"
    assert used(network).changes == ("a change that was not recorded",)
