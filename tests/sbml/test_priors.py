"""Priors against SciPy's distributions and the petab library's."""

import numpy as np
import pymc as pm
import pytest
from petab.v1.priors import Prior
from scipy import stats

import ppc_bio as ppc

VERSION_1 = [
    ("log10", "", (-2, 3)),
    ("log", "", (np.log(0.01), np.log(1000))),
    ("lin", "", (0.01, 1000)),
    ("log10", "uniform", (-5, 20)),
    ("log10", "parameterScaleUniform", (-1, 7)),
    ("log10", "normal", (1, 2)),
    ("lin", "laplace", (1, 2)),
    ("log10", "logNormal", (1, 3)),
    ("log10", "logLaplace", (1, 3)),
    ("log10", "parameterScaleNormal", (1, 2)),
    ("log", "parameterScaleNormal", (1, 2)),
    ("lin", "parameterScaleNormal", (1, 2)),
    ("log10", "parameterScaleLaplace", (-1, 2)),
]
VERSION_2 = [
    ("", "", 2, 6, stats.uniform(2, 4)),
    ("log-uniform", "1;100", 2, 1000, stats.loguniform(1, 100)),
    ("normal", "0;1", -np.inf, np.inf, stats.norm()),
    ("normal", "0;1", 20, 21, stats.norm()),
    ("normal", "0;1", -21, -20, stats.norm()),
    ("laplace", "1;2", 100, np.inf, stats.laplace(1, 2)),
    ("cauchy", "3;5", 0, 10, stats.cauchy(3, 5)),
    ("gamma", "3;5", 1, 10, stats.gamma(3, scale=5)),
    ("gamma", "3;5", 300, 400, stats.gamma(3, scale=5)),
    ("chisquare", "4", -1, 10, stats.chi2(4)),
    ("exponential", "3", 1e-20, 1e-19, stats.expon(scale=3)),
    ("exponential", "3", 200, np.inf, stats.expon(scale=3)),
    ("rayleigh", "3", 0, 4, stats.rayleigh(scale=3)),
    ("log-normal", "5;2", 0, 10, stats.lognorm(2, scale=np.exp(5))),
    ("log-laplace", "1;0.5", 0, np.inf, stats.loglaplace(2, scale=np.e)),
]


def density(variable, values):
    return np.exp(pm.logp(variable, values).eval(mode="FAST_COMPILE"))


def test_version_1_priors_match_the_petab_library(petab_file, draw):
    rows = [
        f"p{n}|{scale}|0.01|1000|1|1|{kind}|{'{};{}'.format(*values) if kind else ''}|normal|5;1"
        for n, (scale, kind, values) in enumerate(VERSION_1)
    ]
    header = (
        "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate|objectivePriorType"
        "|objectivePriorParameters|initializationPriorType|initializationPriorParameters"
    )
    fixed = ["gain|lin|||1|0||||", "sd|lin|||1|0||||"]
    model = ppc.read_petab(petab_file(parameter="\n".join([header, *rows, *fixed])))
    draws = draw(model, 4000, var_names=[variable.name for variable in model.free_RVs])
    for n, (scale, kind, values) in enumerate(VERSION_1):
        prior = Prior(kind or "parameterScaleUniform", values, (0.01, 1000), scale)
        sample = draws[f"p{n}"].values
        assert stats.kstest(sample, prior.distribution.cdf).pvalue > 1e-4, (scale, kind)
        np.testing.assert_allclose(density(model[f"p{n}"], sample[:5]), prior.pdf(sample[:5]))


def test_version_2_priors_are_truncated_exactly_even_far_in_a_tail(petab_file, draw):
    header = "parameterId|lowerBound|upperBound|estimate|priorDistribution|priorParameters"
    rows = [f"p{n}|{c[2]}|{c[3]}|true|{c[0]}|{c[1]}" for n, c in enumerate(VERSION_2)]
    model = ppc.read_petab(petab_file(2, parameter="\n".join([header, *rows])))
    draws = draw(model, 4000, var_names=[variable.name for variable in model.free_RVs])
    for n, (kind, _, lower, upper, whole) in enumerate(VERSION_2):
        sample = draws[f"p{n}"].values
        tail = whole.sf if lower > whole.median() else whole.cdf
        mass = tail(upper) - tail(lower)
        assert ((lower < sample) & (sample < upper)).all(), kind
        assert stats.kstest((tail(sample) - tail(lower)) / mass, "uniform").pvalue > 1e-4, kind
        points = np.array([*sample[:3], lower - 1, upper + 1])
        expected = [*whole.pdf(sample[:3]) / abs(mass), 0, 0]
        np.testing.assert_allclose(density(model[f"p{n}"], points), expected, err_msg=kind)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("k|0|inf|true||", "assumed uniform prior of 'k' on line 2 .* finite range"),
        ("k|0|1|true|log-uniform|0;1", "finite, positive range"),
        ("k|0|1|true|uniform|2;3", "finite range"),
        ("k|0|1|true|normal|0;-1", "scale and shape must be positive"),
        ("k|0|1|true|normal|0", "takes 2 parameters, but has 1"),
        ("k|0|1|true|normal|a;b", "must be numbers"),
        ("k|-2|-1|true|log-normal|0;1", "no probability between -2 and -1"),
        ("k|2|1|true||", "lowerBound below"),
        ("k|0|1|true|beta|1;1", "priorDistribution on line 2 .* Expected one of uniform"),
        ("k|0|1|maybe||", "estimate on line 2"),
        ("k|0|1|false||", "'k' on line 2 .* needs a nominalValue"),
    ],
)
def test_impossible_priors_name_their_row(petab_file, row, message):
    header = "parameterId|lowerBound|upperBound|estimate|priorDistribution|priorParameters"
    with pytest.raises(ValueError, match=message):
        ppc.read_petab(petab_file(2, parameter=f"{header}\n{row}"))


def test_priors_can_be_replaced_and_one_distribution_can_serve_twice(petab_file, draw):
    shared = pm.LogNormal.dist(3, 0.1)
    model = ppc.read_petab(petab_file(), priors={"k": shared, "sd": shared, "gain": 2})
    draws = draw(model, 2000, var_names=["k", "sd"])
    assert [variable.name for variable in model.free_RVs] == ["k", "sd"]
    assert np.log(draws["k"]).mean() == pytest.approx(3, abs=0.02)
    assert abs(np.corrcoef(draws["k"], draws["sd"])[0, 1]) < 0.1
    with pytest.raises(ValueError, match="Did you mean 'gain'"):
        ppc.read_petab(petab_file(), priors={"Gain": 1})
    with pytest.raises(ValueError, match="scalar distribution"):
        ppc.read_petab(petab_file(), priors={"gain": "normal"})
