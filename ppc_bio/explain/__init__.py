"""Tracing violations and failed draws to parameters, as numbers. See docs/explain.md."""

from ._diagnosis import Diagnosis, Plane, Subject, diagnose
from ._rule import Condition, Rule
