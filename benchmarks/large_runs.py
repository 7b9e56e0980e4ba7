"""Time and peak memory of `check` on very many draws, and on very large ones."""

import numpy as np
import pymc as pm

import ppc_bio as ppc
from models import pathway

from ._timing import in_new_process, seconds, show


def rare_tail():
    # 4.892 standard deviations leave one draw in a million outside.
    edge = 4.892 * 0.725**0.5
    return pathway.build(), ppc.Plausible("contrast", -edge, edge, tolerate=2e-6)


def count_matrix():
    with pm.Model(coords={"subject": range(100), "gene": range(20_000)}) as model:
        level = pm.Normal("level", 3, 1.5, dims="gene")
        depth = pm.Normal("depth", 0, 0.3, dims="subject")
        mean = np.exp(level + depth[:, None])
        pm.NegativeBinomial("counts", mu=mean, alpha=5, dims=("subject", "gene"))
    return model, ppc.Plausible("counts", upper=100_000, tolerate=0.05)


def run(workload, draws):
    model, check = workload()
    reports = []
    took = seconds(
        lambda: reports.append(
            ppc.check(model, check, draws=draws, random_seed=1, progressbar=False)
        )
    )
    row = reports[0].table.iloc[0]
    return {"draws": draws, "seconds": took, "violations": row.violations, "verdict": row.verdict}


if __name__ == "__main__":
    rows = []
    for workload, draws in [(rare_tail, 10**7), (rare_tail, 10**8), (count_matrix, 1000)]:
        result, peak = in_new_process(run, workload, draws)
        rows.append({"workload": workload.__name__, **result, "peak GB": peak})
    show("check in bounded memory, on all cores", rows)
