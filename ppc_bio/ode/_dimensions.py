"""Check the units of every term in the equations, and convert where compatible ones meet."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pytensor import scalar as ps
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.printing import pprint
from pytensor.tensor.basic import Join, MakeVector
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Prod
from pytensor.tensor.shape import Reshape, SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from .._messages import first_few
from ._tracing import Traced, graphs_of, map_graphs
from ._units import Units, factor, registry, text_of
from .engine import System

_COMPARES = (ps.LT, ps.GT, ps.LE, ps.GE, ps.EQ, ps.NEQ)
_BOUNDS = (ps.Maximum, ps.Minimum, ps.Clip, ps.Mod)
_KEEPS_UNIT = (ps.Neg, ps.Abs, ps.Cast, ps.Identity, ps.Floor, ps.Ceil)
_FIXED_POWERS = {ps.Sqr: 2, ps.Sqrt: 0.5, ps.Reciprocal: -1}
_REARRANGES = (DimShuffle, Subtensor, AdvancedSubtensor, Reshape, SpecifyShape, CAReduce)


class _WithUnit(NamedTuple):
    """An expression with conversions in place. Zero has the unit None, which matches any."""

    value: Any
    unit: Any


def convert(traced: Traced, units: Units) -> tuple[System, dict[str, str]]:
    """The system with its conversions, and the text of each state's and output's unit."""
    system, declared = traced.system, units.by_name
    labels = {
        name: str(units.given.get(name, text_of(declared[name])))
        for name in ("time", *traced.states, *traced.outputs)
        if name in declared
    }
    if _only_labels(traced, units):
        return system, labels

    inference = _UnitInference(traced, units)

    def converted(graph: Variable, role: str, owner: Any) -> Any:
        own = inference.term(graph).unit
        if role == "derivatives":
            state = traced.states[owner]
            unit = inference.leaves[state] / declared["time"]
            return inference.in_unit(graph, unit, f"The derivative of {state!r}")
        if role == "outputs":
            output = traced.outputs[owner]
            unit = declared.get(output) or inference.simplest_unit(graph)
            labels.setdefault(output, "" if unit.dimensionless else text_of(unit))
            return inference.in_unit(graph, unit, f"The output {output!r}")
        if role == "assignment":
            return inference.in_unit(graph, inference.term(owner).unit, f"The new {owner.name!r}")
        # A delay or an amount that is a pure number is in the unit of time, or of doses.
        if own is None or own.dimensionless:
            return inference.in_unit(graph, inference.one, f"An event's {role}")
        if role == "amounts":
            state = traced.dosed[owner]
            amount = inference.in_unit(graph, inference.leaves[state], f"The dose into {state!r}")
            return amount / units.dose_factor(state)
        unit = declared["time"] if role == "delay" else own
        return inference.in_unit(graph, unit, f"An event's {role}")

    return map_graphs(system, converted), labels


def _only_labels(traced: Traced, units: Units) -> bool:
    """Whether no parameter has a unit, and no two quantities' units call for converting."""
    declared = units.by_name
    own = {declared[name] for name in (*traced.states, *traced.outputs) if name in declared}
    distinct = len({unit.dimensionality for unit in own}) == len(own)
    has_terms = traced.params or not units
    return bool(has_terms) and distinct and not any(name in declared for name in traced.params)


