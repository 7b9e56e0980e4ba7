"""Priors and expressions as text: as they were written, and equal to the graph when run again."""

import ast

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from pytensor.graph.replace import graph_replace
from scipy import special

import ppc_bio as ppc
from ppc_bio._provenance import array_text, number_text
from ppc_bio.report.calibration import Change
from ppc_bio.revise.calibration._statements import statements_of
from ppc_bio.sampling import Sampler, with_hyperparameters
from ppc_bio.sampling._expression import MOST_CHARACTERS
from ppc_bio.sampling._formula import FormulaWriter
from ppc_bio.sampling._hyperparameters import find_hyperparameters

AS_WRITTEN = """
Normal(mu=1, tau=4)
Normal(mu=u, tau=s)
Normal(mu=2 * u - 1, sigma=exp(s / 2))
HalfNormal(tau=s)
LogNormal(mu=log(5), sigma=sqrt(0.1))
LogitNormal(mu=0, tau=4)
StudentT(nu=3, mu=0, lam=s)
HalfStudentT(nu=3, sigma=2)
HalfCauchy(beta=2)
Exponential(lam=3)
Exponential(scale=3)
Exponential(lam=s)
Gamma(alpha=4, beta=0.5)
Gamma(alpha=2, beta=s)
Gamma(mu=2, sigma=1)
Gamma(mu=s, sigma=3)
Gamma(mu=10, sigma=s)
Gamma(mu=s, sigma=u)
InverseGamma(mu=3, sigma=2)
InverseGamma(mu=s, sigma=2)
InverseGamma(alpha=3, beta=2)
Beta(alpha=2, beta=3)
Beta(mu=0.3, sigma=0.1)
Beta(mu=u, sigma=0.1)
Beta(mu=u, nu=s)
Rice(nu=1, sigma=3)
Wald(mu=s, phi=2, alpha=0)
Uniform(lower=1, upper=1.0000001)
Bernoulli(logit_p=s)
Binomial(n=5, p=u)
NegativeBinomial(mu=s, alpha=2)
NegativeBinomial(n=3, p=0.2)
HyperGeometric(N=10, k=4, n=3)
DiscreteUniform(lower=1, upper=4)
TruncatedNormal(mu=1, sigma=2, upper=3)
Truncated(Gamma(mu=2, sigma=s), lower=0.5)
Truncated(Uniform(lower=0, upper=5), lower=0.5, upper=2)
Truncated(Poisson(mu=2), lower=1)
Censored(Normal(mu=1, tau=s), lower=0)
Mixture(w=[0.3, 0.7], comp_dists=[Normal(mu=0, sigma=1), Laplace(mu=1, b=2)])
Mixture(w=[0.3, 0.7], comp_dists=Normal(mu=[0, 1], sigma=s))
Mixture(w=[0.3, 0.7], comp_dists=[Truncated(Gamma(alpha=2, beta=1), upper=9), HalfNormal(sigma=2)])
ZeroInflatedPoisson(psi=0.8, mu=3)
ZeroInflatedNegativeBinomial(psi=u, mu=3, alpha=2)
HurdleGamma(psi=0.8, alpha=2, beta=3)
HurdlePoisson(psi=0.8, mu=2)
MvNormal(mu=[0, 1], tau=[[2, 0], [0, 3]])
MvNormal(mu=[0, 1], chol=[[2, 0], [1, 3]])
Dirichlet(a=[1, 2, 3])
""".strip().splitlines()
pytestmark = pytest.mark.filterwarnings("ignore:No safe default transform")


def model_of(prior):
    """With the variables `s` and `u`, and `x` drawn from a prior in the notation of a page."""
    with pm.Model() as model:
        names = vars(pm.math) | {"s": pm.HalfNormal("s"), "u": pm.Uniform("u")}
        names |= {name: each.dist for name, each in vars(pm).items() if hasattr(each, "dist")}
        model.register_rv(eval(prior, names | {"log": np.log, "sqrt": np.sqrt}), "x")
    return model


def formula(model, name="x"):
    return FormulaWriter(model).formula(model[name])


@pytest.mark.parametrize("prior", AS_WRITTEN)
def test_a_prior_reads_as_it_was_written(prior):
    assert formula(model_of(prior)) == prior


