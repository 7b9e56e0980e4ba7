"""The causes go by the names that the user wrote."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import ppc_bio as ppc
from ppc_bio import Plausible

COORDS = {"subject": range(40), "dose": [1, 10, 100], "pk": ["CL", "V", "ka"]}
BOUND = Plausible("volume", upper=100)


def population(centred=False, dims=("subject", "pk"), **options):
    with pm.Model(coords=COORDS) as model:
        factor = pm.LKJCholeskyCov("omega", 2, 3, pm.HalfNormal.dist(0.5), **options)
        factor = (
            factor[0] if isinstance(factor, tuple) else pm.math.expand_packed_triangular(3, factor)
        )
        pm.Deterministic("decoy", (factor**2).sum() * np.array([1, 10, 100]), dims="dose")
        if centred:
            eta = pm.MvNormal("eta", 0, chol=factor, dims=dims)
        else:
            eta = pm.Deterministic("eta", pm.Normal("z", shape=(40, 3)) @ factor.T, dims=dims)
        pm.Deterministic("volume", 30 * pt.exp(eta[:, 1]), dims="subject")
    return model


@pytest.mark.parametrize("options", [{}, {"compute_corr": False}, {"store_in_trace": False}])
def test_the_sd_is_named_in_place_of_a_slot_of_the_factor(check, options):
    report = check(population(**options), [BOUND], draws=800)
    why = report.explain()
    assert why.ranking.index[0] == "omega_stds[V]"
    assert "omega" not in why.ranking.index
    packed = report["omega"].values[0][why.worst.index]
    assert why.worst["omega_stds[V]"].to_numpy() == pytest.approx(np.hypot(*packed[:, 1:3].T))


def test_the_sd_is_a_hyperparameter_of_centred_effects(check):
    ranking = check(population(centred=True), [BOUND], draws=800).explain().ranking
    assert ranking.role["omega_stds[V]"] == "through eta"


def test_a_dimension_that_only_has_the_right_length_gives_no_labels(check):
    ranking = check(population(dims=None), [BOUND], draws=800).explain().ranking
    assert ranking.index[0] == "omega_stds[1]"


def test_without_the_model_the_stored_sds_give_the_factor_away(check):
    tree = ppc.sample_prior_predictive(800, model=population(), random_seed=1)
    tree["prior"] = tree["prior"].to_dataset().drop_vars(["eta", "decoy"])
    names = check(tree, [BOUND]).explain().ranking.index
    assert names[0] == "omega_stds[1]"
    assert not any(name == "omega" or name.startswith("omega[") for name in names)


def test_a_correlation_is_named_by_its_pair(check):
    with pm.Model(coords={"pk": COORDS["pk"], "other": COORDS["pk"]}) as model:
        factor = pm.LKJCorr("R", n=3, eta=1, dims=("pk", "other"))
        pm.Deterministic("direct", (factor @ factor.T)[1, 2])
        _, corr, sds = pm.LKJCholeskyCov("omega", 1, 3, pm.HalfNormal.dist(1))
        pm.Deterministic("sd", sds, dims="pk")
        pm.Deterministic("packed", corr[2, 0])
    report = check(model, [Plausible(name, upper=0.5) for name in ("direct", "packed")])
    assert str(report.explain("direct").rule) == "R[V, ka] > 0.50"
    assert str(report.explain("packed").rule) == "omega_corr[CL, ka] > 0.50"


def test_a_markov_field_is_named_in_place_of_its_codes(check):
    network = ppc.Network({"source": list("abc"), "target": list("bcd")})
    with pm.Model() as model:
        selected = ppc.MRF("selected", network, -0.5, 0.2)
        pm.Deterministic("y", 5 * selected[2] + pm.Normal("slight", 0, 0.1))
    report = check(
        model, [Plausible("y", upper=3), Plausible("selected.count", upper=2)], draws=600
    )
    assert str(report.explain("y").rule) == "selected[c] == 1"
    assert "the randomness of selected itself" in " ".join(report.explain(1).sentences)
