"""What to count in a log, and which days that needs."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Self

from daybreak.core.cohorts import AGES, WINDOWS
from daybreak.core.period import Grain, Period, midnight
from daybreak.core.segment import Segment
from daybreak.warehouse.activity.measures import Measures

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
    doubts_cache: bool = False
    """Whether no earlier count may be kept, unless its rows are shown to be unchanged."""
    measures: Measures = field(default_factory=Measures)


@dataclass(frozen=True)
class Window:
    """An incremental read counts the days from `start` again, and scans from `scan` to see who was active before."""

    start: date
    scan: date
    breaks: tuple[date, ...]
    """The first days of the week and month that `start` falls in, where they are counted. Latest first."""
    joined: date
    """The earliest first day of a user who is in a cohort that is still followed."""

    @classmethod
    def of(cls, start: date, request: CountRequest, *, has_signups: bool) -> Self:
        """With sign-up times, only the scan can find a user's first segment, so it reaches their first day."""
        scan = start - timedelta(days=max(WINDOWS.values()))
        month = Period.containing(midnight(start), "month")
        breaks = {Period.containing(midnight(start), "week", request.week_start).first_day}
        if month.last_day < request.end:
            scan, breaks = min(scan, month.previous().first_day), {*breaks, month.first_day}
        measures, judged, followed = request.measures, [start], [start - timedelta(days=AGES)]
        for grain in GRAINS:
            period = Period.containing(midnight(start), grain, request.week_start)
            if measures.ages(grain) and period.last_day < request.end:
                judged.append(period.shifted(-measures.ages(grain)[-1]).first_day)
                followed.append(period.shifted(-measures.oldest_age(grain)).first_day)
        if has_signups:
            scan = min(scan, *(followed if request.segments or request.every_segment else judged))
        return cls(start, scan, tuple(sorted(breaks, reverse=True)), min(scan - timedelta(days=AGES), *followed))
