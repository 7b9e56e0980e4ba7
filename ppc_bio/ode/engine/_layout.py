"""The block of memory that the stepper works in, field by field.

The stepper solves `LANES` jobs side by side, a job being one unit of one draw. All its state is
here, so a call can return at any step and the next one carries on.
"""

from enum import Enum, auto
from itertools import accumulate

LANES = 8
ROW_BYTES = 8 * LANES
STAGES = 16  # Of the explicit method, which has the most.
DENSE_TERMS = 7
NODES = 9  # Samples of each channel in a piece of a step.


class Kind(Enum):
    INT = auto()
    FLOAT = auto()
    INT_TABLE = auto()
    FLOAT_TABLE = auto()
    FUNCTION = auto()
    ROWS = auto()  # Any number of rows with a float for each lane. The field holds their offset.
    LANE_FLOAT = auto()
    LANE_INT = auto()
    LANE_FLAG = auto()


def _fields(kind: Kind, names: str) -> dict[str, Kind]:
    return dict.fromkeys(names.split(), kind)


def context_rows(states: int, params: int, prepared: int) -> dict[str, int]:
    """The rows that compiled equations read besides the time and the states, in order."""
    return {
        "params": params,
        "infusion": states,
        "noise": states,  # How far each state may be off in this step.
        "relative_noise": 1,
        "probe": 1,  # The time whose side of each switch the equations take.
        "clock_slope": 1,
        "prepared": prepared,  # What depends on parameters alone.
    }


def all_rows(
    *, states: int, params: int, outputs: int, prepared: int, entries: int, spare: int, tasks: int
) -> dict[str, int]:
    """How many rows each field has. One more lies before each point, for its time."""
    channels = 2 * states + outputs
    return {
        **context_rows(states, params, prepared),
        "spare": spare + states + 2,
        # The step: its start, its end, the point of a stage, and the polynomial in between.
        **dict.fromkeys(["y", "ahead", "point"], states + 1),
        "slope": states,
        "stages": STAGES * states,
        "dense": DENSE_TERMS * states,
        "factors": entries + states,
        # Its errors: estimates of high and low order, that of the polynomial, and the allowed one.
        **dict.fromkeys(["error", "rough_error", "dense_error", "weight", "largest"], states),
        # The record.
        "samples": NODES * (channels + 1),
        "sample": channels + 1,
        "powers": NODES,
        **dict.fromkeys(["blur", "size", "low", "high", "slot_low", "slot_high"], channels),
        **dict.fromkeys(["peak", "peak_at", "dip", "dip_at", "turns"], channels),
        **dict.fromkeys(["best", "best_time", "area", "negative_time"], states + outputs),
        # Doses: a heap of deferred tasks, and the search for a steady state.
        **dict.fromkeys(["task_time", "task_code", "task_repeat"], tasks),
        **dict.fromkeys(["infusions", "held_y", "held_infusion", "held_infusions"], states),
        **dict.fromkeys(["last_y", "last_change"], states),
    }


POINTS = ("y", "ahead", "point", "samples", "sample")

FIELDS = {
    # The call. Unwanted results have a null pointer.
    **_fields(Kind.INT, "n_jobs next_job budget"),
    **_fields(Kind.FLOAT_TABLE, "inputs out_values out_rate out_low out_high out_time_of_max"),
    **_fields(Kind.FLOAT_TABLE, "out_auc out_first_negative out_failure_time"),
    **_fields(Kind.INT_TABLE, "out_status"),
    **_fields(Kind.INT, "resume monitoring wants_rates"),
    # The equations. With slopes there are two `copies` of each state, parameter and output.
    **_fields(Kind.INT, "n n_states n_params n_outputs n_assigned n_entries copies"),
    **_fields(Kind.INT, "switching forced"),
    **_fields(Kind.FUNCTION, "prepare rates exact_rates audit linearise assign"),
    **_fields(Kind.FUNCTION, "outputs exact_outputs blur_outputs blur_rates"),
    **_fields(Kind.INT_TABLE, "assignment_start assignment_target accumulates"),
    **_fields(Kind.INT_TABLE, "order rank row_start diagonal column"),
    # The schedule, and the inputs to differentiate by.
    **_fields(Kind.INT, "n_units n_inputs n_slots n_directions"),
    **_fields(Kind.INT_TABLE, "action target delivery count steady_state sources run_end"),
    **_fields(Kind.INT_TABLE, "first_row stop_row slot_offset directions reported"),
    **_fields(Kind.FLOAT_TABLE, "time values start_time spans"),
    # The tolerances.
    **_fields(Kind.INT, "max_steps"),
    **_fields(Kind.FLOAT, "rtol newborn_share"),
    **_fields(Kind.FLOAT_TABLE, "atol floor"),
    **dict.fromkeys(
        all_rows(states=0, params=0, outputs=0, prepared=0, entries=0, spare=0, tasks=0), Kind.ROWS
    ),
    # A lane's job, and its place in the schedule.
    **_fields(Kind.LANE_FLAG, "busy running fresh stale"),
    **_fields(Kind.LANE_INT, "unit sheet first_input direction status row last_row n_tasks"),
    **_fields(Kind.LANE_FLOAT, "seed unseed clock span time_scale steps_left pieces_left"),
    # The stretch up to its next stop. Steps count time from `clock`, which keeps their precision.
    **_fields(Kind.LANE_FLOAT, "goal length elapsed pace switch_slope next_slot cutoff"),
    **_fields(Kind.LANE_INT, "stretch_row"),
    # Its choice of steps and of method.
    **_fields(Kind.LANE_FLAG, "stiff rejected undefined opening strayed"),
    **_fields(
        Kind.LANE_FLOAT, "step proposal opening_step stiffness overall votes patience stalls"
    ),
    # The dose in hand, each number with its slope, and the search for its steady state.
    **_fields(Kind.LANE_FLOAT, "amount rate duration lag interval"),
    **_fields(Kind.LANE_FLOAT, "d_amount d_rate d_duration d_lag d_interval d_delay anchor"),
    **_fields(Kind.LANE_INT, "search search_row cycles"),
    **_fields(Kind.LANE_FLAG, "searching dose_given infusion_ended"),
}
PER_LANE = (Kind.LANE_FLOAT, Kind.LANE_INT, Kind.LANE_FLAG)

_shared = [name for name, kind in FIELDS.items() if kind not in PER_LANE]
_per_lane = [name for name, kind in FIELDS.items() if kind in PER_LANE]
HEADER_WORDS = -(-len(_shared) // LANES) * LANES
# Where each field is, in words of 8 bytes.
WORD = {name: k for k, name in enumerate(_shared)}
WORD |= {name: HEADER_WORDS + k * LANES for k, name in enumerate(_per_lane)}


def place_rows(rows: dict[str, int]) -> tuple[dict[str, int], int]:
    """The word at which each field's rows start, and the size of the whole block in words."""
    first = HEADER_WORDS + len(_per_lane) * LANES
    *starts, size = accumulate((count * LANES for count in rows.values()), initial=first)
    places = zip(rows, starts, strict=True)
    return {name: start + LANES * (name in POINTS) for name, start in places}, size
