"""Local time as whole numbers. Offsets come from Python, so that no warehouse needs time-zone tables."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd

EPOCH = datetime(1970, 1, 1)
HOUR = 3600
DAY = 86400
MARGIN = timedelta(days=2)
"""More than any two zones differ. Sources are read this much wider, then cut exactly."""


@dataclass(frozen=True)
class Zones:
    local: str = "UTC"
    """Where days are cut."""
    source: str = "UTC"
    """The zone of timestamps that carry none."""

    def shifts(self, first: date, last: date) -> list[tuple[int, int]]:
        """(from when, what to add) to turn the source's wall clock into the local one, in seconds, oldest first."""
        source, local = ZoneInfo(self.source), ZoneInfo(self.local)

        def shift(seconds: int) -> int:
            wall = EPOCH + timedelta(seconds=seconds)
            return seconds_of(wall.replace(tzinfo=source).astimezone(local).replace(tzinfo=None)) - seconds

        start, end = day_number(first) * DAY, day_number(last) * DAY
        if self.source == self.local:
            return [(start, 0)]
        shifts = [(start, shift(start))]
        # By the hour only around a change: two zones may change on one night, and leave the day's shift as it was.
        for day in range(start, end, DAY):
            if _changes(day, source) or _changes(day, local):
                for hour in range(day, day + DAY, HOUR):
                    if shift(hour + HOUR) != shifts[-1][1]:
                        moment = _first_change(shift, hour, hour + HOUR)
                        shifts.append((moment, shift(moment)))
        return shifts


def _changes(day: int, zone: ZoneInfo) -> bool:
    moment = EPOCH + timedelta(seconds=day)
    return zone.utcoffset(moment - MARGIN) != zone.utcoffset(moment + 2 * MARGIN)


def _first_change(shift: Callable[[int], int], before: int, after: int) -> int:
    while after - before > 1:
        middle = (before + after) // 2
        before, after = (middle, after) if shift(middle) == shift(before) else (before, middle)
    return after


def day_number(day: date) -> int:
    return day.toordinal() - EPOCH.toordinal()


def date_of(number: int) -> date:
    return date.fromordinal(EPOCH.toordinal() + int(number))


def seconds_of(wall: datetime) -> int:
    return (wall - EPOCH) // timedelta(seconds=1)


def days_of(numbers: range) -> pd.DatetimeIndex:
    return pd.date_range(EPOCH + timedelta(days=numbers.start), periods=len(numbers), unit="us")
