"""A failed draw is NaN, is reported where it began, and never ends the run."""

import inspect
import warnings

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.raise_op import Assert
from scipy import sparse

import ppc_bio as ppc
from ppc_bio.sampling import Sampler
from ppc_bio.sampling._lowering import lower_graph
from ppc_bio.sampling._running import BatchRun
from ppc_bio.sampling._values import split


def test_counts_that_overflow_fail(draw):
    with pm.Model():
        mean = pt.exp(pm.Normal("log_mean", 0, 20))
        pm.Poisson("poisson", mean)
        pm.NegativeBinomial("spread", mu=mean, alpha=5)
        batch = draw(100_000)
    for name in ("poisson", "spread"):
        assert np.isnan(batch.values[name]).mean() == pytest.approx(0.0145, abs=0.0015)
        assert np.nanmin(batch.values[name][batch.values["log_mean"] > 10]) > 0
    assert {each.reason for each in batch.failures} == {"count overflow"}


@pytest.mark.parametrize(
    "combine", [pt.sum, pt.cumsum, lambda y: y * 2, lambda y: y + y, lambda y: y @ y]
)
def test_arithmetic_on_counts_does_not_wrap(combine, draw):
    with pm.Model():
        pm.Deterministic("total", combine(pm.Poisson("y", 6e18, shape=2)))
        [failure] = draw(5).failures
    assert (len(failure.positions), *failure[1:]) == (5, "total", "count overflow")


def test_a_failure_is_reported_once_where_it_began(draw, failed):
    with pm.Model():
        x = pm.Normal("x")
        root = pm.Deterministic("root", pt.sqrt(x))
        pm.Deterministic("large", pm.Poisson("count", root) > 1)
        pm.Bernoulli("direct", pt.sqrt(x) / 100)
        batch = draw(50)
    negative = batch.values["x"] < 0
    assert failed(batch) == {name: list(np.flatnonzero(negative)) for name in ("root", "direct")}
    for name in ("count", "large", "direct"):
        np.testing.assert_array_equal(np.isnan(batch.values[name]), negative)


@pytest.mark.parametrize(
    "launder",
    [
        lambda y: y > 0,
        lambda y: pt.eq(y, y),
        lambda y: y.astype("int64"),
        lambda y: y.astype(bool),
        lambda y: pt.switch(y > 1, 1.0, 2.0),
        lambda y: pt.maximum(y, 0),
        lambda y: pt.clip(y, 0, 1),
        lambda y: pt.clip(0.5, y, 1),
        lambda y: y**0,
        lambda y: pt.sign(y),
        lambda y: 1**y,
        lambda y: pt.isclose(y, 1),
        lambda y: pt.allclose(y, y, equal_nan=True),
        lambda y: pt.isfinite(y),
        lambda y: pt.isnan(y),
        lambda y: pt.nan_to_num(y),
        lambda y: pt.searchsorted([0.5, 1], y),
        lambda y: pt.stack([y > 1, np.False_]).any(),
        lambda y: pt.median(pt.stack([y, 1, 2])),
        lambda y: y[None][y[None] > 99].sum(),
        lambda y: pt.arange(y / 99).size,
        lambda y: pt.unique(pt.stack([y, 9])).shape[0],
        lambda y: pt.arange(9)[y.astype(int)],
        lambda y: pt.stack([y, 1]).argmax(),
        lambda y: pt.stack([y, 1]).sort()[0],
        lambda y: pm.Bernoulli.dist(logit_p=y),
        lambda y: pm.Censored.dist(pm.Normal.dist(y), 0, 1),
    ],
)
def test_nothing_turns_nan_into_a_number(launder, draw):
    with pm.Model():
        pm.Deterministic("y", launder(pt.sqrt(pm.Normal("x"))))
        pm.Deterministic("constant", launder(pt.sqrt(pm.Data("negative", -1.0))))
        values = draw(20).values
    np.testing.assert_array_equal(np.isnan(values["y"]), values["x"] < 0)
    assert np.isnan(values["constant"]).all()


