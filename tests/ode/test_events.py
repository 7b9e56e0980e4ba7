import gzip

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ppc_bio as ppc
from ppc_bio import pkpd
from ppc_bio._contract import read_annotations

CLEAN = "ID,TIME,AMT,RATE,WT\n1,0,100,.,70.5\n1,1.5,.,.,.\n2,0,50,12.5,61\n2,4,0,0,62\n"


@pytest.fixture
def read(tmp_path):
    def from_text(text, compartments=("A",), **options):
        path = tmp_path / "doses.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return ppc.read_events(path, compartments, **options)

    return from_text


def table(**columns):
    return ppc.read_events(pd.DataFrame({"ID": 1} | columns), ["A"])


def oral(events, clearance=lambda p: 1.1, **options):
    def equations(t, y, p):
        pk = pkpd.combine(pkpd.absorption(y, p.KA), pkpd.one_compartment(y, clearance(p), p.V))
        return pk, {"CP": 1000 * y.central / p.V}

    with pm.Model():
        initial, params = {"depot": 0, "central": 0}, {"V": 20, "KA": 1.5}
        return ppc.ODE("pk", equations, initial=initial, params=params, doses=events, **options)


def assert_five_digits(ours, reference):
    """Within half a unit of the fifth digit, and the solver's tolerance."""
    last_digit = 10 ** (np.floor(np.log10(np.maximum(reference, 1e-3))) - 4)
    assert (np.abs(ours - reference) <= 0.5 * last_digit + 5e-6 * reference).all()


def test_nonmem_dosing_reference(shared_data, agreed):
    folder = shared_data / "dosing" / "reference"
    solved = oral(
        ppc.read_events(folder / "1001-data.csv", ["depot", "central"]),
        lag={"central": "LAGT"},
        bioavailability={"central": "BIOAV"},
        infusion_duration={"central": "DUR2"},
    )
    assert_five_digits(agreed(solved["CP"]), pd.read_csv(folder / "1001-nm.csv")["CP"].to_numpy())


def test_nonmem_covariate_reference(shared_data, agreed):
    folder = shared_data / "dosing" / "reference"
    solved = oral(ppc.read_events(folder / "2001-data.csv"), lambda p: 1.1 * (p.WT / 70) ** 0.75)
    assert_five_digits(agreed(solved["CP"]), pd.read_csv(folder / "2001-nm.csv")["CP"].to_numpy())


@pytest.mark.parametrize(
    ("name", "columns", "rows", "subjects"),
    [
        ("THEOPP", ["ID", "AMT", "TIME", "DV", "WT"], 144, 12),
        ("warfarin_pk.turnover.emax3.csv", None, 515, 32),
        ("pheno.dta", None, 744, 59),
        ("moxo.csv", None, 1148, 73),
        ("pef.csv", None, 572, 74),
    ],
)
def test_real_tables_open_and_solve(shared_data, value, name, columns, rows, subjects):
    events = ppc.read_events(shared_data / "dosing" / name, ["depot", "central"], columns)
    assert (len(events), len(events.subjects)) == (rows, subjects)
    concentration = value(oral(events)["CP"])
    assert np.isfinite(concentration).all()
    assert (pd.Series(concentration).groupby(events["ID"]).max() > 0).all()


@pytest.mark.parametrize(
    ("amounts", "expected"),
    [([100, 0, 100], [10, 3.01194, 13.01194]), ([100, 100, 0], [10, 13.01194, 13.01194])],
)
def test_rows_at_one_time_apply_in_order(model, base, agreed, amounts, expected):
    solved = base(doses=table(TIME=[0, 12, 12], AMT=amounts))
    assert_allclose(agreed(solved["C"]), expected, rtol=1e-5)


def test_a_reset_restarts_time_and_cancels_added_doses(model, base, agreed):
    events = table(
        TIME=[-5, 5, 0, 10],
        EVID=[1, 0, 3, 2],
        AMT=[9, 0, 0, 0],
        ADDL=[5, 0, 0, 0],
        II=[12, 0, 0, 0],
    )
    solved = base(initial={"A": 1}, doses=events)
    assert_allclose(agreed(solved["A"]), [10, 10 / np.e, 1, 1 / np.e], rtol=1e-5)
    assert '"dose_times": {"1": [-5.0]}' in model.coords["pk@spec"][0]


def test_subjects_line_up_by_id_and_rows_keep_their_order(base, agreed):
    events = table(ID=["b", "a", "b", "a"], TIME=[0, 1, 10, 11], AMT=[1, 2, 0, 0])
    assert events.subjects == ["b", "a"]
    with pm.Model(coords={"subject": ["a", "b"]}):
        solved = base(params={"k": pm.Data("k", [0.1, 0.2], dims="subject")}, doses=events)
    assert_allclose(agreed(solved["A"]), [1, 2, np.exp(-2), 2 * np.exp(-1)], rtol=1e-5)


