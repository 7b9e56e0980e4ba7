from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import ppc_bio as ppc


@pytest.fixture(scope="module")
def report():
    with pm.Model(
        coords={"gene": ["nan", "007", "é"], "day": [date(2020, 1, 1), date(2020, 1, 2)]}
    ) as model:
        rate = pm.Uniform("rate", -1, 3, dims="gene")
        pm.Normal("z", dims="day")
        pm.Poisson("count", rate, dims="gene", observed=[1, 2, 3])
    checks = [ppc.Plausible("count", upper=4, by="gene", tolerate=0.1, rationale="<b>")]
    return ppc.check(model, checks, draws=3000, random_seed=1, memory="100kB")


def test_a_saved_report_is_the_same_report(report, tmp_path):
    report.save(tmp_path / "report.nc")
    loaded = ppc.load(tmp_path / "report.nc")
    assert str(loaded) == str(report)
    for table in ("table", "summary", "failures", "variance"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(report, table))
    xr.testing.assert_identical(loaded["count"], report["count"])
    with xr.open_datatree(tmp_path / "report.nc") as tree:
        assert tree.attrs["format_version"] == 1
        assert tree["prior"]["gene"].values.tolist() == ["nan", "007", "é"]
    loaded.save(tmp_path / "report.nc")
    assert str(ppc.load(tmp_path / "report.nc")) == str(report)


def test_a_failed_save_leaves_the_old_file(report, tmp_path, monkeypatch):
    def half_written(tree, path, **options):
        path.write_text("half")
        raise OSError("disk full")

    (tmp_path / "report.nc").write_text("old")
    monkeypatch.setattr(xr.DataTree, "to_netcdf", half_written)
    with pytest.raises(OSError, match="disk full"):
        report.save(tmp_path / "report.nc")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("report.nc", "old")]


def test_other_files_are_refused_by_name(report, tmp_path):
    (tmp_path / "text.nc").write_text("not netCDF")
    xr.Dataset({"x": ("draw", np.zeros(2))}).to_netcdf(tmp_path / "draws.nc")
    newer = report.idata.copy()
    newer.attrs = newer.attrs | {"format_version": 99}
    xr.DataTree(xr.Dataset(attrs=newer.attrs)).to_netcdf(tmp_path / "newer.nc")
    for name, message in [
        ("text.nc", "not a complete netCDF"),
        ("draws.nc", "not a saved report"),
        ("newer.nc", "format version 99.*Upgrade"),
        ("absent.nc", "no file"),
    ]:
        with pytest.raises((ValueError, FileNotFoundError), match=message):
            ppc.load(tmp_path / name)


def test_a_report_in_format_1_opens_whole(tmp_path):
    report = ppc.load(Path(__file__).parent / "saved" / "format1.nc")
    assert report.table.violations.tolist() == [106, 1, 2, 4, 27]
    assert len(report.failures) == 91
    assert report["y"].shape == (1, 71, 3)
    assert report.summary.loc["edges.count", "draws"] == 200
    assert str(report.explain().rule) == "k > 0.90"
    report.to_html(tmp_path / "report.html")
    assert "bounded" in (tmp_path / "report.html").read_text("utf-8")
