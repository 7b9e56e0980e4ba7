"""Refuse what would send compiled code outside its arrays, and events that it cannot follow."""

import numpy as np

from ._compiler._expression import Reads
from ._compiler._program import scalar_system, timers_of
from ._compiler._switches import SwitchingFunctions
from ._schedule import Action, Field, Schedule
from ._system import System

MAX_STATES = 2000
MAX_REPEATS = 1_000_000


def check_problem(system: System, schedule: Schedule) -> None:
    n, s = len(system.states), schedule
    if n > MAX_STATES:
        raise ValueError(f"The system has {n} states. The solver takes up to {MAX_STATES}.")
    if len(system.derivatives) != n:
        raise ValueError(f"The system has {n} states but {len(system.derivatives)} derivatives.")
    scalar_system(system)
    rows, individuals = len(s.action), len(s.start_time)
    shapes = {
        **dict.fromkeys(["time", "target", "delivery", "count", "steady_state"], (rows,)),
        "amount_formula": (rows,),
        **dict.fromkeys(["values", "sources"], (rows, len(Field))),
        **dict.fromkeys(["first_row", "stop_row", "slot_offset"], (individuals,)),
    }
    for name, shape in shapes.items():
        if np.shape(getattr(s, name)) != shape:
            found = np.shape(getattr(s, name))
            raise ValueError(f"The schedule's {name} has shape {found}. Expected {shape}.")
    if np.any((s.first_row < 0) | (s.stop_row < s.first_row) | (s.stop_row > rows)):
        raise ValueError(f"An individual's rows must be a range in the schedule's {rows} rows.")
    if not (np.isfinite(s.time[s.action != Action.SET]).all() and np.isfinite(s.start_time).all()):
        raise ValueError("The schedule has a time that is not finite.")
    if s.count.max(initial=0) > MAX_REPEATS:
        raise ValueError(
            f"A dose is given {s.count.max()} times. The limit is {MAX_REPEATS}: "
            "use a steady state or an infusion."
        )
    limits = {
        Action.DOSE: n,
        Action.SET: len(system.params),
        Action.ASSIGN: len(system.assignments),
    }
    for action, limit in limits.items():
        targets = s.target[s.action == action]
        if np.any((targets < 0) | (targets >= limit)):
            raise ValueError(f"The target of each {action.name} row must be from 0 to {limit - 1}.")
    if np.any(s.amount_formula >= np.where(s.action == Action.DOSE, len(system.amounts), 0)):
        raise ValueError(f"Only DOSE rows may name one of the {len(system.amounts)} amounts.")
    _check_slots(s)
    _check_equalities(system, s)
    _check_steady_states(system, s)


def _check_equalities(system: System, s: Schedule) -> None:
    """What changes continuously is equal to a value for no time at all, which cannot be found."""
    written = scalar_system(system)
    moving = {
        node: f"the state {state.name!r}"
        for node, state in zip(written.states, system.states, strict=True)
    }
    moving[written.time] = "a curved function of time"
    for condition in written.conditions_with(timers_of(system, s)):
        equated = SwitchingFunctions(written.time).hold_condition(condition).equated
        for node in filter(equated.__contains__, moving):
            raise NotImplementedError(
                f"An event's condition uses == or != on {moving[node]}, which changes "
                "continuously. Use >= or <= for the moment at which it reaches a value."
            )


def _check_steady_states(system: System, s: Schedule) -> None:
    written, steady = scalar_system(system), (s.action == Action.DOSE) & (s.steady_state > 0)
    if np.any(steady & (s.amount_formula >= 0)):
        raise ValueError("A steady-state dose needs a fixed amount, and not a formula.")
    for condition, delay, intrinsic in zip(
        written.conditions, written.delays, written.intrinsic, strict=True
    ):
        if not (intrinsic and condition.reads & Reads.STATES):
            continue
        if steady.any():
            raise NotImplementedError(
                "A steady-state dose is not supported in a model with an event that its states "
                "trigger. Repeat the dose until the states settle."
            )
        if not delay.equals(0) and np.any(s.action == Action.EQUILIBRATE):
            raise NotImplementedError(
                "Equilibration is not supported in a model with a delayed event that its states "
                "trigger. Start the solve earlier instead."
            )


def _check_slots(s: Schedule) -> None:
    written = np.zeros(s.n_slots, dtype=bool)
    observes = s.action == Action.OBSERVE
    for first, stop, offset in zip(s.first_row, s.stop_row, s.slot_offset, strict=True):
        slots = s.target[first:stop][observes[first:stop]].astype(int) + offset
        if slots.size and (slots.min() < 0 or slots.max() >= s.n_slots):
            raise ValueError(f"An OBSERVE row writes outside the {s.n_slots} output slots.")
        written[slots] = True
    if not written.all():
        raise ValueError(f"No OBSERVE row writes output slot {written.argmin()}.")


def inputs_needed(system: System, schedule: Schedule) -> int:
    """The shortest input vector that holds the states, the parameters and all that rows read."""
    return max(len(system.states) + len(system.params), int(schedule.sources.max(initial=-1)) + 1)


def check_inputs(shape: tuple[int | None, ...], individuals: int, needed: int) -> None:
    """`None` stands for a length that is not known yet."""
    rows, width = shape[-2:] if len(shape) >= 2 else (-1, -1)
    if rows not in (individuals, None) or (width is not None and width < needed):
        raise ValueError(
            f"The inputs have shape {shape}. Expected (..., {individuals}, {needed}): for each "
            "individual, its initial states, its parameters and the values that its rows read."
        )
