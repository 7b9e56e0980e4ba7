"""The weights, the picking and the search for a conflict, on arrays."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import xlogy

from ppc_bio.revise.restriction._assessor import Pool
from ppc_bio.revise.restriction._conflict import smallest_conflict
from ppc_bio.revise.restriction._matching import Matched
from ppc_bio.revise.restriction._picking import pick
from ppc_bio.revise.restriction._weights import Reweighting, least_reweighting


@pytest.mark.parametrize("seed", range(5))
def test_the_weights_solve_the_primal_problem(seed):
    rng = np.random.default_rng(seed)
    violated, tolerate = rng.random((30, 3)) < 0.5, rng.uniform(0.2, 0.6, 3)
    primal = minimize(
        lambda w: xlogy(w, w).sum(),
        np.full(30, 1 / 30),
        bounds=[(1e-9, 1)] * 30,
        constraints=[
            {"type": "eq", "fun": lambda w: w.sum() - 1},
            {"type": "ineq", "fun": lambda w: tolerate - w @ violated},
        ],
        tol=1e-12,
    )
    assert least_reweighting(violated, tolerate).weights == pytest.approx(primal.x, abs=1e-4)


def test_no_weights_meet_opposed_targets():
    violated = np.array([[True, False], [False, True]])
    assert least_reweighting(violated, np.array([0.4, 0.5])) is None
    assert least_reweighting(violated, np.array([0.3, 0.7])).weights == pytest.approx(
        [0.3, 0.7], abs=1e-5
    )


@pytest.mark.parametrize(("rows", "draws"), [(1, 1), (3, 29), (8, 1000), (60, 1000)])
def test_picked_draws_meet_every_target(rows, draws):
    rng = np.random.default_rng(rows)
    violated, tolerate = rng.random((4000, rows)) < 0.33, np.full(rows, 0.29)
    picks = pick(least_reweighting(violated, tolerate), violated, tolerate, draws, rng)
    assert len(np.unique(picks)) > 0.95 * len(picks) == 0.95 * draws
    assert (violated[picks].mean(axis=0) <= 0.29).all()
    # Chance would leave 0.006 to spare in 1,000 draws.
    assert violated[picks].mean() > 0.29 - 4 / draws


def test_the_effective_size_allows_for_its_own_error():
    normals, none = np.random.default_rng(0).standard_normal((1000, 3)), np.zeros((1000, 0))
    # Replicates with equal means show no correlation, but there are only five of them.
    normals = np.concatenate([normals[:500], -normals[:500]])
    pool = Pool(normals, np.arange(1000) % 5, none, np.zeros(1000))
    found = Matched(pool, np.arange(1000), np.arange(0), [])
    assert found.effective_draws(independent=True) == 1000
    assert found.effective_draws(independent=False) == pytest.approx(
        1000 * (1.96 / 2.7764) ** 2, abs=1
    )


def test_draws_are_picked_in_proportion_to_their_weights():
    rng, weights = np.random.default_rng(0), np.arange(1, 41) / 820
    none = np.zeros((40, 0), bool)
    given = Reweighting(weights, np.zeros(0)), none, np.zeros(0)
    picks = np.concatenate([pick(*given, 30, rng) for _ in range(1000)])
    assert np.bincount(picks) / 1000 == pytest.approx(30 * weights, abs=0.06)


@pytest.mark.parametrize("conflict", [{0}, {9}, {0, 1}, {2, 7}, {1, 4, 9}])
def test_the_smallest_conflict(conflict):
    found = smallest_conflict(np.arange(10), lambda rows: not conflict <= set(rows))
    assert set(found) == conflict
