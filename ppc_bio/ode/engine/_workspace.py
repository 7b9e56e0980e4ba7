"""The stepper's workspace: one block of memory, field by field.

The stepper solves `LANES` jobs side by side, a job being one individual of one draw. All its state
is here, so a call can return at any step and the next one carries on. A *stretch* is the time
between two *stops*, at which integration restarts. A name that starts with `d_` is a sensitivity.
"""

from collections.abc import Mapping
from enum import Enum, auto
from itertools import accumulate
from typing import Any, NamedTuple

from ._native import processor

HAS_AVX512 = "+avx512f" in processor()[1]
# Two vector registers to a value, so that the wait for one result overlaps work on the other.
LANES = 16 if HAS_AVX512 else 8
QUEUE_PLACES = 2 * LANES  # With the lanes, no more than the bits of an integer.
ROW_BYTES = 8 * LANES
STAGES = 16  # Of the explicit method, which has the most.
DENSE_TERMS = 7
NODES = 9  # Samples of each output in a piece of a step.
EXACT_NODES = 10  # Exact states in and just past a step of a linear system.
RUNGS = 32  # Exponentials that a lane keeps of a linear system's matrix.
WIDE_GAP = 1e100  # Stands for the gap of a switch that is not in use or, if negative, is undefined.
VANISHED = 1e-250  # Anything smaller cannot be told from zero.
LEAST_WEIGHT = 1e-6 * VANISHED
TINY = 1e-300  # Keeps a divisor from being zero.
NOISE = 4.0  # A value within this many allowed errors of zero cannot be told from zero.
MAX_EVENT_TIMES = 100  # That one individual's results hold.
FIRING_HEAD = 3  # The numbers of a queued firing, besides its held values.
# Which triggers are `suspended`: none, those that are not intrinsic, or all.
PROTOCOL_SUSPENDED, ALL_SUSPENDED = 1.0, 2.0


class Storage(Enum):
    COUNTER = auto()  # The one shared kind that the stepper may change.
    INT = auto()
    FLOAT = auto()
    INT_TABLE = auto()
    FLOAT_TABLE = auto()
    FUNCTION = auto()
    ROWS = auto()  # Any number of rows with a float for each lane. The field holds their offset.
    JOB_ROWS = auto()  # Numbers that stay in place for a job, at an offset plus its `store`.
    LANE_FLOAT = auto()
    LANE_INT = auto()
    LANE_FLAG = auto()


def _fields(kind: Storage, names: str) -> dict[str, Storage]:
    return dict.fromkeys(names.split(), kind)


class RowCounts(NamedTuple):
    """The counts that decide how many rows there are. Sensitivities count as states."""

    states: int = 0
    params: int = 0
    outputs: int = 0
    assigned: int = 0
    timers: int = 0
    prepared: int = 0
    entries: int = 0  # Of the Jacobian's factors.
    sides: int = 0
    gaps: int = 0
    triggers: int = 0
    tasks: int = 0
    pending: int = 0  # The numbers of all queued firings.
    monitoring: bool = False
    # Of a linear system. See `_linear_system.py`.
    links: int = 0
    sources: int = 0
    paths: int = 0


def sizes_of(settings: Mapping[str, Any]) -> RowCounts:
    """The counts that the equations alone decide."""
    doubled = ("states", "params", "outputs", "assigned", "timers")
    counted = ("prepared", "entries", "sides", "gaps", "triggers")
    return RowCounts(
        *(settings[f"n_{name}"] * settings["copies"] for name in doubled),
        *(settings.get(f"n_{name}", 0) for name in counted),
    )


def context_rows(s: RowCounts) -> dict[str, int]:
    """The rows that compiled equations read besides the time and the states, in order."""
    return {
        "params": s.params,
        "infusion": s.states,
        "noise": s.states,  # How far each state may be off in this step.
        "relative_noise": 1,
        "probe": 1,  # The time whose side of each switch in time the equations take.
        "time_floor": 1,  # Round-off in a time is relative to at least this.
        "suspended": 1,
        "timer_offsets": s.timers,  # A timer is its offset plus its rate times the time.
        "sides": s.sides,  # Of the other switches.
        "noted_gaps": s.gaps,
        "overrun": 1,  # Whether the outputs have switched too often to follow.
        "negative": 1,  # Whether the time or a state is below zero.
        "vanished": s.states,  # Whether each has decayed past the range of floats.
        "d_clock": 1,  # How fast the clock moves with whatever a derivative is taken by.
        "prepared": s.prepared,  # What depends on parameters alone.
    }


