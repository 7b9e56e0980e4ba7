"""PEtab formulas: their values, and that no text is run or takes long."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from petab.v1.math import petab_symbol, sympify_petab

from ppc_bio.sbml._petab._formulas import FormulaParser
from ppc_bio.sbml._symbols import FormulaGraph
from ppc_bio.sbml._tensors import to_tensors


def parse_formula(text, place="here"):
    return FormulaParser(FormulaGraph(), {}).parse(text, place)


def values(text, x):
    """The formula's value by constant folding, and by PyTensor."""
    formula = parse_formula(text)
    [folded] = formula.graph.substitute([formula], {"x": x})
    [tensor] = to_tensors([formula], lambda _: x)
    return [folded.value, float(tensor.eval(mode="FAST_COMPILE"))]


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
    assert values(text, 0.7) == pytest.approx([expected] * 2)


def test_conditions_count_as_numbers_and_powers_may_be_starred():
    assert values("(x > 0) + (x > 0) + x**2", 3.0) == [11, 11]
    assert values("(x && 2) + (0 || x) + !x + piecewise(x, x, 7)", 3.0) == [5, 5]


def test_a_tower_of_powers_overflows_at_once():
    assert parse_formula("9^9^9^9^9").value == math.inf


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


FORMULAS = st.recursive(
    st.sampled_from(["x", "1.5", "2"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["({} + {})", "({} - {})", "{} * {}", "max({}, -{})", "({} < {})"]),
        inner,
        inner,
    ),
    max_leaves=8,
)


@given(FORMULAS)
def test_generated_formulas_have_the_value_that_python_gives(text):
    assert values(text, 0.7) == pytest.approx([float(eval(text, {"x": 0.7}))] * 2)


@given(FORMULAS, st.sampled_from("()$"), st.integers(0, 40))
def test_a_stray_character_is_a_syntax_error(text, stray, position):
    with pytest.raises(ValueError, match=r"on line 3 .*Syntax error"):
        parse_formula(text[:position] + stray + text[position:], "line 3")