@pytest.mark.parametrize(
    ("prior", "equal"),
    [
        ("ChiSquared(6)", "Gamma(alpha=3, beta=0.5)"),
        ("Beta(mu=0.5, nu=10)", "Beta(alpha=5, beta=5)"),
        ("Gamma(mu=-2, sigma=1)", "Gamma(alpha=4 * 1, beta=-2)"),
        ("Beta(s * u, (2 - s) * u)", "Beta(alpha=s * u, beta=(2 - s) * u)"),
        ("Beta(s * u, (1 - u) * 2)", "Beta(alpha=s * u, beta=(1 - u) * 2)"),
    ],
)
def test_a_form_that_only_resembles_another_is_not_taken_for_it(prior, equal):
    assert formula(model_of(prior)) == equal


def test_a_logit_that_is_not_of_the_mean_is_not_called_the_mean():
    with pm.Model() as model:
        pm.NegativeBinomial("x", n=5, p=pt.sigmoid(pt.log(2.0) - pt.log(3.0)))
    assert formula(model) == "NegativeBinomial(n=5, p=sigmoid(log(2) - log(3)))"
    assert find_hyperparameters(model, {"x": "mu"})["x", "mu"].value == pytest.approx(7.5)


def density(model, value):
    known = {model["s"]: pt.constant(0.7), model["u"]: pt.constant(0.4)}
    logp = pm.logp(graph_replace(model["x"], known, strict=False), value).sum()
    return logp.eval(mode=pytensor.Mode("py", None))


FREED = {
    "Normal(mu=1, tau=4)": "mu sigma tau",
    "Normal(mu=2 * u - exp(s / 2), sigma=2)": "sigma",
    "LogNormal(mu=log(5), sigma=sqrt(0.1))": "mu sigma",
    "StudentT(nu=3, mu=0, lam=s)": "nu",
    "Exponential(lam=3)": "lam scale",
    "Gamma(mu=2, sigma=1)": "alpha beta mu sigma",
    "Gamma(alpha=2, beta=s)": "alpha",
    "InverseGamma(mu=3, sigma=2)": "alpha sigma",
    "Beta(mu=0.3, sigma=0.1)": "alpha mu nu",
    "Beta(mu=1 / 4, nu=1 / 0.3)": "mu",
    "Beta(mu=0.123456, nu=7.7)": "mu",
    "Rice(b=2, sigma=3)": "sigma nu b",
    "Wald(mu=1.1, phi=3)": "mu lam phi",
    "Binomial(n=5, p=0.2)": "p logit_p",
    "NegativeBinomial(n=3, p=0.2)": "n p mu",
    "NegativeBinomial(mu=3, alpha=2)": "alpha p",
    "TruncatedNormal(mu=1, sigma=2, upper=3)": "upper mu",
    "Truncated(Gamma(mu=2, sigma=1), lower=0.5)": "lower mu beta",
    "Truncated(Uniform(lower=0, upper=5), lower=0.5, upper=2)": "upper upper[0]",
    "Censored(Normal(mu=1, tau=s), lower=0)": "lower mu",
    "Mixture(w=[0.3, 0.7], comp_dists=Normal(mu=[0, 1], sigma=s))": "mu",
    "Mixture([0.3, 0.7], [Truncated(Gamma(2, 1), upper=9), HalfNormal(2)])": "alpha[0] sigma[1]",
    "ZeroInflatedNegativeBinomial(psi=0.8, mu=3, alpha=2)": "psi mu",
    "HurdlePoisson(psi=0.8, mu=2)": "psi mu",
    "MvNormal(mu=[0, 1], chol=[[2, 0], [1, 3]])": "mu cov",
    "Dirichlet(a=[1, 2, 3])": "a",
}


