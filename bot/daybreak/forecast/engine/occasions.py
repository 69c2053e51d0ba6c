"""Holidays and the user's events, as the terms of a regression."""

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

DAY = timedelta(days=1)


class Term(NamedTuple):
    """One coefficient, with what is believed about it before it is first seen."""

    name: tuple[str | int, ...]
    spread: float
    """The prior's standard deviation. For a plain term, it is in units of the series' own swings."""
    towards_rest: bool = False
    """True if the coefficient is the share of the way from that weekday's usual value to a day of rest's."""
    mean: float = 0.0


class Day(NamedTuple):
    day: date
    terms: list[Term]
    occasion: str | None = None
    """The holiday's or the event's name, on a holiday itself and in an event's first week."""


class Occasions(NamedTuple):
    """Date d has the terms `terms[starts[d]:starts[d + 1]]`, each for a share of its length."""

    starts: Integers
    terms: Integers
    shares: Floats
    spreads: Floats
    """(terms,), as are the next three. `Term` describes them."""
    towards_rest: Flags
    means: Floats
    is_event: Flags
    special: Flags
    """(dates,): any term applies."""
    unusual: Flags
    """(dates,): a holiday itself or an event's first week, which are kept out of the season."""
    unseen: Flags
    """(dates,): the first date of a holiday's or an event's name, when nothing can be known of its own effect."""
    holiday: Integers
    """(dates,): a number for the holiday's name, or -1."""
    per_day: int
    """How many dates share a day. They err together, so all of them count as one observation."""
    own: Integers
    """(dates,): the date's most specific term, which is its last."""
    rest: Integers
    """(dates,): the same time on that week's last day of rest, as a position modulo the week."""


def list_occasions(dates: pd.DatetimeIndex, grain: Grain, calendar: Calendar) -> Occasions:
    # A month has the same holidays nearly every year, so its season already holds them.
    holidays = public_holidays(None if grain == "month" else calendar.country, dates[0].year - 1, dates[-1].year + 1)
    firsts = dates.to_numpy().astype("datetime64[D]")
    lengths = dates.days_in_month.to_numpy() if grain == "month" else np.full(len(dates), 7 if grain == "week" else 1)
    ends = firsts + lengths
    days = [*_holiday_days(holidays, grain), *_event_days(calendar, firsts[0].item(), ends[-1].item())]
    shares: dict[tuple[int, int], float] = defaultdict(float)
    numbers: dict[Term, int] = {}
    first_seen: dict[str, tuple[int, date]] = {}
    (unusual, unseen), holiday = np.zeros((2, len(dates)), bool), np.full(len(dates), -1)
    for day, terms, occasion in days:
        moment = np.datetime64(day)
        for position in range(ends.searchsorted(moment, "right"), firsts.searchsorted(moment, "right")):
            for term in terms:
                shares[position, numbers.setdefault(term, len(numbers))] += 1 / lengths[position]
            if occasion is not None:
                number, first_day = first_seen.setdefault(occasion, (len(first_seen), day))
                unusual[position], unseen[position] = True, unseen[position] or day == first_day
                if holidays.names.get(day) == occasion and lengths[position] == 1:
                    holiday[position] = number
    entries = sorted(shares, key=lambda entry: entry[0])
    positions, terms_used = np.array(entries, np.int64).reshape(-1, 2).T.copy()
    starts = positions.searchsorted(np.arange(len(dates) + 1))
    to_rest = (max(holidays.weekend) - dates.day_of_week.to_numpy()) % 7 * {"hour": 24, "day": 1}.get(grain, 0)
    return Occasions(
        starts=starts,
        terms=terms_used,
        shares=np.array([shares[entry] for entry in entries], float),
        spreads=np.array([term.spread for term in numbers], float),
        towards_rest=np.array([term.towards_rest for term in numbers], bool),
        means=np.array([term.mean for term in numbers], float),
        is_event=np.array([term.name[0] == "event" for term in numbers], bool),
        special=np.diff(starts) > 0,
        unusual=unusual,
        unseen=unseen,
        holiday=holiday,
        per_day=24 if grain == "hour" else 1,
        own=np.append(0, terms_used)[starts[1:]],
        rest=np.arange(len(dates)) + to_rest,
    )


def _holiday_days(holidays: PublicHolidays, grain: Grain) -> Iterator[Day]:
    """Terms that all holidays share let a first Thanksgiving learn from Labor Day; named terms hold the difference."""
    for day, name in holidays.names.items():
        shared = [Term(("holiday",), 0.4, towards_rest=True, mean=0.3), Term(("holiday",), 0.3)]
        yield Day(day, [*shared, Term(("holiday", name), 0.5, towards_rest=True), Term(("holiday", name), 0.5)], name)
        for offset in (-1, 1) if grain != "week" else ():
            if (near := day + offset * DAY) not in holidays.names:
                yield Day(near, _near_terms(near, offset, name, holidays.weekend))
    # Few people work between two close holidays, such as Christmas and New Year.
    between = [Term(("between",), 0.2, towards_rest=True, mean=0.15), Term(("between",), 0.2)]
    for before, after in pairwise(holidays.names):
        if after - before <= 7 * DAY:
            yield from (Day(before + offset * DAY, between) for offset in range(2, (after - before).days - 1))


def _near_terms(day: date, offset: int, holiday: str, weekend: frozenset[int]) -> list[Term]:
    resting = day.weekday() in weekend
    bridges = not resting and (day + offset * DAY).weekday() in weekend
    return [
        Term(("near", offset), 0.1, towards_rest=True),
        Term(("near", offset, resting), 0.1),
        *[Term(("bridge",), 0.15, towards_rest=True)] * bridges,
        Term(("near", offset, holiday), 0.35, towards_rest=True),
        Term(("near", offset, holiday), 0.2),
    ]


def _event_days(calendar: Calendar, first: date, last: date) -> Iterator[Day]:
    """Each day once for each name, however the user's events overlap."""
    in_first_week: dict[tuple[str, date], bool] = {}
    for event in sorted(calendar.events, key=lambda event: event.first_day):
        start = max(event.first_day, first)
        for day in (start + offset * DAY for offset in range((min(event.last_day, last) - start).days + 1)):
            in_first_week.setdefault((event.name, day), day - event.first_day < 7 * DAY)
    for (name, day), early in in_first_week.items():
        yield Day(day, [Term(("event", name), 4)], name if early else None)
