"""Compile the stepper's functions with Numba into one module, and optimise that once.

`numba.njit` would optimise and assemble each function again inside each of its callers, which
takes three times as long, and its cache would not notice a change in another file.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from llvmlite import binding as llvm
from numba import types
from numba.extending import lower_builtin

from ...._internals import (
    AbstractTemplate,
    CompilerFlags,
    JITCodeLibrary,
    compile_extra,
    cpu_target,
    infer_global,
)
from .._native import PREFIX, target_machine

_modules: dict[str, None] = {}
_inlined: set[Callable[..., Any]] = set()
_apart: set[Callable[..., Any]] = set()
_never_inlined: set[str] = set()


class _Collector(JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        _modules[str(module)] = None

    def add_linking_library(self, library: Any) -> None:
        _modules[library.get_llvm_str()] = None


@cache
def _compile(function: Callable[..., Any], args: tuple[types.Type, ...]) -> Any:
    flags = CompilerFlags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.error_model, flags.forceinline = "numpy", function in _inlined
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _Collector(target.codegen(), function.__name__)
    result = compile_extra(typing, target, function, args, None, flags, {}, library)
    if function in _apart:
        _never_inlined.add(result.fndesc.llvm_func_name)
    return result


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Let the stepper's compiled code call a function."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, args: tuple[types.Type, ...], _: object) -> Any:
            return _compile(function, tuple(map(types.unliteral, args))).signature

    infer_global(function, types.Function(Template))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        described = _compile(function, signature.args).fndesc
        return context.call_internal(builder, described, signature, args)

    return function


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Like `compiled`, for a function whose call would cost as much as its work."""
    _inlined.add(function)
    return compiled(function)


def apart[F: Callable[..., Any]](function: F) -> F:
    """Like `compiled`, for a function that would slow its callers even where they skip it."""
    _apart.add(function)
    return compiled(function)


def _exported(function: Callable[..., bool], pointer: types.Type) -> str:
    inner = _compile(function, (pointer,)).fndesc.llvm_func_name
    return f"""
        declare i32 @"{inner}"(ptr, ptr, ptr)
        define i8 @{PREFIX}{function.__name__}(ptr %block) {{
            %result = alloca i64
            %exception = alloca ptr
            call i32 @"{inner}"(ptr %result, ptr %exception, ptr %block)
            %answer = load i8, ptr %result
            ret i8 %answer
        }}"""


def link(functions: Sequence[Callable[..., bool]], pointer: types.Type) -> llvm.ModuleRef:
    """A module that exports functions of one pointer, with C's calling convention."""
    module = llvm.parse_assembly("".join(_exported(each, pointer) for each in functions))
    names = {PREFIX + each.__name__ for each in functions}
    for text in _modules:
        module.link_in(llvm.parse_assembly(text))
    for each in (*module.functions, *module.global_variables):
        if not each.is_declaration and each.name not in names:
            each.linkage = "internal"
        if each.name in _never_inlined:
            each.add_function_attribute("noinline")
    # The vectors are explicit and the loops short, so neither of these would gain anything.
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    passes = llvm.create_pass_builder(target_machine(), options)
    passes.getModulePassManager().run(module, passes)
    return module