def test_baselines_line_up_by_id_too(base, value):
    events = table(ID=[9, 3], TIME=0, AMT=1, WT=[10, 20])
    with pm.Model(coords={"subject": [3, 9]}):
        solved = base(params={"V": events.baseline("WT")}, doses=events)
    assert_allclose(value(solved["C"]), [0.1, 0.05])


@pytest.mark.parametrize("random", [False, True])
def test_a_parameter_may_change_with_each_record(model, base, agreed, random):
    rates = np.array([9, 0.1, 0.3, 9, 0.5])
    events = table(ID=[1, 1, 1, 2, 2], TIME=[0, 1, 2, 0, 1], AMT=[1, 0, 0, 1, 0])
    solved = base(params={"k": pm.Data("k", rates) if random else rates}, doses=events)
    assert_allclose(agreed(solved["A"]), np.exp([0, -0.1, -0.4, 0, -0.5]), rtol=1e-5)


def test_assignments_act_on_subjects_who_have_started(model, base, agreed):
    events = table(ID=[1, 1, 2, 2], TIME=[0, 10, 6, 16], AMT=[1, 0, 1, 0])
    solved = base(doses=events, assignments=[(5, lambda t, y, p: {"A": 2 * y.A})])
    assert_allclose(agreed(solved["A"]), [1, 2 / np.e, 1, 1 / np.e], rtol=1e-5)


def test_records_are_annotated(model, base):
    events = table(
        ID=[4, 4, 5], TIME=[0, 1, 2], AMT=[1, 0, 1], DVID=[None, 2, None], ARM=list("xxy")
    )
    base(params={"k": pm.HalfNormal("k")}, doses=events)
    draws = pm.sample_prior_predictive(1, compile_kwargs={"mode": "FAST_COMPILE"})
    found = read_annotations(draws.constant_data.dataset)
    assert {dim: {k: list(v) for k, v in labels.items()} for dim, labels in found.items()} == {
        "record": {
            "subject": [4, 4, 5],
            "time": [0, 1, 2],
            "EVID": [1, 0, 1],
            "time_after_dose": [0, 1, 0],
            "DVID": [0, 2, 0],
            "ARM": ["x", "x", "y"],
        },
        "subject": {"ARM": ["x", "y"]},
    }
    assert draws.prior["C"].dims[2:] == ("record",)
    assert draws.prior["pk@status"].dims[2:] == ("subject",)


rows = st.tuples(
    st.integers(0, 6), st.sampled_from([0, 0, 30]), st.sampled_from([0, 4]), st.integers(0, 2)
)


@settings(max_examples=15)
@given(st.lists(rows, min_size=1, max_size=6))
def test_a_table_equals_its_list_of_doses(base, agreed, value, listed):
    steps, amounts, rates, added = np.array(listed).T
    times = np.cumsum(steps + 1)
    with pm.Model():
        by_table = base(doses=table(TIME=times, AMT=amounts, RATE=rates, ADDL=added, II=3))
    doses = [
        ppc.Dose("A", amount, time, rate=rate or None, every=3, count=more + 1)
        for time, amount, rate, more in zip(times, amounts, rates, added, strict=True)
    ]
    with pm.Model():
        by_list = base(times=times, doses=doses)
    assert_allclose(agreed(by_table["A"]), value(by_list["A"]), rtol=2e-5)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", "\t"),
        "#" + CLEAN.replace(",", "   "),
        CLEAN.replace(",", ";").replace(".5", ",5"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("ID,TIME,AMT,RATE", "id, Time ,amt,Rate"),
        "Study 12\n\n" + CLEAN.replace("\n2", "\n,,,,\n2"),
        "C made, by, hand, with, many, many, commas\nC,"
        + CLEAN.strip().replace("\n", "\n.,").replace("\n.,2,0", "\nC,1,2,999,.,1\n.,2,0"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_files_as_people_save_them(read, text):
    events, clean = read(text), read(CLEAN)
    pd.testing.assert_frame_equal(events.items, clean.items)
    assert events.covariate("WT").tolist() == [70.5, 70.5, 61, 62]


def test_workbooks_and_frames(read, tmp_path):
    frame = read(CLEAN).items
    frame.to_excel(tmp_path / "doses.xlsx", index=False)
    for source in (tmp_path / "doses.xlsx", frame.set_index("ID"), frame.astype({"ID": float})):
        pd.testing.assert_frame_equal(ppc.read_events(source, ["A"]).items, frame)


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("", ["ID", "TIME", "AMT", "RATE", "WT"]),
        ("Who,Hours,Dose,RATE,WT\n", {"Who": "ID", "Hours": "TIME", "AMT": "Dose"}),
    ],
)
def test_columns_names_or_renames(read, header, columns):
    events = read(header + CLEAN.partition("\n")[2], columns=columns)
    pd.testing.assert_frame_equal(events.items, read(CLEAN).items)


