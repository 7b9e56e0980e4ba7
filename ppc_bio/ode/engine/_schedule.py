"""What happens to each individual (one subject in one scenario) and when, as flat arrays."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np


class Action(IntEnum):
    """What a row does. Rows run in order, and all but SET and RESET first solve up to their time.

    Deferred work (lagged, added or delayed doses and assignments) that falls due at a row's time
    comes before the row. Times equal but for round-off are equal.
    """

    OBSERVE = 0  # Write output slot `target`.
    DOSE = 1  # Give a dose into state `target`.
    RESET = 2  # Return to the initial values, cancel deferred work, and set the clock to `time`.
    SET = 3  # Parameter `target` takes AMOUNT from here on. The clock does not move.
    ASSIGN = 4  # Apply the system's assignment number `target`, after DELAY.
    EQUILIBRATE = 5  # Replace the state with the steady state it tends to. The clock does not move.
    ADVANCE = 6  # Only solve up to `time`.


class Field(IntEnum):
    """The numbers of a row. Each is a constant, or a constant times one of the inputs."""

    AMOUNT = 0
    RATE = 1  # Read when the row's delivery is Delivery.RATE.
    DURATION = 2  # Read when the row's delivery is Delivery.DURATION.
    INTERVAL = 3  # Between repeats, and of the steady state.
    LAG = 4
    BIOAVAILABILITY = 5
    DELAY = 6  # Defers the whole row, which is how a random time is written.


class Delivery(IntEnum):
    """How a dose enters. Bioavailability scales the duration under RATE, else the rate."""

    BOLUS = 0
    RATE = 1
    DURATION = 2


@dataclass(frozen=True, eq=False)
class Schedule:
    """The rows of every individual. Those with the same design may share rows.

    An individual's input vector holds its initial states, then its parameters, then any further
    values that rows refer to. Field `f` of row `r` is `values[r, f]`, times input `sources[r, f]`
    where that is not -1.
    """

    # One entry a row.
    action: np.ndarray
    time: np.ndarray
    target: np.ndarray
    delivery: np.ndarray
    count: np.ndarray  # Doses in all: NONMEM's ADDL + 1.
    steady_state: np.ndarray  # NONMEM's SS: 0, 1 (replace) or 2 (add).
    values: np.ndarray
    sources: np.ndarray

    # One entry an individual.
    start_time: np.ndarray
    first_row: np.ndarray
    stop_row: np.ndarray
    slot_offset: np.ndarray  # Added to an OBSERVE row's target.

    n_slots: int

    # For each row, which of the system's `amounts` multiplies its AMOUNT, or -1. By default none.
    amount_formula: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    def __post_init__(self) -> None:
        if not self.amount_formula.size:
            object.__setattr__(self, "amount_formula", np.full(len(self.action), -1))
