"""What the calendar says about each date of a problem, as columns for a regression."""

import numpy as np
import pandas as pd

from daybreak.core.holidays import public_holidays
from daybreak.core.panel import dates_after
from daybreak.forecast import tuning
from daybreak.forecast.models.problem import Problem


def special_days(problem: Problem) -> pd.DataFrame:
    """A column per holiday and per event: the share of each date's period that it covers."""
    dates = problem.dates
    days = pd.date_range(dates[0].normalize(), dates_after(dates[-1], 1, problem.grain)[0], inclusive="left")
    named = public_holidays(problem.calendar.country, days[0].year, days[-1].year).names
    names = np.array([named.get(day, "") for day in days.date])
    flags = {f"holiday: {name}": names == name for name in sorted(set(names) - {""})}
    for event in problem.calendar.events:
        during = (days >= pd.Timestamp(event.first_day)) & (days <= pd.Timestamp(event.last_day))
        flags[f"event: {event.name}"] = flags.get(f"event: {event.name}", False) | during
    daily = pd.DataFrame(flags, days, dtype=float)
    by_date = (
        daily.loc[dates.normalize()]
        if problem.grain == "hour"
        else daily.groupby(dates.searchsorted(days, "right")).mean()
    )
    return by_date.reset_index(drop=True)


def fourier_terms(problem: Problem) -> pd.DataFrame:
    """Sines and cosines for each cycle that the history covers twice and that the grain can show."""
    days = np.asarray((problem.dates - pd.Timestamp(0)) / pd.Timedelta(days=1))
    step, seen = days[1] - days[0], days[len(problem.values)] - days[0]
    return pd.DataFrame(
        {
            f"{name} {wave.__name__} {harmonic}": wave(2 * np.pi * harmonic * days / length)
            for name, (length, harmonics) in tuning.HARMONICS.items()
            for harmonic in range(1, harmonics + 1)
            for wave in (np.sin, np.cos)
            if seen >= 1.95 * length and length / harmonic > 2 * step
        },
        range(len(days)),
    )


def calendar_categories(problem: Problem) -> pd.DataFrame:
    dates = problem.dates
    if problem.grain in ("week", "month", "quarter"):
        return pd.DataFrame({"month": dates.month})
    finer = {"hour": dates.hour} if problem.grain == "hour" else {"day of month": dates.day}
    return pd.DataFrame({"weekday": dates.day_of_week, **finer})
