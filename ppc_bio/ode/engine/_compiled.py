"""A system, a schedule and tolerances, laid out for the stepper and ready to run on any inputs."""

import ctypes
import hashlib
import math
from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from ._compiler._program import load_program, timers_of
from ._linear_system import linear_settings
from ._schedule import Action, Schedule
from ._stepper import load_events, load_exact, load_stepper
from ._system import Solution, System
from ._tolerance import Tolerance
from ._workspace import (
    FIELDS,
    FIRING_HEAD,
    HEADER_WORDS,
    LANES,
    MAX_EVENT_TIMES,
    ROW_BYTES,
    WORD,
    Storage,
    place_rows,
    sizes_of,
)

RESULTS = Solution._fields
DTYPES = {name: "int64" if name == "status" else "float64" for name in RESULTS}
_SUMMARIES = {"time_of_max", "auc", "first_negative"}
_EXTREMES = {"low", "high"}
# Steps times lines of code between looks for Ctrl-C: about a twentieth of a second.
_WORK_PER_CALL = 30_000_000
# Room for the delayed firings of all triggers, and for the formula doses of each row.
_MOST_DELAYED, _MOST_UNDER_WAY = 500, 100
_RESUME = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)


def result_shapes(
    system: System, schedule: Schedule, rate_extremes: bool = True
) -> dict[str, tuple[int, ...]]:
    """The shape of each result for one draw."""
    n, slots, individuals = len(system.states), schedule.n_slots, len(schedule.start_time)
    quantities = n + len(system.outputs)
    shapes = {
        "values": (quantities, slots),
        "rate": (n, slots),
        **dict.fromkeys(_EXTREMES, (quantities + n * rate_extremes, slots)),
        **dict.fromkeys(_SUMMARIES, (quantities, individuals)),
        "event_times": (MAX_EVENT_TIMES if system.triggers else 0, individuals),
    }
    return {name: shapes.get(name, (individuals,)) for name in RESULTS}


def computed_with(wanted: Collection[str]) -> tuple[str, ...]:
    """The wanted results, and those that the stepper writes along with them."""
    groups = [group for group in (_EXTREMES, _SUMMARIES) if group.intersection(wanted)]
    written = {*wanted, "status", "failure_time"}.union(*groups)
    return tuple(name for name in RESULTS if name in written)


