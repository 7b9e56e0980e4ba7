"""Batched evaluation gives what PyTensor gives for each draw alone."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse as ps
import pytensor.tensor as pt
import pytest
from pytensor.scan import until
from scipy import sparse

from ppc_bio.sampling import Sampler

MATRIX = np.arange(12.0).reshape(4, 3) - 4
MASK = np.array([True, False, True, True])


def spd(x):
    return x[0] @ x[0].T + pt.eye(3)


def scan(step, **options):
    return pytensor.scan(step, return_updates=False, **options)


# x has shape (2, 3, 4), and i holds two indices below 3.
VECTORISED = {
    "arithmetic": lambda x, i: x * x[0] + 2 - x[0, 0] / 3 + abs(x) ** 0.5 + pt.exp(i[0]),
    "special": lambda x, i: pt.softplus(x) + pt.sigmoid(x) + pt.erf(x) + pt.log1mexp(-abs(x)),
    "rounding": lambda x, i: pt.round(x, "half_away_from_zero") + pt.clip(x, -1, 0.5) + x % 1,
    "integers": lambda x, i: (i // 2 + i % 2 + (i & 1) + i**2) * (x[0, 0, :2] * 5).astype("int32"),
    "logic": lambda x, i: ((x > 0) & ~(x > 1)) | pt.eq(i[0], 1),
    "switch": lambda x, i: pt.switch(x > 0, pt.log(x), i[0]),
    "like": lambda x, i: pt.ones_like(x) + pt.full((2, 3, 4), x[0, 0]) + pt.zeros(x.shape),
    "sums": lambda x, i: x.sum() + x.mean(axis=(0, 1)) + x.prod(-1).max(0).min() + x.std(),
    "any all": lambda x, i: (x > 1).any(axis=1) ^ (x > -1).all(axis=1),
    "count": lambda x, i: (x > 0).sum(axis=-1) + i.prod() + i.max(),
    "cumulative": lambda x, i: x.cumsum(axis=1) + x.cumprod(axis=-1) + pt.diff(x).sum(),
    "order": lambda x, i: x.sort(axis=1) + x.argsort(axis=-1) + x.argmax() + x.argmin((0, 1)),
    "softmax": lambda x, i: pt.special.softmax(x, axis=-1) + pt.logsumexp(x, axis=0),
    "reshape": lambda x, i: x.transpose(2, 0, 1).reshape((-1, 2)).ravel()[None, :, None],
    "join": lambda x, i: pt.concatenate([x[0], MATRIX.T, pt.stack([x[1, 0], x[0, 1]])], axis=-2),
    "split": lambda x, i: pt.split(x, [1, 3], axis=-1)[1],
    "repeat": lambda x, i: pt.tile(pt.repeat(x, [1, 0, 2], axis=1), 2) + pt.roll(x, 1).sum(),
    "diagonal": lambda x, i: pt.diag(pt.diagonal(x[0])) + pt.tril(spd(x)),
    "slices": lambda x, i: x[1, ::-1, 1:3],
    "take": lambda x, i: x[:, [2, 0, 2]],
    "take with scalar": lambda x, i: x[1, :, [2, 0]],
    "take apart": lambda x, i: x[[1, 0], :, [[3], [1], [0]]],
    "take together": lambda x, i: x[:, [1, 0], [3, 1]],
    "mask": lambda x, i: x[..., MASK],
    "random scalar index": lambda x, i: x[:, i[0], 1:],
    "random index": lambda x, i: x[:, i - 3],
    "random index apart": lambda x, i: x[i % 2, 1:, i[0]],
    "random index of constant": lambda x, i: pt.as_tensor(MATRIX)[:, i],
    "set": lambda x, i: x[:, 1].set(x[0, 0]),
    "set in constant": lambda x, i: pt.zeros((3, 4))[1:, ::2].inc(x[0, 0, 0]),
    "add with repeats": lambda x, i: pt.zeros(5)[[1, -1, 1, 0]].inc(x[0, 0]),
    "add apart": lambda x, i: x[[1, 1], :, [3, 3]].inc(x[0, :, 0]),
    "set by mask": lambda x, i: x[..., MASK].set(7),
    "add at random": lambda x, i: x[:, i].inc(x[0, :2]),
    "set at random": lambda x, i: x[:, i[0]].set(x[0, 0]),
    "along axis": lambda x, i: pt.take_along_axis(x, x.argsort(axis=1), axis=1),
    "products": lambda x, i: x @ MATRIX + (MATRIX @ x[0]).sum() + x[0, 0] @ x[1, 1],
    "more products": lambda x, i: pt.dot(MATRIX.T, x[0, 0]) + (x @ x.mT).sum(axis=0),
    "einsum": lambda x, i: pt.einsum("abc,dbc->ad", x, x) + pt.outer(i, i),
    "sparse": lambda x, i: ps.structured_dot(sparse.csr_matrix(MATRIX), x[0]),
    "sparse vector": lambda x, i: ps.dot(ps.as_sparse(sparse.csc_matrix(MATRIX)), x[0, :, 0]),
    "sparse right": lambda x, i: ps.dot(x[0], ps.as_sparse(sparse.csc_matrix(MATRIX))),
    "cholesky": lambda x, i: pt.linalg.cholesky(spd(x)) + pt.linalg.cholesky(spd(x), lower=False),
    "stacked cholesky": lambda x, i: pt.linalg.cholesky(x @ x.mT + pt.eye(3)),
    "solve": lambda x, i: pt.linalg.solve(spd(x), x[1]) + pt.linalg.det(spd(x)),
    "solve fixed": lambda x, i: pt.linalg.solve(MATRIX[:3] + 9 * np.eye(3), x),
    "triangular": lambda x, i: pt.linalg.solve_triangular(spd(x), x[1, :, 0], lower=True),
    "triangular fixed": lambda x, i: pt.linalg.solve_triangular(MATRIX[:3] + 9, x[1, :, 0]),
    "inverse": lambda x, i: pt.linalg.inv(spd(x)) + pt.linalg.kron(x[0], x[1])[:3, :3],
    "interp": lambda x, i: pt.interp(x, np.arange(-1.0, 2), np.array([3.0, 1, 4])),
    "ifelse": lambda x, i: pytensor.ifelse(i[0] > 0, x[0], x[1] * 2),
    "scan": lambda x, i: scan(
        lambda row, t, a, b, w: [a * row + b * w.sum() + t, a.sum()],
        sequences=[x[0], pt.arange(3)],
        outputs_info=[{"initial": x[1, :2], "taps": [-2, -1]}, None],
        non_sequences=[x[1]],
    )[0],
}
LOOPED = {
    "expm": lambda x, i: pt.linalg.expm(x[..., :3]),
    "eigenvalues": lambda x, i: pt.linalg.eigh(spd(x))[0],
    "random mask": lambda x, i: x[x > 0].sum() + x[x < 0].set(0),
    "random slice": lambda x, i: pt.exp(x[:, : i[0]]).sum(axis=1),
    "random length": lambda x, i: pt.arange(i[0]).shape[0] + pt.ones(i[1] + 1).cumsum()[-1],
    "random sparse": lambda x, i: ps.structured_dot(ps.csr_from_dense(x[0]), x[1].T),
    "random steps": lambda x, i: scan(lambda y: y * 2, outputs_info=x[0], n_steps=i[0] + 1)[-1],
    "while": lambda x, i: scan(
        lambda y: (y * 2, until(y > 3)), outputs_info=abs(x[0, 0, 0]), n_steps=6
    ).sum(),
    "gradient of scan": lambda x, i: pt.grad(
        scan(lambda y: y**2, outputs_info=x[0], n_steps=2).sum(), x
    ),
}


def model_of(expression):
    with pm.Model() as model:
        x, i = pm.Normal("x", shape=(2, 3, 4)), pm.DiscreteUniform("i", 0, 2, shape=2)
        pm.Deterministic("y", expression(x, i))
    return model


@pytest.mark.parametrize("name", VECTORISED | LOOPED)
def test_each_draw_is_what_pytensor_computes(name):
    model = model_of((VECTORISED | LOOPED)[name])
    sampler = Sampler(model)
    batch = sampler.draw(1, 0, 7)
    alone = pytensor.function([model["x"], model["i"]], model["y"], on_unused_input="ignore")
    expected = np.array(list(map(alone, batch.values["x"], batch.values["i"])))
    np.testing.assert_allclose(batch.values["y"], expected, rtol=1e-9, atol=1e-12, strict=True)
    assert not batch.failures
    assert (sampler.batch_size > 200) == (name in VECTORISED)


@pytest.mark.parametrize("name", VECTORISED | LOOPED)
def test_a_failed_draw_stays_failed_and_spoils_no_other(name):
    expression = (VECTORISED | LOOPED)[name]
    with pm.Model() as model:
        x, i = pm.Normal("x", shape=(2, 3, 4)), pm.DiscreteUniform("i", 0, 2, shape=2)
        spoil = pt.sqrt(pm.Uniform("u", 1, 2))
        pm.Deterministic("y", expression(x * spoil, (i * spoil).astype("int64")))
    sampler = Sampler(model)
    clean = sampler.replay({"u": np.ones(3)}, 3, 1, 0).values["y"]
    batch = sampler.replay({"u": np.array([1.0, -1, 1])}, 3, 1, 0)
    np.testing.assert_allclose(batch.values["y"][::2], clean[::2], rtol=1e-9)
    assert np.isnan(batch.values["y"][1]).any()
    assert [(list(each.positions), each.variable) for each in batch.failures] == [([1], "y")]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (lambda x: pt.log(1 + pt.exp(x)), lambda x: np.logaddexp(0, x)),
        (lambda x: pt.log1p(pt.exp(x)), lambda x: np.logaddexp(0, x)),
        (lambda x: pt.exp(x) / (1 + pt.exp(x)), lambda x: np.exp(-np.logaddexp(0, -x))),
        (lambda x: pt.log(pt.sigmoid(x)), lambda x: -np.logaddexp(0, -x)),
        (lambda x: pt.log(pt.exp(x).sum()), lambda x: np.logaddexp(*x.T)),
    ],
)
def test_expressions_that_pytensor_stabilises_stay_finite(expression, expected, draw):
    with pm.Model():
        pm.Deterministic("y", expression(pm.Normal("x", 0, 1000, shape=2)))
        values = draw(100).values
    np.testing.assert_allclose(values["y"], expected(values["x"]), atol=1e-12)
