"""Every other thing that a user calls, on small and large inputs, and how the time scales."""

import io
import logging
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

import ppc_bio as ppc
from models import biomarker, biomarker_pymc_ode, dose_ranging, network, pathway, two_layer

from ._timing import best_seconds, seconds, show

QUIET = {"random_seed": 1, "progressbar": False}


def imports():
    lines = ["import pymc", "import ppc_bio", "import ppc_bio; ppc_bio.load"]
    lines += [f"import ppc_bio; ppc_bio.{name}" for name in ("read_network", "check")]
    return [
        {
            "code": line,
            "seconds": best_seconds(lambda c=line: subprocess.run([sys.executable, "-c", c])),
        }
        for line in lines
    ]


def picture(report, **options):
    report.plot(**options).viz["figure"].item().savefig(io.BytesIO(), format="png")
    plt.close("all")


def report_calls(worked, draws, folder):
    model, saved, small = worked.build(), folder / "report.nc", folder / "small.nc"
    report = ppc.check(model, worked.checks, draws=draws, **QUIET)
    report.save(saved)

    def fresh():
        # A report caches its tables and text.
        return ppc.Report(report._results)

    calls = {
        "check": lambda: ppc.check(model, worked.checks, draws=draws, **QUIET),
        "display": lambda: (repr(fresh()), fresh()._repr_html_()),
        "summary": lambda: fresh().summary,
        "explain": lambda: fresh().explain(),
        "plot": lambda: picture(report),
        "to_html": lambda: report.to_html(folder / "report.html"),
        "save": lambda: report.save(saved),
        "load": lambda: ppc.load(saved),
        "save small": lambda: report.save(small, small=True),
        "check saved": lambda: ppc.check(saved, worked.checks, **QUIET),
    }
    times = {name: best_seconds(call, repeats=2, budget=1) for name, call in calls.items()}
    sizes = {"MB": saved.stat().st_size / 1e6, "small MB": small.stat().st_size / 1e6}
    return {"model": worked.__name__.removeprefix("models."), "draws": draws, **times, **sizes}


def posterior_calls(subjects, times=12):
    """On four chains of 1,000 draws, for which independent ones stand in."""
    rng, hours = np.random.default_rng(0), np.arange(times)
    with pm.Model(coords={"subject": range(subjects), "time": hours}) as model:
        level = pm.Normal("level", pm.Normal("typical"), 0.3, dims="subject")
        data = rng.lognormal(-0.1 * hours, 0.5, (subjects, times))
        dims = ("subject", "time")
        pm.LogNormal("y", level[:, None] - 0.1 * hours, 0.4, observed=data, dims=dims)
    fitted = {
        "typical": (("chain", "draw"), rng.normal(0, 0.05, (4, 1000))),
        "level": (("chain", "draw", "subject"), rng.normal(0, 0.3, (4, 1000, subjects))),
    }
    tree = xr.DataTree.from_dict({"posterior": xr.Dataset(fitted, {"subject": range(subjects)})})
    checks = [ppc.Plausible("y", upper=4, allow={"subject": 0.05}, tolerate=0.05)]
    report = ppc.check(tree, checks, model=model, **QUIET)
    calls = {
        "check": lambda: ppc.check(tree, checks, model=model, **QUIET),
        "observed": lambda: ppc.Report(report._results).observed,
        "vpc": report.vpc,
        "plot of the vpc": lambda: picture(report, kind="vpc"),
    }
    timed = {name: best_seconds(call, repeats=2, budget=1) for name, call in calls.items()}
    return {"observations": subjects * times, **timed}


