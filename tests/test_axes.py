"""Labels follow a value through PyTensor, in the same way for knowledge priors and for ODEs."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose

import ppc_bio as ppc
from ppc_bio._axes import axes_of
from ppc_bio.ode._inputs import per_individual
from ppc_bio.priors._arguments import by_name

NAMES, STORED, VALUES = list("abc"), list("cab"), np.array([3.0, 1.0, 2.0])
ROWS = np.full(3, 1 / 3)


@pytest.fixture(autouse=True)
def model():
    """Every dimension has length 3, so that only labels can tell them apart."""
    coords = {"stored": STORED, "wanted": NAMES, "row": list("xyz"), "level": range(3)}
    with pm.Model(coords=coords | {"late": ["c"], "early": ["b", "a"]}) as opened:
        yield opened


def value_of(tensor):
    return tensor.eval(mode="FAST_COMPILE")


def for_a_prior(value):
    return value_of(by_name("The value", value, NAMES, "gene"))


def for_an_ode(value):
    data, picks = per_individual(value, "The value", {"wanted": 3})
    return value_of(data).ravel()[picks]


def vector():
    return pm.Data("v", VALUES, dims="stored")


def matrix():
    return pm.Data("m", np.tile(VALUES, (3, 1)), dims=("row", "stored"))


def halves():
    return pm.Data("late_part", [3.0], dims="late"), pm.Data("early_part", [2.0, 1.0], dims="early")


def series():
    return pd.Series(VALUES, STORED)


def one():
    return pm.Data("one", 1.0)


def of_dims():
    return pmd.Data("v", VALUES, dims="stored")


# Each gives 1, 2 and 3 for a, b and c.
OPERATIONS = {
    "arithmetic": lambda: pt.exp(pt.log(vector())) * np.ones(3),
    "product": lambda: ROWS @ matrix(),
    "product on the left": lambda: matrix().T @ ROWS,
    "product of stacks": lambda: (np.ones((2, 1, 3)) / 3 @ matrix())[1, 0],
    "dot of stacks": lambda: pt.dot(np.ones((2, 2, 3)) / 3, matrix())[1, 0],
    "einsum": lambda: pt.einsum("i,ij->j", ROWS, matrix()),
    "outer product": lambda: pt.outer(vector(), pt.ones(3))[:, 1],
    "diagonal": lambda: pt.diag(pt.outer(*[vector()] * 2)) ** 0.5,
    "mean": lambda: matrix().mean(axis=0),
    "maximum": lambda: matrix().T.max(axis=1),
    "log of a sum": lambda: pt.logsumexp(matrix(), axis=0) - np.log(3),
    "softmax": lambda: 6 * pt.special.softmax(pt.log(vector())),
    "running sum": lambda: matrix().cumsum(axis=0)[0],
    "row": lambda: matrix()[1],
    "rows": lambda: matrix()[[2, 2, 0]][0],
    "mask": lambda: matrix()[np.array([True, False, True])].mean(axis=0),
    "indices apart": lambda: matrix()[:, :, None][[0, 1], :, [0, 0]][0],
    "broadcast": lambda: pt.broadcast_to(vector(), (4, 3))[2],
    "tiles": lambda: pt.tile(vector(), (2, 1))[1],
    "reshape": lambda: matrix().reshape((1, 3, 1, 3))[0, 1, 0],
    "stack": lambda: pt.stack([vector(), np.zeros(3)], axis=1).sum(axis=1),
    "update": lambda: matrix()[0].set(0.0)[1],
    "undeclared name": lambda: pm.Deterministic("d", vector()),
    "random": lambda: pm.Normal("noisy", vector(), 1e-12),
    "symbolic random": lambda: pm.Censored("noisy", pm.Normal.dist(vector(), 1e-12), 0, 9),
    "jointly random": lambda: pm.MvNormal("noisy", vector(), chol=1e-12 * np.eye(3)),
    "pymc.dims": lambda: (2 * of_dims()).values / 2,
}
REORDERINGS = {
    "reversal": lambda: vector()[::-1],
    "permutation": lambda: vector()[[2, 0, 1]],
    "permutation of columns": lambda: matrix()[:, [0, 2, 1]][0],
    "roll": lambda: pt.roll(vector(), 2),
    "concatenation": lambda: pt.concatenate(halves()),
    "selection from more": lambda: pt.concatenate([np.zeros(2), vector()])[2:][::-1],
    "split": lambda: pt.concatenate(pt.split(vector(), [1, 2], n_splits=2)[::-1])[::-1],
    "pymc.dims indexing": lambda: of_dims().isel(stored=[2, 0, 1]),
    "Series": lambda: one() * series(),
    "dict of variables": lambda: {"c": 3.0, "a": one(), "b": 2.0},
    "Series as a tensor": lambda: pt.as_tensor(series()),
    "Series as a parameter": lambda: pm.Normal("noisy", series(), 1e-12),
    "Series and its dimension": lambda: (vector() + series())[::-1] / 2,
    "Series of codes": lambda: pt.arange(4.0)[series().astype(int)],
    "Series that counts rows": lambda: vector()[::-1] * pd.Series(1, [7, 4, 9]),
    "codes that count rows": lambda: vector()[pd.Series([2, 0, 1], [7, 4, 9])],
    "DataFrame": lambda: (one() * pd.DataFrame([series()] * 2)).mean(axis=0),
    "pymc.dims slice": lambda: of_dims()[::-1],
}
UNFOLLOWED = {
    "sort": lambda: pt.sort(vector()),
    "unlabelled matrix": lambda: vector() @ np.eye(3),
    "solve": lambda: pt.linalg.solve(np.eye(3), vector()),
    "flattened": lambda: matrix().ravel()[:3],
    "index that may change": lambda: vector()[pm.Data("index", [0, 1, 2])],
    "written into zeros": lambda: pt.zeros(3)[:].set(vector()),
    "clashing labels": lambda: vector() + pm.Data("other", np.zeros(3), dims="wanted"),
    "clashing Series": lambda: pm.Data("other", np.zeros(3), dims="wanted") + series(),
    "two Series": lambda: one() * series() * series().sort_index(),
    "partly labelled": lambda: pt.concatenate([halves()[1], [3.0]]),
}


@pytest.mark.parametrize("name", [*OPERATIONS, *REORDERINGS])
def test_a_prior_matches_by_label(name):
    assert_allclose(for_a_prior((OPERATIONS | REORDERINGS)[name]()), [1, 2, 3])


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_ode_finds_the_dimension(name):
    data, picks = per_individual(OPERATIONS[name](), "The value", {"row": 3, "stored": 3})
    assert_allclose(value_of(data)[picks], np.tile(VALUES, 3))


@pytest.mark.parametrize("name", REORDERINGS)
def test_an_ode_undoes_a_reordering(name):
    assert_allclose(for_an_ode(REORDERINGS[name]()), [1, 2, 3])


@pytest.mark.parametrize("line_up", [for_a_prior, for_an_ode])
@pytest.mark.parametrize("name", UNFOLLOWED)
def test_an_order_in_doubt_is_refused(name, line_up):
    with pytest.raises(ValueError, match=r"in doubt.*pm.Deterministic"):
        line_up(UNFOLLOWED[name]())


@pytest.mark.parametrize("line_up", [for_a_prior, for_an_ode])
@pytest.mark.parametrize(
    "build",
    [
        lambda: pm.Data("theta", VALUES, dims="level")[[1, 2, 0]],
        lambda: pm.Data("theta", VALUES, dims="row")[[1, 2, 0]],
        lambda: pm.Data("theta", VALUES, dims="row")[pm.Data("index", [1, 2, 0])],
        lambda: one() * pd.Series([1, 2, 3]),
        lambda: pm.Data("x", np.array([1, 2, 3])),
        lambda: pm.Data("x", pd.Series([1, 2, 3], [2, 1, 7]), dims="wanted"),
        lambda: one() * pd.Series([1, 2, 3], [2, 1, 7]),
        lambda: one() * pd.Series([1, 2, 3], list("xxy")),
        lambda: pm.Data("x", [1.0, 2, 3], dims="wanted") @ np.eye(3),
        lambda: pm.Deterministic("named", pt.sort(vector()), dims="wanted"),
        lambda: vector()[pm.Data("index", [1, 2, 0], dims="wanted")],
    ],
)
def test_what_cannot_be_misread_is_taken_in_order(build, line_up):
    assert_allclose(line_up(build()), [1, 2, 3])


def test_numbered_subjects_follow_their_own_dimension():
    backwards = pm.Data("k", VALUES, dims="level")[::-1]
    data, picks = per_individual(backwards, "k", {"level": 3})
    assert_allclose(value_of(data)[picks], VALUES)


def test_a_covariate_by_id_reaches_its_own_subject(model):
    model.add_coord("subject", [12, 3, 7])
    weights = pd.DataFrame({"ID": [12, 3, 7], "WT": VALUES}).groupby("ID")["WT"].first()
    data, picks = per_individual(one() * weights, "CL", {"subject": 3})
    assert_allclose(value_of(data)[picks], VALUES)


@pytest.mark.parametrize(
    "imports",
    [
        "import sys, ppc_bio; assert 'pytensor' not in sys.modules; import pymc",
        "import pymc; import ppc_bio",
    ],
)
def test_labels_are_kept_whichever_is_imported_first(imports):
    script = (
        f"{imports}\nimport pandas as pd, pymc as pm\n"
        "series = pd.Series({'b': 1.0, 'a': 2.0})\n"
        "assert list(ppc_bio._conversion.kept_labels(pm.math.as_tensor(series))[0]) == ['b', 'a']"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_square_of_unknown_orientation_is_refused():
    with pytest.raises(ValueError, match="could be over 'row' or 'stored'"):
        per_individual(matrix().T.ravel().reshape((3, 3)), "k", {"row": 3, "stored": 3})


def test_labels_that_are_claimed_are_true():
    """Random chains of rearrangements, on values that spell out their own labels."""
    rng = np.random.default_rng(1)
    dims = ("stored", "row", "level")
    digits = pm.Data("digits", np.arange(27).reshape(3, 3, 3), dims=dims)
    place = {
        label: (at, i)
        for at, d in enumerate([STORED, "xyz", range(3)])
        for i, label in enumerate(d)
    }

    def index(length):
        return rng.choice(
            np.array(
                [slice(None), slice(None, None, -1), 0, list(rng.permutation(length))[:2], [0, 0]],
                object,
            )
        )

    claims = 0
    for _ in range(60):
        tensor, values = digits, digits.get_value()
        for kind in rng.integers(4, size=3):
            if not values.ndim:
                break
            order = tuple(rng.permutation(values.ndim).tolist())
            picks = tuple(index(length) for length in values.shape)
            shape = (*values.shape[:-2], -1) if rng.random() < 0.5 else (1, *values.shape)
            tensor, values = (
                [x.transpose(order), x[picks], x.reshape(shape), x[None]][kind]
                for x in (tensor, values)
            )
        for axis, found in enumerate(axes_of(tensor)):
            for position, label in enumerate(found.labels or ()):
                at, expected = place[label]
                assert (values.take(position, axis) // 3 ** (2 - at) % 3 == expected).all()
                claims += 1
    assert claims > 100


def test_activities_from_a_factor_model_reach_their_own_targets(model):
    layers = ppc.CrossLayer({"source": NAMES, "target": ["ga", "gb", "gc"]})
    loadings = pm.Data("loadings", np.diag([1.0, 0, 0]), dims=("level", "stored"))
    activity = pm.Data("factors", np.ones((3, 3)), dims=("row", "level")) @ loadings
    effect = ppc.LinkEffects("effect", ppc.Links("links", layers, p=1), activity, sign=1)
    assert model.named_vars_to_dims["effect"] == ("row", "gene")
    assert (value_of(effect) > 0).tolist() == [[False, False, True]] * 3


def test_reordered_samples_are_not_given_the_old_labels():
    links = ppc.Links("links", ppc.CrossLayer({"source": NAMES, "target": list("ABC")}), p=1)
    with pytest.raises(ValueError, match="does not line up with the model's 'row'"):
        ppc.LinkEffects("effect", links, matrix()[::-1], dims=("row", "gene"))


def test_values_for_candidates_follow_their_labels(model):
    network = ppc.Network({"source": list("AB"), "target": list("BC")})
    model.add_coord("pair", ["B--C", "A--B"])
    for n, p in enumerate([pd.Series({"B--C": 1, "A--B": 0}), pm.Data("p", [1.0, 0], dims="pair")]):
        assert value_of(ppc.Edges(f"edges{n}", network, p=p)).tolist() == [0, 1]
    with pytest.raises(ValueError, match="another order"):
        ppc.Edges("edges", network, p=0.5, dims="pair")


def test_unlabelled_numbers_in_a_variable_are_as_ambiguous_as_an_array():
    sets = ppc.GeneSets({"P": NAMES})
    ppc.PathwayEffects("alike", sets, 1, pm.HalfNormal("each", shape=3), dims="stored")
    with pytest.raises(ValueError, match="order is ambiguous"):
        ppc.PathwayEffects("beta", sets, 1, pm.HalfNormal("tau") * VALUES, dims="stored")
