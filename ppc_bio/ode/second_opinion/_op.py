"""Ops that stand in for the engine's."""

import warnings
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from ..._contract import SolveStatus
from .. import engine
from ..engine import Action, Solution
from ._accuracy import CAREFUL, MOST_CAREFUL, QUICK, QUICK_AND_DEEP
from ._integrate import WorkLimit
from ._reference_solve import ReferenceSolve
from ._review import Results
from ._system import ScipySystem

# Operations that SciPy may spend on one draw. Ten million take about a third of a second.
DEFAULT_WORK = 3e7
REVIEW_WORK = 3e6
CLOSE_REVIEW_FACTOR = 10
# Each event restarts LSODA, and a change of pace leaves more differences to clear.
_MORE_FOR_DECISIONS = 4
# Following a state far into its tail costs several times as much, so only some draws do.
_DEEP_EVERY = 5
_PER_INDIVIDUAL = ("time_of_max", "auc", "first_negative")
_PER_SLOT = ("values", "rate", "low", "high")

type _Orders = dict[tuple[int, ...], np.ndarray]
type _Finding = tuple[SolveStatus, float, Results]


def tighter(op: Op) -> Op:
    """The same solve at a tighter tolerance. Any other Op comes back as it is."""
    return op.tightened() if isinstance(op, engine.Solve) else op


def independent(op: Op, *, work: float = DEFAULT_WORK) -> Op:
    """The same solve by SciPy. Any other Op comes back as it is.

    A draw's individuals are solved in shuffled order, and those left after `work` operations end
    with `STEP_LIMIT`.
    """
    return ScipySolve(op, work) if isinstance(op, engine.Solve) else op


def reviewed(op: Op) -> Op:
    """The engine's results where SciPy allows them, and SciPy's elsewhere.

    The status is SciPy's, with `STEP_LIMIT` for no opinion. Any other Op comes back as it is.
    """
    return Review(op, REVIEW_WORK) if isinstance(op, engine.Solve) else op


def closely_reviewed(op: Op) -> Op:
    """Like `reviewed`, with more work, and a tighter solve to show SciPy's own error."""
    work = CLOSE_REVIEW_FACTOR * REVIEW_WORK
    return CloseReview(op, work) if isinstance(op, engine.Solve) else op


class ScipySolve(Op):
    """An Op with the inputs and outputs of `solve`, which LSODA solves one individual at a time.

    Of the engine's results it uses the sizes of the states, to choose its absolute tolerances, and
    the times of maxima and of first negatives, to look there too.
    """

    __props__ = ("solve", "work")

    def __init__(self, solve: engine.Solve, work: float) -> None:
        self.solve, self.work = solve, work

    def make_node(self, *inputs: Any) -> Apply:
        node = self.solve.make_node(*inputs)
        return Apply(self, node.inputs, [output.type() for output in node.outputs])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list]) -> None:
        for cell, output, result in zip(storage, node.outputs, self._run(inputs[0]), strict=True):
            cell[0] = result.astype(output.dtype)

    def perform_batch(
        self,
        node: Apply,
        inputs: Sequence[np.ndarray],
        batched: Sequence[bool],
        size: int,
        rng: np.random.Generator,
        wanted: Sequence[bool],
    ) -> list:
        results = self._run(inputs[0])
        return [r if batched[0] else np.broadcast_to(r, (size, *r.shape)) for r in results]

    def _run(self, inputs: np.ndarray) -> Solution:
        claimed = self.solve.run(inputs)
        results = {
            name: self._without_opinion(claimed[name]) for name in (*_PER_SLOT, *_PER_INDIVIDUAL)
        }
        results["event_times"] = claimed["event_times"]
        results["status"] = np.full(claimed["status"].shape, SolveStatus.STEP_LIMIT)
        results["failure_time"] = np.full(claimed["status"].shape, np.inf)
        equations = ScipySystem(self.solve.system, self.solve.schedule)
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "lsoda")
            for draw, individual, budget in self._allotments(orders := _shuffled(inputs)):
                slots = self._slots(individual)
                claim = {name: claimed[name][draw][:, slots] for name in _PER_SLOT}
                claim |= {name: claimed[name][draw][:, individual] for name in _PER_INDIVIDUAL}
                own = np.asarray(inputs[*draw, individual], dtype=np.float64)
                ended = claimed["status"][*draw, individual]
                reference = ReferenceSolve(
                    self.solve, equations, own, individual, claim, ended, budget, len(orders) == 1
                )
                status, time, found = self._opinion(reference, sum(draw))
                results["status"][*draw, individual], results["failure_time"][*draw, individual] = (
                    status,
                    time,
                )
                for name, values in found.items():
                    at = slots[: values.shape[1]] if name in _PER_SLOT else individual
                    results[name][draw][:, at] = values
        return Solution(**results)

    def _slots(self, individual: int) -> np.ndarray:
        schedule = self.solve.schedule
        rows = slice(schedule.first_row[individual], schedule.stop_row[individual])
        observed = schedule.target[rows][schedule.action[rows] == Action.OBSERVE]
        return observed + schedule.slot_offset[individual]

    def _without_opinion(self, claimed: np.ndarray) -> np.ndarray:
        return np.full_like(claimed, np.nan)

    def _allotments(self, orders: _Orders) -> Iterator[tuple[tuple[int, ...], int, WorkLimit]]:
        """The individuals to solve, each with its limit on work."""
        for draw, individuals in orders.items():
            budget = WorkLimit(self.work)
            for individual in individuals:
                if budget.work > 0:
                    yield draw, individual, budget

    def _opinion(self, reference: ReferenceSolve, draw: int) -> _Finding:
        status, time, sampled = reference.solved(CAREFUL)
        results = {name: pair[0] for name, pair in sampled.results().items()} if sampled else {}
        wanted = results.keys() if status == SolveStatus.OK else results.keys() & set(_PER_SLOT)
        return status, time, {name: results[name] for name in wanted}


