"""Saved reports are compressed without loss, and a small one is honest about what it holds."""

from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import ppc_bio as ppc
from ppc_bio.report import _abridging

CHECKS = [
    ppc.Plausible("conc", upper=9, by="subject", tolerate=0.05),
    ppc.Plausible("A", upper=135, label="rare"),
    ppc.Plausible("y", upper=25, tolerate=0.5),
]


@pytest.fixture(scope="module")
def model():
    with pm.Model(coords={"subject": list("abc"), "time": np.arange(25.0)}) as model:
        volume = pm.LogNormal("volume", 2.5, 0.3)
        solved = ppc.ODE(
            "pk",
            lambda t, y, p: ({"depot": -y.depot, "A": y.depot - p.k * y.A}, {"conc": y.A / p.V}),
            initial={"depot": 0, "A": 0},
            params={"k": pm.LogNormal("k", -1.2, 0.3, dims="subject"), "V": volume},
            doses=[ppc.Dose("depot", 100, every=8, count=3)],
            times=np.arange(25.0),
            dims="subject",
        )
        pm.Deterministic("is_high", solved["conc"] > 5, dims=("subject", "time"))
        noise = pm.Normal("noise", 1, 0.6)
        observed = np.ones((3, 25))
        pm.Normal("y", solved["conc"], noise, observed=observed, dims=("subject", "time"))
    return model


@pytest.fixture(scope="module")
def report(model):
    return ppc.check(model, CHECKS, draws=1501, random_seed=1)


@pytest.fixture(scope="module")
def saved(report, tmp_path_factory):
    report.save(path := tmp_path_factory.mktemp("saved") / "full.nc")
    return path