@pytest.mark.parametrize(("prior", "freed"), [(p, x) for p in FREED for x in FREED[p].split()])
def test_a_line_to_paste_is_the_new_prior(prior, freed):
    model = model_of(prior)
    old = find_hyperparameters(model, {"x": freed})["x", freed].value
    new = np.asarray(old * 0.9 + 0.01)
    [statement] = statements_of(model, [Change("x", freed, old, new, None, [])])
    revised = with_hyperparameters(model, {("x", freed): new})
    with pm.Model() as pasted:
        exec(statement.written, {"pm": pm, "np": np, "s": pm.HalfNormal("s"), "u": pm.Uniform("u")})
    value = {"Beta": 0.3, "MvNo": [1.0, 2], "Diri": [0.2, 0.3, 0.5]}.get(prior[:4], 1)
    expected = density(revised, value)
    assert np.isfinite(expected)
    assert density(pasted, value) == pytest.approx(expected, rel=1e-5)
    assert density(model_of(formula(revised)), value) == pytest.approx(expected, rel=1e-4)


def test_composite_priors_and_transforms():
    with pm.Model(coords={"g": list("abc")}) as model:
        chol, *_ = pm.LKJCholeskyCov("L", n=3, eta=2, sd_dist=pm.Exponential.dist(1))
        pm.MvNormal("eta", 0, chol=chol, shape=(4, 3))
        pm.GaussianRandomWalk("walk", 0, 2, init_dist=pm.Normal.dist(), steps=4)
        pm.Normal("cuts", shape=3, transform=transforms.ordered)
        pm.CustomDist("own", 1, dist=lambda m, size: pt.exp(pm.Normal.dist(m, 2, size=size)))
        named = pmd.Normal("named", 0, 2, dims="g")
        pmd.Deterministic("total", (2 * named).sum("g"))
        noise = pm.Normal.dist()
        pm.Deterministic("twice", noise * noise + pm.Normal.dist())
    normal = "(mu=0, sigma=1)"
    assert {name: formula(model, name) for name in model.named_vars if "L_" not in name} == {
        "L": "LKJCholeskyCov(n=3, eta=2, sd_dist=Exponential(lam=1))",
        "eta": "MvNormal(mu=0, chol=expand_packed_triangular(L))",
        "walk": f"RandomWalk(init_dist=Normal{normal}, innovation_dist=Normal(mu=0, sigma=2))",
        "cuts": "Normal(mu=0, sigma=1, transform=Ordered(positive=False, ascending=True))",
        "own": "CustomDist(exp(Normal#1(mu=1, sigma=2)))",
        "named": "Normal(mu=0, sigma=2)",
        "total": "sum(2 * named, dim='g')",
        "twice": f"Normal#1{normal} * Normal#1{normal} + Normal#2{normal}",
    }


STEPS = [
    *(f"{{}} {operator} {{}}" for operator in ("+", "-", "*", "/", "@")),
    *("-{}", "abs({}) ** {}", "{} ** 2", "2.0 ** {}", "-1.5 * {}", "{} % 0.75", "pt.sigmoid({})"),
    *("{}.T", "{}[::-1]", "{}[1]", "{}[:, 0]", "{}[[0, 0, 2]]", "{}[..., None]", "{}[None]"),
    *("{}.sum(0)", "{}.max()", "{}.mean(-1)", "{}.prod(-1, keepdims=True)", "{}.cumsum(0)"),
    *("pt.switch({} > {}, {}, 0.5)", "pt.stack([{}, {}])", "pt.maximum({}, {})", "{}.squeeze()"),
]
NUMPY = vars(np) | {"sigmoid": special.expit, "switch": np.where}


def generated(rng, leaves, depth):
    if not depth:
        return leaves[rng.integers(len(leaves))]
    while True:
        step = STEPS[rng.integers(len(STEPS))]
        parts = [generated(rng, leaves, rng.integers(depth)) for _ in range(step.count("{}"))]
        try:
            return eval(step.format("x", "y", "z"), dict(zip("xyz", parts, strict=False), pt=pt))
        except (ValueError, IndexError, TypeError, AssertionError):
            continue


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_generated_expressions_give_the_same_numbers_in_numpy():
    rng, compared = np.random.default_rng(1), 0
    values = {"a": rng.normal(), "v": rng.normal(size=3), "M": rng.normal(size=(3, 3))}
    with pm.Model() as model:
        given = {pm.Normal(name, shape=np.shape(x)): x for name, x in values.items()}
    leaves = [*given, pt.constant(np.array([0.5, -2, 3]))]
    for _ in range(150):
        graph = generated(rng, leaves, 4)
        try:
            expected = graph.eval(given, on_unused_input="ignore", mode=pytensor.Mode("py", None))
        except (ValueError, IndexError, AssertionError):
            continue
        text = FormulaWriter(model).text(graph)
        found = eval(_with_arrays(text), NUMPY | {k: np.asarray(x) for k, x in values.items()})
        assert np.shape(found) == expected.shape, text
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-5, err_msg=text)
        compared += 1
    assert compared > 120


