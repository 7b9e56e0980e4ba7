"""Python inside equations is traced to the right value, or refused."""

import collections
import copy
import dataclasses
import enum
import operator
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType, SimpleNamespace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

import ppc_bio as ppc
from ppc_bio.ode._tracing import trace

CODES = [0, 1, 2, 3]


class Genotype(enum.Enum):
    POOR = 1


@dataclasses.dataclass(slots=True)
class Study:
    covariates: dict


def is_two(code):
    return pm.math.floor(code) == 2


def traced(term, updates=()):
    def equations(t, y, p):
        return {"A": term(p.code)}

    return trace(equations, ["A"], ["code"], lambda name: (), updates=updates).system


def at_each_code(graph, system):
    (code,) = system.params
    return [graph.eval({code: value}, mode="FAST_COMPILE").item() for value in CODES]


@pytest.mark.parametrize(
    "term",
    [
        lambda x: x == 2,
        lambda x: 2 != x,  # noqa: SIM300
        lambda x: (x + 1) == 2,
        lambda x: x == np.True_,
        lambda x: x == False,  # noqa: E712
        lambda x: np.float64(2) == x,
        lambda x: (np.array([1, 3]) == x).sum(),
        lambda x: np.floor(x / 2) == 1,
        lambda x: divmod(x, 2)[1] == 1,
        lambda x: operator.eq(x, 3),
        lambda x: sum(x == code for code in (1, 2)),
        lambda x: (x > 1) == (x > 2),
        lambda x: (x > 0) + (x > 1) + (x == 3),
        lambda x: (x > 0) - (x > 1),
        lambda x: -(x > 1),
        eval("lambda x: abs(x - 1) == 1", {}),
    ],
)
def test_a_comparison_gives_what_it_gives_on_numbers(term):
    system = traced(term)
    assert at_each_code(system.derivatives[0], system) == [term(code) for code in CODES]


@pytest.mark.parametrize(
    "term",
    [
        is_two,
        lambda x: pm.math.exp(x - 2) == pm.math.exp(0 * x),
        lambda x: pm.math.switch(x > 2, 0, x) == 2,
        lambda x: next(iter(pt.stack([x, 2 * x]))) == 2,
        lambda x: pt.grad(x**2, x) == 4,
        lambda x: pt.vectorize(lambda z: z == 2, "()->()")(pt.stack([x]))[0],
    ],
)
def test_results_of_library_functions_compare_by_value(term):
    system = traced(term)
    assert at_each_code(system.derivatives[0], system) == [0, 0, 1, 0]


def test_assignments_compare_by_value():
    system = traced(abs, updates=[lambda t, y, p: {"A": is_two(p.code)}])
    (new,) = system.assignments[0].values()
    assert at_each_code(new, system) == [0, 0, 1, 0]


@pytest.mark.parametrize(
    "expression",
    [
        "sex",
        "twice / 2",
        "model['sex']",
        "model.sex",
        "study.covariates['sex'][0]",
        "vars(space)['s' + 'ex']",
        "module.sex",
        "Holder.sex",
        "Holder().sex",
        "series['sex']",
        "series.to_numpy()[0]",
        "(lambda: sex)()",
    ],
)
def test_model_variables_compare_by_value_however_they_are_reached(model, value, expression):
    sex = pm.Data("sex", 1.0)
    module = ModuleType("covariates")
    module.sex = sex
    series = pd.Series({"sex": None})
    series.array[:] = np.array([sex], dtype=object)
    names = {"sex": sex, "twice": 2 * sex, "model": model, "module": module, "series": series}
    names |= {"study": Study({"sex": [sex]}), "space": SimpleNamespace(sex=sex)}
    names |= {"Holder": type("Holder", (), {"sex": sex})}
    equations = eval(f"lambda t, y, p: {{'A': ({expression}) == 1}}", names)
    (captured,) = trace(equations, ["A"], [], lambda name: ()).captured
    assert value(captured) == 1
    pm.set_data({"sex": 0.0})
    assert value(captured) == 0


