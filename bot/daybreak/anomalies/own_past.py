"""Checks a miss against the series' own earlier values, in case it is the forecast that moved."""

import math
from collections.abc import Sequence
from statistics import median

import numpy as np
import pandas as pd

from daybreak.anomalies.scores import Scores
from daybreak.core.period import Grain

DATES_A_WEEK: dict[Grain, int] = {"hour": 168, "day": 7}


def weekly_lags(grain: Grain, origin: int, t: int) -> list[int]:
    """How far back from t its weekday and hour fell in each of the three weeks before `origin`."""
    week = DATES_A_WEEK.get(grain, 1)
    nearest = math.ceil((t + 1 - origin) / week)
    return [week * back for back in range(nearest, nearest + 3)]


def monthly_lags(scores: Scores, t: int, months: int) -> list[int]:
    """How far back from t its day of the month fell the last two times, `months` apart. Only days have any."""
    if scores.panel.grain != "day":
        return []
    date = scores.panel.dates[t]
    step = pd.offsets.MonthEnd(months) if date.is_month_end else pd.DateOffset(months=months)
    columns = (scores.column_of.get(date - step * times) for times in (1, 2))
    return [t - column for column in columns if column is not None]


def own_shares(scores: Scores, row: int, origin: int, t: int, lags: Sequence[int]) -> list[tuple[float, float]]:
    """For each lag with a value, the share of the miss that shows against it: as it is, and net of growth.

    Growth is the median change over that lag in the week before `origin`.
    """
    miss, week = scores.miss(row, origin, t), DATES_A_WEEK.get(scores.panel.grain, 3)
    shares, columns = [], np.array([*range(origin - week, origin), t])
    for *before, change in scores.changes(row, columns, np.array(lags, int)).tolist():
        growth = median([earlier for earlier in before if not math.isnan(earlier)] or [0.0])
        if miss and not math.isnan(change):
            shares.append((change / miss, (change - growth) / miss))
    return shares
