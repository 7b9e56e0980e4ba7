"""Choose a case at random."""

from dataclasses import replace

import numpy as np

from tests.ode.generated.case import HORIZON, Case, Course, Dose, Extra, Signal, Trigger
from tests.ode.generated.curves import areas, value_at, values_in
from tests.ode.generated.laws import LAWS
from tests.ode.generated.shapes import CLOCKS, KINDS, STEPS, Shape, number

ROWS = 5
# The rate of a state F that starts at 1 and ends the solve at the time `stop`.
FAILURES = {
    "blow-up": "F ** 2 / stop",
    "root": "sqrt(stop - t)",
    "comparison": "where(sqrt(stop - t) > 1, 1.0, 0.0)",
    "input": "stop",
}


def pick(rng, options):
    return options[rng.integers(len(options))]


def generate(rng):
    law = pick(rng, LAWS)
    steady = law.has("linear") and rng.random() < 0.2
    case = Case(law, _rows(rng, law, steady), dict.fromkeys(law.rates, 0.0), _times(rng))
    if steady or rng.random() < 0.6:
        case.scenarios = [_doses(rng, law, steady) for _ in range(pick(rng, (1, 1, 1, 2)))]
        case.lagged = rng.random() < 0.3
        case.bioavailability = pick(rng, (1.0, 1.0, 0.7))
    if not case.scenarios[0] or rng.random() < 0.5:
        case.initial["C"] = number(rng, *law.log10_initial)
        case.initial[law.dosed] = number(rng, *law.log10_initial)
    if rng.random() < 0.3:
        regrowth = [("k", -number(rng, -0.3, 0.1))] * 2 if law.has("linear") else []
        case.assignment = pick(rng, [("C", number(rng, -2, 0.5)), ("k", 0.25), *regrowth])
    if not steady and rng.random() < 0.4:
        case.gate = _time_gate(rng, case) if rng.random() < 0.5 else _state_gate(rng, case)
    if (own := rng.spawn(1)[0]).random() < 0.4:
        _add_events(own, case)
    courses = [Course(case, row, s) for s in range(len(case.scenarios)) for row in case.rows]
    for name in ("X", "Y")[: rng.integers(1, 3)]:
        case.extras[name] = _extra(rng, case, courses)
    if not (steady or case.equilibrate) and rng.random() < 0.15:
        case.failure = pick(rng, tuple(FAILURES))
        for row in case.rows[-2:]:
            row["stop"] = np.nan if case.failure == "input" else number(rng, 0, 1.35)
    if rng.random() < 0.5:
        case.scales |= {name: number(rng, -12, 12) for name in (*law.rates, *case.extras)}
    if rng.random() < 0.4:
        case.scales["t"] = number(rng, -12, 12)
    return case


def _rows(rng, law, steady):
    k, b = number(rng, *law.log10_k), number(rng, *law.log10_b)
    k = max(k, 0.15) if steady else k
    around = {"k": k, "b": b, "size": 1, "shift": 1, "lag": 0.7, "when": rng.uniform(3, 16)}
    around["stop"] = 4 * HORIZON
    spread = dict.fromkeys(around, 0.15) | {"shift": 0.02}
    return [
        {
            name: float(f"{x * number(rng, -spread[name], spread[name]):.7g}")
            for name, x in around.items()
        }
        for _ in range(ROWS)
    ]


def _times(rng):
    some = rng.choice(HORIZON, rng.integers(1, 5), replace=False).tolist()
    return sorted({*pick(rng, ([0], some, range(0, HORIZON, 6), range(HORIZON))), HORIZON})


def _doses(rng, law, steady):
    doses = []
    for _ in range(1 if steady else rng.integers(1, 3)):
        state, options = law.dosed, {}
        if law.has("infusible") and rng.random() < 0.4:
            duration = pick(rng, (1.0, 2.0, number(rng, -4, 0.5)))
            state, options = "C", {"duration": duration, "by_rate": rng.random() < 0.5}
        if steady or rng.random() < 0.5:
            options |= {"every": pick(rng, (6, 8, 12)), "count": int(rng.integers(1, 5))}
        time = 0 if steady else pick(rng, (0, 0, 6, 12, int(rng.integers(1, 18))))
        doses.append(Dose(state, number(rng, -0.5, 0.5), time, steady=steady, **options))
    return doses


