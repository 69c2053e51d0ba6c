"""What to count in a log, and which days that needs."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Self

from daybreak.core.cohorts import AGES
from daybreak.core.period import Grain, Period, midnight
from daybreak.core.segment import Segment

RETENTION_AGES = (1, 7, 30)
WINDOWS = {"wau": 7, "mau": 30}
GRAINS: tuple[Grain, ...] = ("day", "week", "month")


@dataclass(frozen=True)
class CountRequest:
    end: date
    """The first day not wanted."""
    now: datetime
    """The local time, after which no event can be real."""
    week_start: int
    segments: tuple[Segment, ...] = ()
    """Those that need cohorts and accounting of their own."""
    every_segment: bool = False
    """They all do."""
    has_cohorts: bool = True
    """False where only distinct counts are wanted, so that nobody's first day matters."""
    will_keep: bool = False
    """Whether there will be a next read, for which a file needs its per-user cache."""


@dataclass(frozen=True)
class Window:
    """An incremental read counts the days from `start` again, and scans from `scan` to see who was active before."""

    start: date
    scan: date
    breaks: tuple[date, ...]
    """The first days of the week and month that `start` falls in, where they are counted. Latest first."""

    @classmethod
    def of(cls, start: date, request: CountRequest, *, follows_cohorts: bool) -> Self:
        """With `follows_cohorts`, the scan reaches the first day of every cohort that is still followed."""
        scan = start - timedelta(days=AGES if follows_cohorts else max(*RETENTION_AGES, *WINDOWS.values()))
        month = Period.containing(midnight(start), "month")
        breaks = {Period.containing(midnight(start), "week", request.week_start).first_day}
        if month.last_day < request.end:
            scan, breaks = min(scan, month.previous().first_day), {*breaks, month.first_day}
        return cls(start, scan, tuple(sorted(breaks, reverse=True)))