class _UnitInference:
    """The unit of every expression in a system."""

    def __init__(self, traced: Traced, units: Units) -> None:
        system, self.one = traced.system, registry().dimensionless
        named = {
            **traced.params,
            **{n: (y,) for n, y in zip(traced.states, system.states, strict=True)},
        }
        self.leaves = {name: units.by_name.get(name, self.one) for name in named}
        self.undeclared = [name for name in named if name not in units.by_name]
        self.time = system.time
        self.terms = {system.time: _WithUnit(system.time, units.by_name["time"])}
        for name, elements in named.items():
            self.terms |= {element: _WithUnit(element, self.leaves[name]) for element in elements}
        self.powers: dict[tuple, tuple[Any, Any]] = {}
        for node in toposort(graphs_of(system)):
            values, unit = self._apply(node)
            same = all(new is old for new, old in zip(values, node.inputs, strict=True))
            outputs = node.outputs if same else node.clone_with_new_inputs(values).outputs
            self.terms |= {
                o: _WithUnit(n, unit) for o, n in zip(node.outputs, outputs, strict=True)
            }

    def term(self, variable: Variable) -> _WithUnit:
        if variable in self.terms:
            return self.terms[variable]
        zero = isinstance(variable, Constant) and not np.any(variable.data)
        return _WithUnit(variable, None if zero else self.one)

    def in_unit(self, variable: Variable, unit: Any, context: str) -> Any:
        value, own = self.term(variable)
        if own is None or unit is None or own == unit:
            return value
        if own.dimensionality != unit.dimensionality:
            missing = first_few(self.undeclared, 30)
            hint = f" These have no unit, so count as pure numbers: {missing}." if missing else ""
            raise ValueError(
                f"{context} needs units of {text_of(unit)}, but the term {_written(variable)} has "
                f"{text_of(own)}. Correct the equation or `units`; a number with a unit belongs in "
                f"`params`.{hint}"
            )
        scale = factor(own, unit, context)
        return value if scale == 1 else value * np.float64(scale)

    def simplest_unit(self, variable: Variable) -> Any:
        unit = self.term(variable).unit
        if unit is None or unit.dimensionless:
            return self.one
        # Whichever is shorter: cancelling mg against µg helps, but nM·L is no better as nM·m³.
        return min([unit, (1 * unit).to_reduced_units().units], key=lambda u: len(text_of(u)))

    def _apply(self, node: Apply) -> tuple[list, Any]:
        """The converted inputs of a node, and the unit of its result."""
        op = node.op.scalar_op if isinstance(node.op, Elemwise) else node.op
        op = op.core_op if isinstance(op, Blockwise) else op
        values, units = map(list, zip(*map(self.term, node.inputs), strict=True))
        if isinstance(op, (ps.Add, ps.Sub, MakeVector, Join, *_BOUNDS, *_COMPARES)):
            values, unit = self._in_common_unit(
                node, node.inputs, isinstance(op, (*_BOUNDS, *_COMPARES))
            )
            return values, self.one if isinstance(op, _COMPARES) else unit
        if isinstance(op, ps.Switch):
            branches, unit = self._in_common_unit(node, node.inputs[1:], bounds=False)
            return [values[0], *branches], unit
        if isinstance(op, (*_KEEPS_UNIT, *_REARRANGES)) and not isinstance(op, Prod):
            return values, units[0]
        if isinstance(op, ps.Mul | Dot):
            return values, None if None in units else math.prod(units[1:], start=units[0])
        if isinstance(op, ps.TrueDiv):
            return values, None if None in units else units[0] / units[1]
        if type(op) in _FIXED_POWERS:
            return values, None if units[0] is None else units[0] ** _FIXED_POWERS[type(op)]
        if isinstance(op, ps.Pow) and units[0] is not None and not units[0].dimensionless:
            return self._power(node, units[0])
        if isinstance(op, ps.Sign | ps.IsNan | ps.IsInf):
            return values, self.one
        context = f"The function in {_written(node.outputs[0])}"
        return [self.in_unit(variable, self.one, context) for variable in node.inputs], self.one

    def _in_common_unit(
        self, node: Apply, operands: Sequence[Variable], bounds: bool
    ) -> tuple[list, Any]:
        """Operands in one unit. A number that bounds one name, or shifts time, shares its unit."""
        others = [variable for variable in operands if not isinstance(variable, Constant)]
        if len(others) == 1 and others[0].owner is None and (bounds or others[0] is self.time):
            return list(operands), self.term(others[0]).unit
        units = [unit for variable in operands if (unit := self.term(variable).unit) is not None]
        unit = self.one if self.one in units and units[0].dimensionless else next(iter(units), None)
        context = f"The expression {_written(node.outputs[0])}"
        return [self.in_unit(variable, unit, context) for variable in operands], unit

    def _power(self, node: Apply, unit: Any) -> tuple[list, Any]:
        """A variable exponent defines a new unit, which C**n and EC50**n then share."""
        base, exponent = node.inputs
        context = f"The power {_written(node.outputs[0])}"
        converted = self.in_unit(exponent, self.one, context)
        while exponent.owner and isinstance(exponent.owner.op, DimShuffle):
            exponent = exponent.owner.inputs[0]
        if isinstance(exponent, Constant) and exponent.ndim == 0:
            return [self.term(base).value, converted], unit ** exponent.data.item()
        key = unit.dimensionality, pprint(exponent)
        if key not in self.powers:
            name = re.sub(r"\W+", "_", f"{unit}_to_the_{key[1]}")
            if name not in registry():
                registry().define(f"{name} = [{name}]")
            self.powers[key] = unit, registry().Unit(name)
        reference, raised = self.powers[key]
        return [self.in_unit(base, reference, context), converted], raised


def _written(variable: Variable) -> str:
    text = pprint(variable)
    return text if len(text) <= 160 else f"{text[:157]}..."
