import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def study():
    """Six subjects in two arms, with a column of every kind."""
    rng, rows = np.random.default_rng(0), 24
    subject = np.repeat(np.arange(6), 4)
    return pd.DataFrame(
        {
            "subject": subject,
            "arm": np.where(subject < 3, "low", "high"),
            "dose": np.tile([2.0, 4.0, 6.0, 8.0], 6),
            "age": rng.normal(50, 5, rows),
            "site": rng.choice(list("abc"), rows),
            "grade": pd.Categorical(rng.choice(list("LMH"), rows), list("LMH"), ordered=True),
            "y": rng.gamma(4, size=rows),
            "events": rng.integers(0, 5, rows),
            "trials": 9,
            "cured": rng.choice(["yes", "no"], rows),
            "status": np.tile(["none", "right"], 12),
            "weight": rng.uniform(1, 2, rows),
            "score": pd.array([1, None, 2] * 8, "Int64"),
            "remark": ["u", None, "v"] * 8,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(subject, "D"),
            "flag": subject % 2 == 0,
        },
        index=np.arange(rows) % 5,
    )
