"""A lane's deferred work, as a binary heap ordered by time and then by row."""

from enum import IntEnum

import numpy as np

from ._linking import compiled
from ._work import Lane


class TaskKind(IntEnum):
    ROW = 0
    START_DOSE = 1
    END_INFUSION = 2
    DECIDE_DOSE = 3


TASK_KINDS = 4


@compiled
def next_task_time(lane: Lane) -> float:
    return lane.task_time[0] if lane.n_tasks else np.inf


@compiled
def _precedes(lane: Lane, a: int, b: int) -> bool:
    first, second = lane.task_time[a], lane.task_time[b]
    return first < second or (first == second and lane.task_code[a] < lane.task_code[b])


@compiled
def _swap(lane: Lane, a: int, b: int) -> None:
    lane.task_time[a], lane.task_time[b] = lane.task_time[b], lane.task_time[a]
    lane.task_code[a], lane.task_code[b] = lane.task_code[b], lane.task_code[a]
    lane.task_repeat[a], lane.task_repeat[b] = lane.task_repeat[b], lane.task_repeat[a]
    lane.task_amount[a], lane.task_amount[b] = lane.task_amount[b], lane.task_amount[a]
    lane.task_d_amount[a], lane.task_d_amount[b] = lane.task_d_amount[b], lane.task_d_amount[a]


@compiled
def _append(lane: Lane, time: float, code: float, repeat: float) -> None:
    k = lane.n_tasks
    lane.n_tasks += 1
    lane.task_time[k], lane.task_code[k], lane.task_repeat[k] = time, code, repeat
    while k > 0 and _precedes(lane, k, (k - 1) >> 1):
        _swap(lane, k, (k - 1) >> 1)
        k = (k - 1) >> 1


@compiled
def defer(lane: Lane, time: float, row: int, task: TaskKind, repeat: float) -> None:
    _append(lane, time, float(row * TASK_KINDS + task.value), repeat)


@compiled
def drop_first_task(lane: Lane) -> None:
    lane.n_tasks -= 1
    k, child = 0, lane.n_tasks
    while True:
        _swap(lane, k, child)
        k = 0 if child == lane.n_tasks else child
        child = 2 * k + 1
        if child + 1 < lane.n_tasks and _precedes(lane, child + 1, child):
            child += 1
        if child >= lane.n_tasks or not _precedes(lane, child, k):
            return


@compiled
def cancel_doses(lane: Lane) -> None:
    """Drop the repeats and infusions under way. Rows that have yet to begin stay."""
    count, lane.n_tasks = lane.n_tasks, 0
    for k in range(count):
        if int(lane.task_code[k]) % TASK_KINDS == TaskKind.ROW:
            _append(lane, lane.task_time[k], lane.task_code[k], 0.0)
    for i in range(lane.n):
        lane.infusion[i] = lane.infusions[i] = 0.0