def test_ids_that_are_not_plain_numbers_stay_as_written(read):
    assert read("ID,TIME,AMT\n007,0,1\nC-1,0,1\n7,0,1\n", comment="").subjects == [
        "007",
        "C-1",
        "7",
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,abc,0,0,1,0,0,0,0", "'TIME' on line 3.*'abc'"),
        ("1,.,0,0,1,0,0,0,0", "TIME is empty on line 3"),
        ("1,inf,0,0,1,0,0,0,0", "line 3"),
        ("1,4,0,0,1,0,0,0,0", "TIME is 4 on line 3.*before the subject's previous row"),
        (".,6,0,0,1,0,0,0,0", "ID is empty on line 3"),
        ("Total,6,1,1,1,0,0,0,0", "ID is Total on line 3"),
        ("1,6,5,0,1,0,0,0,0", "EVID is 5 on line 3"),
        ("1,6,1,-3,1,0,0,0,0", "AMT is -3 on line 3.*negative"),
        ("1,6,1,.,1,0,0,0,0", "AMT is empty on line 3"),
        ("1,6,0,10,1,0,0,0,0", "AMT is 10 on line 3.*EVID"),
        ("1,6,1,1,2,0,0,0,0", r"CMT is 2 on line 3.*1 \(A\)"),
        ("1,6,1,1,gut,0,0,0,0", "CMT is gut on line 3"),
        ("1,6,1,1,1,-3,0,0,0", "RATE is -3 on line 3"),
        ("1,6,1,1,1,0,2,0,0", "II is 0 on line 3.*ADDL"),
        ("1,6,1,1,1,0,1.5,1,0", "ADDL is 1.5 on line 3"),
        ("1,6,1,1,1,0,1e12,1,0", "ADDL is 1e12 on line 3.*limit"),
        ("1,6,1,1,1,0,0,0,1", "II is 0 on line 3.*SS"),
        ("1,6,1,1,1,0,0,1,3", "SS is 3 on line 3"),
        ("1,6,1,1,1,0,0,0,0,0,7", "Line 3"),
        ("1,6", "[Ll]ine 3"),
    ],
)
def test_a_malformed_row_is_named_by_its_line(read, row, message):
    with pytest.raises(ValueError, match=message):
        read(f"ID,TIME,EVID,AMT,CMT,RATE,ADDL,II,SS\n1,5,1,1,1,0,0,0,0\n{row}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,0,100\n1,2,0\n", "no header.*columns="),
        ("ID,TIME,DOSE\n1,0,100\n", "no AMT column"),
        ("ID,TIME,AMT\n", "no rows"),
    ],
)
def test_a_table_that_cannot_be_used(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"RATE": -2}, {}, "RATE is -2 on row 0.*infusion_duration="),
        ({}, {"infusion_rate": {"A": 1}}, "no RATE column"),
        ({"ALAG": -1}, {"lag": {"A": "ALAG"}}, "ALAG is -1 on row 0"),
        ({"ALAG": None}, {"lag": {"A": "ALAG"}}, "ALAG is empty on row 0"),
        ({"ALAG": 1}, {"lag": {"A": "alag"}}, "Did you mean 'ALAG'"),
        ({}, {"times": [1]}, "leave out `times`"),
        ({}, {"initial": {"A": [1, 2]}}, "'subject': 1"),
    ],
)
def test_a_table_that_does_not_fit_the_model(model, base, columns, options, message):
    with pytest.raises(ValueError, match=message):
        base(doses=table(TIME=[0], AMT=1, **columns), **options)


def test_other_subjects_or_records_are_refused(base):
    with pm.Model(coords={"subject": [0]}), pytest.raises(ValueError, match=r"events\.subjects"):
        base(doses=table(TIME=[0], AMT=1))
    with pm.Model():
        base(doses=table(TIME=[0], AMT=1))
        with pm.Model("again"), pytest.raises(ValueError, match="time_dim="):
            base(doses=table(TIME=[5], AMT=1))


@pytest.mark.parametrize("compartments", [{3: "central", 1: "depot"}, {"central": 3, "depot": 1}])
def test_compartments_by_number(compartments):
    rows = pd.DataFrame({"ID": 1, "TIME": [0, 1], "AMT": 5, "CMT": [1, 3], "DV": [2, 4]})
    events = ppc.read_events(rows, compartments)
    assert events["CMT"].tolist() == ["depot", "central"]
    assert events["dv"].tolist() == [2, 4]
    with pytest.raises(TypeError, match="one for each CMT number"):
        ppc.read_events(rows, {"central": 1, "depot": 1})


def test_a_bare_table_as_doses_points_to_the_reader(model, base):
    with pytest.raises(TypeError, match="read_events"):
        base(doses=pd.DataFrame({"ID": [1], "TIME": 0, "AMT": 5}))
