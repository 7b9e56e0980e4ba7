"""Every semi-public name of PyMC and PyTensor that we rely on, so an upgrade has one stop."""

from functools import cache
from typing import Any

from pymc.model.core import BaseModel
from pytensor.graph.replace import _vectorize_node as vectorize_node_rule
from pytensor.link.numba.dispatch.basic import (
    numba_njit,
    register_funcify_and_cache_key,
    register_funcify_default_op_cache_key,
)

from ._contract import PART_SEPARATOR, SPEC_PART, is_part, part_name

__all__ = [
    "keep_records_out_of_posteriors",
    "numba_njit",
    "register_funcify_and_cache_key",
    "register_funcify_default_op_cache_key",
    "vectorize_node_rule",
]


@cache
def keep_records_out_of_posteriors() -> None:
    """Leave blocks' records out of the list that every MCMC back end traces.

    PyMC has no prior-only Deterministic. The filter sits on the class because `pm.do` and
    `pm.observe` build new models, and it passes everything that is not a record.
    """
    traced = BaseModel.unobserved_value_vars.fget

    def without_records(model: BaseModel) -> list[Any]:
        return [
            var
            for var in traced(model)
            if not is_part(var.name)
            or part_name(var.name.rpartition(PART_SEPARATOR)[0], SPEC_PART) not in model.named_vars
        ]

    BaseModel.unobserved_value_vars = property(without_records, doc=traced.__doc__)
