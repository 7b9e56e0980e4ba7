"""The splitting engine on plain functions of normals."""

import numpy as np
import pytest
from scipy import stats

from ppc_bio.revise.splitting import Event, effective_size, split
from ppc_bio.revise.splitting._densities import REPLICATES, Gaussian, Histograms, OneExtreme, Spread
from ppc_bio.revise.splitting._event import Particles

norm = stats.norm


def event(score, dimension):
    return Event(lambda z: (score(z), np.zeros(len(z))), np.zeros(dimension, bool), 1000)


def test_intervals_cover_and_are_no_wider_than_the_errors():
    rare = event(lambda z: 4.5 - z.sum(axis=1) / np.sqrt(3), 3)
    runs = [split(rare, np.random.default_rng(seed), points=1) for seed in range(40)]
    low, middle, high = np.array([(r.ci_low, r.probability, r.ci_high) for r in runs]).T
    assert ((low < norm.sf(4.5)) & (norm.sf(4.5) < high)).sum() >= 35
    assert np.mean(high - low) < 8 * middle.std()


def test_the_modes_of_one_score_keep_their_shares():
    rare = event(lambda z: np.minimum(4.8 - z[:, 0], z[:, 0] + 5), 4)
    found = split(rare, np.random.default_rng(1), points=4000)
    exact = norm.sf(4.8) + norm.sf(5)
    assert found.probability == pytest.approx(exact, rel=0.1)
    assert (found.points[:, 0] < 0).mean() == pytest.approx(norm.sf(5) / exact, abs=0.03)


def test_points_part_where_only_whole_redraws_move_them():
    found = split(event(lambda z: 5.5 - (z > 2).sum(axis=1), 20), np.random.default_rng(1))
    assert found.effective_points > 400
    assert (found.points > 2).mean(axis=0) == pytest.approx(0.3, abs=0.08)
    assert stats.kstest(found.points[found.points > 2], stats.truncnorm(2, 40).cdf).statistic < 0.04


@pytest.mark.parametrize("kind", [Gaussian, Histograms, Spread, OneExtreme])
def test_each_density_draws_what_its_ratio_says(kind):
    rng = np.random.default_rng(1)
    normals = rng.normal([0.7, 0], [1.3, 1], (4000, 2))
    examples = Particles(normals, normals, np.zeros(4000), np.arange(4000) % REPLICATES)
    density = kind(2) if kind is OneExtreme else kind.fitted(examples, np.zeros(2, bool))
    drawn = density.draw(rng, 200_000)
    weighted = np.exp(-density.log_ratio(drawn)) * (drawn[:, 0] > 2)
    assert weighted.mean() == pytest.approx(norm.sf(2), rel=0.03)


def test_copies_do_not_add_to_the_effective_size():
    rng, groups = np.random.default_rng(1), np.arange(2000) % 100
    values = rng.normal(size=(2000, 3))
    assert effective_size(values, groups) > 1400
    assert effective_size(values.repeat(5, axis=0), groups.repeat(5)) == pytest.approx(
        2000, rel=0.3
    )
