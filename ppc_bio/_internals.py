"""Every semi-public name of another library that we rely on, so that an upgrade has one stop.

Names load on first use, because some of their modules bring Numba with them.
"""

from functools import cache
from pkgutil import resolve_name
from typing import Any

from ._contract import PART_SEPARATOR, SPEC_PART, is_part, part_name

SOURCES = {
    "BaseModel": "pymc.model.core:BaseModel",
    "BoundedContinuous": "pymc.distributions.continuous:BoundedContinuous",
    "HurdleRV": "pymc.distributions.mixture:_HurdleRV",
    "LKJCholeskyCovRV": "pymc.distributions.multivariate:_LKJCholeskyCovRV",
    "bounded_cont_transform": "pymc.distributions.continuous:bounded_cont_transform",
    "constant_fold": "pymc.pytensorf:constant_fold",
    "default_transform": "pymc.distributions.transforms:_default_transform",
    "fgraph_from_model": "pymc.model.fgraph:fgraph_from_model",
    "model_from_fgraph": "pymc.model.fgraph:model_from_fgraph",
    "normalize_rng_param": "pymc.pytensorf:normalize_rng_param",
    "numba_core_rv_funcify": "pytensor.link.numba.dispatch.random:numba_core_rv_funcify",
    "numba_njit": "pytensor.link.numba.dispatch.basic:numba_njit",
    "register_funcify_and_cache_key": (
        "pytensor.link.numba.dispatch.basic:register_funcify_and_cache_key"
    ),
    "resolve_shapes": "pymc.pytensorf:resolve_shapes",
    "tensor_converters": "pytensor.tensor:_as_tensor_variable",
    "vectorize_node_rule": "pytensor.graph.replace:_vectorize_node",
}
# Numba promises nothing about these, so pyproject.toml caps it and llvmlite. The same holds for
# the attributes read off them: a dispatcher's `_cache` and a cache's `_impl` and `_cache_file` in
# `_kernel.py`; the flags and `fndesc` of a compilation, and the calling convention, in the
# stepper's `_linking.py`. Of llvmlite we use only `ir` and `binding`, whose LLVM must read
# opaque pointers and `splat` constants.
SOURCES |= {
    "AbstractTemplate": "numba.core.typing.templates:AbstractTemplate",
    "AttributeTemplate": "numba.core.typing.templates:AttributeTemplate",
    "CompilerFlags": "numba.core.compiler:Flags",
    "FunctionCache": "numba.core.caching:FunctionCache",
    "JITCodeLibrary": "numba.core.codegen:JITCodeLibrary",
    "cgutils": "numba.core.cgutils",
    "compile_extra": "numba.core.compiler:compile_extra",
    "cpu_target": "numba.core.registry:cpu_target",
    "get_host_cpu_features": "numba.core.codegen:get_host_cpu_features",
    "global_compiler_lock": "numba.core.compiler_lock:global_compiler_lock",
    "infer_getattr": "numba.core.typing.templates:infer_getattr",
    "infer_global": "numba.core.typing.templates:infer_global",
    "make_array": "numba.np.arrayobj:make_array",
    "numba_dumps": "numba.core.serialize:dumps",
}


def __getattr__(name: str) -> Any:
    if name not in SOURCES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(SOURCES[name])


def odepack_integrator(solver: Any) -> Any:
    """What a `scipy.integrate.ode` steps with. We use its `run`, `success` and work arrays."""
    return solver._integrator


def relabelled(template: Any, values: Any) -> Any:
    """A DataArray's labels on other values, unchecked. Its `copy` takes ten times as long."""
    variable = type(template.variable)(template.dims, values, fastpath=True)
    return template._replace(variable)


@cache
def keep_records_out_of_posteriors() -> None:
    """Leave blocks' records out of the list that every MCMC back end traces.

    PyMC has no prior-only Deterministic. The filter sits on the class because `pm.do` and
    `pm.observe` build new models, and it passes everything that is not a record.
    """
    model_class = __getattr__("BaseModel")
    traced = model_class.unobserved_value_vars.fget

    def without_records(model: Any) -> list[Any]:
        return [
            var
            for var in traced(model)
            if not is_part(var.name)
            or part_name(var.name.rpartition(PART_SEPARATOR)[0], SPEC_PART) not in model.named_vars
        ]

    model_class.unobserved_value_vars = property(without_records, doc=traced.__doc__)
