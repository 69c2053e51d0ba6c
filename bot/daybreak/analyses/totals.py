"""Forecasts of a period's sum, such as this month's."""

from dataclasses import astuple
from datetime import date
from typing import Literal

import numpy as np
import pandas as pd

from daybreak.core.calendar import Calendar
from daybreak.core.closed import closed_as_zero, closed_on
from daybreak.core.forecast import COLUMNS, Forecast
from daybreak.core.panel import Panel, long_table
from daybreak.core.period import Period
from daybreak.forecast.engine import replay

Over = Literal["week", "month", "horizon"]


def period_totals(panel: Panel, ahead: Forecast, over: Over, calendar: Calendar) -> pd.DataFrame:
    """For daily series, a row for each period: the actuals so far plus the rest. `ahead` includes `extra_days`.

    The band comes from the engine's errors in past sums. It is centred on the sum of `ahead`, so that totals agree
    with the daily rows even where those were moved to add up. A weekday that never has a value adds nothing.
    """
    spans = _spans(ahead.dates, over, calendar)
    replayed = replay(closed_as_zero(panel), calendar)
    daily = np.where(closed_on(panel, ahead.dates), 0, ahead.expected)
    sums = np.array([[astuple(replayed.total(*span, segment)) for span in spans] for segment in panel.segments])
    so_far = np.transpose([np.nansum(panel.values[:, _within(panel.dates, *span)], axis=1) for span in spans])
    to_come = np.transpose([daily[:, _within(ahead.dates, *span)].sum(axis=1) for span in spans])
    sums += (so_far + to_come - sums[..., 0])[..., None]
    # What cannot fall on any day cannot fall below what is already in.
    floor = np.where((ahead.lo_95 >= 0).all(axis=1, keepdims=True), so_far, -np.inf)
    bands = dict(zip(COLUMNS, np.maximum(np.moveaxis(sums, -1, 0), floor), strict=True))
    firsts, lasts = (pd.DatetimeIndex(days) for days in zip(*spans, strict=True))
    return long_table(panel.segments, firsts, last_date=np.tile(lasts, len(sums)), so_far=so_far, **bands)


def extra_days(over: Over) -> int:
    """The days to add to a horizon so that it holds the whole of each period that it touches."""
    return {"week": 6, "month": 30, "horizon": 0}[over]


def _spans(dates: pd.DatetimeIndex, over: Over, calendar: Calendar) -> list[tuple[date, date]]:
    if over == "horizon":
        return [(dates[0].date(), dates[-1].date())]
    asked = dates[: len(dates) - extra_days(over)].to_pydatetime()
    periods = sorted({Period.containing(day, over, calendar.week_start) for day in asked})
    return [(period.first_day, period.last_day) for period in periods]


def _within(dates: pd.DatetimeIndex, first: date, last: date) -> slice:
    found: slice = dates.slice_indexer(pd.Timestamp(first), pd.Timestamp(last))
    return found
