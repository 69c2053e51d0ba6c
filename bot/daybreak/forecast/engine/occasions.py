"""Holidays and the user's events, as the terms of a regression."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError
from daybreak.core.period import Grain

DAY = timedelta(days=1)
REST_MEAN = 0.3
REST_SD = 0.4
ANY_SD = 0.3
NAME_REST_SD = 0.3
NAME_SD = 0.5
NEAR_REST_SD = 0.1
NEAR_SD = 0.1
NEAR_NAME_REST_SD = 0.15
NEAR_NAME_SD = 0.2
BRIDGE_SD = 0.2
EVENT_SD = 5.0


class Term(NamedTuple):
    """One coefficient, with what is believed about it before it is first seen."""

    name: tuple[str | int, ...]
    spread: float
    """The prior's standard deviation. For a plain term, it is in units of the series' own swings."""
    towards_rest: bool = False
    """True if the coefficient is the share of the way from that weekday's usual value to a day of rest's."""
    mean: float = 0.0


class Occasions(NamedTuple):
    """Date d has the terms `terms[starts[d]:starts[d + 1]]`, each for a share of its length."""

    starts: Integers
    terms: Integers
    shares: Floats
    priors: Floats
    """(3, terms): each term's `spread`, `towards_rest` and `mean`."""
    special: Flags
    """(dates,): any term applies."""
    main: Flags
    """(dates,): a holiday itself or an event, as opposed to a day near a holiday."""
    unseen: Flags
    """(dates,): the first date of a holiday's or an event's name, when nothing can be known of its own effect."""
    holiday: Integers
    """(dates,): a number for the holiday's name, or -1."""
    rest: Integers
    """(dates,): the same time on that week's last day of rest, as a position modulo the week."""


class PublicHolidays(NamedTuple):
    names: dict[date, str]
    weekend: frozenset[int]


@lru_cache(maxsize=64)
def public_holidays(code: str, first_year: int, last_year: int) -> PublicHolidays:
    import holidays

    country, _, region = code.upper().partition("-")
    try:
        listed = holidays.country_holidays(country, region or None, range(first_year, last_year + 1))
    except NotImplementedError:
        raise InputError(f"No public holidays are known for '{code}'. Use an ISO code such as US or AU-VIC.") from None
    return PublicHolidays({day: listed.get_list(day)[0] for day in sorted(listed)}, frozenset(listed.weekend))


def list_occasions(dates: pd.DatetimeIndex, grain: Grain, calendar: Calendar) -> Occasions:
    holidays = PublicHolidays({}, frozenset({5, 6}))
    # A month has the same holidays nearly every year, so its season already holds them.
    if calendar.country and grain != "month":
        holidays = public_holidays(calendar.country, dates[0].year - 1, dates[-1].year + 1)
    days = dates.to_numpy().astype("datetime64[D]")
    lengths = dates.days_in_month.to_numpy() if grain == "month" else np.full(len(dates), 7 if grain == "week" else 1)
    ends = days + lengths
    shares: dict[tuple[int, int], float] = defaultdict(float)
    numbers: dict[Term, int] = {}
    (main, unseen), holiday = np.zeros((2, len(dates)), bool), np.full(len(dates), -1)
    first_days: dict[Term, np.datetime64] = {}
    names = list(dict.fromkeys(holidays.names.values()))

    def covering(day: date) -> range:
        return range(ends.searchsorted(np.datetime64(day), "right"), days.searchsorted(np.datetime64(day), "right"))

    for day, terms, is_main in (
        *_holiday_terms(holidays, grain),
        *_event_terms(calendar, days[0].item(), ends[-1].item()),
    ):
        for position in covering(day):
            main[position] |= is_main
            unseen[position] |= is_main and first_days.setdefault(terms[-1], days[position]) == days[position]
            if day in holidays.names and lengths[position] == 1:
                holiday[position] = names.index(holidays.names[day])
            for term in terms:
                shares[position, numbers.setdefault(term, len(numbers))] += 1 / lengths[position]
    entries = sorted(shares, key=lambda entry: entry[0])
    positions, terms_used = np.array(entries, np.int64).reshape(-1, 2).T.copy()
    starts = positions.searchsorted(np.arange(len(dates) + 1))
    to_rest = (max(holidays.weekend) - dates.day_of_week.to_numpy()) % 7 * (24 if grain == "hour" else 1)
    return Occasions(
        starts=starts,
        terms=terms_used,
        shares=np.array([shares[entry] for entry in entries], float),
        priors=np.array([term[1:] for term in numbers], float).reshape(-1, 3).T.copy(),
        special=np.diff(starts) > 0,
        main=main,
        unseen=unseen,
        holiday=holiday,
        rest=np.arange(len(dates)) + to_rest * (grain in ("hour", "day")),
    )


def _holiday_terms(holidays: PublicHolidays, grain: Grain) -> Iterator[tuple[date, list[Term], bool]]:
    """Terms that all holidays share let a first Thanksgiving learn from Labor Day; named terms hold the difference."""
    for day, name in holidays.names.items():
        shared = [Term(("holiday",), REST_SD, True, REST_MEAN), Term(("holiday",), ANY_SD)]
        yield day, [*shared, Term(("holiday", name), NAME_REST_SD, True), Term(("holiday", name), NAME_SD)], True
        for offset in (-1, 1) if grain != "week" else ():
            near = day + offset * DAY
            if near in holidays.names:
                continue
            resting = near.weekday() in holidays.weekend
            terms = [
                Term(("near", offset), NEAR_REST_SD, True),
                Term(("near", offset, resting), NEAR_SD),
                Term(("near", offset, name), NEAR_NAME_REST_SD, True),
                Term(("near", offset, name), NEAR_NAME_SD),
            ]
            if not resting and (near + offset * DAY).weekday() in holidays.weekend:
                terms.append(Term(("bridge",), BRIDGE_SD, True))
            yield near, terms, False


def _event_terms(calendar: Calendar, first: date, last: date) -> Iterator[tuple[date, list[Term], bool]]:
    days = {
        (event.name, max(event.first_day, first) + offset * DAY): None
        for event in sorted(calendar.events, key=lambda event: event.first_day)
        for offset in range((min(event.last_day, last) - max(event.first_day, first)).days + 1)
    }
    for name, day in days:
        yield day, [Term(("event", name), EVENT_SD)], True