@pytest.mark.parametrize("dtype", ["float64", "int64", "bool"])
@pytest.mark.parametrize("module", [pt, pm.math, pt.special, pt.linalg])
def test_a_result_beside_a_failure_never_depends_on_it(module, dtype):
    """Every function that takes one or two matrices, with NaN and then numbers in one element."""
    known = np.array([[2, 0.3], [0.3, 1.5]])
    draws = np.array([[[2, 0.3], [element, 1.5]] for element in (np.nan, 0, 0.3, 1, 2.1, -1)])
    x, other, tried = pt.matrix(shape=(2, 2)), pt.as_tensor(known.astype(dtype)), 0
    y = x.astype(dtype)
    for name, function in inspect.getmembers(module, callable):
        if inspect.isclass(function) or name.startswith(("_", "empty")):
            continue
        for arguments in [(y,), (y, other), (other, y)]:
            try:
                with warnings.catch_warnings(action="ignore"):
                    program = lower_graph([x], [pt.as_tensor(function(*arguments))], name)
                    [value] = BatchRun(program, 6, 0, ()).outputs(
                        program, {program.inputs[0]: draws}
                    )
            except Exception:
                continue  # It takes other arguments.
            tried += 1
            failed, *others = split(value, 6)
            for result in others if failed is not None else ():
                if result is not None:
                    both = ~np.isnan(failed) & np.isfinite(result)
                    np.testing.assert_allclose(failed[both], result[both], 0, 1e-9, err_msg=name)
    assert tried > 5


def test_missing_data_may_be_tested_for(draw):
    with pm.Model():
        data = pt.as_tensor([1.0, np.nan])
        x = pm.Normal("x")
        pm.Deterministic("filled", pt.switch(pt.isnan(2 * data), x, data))
        pm.Deterministic("present", data[data > 0] + pt.switch(data > 1, pt.sqrt(-data), 0).sum())
        batch = draw(5)
    assert not batch.failures
    np.testing.assert_array_equal(batch.values["filled"], np.c_[np.ones(5), batch.values["x"]])
    assert (batch.values["present"] == 1).all()


@pytest.mark.parametrize("random", [False, True])
@pytest.mark.parametrize(
    ("dtype", "operation"),
    [
        ("int8", lambda n: n * n),
        ("int32", lambda n: n**5),
        ("uint8", lambda n: n - (n + n)),
        ("int64", lambda n: (2 * n).astype("int8")),
    ],
)
def test_small_whole_types_do_not_wrap(dtype, operation, random, draw):
    with pm.Model():
        n = pm.DiscreteUniform("n", 100, 101) if random else pt.constant(100)
        pm.Deterministic("y", operation(n.astype(dtype)))
        batch = draw(5)
    assert np.isnan(batch.values["y"]).all()
    assert "does not fit its type" in batch.failures[0].reason


def test_nan_that_cannot_affect_the_result_is_harmless(draw):
    with pm.Model():
        x = pm.Normal("x")
        pm.Deterministic("branch", pt.switch(x > 0, pt.log(x), 0))
        pm.Deterministic("guarded", (x > 0) & (pt.log(x) < 0))
        pm.Normal("exact", x, 0)
        batch = draw(50)
    assert not batch.failures
    assert batch.values["guarded"].dtype == bool


def test_rounding_in_a_probability_is_no_failure(draw):
    with pm.Model():
        weights = pm.Dirichlet("w", [0.5, 0.5, 1e-3])
        pm.Categorical("which", weights[2].set(1 - weights[0] - weights[1]))
        pm.Bernoulli("any", weights.sum())
        pm.Categorical("stick", pm.StickBreakingWeights("sticks", 0.3, K=30))
        assert not draw().failures


