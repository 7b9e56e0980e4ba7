"""SciPy's solve of one individual of one draw."""

from dataclasses import dataclass, replace

import numpy as np

from ..._contract import SolveStatus, allowed_difference
from .. import engine
from ._accuracy import ERROR_PER_TOLERANCE, Accuracy, Effort
from ._integrate import SolveFailed, WorkLimit
from ._review import Results, corrections
from ._sampled_solution import SampledSolution
from ._schedule_runner import ScheduleRunner
from ._system import ScipySystem

# Against the span, the time of a crossing may be off by this share of what a value may be.
_EVENT_TIME_SHARE = 0.1


@dataclass(frozen=True)
class ReferenceSolve:
    """The problem for SciPy. `claim` and `claimed_status` are the engine's results for it.

    With a `lean` of 1 or -1, the equations run fast or slow by as much as SciPy's own error. A
    decision that is tied with its threshold then goes one way or the other.
    """

    solve: engine.Solve
    equations: ScipySystem
    inputs: np.ndarray
    individual: int
    claim: Results
    claimed_status: int
    budget: WorkLimit
    only_draw: bool = False  # As when no input is random. It then has to lean both ways.
    lean: int = 0

    def solved(self, effort: Effort) -> tuple[SolveStatus, float, SampledSolution | None]:
        """How and when the solve ended, and its solution up to the last output that it reached."""
        n = self.equations.n_states
        values, low, high = (self.claim[name][:n] for name in ("values", "low", "high"))
        schedule, initial = self.solve.schedule, self.inputs[:n]
        dosed = schedule.target[schedule.action == engine.Action.DOSE]
        accuracy = Accuracy.for_sizes(effort, self.solve.rtol, initial, values, low, high, dosed)
        accuracy.pace += self.lean * ERROR_PER_TOLERANCE * accuracy.rtol
        runner = ScheduleRunner(self.equations, schedule, self.inputs, accuracy, self.budget)
        status, time = SolveStatus.OK, np.inf
        try:
            runner.run(self.individual)
        except SolveFailed as failure:
            status, time = failure.status, failure.time
        if status == SolveStatus.STEP_LIMIT or not runner.history.outputs:
            return status, time, None
        span = sum(step.end - step.start for step in runner.history.steps)
        slack = _EVENT_TIME_SHARE * allowed_difference(self.solve.rtol) * span
        if status == SolveStatus.OK and self.equations.events.decides_on_states:
            runner.run_on(slack)
        accuracy = replace(accuracy, atol=accuracy.atol + runner.leftover)
        named = np.r_[self.claim["time_of_max"], self.claim["first_negative"]]
        sampled = SampledSolution(
            runner.history, self.equations, accuracy, self.budget, named, effort.points
        )
        sampled.allow_for_event_times(slack)
        return status, time, sampled

    def corrections(
        self,
        status: SolveStatus,
        sampled: SampledSolution | None,
        rougher: SampledSolution | None = None,
    ) -> Results:
        """SciPy's values for the results that the engine has wrong, if both solves completed."""
        if sampled is None or status != SolveStatus.OK or self.claimed_status != SolveStatus.OK:
            return {}
        return corrections(self.claim, sampled, allowed_difference(self.solve.rtol), rougher)
