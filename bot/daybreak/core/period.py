"""Calendar periods, in the project's local time."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Literal, Self, get_args
from zoneinfo import ZoneInfo

from daybreak.core.errors import InputError

Grain = Literal["hour", "day", "week", "month"]
MONDAY = 0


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
        day = midnight(moment.date())
        match grain:
            case "hour":
                start = day.replace(hour=moment.hour)
                return cls(start, start + timedelta(hours=1), grain)
            case "day":
                return cls(day, day + timedelta(days=1), grain)
            case "week":
                start = day - timedelta(days=(day.weekday() - week_start) % 7)
                return cls(start, start + timedelta(days=7), grain)
            case "month":
                start = day.replace(day=1)
                return cls(start, (start + timedelta(days=32)).replace(day=1), grain)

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
    def key(self) -> str:
        """Names the period in claims and file names. Keys of one grain sort by time."""
        return f"{self.start:%Y-%m-%dT%H}" if self.grain == "hour" else f"{self.start:%Y-%m-%d}"

    def previous(self) -> Self:
        return self.containing(self.start - timedelta(seconds=1), self.grain, self.start.weekday())

    def following(self) -> Self:
        return self.containing(self.end, self.grain, self.start.weekday())

    def shifted(self, periods: int) -> Self:
        """That many periods later, or if it is negative earlier."""
        if self.grain != "month":
            return self.containing(self.start + periods * (self.end - self.start), self.grain, self.start.weekday())
        year, month = divmod(self.start.year * 12 + self.start.month - 1 + periods, 12)
        return self.containing(datetime(year, month + 1, 1), "month")

    def year_before(self) -> Self:
        """The same month a year earlier; for shorter periods 52 weeks earlier, so that weekdays match."""
        if self.grain == "month":
            return self.containing(self.start.replace(year=self.start.year - 1), "month")
        return self.containing(self.start - timedelta(weeks=52), self.grain, self.start.weekday())
