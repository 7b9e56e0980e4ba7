"""The draws that violate on each side. tests/run/test_margins.py holds them to the margins."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import ppc_bio as ppc

SAVED = Path(__file__).parent / "report" / "saved"


def on(values, *checks, **options):
    values = np.asarray(values, float)
    prior = xr.Dataset({"x": (("chain", "draw", "gene")[: 1 + values.ndim], values[None])})
    return ppc.check(xr.DataTree.from_dict({"prior": prior}), checks, **options)


def sides(report):
    return report.table[["violations", "below", "above"]].values.tolist()


@pytest.mark.parametrize("bound", [0.5, 3], ids=["most violate", "few violate"])
def test_sides_cover_the_draws_that_are_not_kept(bound):
    x = np.random.default_rng(1).normal(size=20_000)
    checks = [ppc.Plausible("x", -bound, bound), ppc.Plausible("x", -bound)]
    report = on(x, *checks, ppc.Plausible("x", upper=bound), memory="2kB")
    below, above = np.sum(x < -bound), np.sum(x > bound)
    assert sides(report) == [[below + above, below, above], [below, below, 0], [above, 0, above]]
    assert f"Of the violations, {below:,} go below {-bound} and {above:,} above {bound}." in str(
        report
    )


def test_a_draw_can_violate_on_both_sides_or_on_neither_alone():
    x = [[-2, 2, 0], [-2, -2, 0], [2, np.nan, 0], [0, np.nan, 0]]
    report = on(x, ppc.Plausible("x", -1, 1), ppc.Plausible("x", -1, 1, allow={"gene": 0.4}))
    assert sides(report) == [[3, 2, 2], [2, 1, 0]]
    assert "2 go below -1 and 2 above 1 (1 do both)" in str(report)
    assert "Taking each bound alone, 1 violate below -1 and 0 above 1" in str(report)


def test_a_comparison_has_the_sides():
    check = ppc.Plausible("x", 0, 1)
    comparison = ppc.compare({"low": on([-1, -1, 0], check), "high": on([0, 0, 2], check)})
    assert sides(comparison) == [[2, 2, 0], [1, 0, 1]]
    assert "66.7% below, 0% above" in str(comparison)


def test_earlier_formats_know_the_sides_of_one_sided_checks_only():
    assert sides(ppc.load(SAVED / "format3.nc")) == [[4, 0, 4], [2, 2, 0], [9, 9, 0]]
    report = ppc.load(SAVED / "format1.nc")
    two_sided = [None not in (r.check.lower, r.check.upper) for r in report._results.rows]
    assert any(two_sided)
    assert report.table.below.isna().tolist() == report.table.above.isna().tolist() == two_sided


def test_format_4_keeps_sides_quantiles_and_the_widened_intervals():
    report = ppc.load(SAVED / "format4.nc")
    x, row = report["x"].values, report.table.iloc[0]
    assert (row.below, row.above) == (np.sum(x < -1), np.sum(x > 2))
    assert "So the median is below 0.5" in str(report)
    assert row.ci_high - row.ci_low > 2 * 2.2 * row.mcse
