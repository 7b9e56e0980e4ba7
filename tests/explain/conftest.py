from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import ppc_bio as ppc
from ppc_bio.diagnostics import Count, Margins
from ppc_bio.explain._findings import investigate
from ppc_bio.explain._outcomes import Outcomes
from ppc_bio.explain._parameters import ParameterDraws
from ppc_bio.explain._ranking import rank
from ppc_bio.report.explanation._cause_sentences import ranking_table


@pytest.fixture(scope="session")
def check():
    return partial(ppc.check, random_seed=1, cores=1, progressbar=False)


@pytest.fixture(scope="session")
def fit():
    """The ranking, and the rule or None, for named arrays of draws.

    `outcome` marks the draws that violate, or is a margin.
    """

    def fit(arrays, outcome):
        hit = outcome if outcome.dtype == bool else outcome < 0

        def margins(draws):
            return Margins(outcome[draws], np.full(len(draws), np.inf), outcome[draws])

        parameters = [
            ParameterDraws(
                name,
                values.reshape(len(values), -1),
                tuple(map(np.arange, values.shape[1:])),
                discrete=values.dtype.kind != "f",
                position=position,
            )
            for position, (name, values) in enumerate(arrays.items())
        ]
        nobody, count = np.empty(0, int), Count(int(hit.sum()), 0, len(hit))
        outcomes = Outcomes(np.flatnonzero(hit), np.flatnonzero(~hit), nobody, count, nobody)
        if outcome is not hit:
            outcomes = replace(outcomes, margins=margins, graded=len(hit))
        findings = investigate(parameters, outcomes)
        return ranking_table(rank(findings)), next(iter(findings.rules), None)

    return fit
