"""How many draws to take at a time. It depends on the model alone, as the draws do on it."""

from .._batch_op import LimitsBatch, is_batch_op
from ._probe import Probe
from ._program import Nested, Program, ProgramStep

# All that a batch writes, of which far less is alive at once.
_USUAL_BYTES = 12 << 20
_MOST_BYTES = 64 << 20
# A step costs some microseconds of Python, so it should have about this much to work on.
_BYTES_PER_STEP = 64 << 10
_FEWEST_DRAWS = 64
_VECTOR_WIDTH = 8
_MOST_DRAWS = 1 << 16
# Slow draws go in small batches, to spread over workers and to show progress.
_MOST_SOLVED = 1000
_MOST_SOLVED_LATE = 8000
_MOST_LOOPED = 200
_MOST_REJECTED = 4000


def bytes_per_draw(program: Program, probe: Probe) -> int:
    return max(8, sum(probe.bytes_per_draw.get(step, 0) for step in program.steps))


def _solves(step: ProgramStep) -> bool:
    """An Op that computes whole batches is taken to be slow, unless it gives its own limit."""
    batches = is_batch_op(step.op) and not isinstance(step.op, LimitsBatch)
    return batches and step.stream is None


def batch_size(program: Program, probe: Probe, rejects: bool, late: bool = False) -> int:
    """`late` in a long run, a larger batch of solves is still a small share of the wait."""
    each = bytes_per_draw(program, probe)
    wanted = max(_USUAL_BYTES, _BYTES_PER_STEP * len(program.steps), _FEWEST_DRAWS * each)
    budget = min(wanted, _MOST_BYTES)
    # Loops and solvers cost the most for each call.
    if any(isinstance(step.op, Nested) or _solves(step) for step in program.steps):
        budget = _MOST_BYTES
    limits = [_MOST_DRAWS, budget // each]
    if rejects:
        limits.append(_MOST_REJECTED)
    if probe.looped:
        limits.append(_MOST_LOOPED)
    for step in program.all_steps():
        if isinstance(step.op, LimitsBatch):
            limits.append(step.op.batch_limit)
        elif _solves(step):
            limits.append(_MOST_SOLVED_LATE if late else _MOST_SOLVED)
    size = max(1, min(limits))
    return size - size % _VECTOR_WIDTH or size


def map_batch_size(batch_size: int, dimension: int) -> int:
    """Normals are dense even where the draws are sparse, so fewer may fit in a batch."""
    return max(1, min(batch_size, _MOST_BYTES // (8 * dimension or 1)))