class CompiledSolve:
    """The unchanging part of a solve. Any number of threads may run it at once.

    With `directions`, `values` holds the derivatives by each of those inputs, on an axis after
    the draws. Without `rate_extremes`, `low` and `high` end after the quantities.
    """

    def __init__(
        self,
        system: System,
        schedule: Schedule,
        tolerance: Tolerance,
        wanted: Collection[str],
        directions: tuple[int, ...] = (),
        rate_extremes: bool = True,
    ) -> None:
        self._program = load_program(system, bool(directions), timers_of(system, schedule))
        written = set(computed_with(wanted))
        leading = (len(directions),) if directions else ()
        shapes = result_shapes(system, schedule, rate_extremes)
        self.shapes = {name: leading + shapes[name] for name in RESULTS if name in written}
        self.jobs_per_draw = len(schedule.start_time) * (len(directions) or 1)

        settings = dict(self._program.settings)
        n, q, copies = settings["n_states"], settings["n_outputs"], settings["copies"]
        monitoring = bool(written & (_EXTREMES | _SUMMARIES))
        follows_rates = rate_extremes and bool(written & _EXTREMES)
        linear = linear_settings(settings, schedule)
        own = {
            **linear,
            # Whether a difference rests at zero is judged over a step.
            "fitting": monitoring or (settings["differences"] and not directions),
            **_schedule_settings(schedule),
            **tolerance.settings(n, copies),
            "n": n * copies,
            "n_directions": len(directions) or 1,
            "directions": directions or (-1,),
            "reported": [*range(n, 2 * n), *range(2 * n + q, 2 * (n + q))]
            if directions
            else range(n + q),
            "monitoring": monitoring,
            "wants_rates": follows_rates or "rate" in written,
            "follows_rates": follows_rates,
            "n_followed": (n + q) * monitoring + n * follows_rates,
            "budget": 1 + _WORK_PER_CALL // (300 + settings["lines"]),
            "most_tasks": _most_tasks(schedule),
            "most_pending": 4 * len(system.triggers) + _MOST_DELAYED * any(settings["delayed"]),
            "firing_rows": FIRING_HEAD + 2 * max((len(t.held) for t in system.triggers), default=0),
        }
        sizes = sizes_of(settings)._replace(
            tasks=own["most_tasks"],
            pending=own["most_pending"] * own["firing_rows"],
            monitoring=monitoring,
            **{name: linear.get(f"n_{name}", 0) for name in ("links", "sources", "paths")},
        )
        if system.triggers or system.amounts:
            settings |= load_events().settings
        if linear:
            settings |= load_exact().settings
        places, self.words = place_rows(sizes)
        self._tables: list[np.ndarray] = []
        self.header = np.zeros(HEADER_WORDS, np.int64)
        for name, value in {**settings, **own, **places, **load_stepper().settings}.items():
            if name in FIELDS:
                self.header[WORD[name]] = self._word(FIELDS[name], value)
        self._resume = _RESUME(load_stepper().settings["resume"])
        self._identity = (self._program.key, self.shapes, self.words, own)

    def _word(self, kind: Storage, value: Any) -> int:
        if kind is Storage.FLOAT:
            return int(np.float64(value).view(np.int64))
        if kind in (Storage.INT_TABLE, Storage.FLOAT_TABLE):
            self._tables.append(
                np.array(value, np.int64 if kind is Storage.INT_TABLE else float, order="C")
            )
            return self._tables[-1].ctypes.data
        return int(value)

    def digest(self) -> str:
        """The same text in any process for solves that give the same results."""
        *described, own = self._identity
        content = [repr(described).encode()]
        content += [
            f"{name}{np.shape(v)}".encode() + np.asarray(v).tobytes() for name, v in own.items()
        ]
        return hashlib.sha256(b"".join(content)).hexdigest()

    def run(
        self, inputs: np.ndarray, into: Mapping[str, np.ndarray | None]
    ) -> dict[str, np.ndarray]:
        """Solve for checked inputs of shape `(..., individual, input)`, in any memory offered."""
        inputs = np.ascontiguousarray(inputs, dtype=np.float64)
        batch = inputs.shape[:-2]
        results = {
            name: _result_array(batch + shape, DTYPES[name], into.get(name))
            for name, shape in self.shapes.items()
        }
        memory = np.zeros(self.words + LANES, np.int64)
        block = memory[-memory.ctypes.data % ROW_BYTES // 8 :]
        block[:HEADER_WORDS] = self.header
        block[WORD["n_jobs"]] = math.prod(batch) * self.jobs_per_draw
        block[WORD["n_inputs"]], block[WORD["inputs"]] = inputs.shape[-1], inputs.ctypes.data
        for name, result in results.items():
            block[WORD[f"out_{name}"]] = result.ctypes.data
        while not self._resume(block.ctypes.data):
            pass  # Back in Python for a moment, where Ctrl-C is noticed.
        return results


def _result_array(shape: tuple[int, ...], dtype: str, offered: np.ndarray | None) -> np.ndarray:
    if offered is not None and offered.flags.carray and offered.dtype == dtype:
        return offered.reshape(shape)
    return np.empty(shape, dtype)


def _schedule_settings(schedule: Schedule) -> dict[str, Any]:
    rows = np.arange(len(schedule.action))
    observes = schedule.action == Action.OBSERVE
    run_end = np.minimum.accumulate(np.where(observes, len(rows), rows)[::-1])[::-1]
    # Nothing after an individual's last output slot matters.
    past_slot = np.concatenate([[0], np.maximum.accumulate(np.where(observes, rows + 1, 0))])
    stop_row = np.maximum(past_slot[schedule.stop_row], schedule.first_row)
    timed = np.where(schedule.action == Action.SET, -np.inf, schedule.time)
    spans = [
        timed[first:stop].max(initial=start) - start
        for first, stop, start in zip(
            schedule.first_row, stop_row, schedule.start_time, strict=True
        )
    ]
    given = {field.name: getattr(schedule, field.name) for field in fields(schedule)}
    return given | {
        "run_end": run_end,
        "stop_row": stop_row,
        "spans": spans,
        "n_individuals": len(spans),
    }


def _most_tasks(schedule: Schedule) -> int:
    """A row has at most a start and an end waiting, or with a formula one for each repeat."""
    tasks = 2 * np.isin(schedule.action, (Action.DOSE, Action.ASSIGN))
    tasks += (schedule.amount_formula >= 0) * np.minimum(schedule.count, _MOST_UNDER_WAY)
    before = np.concatenate([[0], np.cumsum(tasks)])
    return int((before[schedule.stop_row] - before[schedule.first_row]).max(initial=0)) + 1
