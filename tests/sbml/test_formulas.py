"""PEtab formulas: their values, and that no text is run or takes long."""

import contextlib
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from petab.v1.math import petab_symbol, sympify_petab

from ppc_bio.sbml._expression import substitute
from ppc_bio.sbml._petab._formulas import parse_formula
from ppc_bio.sbml._tensors import to_tensors


@pytest.mark.parametrize(
    "text",
    [
        "-x^2 + 2^x^2 - 1/x/2 - 3 - 1e-1",
        "log(x) + log(x, 3) + log2(x) + log10(x) + ln(x) + sqrt(x) + pow(x, 3) + exp(-x)",
        "piecewise(1, x > 1, 2, x > 0 && !(x == 3), 3) + piecewise(5, x >= 1 || false, 7)",
        "min(x, 1) + max(x, 1) * abs(-x) * sign(-x)",
        "sec(x) + cot(x) + csch(x) + arccot(x) + arcsech(x) + arccsc(1/x) + arctanh(x)",
    ],
)
def test_values_match_the_petab_library(text):
    expected = float(sympify_petab(text).subs(petab_symbol("x"), 0.7))
    formula = parse_formula(text, "here")
    assert substitute([formula], {"x": 0.7}) == pytest.approx([expected])
    [tensor] = to_tensors([formula], lambda _: 0.7)
    assert tensor.eval(mode="FAST_COMPILE") == pytest.approx(expected)


def test_conditions_count_as_numbers_and_powers_may_be_starred():
    formula = parse_formula("(x > 0) + (x > 0) + x**2", "here")
    assert to_tensors([formula], lambda _: 3.0)[0].eval(mode="FAST_COMPILE") == 11


def test_a_tower_of_powers_overflows_at_once():
    assert parse_formula("9^9^9^9^9", "here") == math.inf


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').getcwd()", "Syntax error"),
        ("x.real", "Syntax error"),
        ("eval(x)", "no function 'eval'"),
        ("exp(x, 2)", "'exp' cannot take 2 arguments"),
        ("(" * 101 + "x" + ")" * 101, "limit of 100 deep"),
        ("-" * 101 + "x", "limit of 100 deep"),
        ("x^" * 101 + "x", "limit of 100 deep"),
        ("x+" * 10_001 + "x", "limit of 20,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_formulas_name_their_place(text, message):
    with pytest.raises(ValueError, match=f"on line 3 .*{message}"):
        parse_formula(text, "line 3")


WORDS = ["x", "1.5", "inf", "true", "log(", "piecewise(", *"()+-*/^,!< ", "&&", "=="]


@given(st.lists(st.sampled_from(WORDS), max_size=12))
def test_any_text_gives_a_formula_or_a_value_error(words):
    with contextlib.suppress(ValueError):
        formula = parse_formula("".join(words), "here")
        assert to_tensors([formula], lambda _: 1.0)[0].dtype == "float64"
