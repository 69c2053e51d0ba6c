"""When a schedule fires, and for which period. Nothing here runs anything."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

from daybreak.core.period import Grain, Period, local_time
from daybreak.project import Project


@dataclass(frozen=True)
class Schedule:
    cron: str
    zone: str
    grain: Grain

    def times_after(self, moment: datetime) -> Iterator[datetime]:
        """In UTC, by cron's rules: a time that the clocks skip fires just after the gap, and a repeated one once."""
        times = (time.astimezone(UTC) for time in CronSim(self.cron, moment.astimezone(ZoneInfo(self.zone))))
        return (time for time in times if time > moment)


def periods_due(project: Project, schedule: Schedule, since: datetime, until: datetime) -> dict[Period, datetime]:
    """Each period that the schedule called for in that time, oldest first, with when it first did."""
    due: dict[Period, datetime] = {}
    for time in takewhile(lambda time: time <= until, schedule.times_after(since)):
        drift = timedelta(0) if schedule.grain == "hour" else _drift(time, schedule.zone, project.settings.timezone)
        due.setdefault(project.last_complete(time - drift, schedule.grain), time)
    return due


def _drift(time: datetime, zone: str, project_zone: str) -> timedelta:
    """How much later on the project's clock a schedule fires now than at its earliest in the year.

    08:00 in Berlin is 23:00 in Los Angeles, but midnight for a few weeks. Going by that would jump over one period in
    spring and meet one twice in autumn.
    """
    return _lead(time, zone, project_zone) - _least_lead(time.year, zone, project_zone)


@cache
def _least_lead(year: int, zone: str, project_zone: str) -> timedelta:
    return min(_lead(datetime(year, 1, 1, tzinfo=UTC) + timedelta(days=n), zone, project_zone) for n in range(366))


def _lead(time: datetime, zone: str, project_zone: str) -> timedelta:
    return local_time(time, project_zone) - local_time(time, zone)
