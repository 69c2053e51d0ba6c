"""Days on which a series is known to have no rows, such as a shop's Sundays and its Christmas break."""

from dataclasses import replace

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags
from daybreak.core.forecast import Forecast
from daybreak.core.holidays import public_holidays
from daybreak.core.panel import Panel

_RECENT_DAYS = 56
_LONGEST_BREAK_DAYS = 21
_BY_CHANCE = 0.002  # two whole weeks of six days pass it, and a patchy series needs longer


def closed_on(panel: Panel, dates: pd.DatetimeIndex) -> Flags:
    """(segments, dates): whether a daily series has lately had values on other weekdays, but none on the date's."""
    closed = _closed_weekdays(~np.isnan(panel.values), panel.dates) & (panel.grain == "day")
    return closed[:, dates.day_of_week]


def closed_as_zero(panel: Panel) -> Panel:
    """For a total over time, to which a shop's closed weekdays add nothing."""
    return replace(panel, values=np.where(closed_on(panel, panel.dates) & np.isnan(panel.values), 0, panel.values))


def blank_when_closed(ahead: Forecast, panel: Panel) -> Forecast:
    """Blank and not zero, since a price has no value on a Sunday either."""
    expected, lo_80, hi_80, lo_95, hi_95 = np.where(closed_on(panel, ahead.dates), np.nan, ahead.arrays)
    return Forecast(ahead.dates, ahead.segments, expected, lo_80, hi_80, lo_95, hi_95, ahead.models, ahead.failed)


def loaded_until(loaded: pd.DatetimeIndex, step: pd.Timedelta, end: pd.Timestamp, country: str | None) -> pd.Timestamp:
    """Where the data ends, given the sorted dates that have rows. A day that is always closed is not late."""
    until = loaded[-1] + step
    if until >= end or until != until.normalize():
        return min(until, end)
    days = pd.date_range(loaded[0].normalize(), until, inclusive="left")
    had_rows = pd.Series(days.isin(loaded.normalize()), days)
    is_closed = _closed_weekdays(had_rows.to_numpy()[None], days)[0]
    # A longer gap is a hole in the history, and a closed weekday says nothing of its date.
    is_brief = had_rows.groupby(had_rows.cumsum()).transform("size") <= _LONGEST_BREAK_DAYS
    telling = had_rows[(had_rows | is_brief) & ~is_closed[days.day_of_week]]
    while until < end and (is_closed[until.weekday()] or _was_closed_last_time(until, telling, country)):
        until += pd.Timedelta(days=1)
    return min(until, end)


def _closed_weekdays(known: Flags, dates: pd.DatetimeIndex) -> Flags:
    """(segments, 7): the weekdays with no recent value, where the others have too few gaps for that to be chance."""
    known, on_weekday = known[:, -_RECENT_DAYS:], dates.day_of_week.to_numpy()[-_RECENT_DAYS:, None] == np.arange(7)
    values, chances = (flags @ on_weekday.astype(float) for flags in (known, np.logical_or.accumulate(known, axis=1)))
    is_open = values > 0
    gap_rate = 1 - (values.sum(axis=1) + 0.5) / ((chances * is_open).sum(axis=1) + 1)
    closed: Flags = ~is_open & (gap_rate[:, None] ** chances < _BY_CHANCE)
    return closed


def _was_closed_last_time(day: pd.Timestamp, had_rows: pd.Series, country: str | None) -> bool:
    """A holiday goes by its last occurrence, or if it is new by the last two holidays. Other days go by last year."""
    earlier = had_rows.index
    holidays = public_holidays(country, earlier[0].year, day.year).names
    names, name = earlier.map(lambda other: holidays.get(other.date(), "")), holidays.get(day.date())
    if not name:
        precedents = had_rows[(earlier.month == day.month) & (earlier.day == day.day) & (names == "")].tail(1)
    else:
        precedents = had_rows[names == name].tail(1) if name in names else had_rows[names != ""].tail(2)
    return len(precedents) > 0 and not precedents.any()