def _add_events(rng, case):
    """A start at rest, rules for the amounts of doses, and triggers."""
    law = case.law
    settles = law.name == "logistic" or (law.has("linear") and law.has("infusible"))
    if settles and case.scenarios[0] and not case.steady and rng.random() < 0.5:
        case.equilibrate, case.gate = True, None
        case.supply = 0.0 if law.name == "logistic" else number(rng, -1, 0)
        case.initial = dict.fromkeys(law.rates, 0.0) | {"C": number(rng, -1, 1)}

    def level():
        curve = Course(case, case.rows[0]).curve("C")
        seen = value_at(curve, rng.uniform(0, HORIZON)) * rng.uniform(0.7, 1.3)
        peak = max(map(abs, values_in(curve, 0, HORIZON))) or 1.0
        return float(f"{seen if seen > 1e-3 * peak else peak * rng.uniform(0.05, 0.9):.7g}")

    rules = ("where(C < {}, 1.0, 0.0)", "where(C > {}, 0.5, 1.0)", "1 / (1 + (C / {}) ** 2)")
    for doses in () if case.steady else case.scenarios:
        for index, dose in enumerate(doses):
            if rng.random() < 0.5:
                doses[index] = replace(dose, rule=pick(rng, rules).format(level()))
    for _ in range(pick(rng, (0, 1, 1, 1, 2))):
        sign, target = pick(rng, (1, -1)), pick(rng, ("C", "C", "k"))
        factor = number(rng, 0.3, 0.8) ** -sign if target == "C" else number(rng, -0.2, 0.2)
        trigger = Trigger(sign, level(), target, factor)
        if rng.random() < 0.4:
            persistent, held = (bool(x) for x in rng.random(2) < 0.5)
            trigger = replace(trigger, delay=number(rng, -1, 0.7), persistent=persistent, held=held)
        case.triggers.append(trigger)


def _shaped(rng, course, signal, kinds, narrowest=-4, deepest=1e-40):
    """Put a shape where the signal goes: anywhere on its way, or just under its peak."""
    curve = course.follow(signal)
    seen = values_in(curve, 0, HORIZON)
    peak = max(map(abs, seen)) or 1.0
    level = value_at(curve, rng.uniform(0, HORIZON)) * rng.uniform(0.7, 0.98)
    if rng.random() < 0.2:
        level = max(seen) * (1 - number(rng, -3, -1))
    # A signal that changes sign has no relative accuracy near zero.
    if abs(level) < peak * (deepest if min(seen) >= 0 else 0.02):
        level = peak * rng.uniform(0.1, 0.9)
    moves = pick(rng, ("", " * shift"))
    shape = Shape.of_kind(
        pick(rng, kinds),
        c=f"({level:.7g}{moves})",
        w=f"{abs(level) * number(rng, narrowest, -1):.3g}",
        step=f"({peak / rng.uniform(1.5, 5):.7g}{moves})",
    )
    return signal.then(shape)


def _clock(rng, course):
    signal = Signal(pick(rng, CLOCKS).format(a=number(rng, 0.4, 1)))
    return _shaped(rng, course, signal, ["modulo"]) if rng.random() < 0.15 else signal


def _time_gate(rng, case):
    if rng.random() < 0.2:  # A switch that may fall on a dose or an output.
        return Signal("t").then(Shape.of_kind("above", c=pick(rng, (6, 8, 12)))), 0.5
    course = Course(case, case.rows[0])
    signal = _shaped(rng, course, _clock(rng, course), (*STEPS, "band", "floor"))
    # However brief the pulse, it is strong enough to matter.
    longest = max(areas(Course(case, row).follow(signal), HORIZON).sum() for row in case.rows)
    return signal, float(f"{rng.uniform(0.5, 2) / (case.rows[0]['k'] * (longest or 1)):.3g}")


def _state_gate(rng, case):
    course = Course(case, case.rows[0])
    if case.law.has("fed") or any(dose.duration for doses in case.scenarios for dose in doses):
        # Faster loss above a level than below it could hold C on the level against its inflow.
        # And the reference cannot time a rise from zero through a level far below the peak.
        return _shaped(rng, course, Signal("C"), ["below"], deepest=1e-9), number(rng, -0.5, 0.3)
    return _shaped(rng, course, Signal("C"), STEPS, -2), pick(rng, (-0.9, -0.5, 1.0))


def _extra(rng, case, courses):
    role = pick(rng, ("output", "output", "deterministic", "total", "total", "survival"))
    role = "total" if case.steady and role == "survival" else role
    role = "output" if case.equilibrate and role in ("total", "survival") else role
    in_rate = role in ("total", "survival")
    if not in_rate and rng.random() < 0.35:
        smooth = ["C / size"]
        if all(min(values_in(course.curve("C"), 0, np.inf)) > 1e-100 for course in courses):
            smooth += ["log10(C)", "log10(C)", "1 / C", "sqrt(C)"]
            smooth += ["A / C"] * 3 if case.law.has("fed") else []
        return Extra(role, Signal(pick(rng, smooth)))
    timed = role != "deterministic" and not (in_rate and case.steady) and rng.random() < 0.45
    # At steady state a state that gets no dose is zero, which the reference only comes near.
    dosed = case.scenarios[0][0].state if case.steady else case.law.dosed
    signal = _clock(rng, courses[0]) if timed else Signal(pick(rng, ("C", dosed)))
    peak = [max(map(abs, values_in(course.follow(signal), 0, HORIZON))) for course in courses]
    # Stairs have a level for each step, so they need a signal of like size in all rows. And a
    # state that falls from exactly 0 is on the step above for one instant, which no piece holds.
    falls_from_zero = case.law.has("signed") and not case.initial["C"]
    kinds = KINDS if max(peak) < 3 * peak[0] and not falls_from_zero else KINDS[:-2]
    signal = _shaped(rng, courses[0], signal, kinds)
    if role != "survival":
        return Extra(role, signal)
    largest = max(areas(course.follow(signal), HORIZON).sum() for course in courses)
    return Extra(role, signal, float(f"{number(rng, 0, 1) / max(largest, 1e-5):.3g}"))
