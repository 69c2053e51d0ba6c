"""What is known about dates in advance: events, holidays, and how the company divides its year."""

from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import accumulate, pairwise
from typing import Literal, Self

from daybreak.core.period import MONDAY, MONTHS, Grain, Period, months_later

Interval = Literal["week", "month", "quarter", "year"]
"""What a target recurs by, and a to-date figure runs over."""
YearEnd = Literal["nearest", "last"]
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}


@dataclass(frozen=True)
class Event:
    """A user's dated event, such as a campaign. Events with one name share one learnt effect."""

    name: str
    first_day: date
    last_day: date
    metrics: tuple[str, ...] = ()
    """The metrics that it moves. None named means all."""
    closed: bool = False
    """Whether its days are expected to have no rows."""


@dataclass(frozen=True)
class FiscalYear:
    first_month: int = 1
    weeks: tuple[int, ...] = ()
    """The weeks in each month of a quarter, such as (4, 4, 5). With none, months are the calendar's."""
    year_end: YearEnd = "nearest"
    """A year of weeks ends with the week that ends nearest to its last month's end, or the last to end within it."""


@dataclass(frozen=True)
class Calendar:
    country: str | None = None
    """An ISO code whose public holidays apply, with an optional subdivision: `US`, `AU-VIC`."""
    events: tuple[Event, ...] = ()
    week_start: int = MONDAY
    fiscal: FiscalYear = FiscalYear()

    def for_metric(self, name: str) -> Self:
        return replace(self, events=tuple(e for e in self.events if not e.metrics or name in e.metrics))

    def for_grain(self, grain: Grain) -> Self:
        """A series of calendar months cannot be cut into weeks, nor one of calendar quarters into other quarters."""
        if grain not in MONTHS:
            return self
        first_month = self.fiscal.first_month
        return replace(self, fiscal=FiscalYear(first_month if (first_month - 1) % MONTHS[grain] == 0 else 1))

    def bounds(self, moment: datetime, interval: Interval) -> tuple[datetime, datetime]:
        """The start and end of the week, or the fiscal month, quarter or year, that holds a moment."""
        if interval == "week":
            week = Period.containing(moment, "week", self.week_start)
            return week.start, week.end
        years = (self._month_starts(moment.year + offset)[:: _MONTHS_IN[interval]] for offset in (0, -1, 1))
        return next((start, end) for edges in years for start, end in pairwise(edges) if start <= moment < end)

    def containing(self, moment: datetime, grain: Grain) -> Period:
        if grain == "month" or grain == "quarter":
            return Period(*self.bounds(moment, grain), grain)
        return Period.containing(moment, grain, self.week_start)

    def previous(self, period: Period) -> Period:
        return self.containing(period.start - timedelta(seconds=1), period.grain)

    def last_complete(self, moment: datetime, grain: Grain) -> Period:
        """The latest period that has ended by `moment`."""
        return self.previous(self.containing(moment, grain))

    def year_before(self, period: Period) -> Period:
        """The same dates a year earlier, for all or part of a month or more. Otherwise, 52 weeks earlier.

        A year of weeks always looks back 52, so that both sides have the same days even around a 53rd week.
        """
        if self.fiscal.weeks or period.grain not in MONTHS:
            return Period(period.start - timedelta(weeks=52), period.end - timedelta(weeks=52), period.grain)
        start, end = (months_later(edge, -12) + timedelta(days=edge.day - 1) for edge in (period.start, period.end))
        return Period(start, end, period.grain)

    def _month_starts(self, year: int) -> list[datetime]:
        """The 13 edges of the months of the fiscal year that begins in or around a year. A 53rd week joins the last."""
        first = datetime(year, self.fiscal.first_month, 1)
        if not self.fiscal.weeks:
            return [months_later(first, months) for months in range(13)]
        slack = timedelta(days=3 if self.fiscal.year_end == "nearest" else 0)
        start, end = (self.bounds(day + slack, "week")[0] for day in (first, months_later(first, 12)))
        return [start + timedelta(weeks=weeks) for weeks in accumulate((4 * self.fiscal.weeks)[:11], initial=0)] + [end]
