"""The examples in the README and under docs/ run, and print what the page says they print."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import ppc_bio as ppc

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code, shown in EXAMPLE.findall(page.read_text("utf-8")):
        exec(compile(code, page.name, "exec"), names)
        printed = capsys.readouterr().out
        assert not shown or printed.split() == shown.split()
    plt.close("all")


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {link}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {link}"


@pytest.mark.parametrize("name", ppc.__all__)
def test_public_names_have_an_example_and_a_reference_entry(name):
    assert ">>>" in getattr(ppc, name).__doc__
    assert f"ppc.{name}" in (ROOT / "docs" / "api.md").read_text("utf-8")


def test_the_reference_is_current():
    page = runpy.run_path(ROOT / "docs" / "write_api.py")["page"]()
    assert page == (ROOT / "docs" / "api.md").read_text("utf-8"), "run python docs/write_api.py"