def _with_arrays(text):
    """Lists of numbers stand for arrays."""

    class Arrays(ast.NodeTransformer):
        def visit_List(self, node):
            self.generic_visit(node)
            is_numbers = not any(
                isinstance(each, ast.Name) and each.id != "array" for each in ast.walk(node)
            )
            return ast.Call(ast.Name("array"), [node], []) if is_numbers else node

    return ast.unparse(Arrays().visit(ast.parse(text)))


def test_a_huge_graph_is_summarised_by_what_it_reads():
    with pm.Model() as model:
        a = b = pm.Normal("a")
        for _ in range(2000):
            b = b * b + a
        pm.Deterministic("x", pt.exp(b))
    text = formula(model)
    assert text.startswith("exp(")
    assert "<expression of a>" in text
    assert len(text) <= MOST_CHARACTERS


def test_data_is_named_unless_it_is_observed():
    with pm.Model() as model:
        seen, dose = pm.Data("seen", [1.0, 2.0]), pm.Data("dose", 3.0)
        pm.Normal("y", dose, observed=seen, shape=seen.shape)
    assert Sampler(model).variables["y"].data == ("dose",)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.1 + 0.2, "0.3"),
        (1 / 3, "0.333333"),
        (1 - 1e-12, "0.999999999999"),
        (1234567.0, "1234567"),
        (np.float32(0.1), "0.1"),
        (np.log(70), "log(70)"),
        (1e-17 / 3, "3.33333e-18"),
    ],
)
def test_a_number_never_looks_exact_where_it_is_rounded(value, text):
    assert number_text(value) == text


def test_long_arrays_are_summarised():
    assert array_text(np.linspace(0, 24, 49)) == "linspace(0, 24, 49)"
    assert array_text(np.full(99, 2.5)) == "full(99, 2.5)"
    uneven = np.r_[np.arange(99.0), 1049, np.nan]
    assert array_text(uneven).startswith("<101 values from 0 to 1049, mean 59, 1 NaN, CRC ")


def test_writing_a_formula_solves_nothing_and_builds_no_large_array(monkeypatch):
    with pm.Model() as model:
        ppc.ODE("decay", lambda t, y, p: {"A": -y.A}, initial={"A": 1}, params={}, times=[0, 1])
        pm.Deterministic("large", pm.Normal("x") + pt.zeros((9000, 9000)))
    computed = []
    monkeypatch.setattr("ppc_bio.sampling._expression.value_of", computed.append)
    assert formula(model, "A") == "<solved expression>"
    assert formula(model, "large") == "x + full([9000, 9000], 0)"
    assert not computed


def test_a_solve_of_pm_ode_goes_by_the_name_of_its_block():
    with pm.Model() as model:
        k = pm.LogNormal("k")
        solve = pm.ode.DifferentialEquation(
            lambda y, t, p: -p[0] * y[0], [1, 2], n_states=1, n_theta=1
        )
        pm.Deterministic("x", pt.log(solve(y0=[1.0], theta=[k])[:, 0]) / k)
    assert formula(ppc.accelerate(model)) == "log(pm_ode[:, 0]) / k"


@pytest.mark.parametrize("mu", ["np.log(0.2)", "np.log([0.2, 1, 35.5])", "np.sqrt(2)"])
def test_a_line_to_paste_keeps_logarithms_and_roots(mu):
    with pm.Model() as model:
        pm.Normal("x", eval(mu), 1)
    change = Change("x", "sigma", np.array(1.0), np.array(0.5), None, [])
    assert f'pm.Normal("x", mu={mu}, sigma=0.5' in statements_of(model, [change])[0].written
