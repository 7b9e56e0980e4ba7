import numpy as np
import pytest

import ppc_bio as ppc
from models import biomarker, biomarker_pymc_ode, dose_ranging


@pytest.mark.parametrize("worked", [biomarker, biomarker_pymc_ode])
def test_both_biomarker_models_find_the_same_draws(worked):
    report = ppc.check(worked.build(), worked.checks, draws=2000, random_seed=1)
    emax = report["emax"].values
    crosses_by_day_6 = 2 / -np.expm1(-2.4)
    assert report.table.violations.tolist() == [(emax > 2).sum(), (emax > crosses_by_day_6).sum()]


def test_only_the_top_dose_of_the_study_risks_high_exposure():
    report = ppc.check(dose_ranging.build(), dose_ranging.checks, draws=100, random_seed=1)
    peaks = report.table[report.table.index.str.startswith("peak exposure")]
    assert peaks.verdict.tolist() == ["pass", "pass", "pass", "fail"]
    assert report.failures.empty
