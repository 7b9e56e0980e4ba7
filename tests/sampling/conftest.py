import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

from ppc_bio.sampling import Sampler, collect


@pytest.fixture
def draw():
    """All draws of the model in context, as one batch."""

    def draw(draws=4000, seed=1, **options):
        return collect(Sampler(pm.modelcontext(None), **options), draws, seed, cores=1)

    return draw


@pytest.fixture(autouse=True)
def _without_compilers():
    """Stock PyMC is the reference here, and compiling would take most of its time."""
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield


@pytest.fixture
def stock():
    return lambda variables, draws: pm.draw(variables, draws, random_seed=2, mode="FAST_COMPILE")


@pytest.fixture
def same_law():
    """Assert that two samples agree in each element, and in sums and products of elements."""

    def same_law(ours, theirs):
        assert ours.shape[1:] == theirs.shape[1:]
        ours, theirs = (x.reshape(len(x), -1).astype(float) for x in (ours, theirs))
        weights = np.random.default_rng(0).normal(size=ours.shape[1])
        views = [lambda x: x, lambda x: (x @ weights)[:, None], lambda x: x * np.roll(x, 1, 1)]
        for view in views:
            test = stats.ks_2samp(view(ours).round(9), view(theirs).round(9), method="asymp")
            assert test.pvalue.min() > 1e-5

    return same_law


@pytest.fixture
def failed():
    """The positions of a batch's failures, by variable."""

    def failed(batch):
        found = {}
        for positions, variable, _ in batch.failures:
            found.setdefault(variable, []).extend(positions)
        return {variable: sorted(positions) for variable, positions in found.items()}

    return failed
