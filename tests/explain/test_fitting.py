"""Known causes on plain arrays, among bystanders."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

DRAWS = 4000


def prior(seed=0):
    rng = np.random.default_rng(seed)
    return {
        **{name: rng.normal(size=DRAWS) for name in ("a", "b", "c")},
        **{name: rng.lognormal(size=DRAWS) for name in ("p", "q", "r")},
        **{name: rng.uniform(size=DRAWS) for name in ("u", "v")},
        **{name: rng.integers(2, size=DRAWS) for name in ("on", "off")},
        "n": rng.poisson(3, DRAWS),
        "kd": rng.uniform(0, 1e-11, DRAWS),
        "ph": rng.normal(7.4, 0.001, DRAWS),
    }


def blamed(ranking):
    return set(ranking.index[ranking.importance > 0])


@pytest.mark.parametrize(
    ("truth", "causes"),
    [
        ("a > 1.5", "a"),
        ("a > -1.5", "a"),
        ("kd > 8.0e-12", "kd"),
        ("ph > 7.401", "ph"),
        ("a < -1.5 or a > 2.0", "a"),
        ("n == 2", "n"),
        ("p * q > 6.0", "p q"),
        ("p / q > 6.0", "p q"),
        ("p * q / r > 9.0", "p q r"),
        ("a - b > 2.0", "a b"),
        ("p + q > 6.0", "p q"),
        ("a * b > 0.0", "a b"),
    ],
)
def test_the_true_rule_is_recovered_word_for_word(fit, truth, causes):
    draws = prior()
    ranking, rule = fit(draws, pd.DataFrame(draws).eval(truth).to_numpy())
    assert blamed(ranking) == set(causes.split())
    assert str(rule) == truth


@pytest.mark.parametrize(
    ("truth", "causes"),
    [
        (lambda d: (d.u > 0.5) ^ (d.v > 0.5), "u v"),
        (lambda d: d.on != d.off, "on off"),
        (lambda d: (d.on == 1) & (d.n > 4), "on n"),
        (lambda d: (d.a > 1) & (d.b < -0.5), "a b"),
        (lambda d: (d.a > 2) | (d.u < 0.1), "a u"),
        (lambda d: abs(np.log(d.p / d.q)) > 2, "p q"),
        (lambda d: d.p**2 / d.q > 9, "p q"),
        (lambda d: abs(d.a + 0.5 * d.b - 0.3 * d.c) > 2, "a b c"),
        (lambda d: d.a * d.b * d.c > 0.3, "a b c"),
    ],
)
def test_the_printed_rule_predicts_new_draws(fit, truth, causes):
    draws, fresh = prior(), prior(seed=1)
    ranking, rule = fit(draws, truth(SimpleNamespace(**draws)))
    assert blamed(ranking) == set(causes.split())
    meets = pd.DataFrame(fresh).eval(str(rule).replace("^", "**"))
    assert (meets == truth(SimpleNamespace(**fresh))).mean() > 0.985


def test_importance_is_the_sobol_index(fit):
    # With a and b each true in half of the draws, "a and b" has total 2/3 and first order 1/3.
    draws = prior()
    ranking, _ = fit(draws, (draws["a"] > 0) & (draws["b"] > 0))
    assert ranking.importance[:2].to_numpy() == pytest.approx(2 / 3, abs=0.07)
    assert ranking.alone[:2].to_numpy() == pytest.approx(1 / 3, abs=0.06)


def test_a_pair_that_matters_only_jointly_is_found_among_thousands(fit):
    values = np.random.default_rng(0).normal(size=(1000, 3000))
    ranking, _ = fit({"w": values}, values[:, 3] * values[:, 2700] > 0)
    assert blamed(ranking) == {"w[3]", "w[2700]"}
    assert set(ranking.role) == {"joint cause"}


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_correlated_bystander_gets_no_blame(fit, noise):
    a, b, c = np.random.default_rng(0).normal(size=(3, DRAWS))
    ranking, rule = fit({"echo": a + 0.3 * b, "a": a}, a + noise * c > 1.3)
    assert ranking.role.to_dict() == {"a": "cause", "echo": "bystander"}
    assert ranking.importance["echo"] == 0
    assert [condition.term for condition in rule.conditions] == ["a"]


@pytest.mark.parametrize("share", [0.01, 0.3])
@pytest.mark.parametrize("seed", range(4))
def test_chance_is_not_blamed_on_anyone(fit, seed, share):
    rng = np.random.default_rng(100 + seed)
    draws = prior(seed) | {"wide": rng.standard_t(3, size=(DRAWS, 300))}
    ranking, rule = fit(draws, rng.random(DRAWS) < share)
    assert not blamed(ranking)
    assert rule is None


def test_a_tangled_cause_is_ranked_but_gets_no_rule(fit):
    draws = prior()
    ranking, rule = fit(draws, np.sin(25 * draws["u"]) > 0.3)
    assert blamed(ranking) == {"u"}
    assert rule is None or len(rule.conditions) <= 4
    ranking, rule = fit(draws, np.sin(70 * draws["u"]) > 0.3)
    assert blamed(ranking) == {"u"}
    assert rule is None


def test_the_intervals_hold_the_true_precision_and_coverage(fit):
    joint = stats.multivariate_normal([0, 0], [[1, 1], [1, 1.09]])
    inside = []
    for seed in range(20):
        a, noise = np.random.default_rng(seed).normal(size=(2, 2000))
        _, rule = fit({"a": a}, a + 0.3 * noise > 1)
        (threshold,) = [condition.threshold for condition in rule.conditions]
        both = joint.cdf([-threshold, -1])
        for (low, high), truth in [
            (rule.precision_interval, both / stats.norm.sf(threshold)),
            (rule.coverage_interval, both / stats.norm.sf(1 / np.sqrt(1.09))),
        ]:
            inside.append(low <= truth <= high)
    assert np.mean(inside) >= 0.9


def test_one_column_of_a_matrix(fit):
    eta = np.random.default_rng(0).normal(size=(DRAWS, 100, 3))
    ranking, rule = fit({"eta": eta}, eta[:, :, 1].min(axis=1) < -3)
    assert ranking.when.to_dict() == {"eta": "min(eta[:, 1]) low"}
    assert str(rule) == "min(eta[:, 1]) < -3.0"


def test_constant_and_undefined_values_do_no_harm(fit):
    draws = prior()
    hit = draws["a"] > 1.5
    draws["constant"], draws["never"] = np.ones(DRAWS), np.full(DRAWS, np.nan)
    draws["consequence"] = np.where(hit, np.nan, draws["b"])
    draws["huge"] = np.where(draws["u"] > 0.9, np.inf, 10 ** (300 * draws["v"]))
    ranking, rule = fit(draws, hit)
    assert blamed(ranking) == {"a"}
    assert str(rule) == "a > 1.5"


def test_a_weak_symmetric_effect_gets_no_direction(fit):
    for seed in range(12):
        strong, weak = np.random.default_rng(seed).normal(size=(2, DRAWS))
        ranking, _ = fit({"strong": strong, "weak": weak}, np.abs(strong + 0.25 * weak) > 1.2)
        assert ranking["when"].get("weak") in ("", "either extreme")
