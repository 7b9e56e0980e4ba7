from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import ppc_bio as ppc


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def report_on():
    """Checks given draws. Each variable is an array, or its dimensions and an array."""

    def checked(checks=(), coords=None, memory="400MB", **variables):
        pairs = {k: v if isinstance(v, tuple) else ((), v) for k, v in variables.items()}
        data = {
            k: (("chain", "draw", *dims), np.asarray(v)[None]) for k, (dims, v) in pairs.items()
        }
        tree = xr.DataTree.from_dict({"prior": xr.Dataset(data, coords=coords)})
        return ppc.check(tree, checks, memory=memory, progressbar=False)

    return checked


class Drawn:
    """What a plot on the back end "none" holds."""

    def __init__(self, plots):
        self.plots, self.panels = plots, list(plots.viz["plot"].values)
        self.caption = plots.viz.attrs["caption"]
        self.text = " ".join(text["text"] for text in plots.get_viz("figure")["texts"])

    def mark(self, visual, panel=0):
        return self.plots.viz[visual]["artist"].values[panel] if visual in self.plots.viz else None

    def setting(self, function, panel=0):
        return next(item for item in self.panels[panel] if item["function"] == function)

    def bars(self, visual="dist", panel=0):
        """The centres and heights of a histogram's bars."""
        mark = self.mark(visual, panel)
        return mark["x"].reshape(-1, 4).mean(axis=1), mark["y_top"][1::4]

    def lines(self, visual, panel=0):
        """The y of each of several lines of equal length."""
        mark = self.mark(visual, panel)
        return mark["y"].reshape(np.isnan(mark["x"]).sum(), -1)[:, :-1]


@pytest.fixture(scope="session")
def drawn():
    return lambda source, *names, **options: Drawn(source.plot(*names, backend="none", **options))


@pytest.fixture(scope="session")
def oral():
    def equations(t, y, p):
        change = {"depot": -p.ka * y.depot, "central": p.ka * y.depot - p.k * y.central}
        return change, {"conc": y.central / p.V}

    return equations


@pytest.fixture(scope="session")
def dosed(oral):
    """Oral doses, with outputs so far apart that every peak falls between two of them."""
    with pm.Model() as model:
        ppc.ODE(
            "pk",
            oral,
            initial={"depot": 0, "central": 0},
            params={"ka": 1, "k": 0.2, "V": pm.LogNormal("V", np.log(20), 0.3)},
            times=[0, 12, 24],
            doses={
                "low": [ppc.Dose("depot", 10)],
                "high": [ppc.Dose("depot", 100, every=12, count=2)],
            },
            units={
                "time": "hour",
                "ka": "1/hour",
                "k": "1/hour",
                "depot": "mg",
                "central": "mg",
                "V": "L",
                "conc": "mg/L",
            },
        )
    check = ppc.Plausible("conc", upper=5, by="scenario", rationale="toxic above this")
    return ppc.check(model, [check], draws=500, random_seed=1, progressbar=False)


@pytest.fixture(scope="session")
def five_nodes():
    pairs = pd.DataFrame(list(combinations("ABCDE", 2)), columns=["source", "target"])
    return ppc.Network(pairs)


@pytest.fixture(scope="session")
def hostile(report_on):
    """A report in which every piece of the user's text is markup to some renderer."""
    label, level = "cost $\\frac$ <script>alert(1)</script>", "$a$ <b>&amp;"
    values = np.random.default_rng(0).normal(size=(300, 2))
    check = ppc.Plausible("x", upper=1, by="site", label=label, rationale="<img src=x> & more")
    return report_on([check], {"site": [level, "_other"]}, x=(("site",), values), z=values[:, 0])