def test_an_invalid_constant_fails_every_draw(draw, failed):
    with pm.Model():
        sigma = pm.Data("sigma", -1.0)
        pm.Normal("x", 0, sigma)
        pm.Gamma("y", mu=1, sigma=sigma)
        assert failed(draw(3)) == {"x": [0, 1, 2], "y": [0, 1, 2]}


def test_an_assertion_on_a_constant_still_checks_each_draw(draw):
    with pm.Model():
        pm.Deterministic("y", Assert("too high")(pt.constant(1.0), pm.Normal("x") < 2) * 2)
        batch = draw(500)
    np.testing.assert_array_equal(batch.values["y"], np.where(batch.values["x"] < 2, 2, np.nan))
    assert batch.failures[0].reason == "check failed: too high"


def test_code_that_always_raises_is_an_error_with_its_cause(draw):
    @wrap_py([pt.dscalar], [pt.dvector])
    def broken(x):
        raise RuntimeError("no licence")

    with pm.Model():
        pm.Deterministic("y", broken(pm.Normal("x")))
        with pytest.raises(ValueError, match=r"'y' failed.*no licence"):
            draw()


def test_an_index_out_of_range_fails(draw):
    with pm.Model():
        pm.Deterministic("y", pt.arange(3.0)[pm.Poisson("i", 2)])
        batch = draw(50)
    np.testing.assert_array_equal(np.isnan(batch.values["y"]), batch.values["i"] > 2)
    assert batch.failures[0].reason == "index out of range"


def test_an_exception_fails_its_draw_but_a_bug_is_raised(draw):
    def fragile(x, rng, size):
        if x < 0:
            raise RuntimeError("did not converge")
        return x

    with pm.Model():
        x = pm.Normal("x")
        pm.CustomDist("y", x, random=fragile)
        batch = draw(30)
        pm.CustomDist("z", x, random=lambda x, rng, size: rng.misspelt())
        with pytest.raises(AttributeError, match="while drawing 'z'"):
            draw(30)
    np.testing.assert_array_equal(np.isnan(batch.values["y"]), batch.values["x"] < 0)
    assert batch.failures[0][1:] == ("y", "RuntimeError: did not converge")


@pytest.mark.parametrize(
    "improper",
    [
        lambda: pm.Flat("phi"),
        lambda: pm.HalfFlat("phi"),
        lambda: pm.ICAR("phi", W=np.array([[0, 1], [1, 0]])),
        lambda: pm.GaussianRandomWalk("phi", init_dist=pm.Flat.dist(), steps=2),
    ],
)
def test_improper_priors_are_named_before_drawing(improper):
    with pm.Model() as model:
        pm.Normal("y", improper())
    with pytest.raises(ValueError, match=r"'phi'.*improper"):
        Sampler(model, ["y"])


class Growth(Op):
    """k times 1, 2 and 3, NaN from the time that this passes 2."""

    def __init__(self, gain=1):
        self.gain = gain

    def make_node(self, k):
        return Apply(self, [pt.as_tensor(k)], [pt.dvector(shape=(3,))])

    def perform(self, node, inputs, outputs):
        raise NotImplementedError

    def perform_batch(self, node, inputs, batched, size, rng, wanted):
        path = np.reshape(inputs[0], (size, 1)) * np.arange(1, 4)
        return [self.gain * np.where(path > 2, np.nan, path)]


class SparseIndicators(Growth):
    def perform_batch(self, node, inputs, batched, size, rng, wanted):
        rows = np.where(inputs[0][:, None] > 1, np.nan, np.eye(3)[0])
        return [sparse.csr_array(rows), [(inputs[0] > 1, "too dense")]]


