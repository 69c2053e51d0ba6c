"""When each job is due. Nothing here runs anything."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

from daybreak.core.period import Grain, Period
from daybreak.pipeline.claims import RETRAINING
from daybreak.pipeline.project import Project, now


@dataclass(frozen=True)
class Schedule:
    job: str
    cron: str
    zone: str
    grain: Grain

    def times_after(self, moment: datetime) -> Iterator[datetime]:
        """In UTC, by cron's rules: a time that the clocks skip fires just after the gap, and a repeated one once."""
        times = (time.astimezone(UTC) for time in CronSim(self.cron, moment.astimezone(ZoneInfo(self.zone))))
        return (time for time in times if time > moment)


def schedules(project: Project) -> list[Schedule]:
    settings = project.settings
    found = [
        Schedule(name, report.schedule, report.timezone or settings.timezone, report.period)
        for name, report in project.config.reports.items()
        if report.schedule
    ]
    if settings.repeat:
        found.append(Schedule(RETRAINING, settings.repeat.schedule, settings.timezone, "day"))
    return found


def next_runs(project: Project, count: int = 1) -> dict[str, list[datetime]]:
    """The coming times of each scheduled job, in its schedule's zone."""
    return {
        schedule.job: [time.astimezone(ZoneInfo(schedule.zone)) for time in islice(schedule.times_after(now()), count)]
        for schedule in schedules(project)
    }


def periods_due(project: Project, schedule: Schedule, since: datetime, until: datetime) -> dict[Period, datetime]:
    """Each period that the schedule called for in that time, oldest first, with when it first did."""
    week_start = project.settings.calendar.week_start
    due: dict[Period, datetime] = {}
    for time in takewhile(lambda time: time <= until, schedule.times_after(since)):
        due.setdefault(Period.last_complete(project.local(time), schedule.grain, week_start), time)
    return due
