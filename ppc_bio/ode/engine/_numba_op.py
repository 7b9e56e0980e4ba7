"""`Solve` inside a graph that Numba compiles, as a thin call to the stepper's machine code.

Its settings are reached through a linker symbol named after their content. So the graph's code
holds no address and can be cached on disk, and it never compiles the stepper again.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from pytensor.graph.basic import Apply

from ..._internals import cgutils, make_array, numba_njit, register_funcify_and_cache_key
from ._compiled import RESULTS, CompiledSolve
from ._op import Solve
from ._workspace import HEADER_WORDS, LANES, ROW_BYTES, WORD

# Compiled graphs hold the address of their `CompiledSolve`, so it has to stay.
_linked: dict[str, CompiledSolve] = {}


def _runner(symbol: str, compiled: CompiledSolve) -> Any:
    """`CompiledSolve.run` for compiled code, on zeroed memory and results made by the caller."""
    word, byte = ir.IntType(64), ir.IntType(8)

    def build(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        def address(kind: types.Array, array: ir.Value) -> ir.Value:
            return builder.ptrtoint(make_array(kind)(context, builder, array).data, word)

        memory, inputs, width, draws, results = args
        start = builder.add(address(signature.args[0], memory), word(ROW_BYTES - 1))
        block = builder.inttoptr(builder.and_(start, word(-ROW_BYTES)), word.as_pointer())
        header = builder.module.globals.get(symbol) or ir.GlobalVariable(
            builder.module, word, symbol
        )
        cgutils.raw_memcpy(builder, block, header, word(HEADER_WORDS), 8)
        call = {
            "n_jobs": builder.mul(draws, word(compiled.jobs_per_draw)),
            "n_inputs": width,
            "inputs": address(signature.args[1], inputs),
        }
        for k, name in enumerate(RESULTS):
            if name in compiled.shapes:
                call[f"out_{name}"] = address(
                    signature.args[4][k], builder.extract_value(results, k)
                )
        for name, value in call.items():
            builder.store(value, builder.gep(block, [word(WORD[name])]))
        resume = builder.load(builder.gep(block, [word(WORD["resume"])]))
        resume = builder.inttoptr(resume, ir.FunctionType(byte, [block.type]).as_pointer())
        again, done = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(again)
        builder.position_at_end(again)
        builder.cbranch(
            builder.icmp_signed("==", builder.call(resume, [block]), byte(0)), again, done
        )
        builder.position_at_end(done)

    @intrinsic
    def run(_: Any, memory: Any, inputs: Any, width: Any, draws: Any, results: Any) -> Any:
        return types.none(memory, inputs, types.int64, types.int64, results), build

    return run


@register_funcify_and_cache_key(Solve)
def _funcify(op: Solve, node: Apply, **_: Any) -> tuple[Callable[..., Any], str]:
    compiled = op.compiled(op.wanted)
    key = compiled.digest()
    symbol = f"ppc_bio_solve_{key}"
    compiled = _linked.setdefault(key, compiled)
    llvm.add_symbol(symbol, compiled.header.ctypes.data)

    run, words = _runner(symbol, compiled), compiled.words + LANES
    individuals, needed = len(op.schedule.start_time), op.inputs_needed
    s0, s1, s2, s3, s4, s5, s6, s7, s8, s9 = (compiled.shapes.get(name, (0,)) for name in RESULTS)

    @numba_njit
    def solve(inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        if inputs.shape[-2] != individuals or inputs.shape[-1] < needed:
            raise ValueError(
                "The inputs need a row for each individual and a column for each input."
            )
        batch, draws = inputs.shape[:-2], 1
        for axis in range(inputs.ndim - 2):
            draws *= inputs.shape[axis]
        results = (
            np.empty(batch + s0), np.empty(batch + s1), np.empty(batch + s2),
            np.empty(batch + s3), np.empty(batch + s4), np.empty(batch + s5),
            np.empty(batch + s6), np.empty(batch + s7), np.empty(batch + s8, np.int64),
            np.empty(batch + s9),
        )  # fmt: skip
        run(np.zeros(words), np.ascontiguousarray(inputs), inputs.shape[-1], draws, results)
        return results

    return solve, f"{key}_{needed}"
