"""Calendar periods, in the project's local time."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Literal, Self, get_args
from zoneinfo import ZoneInfo

from daybreak.core.errors import InputError

Grain = Literal["hour", "day", "week", "month", "quarter"]
MONDAY = 0
MONTHS: dict[Grain, int] = {"month": 1, "quarter": 3}
"""The grains that are whole months, and how many."""


def is_shorter(grain: Grain, other: Grain) -> bool:
    return get_args(Grain).index(grain) < get_args(Grain).index(other)


def read_day(given: date | str, option: str) -> date:
    """The day of a date, a timestamp or ISO text. `option` names it in the error."""
    try:
        return datetime.fromisoformat(str(given)).date()
    except ValueError:
        raise InputError(f"{option}: '{given}' is not a day. Write it as 2027-01-31.") from None


def midnight(day: date) -> datetime:
    return datetime.combine(day, time())


def local_time(moment: datetime, zone: str) -> datetime:
    """The wall-clock time in a zone, with no zone attached."""
    return moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None)


@dataclass(frozen=True, order=True)
class Period:
    """From `start` up to but not including `end`. Both are local wall-clock times with no zone attached."""

    start: datetime
    end: datetime
    grain: Grain

    @classmethod
    def containing(cls, moment: datetime, grain: Grain, week_start: int = MONDAY) -> Self:
        """A quarter is the calendar's, from January, April, July or October."""
        day = midnight(moment.date())
        match grain:
            case "hour":
                return cls.starting(day.replace(hour=moment.hour), grain)
            case "day":
                return cls.starting(day, grain)
            case "week":
                return cls.starting(day - timedelta(days=(day.weekday() - week_start) % 7), grain)
            case "month" | "quarter":
                return cls.starting(months_later(day, -((day.month - 1) % MONTHS[grain])), grain)

    @classmethod
    def starting(cls, start: datetime, grain: Grain) -> Self:
        """The period of one of a series' dates, whose weeks and quarters may begin on any weekday and in any month."""
        return cls(start, _steps_later(start, grain, 1), grain)

    @classmethod
    def last_complete(cls, moment: datetime, grain: Grain, week_start: int = MONDAY) -> Self:
        """The latest period that has ended by `moment`."""
        return cls.containing(moment, grain, week_start).previous()

    @classmethod
    def ending_by(cls, day: date, grain: Grain, week_start: int = MONDAY) -> Self:
        """The latest complete period whose last day is `day` or earlier."""
        return cls.last_complete(midnight(day) + timedelta(days=1), grain, week_start)

    @property
    def first_day(self) -> date:
        return self.start.date()

    @property
    def last_day(self) -> date:
        return (self.end - timedelta(seconds=1)).date()

    @property
    def is_calendar_months(self) -> bool:
        """False for a month or quarter of whole weeks, unless it happens to match the calendar's."""
        return self.grain in MONTHS and self.start.day == self.end.day == 1

    @property
    def key(self) -> str:
        """Names the period in claims and file names. Keys of one grain sort by time."""
        return f"{self.start:%Y-%m-%dT%H}" if self.grain == "hour" else f"{self.start:%Y-%m-%d}"

    def previous(self) -> Self:
        return self.shifted(-1)

    def following(self) -> Self:
        return self.starting(self.end, self.grain)

    def shifted(self, periods: int) -> Self:
        """That many periods later, or if it is negative earlier."""
        return self.starting(_steps_later(self.start, self.grain, periods), self.grain)


def _steps_later(start: datetime, grain: Grain, steps: int) -> datetime:
    if grain in MONTHS:
        return months_later(start, steps * MONTHS[grain])
    return start + steps * timedelta(hours={"hour": 1, "day": 24, "week": 168}[grain])


def months_later(day: datetime, months: int) -> datetime:
    """The first day of the month that many after the day's own."""
    year, month = divmod(12 * day.year + day.month - 1 + months, 12)
    return datetime(year, month + 1, 1)
