"""Windows and troughs of SBML models and PEtab problems, against closed forms."""

import numpy as np
import pymc as pm
from numpy.testing import assert_allclose

import ppc_bio as ppc


def computed(model, *names):
    checks = [ppc.Plausible(name, lower=-1) for name in names]
    report = ppc.check(model, checks, draws=3, random_seed=1, progressbar=False)
    assert report.ok, report
    return [report[name].values[0] for name in (*names, "k")]


def test_a_window_closes_before_a_timed_event(sbml_file):
    path = sbml_file(events={"refill": {"trigger": "time >= 2", "changes": {"A": "8"}}})
    with pm.Model() as model:
        params = {"k": pm.Uniform("k", 0.4, 0.6)}
        ppc.read_sbml(path).build("system", params=params, times=[0, 2, 4])
    trough, auc, before, k = computed(model, "A.final[0:2]", "A.auc[1:3]", "A.before")
    assert_allclose(trough, 8 * np.exp(-2 * k), 1e-6)
    assert_allclose(auc, 8 * (1 - np.exp(-2 * k)) / k, 1e-6)
    assert_allclose(before.T, [8 + 0 * k, trough, trough], 1e-5)


def test_petab_experiments_with_steady_states_and_their_own_starts(petab_file):
    path = petab_file(
        2,
        condition="conditionId|targetId|targetValue\nfill|A|4",
        experiment="experimentId|time|conditionId\nrested|-inf|\nrested|0|fill\nlate|1|fill",
        measurement="""observableId|experimentId|time|measurement
            signal|rested|2|1
            signal|rested|inf|0
            signal|late|2|1""",
        parameter="parameterId|lowerBound|upperBound|nominalValue|estimate\nk|0.4|0.6|0.5|true",
    )
    model = ppc.read_petab(path)
    auc, total, half_life, before, k = computed(
        model, "A.auc[0.5:3]", "A.cumulative_auc", "A.half_life", "A.before"
    )
    rested, late = (model.coords["condition"].index(name) for name in ("rested", "late"))
    assert_allclose(auc[:, rested], 4 * (np.exp(-k / 2) - np.exp(-3 * k)) / k, 1e-6)
    assert_allclose(auc[:, late], 4 * (1 - np.exp(-2 * k)) / k, 1e-6)
    assert_allclose(total[:, rested], 4 * -np.expm1(-np.outer(k, [0, 1, 2])) / k[:, None], 1e-5)
    assert_allclose(total[:, late], 4 * -np.expm1(-np.outer(k, [0, 0, 1])) / k[:, None], 1e-5)
    assert_allclose(half_life.T, [np.log(2) / k] * 2, 1e-5)
    assert_allclose(before[:, rested, 0], 0, atol=1e-6)
    assert_allclose(before[:, late, 2], 4 * np.exp(-k), 1e-5)