class Review(ScipySolve):
    """See `reviewed`."""

    def _without_opinion(self, claimed: np.ndarray) -> np.ndarray:
        return claimed.copy()

    def _allotments(self, orders: _Orders) -> Iterator[tuple[tuple[int, ...], int, WorkLimit]]:
        """The draws share their work, so that a hard model gets at least some opinion."""
        left = self.work * len(orders)
        for individuals in zip(*orders.values(), strict=True):
            for draw, individual in zip(orders, individuals, strict=True):
                if left > 0.05 * self.work:
                    # One draw that SciPy cannot finish must leave something for the others.
                    budget = WorkLimit(allowed := left if len(orders) == 1 else 0.6 * left)
                    yield draw, individual, budget
                    left -= allowed - budget.work

    def _opinion(self, reference: ReferenceSolve, draw: int) -> _Finding:
        if not reference.equations.events.decides_on_states:
            return self._quick_opinion(reference, draw)
        # A tie that the model itself makes is in every draw, so half of them show it.
        lean = (-1) ** (draw + reference.individual)
        opinion = self._quick_opinion(replace(reference, lean=lean), draw)
        if reference.only_draw and opinion[0] == reference.claimed_status and not opinion[2]:
            return self._quick_opinion(replace(reference, lean=-lean), draw)
        return opinion

    def _quick_opinion(self, reference: ReferenceSolve, draw: int) -> _Finding:
        status, time, sampled = reference.solved(QUICK if draw % _DEEP_EVERY else QUICK_AND_DEEP)
        return status, time, reference.corrections(status, sampled)


class CloseReview(Review):
    """See `closely_reviewed`."""

    def _opinion(self, reference: ReferenceSolve, draw: int) -> _Finding:
        """Both ways in which a tied decision can go have to agree with the engine."""
        if not reference.equations.events.decides_on_states:
            return self._close_opinion(reference, draw)
        shared, work = reference.budget, reference.budget.work
        for lean in (1, -1):
            budget = WorkLimit(_MORE_FOR_DECISIONS * work)
            opinion = self._close_opinion(replace(reference, lean=lean, budget=budget), draw)
            shared.work = min(shared.work, budget.work / _MORE_FOR_DECISIONS)
            if opinion[0] != reference.claimed_status or opinion[2]:
                break
        return opinion

    def _close_opinion(self, reference: ReferenceSolve, draw: int) -> _Finding:
        opinion = self._quick_opinion(reference, draw)
        rougher = None
        for effort in (CAREFUL, MOST_CAREFUL):
            if opinion[0] == reference.claimed_status and not opinion[2]:
                break
            status, time, sampled = reference.solved(effort)
            if status == SolveStatus.STEP_LIMIT:
                break
            if sampled is not None:
                sampled.allow_for_drift()
            opinion = status, time, reference.corrections(status, sampled, rougher)
            rougher = sampled if status == SolveStatus.OK else None
        return opinion


def _shuffled(inputs: np.ndarray) -> _Orders:
    """An order of individuals for each draw, seeded by its inputs and not by its batch."""
    seeds = {draw: zlib.crc32(inputs[draw].tobytes()) for draw in np.ndindex(inputs.shape[:-2])}
    return {
        d: np.random.default_rng(seed).permutation(inputs.shape[-2]) for d, seed in seeds.items()
    }
