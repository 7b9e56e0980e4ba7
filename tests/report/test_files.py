import gc
import zlib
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
        assert tree.attrs["format_version"] == 5
        assert tree["prior"]["gene"].values.tolist() == ["nan", "007", "é"]
    loaded.save(tmp_path / "report.nc")
    assert str(ppc.load(tmp_path / "report.nc")) == str(report)


@pytest.mark.parametrize("method", ["save", "to_html"])
def test_a_full_disk_leaves_the_old_file(method, report, tmp_path, monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr("ppc_bio.report._pages.render", lambda *_, **__: "page" * 5000)
    (path := tmp_path / "report").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*report'"):
            getattr(report, method)(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    gc.collect()
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("report", "old")]


# h5netcdf trips over itself when it discards a file that it could not open.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_damage_anywhere_is_refused(report, tmp_path):
    report.save(path := tmp_path / "report.nc")
    whole = path.read_bytes()
    places = [*np.linspace(0, len(whole) - 30, 150, dtype=int), *range(-24, 0, 5)]
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at:][1:] for at in places]
    cut = [whole[:length] for length in (0, 5, 4096, len(whole) // 2, -23, -22, -1)]
    zeroed = [whole[:-length] + bytes(length) for length in (30, 512, 4096)]
    for content in [*flipped, *cut, *zeroed, whole + b"\n"]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"report\.nc' (was damaged|is not a complete)"):
            ppc.load(path)


def test_a_stored_seal_is_still_understood(tmp_path):
    whole = (Path(__file__).parent / "saved" / "format1.nc").read_bytes()
    (path := tmp_path / "report.nc").write_bytes(whole + b"ppc_bio crc32 %08x" % zlib.crc32(whole))
    assert len(ppc.load(path).failures) == 91
    path.write_bytes(whole + b"ppc_bio crc32 00000000")
    with pytest.raises(ValueError, match="damaged"):
        ppc.load(path)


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
