"""SciPy's solve of one individual of one draw."""

from dataclasses import dataclass, replace

import numpy as np

from ..._contract import SolveStatus, allowed_difference
from .. import engine
from ._accuracy import Accuracy, Effort
from ._integrate import SolveFailed, WorkLimit
from ._review import Results, corrections
from ._sampled_solution import SampledSolution
from ._schedule_runner import ScheduleRunner
from ._system import ScipySystem


@dataclass(frozen=True)
class ReferenceSolve:
    """The problem for SciPy. `claim` and `claimed_status` are the engine's results for it."""

    solve: engine.Solve
    equations: ScipySystem
    inputs: np.ndarray
    individual: int
    claim: Results
    claimed_status: int
    budget: WorkLimit

    def solved(self, effort: Effort) -> tuple[SolveStatus, float, SampledSolution | None]:
        """How and when the solve ended, and its solution up to the last output that it reached."""
        n = self.equations.n_states
        values, low, high = (self.claim[name][:n] for name in ("values", "low", "high"))
        schedule, initial = self.solve.schedule, self.inputs[:n]
        dosed = schedule.target[schedule.action == engine.Action.DOSE]
        accuracy = Accuracy.for_sizes(effort, self.solve.rtol, initial, values, low, high, dosed)
        runner = ScheduleRunner(self.equations, schedule, self.inputs, accuracy, self.budget)
        status, time = SolveStatus.OK, np.inf
        try:
            runner.run(self.individual)
        except SolveFailed as failure:
            status, time = failure.status, failure.time
        if status == SolveStatus.STEP_LIMIT or not runner.history.outputs:
            return status, time, None
        accuracy = replace(accuracy, atol=accuracy.atol + runner.leftover)
        named = np.r_[self.claim["time_of_max"], self.claim["first_negative"]]
        sampled = SampledSolution(
            runner.history, self.equations, accuracy, self.budget, named, effort.points
        )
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
