"""The source of a function and the values that it reads, or a plain word that they are missing."""

import functools
import runpy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from ppc_bio._provenance import Describer

LIMIT = 4.5


def described(value):
    call = Describer().named_call("f", {"x": value})
    return call.arguments["x"], {each.name: each for each in call.functions}


def source(function):
    return next(iter(described(function)[1].values())).source


def scaled(x, by=2):
    return np.log(x) * by / LIMIT


def test_each_lambda_of_a_line_has_its_own_source():
    first, second, outer = lambda d: d.é + 1, lambda d: d.x + 2, lambda a: lambda b: a + b
    assert source(first) == "lambda d: d.é + 1"
    assert source(second) == "lambda d: d.x + 2"
    assert source(outer) == "lambda a: lambda b: a + b"
    assert source(outer(1)) == "lambda b: a + b"


def test_values_and_helpers_are_those_that_it_reads():
    arms, unused = ["low", "high"], 3
    _, functions = described(lambda d, at=unused - 1: scaled(d.unused.sel(arm=arms))[at])
    assert functions["lambda"].values == {"at": "2", "scaled": "scaled", "arms": '["low", "high"]'}
    assert functions["scaled"].values == {"by": "2", "LIMIT": "4.5"}
    assert functions["scaled"].source == "def scaled(x, by=2):\n    return np.log(x) * by / LIMIT"


def test_partials_objects_and_recursion():
    class Above:
        def __init__(self, level):
            self.level = level

        def __call__(self, d):
            return self.depth(d.x) > self.level

        def depth(self, x):
            return self.depth(x - 1) if x else 0

    assert described(functools.partial(scaled, by=3))[0] == "partial(scaled, by=3)"
    _, functions = described(Above(7))
    assert list(functions) == ["Above.__call__", "Above.depth"]
    assert functions["Above.__call__"].values["self.level"] == "7"


def test_source_that_is_not_what_ran_is_not_shown(tmp_path):
    (file := tmp_path / "checks.py").write_text("def f(d):\n    return d.x + 1\n")
    function = runpy.run_path(file)["f"]
    file.write_text("def f(d):\n    return d.x + 22\n")
    found = described(function)[1]["f"]
    assert (found.source, "no longer holds" in found.missing) == ("", True)
    # After a reload, the lines that Python remembers are the old ones.
    file.write_text("def f(d):\n    return d.x + 333\n")
    assert source(runpy.run_path(file)["f"]).endswith("+ 333")
    typed = described(eval("lambda d: d.x * k", {"k": 2}))[1]["lambda"]
    assert (typed.source, typed.values, "kept no source" in typed.missing) == ("", {"k": "2"}, True)


def test_a_function_from_a_notebook_cell():
    compiler = pytest.importorskip("IPython.core.compilerop").CachingCompiler()
    cell = "import numpy as np\nk = 3\ndef f(d):\n    return np.log(d.x) * k\n"
    names = {}
    exec(compiler(cell, compiler.cache(cell, 1), "exec"), names)
    found = described(names["f"])[1]["f"]
    assert (found.source, found.values) == ("def f(d):\n    return np.log(d.x) * k", {"k": "3"})


def test_folders_and_credentials_stay_out():
    @dataclass
    class Settings:
        url: str = ""
        api_key: str = ""

    class Opaque:
        def __repr__(self):
            raise AssertionError

    values = [
        Path("/home/ada/study.csv"),
        "/home/ada/study.csv",
        r"C:\Users\ada\study.csv",
        Settings("https://ada:pw@example.org/a.csv?token=pw", "pw"),
        {"password": "pw"},
        Opaque(),
        "mg/L",
    ]
    text, _ = described(values)
    assert "ada" not in text
    assert "pw" not in text
    assert text.count("study.csv") == 3
    assert all(each in text for each in ("https://example.org/a.csv", "<Opaque>", '"mg/L"'))


def test_large_and_circular_values_are_cut_short():
    circular = []
    circular += [circular] * 50
    wide = {str(key): list(range(10**3)) for key in range(10**3)}
    assert len(described(circular)[0]) < 50_000
    assert "… 1,000 in all" in described(wide)[0]
