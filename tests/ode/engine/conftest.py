from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytensor.tensor as pt
import pytest

from ppc_bio.ode.engine import (
    Action,
    Delivery,
    Field,
    Schedule,
    Solution,
    Solve,
    System,
    _linear_system,
)


def make_system(equations, n_states, n_params=0, assignments=None, triggers=None):
    """`equations(t, y, p)` returns the derivatives and then any outputs, in one list."""
    t = pt.dscalar("t")
    y, p = ([pt.dscalar() for _ in range(count)] for count in (n_states, n_params))
    results = [pt.as_tensor(result).astype("float64") for result in equations(t, y, p)]
    assigned = tuple(assignments(t, y, p)) if assignments else ()
    system = System(
        t, tuple(y), tuple(p), tuple(results[:n_states]), tuple(results[n_states:]), assigned
    )
    return replace(system, triggers=tuple(triggers(t, y, p))) if triggers else system


def make_row(action, time=0.0, target=0, count=1, ss=0, **fields):
    """A field is a number, or `[k]` for input k."""
    delivery = Delivery.BOLUS
    if given := {"rate", "duration"} & set(fields):
        delivery = Delivery[given.pop().upper()]
    values, sources = np.zeros(len(Field)), np.full(len(Field), -1)
    for name, value in ({"bioavailability": 1.0} | fields).items():
        field = Field[name.upper()]
        values[field], sources[field] = (1.0, *value) if isinstance(value, list) else (value, -1)
    return Action[action.upper()], time, target, delivery, count, ss, values, sources


def make_schedule(*individuals, start=0.0):
    """Each individual is a list of rows, in which a bare number observes at that time."""
    rows, slot = [], 0
    for row in (row for individual in individuals for row in individual):
        rows.append(row if isinstance(row, tuple) else make_row("observe", row, slot))
        slot += not isinstance(row, tuple)
    stops = np.cumsum([len(individual) for individual in individuals])
    columns = [np.array(column) for column in zip(*rows, strict=True)]
    starts = np.full(len(individuals), start)
    return Schedule(*columns, starts, np.r_[0, stops[:-1]], stops, np.zeros_like(stops), slot)


def run(equations, rows, initial, params=(), extra=(), assignments=None, triggers=None, **options):
    """One individual's solution, for one draw or, where any input is a vector, for several."""
    system = make_system(equations, len(initial), len(params), assignments, triggers)
    inputs = np.stack(np.broadcast_arrays(*initial, *params, *extra, 0.0), axis=-1)[..., None, :]
    return Solution(**Solve(system, make_schedule(list(rows)), **options).run(inputs))


@pytest.fixture(scope="session")
def engine():
    return SimpleNamespace(system=make_system, row=make_row, schedule=make_schedule, run=run)


@pytest.fixture
def exact():
    """Solve linear systems by their exponential, as users do."""


@pytest.fixture(params=["general", "exact"])
def both_ways(request):
    return request.param == "exact"


@pytest.fixture(autouse=True)
def _general_methods(request, monkeypatch):
    """Many tests of the general methods use linear equations, whose solutions are known."""
    used = request.fixturenames
    enabled = request.getfixturevalue("both_ways") if "both_ways" in used else "exact" in used
    monkeypatch.setattr(_linear_system, "ENABLED", enabled)
