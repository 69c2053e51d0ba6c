"""The calendar's design matrix: which regression terms apply on which date.

Every term is defined on days. An hour takes its day's terms, and a week, month or quarter the share of its days.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import groupby, pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.core.calendar import Calendar
from daybreak.core.holidays import Feast, PublicHolidays, moving_feasts, public_holidays
from daybreak.core.period import MONTHS, Grain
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
    """(terms,), as are the next four."""
    prior_means: Floats
    towards_rest: Flags
    """The regressor is the seasonal gap to a day of rest, so a coefficient of 1 makes the date like a Sunday."""
    is_event: Flags
    """The effect is unlike a holiday's, so its prior does not narrow on a series that ignores holidays."""
    dormant: Flags
    """The prior stays narrow until the series has reacted twice. See `tuning.DORMANT`."""
    special: Flags
    """(dates,), as are the next five: a term that is not dormant applies."""
    edge: Flags
    """The first or last day, or working day, of a month."""
    unusual: Flags
    """A holiday itself or an event's onset, which the season does not learn from."""
    unseen: Flags
    """The first date of a holiday's or an event's name, when nothing can be known of its own effect."""
    holiday: Integers
    """A number for the holiday's name, or -1."""
    rest: Integers
    """The same time on that week's last day of rest (for a working weekend, midweek), modulo the week."""
    per_day: int
    """How many dates share a day. They err together, so all of them count as one observation."""