def _rows(count: int, names: str) -> dict[str, int]:
    return dict.fromkeys(names.split(), count)


def _moving_rows(s: RowCounts) -> dict[str, int]:
    """What lasts from step to step, and so moves with a job when it is queued."""
    quantities = s.states + s.outputs
    return {
        **context_rows(s),
        "y": s.states + 1,
        **_rows(s.states, "slope largest rise_order abs_area decay_rate"),
        **_rows((quantities + s.states) * s.monitoring, "size low high"),
        **_rows(
            quantities * s.monitoring, "best best_time area negative_time unresolved peak_phase"
        ),
    }


def _step_rows(s: RowCounts) -> dict[str, int]:
    channels = 2 * s.states + s.outputs
    return {
        "scratch": s.assigned + channels + 2 * s.gaps + 3 * s.triggers + 4,
        # The step's end, the point of a stage, and the polynomial in between.
        **_rows(s.states + 1, "y_new point"),
        "stages": STAGES * s.states + 1,
        "factors": s.entries,
        **_rows(s.states, "drift right_side"),  # The equations find these after the factors.
        "dense": DENSE_TERMS * s.states,
        # Next to that, its errors: of high and low order, of the polynomial, and the allowed one.
        **_rows(s.states, "error rough_error dense_error weight"),
        **_rows(s.states, "rounding_error damping inverse"),
        # The search for switches and narrow features.
        "ranges": 2 * (s.states + 1),
        "gap_samples": NODES * s.gaps,
        "gap_noise": 2 * s.gaps,
        "closing_gaps": s.gaps,
        # The triggers' conditions, and how a switch was reached.
        "truth": s.triggers,
        **_rows(s.gaps * (s.triggers > 0), "old_sides old_gaps old_speeds"),
        # The results between output times.
        "sample": channels + 1,
        "noise_bound": channels,
        "rate_noise": s.states,
        **_rows(s.outputs, "noise_cap resting"),
        "samples": NODES * (s.states + s.outputs + 1) * s.monitoring,
        **_rows(NODES, "hull powers"),
        "output_hulls": (NODES - 1) * s.outputs * s.monitoring,
        **_rows(channels * s.monitoring, "closing allowed misfit"),
        **_rows(2 * channels * s.monitoring, "turn turn_at"),
    }


def _exact_rows(s: RowCounts) -> dict[str, int]:
    """For linear systems. These stay with a lane, since a stretch is crossed without a break."""
    vector = (s.states + s.sources) * (s.paths > 0)
    return {
        "matrix": s.links + s.sources,
        "rungs": RUNGS * s.paths,
        **_rows(s.paths, "lowest_rung spacing stride"),
        "product": s.paths + 2 * vector + 1,
        **_rows(vector, "origin destination walker reading change swept"),
        "nodes": EXACT_NODES * vector,
        "rung_range": 3,
    }


def _job_rows(s: RowCounts) -> dict[str, int]:
    """A heap of deferred tasks, the triggers, and the search for a steady state."""
    return {
        **_rows(s.tasks, "task_time task_code task_repeat task_amount task_d_amount"),
        **_rows(s.triggers, "was_true d_trigger_time last_fired early_repeats"),
        "pending": s.pending,
        "gap_use": s.gaps * (s.triggers > 0),
        **_rows(
            s.states, "infusions saved_y saved_infusion saved_infusions last_y last_change flips"
        ),
    }


# These have one more row before them, for the time.
POINTS = ("y", "y_new", "point", "ranges", "samples", "sample")

# These last only while a linear system's stretch is crossed, and so never move with a job.
_CROSSING_FIELDS = {
    **_fields(Storage.LANE_FLAG, "exact followed"),
    **_fields(Storage.LANE_FLOAT, "fastest offset next_fit walked pace even_paces"),
}
# A lane's events, and whether it has had a dose since their conditions were tested. These come
# next, so that a job without triggers can be moved without them.
_TRIGGER_FIELDS = {
    **_fields(Storage.LANE_INT, "n_pending n_logged"),
    **_fields(Storage.LANE_FLOAT, "next_firing d_jump_time"),
    **_fields(Storage.LANE_FLAG, "dosed equilibrating"),
}

