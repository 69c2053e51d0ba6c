"""Undoes what was stored while the clock was ahead, which would otherwise hold work back until that time came.

Records from the future mean that the clock was ahead, or else that it is behind now. So `release_future`, which runs
before every job, does only what is harmless in both cases. `forget_future` does the rest, once a period that was never
reported has come due.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from daybreak.core.metric import hourly_name
from daybreak.core.period import Period
from daybreak.delivery.routing import tell_owner
from daybreak.project import CLOCK_SKEW, Project, now
from daybreak.state.announcements import disown_messages
from daybreak.state.outbox import hasten_messages
from daybreak.state.runs import (
    COMPLETE,
    Run,
    backdate_runs,
    delete_run,
    newest_assessed,
    period_of,
    rewind_schedule,
    runs_ahead,
    schedules_ahead,
)

_LONGEST_RETRY_AFTER = timedelta(hours=1)  # a message that waits this much beyond the back-off was timed by a bad clock
_RESET_BY = timedelta(days=366)  # a clock this far behind the newest data has been reset, and proves nothing


def release_future(project: Project) -> None:
    """Drop the runs that have sent nothing, or nothing but "data is late" for a period that has not ended."""
    moment, service = now(), project.settings.service
    longest_wait = service.pause_after(100) + _LONGEST_RETRY_AFTER
    with project.state.begin() as connection:
        if _is_reset(connection, moment):
            _tell(project, connection)
            return
        ahead = runs_ahead(connection, moment + CLOCK_SKEW)
        assessed = (newest_assessed(connection) if ahead else None) or datetime.min
        wrong = [run for run in ahead if run.status not in COMPLETE or _is_premature(project, run, assessed)]
        _void(connection, wrong)
        # The periods that the jump passed over are owed again, including one that had really come due.
        for run in (run for run in wrong if run.status == "skipped"):
            rewind_schedule(connection, run.job, min(moment, run.due_at - timedelta(seconds=1)))
        for job in (rewound := schedules_ahead(connection, moment + CLOCK_SKEW)):
            if not any(run.job == job and run not in wrong for run in ahead):  # or else the clock is behind
                rewind_schedule(connection, job, moment)
        hastened = hasten_messages(connection, datetime.now(UTC) + (timedelta(0) if wrong else longest_wait))
        if ahead or rewound or hastened:
            _tell(project, connection)


def forget_future(project: Project) -> None:
    """Drop the runs for periods that have not ended, and all that was judged of dates that have not."""
    from daybreak.state.future import forget_dates_from, shorten_mutes_from

    moment, settings = now(), project.settings
    horizon = project.local(moment + CLOCK_SKEW)
    with project.state.begin() as connection:
        if _is_reset(connection, moment):
            return
        ahead = runs_ahead(connection, moment + CLOCK_SKEW)
        premature = [run for run in ahead if _is_premature(project, run, datetime.min)]
        _void(connection, premature)
        if ahead:
            backdate_runs(connection, moment, later_than=moment + CLOCK_SKEW)
        unfinished = {name: Period.containing(horizon, settings.grain_of(name)) for name in settings.metric_names}
        by_hour = map(hourly_name, filter(settings.has_hourly_form, settings.metric_names))
        unfinished |= dict.fromkeys(by_hour, Period.containing(horizon, "hour"))
        was_judged = forget_dates_from(connection, unfinished)
        shorten_mutes_from(connection, project.local(moment), later_than=horizon)
        if premature or was_judged:
            _tell(project, connection)


def _is_premature(project: Project, run: Run, assessed: datetime) -> bool:
    """Whether its period has not ended, and no assessment reaches the period's last date."""
    period = period_of(run.period, project.settings.calendar)
    last_date = max(period.start, period.end - timedelta(days=1))
    return period.end > project.local(now() + CLOCK_SKEW) and assessed < last_date


def _is_reset(connection: Connection, moment: datetime) -> bool:
    assessed = newest_assessed(connection)
    return assessed is not None and moment.replace(tzinfo=None) < assessed - _RESET_BY


def _void(connection: Connection, runs: Sequence[Run]) -> None:
    for run in runs:
        delete_run(connection, run)
        if run.status in COMPLETE:
            disown_messages(connection, run.job, run.period)


def _tell(project: Project, connection: Connection) -> None:
    cause = "The state has records from the future, so this host's clock was ahead, or is behind now."
    advice = "Reports follow the clock as it is now. Disregard any that was dated in the future, and check the clock."
    tell_owner(connection, project.settings, "the clock has gone back", cause, advice)
