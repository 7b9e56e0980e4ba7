"""Back ends, styles and options."""

import io
import json

import matplotlib as mpl
import numpy as np
import pytest
from arviz_base.labels import MapLabeller
from arviz_plots import PlotCollection

import ppc_bio as ppc


@pytest.mark.parametrize("backend", ["matplotlib", "plotly"])
@pytest.mark.parametrize("kind", [None, "dist", "forest", "over_time", "cause"])
def test_every_kind_draws_on_each_back_end(dosed, backend, kind):
    plots = dosed.plot(kind=kind, backend=backend)
    assert isinstance(plots, PlotCollection)
    figure = plots.get_viz("figure")
    if backend == "plotly":
        assert "500 draws, none failed" in figure.to_json()
    else:
        figure.savefig(io.BytesIO(), dpi=20)
        assert any("500 draws, none failed" in text.get_text() for text in figure.texts)


def test_plotly_gets_a_real_log_axis(report_on):
    report = report_on(x=np.logspace(-3, 3, 500))
    axis = report.plot("x", backend="plotly").get_viz("figure").layout.xaxis
    assert axis.type == "log"
    assert axis.range == pytest.approx((-3, 3), abs=0.3)


def test_text_stays_text_on_matplotlib(hostile):
    figure = hostile.plot().get_viz("figure")
    figure.savefig(io.BytesIO(), dpi=20)  # As mathtext, the label would not parse.
    assert figure.axes[1].get_yticklabels()[0].get_text() == r"\$a\$ <b>&amp;"


def test_text_stays_text_on_plotly(hostile):
    text = json.dumps(json.loads(hostile.plot(backend="plotly").get_viz("figure").to_json()))
    assert "&lt;script&gt;" in text
    assert "<script>" not in text
    assert "$" not in text


@pytest.mark.parametrize("style", ["default", "arviz-variat"])
def test_all_text_lies_inside_the_figure(report_on, style):
    name = "A_VERY_LONG_NAME_" * 12
    checks = [ppc.Plausible(name, 0.1, 0.9), ppc.Plausible(name, upper=0.5, label="why " * 80)]
    with mpl.style.context(style):
        figure = report_on(checks, **{name: np.linspace(0, 1, 99)}).plot().get_viz("figure")
        used, whole = figure.get_tightbbox(), figure.bbox_inches
    assert (used.min >= 0).all()
    assert (used.max <= whole.max).all()


def test_styles_are_followed_and_left_alone(dosed):
    with mpl.style.context("arviz-variat"):
        before = dict(mpl.rcParams)
        median = dosed.plot("conc").get_viz("median", panel=0)
        assert dict(mpl.rcParams) == before
    assert median.get_color() == "#36acc6"


def test_arviz_arguments(dosed):
    plots = dosed.plot(
        var_names=["conc"],
        col_wrap=1,
        labeller=MapLabeller(var_name_map={"conc": "Plasma level"}),
        visuals={"median": {"color": "purple"}, "paths": False, "legend": False},
        figure_kwargs={"figsize": (5, 8)},
    )
    figure = plots.get_viz("figure")
    assert figure.get_size_inches() == pytest.approx((5, 8))
    assert figure.axes[0].get_position().y0 > figure.axes[1].get_position().y1
    assert figure.axes[0].get_ylabel() == "Plasma level (mg/L)"
    assert plots.get_viz("median", panel=1).get_color() == "purple"
    assert "paths" not in plots.viz
    assert not figure.legends


def test_a_loaded_report_plots_the_same(dosed, drawn, tmp_path):
    dosed.save(tmp_path / "report.nc")
    again, first = drawn(ppc.load(tmp_path / "report.nc")), drawn(dosed)
    assert again.text == first.text
    np.testing.assert_equal(again.panels, first.panels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantity": "conk"}, "Did you mean 'conc'"),
        ({"kind": "trajectories"}, "Did you mean 'trajectory'"),
        ({"num_sample": 3}, "Did you mean 'num_samples'"),
        ({"visuals": {"medain": False}}, "Did you mean 'median'"),
        ({"backend": "bokeh"}, "matplotlib, plotly, none"),
        ({"ci_probs": 0.9}, "two rising probabilities"),
        ({"max_rows": 0}, "at least 1"),
        ({"quantity": "conc", "coords": {"scenario": "mid"}}, "coords= for 'conc' finds nothing"),
        ({"quantity": "V", "kind": "trajectory"}, "does not run over time"),
        ({"quantity": "V", "kind": "degree"}, "needs edges or links"),
        ({"quantity": "V", "row": 0}, "only one of"),
    ],
)
def test_mistakes_are_named(dosed, options, message):
    with pytest.raises(ValueError, match=message):
        dosed.plot(**options)
