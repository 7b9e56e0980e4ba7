"""The columns and codes of NONMEM, Monolix and rxode2: each is honoured, or refused by name."""

import datetime

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose

import ppc_bio as ppc


@pytest.fixture
def read(tmp_path):
    def from_rows(rows, compartments=("A",), **options):
        path = tmp_path / "study.csv"
        path.write_text(rows.replace(" | ", "\n"))
        return ppc.read_events(path, compartments, **options)

    return from_rows


def infused(amount, duration, time):
    """The amount in one compartment with k = 0.1, at the end of an infusion or during it."""
    return amount / duration / 0.1 * (1 - np.exp(-0.1 * time))


@pytest.mark.parametrize(
    "rows",
    [
        "ID,TIME,AMT,dur | 1,0,60,4 | 1,3,.,.",
        "ID,TIME,AMOUNT,INFUSION DURATION | 1,0,60,4 | 1,3,.,4",
        "ID,TIME,AMT,RATE,DUR | 1,0,60,0,4 | 1,3,0,0,0",
        "ID,TIME,AMT,RATE,DUR | 1,0,60,15,4.1 | 1,3,0,0,4.1",
        "ID,TIME,AMT,Infusion_rate | 1,0,60,15 | 1,3,0,0",
        "ID,TIME,DOSE=AMT,RATE=R,DUR=DROP,DROP | 1,0,60,15,9,x | 1,3,0,0,9,y",
    ],
)
def test_ways_of_writing_an_infusion(read, model, base, value, rows):
    assert_allclose(value(base(doses=read(rows))["A"]), [0, infused(60, 4, 3)], rtol=1e-5)


def test_bioavailability_leaves_a_duration_as_it_is(read, model, base, agreed):
    solved = base(doses=read("ID,TIME,AMT,TINF | 1,0,60,4 | 1,3,.,."), bioavailability={"A": 0.5})
    assert_allclose(agreed(solved["A"])[1], infused(30, 4, 3), rtol=1e-5)


def test_a_duration_may_have_its_own_unit(read, model, base, value):
    events = read("ID,TIME,AMT,TINF | 1,0,60,240 | 1,3,.,.")
    solved = base(doses=events, units={"time": "h", "TINF": "min"})
    assert_allclose(value(solved["A"])[1], infused(60, 4, 3), rtol=1e-5)


def test_an_option_needs_values_only_at_its_doses(read, model, base, value):
    events = read("ID,TIME,AMT,RATE,DUR | 1,0,0,0,. | 1,1,60,-2,4 | 1,4,0,0,.")
    solved = base(doses=events, infusion_duration={"A": "DUR"})
    assert_allclose(value(solved["A"])[2], infused(60, 4, 3), rtol=1e-5)


@pytest.mark.parametrize(
    ("label", "first", "second", "days"),
    [
        ("DATE", "3/1/21", "3/2/21", 1),
        ("DAT1", "3/1/21", "3/2/21", 31),
        ("DAT1", "28.02.2024", "01.03.2024", 2),
        ("DAT2", "99-12-31", "00-01-02", 2),
        ("DAT3", "2021-30-04", "2021-01-05", 1),
        ("Date", "2021-03-01", "2021-03-05", 4),
        ("date", "3/12/21", "3/13/21", 1),
        ("DATE", "20210131", "20210201", 1),
        ("Date", "30APR2021", "02MAY2021", 2),
        ("DATE", "6-30", "7-2", 2),
        ("DATE=DROP", "-1", "2", 3),
    ],
)
def test_dates_count_from_each_subjects_first_row(read, label, first, second, days):
    rows = f"ID,{label},TIME,AMT | 1,{first},9:30,5 | 1,{second},7.25,0 | 2,{second},11:00,5"
    assert_allclose(read(rows)["TIME"], [0, 24 * days - 2.25, 0])


def test_clock_times(read):
    events = read("ID,TIME,AMT,ADDL,II | 1,12:15 AM,5,1,1:30 | 1,12:15:36 pm,0,.,. | 1,30:15,0,.,.")
    assert_allclose(events["TIME"], [0, 12.01, 30])
    assert events["II"][0] == 1.5


def test_timestamps_in_frames_and_workbooks(tmp_path):
    stamps = pd.to_datetime(["2024-02-28 18:00", "2024-03-01 00:00"])
    apart = {"Date": stamps.normalize(), "TIME": [datetime.time(18), datetime.time(0)]}
    for columns in ({"TIME": stamps}, apart):
        frame = pd.DataFrame({"ID": 1, "AMT": [5, 0]} | columns)
        frame.to_excel(tmp_path / "study.xlsx", index=False)
        for source in (frame, tmp_path / "study.xlsx"):
            assert ppc.read_events(source)["TIME"].tolist() == [0, 30]


