"""The record of a run: data decide, and every earlier format opens."""

import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import ppc_bio as ppc
from ppc_bio.run.record import FORMAT_VERSION, RUN_ATTRIBUTE

SAVED = Path(__file__).parents[1] / "report" / "saved"


def unknown_beside_a_failure(tree):
    """A draw that failed elsewhere can pass only if the draws were audited."""
    return ppc.check(tree, [ppc.Plausible("k", lower=-1)]).table.unknown.item()


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_opens_and_saves_again_as_the_same_report(version, tmp_path):
    with xr.open_datatree(path := SAVED / f"format{version}.nc", engine="h5netcdf") as tree:
        assert tree.attrs["format_version"] == version
        stored = json.loads(tree.attrs[RUN_ATTRIBUTE])
    report = ppc.load(path)
    text = " ".join(repr(report).split())
    assert f"{stored['draws']:,} draws" in text
    assert [
        line for line in stored.get("findings", []) + stored.get("notes", []) if line not in text
    ] == []
    report.save(tmp_path / "again.nc")
    assert repr(ppc.load(tmp_path / "again.nc")) == repr(report)


def test_format_1_keeps_its_audit_status():
    with xr.open_datatree(SAVED / "format1.nc", engine="h5netcdf") as tree:
        assert unknown_beside_a_failure(tree.load()) == 0
        run = json.loads(tree.attrs[RUN_ATTRIBUTE])
        run["notes"].append("These draws were made elsewhere, so the report could not audit how")
        tree.attrs[RUN_ATTRIBUTE] = json.dumps(run)
        assert unknown_beside_a_failure(tree) > 0


def test_the_record_of_unaudited_draws_holds_no_sentence():
    values = {"k": (("chain", "draw"), [[1.0, 2.0]]), "y": (("chain", "draw"), [[0, np.nan]])}
    report = ppc.check(xr.DataTree.from_dict({"prior": xr.Dataset(values)}))
    assert "could not audit" in repr(report)
    assert "could not audit" not in report.idata.attrs[RUN_ATTRIBUTE]
    assert unknown_beside_a_failure(report.idata) == 1


def test_format_1_keeps_a_variance_unsteady(tmp_path):
    with xr.open_datatree(SAVED / "format1.nc", engine="h5netcdf") as tree:
        run = json.loads(tree.load().attrs[RUN_ATTRIBUTE])
    run["variance"] = {"y": {"prior": 40.0, "noise": 4.0, "draws": 200, "steady": False}}
    tree.attrs[RUN_ATTRIBUTE] = json.dumps(run)
    tree.to_netcdf(tmp_path / "report.nc", engine="h5netcdf")
    report = ppc.load(tmp_path / "report.nc")
    assert report.variance.loc["y", ["prior", "steady"]].tolist() == [40, False]
    assert "The variance of y has no reliable split" in repr(report)
