"""Simulated series for testing the forecasting engine."""

import numpy as np
import pandas as pd

from daybreak.core.panel import FREQUENCIES, Panel
from daybreak.core.segment import TOTAL, Segment

FIRST_MONDAY = "2021-01-04"
WEEK = np.array([1.1, 1.15, 1.1, 1.05, 1.0, 0.8, 0.7])


def dates(count, grain="day"):
    return pd.date_range("2021-01-01" if grain == "month" else FIRST_MONDAY, periods=count, freq=FREQUENCIES[grain])


def usual(days, level=1000):
    """The true median of `noisy`."""
    return level * np.resize(WEEK, days)


def noisy(truth, noise=0.02, rows=None, seed=0):
    shape = len(truth) if rows is None else (rows, len(truth))
    return truth * np.exp(np.random.default_rng(seed).normal(0, noise, shape))


def segments(count):
    return (TOTAL,) if count == 1 else tuple(Segment.of({"row": str(row)}) for row in range(count))


def panel(values, grain="day"):
    values = np.atleast_2d(np.asarray(values, float))
    return Panel(dates(values.shape[1], grain), values, segments(len(values)), grain)


def coverage(forecast, actual, level, since=0):
    low, high = getattr(forecast, f"lo_{level}"), getattr(forecast, f"hi_{level}")
    return ((low <= actual) & (actual <= high))[:, since:].mean()