def swallowing(x):
    try:
        return {1: 5}[x]
    except TypeError:
        return 0


@pytest.mark.parametrize(
    "term",
    [
        lambda x: x in [1, 2],
        lambda x: x not in (1, 2),
        lambda x: x in {1, 2},
        lambda x: x in range(3),
        lambda x: x in np.array([1, 2]),
        lambda x: x in pd.Index([1, 2]),
        lambda x: pm.math.floor(x) in {1, 2},
        lambda x: {1: 5}.get(x, 0),
        lambda x: {1: 5}[x],
        lambda x: collections.Counter([1, 1])[x],
        lambda x: collections.ChainMap({1: 5}).get(x, 0),
        lambda x: pd.Series({1: 5}).get(x, 0),
        lambda x: [1, 2].count(x),
        lambda x: (x, 1) == (1, 1),
        lambda x: np.isin(x, [1, 2]),
        lambda x: np.isin(x, np.arange(100)),
        lambda x: np.isin(1, [x]),
        lambda x: np.equal(x, 1),
        lambda x: np.array_equal(x, 1),
        lambda x: np.where(x == 1, 2, 3),
        lambda x: x == "male",
        lambda x: x == np.array("male"),
        lambda x: x == Genotype.POOR,
        swallowing,
        lambda x: (x == 1) is True,
        lambda x: (x > 1) is not False,
        lambda x: x is True,
        lambda x: is_two(x) is True,
        lambda x: (lambda condition: condition is True)(x == 1),
    ],
)
@pytest.mark.parametrize("captured", [False, True])
def test_what_needs_a_value_is_refused(model, term, captured):
    outside = pm.Bernoulli("outside", 0.5)
    with pytest.raises(TypeError, match=r"The equations.*=="):
        traced(lambda x: term(outside if captured else x))
    assert type(outside) is TensorVariable


def test_a_plain_flag_may_be_tested_with_is(model):
    def decay(doubled):
        def equations(t, y, p):
            return {"A": -(2 if doubled is True else 1) * y.A}

        return ppc.ODE("decay", equations, initial={"A": 1}, params={}, times=[1])["A"]

    assert decay(True).eval(mode="FAST_COMPILE") == pytest.approx(np.exp(-2), rel=1e-4)


def test_a_refused_look_up_quotes_its_line():
    with pytest.raises(TypeError, match=r"set or a dict.*The line is: return \{1: 5\}\[x\]"):
        traced(swallowing)


def test_plain_values_are_left_to_python():
    system = traced(lambda x: x * {"a": 2}["a"] * int(1 in {1, 2} and x != None))  # noqa: E711
    assert at_each_code(system.derivatives[0], system) == [0, 2, 4, 6]


def test_other_threads_see_plain_variables(model):
    first, shared = pm.Normal("first"), pm.Data("shared", 1.0)
    plain = type(shared)

    def elsewhere():
        assert not {"__eq__", "__ne__", "__hash__"} & set(vars(TensorVariable))
        assert (shared == 1) is False
        assert [first, shared].index(shared) == {shared: 1}[shared]
        twins = shared.clone(), copy.copy(shared), pickle.loads(pickle.dumps(shared))
        assert {type(twin) for twin in twins} == {plain}
        return traced(lambda x: x * (shared == 1))

    def term(x):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(elsewhere).result(timeout=60)
        assert isinstance(shared == 1, TensorVariable)
        return x

    traced(term)


def test_nothing_outlives_the_trace():
    def profile(frame, event, value):
        pass

    sys.setprofile(profile)
    try:
        system = traced(lambda x: x * is_two(x))
        assert sys.getprofile() is profile
    finally:
        sys.setprofile(None)
    assert {type(v).__module__ for v in ancestors(system.derivatives)} == {
        TensorVariable.__module__
    }
