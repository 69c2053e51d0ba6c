"""Simulated daily series with a known shape."""

import numpy as np
import pandas as pd

WEEK = np.array([10, 12, 11, 13, 20, -30, -36])


def expected_on(dates, level=200):
    """The series without its noise: a level and a weekly pattern."""
    return level + WEEK[pd.DatetimeIndex(dates).day_of_week]


def weekly_series(days=140, level=200, seed=0, end="2026-06-28", **labels):
    dates = pd.date_range(end=end, periods=days)
    values = expected_on(dates, level) + np.random.default_rng(seed).normal(0, 2, days)
    return pd.DataFrame({**labels, "date": dates, "value": values.round(2)})


def stores(count=3, days=70):
    return pd.concat((weekly_series(days, 100 * (i + 1), i, store=f"s{i}") for i in range(count)), ignore_index=True)
