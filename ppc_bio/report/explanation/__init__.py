"""A diagnosis in words: what `Report.explain` returns."""

from ._explain import explain
from ._explanation import Explanation
