"""Margins against plain loops and closed forms, and against the counts."""

from functools import partial

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import ppc_bio as ppc
from ppc_bio.blocks import Draws
from ppc_bio.run import _sources
from ppc_bio.run._prepared import PreparedChecks
from ppc_bio.run._stored import StoredDraws
from ppc_bio.sampling import Sampler


def in_batch(prepared, batch):
    draws = Draws(prepared.check_set.schema, batch)
    return [prepared.check_set.margins(draws, check) for check in prepared.check_set.checks]


def of_values(values, dims, check):
    prior = xr.Dataset({"x": (("chain", "draw", *dims), np.asarray(values, float)[None])})
    made_here = xr.Dataset(attrs={"ppc_bio_sampling": '{"seed": 1}'})
    tree = xr.DataTree.from_dict({"/": made_here, "prior": prior})
    source = _sources.from_stored(StoredDraws(tree))
    (margins,) = in_batch(
        PreparedChecks.of_source(source, [check], None, 1), source.batch(0, source.size)
    )
    assert_counts_agree([margins], ppc.check(tree, [check]))
    return margins


def of_model(model, checks, draws=200):
    source_of = partial(_sources.from_model, sampler_for=Sampler, draws=draws, seed=1)
    prepared = PreparedChecks.of_model(model, source_of, checks, None, 1)
    batch = prepared.source.batch(0, draws)
    margins = in_batch(prepared, batch)
    assert_counts_agree(margins, ppc.check(model, checks, draws=draws, random_seed=1))
    return batch.values, margins


def assert_counts_agree(margins, report):
    overall = np.hstack([each.overall for each in margins])
    assert_array_equal((overall < 0).sum(axis=0), report.table.violations)
    assert_array_equal(np.isnan(overall).sum(axis=0), report.table.unknown)
    for side, column in (("lower", "below"), ("upper", "above")):
        own = np.hstack([getattr(each, side) for each in margins])
        assert_array_equal((own < 0).sum(axis=0), report.table[column])


def test_a_margin_is_the_distance_to_each_bound():
    values = [0, 0.25, -1e-320, 3, np.inf, np.nan]
    lower, upper, overall = of_values(values, [], ppc.Plausible("x", 0, 1))
    assert_allclose(lower[:, 0], [0, 0.25, 0, 3, np.inf, np.nan], atol=1e-300)
    assert_allclose(upper[:, 0], [1, 0.75, 1, -2, -np.inf, np.nan])
    assert_allclose(overall, np.minimum(lower, upper))
    assert overall[2, 0] < 0 <= overall[0, 0]


def test_a_missing_bound_is_infinitely_far():
    lower, upper, overall = of_values([0, 2], [], ppc.Plausible("x", upper=1))
    assert np.isposinf(lower).all()
    assert upper[:, 0].tolist() == overall[:, 0].tolist() == [1, -1]


def test_two_sides_can_use_up_an_allowance_together():
    check = ppc.Plausible("x", -1, 1, allow={"subject": 0.25})
    lower, upper, overall = of_values([[-3, 0, 0.5, 2]], ["subject"], check)
    assert (lower.item(), upper.item(), overall.item()) == (1, 0.5, -1)


@given(
    values=arrays(float, (6, 2, 5, 3), elements=st.sampled_from([-2, -1, 0, 0.5, 1, 3, np.nan])),
    share=st.sampled_from([0, 0.19, 0.2, 0.4, 1]),
    start=st.sampled_from([0, 1, 2]),
)
def test_by_where_and_allow_agree_with_loops(values, share, start):
    options = {"by": "arm", "where": {"time": slice(start, None)}, "allow": {"subject": share}}
    found = of_values(values, ["arm", "subject", "time"], ppc.Plausible("x", -1, 1, **options))

    def margin(subjects, failed):
        distances = np.nan_to_num(1 - np.abs(subjects), nan=failed).min(axis=1)
        return [*sorted(distances), np.inf][int(share * 5)]

    for draw, arm in np.ndindex(6, 2):
        least, most = (margin(values[draw, arm, :, start:], end) for end in (-99, 99))
        own = found.overall[draw, arm]
        if least < 0 <= most:
            assert np.isnan(own)
        else:
            assert own == (most if most < 0 else least)


def test_a_trajectory_has_its_margin_between_outputs():
    def oral(t, y, p):
        return {"gut": -p.k * y.gut, "central": p.k * (y.gut - y.central)}

    with pm.Model() as model:
        initial = {"gut": pm.Uniform("dose", 50, 150), "central": 0}
        pk = ppc.ODE("pk", oral, initial=initial, params={"k": 0.5}, times=[0, 12, 24])
        pm.Deterministic("conc", pk["central"] / 10, dims="time")
    checks = [
        ppc.Plausible("central", upper=40),
        ppc.Plausible("conc", 0.5, 3, where={"time": slice(4, 8)}),
    ]
    values, (peak, window) = of_model(model, checks)
    dose = values["dose"][:, None]
    assert_allclose(peak.overall, 40 - dose / np.e, atol=1e-3)
    assert_allclose(window.upper, 3 - dose * 0.2 * np.exp(-2), atol=1e-4)
    assert_allclose(window.lower, dose * 0.4 * np.exp(-4) - 0.5, atol=1e-4)


def test_a_failure_that_a_function_skips_has_no_margin():
    with pm.Model(coords={"gene": range(2)}) as model:
        pm.Normal("y", 0, pm.Normal("sd", 1, 1, dims="gene"), dims="gene")
    values, (margins,) = of_model(model, [ppc.Plausible(lambda d: d.y.max("gene"), upper=1)])
    highest, failed = np.fmax.reduce(values["y"], axis=1), np.isnan(values["y"]).any(axis=1)
    assert 0 < (failed & (highest > 1)).sum() < failed.sum()
    expected = np.where(failed & ~(highest > 1), np.nan, 1 - highest)
    assert_allclose(margins.overall[:, 0], expected)


@pytest.mark.parametrize(("lower", "upper"), [(None, 6), (3, None), (2, 9)])
def test_a_count_between_bounds_has_the_margin_that_is_certain(lower, upper):
    names = [f"g{i}" for i in range(12)]
    ring = ppc.Network(pd.DataFrame({"source": names, "target": np.roll(names, 1)}))
    with pm.Model() as model:
        ppc.MRF("on", ring, logit_p=-2, coupling=2, max_sweeps=2)
    values, (margins,) = of_model(model, [ppc.Plausible("on.count", lower, upper)])
    least, most = (values[f"on@{chain}"].sum(axis=1) for chain in ("lower", "upper"))
    lower, upper = ppc.Plausible("on", lower, upper).limits
    inside, outside = (
        np.minimum(least - lower, upper - most),
        np.minimum(most - lower, upper - least),
    )
    assert ((least < most) & (inside >= 0)).any()
    expected = np.where(outside < 0, outside, np.where(inside >= 0, inside, np.nan))
    assert_array_equal(margins.overall[:, 0], expected)