FIELDS = {
    **_CROSSING_FIELDS,
    **_TRIGGER_FIELDS,
    # The call. Unwanted results have a null pointer.
    **_fields(Storage.INT, "n_jobs budget"),
    **_fields(Storage.FLOAT_TABLE, "inputs out_values out_rate out_low out_high out_time_of_max"),
    **_fields(Storage.FLOAT_TABLE, "out_auc out_first_negative out_event_times out_failure_time"),
    **_fields(Storage.INT_TABLE, "out_status"),
    **_fields(Storage.INT, "resume monitoring wants_rates"),
    # The channels whose extremes are followed: none, the quantities, or their rates too.
    **_fields(Storage.INT, "n_followed follows_rates"),
    # The equations. With sensitivities there are two `copies` of each state, parameter and output.
    **_fields(Storage.INT, "n n_states n_params n_outputs n_assigned n_entries copies"),
    **_fields(Storage.INT, "switching n_sides n_gaps n_rate_gaps timed reads_time"),
    **_fields(Storage.INT, "rates_may_hide outputs_may_hide differences"),
    **_fields(
        Storage.FUNCTION, "prepare rates exact_rates checked_rates linearise assign round_off"
    ),
    **_fields(Storage.FUNCTION, "outputs exact_outputs noise_of_outputs noise_of_rates"),
    **_fields(Storage.FUNCTION, "gaps noise_of_gaps bound_gaps settle d_switch_times"),
    **_fields(Storage.FUNCTION, "hidden_rates hidden_outputs substitute"),
    **_fields(Storage.INT_TABLE, "assignment_start assignment_target accumulates"),
    **_fields(Storage.INT_TABLE, "may_peak is_difference"),
    **_fields(Storage.INT_TABLE, "rank row_start diagonal column"),
    # The events. Their own code is called for `calling_lane`.
    **_fields(Storage.INT, "n_triggers prioritised most_pending firing_rows most_tasks"),
    **_fields(Storage.INT, "first_trigger_assignment first_amount first_delay"),
    **_fields(Storage.INT, "n_timers first_trigger_gap"),
    **_fields(Storage.INT_TABLE, "timers compares"),
    **_fields(Storage.INT_TABLE, "persistent initially_true delayed side_of_gap amount_formula"),
    **_fields(Storage.FUNCTION, "conditions gap_speeds d_trigger_times"),
    **_fields(Storage.FUNCTION, "on_reset on_test on_goal on_switch on_formula_dose"),
    **_fields(Storage.COUNTER, "calling_lane"),
    # A linear system's tables and code. The lanes that are `exact` move while `crossing` is set.
    **_fields(Storage.INT, "linear fitting multiples n_links n_sources n_paths series_terms"),
    **_fields(Storage.INT_TABLE, "source_target is_transfer is_unfed path_ends multiple_of"),
    **_fields(Storage.INT_TABLE, "sum_start sum_factors"),
    **_fields(Storage.FLOAT_TABLE, "identity"),
    **_fields(Storage.FUNCTION, "coefficients plan_exactly step_exactly advance_exactly"),
    **_fields(Storage.FUNCTION, "read_slot read_turn follow_multiples"),
    **_fields(Storage.COUNTER, "crossing"),
    **_fields(Storage.LANE_FLAG, "summing summed"),
    **dict.fromkeys(_exact_rows(RowCounts()), Storage.ROWS),
    # The schedule, and the inputs to differentiate by.
    **_fields(Storage.INT, "n_individuals n_inputs n_slots n_directions"),
    **_fields(Storage.INT_TABLE, "action target delivery count steady_state sources run_end"),
    **_fields(Storage.INT_TABLE, "first_row stop_row slot_offset directions reported"),
    **_fields(Storage.FLOAT_TABLE, "time values start_time spans"),
    # The tolerances.
    **_fields(Storage.INT, "max_steps relative"),
    **_fields(Storage.FLOAT, "rtol least_folds"),
    **_fields(Storage.FLOAT_TABLE, "atol startup_share"),
    # The rows, and the jobs that are under way but not in a lane.
    **dict.fromkeys(
        [*_moving_rows(RowCounts()), *_step_rows(RowCounts()), "moving", "queue"], Storage.ROWS
    ),
    **dict.fromkeys(_job_rows(RowCounts()), Storage.JOB_ROWS),
    **_fields(Storage.INT, "first_moving n_moving store_rows"),
    **_fields(Storage.COUNTER, "next_job used_stores queued queued_stiff stepping_stiff"),
    # Whether any lane, in this step, has a state in logarithms, relaxed weights or round-off.
    **_fields(Storage.COUNTER, "decaying relaxed rounding"),
    # A lane's job, and its place in the schedule.
    **_fields(Storage.LANE_FLAG, "busy running fresh stale"),
    **_fields(
        Storage.LANE_INT,
        "individual result_index first_input direction status row last_row n_tasks",
    ),
    **_fields(Storage.LANE_INT, "store store_bit"),
    **_fields(Storage.LANE_FLOAT, "seed inverse_seed clock span time_scale steps_left pieces_left"),
    # The stretch up to its next stop. Steps count time from `clock`, which keeps their precision.
    **_fields(Storage.LANE_FLOAT, "goal length elapsed clock_rate d_switch_time cutoff"),
    **_fields(Storage.LANE_FLOAT, "next_slot first_slot"),
    **_fields(Storage.LANE_INT, "stretch_row"),
    # Its switches. `first_try` is a step that passed one and was taken again, shorter.
    **_fields(Storage.LANE_FLAG, "settling sharp_rates sharp_outputs from_switch"),
    **_fields(Storage.LANE_FLOAT, "switches_left chatter first_try"),
    # Its choice of steps and of method.
    **_fields(Storage.LANE_FLAG, "stiff rejected undefined opening must_reject stopping"),
    **_fields(Storage.LANE_FLOAT, "step proposal opening_step most_growth"),
    **_fields(Storage.LANE_FLOAT, "stiffness overall votes patience stalls"),
    # Whether it has states that rise from zero, or that round-off scatters.
    **_fields(Storage.LANE_FLAG, "starting_up rising steep noisy"),
    **_fields(Storage.LANE_FLOAT, "unchecked_steps horizon horizon_due"),
    # Whether it has far decays, whether they limit its steps, and if this step is in logarithms.
    **_fields(Storage.LANE_FLAG, "far_decay decay_limited logged"),
    # Whether a state has vanished, and how long ago its growth was tested.
    **_fields(Storage.LANE_FLAG, "underflowed"),
    **_fields(Storage.LANE_FLOAT, "unwatched"),
    # The current dose, each number with its sensitivity, and the search for its steady state.
    **_fields(Storage.LANE_FLOAT, "amount rate duration lag interval"),
    **_fields(Storage.LANE_FLOAT, "d_amount d_rate d_duration d_lag d_interval d_delay anchor"),
    **_fields(Storage.LANE_INT, "search search_row cycles earlier"),
    **_fields(Storage.LANE_FLAG, "searching dose_given infusion_ended"),
}
PER_LANE = (Storage.LANE_FLOAT, Storage.LANE_INT, Storage.LANE_FLAG)