def list_special_days(dates: pd.DatetimeIndex, grain: Grain, calendar: Calendar) -> SpecialDays:
    years = dates[0].year - 1, dates[-1].year + 1
    holidays, (firsts, ends) = public_holidays(calendar.country, *years), _spans(dates, grain)
    lengths = (ends - firsts).astype(int)
    edges = [*_edge_days(holidays, firsts[0].item(), ends[-1].item())] if grain in ("hour", "day") else []
    days = [*edges, *_feast_days(moving_feasts(calendar.country, *years))]
    # A month has the same holidays nearly every year, so its season already holds them.
    days += _holiday_days(holidays, grain) if grain not in MONTHS else ()
    days += _event_days(calendar, firsts[0].item(), ends[-1].item())
    shares: dict[tuple[int, int], float] = defaultdict(float)
    numbers: dict[_Coefficient, int] = {}
    first_seen: dict[str, tuple[int, date]] = {}
    (special, unusual, unseen), holiday = np.zeros((3, len(dates)), bool), np.full(len(dates), -1)
    moments = np.array([day for day, _, _ in days], "datetime64[D]")
    covered = map(range, ends.searchsorted(moments, "right"), firsts.searchsorted(moments, "right"))
    for (day, terms, name), positions in zip(days, covered, strict=True):
        for position in positions:
            for term in terms:
                shares[position, numbers.setdefault(term, len(numbers))] += 1 / lengths[position]
                special[position] |= term.group not in tuning.DORMANT
            if name is not None:
                number, first_day = first_seen.setdefault(name, (len(first_seen), day))
                unusual[position], unseen[position] = True, unseen[position] or day == first_day
                if holidays.names.get(day) == name and lengths[position] == 1:
                    holiday[position] = number
    if grain in MONTHS:
        feasts = [number for term, number in numbers.items() if term.group != "event"]
        _take_off_season(shares, feasts, len(dates), 12 // MONTHS[grain])
    entries = sorted((entry for entry, share in shares.items() if abs(share) > 1e-9), key=lambda entry: entry[0])
    entry_dates, terms_used = np.array(entries, np.int64).reshape(-1, 2).T.copy()
    deviations, means = (
        np.array([tuning.PRIORS[term.group][term.form] for term in numbers], float).reshape(-1, 2).T.copy()
    )
    dormant = np.array([term.group in tuning.DORMANT for term in numbers], bool)
    # Noise averages out over a longer period, which leaves a day's effect larger beside it.
    deviations[dormant] *= np.sqrt({"week": 7, "month": 30, "quarter": 91}.get(grain, 1))
    is_worked = np.isin(firsts, np.array(sorted(holidays.working_weekends), "datetime64[D]"))
    like = max(holidays.weekend) + 3 * is_worked
    to_rest = (like - dates.day_of_week.to_numpy()) % 7 * {"hour": 24, "day": 1}.get(grain, 0)
    return SpecialDays(
        starts=entry_dates.searchsorted(np.arange(len(dates) + 1)),
        terms=terms_used,
        shares=np.array([shares[entry] for entry in entries], float),
        prior_deviations=deviations,
        prior_means=means,
        towards_rest=np.array([term.form == "rest" for term in numbers], bool),
        is_event=np.array([term.group in ("event", "fast", "working weekend") for term in numbers], bool),
        dormant=dormant,
        special=special,
        edge=np.isin(firsts, np.array([day for day, _, _ in edges], "datetime64[D]")),
        unusual=unusual,
        unseen=unseen,
        holiday=holiday,
        rest=np.arange(len(dates)) + to_rest,
        per_day=24 if grain == "hour" else 1,
    )


def log_lengths(dates: pd.DatetimeIndex, grain: Grain, calendar: Calendar) -> Floats:
    """(ways, dates): the log of each period's length over the first's, by each way of counting that differs.

    A level does not grow with its period. A flow grows with its days, of which a day of rest may count for less.
    """
    lengths = [np.ones(len(dates))]
    if grain in MONTHS or (grain == "week" and calendar.country):
        holidays = public_holidays(calendar.country, dates[0].year - 1, dates[-1].year + 1)
        firsts, ends = _spans(dates, grain)
        worked = np.fromiter(map(holidays.is_working_day, np.arange(firsts[0], ends[-1]).tolist()), float)
        working, every = np.add.reduceat(worked, (firsts - firsts[0]).astype(int)), (ends - firsts).astype(float)
        lengths = lengths * (grain in MONTHS) + [working + w * (every - working) for w in tuning.REST_DAY_WORTHS]
    # Rounded, because the last bit of a logarithm depends on the processor.
    return np.log([length / length[0] for length in lengths]).round(9)


def _spans(dates: pd.DatetimeIndex, grain: Grain) -> tuple[NDArray[np.datetime64], NDArray[np.datetime64]]:
    """Each date's first day, and the day after its last."""
    firsts = dates.to_numpy().astype("datetime64[D]")
    if grain in MONTHS:
        return firsts, (firsts.astype("datetime64[M]") + MONTHS[grain]).astype("datetime64[D]")
    return firsts, firsts + (7 if grain == "week" else 1)


def _take_off_season(shares: dict[tuple[int, int], float], terms: list[int], dates: int, year: int) -> None:
    """A month's season holds the share of a feast that fell in it in earlier years, so only the rest is an effect."""
    for term in terms:
        own = [shares.get((position, term), 0.0) for position in range(dates)]
        for position in range(year, dates):
            shares[position, term] = own[position] - fmean(own[position - year :: -year])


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
    if grain != "week":
        yield from ((day, _terms("working weekend"), "working weekend") for day in sorted(holidays.working_weekends))


def _feast_days(feasts: list[tuple[Feast, date]]) -> Iterator[_DayTerms]:
    for feast, day in feasts:
        for group, first, last in tuning.FEAST_SPANS[feast]:
            terms = _terms(group, feast, first, last)
            yield from ((day + offset * DAY, terms, None) for offset in range(first, last + 1))


def _edge_days(holidays: PublicHolidays, first: date, last: date) -> Iterator[_DayTerms]:
    """The first and the last day, and working day, of each month and quarter.

    A sum that is billed on a set date is a larger share of a quiet weekend, which the `rest` term allows for.
    """
    every = pd.date_range(first.replace(day=1), pd.Timestamp(last) + pd.offsets.MonthEnd(0)).date
    for month, group in groupby(every, key=lambda day: day.month):
        days = list(group)
        working = [*filter(holidays.is_working_day, days)] or days
        for edge, ends_quarter in ((0, month % 3 == 1), (-1, month % 3 == 0)):
            for span in ("month", "quarter")[: 1 + ends_quarter]:
                yield days[edge], _terms("edge of month", span, edge) + _terms("edge at weekend", span, edge), None
                yield working[edge], _terms("edge of month", span, edge, "working"), None


def _event_days(calendar: Calendar, first: date, last: date) -> Iterator[_DayTerms]:
    """Each day once for each name, however the user's events overlap."""
    in_onset: dict[tuple[str, date], bool] = {}
    for event in sorted(calendar.events, key=lambda event: event.first_day):
        start = max(event.first_day, first)
        for day in (start + offset * DAY for offset in range((min(event.last_day, last) - start).days + 1)):
            in_onset.setdefault((event.name, day), (day - event.first_day).days < tuning.EVENT_ONSET)
    for (name, day), early in in_onset.items():
        yield day, _terms("event", name), name if early else None