@pytest.fixture
def made_small(tmp_path, monkeypatch):
    for name in ("WHOLE", "FLAGGED", "PLOTTED", "EXTENDED", "MOST_FAILURE_BYTES"):
        monkeypatch.setattr(_abridging, name, getattr(_abridging, name) // 10)

    def made_small(report):
        report.save(tmp_path / "small.nc", small=True)
        assert (tmp_path / "small.nc").stat().st_size < 1_200_000
        return ppc.load(tmp_path / "small.nc")

    return made_small


def test_every_bit_comes_back_from_a_file_under_half_the_size(report, saved):
    loaded = ppc.load(saved).idata
    assert len(report.failures)
    for name, group in report.idata.children.items():
        xr.testing.assert_equal(loaded[name].to_dataset(), group.to_dataset())
        for key, array in group.data_vars.items():
            if array.dtype.kind in "biuf":
                assert loaded[name][key].values.tobytes() == array.values.tobytes()
    assert saved.stat().st_size < report.idata["records"].nbytes / 2


def test_other_readers_get_the_draws_and_a_check_of_them_gets_the_extremes(report, saved):
    with xr.open_datatree(saved, engine="h5netcdf") as tree:
        for name in ("conc", "is_high", "volume"):
            xr.testing.assert_equal(tree["prior"][name], report.idata["prior"][name])
        pd.testing.assert_frame_equal(ppc.check(tree, CHECKS).table, report.table)
        first = (ppc.check(x.isel(draw=slice(300)), CHECKS) for x in (tree, report.idata))
        pd.testing.assert_frame_equal(*(each.table for each in first))
        tree["prior"]["A"] = tree["prior"]["A"] * 2
        with pytest.raises(ValueError, match="cut or changed"):
            ppc.check(tree, CHECKS)


def test_a_small_file_has_the_same_counts_and_says_what_it_holds(report, made_small):
    small = made_small(report)
    for table in ("table", "over_time", "variance"):
        pd.testing.assert_frame_equal(getattr(small, table), getattr(report, table))
    assert str(small).startswith(str(report))
    whole, some = small.idata["prior"].sizes["draw"], small["conc"].sizes["draw"]
    assert whole < some < small["volume"].sizes["draw"] == 1501
    note = " ".join(str(small).removeprefix(str(report)).split())
    assert f"the first {whole} draws whole; {some} of conc" in note
    xr.testing.assert_equal(small["conc"], report["conc"].isel(draw=slice(some)))
    assert small.summary.loc["conc[a, 1]", "draws"] == some
    assert f"first {some} draws" in small.plot("conc", backend="none").viz.attrs["caption"]
    assert small.vpc()["draws"].max() == some
    assert str(made_small(small)) == str(small)


def test_a_small_file_finds_the_same_causes(report, made_small):
    small = made_small(report)
    for row in (0, "rare", "failures"):
        ours, theirs = small.explain(row), report.explain(row)
        assert ours.ranking.index[0] == theirs.ranking.index[0]
        assert "small copy" in str(ours)
    pd.testing.assert_frame_equal(small.explain(0).ranking, report.explain(0).ranking)
    assert "is known from only" in " ".join(str(small.explain(0)).split())
    assert "is known from only" not in " ".join(str(report.explain(0)).split())


def test_a_small_posterior_keeps_its_chains(model, report, made_small, tmp_path):
    draws = report.idata["prior"].to_dataset().isel(chain=0, draw=slice(1500))
    fitted = {name: (draws[name].dims, draws[name].values) for name in ("volume", "k", "noise")}
    chains = {
        name: (("chain", *dims), abs(values).reshape(4, 375, *values.shape[1:]))
        for name, (dims, values) in fitted.items()
    }
    tree = xr.DataTree.from_dict({"posterior": xr.Dataset(chains, {"subject": list("abc")})})
    full = ppc.check(tree, CHECKS, model=model, random_seed=1)
    small = made_small(full)
    pd.testing.assert_frame_equal(small.table, full.table)
    kept = small["conc"].sizes["draw"]
    xr.testing.assert_equal(small["conc"], full["conc"].isel(draw=slice(kept)))
    assert small.explain(0).ranking.index[0] == "volume"
    small.to_html(tmp_path / "page.html")
    assert "small copy" in (tmp_path / "page.html").read_text("utf-8")


def test_a_report_that_is_small_already_is_kept_whole(tmp_path):
    with pm.Model() as model:
        pm.Normal("x")
    (report := ppc.check(model)).save(tmp_path / "small.nc", small=True)
    assert str(ppc.load(tmp_path / "small.nc")) == str(report)


def test_a_comparison_says_where_it_has_fewer_draws(made_small):
    with pm.Model() as model:
        pm.Normal("x")
    report = ppc.check(model, draws=200_000, random_seed=1)
    text = str(ppc.compare({"full": report, "small": made_small(report)}))
    assert text.count("in the first") == text.count("in the first 10,000 draws") == 1


def test_a_stored_small_file_still_opens_with_its_extremes():
    report = ppc.load(Path(__file__).parent / "saved" / "small5.nc")
    assert report.table.violations.item() == 81
    assert str(report.explain().rule).startswith("k < 0.2")
    high = report.idata["records"]["pk@high"].sel({"pk@channel": "A"})
    k = report["k"].isel(draw=slice(high.sizes["draw"]))
    np.testing.assert_allclose(high.max("time"), 100 * k ** (k / (1 - k)), rtol=1e-5)


def normal_report(**options):
    with pm.Model() as model:
        pm.Normal("x")
    return ppc.check(model, ppc.Plausible("x", upper=4), **options)


def test_a_small_file_is_not_checked_again(made_small, tmp_path):
    small = made_small(normal_report(draws=200_000, random_seed=1))
    for source in (small, small.idata, tmp_path / "small.nc"):
        with pytest.raises(ValueError, match="only 10,000 of its 200,000 draws"):
            ppc.check(source, ppc.Plausible("x", upper=4))


def test_a_check_of_the_kept_draws_says_what_failed_on_all(tmp_path):
    report, checks = normal_report(draws=200_000, random_seed=1, memory="20kB"), []
    for _ in range(2):
        report = ppc.check(report, checks)
        report.save(tmp_path / "again.nc")
        text = " ".join(str(ppc.load(tmp_path / "again.nc")).split())
        assert "of the 200,000 draws of an earlier run" in text
        assert "these checks failed: 'x <= 4'" in text
    assert "earlier run" not in str(ppc.check(normal_report(), checks))


@pytest.mark.parametrize("sealed", [True, False])
def test_a_file_is_read_anew_while_another_reader_has_the_one_it_replaced(tmp_path, sealed):
    path, new = tmp_path / "report.nc", tmp_path / "new.nc"
    normal_report(random_seed=1).save(path)
    report = normal_report(draws=5000, random_seed=2)
    report.save(new) if sealed else report.idata.to_netcdf(new, engine="h5netcdf")
    with xr.open_datatree(path, engine="h5netcdf"):
        new.replace(path)
        loaded = ppc.load(path)
    pd.testing.assert_frame_equal(loaded.table, report.table)
    xr.testing.assert_equal(loaded["x"], report["x"])


@pytest.mark.parametrize(
    "packing",
    [
        {"zlib": True, "_FillValue": -9999.0},
        {"zlib": True, "dtype": "int16", "scale_factor": 0.5, "_FillValue": -9999},
        {"compression": "lzf"},
    ],
)
def test_data_from_a_packed_file_are_saved_as_they_were_read(tmp_path, packing):
    data = xr.Dataset({"y": ("row", [1.5, np.nan, 3])})
    draws = xr.Dataset({"y": (("chain", "draw", "row"), np.ones((1, 10, 3)))})
    xr.DataTree.from_dict({"prior_predictive": draws, "observed_data": data}).to_netcdf(
        tmp_path / "draws.nc",
        engine="h5netcdf",
        encoding={"/observed_data": {"y": packing | {"shuffle": True}}},
    )
    ppc.check(tmp_path / "draws.nc").save(tmp_path / "report.nc")
    loaded = ppc.load(tmp_path / "report.nc").idata["observed_data"]
    np.testing.assert_array_equal(loaded["y"], data["y"])