def test_a_trajectory_keeps_what_came_before_its_failure(draw):
    with pm.Model():
        path = pm.Deterministic("path", Growth()(pm.Uniform("k", 0.1, 1.5)))
        pm.Poisson("counts", path)
        pm.Gamma("noisy", mu=path, sigma=path / 2)
        pm.Deterministic("fixed", Growth()(0.5))
        batch = draw(50)
    lost = batch.values["k"][:, None] * np.arange(1, 4) > 2
    for name in ("path", "counts", "noisy"):
        np.testing.assert_array_equal(np.isnan(batch.values[name]), lost)
    assert (batch.values["fixed"] == [0.5, 1, 1.5]).all()
    assert not batch.failures


def test_sparse_outputs_stay_sparse_and_declare_their_failures(failed):
    with pm.Model() as model:
        on = pm.Deterministic("on", SparseIndicators()(pm.Uniform("k", 0, 2)))
        pm.Deterministic("total", on.sum())
    batch = Sampler(model).draw(1, 0, 20)
    dense = batch.values["k"] > 1
    assert sparse.issparse(batch.values["on"])
    np.testing.assert_array_equal(batch.values["total"], np.where(dense, np.nan, 1))
    assert failed(batch) == {"on": list(np.flatnonzero(dense))}


def test_replay_exposes_what_stock_draws_disguise(failed):
    with pm.Model() as model:
        pm.Poisson("y", pt.sqrt(pm.Normal("x")))
    given = {"x": np.array([4, -1, 1e42, 4]), "y": np.array([7, 0, -(2**63), 3])}
    batch = Sampler(model).replay(given, 4, 1, 0)
    np.testing.assert_array_equal(batch.values["y"], [7, np.nan, np.nan, 3])
    assert failed(batch) == {"y": [1, 2]}


def test_replay_swaps_ops_and_fills_in_what_is_missing():
    with pm.Model() as model:
        path = pm.Deterministic("path", Growth()(pm.Uniform("k", 0, 1)))
        pm.Normal("y", path, 1e-9)
        pm.Deterministic("jitter", pm.Uniform.dist())
    given = {
        "k": np.array([0.5]),
        "path": np.zeros((1, 3)),
        "y": np.array([[7, np.nan, 8]]),
        "jitter": np.array([0.25]),
    }
    sampler = Sampler(model)
    values = sampler.replay(given, 1, 1, 0, swap=lambda op: Growth(gain=10)).values
    np.testing.assert_allclose(values["path"], [[5, 10, 15]])
    np.testing.assert_allclose(values["y"], [[7, 10, 8]])
    assert values["jitter"] == 0.25
    assert list(sampler.replay(given, 1, 1, 0, names=["path"]).values) == ["path"]
    with pytest.raises(ValueError, match="'y' have shape"):
        sampler.replay({"y": np.zeros((1, 2))}, 1, 1, 0)


def test_replay_reuses_only_what_follows_from_nothing_drawn_anew():
    with pm.Model() as model:
        path = pm.Deterministic("path", Growth()(pm.Uniform("k", 0, 1)))
        doubled = pm.Deterministic("doubled", 2 * pm.Normal("y", path, 1e-9))
        pm.Normal("z", doubled, 1e-9)
    given = {"k": np.array([0.5]), "path": np.full((1, 3), 7.0), "doubled": np.zeros((1, 3))}
    values = Sampler(model).replay(given, 1, 1, 0, names=["z"], reuse=True).values
    np.testing.assert_allclose(values["z"], [[14, 14, 14]])


def test_failed_solves_are_listed_whichever_variables_are_asked_for():
    with pm.Model():
        start = pm.Uniform("start", 0.1, 2)
        ppc.ODE("o", lambda t, y, p: {"A": y.A**2}, initial={"A": start}, params={}, times=[0, 1])
        assert "failures" not in ppc.sample_prior_predictive(20, var_names=["start"])
        with pytest.warns(UserWarning, match="draws failed"):
            tree = ppc.sample_prior_predictive(20, var_names=["start", "A"], random_seed=1)
    assert set(tree["prior"].data_vars) == {"start", "A"}
    assert list(tree["failures"]["draw"]) == list(np.flatnonzero(tree["prior"]["start"][0] > 1))
