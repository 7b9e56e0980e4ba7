"""Tracing violations and failed draws to the parameters behind them. See docs/explain.md."""

from ._explain import explain
from ._explanation import Explanation, Plane
from ._rule import Condition, Rule

__all__ = ["Condition", "Explanation", "Plane", "Rule", "explain"]
