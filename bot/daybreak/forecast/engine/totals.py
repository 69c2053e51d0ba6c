"""Bands for a sum over dates."""

import numpy as np
import pandas as pd

from daybreak.core.calendar import Calendar
from daybreak.core.panel import FREQUENCIES, Panel
from daybreak.forecast.engine.series import History, forecast_series
from daybreak.forecast.engine.timeline import lay_out
from daybreak.forecast.estimate import Estimate


def total_between(
    panel: Panel, history: History, calendar: Calendar, start: pd.Timestamp, end: pd.Timestamp
) -> Estimate:
    """The sum from `start` up to but not including `end`."""
    dates = pd.date_range(panel.dates[0], end, freq=FREQUENCIES[panel.grain], inclusive="left")
    first, known = dates.searchsorted(start), len(history.values)
    so_far = float(np.nansum(history.values[first : len(dates)]))
    horizon = len(dates) - known
    if horizon <= 0:
        return Estimate(so_far, so_far, so_far, so_far, so_far)
    sums = forecast_series(history, lay_out(panel, horizon, calendar), horizon)[:, max(first - known, 0) :].sum(axis=1)
    return Estimate(*(so_far + sums[0] + (0.5 + 0.5 / horizon) ** 0.5 * (sums - sums[0])).tolist())
