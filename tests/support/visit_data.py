"""Synthetic visits with groups, dates and patient identifiers."""

import numpy as np
import pandas as pd

from tests.support.helpers import sample_binormal


def make_visits_frame(row_count=400, seed=0):
    y_true, scores = sample_binormal(row_count, seed)
    rng = np.random.default_rng(seed + 100)
    site = rng.choice(["North", "South", ""], row_count, p=[0.5, 0.45, 0.05])
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 366, row_count), "D")
    columns = {"score": (scores + (site == "North")).round(2), "label": y_true * 1, "site": site}
    return pd.DataFrame(columns | {"age": rng.integers(20, 90, row_count), "seen": dates.strftime("%Y-%m-%d")})
