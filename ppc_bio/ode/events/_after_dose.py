"""The time after dose of each row of an event table."""

import numpy as np
import pandas as pd

# An added dose this share of an interval after a row is at its time, but for round-off.
ROUND_OFF = 1e-9


def times_after_dose(items: pd.DataFrame, is_dose: pd.Series, is_reset: pd.Series) -> np.ndarray:
    """Rows at one time apply in their order, and an added dose comes before them all."""
    subject, time = items["ID"], items["TIME"].astype(float)
    occasion = [subject, is_reset.groupby(subject).cumsum()]
    given = time.where(is_dose).groupby(occasion)
    start = given.transform("first").fillna(time.groupby(occasion).transform("first"))
    after = (time - given.ffill().fillna(start)).to_numpy(copy=True)

    repeats = is_dose & (items["ADDL"] > 0)
    # A steady state of the first kind cancels the doses still to come.
    stretches = items.groupby([*occasion, (items["SS"] == 1).groupby(subject).cumsum()])
    times, intervals, added = (items[item].to_numpy(float) for item in ("TIME", "II", "ADDL"))
    repeating = repeats.to_numpy()
    for rows in stretches.indices.values() if repeating.any() else ():
        for dose in rows[repeating[rows]]:
            later = rows[rows > dose]
            since = times[later] - times[dose]
            count = np.minimum(np.floor(since / intervals[dose] + ROUND_OFF), added[dose])
            after[later] = np.minimum(after[later], (since - count * intervals[dose]).clip(0))
    # Subtraction leaves equal times different in their last digits, and so in different bins.
    return after.round(9)
