"""Each block as a map from normals, and with its hyperparameters changed."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import sparse, special

import ppc_bio as ppc
from ppc_bio.sampling import PreparedPrior, Sampler

PAIRS = pd.DataFrame({"source": list("AABC"), "target": list("BCCD"), "sign": [1, -1, 0, 1]})
NETWORK = ppc.Network(PAIRS[["source", "target"]])
LAYERS = ppc.CrossLayer(PAIRS.assign(target=list("ghhi")))
SETS = ppc.GeneSets({"P": ["g1", "g2"], "Q": ["g2", "g3"]})

# Each takes a hyperparameter that is valid between 0 and 1, and invalid below 0.
BLOCKS = {
    "Edges": lambda a: ppc.Edges("x", NETWORK, p=a * np.array([1, 1, 0.1, 0.5]), background_p=0.1),
    "Links": lambda a: ppc.Links("x", LAYERS, p=a, source_propensity=pm.Normal("h", shape=3)),
    "MRF": lambda a: ppc.MRF("x", NETWORK, logit_p=-1, coupling=a),
    "NetworkEffects": lambda a: ppc.NetworkEffects("x", NETWORK, sigma=2, rho=a),
    "PathwayEffects": lambda a: ppc.PathwayEffects("x", SETS, a, 0.3),
    "LinkEffects": lambda a: ppc.LinkEffects(
        "x", ppc.Links("on", LAYERS, p=0.7), [1.0, 2.0, -1.0], sigma=a, sign=LAYERS["sign"]
    ),
}


def model_of(write):
    with pm.Model() as model:
        write()
    return model


def x_of(batch):
    x = batch.values["x"]
    return x.toarray() if sparse.issparse(x) else x


def normals(prior, size):
    return np.random.default_rng(1).standard_normal((size, prior.dimension))


@pytest.mark.parametrize("name", BLOCKS)
def test_the_map_has_the_moments_of_ordinary_draws_and_moves_gradually(name):
    prior, size = PreparedPrior(model_of(lambda: BLOCKS[name](pm.Uniform("a", 0.4, 0.9)))), 20_000
    prior, z = pickle.loads(pickle.dumps(prior)), normals(prior, size)
    mapped, ordinary = x_of(prior.from_normals(z)), x_of(prior.draw(1, 0, size))
    assert mapped.dtype == ordinary.dtype
    ours, theirs = (
        np.c_[x, (x[:, :, None] * x[:, None]).reshape(size, -1)] for x in (mapped, ordinary)
    )
    error = np.sqrt((ours.var(axis=0) + theirs.var(axis=0)) / size)
    np.testing.assert_array_less(abs(ours.mean(axis=0) - theirs.mean(axis=0)), 4.5 * error)
    np.testing.assert_allclose(x_of(prior.from_normals(z[5:6])), mapped[5:6], atol=1e-7)
    nudged = x_of(prior.from_normals(z[:2000] + 1e-4))
    assert np.isclose(nudged, mapped[:2000], atol=0.01).mean() > 0.99


@pytest.mark.parametrize("name", BLOCKS)
@pytest.mark.parametrize("value", [0.8, -0.5])
def test_changed_data_equal_a_rebuilt_block(name, value):
    old, new = (model_of(lambda a=a: BLOCKS[name](pm.Data("a", a))) for a in (0.01, value))
    changed = PreparedPrior(old, free=["a"]).with_values({("a", "value"): value})
    z, ordinary = normals(changed, 50), Sampler(new).draw(1, 0, 50)
    mapped = changed.from_normals(z)
    np.testing.assert_array_equal(x_of(changed.draw(1, 0, 50)), x_of(ordinary))
    np.testing.assert_array_equal(x_of(mapped), x_of(PreparedPrior(new).from_normals(z)))
    listed = [
        {(x.variable, x.reason, len(x.positions)) for x in b.failures} for b in (mapped, ordinary)
    ]
    assert listed[0] == listed[1]
    assert np.isnan(x_of(mapped)).any() == (value < 0)


def test_a_mapped_field_has_the_enumerated_law():
    prior = PreparedPrior(model_of(lambda: ppc.MRF("x", NETWORK, logit_p=-2, coupling=2)))
    states = np.array(list(itertools.product([0, 1], repeat=4)))
    together = (states[:, NETWORK.source_index] * states[:, NETWORK.target_index]).sum(axis=1)
    expected = special.softmax(-2 * states.sum(axis=1) + 2 * together)
    codes = x_of(prior.from_normals(normals(prior, 40_000))) @ [8, 4, 2, 1]
    shares = np.bincount(codes.astype(int), minlength=16) / 40_000
    np.testing.assert_array_less(abs(shares - expected), 4.5 * np.sqrt(expected / 40_000))


def test_mapped_network_effects_have_the_exact_covariance():
    prior = PreparedPrior(model_of(lambda: ppc.NetworkEffects("x", NETWORK, sigma=2, rho=0.9)))
    factor = x_of(prior.from_normals(np.eye(prior.dimension)))
    adjacency = np.zeros((4, 4))
    adjacency[NETWORK.source_index, NETWORK.target_index] = 1
    adjacency += adjacency.T
    precision = np.diag(adjacency.sum(axis=0)) - 0.9 * adjacency
    np.testing.assert_allclose(factor.T @ factor, 4 * np.linalg.inv(precision), rtol=1e-7)


@pytest.mark.parametrize(("block", "knowledge"), [(ppc.Edges, NETWORK), (ppc.Links, LAYERS)])
def test_the_normal_of_background_edges_is_marked_as_a_seed(block, knowledge):
    prior = PreparedPrior(model_of(lambda: block("x", knowledge, p=0.5, background_p=0.1)))
    assert prior.is_seed.tolist() == [False] * 4 + [True]
    assert prior.columns["x@seed"] == slice(4, 5)
    assert isinstance(prior.from_normals(normals(prior, 2)).values["x"], sparse.csr_array)


def test_a_rare_edge_comes_on_far_in_the_tail():
    prior = PreparedPrior(model_of(lambda: ppc.Edges("x", NETWORK, p=special.ndtr(-8))))
    assert x_of(prior.from_normals([[7.99, 8.01, 0, -8]])).tolist() == [[0, 1, 0, 0]]


def test_the_shared_scale_of_pathways_can_be_freed():
    old, new = (model_of(lambda a=a: BLOCKS["PathwayEffects"](a)) for a in (0.8, 0.4))
    changed = PreparedPrior(old, free={"x_shared": ["sigma"]}).with_values(
        {("x_shared", "sigma"): 0.4}
    )
    np.testing.assert_array_equal(x_of(changed.draw(1, 0, 9)), x_of(Sampler(new).draw(1, 0, 9)))