_shared = [name for name, kind in FIELDS.items() if kind not in PER_LANE]
_per_lane = [name for name, kind in FIELDS.items() if kind in PER_LANE]
HEADER_WORDS = -(-len(_shared) // LANES) * LANES
# Where each field is, in words of 8 bytes.
WORD = {name: k for k, name in enumerate(_shared)}
WORD |= {name: HEADER_WORDS + k * LANES for k, name in enumerate(_per_lane)}


def place_rows(sizes: RowCounts) -> tuple[dict[str, int], int]:
    """The fields that say where rows are, and the size of the whole block in words."""
    moving, job = _moving_rows(sizes), _job_rows(sizes)
    counts = {"n_moving": len(_per_lane) + sum(moving.values()), "store_rows": sum(job.values())}
    counts["first_moving"] = len(_CROSSING_FIELDS) + (0 if sizes.triggers else len(_TRIGGER_FIELDS))
    rows = {
        "moving": len(_per_lane),
        **moving,
        **_step_rows(sizes),
        **_exact_rows(sizes),
        **job,
        "more_stores": counts["store_rows"] * QUEUE_PLACES // LANES,
        "queue": counts["n_moving"] * QUEUE_PLACES // LANES,
    }
    *starts, size = accumulate((count * LANES for count in rows.values()), initial=HEADER_WORDS)
    places = zip(rows, starts, strict=True)
    return counts | {name: start + LANES * (name in POINTS) for name, start in places}, size
