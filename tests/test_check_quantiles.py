"""Ranges for a quantile across draws."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import ppc_bio as ppc


def on(checks, **variables):
    data = {
        name: (("chain", "draw", "gene")[: 1 + np.ndim(x)], np.asarray(x)[None])
        for name, x in variables.items()
    }
    return ppc.check(xr.DataTree.from_dict({"prior": xr.Dataset(data)}), checks)


NORMAL = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)


def flat(report):
    return " ".join(str(report).split())


def test_each_bound_is_an_ordinary_one_sided_row():
    stated = on([ppc.Plausible("x", 1, 2, quantile=0.95)], x=NORMAL)
    by_hand = [ppc.Plausible("x", 1, tolerate=0.95), ppc.Plausible("x", upper=2, tolerate=0.05)]
    assert stated.table.index.tolist() == ["95% quantile of x >= 1", "95% quantile of x <= 2"]
    assert stated.table.values.tolist() == on(by_hand, x=NORMAL).table.values.tolist()
    assert [check.tolerate for check in stated._results.checks] == [0.95, 0.05]
    assert stated.ok


@pytest.mark.parametrize(
    ("scale", "verdicts", "words"),
    [
        (1, ["pass"] * 4, "4 pass"),
        (
            0.5,
            ["pass", "fail", "fail", "pass"],
            "95% quantile is below 1.4: the distribution is too narrow",
        ),
        (
            2,
            ["fail", "pass", "pass", "fail"],
            "95% quantile is above 1.9: the distribution is too wide",
        ),
    ],
)
def test_a_prior_can_be_too_narrow_or_too_wide(scale, verdicts, words):
    checks = [
        ppc.Plausible("x", -1.9, -1.4, quantile=0.05),
        ppc.Plausible("x", 1.4, 1.9, quantile=0.95),
    ]
    report = on(checks, x=scale * NORMAL)
    assert report.table.verdict.tolist() == verdicts
    assert words in flat(report)
    shifted = flat(on(checks, x=NORMAL - 1))
    assert "So the 95% quantile is below 1.4." in shifted
    assert "distribution is too" not in shifted


def test_ties_at_a_bound_are_inside():
    counts = stats.poisson.ppf(stats.norm.cdf(NORMAL), 3).astype(int)
    checks = [ppc.Plausible("n", k, k, quantile=0.5) for k in (2, 3, 4)]
    verdicts = on(checks, n=counts).table.verdict.tolist()
    assert verdicts == ["pass", "fail", "pass", "pass", "fail", "pass"]


def test_failed_draws_could_lie_on_either_side():
    x = np.where(np.arange(4000) % 4, NORMAL, np.nan)
    table = on([ppc.Plausible("x", -0.1, 0.1, quantile=0.5)], x=x).table
    assert table.verdict.tolist() == ["undecided"] * 2
    assert table.unknown.tolist() == [1000] * 2


def test_a_function_is_evaluated_and_kept_once(tmp_path):
    sizes = []

    def twice(d):
        sizes.append(d.sizes["draw"])
        return 2 * d.x

    checks = [ppc.Plausible(twice, -1, 1, quantile=q) for q in (0.4, 0.9)]
    on(checks, x=NORMAL).save(tmp_path / "report.nc")
    assert sizes.count(4000) == 1
    report = ppc.load(tmp_path / "report.nc")
    assert list(report) == ["x", "twice"]
    assert "90% quantile of twice <= 1" in report.explain(checks[1]).title


def test_rows_are_found_by_the_label_of_their_range():
    check = ppc.Plausible("x", -1, 1, quantile=0.5, by="gene", label="typical")
    report = on([check], x=NORMAL[:, None] + [0, 2])
    assert report.table.verdict.to_dict() == {
        "typical (lower bound) [gene=0]": "pass",
        "typical (lower bound) [gene=1]": "pass",
        "typical (upper bound) [gene=0]": "pass",
        "typical (upper bound) [gene=1]": "fail",
    }
    assert "typical (upper bound) [gene=1]" in report.explain(check).title
    assert report["typical"].shape == (1, 4000, 2)
    assert "Plausible: median of x <= 1." in str(report)
    assert report.plot("typical", backend="none").viz["plot"].size == 2
    both = ppc.compare({"a": report, "b": report})
    assert both.plot("typical", kind="checks", backend="none").viz["plot"].size == 4


def test_a_trajectory_needs_an_instant_or_a_summary():
    with pm.Model() as model:
        params = {"k": pm.Uniform("k", 0, 2)}
        ppc.ODE(
            "decay",
            lambda t, y, p: {"A": -p.k * y.A},
            initial={"A": 1},
            params=params,
            times=[1, 2],
        )
    for where in (None, {"time": slice(0, 1)}, {"time": slice(1.2, 1.4)}):
        with pytest.raises(ValueError, match=r"several, along 'time'.*'A\.max'"):
            ppc.check(model, [ppc.Plausible("A", 0.3, quantile=0.5, where=where)])
    checks = [
        ppc.Plausible("A", 0.3, 0.4, quantile=0.5, where={"time": 1}),
        ppc.Plausible("A", 0.3, quantile=0.5, by="time"),
        ppc.Plausible("A.final", 0.1, 0.2, quantile=0.5),
    ]
    table = ppc.check(model, checks, random_seed=1).table
    assert table.verdict.tolist() == ["pass", "pass", "pass", "fail", "pass", "pass"]
    assert table.probability.iloc[0] == pytest.approx(1 + np.log(0.3) / 2, abs=0.03)


def test_several_values_in_a_row_are_refused():
    with pytest.raises(ValueError, match=r"several, along 'gene'.*by=.*where="):
        on([ppc.Plausible("x", 0, quantile=0.5)], x=np.zeros((5, 2)))
    picked = ppc.Plausible("x", 0, quantile=0.5, where={"gene": 1})
    assert on([picked], x=np.zeros((50, 2))).ok


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(({"quantile": q}, "lowest or highest") for q in (0, 1, 1e-30)),
        *(({"quantile": q}, "not a share") for q in (50, np.nan, [0.05, 0.95])),
        ({"quantile": 0.5, "tolerate": 0.1}, "Keep one"),
        ({"quantile": 0.5, "allow": {"gene": 0.1}}, "across draws"),
    ],
)
def test_what_makes_no_quantile_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        ppc.Plausible("x", 0, 1, **arguments)
