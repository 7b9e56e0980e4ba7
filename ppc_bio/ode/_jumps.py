"""The outputs at which a solve may jump, so that an instant there has two sides."""

from collections.abc import Collection, Iterator

import numpy as np
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import toposort

from .._nodes import dependent_nodes
from ..blocks.ode import Jump
from ._rows import TIME_ROUND_OFF
from .engine import Action, Delivery, Field, Schedule, System

_CONTINUOUS = (Action.OBSERVE, Action.SET, Action.ADVANCE, Action.EQUILIBRATE)
_START = [Field.DELAY, Field.LAG, Field.INTERVAL]
_LENGTH = [Field.AMOUNT, Field.BIOAVAILABILITY, Field.RATE, Field.DURATION]


def possible_jumps(system: System, schedule: Schedule, n_times: int) -> list[Jump]:
    """Sets of channels, each with the positions along time at which some individual's may jump.

    An event whose time is an input may land on any later output, and a triggered one on any.
    """
    targets = {target for t in system.triggers for target in (*t.held, *t.assignment)}
    jumps = [Jump(channels_reached(system, targets, ()), list(range(n_times)))] if targets else []
    for rows, changed, infused in _events(system, schedule):
        outputs = _coinciding_outputs(schedule, rows, ends=bool(infused)) if rows.any() else ()
        if len(outputs):
            positions = np.unique(schedule.target[outputs] % n_times).tolist()
            jumps.append(Jump(channels_reached(system, changed, infused), positions))
    return jumps


def reset_slots(schedule: Schedule) -> list[int]:
    """The output slots of an event table that follow a reset."""
    outputs = np.flatnonzero(schedule.action == Action.OBSERVE)
    following = outputs.searchsorted(np.flatnonzero(schedule.action == Action.RESET))
    return np.unique(schedule.target[outputs[following[following < len(outputs)]]]).tolist()


def _events(
    system: System, s: Schedule
) -> Iterator[tuple[np.ndarray, Collection[Variable], Collection[Variable]]]:
    """Masks of rows, with the states or parameters that they change and the states they infuse."""
    doses, assigns = s.action == Action.DOSE, s.action == Action.ASSIGN
    others = ~(doses | assigns | np.isin(s.action, _CONTINUOUS))
    yield others | (doses & (s.steady_state > 0)), system.states, ()
    no_length = (s.values[:, Field.DURATION] == 0) | (s.sources[:, Field.DURATION] >= 0)
    boluses = (s.delivery == Delivery.BOLUS) | ((s.delivery == Delivery.DURATION) & no_length)
    for target in np.unique(s.target[doses]):
        own, state = doses & (s.target == target), [system.states[target]]
        yield own & boluses, state, ()
        yield own & (s.delivery != Delivery.BOLUS), (), state
    for target in np.unique(s.target[assigns]):
        yield assigns & (s.target == target), system.assignments[target], ()


def _coinciding_outputs(s: Schedule, chosen: np.ndarray, ends: bool) -> np.ndarray:
    """The output rows on which the chosen rows may fall, with `ends` also their infusions' ends."""
    firsts, individuals = np.unique(s.first_row, return_index=True)
    row_list = firsts.searchsorted(np.arange(len(s.action)), "right") - 1
    outputs = np.flatnonzero(s.action == Action.OBSERVE)
    times, starts = s.time[outputs], s.start_time[individuals][row_list[outputs]]
    slack = 2 * TIME_ROUND_OFF * np.maximum(np.abs(times), np.abs(starts))

    uncertain = (s.sources[:, _START + _LENGTH * ends] >= 0).any(axis=1)
    uncertain = chosen & (uncertain | (ends & ((s.steady_state > 0) | (s.amount_formula >= 0))))
    latest = np.maximum.accumulate(np.where(uncertain, np.arange(len(uncertain)), -1))[outputs]
    hit = latest >= firsts[row_list[outputs]]

    rows, event_times = _event_times(s, np.flatnonzero(chosen & ~uncertain), ends)
    # What happens at once comes before the next output, even where several share its time.
    at_once = event_times == s.time[rows]
    following = outputs.searchsorted(rows[at_once]).clip(max=len(outputs) - 1)
    hit[following[np.abs(times[following] - event_times[at_once]) <= slack[following]]] = True
    # Complex numbers sort by list of rows, and then by time.
    later = np.sort(row_list[rows[~at_once]] + 1j * event_times[~at_once])
    before, after = (row_list[outputs] + 1j * (times + side * slack) for side in (-1, 1))
    hit |= later.searchsorted(after, "right") > later.searchsorted(before)
    opening = np.diff(row_list[outputs], prepend=-1) != 0
    return outputs[hit & ~(opening & (times <= starts))]


def _event_times(s: Schedule, rows: np.ndarray, ends: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each time at which rows with fixed timing act, and the row that does."""
    counts = np.maximum(s.count[rows], 1)
    each = np.repeat(rows, counts)
    repeat = np.arange(len(each)) - np.repeat(np.cumsum(counts) - counts, counts)
    delay, lag, interval = (s.values[each, field] for field in _START)
    starts = s.time[each] + delay + lag + repeat * interval
    # A steady state sets in before its dose's lag.
    steady = rows[s.steady_state[rows] > 0]
    found = [(each, starts), (steady, s.time[steady] + s.values[steady, Field.DELAY])]
    if ends:
        amount, share, rate, duration = (s.values[each, field] for field in _LENGTH)
        np.divide(amount * share, rate, out=duration, where=rate > 0)
        found.append((each, starts + duration))
    acting, event_times = zip(*found, strict=True)
    return np.concatenate(acting), np.concatenate(event_times)


def channels_reached(
    system: System, changed: Collection[Variable], infused: Collection[Variable]
) -> list[int]:
    graphs = [*system.states, *system.outputs, *system.derivatives]
    nodes = dependent_nodes(toposort(graphs), changed) if changed else ()
    moved = set(changed).union(*(node.outputs for node in nodes))
    first_rate = len(system.states) + len(system.outputs)
    rates = {first_rate + system.states.index(state) for state in infused}
    return [c for c, graph in enumerate(graphs) if graph in moved or c in rates]