def test_a_date_that_never_changes_leaves_elapsed_times_alone(read):
    events = read("ID,DATE,TIME,AMT | 1,3/1/21,2,5 | 1,3/1/21,48,0")
    assert events["TIME"].tolist() == [2, 48]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("ID,TIME,AMT,DUR | 1,0,5,-2", "DUR is -2 on line 2.*RATE to -2"),
        ("ID,TIME,AMT,RATE,DUR | 1,0,60,15,240", "DUR is 240.*not AMT / RATE"),
        ("ID,TIME,AMT,DUR | 1,0,5,12 | 1,1,0,12", "DUR is 12.*may be a bolus.*'TINF'"),
        ("ID,TIME,AMT,RATE,DUR | 1,0,5,0,2 | 1,1,5,-2,2", "DUR is 2 on line 2.*may be a bolus"),
        ("ID,TIME,AMT,DUR,TINF | 1,0,5,1,1", "durations TINF and DUR"),
        ("ID,TIME,AMT,Rate (mg/min) | 1,0,5,1", "looks like RATE"),
        ("ID,TIME,AMT,Rate_mg_per_h | 1,0,5,1", "looks like RATE"),
        ("ID,TIME,AMT,Infusion duration min | 1,0,5,30", "looks like TINF"),
        ("ID,TIME,AMT,NDOSES,II | 1,0,5,3,12", "II is 12.*given once"),
        ("ID,TIME,AMT,COMP | 1,0,5,2", "COMP is 2.*'COMP': 'CMT'"),
        ("ID,TIME,AMT,method | 1,0,5,add | 1,1,2,replace", "method is replace on line 3"),
        ("ID,TIME,AMT,C | 4,0,5,. | 4,1,5,C", "C is C on line 3.*IGNORED LINE"),
        ("ID,TIME,AMT | 1,8:75,5", "TIME is 8:75.*hh:mm"),
        ("ID,TIME,AMT | 1,22:00,5 | 1,6:00,0", "line 3.*DATE"),
        ("ID,TIME,AMT | 1,2021-03-01T08:00+01:00,5", "time zone"),
        ("ID,DAY,TIME,AMT | 1,1,8:00,5 | 1,2,9:00,0", "DAY is 2.*'DAY': 'DATE'"),
        ("ID,DATE,TIME,AMT | 1,13/1/21,8,5", "DATE is 13/1/21.*month/day/year.*DAT1"),
        ("ID,DATE,TIME,AMT | 1,1,8,5 | 1,.,9,0", "DATE is empty on line 3"),
        ("ID,DATE,TIME,AMT | 1,1,8,5 | 1,3/2/21,9,0", "line 3.*same way"),
        ("ID,Date,TIME,AMT | 1,3/1/21,8,5 | 1,3/2/21,9,0", "line 3.*day/month"),
        ("ID,DATE,TIME,AMT | 1,2/28,8,5 | 1,3/1,9,0", "depend on the year"),
        ("ID,DATE,TIME,AMT | 1,1,1,5 | 1,3,50,0", "count from the start"),
        ("ID,DAT2,TIME,AMT | 1,2021-03-01,0,5 | 1,2021-03-03,2,0", "count from the start"),
        ("ID,DATE,DAT1,TIME,AMT | 1,1,1,8,5", "DATE and DAT1"),
        ("ID,TIME,AMT | 7,0,5 | 7,4,0 | 8,0,5 | 7,6,5", "ID is 7 on line 5.*new subject"),
        ("ID,OCC,TIME,AMT | 1,1,0,5 | 1,1,4,0 | 1,2,0,5", "line 4.*OCC"),
        ("ID,TIME,AMT | 4,0,5 | @4,1,5", "ID is @4 on line 3.*comment='@'"),
        ("ID,TIME,AMT | P4,0,5 | CP4,1,5", "ID is CP4.*comment='C'"),
        ("NOTE,ID,TIME,AMT | .,4,0,5 | C,4,1,5", "NOTE is C.*comment='C'"),
        ("C,ID,TIME,AMT | 0,4,0,5 | 1,4,1,5", "C is 1 on line 3.*IGNORED LINE"),
        ("ID,TIME,AMT,Excl | 4,0,5,0 | 4,1,5,Y", "Excl is Y on line 3.*IGNORED LINE"),
        ("ID,TIME,AMT,ADM | 1,0,5,2", "ADM is 2.*'ADM': 'CMT'"),
        ("ID,TIME,AMT,CMT,ADM | 1,0,5,1,1 | 1,1,5,1,2", "ADM is 2.*its own CMT"),
        ("ID,TIME,AMT,ROUTE | 1,0,5,PO | 2,0,5,IV", "ROUTE is IV"),
        ("ID,TIME,AMT,CMT | 1,0,5,-1", "dose cannot switch"),
        ("ID,TIME,AMT,CMT | 1,0,0,-3", r"CMT is -3.*1 \(A\)"),
        ("ID,TIME,AMT,EVID | 1,0,5,6", "EVID is 6.*rxode2 that multiplies"),
        ("ID,TIME,AMT,EVID | 1,0,5,101", "EVID is 101"),
        ("ID,TIME,AMT,CONT | 1,0,5,1", "CONT is 1"),
        ("ID,TIME,AMT,XVID2 | 1,0,5,4", "XVID2 is 4"),
        ("ID,TIME,AMT,MRG_ | 1,0,5,1", "MRG_ is 1"),
        ("ID,TIME,AMT,REPL_ | 1,0,5,3", "REPL_ is 3"),
    ],
)
def test_what_is_in_doubt_is_refused_by_name(read, rows, message):
    with pytest.raises(ValueError, match=message):
        read(rows)


