"""The design matrix of holidays and the user's events: which regression terms apply on which date."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.core.calendar import Calendar
from daybreak.core.holidays import PublicHolidays, public_holidays
from daybreak.core.period import Grain
from daybreak.forecast import tuning

DAY = timedelta(days=1)


class _Coefficient(NamedTuple):
    group: str
    """A key of `tuning.PRIORS`."""
    form: str
    name: tuple[str | int, ...]


# A day, its terms from the most shared to the most specific, and its name if it is a holiday or an event's onset.
_DayTerms = tuple[date, list[_Coefficient], str | None]


class SpecialDays(NamedTuple):
    """A sparse matrix: date d has the terms `terms[starts[d]:starts[d + 1]]`, each for a share of its length."""

    starts: Integers
    terms: Integers
    shares: Floats
    prior_deviations: Floats
    """(terms,), as are the next three."""
    prior_means: Floats
    towards_rest: Flags
    """The regressor is the seasonal gap to a day of rest, so a coefficient of 1 makes the date like a Sunday."""
    is_event: Flags
    special: Flags
    """(dates,), as are the next four: any term applies."""
    unusual: Flags
    """A holiday itself or an event's onset, which the season does not learn from."""
    unseen: Flags
    """The first date of a holiday's or an event's name, when nothing can be known of its own effect."""
    holiday: Integers
    """A number for the holiday's name, or -1."""
    rest: Integers
    """The same time on that week's last day of rest, as a position modulo the week."""
    per_day: int
    """How many dates share a day. They err together, so all of them count as one observation."""


def list_special_days(dates: pd.DatetimeIndex, grain: Grain, calendar: Calendar) -> SpecialDays:
    # A month has the same holidays nearly every year, so its season already holds them.
    holidays = public_holidays(None if grain == "month" else calendar.country, dates[0].year - 1, dates[-1].year + 1)
    firsts = dates.to_numpy().astype("datetime64[D]")
    lengths = dates.days_in_month.to_numpy() if grain == "month" else np.full(len(dates), 7 if grain == "week" else 1)
    ends = firsts + lengths
    days = [*_holiday_days(holidays, grain), *_event_days(calendar, firsts[0].item(), ends[-1].item())]
    shares: dict[tuple[int, int], float] = defaultdict(float)
    numbers: dict[_Coefficient, int] = {}
    first_seen: dict[str, tuple[int, date]] = {}
    (unusual, unseen), holiday = np.zeros((2, len(dates)), bool), np.full(len(dates), -1)
    for day, terms, name in days:
        moment = np.datetime64(day)
        for position in range(ends.searchsorted(moment, "right"), firsts.searchsorted(moment, "right")):
            for term in terms:
                shares[position, numbers.setdefault(term, len(numbers))] += 1 / lengths[position]
            if name is not None:
                number, first_day = first_seen.setdefault(name, (len(first_seen), day))
                unusual[position], unseen[position] = True, unseen[position] or day == first_day
                if holidays.names.get(day) == name and lengths[position] == 1:
                    holiday[position] = number
    entries = sorted(shares, key=lambda entry: entry[0])
    positions, terms_used = np.array(entries, np.int64).reshape(-1, 2).T.copy()
    starts = positions.searchsorted(np.arange(len(dates) + 1))
    deviations, means = np.array([tuning.PRIORS[term.group][term.form] for term in numbers]).reshape(-1, 2).T.copy()
    to_rest = (max(holidays.weekend) - dates.day_of_week.to_numpy()) % 7 * {"hour": 24, "day": 1}.get(grain, 0)
    return SpecialDays(
        starts=starts,
        terms=terms_used,
        shares=np.array([shares[entry] for entry in entries], float),
        prior_deviations=deviations,
        prior_means=means,
        towards_rest=np.array([term.form == "rest" for term in numbers], bool),
        is_event=np.array([term.group == "event" for term in numbers], bool),
        special=np.diff(starts) > 0,
        unusual=unusual,
        unseen=unseen,
        holiday=holiday,
        rest=np.arange(len(dates)) + to_rest,
        per_day=24 if grain == "hour" else 1,
    )


def _terms(group: str, *name: str | int) -> list[_Coefficient]:
    return [_Coefficient(group, form, name) for form in tuning.PRIORS[group]]


def _holiday_days(holidays: PublicHolidays, grain: Grain) -> Iterator[_DayTerms]:
    """Terms that all holidays share let a first Thanksgiving learn from Labor Day; named terms hold the difference."""
    for day, name in holidays.names.items():
        yield day, _terms("any holiday") + _terms("holiday", name), name
        for offset in (-1, 1) if grain != "week" else ():
            if (near := day + offset * DAY) not in holidays.names:
                yield near, _terms("next to holiday", offset, name), None
    for before, after in pairwise(holidays.names):
        if (apart := (after - before).days) <= tuning.CLOSE_HOLIDAYS:
            yield from ((before + offset * DAY, _terms("between holidays"), None) for offset in range(2, apart - 1))


def _event_days(calendar: Calendar, first: date, last: date) -> Iterator[_DayTerms]:
    """Each day once for each name, however the user's events overlap."""
    in_onset: dict[tuple[str, date], bool] = {}
    for event in sorted(calendar.events, key=lambda event: event.first_day):
        start = max(event.first_day, first)
        for day in (start + offset * DAY for offset in range((min(event.last_day, last) - start).days + 1)):
            in_onset.setdefault((event.name, day), (day - event.first_day).days < tuning.EVENT_ONSET)
    for (name, day), early in in_onset.items():
        yield day, _terms("event", name), name if early else None