def plot_kinds(draws):
    ode = ppc.check(biomarker.build(), biomarker.checks, draws=draws, **QUIET)
    graph = ppc.check(network.build(), network.checks, draws=draws, **QUIET)
    layers = ppc.check(two_layer.build(), two_layer.checks, draws=draws // 100, **QUIET)
    plots = dict.fromkeys(["overview", "trajectory", "over_time", "cause"], (ode, None))
    plots |= {"dist": (graph, "edges.count"), "degree": (graph, None)}
    plots["forest"] = (layers, "response.pathway_mean")
    return {"draws": draws} | {
        kind: best_seconds(lambda r=report, q=name, k=kind: picture(r, quantity=q, kind=k), 2)
        for kind, (report, name) in plots.items()
    }


def changed_prior(ours, stock):
    """A new prior in a warm process: our displayed report against stock PyMC's draws alone."""

    def with_prior(worked, scale):
        # A variable with a new constant makes the graph as new as an edited prior does.
        model = worked.build()
        with model:
            pm.Normal("edited", 0, scale)
        return model

    def displayed(scale):
        ppc.check(with_prior(ours, scale), ours.checks, **QUIET)._repr_html_()

    def drawn(scale):
        pm.sample_prior_predictive(4000, with_prior(stock, scale), random_seed=1)

    displayed(1.0), drawn(1.0)
    own, theirs = (
        min(seconds(lambda s=s, f=f: f(s)) for s in (2.0, 3.0)) for f in (displayed, drawn)
    )
    name = stock.__name__.removeprefix("models.")
    return {"stock model": name, "report": own, "stock draws": theirs, "ratio": theirs / own}


def with_genes(size):
    genes = np.array([f"g{i}" for i in range(size)])
    rng = np.random.default_rng(0)
    sets = ppc.GeneSets({f"s{i}": rng.choice(genes, 30, replace=False) for i in range(size // 10)})
    with pm.Model() as model:
        ppc.PathwayEffects("beta", sets, 0.8, 0.3)
    return model


def with_edges(size):
    ends = np.random.default_rng(0).integers(size // 20, size=(size, 2)).astype(str)
    with pm.Model() as model:
        ppc.Edges("edges", ppc.Network(pd.DataFrame(ends, columns=["source", "target"])), p=0.05)
    return model


def dosed(doses=10, subjects=1):
    with pm.Model(coords={"subject": range(subjects)}) as model:
        ppc.ODE(
            "pk",
            lambda t, y, p: {"depot": -y.depot, "central": y.depot - p.k * y.central},
            initial={"depot": 0, "central": 0},
            params={"k": pm.LogNormal("k", -2, 0.3, dims="subject")},
            doses=[ppc.Dose("depot", 100, every=12, count=doses)],
            times=np.linspace(0, 12 * doses, 21),
            dims="subject",
        )
    return model


def scaling():
    workloads = {
        "draws": (lambda n: (pathway.build(), n), 10**6),
        "genes": (lambda n: (with_genes(n), 4000), 2000),
        "edges": (lambda n: (with_edges(n), 4000), 50_000),
        "doses": (lambda n: (dosed(doses=n), 4000), 30),
        "subjects": (lambda n: (dosed(subjects=n), 1000), 20),
    }
    for name, (build, size) in workloads.items():
        small, large = (
            best_seconds(lambda m=model, d=draws: ppc.check(m, draws=d, **QUIET), 3)
            for model, draws in (build(size), build(10 * size))
        )
        yield {
            "of": name,
            "from": size,
            "seconds": small,
            "ten times": large,
            "ratio": large / small,
        }


if __name__ == "__main__":
    matplotlib.use("Agg")
    logging.getLogger("pymc").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", "Numba will use object mode")
    show("Seconds for a new process to run", imports())
    runs = [(biomarker, 4000), (biomarker, 10**6), (pathway, 10**6), (dose_ranging, 1000)]
    with tempfile.TemporaryDirectory() as folder:
        rows = [report_calls(*run, Path(folder)) for run in [*runs, (two_layer, 4000)]]
    show("Seconds for each call, warm", rows)
    show("Seconds for a posterior of 4,000 draws", [posterior_calls(10), posterior_calls(1000)])
    show("Seconds for each plot, to a PNG", [plot_kinds(4000), plot_kinds(10**6)])
    pairs = [(biomarker, biomarker_pymc_ode), (biomarker, biomarker), (pathway, pathway)]
    pairs += [(network, network), (two_layer, two_layer)]
    show("A changed prior, 4,000 draws, in seconds", [changed_prior(*pair) for pair in pairs])
    show("Ten times the work, through check", list(scaling()))