def test_covariates_that_only_begin_like_an_item(read):
    names = ["DURATION_OF_ILLNESS", "RATE_HEART", "METHOD", "C"]
    assert read(f"ID,TIME,AMT,{','.join(names)} | 1,0,5,3,60,ELISA,1").columns == names


def test_an_interval_may_be_dropped(read):
    assert read("ID,TIME,AMT,II | 1,0,5,12", columns={"II": "DROP"})["II"] == [0]


def test_rows_that_are_left_out(read):
    rows = "ID,TIME,AMT,Excl | 4,0,5,0 | C4,1,6,0 | 4,2,7,1 | 4,3,8,."
    options = {"comment": "C", "columns": {"Excl": "IGNORED LINE"}}
    assert read(rows, **options)["AMT"].tolist() == [5, 8]
    frame = pd.DataFrame([row.split(",") for row in rows.split(" | ")[1:]])
    events = ppc.read_events(frame, columns=["ID", "TIME", "AMT", "IGNORED LINE"], comment="C")
    assert (events.subjects, events["AMT"].tolist()) == ([4], [5, 8])


def test_kinds_of_administration_as_compartments(read):
    rows = "ID,TIME,AMT,Administration ID | 1,0,5,2 | 1,1,5,1"
    events = read(rows, ["central", "depot"], columns={"ADM": "CMT"})
    assert events["CMT"].tolist() == ["depot", "central"]


def test_observations_keep_their_compartment_and_their_flags(read):
    rows = (
        "ID,TIME,AMT,CMT,PCMT,MDV | 1,0,5,(default),2,1 | 1,1,0,2,0,0 | 1,2,0,9,0,0 | 1,3,0,2,0,1"
    )
    events = read(rows, ["depot", "central"])
    assert events["CMT"].tolist() == ["depot", "central", 9, "central"]
    assert (events["EVID"].tolist(), events.observations.tolist()) == ([1, 0, 0, 2], [1, 2])


def test_a_value_that_is_no_plain_observation_is_not_handed_out_as_one(read):
    censored = "ID,TIME,AMT,DV,CENS | 1,0,5,.,0 | 1,9,0,0.1,1"
    with pytest.raises(ValueError, match=r"CENS is 1 on line 3.*pm\.Censored"):
        read(censored)["DV"]
    assert read(censored, columns={"CENS": "BLQ"})["DV"][1] == 0.1
    with pytest.raises(ValueError, match=r"DV is 2\.5 on line 3.*own row"):
        _ = read("ID,TIME,AMT,DV | 1,0,5,0 | 1,12,5,2.5").observations


def excreted(t, y, p):
    return {"A": -p.k * y.A, "urine": p.k * y.A}


