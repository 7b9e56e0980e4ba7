import html
import re

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest

import ppc_bio as ppc


@pytest.fixture
def page(tmp_path):
    def written(report):
        report.to_html(tmp_path / "report.html")
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return written


def test_the_page_is_a_whole_record_and_leaves_matplotlib_alone(dosed, page):
    figure, settings = plt.figure(), dict(mpl.rcParams)
    text = page(dosed)
    assert plt.get_fignums() == [figure.number]
    assert dict(mpl.rcParams) == settings
    expected = [
        "<h2>Verdicts",
        "toxic above this",
        f"{dosed.table.violations.iloc[1]} / 500",
        "None of the 500 draws of the prior failed",
        "<h2>Causes",
        "the area under conc",
        "<h2>What was assumed",
        "LogNormal(",
        "<th>Seed</th>",
        "pymc 6.",
    ]
    places = [text.index(piece) for piece in expected]
    assert places == sorted(places)
    sources = re.findall(r'(?:src|href)="([^",]*)', text)
    assert len(sources) >= 4
    assert set(sources) == {"data:image/png;base64"}


def test_names_and_rationales_are_escaped(hostile, page):
    comparison = ppc.compare({"<script>": hostile}, name="<script>")
    for text in (page(hostile), hostile._repr_html_(), comparison._repr_html_()):
        assert not re.search("<script|<img src=x|<b>&amp;", text)
        assert "&lt;script&gt;alert(1)" in text
    assert "<img src=x> & more" in html.unescape(hostile._repr_html_())


def test_failed_draws_are_on_both_forms(report_on, page):
    values = np.r_[np.linspace(0, 1, 150), np.full(50, np.nan)]
    report = report_on([ppc.Plausible("x", lower=0)], x=values)
    for text in (page(report), report._repr_html_()):
        assert "UNDECIDED" in text
        assert "50 of 200 draws" in text


def test_a_report_without_checks_gives_no_verdict(report_on, page):
    report = report_on(x=np.linspace(0, 1, 101))
    for text in (page(report), report._repr_html_()):
        assert "no checks, so no verdict" in text
        assert "x: median 0.5" in text


def test_the_notebook_form_lists_the_worst_rows_and_draws_nothing(report_on):
    values = np.zeros((10, 500))
    values[:, 321] = 2
    coords = {"gene": [f"g{i}" for i in range(500)]}
    report = report_on([ppc.Plausible("x", upper=1, by="gene")], coords, x=(("gene",), values))
    text = report._repr_html_()
    assert "g321" in text
    assert "report.table has the other 470" in text
    assert "<img" not in text
