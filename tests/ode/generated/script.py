"""Write a case as the program that a user would write, in its own scales of time and states."""

from tests.ode.generated.curves import FUNCTIONS
from tests.ode.generated.generate import FAILURES

_TEMPLATE = """\
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import nan
from pytensor.tensor import {functions}

import ppc_bio as ppc
from ppc_bio.ode._assignments import Conditional

T = {time_scale}
table = {{
{table}
}}


def equations(t, y, p):
    k, b, size, shift, stop = p.k, p.b, p.size, p.shift, p.stop
{body}


with pm.Model() as model:
    row = pm.DiscreteUniform("row", 0, {last_row})
    params = {{name: pm.Deterministic(name, pt.as_tensor(x)[row]) for name, x in table.items()}}
    size, shift, lag, when = (params[name] for name in ("size", "shift", "lag", "when"))
    solved = ppc.ODE(
        "ode",
        equations,
        params={{name: params[name] for name in ("k", "b", "size", "shift", "stop")}},
{arguments}
    )
{deterministics}
"""


def _times(text, factor):
    return text if factor == 1 else f"({text}) * {factor!r}"


def _over(text, factor):
    return text if factor == 1 else f"{text} / {factor!r}"


def _dict(items):
    return "{" + ", ".join(f'"{name}": {text}' for name, text in items.items()) + "}"


def _indented(lines, depth):
    return "\n".join("    " * depth + line for line in lines)


def rates_of(case):
    rates = dict(case.law.rates)
    rates["C"] += f" + {case.supply}" if case.supply else ""
    for name, extra in case.extras.items():
        if extra.role == "total":
            rates[name] = str(extra.signal)
        elif extra.role == "survival":
            rates[name] = f"-{extra.factor} * ({extra.signal}) * {name}"
    return rates | ({"F": FAILURES[case.failure]} if case.failure else {})


def initial_of(case):
    initial = {name: f"{x} * size" if x else "0" for name, x in case.initial.items()}
    totals = {name: "0" for name, extra in case.extras.items() if extra.role == "total"}
    return dict.fromkeys(rates_of(case), "1") | initial | totals


def _signals(case, role):
    return {
        name: _times(str(extra.signal), case.scale(name))
        for name, extra in case.extras.items()
        if extra.role == role
    }


def _body(case):
    rates = rates_of(case)
    if case.scale("t") != 1:
        yield "t = t / T"
    yield from (f"{name} = {_over(f'y.{name}', case.scale(name))}" for name in rates)
    if case.gate:
        yield "k = k * (1 + {1} * ({0}))".format(*case.gate)
    scaled = {name: _times(rates[name], case.scale(name) / case.scale("t")) for name in rates}
    yield f"rates = {_dict(scaled)}"
    yield f"return rates, {_dict(_signals(case, 'output'))}"


def _dose(case, dose):
    amount = f"{dose.amount * case.scale(dose.state)!r} * size"
    fields = [f'"{dose.state}"', amount, f"time={dose.time} * T"]
    if dose.rule:
        rule = dose.rule.replace("C", f"({_over('y.C', case.scale('C'))})")
        fields[1] = f"lambda t, y, p: {amount.replace('size', 'p.size')} * ({rule})"
    if dose.duration:
        span = f"{dose.duration} * T"
        fields.append(f"rate={amount} / ({span})" if dose.by_rate else f"duration={span}")
    if dose.every:
        fields.append(f"every={dose.every} * T, count={dose.count}")
    if dose.steady:
        fields.append("steady_state=True")
    return f"ppc.Dose({', '.join(fields)})"


def _update(target, factor):
    return "lambda t, y, p: " + _dict({target: f"{factor} * {'y.C' if target == 'C' else 'p.k'}"})


def _trigger(case, own):
    level = f"{own.level * case.scale('C')!r} * p.shift"
    condition = f"lambda t, y, p: y.C {'>' if own.sign > 0 else '<'} {level}"
    update = _update(own.target, own.factor)
    if not own.delay:
        return f"({condition}, {update})"
    options = f"delay=lambda t, y, p: {own.delay} * T, persistent={own.persistent}"
    return f"Conditional({condition}, {'held' if own.held else 'update'}={update}, {options})"


def _arguments(case):
    initial = {name: _times(text, case.scale(name)) for name, text in initial_of(case).items()}
    yield f"initial={_dict(initial)},"
    yield f"times=np.array({case.times}) * T,"
    lists = [f"[{', '.join(_dose(case, dose) for dose in doses)}]" for doses in case.scenarios]
    if case.scenarios[0]:
        named = {f"s{index}": text for index, text in enumerate(lists)}
        yield f"doses={_dict(named) if len(lists) > 1 else lists[0]},"
    if case.lagged:
        yield f"lag={_dict({case.law.dosed: 'lag * T'})},"
    if case.bioavailability != 1:
        yield f"bioavailability={_dict({case.law.dosed: case.bioavailability})},"
    assignments = [f"(when * T, {_update(*case.assignment)})"] if case.assignment else []
    if assignments := [*assignments, *(_trigger(case, own) for own in case.triggers)]:
        yield f"assignments=[{', '.join(assignments)}],"
    if case.equilibrate:
        yield "equilibrate=True,"


def _deterministics(case):
    dims = ("scenario", "time") if len(case.scenarios) > 1 else "time"
    for name in case.law.rates if _signals(case, "deterministic") else ():
        yield f"{name} = " + _over(f'solved["{name}"]', case.scale(name))
    for name, text in _signals(case, "deterministic").items():
        yield f'pm.Deterministic("{name}", {text}, dims={dims!r})'


def script(case):
    """A program that defines `model`."""
    return _TEMPLATE.format(
        functions=", ".join(FUNCTIONS),
        time_scale=case.scale("t"),
        table=_indented((f'"{n}": {[row[n] for row in case.rows]},' for n in case.rows[0]), 1),
        body=_indented(_body(case), 1),
        last_row=len(case.rows) - 1,
        arguments=_indented(_arguments(case), 2),
        deterministics=_indented(_deterministics(case), 1),
    )


def describe(case):
    """The ingredients of a case, in one line."""

    def named(signal):
        return " of ".join([*(shape.kind for shape in reversed(signal.shapes)), signal.formula])

    doses = [dose for doses in case.scenarios for dose in doses]
    words = [
        case.law.name,
        any(not dose.duration for dose in doses) and "bolus",
        any(dose.duration for dose in doses) and "infusion",
        case.steady and "steady state",
        case.lagged and "lag",
        len(case.scenarios) > 1 and "scenarios",
        case.assignment and "{} times {}".format(*case.assignment),
        case.equilibrate and "equilibrate",
        any(dose.rule for dose in doses) and "dose rule",
        *(f"{'delayed ' * bool(x.delay)}trigger on {x.target}" for x in case.triggers),
        case.gate and f"k switched by {named(case.gate[0])}",
        *(f"{name}: {x.role}, {named(x.signal)}" for name, x in case.extras.items()),
        case.failure and f"failure by {case.failure}",
        "C" in case.scales and "scaled states",
        "t" in case.scales and f"time scale {case.scale('t'):.0e}",
    ]
    return "; ".join(filter(None, words))