def test_a_compartment_that_is_off_stays_empty_until_it_is_on_again(read, model, agreed):
    rows = [
        "ID,TIME,EVID,AMT,CMT",
        *("1,0,1,10,1", "1,2,0,0,-2", "1,3,0,0,2", "1,4,2,0,urine", "1,6,0,0,2"),
        *("1,7,2,0,-urine", "1,8,1,5,2", "1,9,0,0,-2", "1,0,4,10,1", "1,1,0,0,-2"),
        *("2,0,1,10,1", "2,1,0,0,2"),
    ]
    events = read(" | ".join(rows), ["A", "urine"])
    params = {"k": pm.Data("k", 0.1)}
    solved = ppc.ODE("pk", excreted, initial={"A": 0, "urine": 0}, params=params, doses=events)

    def between(start, end):
        return 10 * (np.exp(-0.1 * start) - np.exp(-0.1 * end))

    first = [0, between(0, 2), 0, 0, between(4, 6), 0, 5, 5 + between(8, 9), 0, between(0, 1)]
    assert_allclose(agreed(solved["urine"]), [*first, 0, between(0, 1)], rtol=1e-5)


@pytest.mark.parametrize(
    ("dose", "options"), [("10,2,0,0", {}), ("10,0,2,3", {}), ("10,0,0,0", {"lag": {"A": 4.5}})]
)
def test_switching_off_during_a_dose_is_refused(read, model, base, dose, options):
    events = read(f"ID,TIME,EVID,CMT,AMT,RATE,ADDL,II | 1,0,1,1,{dose} | 1,4,2,-1,0,0,0,0")
    with pytest.raises(ValueError, match=r"line 3.*may still enter"):
        base(doses=events, **options)


def test_a_compartment_that_may_have_started_off_is_refused(read, model, base):
    events = read("ID,TIME,EVID,AMT,CMT | 1,0,0,0,1 | 1,2,2,0,1 | 1,4,0,0,-1")
    with pytest.raises(ValueError, match=r"line 3.*no row has switched off"):
        base(doses=events)


def covariate(read, cells, **options):
    rows = (f"1,{time},0,{cell}" for time, cell in enumerate(cells.split()))
    return read(" | ".join(["ID,TIME,AMT,X", *rows]), **options)


@pytest.mark.parametrize(
    ("cells", "empty", "expected"),
    [
        ("71 . 68 .", "previous", [71, 71, 68, 68]),
        ("0 . 1", None, [0, 0, 1]),
        ("1 . 0", "previous", [1, 1, 0]),
        (". 1 .", {"x": "zero"}, [0, 1, 0]),
    ],
)
def test_empty_covariate_cells(read, cells, empty, expected):
    assert covariate(read, cells, empty=empty).covariate("X").tolist() == expected


@pytest.mark.parametrize(
    ("cells", "empty", "message"),
    [
        (". 71", None, "X is empty on line 2.*no earlier value"),
        (". 71", "previous", "no earlier value"),
        ("1 . 1", None, "X is empty on line 3.*empty={'X': 'zero'} or"),
        ("37.5 . 50", None, "line 3.*NONMEM.*empty={'X': 'zero'} or"),
        ("0 37.5 .", None, "line 4.*0 or the value before"),
        ("1", "next", "'previous' or 'zero'"),
        ("1", {"Y": "zero"}, "names 'Y'"),
    ],
)
def test_empty_covariate_cells_in_doubt(read, cells, empty, message):
    with pytest.raises(ValueError, match=message):
        covariate(read, cells, empty=empty).covariate("X")


def test_a_weight_is_carried_forward_unless_it_is_coded(read):
    events = read("ID,TIME,AMT,Wt,AGE | 1,0,5,71,2 | 1,1,0,.,. | 2,0,5,68,1")
    assert events.covariate("WT").tolist() == [71, 71, 68]
    with pytest.raises(ValueError, match="AGE is empty on line 3"):
        events.covariate("AGE")


def test_a_baseline_is_the_first_rows_value(read):
    assert covariate(read, "1 . 0").baseline("X").tolist() == [1]
    with pytest.raises(ValueError, match="no earlier value"):
        covariate(read, ". 1").baseline("X")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("ID,TIME,AMT,L | 1,0,5,0.5 | 1,9,5,.", {"lag": {"A": "L"}}, "line 3.*0 or the value"),
        ("ID,TIME,AMT,ALAG1 | 1,0,5,0.5", {}, "'ALAG1'.*lag="),
        ("ID,TIME,AMT,ALAG1,ALAG2 | 1,0,5,1,2", {"lag": {"A": "ALAG1"}}, "'ALAG2'.*lag="),
        ("ID,TIME,AMT,F1 | 1,0,5,0.5", {}, "'F1'.*bioavailability="),
    ],
)
def test_columns_of_dose_options(read, model, base, rows, options, message):
    with pytest.raises(ValueError, match=message):
        base(doses=read(rows), **options)
