"""The dates of a run, and what the calendar says about each. One timeline serves every series of a panel."""

from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError
from daybreak.core.panel import FREQUENCIES, Panel
from daybreak.core.period import Grain

MIN_HISTORY: dict[Grain, int] = {"hour": 24, "day": 7, "week": 4, "month": 4}
PERIODS: dict[Grain, int] = {"hour": 24, "day": 7, "week": 1, "month": 12}


@dataclass(frozen=True, eq=False)
class Timeline:
    dates: pd.DatetimeIndex
    grain: Grain
    special: Flags


def lay_out(panel: Panel, horizon: int, calendar: Calendar) -> Timeline:
    """The panel's dates and the `horizon` dates after them."""
    dates = pd.date_range(panel.dates[0], periods=len(panel.dates) + horizon, freq=FREQUENCIES[panel.grain])
    days = dates.normalize()
    special = np.zeros(len(dates), bool)
    if calendar.country:
        special |= days.isin(pd.DatetimeIndex(list(public_holidays(calendar.country, days[0].year, days[-1].year))))
    for event in calendar.events:
        special |= (days >= pd.Timestamp(event.first_day)) & (days <= pd.Timestamp(event.last_day))
    return Timeline(dates, panel.grain, special)


@lru_cache(maxsize=64)
def public_holidays(country: str, first_year: int, last_year: int) -> dict[date, str]:
    import holidays

    code, _, subdivision = country.upper().partition("-")
    try:
        return dict(holidays.country_holidays(code, subdivision or None, range(first_year, last_year + 1)))
    except NotImplementedError:
        raise InputError(
            f"No public holidays are known for '{country}'. Use an ISO code such as US or AU-VIC."
        ) from None
